"""Going where a reasoner chose, and looking again at old sightings."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.memory.objects import FURNITURE
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.memory.voxels import Source
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import CLOSE, first_place_beside
from bt_stretch.operations.driving import route_to, try_route, with_planner
from bt_stretch.operations.exploring import best_frontier, go_to_viewpoint
from bt_stretch.operations.identifying import goal_to_see
from bt_stretch.operations.looking import look_further, view_of
from bt_stretch.operations.steps import Place, with_memory
from bt_stretch.operations.travelling import drive_near, is_still_there
from bt_stretch.questions.evidence import best_picture
from bt_stretch.questions.inquiry import Inquiry, Opening, Verdict
from bt_stretch.robot.kinematics import Array

# In seconds: for how long a search counts, as does a sighting of furniture; and one of anything that may be moved.
SEARCH_LASTS, SIGHTING_LASTS = 1800.0, 60.0
WORTH_A_GLANCE = CLOSE + 0.7  # metres, from which a look is tried before a drive
LOOK_FROM = (1.4, 1.0, 0.6)  # metres from a thing, the best first
SAME_THING = 0.2  # metres beyond its side
LARGE_BUT_MOVING = ("person", "chair", "cat", "dog")


def first_stale(ctx: Context, inquiry: Inquiry, verdict: Verdict) -> Thing | Source | None:
    """The nearest of what the verdict rests on that is too old, or is from before the question."""
    recent, pose = max(inquiry.began, ctx.now() - SIGHTING_LASTS), ctx.robot.pose
    for thing in sorted(verdict.things, key=lambda thing: pose.distance_to(thing.x, thing.y)):
        stays = max(thing.size[:2]) > FURNITURE and thing.label not in LARGE_BUT_MOVING
        since = ctx.now() - SEARCH_LASTS if stays else recent
        if thing.id not in inquiry.checked and ctx.memory.objects.seen_at(thing) < since:
            return thing
    old = (inquiry.pictures[n] for n in verdict.images)
    return next((source for source in old if source.time is None or source.time < inquiry.began), None)


def pursue(ctx: Context, inquiry: Inquiry) -> Steps[None]:
    target = inquiry.next
    if isinstance(target, Thing) and inquiry.next_is_doubt:
        yield from _look_closer(ctx, inquiry, target)
        return
    if isinstance(target, Thing):
        if not (yield from _check(ctx, inquiry, target)):
            inquiry.ended_because = f"I saw the {target} earlier, but cannot get there to look again"
        return
    if isinstance(target, Opening):
        arrived = yield from drive_near(ctx, Place(target.x, target.y))
        if not arrived:
            ctx.search.dead_ends.append((target.x, target.y))
    elif target:
        arrived = yield from drive_near(ctx, Place(*target.pose[:2, 3].tolist()))
        if arrived:
            inquiry.superseded.add(target.number)
            view = yield from view_of(ctx, Place(*target.centre.tolist()))
            yield from _keep(ctx, inquiry, view)
    else:
        return
    if arrived:
        inquiry.unreachable = 0
    else:
        inquiry.unreachable += 1
        inquiry.history.append("The robot could not get there.")


def _look_closer(ctx: Context, inquiry: Inquiry, thing: Thing) -> Steps[None]:
    toward_it = partial(best_frontier, ctx, toward=np.array([thing.x, thing.y]))
    route = yield from route_to(ctx, goal_to_see(ctx, thing).choose_place, f"driving to the {thing}")
    if route and (yield from try_route(ctx, route)):
        yield from _sees(ctx, inquiry, thing)
    elif route is None and (yield from go_to_viewpoint(ctx, toward_it)):  # the map may hold no way there yet
        ctx.search.closer_looks[thing.id] -= 1
        yield from look_further(ctx)


def _check(ctx: Context, inquiry: Inquiry, thing: Thing) -> Steps[bool]:
    """From here if it is close, and else from beside it. Return False if the robot cannot get there."""
    if ctx.robot.pose.distance_to(thing.x, thing.y) < WORTH_A_GLANCE and (yield from _sees(ctx, inquiry, thing)):
        return True
    if ctx.memory.objects.latest(thing):
        place = yield from with_planner(ctx, partial(_place_to_see, ctx, thing))
        if place is None or not (yield from drive_near(ctx, Place(*place[:2].tolist()))):
            return False
        if (yield from _sees(ctx, inquiry, thing)):
            return True
        yield from with_memory(ctx, partial(ctx.memory.forget, thing), "recalling")
    ctx.memory.changed_at = ctx.now()
    ctx.search.began = len(ctx.memory.viewpoints)  # it may be anywhere now
    return True


def _place_to_see(ctx: Context, thing: Thing, planner: Planner) -> Array | None:
    """Where it was seen from, if that was close; else the first place with a clear line to it."""
    source = best_picture(thing, ctx.memory)
    before = source.pose[:2, 3] if source else None
    if before is not None and math.dist(before, thing.centre[:2]) < CLOSE:
        return before
    place = first_place_beside(planner, thing, LOOK_FROM)
    return before if place is None else place


def _sees(ctx: Context, inquiry: Inquiry, thing: Thing) -> Steps[bool]:
    since = ctx.now()
    view = yield from view_of(ctx, thing)
    reach = max(thing.size[:2]) / 2 + SAME_THING
    sighted = ctx.memory.objects.things(seen_since=since)
    if is_still_there(ctx, view, thing):
        sighted.append(thing)
    for seen in sighted:
        if seen.id == thing.id or (seen.label == thing.label and math.dist(seen.centre, thing.centre) < reach):
            inquiry.checked[seen.id] = inquiry.checked[thing.id] = yield from _keep(ctx, inquiry, view)
            return True
    return False


def _keep(ctx: Context, inquiry: Inquiry, view: View) -> Steps[Source]:
    now, voxels = ctx.now(), ctx.memory.voxels

    def keep() -> Source:
        voxels.numbered += 1
        inquiry.retaken.append(replace(Source.of(view), number=voxels.numbered, time=now))
        return inquiry.retaken[-1]

    return with_memory(ctx, keep, "looking again")
