"""Routes of straight legs, joined by turns on the spot where the base has room to swing its tail."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.occupancy import Occupancy
from bt_stretch.navigation.grid import Grid
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, TURN_RADIUS, Array, Pose

_AXES = ((1, 0), (1, 1), (0, 1), (-1, 1))
_TIGHT_AXES = ((1, 0), (2, 1), (1, 1), (1, 2), (0, 1), (-1, 2), (-1, 1), (-2, 1))  # a narrow gap must be met squarely
_TURN_COST = 0.5  # metres of driving that a turn is worth
_COMFORT = 0.55  # clearance beyond which more is no better
_NARROW_TOLL = 3  # times the distance, that is added where there is no clearance at all

# Metres.
_SHORTCUT_SLACK = 0.03  # by which a straightened leg may pass closer to something than the path did
_SAME_PLACE = 0.01
_TURN_MARGIN, _SIDE_MARGIN, _END_MARGIN = 0.03, 0.02, 0.05  # around the base, on its way out of a tight spot
_JUST_BESIDE, _LONGEST_WAY_OUT = 0.6, 1.5
_SPOTS_TRIED = 50  # the nearest with room to turn


@dataclass(frozen=True)
class Leg:
    x: float
    y: float
    reverse: bool = False


class Planner:
    """The cost of reaching every place at which the robot could stop and turn.

    The search runs over cells and the four axes of the grid, and changes axis only where a turn fits. With `tight`
    it leaves less room round the base, and has eight axes.
    """

    def __init__(self, occupancy: Occupancy, pose: Pose, tight: bool = False, is_past_people: bool = False) -> None:
        self.is_past_people = is_past_people  # whether its map leaves out people who might step aside
        self.grid = grid = Grid(occupancy, pose, tight)
        self._pose, self._axes = pose, _TIGHT_AXES if tight else _AXES
        self.here: Array = np.array(pose[:2])
        drivable = grid.clearance >= self.grid.to_drive
        self._cells = np.nonzero(drivable)
        self._count = len(self._cells[0])
        self._node = np.full(grid.shape, -1)
        self._node[drivable] = np.arange(self._count)
        self._turnable = grid.clearance[drivable] >= self.grid.to_turn
        self.cost: Array = np.full(grid.shape, np.inf)
        self._exit = self._way_out()
        if self._exit is not None:
            start = int(self._node[grid.cells(np.array([self._exit.x, self._exit.y]))])
            starts = start + self._count * np.arange(len(self._axes))
            costs, self._before, _ = dijkstra(self._graph(), False, starts, return_predecessors=True, min_only=True)
            self._costs = costs.reshape(len(self._axes), -1)
            self.cost[drivable] = np.where(self._turnable, self._costs.min(axis=0), np.inf)

    @property
    def is_boxed_in(self) -> bool:
        """Whether no place at all can be reached."""
        return not np.isfinite(self.cost).any()

    def places(self) -> tuple[Array, Array]:
        """The reachable places, and their costs."""
        cells = np.nonzero(np.isfinite(self.cost))
        return self.grid.centres(cells), self.cost[cells]

    def route(self, goal: Array) -> list[Leg] | None:
        cell = self.grid.cells(goal)
        if self._exit is None or not np.isfinite(self.cost[cell]):
            return None
        index = self._node[cell]
        node, nodes = int(index + self._count * self._costs[:, index].argmin()), []
        while node >= 0:
            nodes.append(node % self._count)
            node = int(self._before[node])
        path = np.array([index for index, _ in itertools.groupby(reversed(nodes))])
        points = self.grid.centres((self._cells[0][path], self._cells[1][path]))
        points[0], points[-1] = (self._exit.x, self._exit.y), goal
        legs = [self._exit] + [Leg(x, y) for x, y in self._straighten(points, self._turnable[path])]
        return legs[1:] if self._pose.distance_to(self._exit.x, self._exit.y) < _SAME_PLACE else legs

    def _graph(self) -> sparse.csr_array:
        x, y = self._cells
        toll = 1 + _NARROW_TOLL * np.clip(1 - self.grid.clearance[x, y] / _COMFORT, 0, 1)
        turning = np.flatnonzero(self._turnable)
        edges = []
        for axis, (dx, dy) in enumerate(self._axes):
            neighbours, layer = self._node[x + dx, y + dy], axis * self._count
            here = np.flatnonzero(neighbours >= 0)
            edges.append((here + layer, neighbours[here] + layer, toll[here] * np.hypot(dx, dy) * CELL))
            next_layer = (axis + 1) % len(self._axes) * self._count
            edges.append((turning + layer, turning + next_layer, np.full(len(turning), _TURN_COST)))
        starts, ends, costs = (np.concatenate(column) for column in zip(*edges, strict=True))
        return sparse.csr_array((costs, (starts, ends)), shape=(len(self._axes) * self._count,) * 2)

    def _straighten(self, points: Array, turnable: np.typing.NDArray[np.bool_]) -> list[list[float]]:
        """Skip every corner that can be skipped without passing closer to anything than the path does."""
        room = self.grid.clearance[self.grid.cells(points)]
        stops = np.flatnonzero(turnable).tolist()
        corners, at = [], 0
        while at < len(points) - 1:
            later = [stop for stop in stops if stop > at]
            for stop in reversed(later):
                needed = max(self.grid.to_drive, min(room[at : stop + 1].min() - _SHORTCUT_SLACK, self.grid.to_turn))
                if stop == later[0] or self.grid.narrowest(points[at], points[stop]) >= needed:
                    break
            at = stop
            corners.append(points[at].tolist())
        return corners

    def _way_out(self) -> Leg | None:
        """The first place with room to turn: here, just beside here, or straight ahead or back."""
        here = self.here
        if self.grid.clearance[self.grid.cells(here)] >= self.grid.to_turn:
            return Leg(*here)
        local = self._pose.to_base(self.grid.obstacles[:, :2])
        if np.hypot(*local.T).min(initial=np.inf) > TURN_RADIUS + _TURN_MARGIN:
            spots = self.grid.centres(self._cells)[self._turnable]
            distances = np.hypot(*(spots - here).T)
            for index in np.argsort(distances)[:_SPOTS_TRIED]:
                if distances[index] < _JUST_BESIDE and self.grid.narrowest(here, spots[index]) >= self.grid.to_drive:
                    return Leg(*spots[index])
        beside = local[np.abs(local[:, 1]) < BASE_HALF_WIDTH + _SIDE_MARGIN, 0]
        ahead = beside[beside > 0].min(initial=np.inf) - BASE_FRONT - _END_MARGIN
        behind = beside[beside < 0].max(initial=-np.inf) - BASE_BACK + _END_MARGIN
        for travel in sorted(np.arange(-_LONGEST_WAY_OUT, _LONGEST_WAY_OUT + CELL / 2, CELL), key=abs):
            spot = self._pose.to_world(np.array([travel, 0.0]))
            roomy = self.grid.clearance[self.grid.cells(spot)] >= self.grid.to_turn
            if roomy and behind < travel < ahead and self.grid.narrowest(here, spot) > 0:
                return Leg(spot[0], spot[1], reverse=bool(travel < 0))
        return None
