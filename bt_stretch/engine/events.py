"""The typed stream of what happens in a run. Views read it and nothing else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Event:
    """Any layer may define more kinds; a listener ignores those that it does not know."""


@dataclass(frozen=True)
class Deferred(Event):
    """An event that is costly to make. Only a listener that wants it calls `make`, and does so off the tick."""

    make: Callable[[], Event]


@dataclass(frozen=True)
class NodeInfo:
    id: int
    parent: int | None
    word: str
    label: str
    kind: str
    where: str


@dataclass(frozen=True)
class RunStarted(Event):
    nodes: tuple[NodeInfo, ...]  # parents come before their children
    params: dict[str, Any]


@dataclass(frozen=True)
class Mounted(Event):
    """These nodes replace all that were below the parent."""

    parent: int
    nodes: tuple[NodeInfo, ...]


@dataclass(frozen=True)
class NodeStarted(Event):
    node: int


@dataclass(frozen=True)
class NodeProgressed(Event):
    node: int
    message: str


@dataclass(frozen=True)
class NodeEnded(Event):
    node: int
    status: Literal["success", "failure", "interrupted"]
    reason: str = ""
    message: str = ""
    origin: int | None = None  # the node in which the failure began


@dataclass(frozen=True)
class VariableSet(Event):
    node: int
    name: str
    value: Any


@dataclass(frozen=True)
class Paused(Event):
    """The tree is not ticked, and the robot comes to rest, until `Resumed` or the run's end."""


@dataclass(frozen=True)
class Resumed(Event):
    pass


@dataclass(frozen=True)
class RunEnded(Event):
    status: Literal["success", "failure", "interrupted"]
    reason: str
    message: str


Listener = Callable[[float, Event], None]


class Events:
    """Hands each event, with the robot's time, to every listener, on the ticking thread."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._listeners: list[Listener] = []
        self._withheld: list[Event] | None = None

    def subscribe(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def unsubscribe(self, listener: Listener) -> None:
        self._listeners.remove(listener)

    @contextmanager
    def withholding_statuses(self) -> Iterator[list[Event]]:
        """Nodes' starts and ends go to a list instead, and are emitted afterwards unless the caller clears it."""
        outer, withheld = self._withheld, list[Event]()
        self._withheld = withheld
        try:
            yield withheld
        finally:
            self._withheld = outer
            for event in withheld:
                self.emit(event)

    def emit(self, event: Event) -> None:
        if self._withheld is not None and isinstance(event, NodeStarted | NodeEnded):
            self._withheld.append(event)
            return
        now = self._now()
        for listener in self._listeners:
            listener(now, event)
