"""Where to stand: to see most of what is unknown, or beside a thing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.grid import Cells, Grid, Mask
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search, Spot
from bt_stretch.robot.kinematics import Array, Pose

SPACING = 0.45  # between two viewpoints
WORTHWHILE = 0.15  # square metres that a viewpoint must promise
WORTH_ASKING = 0.5  # the same, if someone would have to step aside
CLOSE = 2.3  # metres, within which a cup is wide enough for a detector
LOOK_AS_METRES = 6.0  # a look around takes as long as this drive

# Metres.
_PULL, _FURTHEST_PULL = 2.0, 100.0  # over which the draw toward a goal falls to 1/e; a cap, so that it is never 0
_EYE, _HIGHEST_SURFACE = 1.3, 1.1  # the head camera's height, and that of what it can look down on
_SMALLEST_THING = 0.08  # the height that must show above what stands before it
_ANOTHER_SIDE = 0.6  # metres from a place that was tried
_PROMISE_MARGIN = 0.2  # within CLOSE, so that what a viewpoint promises does get crossed off
_PATCH = 0.3  # of floor, to each of which there is one candidate
_TOO_NEAR, _TOO_FAR, _TOO_FAR_TO_STAY = 0.05, 0.25, 0.1  # against the distance that is wanted from a thing
_METRES_PER_METRE_OFF = 25  # of driving, that it is worth to be at that distance
_ARM_HALF_WIDTHS = (0.25, 0.15)  # of the way for the arm: roomy if possible
_OFFER_HALF_WIDTH, _OFFER_LENGTH = 0.12, 0.7  # of the way for an arm that stops short of the thing
_PART_OF_THING = 0.12  # around its box
_LOWEST_ARM, _ARM_CLEARANCE = 0.2, 0.05

_STEEP, _HALF_A_PICTURE = -0.75, 0.35  # radians: below which the lower look shows a place; and to either side
_SAME_SIDE = 0.9  # radians round a thing, within which a detector tends to repeat its mistakes
_WORTH_A_PICTURE = 0.02  # square metres

_RANGES = np.arange(0.1, 2.8, CELL * 0.7)
_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_RAYS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)[:, None] * _RANGES[:, None]
_FINE_ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False)
_FINE_RAYS = np.stack([np.cos(_FINE_ANGLES), np.sin(_FINE_ANGLES)], axis=1)[:, None] * _RANGES[:, None]
_AREAS = _RANGES * (_RANGES[1] - _RANGES[0]) * (_ANGLES[1] - _ANGLES[0])
_FINE_AREAS = _AREAS * len(_ANGLES) / len(_FINE_ANGLES)


@dataclass(frozen=True)
class Lead:
    """A place that is worth a look."""

    place: Array
    cost: float  # metres, with tolls for turns and narrow ways
    gain: float  # square metres that it may show
    centre: Array  # of those

    @property
    def worth(self) -> float:
        return self.gain / (self.cost + LOOK_AS_METRES)


def best_of(leads: list[Lead], toward: Array | None = None) -> Array | None:
    def score(lead: Lead) -> float:
        if toward is None:
            return lead.worth
        return lead.worth * math.exp(-min(math.dist(lead.place, toward), _FURTHEST_PULL) / _PULL)

    return max(leads, key=score).place if leads else None


def frontier_leads(planner: Planner, memory: Memory, search: Search) -> list[Lead]:
    """Reachable places that show floor which the map lacks."""
    grid = planner.grid
    unknown = grid.open_unknown
    if planner.is_past_people:  # nobody is asked to move for what may only be the wall behind them
        is_open = np.zeros(grid.shape, bool)
        is_open[grid.cells(memory.scan_map.arrays["open"][:, :2])] = True
        unknown = unknown & ndimage.binary_dilation(is_open, np.ones((3, 3), bool))
    blocking = ndimage.binary_closing(grid.occupied, np.ones((3, 3), bool))

    def shown(place: Array) -> Mask:
        cells = grid.cells(place + _RAYS)
        return unknown[cells] & ~np.logical_or.accumulate(blocking[cells], axis=1)

    return _leads(planner, [*memory.viewpoints, *search.dead_ends], shown)


def close_leads(planner: Planner, memory: Memory, search: Search) -> list[Lead]:
    """Reachable places that show floor and furniture which this search has not yet seen from close by."""
    if planner.is_past_people:
        return []
    sight = CloseSight(planner.grid, memory, search)

    def shown(place: Array) -> Mask:
        cells, seen = sight.from_(place, _RAYS)
        return sight.unsearched[cells] & seen & (_RANGES < CLOSE - _PROMISE_MARGIN)

    return _leads(planner, [*memory.viewpoints[search.began :], *search.dead_ends], shown)


class CloseSight:
    def __init__(self, grid: Grid, memory: Memory, search: Search) -> None:
        self._grid, self._height = grid, ndimage.grey_closing(grid.height, (3, 3))
        self.searchable: Mask = grid.known & (self._height < _HIGHEST_SURFACE)
        unsearched = self.searchable.copy()
        for pose in (pose for pose in memory.viewpoints[search.began :] if grid.covers(pose)):
            (x, y), seen = self.from_(np.array(pose[:2]), _FINE_RAYS)
            unsearched[x[seen], y[seen]] = False
        self.unsearched: Mask = ndimage.binary_opening(unsearched, np.ones((3, 3), bool))

    def from_(self, place: Array, rays: Array, within: float = CLOSE) -> tuple[Cells, Mask]:
        cells = self._grid.cells(place + rays)
        slopes = (self._height[cells] - _EYE) / _RANGES
        horizon = np.maximum.accumulate(slopes, axis=1)
        return cells, (slopes + _SMALLEST_THING / _RANGES >= horizon) & (within > _RANGES)


def worth_a_look(
    directions: Sequence[tuple[float, float]], pose: Pose, memory: Memory, search: Search
) -> list[tuple[float, float]]:
    """Those of the head's pans and tilts that would show what is unknown, or not yet searched."""
    grid = Grid(memory.occupancy, pose, within=2 * _RANGES[-1])
    sight = CloseSight(grid, memory, search)
    cells, seen = sight.from_(np.array(pose[:2]), _FINE_RAYS, within=np.inf)
    is_unknown = seen & ~grid.known[cells]
    is_new = is_unknown | (seen & sight.unsearched[cells] & (_RANGES < CLOSE))
    is_steep = np.arctan2(grid.height[cells] - _EYE, _RANGES) < _STEEP
    # Unknown floor at the robot's feet may have a table over it, which only the level look shows.
    lower_areas = (is_new & is_steep) @ _FINE_AREAS  # along each ray
    level_areas = (is_unknown | (is_new & ~is_steep)) @ _FINE_AREAS

    def promise(pan: float, tilt: float) -> float:
        in_picture = np.cos(_FINE_ANGLES - pose.heading - pan) > math.cos(_HALF_A_PICTURE)
        areas = lower_areas if tilt < _STEEP else level_areas
        return float(areas[in_picture].sum())

    return [direction for direction in directions if promise(*direction) >= _WORTH_A_PICTURE]


