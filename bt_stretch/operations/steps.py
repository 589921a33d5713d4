"""Types and small steps that several families share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import HIGHEST, LOWEST

T = TypeVar("T")
SETTLE_SECONDS = 60.0  # another branch may be moving the robot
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
    with ctx.robot.move_joints(**targets) as motion:
        while not motion.done:
            yield message


def with_memory(ctx: Context, work: Callable[[], T], message: str, seconds: float = 0.0) -> Steps[T]:
    """Map or plan in the background, one job at a time."""

    def locked() -> T:
        with ctx.memory.lock:
            return work()

    return ctx.background(locked, seconds=seconds, message=message)


def hold_still(ctx: Context, message: str, *, at_most: float | None = None, full_size: bool = False) -> Steps[None]:
    """Wait for a frame taken at rest, or for `at_most` seconds."""
    end = ctx.now() + (at_most or SETTLE_SECONDS)
    while not ctx.robot.is_still(full_size=full_size):
        if ctx.now() >= end:
            if at_most:
                return
            raise Failed("not_still", f"the camera gave no picture of a still robot in {SETTLE_SECONDS:g} s")
        yield message


def observe(ctx: Context, message: str, frames: int = 2) -> Steps[None]:
    """Add what the head sees to memory. A detector misses things, so it gets several frames, and more if in doubt."""
    taken, in_doubt = 0, False
    while taken < frames or (in_doubt and taken < frames + 3):
        yield from hold_still(ctx, message)
        in_doubt = yield from _observe_once(ctx, message, map_it=taken == 0)
        taken += 1


def _observe_once(ctx: Context, message: str, map_it: bool) -> Steps[bool]:
    robot, now = ctx.robot, ctx.now()
    view = View(robot.frame(), robot.pose, robot.joints, robot.is_holding)

    def remember() -> bool:
        if map_it:
            ctx.memory.occupancy.add_view(view)
        return ctx.memory.objects.add_view(view, ctx.detector.detect(view.frame), now)

    return with_memory(ctx, remember, message, ctx.detector.seconds)


def map_scan(ctx: Context, message: str) -> Steps[None]:
    yield from hold_still(ctx, message)
    pose, scan = ctx.robot.pose, ctx.robot.scan()
    yield from with_memory(ctx, lambda: ctx.memory.occupancy.add_scan(pose, scan), message)
