"""An agent that keeps a belief, and plans each action from it."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.bounds import LOWER, UPPER
from bt_stretch.pomdp.generative import GenerativeModel
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.particles import ParticleTracker
from bt_stretch.pomdp.search import Cancellation
from bt_stretch.pomdp.tracking import Root, State, TableTracker, Tracker

MOST_SCENARIO_STEPS = 5_000_000  # scenarios times depth


@dataclass(frozen=True)
class Effort:
    trials: int = 0
    particle_steps: int = 0  # particles in expanded nodes times actions
    seconds: float = 0.0


class Agent:
    """Call `act`, carry the action out, call `observe`, and so on. One thread at a time.

    The model is one that was loaded, or any object with `actions`, `discount`, `start` and `step`.
    A search ends after `seconds` or `trials`, whichever comes first; with neither, after one second. With trials
    alone, a seed repeats exactly. With `hide_observed`, fully observed state variables are treated as hidden.
    If the model's discount is 1, each search counts the rewards of the next `depth` steps.
    """

    def __init__(
        self,
        model: Model | GenerativeModel | object,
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
        if isinstance(model, str | Path | None):
            raise BadInput("an agent needs a Model: pass load_model(name)")
        if not isinstance(model, Model | GenerativeModel):
            model = GenerativeModel(model, getattr(model, "__name__", type(model).__name__))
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
        self.model: Model | GenerativeModel = model
        self._is_finite = bool(model.discount == 1 or model.horizon)
        self._seconds = seconds or (math.inf if trials else 1.0)
        self._trials, self._scenarios, self._depth, self._xi = trials or 2**62, scenarios, depth, xi
        settings = (lower.lower(), upper.lower(), scenarios, depth, self._seconds)
        self._tracker: Tracker
        if isinstance(model, Model):
            self._tracker = TableTracker(model, hide_observed, *settings)
        else:
            self._tracker = ParticleTracker(model, *settings)
        self._prune = self._tracker.bounds.prune / math.sqrt(scenarios) if prune is None else prune
        self.reset(seed=seed)

    @property
    def belief(self) -> dict[str, float]:
        """The probability of each possible state, likeliest first. To set it, assign a weight for each state."""
        return self.likeliest(self._tracker.size)

    @belief.setter
    def belief(self, weights: Mapping[Any, float]) -> None:
        self._tracker.believe(weights)

    @property
    def belief_is_exact(self) -> bool:
        return self._tracker.is_exact

    @property
    def has_ended(self) -> bool:
        """Whether every state that it believes in is terminal."""
        return self._tracker.has_ended

    @property
    def likeliest_state(self) -> Any:
        return self._tracker.likeliest_state

    @property
    def values(self) -> dict[str, tuple[float, float]]:
        """The lower and upper bounds on the value of each legal action after the last search, the chosen one first."""
        return dict(self._values)

    def likeliest(self, count: int) -> dict[str, float]:
        return self._tracker.likeliest(count)

    def marginal(self, variable: str) -> dict[str, float]:
        """The probability of each value of one state variable."""
        return self._tracker.marginal(variable)

    def reset(self, state: State | None = None, *, seed: int | None = None) -> bool:
        """Start an episode, from the values of the fully observed variables if you have them.

        Returns False if the model cannot start with those values.
        """
        dice = self._dice if seed is None else np.random.default_rng(seed)
        possible = self._tracker.start(state, dice)
        self._dice: np.random.Generator = dice
        self.bounds: tuple[float, float] | None = None
        """The lower and upper bounds on the belief's value that the last search ended with."""
        self.effort = Effort()
        self._values: dict[str, tuple[float, float]] = {}
        self._action: int | None = None
        self._steps, self._update_seconds = 0, 0.0
        return possible

    def act(self, cancellation: Cancellation | None = None, *, legal: Iterable[str | int] | None = None) -> str:
        """The best action found within the budget, out of which the last belief update is paid too.

        `legal` names those that may be taken now. The search assumes that later on any may be.
        """
        began, model, tracker = time.perf_counter(), self.model, self._tracker
        allowed = self.legal_flags(legal)
        depth = self._depth - (self._steps if model.horizon else 0)
        root = tracker.root(self._scenarios, depth, self._dice) if depth > 0 else None
        safest = tracker.bounds.safest_action if allowed[tracker.bounds.safest_action] else int(allowed.argmax())
        # These stand if the episode is over, and there is nothing to search.
        self._action = safest
        self.bounds = (0.0, 0.0)
        self._values = {}
        trials = steps = 0
        if root:
            if not allowed[root.default_action]:
                root = root._replace(default=tracker.bounds.value_range[0], default_action=safest)
            seconds_left = self._seconds - self._update_seconds - (time.perf_counter() - began)
            seconds = max(seconds_left, self._seconds / 10)  # a slow update must not starve the search
            self._action, trials, steps = self._search(root, depth, seconds, cancellation or Cancellation(), allowed)
        self._update_seconds = 0.0
        self.effort = Effort(trials, steps, time.perf_counter() - began)
        return model.actions.name(self._action)

    def legal_flags(self, legal: Iterable[str | int] | None) -> NDArray[np.uint8]:
        actions = self.model.actions
        flags = np.full(actions.size, legal is None, np.uint8)
        for action in [legal] if isinstance(legal, str) else legal or ():
            flags[actions.number(action)] = True
        if not flags.any():
            raise BadInput("at least one action must be legal")
        return flags

    def _search(
        self, root: Root, depth: int, seconds: float, cancellation: Cancellation, allowed: NDArray[np.uint8]
    ) -> tuple[int, int, int]:
        """Keep the bounds that it finds. Return the action, and the counts of trials and particle steps."""
        search, share, luck = self._tracker.search, root.share, int(self._dice.integers(2**63))
        start = (root.starts, root.default, root.default_action, root.upper)
        shape = (depth, self._is_finite, self._prune, self._xi)
        action, lower, upper, trials, steps = search.run(
            *start, luck, *shape, seconds, self._trials, cancellation, allowed
        )
        self._tracker.check_search()
        self.bounds = (share * lower, share * upper)
        ranked = sorted(search.values(action).items(), key=lambda pair: (pair[0] != action, -pair[1][0]))
        self._values = {self.model.actions.name(each): (share * low, share * high) for each, (low, high) in ranked}
        return action, trials, steps

    def observe(self, observation: Any = None, state: State | None = None, *, action: str | int | None = None) -> bool:
        """Update the belief after an action: the last that `act` chose, unless you name another.

        `state` gives the fully observed variables' new values. Returns False if the model holds this impossible;
        the belief then follows the action alone.
        """
        began = time.perf_counter()
        taken = self._action if action is None else self.model.actions.number(action)
        if taken is None:
            raise BadInput("observe needs an action: call act first, or name the one that was taken")
        possible = self._tracker.update(taken, observation, state, self._dice)
        self._action = None
        self._steps += 1
        self._update_seconds = time.perf_counter() - began
        return possible

    def receive(self, signal: Any, *, action: str | int | None = None) -> bool:
        """`observe` from one name or number: the observation, or the state in a model without observations."""
        return self.observe(*self._tracker.split(signal), action=action)
