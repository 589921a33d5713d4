"""Knowing where the robot is in its map: on every tick, and again after it has been carried or started elsewhere."""

import contextlib
import itertools
from collections.abc import Iterator
from functools import partial

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Unavailable
from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ScanMap
from bt_stretch.navigation.matching import fit_of
from bt_stretch.navigation.relocalising import Relocaliser
from bt_stretch.robot.kinematics import Pose
from bt_stretch.telemetry.events import Warned

SEARCH_SECONDS = 1.0  # that the simulator's clock allows for a search of the whole map
MUCH_BETTER = 0.15  # the agreement by which another pose must beat the present one


def keep_bearings(ctx: Context) -> Iterator[object]:
    """A chore: it takes a step before each tick. Each round is a generator of its own, so an error ends only that."""
    return itertools.chain.from_iterable(map(_one_round, itertools.repeat(ctx)))


def _one_round(ctx: Context) -> Steps[None]:
    bearings = ctx.bearings
    if bearings.is_lost or not ctx.robot.scan_is_fresh:
        bearings.latest = None
    elif bearings.is_due(ctx.robot):
        with contextlib.suppress(Unavailable):  # whoever needs the lidar is told that it is unusable
            bearings.update(ctx.robot, ctx.memory.scan_map)
            if bearings.is_in_doubt and (bearings.is_lost or not bearings.is_slipping):
                yield from _look_elsewhere(ctx)
    yield None


def _look_elsewhere(ctx: Context) -> Steps[None]:
    """The scan fits badly. If it fits much better elsewhere, the robot has been carried. If not, and it still fits in
    part, then the home has changed."""
    bearings, robot, scan_map = ctx.bearings, ctx.robot, ctx.memory.scan_map
    sweep = robot.sweep()
    scan, believed = Scan(sweep.returns), robot.in_map(sweep.reckoned)
    with bearings.searching():
        search = yield from ctx.background(partial(_search, scan_map, scan), seconds=SEARCH_SECONDS)
    agreement = fit_of(scan_map, scan, believed).agreement
    was_carried = any(rival.fits and rival.fit.agreement >= agreement + MUCH_BETTER for rival in search.candidates)
    if was_carried and (found := search.pose):
        bearings.find(robot, sweep.reckoned, found)
        ctx.events.emit(Warned(f"the robot has been moved, and has found itself at ({found.x:.1f}, {found.y:.1f})"))
    elif was_carried or bearings.is_lost:
        bearings.is_lost = True
        ctx.events.emit(Warned("the robot has been moved, and cannot tell from here where it is"))
    else:
        bearings.accept_change(scan_map, scan, believed)


def _search(scan_map: ScanMap, scan: Scan) -> Relocaliser:
    relocaliser = Relocaliser(scan_map)
    relocaliser.add(scan, Pose())
    return relocaliser
