"""Where to stand: to see most of what is unknown, or beside a thing."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.objects import Thing
from bt_stretch.navigation.grid import Cells, Grid, Mask
from bt_stretch.navigation.planner import Planner
from bt_stretch.robot.kinematics import Array

SPACING = 0.45  # between two viewpoints
WORTHWHILE = 0.15  # square metres that a viewpoint must promise
CLOSE = 2.3  # metres, within which a cup is wide enough for a detector
_EYE = 1.3
_RANGES = np.arange(0.1, 2.8, CELL * 0.7)
_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_RAYS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)[:, None] * _RANGES[:, None]
_FINE_ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False)
_FINE_RAYS = np.stack([np.cos(_FINE_ANGLES), np.sin(_FINE_ANGLES)], axis=1)[:, None] * _RANGES[:, None]
_AREAS = _RANGES * (_RANGES[1] - _RANGES[0]) * (_ANGLES[1] - _ANGLES[0])


def next_viewpoint(planner: Planner, memory: Memory, toward: Array | None = None) -> Array | None:
    """The reachable place that shows most of the frontier for the drive; None if none is worth a look."""
    grid = planner.grid
    unknown = grid.open_unknown
    blocking = ndimage.binary_closing(grid.occupied, np.ones((3, 3), bool))

    def gain(place: Array) -> float:
        cells = grid.cells(place + _RAYS)
        return float(((unknown[cells] & ~np.logical_or.accumulate(blocking[cells], axis=1)) @ _AREAS).sum())

    return _best(planner, [*memory.viewpoints, *memory.dead_ends], gain, toward)


def next_close_look(planner: Planner, memory: Memory) -> Array | None:
    """The place that shows most of the floor and furniture that this search has not yet seen from close by."""
    grid, looked = planner.grid, memory.viewpoints[memory.search_began :]
    height = ndimage.grey_closing(grid.height, (3, 3))
    unsearched = grid.known & (height < 1.1)

    def in_sight(place: Array, rays: Array) -> tuple[Cells, Mask]:
        cells = grid.cells(place + rays)
        slopes = (height[cells] - _EYE) / _RANGES
        return cells, (slopes + 0.08 / _RANGES >= np.maximum.accumulate(slopes, axis=1)) & (_RANGES < CLOSE)

    for pose in looked:
        (x, y), seen = in_sight(np.array(pose[:2]), _FINE_RAYS)
        unsearched[x[seen], y[seen]] = False
    unsearched = ndimage.binary_opening(unsearched, np.ones((3, 3), bool))

    def gain(place: Array) -> float:
        cells, seen = in_sight(place, _RAYS)
        return float(((unsearched[cells] & seen & (_RANGES < CLOSE - 0.2)) @ _AREAS).sum())

    return _best(planner, [*looked, *memory.dead_ends], gain)


def _best(
    planner: Planner, spent: Sequence[Sequence[float]], gain: Callable[[Array], float], toward: Array | None = None
) -> Array | None:
    places, costs = planner.places()
    for x, y, *_ in spent:
        fresh = np.hypot(*(places - (x, y)).T) > SPACING
        places, costs = places[fresh], costs[fresh]
    # One candidate to a patch of floor, the roomiest, so that narrow passages keep theirs.
    order = np.argsort(-planner.grid.clearance[planner.grid.cells(places)], kind="stable")
    chosen = order[np.unique(np.floor(places[order] / 0.3) @ (1, 1j), return_index=True)[1]]
    places, costs = places[chosen], costs[chosen]
    gains = np.array([gain(place) for place in places])
    if gains.max(initial=0.0) < WORTHWHILE:
        return None
    scores = np.where(gains >= WORTHWHILE, gains / (costs + 6.0), 0.0)  # a look takes as long as a 6 m drive
    if toward is not None:
        scores *= np.exp(-np.minimum(np.hypot(*(places - toward).T), 100.0) / 2)
    best: Array = places[scores.argmax()]
    return best


def gap_to(thing: Thing, places: Array) -> Array:
    """The distance along the floor to the thing's box."""
    outside = np.maximum(np.abs(places - (thing.x, thing.y)) - np.array(thing.size[:2]) / 2, 0.0)
    gaps: Array = np.linalg.norm(outside, axis=-1)
    return gaps


def place_beside(planner: Planner, thing: Thing, distance: float) -> Array | None:
    """A reachable place about `distance` from the thing, with a clear way for the arm; here, if this is one."""
    places, costs = planner.places()
    if np.isfinite(planner.cost[planner.grid.cells(planner.here)]):
        places, costs = np.vstack([planner.here, places]), np.append(-np.inf, costs)
    off = gap_to(thing, places) - distance
    near = np.flatnonzero((off > -0.05) & (off < 0.25) & (np.isfinite(costs) | (off < 0.1)))
    places = places[near[np.argsort(costs[near] + 25 * np.abs(off[near]), kind="stable")]]
    for half_width in (0.25, 0.15):
        for place in places:
            if _is_open(planner.grid, place, thing, half_width):
                return np.array(place)
    return None


def _is_open(grid: Grid, place: Array, thing: Thing, half_width: float) -> bool:
    """Whether the strip from here to the thing has been seen, and holds nothing that reaches the thing's height."""
    line = np.linspace(place, (thing.x, thing.y), 80)
    line = line[gap_to(thing, line) > 0.12]
    across = (np.array([thing.y, -thing.x]) - place[::-1] * (1, -1)) / np.hypot(*(place - (thing.x, thing.y)))
    strip = line[:, None] + np.linspace(-half_width, half_width, 15)[:, None] * across
    height = grid.height[grid.cells(strip[gap_to(thing, strip) > 0.12])].max(initial=0.0)
    return bool(grid.known[grid.cells(line)].all() and height < max(thing.z, 0.2) + 0.05)
