"""Tag (Pineau, Gordon and Thrun, 2003) and LaserTag (Somani, Ye, Hsu and Lee, 2013): catch someone who runs away.

    bt-stretch pomdp eval tag.py:tag -t 0.1
    bt-stretch pomdp eval tag.py:laser_tag -t 0.1

A state is the robot's cell times the count of cells, plus the target's cell.
"""

import math
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp import next_random

Cell = tuple[int, int]
States = NDArray[np.int64]

DISCOUNT = 0.95
MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0), "tag": (0, 0)}
TAG = 4
MOVE_REWARD, TAG_REWARD = -1.0, 10.0  # a tag that misses costs as much
WAYS_TO_FLEE = 5
ROOM = ["#####...##", "#####...##", "#####...##", "..........", ".........."]
YARD = ["...........", "..#.....#..", ".....#.....", ".#.......#.", "....#......", ".......#...", "..#........"]
BEAMS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
LASER_NOISE = 2.5  # cells; a reading is never too long
READINGS = 16  # of one beam
TOGETHER = READINGS ** len(BEAMS)  # what the lasers say in the target's cell


def cells_of(rows: list[str]) -> list[Cell]:
    return [(x, y) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark == "."]


def successors(cells: list[Cell]) -> States:
    """The next state, by state, action, and the target's five equally likely ways to flee."""
    numbers = {cell: number for number, cell in enumerate(cells)}

    def moved(cell: Cell, dx: int, dy: int) -> int:
        return numbers.get((cell[0] + dx, cell[1] + dy), numbers[cell])

    def flights(robot: Cell, target: Cell) -> list[int]:
        """One to stay, and two along each axis: both away from the robot, or one each way if it is level."""
        away_x, away_y = np.sign(np.subtract(target, robot)).tolist()
        steps = [(0, 0), (away_x or 1, 0), (away_x or -1, 0), (0, away_y or 1), (0, away_y or -1)]
        return [moved(target, *step) for step in steps]

    robots = np.array([[moved(robot, *move) for move in MOVES.values()] for robot in cells])
    targets = np.array([[flights(robot, target) for target in cells] for robot in cells])
    states = robots[:, None, :, None] * len(cells) + targets[:, :, None, :]
    return states.reshape(len(cells) ** 2, len(MOVES), WAYS_TO_FLEE).astype(np.int16)


def worths_in_sight(onward: States, count: int) -> NDArray[np.float64]:
    """The value of each state and action if the target could be seen."""
    is_together = np.eye(count, dtype=bool).ravel()
    rewards = np.array([MOVE_REWARD] * TAG + [-TAG_REWARD])
    worths = np.zeros(onward.shape[:2])
    for _ in range(100):
        worths = rewards + DISCOUNT * worths.max(axis=1)[onward].mean(axis=2)
        worths[is_together, TAG] = TAG_REWARD
    return worths


def chase(rows: list[str]) -> SimpleNamespace:
    """What both problems share. Its observation is the robot's cell, or one more than any if the target is there."""
    cells = cells_of(rows)
    count, onward = len(cells), successors(cells)
    worths = worths_in_sight(onward, count)

    def start(random: float) -> int:
        return int(random * count**2)

    def step(state: int, action: int, random: float) -> tuple[int, int, float, bool]:
        if action == TAG and state // count == state % count:
            return state, count, TAG_REWARD, True
        state = int(onward[state, action, int(random * WAYS_TO_FLEE)])
        robot, target = state // count, state % count
        return state, count if robot == target else robot, -TAG_REWARD if action == TAG else MOVE_REWARD, False

    def policy(states: States) -> int:
        """The action that would be best on average, if the target came in sight after it."""
        best, most = 0, -math.inf
        for action in range(TAG + 1):
            total = 0.0
            for state in states:
                total += worths[state, action]
            if total > most:
                best, most = action, total
        return best

    def describe(state: int) -> str:
        return f"robot {cells[state // count]} target {cells[state % count]}"

    parts = {"start": start, "step": step, "policy": policy, "describe": describe, "upper": worths.max(axis=1)}
    return SimpleNamespace(actions=list(MOVES), discount=DISCOUNT, particles=5000, **parts)


def tag() -> SimpleNamespace:
    return chase(ROOM)


def laser_ranges(cells: list[Cell]) -> NDArray[np.uint8]:
    """For each state and beam, the steps to a wall or to the target."""
    numbers = {cell: number for number, cell in enumerate(cells)}
    ranges = np.zeros((len(cells), len(cells), len(BEAMS)), np.uint8)
    for robot, (x, y) in enumerate(cells):
        for beam, (dx, dy) in enumerate(BEAMS):
            crossed: list[int] = []
            while (cell := (x + dx * (len(crossed) + 1), y + dy * (len(crossed) + 1))) in numbers:
                crossed.append(numbers[cell])
            ranges[robot, :, beam] = len(crossed) + 1
            ranges[robot, crossed, beam] = range(1, len(crossed) + 1)
    return ranges.reshape(-1, len(BEAMS))


def chance_under(reading: int, distance: float) -> float:
    """That a beam reads less than this. It falls short of the distance by the size of a normal error."""
    return math.erfc(max(distance - reading, 0) / LASER_NOISE / math.sqrt(2)) if reading else 0.0


def laser_tag() -> SimpleNamespace:
    """The robot does not know where it is either, and has eight noisy lasers."""
    model, cells = chase(YARD), cells_of(YARD)
    move, count, ranges = model.step, len(cells), laser_ranges(cells)
    distances = np.outer([math.hypot(*beam) for beam in BEAMS], range(ranges.max() + 1))
    under = np.vectorize(chance_under)(np.arange(READINGS + 1), distances[:, :, None])  # by beam, steps and reading

    def step(state: int, action: int, random: float) -> tuple[int, int, float, bool]:
        state, place, reward, has_ended = move(state, action, random)
        if place == count:
            return state, TOGETHER, reward, has_ended
        observation = 0
        for beam in range(ranges.shape[1]):
            random, steps, reading = next_random(random), ranges[state, beam], 0
            while under[beam, steps, reading + 1] <= random:
                reading += 1
            observation += reading << 4 * beam
        return state, observation, reward, has_ended

    def likelihood(observation: int, action: int, state: int) -> float:
        is_together = state // count == state % count
        if is_together or observation == TOGETHER:
            return 1.0 if is_together and observation == TOGETHER else 0.0
        chance = 1.0
        for beam in range(ranges.shape[1]):
            steps, reading = ranges[state, beam], (observation >> 4 * beam) % READINGS
            chance *= under[beam, steps, reading + 1] - under[beam, steps, reading]
        return chance

    model.step, model.likelihood, model.particles = step, likelihood, 20_000
    return model
