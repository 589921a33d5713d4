"""Picking a thing up."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.grasps import WIDEST, choose_grasp, measure, reaches_for
from bt_stretch.manipulation.paths import contacts, own_obstacle, within_reach
from bt_stretch.manipulation.reaching import HOVER, Stance, find_stance, heading_for, hover_path, joints_for
from bt_stretch.memory.belief import SURE
from bt_stretch.memory.memory import Held
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import frontier_leads, place_beside
from bt_stretch.operations.arm import follow_path, stow_if_out
from bt_stretch.operations.gripper import close_gripper
from bt_stretch.operations.identifying import as_believed_now, require_sure
from bt_stretch.operations.looking import view_of
from bt_stretch.operations.steps import move, take_view, with_memory
from bt_stretch.robot.kinematics import HIGHEST, STOWED, Array, Pose
from bt_stretch.telemetry.events import Warned

SEEN_TOO_LARGE = 0.1  # metres by which a thing may look wider from afar
SPARE = 0.02  # of the arm's travel, kept for corrections
STAND_OFF = 0.1

# Metres.
OWN_POINTS = 0.045  # around a thing's box, and above its surface, the map's points are not in the way
SAME_PLACE = 0.03  # a thing that has moved less was not picked up
NEARBY, CLOSER_LOOK = 1.5, 0.6  # what can matter to a stance; from where to look for one
FEELING_SECONDS = 0.3  # after lifting, in which a poor grip slips


@behaviour
def goal_to_grasp(ctx: Context, target: Thing) -> Stance:
    """A goal for `travel`: a place from which the arm can reach a small thing."""
    if min(target.size[:2]) > WIDEST + SEEN_TOO_LARGE:
        raise Failed("too_large", f"the {target} is too large for the gripper")
    return Stance(target, partial(_stance, ctx))


@uses("detector")
@behaviour(brings=())
def confirm_grasp_stance(ctx: Context, stance: Stance) -> Steps[Thing]:
    """Measure the thing from here; that is the result. If the arm cannot reach it after all, the goal moves to
    another side, and this fails with `out_of_reach`. It fails with `target_lost` if from here it proves to be
    something else, and with `unsure` if the robot cannot tell."""
    thing = stance.thing = yield from _measure_again(ctx, stance.thing)
    if (yield from with_memory(ctx, partial(_can_grasp, ctx, thing, ctx.robot.pose), "checking the way")):
        return thing
    stance.tried.append(ctx.robot.pose)
    raise Failed("out_of_reach", f"the arm cannot reach the {thing} from any of {len(stance.tried)} places")


@behaviour(needs="empty_gripper", brings="arm_moved")
def pre_grasp(ctx: Context, target: Thing) -> Steps[None]:
    """Open the gripper, and hold it above and short of a thing, with its camera on it."""
    if min(target.size[:2]) > WIDEST:
        raise Failed("too_large", f"the {target} is too large for the gripper")
    robot = ctx.robot
    base, now = robot.pose, robot.joints
    reach = yield from with_memory(
        ctx, lambda: choose_grasp(base, now, target, ctx.memory.occupancy.obstacles), "checking the way"
    )
    goal = reach and joints_for(base, reach.point, reach.pitch)
    if not reach or not goal:
        raise Failed("out_of_reach", f"the arm cannot reach the {target} from here")
    yield from move(ctx, "opening the gripper", gripper=reach.opening)
    path = hover_path(now, goal, STAND_OFF)
    yield from follow_path(ctx, hover_path(now, goal) if own_obstacle(now, path) else path, "reaching out")


@behaviour(needs="empty_gripper", brings=("holding", "arm_moved"))
def grasp(ctx: Context, target: Thing, servo: bool = True) -> Steps[None]:
    """From `pre_grasp`, move over a thing, come down, squeeze and lift. With `servo`, and a gripper camera, each
    move is corrected from that camera; otherwise it goes by the thing's box alone."""
    robot, pitch = ctx.robot, ctx.robot.joints.wrist_pitch
    for back in (STAND_OFF, STAND_OFF / 2, 0.0):
        seen = (yield from _from_gripper(ctx, target)) if servo else None
        servo, target = seen is not None, seen or target
        reach = reaches_for(target)[0]
        goal = joints_for(robot.pose, reach.point, pitch, robot.arm_error)
        if goal is None:
            raise Failed("out_of_reach", f"the arm cannot reach the {target} from here")
        arm = max(goal.arm - back, min(robot.joints.arm, goal.arm))
        yield from move(ctx, "closing in", arm=arm, wrist_yaw=goal.wrist_yaw)
    assert goal
    base, now = robot.pose, robot.joints

    def is_blocked() -> bool:
        points = ctx.memory.occupancy.obstacles
        apart = (np.abs(points - target.centre) > np.array(target.size) / 2 + OWN_POINTS).any(axis=1)
        points = within_reach(base, points[apart & (points[:, 2] > target.bottom + OWN_POINTS)])
        return contacts(points, now, [{"lift": goal.lift}]) > 0

    if (yield from with_memory(ctx, is_blocked, "checking the way")):
        raise Failed("arm_blocked", f"something is in the way of the {target}")
    yield from move(ctx, "coming down", lift=goal.lift)
    yield from close_gripper(ctx)
    had_it, raised = robot.is_holding, min(goal.lift + HOVER, HIGHEST.lift)
    if not had_it:
        yield from move(ctx, "opening the gripper", gripper=reach.opening)
    yield from move(ctx, "lifting", lift=raised)
    yield from ctx.sleep(FEELING_SECONDS, "feeling the grip")
    if not robot.is_holding:
        if had_it:  # it may hang by a part that is too thin to feel
            yield from move(ctx, "putting it back", lift=goal.lift)
            yield from move(ctx, "opening the gripper", gripper=reach.opening)
            yield from move(ctx, "lifting", lift=raised)
        raise Failed("grasp_missed", f"the gripper closed without the {target}")
    ctx.memory.held = Held((), pitch, float(reach.point[2]) - target.bottom, target.size[0] / 2)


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
    yield from with_memory(ctx, partial(ctx.memory.forget, target), "checking the grasp")


