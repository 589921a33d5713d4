"""A lower bound for small models: value vectors improved by exact backups at beliefs that the agent may reach.

Each vector is the true value of some policy, so the bound holds at every belief, however few were visited.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bt_stretch.pomdp.tables import Tables

WORK = 3e9  # multiplications, roughly; not seconds, so that the result repeats
_OVERHEAD = 5e5  # what one backup costs before it multiplies anything
_PATH_LENGTH = 40
_QUIET_PATHS = 12
_HABIT_SHARE = 0.25  # of the paths, that repeat one action
_GUIDED_SHARE = 0.5  # of a guided path's steps, that follow the MDP's policy
_WANDERING_SHARES = (0.05, 0.3)  # of a path's steps, that are random; each path draws one

Array = NDArray[np.float64]
Vectors = NDArray[np.float32]


class _Plan(NamedTuple):
    value: float
    action: int
    choices: NDArray[np.intp]  # the vector to go on with, after each group


class PointBased:
    def __init__(
        self, tables: Tables, discount: float, vectors: Vectors, actions: list[int], most_vectors: int
    ) -> None:
        self._discount, self._count = discount, len(actions)
        states = np.arange(tables.state_count)
        self._vectors = np.full((len(states), max(most_vectors, len(actions) + 1)), -1e30, np.float32)
        self._vectors[:, : len(actions)] = vectors
        self._actions = np.zeros(self._vectors.shape[1], np.int32)
        self._actions[: len(actions)] = actions
        self._first_count = len(actions)
        self._beliefs: list[tuple[NDArray[np.intp], Array]] = []  # one at which each later vector was the best
        self._spent, self._budget = 0.0, WORK * min(1.0, (len(states) + 5) / 50)  # few states need few backups
        # A pair is a signal with a next state; a group is an action with a signal.
        rewards, matrices, pair_states, pair_groups, group_actions = [], [], [], [], list[int]()
        for action in range(tables.action_count):
            sources, outcomes = tables.listing(action, states)
            rewards.append(np.bincount(sources, outcomes["chance"] * outcomes["reward"], len(states)))
            sources, outcomes = sources[outcomes["signal"] >= 0], outcomes[outcomes["signal"] >= 0]
            signals, groups = np.unique(outcomes["signal"], return_inverse=True)
            pairs, rows = np.unique(groups * len(states) + sources + outcomes["shift"], return_inverse=True)
            matrices.append(sparse.csr_array((outcomes["chance"], (rows, sources)), shape=(len(pairs), len(states))))
            pair_states.append(pairs % len(states))
            pair_groups.append(pairs // len(states) + len(group_actions))
            group_actions += [action] * len(signals)
        self._rewards = np.array(rewards)
        self._forward = sparse.vstack(matrices, format="csr")
        self._backward = [(m.T.tocsr(), s, g) for m, s, g in zip(matrices, pair_states, pair_groups, strict=True)]
        self._pair_states, self._pair_groups = np.concatenate(pair_states), np.concatenate(pair_groups)
        self._group_actions = np.array(group_actions, np.intp)

    def improve(self, start: Array, guide: NDArray[np.int32], tolerance: float) -> None:
        """`guide` is the MDP's policy, which leads the early paths to where the rewards are."""
        dice, quiet = np.random.default_rng(0), 0
        while self._spent < self._budget and quiet < _QUIET_PATHS:
            path = self._path(start, guide, dice)
            gains = [self._back_up(belief, tolerance) for belief in reversed(path)]
            quiet = 0 if any(gains) else quiet + 1
        self._prune()

    def best(self) -> tuple[Vectors, list[int]]:
        return np.ascontiguousarray(self._vectors[:, : self._count]), self._actions[: self._count].tolist()

    def staged(self, first_stages: Vectors, discount: float) -> tuple[Vectors, list[list[int]]]:
        """After `improve`: vectors and actions for each count of steps left, under another discount.

        `first_stages[steps, state, vector]` stands in for the vectors that this was made with. Each later vector gets
        a plan that ends well in the first few stages, and from there on the plan that `improve` arrived at.
        """
        stage_count, state_count, first = first_stages.shape
        vectors = np.zeros((stage_count, state_count, self._count), np.float32)
        vectors[:, :, :first] = first_stages
        beliefs = [np.bincount(states, weights, state_count).astype(float) for states, weights in self._beliefs]
        lasting = [self._best_plan(b, self._vectors[:, : self._count], self._discount) for b in beliefs]
        first_actions = self._actions[:first].tolist()
        actions, self._spent = [self._actions[: self._count].tolist()], 0.0
        for stage in range(1, stage_count):
            onward = vectors[stage - 1]
            plans = [self._best_plan(b, onward, discount) for b in beliefs] if self._spent < WORK / 2 else lasting
            chosen = np.array([plan.action for plan in plans], int)
            for action in np.unique(chosen):
                columns = np.flatnonzero(chosen == action)
                choices = np.column_stack([plans[column].choices for column in columns])
                vectors[stage][:, first + columns] = self._follow(action, choices, onward, discount)
            actions.append(first_actions + chosen.tolist())
        return vectors, actions

    def _path(self, belief: Array, guide: NDArray[np.int32], dice: np.random.Generator) -> list[Array]:
        is_guided = dice.random() < 1 - self._spent / self._budget * 2  # ever less often, and never after half the work
        wandering_share = dice.choice(_WANDERING_SHARES)
        # Some beliefs lie only at the end of a long wait, which neither guide would sit through.
        habit = int(dice.integers(len(self._rewards))) if dice.random() < _HABIT_SHARE else None
        path, state = [belief], _draw(belief, dice)
        while len(path) < _PATH_LENGTH:
            if is_guided and dice.random() < _GUIDED_SHARE:
                action = int(guide[state])
            else:
                action = int(self._actions[self._scores(belief).argmax()])
            if dice.random() < wandering_share:
                action = int(dice.integers(len(self._rewards)))
            if habit is not None:
                action = habit
            matrix, states, groups = self._backward[action]
            row = slice(matrix.indptr[state], matrix.indptr[state + 1])
            if dice.random() >= matrix.data[row].sum():
                break
            pair = matrix.indices[row][_draw(matrix.data[row], dice)]
            seen = (self._pair_groups == groups[pair]).nonzero()[0]
            joint, state = (self._forward @ belief)[seen], int(states[pair])
            if not joint.sum() > 0:  # the true state's probability has underflowed
                break
            belief = np.zeros_like(belief)
            belief[self._pair_states[seen]] = joint / joint.sum()
            path.append(belief)
        return path

    def _scores(self, belief: Array) -> Array:
        support = belief.nonzero()[0]
        return np.asarray(belief[support].astype(np.float32) @ self._vectors[support, : self._count])

    def _back_up(self, belief: Array, tolerance: float) -> bool:
        onward = self._vectors[:, : self._count]
        plan = self._best_plan(belief, onward, self._discount)
        if plan.value <= self._scores(belief).max() + tolerance:
            return False
        vector = self._follow(plan.action, plan.choices[:, None], onward, self._discount)[:, 0]
        if self._count == self._vectors.shape[1]:
            self._prune()
        self._vectors[:, self._count], self._actions[self._count] = vector, plan.action
        self._count += 1
        self._beliefs.append((belief.nonzero()[0], belief[belief > 0]))
        return True

    def _best_plan(self, belief: Array, vectors: Vectors, discount: float) -> _Plan:
        joint = self._forward @ belief
        pairs = joint.nonzero()[0]
        groups, rows = np.unique(self._pair_groups[pairs], return_inverse=True)
        states, columns = np.unique(self._pair_states[pairs], return_inverse=True)
        successors = np.zeros((len(groups), len(states)), np.float32)
        successors[rows, columns] = joint[pairs]
        scores = successors @ vectors[states]
        self._spent += _OVERHEAD + 8 * self._forward.nnz + (successors.size / 8 + 2 * len(states)) * vectors.shape[1]
        actions = self._group_actions[groups]
        onward = np.bincount(actions, scores.max(axis=1), len(self._rewards))
        values = self._rewards @ belief + discount * onward
        action = int(values.argmax())
        choices = np.full(len(self._group_actions), scores[actions == action].sum(axis=0).argmax())
        choices[groups] = scores.argmax(axis=1)
        return _Plan(values[action], action, choices)

    def _follow(self, action: int, choices: NDArray[np.intp], onward: Vectors, discount: float) -> Array:
        """A vector for each column of choices: the value of the action, and then of the chosen vectors."""
        matrix, states, groups = self._backward[action]
        later = matrix @ onward[states[:, None], choices[groups]]
        return np.asarray(self._rewards[action][:, None] + discount * later)

    def _prune(self) -> None:
        """Keep the first vectors, and those that are still the best at a belief; the newest if they are too many."""
        best = {}
        for support, weights in self._beliefs:
            scores = weights.astype(np.float32) @ self._vectors[support, : self._count]
            best[int(scores.argmax())] = (support, weights)
        room = (self._vectors.shape[1] - self._first_count) * 3 // 4
        later = sorted((index for index in best if index >= self._first_count), reverse=True)[:room][::-1]
        kept = [*range(self._first_count), *later]
        self._beliefs, self._count = [best[index] for index in later], len(kept)
        self._vectors[:, : len(kept)], self._actions[: len(kept)] = self._vectors[:, kept], self._actions[kept]


def _draw(weights: Array, dice: np.random.Generator) -> int:
    totals = weights.cumsum()
    return min(int(totals.searchsorted(dice.random() * totals[-1], side="right")), len(weights) - 1)
