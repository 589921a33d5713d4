"""What an agent needs of a belief, and that for a model of tables. `particles` has it for a generative model."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp import belief as beliefs
from bt_stretch.pomdp.belief import Belief
from bt_stretch.pomdp.bounds import Analysis, Bounds
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.search import Search
from bt_stretch.pomdp.undiscounted import UndiscountedAnalysis

State = Mapping[str, str | int]
Dice = np.random.Generator


class Root(NamedTuple):
    """Where a search starts."""

    share: float  # of the belief, in which the episode goes on
    starts: NDArray[np.int64]
    default: float
    default_action: int
    upper: float


class Tracker(Protocol):
    bounds: Bounds
    search: Search

    @property
    def size(self) -> int: ...
    @property
    def is_exact(self) -> bool: ...
    @property
    def has_ended(self) -> bool: ...
    @property
    def likeliest_state(self) -> Any: ...
    def likeliest(self, count: int) -> dict[str, float]: ...
    def marginal(self, variable: str) -> dict[str, float]: ...
    def start(self, state: State | None, dice: Dice) -> bool: ...
    def believe(self, weights: Mapping[Any, float]) -> None: ...
    def update(self, action: int, observation: Any, state: State | None, dice: Dice) -> bool: ...
    def split(self, signal: Any) -> tuple[Any, State | None]:
        """The observation and the state that one message stands for."""

    def root(self, scenarios: int, depth: int, dice: Dice) -> Root | None: ...
    def check_search(self) -> None:
        """Raise what went wrong in the last one."""


def shares_of(weights: Mapping[Any, float]) -> NDArray[np.float64]:
    """Checked, and summing to 1."""
    values = list(weights.values()) if isinstance(weights, Mapping) else []
    are_numbers = all(isinstance(value, int | float | np.number) and 0 <= value < math.inf for value in values)
    if not are_numbers or not 0 < sum(values) < math.inf:
        raise BadInput("a belief maps states to weights, which are 0 or more and not all 0")
    shares: NDArray[np.float64] = np.array(values, float) / sum(values)
    return shares


class TableTracker:
    def __init__(
        self, model: Model, hide_observed: bool, lower: str, upper: str, scenarios: int, depth: int, seconds: float
    ) -> None:
        self._model, self._seconds = model, seconds
        variables = model.states.variables
        self._observed = [] if hide_observed else [place for place, v in enumerate(variables) if v.observed]
        hides = hide_observed and any(variable.observed for variable in variables)
        horizon = depth if model.discount == 1 else None
        analysis = model.derived(
            (hides, horizon),
            lambda: UndiscountedAnalysis(model, hides, horizon) if horizon else Analysis(model, hides, model.discount),
        )
        self.bounds = model.derived((hides, horizon, lower, upper), lambda: analysis.bounds(lower, upper))
        self.search = Search(analysis.stepper, model.states.size, self.bounds, analysis.discount, scenarios, depth)

    @property
    def size(self) -> int:
        return len(self._belief.states)

    @property
    def is_exact(self) -> bool:
        return self._belief.exact

    @property
    def has_ended(self) -> bool:
        return bool(self._model.dynamics.terminal(self._belief.states).all())

    @property
    def likeliest_state(self) -> int:
        return int(self._belief.states[self._belief.weights.argmax()])

    def likeliest(self, count: int) -> dict[str, float]:
        states, weights = self._belief.states, self._belief.weights
        order = np.lexsort((states, -weights))[:count]
        return {self._model.states.name(int(states[index])): float(weights[index]) for index in order}

    def marginal(self, variable: str) -> dict[str, float]:
        place = self._place(variable)
        values = self._model.states.variables[place].values
        digits = beliefs.digits(self._model, self._belief.states, place)
        return dict(zip(values, np.bincount(digits, self._belief.weights, len(values)).tolist(), strict=True))

    def start(self, state: State | None, dice: Dice) -> bool:
        self._belief, possible = beliefs.start(self._model, self._known(state), dice)
        return possible

    def believe(self, weights: Mapping[Any, float]) -> None:
        shares = shares_of(weights)
        named = np.array([self._model.states.number(state) for state in weights], np.int64)
        self._belief = beliefs.merge_equal(named[shares > 0], shares[shares > 0], exact=True)

    def update(self, action: int, observation: Any, state: State | None, dice: Dice) -> bool:
        model = self._model
        seen = None if observation is None else model.observations.number(observation)
        known = self._known(state)
        if missing := [model.states.variables[place].name for place in self._observed if place not in known]:
            raise BadInput(f"observe needs the state of {', '.join(missing)}, or an agent made with hide_observed=True")
        self._belief, possible = beliefs.update(model, self._belief, action, seen, known, dice, self._seconds)
        return possible

    def split(self, signal: Any) -> tuple[Any, State | None]:
        states = self._model.states
        if self._model.observations.variables:
            return signal, None
        values = zip(states.variables, states.digits(states.number(signal)), strict=True)
        return None, {variable.name: value for variable, value in values}

    def root(self, scenarios: int, depth: int, dice: Dice) -> Root | None:
        going = ~self._model.dynamics.terminal(self._belief.states)
        share = float(self._belief.weights[going].sum())
        if share == 0:
            return None
        belief = Belief(self._belief.states[going], self._belief.weights[going] / share)
        return Root(share, belief.draw(scenarios, dice), *self.bounds.at(belief, self._model.discount, depth))

    def check_search(self) -> None:
        """Tables were checked as they were read."""

    def _known(self, state: State | None) -> dict[int, int]:
        if not isinstance(state, Mapping | None):
            raise BadInput(f"state maps variables to values, as in {{'{self._model.previous_names[0]}': 0}}")
        places = {self._place(name): value for name, value in (state or {}).items()}
        return {place: self._model.states.variables[place].number(value) for place, value in places.items()}

    def _place(self, name: str) -> int:
        model = self._model
        names = [*(variable.name for variable in model.states.variables), *model.previous_names]
        if name not in names:
            raise BadInput(f"there is no state variable '{name}'{suggest(name, names)}")
        return names.index(name) % len(model.previous_names)
