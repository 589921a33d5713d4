"""Types and small steps that several families share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed, Unavailable
from bt_stretch.memory.view import View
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


def observe(ctx: Context, message: str) -> Steps[View]:
    """Add what the head sees to memory. The stand-in detector gets two frames, and more if in doubt."""
    if not ctx.perception.has_loaded("detector"):  # a plug-in called us, so nobody knew that it would be needed
        yield from ctx.background(partial(ctx.perception.load, ["detector"]), message="loading the detector")
    detector, taken, before = ctx.perception.detector, 0, ctx.memory.objects.things()
    while True:
        now = ctx.now()
        view = yield from take_view(ctx, message, full_size=detector.pretrained, report=taken == 0)
        if view.problem:
            return view
        remember = partial(ctx.memory.add_view, view, ctx.perception, now, map_it=taken == 0)
        in_doubt = yield from with_memory(ctx, remember, message, detector.seconds)
        taken += 1
        if detector.pretrained or taken >= (5 if in_doubt else 2):
            if ctx.memory.objects.things() != before:
                ctx.events.emit(Noticed(ctx.memory.objects.things()))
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
