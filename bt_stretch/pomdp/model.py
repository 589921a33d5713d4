"""A POMDP, checked and ready to be stepped."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.definition import Definition, check_discount, check_sizes, compile_dynamics
from bt_stretch.pomdp.diagrams import EACH, Entry, Factor
from bt_stretch.pomdp.dynamics import Stepper
from bt_stretch.pomdp.spaces import Space, Variable, truth_as_name
from bt_stretch.pomdp.tables import compile_tables

T = TypeVar("T")


class Model:
    """Made by `load_model` or `Model.from_arrays`. It never changes, so agents and threads can share it.

    `states`, `actions` and `observations` each have `size`, `name(number)` and `number(name)`.
    """

    def __init__(self, definition: Definition) -> None:
        self.discount = definition.discount
        self.horizon = definition.horizon
        self.warnings = tuple(definition.warnings)
        self.states = Space("state", definition.after)
        self.actions = Space("action", definition.actions)
        self.observations = Space("observation", definition.observations)
        # All that one message can tell an agent: without observation variables, that is the state.
        self.signals = self.observations if definition.observations else self.states
        self.needs_hiding = bool(definition.observations)  # one message then has no room for observed variables
        self.previous_names = tuple(variable.name for variable in definition.before)
        self.dynamics, self.reward_range, self.least_rewards = compile_dynamics(definition)
        self._derived: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    @staticmethod
    def from_arrays(
        transitions: ArrayLike,
        sensing: ArrayLike,
        rewards: ArrayLike,
        discount: float,
        *,
        start: ArrayLike | None = None,
        states: Sequence[str] | None = None,
        actions: Sequence[str] | None = None,
        observations: Sequence[str] | None = None,
    ) -> "Model":
        """`transitions[a, s, next]`, `sensing[a, next, o]`, and `rewards[a, s]`, `[a, s, next]` or `[a, s, next, o]`.

        The start is uniform unless given, and the names are s0, a0, o0 and so on.
        """
        try:
            moves, senses, pays = (np.asarray(array, float) for array in (transitions, sensing, rewards))
            begins = None if start is None else np.asarray(start, float)
        except (TypeError, ValueError) as error:
            raise BadInput(f"the arrays must be rectangular and hold numbers: {error}") from None
        if senses.ndim != 3 or not senses.size:
            raise BadInput(f"sensing must have the shape (actions, states, observations), not {senses.shape}")
        check_sizes([senses.shape[1]], [], [senses.shape[0]], [senses.shape[2]], "sensing")
        action = _variable("action", actions, senses.shape[0])
        before = _variable("state", states, senses.shape[1])
        after, seen = Variable("next", before.values), _variable("observation", observations, senses.shape[2])
        begins = np.full(len(before.values), 1 / len(before.values)) if begins is None else begins
        return Model(
            Definition(
                "arrays",
                check_discount(discount, "discount"),
                (before,),
                (after,),
                (action,),
                (seen,),
                [_factor("start", begins, before, ())],
                [_factor("transitions", moves, after, (action, before))],
                [_factor("sensing", senses, seen, (action, after))],
                [_factor("rewards", pays, None, (action, before, after, seen)[: max(pays.ndim, 2)])],
            )
        )

    def observation(self, given: str | int) -> int:
        """The number of all that one message tells an agent."""
        return self.signals.number(truth_as_name(given))

    def stepper(self, hide_observed: bool) -> Stepper:
        """The quickest form to search in: tables, unless the model is too large for them."""
        dynamics = self.dynamics.blinded() if hide_observed else self.dynamics
        return self.derived(("stepper", hide_observed), lambda: compile_tables(dynamics) or dynamics)

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """Tables and bounds, worked out once for all the model's agents."""
        with self._lock:
            if key not in self._derived:
                self._derived[key] = make()
            value: T = self._derived[key]
            return value


def _variable(name: str, values: Sequence[str] | None, size: int) -> Variable:
    names = tuple(f"{name[0]}{number}" for number in range(size)) if values is None else tuple(map(str, values))
    if len(set(names)) != size or len(names) != size:
        raise BadInput(f"{name}s must be {size} different names")
    return Variable(name, names)


def _factor(
    where: str, array: np.typing.NDArray[np.float64], variable: Variable | None, parents: tuple[Variable, ...]
) -> Factor:
    shape = tuple(len(axis.values) for axis in (*parents, variable) if axis)
    if array.shape != shape:
        raise BadInput(f"{where} must have the shape {shape}, not {array.shape}")
    return Factor(where, variable, parents, [Entry(where, (EACH,) * len(shape), array.ravel())])
