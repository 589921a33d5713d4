"""Which words a tree can come to run, given its arguments."""

from dataclasses import replace

from bt_stretch.engine.arguments import as_text
from bt_stretch.engine.checker import Checker, Known
from bt_stretch.engine.syntax import Call, Word


def words_used(call: Call) -> set[str]:
    return {word.name for word in _reachable(call)}


def resources_used(call: Call) -> set[str]:
    """What those words say that they use."""
    return {resource for word in _reachable(call) for resource in word.uses}


def _reachable(call: Call) -> set[Word]:
    usage = _Usage()
    usage.check(call, {})
    return usage.words


class _Usage(Checker):
    """Leaves out the cases of a `switch` that its value cannot name."""

    def __init__(self) -> None:
        super().__init__()
        self.words: set[Word] = set()

    def check(self, call: Call, known: Known) -> Known | None:
        self.words.add(call.word)
        for word in call.word.mountable():
            self.words.add(word)
            if word.kind == "tree":
                self.check(Call(word, call.where), {})
        if "cases" in call.slots and "on" in call.arguments:
            values = set(map(as_text, self.bind(call.word.ports["on"], call.arguments["on"], known, "").values))
            if cases := [case for case in call.slots["cases"] if case.title in values]:
                call = replace(call, slots={**call.slots, "cases": cases})
        return super().check(call, known)
