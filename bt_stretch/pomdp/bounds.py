"""Upper and lower bounds on the value of a belief, found from the model alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp import belief as beliefs
from bt_stretch.pomdp.belief import Belief
from bt_stretch.pomdp.dynamics import Stepper
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.search import Cancellation, Search
from bt_stretch.pomdp.tables import Tables

if TYPE_CHECKING:
    from bt_stretch.pomdp.point_based import PointBased

LOWER = ("auto", "trivial", "blind", "rollout")
UPPER = ("auto", "trivial", "mdp")
ROLLOUT_STEPS = 90
SWEEP_WORK = 6e9  # outcomes visited before value iteration settles for a looser bound
SMALL_STATES, SMALL_OUTCOMES = 4000, 400_000  # up to which point-based backups are quick
MOST_SWEEPS = 20_000
MOST_VECTORS = 1024
MOST_VECTOR_CELLS = 40_000_000
ROLLOUT_GAIN = 0.25  # of the gap between the bounds, which rollouts must close, since they slow the search tenfold


@dataclass(frozen=True, eq=False)
class Bounds:
    """Where an array is empty, `least` or `most` stands for every state.

    With a `horizon`, the bounds depend on the steps that are left. `least` and `most` are then those of one step, and
    `uppers` and `vectors` hold a stage of `stage_rows` rows for each count of steps, from 0 to the horizon.
    """

    least: float
    most: float
    safest_action: int
    value_range: tuple[float, float]
    uppers: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    vectors: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 0), np.float32))  # a column a policy
    vector_actions: list[list[int]] = field(default_factory=list)  # each policy's first action, in each stage
    rollout_steps: int = 0
    policy: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))  # of the rollouts
    rollout_action: int = 0  # for lack of a policy
    solved: Tables | None = None  # of a fully observed model, whose one vector is its exact value
    method: str = "trivial"
    prune: float = 0.0  # by default, times the root of the scenarios: sampling noise must not outvote a tight bound
    horizon: int = 0
    stage_rows: int = 0
    own_upper: bool = False  # these three say what to ask a generative model for
    own_lower: bool = False
    own_policy: bool = False

    def at(self, belief: Belief, discount: float, steps: int) -> tuple[float, int, float]:
        """The lower bound, its action, and the upper bound, with so many steps left."""
        stage = steps if self.horizon else 0
        rows = stage * self.stage_rows + belief.states
        least, most = self.least, self.most
        if self.horizon:  # an episode may end after any step
            least, most = min(least, least * steps), max(most, most * steps)
        upper = float(belief.weights @ self.uppers[rows]) if len(self.uppers) else most
        if self.solved:
            values = []
            for action in range(self.solved.action_count):
                sources, outcomes = self.solved.listing(action, belief.states)
                onward = self.vectors[belief.states[sources] + outcomes["shift"], 0]
                values.append(
                    float(belief.weights[sources] * outcomes["chance"] @ (outcomes["reward"] + discount * onward))
                )
            return max(values), int(np.argmax(values)), max(values)
        if not self.vector_actions:
            return least, self.safest_action, upper
        scores = belief.weights.astype(np.float32) @ self.vectors[rows]
        return float(scores.max()), self.vector_actions[stage][scores.argmax()], upper


def trivial_bounds(least_rewards: Sequence[float], most_reward: float, discount: float) -> Bounds:
    """From the least reward of each action and the most of any, earned once or for ever."""
    forever = 1 / (1 - discount)
    safest = int(np.argmax(least_rewards))
    assured = least_rewards[safest]
    # An episode may end after any step, and pay nothing from then on.
    least = min(assured, assured * forever)
    most = max(most_reward, most_reward * forever)
    whole_range = (min(*least_rewards, 0) * forever, max(most_reward, 0) * forever)
    return Bounds(least, most, safest, whole_range)


class _Survey(NamedTuple):
    """Of one action, over all states."""

    outcomes: int
    changes_state: bool


class Analysis:
    """What is worked out once for a model, as its agents see it, under a discount below 1."""

    def __init__(self, model: Model, hide_observed: bool, discount: float) -> None:
        self._model, self.discount = model, discount
        self._fully_observed = not hide_observed and all(variable.observed for variable in model.states.variables)
        self.stepper: Stepper = model.stepper(hide_observed)
        self.tables = self.stepper if isinstance(self.stepper, Tables) else None

    @cached_property
    def _trivial(self) -> Bounds:
        return trivial_bounds(self._model.least_rewards, self._model.reward_range[1], self.discount)

    @cached_property
    def _tolerance(self) -> float:
        least, most = self._trivial.value_range
        return 1e-7 * (most - least) * (1 - self.discount)

    def bounds(self, lower: str, upper: str) -> Bounds:
        bounds = self._trivial
        if self.tables and upper != "trivial":
            bounds = replace(bounds, uppers=self._uppers())
        if lower == "trivial":
            return bounds
        if not self.tables:
            rollouts = (self._with_rollouts(bounds, action) for action in range(self._model.actions.size))
            return max(rollouts, key=self._start_value)
        is_endless = self._model.horizon is None and not bounds.horizon
        if lower == "auto" and self._fully_observed and is_endless:
            values, error, _ = self._mdp
            return replace(bounds, vectors=(values - np.float32(error))[:, None], solved=self.tables, method="exact")
        vectors, actions = self._blind_policies(self.tables)
        bounds = replace(
            bounds, vectors=vectors, vector_actions=[actions] * (bounds.horizon + 1), method="blind policies"
        )
        if lower == "blind":
            return bounds
        if lower == "auto" and (better := self._point_based(self.tables, bounds)):
            return better
        rolling = self._with_rollouts(bounds)
        blind, _, most = bounds.at(self._start, self.discount, bounds.horizon)
        worthwhile = blind + ROLLOUT_GAIN * (most - blind)
        return rolling if lower == "rollout" or self._start_value(rolling) > worthwhile else bounds

    @cached_property
    def _start(self) -> Belief:
        return beliefs.start(self._model, {}, np.random.default_rng(0))[0]

    @cached_property
    def _surveys(self) -> list[_Survey]:
        assert self.tables
        return [_Survey(*self.tables.survey(action)) for action in range(self.tables.action_count)]

    @property
    def _outcome_count(self) -> int:
        return sum(survey.outcomes for survey in self._surveys)

    @cached_property
    def _mdp(self) -> tuple[NDArray[np.float32], float, NDArray[np.int32]]:
        return self._iterate(list(range(self._model.actions.size)), SWEEP_WORK)

    def _uppers(self) -> NDArray[np.float32]:
        values, error, _ = self._mdp
        return (values + np.float32(error)).clip(max=self._trivial.most).astype(np.float32)

    def _iterate(self, actions: list[int], work: float) -> tuple[NDArray[np.float32], float, NDArray[np.int32]]:
        """The best values with these actions if the state were known, the most that they are off, and the policy."""
        assert self.tables
        discount, count = self.discount, self.tables.state_count
        values, policy = np.full(count, self._trivial.value_range[0]), np.zeros(count, np.int32)
        self.tables.sweep(values, policy, np.array(actions, np.int32), discount, False)
        # An action that never changes the state offers the same on every sweep, and values only rise.
        moving = [action for action in actions if self._surveys[action].changes_state]
        work_of_a_sweep = sum(self._surveys[action].outcomes for action in moving)
        sweeps = int(min(MOST_SWEEPS, 1 + work / work_of_a_sweep)) if moving else 0
        change = 0.0
        for sweep in range(sweeps):
            change = self.tables.sweep(values, policy, np.array(moving, np.int32), discount, sweep % 2 == 0)
            if change <= self._tolerance:
                break
        return values.astype(np.float32), change * discount / (1 - discount), policy

    def repeating(self, action: int) -> NDArray[np.float32]:
        """The value of taking one action every time, or less: the sweeps rise to it from below."""
        return self._iterate([action], SWEEP_WORK / self._model.actions.size)[0]

    def _blind_policies(self, tables: Tables) -> tuple[NDArray[np.float32], list[int]]:
        """The value of repeating each action for ever, less those that another beats in every state."""
        kept: dict[int, NDArray[np.float32]] = {}
        slack, start = self._tolerance * 10 / (1 - self.discount), self._start
        for action in range(tables.action_count):
            values = self.repeating(action)
            is_beaten = any((other >= values - slack).all() for other in kept.values())
            if not is_beaten:
                kept = {a: other for a, other in kept.items() if not (values >= other - slack).all()}
                kept[action] = values
            if len(kept) * tables.state_count > MOST_VECTOR_CELLS:
                del kept[min(kept, key=lambda a: float(kept[a][start.states] @ start.weights))]
        return np.column_stack(list(kept.values())), list(kept)

    def _is_small(self, tables: Tables) -> bool:
        return tables.state_count <= SMALL_STATES and self._outcome_count <= SMALL_OUTCOMES

    def _point_based(self, tables: Tables, blind: Bounds) -> Bounds | None:
        if not self._is_small(tables):
            return None
        vectors, actions = self.improved(blind.vectors, blind.vector_actions[0], MOST_VECTORS).best()
        prune = self.default_prune(blind.vectors)
        return replace(blind, vectors=vectors, vector_actions=[actions], method="point-based", prune=prune)

    def improved(self, vectors: NDArray[np.float32], actions: list[int], most_vectors: int) -> "PointBased":
        """Blind policies, after point-based backups."""
        from bt_stretch.pomdp.point_based import PointBased  # SciPy is slow to import

        assert self.tables
        values, _, policy = self._mdp
        start = np.bincount(self._start.states, self._start.weights, self.tables.state_count).astype(float)
        solver = PointBased(self.tables, self.discount, vectors, actions, most_vectors)
        solver.improve(start, policy, max(2e-5 * self._spread(vectors), 1e-6 * float(np.abs(values).max())))
        return solver

    def default_prune(self, blind_vectors: NDArray[np.float32]) -> float:
        """`Bounds.prune`, for a point-based bound that began with these."""
        return self._spread(blind_vectors) / 10

    def _spread(self, vectors: NDArray[np.float32]) -> float:
        """From the worst state's value by these vectors, to the best state's if all were seen."""
        return float(self._mdp[0].max() - vectors.max(axis=1).min())

    def _with_rollouts(self, bounds: Bounds, action: int | None = None) -> Bounds:
        if action is not None:
            return replace(bounds, rollout_steps=ROLLOUT_STEPS, rollout_action=action, method="rollouts of one action")
        return replace(bounds, rollout_steps=ROLLOUT_STEPS, policy=self._mdp[2], method="rollouts of the MDP's policy")

    def _start_value(self, bounds: Bounds) -> float:
        """Of the rollouts, from the start."""
        model, scenarios = self._model, 200
        depth, finite = bounds.horizon or ROLLOUT_STEPS, bounds.horizon > 0
        search = Search(self.stepper, model.states.size, bounds, self.discount, scenarios, depth)
        starts = self._start.draw(scenarios, np.random.default_rng(0))
        least = bounds.value_range[0]
        return search.run(starts, least, 0, least, 0, depth, finite, 0.0, 0.0, np.inf, 0, Cancellation())[1]
