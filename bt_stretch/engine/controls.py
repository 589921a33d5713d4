"""The control words. Each is a node whose `control` generator ticks its children."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar, Literal

from py_trees import composites, decorators
from py_trees.common import Access, ParallelPolicy, Status
from pydantic import Field

from bt_stretch.engine.arguments import as_text, whole_reference
from bt_stretch.engine.checker import Binding, Checker, Known, constant, either, extended, set_since
from bt_stretch.engine.clock import ROUNDING
from bt_stretch.engine.contracts import Offer
from bt_stretch.engine.nodes import Node, Scope, failure_of
from bt_stretch.engine.ports import Count, VariableName, item_type, ports_of
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.source import Scalar
from bt_stretch.engine.syntax import Call, Slot, Word
from bt_stretch.errors import Failed, suggest

_OFFERED = Offer()


class Control(Node):
    """The parameters of `control` are the word's ports, and the class's docstring is its summary."""

    slots: ClassVar[tuple[Slot, ...]] = (Slot("do"),)
    instant_if_children_are: ClassVar[bool] = False
    control: Callable[..., Steps[Any]]

    def __init__(self, call: Call, scope: Scope) -> None:
        super().__init__(call, scope)
        self.nodes = {slot: [scope.build(child) for child in calls] for slot, calls in call.slots.items()}
        self.adopt([node for nodes in self.nodes.values() for node in nodes])
        self.decorated = self.children[0]

    def steps(self) -> Steps[Any]:
        return (yield from self.control(**self.call.evaluate(self.read)))

    def child(self, slot: str = "do") -> Node:
        return self.nodes[slot][0]

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        return checker.check(call.slots["do"][0], known)


class ControlWord(Word):
    kind = "control"

    def __init__(self, name: str, node: type[Control], offer: Offer | None = _OFFERED) -> None:
        self.name, self.offer = name, offer
        self.summary = " ".join((inspect.getdoc(node) or "").split())
        self.ports = ports_of(node.control, skip=1)
        self.slots = node.slots
        self._node = node

    def build(self, call: Call, scope: Scope) -> Node:
        return self._node(call, scope)

    def flow(self, call: Call, known: Known, checker: Checker) -> Known | None:
        return self._node.flow(call, known, checker)

    def is_instant(self, call: Call) -> bool:
        return self._node.instant_if_children_are and all(c.word.is_instant(c) for c in call.children)


class Sequence(Control, composites.Sequence):
    """Run the nodes in order, and fail as soon as one fails."""

    slots = (Slot("do", "branches"),)
    instant_if_children_are = True

    def control(self) -> Steps[None]:
        for child in self.children:
            yield from self.run_child(child)

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        return checker.check_in_order(call.children, known)


class Fallback(Control, composites.Selector):
    """Try the branches in order until one succeeds. If none does, fail as the last one did."""

    slots = (Slot("branches", "branches"),)
    instant_if_children_are = True

    def control(self) -> Steps[None]:
        for child in self.children[:-1]:
            if not (yield from self.attempt(child)):
                return
        yield from self.run_child(self.children[-1])

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        return either([checker.check(child, known) for child in call.children])


class Parallel(Control, composites.Parallel):
    """Run the branches together, until as many have succeeded as `wait_for` says: `all`, `any` or a number. It
    fails once too many have failed for that."""

    slots = (Slot("branches", "branches"),)

    def __init__(self, call: Call, scope: Scope) -> None:
        super().__init__(call, scope)
        self.policy = ParallelPolicy.SuccessOnOne() if _waits_for_any(call) else ParallelPolicy.SuccessOnAll(False)

    def control(self, wait_for: Literal["all", "any"] | Count = "all") -> Steps[None]:
        running = list(self.children)
        needed = wait_for if isinstance(wait_for, int) else {"all": len(running), "any": 1}[wait_for]
        if needed > len(running):
            raise Failed("bad_value", f"it cannot wait for {needed} of {len(running)} branches")
        while True:
            for child in list(running):
                if self.tick_child(child) == Status.RUNNING:
                    continue
                running.remove(child)
                if child.status == Status.SUCCESS:
                    needed -= 1
                if needed == 0:
                    return
                if needed > len(running):
                    raise failure_of(child)
            yield None

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        outcomes = [checker.check(child, known) for child in call.children]
        count = getattr(call.arguments.get("wait_for"), "typed", None)
        if isinstance(count, int) and count > len(outcomes):
            checker.problems.append(f"{call.where}: parallel cannot wait for {count} of {len(outcomes)} branches")
        if _waits_for_any(call):
            return either(outcomes)
        assigned: dict[str, Binding] = {}
        for after in outcomes:
            if after is None:
                return None
            assigned.update(set_since(known, after))
        return extended(known, assigned)


def _waits_for_any(call: Call) -> bool:
    # A $reference might be either, and `any` promises less.
    return getattr(call.arguments.get("wait_for"), "text", "all") != "all"


class Repeat(Control, composites.Composite):
    """Run the steps `times` times, or for ever. With `until`, try that before each round and after the last: its
    success ends the loop, and the loop fails if it never comes. A failure of the steps always fails the loop."""

    slots = (Slot("until", required=False), Slot("do"))

    def control(self, times: Count | None = None) -> Steps[None]:
        for finished in itertools.count():
            if "until" in self.nodes:
                failure = yield from self.attempt(self.child("until"))
                if not failure:
                    return
                if finished == times:
                    raise failure
            yield from self.run_child(self.child())
            if finished + 1 == times and "until" not in self.nodes:
                return
            yield f"round {finished + 2}"  # a tick between rounds, so that a loop of instant nodes can be stopped

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        ends = [checker.check(child, known) for child in call.children]
        return ends[0]  # `until` if there is one, else `do`


class ForEach(Control, decorators.Decorator):
    """Run the steps once for each item, which they read as the variable named by `as`."""

    def __init__(self, call: Call, scope: Scope) -> None:
        super().__init__(call, scope)
        self.declare(scope.key(_loop_variable(call)), Access.WRITE)

    def control(self, items: list[Any], as_: VariableName = "item") -> Steps[None]:
        for index, item in enumerate(items):
            if index:
                yield f"item {index + 1} of {len(items)}"
            self.write(as_, item)
            yield from self.run_child(self.child())

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        lists = checker.bind(call.word.ports["items"], call.arguments["items"], known, call.word.name)
        item = Binding(item_type(lists.annotation), tuple(item for items in lists.values for item in items))
        after = checker.check(call.children[0], checker.assign(call, _loop_variable(call), item, known))
        return after if lists.values and all(lists.values) else either([known, after])


def _loop_variable(call: Call) -> str:
    return str(constant(call.arguments["as"])) if "as" in call.arguments else "item"


class Timeout(Control, decorators.Decorator):
    """Interrupt the steps and fail with `timeout` if they take longer than `seconds`."""

    def control(self, seconds: Annotated[float, Field(gt=0, le=86_400, description="seconds")]) -> Steps[None]:
        deadline = self.ctx.unpaused_now() + seconds - ROUNDING
        with self.ctx.jobs.time_limit(seconds):
            for _ in self.run_child(self.child()):
                yield None
                if self.ctx.unpaused_now() >= deadline:
                    raise Failed("timeout", f"not finished after {seconds:g} s")


class Not(Control, decorators.Decorator):
    """Succeed if the steps fail, and fail with `negated` if they succeed."""

    instant_if_children_are = True

    def control(self) -> Steps[None]:
        if not (yield from self.attempt(self.child())):
            raise Failed("negated", f"{self.child().call.label} succeeded")

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        checker.check(call.children[0], known)
        return known


class Switch(Control, composites.Composite):
    """Run the case that the value names, or else `default`, or else fail with `no_case`."""

    slots = (Slot("cases", "cases"), Slot("default", required=False))
    instant_if_children_are = True

    def control(self, on: Any) -> Steps[None]:
        cases = {node.call.title: node for node in self.nodes["cases"]}
        if as_text(on) not in cases and "default" not in self.nodes:
            raise Failed("no_case", f"there is no case for '{as_text(on)}'")
        yield from self.run_child(cases.get(as_text(on)) or self.child("default"))

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        cases = [case.title for case in call.slots["cases"]]
        values = checker.bind(call.word.ports["on"], call.arguments["on"], known, call.word.name).values
        for value in map(as_text, values if "default" not in call.slots else ()):
            if value not in cases:
                checker.problems.append(f"{call.where}: switch has no case '{value}'{suggest(value, cases)}")
        checker.problems += _slips_about_choices(call, known)
        return Fallback.flow(call, known, checker)


def _slips_about_choices(switch: Call, known: Known) -> Iterator[str]:
    """Either of these would send every answer to `default`, without a word."""
    on = switch.arguments["on"]
    if variable := whole_reference(on):
        choices = known.get(variable.name, Binding()).choices
        for case in (case for case in switch.slots["cases"] if choices and case.title not in choices):
            yield f"{case.where}: {variable} is never '{case.title}'{suggest(case.title, choices)}"
    elif isinstance(on, Scalar) and known.get(on.text, Binding()).choices:
        yield f"{on.where}: 'on' is the text '{on.text}'; for the variable, write ${on.text}"


class Guard(Control, composites.Composite):
    """Check an instant condition before every tick of the steps. When it fails, interrupt them and fail as it did."""

    slots = (Slot("condition"), Slot("do"))

    def control(self) -> Steps[None]:
        condition = self.child("condition")
        self.tick_child(condition)
        while condition.status == Status.SUCCESS:
            if self.tick_child(self.child()) == Status.SUCCESS:
                return
            if self.child().status == Status.FAILURE:
                raise failure_of(self.child())
            yield None
            with self.ctx.events.withholding_statuses() as statuses:
                if self.tick_child(condition) == Status.SUCCESS:
                    statuses.clear()  # that it still holds is no news
        raise failure_of(condition)

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        condition = call.slots["condition"][0]
        if not condition.word.is_instant(condition):
            checker.problems.append(
                f"{condition.where}: a guard's condition must end within one tick; 'bt-stretch list' marks "
                "such nodes as instant"
            )
        return Sequence.flow(call, known, checker)


SEQUENCE = ControlWord("sequence", Sequence)
CONTROL_WORDS = (
    SEQUENCE,
    ControlWord("fallback", Fallback),
    ControlWord("parallel", Parallel),
    ControlWord("repeat", Repeat),
    ControlWord("for_each", ForEach),
    ControlWord("timeout", Timeout),
    ControlWord("not", Not),
    ControlWord("switch", Switch),
    ControlWord("guard", Guard),
)
