"""The tree in the terminal, with each node's status."""

import threading
from collections import deque

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from bt_stretch.engine.events import Event
from bt_stretch.telemetry.events import Noted, Said, Warned
from bt_stretch.views.drawing import guides
from bt_stretch.views.statuses import Statuses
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
        self._tree = Statuses()
        self._said: deque[str] = deque(maxlen=3)
        self._lock = threading.Lock()  # rich draws from a thread of its own

    def __call__(self, time: float, event: Event) -> None:
        with self._lock:
            self._time = time
            self._tree.take(event)
            match event:
                case Said(text):
                    self._said.append(f"says: {text}")
                case Warned(text):
                    self._said.append(f"warning: {text}")
                case Noted(title, text):
                    self._said.append(f"{title}: {' '.join(text.split())}")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with self._lock:
            nodes = [node for _, node in self._tree.unfolded(("tree",))]
            states, said = [self._tree.of(node) for node in nodes], list(self._said)
        rows, focus = list[Text](), 0
        for guide, node, (status, note) in zip(guides(nodes), nodes, states, strict=True):
            mark, style = _MARKS[status]
            focus = len(rows) if node.id == self._tree.latest else focus
            rows.append(
                Text.assemble((guide, "dim"), (f"{mark} {printable(node.label)}", style), f"  {printable(note)}")
            )
        room = max(3, console.height - 7)
        top = min(max(focus - room // 2, 0), max(len(rows) - room, 0))
        speech = [Text(printable(text), "italic") for text in said]
        for row in (*rows[top : top + room], Text(f"{self._time:.1f} s on the robot's clock", "dim"), *speech):
            row.truncate(options.max_width, overflow="ellipsis")
            yield row
