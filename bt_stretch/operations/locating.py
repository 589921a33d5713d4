"""Knowing where the robot is in its map: on every tick, and again after it has been carried or started elsewhere."""

import contextlib
from functools import partial

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Unavailable
from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ScanMap
from bt_stretch.navigation.matching import fit_of
from bt_stretch.navigation.relocalising import Relocaliser
from bt_stretch.robot.kinematics import Pose
from bt_stretch.robot.poses import is_within
from bt_stretch.telemetry.events import Warned

SEARCH_SECONDS = 1.0  # that the simulator's clock allows for a search of the whole map
SAME_POSE = (0.3, 0.2)  # metres and radians
MUCH_BETTER = 0.15  # the agreement by which another pose must beat the present one


def keep_bearings(ctx: Context) -> Steps[None]:
    """A chore: it takes a step before each tick, for as long as the robot is connected."""
    while True:
        bearings = ctx.bearings
        if not bearings.is_lost and bearings.is_due(ctx.robot):
            with contextlib.suppress(Unavailable):  # whoever needs the lidar is told that it is unusable
                bearings.update(ctx.robot, ctx.memory.scan_map)
                if bearings.is_in_doubt and (bearings.is_lost or not bearings.is_slipping):
                    yield from _look_elsewhere(ctx)
        yield None


def _look_elsewhere(ctx: Context) -> Steps[None]:
    """The scan fits badly. If it fits well in one other place, the robot has been carried. If not, and it still fits
    in part, then the home has changed."""
    bearings, robot, scan_map = ctx.bearings, ctx.robot, ctx.memory.scan_map
    sweep = robot.sweep()
    scan, believed = Scan(sweep.returns), robot.in_map(sweep.reckoned)
    bearings.is_searching = True
    try:
        found = yield from ctx.background(partial(_better_pose, scan_map, scan, believed), seconds=SEARCH_SECONDS)
    finally:
        bearings.is_searching = False
    if found:
        bearings.find(robot, sweep.reckoned, found)
        ctx.events.emit(Warned(f"the robot has been moved, and has found itself at ({found.x:.1f}, {found.y:.1f})"))
    elif bearings.is_lost:
        ctx.events.emit(Warned("the robot has been moved, and cannot tell from here where it is"))
    else:
        bearings.accept_change(scan_map, scan, believed)


def _better_pose(scan_map: ScanMap, scan: Scan, believed: Pose) -> Pose | None:
    relocaliser = Relocaliser(scan_map)
    relocaliser.add(scan, Pose())
    pose = relocaliser.pose
    if pose is None or is_within(pose, believed, *SAME_POSE):
        return None
    gain = relocaliser.candidates[0].fit.agreement - fit_of(scan_map, scan, believed).agreement
    return pose if gain >= MUCH_BETTER else None
