"""Which words a tree can come to run, given its arguments."""

from dataclasses import replace

from bt_stretch.engine.arguments import as_text
from bt_stretch.engine.checker import Checker, Known
from bt_stretch.engine.syntax import Call


def words_used(call: Call) -> set[str]:
    usage = _Usage()
    usage.check(call, {})
    return usage.words


class _Usage(Checker):
    """Leaves out the cases of a `switch` that its value cannot name."""

    def __init__(self) -> None:
        super().__init__()
        self.words: set[str] = set()

    def check(self, call: Call, known: Known) -> Known | None:
        self.words.add(call.word.name)
        for word in call.word.mountable():
            self.words |= words_used(Call(word, call.where)) if word.kind == "tree" else {word.name}
        if "cases" in call.slots and "on" in call.arguments:
            values = set(map(as_text, self.bind(call.word.ports["on"], call.arguments["on"], known, "").values))
            if cases := [case for case in call.slots["cases"] if case.title in values]:
                call = replace(call, slots={**call.slots, "cases": cases})
        return super().check(call, known)
