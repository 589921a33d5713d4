"""The order in which the arm's joints move, and what they would touch on the way."""

import itertools

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot import kinematics
from bt_stretch.robot.kinematics import FINGERTIP_AHEAD, OPENING_PER_UNIT, WRIST, Array, Joints, Pose

MARGIN = 0.025  # the map has a point only every 5 cm
REACH, REACH_AHEAD = 1.15, 0.45  # metres from the base, and before or behind it, that the arm can touch

# The arm and the gripper as boxes, in metres. Change these for another tool.
ARM_HALF_WIDTH, ARM_HALF_HEIGHT, ARM_ABOVE_WRIST, ARM_BEYOND_WRIST = 0.035, 0.075, 0.045, 0.03
GRIPPER_HALF_WIDTH, GRIPPER_HALF_HEIGHT = 0.03, 0.025
FINGER_LENGTH, FINGER_THICKNESS = 0.12, 0.015
_STEP = Joints(0.04, 0.04, 1.0, 1.0, 0.15, 0.15, 10.0, 10.0)  # between two poses that are checked

Stage = dict[str, float]


def stages(now: Joints, targets: Stage) -> list[Stage]:
    """In, up, wrist, down, out."""
    arm, lift, wrist = ({k: v for k, v in targets.items() if k in part} for part in (["arm"], ["lift"], WRIST))
    order = [lift, wrist] if targets.get("lift", now.lift) > now.lift else [wrist, lift]
    order = [*order, arm] if targets.get("arm", now.arm) > now.arm else [arm, *order]
    return [stage for stage in order if stage]


def poses_along(start: Joints, path: list[Stage]) -> list[Joints]:
    return list(itertools.accumulate(path, lambda joints, stage: joints._replace(**stage), initial=start))


def own_obstacle(start: Joints, path: list[Stage]) -> str | None:
    """The floor or the base, if the gripper would hit it."""
    hits = itertools.starmap(kinematics.collision_on_the_way, itertools.pairwise(poses_along(start, path)))
    return next(filter(None, hits), None)


def within_reach(base: Pose, points: Array) -> Array:
    """World points as the base sees them, less those that the arm cannot touch."""
    near = points[np.hypot(points[:, 0] - base.x, points[:, 1] - base.y) < REACH]
    local = np.column_stack([base.to_base(near[:, :2]), near[:, 2]])
    return local[np.abs(local[:, 0]) < REACH_AHEAD]


def contacts(points: Array, start: Joints, path: list[Stage], load: float = 0.0, enough: int = 1) -> int:
    """How many base-frame points the arm would touch, counted until there are `enough`. `load` is the radius of
    what it holds. What it touches at the start does not count, or it could never move away."""
    points, count = points[~touched(points, start, load)], 0
    for before, after in reversed(list(itertools.pairwise(poses_along(start, path)))):  # most trouble is at the end
        steps = 1 + int(np.max(np.abs(np.subtract(after, before)) / _STEP))
        for joints in np.linspace(after, before, steps, endpoint=False):
            hit = touched(points, Joints(*joints), load)
            if hit.any():
                points, count = points[~hit], count + int(hit.sum())
            if count >= enough or not len(points):
                return count
    return count


def touched(points: Array, joints: Joints, load: float) -> NDArray[np.bool_]:
    wrist, grasp = kinematics.wrist_position(joints), kinematics.grasp_pose(joints)
    x, y, z = (points - wrist).T
    hit: NDArray[np.bool_] = (np.abs(x) < ARM_HALF_WIDTH + MARGIN) & (
        np.abs(z - ARM_ABOVE_WRIST) < ARM_HALF_HEIGHT + MARGIN
    )
    hit &= (y > -ARM_BEYOND_WRIST - MARGIN) & (y < -wrist[1])
    x, y, z = ((points - grasp[:3, 3]) @ grasp[:3, :3]).T
    spread = FINGER_THICKNESS + (load if load else max(joints.gripper, 0.0) * OPENING_PER_UNIT / 2)
    hand = (x > -kinematics.GRASP_AHEAD) & (x < FINGERTIP_AHEAD + MARGIN) & (np.abs(z) < GRIPPER_HALF_HEIGHT + MARGIN)
    half_width = np.where(x > -FINGER_LENGTH - MARGIN, max(spread, GRIPPER_HALF_WIDTH), GRIPPER_HALF_WIDTH)
    hit |= hand & (np.abs(y) < half_width + MARGIN)
    if load:
        hit |= x**2 + y**2 + z**2 < (load + MARGIN) ** 2
    return hit
