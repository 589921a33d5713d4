"""How to take hold of a thing: from the side or from above, across its narrow way, and how hard."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from bt_stretch.manipulation.carrying import carrying_pose, load_of, way_to_fold
from bt_stretch.manipulation.measuring import Measured
from bt_stretch.manipulation.paths import GRIPPER_HALF_HEIGHT, Mask, contacts, within_reach
from bt_stretch.manipulation.reaching import HOVER, Approach, Reach, approach_for, joints_for
from bt_stretch.memory.memory import Held
from bt_stretch.memory.scan_map import is_near
from bt_stretch.robot.kinematics import (
    FINGERTIP_AHEAD,
    GRIPPER_OPEN,
    LOWEST,
    OPENING_PER_UNIT,
    STEEP,
    STOWED,
    Array,
    Joints,
    Pose,
    grasp_pose,
    wrap,
)

# Radians.
SIDE_PITCHES = (-0.05, -0.3, -0.6)  # the fingers come in level with the thing, and so need no room above it
SLANT, DOWN = -1.0, -1.5  # the fingers come down on it
SQUARELY = 0.35  # between a long thing's axis and fingers that come along it, or across it

# Lengths are in metres.
SLACKS = (0.06, 0.025)  # between the thing and both fingers; the second is for tight places
WIDEST = GRIPPER_OPEN * OPENING_PER_UNIT - 0.03
THINNEST = 0.012  # lower things cannot be told from what they lie on
BELOW_TOP = 0.05  # where a tall thing is held. It hangs steadily, and its top passes under the arm
GRIP_SHARE = 0.55  # of a short thing's height
PAD_HALF_HEIGHT, PALM_BEHIND = 0.018, 0.12  # of the fingertips; from them to the gripper's body
TIP_CLEARANCE, PALM_CLEARANCE, LEAST_OVERLAP = 0.005, 0.02, 0.01  # above the surface; of the pads, with the thing
SIDE_STAND_OFF, STAND_OFF = 0.09, 0.1  # where the camera first looks from: before its near side; before its middle
LIFT_OFF = 0.04  # enough to feel the grip, and little enough for a shelf
OWN_POINTS = 0.035  # around a thing, the map's points are taken for the thing itself
GOES_ON = 0.1  # above a thing, within which the map shows a wall that it stands against

# Percent effort. Nothing tells its weight beforehand, so it is squeezed as if it were full of water.
LEAST_SQUEEZE, SQUEEZE_A_LITRE = 20.0, 20.0


def reaches_for(thing: Measured, base: Pose) -> Iterator[Reach]:
    """The best first: the most level, and across the narrow way. Those that would turn the thing come last."""
    heading = base.bearing_to(thing.x, thing.y)
    across = thing.across(heading)
    is_lengthwise = thing.is_round or abs(math.sin(heading - thing.axis)) < math.sin(SQUARELY)
    from_the_side = [(pitch, across) for pitch in (*SIDE_PITCHES, SLANT)]
    from_above = [(DOWN, thing.width)]
    ways = [*from_the_side, *from_above] if is_lengthwise else [*from_above, *from_the_side]
    for slack in SLACKS:
        for pitch, width in ways:
            if width <= WIDEST and (reach := _reach(thing, base, pitch, width + slack)):
                yield reach


def choose_grasp(
    base: Pose, now: Joints, thing: Measured, obstacles: Array, spare: float = 0.0, tried: Collection[float] = ()
) -> Approach | None:
    """One that is clear, after which there is room to stow the thing. `tried` has the pitches that have failed."""
    points = within_reach(base, _without(obstacles, thing))
    for reach in reaches_for(thing, base):
        approach = None if reach.pitch in tried else approach_for(base, now, reach, points, spare)
        if approach and _can_be_stowed(approach.goal, held_by(reach, thing), points):
            return approach
    return None


def is_within_reach(base: Pose, thing: Measured) -> bool:
    """If nothing were in the way."""
    return any(joints_for(base, reach) for reach in reaches_for(thing, base))


def is_own(points: Array, thing: Measured) -> Mask:
    along, across = np.abs(Pose(thing.x, thing.y, thing.axis).to_base(points[:, :2])).T
    is_over = (along < thing.length / 2 + OWN_POINTS) & (across < thing.width / 2 + OWN_POINTS)
    return np.asarray(is_over & (np.abs(points[:, 2] - thing.z) < thing.size[2] / 2 + OWN_POINTS))


def _without(obstacles: Array, thing: Measured) -> Array:
    """Less the thing's own points. Those that go on above it are of a wall that it stands against."""
    own = is_own(obstacles, thing)
    rise = obstacles[:, 2] - thing.top
    own[own] = ~is_near(obstacles[own, :2], obstacles[(rise > OWN_POINTS) & (rise < GOES_ON), :2], OWN_POINTS)
    return obstacles[~own]


