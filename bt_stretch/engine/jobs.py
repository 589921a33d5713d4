"""Slow work off the ticking thread."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from bt_stretch.engine.clock import Clock

T = TypeVar("T")


class Jobs:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due: dict[Future[Any], float] = {}

    def run(self, work: Callable[[], T], seconds: float, message: str) -> Generator[str, None, T]:
        """Yield `message` until `work` has run on a thread of its own; return or raise what it did.

        On the virtual clock the result arrives after `seconds`, however long the work took, so that
        a seed repeats. If the caller is interrupted, the result is dropped.
        """
        future: Future[T] = Future()

        def deliver() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        due = self._due[future] = self._clock.now() + seconds - 1e-9
        # A daemon, unlike an executor's worker: abandoned work must not keep the program from ending.
        threading.Thread(target=deliver, daemon=True, name="bt-stretch job").start()
        try:
            yield message
            while self._clock.now() < due if self._clock.virtual else not future.done():
                yield message
            return future.result()
        finally:
            del self._due[future]

    def catch_up(self, stop: threading.Event) -> None:
        """Between ticks on the virtual clock, wait for the jobs that are due, or for a stop."""
        if self._clock.virtual:
            due = [future for future, time in self._due.items() if time <= self._clock.now()]
            while due and not stop.is_set() and wait(due, timeout=0.02).not_done:
                pass
