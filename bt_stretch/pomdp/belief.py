"""A belief over states: exact while it fits, and weighted particles beyond that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp.model import Model

MOST_EXACT = 65_536  # states with any probability
MOST_OUTCOMES = 64 * MOST_EXACT  # that an exact update may visit
PARTICLES, FEWEST_PARTICLES = 20_000, 1000
# What an update may do for each second of a step, so that it takes well under the step's time.
OUTCOMES_A_SECOND, PARTICLES_A_SECOND = 5_000_000, 500_000
FEWEST_OUTCOMES = 10_000


@dataclass(frozen=True, eq=False)
class Belief:
    states: NDArray[np.int64]
    weights: NDArray[np.float64]  # they sum to 1
    exact: bool = True

    def draw(self, count: int, dice: np.random.Generator) -> NDArray[np.int64]:
        """One state from each of `count` equal shares of the probability."""
        places = np.searchsorted(np.cumsum(self.weights), evenly_spread(count, dice))
        return self.states[np.minimum(places, len(self.states) - 1)]


def evenly_spread(count: int, dice: np.random.Generator) -> NDArray[np.float64]:
    """One random number from each of `count` equal parts of the range from 0 to 1."""
    return (np.arange(count) + dice.random(count)) / count


def merge_equal(states: NDArray[np.int64], weights: NDArray[np.float64], *, exact: bool) -> Belief:
    """Each state once, with the sum of its weights."""
    distinct, places = np.unique(states, return_inverse=True)
    return Belief(distinct, np.bincount(places, weights).astype(float), exact)


def start(model: Model, known: Mapping[int, int], dice: np.random.Generator) -> tuple[Belief, bool]:
    nowhere = Belief(np.zeros(1, np.int64), np.ones(1))
    draw_a_start = model.actions.size  # the dynamics have one more action, which does that
    return update(model, nowhere, draw_a_start, None, known, dice)


def update(
    model: Model,
    belief: Belief,
    action: int,
    observation: int | None,
    known: Mapping[int, int],
    dice: np.random.Generator,
    seconds: float = math.inf,
) -> tuple[Belief, bool]:
    """Bayes' rule, given the values of the state variables in `known`; and whether all that was possible.

    An impossible observation is ignored. Impossible values of state variables replace the predicted ones.
    The fewer `seconds` a step has, the sooner particles take over.
    """
    if seen := _step(model, belief, action, observation, known, dice, seconds):
        return seen, True
    if predicted := _step(model, belief, action, None, known, dice, seconds):
        return predicted, False
    predicted = _step(model, belief, action, None, {}, dice, seconds)
    assert predicted, "every row of a checked model sums to 1"
    states = predicted.states.copy()
    for variable, value in known.items():
        states += (value - digits(model, states, variable)) * model.states.strides[variable]
    return merge_equal(states, predicted.weights, exact=predicted.exact), False


def digits(model: Model, states: NDArray[np.int64], variable: int) -> NDArray[np.int64]:
    return states // model.states.strides[variable] % len(model.states.variables[variable].values)


def _step(
    model: Model,
    belief: Belief,
    action: int,
    observation: int | None,
    known: Mapping[int, int],
    dice: np.random.Generator,
    seconds: float,
) -> Belief | None:
    count = len(model.states.variables)
    sensed = [-1] * len(model.observations.variables) if observation is None else model.observations.digits(observation)
    # A value for each variable before the step, each after it, and each observed; -1 where it is unknown.
    evidence = [-1] * count + [known.get(variable, -1) for variable in range(count)] + sensed
    room = min(MOST_EXACT, model.states.size)
    most_work = int(min(MOST_OUTCOMES, max(OUTCOMES_A_SECOND * seconds, FEWEST_OUTCOMES)))
    work_after_merging = most_work - len(belief.states)
    found = None
    if work_after_merging > 0:
        sources, shares = model.dynamics.merged(belief.states, belief.weights, action)
        found = model.dynamics.propagate(sources, shares, action, evidence, room, work_after_merging)
    exact = belief.exact and found is not None
    if found is None:
        size = int(min(PARTICLES, max(PARTICLES_A_SECOND * seconds, FEWEST_PARTICLES)))
        particles, luck = belief.draw(size, dice), int(dice.integers(2**63))
        found = model.dynamics.propagate(particles, np.ones(size), action, evidence, size, size, luck)
        assert found, "each particle has at most one successor"
    states, weights = found
    keep = weights > 0
    for variable, value in known.items():  # the step never looks at a variable that keeps its value
        keep &= digits(model, states, variable) == value
    return Belief(states[keep], weights[keep] / weights[keep].sum(), exact) if keep.any() else None
