"""Fits a model's transition and observation tables to runs, by expectation-maximisation (Baum-Welch).

The given model is both the first guess and a Dirichlet prior. So what it holds impossible stays so, and a row that the
runs never reach stays as it is. Each table keeps its own parents, so what it does not depend on is shared.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.definition import Definition
from bt_stretch.pomdp.diagrams import ANY, EACH, Factor
from bt_stretch.pomdp.spaces import Space, Variable

Array = NDArray[np.float64]
Digits = dict[Variable, NDArray[np.intp] | int]

MOST_STATES, MOST_CELLS = 2000, 20_000_000
MOST_ROUNDS = 500
SETTLED = 1e-4  # the largest change of a probability in a round


class Step(NamedTuple):
    action: int
    signal: int | None  # None if nothing was observed


Run = Sequence[Step]


@dataclass(frozen=True)
class Fit:
    tables: dict[Factor, Array]  # with an axis for each parent, and then for the variable
    visits: dict[Factor, Array]  # how many steps each row is thought to have been used for


def dense(factor: Factor) -> Array:
    """The table with its wildcards written out: an axis for each parent, and then for the variable."""
    sizes = [len(variable.values) for variable in factor.axes]
    if math.prod(sizes) > MOST_CELLS:
        raise BadInput(f"{factor.where}: this table is too large to learn: it has over {MOST_CELLS:,} cells")
    table = np.zeros(sizes)
    for entry in factor.entries:
        cells = tuple(slice(None) if token < 0 else token for token in entry.pattern)
        shape = [1 if token == ANY else size for token, size in zip(entry.pattern, sizes, strict=True) if token < 0]
        if not isinstance(entry.numbers, str):
            table[cells] = entry.numbers.reshape(shape)
        elif entry.numbers == "identity":
            table[cells] = np.eye(sizes[entry.pattern.index(EACH)]).reshape(shape)
        else:
            table[cells] = 1 / sizes[-1]
    return np.asarray(table / table.sum(axis=-1, keepdims=True))


class Learner:
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._space = Space("state", definition.after)
        if self._space.size > MOST_STATES:
            raise BadInput(f"{definition.where}: it has {self._space.size:,} states; learning takes {MOST_STATES:,}")
        self.prior = {factor: dense(factor) for factor in (*definition.transitions, *definition.sensing)}
        self._states = np.arange(self._space.size)
        starting = self._digits_of(definition.before, self._states)
        self._start = math.prod((dense(f)[_cells(f, starting)] for f in definition.start), start=np.ones(1))
        self._keep_reachable_states()

    def _keep_reachable_states(self) -> None:
        actions = range(Space("action", self._definition.actions).size)
        leads_to = sum(self._chances(self.prior, Step(action, None)) for action in actions) > 0
        reached = self._start > 0
        while True:
            successors = np.asarray(leads_to)[reached].any(axis=0)
            if reached[successors].all():
                break
            reached = reached | successors
        self._states, self._start = self._states[reached], self._start[reached]

    def without_the_impossible(self, run: Run) -> list[Step]:
        """As an agent does, it takes an observation that the model cannot explain as not made."""
        chances = self._chances_for(self.prior, [run])
        belief = self._start
        kept = []
        for step in run:
            if not (belief @ chances[step]).any():
                step = Step(step.action, None)
                chances[step] = self._chances(self.prior, step)
            belief = belief @ chances[step]
            belief /= belief.sum()
            kept.append(step)
        return kept

    def log_likelihood(self, tables: dict[Factor, Array], runs: Sequence[Run]) -> float:
        """The mean over the observations."""
        chances = self._chances_for(tables, runs)
        total = sum(float(np.log(self._forward(chances, run)[1]).sum()) for run in runs)
        return total / max(sum(step.signal is not None for run in runs for step in run), 1)

    def fit(self, runs: Sequence[Run], prior_weight: float, first_guess: Fit | None = None) -> Fit:
        """Each row of the prior counts as `prior_weight` steps."""
        tables = first_guess.tables if first_guess else self.prior
        rounds, change = 0, math.inf
        while change > SETTLED and rounds < MOST_ROUNDS:
            counts = self._expected_counts(tables, runs)
            weighed = {factor: counts[factor] + prior_weight * prior for factor, prior in self.prior.items()}
            better = {factor: table / table.sum(axis=-1, keepdims=True) for factor, table in weighed.items()}
            change = max(float(np.abs(better[factor] - tables[factor]).max()) for factor in tables)
            tables, rounds = better, rounds + 1
        return Fit(tables, {factor: count.sum(axis=-1) for factor, count in counts.items()})

    def _expected_counts(self, tables: dict[Factor, Array], runs: Sequence[Run]) -> dict[Factor, Array]:
        chances = self._chances_for(tables, runs)
        earlier: dict[Step, list[Array]] = {step: [] for step in chances}  # the belief before each such step
        later: dict[Step, list[Array]] = {step: [] for step in chances}  # how well each next state explains the rest
        for run in runs:
            beliefs, likelihoods = self._forward(chances, run)
            explains = np.ones(len(self._states))
            for step, belief, likelihood in zip(run[::-1], beliefs[::-1], likelihoods[::-1], strict=True):
                explains = explains / likelihood
                earlier[step].append(belief)
                later[step].append(explains)
                explains = chances[step] @ explains
        counts = {factor: np.zeros_like(table) for factor, table in tables.items()}
        for step, chance in chances.items():
            pairs = chance * (np.array(earlier[step]).T @ np.array(later[step]))  # of a state and the next
            for factor, cells in self._cells_of(step).items():
                np.add.at(counts[factor], tuple(np.broadcast_to(cell, pairs.shape) for cell in cells), pairs)
        return counts

    def _forward(self, chances: dict[Step, Array], run: Run) -> tuple[list[Array], list[float]]:
        """The belief before each step, and the likelihood of what that step observed."""
        belief, beliefs, likelihoods = self._start, [], []
        for step in run:
            beliefs.append(belief)
            belief = belief @ chances[step]
            likelihoods.append(float(belief.sum()))
            belief /= likelihoods[-1]
        return beliefs, likelihoods

    def _chances_for(self, tables: dict[Factor, Array], runs: Sequence[Run]) -> dict[Step, Array]:
        steps = {step for run in runs for step in run}
        if len(steps) * len(self._states) ** 2 > MOST_CELLS:
            raise BadInput(f"{self._definition.where}: it has too many states and observations to be learnt")
        return {step: self._chances(tables, step) for step in sorted(steps, key=str)}

    def _chances(self, tables: dict[Factor, Array], step: Step) -> Array:
        """From each state, of going to each next state and observing that."""
        chances = np.ones((len(self._states), len(self._states)))
        for factor, cells in self._cells_of(step).items():
            chances *= tables[factor][cells]
        if step.signal is not None and not self._definition.observations:  # then the signal is the state
            chances *= self._states == step.signal
        return chances

    def _cells_of(self, step: Step) -> dict[Factor, tuple[NDArray[np.intp] | int, ...]]:
        """For each table that the step used, its cell for each state (a row) and next state (a column)."""
        model = self._definition
        digits = self._digits_of(model.actions, step.action)
        digits |= self._digits_of(model.before, self._states[:, None]) | self._digits_of(model.after, self._states)
        if step.signal is None:
            return {factor: _cells(factor, digits) for factor in model.transitions}
        digits |= self._digits_of(model.observations, step.signal)
        return {factor: _cells(factor, digits) for factor in self.prior}

    @staticmethod
    def _digits_of(variables: tuple[Variable, ...], numbers: NDArray[np.intp] | int) -> Digits:
        strides = Space("", variables).strides
        return {v: numbers // stride % len(v.values) for v, stride in zip(variables, strides, strict=True)}


def _cells(factor: Factor, digits: Digits) -> tuple[NDArray[np.intp] | int, ...]:
    return tuple(digits[variable] for variable in factor.axes)
