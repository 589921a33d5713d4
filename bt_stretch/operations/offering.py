"""Holding a thing out where a person can take it, whether they stand, sit or lie."""

import math
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.carrying import load_of
from bt_stretch.manipulation.paths import within_reach
from bt_stretch.manipulation.postures import STANDING_HEIGHT, Offers, Posture, offers_to, posture_in
from bt_stretch.manipulation.reaching import (
    Approach,
    Reach,
    Stance,
    approach_for,
    find_stance,
    heading_for,
    stance_for_a_look,
)
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import place_beside
from bt_stretch.operations.arm import held_now, move_arm
from bt_stretch.operations.guarding import follow_path
from bt_stretch.operations.looking import view_of
from bt_stretch.operations.steps import Place, glance, take_view, with_memory
from bt_stretch.operations.travelling import see_again
from bt_stretch.robot.kinematics import HIGHEST, Array, Joints, Pose, grasp_pose, head_toward, wrap

USUAL_LIFT, USUAL_PITCH = 0.9, 0.2  # for someone who stands
HIGHEST_LIFT = 0.95  # above which the arm would hide the load from the head

# Metres.
LEAST_OUT = 0.1  # of the arm, for it to look like an offer
CLOSER_LOOK = 0.7
BELOW_THE_OFFER = 0.15  # for a picture that shows their lap and their hands

ASIDE = 0.5  # radians, between pictures that overlap a little
POINTS_TRIED = 12
MOST_SIDES = 2  # from which it looks for which way they face


@uses("detector")
@behaviour(brings=())
def posture_of(ctx: Context, person: Thing) -> Steps[Posture]:
    """Whether someone is standing, seated or lying. Unless they plainly stand, the head first looks above them."""
    if (yield from with_memory(ctx, partial(_posture, ctx, person), "looking at the person")) == "standing":
        return "standing"
    view = yield from view_of(ctx, Place(person.x, person.y, person.top))

    def judge() -> Posture:
        """Someone who has been seen to walk is left out of the map, so only the picture has their head."""
        around = np.vstack([ctx.memory.occupancy.solid.points, view.surface[0]])
        return posture_in(ctx.memory.objects.points_of(person), around)

    return (yield from with_memory(ctx, judge, "looking at the person"))


@behaviour
def goal_to_offer(ctx: Context, person: Thing) -> Stance:
    """A goal for `travel`: a place from which the arm can hold a thing out to someone who sits or lies."""
    return Stance(person, partial(_stance, ctx))


@uses("detector")
@behaviour(brings=())
def confirm_offer_stance(ctx: Context, stance: Stance) -> Steps[None]:
    """See the person again. If the arm cannot get within their reach from here, the goal moves to another side, and
    this fails with `no_room`. It fails with `target_moved` if they stand."""
    stance.thing = yield from see_again(ctx, stance.thing)
    for place in _places_about(ctx, stance.thing):
        yield from view_of(ctx, place)

    def will_do() -> bool:
        if _posture(ctx, stance.thing) == "standing":
            raise Failed("target_moved", f"{stance} is standing now")
        may_be_behind = _offers_to(ctx, stance.thing).may_be_behind and len(stance.tried) < MOST_SIDES
        return not may_be_behind and _best_offer(ctx, stance.thing) is not None

    if not (yield from with_memory(ctx, will_do, "checking the way")):
        stance.tried.append(ctx.robot.pose)
        raise Failed("no_room", f"the arm cannot get within their reach from any of {len(stance.tried)} places")


@behaviour(brings="arm_out")
def hold_out(
    ctx: Context,
    person: Thing,
    posture: Posture = "standing",
    reach: Annotated[float, Field(ge=0.1, le=0.52, description="metres")] = 0.2,
) -> Steps[None]:
    """Hold the load out, upright if it was carried so. For someone who stands it is at a fixed height, with the arm
    out by `reach`. For anyone else it is by their chest."""
    if posture == "standing":
        wrist = Joints(lift=USUAL_LIFT, wrist_pitch=_pitch(ctx))
        is_low = wrist.wrist_pitch < -USUAL_PITCH
        lift = min(USUAL_LIFT + STANDING_HEIGHT - grasp_pose(wrist)[2, 3], HIGHEST_LIFT) if is_low else USUAL_LIFT
        shorter_by = grasp_pose(wrist)[1, 3] - grasp_pose(Joints())[1, 3] if is_low else 0.0
        yield from move_arm(ctx, lift=lift, extension=min(reach + shorter_by, HIGHEST.arm), pitch=wrist.wrist_pitch)
        return
    approach = yield from with_memory(ctx, partial(_best_offer, ctx, person), "checking the way")
    if approach is None:
        raise Failed("arm_blocked", "the arm cannot get within their reach from here")
    yield from follow_path(ctx, approach.path, "moving the arm")


