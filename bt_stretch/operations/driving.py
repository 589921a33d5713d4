"""Moving the base: one turn, one straight line or one planned route."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.ports import Seconds
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.navigation.company import is_just_ahead, people_about, standing_places
from bt_stretch.navigation.follower import Follower
from bt_stretch.navigation.planner import Leg, Planner
from bt_stretch.operations.arm import stow_if_out
from bt_stretch.operations.basics import say
from bt_stretch.operations.looking import SWEEP_TILTS
from bt_stretch.operations.relocating import regain_bearings
from bt_stretch.operations.steps import glance, map_scan, move, observe, with_memory
from bt_stretch.operations.watching import DrivingWatch
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, TURN_RADIUS, Array, wrap
from bt_stretch.telemetry.events import Routed

T = TypeVar("T")
Destination = Callable[[Planner], Array | None]

PLANNING_SECONDS = 0.2  # that the simulator's clock allows for one plan
ARRIVED = 0.1  # metres from a route's end
SMALLEST_TURN = 0.03  # radians
ROTATION_STOPS = 9  # at which the head's 42° of view overlap
GLANCES_AHEAD = ((0.6, -0.9), (-0.6, -0.9), (0.0, -0.35), (0.0, -0.9))  # pans and tilts that cover the way
EXCUSE_ME = "Excuse me, may I get past?"
PATIENCE = 8.0  # seconds for which it then waits
INTERRUPTIONS = ("blocked", "off_course")  # the failures after which another plan may do better


class Route:
    """Straight legs, joined by turns on the spot."""

    def __init__(
        self, legs: list[Leg], message: str, *, turns_after: bool = True, is_past_people: bool = False
    ) -> None:
        self.legs, self.message, self.turns_after = legs, message, turns_after
        self.is_past_people = is_past_people  # it is open only if someone steps aside

    def __str__(self) -> str:
        return f"a route of {len(self.legs)} legs"


@behaviour(needs="arm_stowed", brings=(), llm=True)
def turn(ctx: Context, angle: Annotated[float, Field(ge=-6.3, le=6.3, description="radians")]) -> Steps[None]:
    """Turn on the spot, to within 0.03 rad; a positive angle is to the left."""
    return turn_by(ctx, angle, "turning")


@behaviour(needs="arm_stowed", brings=(), llm=True)
def drive(ctx: Context, distance: Annotated[float, Field(ge=-2, le=2, description="metres")]) -> Steps[None]:
    """Drive straight; a negative distance backs up. It refuses to hit what the map holds, and brakes for what the
    lidar or the head camera finds. Unlike a planned route, it may cross floor that is not in the map."""
    start = ctx.robot.pose
    nearest, furthest = (BASE_FRONT, BASE_FRONT + distance) if distance > 0 else (BASE_BACK + distance, BASE_BACK)

    def is_blocked() -> bool:
        ahead, aside = start.to_base(ctx.memory.occupancy.obstacles[:, :2]).T
        return bool(((ahead > nearest) & (ahead < furthest) & (np.abs(aside) < BASE_HALF_WIDTH)).any())

    if (yield from with_memory(ctx, is_blocked, "driving")):
        raise Failed("blocked", "something that the robot has seen is in the way")
    x, y = start.to_world(np.array([distance, 0.0])).tolist()
    yield from follow_route(ctx, Route([Leg(x, y, reverse=distance < 0)], "driving", turns_after=False))


@behaviour(needs="arm_stowed", brings=())
def follow_route(ctx: Context, route: Route) -> Steps[None]:
    """Drive a route from `plan_route`. It fails, at rest, with `blocked` or `off_course`."""
    if not route.legs:
        return
    yield from stow_if_out(ctx)
    ctx.events.emit(Routed([ctx.robot.pose[:2], *((leg.x, leg.y) for leg in route.legs)]))
    with ctx.robot.drive() as base:
        follower = Follower(ctx.robot, base, DrivingWatch(ctx))
        yield from follower.follow(route.legs, route.message, turns_after=route.turns_after)
    miss = ctx.robot.pose.distance_to(route.legs[-1].x, route.legs[-1].y)
    if miss > ARRIVED:
        raise Failed("off_course", f"the robot stopped {miss:.2f} m from its goal")


@uses("detector")
@behaviour(brings=())
def look_ahead(ctx: Context) -> Steps[None]:
    """Map what is just in front of the base, such as whatever blocked a route."""
    yield from regain_bearings(ctx)
    for pan, tilt in GLANCES_AHEAD:
        yield from glance(ctx, "looking at what is in the way", pan, tilt)
        yield from observe(ctx, "looking at what is in the way")


@behaviour
def held_up_by_person(ctx: Context, route: Route) -> None:
    """Succeed if someone stands just ahead, and there was no way round them when the route was planned."""
    if not route.is_past_people or _whoever_blocks(ctx) is None:
        raise Failed("not_needed", "nobody has to step aside")


@behaviour(brings=())
def wait_for_way(ctx: Context, seconds: Seconds = PATIENCE) -> Steps[None]:
    """Wait until nobody stands just ahead, or the time is up. Someone who stays three times is no longer asked."""
    deadline = ctx.unpaused_now() + seconds
    while (place := _whoever_blocks(ctx)) is not None:
        if ctx.unpaused_now() >= deadline:
            ctx.search.kept_waiting.append((place[0], place[1]))
            return
        yield "waiting to get past"


@uses("detector")
@behaviour(needs="arm_stowed", brings=())
def rotate_in_place(ctx: Context) -> Steps[None]:
    """Look around by turning the base through a full circle, and map what the head sees."""
    start, tilts = ctx.robot.pose.heading, list(SWEEP_TILTS)
    for heading in np.linspace(start, start + math.tau, ROTATION_STOPS + 1)[1:]:
        for tilt in tilts:
            yield from move(ctx, "looking around", head_pan=0.0, head_tilt=tilt)
            yield from observe(ctx, "looking around")
        tilts.reverse()
        yield from turn_by(ctx, wrap(heading - ctx.robot.pose.heading), "looking around")
    yield from map_scan(ctx, "looking around")
    ctx.memory.note_look(ctx.robot.pose, ctx.now())


@behaviour
def odometer(ctx: Context) -> float:
    """The metres that the robot has driven so far."""
    return ctx.robot.odometer


@behaviour
def driven_under(ctx: Context, metres: Annotated[float, Field(gt=0)], since: float = 0.0) -> None:
    """Succeed if the robot has driven less than this since the `odometer` read `since`. For a guard."""
    if ctx.robot.odometer - since >= metres:
        raise Failed("too_far", f"the robot has driven its limit of {metres:g} m")


def with_planner(ctx: Context, use: Callable[[Planner], T]) -> Steps[T]:
    pose = ctx.robot.pose
    return with_memory(ctx, lambda: use(Planner(ctx.memory.occupancy, pose)), "planning", PLANNING_SECONDS)


def require_room_to_move(planner: Planner) -> None:
    if planner.is_boxed_in:
        raise Failed("boxed_in", "the robot has no room to turn or to drive")


def by_any_way(ctx: Context, find: Callable[[Planner], T | None]) -> Steps[T | None]:
    """With room to spare if that finds anything; else through tight places; else past people who might step aside."""
    yield from regain_bearings(ctx)
    pose, occupancy = ctx.robot.pose, ctx.memory.occupancy
    pausing = [track.place for track in ctx.bearings.tracks.walkers if not track.is_moving]
    standing = standing_places(ctx.memory.objects)
    may_move = np.reshape([place for place in pausing + standing if ctx.search.may_step_aside(place)], (-1, 2))

    def planners() -> Iterator[Planner]:
        as_it_is = occupancy.with_people(np.reshape(pausing + standing, (-1, 2)))
        yield Planner(as_it_is, pose)
        yield Planner(as_it_is, pose, tight=True)
        if len(may_move):
            yield Planner(as_it_is.without_people(may_move), pose, tight=True, is_past_people=True)

    def plan() -> T | None:
        for planner in planners():
            if not planner.is_boxed_in and (found := find(planner)) is not None:
                return found
        return find(planner) if planner.is_boxed_in else None  # which may fail with `boxed_in`

    return (yield from with_memory(ctx, plan, "planning", PLANNING_SECONDS))


def route_to(ctx: Context, destination: Destination, message: str) -> Steps[Route | None]:
    """By the map, with a fresh scan in it. None if it holds no way there."""

    def plan(planner: Planner) -> Route | None:
        place = destination(planner)
        legs = None if place is None else planner.route(place)
        return None if legs is None else Route(legs, message, is_past_people=planner.is_past_people)

    yield from stow_if_out(ctx)
    yield from regain_bearings(ctx)
    yield from map_scan(ctx, message)
    return (yield from by_any_way(ctx, plan))


def _whoever_blocks(ctx: Context) -> Array | None:
    people = people_about(ctx.bearings, ctx.memory.objects, ctx.now())
    ahead = (someone for someone in people if is_just_ahead(someone, ctx.robot.pose))
    return next((someone.place for someone in ahead), None)


def try_route(ctx: Context, route: Route) -> Steps[bool]:
    """Return whether it arrived. If not, it has mapped what is in the way, so that the next plan is better."""
    try:
        yield from follow_route(ctx, route)
    except Failed as failure:
        if failure.reason not in INTERRUPTIONS:
            raise
        if route.is_past_people and _whoever_blocks(ctx) is not None:
            yield from say(ctx, EXCUSE_ME)
            yield from wait_for_way(ctx)
        else:
            yield from look_ahead(ctx)
        return False
    return True


def turn_by(ctx: Context, angle: float, message: str) -> Steps[None]:
    if abs(angle) < SMALLEST_TURN:
        return
    yield from stow_if_out(ctx)
    here = ctx.robot.pose[:2]

    def nearest() -> float:
        return float(np.hypot(*(ctx.memory.occupancy.obstacles[:, :2] - here).T).min(initial=np.inf))

    if (yield from with_memory(ctx, nearest, message)) < TURN_RADIUS:  # the lidar misses table tops
        raise Failed("blocked", "something is too close to turn")
    with ctx.robot.drive() as base:
        yield from Follower(ctx.robot, base, DrivingWatch(ctx)).turn(angle, message)
