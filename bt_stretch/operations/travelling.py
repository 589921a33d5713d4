"""The steps of getting somewhere. The trees `go_to`, `go_home` and `travel` put them in order, and retry them."""

import math
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.navigation.goals import NEAR_ENOUGH, AsNearAsPossible, AtPlace, BesideThing, Goal, nearest_stop
from bt_stretch.navigation.room_goals import InRoom
from bt_stretch.navigation.viewpoints import gap_to
from bt_stretch.operations.driving import Route, route_to, try_route, turn_by
from bt_stretch.operations.exploring import best_frontier, go_to_viewpoint
from bt_stretch.operations.identifying import as_believed_now
from bt_stretch.operations.looking import look_further, view_of
from bt_stretch.operations.places import PlaceName, goal_for
from bt_stretch.operations.steps import Place, with_memory
from bt_stretch.perception.words import PERSON
from bt_stretch.robot.kinematics import wrap

AT_GOAL = 0.05  # metres, within which there is no point in driving
LOOKED_FROM_HERE = 0.1  # metres
AIMED = 0.15  # radians between where a thing was thought to be and where it is
TOO_CLOSE, TOO_FAR = 0.1, 0.3  # metres, against the distance that was asked for
CONFIRMING_POINTS, CONFIRMING_SHARE = 10, 0.1  # of a thing's points, that depth must find in their place


@behaviour
def goal_at(
    ctx: Context,
    target: PlaceName | Thing | Place,
    facing: Literal["arm", "front"] = "arm",
    distance: Annotated[float, Field(ge=0.45, le=3, description="metres")] = 0.8,
) -> Goal:
    """A goal for `travel`: in a room, on a place, or at `distance` from a thing, with `facing` turned to it."""
    if isinstance(target, str):
        return goal_for(ctx, target)
    if isinstance(target, Place):
        return AtPlace(target.x, target.y)
    return BesideThing(target, distance, math.pi / 2 if facing == "arm" else 0.0, ctx.memory.objects)


@behaviour
def goal_at_home(ctx: Context) -> Goal:
    """A goal for `travel`: where the robot stood when it was connected, facing as it did."""
    home = ctx.memory.home
    return AtPlace(home.x, home.y, within=NEAR_ENOUGH, heading=home.heading)


@behaviour
def goal_near_person(ctx: Context, goal: Goal) -> Goal:
    """If a goal is at a person: another, as near to them as the robot can get. It fails with `not_needed` if not."""
    if goal.thing is None or not goal.thing.is_called(PERSON):
        raise Failed("not_needed", f"{goal} is no person")
    return AsNearAsPossible(goal.thing, ctx.memory)


@behaviour
def is_at(ctx: Context, goal: Goal) -> None:
    """Succeed if the base stands on the goal."""
    if ctx.robot.pose.distance_to(*goal.centre) > AT_GOAL:
        raise Failed("elsewhere", f"the robot is not at {goal}")


@behaviour(needs="arm_stowed", brings=())
def plan_route(ctx: Context, goal: Goal) -> Steps[Route]:
    """A route for `follow_route`, by the map as it is. It fails with `no_path`."""
    route = yield from route_to(ctx, goal.choose_place, f"driving to {goal}")
    if route is None:
        raise goal.no_way()
    return route


@uses("detector")
@behaviour(needs="arm_stowed", brings=())
def explore_toward(ctx: Context, goal: Goal) -> Steps[None]:
    """Drive to a frontier that may open a way to the goal. It fails with `no_path` if there is nothing left to see."""
    if goal.refusal:
        raise goal.refusal
    if isinstance(goal, AtPlace) and (zone := ctx.memory.places.zone_at(*goal.centre)):
        raise Failed("keep_out", f"{goal} is in the keep-out zone '{zone}'")
    toward = np.array(goal.centre) if goal.is_located else None
    has_set_off = yield from go_to_viewpoint(ctx, partial(best_frontier, ctx, toward=toward))
    looks = ctx.memory.viewpoints
    if not has_set_off and looks and ctx.robot.pose.distance_to(*looks[-1][:2]) < LOOKED_FROM_HERE:
        raise goal.no_way()


@behaviour
def goal_still_exists(ctx: Context, goal: Goal) -> None:
    """Fail with `target_lost` if the goal is at a thing, and the robot no longer knows of any of its kind."""
    objects = ctx.memory.objects
    if goal.thing and not objects.latest(goal.thing) and not any(t.label == goal.thing.label for t in objects.things()):
        raise Failed("target_lost", f"{goal} is no longer where it was seen")


@behaviour(needs="arm_stowed", brings=())
def turn_to(ctx: Context, goal: Goal) -> Steps[None]:
    """Turn on the spot to face as the goal asks, if it asks."""
    pose = ctx.robot.pose
    return turn_by(ctx, wrap(goal.heading_from(pose) - pose.heading), f"turning to {goal}")


@uses("detector")
@behaviour(brings=())
def confirm_arrival(ctx: Context, goal: Goal) -> Steps[None]:
    """Look at the goal's thing, if it has one. From close by it may turn out larger, or to have moved: then the goal
    moves with it, and this fails with `target_moved`. So it does if a room proves to be another, seen from inside."""
    if isinstance(goal, InRoom):
        yield from look_further(ctx)
        if not (yield from with_memory(ctx, partial(goal.holds, ctx.robot.pose), "recalling")):
            raise Failed("target_moved", f"seen from inside, this is not {goal}")
    if not isinstance(goal, BesideThing):
        return
    expected = goal.thing
    seen = goal.thing = yield from see_again(ctx, expected)
    pose = ctx.robot.pose
    turn = wrap(pose.bearing_to(seen.x, seen.y) - pose.bearing_to(expected.x, expected.y))
    excess = gap_to(ctx.memory.objects.core_of(seen), np.array(pose[:2])) - goal.distance
    if abs(turn) >= AIMED or not -TOO_CLOSE < excess < TOO_FAR:
        raise Failed("target_moved", f"{seen} does not stay in one place")


def drive_near(ctx: Context, place: Place) -> Steps[bool]:
    """By the map as it is. Return False if that holds no way there, or the way is blocked."""
    destination = partial(nearest_stop, place=np.array([place.x, place.y]), within=NEAR_ENOUGH)
    route = yield from route_to(ctx, destination, f"driving to {place}")
    return route is not None and (yield from try_route(ctx, route))


def is_still_there(ctx: Context, view: View, thing: Thing) -> bool:
    """By depth alone: a detector may not know a thing from another side, or a person from their middle."""
    points = ctx.memory.objects.points_of(thing)
    needed = max(min(CONFIRMING_POINTS, 1 + len(points) // 2), int(CONFIRMING_SHARE * len(points)))
    return len(view.confirms(points)) >= needed


def see_again(ctx: Context, thing: Thing) -> Steps[Thing]:
    since = ctx.now()
    view = yield from view_of(ctx, thing)
    seen = [other for other in ctx.memory.objects.things(seen_since=since) if other.is_called(thing.label)]
    latest = ctx.memory.objects.latest(thing)
    seen = [other for other in seen if other == latest or thing.label == PERSON or other.colour == thing.colour]
    if latest and latest not in seen and is_still_there(ctx, view, thing):
        seen.append(as_believed_now(ctx, thing))
    if not seen:
        if latest and thing.label == PERSON:  # or a search would find them here again, for as long as nothing shows
            yield from with_memory(ctx, partial(ctx.memory.forget, thing), f"looking for {thing}")
        raise Failed("target_lost", f"{thing} is no longer where it was seen")
    return min(seen, key=lambda other: math.hypot(other.x - thing.x, other.y - thing.y))