def _can_grasp(ctx: Context, thing: Thing, base: Pose) -> bool:
    return choose_grasp(base, STOWED, thing, ctx.memory.occupancy.obstacles, SPARE / 2) is not None


def _stance(ctx: Context, goal: Stance, planner: Planner) -> tuple[Pose, Array] | None:
    thing, tried = goal.thing, goal.tried
    points = ctx.memory.occupancy.obstacles
    points = points[np.hypot(points[:, 0] - thing.x, points[:, 1] - thing.y) < NEARBY]
    centre = np.array(thing.centre)
    stance = find_stance(
        planner, centre[None], lambda base, _: bool(choose_grasp(base, STOWED, thing, points, SPARE)), tried
    )
    place = None if stance else place_beside(planner, thing, CLOSER_LOOK)
    if place is None or any(
        math.dist(lead.centre, centre[:2]) < NEARBY for lead in frontier_leads(planner, ctx.memory, ctx.search)
    ):
        return stance  # if there is none, exploring may open a way
    if tried:
        goal.refusal = Failed("no_room", f"there is no room for the gripper around the {thing}")
        return None
    return Pose(place[0], place[1], heading_for(place, centre)), centre  # a closer look may show some


def _measure_again(ctx: Context, thing: Thing) -> Steps[Thing]:
    view = yield from view_of(ctx, thing)
    known = ctx.memory.objects.latest(thing)
    seen = known and (yield from with_memory(ctx, partial(measure, view, known), f"measuring the {thing}"))
    if view.problem:
        raise Failed("no_depth", f"the head camera's picture {view.problem}")
    if not seen or seen.size[0] > WIDEST:  # its box may have taken in a neighbour; seen afresh, it will not
        yield from with_memory(ctx, partial(ctx.memory.forget, thing), f"measuring the {thing}")
        raise Failed("target_lost", f"nothing that the gripper could hold is where the {thing} was seen")
    now = as_believed_now(ctx, thing)
    if now.colour != thing.colour:
        raise Failed("target_lost", f"what seemed to be a {thing.colour} {thing} is {now.colour}")
    require_sure(now, "has not touched it")
    return seen


def _from_gripper(ctx: Context, thing: Thing) -> Steps[Thing | None]:
    try:
        view = yield from take_view(ctx, "aiming", "gripper")
    except Failed as failure:
        if failure.reason != "no_camera":
            raise
        ctx.events.emit(Warned("this robot has no gripper camera, so the grasp is open loop"))
        return None
    half = thing.size[0] / 2 + 0.01
    outline = np.array(
        [(thing.x + x, thing.y + y, thing.top) for x, y in ((half, 0), (-half, 0), (0, half), (0, -half))]
    )
    if view.problem or len(view.frame.project(outline)[0]) < len(outline):
        return None  # what the picture's edge cuts off would seem to have moved
    seen = yield from ctx.background(partial(measure, view, thing), seconds=0.1, message="aiming")
    if seen is None:
        raise Failed("target_lost", f"the gripper camera does not see the {thing}")
    return replace(thing, x=seen.x, y=seen.y)  # it sees too little of the table to better the heights
