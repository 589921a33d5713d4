"""A generative model compiled by numba, with the helpers that it calls. The machine code is kept on disk."""

import hashlib
import itertools
import math
import pickle
import warnings
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from bt_stretch.pomdp.batches import Batches, batches_of
from bt_stretch.pomdp.callers import Compiled
from bt_stretch.pomdp.functions import Functions

_ENDED = -1  # the search's signal for the end of an episode
_KNOWN_TO_NUMBA = ("builtins", "cmath", "math", "numba", "numpy", "operator", "random")
_registered: weakref.WeakSet[FunctionType] = weakref.WeakSet()

_WHOLE, _REAL = numba.int64, numba.float64
_STATES, _DRAWS = numba.types.CPointer(_WHOLE), numba.types.CPointer(numba.uint64)
_STEP = _REAL(_WHOLE, _STATES, _WHOLE, _DRAWS, _STATES, _STATES)
_OF_STATES = _REAL(_STATES, _WHOLE)
_START = numba.void(_REAL[::1], _WHOLE[::1])
_ADVANCE = numba.void(
    _WHOLE[::1], _WHOLE, _REAL[::1], numba.boolean, _WHOLE, _WHOLE[::1], _REAL[::1], numba.boolean[::1]
)


class CannotCompile(Exception):
    pass


class Machine:
    def __init__(self, functions: Functions) -> None:
        self._action_count = len(functions.actions)
        has_table = isinstance(functions.upper, np.ndarray)
        self._uppers = np.ascontiguousarray(functions.upper if has_table else [], np.float32)
        upper = None if has_table else functions.upper
        used = (functions.start, functions.step, functions.likelihood, upper, functions.lower, functions.policy)
        self._fingerprint = _register([function for function in used if function], self._action_count)
        loops = batches_of(functions)
        try:
            with warnings.catch_warnings(action="ignore"):  # that code with a large array in it is not kept on disk
                self.batches = Batches(
                    self._compile(numba.njit, _START, loops.start), self._compile(numba.njit, _ADVANCE, loops.advance)
                )
                self._step = self._compile(numba.cfunc, _STEP, _step_all(functions.step))
                self._others = [
                    function and self._compile(numba.cfunc, _OF_STATES, wrap(function, self._action_count))
                    for function, wrap in zip(used[3:], (_summed_upper, _summed_lower, _default_action), strict=True)
                ]
        except Exception as error:  # numba has many kinds, and lets some of Python's through
            raise CannotCompile(_gist(error)) from error

    def stepper(self) -> Compiled:
        upper, lower, policy = (function.address if function else 0 for function in self._others)
        return Compiled(self._action_count, self._step.address, upper, lower, policy, self._uppers)

    def _compile(self, compiler: Any, signature: Any, loop: Any) -> Any:
        # numba names its files after the function, and would not notice that what the function calls has changed.
        loop.__qualname__ = f"{loop.__name__}_{self._fingerprint}"
        options = {"nogil": True} if compiler is numba.njit else {}
        return compiler(signature, cache=True, **options)(loop)


def _step_all(step: Callable[..., Any]) -> Callable[..., float]:
    def step_all(action: int, states: Any, count: int, draws: Any, after: Any, signals: Any) -> float:
        total = 0.0
        try:
            for index in range(count):
                random = np.int64(draws[index] >> np.uint64(11)) * 2.0**-53
                after[index], observation, reward, has_ended = step(states[index], action, random)
                signals[index] = _ENDED if has_ended else observation
                total += reward if observation >= 0 else math.nan
        except Exception:
            return math.nan
        return total

    return step_all


def _summed_upper(upper: Callable[..., float], action_count: int) -> Callable[..., float]:
    def summed_upper(states: Any, count: int) -> float:
        total = 0.0
        try:
            for index in range(count):
                total += upper(states[index])
        except Exception:
            return math.nan
        return total

    return summed_upper


def _summed_lower(lower: Callable[..., float], action_count: int) -> Callable[..., float]:
    def summed_lower(states: Any, count: int) -> float:
        try:
            return lower(numba.carray(states, count)) * count
        except Exception:
            return math.nan

    return summed_lower


def _default_action(policy: Callable[..., float], action_count: int) -> Callable[..., float]:
    def default_action(states: Any, count: int) -> float:
        try:
            action = policy(numba.carray(states, count))
        except Exception:
            return math.nan
        return action if 0 <= action < action_count else math.nan

    return default_action


def _register(roots: list[Any], action_count: int) -> str:
    """Let compiled code call these functions and those that they call. Return a hash of all that goes into it."""
    digest, waiting, seen = hashlib.sha256(f"{action_count}".encode()), list(roots), set()
    for root in roots:
        if not isinstance(getattr(root, "py_func", root), FunctionType):
            raise CannotCompile(f"{getattr(root, '__name__', root)} is a method or an object, and not a plain function")
    while waiting:
        value = waiting.pop()
        function = getattr(value, "py_func", value)  # its author may have compiled it already
        if not isinstance(function, FunctionType):
            digest.update(_as_bytes(value))
        elif function not in seen and not _is_known(function.__module__):
            seen.add(function)
            codes = list(_codes_in(function.__code__))
            digest.update(repr([(code.co_code, code.co_names, _constants(code)) for code in codes]).encode())
            waiting += _used_by(function, [name for code in codes for name in code.co_names])
            if function is value and function not in _registered:
                _registered.add(function)
                register_jitable(boundscheck=True, forceinline=True)(function)
    return digest.hexdigest()[:24]


def _is_known(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _KNOWN_TO_NUMBA


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _constants(code: CodeType) -> list[Any]:
    return [constant for constant in code.co_consts if not isinstance(constant, CodeType)]


def _used_by(function: FunctionType, names: list[str]) -> list[Any]:
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [value for value in values if isinstance(value, ModuleType) and not _is_known(value.__name__)]
    values += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [*values, function.__defaults__]


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, ModuleType):
        return value.__name__.encode()
    try:
        return pickle.dumps(value)
    except Exception:
        return repr(value).encode()


def _gist(error: Exception) -> str:
    """numba's reports run to pages, with the root cause last."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    causes = [after for line, after in itertools.pairwise(lines) if "Failed in nopython" in line]
    places = [line.rstrip(":") for line in lines if line.startswith('File "')]
    cause = (causes or lines or [type(error).__name__])[-1][:200]
    return f"{cause} ({places[0]})" if places else cause
