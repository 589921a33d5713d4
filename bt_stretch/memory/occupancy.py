"""Where there is floor and where there is something on it, from depth and lidar."""

import copy

import numpy as np
from scipy import ndimage

from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.floor import LOWEST_THING, NEAR, heights_over_floor, shown_bare
from bt_stretch.memory.scan_map import is_near, on_floor
from bt_stretch.memory.view import View
from bt_stretch.perception.masks import Mask
from bt_stretch.robot.kinematics import LIDAR_AT, Array, Pose

DEPTH_RANGE = 3.2
ROBOT_HEIGHT = 1.5  # with a margin
LIDAR_RANGE = 3.0
FLOOR_NOISE, FLOOR_NOISE_GROWTH = 0.025, 0.004  # metres by which noise lifts the floor; and more for each m² of depth
LIDAR_NOISE = 0.05  # metres by which a ray must pass an old return to erase it
DROP = 0.15  # metres below the floor; what is seen there lies down a stair
DROP_MARK = 0.12  # the height of the obstacle that stands for it, so that seeing floor there erases it
DROP_MARGINS = (0.0, 0.15, 0.3)  # metres beyond it. There a ray meets the far side or the top step, before it is deep
LOW = 0.06  # metres. What is lower is too near the floor to be seen through, and goes when the floor shows bare
BODY_RADIUS, BODY_HEIGHT = 0.35, 1.0  # metres around someone's legs; and the least height that shows it was a person
_LIDAR_BINS = 360
_BODY_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_BODY_OUTLINE = 0.22 * np.column_stack([np.cos(_BODY_ANGLES), np.sin(_BODY_ANGLES)])
_UNDERFOOT = np.array([(x, y) for x in np.arange(-0.45, 0.46, 0.03) for y in np.arange(-0.45, 0.46, 0.03)])
_UNDERFOOT = _UNDERFOOT[np.hypot(*_UNDERFOOT.T) < 0.45]