def _leads(planner: Planner, spent: Sequence[Sequence[float]], shown: Callable[[Array], Mask]) -> list[Lead]:
    places, costs = planner.places()
    for x, y, *_ in spent:
        fresh = np.hypot(*(places - (x, y)).T) > SPACING
        places, costs = places[fresh], costs[fresh]
    chosen = _roomiest_in_each_patch(planner.grid, places)
    least_gain = WORTH_ASKING if planner.is_past_people else WORTHWHILE
    leads = []
    for place, cost in zip(places[chosen], costs[chosen].tolist(), strict=True):
        mask = shown(place)
        gain = float((mask @ _AREAS).sum())
        if gain >= least_gain:
            centre = place + np.tensordot(mask * _AREAS, _RAYS) / gain
            leads.append(Lead(place, cost, gain, centre))
    return leads


def _roomiest_in_each_patch(grid: Grid, places: Array) -> NDArray[np.intp]:
    """Few candidates, and yet each narrow passage keeps one."""
    roomiest_first = np.argsort(-grid.clearance[grid.cells(places)], kind="stable")
    patches = np.floor(places[roomiest_first] / _PATCH)
    _, first_of_each = np.unique(patches, axis=0, return_index=True)
    return roomiest_first[first_of_each]


def gap_to(thing: Thing, places: Array) -> Array:
    """The distance along the floor to the thing's box."""
    outside = np.maximum(np.abs(places - (thing.x, thing.y)) - np.array(thing.size[:2]) / 2, 0.0)
    gaps: Array = np.linalg.norm(outside, axis=-1)
    return gaps


