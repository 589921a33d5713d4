"""The tree in the terminal, with each node's status."""

from collections import deque
from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from bt_stretch.context import Said, Warned
from bt_stretch.engine.events import Event, NodeEnded, NodeInfo, NodeProgressed, NodeStarted, RunStarted
from bt_stretch.views.text import printable

_MARKS = {
    "idle": ("·", "dim"),
    "running": ("▶", "bold cyan"),
    "success": ("✓", "green"),
    "failure": ("✗", "red"),
    "interrupted": ("■", "yellow"),
}


class LiveTree:
    """A listener, and a renderable for rich's `Live`."""

    def __init__(self) -> None:
        self._time = 0.0
        self._children: dict[int | None, list[NodeInfo]] = {}
        self._states: dict[int, tuple[str, str]] = {}
        self._said: deque[str] = deque(maxlen=3)
        self._latest = 0

    def __call__(self, time: float, event: Event) -> None:
        self._time = time
        match event:
            case RunStarted(nodes):
                for info in nodes:
                    self._children.setdefault(info.parent, []).append(info)
            case NodeStarted(node):
                self._states[node], self._latest = ("running", ""), node
                for _, below in self._walk(node, ""):
                    self._states.pop(below.id, None)
            case NodeProgressed(node, message):
                self._states[node] = ("running", message)
            case NodeEnded(node, status, reason, _):
                self._states[node] = (status, reason)
            case Said(text):
                self._said.append(f"says: {text}")
            case Warned(text):
                self._said.append(f"warning: {text}")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows, focus = list[Text](), 0
        for guide, node in self._walk(None, ""):
            status, note = self._states.get(node.id, ("idle", ""))
            mark, style = _MARKS[status]
            focus = len(rows) if node.id == self._latest else focus
            rows.append(
                Text.assemble((guide, "dim"), (f"{mark} {printable(node.label)}", style), f"  {printable(note)}")
            )
        room = max(3, console.height - 7)
        top = min(max(focus - room // 2, 0), max(len(rows) - room, 0))
        speech = [Text(printable(text), "italic") for text in list(self._said)]
        for row in (*rows[top : top + room], Text(f"{self._time:.1f} s on the robot's clock", "dim"), *speech):
            row.truncate(options.max_width, overflow="ellipsis")
            yield row

    def _walk(self, parent: int | None, indent: str) -> Iterator[tuple[str, NodeInfo]]:
        """Subtrees are unfolded only while they run, or if they failed."""
        children = self._children.get(parent, [])
        for node in children:
            last = node is children[-1]
            yield ("" if parent is None else indent + ("└ " if last else "├ ")), node
            status, _ = self._states.get(node.id, ("idle", ""))
            if node.kind != "tree" or parent is None or status not in ("idle", "success"):
                yield from self._walk(node.id, "" if parent is None else indent + ("  " if last else "│ "))
