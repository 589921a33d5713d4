"""What the robot can tell of a person who takes what it holds."""

from typing import Annotated

import numpy as np
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.ports import Seconds
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.offering import Offer, Sight, Surroundings
from bt_stretch.memory.view import View
from bt_stretch.operations.gripper import is_holding
from bt_stretch.operations.steps import hold_still, move, take_view
from bt_stretch.robot.kinematics import head_toward

Effort = Annotated[float, Field(gt=0, le=100, description="percent effort")]
Multiple = Annotated[float, Field(gt=0, le=100, description="times the effort's noise")]
IN_VIEW = 0.2  # radians from the middle of the picture, within which the head is left as it is
SHAKING_SECONDS = 0.5  # to wait for a picture at rest; someone may be shaking the arm
FEELING_PERIOD, HALF_A_TICK = 0.3, 0.05  # seconds; a model counts these periods to tell how long a hand has stayed
LOOK_SECONDS = 0.1  # that the simulator's clock allows for working through one picture


@behaviour(needs="holding", brings=())
def wait_until_taken(
    ctx: Context,
    seconds: Seconds = 30.0,
    threshold: Effort = 1.5,
    steady_for: Annotated[float, Field(ge=0.1, le=5, description="seconds")] = 0.8,
) -> Steps[None]:
    """Wait until a hand is at the held object and pulls or lifts it, for longer than a bump lasts. The head watches
    the gripper, which stays shut."""
    end, touch = ctx.unpaused_now() + seconds, ctx.robot.touch
    is_holding(ctx)
    yield from _face_gripper(ctx, "waiting for a pull")
    while True:
        is_holding(ctx)
        if touch.has_changed or touch.load > threshold:
            sight = yield from _look_for_hand(ctx, "waiting for a pull")
            if sight in ("hand", "someone") and touch.is_pulled(threshold, steady_for):
                return
        if ctx.unpaused_now() >= end:
            raise Failed("not_taken", f"nobody took hold within {seconds:g} s")
        yield "waiting for a pull"


@behaviour(needs="holding", brings=())
def sense_hand(ctx: Context, weak: Multiple = 2.0, strong: Multiple = 3.6) -> Steps[str]:
    """Watch and feel the gripper for a moment. The result is two words: the load (none, weak or strong), and what
    the head sees: nobody, a person, a hand at the object, or someone who hides the gripper."""
    yield from _face_gripper(ctx, "looking at the gripper")
    yield from ctx.sleep(0.1, "sensing")
    sight = yield from _look_for_hand(ctx, "sensing")
    is_holding(ctx)
    load = ctx.robot.touch.load / ctx.robot.touch.noise
    return f"{'strong' if load > strong else 'weak' if load > weak else 'none'} {sight}"


@behaviour(needs="holding", brings=())
def feel_hand(ctx: Context, least: Multiple = 3.0, most: Effort = 12.0) -> Steps[str]:
    """Feel and watch the gripper, once in every 0.3 s. The result is three words. The force is none, a pull such as
    someone gives who takes the object, or a push: downward, inward, sudden, or over `most`. The view of the gripper is
    clear or hidden. The head sees nobody, a person, or a hand at the object."""
    yield from _face_gripper(ctx, "looking at the gripper")
    # Each look keeps to the same moment of the period, however long the tree took in between.
    yield from ctx.sleep((HALF_A_TICK - ctx.now()) % FEELING_PERIOD - 2 * HALF_A_TICK, "sensing")
    sight = yield from _look_for_hand(ctx, "sensing", patience=HALF_A_TICK)
    is_holding(ctx)
    touch = ctx.robot.touch
    if touch.came_with_a_jolt or touch.push > least * touch.noise or touch.load > most:
        force = "push"
    else:
        force = "pull" if touch.load > least * touch.noise else "none"
    return f"{force} hidden person" if sight == "someone" else f"{force} clear {sight}"


@behaviour(brings=())
def look_at_held(ctx: Context, around: list[View] | None = None) -> Steps[Offer]:
    """Look at what the gripper holds out, so that `confirm_taken` can tell where it went. It may hold nothing.
    `around` is the result of `look_about`."""
    if not ctx.robot.is_holding and not ctx.robot.has_lost_grip:
        return Offer(None)
    yield from _face_gripper(ctx, "looking at the gripper")
    view = yield from take_view(ctx, "looking at the gripper")
    if not ctx.robot.is_holding:
        raise Failed("dropped", "the object left the gripper before it was offered, and the robot did not see where to")
    before = yield from ctx.background(lambda: Surroundings(view), message="looking at the gripper")
    held = ctx.memory.held
    if around:
        return Offer(before, around, held)
    pan = yield from ctx.background(lambda: _pan_toward_person(before), message="looking at the gripper")
    if pan is None:
        return Offer(before, held=held)
    yield from move(ctx, "looking at the person", head_pan=pan)
    return Offer(before, [(yield from take_view(ctx, "looking at the person"))], held)


@behaviour(needs="empty_gripper", brings=())
def confirm_taken(ctx: Context, offered: Offer) -> Steps[None]:
    """After letting go, succeed only if the head sees the offered object in someone's hand; else fail with `dropped`.
    If nothing was offered, it succeeds."""
    if offered.is_nothing:
        return
    message = "checking who has it"
    yield from _face_gripper(ctx, message)
    if (yield from _sees_in_a_hand(ctx, offered, message)):
        return
    for aside in offered.asides:  # they may have drawn it out of the picture
        yield from move(ctx, message, head_pan=aside.joints.head_pan, head_tilt=aside.joints.head_tilt)
        if (yield from _sees_in_a_hand(ctx, offered, message)):
            return
    raise Failed("dropped", "the gripper has let go, and the head does not see the object in anyone's hand")


def _sees_in_a_hand(ctx: Context, offered: Offer, message: str) -> Steps[bool]:
    view = yield from take_view(ctx, message)
    return (yield from ctx.background(lambda: offered.is_in_a_hand(Surroundings(view)), message=message))


def _pan_toward_person(around: Surroundings) -> float | None:
    """None if the picture already has them near its middle, or shows nobody."""
    points, view = around.people_nearby(), around.view
    if not len(points):
        return None
    pan, _ = head_toward(view.pose, *np.median(points, axis=0))
    return pan if abs(pan - view.joints.head_pan) > IN_VIEW else None


def _face_gripper(ctx: Context, message: str) -> Steps[None]:
    robot = ctx.robot
    pan, tilt = head_toward(robot.pose, *robot.grasp_point)
    if max(abs(pan - robot.joints.head_pan), abs(tilt - robot.joints.head_tilt)) > IN_VIEW:
        yield from move(ctx, message, head_pan=pan, head_tilt=tilt)


def _look_for_hand(ctx: Context, message: str, patience: float = SHAKING_SECONDS) -> Steps[Sight]:
    """Friction makes the efforts step. So whatever they read while no hand is there becomes their new zero."""
    robot = ctx.robot
    yield from hold_still(ctx, message, at_most=patience)
    taken_at = ctx.now() - robot.picture_age()
    view = View(robot.frame(), robot.pose, robot.joints, holding=True, arm_error=robot.arm_error)

    def look() -> Sight | None:
        return None if view.problem else Surroundings(view).sight()

    sight = yield from ctx.background(look, seconds=LOOK_SECONDS, message=message)
    if sight in ("nobody", "person"):
        robot.touch.zero_at(taken_at)
    return sight or "nobody"
