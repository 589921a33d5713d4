"""A recorded run in words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from bt_stretch.engine.events import Event, NodeEnded, NodeInfo, NodeStarted, RunEnded, RunStarted
from bt_stretch.telemetry.events import Believed, Reported, Said, Warned
from bt_stretch.views.decisions import in_words
from bt_stretch.views.drawing import guides
from bt_stretch.views.entries import Dropped
from bt_stretch.views.statuses import Statuses
from bt_stretch.views.text import ending_in_words


class Story:
    def __init__(self, began: float, params: dict[str, Any]) -> None:
        self.params, self._began, self._now = params, began, began
        self._tree = Statuses()
        self._since: dict[int, float] = {}  # of the nodes that are running
        self._seconds: dict[int, float] = {}
        self._endings: dict[int, Counter[str]] = {}
        self._culprit: int | None = None
        self._halting = False
        self._heard: list[tuple[float, Said | Warned]] = []
        self._decisions: list[tuple[float, Believed]] = []  # the last of each stretch with the same action
        self._dropped = 0
        self._ending: dict[str, Any] = {}

    def take(self, time: float, event: Event) -> None:
        self._now = time
        self._tree.take(event)
        match event:
            case NodeStarted(node):
                self._since[node], self._halting = time, False
                self._endings.setdefault(node, Counter())
            case NodeEnded(node, status, reason, _, origin):
                self._seconds[node] = self._seconds.get(node, 0.0) + time - self._since.pop(node, time)
                self._endings.setdefault(node, Counter())[f"{status} ({reason})" if reason else status] += 1
                if status == "failure" or (status == "interrupted" and not self._halting):  # leaves are halted first
                    self._culprit = node if origin is None else origin
                self._halting = status == "interrupted"
            case Said() | Warned():
                self._heard.append((time, event))
            case Believed():
                if self._decisions and _choice(self._decisions[-1][1]) == _choice(event):
                    self._decisions.pop()
                self._decisions.append((time, event))
            case Dropped(count):
                self._dropped += count
            case RunEnded():
                self._ending = dict(vars(event))
            case Reported(report):
                self._ending = report

    @property
    def report(self) -> dict[str, Any]:
        cut_off = {
            "status": "interrupted",
            "reason": "cut_off",
            "message": "the recording ends before the run did",
            "where": self._chain[-1].where if self._chain else "",
            "seconds": round(self._now - self._began, 1),
            "said": [event.text for _, event in self._heard if isinstance(event, Said)],
            "result": None,
        }
        return cut_off | self._ending

    @property
    def _chain(self) -> list[NodeInfo]:
        """From the root to the innermost node that is still running, or else to the one that ended the run."""
        return self._tree.path_to(next(reversed(self._since), self._culprit))

    def lines(self) -> Iterator[str]:
        yield from self._node_lines()
        if self._heard:
            yield ""
        for time, event in self._heard:
            yield f"{time - self._began:7.1f}  {'says' if isinstance(event, Said) else 'warning'}: {event.text}"
        if self._decisions:
            yield ""
        for time, decision in self._decisions:
            yield f"{time - self._began:7.1f}  decides {_choice(decision)}".rstrip() + f", {in_words(decision)}"
        yield ""
        yield from ending_in_words(self.report)
        if self.report["status"] != "success":
            yield "It failed in:" if self.report["status"] == "failure" else "It was in:"
            yield from (f"{'  ' * depth}{node.label}  ({node.where})" for depth, node in enumerate(self._chain, 1))
        if self._dropped:
            yield f"Events that are missing or damaged: {self._dropped}."

    def _node_lines(self) -> Iterator[str]:
        """An outline of the nodes that ran, with how long each took in all and how it ended."""
        nodes = [node for node in self._in_order() if node.id in self._endings]
        yield "Seconds  Node"
        for guide, node in zip(guides(nodes), nodes, strict=True):
            seconds = self._seconds.get(node.id, 0.0) + self._now - self._since.get(node.id, self._now)
            endings = [f"{what} × {n}" if n > 1 else what for what, n in self._endings[node.id].items()]
            if node.id in self._since:
                endings.append("running")
            yield f"{seconds:7.1f}  {guide}{node.label}: {', '.join(endings)}"

    def _in_order(self) -> Iterator[NodeInfo]:
        """Also the nodes that were mounted and then replaced."""
        children: dict[int | None, list[NodeInfo]] = {}
        for node in self._tree.nodes.values():
            children.setdefault(node.parent, []).append(node)
        stack = children.get(None, [])[::-1]
        while stack:
            yield (node := stack.pop())
            stack += children.get(node.id, [])[::-1]


def _choice(decision: Believed) -> str:
    return next(iter(decision.values), "")


def stories(events: Iterable[tuple[float, Event]]) -> Iterator[Story]:
    """One for each run; `chat` and `ask` make a run of each request."""
    story = None
    for time, event in events:
        if isinstance(event, RunStarted):
            if story:
                yield story
            story = Story(time, event.params)
        if story:
            story.take(time, event)
    yield story or Story(0.0, {})
