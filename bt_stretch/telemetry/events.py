"""What the robot and its behaviours add to the engine's events. Recordings store them under these names and fields."""

from dataclasses import dataclass, field
from typing import Any

from bt_stretch.engine.events import Event
from bt_stretch.memory.things import Thing
from bt_stretch.robot.kinematics import Joints, Pose


@dataclass(frozen=True)
class Said(Event):
    text: str


@dataclass(frozen=True)
class Warned(Event):
    text: str


@dataclass(frozen=True)
class Noted(Event):
    """Longer text for whoever watches, such as a model's reasoning."""

    title: str
    text: str


@dataclass(frozen=True)
class Shown(Event):
    """A picture for people. Number 1 begins a new set."""

    number: int
    caption: str
    jpeg: bytes


@dataclass(frozen=True)
class Commanded(Event):
    command: dict[str, Any]  # in the bridge's own words


@dataclass(frozen=True)
class Moved(Event):
    pose: Pose
    joints: Joints
    holding: bool


@dataclass(frozen=True)
class Pictured(Event):
    """A frame that a behaviour used."""

    camera: str
    jpeg: bytes
    png: bytes  # depth in millimetres, at a smaller size
    intrinsics: list[list[float]]
    pose: list[list[float]]


@dataclass(frozen=True)
class Mapped(Event):
    origin: tuple[float, float]
    cell: float
    png: bytes  # a row for each x: 0 unknown, 1 floor, 2 obstacle, 3 frontier


@dataclass(frozen=True)
class Noticed(Event):
    things: list[Thing]  # all that the robot believes in


@dataclass(frozen=True)
class Routed(Event):
    points: list[tuple[float, float]]


@dataclass(frozen=True)
class Believed(Event):
    node: int
    belief: dict[str, float]
    values: dict[str, tuple[float, float]] = field(default_factory=dict)  # bounds for each action, the chosen one first


def odds_in_words(belief: dict[str, float]) -> str:
    return ", ".join(f"{state} {chance:.0%}" for state, chance in list(belief.items())[:3])


@dataclass(frozen=True)
class Planned(Event):
    fragment: dict[str, Any]  # that has passed the checks


@dataclass(frozen=True)
class Answered(Event):
    answer: dict[str, Any]  # as `ask --json` prints it


@dataclass(frozen=True)
class Reported(Event):
    report: dict[str, Any]  # as `--json` prints it
