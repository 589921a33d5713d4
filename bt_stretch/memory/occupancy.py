"""Where there is floor and where there is something on it, from depth and lidar."""

import numpy as np

from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import LIDAR_AT, Array, Pose

DEPTH_RANGE = 3.2
ROBOT_HEIGHT = 1.5  # with a margin
LIDAR_RANGE = 3.0
FLOOR_NOISE, FLOOR_NOISE_GROWTH = 0.025, 0.004  # metres by which noise lifts the floor; and more for each m² of depth
LIDAR_NOISE = 0.05  # metres by which a ray must pass an old return to erase it
DROP = 0.15  # metres below the floor; what is seen there lies down a stair
DROP_MARK = 0.12  # the height of the obstacle that stands for it, so that seeing floor there erases it
DROP_MARGINS = (0.0, 0.15, 0.3)  # metres beyond it. There a ray meets the far side or the top step, before it is deep
_LIDAR_BINS = 360
_UNDERFOOT = np.array([(x, y) for x in np.arange(-0.45, 0.46, 0.03) for y in np.arange(-0.45, 0.46, 0.03)])
_UNDERFOOT = _UNDERFOOT[np.hypot(*_UNDERFOOT.T) < 0.45]


class Occupancy:
    def __init__(self) -> None:
        self.floor, self.solid, self.lidar = Cloud(), Cloud(), Cloud()

    @property
    def obstacles(self) -> Array:
        return np.vstack([self.solid.points, self.lidar.points])

    def add_view(self, view: View) -> None:
        self.solid.remove(view.seen_through(self.solid.points))
        points, depths, _, _ = view.surface
        self.solid.add(_over_drops(view.frame.pose[:3, 3], points, depths))
        points, depths = points[depths < DEPTH_RANGE], depths[depths < DEPTH_RANGE]
        level = FLOOR_NOISE + FLOOR_NOISE_GROWTH * depths**2
        self.floor.add(points[np.abs(points[:, 2]) <= level] * (1, 1, 0))
        self.solid.add(points[(points[:, 2] > level) & (points[:, 2] < ROBOT_HEIGHT)])

    def add_scan(self, pose: Pose, scan: Array) -> None:
        # The robot hides the floor next to it from its own camera; the lidar covers that ring.
        self.floor.add(np.column_stack([pose.to_world(_UNDERFOOT), np.zeros(len(_UNDERFOOT))]))
        bins, ranges = _polar(scan)
        free = np.full(_LIDAR_BINS, np.inf)
        np.minimum.at(free, bins, ranges)
        free[np.isinf(free)] = 0.0  # no return proves nothing
        free = np.minimum(free, np.minimum(np.roll(free, 1), np.roll(free, -1)))
        old_bins, old_ranges = _polar(pose.to_base(self.lidar.points[:, :2]))
        self.lidar.remove(np.flatnonzero(old_ranges < free[old_bins] - LIDAR_NOISE))
        near = pose.to_world(scan[ranges < LIDAR_RANGE])
        self.lidar.add(np.column_stack([near, np.full(len(near), LIDAR_AT[2])]))


def _over_drops(camera: Array, points: Array, depths: Array) -> Array:
    """Where rays went through the floor. Unseen floor is not enough to keep the robot off: see `add_scan`."""
    below = points[:, 2] < -DROP - FLOOR_NOISE_GROWTH * depths**2
    share = camera[2] / (camera[2] - points[below, 2])
    crossings = camera + share[:, None] * (points[below] - camera)
    crossings[:, 2] = DROP_MARK
    marks = crossings[share * depths[below] < DEPTH_RANGE]
    away = (marks - camera) * (1, 1, 0)
    away /= np.maximum(np.linalg.norm(away, axis=1, keepdims=True), 0.01)
    return np.vstack([marks + margin * away for margin in DROP_MARGINS])


def _polar(points: Array) -> tuple[np.typing.NDArray[np.intp], Array]:
    x, y = (points - LIDAR_AT[:2]).T
    return np.floor(np.arctan2(y, x) / (2 * np.pi) * _LIDAR_BINS).astype(np.intp) % _LIDAR_BINS, np.hypot(x, y)
