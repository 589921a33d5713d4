"""Everything about a run but its tree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from bt_stretch.errors import BadInput
from bt_stretch.robot.kinematics import Pose

if TYPE_CHECKING:
    from bt_stretch.perception.settings import Settings

_SIMULATED = ("world", "assets", "person", "robot_condition", "start", "speed")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fields are named as the command line's options are."""

    world: str | Path = "apartment"
    assets: str | Path | None = None
    seed: int = 0
    person: str = "attentive"
    robot_condition: str = "typical"
    start: str | Sequence[float] | None = None  # "X,Y,DEGREES", or those three numbers
    speed: float | None = None
    holding: str | None = None  # None leaves it to the tree
    perception: "str | Path | Settings | None" = None  # labels wherever there are some, else models
    device: str | None = None
    map: str | Path | None = None
    robot_ip: str | None = None
    robot_port: int = 4401
    max_speed: float = 0.2
    max_turn: float = 0.5
    llm: str = "rules"
    llm_url: str | None = None
    llm_timeout: float = 60.0
    max_calls: int | None = None
    max_tokens: int | None = None
    yes: bool = False
    answer: Sequence[str] | None = None  # for `ask_person`, in order
    dry_run: bool = False
    record: str | Path | None = None
    rerun: bool = False
    save_rerun: str | Path | None = None
    command: str = "run"  # which made the run; for recordings
    effort_noise: float = 1.0  # for benchmarks

    def __post_init__(self) -> None:
        simulated = [name.replace("_", "-") for name in _SIMULATED if getattr(self, name) != getattr(Options, name)]
        for holds, problem in (
            (isinstance(self.seed, Integral) and self.seed >= 0, "the seed must be a whole number, 0 or more"),
            (self.speed is None or self.speed > 0, "the speed must be over 0"),
            (0 < self.llm_timeout <= 3600, "the language model's timeout must be over 0, and at most 3600 s"),
            (0.03 <= self.max_speed <= 0.3, "the top speed must be from 0.03 to 0.3 m/s"),
            (0.1 <= self.max_turn <= 1.0, "the top turning speed must be from 0.1 to 1 rad/s"),
            (self.robot_ip is None or not simulated, f"--{' and --'.join(simulated)} cannot go with a robot's address"),
        ):
            if not holds:
                raise BadInput(problem)
        if isinstance(self.answer, str):  # which is a sequence too
            object.__setattr__(self, "answer", [self.answer])
        if self.start is not None:  # as text, so that a recording can repeat it
            x, y, heading = start_pose(self.start)
            object.__setattr__(self, "start", f"{x:.10g},{y:.10g},{math.degrees(heading):.10g}")

    @property
    def files(self) -> tuple[Path, ...]:
        """The world and the perception, where they are the user's files."""
        names = (self.world, self.perception)
        return tuple(Path(name) for name in names if isinstance(name, str | Path) and Path(name).is_file())


def start_pose(start: str | Sequence[float]) -> Pose:
    try:
        x, y, degrees = map(float, start.split(",") if isinstance(start, str) else start)
        if math.isfinite(x + y + degrees):
            return Pose(x, y, math.radians(degrees))
    except (TypeError, ValueError):
        pass
    raise BadInput(f"--start must be X,Y,DEGREES, such as 2.5,1,90, and not {start!r}")
