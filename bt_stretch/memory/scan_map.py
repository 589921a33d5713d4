"""What the lidar has seen of the home: the surfaces that it keeps its bearings by, and the open space between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.scan import RANGE, Scan
from bt_stretch.robot.kinematics import Array, Pose

if TYPE_CHECKING:
    from scipy.spatial import KDTree

# Lengths are in metres.
OPEN_CELL = 0.1
OPEN_RANGE = 6.0  # how far from the lidar open space is noted
ON_SURFACE = 0.1  # between a return and the surface that explains it
NORMAL_STEPS = 1000  # to a radian, in a point's tag
ANY_SIDE = -(2**20)  # the tag of a point that an older map gave no normal
_ACROSS = np.arange(-OPEN_RANGE, OPEN_RANGE, OPEN_CELL) + OPEN_CELL / 2
_OPEN_GRID = np.stack(np.meshgrid(_ACROSS, _ACROSS, indexing="ij"), axis=-1).reshape(-1, 2)
_OPEN_GRID = _OPEN_GRID[np.hypot(*_OPEN_GRID.T) < OPEN_RANGE]


def index_of(points: Array) -> "KDTree":
    from scipy.spatial import KDTree  # slow to import

    return KDTree(points, balanced_tree=False)


def is_near(points: Array, others: Array, metres: float) -> NDArray[np.bool_]:
    """For each point, whether any of the others lies within this distance."""
    if not len(points) or not len(others):
        return np.zeros(len(points), bool)
    return np.isfinite(index_of(others).query(points, distance_upper_bound=metres)[0])


def on_floor(places: Array) -> Array:
    return np.column_stack([places, np.zeros(len(places))])


@dataclass(frozen=True, eq=False)
class Surfaces:
    points: Array
    normals: Array  # unit vectors; not a number where the map has none

    @cached_property
    def index(self) -> "KDTree":
        return index_of(self.points)


class ScanMap:
    """A cloud's first point in each cell stays, so the map does not creep."""

    def __init__(self) -> None:
        self.walls = Cloud()  # and all else at the lidar's height. A tag is the direction in which the point faces
        self.open = Cloud(OPEN_CELL)
        self._publish()

    def facing(self, x: float, y: float) -> Surfaces:
        """What a lidar here might see. The far side of a wall is only 10 cm off, and must not attract a scan."""
        near = self.walls.within(x, y, RANGE)
        points, tags = self.walls.points[near, :2], self.walls.tags[near]
        angles = np.where(tags == ANY_SIDE, np.nan, tags / NORMAL_STEPS)
        normals = np.column_stack([np.cos(angles), np.sin(angles)])
        faces_away = (normals * ((x, y) - points)).sum(axis=1) < 0
        return Surfaces(points[~faces_away], normals[~faces_away])

    def is_on_wall(self, places: Array, seen_from: Pose, metres: float) -> NDArray[np.bool_]:
        near = self.walls.within(seen_from.x, seen_from.y, RANGE + metres)
        return is_near(places, self.walls.points[near, :2], metres)

    def is_open(self, places: Array) -> NDArray[np.bool_]:
        return self.open.find(on_floor(places)) >= 0

    def seen_through(self, pose: Pose, scan: Scan) -> NDArray[np.intp]:
        """The walls that cannot be there, if the scan is from this pose."""
        near = self.walls.within(pose.x, pose.y, RANGE)
        local = pose.to_base(self.walls.points[near, :2])
        passed = np.flatnonzero(scan.passes(local))
        is_grazed = is_near(local[passed], scan.points, 1.5 * ON_SURFACE)
        return near[passed[~is_grazed]]

    def add(self, pose: Pose, scan: Scan, passing: NDArray[np.bool_] | None = None) -> Array:
        """`passing` marks the points that are on someone who moves. Return the places that things have left."""
        gone = self.seen_through(pose, scan)
        vacated = self.walls.points[gone, :2]
        self.walls.remove(gone)

        stays = np.ones(len(scan.points), bool) if passing is None else ~passing
        points = on_floor(pose.to_world(scan.points[stays]))
        is_new = self.walls.find(points) < 0
        self.walls.add(points[is_new])
        normals = scan.normals[stays][is_new] + pose.heading % (2 * np.pi)
        self.walls.tags[self.walls.find(points[is_new])] = np.rint(normals * NORMAL_STEPS)

        around = _OPEN_GRID + np.round(np.array(pose[:2]) / OPEN_CELL) * OPEN_CELL
        self.open.add(on_floor(around[scan.passes(pose.to_base(around))]))
        self._publish()
        return vacated

    def restore(self, walls: Array, tags: NDArray[np.int32], open_space: Array) -> None:
        self.walls.add(walls)
        self.walls.tags[self.walls.find(walls)] = tags
        self.open.add(open_space)
        self._publish()

    def begin_from(self, lidar: Array, floor: Array) -> None:
        """For a map that was saved before there were scan maps."""
        is_open = ~is_near(floor[:, :2], lidar[:, :2], ON_SURFACE)
        self.restore(on_floor(lidar[:, :2]), np.full(len(lidar), ANY_SIDE, np.int32), floor[is_open])

    def _publish(self) -> None:
        """Replaced whole, so that another thread can save it at any time."""
        walls, tags = self.walls.points, self.walls.tags.copy()
        self.arrays: dict[str, NDArray[Any]] = {"walls": walls, "wall_tags": tags, "open": self.open.points}
