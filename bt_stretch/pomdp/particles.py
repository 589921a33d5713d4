"""The belief of a generative model: weighted particles, of which equal ones are kept as one."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.belief import Belief, evenly_spread, merge_equal
from bt_stretch.pomdp.functions import UNREPEATABLE
from bt_stretch.pomdp.generative import Array, GenerativeModel, States
from bt_stretch.pomdp.search import Search
from bt_stretch.pomdp.tracking import Dice, Root, State, shares_of

COMPILED_PARTICLES, PLAIN_PARTICLES = 50_000, 2000
COMPILED_A_SECOND, FEWEST_PARTICLES = 500_000, 2000  # so that an update takes well under a step's time
MORE_IN_RECOVERY = 4  # times as many particles
LONGEST_REPLAY = 100  # steps


class ParticleTracker:
    is_exact = False

    def __init__(
        self, model: GenerativeModel, lower: str, upper: str, scenarios: int, depth: int, seconds: float
    ) -> None:
        self._model, self._stepper = model, model.stepper()
        self.bounds = model.bounds(lower, upper)
        self.search = Search(self._stepper, 0, self.bounds, model.discount, scenarios, depth)
        in_time = int(min(COMPILED_PARTICLES, max(COMPILED_A_SECOND * seconds, FEWEST_PARTICLES)))
        self._count = model.functions.particles or (in_time if model.is_compiled else PLAIN_PARTICLES)

    @property
    def size(self) -> int:
        return len(self._belief.states)

    @property
    def likeliest_state(self) -> Any:
        return self._belief.states.item(int(self._belief.weights.argmax()))

    def likeliest(self, count: int) -> dict[str, float]:
        named: dict[str, float] = {}
        for index in np.argsort(-self._belief.weights, kind="stable")[:count].tolist():
            name = self._model.name_of(self._belief.states.item(index))
            named[name] = named.get(name, 0.0) + float(self._belief.weights[index])
        return dict(sorted(named.items(), key=lambda pair: -pair[1]))

    def marginal(self, variable: str) -> dict[str, float]:
        raise BadInput("a model in Python has no state variables; use `belief`")

    def start(self, state: State | None, dice: Dice) -> bool:
        _refuse_variables(state)
        self._begin(self._starts(self._count, dice), given=None)
        return True

    def believe(self, weights: Mapping[Any, float]) -> None:
        shares = shares_of(weights)
        states = self._model.as_states([self._state_called(key) for key in weights])
        belief = _merged(states, shares)
        self._begin(belief, given=belief)

    def _state_called(self, key: Any) -> Any:
        """Trees and JSON can give a state only as text."""
        if not isinstance(key, str):
            return key
        for state in self._belief.states.tolist():
            if self._model.name_of(state) == key:
                return state
        return int(key) if self._model.has_whole_states and key.isascii() and key.isdigit() else key

    def _begin(self, belief: Belief, given: Belief | None) -> None:
        self._belief, self._given, self.has_ended = belief, given, False
        self._history: list[tuple[int, Hashable]] = []  # since then, as far as it can be replayed

    def update(self, action: int, observation: Any, state: State | None, dice: Dice) -> bool:
        """If no particle fits: try more, then replay the episode with new ones, then follow the action alone."""
        _refuse_variables(state)
        seen = None if observation is None else self._model.observation(observation)
        if self.has_ended:
            return True
        more = MORE_IN_RECOVERY * self._count
        fitted = (
            self._step(self._belief, action, seen, self._count, dice)
            or self._step(self._belief, action, seen, more, dice)
            or self._replay([*self._history, (action, seen)], more, dice)
        )
        found = fitted or self._step(self._belief, action, None, self._count, dice)
        assert found, "without an observation, every particle fits"
        self._belief, self.has_ended = found
        if len(self._history) < LONGEST_REPLAY:
            self._history.append((action, seen if fitted else None))
        return bool(fitted)

    def _starts(self, count: int, dice: Dice) -> Belief:
        randoms = np.minimum(evenly_spread(count, dice), np.nextafter(1, 0))  # the last may round up to 1
        return _merged(self._model.starts(randoms), np.ones(count))

    def _replay(self, steps: list[tuple[int, Hashable]], count: int, dice: Dice) -> tuple[Belief, bool] | None:
        if len(steps) > LONGEST_REPLAY:
            return None
        found: tuple[Belief, bool] | None = (self._given or self._starts(count, dice), False)
        for action, seen in steps:
            found = found and self._step(found[0], action, seen, count, dice)
        return found

    def _step(self, belief: Belief, action: int, seen: Hashable, count: int, dice: Dice) -> tuple[Belief, bool] | None:
        """The next belief, and whether the episode has ended in all of it."""
        if len(belief.states) > count:
            states, weights = belief.draw(count, dice), np.ones(count)
        else:  # every state goes on, however unlikely, and likelier ones in more copies
            copies = np.maximum((belief.weights * count).astype(int), 1)
            states, weights = np.repeat(belief.states, copies), np.repeat(belief.weights / copies, copies)
        after, fits, ended = self._model.advance(states, action, dice.random(len(states)), seen)
        weights = weights * fits
        if not weights.any():
            return None
        goes_on = bool(weights[~ended].any())
        if goes_on:  # then the particles whose episode has ended drop out
            weights = weights * ~ended
        return _merged(after, weights), not goes_on

    def split(self, signal: Any) -> tuple[Any, State | None]:
        return signal, None

    def root(self, scenarios: int, depth: int, dice: Dice) -> Root | None:
        if self.has_ended:
            return None
        starts = self._stepper.begin(self._belief.draw(scenarios, dice))
        return Root(1.0, starts, self.bounds.least, self.bounds.safest_action, self.bounds.most)

    def check_search(self) -> None:
        self._model.raise_fault_of(self._stepper)
        if self.search.was_unrepeatable:
            raise BadInput(f"{self._model.where}: {UNREPEATABLE}")


def _refuse_variables(state: State | None) -> None:
    if state:
        raise BadInput("a model in Python has no state variables; what the agent sees belongs in its observation")


def _merged(states: States, weights: Array) -> Belief:
    states, weights = states[weights > 0], weights[weights > 0] / weights.sum()
    if states.dtype != object:
        return merge_equal(states, weights, exact=False)
    totals: Counter[Any] = Counter()
    for state, weight in zip(states.tolist(), weights.tolist(), strict=True):
        totals[state] += weight
    return Belief(np.fromiter(totals, object, len(totals)), np.array(list(totals.values())), exact=False)
