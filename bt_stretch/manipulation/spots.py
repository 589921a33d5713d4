"""Where on a surface, or in a container, a thing can be put down."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bt_stretch.manipulation.reaching import Reach, is_clear
from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Held, Memory
from bt_stretch.memory.objects import Thing
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import GRIPPER_OPEN, OPENING_PER_UNIT, Array, Joints, Pose

GAP = 0.012  # that a thing falls when it is let go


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
    top = float(np.percentile(mine[mine > -1], 85))
    rim = ndimage.binary_closing(everything > top - 0.05)
    hollows, _ = ndimage.label(ndimage.binary_fill_holes(rim) & ~rim)
    hollow = hollows == np.bincount(hollows[hollows > 0], minlength=2)[1:].argmax() + 1
    floor = hollow & (everything > -1)
    if np.count_nonzero(hollow) >= 9 and np.count_nonzero(floor) >= 3:
        level = np.full(shape, np.percentile(everything[floor], 25))
        area = places(hollow, level)
        return Spots(area.mean(axis=0, keepdims=True), area, top - float(area[0, 2]))
    even = ndimage.maximum_filter(everything, 5) - ndimage.minimum_filter(mine, 5) < 0.045
    flat = even & (mine > 0.05)
    return Spots(places(flat, mine), places(ndimage.binary_dilation(flat, iterations=2), mine)) if flat.any() else None


def choose_release(
    base: Pose, now: Joints, spot: Array, depth: float, held: Held, obstacles: Array, spare: float = 0.0
) -> Reach | None:
    """Upright on a surface. In a container, as low as the gripper can come at any pitch."""
    opening = min((2 * held.radius + 0.04) / OPENING_PER_UNIT, GRIPPER_OPEN)
    for fall in np.arange(GAP, depth + 0.12 if depth else 0.05, 0.04):
        for pitch in (held.pitch, -1.0, -1.3) if depth else (held.pitch,):
            below = held.below if pitch == held.pitch else max(held.below, held.radius + 0.01)
            reach = Reach(spot + np.array([0, 0, below + fall]), pitch, float(spot[2]), opening, held.radius + 0.01)
            if is_clear(base, now, reach, obstacles, spare):
                return reach
    return None


def level_at(view: View, spot: Array) -> Array:
    """The spot, at the height of whatever this view shows there. The map's heights may be from far away."""
    points = view.surface[0]
    there = points[np.hypot(*(points[:, :2] - spot[:2]).T) < 0.05, 2]
    there = there[np.abs(there - spot[2]) < 0.15]
    return np.append(spot[:2], np.percentile(there, 80)) if len(there) >= 5 else spot


def has_appeared(before: View, after: View, spot: Array, spots: Spots) -> bool:
    """Whether something now rests near the spot, where the earlier view saw empty space."""
    points = after.surface[0]
    points = points[np.hypot(*(points[:, :2] - spot[:2]).T) < 0.25]
    new = points[before.seen_through(points)]
    gaps = np.abs(new[:, None, :2] - spots.area[:, :2]).max(axis=2).min(axis=1)
    new = new[(gaps < 1.5 * CELL) & (new[:, 2] > spot[2] + 0.01)]
    return len(new) >= 5 and bool(new[:, 2].min() < spot[2] + 0.15)
