"""An agent that keeps a belief, and plans each action from it."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp import belief as beliefs
from bt_stretch.pomdp.belief import Belief
from bt_stretch.pomdp.bounds import LOWER, UPPER, Analysis
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.search import Cancellation, Search
from bt_stretch.pomdp.undiscounted import UndiscountedAnalysis

MOST_SCENARIO_STEPS = 5_000_000  # scenarios times depth
State = Mapping[str, str | int]


@dataclass(frozen=True)
class Effort:
    trials: int = 0
    particle_steps: int = 0  # particles in expanded nodes times actions
    seconds: float = 0.0


class Agent:
    """Call `act`, carry the action out, call `observe`, and so on. One thread at a time.

    A search ends after `seconds` or `trials`, whichever comes first; with neither, after one second. With trials
    alone, a seed repeats exactly. With `hide_observed`, fully observed state variables are treated as hidden.
    If the model's discount is 1, each search counts the rewards of the next `depth` steps.
    """

    def __init__(
        self,
        model: Model,
        *,
        seconds: float | None = None,
        trials: int | None = None,
        scenarios: int = 500,
        depth: int = 90,
        prune: float | None = None,
        xi: float = 0.95,
        lower: str = "auto",
        upper: str = "auto",
        seed: int = 0,
        hide_observed: bool = False,
    ) -> None:
        if not isinstance(model, Model):
            raise BadInput("an agent needs a Model: pass load_model(name)")
        depth = model.horizon or depth
        for holds, problem in (
            (seconds is None or 0 < seconds < math.inf, "the seconds for a step must be over 0"),
            (trials is None or 1 <= trials < 2**62, "the trials must be at least 1"),
            (1 <= scenarios <= 100_000, "the scenarios must be from 1 to 100,000"),
            (1 <= depth <= 1000, "the depth must be from 1 to 1,000"),
            (
                scenarios * depth <= MOST_SCENARIO_STEPS,
                f"scenarios times depth must be at most {MOST_SCENARIO_STEPS:,}",
            ),
            (prune is None or 0 <= prune < math.inf, "prune must be 0 or more"),
            (0 <= xi < 1, "xi must be at least 0 and under 1"),
            (seed >= 0, "the seed must be 0 or more"),
            (lower.lower() in LOWER, f"there is no lower bound '{lower}'{suggest(lower, LOWER)}"),
            (upper.lower() in UPPER, f"there is no upper bound '{upper}'{suggest(upper, UPPER)}"),
        ):
            if not holds:
                raise BadInput(problem)
        self.model = model
        variables = model.states.variables
        self._observed = [] if hide_observed else [place for place, v in enumerate(variables) if v.observed]
        hides = hide_observed and any(variable.observed for variable in variables)
        horizon = depth if model.discount == 1 else None
        analysis = model.derived(
            (hides, horizon),
            lambda: UndiscountedAnalysis(model, hides, horizon) if horizon else Analysis(model, hides, model.discount),
        )
        names = (lower.lower(), upper.lower())
        self._bounds = model.derived((hides, horizon, *names), lambda: analysis.bounds(*names))
        self._search = Search(analysis.stepper, model.states.size, self._bounds, analysis.discount, scenarios, depth)
        self._is_finite = bool(horizon or model.horizon)
        self._seconds = seconds or (math.inf if trials else 1.0)
        self._trials, self._scenarios, self._depth, self._xi = trials or 2**62, scenarios, depth, xi
        self._prune = self._bounds.prune / math.sqrt(scenarios) if prune is None else prune
        self.reset(seed=seed)

    @property
    def belief(self) -> dict[str, float]:
        """The probability of each possible state, likeliest first."""
        return self.likeliest(len(self._belief.states))

    @property
    def belief_is_exact(self) -> bool:
        return self._belief.exact

    @property
    def has_ended(self) -> bool:
        """Whether every state that it believes in is terminal."""
        return bool(self.model.dynamics.terminal(self._belief.states).all())

    @property
    def likeliest_state(self) -> int:
        return int(self._belief.states[self._belief.weights.argmax()])

    def likeliest(self, count: int) -> dict[str, float]:
        states, weights = self._belief.states, self._belief.weights
        return {
            self.model.states.name(int(states[i])): float(weights[i]) for i in np.lexsort((states, -weights))[:count]
        }

    def marginal(self, variable: str) -> dict[str, float]:
        """The probability of each value of one state variable."""
        place = self._place(variable)
        values = self.model.states.variables[place].values
        weights = np.bincount(beliefs.digits(self.model, self._belief.states, place), self._belief.weights, len(values))
        return dict(zip(values, weights.tolist(), strict=True))

    def reset(self, state: State | None = None, *, seed: int | None = None) -> bool:
        """Start an episode, from the values of the fully observed variables if you have them.

        Returns False if the model cannot start with those values.
        """
        known = self._known(state)
        if seed is not None:
            self._dice = np.random.default_rng(seed)
        self.bounds: tuple[float, float] | None = None
        """The lower and upper bounds on the belief's value that the last search ended with."""
        self.effort = Effort()
        self._action: int | None = None
        self._steps, self._updating = 0, 0.0
        self._belief, possible = beliefs.start(self.model, known, self._dice)
        return possible

    def act(self, cancellation: Cancellation | None = None) -> str:
        """The best action found within the budget, out of which the last belief update is paid too."""
        began, model = time.perf_counter(), self.model
        going = ~model.dynamics.terminal(self._belief.states)
        share = float(self._belief.weights[going].sum())
        depth = self._depth - (self._steps if model.horizon else 0)
        action, lower, upper, trials, steps = self._bounds.safest_action, 0.0, 0.0, 0, 0
        if share > 0 and depth > 0:
            belief = Belief(self._belief.states[going], self._belief.weights[going] / share)
            default = self._bounds.at(belief, model.discount, depth)
            starts, luck = belief.draw(self._scenarios, self._dice), int(self._dice.integers(2**63))
            seconds = max(self._seconds - self._updating - (time.perf_counter() - began), self._seconds / 10)
            limits = (seconds, self._trials, cancellation or Cancellation())
            action, lower, upper, trials, steps = self._search.run(
                starts, *default, luck, depth, self._is_finite, self._prune, self._xi, *limits
            )
        self._action, self._updating = action, 0.0
        self.bounds = (share * lower, share * upper)
        self.effort = Effort(trials, steps, time.perf_counter() - began)
        return model.actions.name(action)

    def observe(
        self, observation: str | int | None = None, state: State | None = None, *, action: str | int | None = None
    ) -> bool:
        """Update the belief after an action: the last that `act` chose, unless you name another.

        `state` gives the fully observed variables' new values. Returns False if the model holds this impossible;
        the belief then follows the action alone.
        """
        began, model = time.perf_counter(), self.model
        taken = self._action if action is None else model.actions.number(action)
        if taken is None:
            raise BadInput("observe needs an action: call act first, or name the one that was taken")
        seen = None if observation is None else model.observations.number(observation)
        known = self._known(state)
        if missing := [model.states.variables[place].name for place in self._observed if place not in known]:
            raise BadInput(f"observe needs the state of {', '.join(missing)}, or an agent made with hide_observed=True")
        self._belief, possible = beliefs.update(model, self._belief, taken, seen, known, self._dice, self._seconds)
        self._action, self._steps, self._updating = None, self._steps + 1, time.perf_counter() - began
        return possible

    def receive(self, signal: str | int, *, action: str | int | None = None) -> bool:
        """`observe` from one name or number: the observation, or the state in a model without observations."""
        states = self.model.states
        if self.model.observations.variables:
            return self.observe(signal, action=action)
        values = zip(states.variables, states.digits(states.number(signal)), strict=True)
        return self.observe(None, {variable.name: value for variable, value in values}, action=action)

    def _known(self, state: State | None) -> dict[int, int]:
        if not isinstance(state, Mapping | None):
            raise BadInput(f"state maps variables to values, as in {{'{self.model.previous_names[0]}': 0}}")
        places = {self._place(name): value for name, value in (state or {}).items()}
        return {place: self.model.states.variables[place].number(value) for place, value in places.items()}

    def _place(self, name: str) -> int:
        names = [*(variable.name for variable in self.model.states.variables), *self.model.previous_names]
        if name not in names:
            raise BadInput(f"there is no state variable '{name}'{suggest(name, names)}")
        return names.index(name) % len(self.model.previous_names)
