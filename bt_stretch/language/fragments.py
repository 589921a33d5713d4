"""From a model's reply to a checked fragment. Nothing in a reply is ever run as code."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bt_stretch.engine.arguments import whole_reference
from bt_stretch.engine.checker import Checker
from bt_stretch.engine.foresight import broken_needs
from bt_stretch.engine.loader import check_file
from bt_stretch.engine.parser import Parser, TooLarge
from bt_stretch.engine.registry import Registry
from bt_stretch.engine.source import Fields, Items, Scalar, Value, Where, parse_yaml, plain
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput
from bt_stretch.language.dialects import from_strict
from bt_stretch.language.line_format import is_line_format, steps_from_lines
from bt_stretch.language.replies import answer_in

LONGEST_REPLY = 8000  # characters, without the thinking
MOST_NODES, MOST_LEVELS, MOST_ROUNDS = 40, 8, 10
NAME = "fragment"
_FORM = 'reply with only a JSON object such as {"do": [{"say": "Hello."}, "wave"]}'


@dataclass(frozen=True)
class Fragment:
    call: Call  # of the whole, as a tree
    steps: Call  # the sequence in that tree
    data: dict[str, Any]


class Vocabulary:
    """The words that have opted in."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        trees = [
            check_file(path, registry, {})
            for name, path in sorted(registry.trees.items())
            if name not in registry.words
        ]
        self.words = {word.name: word for word in (*registry.words.values(), *(t.word for t in trees)) if word.offer}
        self.replaced = frozenset(name for name in registry.replaced if not self._is_edited_copy(name))
        for call in (call for tree in trees if tree.word.offer for call in tree.walk()):
            call.word.prepare(call)
        for word in self.words.values():
            for request, steps in word.offer.examples.items() if word.offer else ():
                try:
                    self._parse(json.dumps(steps))
                except BadInput as error:
                    raise BadInput(*(f"{word.name}'s example '{request}': {text}" for text in error.problems)) from None

    def _is_edited_copy(self, name: str) -> bool:
        """Whether the user's word is a tree that takes all that ours does."""
        ours, theirs = self._registry.shipped_trees.get(name), self.words.get(name)
        if ours is None or theirs is None or theirs.kind != "tree":
            return False
        return check_file(ours, self._registry, {}).word.ports.keys() <= theirs.ports.keys()

    def read(self, reply: str, facts: Mapping[str, bool] | None) -> Fragment:
        """Raises `BadInput`, whose problems are written for the model to mend. Without `facts`, as for a fragment
        that waits its turn, it must be read again before it runs."""
        fragment = self._parse(reply)
        start: Mapping[str, bool | None] = self._registry.unknown_facts if facts is None else facts
        if problems := broken_needs(fragment.call, start, strict=facts is not None):
            raise BadInput(*problems)
        return fragment

    def _parse(self, reply: str) -> Fragment:
        document, parser, checker = _document(reply), Parser(self._registry, reads_folder=False), Checker()
        try:
            tree = parser.document(document, Path(NAME))
        except TooLarge as error:
            raise BadInput(str(error)) from None
        written = list(_written(tree.body))
        problems = parser.problems + [problem for _, call in written for problem in _refusals(call)]
        nodes = sum(not call.title for _, call in written) - 1  # without slots, cases and the outermost sequence
        levels = max(level for level, _ in written)
        if nodes > MOST_NODES or levels > MOST_LEVELS:
            raise BadInput(f"{NAME}: a fragment may have {MOST_NODES} nodes and {MOST_LEVELS} levels at most")
        call = Call(tree, Where(NAME))
        if not problems:  # only now, since checking some words reads the files that they name
            checker.check(call, {})
        if problems := problems + checker.problems:
            raise BadInput(*problems)
        return Fragment(call, tree.body, plain(document))


def _document(reply: str) -> Value:
    text = answer_in(reply)
    if len(text) > LONGEST_REPLY:
        raise BadInput(f"the reply is longer than {LONGEST_REPLY} characters; {_FORM}")
    if is_line_format(text):
        text = json.dumps(steps_from_lines(text))
    try:  # JSON allows what YAML does not, such as tabs and escaped pairs; a line for each value helps messages too
        text = json.dumps(from_strict(json.loads(text, object_pairs_hook=_unique)), ensure_ascii=False, indent=1)
    except (ValueError, RecursionError):
        text = text or "''"
    try:
        document = parse_yaml(text, NAME)
    except BadInput as error:
        raise BadInput(f"the reply is not a fragment ({error.problems[0]}); {_FORM}") from None
    if isinstance(document, Items):
        document = Fields(document.where, {"do": document}, {"do": document.where})
    if not isinstance(document, Fields) or list(document.values) != ["do"]:
        raise BadInput(f"the reply is not a fragment, whose only key is 'do'; {_FORM}")
    return document


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise BadInput(f"a key is written twice in one object; {_FORM}")
    return dict(pairs)


def _written(call: Call, level: int = 0) -> Iterator[tuple[int, Call]]:
    yield level, call
    for child in call.children:
        yield from _written(child, level if child.title else level + 1)


def _refusals(call: Call) -> Iterator[str]:
    word = call.word
    if not word.offer:
        if word.name != "?":  # which the parser has reported
            yield f"{call.where}: '{word.name}' is not offered to fragments"
        return
    for name in call.arguments.keys() - word.offered_ports.keys():
        yield f"{call.where}: a fragment may not set '{name}' of {word.name}"
    if word.name in ("repeat", "retry"):
        times = call.arguments.get("times")
        if not (isinstance(times, Scalar) and isinstance(times.typed, int) and times.typed <= MOST_ROUNDS):
            yield f"{call.where}: this loop is unbounded; {word.name} needs 'times', a number up to {MOST_ROUNDS}"
    if word.name == "for_each":
        items = call.arguments["items"]
        is_short = isinstance(items, Items) and len(items.items) <= MOST_ROUNDS
        if not is_short and not whole_reference(items):  # a result has no more items than the home has things
            yield f"{call.where}: this loop is unbounded; for_each needs up to {MOST_ROUNDS} items, or a $result"
