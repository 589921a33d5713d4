"""`--robot-condition`: how one simulated robot differs from a perfect one, drawn from the seed."""

import math
import random
from dataclasses import dataclass

from bt_stretch.errors import BadInput, suggest
from bt_stretch.robot.kinematics import HIGHEST, PITCH_STOP

CONDITIONS = ("ideal", "typical", "worn")
Offset = tuple[float, float, float]  # metres in the base frame


@dataclass(frozen=True)
class Spring:
    """Fingers that a tendon closes past contact. Positions are in gripper units, and efforts in percent."""

    stiffness: float  # effort for each unit closed past contact
    contact: float  # the position at which empty fingers meet
    stall: float  # the most effort that the servo gives
    widest: float
    backs_off: bool  # as Stretch 1 and 2 do, to keep the servo cool


@dataclass(frozen=True)
class Holes:
    """The share of each sort of pixel that a depth camera leaves without a reading. They are guesses."""

    edges: float
    dark: float
    shiny: float


@dataclass(frozen=True)
class Traits:
    """The defaults are the ideal robot."""

    spring: Spring | None = None
    highest_pitch: float = HIGHEST.wrist_pitch
    sag: float = 0.0  # radians, with the wrist level and a cup in the gripper
    head_offset: tuple[float, float] = (0.0, 0.0)  # radians that readings of pan and tilt include, and commands do not
    head_miss: float = 0.0  # radians by which the head stops short
    arm_shown: Offset = (0.0, 0.0, 0.0)  # from the nominal gripper to the one in `ee_pose`
    arm_hidden: Offset = (0.0, 0.0, 0.0)  # and from there to the true one
    friction: float = 0.0  # the largest step in the lift's and the arm's effort, in percent
    friction_steps_every: float = math.inf  # mean seconds, at rest
    brakes_at_once: bool = False
    lidar_age: float = 0.0  # seconds
    lidar_is_late_every: float = math.inf  # mean seconds
    camera_stalls_every: float = math.inf  # mean seconds
    focal_scale: float = 1.0  # no two lenses are quite alike
    depth_holes: Holes | None = None
    drift: float = 0.0  # the share by which the pose miscounts the way, and each turn
    largest_jump: tuple[float, float] = (0.0, 0.0)  # metres and radians, by which SLAM corrects that

    @property
    def arm_offset(self) -> Offset:
        x, y, z = (shown + hidden for shown, hidden in zip(self.arm_shown, self.arm_hidden, strict=True))
        return x, y, z


IDEAL = Traits()


def traits_for(condition: str, seed: int) -> Traits:
    if condition not in CONDITIONS:
        raise BadInput(f"there is no robot condition '{condition}'{suggest(condition, CONDITIONS)}")
    if condition == "ideal":
        return IDEAL
    dice = random.Random(f"robot {seed}")
    worn = condition == "worn"
    head_offset = 0.08 if worn else 0.04
    spring = Spring(
        stiffness=dice.uniform(140, 200),
        contact=dice.uniform(-0.01, 0.01),
        stall=dice.uniform(50, 60),
        widest=dice.uniform(0.56, 0.67),
        backs_off=dice.random() < 0.5 or worn,
    )
    return Traits(
        spring=spring,
        highest_pitch=PITCH_STOP,
        sag=dice.uniform(0, 0.12 if worn else 0.05),
        head_offset=(dice.uniform(-head_offset, head_offset), dice.uniform(-head_offset, head_offset)),
        head_miss=dice.uniform(0, 0.09 if worn else 0.03),
        arm_shown=_offset(dice, 0.015),
        arm_hidden=_offset(dice, 0.01 if worn else 0.0),
        friction=4.0 if worn else 2.0,
        friction_steps_every=60.0 if worn else math.inf,
        brakes_at_once=dice.random() < 0.5,
        lidar_age=dice.uniform(0, 0.5 if worn else 0.3),
        lidar_is_late_every=300.0 if worn else math.inf,
        camera_stalls_every=600.0 if worn else math.inf,
        focal_scale=dice.uniform(0.995, 1.005),
        depth_holes=Holes(edges=0.8, dark=0.4, shiny=0.3) if worn else Holes(edges=0.5, dark=0.2, shiny=0.15),
        drift=0.03 if worn else 0.01,
        largest_jump=(0.3, math.radians(6)) if worn else (0.1, math.radians(2)),
    )


def _offset(dice: random.Random, longest: float) -> Offset:
    direction = [dice.gauss(0, 1) for _ in range(3)]
    scale = dice.uniform(0, longest) / math.hypot(*direction)
    x, y, z = (scale * part for part in direction)
    return x, y, z
