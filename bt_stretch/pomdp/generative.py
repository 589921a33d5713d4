"""A model that is given as Python functions, checked and ready to be stepped."""

import importlib.util
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput, install_command
from bt_stretch.pomdp.batches import batches_of
from bt_stretch.pomdp.bounds import ROLLOUT_STEPS, Bounds, trivial_bounds
from bt_stretch.pomdp.callers import Compiled, Interpreted
from bt_stretch.pomdp.definition import check_discount
from bt_stretch.pomdp.functions import blaming, functions_of, is_whole
from bt_stretch.pomdp.probing import probe
from bt_stretch.pomdp.spaces import Space, Variable, truth_as_name

if TYPE_CHECKING:
    from bt_stretch.pomdp.jit import Machine

States = NDArray[Any]  # of whole numbers if the model is compiled, and of objects if not
Array = NDArray[np.float64]


class Successors(NamedTuple):
    states: States
    fits: Array  # the likelihood of the observation in each
    ended: NDArray[np.bool_]


class GenerativeModel:
    """Made by `load_model("FILE.py:NAME")`, or by an `Agent` that is given an object. Agents can share it."""

    horizon = None
    needs_hiding = False

    def __init__(self, model: object, where: str, discount: float | None = None) -> None:
        with blaming(where):
            self.functions = functions = functions_of(model, where)
            self._probe = probe(functions)
        self.where, self.warnings = where, tuple[str, ...]()
        self.discount = self._discount(discount)
        self.actions = Space("action", (Variable("action", functions.actions),))
        self._has_numbered_observations = self._probe.has_whole_observations
        self.has_whole_states = self._probe.has_whole_states
        self._plain = batches_of(functions)
        self._machine: Machine | None = None
        self.why_not_compiled = self._compile()

    def _discount(self, given: float | None) -> float:
        own = self.functions.discount
        discount = check_discount(given, "--discount") if own == 1 and given is not None else own
        if discount == 1:
            raise BadInput(f"{self.where}: a model in Python needs a `discount` under 1")
        if given not in (None, discount):
            self.warnings += (f"{self.where}: '-g {given:g}' has no effect: the model's discount, {own:g}, stands",)
        return discount

    def _compile(self) -> str:
        """Return why it stays plain Python, or nothing."""
        if not (self.has_whole_states and self._has_numbered_observations):
            return "its states and observations are not all whole numbers, with observations from 0"
        if not importlib.util.find_spec("numba"):
            return f"numba is not installed: {install_command('jit')}"
        from bt_stretch.pomdp.jit import CannotCompile, Machine

        try:
            self._machine = Machine(self.functions)
        except CannotCompile as cause:
            return f"numba cannot compile it: {cause}"
        if not all(map(self._steps_as_probed, range(self.actions.size))):
            self._machine = None
            return "its compiled step gives other states; a number may outgrow 64 bits"
        return ""

    def _steps_as_probed(self, action: int) -> bool:
        visits = [visit for visit in self._probe.visits if visit.action == action]
        states, randoms = np.array([v.state for v in visits], np.int64), np.array([v.random for v in visits])
        try:
            return bool(self.advance(states, action, randoms).states.tolist() == [visit.after for visit in visits])
        except BadInput:
            return False

    @property
    def is_compiled(self) -> bool:
        return self._machine is not None

    def bounds(self, lower: str, upper: str) -> Bounds:
        """What the model does not give is estimated from the rewards that the probe met."""
        functions = self.functions
        least_rewards = [self._probe.least_reward(action) for action in range(self.actions.size)]
        most_reward = max(visit.reward for visit in self._probe.visits)
        bounds = replace(
            trivial_bounds(least_rewards, most_reward, self.discount),
            own_upper=upper != "trivial" and functions.upper is not None,
            own_lower=lower != "trivial" and functions.lower is not None,
        )
        if lower == "rollout" or (lower == "auto" and functions.policy and not functions.lower):
            has_policy = functions.policy is not None
            return replace(
                bounds, rollout_steps=ROLLOUT_STEPS, rollout_action=bounds.safest_action, own_policy=has_policy
            )
        return bounds

    def stepper(self) -> Compiled | Interpreted:
        """A new one for each search."""
        if self._machine:
            return self._machine.stepper()
        own = self.functions
        return Interpreted(self.actions.size, own.step, own.summed_upper, own.summed_lower, own.default_action)

    def raise_fault_of(self, stepper: Compiled | Interpreted) -> None:
        with blaming(self.where):
            if isinstance(stepper, Interpreted) and stepper.error:
                raise stepper.error
            if isinstance(stepper, Compiled) and stepper.accident:  # only Python can tell the line
                self._repeat_in_python(*stepper.accident)
                raise ValueError(
                    "compiled, it gave a negative observation or an endless reward, or a number overflowed"
                )

    def _repeat_in_python(self, states: list[int], action: int, randoms: list[float]) -> None:
        """The call that failed when compiled: a step if there are random numbers, and else a bound or the policy."""
        functions = self.functions
        if randoms:
            for state, random in zip(states, randoms, strict=True):
                functions.step(state, action, random)
            return
        if functions.upper is not None:
            functions.summed_upper(states)
        if functions.lower is not None:
            functions.summed_lower(states)
        if functions.policy is not None:
            functions.default_action(states)

    def as_states(self, states: list[Any]) -> States:
        if self.has_whole_states and not all(map(is_whole, states)):
            raise BadInput(f"the states of {self.where} are whole numbers, or names that the belief now has")
        return np.fromiter(states, np.int64 if self.is_compiled else object, len(states))

    def starts(self, randoms: Array) -> States:
        states = np.empty(len(randoms), np.int64 if self.is_compiled else object)
        self._run("start", [randoms], [states])
        return states

    def advance(self, states: States, action: int, randoms: Array, observation: Hashable = None) -> Successors:
        found = Successors(np.empty_like(states), np.empty(len(states)), np.empty(len(states), bool))
        is_seen = observation is not None
        self._run("advance", [states, action, randoms, is_seen, observation if is_seen else 0], list(found))
        if not (np.isfinite(found.fits) & (found.fits >= 0)).all():
            raise BadInput(f"{self.where}: likelihood must give a finite number, 0 or more")
        return found

    def _run(self, loop: str, given: list[Any], filled: list[Any]) -> None:
        fault = None
        if self._machine:
            try:
                getattr(self._machine.batches, loop)(*given, *filled)
                return
            except Exception as error:  # run it again in Python, which can tell the line
                fault = error
        with blaming(self.where):
            getattr(self._plain, loop)(*(x.tolist() if isinstance(x, np.ndarray) else x for x in given), *filled)
        if fault:
            raise BadInput(f"{self.where}: it fails only when compiled: {fault}")

    def observation(self, given: Any) -> Hashable:
        """As `step` gives it, from that, or from its name or its number as text."""
        names = self.functions.observations
        if self._has_numbered_observations:
            if isinstance(given, bool) and truth_as_name(given) not in names:  # the model's own, from `step`
                given = int(given)
            if names:
                return Variable("observation", names).number(truth_as_name(given))
            number = int(given) if isinstance(given, str) and given.isascii() and given.isdigit() else given
            if not is_whole(number) or number < 0:
                raise BadInput(f"there is no observation {given!r:.60}: this model's are whole numbers from 0")
            return int(number)
        if names:
            return names[Variable("observation", names).number(truth_as_name(given))]
        return _with_tuples(given)

    def name_of(self, state: Any) -> str:
        with blaming(self.where):
            return str((self.functions.describe or str)(state))


def _with_tuples(given: Any) -> Hashable:
    """Trees and JSON give a list for a tuple."""
    seen: Hashable = tuple(map(_with_tuples, given)) if isinstance(given, list) else given
    return seen
