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
        self._waiting: dict[Future[Any], tuple[float, Callable[[], Any]]] = {}

    def run(self, work: Callable[[], T], seconds: float, message: str) -> Generator[str, None, T]:
        """Yield `message` until `work` has run on a thread of its own; return or raise what it did.

        On the virtual clock the work runs between two ticks once `seconds` have passed, one job at a
        time, so that a seed repeats. If the caller is interrupted, the result is dropped.
        """
        future: Future[T] = Future()
        if self._clock.virtual:
            self._waiting[future] = (self._clock.now() + seconds - 1e-9, work)
        else:
            start_thread(work, future)
        try:
            yield message
            while not future.done():
                yield message
            return future.result()
        finally:
            self._waiting.pop(future, None)

    def catch_up(self, stop: threading.Event) -> None:
        """Between ticks, run the jobs that are due on the virtual clock, unless a stop comes first."""
        for future, (due, work) in list(self._waiting.items()):
            if due <= self._clock.now() and not stop.is_set():
                del self._waiting[future]
                start_thread(work, future)
                while not stop.is_set() and wait([future], timeout=0.02).not_done:
                    pass


def start_thread(work: Callable[[], T], future: Future[T]) -> None:
    def deliver() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # A daemon, unlike an executor's worker: abandoned work must not keep the program from ending.
    threading.Thread(target=deliver, daemon=True, name="bt-stretch job").start()
