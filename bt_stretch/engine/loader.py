"""From a name or a text to a checked py_trees tree."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bt_stretch.engine.arguments import references
from bt_stretch.engine.checker import Binding, Checker
from bt_stretch.engine.controls import SEQUENCE
from bt_stretch.engine.foresight import broken_needs
from bt_stretch.engine.nodes import Scope
from bt_stretch.engine.parser import Parser, TooLarge
from bt_stretch.engine.registry import SUFFIXES, Registry, trees_in
from bt_stretch.engine.source import Fields, Scalar, Value, Where, parse_yaml
from bt_stretch.engine.subtree import Subtree, TreeFile
from bt_stretch.engine.syntax import Call, Word
from bt_stretch.errors import BadInput, suggest

_RESULT = "into"  # the one name that no parameter can have


def locate(name: str | Path, registry: Registry) -> Path:
    """The file itself if it exists; else `NAME` and `trees/NAME.yaml` find a shipped tree."""
    path = Path(name)
    try:
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    shipped = registry.trees
    bare = str(name) == path.stem
    if path.stem in shipped and (bare or (path.parent == Path("trees") and path.suffix.lower() in SUFFIXES)):
        return shipped[path.stem]
    nearby = trees_in(path.parent)
    if path.stem in nearby:  # only its ending is missing or wrong
        raise BadInput(f"{path}: no such tree file; did you mean '{nearby[path.stem]}'?")
    hint = suggest(path.stem, [*shipped, *nearby, *registry.words])
    raise BadInput(f"{path}: no such tree file{hint}")


def check_file(name: str | Path, registry: Registry, arguments: Mapping[str, Value]) -> Call:
    """Parse and check a tree. Required parameters may be missing: a tree can be drawn without them."""
    word = registry.words.get(str(name))
    if word and not word.slots and not Path(name).is_file() and str(name) not in registry.trees:
        return check_word(word, registry, arguments)
    return _checked(lambda parser: parser.file(locate(name, registry)), registry, arguments)


def check_text(text: str, path: Path, registry: Registry, arguments: Mapping[str, Value]) -> Call:
    """The same, for a tree that is not in a file; `path` names it and places it among its subtrees."""
    return _checked(lambda parser: parser.document(parse_yaml(text, str(path)), path), registry, arguments)


def check_guest(
    text: str, path: Path, registry: Registry, arguments: Mapping[str, Value], vet: Callable[[Call], None]
) -> Call:
    """For a tree from elsewhere, which may call only what the registry has. `vet` is given each node before any
    file that it names is read, and may raise `BadInput`."""

    def parse(parser: Parser) -> TreeFile:
        tree = parser.document(parse_yaml(text, str(path)), path)
        waiting = [tree.body]
        while waiting:
            vet(call := waiting.pop())
            waiting += call.children
        return tree

    return _checked(parse, registry, arguments, reads_folder=False)


def check_word(word: Word, registry: Registry, arguments: Mapping[str, Value]) -> Call:
    """One behaviour, as a tree whose parameters and result are its own."""
    where = Where(word.name)
    given = [name for name, port in word.written_ports.items() if port.required or name in arguments]
    step = Call(word, where, {name: Scalar(where, f"${name}") for name in given})
    returns = None
    if word.result is not None and word.has_result_to_show:
        step.into, returns = _RESULT, Scalar(where, f"${_RESULT}")
    body = Call(SEQUENCE, where, slots={"do": [step]})
    ports = {name: replace(port, fixed=False) for name, port in word.written_ports.items()}
    tree = TreeFile(word.name, Path(word.name), word.summary, ports, body, returns, plugins=tuple(registry.paths))
    return _checked(lambda parser: tree, registry, arguments)


def check_node(name: str, registry: Registry, arguments: Fields) -> Call:
    """One node for a tree that is put together in Python. Its variables may be set by anything in that tree."""
    parser, checker = Parser(registry, reads_folder=False), Checker()
    call = parser.node(name, arguments)
    if not parser.problems:
        checker.check(call, {reference.name: Binding() for reference in references(arguments)})
    if problems := parser.problems + checker.problems:
        raise BadInput(*problems)
    return call


def build(call: Call) -> Subtree:
    assert isinstance(call.word, TreeFile)
    return call.word.build(call, Scope())


def require_arguments(call: Call) -> None:
    missing = [port for port in call.word.ports.values() if port.required and port.name not in call.arguments]
    if missing:
        raise BadInput(
            *(f"{call.where}: set the parameter '{p.name}', {p.expects()}: --set {p.name}=VALUE" for p in missing)
        )


def _checked(
    parse: Callable[[Parser], TreeFile],
    registry: Registry,
    arguments: Mapping[str, Value],
    *,
    reads_folder: bool = True,
) -> Call:
    parser = Parser(registry, reads_folder=reads_folder)
    try:
        tree = parse(parser)
    except TooLarge as error:
        raise BadInput(str(error)) from None
    except BadInput as error:
        raise BadInput(*parser.problems, *error.problems) from None
    checker = Checker()
    for name in arguments:
        if name not in tree.ports:
            checker.problems.append(f"{tree.path}: the tree has no parameter '{name}'{suggest(name, tree.ports)}")
    call = Call(tree, Where(str(tree.path)), {name: value for name, value in arguments.items() if name in tree.ports})
    checker.check(call, {})
    problems = parser.problems + checker.problems
    if not problems:  # contracts can be followed only through a tree that is otherwise sound
        problems = broken_needs(call, registry.unknown_facts, strict=False)
    if problems:
        raise BadInput(*sorted(problems, key=_position))
    return call


def _position(problem: str) -> tuple[str, int]:
    match = re.match(r"(.*?):(\d+): ", problem)
    return (match[1], int(match[2])) if match else ("", 0)
