"""Sparse sets of points, one to a cell, that forget what a sensor later sees through."""

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import Array

CELL = 0.05


class Cloud:
    def __init__(self, cell: float = CELL) -> None:
        self.points: Array = np.empty((0, 3))
        self._keys: NDArray[np.int64] = np.empty(0, np.int64)  # sorted, and in step with the points
        self._cell = cell

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, points: Array) -> None:
        cells = np.floor(points / self._cell).astype(np.int64) + 2**20
        keys = cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2]
        fresh = np.flatnonzero(np.diff(keys, prepend=-1))  # neighbouring pixels mostly share a cell
        keys, first = np.unique(keys[fresh], return_index=True)
        places = np.searchsorted(self._keys, keys)
        new = np.append(self._keys, -1)[places] != keys
        if new.any():
            self._keys = np.insert(self._keys, places[new], keys[new])
            self.points = np.insert(self.points, places[new], points[fresh[first[new]]], axis=0)

    def remove(self, indices: NDArray[np.intp]) -> None:
        if len(indices):
            self._keys, self.points = np.delete(self._keys, indices), np.delete(self.points, indices, axis=0)
