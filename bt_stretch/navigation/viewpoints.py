"""Where to stand: to see most of what is unknown, or beside a thing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.objects import Thing
from bt_stretch.navigation.grid import Cells, Grid, Mask
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search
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


@dataclass(frozen=True)
class Lead:
    """A place that is worth a look."""

    place: Array
    cost: float  # metres, with tolls for turns and narrow ways
    gain: float  # square metres that it may show
    centre: Array  # of those

    @property
    def worth(self) -> float:
        return self.gain / (self.cost + 6.0)  # a look takes as long as a 6 m drive


def best_of(leads: list[Lead], toward: Array | None = None) -> Array | None:
    def score(lead: Lead) -> float:
        return lead.worth * (1.0 if toward is None else math.exp(-min(math.dist(lead.place, toward), 100.0) / 2))

    return max(leads, key=score).place if leads else None


def frontier_leads(planner: Planner, memory: Memory, search: Search) -> list[Lead]:
    """Reachable places that show floor which the map lacks."""
    grid = planner.grid
    unknown = grid.open_unknown
    blocking = ndimage.binary_closing(grid.occupied, np.ones((3, 3), bool))

    def shown(place: Array) -> Mask:
        cells = grid.cells(place + _RAYS)
        return unknown[cells] & ~np.logical_or.accumulate(blocking[cells], axis=1)

    return _leads(planner, [*memory.viewpoints, *search.dead_ends], shown)


def close_leads(planner: Planner, memory: Memory, search: Search) -> list[Lead]:
    """Reachable places that show floor and furniture which this search has not yet seen from close by."""
    sight = CloseSight(planner.grid, memory, search)

    def shown(place: Array) -> Mask:
        cells, seen = sight.from_(place, _RAYS)
        return sight.unsearched[cells] & seen & (_RANGES < CLOSE - 0.2)

    return _leads(planner, [*memory.viewpoints[search.began :], *search.dead_ends], shown)


class CloseSight:
    def __init__(self, grid: Grid, memory: Memory, search: Search) -> None:
        self._grid, self._height = grid, ndimage.grey_closing(grid.height, (3, 3))
        self.searchable: Mask = grid.known & (self._height < 1.1)
        unsearched = self.searchable.copy()
        for pose in memory.viewpoints[search.began :]:
            (x, y), seen = self.from_(np.array(pose[:2]), _FINE_RAYS)
            unsearched[x[seen], y[seen]] = False
        self.unsearched: Mask = ndimage.binary_opening(unsearched, np.ones((3, 3), bool))

    @property
    def unsearched_share(self) -> float:
        return float(self.unsearched.sum() / max(self.searchable.sum(), 1))

    def from_(self, place: Array, rays: Array) -> tuple[Cells, Mask]:
        cells = self._grid.cells(place + rays)
        slopes = (self._height[cells] - _EYE) / _RANGES
        return cells, (slopes + 0.08 / _RANGES >= np.maximum.accumulate(slopes, axis=1)) & (_RANGES < CLOSE)


def _leads(planner: Planner, spent: Sequence[Sequence[float]], shown: Callable[[Array], Mask]) -> list[Lead]:
    places, costs = planner.places()
    for x, y, *_ in spent:
        fresh = np.hypot(*(places - (x, y)).T) > SPACING
        places, costs = places[fresh], costs[fresh]
    # One candidate to a patch of floor, the roomiest, so that narrow passages keep theirs.
    order = np.argsort(-planner.grid.clearance[planner.grid.cells(places)], kind="stable")
    chosen = order[np.unique(np.floor(places[order] / 0.3) @ (1, 1j), return_index=True)[1]]
    leads = []
    for place, cost in zip(places[chosen], costs[chosen].tolist(), strict=True):
        mask = shown(place)
        if (gain := float((mask @ _AREAS).sum())) >= WORTHWHILE:
            leads.append(Lead(place, cost, gain, place + np.tensordot(mask * _AREAS, _RAYS) / gain))
    return leads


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
