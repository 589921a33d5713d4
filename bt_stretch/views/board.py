"""The present run as a page shows it: what the robot is doing, its path, the tree and its variables."""

import threading
from typing import Any

from bt_stretch.engine.events import Event, NodeEnded, RunEnded, RunStarted, VariableSet
from bt_stretch.language.redaction import Redactor
from bt_stretch.telemetry.events import Believed, Routed
from bt_stretch.views.statuses import Statuses

LONGEST_VALUE = 200  # characters


class Board:
    """A listener that other threads may read."""

    def __init__(self) -> None:
        self.path: list[tuple[float, float]] = []
        self._tree = Statuses()
        self._redact = Redactor()
        self._variables: dict[int, dict[str, Any]] = {}  # by the node that set them
        self._decisions: dict[int, Believed] = {}  # the latest of each despot node
        self._culprit: int | None = None
        self._driver: int | None = None  # the node that follows the path
        self._lock = threading.Lock()

    def __call__(self, time: float, event: Event) -> None:
        with self._lock:
            self._tree.take(event)
            match event:
                case RunStarted(_, params):
                    self._redact, self._variables, self._culprit = Redactor(params), {}, None
                    self._decisions = {}
                case Believed(node):
                    self._decisions[node] = event
                case VariableSet(node, name, value):
                    self._variables.setdefault(node, {})[name] = value
                case Routed(points):
                    self.path, self._driver = points, self._tree.latest
                case NodeEnded(node, status, _, _, origin):
                    self.path = [] if node == self._driver else self.path
                    self._culprit = origin if status == "failure" else self._culprit
                case RunEnded():
                    self.path = []

    @property
    def doing(self) -> str:
        """The latest behaviour's own words, such as "driving to the sink"."""
        with self._lock:
            steps = [node for node in self._tree.path_to(self._tree.latest) if node.kind == "behaviour"]
            status, note = self._tree.of(steps[-1]) if steps else ("", "")
            return self._redact(note) if status == "running" else ""

    @property
    def failed_in(self) -> list[dict[str, str]]:
        with self._lock:
            nodes = self._tree.path_to(self._culprit)
            return [{"label": node.label, "where": node.where} for node in nodes if node.kind != "control"]

    def tree(self) -> list[dict[str, Any]]:
        """A row for each node. A subtree is open only from its start until it succeeds."""
        with self._lock:
            rows = [
                (depth, node, self._tree.of(node), dict(self._variables.get(node.id, {})))
                for depth, node in self._tree.unfolded(("tree",))
            ]
            decisions = {node: {"belief": e.belief, "values": e.values} for node, e in self._decisions.items()}
        redact = self._redact
        return [
            {
                "depth": depth,
                "label": redact(node.label),
                "where": node.where,
                "status": status,
                "note": redact(note),
                "variables": {name: redact(str(value))[:LONGEST_VALUE] for name, value in variables.items()},
                "decision": decisions.get(node.id),
            }
            for depth, node, (status, note), variables in rows
        ]
