"""Where on a surface, or in a container, a thing can be put down."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bt_stretch.manipulation.reaching import Reach, is_clear
from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Held, Memory
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.perception.words import general_name
from bt_stretch.robot.kinematics import GRIPPER_OPEN, OPENING_PER_UNIT, Array, Joints, Pose

FLAT_TOPPED, HOLLOW = ("counter", "table", "cabinet"), ("basket", "bin")

# Lengths are in metres.
GAP = 0.012  # that a thing falls when it is let go
MOST_FALL, MOST_FALL_ABOVE_RIM, FALL_STEP = 0.05, 0.12, 0.04  # onto a surface; into a container; between two tries
CONTAINER_PITCHES = (-1.0, -1.3)  # radians; tried when the gripper cannot come in level
RELEASE_SLACK, LOAD_MARGIN = 0.04, 0.01  # between the thing and both open fingers; around the thing
RIM_PERCENTILE, RIM_DIP = 85, 0.05  # of a receptacle's heights; how far below that a rim may be
FEWEST_IN_HOLLOW, FEWEST_ON_ITS_FLOOR = 9, 3  # cells
BARE_CELLS, FLAT_WITHIN, LOWEST_SURFACE = 5, 0.045, 0.05  # the side of a bare patch; its roughness; its height
AT_SPOT, HEIGHT_OFF, FEWEST_POINTS = 0.05, 0.15, 5  # for measuring a spot's height anew
ROLLS_WITHIN, ABOVE_SURFACE, RESTS_BELOW = 0.25, 0.01, 0.15  # where a thing that was put down must show


@dataclass(frozen=True)
class Spots:
    points: Array  # good places for the thing's base
    area: Array  # every cell in which it may come to rest
    depth: float = 0.0  # of a container


def find_spots(memory: Memory, receptacle: Thing) -> Spots | None:
    """The middle of a hollow that a rim encloses; else the patches that are flat and bare for 10 cm around."""
    own = memory.objects.points_of(receptacle)
    if not len(own):
        return None
    origin = np.floor(own[:, :2].min(axis=0) / CELL) - 2
    shape = tuple((np.floor(own[:, :2].max(axis=0) / CELL) - origin + 3).astype(int))

    def heights(points: Array) -> Array:
        cells = (np.floor(points[:, :2] / CELL) - origin).astype(int)
        inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        highest = np.full(shape, -1.0)
        np.maximum.at(highest, tuple(cells[inside].T), points[inside, 2])
        return highest

    def places(cells: np.typing.NDArray[np.bool_], z: Array) -> Array:
        return np.column_stack([(np.argwhere(cells) + origin + 0.5) * CELL, z[cells]])

    mine = heights(own)
    everything = np.maximum(mine, heights(memory.occupancy.solid.points))
    top = float(np.percentile(mine[mine > -1], RIM_PERCENTILE))
    rim = ndimage.binary_closing(everything > top - RIM_DIP)
    hollows, _ = ndimage.label(ndimage.binary_fill_holes(rim) & ~rim)
    hollow = hollows == np.bincount(hollows[hollows > 0], minlength=2)[1:].argmax() + 1
    bottom = np.maximum(everything, heights(memory.occupancy.floor.points))  # a thin one is mapped as floor
    floor = hollow & (bottom > -1)
    is_hollow = np.count_nonzero(hollow) >= FEWEST_IN_HOLLOW and np.count_nonzero(floor) >= FEWEST_ON_ITS_FLOOR
    if is_hollow and general_name(receptacle.label) in FLAT_TOPPED:  # its box has taken in a sink or a basket
        mine[ndimage.binary_dilation(hollow)] = -1.0
    elif is_hollow:
        level = np.full(shape, np.percentile(bottom[floor], 25))
        area = places(hollow, level)
        return Spots(area.mean(axis=0, keepdims=True), area, top - float(area[0, 2]))
    elif general_name(receptacle.label) in HOLLOW:  # a detector takes a chair for a basket
        return None
    even = ndimage.maximum_filter(everything, BARE_CELLS) - ndimage.minimum_filter(mine, BARE_CELLS) < FLAT_WITHIN
    flat = even & (mine > LOWEST_SURFACE)
    return Spots(places(flat, mine), places(ndimage.binary_dilation(flat, iterations=2), mine)) if flat.any() else None


def choose_release(
    base: Pose, now: Joints, spot: Array, depth: float, held: Held, obstacles: Array, spare: float = 0.0
) -> Reach | None:
    """Upright on a surface. In a container, as low as the gripper can come at any pitch."""
    opening = min((2 * held.radius + RELEASE_SLACK) / OPENING_PER_UNIT, GRIPPER_OPEN)
    load = held.radius + LOAD_MARGIN
    most_fall = depth + MOST_FALL_ABOVE_RIM if depth else MOST_FALL
    pitches = (held.pitch, *CONTAINER_PITCHES) if depth else (held.pitch,)
    for fall in np.arange(GAP, most_fall, FALL_STEP):
        for pitch in pitches:
            below = held.below if pitch == held.pitch else max(held.below, load)
            reach = Reach(spot + np.array([0, 0, below + fall]), pitch, float(spot[2]), opening, load)
            if is_clear(base, now, reach, obstacles, spare):
                return reach
    return None


def level_at(view: View, spot: Array) -> Array:
    """The spot, at the height of whatever this view shows there. The map's heights may be from far away."""
    points = view.surface[0]
    there = points[np.hypot(*(points[:, :2] - spot[:2]).T) < AT_SPOT, 2]
    there = there[np.abs(there - spot[2]) < HEIGHT_OFF]
    return np.append(spot[:2], np.percentile(there, 80)) if len(there) >= FEWEST_POINTS else spot


def has_appeared(before: View, after: View, spot: Array, spots: Spots) -> bool:
    """Whether something now rests near the spot, where the earlier view saw empty space."""
    points = after.surface[0]
    points = points[np.hypot(*(points[:, :2] - spot[:2]).T) < ROLLS_WITHIN]
    new = points[before.seen_through(points)]
    gaps = np.abs(new[:, None, :2] - spots.area[:, :2]).max(axis=2).min(axis=1)
    new = new[(gaps < 1.5 * CELL) & (new[:, 2] > spot[2] + ABOVE_SURFACE)]
    return len(new) >= FEWEST_POINTS and bool(new[:, 2].min() < spot[2] + RESTS_BELOW)
