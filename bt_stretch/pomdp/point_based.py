"""A lower bound for small models: value vectors improved by exact backups at beliefs that the agent may reach.

Each vector is the true value of some policy, so the bound holds at every belief, however few were visited.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bt_stretch.pomdp.tables import Tables

MOST_VECTORS = 1024
WORK = 3e9  # multiplications, roughly; not seconds, so that the result repeats
_OVERHEAD = 5e5  # what one backup costs before it multiplies anything
_PATH_LENGTH = 40
_QUIET_PATHS = 12

Array = NDArray[np.float64]
Vectors = NDArray[np.float32]


class PointBased:
    def __init__(self, tables: Tables, discount: float, vectors: Vectors, actions: list[int]) -> None:
        self._discount, self._count = discount, len(actions)
        states = np.arange(tables.state_count)
        self._vectors = np.full((len(states), max(MOST_VECTORS, len(actions) + 1)), -1e30, np.float32)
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

    def improve(self, start: Array, guide: NDArray[np.int32], tolerance: float) -> tuple[Vectors, list[int]]:
        """`guide` is the MDP's policy, which leads the early paths to where the rewards are."""
        dice, quiet = np.random.default_rng(0), 0
        while self._spent < self._budget and quiet < _QUIET_PATHS:
            path = self._path(start, guide, dice)
            gains = [self._back_up(belief, tolerance) for belief in reversed(path)]
            quiet = 0 if any(gains) else quiet + 1
        self._prune()
        return np.ascontiguousarray(self._vectors[:, : self._count]), self._actions[: self._count].tolist()

    def telling_beliefs(self, start: Array, guide: NDArray[np.int32], tolerance: float, sweeps: int) -> list[Array]:
        """The start, and beliefs whose best plans differ: as many as can each be backed up `sweeps` times."""
        self.improve(start, guide, tolerance)
        cost = _OVERHEAD + 8 * self._forward.nnz
        affordable = min(max(int(WORK / (cost * sweeps)), 1), MOST_VECTORS)
        stride = max(math.ceil(len(self._beliefs) / affordable), 1)
        spread_out = self._beliefs[::stride]
        return [start, *(np.bincount(states, weights, len(start)).astype(float) for states, weights in spread_out)]

    def _path(self, belief: Array, guide: NDArray[np.int32], dice: np.random.Generator) -> list[Array]:
        guided, wander = dice.random() < 1 - self._spent / self._budget * 2, dice.choice([0.05, 0.3])
        path, state = [belief], _draw(belief, dice)
        while len(path) < _PATH_LENGTH:
            action = int(
                guide[state] if guided and dice.random() < 0.5 else self._actions[self._scores(belief).argmax()]
            )
            action = int(dice.integers(len(self._rewards))) if dice.random() < wander else action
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
        better = self.best_plan(belief, self._vectors[:, : self._count], self._scores(belief).max() + tolerance)
        if better is None:
            return False
        if self._count == self._vectors.shape[1]:
            self._prune()
        self._vectors[:, self._count], self._actions[self._count] = better
        self._count += 1
        self._beliefs.append((belief.nonzero()[0], belief[belief > 0]))
        return True

    def best_plan(self, belief: Array, vectors: Vectors, to_beat: float) -> tuple[Array, int] | None:
        """The vector and the action that are best here, given those for the steps after. None unless it is better."""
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
        values = self._rewards @ belief + self._discount * onward
        action = int(values.argmax())
        if values[action] <= to_beat:
            return None
        choices = np.full(len(self._group_actions), scores[actions == action].sum(axis=0).argmax())
        choices[groups] = scores.argmax(axis=1)
        matrix, states, groups = self._backward[action]
        return self._rewards[action] + self._discount * (matrix @ vectors[states, choices[groups]]), action

    def _prune(self) -> None:
        """Keep the first vectors, and those that are still the best at a belief; the newest if they are too many."""
        best = {}
        for support, weights in self._beliefs:
            best[int((weights.astype(np.float32) @ self._vectors[support, : self._count]).argmax())] = (
                support,
                weights,
            )
        room = (self._vectors.shape[1] - self._first_count) * 3 // 4
        later = sorted((index for index in best if index >= self._first_count), reverse=True)[:room][::-1]
        kept = [*range(self._first_count), *later]
        self._beliefs, self._count = [best[index] for index in later], len(kept)
        self._vectors[:, : len(kept)], self._actions[: len(kept)] = self._vectors[:, kept], self._actions[kept]


def _draw(weights: Array, dice: np.random.Generator) -> int:
    totals = weights.cumsum()
    return min(int(totals.searchsorted(dice.random() * totals[-1], side="right")), len(weights) - 1)
