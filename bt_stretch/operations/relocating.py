"""A lost robot moves a little, by what it can see now, until only one place in its map fits."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.map_file import disagreement
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.scan import Scan
from bt_stretch.navigation.bearings import Bearings
from bt_stretch.navigation.follower import Follower
from bt_stretch.navigation.planner import Leg, Planner
from bt_stretch.navigation.relocalising import Relocaliser
from bt_stretch.operations.arm import stow_if_out
from bt_stretch.operations.locating import SEARCH_SECONDS, keep_bearings
from bt_stretch.operations.looking import sweep_directions
from bt_stretch.operations.steps import glance, map_scan, take_view, with_memory
from bt_stretch.operations.watching import DrivingWatch
from bt_stretch.robot.kinematics import Pose

MESSAGE = "finding its bearings"
MOST_MOVES = 4
SHORTEST_MOVE, LONGEST_MOVE = 0.5, 4.0  # metres from every earlier look; and of driving, with its tolls


def regain_bearings(ctx: Context) -> Steps[None]:
    """It does nothing unless the robot is lost, and fails with `lost` if it stays so."""
    while ctx.bearings.is_searching:
        yield MESSAGE
    if not ctx.bearings.is_lost:
        return
    # It maps afresh meanwhile, so that it neither drives by the old map nor spoils it. Other branches wait.
    fresh = replace(ctx, memory=Memory(ctx.robot.pose, held=ctx.memory.held), bearings=Bearings())
    chore = keep_bearings(fresh)
    with ctx.bearings.searching(), closing(_search(fresh, ctx.memory, ctx.bearings)) as steps:
        for message in steps:
            yield message
            next(chore)


def _search(ctx: Context, memory: Memory, bearings: Bearings) -> Steps[None]:
    relocaliser = yield from ctx.background(partial(Relocaliser, memory.scan_map), message=MESSAGE)
    looks: list[Pose] = []
    while True:
        yield from map_scan(ctx, MESSAGE)
        sweep = ctx.robot.sweep()
        looks.append(ctx.robot.pose)
        add = partial(relocaliser.add, Scan(sweep.returns), sweep.reckoned)
        yield from ctx.background(add, seconds=SEARCH_SECONDS, message=MESSAGE)
        is_over = relocaliser.pose or relocaliser.is_hopeless or len(looks) > MOST_MOVES
        if not is_over and memory.places.keep_out:
            raise Failed("lost", "the robot cannot tell where it is, and will not move, lest it enter a keep-out zone")
        if is_over or not (yield from _move_on(ctx, looks)):
            break
    if relocaliser.pose is None:
        raise Failed("lost", f"the robot cannot tell where it is, since {relocaliser.problem}")
    ctx.bearings.is_lost = True  # so that the fresh map no longer corrects the pose
    ctx.robot.correct(sweep.reckoned, relocaliser.pose)
    view = yield from take_view(ctx, MESSAGE, report=False)
    if cause := (yield from with_memory(ctx, partial(disagreement, memory, view), MESSAGE)):
        raise Failed("lost", f"the robot cannot tell where it is, since {cause}")
    bearings.find(ctx.robot, sweep.reckoned, relocaliser.pose)


def _move_on(ctx: Context, looks: list[Pose]) -> Steps[bool]:
    """Return whether there was anywhere to go."""
    yield from stow_if_out(ctx)
    for pan, tilt in sweep_directions():
        yield from glance(ctx, MESSAGE, pan, tilt)
        view = yield from take_view(ctx, MESSAGE, report=False)
        yield from with_memory(ctx, partial(ctx.memory.occupancy.add_view, view), MESSAGE)
    legs = yield from with_memory(ctx, partial(_route_away, ctx.memory, ctx.robot.pose, looks), MESSAGE)
    if not legs:
        return False
    try:
        with ctx.robot.drive() as base:
            yield from Follower(ctx.robot, base, DrivingWatch(ctx)).follow(legs, MESSAGE)
    except Failed as failure:
        if failure.reason != "blocked":  # wherever it got to is a new place to look from
            raise
    return True


def _route_away(memory: Memory, pose: Pose, looks: list[Pose]) -> list[Leg] | None:
    planner = Planner(memory.occupancy, pose)
    places, costs = planner.places()
    places = places[costs < LONGEST_MOVE]
    from_looks = np.min([np.hypot(*(places - look[:2]).T) for look in looks], axis=0)
    return planner.route(places[from_looks.argmax()]) if from_looks.max(initial=0.0) >= SHORTEST_MOVE else None
