"""A tree file as a word: called like a behaviour, with variables of its own."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from py_trees import composites
from py_trees.common import Access

from bt_stretch.engine.arguments import evaluate, references, whole_reference
from bt_stretch.engine.checker import Binding, Checker, Known
from bt_stretch.engine.nodes import Node, Scope
from bt_stretch.engine.ports import Port
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.source import Value
from bt_stretch.engine.syntax import Call, Word

_RETURNS = Port("returns", Any)


@dataclass(eq=False)
class TreeFile(Word):
    name: str
    path: Path
    summary: str
    ports: dict[str, Port]
    body: Call  # a sequence
    returns: Value | None = None
    sim: Value | None = None  # for the application to read
    plugins: tuple[Path, ...] = ()  # the files and folders of behaviours that it was read with
    result: Any = field(init=False, default=None)
    kind = "tree"

    def __post_init__(self) -> None:
        self.result = None if self.returns is None else Any

    def below(self, call: Call) -> list[Call]:
        return self.body.children

    def build(self, call: Call, scope: Scope) -> "Subtree":
        return Subtree(self, call, scope)

    def is_instant(self, call: Call) -> bool:
        return self.body.word.is_instant(self.body)

    def flow(self, call: Call, known: Known, checker: Checker) -> Known | None:
        after = checker.check_once(self.body, self.parameters(call, known, checker))
        if after is None:
            return None
        if self.returns is not None:
            returned = checker.bind(_RETURNS, self.returns, after, self.name)
            # Read by the checker straight after this call, to type the caller's `into`.
            self.result = returned.annotation if whole_reference(self.returns) else Any
        return known

    def parameters(self, call: Call, known: Known, checker: Checker) -> Known:
        inside = {}
        for name, port in self.ports.items():
            binding = Binding(port.annotation, () if port.required else (port.default,))
            if name in call.arguments:
                binding = checker.bind(port, call.arguments[name], known, self.name)
            inside[name] = replace(binding, is_parameter=True)
        return inside


class Subtree(Node, composites.Sequence):
    def __init__(self, tree: TreeFile, call: Call, scope: Scope) -> None:
        super().__init__(call, scope)
        self.tree = tree
        # A tree that declares what it brings about answers for its own steps.
        self._inside = scope.enter(tree.name, watched=tree.contract is None or tree.contract.brings is None)
        self.adopt([self._inside.build(child) for child in tree.body.children])
        for name in tree.ports:
            self.declare(self._inside.key(name), Access.WRITE)
        for reference in references(tree.returns) if tree.returns else ():
            self.declare(self._inside.key(reference.name), Access.READ)

    def parameter_values(self) -> dict[str, Any]:
        return {name: port.default for name, port in self.tree.ports.items()} | self.call.evaluate(self.read)

    def steps(self) -> Steps[Any]:
        for name, value in self.parameter_values().items():
            self.write(name, value, self._inside)
        for child in self.children:
            yield from self.run_child(child)
        if self.tree.returns is None:
            return None
        return evaluate(self.tree.returns, lambda reference: self.read(reference, self._inside))
