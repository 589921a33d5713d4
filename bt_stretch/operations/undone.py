"""What a request's fragments have failed at and not made up for, so that an apology is no success."""

from dataclasses import dataclass

from bt_stretch.engine.arguments import written
from bt_stretch.engine.nodes import Node
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import Failed

_TARGETS = ("target", "object", "receptacle")


@dataclass
class _Work:
    failure: Failed
    words: set[str]  # whose success makes up for it
    targets: set[str | None]
    has_alternatives: bool = True  # while the fragment that foresaw them runs


class Undone:
    """Within a fragment, the same word for another thing makes up for a failure, as does work with the gripper. In a
    later fragment, only the same word for the same thing does, or the step with the gripper that ends a failed tree."""

    def __init__(self) -> None:
        self._work: list[_Work] = []

    @property
    def first(self) -> Failed | None:
        return self._work[0].failure if self._work else None

    def note(self, node: Node) -> None:
        """As a behaviour or a tree ends."""
        word = node.call.word
        if word.kind == "instant" or (node.failure and node.failure.reason in ("declined", "unclear")):
            return
        if node.failure:
            last = [call.word.name for call in word.below(node.call)[-1:] if _uses_gripper(call)]  # as fetch ends
            self._work = [work for work in self._work if work.failure is not node.failure]  # passed on from a step
            self._work.append(_Work(node.failure, {word.name, *last}, {_target_of(node)}))
        else:
            self._work = [work for work in self._work if not _makes_up_for(node, work)]

    def note_cut_short(self, call: Call, failure: Failed) -> None:
        """For a failure that no behaviour or tree has owned, such as a timeout."""
        if not any(work.failure is failure for work in self._work):
            calls = [each for each in _written_in(call) if each.word.name != "say"]
            targets = (written(each.arguments[name]) for each in calls for name in _TARGETS if name in each.arguments)
            self._work.append(_Work(failure, {each.word.name for each in calls}, set(targets)))

    def end_fragment(self) -> None:
        for work in self._work:
            work.has_alternatives = False


def _makes_up_for(node: Node, work: _Work) -> bool:
    target = _target_of(node)
    if work.has_alternatives and _uses_gripper(node.call):
        return True
    is_alternative = work.has_alternatives and target != "person"  # who is sought in order to apologise
    return node.call.word.name in work.words and (is_alternative or target in (None, *work.targets))


def _target_of(node: Node) -> str | None:
    arguments = node.call.evaluate(node.read)
    target = next((arguments[name] for name in _TARGETS if name in arguments), None)
    return None if target is None else str(getattr(target, "label", target))


def _uses_gripper(call: Call) -> bool:
    return not {"holding", "empty_gripper"}.isdisjoint(call.word.claims("brings"))


def _written_in(call: Call) -> list[Call]:
    """Without the steps inside trees."""
    return [call, *(each for child in call.children for each in _written_in(child))]
