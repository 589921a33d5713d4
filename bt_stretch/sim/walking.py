"""How a simulated person gets about: from place to place, round the robot, and out of its way when asked."""

import itertools
import random
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from bt_stretch.robot.kinematics import TURN_RADIUS, Array, Pose
from bt_stretch.sim.catalogue import PERSON_RADIUS
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.stretch import SimulatedStretch
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import CELL, Resident, World

STEP = 0.1  # seconds
WALKING_SPEED = 0.8

# Metres.
FROM_THE_ROBOT = TURN_RADIUS + PERSON_RADIUS + 0.05
FROM_THE_GRIPPER, FROM_LOOSE_THINGS = PERSON_RADIUS + 0.15, PERSON_RADIUS + 0.1
EARSHOT, ASKED_WITHIN = 6.0, 2.5
ASIDE = (1.2, 2.5)  # how far they go to make way
AT_PLACE = 0.3

# Seconds.
PAUSE = (10.0, 40.0)  # at each place
WAITS_FOR_ROBOT = 60.0  # once it has spoken, if they heed it
HELD_UP = 1.0  # before they look for another way
HEEDS = 0.75  # the chance, for each sentence
MOST_DETOURS = 5

Script = Iterator[None]
_NEIGHBOURS = ((1, 0), (0, 1), (1, 1), (1, -1))


class Walker:
    """They never walk into the robot, so a collision is the robot's doing."""

    def __init__(
        self, physics: Physics, robot: SimulatedStretch, index: int, seed: int, stand: Callable[[Pose], None]
    ) -> None:
        self._physics, self._robot, self._stand = physics, robot, stand
        self._body = physics.world.people[index]
        self._dice = random.Random(f"walker {index} {seed}")
        self._pose = self._body.pose
        self._places = itertools.cycle([*self._body.walks, self._body.pose[:2]])
        self._heard = 0
        self._script = self._go_round()

    def advance(self, pose: Pose) -> None:
        self._pose = pose
        for _, text in self._robot.said[self._heard :]:
            self._hear(text)
        self._heard = len(self._robot.said)
        next(self._script)

    def _hear(self, text: str) -> None:
        distance = self._pose.distance_to(*self._robot.pose[:2])
        if "excuse me" in text.lower():
            if distance < ASKED_WITHIN:
                self._script = itertools.chain(self._make_way(), self._go_round())
        elif distance < EARSHOT and self._dice.random() < HEEDS:
            self._script = itertools.chain(wait(WAITS_FOR_ROBOT), self._go_round())

    def _go_round(self) -> Script:
        while self._body.walks:
            yield from self._walk_to(np.array(next(self._places)))
            yield from wait(self._dice.uniform(*PAUSE))
        yield from itertools.repeat(None)

    def _make_way(self) -> Script:
        yield from wait(self._dice.uniform(1.0, 3.0))
        cells, metres, _ = self._ways()
        places = self._plan.points[cells]
        aside = np.abs(self._robot.pose.to_base(places)[:, 1])
        worth = np.where((metres > ASIDE[0]) & (metres < ASIDE[1]), aside + self._plan.clearance[cells], -np.inf)
        if np.isfinite(worth.max()):
            yield from self._walk_to(places[worth.argmax()])
        yield from wait(self._dice.uniform(*PAUSE))

    def _walk_to(self, goal: Array) -> Script:
        for _ in range(MOST_DETOURS):
            for x, y in self._strides_to(goal).tolist():
                if self._meets_robot(x, y):
                    break
                self._stand(Pose(x, y, self._pose.bearing_to(x, y)))
                yield
            if self._pose.distance_to(*goal) < AT_PLACE:
                return
            yield from wait(HELD_UP)

    def _meets_robot(self, x: float, y: float) -> bool:
        there, robot = Pose(x, y), self._robot
        parts = ((robot.pose[:2], FROM_THE_ROBOT - CELL), (robot.grasp_point[:2], FROM_THE_GRIPPER - CELL))
        return any(there.distance_to(*at) < min(gap, self._pose.distance_to(*at)) for at, gap in parts)

    def _strides_to(self, goal: Array) -> Array:
        """A place for each tick, or no places if there is no way."""
        cells, metres, before = self._ways()
        places = self._plan.points[cells]
        gaps = np.where(np.isfinite(metres), np.hypot(*(places - goal).T), np.inf)
        way = [int(gaps.argmin())]
        while gaps.min() < AT_PLACE and before[way[-1]] >= 0:
            way.append(int(before[way[-1]]))
        way.reverse()
        strides = np.arange(WALKING_SPEED * STEP, metres[way[-1]], WALKING_SPEED * STEP)[: len(way) - 1]
        return np.column_stack([np.interp(strides, metres[way], axis) for axis in places[way].T])

    def _ways(self) -> tuple[tuple[NDArray[np.intp], ...], Array, NDArray[np.int32]]:
        """The cells that they could stand in, with the length of the walk to each, and the cell before it."""
        is_free = self._free_floor()
        cells = np.nonzero(is_free)
        numbers = np.full(np.add(is_free.shape, 1), -1)
        numbers[cells] = np.arange(len(cells[0]))
        starts, ends, lengths = [], [], []
        for dx, dy in _NEIGHBOURS:
            neighbours = numbers[cells[0] + dx, cells[1] + dy]
            starts.append(np.flatnonzero(neighbours >= 0))
            ends.append(neighbours[starts[-1]])
            lengths.append(np.full(len(ends[-1]), np.hypot(dx, dy) * CELL))
        edges = (np.concatenate(starts), np.concatenate(ends))
        graph = sparse.csr_array((np.concatenate(lengths), edges), shape=(len(cells[0]),) * 2)
        here = int(numbers[self._plan.cell(self._pose.x, self._pose.y)])
        metres, before = dijkstra(graph, False, [here], return_predecessors=True)
        return cells, metres[0], before[0]

    def _free_floor(self) -> NDArray[np.bool_]:
        physics, robot, points = self._physics, self._robot, self._plan.points
        is_free: NDArray[np.bool_] = self._plan.clearance >= PERSON_RADIUS + CELL
        avoided = [(physics.centre(body)[:2], FROM_LOOSE_THINGS) for body, it in physics.items.items() if it.movable]
        avoided += [(np.array(robot.pose[:2]), FROM_THE_ROBOT), (robot.grasp_point[:2], FROM_THE_GRIPPER)]
        for at, gap in avoided:
            is_free &= np.linalg.norm(points - at, axis=-1) >= min(gap, self._pose.distance_to(*at))
        is_free |= np.linalg.norm(points - self._pose[:2], axis=-1) < 2 * CELL
        return is_free

    @cached_property
    def _plan(self) -> TrueFloor:
        return TrueFloor(self._physics.world)


def out_of_walking_reach(world: World, person: Resident) -> list[tuple[float, float]]:
    plan = TrueFloor(world)
    floor = plan.points[plan.reachable(person.pose, PERSON_RADIUS)]
    return [place for place in person.walks if np.hypot(*(floor - place).T).min(initial=np.inf) >= AT_PLACE]


def wait(seconds: float) -> Script:
    return itertools.repeat(None, round(seconds / STEP))
