"""Slow work off the ticking thread."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from bt_stretch.engine.clock import ROUNDING, Clock

T = TypeVar("T")
GRACE = 2.0  # wall seconds that a job gets even just before a deadline, so that a seed repeats on a busy machine
POLL = 0.02  # wall seconds between two looks for a stop


@dataclass
class _Job:
    """One that waits for its turn on the virtual clock."""

    work: Callable[[], Any]
    due: float
    began: float | None = None  # on the wall's clock


@dataclass(frozen=True)
class _Limit:
    deadline: float
    seconds: float

    def patience_with(self, job: _Job) -> float:
        """For how many wall seconds the job may keep the virtual clock from the deadline."""
        return max(self.deadline - job.due, min(self.seconds, GRACE))


class Jobs:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waiting: dict[Future[Any], _Job] = {}
        self._limits: list[_Limit] = []
        self._chores: list[Iterator[object]] = []
        self.while_held: Callable[[], object] = lambda: None  # called now and then, while a job holds the virtual clock

    def run(self, work: Callable[[], T], seconds: float, message: str) -> Generator[str, None, T]:
        """Yield `message` until `work` has run on a thread of its own; return or raise what it did.

        On the virtual clock the work runs between two ticks once `seconds` have passed, one job at a
        time, so that a seed repeats. If the caller is interrupted, the result is dropped.
        """
        future: Future[T] = Future()
        if self._clock.virtual:
            self._waiting[future] = _Job(work, self._clock.now() + seconds - ROUNDING)
        else:
            start_thread(work, future)
        try:
            yield message
            while not future.done():
                yield message
            return future.result()
        finally:
            self._waiting.pop(future, None)

    def add_chore(self, steps: Iterator[object]) -> None:
        """Take one of these steps before every tick, whichever tree runs."""
        self._chores.append(steps)

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """Meanwhile, a job that really takes longer than the time that is left no longer holds the virtual clock."""
        limit = _Limit(self._clock.now() + seconds, seconds)
        self._limits.append(limit)
        try:
            yield
        finally:
            self._limits.remove(limit)

    def catch_up(self, is_wanted_back: Callable[[], bool]) -> None:
        """Between ticks, do the chores and run the jobs that are due on the virtual clock. No job is waited for once
        the caller `is_wanted_back`, as it is for a stop."""
        for chore in self._chores:
            next(chore, None)
        for future, job in list(self._waiting.items()):
            if job.due <= self._clock.now() and not is_wanted_back():
                self._see_through(job, future, is_wanted_back)

    def _see_through(self, job: _Job, future: Future[Any], is_wanted_back: Callable[[], bool]) -> None:
        if job.began is None:
            job.began = time.monotonic()
            start_thread(job.work, future)
        patience = min((limit.patience_with(job) for limit in self._limits), default=float("inf"))
        while not (future.done() or is_wanted_back()) and time.monotonic() < job.began + patience:
            if not wait([future], timeout=POLL).done:
                self.while_held()


def start_thread(work: Callable[[], T], future: Future[T]) -> None:
    def deliver() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # A daemon, unlike an executor's worker: abandoned work must not keep the program from ending.
    threading.Thread(target=deliver, daemon=True, name="bt-stretch job").start()
