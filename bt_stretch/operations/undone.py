"""What a request's fragments have failed at and not made up for, so that an apology is no success.

A failed step stays undone until a step that ends the same way succeeds for the same thing. After `fetch: cup` fails,
`pickup: cup` and `handover` make up for it, and `fetch: ball` does not.

Within one fragment any thing will do, since the plan named its alternatives beforehand, as in
`fallback: [pickup: pen, pickup: phone]`. A person is no thing: one is often sought only to hear the apology.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bt_stretch.engine.arguments import written
from bt_stretch.engine.nodes import Node
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import Failed

_GRIPPER_STATES = ("holding", "empty_gripper")


@dataclass(frozen=True)
class _Aim:
    ending: str  # the state in which the step leaves the gripper, or else its name
    thing: str | None
    receptacle: str | None


@dataclass
class _Debt:
    aim: _Aim
    failure: Failed
    fragment: Call


class Undone:
    """A `fragment` is the sequence of its steps."""

    def __init__(self) -> None:
        self._debts: list[_Debt] = []
        self._carried: str | None = None  # the latest `object`, which `handover` and `place` do not name again

    @property
    def first(self) -> Failed | None:
        return self._debts[0].failure if self._debts else None

    def note(self, node: Node, fragment: Call) -> None:
        """As a behaviour or a tree ends."""
        if node.call.word.kind == "instant" or not _is_written_in(fragment, node.call):  # a tree answers for its steps
            return
        aim = self._aim(node.call, node.call.evaluate(node.read))
        if node.failure is None:
            self._debts = [debt for debt in self._debts if not _makes_up_for(debt, aim, fragment)]
        elif node.failure.reason not in ("declined", "unclear"):
            self._debts.append(_Debt(aim, node.failure, fragment))

    def note_cut_short(self, call: Call, failure: Failed, fragment: Call) -> None:
        """For a failure that no step has owned, such as a timeout. What is undone is the last step that does work."""
        if _is_written_in(fragment, call) and not any(debt.failure is failure for debt in self._debts):
            work = [step for step in _steps_in(call) if step.word.kind != "instant" and step.word.name != "say"]
            last = work[-1] if work else call
            arguments = {name: written(value) for name, value in last.arguments.items()}
            self._debts.append(_Debt(self._aim(last, arguments), failure, fragment))

    def _aim(self, call: Call, arguments: Mapping[str, Any]) -> _Aim:
        names = {name: str(getattr(value, "label", value)) for name, value in arguments.items()}
        self._carried = names.get("object", self._carried)
        if state := _gripper_after(call):
            return _Aim(state, self._carried, names.get("receptacle"))
        return _Aim(call.word.name, names.get("target", names.get("object")), names.get("receptacle"))


def _makes_up_for(debt: _Debt, done: _Aim, fragment: Call) -> bool:
    if done.ending != debt.aim.ending:
        return False
    if debt.fragment is fragment and done.thing != "person":
        return True
    return debt.aim.thing in (None, done.thing) and debt.aim.receptacle == done.receptacle


def _gripper_after(call: Call) -> str | None:
    """By its contract. A tree that makes no such promise ends as its last step does."""
    for step in (call, *call.word.below(call)[-1:]):
        for state in step.word.claims("brings"):
            if state in _GRIPPER_STATES:
                return state
    return None


def _is_written_in(fragment: Call, call: Call) -> bool:
    return call is fragment or any(_is_written_in(child, call) for child in fragment.children)


def _steps_in(call: Call) -> Iterator[Call]:
    """The behaviours and trees that are written there, without the steps inside those trees."""
    if call.word.kind != "control":
        yield call
    for child in call.children:
        yield from _steps_in(child)
