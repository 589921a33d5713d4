"""Keeping up with people, who do not stay where they were seen. The camera knows them; the lidar follows their legs."""

import math
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.objects import DETECTION_RANGE
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.company import stands
from bt_stretch.navigation.goals import Goal
from bt_stretch.navigation.search import SAME_SPOT
from bt_stretch.navigation.tracks import Track
from bt_stretch.operations.searching import Name, is_hearsay
from bt_stretch.operations.steps import Place, has_left
from bt_stretch.perception.words import PERSON, means

CHEST = 1.1  # metres high; looking there shows most of a person
GLANCE_WITHIN = DETECTION_RANGE - 0.5
SET_OFF_WITHIN = 1.2  # metres from where someone stood, at which the lidar first finds them walking
MOVED_ON = 0.6  # metres from the goal
WALKS_FOR = 20.0  # seconds that the robot waits for someone to stop


@behaviour
def passer_by(ctx: Context, target: Name) -> Place:
    """If the target is a person: the nearest place within sight where the lidar finds what may be their legs, and that
    this search has not yet glanced at. It fails with `no_doubt`."""
    bearings, pose, glanced_at = ctx.bearings, ctx.robot.pose, ctx.search.glanced_at
    legs = [(track.place[0], track.place[1]) for track in bearings.tracks.walkers if not track.is_moving]
    remembered = (thing for thing in ctx.memory.objects.things() if is_hearsay(ctx, thing))
    legs += [(thing.x, thing.y) for thing in remembered if bearings.sees_something_at(thing.x, thing.y)]
    untried = [place for place in legs if all(math.dist(place, earlier) > SAME_SPOT for earlier in glanced_at)]
    nearest = min(untried, key=lambda place: pose.distance_to(*place), default=None)
    if not means(target, PERSON) or nearest is None or pose.distance_to(*nearest) > GLANCE_WITHIN:
        raise Failed("no_doubt", f"the lidar finds nothing near that may be the {target}")
    glanced_at.append(nearest)
    return Place(float(nearest[0]), float(nearest[1]), CHEST)


@behaviour
def goal_stays(ctx: Context, goal: Goal) -> None:
    """Fail with `target_moved` if the goal is at a person, and the lidar finds that they have walked on. For a guard."""
    if goal.thing is None or not stands(goal.thing):
        return
    track = _track_of(ctx, goal)
    if has_left(ctx, goal.thing) or (track and math.dist(track.place, goal.centre) > MOVED_ON):
        raise Failed("target_moved", f"{goal} does not stay in one place")


@behaviour(brings=())
def catch_up_with(ctx: Context, goal: Goal) -> Steps[None]:
    """If the goal is at a person who has walked on, wait until they stop or go out of sight, and move the goal there.
    It fails with `target_lost` if the lidar did not see where they went."""
    person, deadline = goal.thing, ctx.now() + WALKS_FOR
    if person is None or not stands(person):
        return
    while (track := _track_of(ctx, goal)) and _is_on_the_move(ctx, track) and ctx.now() < deadline:
        yield f"watching where {goal} goes"
    if track and math.dist(track.place, goal.centre) > MOVED_ON:
        goal.thing = replace(person, x=round(float(track.place[0]), 3), y=round(float(track.place[1]), 3))
    if goal.thing and has_left(ctx, goal.thing):
        raise Failed("target_lost", f"{goal} is no longer where they were seen")


@behaviour(brings=())
def wait_while_near(
    ctx: Context, target: Thing, distance: Annotated[float, Field(ge=0.5, le=5, description="metres")] = 2.0
) -> Steps[None]:
    """Wait for as long as the lidar finds this person within the distance, or the thing is still believed in."""
    while _is_near(ctx, target, distance):
        yield f"staying with {target}"


def _is_near(ctx: Context, target: Thing, distance: float) -> bool:
    pose = ctx.robot.pose
    if any(pose.distance_to(*track.place) < distance for track in ctx.bearings.tracks.walkers) and stands(target):
        return True
    return pose.distance_to(target.x, target.y) < distance and not has_left(ctx, target)


def _track_of(ctx: Context, goal: Goal) -> Track | None:
    """The goal keeps a track that has gone out of sight, since its end is the best guess of where they are."""
    if goal.track not in ctx.bearings.tracks.all:
        gaps = {track: math.dist(track.place, goal.centre) for track in ctx.bearings.tracks.all}
        near = [track for track, gap in gaps.items() if gap < (SET_OFF_WITHIN if track.is_moving else MOVED_ON)]
        goal.track = min(near, key=gaps.__getitem__, default=goal.track)
    return goal.track


def _is_on_the_move(ctx: Context, track: Track) -> bool:
    return track.is_moving and track in ctx.bearings.tracks.all
