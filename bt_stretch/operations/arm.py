"""The lift, the arm and the wrist."""

from typing import Annotated, Literal

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.carrying import (
    FOLDED_FROM,
    carrying_pose,
    held_as_it_is,
    least_bad_way_to_fold,
    load_of,
    way_in,
    way_to_fold,
)
from bt_stretch.manipulation.paths import Load, Stage, contacts, own_obstacle, poses_along, stages, within_reach
from bt_stretch.memory.memory import Held
from bt_stretch.operations.guarding import follow_path
from bt_stretch.operations.steps import joint_range, move, with_memory
from bt_stretch.robot import kinematics
from bt_stretch.robot.kinematics import MANIPULATING, STOWED, Joints

Lift = Annotated[float, joint_range("lift", "metres")]
Extension = Annotated[float, joint_range("arm", "metres")]
Yaw = Annotated[float, joint_range("wrist_yaw", "radians")]
Pitch = Annotated[float, joint_range("wrist_pitch", "radians")]
Roll = Annotated[float, joint_range("wrist_roll", "radians")]

TURNED_ASIDE = 0.5  # radians of yaw
TIGHT_MARGIN = 0.005  # metres, where the usual one leaves no way


@behaviour(brings=lambda given: "arm_out" if (given["extension"] or 0) > 0.05 else "arm_moved", llm=True)
def move_arm(
    ctx: Context,
    lift: Lift | None = None,
    extension: Extension | None = None,
    yaw: Yaw | None = None,
    pitch: Pitch | None = None,
    roll: Roll | None = None,
) -> Steps[None]:
    """Move the lift, arm and wrist: in, up, wrist, down, out, in that order. It refuses to hit what the map holds, and
    backs off from anything else. To hold out a load that is carried under the arm, it first turns the wrist outward."""
    base, now = ctx.robot.pose, ctx.robot.joints
    is_carrying = held_now(ctx) and abs(now.wrist_yaw) > TURNED_ASIDE and not kinematics.sticks_out(now)
    if yaw is None and is_carrying and (extension is not None or pitch is not None):
        yaw = 0.0
    asked = {"lift": lift, "arm": extension, "wrist_yaw": yaw, "wrist_pitch": pitch, "wrist_roll": roll}
    path, load = stages(now, {name: value for name, value in asked.items() if value is not None}), _load(ctx)
    if obstacle := own_obstacle(now, path):
        raise Failed("self_collision", f"that move would put the gripper into {obstacle}")

    def is_blocked() -> bool:
        return contacts(within_reach(base, ctx.memory.occupancy.obstacles), now, path, load) > 0

    if (yield from with_memory(ctx, is_blocked, "checking the way")):
        raise Failed("arm_blocked", "the arm would hit something that the robot has seen")
    yield from follow_path(ctx, path, "moving the arm")


@behaviour(brings="arm_stowed", llm=True)
def stow_arm(ctx: Context) -> Steps[None]:
    """Pull the arm in, ready to drive; first up, if the map holds something in the way. The grip is kept. What was
    picked up standing is turned in under the arm, and stays upright. Otherwise the gripper points down."""
    return _tuck(ctx, STOWED)


@behaviour(brings="arm_stowed")
def posture(ctx: Context, name: Literal["navigation", "manipulation"]) -> Steps[None]:
    """Stow the arm and look ahead (navigation), or raise it and look along it (manipulation)."""
    joints = STOWED if name == "navigation" else MANIPULATING
    yield from _tuck(ctx, joints)
    yield from move(ctx, "moving the head", head_pan=joints.head_pan, head_tilt=joints.head_tilt)


def stow_if_out(ctx: Context) -> Steps[None]:
    """The planner knows only the base's footprint."""
    if kinematics.sticks_out(ctx.robot.joints):
        yield from stow_arm(ctx)


def held_now(ctx: Context) -> Held | None:
    """An earlier program may have picked it up, and left it in the carrying pose."""
    robot = ctx.robot
    if robot.is_holding and ctx.memory.held is None and robot.joints.wrist_yaw > FOLDED_FROM:
        ctx.memory.held = held_as_it_is((), robot.joints)
    return ctx.memory.held if robot.is_holding else None


def _load(ctx: Context) -> Load | None:
    return load_of(held_now(ctx)) if ctx.robot.is_holding else None


def _tuck(ctx: Context, usual: Joints) -> Steps[None]:
    base, now, load = ctx.robot.pose, ctx.robot.joints, _load(ctx)
    held = held_now(ctx)
    pose = carrying_pose(held, usual)

    def plan() -> tuple[list[Stage], list[Stage] | None]:
        points = within_reach(base, ctx.memory.occupancy.obstacles)
        drawing_in = way_in(points, now, usual.arm, load)
        drawn_in = poses_along(now, drawing_in)[-1]
        folding = way_to_fold(points, drawn_in, pose, load) or way_to_fold(points, drawn_in, pose, load, TIGHT_MARGIN)
        if folding is None and not (held and held.is_upright):
            folding = least_bad_way_to_fold(points, drawn_in, pose, load)
        return drawing_in, folding

    drawing_in, folding = yield from with_memory(ctx, plan, "checking the way")
    yield from follow_path(ctx, drawing_in + (folding or []), "stowing the arm")
    if folding is None:
        raise Failed("arm_blocked", "there is no room here to turn the load in under the arm without tipping it")
