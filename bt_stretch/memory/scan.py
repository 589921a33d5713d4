"""One sweep of a lidar, made ready for matching. It may have any number of beams, over any angle."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.robot.kinematics import Array

# Lengths are in metres.
RANGE = 12.0  # further returns are not matched
SPACING = 0.05  # between the points that are kept
PASSED_BY = 0.1  # how far a beam must go beyond a place, to show that nothing is there
SURFACE = 0.3  # between the two neighbours that give a point its normal, at most; and more when beams are far apart
MISSING_BEAM = 2.5  # times the usual angle between two beams


class Scan:
    """Points are in the frame of the base, with the lidar at its origin."""

    def __init__(self, returns: Array) -> None:
        angles = np.arctan2(returns[:, 1], returns[:, 0])
        order = np.argsort(angles)
        self._angles, self._returns = angles[order], returns[order]
        self._ranges = np.hypot(*self._returns.T)
        self._beam_angle = float(np.median(np.diff(self._angles))) if len(returns) > 1 else 0.0

    @cached_property
    def points(self) -> Array:
        """Evenly spread, in the order of their angles, so that what is near counts no more than what is far."""
        near = self._returns[self._ranges < RANGE]
        cells = np.floor(near / SPACING).astype(np.int64)
        _, first = np.unique(cells[:, 0] * 2**20 + cells[:, 1], return_index=True)
        return np.asarray(near[np.sort(first)])

    @cached_property
    def normals(self) -> Array:
        """The direction in which the surface at each point faces, in radians. A thin thing faces the lidar."""
        points = self.points
        along = np.roll(points, -2, axis=0) - np.roll(points, 2, axis=0)
        ranges = np.hypot(*points.T)
        is_surface = np.hypot(*along.T) < SURFACE + 8 * self._beam_angle * ranges
        facing = np.where(is_surface[:, None], np.column_stack([-along[:, 1], along[:, 0]]), -points)
        return np.arctan2(facing[:, 1], facing[:, 0])

    def passes(self, places: Array) -> NDArray[np.bool_]:
        """Which places the beams on both sides went beyond. No return proves nothing."""
        if not len(self._angles):
            return np.zeros(len(places), bool)
        x, y = places.T
        gaps = np.searchsorted(self._angles, np.arctan2(y, x)) - 1
        is_passed: NDArray[np.bool_] = np.hypot(x, y) < self._clear_to[gaps] - PASSED_BY
        return is_passed

    @cached_property
    def _clear_to(self) -> Array:
        """For the gap after each beam. The next beams count too, since the pose is never exact."""
        widths = np.diff(self._angles, append=self._angles[0] + 2 * np.pi)
        shortest = ndimage.minimum_filter1d(self._ranges, 4, mode="wrap", origin=-1)
        return np.where(widths < MISSING_BEAM * self._beam_angle, shortest, 0.0)
