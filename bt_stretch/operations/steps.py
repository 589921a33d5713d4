"""Types and small steps that several families share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed, Unavailable
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.perception.masks import Mask
from bt_stretch.robot.kinematics import HIGHEST, LOWEST, CameraName
from bt_stretch.robot.robot import LATE_LIDAR, SENSOR_WAIT_SECONDS
from bt_stretch.telemetry.events import Noticed, Warned
from bt_stretch.telemetry.reporting import report_map, report_view

T = TypeVar("T")
SETTLE_SECONDS = 60.0  # another branch may be moving the robot
SHAKY_PICTURE_AGE = 0.6  # seconds; the oldest picture that is used of a robot that will not come to rest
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
    robot, began = ctx.robot, ctx.now()
    while not robot.is_still(full_size=full_size, camera=camera):
        waited, age = ctx.now() - began, robot.picture_age(camera, full_size=full_size)
        if at_most and waited >= at_most and age <= SHAKY_PICTURE_AGE:
            return
        if min(waited, age) >= SENSOR_WAIT_SECONDS:
            raise Unavailable(
                f"the {camera} camera is frozen: its picture has not changed for {age:.0f} s; "
                "check its cable, and restart the bridge on the robot"
            )
        if waited >= SETTLE_SECONDS:
            raise Failed("not_still", f"the camera gave no picture of a still robot in {SETTLE_SECONDS:g} s")
        yield message


def take_view(
    ctx: Context, message: str, camera: CameraName = "head", full_size: bool = False, report: bool = True
) -> Steps[View]:
    """A frame at rest. One without depth or pose is taken again, and returned, with a warning, only if all are so."""
    robot = ctx.robot
    for _ in range(3):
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
    perception, memory = ctx.perception, ctx.memory
    if not perception.has_loaded("detector"):  # a plug-in called us, so nobody knew that it would be needed
        yield from ctx.background(partial(perception.load, ["detector"]), message="loading the detector")
    now, before, search = ctx.now(), memory.objects.things(), ctx.search
    view = yield from take_view(ctx, message, full_size=True)
    if view.problem:
        return view

    def map_it() -> Mask | None:
        memory.occupancy.add_view(view)
        search.lumps.add_view(view)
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
    return view


def map_scan(ctx: Context, message: str) -> Steps[None]:
    began = ctx.now()
    while not ctx.robot.scan_is_of_now:
        waited = ctx.now() - began
        if waited >= SENSOR_WAIT_SECONDS and not ctx.robot.scan_is_fresh:
            raise Unavailable(LATE_LIDAR)
        if waited >= SETTLE_SECONDS:
            raise Failed("not_still", f"the lidar gave no scan of a still robot in {SETTLE_SECONDS:g} s")
        yield message
    pose, scan = ctx.robot.pose, ctx.robot.scan()
    yield from with_memory(ctx, lambda: ctx.memory.occupancy.add_scan(pose, scan), message)
    report_map(ctx)
