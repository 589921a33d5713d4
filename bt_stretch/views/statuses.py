"""The tree as it stands, followed from events."""

from collections.abc import Iterator

from bt_stretch.engine.events import Event, Mounted, NodeEnded, NodeInfo, NodeProgressed, NodeStarted, RunStarted


class Statuses:
    def __init__(self) -> None:
        self.nodes: dict[int, NodeInfo] = {}
        self.children: dict[int | None, list[NodeInfo]] = {}
        self.latest = 0  # the node that started last
        self._states: dict[int, tuple[str, str]] = {}

    def take(self, event: Event) -> bool:
        """Return whether it was about the tree."""
        match event:
            case RunStarted(nodes):
                self.nodes, self.children, self._states = {}, {}, {}
                self._add(nodes)
            case Mounted(parent, nodes):
                self.children[parent] = []
                self._add(nodes)
            case NodeStarted(node):
                self._states[node], self.latest = ("running", ""), node
                self._reset_below(node)
            case NodeProgressed(node, message):
                self._states[node] = ("running", message)
            case NodeEnded(node, status, reason):
                self._states[node] = (status, reason)
            case _:
                return False
        return True

    def of(self, node: NodeInfo) -> tuple[str, str]:
        """Its status, with its progress or its reason."""
        return self._states.get(node.id, ("idle", ""))

    def path_to(self, node: int | None) -> list[NodeInfo]:
        return [*self.path_to(self.nodes[node].parent), self.nodes[node]] if node in self.nodes else []

    def unfolded(self, folding: tuple[str, ...], parent: int | None = None) -> Iterator[tuple[int, NodeInfo]]:
        """Each node with its depth. Nodes of the `folding` kinds show their children only until they succeed."""
        for node in self.children.get(parent, []):
            yield 0, node
            if parent is None or node.kind not in folding or self.of(node)[0] not in ("idle", "success"):
                yield from ((depth + 1, below) for depth, below in self.unfolded(folding, node.id))

    def _add(self, nodes: tuple[NodeInfo, ...]) -> None:
        for node in nodes:
            self.nodes[node.id] = node
            self.children.setdefault(node.parent, []).append(node)

    def _reset_below(self, parent: int) -> None:
        for node in self.children.get(parent, []):
            if self._states.pop(node.id, None):
                self._reset_below(node.id)
