"""Bounds for a model with a discount of 1, by backward induction: a stage for each count of steps that are left."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp.bounds import MOST_VECTOR_CELLS, SWEEP_WORK, Analysis, Bounds
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.tables import Tables

# The horizon recedes with each step, so a reward that could as well wait would wait for ever.
# A reward at the horizon therefore counts for this share less.
IMPATIENCE = 1e-3
SHORTEST_SCOUTING = 10  # steps that the discounted stand-in looks ahead, when it finds the beliefs to back up at


class UndiscountedAnalysis(Analysis):
    def __init__(self, model: Model, hide_observed: bool, horizon: int) -> None:
        super().__init__(model, hide_observed)
        self._horizon = horizon
        self.discount = 1 - IMPATIENCE / horizon
        if self.tables and not self._can_stage(self.tables):
            self.tables = None

    def _can_stage(self, tables: Tables) -> bool:
        outcomes = sum(count for count, _ in self._surveys)
        return (self._horizon + 1) * tables.state_count <= MOST_VECTOR_CELLS and self._horizon * outcomes <= SWEEP_WORK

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
            kept[action] = self._iterate([action], math.inf)[0]
            if len(kept) * len(kept[action]) > MOST_VECTOR_CELLS:
                del kept[min(kept, key=lambda a: float(kept[a][start_rows] @ self._start.weights))]
        return np.column_stack(list(kept.values())), list(kept)

    def _point_based(self, tables: Tables, blind: Bounds) -> Bounds | None:
        """Each stage's vectors are the blind ones, and the best plans over the stage before at a set of beliefs."""
        if not self._is_small(tables):
            return None
        from bt_stretch.pomdp.point_based import PointBased  # SciPy is slow to import

        stage_count, count = self._horizon + 1, tables.state_count
        blind_stages, blind_actions = blind.vectors.reshape(stage_count, count, -1), blind.vector_actions[0]
        values, _, policy = self._mdp
        spread = float(values[-count:].max() - blind_stages[-1].max(axis=1).min())
        start = np.bincount(self._start.states, self._start.weights, count).astype(float)

        lookahead = max(self._horizon, SHORTEST_SCOUTING)
        scout = PointBased(tables, 1 - 1 / lookahead, blind_stages[-1], blind_actions)
        beliefs = scout.telling_beliefs(start, policy, 2e-5 * spread, self._horizon)
        beliefs = beliefs[: MOST_VECTOR_CELLS // (stage_count * count)]

        solver = PointBased(tables, self.discount, blind_stages[0], blind_actions)
        vectors = np.zeros((stage_count, count, len(blind_actions) + len(beliefs)), np.float32)
        actions = np.zeros((stage_count, vectors.shape[2]), int)
        vectors[:, :, : len(blind_actions)], actions[:, : len(blind_actions)] = blind_stages, blind_actions
        for stage in range(1, stage_count):
            for column, belief in enumerate(beliefs, len(blind_actions)):
                plan = solver.best_plan(belief, vectors[stage - 1], -math.inf)
                assert plan, "any plan beats minus infinity"
                vectors[stage, :, column], actions[stage, column] = plan
        rows = vectors.reshape(stage_count * count, -1)
        return replace(blind, vectors=rows, vector_actions=actions.tolist(), method="point-based", prune=spread / 10)
