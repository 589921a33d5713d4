"""Events for any number of readers, none of which can hold up the robot or another reader."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bt_stretch.engine.events import Event, RunStarted
from bt_stretch.language.redaction import Redactor
from bt_stretch.views.entries import Dropped, Entry, entry_for
from bt_stretch.views.relay import Relay

MOST_KEPT = 2000  # lines; a reader that falls further behind is told how many it has missed
PATIENCE = 2.0  # seconds, at the end


class Broadcast:
    """A listener. Its lines are those of a recording, without the pictures."""

    def __init__(self, token: str) -> None:
        self.readers = 0
        self.has_ended = False
        self._token, self._redact = token, Redactor(token=token)
        self._lines: deque[str] = deque(maxlen=MOST_KEPT)
        self._written, self._time = 0, 0.0
        self._lock = threading.Lock()
        self._relay = Relay(_Lines(self._add), lambda line: self._redact.in_json(line), lambda text: None, PATIENCE)

    def __call__(self, time: float, event: Event) -> None:
        self._time = time
        if isinstance(event, RunStarted):
            self._redact = Redactor(event.params, self._token)
        if self.readers:
            self._relay(time, event)

    def close(self) -> None:
        self._relay.close()
        self.has_ended = True

    @contextmanager
    def reading(self) -> Iterator[Callable[[], list[str]]]:
        """Gives a function that returns the lines that have come since it was last called."""
        read = self._written

        def news() -> list[str]:
            nonlocal read
            with self._lock:
                unread, read = self._written - read, self._written
                lines = list(itertools.islice(reversed(self._lines), unread))[::-1]
            missed = unread - len(lines)
            return [entry_for(self._time, Dropped(missed)).line, *lines] if missed else lines

        self.readers += 1
        try:
            yield news
        finally:
            self.readers -= 1

    def _add(self, line: str) -> None:
        with self._lock:
            self._lines.append(line)
            self._written += 1


class _Lines:
    """A sink that has nothing to flush or to close."""

    name = "the stream of events"

    def __init__(self, add: Callable[[str], None]) -> None:
        self._add = add

    def write(self, entry: Entry) -> None:
        self._add(entry.line)

    def flush(self) -> None:
        pass

    close = abandon = flush
