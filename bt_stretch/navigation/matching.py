"""Lays one scan on the map, from a pose that is nearly right, and says how well it fits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ON_SURFACE, ScanMap, Surfaces
from bt_stretch.robot.kinematics import Array, Pose

# The metres from a surface at which a return counts half, in each round. A wide one reaches further, a narrow one
# ignores what has changed.
NEARLY_RIGHT = (0.05, 0.03, 0.02)
ROUGHLY_RIGHT = (0.25, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.03)
PAIRED_WITHIN = 3.0  # times that
LEAST_REACH = 0.12  # metres. The map's points lie some way apart along a surface
GUESS_WEIGHT = 2.0  # in returns. Along a bare corridor only the guess has anything to say


@dataclass(frozen=True)
class Fit:
    """Counts of points, each of which stands for about 5 cm of surface."""

    explained: int = 0  # returns on a mapped surface
    intruding: int = 0  # returns in what the map has as open space
    pierced: int = 0  # mapped surfaces that the beams went through
    unmapped: int = 0

    def __add__(self, other: "Fit") -> "Fit":
        return Fit(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def contradicting(self) -> int:
        return self.intruding + self.pierced

    @property
    def agreement(self) -> float:
        """Of what the map has an opinion on."""
        return self.explained / max(self.explained + self.contradicting, 1)

    @property
    def coverage(self) -> float:
        return self.explained / max(self.explained + self.intruding + self.unmapped, 1)


def align(scan_map: ScanMap, scan: Scan, guess: Pose, rounds: tuple[float, ...] = NEARLY_RIGHT) -> Pose:
    """Iterative closest points, each measured along its surface's normal."""
    surfaces = scan_map.facing(guess.x, guess.y)
    if not len(surfaces.points):
        return guess
    pose = np.array(guess)
    for width in rounds:
        slopes, errors = _errors(surfaces, scan, Pose(*pose), max(PAIRED_WITHIN * width, LEAST_REACH))
        weighted = slopes.T / (1 + (errors / width) ** 2)
        stiffness = weighted @ slopes + GUESS_WEIGHT * np.eye(3)
        pose -= np.linalg.solve(stiffness, weighted @ errors)
    return Pose(*pose.tolist())


def fit_of(scan_map: ScanMap, scan: Scan, pose: Pose) -> Fit:
    explained, intruding = sort_returns(scan_map, scan, pose)
    on_walls, in_the_open = int(explained.sum()), int(intruding.sum())
    pierced = len(scan_map.seen_through(pose, scan))
    return Fit(on_walls, in_the_open, pierced, len(scan.points) - on_walls - in_the_open)


def sort_returns(scan_map: ScanMap, scan: Scan, pose: Pose) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which of the scan's points lie on a mapped surface, and which in open space."""
    points = pose.to_world(scan.points)
    explained = scan_map.is_on_wall(points, pose, ON_SURFACE)
    return explained, ~explained & scan_map.is_open(points)


def _errors(surfaces: Surfaces, scan: Scan, pose: Pose, reach: float) -> tuple[Array, Array]:
    """How far each return lies before its surface, and how that changes with x, y and the heading."""
    points = pose.to_world(scan.points)
    gaps, nearest = surfaces.index.query(points, distance_upper_bound=reach)
    paired = np.isfinite(gaps)
    points, nearest = points[paired], np.asarray(nearest)[paired]
    own_angles = scan.normals[paired] + pose.heading
    normals = surfaces.normals[nearest]
    normals = np.where(np.isnan(normals), np.column_stack([np.cos(own_angles), np.sin(own_angles)]), normals)
    errors = (normals * (points - surfaces.points[nearest])).sum(axis=1)
    arms = points - pose[:2]
    by_turning = normals[:, 1] * arms[:, 0] - normals[:, 0] * arms[:, 1]
    return np.column_stack([normals, by_turning]), errors