def place_beside(
    planner: Planner,
    thing: Thing,
    distance: float,
    tried: Sequence[Spot] = (),
    core: Thing | None = None,
    sides: Sequence[Spot] = (),
) -> Array | None:
    """A reachable place about `distance` from the thing, or from its `core`, with a clear way for the arm; here, if
    this is one. It is not near a spot that was `tried`, nor on the same side of the thing as any of `sides`."""
    places, costs = planner.places()
    if np.isfinite(planner.cost[planner.grid.cells(planner.here)]):
        places, costs = np.vstack([planner.here, places]), np.append(-np.inf, costs)  # so that here comes first
    for spot in tried:
        is_new = np.hypot(*(places - spot).T) > _ANOTHER_SIDE
        places, costs = places[is_new], costs[is_new]
    for x, y in sides:
        bearings = np.arctan2(places[:, 1] - thing.y, places[:, 0] - thing.x)
        is_new = np.cos(bearings - math.atan2(y - thing.y, x - thing.x)) < math.cos(_SAME_SIDE)
        places, costs = places[is_new], costs[is_new]
    off = gap_to(core or thing, places) - distance
    is_here = ~np.isfinite(costs)
    will_do = (off > -_TOO_NEAR) & (off < np.where(is_here, _TOO_FAR_TO_STAY, _TOO_FAR))
    scores = costs[will_do] + _METRES_PER_METRE_OFF * np.abs(off[will_do])
    places = places[will_do][np.argsort(scores, kind="stable")]
    for half_width in _ARM_HALF_WIDTHS:
        for place in places:
            if _is_open(planner.grid, place, np.array([thing.x, thing.y]), thing, half_width):
                return np.array(place)
    return next((np.array(place) for place in places if _can_offer(planner.grid, place, thing)), None)


def first_place_beside(
    planner: Planner, thing: Thing, distances: Sequence[float], tried: Sequence[Spot] = (), sides: Sequence[Spot] = ()
) -> Array | None:
    """As `place_beside`, at the first of these distances at which there is one."""
    places = (place_beside(planner, thing, distance, tried, sides=sides) for distance in distances)
    return next((place for place in places if place is not None), None)


def _can_offer(grid: Grid, place: Array, thing: Thing) -> bool:
    """Whether the arm can go part of the way, and some of the thing shows, as someone in a doorway does."""
    centre = np.array([thing.x, thing.y])
    gripper = place + (centre - place) * min(1.0, _OFFER_LENGTH / math.dist(centre, place))
    corners = centre + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * thing.size[:2] / 2
    shows = any(_is_open(grid, place, corner, thing, 0.0) for corner in corners)
    return shows and _is_open(grid, place, gripper, thing, _OFFER_HALF_WIDTH)


def _is_open(grid: Grid, place: Array, end: Array, thing: Thing, half_width: float) -> bool:
    """Whether the strip from here to `end` has been seen, and holds nothing else that reaches the thing's height."""
    line = np.linspace(place, end, 80)
    line = line[gap_to(thing, line) > _PART_OF_THING]
    dx, dy = end - place
    across = np.array([dy, -dx]) / np.hypot(dx, dy)
    strip = line[:, None] + np.linspace(-half_width, half_width, 15)[:, None] * across
    height = grid.height[grid.cells(strip[gap_to(thing, strip) > _PART_OF_THING])].max(initial=0.0)
    return bool(grid.known[grid.cells(line)].all() and height < max(thing.z, _LOWEST_ARM) + _ARM_CLEARANCE)
