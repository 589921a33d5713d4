"""Where on a surface, or in a container, a thing can be put down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bt_stretch.manipulation.carrying import ALONG_THE_BASE, load_of
from bt_stretch.manipulation.paths import Load, within_reach
from bt_stretch.manipulation.reaching import HOVER, Approach, Reach, approach_for
from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Held, Memory
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.perception.words import general_name
from bt_stretch.robot.kinematics import GRIPPER_OPEN, HIGHEST, OPENING_PER_UNIT, STEEP, Array, Joints, Pose

FLAT_TOPPED, HOLLOW, SHELF = ("counter", "table", "cabinet"), ("basket", "bin"), "shelf"
UNSEEN = -1.0  # the height of a cell that holds no point

# Lengths are in metres.
GAP = 0.006  # that a thing falls when it is let go
FALLS_ON_SURFACE = (GAP, 0.03)
FALLS_IN_CONTAINER = (0.02, 0.04, 0.07, 0.12, 0.18, 0.25, 0.33)  # each is tried at every tilt
MOST_FALL_ABOVE_RIM = 0.12
TILTS = (0.0, 0.2, 0.4, 0.7, 1.0, 1.25)  # radians from upright
STEEPEST = -1.3
LOW_HOVER = 0.04  # over a board that has another above it
FAR_SIDE = 0.06  # beyond the middle of a container, where the gripper has more room and the head a better view
RELEASE_SLACK = 0.04  # between the thing and both open fingers
BOARD_CELLS, LEAST_BOARD = 3, 12  # cells: the side of a bare patch on a board; all that is bare of the board
BOARD_ROOM, HIGHEST_BOARD = 0.22, 1.1  # that must be free above a board; above the floor
RIM_PERCENTILE, RIM_DIP = 85, 0.05  # of a receptacle's heights; how far below that a rim may be
BOTTOM_PERCENTILE, LEVEL_PERCENTILE = 25, 80  # of the heights in a hollow; of those that a view shows at a spot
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
    if general_name(receptacle.label) == SHELF and (on_boards := _spots_on_boards(memory, own)):
        return on_boards
    origin = np.floor(own[:, :2].min(axis=0) / CELL) - 2
    shape = tuple((np.floor(own[:, :2].max(axis=0) / CELL) - origin + 3).astype(int))

    def heights(points: Array) -> Array:
        cells = (np.floor(points[:, :2] / CELL) - origin).astype(int)
        inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        highest = np.full(shape, UNSEEN)
        np.maximum.at(highest, tuple(cells[inside].T), points[inside, 2])
        return highest

    def places(cells: np.typing.NDArray[np.bool_], z: Array) -> Array:
        return np.column_stack([(np.argwhere(cells) + origin + 0.5) * CELL, z[cells]])

    mine = heights(own)
    everything = np.maximum(mine, heights(memory.occupancy.solid.points))
    top = float(np.percentile(mine[mine > UNSEEN], RIM_PERCENTILE))
    rim = ndimage.binary_closing(everything > top - RIM_DIP)
    hollows, _ = ndimage.label(ndimage.binary_fill_holes(rim) & ~rim)
    largest = np.bincount(hollows[hollows > 0], minlength=2)[1:].argmax() + 1
    hollow = hollows == largest
    bottom = np.maximum(everything, heights(memory.occupancy.floor.points))  # a thin one is mapped as floor
    floor = hollow & (bottom > UNSEEN)
    is_hollow = np.count_nonzero(hollow) >= FEWEST_IN_HOLLOW and np.count_nonzero(floor) >= FEWEST_ON_ITS_FLOOR
    if is_hollow and general_name(receptacle.label) in FLAT_TOPPED:  # its box has taken in a sink or a basket
        mine[ndimage.binary_dilation(hollow)] = UNSEEN
    elif is_hollow:
        level = np.full(shape, np.percentile(bottom[floor], BOTTOM_PERCENTILE))
        area = places(hollow, level)
        return Spots(area.mean(axis=0, keepdims=True), area, top - float(area[0, 2]))
    elif general_name(receptacle.label) in HOLLOW:  # a detector takes a chair for a basket
        return None
    even = ndimage.maximum_filter(everything, BARE_CELLS) - ndimage.minimum_filter(mine, BARE_CELLS) < FLAT_WITHIN
    flat = even & (mine > LOWEST_SURFACE)
    return Spots(places(flat, mine), places(ndimage.binary_dilation(flat, iterations=2), mine)) if flat.any() else None


def _spots_on_boards(memory: Memory, own: Array) -> Spots | None:
    """The bare patches of each board that the head has seen from above."""
    low, high = own[:, :2].min(axis=0) - CELL, own[:, :2].max(axis=0) + CELL
    points = memory.occupancy.solid.points
    points = points[((points[:, :2] > low) & (points[:, :2] < high)).all(axis=1)]
    cells = ((points[:, :2] // CELL) - low // CELL).astype(int)
    shape = cells.max(axis=0, initial=0) + 1
    spots, areas = list[Array](), list[Array]()
    for level in np.arange(LOWEST_SURFACE, HIGHEST_BOARD, FLAT_WITHIN / 2):
        above = points[:, 2] - level
        board, taken = np.full(shape, UNSEEN), np.zeros(shape, bool)
        on_it = np.abs(above) < FLAT_WITHIN / 2
        np.maximum.at(board, tuple(cells[on_it].T), points[on_it, 2])
        taken[tuple(cells[(above > FLAT_WITHIN / 2 + ABOVE_SURFACE) & (above < BOARD_ROOM)].T)] = True
        bare = (board > 0) & ~taken
        roomy = ndimage.binary_erosion(bare, np.ones((BOARD_CELLS, BOARD_CELLS), bool))
        if np.count_nonzero(bare) >= LEAST_BOARD and roomy.any():
            for found, mask in ((spots, roomy), (areas, bare)):
                middles = (np.argwhere(mask) + low // CELL + 0.5) * CELL
                found.append(np.column_stack([middles, np.full(len(middles), np.median(board[bare]))]))
    return Spots(np.vstack(spots), np.vstack(areas)) if spots else None


def choose_release(
    base: Pose,
    now: Joints,
    spot: Array,
    depth: float,
    held: Held,
    obstacles: Array,
    spare: float = 0.0,
    arm_error: Array | float = 0.0,
) -> Approach | None:
    """Upright on a surface. In a container, as low as the gripper can come, and as upright as that allows."""
    points = within_reach(base, obstacles)
    reaches = _into_container(base, spot, depth, held) if depth else _onto_surface(spot, held)
    return next(filter(None, (approach_for(base, now, reach, points, spare, arm_error) for reach in reaches)), None)


def _onto_surface(spot: Array, held: Held) -> Iterator[Reach]:
    for fall in FALLS_ON_SURFACE:
        for rise in (HOVER, LOW_HOVER):
            yield _release_at(spot, held, held.pitch, load_of(held), fall, rise)


def _into_container(base: Pose, middle: Array, depth: float, held: Held) -> Iterator[Reach]:
    bearing = base.bearing_to(*middle[:2])
    far_side = middle + FAR_SIDE * np.array([math.cos(bearing), math.sin(bearing), 0.0])
    tilts = [tilt for tilt in TILTS if not tilt or held.pitch - tilt >= STEEPEST]
    for fall in (fall for fall in FALLS_IN_CONTAINER if fall < depth + MOST_FALL_ABOVE_RIM):
        rise = max(depth - fall, 0.0) + LOW_HOVER * 1.5  # to clear the rim
        for tilt in tilts:
            for spot in (far_side, middle):
                yield _release_at(spot, held, held.pitch - tilt, _tilted(held, tilt), fall, rise)


def _tilted(held: Held, tilt: float) -> Load:
    """The upright cylinder around a load that is tipped by this angle."""
    upright, across = math.cos(tilt), math.sin(tilt)
    return Load(
        radius=max(held.radius, held.radius * upright + max(held.below, held.above) * across),
        below=held.below * upright + held.radius * across,
        above=held.above * upright + held.radius * across,
    )


def _release_at(spot: Array, held: Held, pitch: float, load: Load, fall: float, rise: float) -> Reach:
    opening = min((2 * held.radius + RELEASE_SLACK) / OPENING_PER_UNIT, GRIPPER_OPEN)
    point = spot + np.array([0, 0, load.below + fall])
    yaw = ALONG_THE_BASE if pitch < STEEP and held.pitch < STEEP else None
    return Reach(point, pitch, float(spot[2]), opening, load, back=HIGHEST.arm, rise=rise, yaw=yaw)


def level_at(view: View, spot: Array) -> Array:
    """The spot, at the height of whatever this view shows there. The map's heights may be from far away."""
    points = view.surface[0]
    there = points[np.hypot(*(points[:, :2] - spot[:2]).T) < AT_SPOT, 2]
    there = there[np.abs(there - spot[2]) < HEIGHT_OFF]
    return np.append(spot[:2], np.percentile(there, LEVEL_PERCENTILE)) if len(there) >= FEWEST_POINTS else spot


def has_appeared(before: View, after: View, spot: Array, spots: Spots) -> bool:
    """Whether something now rests near the spot, where the earlier view saw empty space."""
    points = after.surface[0]
    points = points[np.hypot(*(points[:, :2] - spot[:2]).T) < ROLLS_WITHIN]
    new = points[before.seen_through(points)]
    gaps = np.abs(new[:, None, :2] - spots.area[:, :2]).max(axis=2).min(axis=1)
    new = new[(gaps < 1.5 * CELL) & (new[:, 2] > spot[2] + ABOVE_SURFACE)]
    return len(new) >= FEWEST_POINTS and bool(new[:, 2].min() < spot[2] + RESTS_BELOW)