def held_by(reach: Reach, thing: Measured) -> Held:
    """What is taken from above, and is no taller than it is wide, was lying, and may be tipped."""
    height = float(reach.point[2])
    is_upright = reach.pitch > STEEP or thing.size[2] > thing.width or thing.is_round
    below, above = height - thing.bottom, max(thing.top - height, 0.0)
    return Held((), reach.pitch, below, thing.length / 2, above, is_upright, rgb=thing.rgb)


def squeeze_for(thing: Measured) -> float:
    return LEAST_SQUEEZE + SQUEEZE_A_LITRE * thing.length * thing.width * thing.size[2] * 1000


def _reach(thing: Measured, base: Pose, pitch: float, gap: float) -> Reach | None:
    """None if at this pitch the fingers cannot come low enough for the thing, or the gripper's body would touch it."""
    height = thing.size[2]
    down, level = math.sin(-pitch), math.cos(pitch)
    tips = PAD_HALF_HEIGHT * level + FINGERTIP_AHEAD * down  # below the grasp centre
    palm = GRIPPER_HALF_HEIGHT * level - PALM_BEHIND * down
    grip = max(GRIP_SHARE * height, height - BELOW_TOP, tips + TIP_CLEARANCE, palm + PALM_CLEARANCE)
    if grip - tips > height - LEAST_OVERLAP or (pitch > SIDE_PITCHES[-1] and grip > height - LEAST_OVERLAP):
        return None
    depth = thing.across(base.bearing_to(thing.x, thing.y) + math.pi / 2)
    reaches_the_palm = depth / 2 > PALM_BEHIND * level - PALM_CLEARANCE
    if pitch != DOWN and reaches_the_palm and grip - palm < height + LEAST_OVERLAP:
        return None
    point, opening = np.array([thing.x, thing.y, thing.bottom + grip]), min(gap / OPENING_PER_UNIT, GRIPPER_OPEN)
    if pitch in SIDE_PITCHES:
        return Reach(point, pitch, thing.bottom, opening, back=depth / 2 + SIDE_STAND_OFF)
    yaw = _yaw_along(thing, base) if pitch == DOWN else None
    return Reach(point, pitch, thing.bottom, opening, back=STAND_OFF, rise=HOVER, yaw=yaw)


def _yaw_along(thing: Measured, base: Pose) -> float:
    """At which fingers that point down close across its narrow way."""
    yaw = wrap(2 * (thing.axis - base.heading + math.pi / 2)) / 2  # half a turn gives the same grip
    return yaw if yaw > LOWEST.wrist_yaw + 0.1 else yaw + math.pi


def _can_be_stowed(goal: Joints, held: Held, points: Array) -> bool:
    overhead = points[points[:, 2] > grasp_pose(goal)[2, 3] + held.above]
    drawn_in = goal._replace(arm=STOWED.arm, lift=goal.lift + LIFT_OFF)
    if contacts(overhead, goal, [{"lift": drawn_in.lift}, {"arm": drawn_in.arm}], load_of(held), margin=0.0):
        return False
    return way_to_fold(points, drawn_in, carrying_pose(held), load_of(held)) is not None