class Occupancy:
    def __init__(self) -> None:
        self.floor, self.solid, self.lidar = Cloud(), Cloud(), Cloud()
        self.fences: Array = np.empty((0, 2))  # around keep-out zones. No sensor erases them

    @property
    def obstacles(self) -> Array:
        return np.vstack([self.solid.points, self.lidar.points, self._nearby_fences()])

    def _nearby_fences(self) -> Array:
        """A zone far beyond the map must not make every grid as large."""
        if not len(self.fences) or not len(self.floor):
            return np.empty((0, 3))
        floor = self.floor.points[:, :2]
        low, high = floor.min(axis=0) - LIDAR_RANGE, floor.max(axis=0) + LIDAR_RANGE
        near = self.fences[((self.fences > low) & (self.fences < high)).all(axis=1)]
        return np.column_stack([near, np.full(len(near), LOWEST_THING)])

    def add_view(self, view: View, walkers: Array | None = None) -> None:
        """`walkers` are the places of people who move about, and so are not mapped."""
        points, depths, _, _ = view.surface
        heights = heights_over_floor(view)
        self._erase_gone(view, heights)
        self.solid.add(_over_drops(view.frame.pose[:3, 3], points, depths))
        level = FLOOR_NOISE + FLOOR_NOISE_GROWTH * depths**2
        is_thing = (points[:, 2] > level) | ((heights > LOWEST_THING) & (depths < NEAR))
        is_thing &= (points[:, 2] > LOW) | _has_company(view, is_thing)
        in_range = depths < DEPTH_RANGE
        self.floor.add(points[in_range & (np.abs(points[:, 2]) <= level)] * (1, 1, 0))
        solid = points[in_range & is_thing & (points[:, 2] < ROBOT_HEIGHT)]
        if walkers is not None:
            solid = solid[~is_near(solid[:, :2], walkers, BODY_RADIUS)]
        solid[:, 2] = np.maximum(solid[:, 2], LOWEST_THING)
        self.solid.add(solid)

    def _erase_gone(self, view: View, heights: Array) -> None:
        near = view.near(self.solid)
        low = near[self.solid.points[near, 2] < LOW]
        bare = low[shown_bare(view, heights, self.solid.points[low])]
        self.solid.remove(np.union1d(near[view.seen_through(self.solid.points[near])], bare))

    def erase_people(self, places: Array, walls: Array) -> None:
        """Someone has left these places. What the camera saw of them goes, but not the `walls` that are still there."""
        near = np.flatnonzero(is_near(self.solid.points[:, :2], places, BODY_RADIUS))
        near = near[~is_near(self.solid.points[near, :2], walls, BODY_RADIUS / 3)]
        tall = self.solid.points[near][self.solid.points[near, 2] > BODY_HEIGHT, :2]
        self.solid.remove(near[is_near(self.solid.points[near, :2], tall, BODY_RADIUS / 2)])

    def with_people(self, places: Array) -> "Occupancy":
        """A copy to plan in, with room kept for someone who stands at each place."""
        crowded = self.copy()
        outlines = (places[:, None] + _BODY_OUTLINE).reshape(-1, 2)
        crowded.solid.add(np.column_stack([outlines, np.full(len(outlines), LIDAR_AT[2])]))
        return crowded

    def without_people(self, places: Array) -> "Occupancy":
        """A copy to plan in, as if those who stand at these places had stepped aside."""
        cleared = self.copy()
        for cloud in (cleared.solid, cleared.lidar):
            cloud.remove(np.flatnonzero(is_near(cloud.points[:, :2], places, BODY_RADIUS - 0.05)))
        cleared.floor.add(on_floor((places[:, None] + _UNDERFOOT).reshape(-1, 2)))
        return cleared

    def around(self, pose: Pose, metres: float) -> "Occupancy":
        part = Occupancy()
        clouds = (self.floor, self.solid, self.lidar)
        part.floor, part.solid, part.lidar = (cloud.part(cloud.within(pose.x, pose.y, metres)) for cloud in clouds)
        part.fences = self.fences[(np.abs(self.fences - pose[:2]) < metres).all(axis=1)]
        return part

    def copy(self) -> "Occupancy":
        """A cloud replaces its points and never edits them, so shallow copies keep this moment."""
        twin = Occupancy()
        twin.floor, twin.solid, twin.lidar = map(copy.copy, (self.floor, self.solid, self.lidar))
        twin.fences = self.fences
        return twin

    def add_scan(self, pose: Pose, scan: Array, walkers: Array | None = None) -> None:
        # The robot hides the floor next to it from its own camera; the lidar covers that ring.
        self.floor.add(on_floor(pose.to_world(_UNDERFOOT)))
        bins, ranges = _polar(scan)
        free = np.full(_LIDAR_BINS, np.inf)
        np.minimum.at(free, bins, ranges)
        free[np.isinf(free)] = 0.0  # no return proves nothing
        free = np.minimum(free, np.minimum(np.roll(free, 1), np.roll(free, -1)))
        old = self.lidar.within(pose.x, pose.y, float(free.max()))
        old_bins, old_ranges = _polar(pose.to_base(self.lidar.points[old, :2]))
        self.lidar.remove(old[old_ranges < free[old_bins] - LIDAR_NOISE])
        near = pose.to_world(scan[ranges < LIDAR_RANGE])
        if walkers is not None:
            near = near[~is_near(near, walkers, BODY_RADIUS)]
        self.lidar.add(np.column_stack([near, np.full(len(near), LIDAR_AT[2])]))


def _has_company(view: View, is_thing: Mask) -> Mask:
    """A low point with no other beside it is the noise of the floor. Under the robot's nose it would stay for good."""
    _, _, rows, columns = view.surface
    blocks = rows // view.block, columns // view.block
    marked = np.zeros(view.block_depth.shape, np.uint8)
    marked[blocks] = is_thing
    return np.asarray(ndimage.convolve(marked, np.ones((3, 3), np.uint8), mode="constant")[blocks] > 1)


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
