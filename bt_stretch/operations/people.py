"""Keeping up with people, who do not stay where they were seen. The camera knows them; the lidar follows their legs."""

import math
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.objects import DETECTION_RANGE
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.company import stands
from bt_stretch.navigation.goals import Goal
from bt_stretch.navigation.tracks import Track
from bt_stretch.operations.looking import view_of
from bt_stretch.operations.searching import Name, is_hearsay, nearest_of
from bt_stretch.operations.steps import has_left
from bt_stretch.operations.travelling import see_again
from bt_stretch.perception.words import PERSON, means

PERSON_SIZE = (0.4, 0.4, 1.7)
FIRST_TRACK_ID = -1_000_000  # counting down, so that none is that of a thing or a lump
GLANCE_WITHIN = DETECTION_RANGE - 0.5
SET_OFF_WITHIN = 1.2  # metres from where someone stood, at which the lidar first finds them walking
MOVED_ON = 0.6  # metres from the goal
WALKS_FOR = 20.0  # seconds that the robot waits for someone to stop


@behaviour
def passer_by(ctx: Context, target: Name | Thing) -> Thing:
    """If the target is a person: the nearest legs that the lidar finds, and that this search has not yet glanced at.
    They are of someone who walked there, or who was seen there a while ago. It fails with `no_doubt`."""
    bearings = ctx.bearings
    legs = [_as_thing(track) for track in bearings.tracks.walkers if not track.is_moving]
    remembered = (thing for thing in ctx.memory.objects.things() if is_hearsay(ctx, thing))
    legs += [thing for thing in remembered if bearings.sees_something_at(thing.x, thing.y)]
    untried = [thing for thing in legs if not ctx.search.has_glanced_at(thing)]
    if isinstance(target, Thing) or not means(target, PERSON) or not untried:
        raise Failed("no_doubt", f"the lidar finds nothing that may be the {target}")
    return nearest_of(ctx, untried)


@uses("detector")
@behaviour(brings=())
def glance_at(ctx: Context, target: Thing) -> Steps[None]:
    """Look at a thing from here, and note that this search has done so. It fails with `too_far` beyond 3.5 m."""
    ctx.search.glanced_at.append((target.x, target.y))
    if ctx.robot.pose.distance_to(target.x, target.y) > GLANCE_WITHIN:
        raise Failed("too_far", f"{target} is too far away to make out")
    yield from view_of(ctx, target)


@behaviour
def goal_stays(ctx: Context, goal: Goal) -> None:
    """Fail with `target_moved` if the goal is at a person whom the lidar has seen walk on. For a guard."""
    if _has_walked_on(ctx, goal):
        raise Failed("target_moved", f"{goal} does not stay in one place")


@behaviour(brings=())
def catch_up_with(ctx: Context, goal: Goal) -> Steps[None]:
    """If the goal is at a person who has walked on, wait until they stop or go out of sight, and move the goal there.
    It fails with `target_lost` if the lidar did not see where they went."""
    person, deadline = goal.thing, ctx.unpaused_now() + WALKS_FOR
    if person is None or not stands(person):
        return
    while (track := _track_of(ctx, goal)) and _is_on_the_move(ctx, track) and ctx.unpaused_now() < deadline:
        yield f"watching where {goal} goes"
    if track and _has_walked_on(ctx, goal):
        legs = _as_thing(track)
        goal.thing = replace(person, x=legs.x, y=legs.y)
    if goal.thing and has_left(ctx, goal.thing):
        raise Failed("target_lost", f"{goal} is no longer where they were seen")


@behaviour
def is_near(ctx: Context, goal: Goal, metres: Annotated[float, Field(gt=0, le=10)] = 2.0) -> None:
    """Succeed if the goal is within this distance. If it is at someone who stands, the lidar must find their legs."""
    has_legs = goal.thing is not None and stands(goal.thing)
    track = _track_of(ctx, goal) if has_legs else None
    x, y = track.place.tolist() if track else goal.centre
    is_there = not has_legs or ctx.bearings.sees_something_at(x, y)
    if not is_there or ctx.robot.pose.distance_to(x, y) > metres:
        raise Failed("target_lost", f"{goal} is not within {metres:g} m")


@uses("detector")
@behaviour(brings=())
def confirm_near(ctx: Context, goal: Goal, metres: Annotated[float, Field(gt=0, le=4)] = 2.0) -> Steps[None]:
    """As `is_near`, and the camera must see the goal's thing there: to the lidar, a cabinet can pass for legs."""
    yield from catch_up_with(ctx, goal)
    is_near(ctx, goal, metres)
    if goal.thing:
        goal.thing = yield from see_again(ctx, goal.thing)
        is_near(ctx, goal, metres)


def _as_thing(track: Track) -> Thing:
    x, y = track.place.round(3).tolist()
    return Thing(FIRST_TRACK_ID - track.id, PERSON, "", x, y, PERSON_SIZE[2] / 2, PERSON_SIZE, confidence=0.0)


def _has_walked_on(ctx: Context, goal: Goal) -> bool:
    if goal.thing is None or not stands(goal.thing):
        return False
    track = _track_of(ctx, goal)
    return has_left(ctx, goal.thing) or (track is not None and math.dist(track.place, goal.centre) > MOVED_ON)


def _track_of(ctx: Context, goal: Goal) -> Track | None:
    """The goal keeps a track that has gone out of sight, since its end is the best guess of where they are."""
    if goal.track not in ctx.bearings.tracks.all:
        gaps = {track: math.dist(track.place, goal.centre) for track in ctx.bearings.tracks.all}
        near = [track for track, gap in gaps.items() if gap < (SET_OFF_WITHIN if track.is_moving else MOVED_ON)]
        goal.track = min(near, key=gaps.__getitem__, default=goal.track)
    return goal.track


def _is_on_the_move(ctx: Context, track: Track) -> bool:
    return track.is_moving and track in ctx.bearings.tracks.all
