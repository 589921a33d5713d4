"""The few functions that a generative model is made of, as its author wrote them."""

import math
import numbers
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.definition import MOST_ACTIONS

MOST_PARTICLES = 1_000_000
NEEDED = {
    "actions": "a list of names",
    "start": "a function from a random number to a state",
    "step": "a function from a state, an action's number and a random number",
}
OPTIONAL_FUNCTIONS = ("likelihood", "upper", "lower", "policy", "describe")
UNREPEATABLE = "step gave two results for the same arguments: draw all chances from its random number"
_OWN_FOLDER = Path(__file__).parent


def next_random(random: float) -> float:
    """Another random number from 0 to 1, for a step that needs several. The same one always follows."""
    # A linear congruential generator, whose products fit in 64 bits: compiled code then gives the same numbers.
    return ((int(random * 2**32) * 1664525 + 1013904223) % 2**32) / 2**32


@dataclass(frozen=True, eq=False)
class Functions:
    where: str
    actions: tuple[str, ...]
    observations: tuple[str, ...]  # empty if they have no names
    discount: float
    particles: int | None
    start: Callable[[float], Any]
    step: Callable[[Any, int, float], tuple[Any, Any, float, bool]]
    likelihood: Callable[[Any, int, Any], float] | None
    upper: Any  # a function of a state, a table by state, or None
    lower: Callable[[Any], float] | None
    policy: Callable[[Any], int] | None
    describe: Callable[[Any], str] | None

    def summed_upper(self, states: Sequence[Any]) -> float:
        upper = self.upper if callable(self.upper) else self._upper_in_table
        return _finite("upper", sum(map(upper, states)))

    def summed_lower(self, states: Sequence[Any]) -> float:
        assert self.lower
        return _finite("lower", self.lower(_as_compiled(states))) * len(states)

    def default_action(self, states: Sequence[Any]) -> int:
        assert self.policy
        action = self.policy(_as_compiled(states))
        if not is_whole(action) or not 0 <= action < len(self.actions):
            raise ValueError(f"policy must give an action's number, from 0 to {len(self.actions) - 1}, not {action!r}")
        return int(action)

    def _upper_in_table(self, state: int) -> float:
        if not is_whole(state) or not 0 <= state < len(self.upper):
            raise ValueError(f"the table `upper` has {len(self.upper):,} values, and none for the state {state!r}")
        return float(self.upper[state])


def is_whole(value: Any) -> bool:
    """Whether compiled code can hold it."""
    return isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63


def _as_compiled(states: Sequence[Any]) -> Any:
    return np.array(states, np.int64) if all(map(is_whole, states)) else states


def _finite(name: str, value: float) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must give a finite number, not {value!r:.60}")
    return float(value)


@contextmanager
def blaming(where: str) -> Iterator[None]:
    """Turn whatever the model raises into `BadInput`, with the last line of the model's own that ran."""
    try:
        yield
    except BadInput:
        raise
    except SyntaxError as error:
        place = f"{error.filename}:{error.lineno}" if error.lineno else where
        raise BadInput(f"{place}: SyntaxError: {error.msg}") from error
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _may_be_the_models(frame.filename)]
        own = [frame for frame in frames if frame.filename == frames[0].filename]  # and not a library's that it calls
        place = f"{own[-1].filename}:{own[-1].lineno}: in {own[-1].name}" if own else where
        raise BadInput(f"{place}: {type(error).__name__}: {error}") from error


def _may_be_the_models(file: str) -> bool:
    return not file.endswith((".pyx", "contextlib.py")) and Path(file).parent != _OWN_FOLDER


def functions_of(model: object, where: str) -> Functions:
    for name, what in NEEDED.items():
        if not hasattr(model, name):
            near = suggest(name, dir(model))
            raise BadInput(f"{where}: a model needs `{name}`, {what}{near if 'did you mean' in near else ''}")
    given: dict[str, Any] = {name: getattr(model, name, None) for name in ("start", "step", *OPTIONAL_FUNCTIONS)}
    for name, function in given.items():
        is_table = name == "upper" and isinstance(function, np.ndarray) and function.ndim == 1
        if not (callable(function) or is_table or (function is None and name not in NEEDED)):
            raise BadInput(f"{where}: `{name}` must be a function, not {function!r:.60}")
    discount, particles = getattr(model, "discount", 1.0), getattr(model, "particles", None)
    if not isinstance(discount, int | float) or not 0 <= discount <= 1:
        raise BadInput(f"{where}: the discount must be from 0 to 1, not {discount!r:.60}")
    if particles is not None and not (is_whole(particles) and 1 <= particles <= MOST_PARTICLES):
        raise BadInput(f"{where}: `particles` must be a whole number from 1 to {MOST_PARTICLES:,}")
    actions, observations = (_names(model, what, where) for what in ("actions", "observations"))
    if not 1 <= len(actions) <= MOST_ACTIONS:
        raise BadInput(f"{where}: a model needs from 1 to {MOST_ACTIONS:,} actions")
    return Functions(where, actions, observations, float(discount), particles, **given)


def _names(model: object, what: str, where: str) -> tuple[str, ...]:
    names = getattr(model, what, ())
    is_list = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not is_list or len(set(names)) < len(names):
        raise BadInput(f"{where}: `{what}` must be a list of different names")
    return tuple(names)
