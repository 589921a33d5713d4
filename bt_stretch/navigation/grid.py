"""The map from above."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.occupancy import Occupancy
from bt_stretch.robot.kinematics import Array, Pose

Mask = NDArray[np.bool_]
Cells = tuple[NDArray[np.intp], NDArray[np.intp]]

# Room that the wheel axle's centre needs. The base is 0.17 m to its sides and sweeps 0.315 m when it turns.
DRIVE_CLEARANCE = 0.27
TURN_CLEARANCE = 0.39
# Where that leaves no way. These are measured to the map's points, and so need not allow for the size of a cell.
TIGHT_DRIVE_CLEARANCE = 0.24
TIGHT_TURN_CLEARANCE = 0.35
_MARGIN = 1.0


class Grid:
    """Arrays are indexed by x, then y. What has not been seen is treated as solid."""

    def __init__(self, occupancy: Occupancy, pose: Pose, tight: bool = False, within: float | None = None) -> None:
        """With `within`, it holds only so many metres around the pose."""
        if within is not None:
            occupancy = occupancy.around(pose, within)
        self._tight = tight
        self.to_drive = TIGHT_DRIVE_CLEARANCE if tight else DRIVE_CLEARANCE
        self.to_turn = TIGHT_TURN_CLEARANCE if tight else TURN_CLEARANCE
        self.obstacles = occupancy.obstacles
        floor = occupancy.floor.points[:, :2]
        everything = np.vstack([floor, self.obstacles[:, :2], pose[:2]])
        self.origin: Array = np.floor((everything.min(axis=0) - _MARGIN) / CELL) * CELL
        self.shape = tuple(np.ceil((everything.max(axis=0) + _MARGIN - self.origin) / CELL).astype(int))
        self.height = np.zeros(self.shape)
        np.maximum.at(self.height, self.cells(self.obstacles[:, :2]), self.obstacles[:, 2])
        self.occupied: Mask = self.height > 0
        seen = self.occupied.copy()
        seen[self.cells(floor)] = True
        self.known: Mask = ndimage.binary_closing(seen, np.ones((3, 3), bool))  # far floor is sampled sparsely

    @cached_property
    def clearance(self) -> Array:
        clearance: Array = ndimage.distance_transform_edt(self.known & ~self.occupied) * CELL
        if self._tight and len(self.obstacles):
            from scipy.spatial import KDTree  # slow to import

            doubtful = np.nonzero((clearance > self.to_drive - CELL) & (clearance < self.to_turn + CELL))
            to_points, _ = KDTree(self.obstacles[:, :2]).query(self.centres(doubtful))
            to_unknown = (ndimage.distance_transform_edt(self.known)[doubtful] - 0.5) * CELL  # to its cell's edge
            clearance[doubtful] = np.minimum(to_points, to_unknown)
        return clearance

    @cached_property
    def open_unknown(self) -> Mask:
        """Unknown floor, less the slivers that nobody could stand in."""
        return ndimage.binary_opening(~self.known, np.ones((5, 5), bool))

    def covers(self, pose: Pose) -> bool:
        index = (pose[:2] - self.origin) / CELL
        return bool(((index >= 0) & (index < self.shape)).all())

    def cells(self, points: NDArray[Any]) -> Cells:
        """Points beyond the edge fall on it, where nothing is known."""
        index = np.floor((points - self.origin) / CELL).astype(np.intp).clip(0, np.subtract(self.shape, 1))
        return index[..., 0], index[..., 1]

    def centres(self, cells: tuple[NDArray[np.intp], ...]) -> Array:
        centres: Array = self.origin + (np.stack(cells, axis=-1) + 0.5) * CELL
        return centres

    def narrowest(self, start: Array, end: Array) -> float:
        """The least clearance along a straight line."""
        samples = 2 + int(np.hypot(*(end - start)) / CELL * 2)
        return float(self.clearance[self.cells(np.linspace(start, end, samples))].min())
