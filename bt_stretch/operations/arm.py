"""The lift, the arm and the wrist."""

import itertools
from typing import Annotated, Literal

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.operations.steps import joint_range, move, with_memory
from bt_stretch.robot import kinematics
from bt_stretch.robot.kinematics import MANIPULATING, STOWED, Array, Joints

Lift = Annotated[float, joint_range("lift", "metres")]
Extension = Annotated[float, joint_range("arm", "metres")]
Yaw = Annotated[float, joint_range("wrist_yaw", "radians")]
Pitch = Annotated[float, joint_range("wrist_pitch", "radians")]
Roll = Annotated[float, joint_range("wrist_roll", "radians")]

_WRIST = ("wrist_yaw", "wrist_pitch", "wrist_roll")


@behaviour
def move_arm(
    ctx: Context,
    lift: Lift | None = None,
    extension: Extension | None = None,
    yaw: Yaw | None = None,
    pitch: Pitch | None = None,
    roll: Roll | None = None,
) -> Steps[None]:
    """Move the lift, arm and wrist: in, up, wrist, down, out, in that order. Refuses to hit what the map holds."""
    asked = {"lift": lift, "arm": extension, "wrist_yaw": yaw, "wrist_pitch": pitch, "wrist_roll": roll}
    stages = _stages(ctx.robot.joints, {name: value for name, value in asked.items() if value is not None})
    poses = list(itertools.accumulate(stages, lambda joints, stage: joints._replace(**stage), initial=ctx.robot.joints))
    for start, end in itertools.pairwise(poses):
        if obstacle := kinematics.collision_on_the_way(start, end):
            raise Failed("self_collision", f"that move would put the gripper into {obstacle}")
    base, holding = ctx.robot.pose, ctx.robot.is_holding

    def is_blocked() -> bool:
        points = ctx.memory.occupancy.obstacles
        points = np.column_stack([base.to_base(points[:, :2]), points[:, 2]])
        points = points[np.hypot(*points[:, :2].T) < 1.2]
        points = points[~_touched(points, poses[0], holding)]  # or it could never move away from them
        way = (Joints(*joints) for pair in itertools.pairwise(poses) for joints in np.linspace(*pair, 20))
        return len(points) > 0 and any(_touched(points, joints, holding).any() for joints in way)

    if (yield from with_memory(ctx, is_blocked, "checking the way")):
        raise Failed("arm_blocked", "the arm would hit something that the robot has seen")
    for stage in stages:
        yield from move(ctx, "moving the arm", **stage)


@behaviour
def stow_arm(ctx: Context) -> Steps[None]:
    """Pull the arm in and point the gripper down, ready to drive. The grip is kept."""
    return _tuck(ctx, STOWED)


@behaviour
def posture(ctx: Context, name: Literal["navigation", "manipulation"]) -> Steps[None]:
    """Stow the arm and look ahead (navigation), or raise it and look along it (manipulation)."""
    joints = STOWED if name == "navigation" else MANIPULATING
    yield from _tuck(ctx, joints)
    yield from move(ctx, "moving the head", head_pan=joints.head_pan, head_tilt=joints.head_tilt)


def stow_if_out(ctx: Context) -> Steps[None]:
    """The planner knows only the base's footprint."""
    if kinematics.sticks_out(ctx.robot.joints):
        yield from stow_arm(ctx)


def _tuck(ctx: Context, to: Joints) -> Steps[None]:
    if kinematics.collision_on_the_way(ctx.robot.joints, ctx.robot.joints._replace(arm=to.arm)):
        yield from move(ctx, "stowing the arm", lift=0.45)
    yield from move(ctx, "stowing the arm", arm=to.arm)
    for stage in _stages(ctx.robot.joints, {name: getattr(to, name) for name in ("lift", *_WRIST)}):
        yield from move(ctx, "stowing the arm", **stage)


def _stages(now: Joints, targets: dict[str, float]) -> list[dict[str, float]]:
    arm, lift, wrist = ({k: v for k, v in targets.items() if k in part} for part in (["arm"], ["lift"], _WRIST))
    stages = [lift, wrist] if targets.get("lift", now.lift) > now.lift else [wrist, lift]
    stages = [*stages, arm] if targets.get("arm", now.arm) > now.arm else [arm, *stages]
    return [stage for stage in stages if stage]


def _touched(points: Array, joints: Joints, holding: bool) -> np.typing.NDArray[np.bool_]:
    wrist, grasp = kinematics.wrist_position(joints), kinematics.grasp_pose(joints)[:3, 3]
    touched = kinematics.distance_to_segment(points, wrist * (1, 0, 1), wrist) < 0.06
    touched |= kinematics.distance_to_segment(points, wrist, grasp) < 0.05
    touched |= np.linalg.norm(points - grasp, axis=1) < (0.075 if holding else 0.05)
    return touched
