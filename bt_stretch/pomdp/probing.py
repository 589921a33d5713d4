"""Random play on a generative model, which finds its mistakes early and tells what its author need not state."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bt_stretch.pomdp.functions import UNREPEATABLE, Functions, is_whole

VISITS = 4000  # steps in all; each visited state tries every action
FEWEST_STATES = 40
EPISODE_LENGTH = 40
STATES_IN_A_SET = 5


class Visit(NamedTuple):
    state: Any
    action: int
    random: float
    after: Any
    observation: Any
    reward: float
    has_ended: bool


@dataclass(frozen=True)
class Probe:
    visits: list[Visit]

    @property
    def has_whole_states(self) -> bool:
        return all(is_whole(visit.state) and is_whole(visit.after) for visit in self.visits)

    @property
    def has_whole_observations(self) -> bool:
        return all(is_whole(visit.observation) and visit.observation >= 0 for visit in self.visits)

    def least_reward(self, action: int) -> float:
        return min(visit.reward for visit in self.visits if visit.action == action)


def probe(functions: Functions) -> Probe:
    """It raises whatever the model does."""
    dice, action_count = np.random.default_rng(0), len(functions.actions)
    visits: list[Visit] = []
    state, steps_left = None, 0
    for _ in range(max(VISITS // action_count, FEWEST_STATES)):
        if not steps_left:
            state, steps_left = functions.start(dice.random()), EPISODE_LENGTH
        tried = [_visit(functions, state, action, dice.random()) for action in range(action_count)]
        visits += tried
        taken = tried[dice.integers(action_count)]
        _check_others(functions, taken)
        state = taken.after
        steps_left = 0 if taken.has_ended else steps_left - 1
    starts = [functions.start(dice.random()) for _ in range(STATES_IN_A_SET)]
    if functions.lower:
        functions.summed_lower(starts)
    if functions.policy:
        functions.default_action(starts)
    return Probe(visits)


def _visit(functions: Functions, state: Any, action: int, random: float) -> Visit:
    result = functions.step(state, action, random)
    if not isinstance(result, tuple) or len(result) != 4:
        raise TypeError(f"step must return (next state, observation, reward, has ended), not {result!r:.80}")
    visit = Visit(state, action, random, *result)
    try:
        hash((state, visit.after, visit.observation))
    except TypeError as error:
        raise TypeError(f"states and observations must be hashable, such as numbers or tuples: {error}") from None
    if visit.observation is None:
        raise ValueError("None stands for an observation that was not made: have step give a name, such as 'nothing'")
    if not isinstance(visit.reward, numbers.Real) or not math.isfinite(visit.reward):
        raise ValueError(f"step must give a finite number as its reward, not {visit.reward!r:.60}")
    return visit


def _check_others(functions: Functions, visit: Visit) -> None:
    if _visit(functions, visit.state, visit.action, visit.random) != visit:
        raise ValueError(UNREPEATABLE)
    names, seen = functions.observations, visit.observation
    if names and seen not in (range(len(names)) if is_whole(seen) else names):
        raise ValueError(f"step gave the observation {seen!r:.60}, which is not one of `observations`")
    if functions.likelihood and not functions.likelihood(seen, visit.action, visit.after) > 0:
        raise ValueError(f"step gave the observation {seen!r:.60} in {visit.after!r:.60}, but its likelihood is 0")
    if functions.upper is not None:
        functions.summed_upper([visit.state])
    if functions.describe:
        functions.describe(visit.state)
