"""RockSample(n, k) (Smith and Simmons, 2004): a rover samples the good ones of k rocks, and leaves by the east.

    bt-stretch pomdp eval rock_sample.py:small -t 0.1
    bt-stretch pomdp eval rock_sample.py:large -t 0.1

A state is the rover's cell, followed by a bit for each rock that is good.
"""

import random as seeded
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

Cell = tuple[int, int]

DISCOUNT = 0.95
NORTH, EAST, SOUTH, WEST, SAMPLE, FIRST_CHECK = range(6)
NOTHING, BAD, GOOD = range(3)
PRIZE, BLUNDER = 10.0, -100.0
HALF_EFFICIENCY_DISTANCE = 20
DOUBT = 1.0  # imagined states with bad rocks, so that a few particles do not pass for certainty
OTHER_ROUTES = 7
HOPELESS = 0.05  # the chance of being good, under which a rock is left out


def best_tours(size: int, rocks: list[Cell], distances: NDArray[np.int64]) -> NDArray[np.float32]:
    """The value of each state if the rocks could be seen."""
    fading = (DISCOUNT**distances).astype(np.float32)  # from each cell to each rock
    leaving = (PRIZE * DISCOUNT ** (size - 1 - np.arange(size * size) // size)).astype(np.float32)
    sets, places = np.arange(2 ** len(rocks)), [x * size + y for x, y in rocks]
    sampling = np.zeros((len(rocks), len(sets)), np.float32)  # the value of sampling a rock, with this set good
    for count in range(1, len(rocks) + 1):
        for rock, place in enumerate(places):
            good = sets[(np.bitwise_count(sets) == count) & (sets >> rock & 1 == 1)]
            onward = (fading[place, :, None] * sampling[:, good ^ 1 << rock]).max(axis=0, initial=leaving[place])
            sampling[rock, good] = PRIZE + DISCOUNT * onward
    cells = zip(fading, leaving, strict=True)
    return np.concatenate([(to_rocks[:, None] * sampling).max(axis=0, initial=out) for to_rocks, out in cells])


def decide(good: float, bad: float, way: float, onward: float, skipping: float) -> float:
    """The best of skipping a rock, sampling it unseen, and checking it on the spot; `way` discounts the drive."""
    sampled = PRIZE + DISCOUNT * onward
    unseen = good * sampled + bad * (sampled - 2 * PRIZE)
    return max((good + bad) * skipping, way * max(unseen, DISCOUNT * (good * sampled + bad * onward)))


def rock_sample(size: int, count: int, rocks: list[Cell] | None = None) -> SimpleNamespace:
    """Without `rocks`, they are placed at random, the same way each time."""
    cells = [(x, y) for x in range(size) for y in range(size)]
    first_cell = size // 2
    rocks = rocks or seeded.Random(0).sample(cells[:first_cell] + cells[first_cell + 1 :], count)
    offsets = np.array(cells)[:, None] - np.array(rocks)
    distances = np.abs(offsets).sum(axis=2)
    accuracy = (1 + 2 ** (-np.linalg.norm(offsets, axis=2) / HALF_EFFICIENCY_DISTANCE)) / 2
    rock_at = np.array([rocks.index(cell) if cell in rocks else -1 for cell in cells])
    places = np.array([x * size + y for x, y in rocks])
    fading = DISCOUNT ** np.arange(2 * size)

    def start(random: float) -> int:
        return first_cell << count | int(random * 2**count)

    def step(state: int, action: int, random: float) -> tuple[int, int, float, bool]:
        cell = state >> count
        if action >= FIRST_CHECK:
            is_good, is_right = state >> action - FIRST_CHECK & 1 == 1, random < accuracy[cell, action - FIRST_CHECK]
            return state, GOOD if is_good == is_right else BAD, 0.0, False
        if action == SAMPLE:
            rock = int(rock_at[cell])
            if rock < 0:
                return state, NOTHING, BLUNDER, False
            return state & ~(1 << rock), NOTHING, PRIZE if state >> rock & 1 else -PRIZE, False
        dx, dy = (action == EAST) - (action == WEST), (action == NORTH) - (action == SOUTH)
        x, y = cell // size + dx, cell % size + dy
        if x == size:
            return state, NOTHING, PRIZE, True
        if x < 0 or not 0 <= y < size:
            return state, NOTHING, BLUNDER, False
        return state + (dx * size + dy << count), NOTHING, 0.0, False

    def likelihood(observation: int, action: int, state: int) -> float:
        if action < FIRST_CHECK or observation == NOTHING:
            return 1.0 if action < FIRST_CHECK and observation == NOTHING else 0.0
        right: float = accuracy[state >> count, action - FIRST_CHECK]
        return right if (state >> action - FIRST_CHECK & 1 == 1) == (observation == GOOD) else 1 - right

    def route_value(route: NDArray[np.int64], shares: NDArray[np.float64], cell: int) -> float:
        """Of taking the rocks in this order: it skips each, goes there, or first checks it from where it stands."""
        stops = np.append(cell, places[route])
        values = PRIZE * fading[size - 1 - stops // size]  # at each stop, with the rocks that are still to come
        for turn in range(len(route), 0, -1):
            rock, onward = route[turn - 1], values[turn]
            for stop in range(turn):
                way, right = fading[distances[stops[stop], rock]], accuracy[stops[stop], rock]
                good, bad, skipping = shares[rock], 1 - shares[rock], values[stop]
                checking = decide(good * right, bad * (1 - right), way, onward, skipping)
                checking += decide(good * (1 - right), bad * right, way, onward, skipping)
                values[stop] = max(decide(good, bad, way, onward, skipping), DISCOUNT * checking)
        return float(values[0])

    def plan_route(shares: NDArray[np.float64], rounds: int) -> NDArray[np.int64]:
        """Each rock goes where it adds most. A second round mends the early choices."""
        route = np.empty(0, np.int64)
        for rock in np.tile(np.argsort(distances[first_cell]), rounds):
            others = route[route != rock]
            choices = [np.insert(others, place, rock) for place in range(len(others) + 1)]
            route = max(choices, key=lambda choice: route_value(choice, shares, first_cell))
        return route

    # One route for knowing nothing, and others for what it may find out.
    findings = np.random.default_rng(0).choice([0.05, 0.5, 0.5, 0.95], (OTHER_ROUTES, count))
    routes = np.array([plan_route(np.full(count, 0.5), 2), *(plan_route(shares, 1) for shares in findings)])

    def lower(states: NDArray[np.int64]) -> float:
        shares = np.empty(count)
        for rock in range(count):
            good = 0
            for state in states:
                good += state >> rock & 1
            shares[rock] = good / (len(states) + DOUBT)
        best = 0.0
        for route in routes:
            best = max(best, route_value(route[shares[route] > HOPELESS], shares, states[0] >> count))
        return best

    def describe(state: int) -> str:
        return f"{cells[state >> count]} {''.join('-+'[state >> rock & 1] for rock in range(count))}"

    return SimpleNamespace(
        actions=["north", "east", "south", "west", "sample", *(f"check{rock}" for rock in range(count))],
        observations=["nothing", "bad", "good"],
        discount=DISCOUNT,
        start=start,
        step=step,
        likelihood=likelihood,
        upper=best_tours(size, rocks, distances),
        lower=lower,
        describe=describe,
    )


def small() -> SimpleNamespace:
    """RockSample(7, 8), with the rocks where its authors put them."""
    return rock_sample(7, 8, [(2, 0), (0, 1), (3, 1), (6, 3), (2, 4), (3, 4), (5, 5), (1, 6)])


def large() -> SimpleNamespace:
    return rock_sample(15, 15)
