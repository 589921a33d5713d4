"""Carries events off the tick to something that may be slow, or may break."""

import threading
import time as wall
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from bt_stretch.engine.events import Deferred, Event
from bt_stretch.views.entries import Dropped, Entry, entry_for

MOST_WAITING = 100_000
MOST_DEFERRED = 200  # each holds a frame or a map
PAUSE = 0.05  # seconds between two batches; waking for every event would fight the tick for the interpreter


class Sink(Protocol):
    name: str

    def write(self, entry: Entry) -> None: ...

    def flush(self) -> None: ...

    def close(self) -> None: ...

    def abandon(self) -> None:
        """Called from another thread, when the sink has been stuck for too long."""


class Relay:
    """A listener that never waits. It drops pictures first, and a sink that fails is given up with one warning."""

    def __init__(self, sink: Sink, rewrite: Callable[[str], str], warn: Callable[[str], None], patience: float) -> None:
        self._sink, self._rewrite, self._warn, self._patience = sink, rewrite, warn, patience
        self._waiting: deque[tuple[float, Event]] = deque()
        self._deferred_in = self._deferred_out = self._dropped = self._written = 0
        self._dropped_at = 0.0
        self._closing, self._broken = threading.Event(), False
        self._thread = threading.Thread(target=self._work, daemon=True, name="bt-stretch relay")
        self._thread.start()

    def __call__(self, time: float, event: Event) -> None:
        heavy = isinstance(event, Deferred)
        backlog = self._deferred_in - self._deferred_out
        if self._broken or len(self._waiting) >= MOST_WAITING or (heavy and backlog >= MOST_DEFERRED):
            self._dropped += 1
            self._dropped_at = time
            return
        self._mark_gap(time)
        self._deferred_in += heavy
        self._waiting.append((time, event))

    def _mark_gap(self, time: float) -> None:
        if self._dropped and not self._broken:
            self._waiting.append((time, Dropped(self._dropped)))
            self._dropped = 0

    def close(self) -> None:
        """Wait for as long as the sink makes progress."""
        self._mark_gap(self._dropped_at)
        self._closing.set()
        written, since = self._written, wall.monotonic()
        while self._thread.is_alive():
            self._thread.join(0.1)
            if written != self._written:
                written, since = self._written, wall.monotonic()
            elif wall.monotonic() > since + self._patience:
                self._give_up("it does not keep up")
                self._sink.abandon()
                return

    def _work(self) -> None:
        try:
            try:
                while not self._closing.wait(PAUSE):
                    self._drain()
                self._drain()
            finally:
                self._sink.close()
        except Exception as error:
            self._give_up(getattr(error, "strerror", None) or str(error))

    def _drain(self) -> None:
        while self._waiting:
            time, event = self._waiting.popleft()
            self._deferred_out += isinstance(event, Deferred)
            entry = entry_for(time, event)
            self._sink.write(replace(entry, line=self._rewrite(entry.line)))
            self._written += 1
        self._sink.flush()

    def _give_up(self, cause: str) -> None:
        if not self._broken:
            self._broken = True
            self._warn(f"{self._sink.name} has stopped: {cause}. The robot is not affected")
        self._waiting.clear()
