"""The gripper."""

from typing import Annotated

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.operations.steps import joint_range, move
from bt_stretch.robot.kinematics import GRIPPER_CLOSED, GRIPPER_OPEN


@behaviour
def open_gripper(ctx: Context) -> Steps[None]:
    """Open the gripper fully. Whatever it holds is let go."""
    return move(ctx, "opening the gripper", gripper=GRIPPER_OPEN)


@behaviour
def close_gripper(ctx: Context) -> Steps[None]:
    """Close the gripper and squeeze. Follow it with `is_holding` to learn whether it caught anything."""
    return move(ctx, "closing the gripper", gripper=GRIPPER_CLOSED)


@behaviour
def move_gripper(ctx: Context, position: Annotated[float, joint_range("gripper", "0 is just shut")]) -> Steps[None]:
    """Move the fingers to a position, or until they stall on an object."""
    return move(ctx, "moving the gripper", gripper=position)


@behaviour
def is_holding(ctx: Context) -> None:
    """Succeed if the fingers are squeezing something."""
    if not ctx.robot.is_holding:
        raise Failed("empty_gripper", "the gripper holds nothing")
