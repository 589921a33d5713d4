"""The typed stream of what happens in a run. Views read it and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Event:
    """Any layer may define more kinds; a listener ignores those that it does not know."""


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


@dataclass(frozen=True)
class VariableSet(Event):
    node: int
    name: str
    value: Any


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

    def subscribe(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def emit(self, event: Event) -> None:
        now = self._now()
        for listener in self._listeners:
            listener(now, event)
