"""Where there is room to stand and to drive, by the world's truth. The robot's own idea of that is in `memory`."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import PERSON_RADIUS, Part
from bt_stretch.sim.polygons import inside, largest_region, rectangle
from bt_stretch.sim.world import CELL, HEADROOM, World, placed_parts


class TrueFloor:
    """The true distance from each cell of the floor to the nearest wall or thing."""

    def __init__(self, world: World, *, with_people: bool = False) -> None:
        low, high = world.bounds
        self.origin = low - 0.2
        axes = [np.arange(start, end + 0.2, CELL) for start, end in zip(self.origin, high, strict=True)]
        self.points: Array = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        free = np.zeros(self.points.shape[:2], bool)
        if world.building or any(room.corners for room in world.rooms):
            for outline in world.building.floors if world.building else [room.outline for room in world.rooms]:
                window = self._window(outline.min(axis=0), outline.max(axis=0))
                free[window] |= inside(outline, self.points[window])
            free = ndimage.binary_closing(free, np.ones((3, 3), bool))  # drawn rooms seldom meet exactly
        else:
            for room in world.rooms:
                free[self._window((room.x[0], room.y[0]), (room.x[1], room.y[1]))] = True
        solids = [*world.walls, *(part for item in world.items if item.mesh for part in item.solids)]
        for person in world.people if with_people else ():
            solids += [] if person.posture == "standing" else placed_parts(person.parts, person.pose)
        for part in (part for part in solids if part.at[2] - part.half[2] < HEADROOM):
            self._block(free, part)
        for item in (item for item in world.items if not item.mesh):
            window = self._window(item.corners.min(axis=0), item.corners.max(axis=0))
            free[window] &= item.gap_to(self.points[window]) > CELL / 2
        for person in world.people if with_people else ():
            free &= np.linalg.norm(self.points - person.pose[:2], axis=-1) > PERSON_RADIUS
        self.clearance: Array = ndimage.distance_transform_edt(free) * CELL

    def cell(self, x: float, y: float) -> tuple[int, int]:
        row, column = np.rint(((x, y) - self.origin) / CELL).astype(int).clip(0, np.array(self.points.shape[:2]) - 1)
        return int(row), int(column)

    def reachable(self, start: Pose, radius: float) -> NDArray[np.bool_]:
        """Where a disc of this radius can slide to."""
        regions, _ = ndimage.label(self.clearance >= radius)
        reached: NDArray[np.bool_] = (regions == regions[self.cell(start.x, start.y)]) & (regions > 0)
        return reached

    def largest(self, radius: float) -> NDArray[np.bool_]:
        """The largest region that a disc of this radius can slide about."""
        return largest_region(self.clearance >= radius)

    def stops(self, start: Pose, passing: float, turning: float) -> Array:
        """The points that a robot can get to and turn at, given the clearance that it needs for each."""
        return self.points[self.reachable(start, passing) & (self.clearance >= turning)]

    def _block(self, free: NDArray[np.bool_], part: Part) -> None:
        pose, half = Pose(*part.at[:2], part.heading), np.array(part.half[:2])
        if not part.heading:
            free[self._window(pose[:2] - half, pose[:2] + half)] = False
            return
        corners = rectangle(pose, *2 * half)
        window = self._window(corners.min(axis=0), corners.max(axis=0))
        free[window] &= (np.abs(pose.to_base(self.points[window])) > half + CELL / 2).any(axis=-1)

    def _window(self, low: Array | tuple[float, float], high: Array | tuple[float, float]) -> tuple[slice, slice]:
        (top, left), (bottom, right) = self.cell(*low), self.cell(*high)
        return slice(top, bottom + 1), slice(left, right + 1)
