"""Sparse sets of points, one to a cell, that forget what a sensor later sees through."""

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import Array

CELL = 0.05  # metres

# A cell's key packs its x, y and z into one number, so that keys sort by x, then y, then z.
_X_SHIFT, _Y_SHIFT = 42, 21  # bits
_OFFSET = 2**20  # cells, added to each coordinate so that none is negative


class Cloud:
    """Each point has a whole number as its tag, at first 0."""

    def __init__(self, cell: float = CELL) -> None:
        self.points: Array = np.empty((0, 3))
        self.tags: NDArray[np.int32] = np.empty(0, np.int32)
        self._keys: NDArray[np.int64] = np.empty(0, np.int64)  # sorted, and in step with the points
        self._cell = cell

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, points: Array) -> None:
        keys = self._keys_of(points)
        fresh = np.flatnonzero(np.diff(keys, prepend=-1))  # neighbouring pixels mostly share a cell
        keys, first = np.unique(keys[fresh], return_index=True)
        places, known = self._search(keys)
        if not known.all():
            places, new = places[~known], ~known
            self._keys = np.insert(self._keys, places, keys[new])
            self.tags = np.insert(self.tags, places, 0)
            added = np.ascontiguousarray(points[fresh[first[new]]], float)
            self.points = _as_points(np.insert(_as_records(self.points), places, _as_records(added)))

    def find(self, points: Array) -> NDArray[np.intp]:
        """The index of the point that shares each one's cell, or -1."""
        places, known = self._search(self._keys_of(points))
        return np.where(known, places, -1)

    def tags_at(self, points: Array) -> NDArray[np.int32]:
        """0 where there is no point."""
        places, known = self._search(self._keys_of(points))
        tags = np.zeros(len(points), np.int32)
        tags[known] = self.tags[places[known]]
        return tags

    def within(self, x: float, y: float, metres: float) -> NDArray[np.intp]:
        """The indices of the points in the square around a place. The time does not depend on what lies beyond it."""
        low, high = np.floor(np.add((x, y), [[-metres], [metres]]) / self._cell).astype(np.int64) + _OFFSET
        # The cells of the square that share an x are one run of keys.
        rows = np.arange(low[0], high[0] + 1) << _X_SHIFT
        starts = np.searchsorted(self._keys, rows | (low[1] << _Y_SHIFT))
        ends = np.searchsorted(self._keys, rows | ((high[1] + 1) << _Y_SHIFT))
        lengths = ends - starts
        before = np.cumsum(lengths) - lengths
        return np.asarray(np.repeat(starts - before, lengths) + np.arange(lengths.sum()))

    def part(self, indices: NDArray[np.intp]) -> "Cloud":
        """The indices must be in order."""
        part = Cloud(self._cell)
        part.points, part.tags, part._keys = self.points[indices], self.tags[indices], self._keys[indices]
        return part

    def remove(self, indices: NDArray[np.intp]) -> None:
        if len(indices):
            self._keys, self.tags = np.delete(self._keys, indices), np.delete(self.tags, indices)
            self.points = _as_points(np.delete(_as_records(self.points), indices))

    def _keys_of(self, points: Array) -> NDArray[np.int64]:
        cells = np.floor(points / self._cell).astype(np.int64) + _OFFSET
        return (cells[:, 0] << _X_SHIFT) | (cells[:, 1] << _Y_SHIFT) | cells[:, 2]

    def _search(self, keys: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Where each key belongs in the order, and whether it is there already."""
        places = np.searchsorted(self._keys, keys)
        if not len(self):
            return places, np.zeros(len(keys), bool)
        return places, self._keys.take(places, mode="clip") == keys


def _as_records(points: Array) -> NDArray[np.void]:
    """NumPy moves one 24-byte record much faster than a row of three numbers."""
    return points.view("V24").ravel()


def _as_points(records: NDArray[np.void]) -> Array:
    return records.view(np.float64).reshape(-1, 3)
