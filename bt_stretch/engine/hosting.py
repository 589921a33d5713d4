"""Trees that were put together in Python, from our nodes and any other py_trees behaviours."""

from collections.abc import Callable, Iterator
from pathlib import Path

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from bt_stretch.engine.controls import SEQUENCE
from bt_stretch.engine.nodes import Node, Scope, failure_of
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.source import Where
from bt_stretch.engine.subtree import Subtree, TreeFile
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput


class Host(Subtree):
    """Stands above someone else's root, so that its run begins, ends and is reported as that of a file."""

    def __init__(self, root: Behaviour, tick_root: Callable[[], None] | None = None) -> None:
        where = Where("Python")
        body = Call(SEQUENCE, where, slots={"do": [node.call for node in outermost_nodes(root)]})
        self.tree = TreeFile(root.name, Path("Python"), "", {}, body)
        Node.__init__(self, Call(self.tree, where), Scope())
        self.children = [root]  # without becoming its parent: it stays the root of its own tree
        self._tick_root = tick_root or root.tick_once
        for node in root.iterate():
            if isinstance(node, Node):  # each was numbered on its own when it was made
                node.scope.ids = self.scope.ids
                node.number = next(self.scope.ids)

    def steps(self) -> Steps[object]:
        self.current_child = root = self.children[0]
        self._tick_root()
        while root.status == Status.RUNNING:
            yield None
            self._tick_root()
        if root.status != Status.SUCCESS:
            raise failure_of(root)
        return root.result if isinstance(root, Node) else None


def as_root(tree: Behaviour) -> Subtree:
    """A loaded file is its own root, unless it reads variables from outside."""
    if tree.parent is not None:
        raise BadInput(f"'{tree.name}' is a part of '{tree.parent.name}'; run the root of a tree")
    if isinstance(tree, Subtree) and not tree.call.variables_read:
        return tree
    return Host(tree)


def outermost_nodes(root: Behaviour) -> Iterator[Node]:
    if isinstance(root, Node):
        yield root
        return
    for child in root.children:
        yield from outermost_nodes(child)
