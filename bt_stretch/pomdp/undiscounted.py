"""Bounds for a model with a discount of 1, by backward induction: a stage for each count of steps that are left."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp.bounds import MOST_VECTOR_CELLS, MOST_VECTORS, SWEEP_WORK, Analysis, Bounds
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.tables import Tables

# The horizon recedes with each step, so a reward that could as well wait would wait for ever.
# A reward at the horizon therefore counts for this share less.
IMPATIENCE = 1e-3
STAND_IN_DISCOUNT = 0.97  # finds the beliefs that matter, and a policy for when the horizon is far


class UndiscountedAnalysis(Analysis):
    def __init__(self, model: Model, hide_observed: bool, horizon: int) -> None:
        super().__init__(model, hide_observed, 1 - IMPATIENCE / horizon)
        self._horizon = horizon
        self._discounted = Analysis(model, hide_observed, STAND_IN_DISCOUNT)
        if self.tables and not self._can_stage(self.tables):
            self.tables = None

    def _can_stage(self, tables: Tables) -> bool:
        cells = (self._horizon + 1) * tables.state_count
        work = self._horizon * self._outcome_count
        return cells <= MOST_VECTOR_CELLS and work <= SWEEP_WORK

    @cached_property
    def _trivial(self) -> Bounds:
        model, horizon = self._model, self._horizon
        safest = int(np.argmax(model.least_rewards))
        worst, best = model.reward_range
        whole_range = (min(worst, 0) * horizon, max(best, 0) * horizon)
        rows = self.tables.state_count if self.tables else 0
        return Bounds(model.least_rewards[safest], best, safest, whole_range, horizon=horizon, stage_rows=rows)

    def _uppers(self) -> NDArray[np.float32]:
        return self._mdp[0]

    def _iterate(self, actions: list[int], work: float) -> tuple[NDArray[np.float32], float, NDArray[np.int32]]:
        """Exact in every stage. The policy is that of the last."""
        assert self.tables
        count = self.tables.state_count
        stages, values = np.zeros((self._horizon + 1, count), np.float32), np.zeros(count)
        policy = np.zeros(count, np.int32)
        for stage in stages[1:]:
            best = np.full(count, -np.inf)
            for action in actions:
                worths = self.tables.back_up(action, values, self.discount)
                policy[worths > best] = action
                best = np.maximum(best, worths)
            stage[:] = values = best
        return stages.ravel(), 0.0, policy

    def _blind_policies(self, tables: Tables) -> tuple[NDArray[np.float32], list[int]]:
        """The value of repeating each action; if they do not all fit, of those that do best from the start."""
        start_rows = self._horizon * tables.state_count + self._start.states
        kept: dict[int, NDArray[np.float32]] = {}
        for action in range(tables.action_count):
            kept[action] = self.repeating(action)
            if len(kept) * len(kept[action]) > MOST_VECTOR_CELLS:
                del kept[min(kept, key=lambda a: float(kept[a][start_rows] @ self._start.weights))]
        return np.column_stack(list(kept.values())), list(kept)

    def _point_based(self, tables: Tables, blind: Bounds) -> Bounds | None:
        if not self._is_small(tables):
            return None
        actions, rows = blind.vector_actions[0], len(blind.vectors)
        endless = np.column_stack([self._discounted.repeating(action) for action in actions])
        solver = self._discounted.improved(endless, actions, min(MOST_VECTORS, MOST_VECTOR_CELLS // rows))
        blind_stages = blind.vectors.reshape(self._horizon + 1, tables.state_count, len(actions))
        stages, stage_actions = solver.staged(blind_stages, self.discount)
        prune = self._discounted.default_prune(endless)
        vectors = stages.reshape(rows, -1)
        return replace(blind, vectors=vectors, vector_actions=stage_actions, method="point-based", prune=prune)
