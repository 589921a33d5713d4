"""The handles that `Robot` gives out. Leaving a handle's `with` block cancels that command and no other."""

from dataclasses import dataclass, field
from typing import Self

from bt_stretch.errors import Failed

CHARACTERS_PER_SECOND = 14.0  # about 150 words a minute


def speech_seconds(text: str) -> float:
    """The robot does not report the end of speech, so it is estimated."""
    return 0.2 + len(text) / CHARACTERS_PER_SECOND


@dataclass(eq=False)
class Handle:
    finished: bool = field(default=False, init=False)
    cancelled: bool = field(default=False, init=False)
    failure: Failed | None = field(default=None, init=False)

    @property
    def done(self) -> bool:
        """Whether the robot measured the command's end. Raises `Failed` if that will never come."""
        if self.failure:
            raise self.failure
        if self.cancelled:
            raise Failed("cancelled", "the command was cancelled; wait for it inside its `with` block")
        return self.finished

    @property
    def active(self) -> bool:
        return not (self.finished or self.cancelled or self.failure)

    def cancel(self) -> None:
        self.cancelled = self.cancelled or self.active

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()


@dataclass(eq=False)
class Motion(Handle):
    targets: dict[str, float]
    deadline: float | None = None  # set once it has been sent
    is_rough: bool = False  # near enough will do, so no time is spent on trimming


@dataclass(eq=False)
class Speech(Handle):
    text: str
    ends: float | None = None  # set once playback has begun


@dataclass(eq=False)
class Drive(Handle):
    """The right to move the base. A velocity lapses after 0.5 s, so set it on every tick."""

    wanted: tuple[float, float] | None = None

    def set_velocity(self, forward: float, turn: float) -> None:
        """Metres and radians a second; both are scaled down together if one is over the robot's limit."""
        if self.failure:
            raise self.failure
        if not abs(forward) + abs(turn) < float("inf"):
            raise Failed("bad_value", f"a velocity must be finite, not ({forward}, {turn})")
        self.wanted = (float(forward), float(turn))
