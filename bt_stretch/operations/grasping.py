"""Picking a thing up."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.grasps import LIFT_OFF, WIDEST, choose_grasp, held_by, is_own, reaches_for, squeeze_for
from bt_stretch.manipulation.measuring import Measured, as_measured, follow, measure
from bt_stretch.manipulation.paths import Mask
from bt_stretch.manipulation.reaching import Reach, Stance, joints_for
from bt_stretch.memory.belief import SURE
from bt_stretch.memory.memory import Held
from bt_stretch.memory.things import Thing
from bt_stretch.operations.arm import stow_if_out
from bt_stretch.operations.grasp_stances import too_large
from bt_stretch.operations.guarding import follow_path
from bt_stretch.operations.looking import view_of
from bt_stretch.operations.steps import move, take_view, with_memory
from bt_stretch.robot.kinematics import GRIPPER_CLOSED, HIGHEST, OPENING_PER_UNIT, STEEP, Array, Joints
from bt_stretch.telemetry.events import Warned

# Metres.
SAME_PLACE = 0.03  # a thing that has moved less was not picked up
SURFACE_NOISE = 0.02

CLOSING_IN = (0.5, 0.0)  # the shares of the stand-off that are left after each look
FEELING_SECONDS = 0.3  # after lifting, in which a poor grip slips
SPRING = 160.0  # percent effort for each gripper unit. It is only a first guess, which the effort then corrects
MOST_SQUEEZES = 4
FULL_SQUEEZE = 45.0  # percent effort, from which there is little to be saved


@behaviour(needs="empty_gripper", brings="arm_moved")
def pre_grasp(ctx: Context, target: Thing, stance: Stance | None = None) -> Steps[None]:
    """Choose a grasp, from the side or from above. Open the gripper, and hold it short of the thing, with its camera on
    it. Given the `stance`, it takes no grasp that has been tried from there."""
    thing, robot = as_measured(target), ctx.robot
    if thing.width > WIDEST:
        raise too_large(target)
    base, now, tried = robot.pose, robot.joints, stance.pitches_tried if stance else []
    approach = yield from with_memory(
        ctx, lambda: choose_grasp(base, now, thing, ctx.memory.occupancy.obstacles, tried=tried), "checking the way"
    )
    if approach is None:
        raise Failed("out_of_reach", f"the arm cannot reach the {target} from here")
    if stance:
        stance.pitches_tried.append(approach.reach.pitch)
        stance.has_missed = True  # as good as true, since nobody asks after a success
    ctx.memory.held = None
    with robot.move_joints(gripper=approach.reach.opening) as opening:
        yield from follow_path(ctx, approach.to_stand_off, "reaching out", partial(_is_expected, thing))
        while not opening.done:
            yield "opening the gripper"


@behaviour(needs="empty_gripper", brings=("holding", "arm_moved"))
def grasp(ctx: Context, target: Thing, servo: bool = True, gently: bool = True) -> Steps[None]:
    """From `pre_grasp`, close in on a thing, squeeze and lift. With `servo`, and a gripper camera, each move is
    corrected from that camera. With `gently`, it squeezes only as hard as a thing of that size can need."""
    robot, thing = ctx.robot, as_measured(target)
    reach, opening = _reach_begun(ctx, thing), robot.commanded.gripper
    for share in CLOSING_IN:
        seen = (yield from _from_gripper(ctx, thing)) if servo else None
        if seen is None:
            servo = False  # the rest is open loop
        else:
            thing = seen
        reach = replace(reach, point=np.array([thing.x, thing.y, reach.point[2]]))
        goal = _joints_for(ctx, reach, thing)
        arm = max(goal.arm - share * reach.back, min(robot.joints.arm, goal.arm))
        path = [{"wrist_yaw": goal.wrist_yaw}, {"arm": arm}]
        yield from follow_path(ctx, path, "closing in", partial(_is_expected, thing))
    lift = min(robot.joints.lift + reach.point[2] - robot.grasp_point[2], HIGHEST.lift)  # a wrist sags
    yield from follow_path(ctx, [{"lift": max(lift, 0.0)}], "coming down", partial(_is_expected, thing))
    effort = squeeze_for(thing) if gently else FULL_SQUEEZE
    unloaded = robot.efforts  # the squeeze may press the thing onto its surface
    yield from _squeeze(ctx, _width_between_fingers(ctx, thing), effort)
    if not robot.is_holding:
        yield from _let_go(ctx, reach, opening)
        raise Failed("grasp_missed", f"the gripper closed without the {target}")
    ctx.memory.held = held_by(reach, thing)
    if failure := (yield from _lift(ctx, thing, unloaded)):
        yield from move(ctx, "putting it back", lift=max(lift, 0.0))  # it may hang by a part that is too thin to feel
        yield from _let_go(ctx, reach, opening)
        raise failure
    yield from with_memory(ctx, partial(_erase, ctx, thing), "lifting")


@uses("detector")
@behaviour(brings=("holding", "arm_stowed"))
def confirm_grasp(ctx: Context, target: Thing) -> Steps[None]:
    """Succeed if the fingers squeeze something and the head sees that the thing has left its place. From then on,
    `is_holding` knows it by name. It fails with `unsure` if the robot was never sure what the thing is."""
    believed = ctx.memory.objects.latest(target) or target
    yield from stow_if_out(ctx)
    view = yield from view_of(ctx, target, whole=False)
    if not ctx.robot.is_holding:
        raise Failed("grasp_missed", f"the {target} has slipped from the gripper")
    middle = np.array([[target.x, target.y, target.bottom + share * target.size[2]] for share in (0.6, 0.8)])
    left = yield from with_memory(ctx, partial(measure, view, target), "checking the grasp")
    if left and np.hypot(left.x - target.x, left.y - target.y) < SAME_PLACE:
        raise Failed("wrong_object", f"the gripper holds something, but the {target} is still in its place")
    if not len(view.sees_past(middle)):
        raise Failed("not_confirmed", f"the gripper holds something, but the head cannot see where the {target} was")
    if believed.confidence < SURE or not believed.is_called(target.label):
        raise Failed("unsure", f"the robot has picked up what it took for the {target}, but is not sure that it is one")
    names = (target.label, f"{target.colour} {target.label}")
    ctx.memory.held = replace(ctx.memory.held or Held(()), names=names, thing=believed)
    ctx.dialogue.subject = names[-1]  # "it" now means this, also if no words asked for it
    yield from with_memory(ctx, partial(ctx.memory.forget, target), "checking the grasp")


def _reach_begun(ctx: Context, thing: Measured) -> Reach:
    """The grasp that the wrist has been turned for."""
    pitch = ctx.robot.joints.wrist_pitch
    reach = min(reaches_for(thing, ctx.robot.pose), key=lambda reach: abs(reach.pitch - pitch), default=None)
    if reach is None:
        raise too_large(thing)
    return reach


def _joints_for(ctx: Context, reach: Reach, thing: Thing) -> Joints:
    goal = joints_for(ctx.robot.pose, replace(reach, pitch=ctx.robot.joints.wrist_pitch), ctx.robot.arm_error)
    if goal is None:
        raise Failed("out_of_reach", f"the arm cannot reach the {thing} from here")
    return goal


def _heading_of_fingers(ctx: Context) -> float:
    return ctx.robot.pose.heading - math.pi / 2 + ctx.robot.joints.wrist_yaw


def _width_between_fingers(ctx: Context, thing: Measured) -> float:
    return thing.across(_heading_of_fingers(ctx))


def _is_expected(thing: Measured, points: Array) -> Mask:
    return np.asarray(is_own(points, thing) | (np.abs(points[:, 2] - thing.bottom) < SURFACE_NOISE))


def _erase(ctx: Context, thing: Measured) -> None:
    """Or the arm would plan its way round where the thing was."""
    solid = ctx.memory.occupancy.solid
    solid.remove(np.flatnonzero(is_own(solid.points, thing) & (solid.points[:, 2] > thing.bottom + SURFACE_NOISE)))


def _squeeze(ctx: Context, width: float, effort: float) -> Steps[None]:
    """Close further and further, until the fingers press that hard, or can close no more."""
    robot, position = ctx.robot, width / OPENING_PER_UNIT
    for squeezes_left in reversed(range(MOST_SQUEEZES)):
        lacking = effort + min(robot.efforts.gripper, 0.0)
        if lacking <= 0 or position <= GRIPPER_CLOSED:
            return
        position -= max(lacking, effort / 4) / SPRING
        if effort >= FULL_SQUEEZE or not squeezes_left:
            position = GRIPPER_CLOSED
        yield from move(ctx, "squeezing", gripper=max(position, GRIPPER_CLOSED))
        yield from ctx.sleep(FEELING_SECONDS, "squeezing")  # it counts as arrived while it still presses on


def _let_go(ctx: Context, reach: Reach, opening: float) -> Steps[None]:
    """It leaves as it came, or a finger would drag the thing along."""
    yield from move(ctx, "opening the gripper", gripper=opening)
    ctx.memory.held, now = None, ctx.robot.joints
    away = {"lift": min(now.lift + reach.rise, HIGHEST.lift)} if reach.rise else {"arm": max(now.arm - reach.back, 0.0)}
    yield from move(ctx, "drawing back", **away)


def _lift(ctx: Context, thing: Measured, unloaded: Joints) -> Steps[Failed | None]:
    robot = ctx.robot
    try:
        raised = min(robot.joints.lift + LIFT_OFF, HIGHEST.lift)
        yield from follow_path(ctx, [{"lift": raised}], "lifting", partial(_is_expected, thing), unloaded)
    except Failed as failure:
        if failure.reason == "bumped":
            return Failed("too_heavy", f"the {thing} is too heavy to lift, or is held fast")
        return failure
    yield from ctx.sleep(FEELING_SECONDS, "feeling the grip")
    if not robot.is_holding:
        return Failed("grasp_missed", f"the {thing} slipped from the gripper as it was lifted")
    return None


def _from_gripper(ctx: Context, thing: Measured) -> Steps[Measured | None]:
    try:
        view = yield from take_view(ctx, "aiming", "gripper")
    except Failed as failure:
        if failure.reason != "no_camera":
            raise
        ctx.events.emit(Warned("this robot has no gripper camera, so the grasp is open loop"))
        return None
    half = thing.length / 2 + 0.01
    sides = ((half, 0), (-half, 0), (0, half), (0, -half))
    height = thing.top if view.joints.wrist_pitch < STEEP else thing.z
    outline = np.array([(thing.x + x, thing.y + y, height) for x, y in sides])
    if view.problem or len(view.frame.project(outline)[0]) < len(outline):
        return None  # what the picture's edge cuts off would seem to have moved
    seen = yield from ctx.background(
        partial(follow, view, thing, _heading_of_fingers(ctx)), seconds=0.1, message="aiming"
    )
    if seen is None:
        raise Failed("target_lost", f"the gripper camera does not see the {thing}")
    return seen
