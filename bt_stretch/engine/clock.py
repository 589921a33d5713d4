"""Robot time, in seconds from the start: the wall's, or a virtual time that runs as fast as the CPU."""

import time
from typing import Protocol

TICK = 0.1
ROUNDING = 1e-9  # seconds taken off a deadline, so that a float's error cannot put it a tick later


class Clock(Protocol):
    virtual: bool

    def now(self) -> float: ...

    def next_tick(self) -> None:
        """Return when the next tick is due."""


class RealClock:
    virtual = False

    def __init__(self, period: float = TICK) -> None:
        self._period = period
        self._origin = time.monotonic()
        self._due = 0.0

    def now(self) -> float:
        return time.monotonic() - self._origin

    def next_tick(self) -> None:
        # A late tick moves the schedule; catching up would send a burst of commands.
        self._due = max(self._due + self._period, self.now())
        time.sleep(max(0.0, self._due - self.now()))


class VirtualClock:
    """With `speed`, it runs no faster than that many times the wall clock."""

    virtual = True

    def __init__(self, speed: float | None = None) -> None:
        self._ticks = 0
        self._pace = RealClock(TICK / speed) if speed else None

    def now(self) -> float:
        return round(self._ticks * TICK, 6)

    def next_tick(self) -> None:
        self._ticks += 1
        if self._pace:
            self._pace.next_tick()