@behaviour(brings=())
def look_about(ctx: Context, person: Thing, posture: Posture) -> Steps[list[View]]:
    """Picture the space around someone who sits or lies, for `look_at_held`. They cannot turn to the robot, and so may
    take the load to either side. For someone who stands, it does nothing."""
    if posture == "standing":
        return []
    views = []
    for place in _places_about(ctx, person):
        yield from glance(ctx, "looking at the person", *head_toward(ctx.robot.pose, place.x, place.y, place.z))
        views.append((yield from take_view(ctx, "looking at the person")))
    return views


def _places_about(ctx: Context, person: Thing) -> list[Place]:
    base, z = ctx.robot.pose, float(_offers_to(ctx, person).points[0, 2])
    person = ctx.memory.objects.latest(person) or person
    bearing, distance = base.bearing_to(person.x, person.y), base.distance_to(person.x, person.y)
    ways = (bearing + turn for turn in (ASIDE, -ASIDE, 0.0))
    return [
        Place(base.x + distance * math.cos(way), base.y + distance * math.sin(way), z - BELOW_THE_OFFER) for way in ways
    ]


def _posture(ctx: Context, person: Thing) -> Posture:
    return posture_in(ctx.memory.objects.points_of(person), ctx.memory.occupancy.solid.points)


def _pitch(ctx: Context) -> float:
    held = held_now(ctx)
    return held.pitch if held and held.is_upright else USUAL_PITCH


def _offer(ctx: Context, base: Pose, point: Array, obstacles: Array) -> Approach | None:
    now = ctx.robot.joints
    reach = Reach(point, _pitch(ctx), -np.inf, now.gripper, load_of(ctx.memory.held), back=HIGHEST.arm)
    approach = approach_for(base, now, reach, within_reach(base, obstacles))
    return approach if approach and approach.goal.arm >= LEAST_OUT else None


def _offers_to(ctx: Context, person: Thing) -> Offers:
    points = ctx.memory.objects.points_of(person)
    if not len(points):
        raise Failed("target_lost", f"{person} is no longer where they were seen")
    return offers_to(points, ctx.memory.occupancy.solid.points)


def _stance(ctx: Context, goal: Stance, planner: Planner) -> tuple[Pose, Array] | None:
    person, obstacles = goal.thing, ctx.memory.occupancy.obstacles
    offers = _offers_to(ctx, person)
    points = offers.points
    if offers.may_be_behind and goal.tried:  # the other side may show their lap
        toward_last_try = np.subtract(goal.tried[-1][:2], goal.centre)
        points = points[(points[:, :2] - goal.centre) @ toward_last_try < 0]

    def fits(base: Pose, point: Array) -> bool:
        return offers.allows(base) and _offer(ctx, base, point, obstacles) is not None

    def fits_well(base: Pose, point: Array) -> bool:
        return offers.shows_their_arm(base) and fits(base, point)

    if stance := find_stance(planner, points, fits_well, goal.tried) or find_stance(planner, points, fits, goal.tried):
        return stance
    place = None if goal.tried else place_beside(planner, person, CLOSER_LOOK)  # which may show room
    return stance_for_a_look(place, person)


def _best_offer(ctx: Context, person: Thing) -> Approach | None:
    base, obstacles = ctx.robot.pose, ctx.memory.occupancy.obstacles
    offers = _offers_to(ctx, person)
    if not offers.allows(base):
        return None
    points = sorted(offers.points, key=lambda point: abs(wrap(heading_for(base, point) - base.heading)))
    return next(filter(None, (_offer(ctx, base, point, obstacles) for point in points[:POINTS_TRIED])), None)
