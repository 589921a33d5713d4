"""The gripper."""

from typing import Annotated

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.carrying import held_as_it_is
from bt_stretch.memory.memory import Held
from bt_stretch.memory.things import Thing, is_same_spot
from bt_stretch.operations.steps import joint_range, move
from bt_stretch.perception.words import means
from bt_stretch.robot.kinematics import GRIPPER_CLOSED, GRIPPER_OPEN


@behaviour(brings="empty_gripper")
def open_gripper(ctx: Context) -> Steps[None]:
    """Open the gripper fully. Whatever it holds is let go."""
    return move(ctx, "opening the gripper", gripper=GRIPPER_OPEN)


@behaviour(brings="gripper_moved")
def close_gripper(ctx: Context) -> Steps[None]:
    """Close the gripper and squeeze. Follow it with `is_holding` to learn whether it caught anything."""
    yield from move(ctx, "closing the gripper", gripper=GRIPPER_CLOSED)
    if ctx.robot.is_holding and ctx.memory.held is None:
        ctx.memory.held = held_as_it_is((), ctx.robot.joints)


@behaviour(brings="gripper_moved")
def move_gripper(ctx: Context, position: Annotated[float, joint_range("gripper", "0 is just shut")]) -> Steps[None]:
    """Move the fingers to a position, or until they stall on an object."""
    return move(ctx, "moving the gripper", gripper=position)


@behaviour(brings="holding", leaves=lambda given: () if given["name"] else "empty_gripper", llm=True)
def is_holding(ctx: Context, name: str | Thing | None = None) -> None:
    """Succeed if the fingers are squeezing something: with `name`, something that the robot knows by that name,
    or that very thing."""
    if not ctx.robot.is_holding:
        raise Failed("empty_gripper", "the gripper holds nothing")
    held = ctx.memory.held or Held(())
    if isinstance(name, Thing):
        if held.thing is None or not (held.thing.id == name.id or is_same_spot(name, held.thing)):
            raise Failed("wrong_object", f"what the gripper holds is not that {name}")
    elif name is not None and not any(means(name, known) for known in held.names):
        raise Failed("wrong_object", f"what the gripper holds is not known as {name}")


@behaviour(brings="empty_gripper", leaves="holding", llm=True)
def is_empty(ctx: Context) -> None:
    """Succeed if the fingers are squeezing nothing."""
    if ctx.robot.is_holding:
        raise Failed("hands_full", "the gripper already holds something")


@behaviour
def keeps_hold(ctx: Context) -> None:
    """Fail with `dropped` if what the gripper held in this run has slipped out. For a guard."""
    if ctx.robot.has_dropped:
        x, y, _ = ctx.robot.pose
        raise Failed("dropped", f"what the robot was carrying has slipped from its gripper, near ({x:.1f}, {y:.1f})")
