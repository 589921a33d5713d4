"""The map as walls and floor, and that floor split at its doorways."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.occupancy import BODY_RADIUS, Occupancy
from bt_stretch.memory.scan_map import is_near
from bt_stretch.memory.things import Thing
from bt_stretch.robot.kinematics import Array

Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]

# Lengths are in metres, and areas in square metres.
WALL_HEIGHT = 1.15  # over chairs and counters
SHORTEST_WALL = 0.5  # what is smaller and stands alone is a lamp, a plant or the leg of a table
CAMERA_AGREES = 0.15  # from a lidar's return to a point that tells its height
WIDEST_ARCH, WIDEST_DOOR, NARROWEST_DOOR = 2.0, 1.3, 0.45
ARCH_SHARE, DOOR_SHARE = 0.6, 0.85  # the most that the width of each is, of that of the space on either side
SMALLEST_ROOM = 1.5
_MARGIN = 1.5  # of unknown floor around the map
_ALL_ROUND = np.ones((3, 3), bool)


class FloorPlan:
    """Arrays are indexed by x, then y."""

    def __init__(self, occupancy: Occupancy, people: Sequence[Thing] = ()) -> None:
        floor, solid, lidar = occupancy.floor.points, occupancy.solid.points, occupancy.lidar.points
        everything = np.vstack([floor, solid, lidar])[:, :2] if len(floor) else np.zeros((1, 2))
        self.origin: Array = np.floor((everything.min(axis=0) - _MARGIN) / CELL) * CELL
        self.shape = tuple(np.ceil((everything.max(axis=0) + _MARGIN - self.origin) / CELL).astype(int))

        tall = solid[solid[:, 2] > WALL_HEIGHT]
        bodies = np.reshape([(person.x, person.y) for person in people], (-1, 2))
        tall = tall[~is_near(tall[:, :2], bodies, BODY_RADIUS)]
        by_camera = self.mask_of(solid)
        # What only the lidar has seen has no height, as in a map from ROS. It is taken for a wall.
        by_lidar_alone = self.mask_of(lidar) & ~grown(by_camera, CAMERA_AGREES)
        self.walls: Mask = _without_specks(ndimage.binary_closing(self.mask_of(tall) | by_lidar_alone, _ALL_ROUND))
        self.occupied: Mask = by_camera | self.mask_of(lidar) | self.walls
        self.known: Mask = ndimage.binary_closing(self.occupied | self.mask_of(floor), _ALL_ROUND)

    def cells(self, points: Array) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Points beyond the edge fall on it, where nothing is known."""
        index = np.floor((points[..., :2] - self.origin) / CELL).astype(np.intp).clip(0, np.subtract(self.shape, 1))
        return index[..., 0], index[..., 1]

    def centres(self, mask: Mask) -> Array:
        centres: Array = self.origin + (np.argwhere(mask) + 0.5) * CELL
        return centres

    def mask_of(self, points: Array) -> Mask:
        mask = np.zeros(self.shape, bool)
        mask[self.cells(points)] = True
        return mask

    @cached_property
    def clearance(self) -> Array:
        """From each cell to the nearest that is not bare floor."""
        return np.asarray(ndimage.distance_transform_edt(self.known & ~self.occupied) * CELL)

    @cached_property
    def rooms(self) -> Labels:
        """The number of the room that each cell is in, from 1; 0 for walls and for what is not known."""
        inside = self.known & ~self.walls
        width = 2 * CELL * np.asarray(ndimage.distance_transform_edt(~self.walls)) * inside
        return _spread(_cores(width), inside)


def grown(mask: Mask, metres: float) -> Mask:
    if not mask.any():
        return mask
    return np.asarray(ndimage.distance_transform_edt(~mask) * CELL <= metres + 1e-9)


def _without_specks(walls: Mask) -> Mask:
    pieces, _ = ndimage.label(grown(walls, CAMERA_AGREES), _ALL_ROUND)
    lengths = [max(axis.stop - axis.start for axis in box) * CELL for box in ndimage.find_objects(pieces)]
    is_long = np.array([0.0, *lengths]) - 2 * CAMERA_AGREES >= SHORTEST_WALL
    return np.asarray(walls & is_long[pieces])


def _cores(width: Array) -> Labels:
    """The open middle of each room.

    Think of `width`, the room that there is between walls, as hills, and let a flood fall. Each room's middle comes up
    as an island. Two islands that meet where the way is much narrower than either have met in a doorway.
    """
    cores = np.zeros(width.shape, np.int32)
    peaks = [0.0]  # of each core, by its number
    for level in np.arange(WIDEST_ARCH, NARROWEST_DOOR, -CELL):
        share = ARCH_SHARE if level > WIDEST_DOOR else DOOR_SHARE
        islands, _ = ndimage.label(width > level)
        for number, box in enumerate(ndimage.find_objects(islands), 1):
            island, here = islands[box] == number, cores[box]
            met = sorted(set(np.unique(here[island]).tolist()) - {0}, key=lambda core: -peaks[core])
            if not met:
                peaks.append(float(width[box][island].max()))
                met = [len(peaks) - 1]
            bulges = [core for core in met[1:] if level > share * peaks[core]]
            here[np.isin(here, bulges)] = 0
            if len(met) - len(bulges) == 1:
                here[island] = met[0]
    return cores


def _spread(cores: Labels, inside: Mask) -> Labels:
    """Each cell goes to the core that is nearest without passing a wall. What is too small to be a room joins its
    neighbour."""
    rooms = _flood(cores, inside)
    is_small = np.bincount(rooms.ravel()) * CELL**2 < SMALLEST_ROOM
    rooms = _flood(np.where(is_small[rooms], 0, rooms), inside)
    return np.unique(rooms, return_inverse=True)[1].reshape(rooms.shape).astype(np.int32)


def _flood(labels: Labels, inside: Mask) -> Labels:
    labels = labels.copy()
    flat, is_inside = labels.ravel(), inside.ravel()
    steps = np.array([-1, 1, -labels.shape[1], labels.shape[1]])  # the margin keeps them within the array
    front = np.flatnonzero(flat)
    while len(front):
        reached = (front[:, None] + steps).ravel()
        is_new = is_inside[reached] & (flat[reached] == 0)
        flat[reached[is_new]] = np.repeat(flat[front], len(steps))[is_new]
        front = np.unique(reached[is_new])
    return labels
