"""The order in which the arm's joints move, and what they would touch on the way."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot import kinematics
from bt_stretch.robot.kinematics import (
    BASE_BACK,
    BASE_FRONT,
    BASE_HALF_WIDTH,
    BASE_HEIGHT,
    FINGERTIP_AHEAD,
    OPENING_PER_UNIT,
    WRIST,
    Array,
    Joints,
    Pose,
)

MARGIN = 0.025  # the map has a point only every 5 cm
REACH, REACH_AHEAD = 1.15, 0.45  # metres from the base, and before or behind it, that the arm can touch

# The arm and the gripper as boxes, in metres. Change these for another tool.
TUBE_HALF_WIDTH, TUBE_BOTTOM, TUBE_TOP = 0.035, 0.06, 0.12  # the last two above the wrist
WRIST_RADIUS = 0.03
GRIPPER_HALF_WIDTH, GRIPPER_HALF_HEIGHT = 0.03, 0.025
FINGER_LENGTH, FINGER_THICKNESS = 0.12, 0.015
_STEP = Joints(0.04, 0.04, 1.0, 1.0, 0.15, 0.15, 10.0, 10.0)  # between two poses that are checked

Stage = dict[str, float]
Mask = NDArray[np.bool_]


class Load(NamedTuple):
    """What the gripper holds, as an upright cylinder around the grasp centre, in metres."""

    radius: float
    below: float
    above: float


def stages(now: Joints, targets: Stage) -> list[Stage]:
    """In, up, wrist, down, out."""

    def stage_of(*names: str) -> Stage:
        return {name: target for name, target in targets.items() if name in names}

    arm, lift, wrist = stage_of("arm"), stage_of("lift"), stage_of(*WRIST)
    order = [lift, wrist] if targets.get("lift", now.lift) > now.lift else [wrist, lift]
    order = [*order, arm] if targets.get("arm", now.arm) > now.arm else [arm, *order]
    return [stage for stage in order if stage]


def poses_along(start: Joints, path: list[Stage]) -> list[Joints]:
    return list(itertools.accumulate(path, lambda joints, stage: joints._replace(**stage), initial=start))


def own_obstacle(start: Joints, path: list[Stage], load: Load | None = None) -> str | None:
    """The floor or the base, if the gripper or its load would hit it."""
    poses = poses_along(start, path)
    if load and any(_is_in_the_base(joints, load) for joints in poses[1:]):
        return "the base"
    return next(filter(None, itertools.starmap(kinematics.collision_on_the_way, itertools.pairwise(poses))), None)


def _is_in_the_base(joints: Joints, load: Load) -> bool:
    x, y, z = kinematics.grasp_pose(joints)[:3, 3]
    is_over = BASE_BACK - load.radius < x < BASE_FRONT + load.radius and abs(y) < BASE_HALF_WIDTH + load.radius + MARGIN
    return bool(is_over and z - load.below < BASE_HEIGHT + MARGIN)


def within_reach(base: Pose, points: Array) -> Array:
    """World points as the base sees them, less those that the arm cannot touch."""
    near = points[np.hypot(points[:, 0] - base.x, points[:, 1] - base.y) < REACH]
    local = np.column_stack([base.to_base(near[:, :2]), near[:, 2]])
    return local[np.abs(local[:, 0]) < REACH_AHEAD]


def contacts(
    points: Array, start: Joints, path: list[Stage], load: Load | None = None, enough: int = 1, margin: float = MARGIN
) -> int:
    """How many base-frame points the arm would touch, counted until there are `enough`. What it touches at the start
    does not count, or it could never move away."""
    points, count = points[~touched(points, start, load, margin)], 0
    for joints in _poses_to_check(start, path):
        if count >= enough or not len(points):
            break
        hit = touched(points, joints, load, margin)
        if hit.any():
            points, count = points[~hit], count + int(hit.sum())
    return count


def _poses_to_check(start: Joints, path: list[Stage]) -> Iterator[Joints]:
    """From the end, where most trouble is."""
    for before, after in reversed(list(itertools.pairwise(poses_along(start, path)))):
        steps = int(np.ceil(np.max(np.abs(np.subtract(after, before)) / _STEP)))
        yield from (Joints(*joints) for joints in np.linspace(after, before, steps, endpoint=False).tolist())


def touched(points: Array, joints: Joints, load: Load | None, margin: float = MARGIN) -> Mask:
    wrist, grasp = kinematics.wrist_position(joints), kinematics.grasp_pose(joints)
    x, y, z = (points - wrist).T
    lowest = np.where(y < WRIST_RADIUS + margin, -WRIST_RADIUS, TUBE_BOTTOM)  # the wrist hangs under the arm's end
    hit: Mask = (np.abs(x) < TUBE_HALF_WIDTH + margin) & (z > lowest - margin) & (z < TUBE_TOP + margin)
    hit &= (y > -WRIST_RADIUS - margin) & (y < -wrist[1])

    x, y, z = ((points - grasp[:3, 3]) @ grasp[:3, :3]).T
    spread = max(FINGER_THICKNESS + max(joints.gripper, 0.0) * OPENING_PER_UNIT / 2, GRIPPER_HALF_WIDTH)
    hand = (x > -kinematics.GRASP_AHEAD) & (x < FINGERTIP_AHEAD + margin) & (np.abs(z) < GRIPPER_HALF_HEIGHT + margin)
    hit |= hand & (np.abs(y) < np.where(x > -FINGER_LENGTH - margin, spread, GRIPPER_HALF_WIDTH) + margin)
    return hit | on_load(points, grasp[:3, 3], load, margin) if load else hit


def on_load(points: Array, grasp_centre: Array, load: Load, margin: float) -> Mask:
    x, y, z = (points - grasp_centre).T
    radius = load.radius + FINGER_THICKNESS + margin
    return np.asarray((x**2 + y**2 < radius**2) & (z > -load.below - margin) & (z < load.above + margin))
