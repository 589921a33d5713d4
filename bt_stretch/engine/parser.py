"""YAML values to calls: resolves names, follows subtrees, and gathers every problem on the way."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bt_stretch.engine.arguments import NAME, references
from bt_stretch.engine.contracts import CLAIMS, Contract, claims_from, offer_from
from bt_stretch.engine.controls import SEQUENCE
from bt_stretch.engine.nodes import Node, Scope
from bt_stretch.engine.params import fixed_value, parse_param
from bt_stretch.engine.ports import Port, VariableName
from bt_stretch.engine.registry import Registry, trees_in
from bt_stretch.engine.source import Fields, Items, Scalar, Value, Where, plain
from bt_stretch.engine.subtree import TreeFile
from bt_stretch.engine.syntax import Call, Slot, Word
from bt_stretch.errors import BadInput, suggest

VERSION = 1
MAX_NODES = 10_000
MAX_LEVELS = 100
_TOP_KEYS = ["version", "description", "params", *CLAIMS, "llm", "sim", "do", "returns"]
_INTO, _NAME = Port("into", VariableName), Port("name", str)


class TooLarge(Exception):
    """Ends the whole parse at once, unlike other problems."""


class _Broken(Word):
    """Stands for a node that could not be read, so that the rest of the tree is still checked."""

    name, kind, summary, result = "?", "instant", "", Any

    def __init__(self) -> None:
        self.ports = {}

    def build(self, call: Call, scope: Scope) -> Node:
        raise BadInput(f"{call.where}: this node could not be read")


class Parser:
    def __init__(self, registry: Registry, *, reads_folder: bool = True) -> None:
        """Without `reads_folder`, the first document can name only what the registry has."""
        self._reads_folder = reads_folder
        self.problems: list[str] = []
        self._registry = registry
        self._parsed: dict[Path, TreeFile | BadInput] = dict(registry.parsed)
        self._calling: list[Path] = []
        self._folders: dict[Path, dict[str, Path]] = {}
        self._nodes = 0
        self._level = 0

    def file(self, path: Path) -> TreeFile:
        key = path.resolve()
        if key not in self._parsed:
            try:
                self._parsed[key] = self.document(self._registry.read(path), path)
            except BadInput as error:
                self._parsed[key] = error
        parsed = self._parsed[key]
        if isinstance(parsed, BadInput):
            raise parsed
        return parsed

    def document(self, root: Value, path: Path) -> TreeFile:
        if not isinstance(root, Fields):
            raise BadInput(f"{root.where}: a tree file is a mapping whose 'do:' lists the steps")
        given = root.values
        if "version" in given and fixed_value(Port("version", int), given["version"], "the file") != VERSION:
            raise BadInput(f"{given['version'].where}: this bt-stretch reads trees of version {VERSION} only")
        self.problems += root.unknown_keys(_TOP_KEYS, "a tree file")
        if "do" not in given:
            raise BadInput(f"{root.where}: a tree file needs 'do:', the list of its steps")
        description = given.get("description", Scalar(root.where, ""))
        if not isinstance(description, Scalar):
            raise BadInput(f"{description.where}: 'description' must be text; put it in quotes")
        ports = self._params(given.get("params"))
        if "returns" in given:
            _require_valid_dollars(given["returns"])
        self._calling.append(path)
        try:
            body = Call(SEQUENCE, root.keys["do"], slots={"do": self._list(given["do"], "do")})
        finally:
            self._calling.pop()
        self._limit(body.size, body.depth, body.where)
        summary = " ".join(description.text.split())
        plugins, known = tuple(self._registry.paths), self._registry.conditions
        tree = TreeFile(path.stem, path, summary, ports, body, given.get("returns"), given.get("sim"), plugins)
        with self._gathering():
            claims = {part: claims_from(given[part], part, known, ports) for part in CLAIMS if part in given}
            tree.contract = Contract(known, **claims)
        try:
            if "llm" in given:
                tree.offer = offer_from(plain(given["llm"]), {name: port.required for name, port in ports.items()})
        except TypeError as error:
            self.problems.append(f"{root.keys['llm']}: {error}")
        return tree

    @contextmanager
    def _gathering(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.problems += error.problems

    @staticmethod
    def _limit(nodes: int, levels: int, where: Where) -> None:
        if nodes > MAX_NODES:
            raise TooLarge(f"{where}: more than {MAX_NODES:,} nodes once aliases and subtrees are expanded")
        if levels > MAX_LEVELS:
            raise TooLarge(f"{where}: more than {MAX_LEVELS} levels once aliases and subtrees are expanded")

    def _params(self, block: Value | None) -> dict[str, Port]:
        if block is None or (isinstance(block, Scalar) and block.is_empty):
            return {}
        if not isinstance(block, Fields):
            raise BadInput(f"{block.where}: 'params' must map each name to its type and default")
        ports = {name: Port(name, Any) for name in block.values}
        for name, declared in block.values.items():
            with self._gathering():
                ports[name] = parse_param(name, declared, self._registry.types)
        return ports

    def _list(self, value: Value, key: str) -> list[Call]:
        if not isinstance(value, Items) or not value.items:
            raise BadInput(f"{value.where}: '{key}' must be a list of at least one node, each starting with '- '")
        return [self._node(item) for item in value.items]

    def _node(self, value: Value) -> Call:
        self._nodes += 1
        self._level += 1
        try:
            self._limit(self._nodes, self._level, value.where)
            return self._call(value)
        except BadInput as error:
            self.problems += error.problems
            return Call(_Broken(), value.where, into=_intended_into(value))
        finally:
            self._level -= 1

    def _call(self, value: Value) -> Call:
        if isinstance(value, Scalar) and not value.is_empty:
            name, body = value.text, None
        elif isinstance(value, Fields) and len(value.values) == 1:
            ((name, body),) = value.values.items()
        elif isinstance(value, Fields) and value.values:
            first, second, *_ = value.values
            stray = value.values[second]
            hint = f"indent '{second}' under it, or start a new node with '- '"
            if isinstance(stray, Scalar) and stray.is_empty:
                hint = "a comma separates keys, so put text that holds one in quotes"
            raise BadInput(f"{value.keys[second]}: a node has one key, here '{first}'; {hint}")
        else:
            raise BadInput(f"{value.where}: a node is a name, or a mapping with one key")
        call = Call(self._word(name, value.where), value.where)
        self._fill(call, _by_key(call, body))
        return call

    def node(self, name: str, arguments: Fields) -> Call:
        """One node that is not in a file."""
        self._calling.append(Path(arguments.where.file))
        try:
            return self._node(Fields(arguments.where, {name: arguments}, {name: arguments.where}))
        finally:
            self._calling.pop()

    def _word(self, name: str, where: Where) -> Word:
        registry, caller = self._registry, self._calling[-1]
        beside = self._trees_beside(caller)
        if registry.is_shipped(caller):
            word = registry.word_for_shipped(name)
        elif name in registry.words and name in beside and registry.gives_way(name):
            word = None
        else:
            word = registry.words.get(name)
        if word:
            return word
        path = beside.get(name) or registry.trees.get(name)
        if path is None:
            known = [*registry.words, *registry.trees, *beside]
            hint = "; put a space after the colon" if ":" in name else suggest(name, known)
            raise BadInput(f"{where}: unknown node '{name}'{hint}")
        if name in registry.names.became_trees and not self._is_copy(path, registry.trees[name]):
            path = registry.trees[name]
        if self._is_being_read(path):
            cycle = " → ".join([*(path.stem for path in self._calling), name])
            raise BadInput(f"{where}: a tree cannot call itself; this is a cycle: {cycle}")
        return self.file(path)

    def _trees_beside(self, caller: Path) -> dict[str, Path]:
        if not self._reads_folder and len(self._calling) == 1:
            return {}
        if caller.parent not in self._folders:
            self._folders[caller.parent] = trees_in(caller.parent)
        return self._folders[caller.parent]

    def _is_being_read(self, path: Path) -> bool:
        return path.resolve() in [calling.resolve() for calling in self._calling]

    def _is_copy(self, path: Path, original: Path) -> bool:
        """While `go_to` was a behaviour, a user's go_to.yaml did not replace it. Only an edited copy of ours
        does, which is known by its calling one of the newer nodes that ours calls."""
        if path == original:
            return True
        if self._is_being_read(path):
            return False
        try:
            theirs, ours = self._registry.read(path), self._registry.read(original)
        except BadInput:  # a copy with a slip in it must be reported, and not passed over
            return path.suffix == original.suffix
        newer_names = {*self._registry.words, *self._registry.trees} - self._registry.names.reserved
        return bool(_keys_in(theirs) & _keys_in(ours) & newer_names)

    def _fill(self, call: Call, given: Fields) -> None:
        word = call.word
        allowed = [*word.written_ports, *(slot.name for slot in word.slots)]
        if word.kind == "control":
            allowed.append("name")
            call.name = fixed_value(_NAME, given.values["name"], word.name) if "name" in given.values else ""
        problems = given.unknown_keys([*allowed, "into"], word.name)
        for name, port in word.written_ports.items():
            if name in given.values:
                call.arguments[name] = given.values[name]
                try:
                    _require_valid_dollars(given.values[name])
                    if port.fixed:
                        fixed_value(port, given.values[name], word.name)
                except BadInput as error:
                    problems += error.problems
            elif port.required and not problems:
                problems.append(f"{call.where}: {word.name} needs '{name}': {port.expects()}")
        for slot in word.slots:
            if slot.name in given.values:
                call.slots[slot.name] = self._slot(call, slot, given.values[slot.name], given.keys[slot.name])
            elif slot.required:
                problems.append(f"{call.where}: {word.name} needs '{slot.name}'")
        if "into" in given.values:
            if word.result is None:
                problems.append(f"{given.keys['into']}: {word.name} has no result to keep with 'into'")
            call.into = fixed_value(_INTO, given.values["into"], word.name)
        if problems:
            raise BadInput(*problems)

    def _slot(self, call: Call, slot: Slot, value: Value, where: Where) -> list[Call]:
        if slot.form == "branches":
            return self._list(value, call.word.name)
        if slot.form == "cases":
            if not isinstance(value, Fields) or not value.values:
                raise BadInput(f"{value.where}: '{slot.name}' must map each name to a list of nodes")
            return [self._titled(name, steps, value.keys[name]) for name, steps in value.values.items()]
        if slot.name != "do" and not isinstance(value, Items):
            value = Items(value.where, [value])
        steps = self._titled(slot.name, value, where)
        return steps.children if len(steps.children) == 1 and len(call.word.slots) == 1 else [steps]

    def _titled(self, title: str, value: Value, where: Where) -> Call:
        return Call(SEQUENCE, where, slots={"do": self._list(value, title)}, title=title)


def _require_valid_dollars(value: Value) -> None:
    """Reading the references raises `BadInput` at a `$` that starts none."""
    list(references(value))


def _keys_in(value: Value) -> set[str]:
    keys, waiting, seen = set[str](), [value], set[int]()
    while waiting:
        part = waiting.pop()
        if id(part) in seen:  # an alias
            continue
        seen.add(id(part))
        if isinstance(part, Fields):
            keys.update(part.values)
            waiting.extend(part.values.values())
        elif isinstance(part, Items):
            waiting.extend(part.items)
    return keys


def _by_key(call: Call, body: Value | None) -> Fields:
    """Spell out the short forms: nothing, a list of nodes, or the first parameter alone."""
    word = call.word
    if body is None or (isinstance(body, Scalar) and body.is_empty):
        return Fields(call.where)
    if word.name == "not" and not isinstance(body, Items) and "do" not in getattr(body, "values", ()):
        body = Items(body.where, [body])
    if isinstance(body, Fields):
        return body
    if word.slots and (isinstance(body, Items) or not word.ports):
        key = next(slot.name for slot in word.slots if slot.required)
    elif word.ports:
        key = next(iter(word.written_ports))
    else:
        raise BadInput(f"{body.where}: {word.name} takes no value")
    return Fields(body.where, {key: body}, {key: body.where})


def _intended_into(value: Value) -> str | None:
    """So that one mistake does not also report its result as unset."""
    body = next(iter(value.values.values()), None) if isinstance(value, Fields) else None
    into = body.values.get("into") if isinstance(body, Fields) else None
    return into.text if isinstance(into, Scalar) and re.fullmatch(NAME, into.text) else None
