"""Puts the robot's commands, motion, frames and map on the event stream."""

import io
import math

import numpy as np
from PIL import Image
from scipy import ndimage

from bt_stretch.context import Context
from bt_stretch.engine.events import Deferred, Events
from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.view import View
from bt_stretch.memory.voxels import Source
from bt_stretch.navigation.grid import Grid
from bt_stretch.robot.kinematics import Joints, Pose
from bt_stretch.robot.link import Command
from bt_stretch.telemetry.events import Commanded, Mapped, Moved, Pictured, Said

PERIOD = 0.3  # seconds between two reports of motion
MAP_COLOURS = ((160, 160, 165), (250, 250, 250), (40, 40, 45), (255, 150, 0))  # unknown, floor, obstacle, frontier


class ReportingRobot:
    """The robot as the runner drives it."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.act, self.halt = ctx.robot.act, ctx.robot.halt
        self.suspend, self.resume = ctx.robot.suspend, ctx.robot.resume
        self._reported_at = -math.inf
        self._last: Moved | None = None

    @property
    def is_busy(self) -> bool:
        return self._ctx.robot.is_busy

    @property
    def at_rest(self) -> bool:
        return self._ctx.robot.at_rest

    def sense(self) -> None:
        ctx, robot = self._ctx, self._ctx.robot
        robot.sense()
        if ctx.now() < self._reported_at + PERIOD - 1e-6:
            return
        self._reported_at = ctx.now()
        pose = Pose(*(round(value, 3) for value in robot.pose))
        joints = Joints(*(round(value, 3) for value in robot.joints))
        moved = Moved(pose, joints, bool(robot.is_holding))
        if moved != self._last:
            self._last = moved
            ctx.events.emit(moved)


def report_command(events: Events, command: Command) -> None:
    events.emit(Said(command["say"]) if "say" in command else Commanded(command))


def report_view(ctx: Context, camera: str, view: View) -> None:
    def make() -> Pictured:
        source = Source.of(view, quick=True)
        return Pictured(camera, source.jpeg, source.png, source.intrinsics.tolist(), source.pose.round(5).tolist())

    ctx.events.emit(Deferred(make))


def report_map(ctx: Context) -> None:
    occupancy, pose = ctx.memory.occupancy.copy(), ctx.robot.pose

    def make() -> Mapped:
        grid, png = Grid(occupancy, pose), io.BytesIO()
        frontier = ndimage.binary_dilation(grid.open_unknown) & grid.known & ~ndimage.binary_dilation(grid.occupied)
        picture = Image.fromarray(np.select([frontier, grid.occupied, grid.known], [3, 2, 1]).astype(np.uint8))
        picture.putpalette(np.array(MAP_COLOURS, np.uint8).tobytes())  # programs read the numbers, people see colours
        picture.save(png, "png")
        return Mapped((grid.origin[0], grid.origin[1]), CELL, png.getvalue())

    ctx.events.emit(Deferred(make))
