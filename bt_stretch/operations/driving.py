"""Moving the base."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.reaching import heading_for
from bt_stretch.memory.objects import Thing
from bt_stretch.memory.view import View
from bt_stretch.navigation.follower import Follower
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import best_of, close_leads, frontier_leads, gap_to, place_beside
from bt_stretch.operations.arm import stow_if_out
from bt_stretch.operations.looking import SWEEP_TILTS, look_around, view_of
from bt_stretch.operations.steps import Place, map_scan, move, observe, with_memory
from bt_stretch.robot.kinematics import TURN_RADIUS, Array, Pose, wrap
from bt_stretch.telemetry.events import Routed

T = TypeVar("T")
Goal = Callable[[Planner], Array | None]

PLANNING_SECONDS = 0.2
ARRIVED = 0.1
REPLANS = 6
DETOURS = 25  # looks around on the way to a goal that the map does not reach yet
_VISIT = [{"say": "I will go to the fridge."}, {"find": {"target": "fridge", "into": "it"}}, {"go_to": "$it"}]


@behaviour(needs="arm_stowed", brings=(), llm={"examples": {"Go over to the fridge": _VISIT}})
def go_to(
    ctx: Context,
    target: Thing | Place,
    facing: Literal["arm", "front"] = "arm",
    distance: Annotated[float, Field(ge=0.45, le=3, description="metres")] = 0.8,
) -> Steps[None]:
    """Drive to `distance` from a thing, turn the arm side or the front to it, and check that it is still there.
    A place is driven onto instead."""
    if isinstance(target, Place):
        yield from _travel(ctx, partial(_at, place=target), target)
        return
    for _ in range(3):  # from close by, the thing may turn out larger, or to have moved
        thing = target
        yield from _travel(ctx, partial(place_beside, thing=thing, distance=distance), thing)
        bearing = ctx.robot.pose.bearing_to(thing.x, thing.y) + (math.pi / 2 if facing == "arm" else 0.0)
        yield from _turn(ctx, wrap(bearing - ctx.robot.pose.heading), f"turning to {thing}")
        target = yield from _see_again(ctx, thing)
        pose = ctx.robot.pose
        aimed = abs(wrap(pose.bearing_to(target.x, target.y) - pose.bearing_to(thing.x, thing.y))) < 0.15
        if aimed and -0.1 < gap_to(target, np.array(pose[:2])) - distance < 0.3:
            return
    raise Failed("target_moved", f"{target} does not stay in one place")


@behaviour(needs="arm_stowed", brings=(), llm=True)
def go_home(ctx: Context) -> Steps[None]:
    """Drive back to where the run began, or within 0.4 m if there is no room to turn there, and face as it did."""
    home = ctx.memory.home
    place = Place(home.x, home.y)
    if ctx.robot.pose.distance_to(home.x, home.y) > 0.05:
        yield from _travel(ctx, lambda planner: _at(planner, place, within=0.4), place)
    yield from _turn(ctx, wrap(home.heading - ctx.robot.pose.heading), "turning")


@behaviour(needs="arm_stowed", brings=(), llm=True)
def turn(ctx: Context, angle: Annotated[float, Field(ge=-6.3, le=6.3, description="radians")]) -> Steps[None]:
    """Turn on the spot, to within 0.03 rad; a positive angle is to the left."""
    return _turn(ctx, angle, "turning")


@behaviour(needs="arm_stowed", brings=())
def rotate_in_place(ctx: Context) -> Steps[None]:
    """Look around by turning the base through a full circle, and map what the head sees."""
    start, tilts = ctx.robot.pose.heading, list(SWEEP_TILTS)
    for heading in np.linspace(start, start + math.tau, 10)[1:]:
        for tilt in tilts:
            yield from move(ctx, "looking around", head_pan=0.0, head_tilt=tilt)
            yield from observe(ctx, "looking around")
        tilts.reverse()
        yield from _turn(ctx, wrap(heading - ctx.robot.pose.heading), "looking around")
    yield from map_scan(ctx, "looking around")
    ctx.memory.note_look(ctx.robot.pose, ctx.now())


@behaviour(needs="arm_stowed", brings=(), llm=True)
def go_to_frontier(ctx: Context) -> Steps[None]:
    """Drive to where the robot expects to see most that is new. It stays put if there is no such place."""
    if ctx.memory.viewpoints:  # else everything is new from here
        yield from _to_viewpoint(ctx, partial(_frontier, ctx))


@behaviour(brings=())
def fully_explored(ctx: Context) -> Steps[None]:
    """Succeed if no place that the robot can reach would show anything new."""
    if not ctx.memory.viewpoints or (yield from with_planner(ctx, lambda planner: _frontier(ctx, planner))) is not None:
        raise Failed("unexplored", "there is more to see")


@behaviour(needs="arm_stowed", brings=())
def go_to_unsearched(ctx: Context) -> Steps[None]:
    """As `go_to_frontier`; with no frontier left, to what has not been seen from close by since `begin_search`."""
    if ctx.memory.viewpoints:
        yield from _to_viewpoint(ctx, partial(_unsearched, ctx))


@behaviour(brings=())
def fully_searched(ctx: Context) -> Steps[None]:
    """Succeed if the home is explored, and all that the robot can get near has been seen since `begin_search`."""
    if not ctx.memory.viewpoints or (yield from with_planner(ctx, partial(_unsearched, ctx))) is not None:
        raise Failed("unsearched", "there is more to search")


@behaviour
def odometer(ctx: Context) -> float:
    """The metres that the robot has driven so far."""
    return ctx.robot.odometer


@behaviour
def driven_under(ctx: Context, metres: Annotated[float, Field(gt=0)], since: float = 0.0) -> None:
    """Succeed if the robot has driven less than this since the `odometer` read `since`. For a guard."""
    if ctx.robot.odometer - since >= metres:
        raise Failed("too_far", f"the robot has driven its limit of {metres:g} m")


def stand_at(ctx: Context, choose: Callable[[Planner], tuple[Pose, Array] | None], target: Thing) -> Steps[Array]:
    """Drive to the chosen stance, and turn the arm to its point, which is returned."""
    chosen: list[Array] = []

    def goal(planner: Planner) -> Array | None:
        stance = choose(planner)
        if stance is None:
            return None
        chosen.append(stance[1])
        return np.array(stance[0][:2])

    yield from _travel(ctx, goal, target, detours=6)
    pose = ctx.robot.pose
    yield from _turn(ctx, wrap(heading_for(pose, chosen[-1]) - pose.heading), f"turning to {target}")
    return chosen[-1]


def drive_near(ctx: Context, place: Place) -> Steps[bool]:
    """By the map as it is. Return False if that holds no way there, or the way is blocked."""
    try:
        return (yield from _drive(ctx, partial(_at, place=place, within=0.4), f"driving to {place}"))
    except Failed as failure:
        if failure.reason not in ("blocked", "off_course"):
            raise
        return False


def _frontier(ctx: Context, planner: Planner, toward: Array | None = None) -> Array | None:
    if not len(planner.places()[0]):
        raise Failed("boxed_in", "the robot has no room to turn or to drive")
    return best_of(frontier_leads(planner, ctx.memory), toward)


def _unsearched(ctx: Context, planner: Planner) -> Array | None:
    place = _frontier(ctx, planner)
    return best_of(close_leads(planner, ctx.memory)) if place is None else place


def with_planner(ctx: Context, use: Callable[[Planner], T]) -> Steps[T]:
    pose = ctx.robot.pose
    return with_memory(ctx, lambda: use(Planner(ctx.memory.occupancy, pose)), "planning", PLANNING_SECONDS)


def _at(planner: Planner, place: Place, within: float = 0.1) -> Array | None:
    goal = np.array([place.x, place.y])
    if np.isfinite(planner.cost[planner.grid.cells(goal)]):
        return goal
    places, _ = planner.places()
    gaps = np.hypot(*(places - goal).T)
    return places[gaps.argmin()] if gaps.min(initial=np.inf) <= within else None


def _travel(ctx: Context, goal: Goal, target: Thing | Place, detours: int = DETOURS) -> Steps[None]:
    """Drive to the goal, looking around on the way for as long as the map does not reach it."""
    if not ctx.memory.viewpoints:
        yield from look_around(ctx)
    for _ in range(detours):
        if (yield from _drive(ctx, goal, f"driving to {target}")):
            return
        moved = yield from _to_viewpoint(ctx, partial(_frontier, ctx, toward=np.array([target.x, target.y])))
        if not moved and ctx.robot.pose.distance_to(*ctx.memory.viewpoints[-1][:2]) < 0.1:
            break
        yield from look_around(ctx)
        if isinstance(target, Thing) and not any(t.label == target.label for t in ctx.memory.objects.things()):
            raise Failed("target_lost", f"{target} is no longer where it was seen")
    raise Failed("no_path", f"there is no way to {target}")


def _to_viewpoint(ctx: Context, viewpoint: Goal) -> Steps[bool]:
    chosen: list[Array] = []

    def goal(planner: Planner) -> Array | None:
        place = viewpoint(planner)
        chosen.extend([] if place is None else [place])
        return place

    try:
        return (yield from _drive(ctx, goal, "exploring"))
    except Failed as failure:
        if failure.reason != "blocked" or not chosen:
            raise
        ctx.memory.dead_ends.append((chosen[-1][0], chosen[-1][1]))
        return True


def _drive(ctx: Context, goal: Goal, message: str) -> Steps[bool]:
    """Return False if the map holds no way there. After a block, look at what is there and plan again."""
    yield from stow_if_out(ctx)
    with ctx.robot.drive() as drive:
        for attempt in range(REPLANS):
            yield from map_scan(ctx, message)
            legs = yield from with_planner(
                ctx, lambda planner: None if (to := goal(planner)) is None else planner.route(to)
            )
            if legs is None:
                return False
            if legs:
                ctx.events.emit(Routed([ctx.robot.pose[:2], *((leg.x, leg.y) for leg in legs)]))
            try:
                yield from Follower(ctx.robot, drive).follow(legs, message)
                if legs and (miss := ctx.robot.pose.distance_to(legs[-1].x, legs[-1].y)) > ARRIVED:
                    raise Failed("off_course", f"the robot stopped {miss:.2f} m from its goal")
                return True
            except Failed as failure:
                if failure.reason not in ("blocked", "off_course") or attempt == REPLANS - 1:
                    raise
            yield from _look_ahead(ctx)
    return False


def _look_ahead(ctx: Context) -> Steps[None]:
    for pan, tilt in ((0.6, -0.9), (-0.6, -0.9), (0.0, -0.35), (0.0, -0.9)):
        yield from move(ctx, "looking at what is in the way", head_pan=pan, head_tilt=tilt)
        yield from observe(ctx, "looking at what is in the way")


def _turn(ctx: Context, angle: float, message: str) -> Steps[None]:
    if abs(angle) < 0.03:
        return
    yield from stow_if_out(ctx)
    here = ctx.robot.pose[:2]

    def nearest() -> float:
        return float(np.hypot(*(ctx.memory.occupancy.obstacles[:, :2] - here).T).min(initial=np.inf))

    if (yield from with_memory(ctx, nearest, message)) < TURN_RADIUS:  # the lidar misses table tops
        raise Failed("blocked", "something is too close to turn")
    with ctx.robot.drive() as drive:
        yield from Follower(ctx.robot, drive).turn(angle, message)


def _see_again(ctx: Context, thing: Thing) -> Steps[Thing]:
    since = ctx.now()
    for _ in range(3):
        view = yield from view_of(ctx, thing)
        seen = [other for other in ctx.memory.objects.things(seen_since=since) if other.label == thing.label]
        if seen:
            return min(seen, key=lambda other: math.hypot(other.x - thing.x, other.y - thing.y))
        if ctx.perception.detector.pretrained:
            if is_still_there(ctx, view, thing):
                return ctx.memory.objects.latest(thing) or thing
            break
    raise Failed("target_lost", f"{thing} is no longer where it was seen")


def is_still_there(ctx: Context, view: View, thing: Thing) -> bool:
    """By depth alone: a pretrained detector may not know a thing from another side, or a person from their middle."""
    points = ctx.memory.objects.points_of(thing)
    return len(view.confirms(points)) >= max(min(10, 1 + len(points) // 2), len(points) // 10)
