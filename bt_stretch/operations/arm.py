"""The lift, the arm and the wrist."""

from typing import Annotated, Literal

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.paths import Stage, contacts, own_obstacle, stages, within_reach
from bt_stretch.operations.steps import joint_range, move, with_memory
from bt_stretch.robot import kinematics
from bt_stretch.robot.kinematics import HIGHEST, MANIPULATING, STOWED, WRIST, Joints

Lift = Annotated[float, joint_range("lift", "metres")]
Extension = Annotated[float, joint_range("arm", "metres")]
Yaw = Annotated[float, joint_range("wrist_yaw", "radians")]
Pitch = Annotated[float, joint_range("wrist_pitch", "radians")]
Roll = Annotated[float, joint_range("wrist_roll", "radians")]

LOAD = 0.05  # the radius of something held
RISES = np.arange(0, 0.5, 0.06)  # metres by which the lift may go up, to pull the arm in over something


@behaviour(brings=lambda given: "arm_out" if (given["extension"] or 0) > 0.05 else "arm_moved", llm=True)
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
    base, now, load = ctx.robot.pose, ctx.robot.joints, LOAD * ctx.robot.is_holding
    path = stages(now, {name: value for name, value in asked.items() if value is not None})
    if obstacle := own_obstacle(now, path):
        raise Failed("self_collision", f"that move would put the gripper into {obstacle}")

    def is_blocked() -> bool:
        return contacts(within_reach(base, ctx.memory.occupancy.obstacles), now, path, load) > 0

    if (yield from with_memory(ctx, is_blocked, "checking the way")):
        raise Failed("arm_blocked", "the arm would hit something that the robot has seen")
    yield from follow_path(ctx, path, "moving the arm")


@behaviour(brings="arm_stowed", llm=True)
def stow_arm(ctx: Context) -> Steps[None]:
    """Pull the arm in and point the gripper down, ready to drive; first up, if the map holds something in the way.
    The grip is kept."""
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


def follow_path(ctx: Context, path: list[Stage], message: str) -> Steps[None]:
    for stage in path:
        yield from move(ctx, message, **stage)


def _tuck(ctx: Context, to: Joints) -> Steps[None]:
    base, now, load = ctx.robot.pose, ctx.robot.joints, LOAD * ctx.robot.is_holding

    def over(lift: float) -> list[Stage]:
        rest = stages(now._replace(lift=lift, arm=to.arm), {name: getattr(to, name) for name in ("lift", *WRIST)})
        return [*([{"lift": lift}] if lift > now.lift else []), {"arm": to.arm}, *rest]

    def clearest() -> list[Stage]:
        points = within_reach(base, ctx.memory.occupancy.obstacles)
        paths = [over(min(lift, HIGHEST.lift)) for lift in (now.lift + RISES).tolist()]
        paths = [path for path in paths if not own_obstacle(now, path)] or paths
        clear = next((path for path in paths if not contacts(points, now, path, load)), None)
        return clear or min(paths, key=lambda path: contacts(points, now, path, load, enough=100))

    yield from follow_path(ctx, (yield from with_memory(ctx, clearest, "checking the way")), "stowing the arm")
