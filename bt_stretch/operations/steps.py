"""Types and small steps that several families share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed, Unavailable
from bt_stretch.memory.lumps import lumps_in
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.navigation.company import stands
from bt_stretch.perception.masks import Mask
from bt_stretch.robot.kinematics import HIGHEST, LOWEST, Array, CameraName
from bt_stretch.robot.robot import LATE_LIDAR, SENSOR_WAIT_SECONDS
from bt_stretch.telemetry.events import Noticed, Warned
from bt_stretch.telemetry.reporting import report_map, report_view

T = TypeVar("T")
SETTLE_SECONDS = 60.0  # another branch may be moving the robot
SHAKY_PICTURE_AGE = 0.6  # seconds; the oldest picture that is used of a robot that will not come to rest
LOCATED_SECONDS = 1.5  # after which the pose is taken as it is
MOST_TAKES = 3  # of a picture that comes without depth or pose
Coordinate = Annotated[float, Field(ge=-1000, le=1000, description="metres")]


def joint_range(joint: str, unit: str) -> Any:
    return Field(ge=getattr(LOWEST, joint), le=getattr(HIGHEST, joint), description=unit)


@dataclass(frozen=True)
class Place:
    """A point in the map."""

    x: Coordinate
    y: Coordinate
    z: Coordinate = 0.0

    def __str__(self) -> str:
        return f"({self.x:.1f}, {self.y:.1f})"


def move(ctx: Context, message: str, **targets: float | None) -> Steps[None]:
    if "gripper" in targets and not ctx.robot.is_holding:
        ctx.memory.held = None
    with ctx.robot.move_joints(**targets) as motion:
        while not motion.done:
            yield message


def glance(ctx: Context, message: str, pan: float, tilt: float) -> Steps[None]:
    with ctx.robot.glance(pan, tilt) as motion:
        while not motion.done:
            yield message


def with_memory(ctx: Context, work: Callable[[], T], message: str, seconds: float = 0.0) -> Steps[T]:
    """Map or plan in the background, one job at a time."""

    def locked() -> T:
        with ctx.memory.lock:
            return work()

    return ctx.background(locked, seconds=seconds, message=message)


def hold_still(
    ctx: Context, message: str, *, at_most: float | None = None, full_size: bool = False, camera: CameraName = "head"
) -> Steps[None]:
    """Wait for a new frame taken at rest. After `at_most` seconds, any new frame will do."""
    robot, began = ctx.robot, ctx.unpaused_now()
    while not robot.is_still(full_size=full_size, camera=camera):
        waited, age = ctx.unpaused_now() - began, robot.picture_age(camera, full_size=full_size)
        if at_most and waited >= at_most and age <= SHAKY_PICTURE_AGE:
            return
        if min(waited, age) >= SENSOR_WAIT_SECONDS:
            raise frozen_camera(camera, age)
        if waited >= SETTLE_SECONDS:
            raise Failed("not_still", f"the camera gave no picture of a still robot in {SETTLE_SECONDS:g} s")
        yield message


def frozen_camera(camera: CameraName, age: float) -> Unavailable:
    return Unavailable(
        f"the {camera} camera is frozen: its picture has not changed for {age:.0f} s; "
        "check its cable, and restart the bridge on the robot"
    )


def be_located(ctx: Context, message: str) -> Steps[None]:
    """Give the lidar a moment to settle the pose. It fails with `lost` if the robot does not know where it is."""
    robot, bearings, deadline = ctx.robot, ctx.bearings, ctx.unpaused_now() + LOCATED_SECONDS

    def is_settling() -> bool:
        is_awaited = not bearings.is_lost and robot.scan_is_fresh and ctx.unpaused_now() < deadline
        return is_awaited and not bearings.is_up_to_date(robot)

    while bearings.is_searching or is_settling():
        yield message
    if bearings.is_lost:
        raise Failed("lost", "the robot has been moved, and does not know where it is")


def take_view(
    ctx: Context, message: str, camera: CameraName = "head", full_size: bool = False, report: bool = True
) -> Steps[View]:
    """A frame at rest. One without depth or pose is taken again, and returned, with a warning, only if all are so."""
    robot = ctx.robot
    for _ in range(MOST_TAKES):
        yield from hold_still(ctx, message, full_size=full_size, camera=camera)
        frame = robot.frame(camera, full_size=full_size)
        view = View(frame, robot.pose, robot.joints, robot.is_holding, robot.arm_error)
        if not (yield from ctx.background(partial(getattr, view, "problem"), message=message)):
            if report:
                report_view(ctx, camera, view)
            return view
    ctx.events.emit(Warned(f"the {camera} camera's picture {view.problem}; it is skipped, and the map is kept"))
    return view


def observe(ctx: Context, message: str, *, whole: bool = False, subject: Thing | None = None) -> Steps[View]:
    """Add what the head sees to memory. The detector is spent only on what is new to it, unless `whole` is set.
    `subject` is the thing that the head is pointed at."""
    view = yield from view_to_map(ctx, message)
    yield from remember(ctx, view, message, whole=whole, subject=subject)
    return view


def view_to_map(ctx: Context, message: str) -> Steps[View]:
    if not ctx.perception.has_loaded("detector"):  # a plug-in called us, so nobody knew that it would be needed
        yield from ctx.background(partial(ctx.perception.load, ["detector"]), message="loading the detector")
    yield from be_located(ctx, message)
    return (yield from take_view(ctx, message, full_size=True))


def remember(
    ctx: Context, view: View, message: str, *, whole: bool = False, subject: Thing | None = None
) -> Steps[None]:
    """The slow half of `observe`. The head may move on meanwhile."""
    perception, memory = ctx.perception, ctx.memory
    now, before, search = ctx.now(), memory.objects.things(), ctx.search
    if view.problem:
        return
    walkers = _walkers(ctx)

    def map_it() -> Mask | None:
        memory.occupancy.add_view(view, walkers)
        lumps = list(lumps_in(view))
        search.lumps.add(lumps)
        memory.lumps.add(lumps)
        return search.attention.study(view)

    new = yield from with_memory(ctx, map_it, message)
    if subject:
        search.looked_from[subject.id].append((view.pose.x, view.pose.y))
    is_worth_it = whole or new is not None

    def name_things() -> None:
        detections = perception.detect(view.frame, None if whole else new) if is_worth_it else []
        memory.add_detections(view, detections, perception, now, subject)

    yield from with_memory(ctx, name_things, message, perception.detector.seconds if is_worth_it else 0.0)
    if memory.objects.things() != before:
        ctx.events.emit(Noticed(memory.objects.things()))


def map_scan(ctx: Context, message: str) -> Steps[None]:
    began = ctx.unpaused_now()
    while not ctx.robot.scan_is_of_now:
        waited = ctx.unpaused_now() - began
        if waited >= SENSOR_WAIT_SECONDS and not ctx.robot.scan_is_fresh:
            raise Unavailable(LATE_LIDAR)
        if waited >= SETTLE_SECONDS:
            raise Failed("not_still", f"the lidar gave no scan of a still robot in {SETTLE_SECONDS:g} s")
        yield message
    yield from be_located(ctx, message)
    memory, bearings = ctx.memory, ctx.bearings
    pose, scan, walkers = ctx.robot.pose, ctx.robot.scan(), _walkers(ctx)
    trail, walls = bearings.take_trail(), memory.scan_map.walls.points[:, :2]
    departed = [thing for thing in memory.objects.things() if has_left(ctx, thing)]

    def map_it() -> None:
        memory.occupancy.add_scan(pose, scan, walkers)
        vacated = np.vstack([trail, *((person.x, person.y) for person in departed)])
        memory.occupancy.erase_people(vacated, walls)
        for person in departed:
            memory.forget(person)

    yield from with_memory(ctx, map_it, message)
    if departed:
        ctx.events.emit(Noticed(memory.objects.things()))
    report_map(ctx)


def has_left(ctx: Context, thing: Thing) -> bool:
    """Whether this is someone who stood where the lidar now finds no legs."""
    return stands(thing) and ctx.bearings.sees_nothing_at(thing.x, thing.y)


def _walkers(ctx: Context) -> Array:
    return np.reshape([track.place_at(ctx.now()) for track in ctx.bearings.tracks.walkers], (-1, 2))
