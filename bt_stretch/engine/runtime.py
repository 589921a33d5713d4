"""What the engine needs of a context. Applications extend it with their own parts."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TypeVar

from bt_stretch.engine.clock import ROUNDING, Clock
from bt_stretch.engine.events import Events
from bt_stretch.engine.jobs import Jobs
from bt_stretch.engine.pauses import Pauses

T = TypeVar("T")

Steps = Generator[str | None, None, T]
"""What a behaviour that takes time returns: each `yield` ends a tick, with an optional progress message."""


@dataclass
class Runtime:
    clock: Clock
    events: Events
    jobs: Jobs
    pauses: Pauses = field(default_factory=Pauses, kw_only=True)

    def now(self) -> float:
        """Seconds on the robot's clock."""
        return self.clock.now()

    def unpaused_now(self) -> float:
        """As `now`, but it stands still while the robot is paused. It is for deadlines, and not for ages."""
        now = self.now()
        return now - self.pauses.seconds(now)

    def sleep(self, seconds: float, message: str = "waiting") -> Steps[None]:
        """`yield from` this to let robot time pass."""
        end = self.unpaused_now() + seconds - ROUNDING
        while self.unpaused_now() < end:
            yield message

    def background(self, work: Callable[[], T], *, seconds: float = 0.0, message: str = "thinking") -> Steps[T]:
        """`yield from` this to run slow work off the tick. In simulation it takes `seconds` of robot time."""
        return self.jobs.run(work, seconds, message)
