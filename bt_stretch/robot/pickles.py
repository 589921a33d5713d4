"""The bridge's messages are pickles. We read them as data, and never hand them to `pickle` itself.

Even with its globals restricted, `pickle` lets a few bytes allocate gigabytes or hash for ever. This reader knows
only built-in values and numeric numpy arrays, and its work is linear in the message's size.
"""

import pickle
import pickletools
from dataclasses import dataclass
from typing import Any

import numpy as np

MOST_OPERATIONS = 500_000
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "SHORT_BINUNICODE", "BINUNICODE"),
    *("SHORT_BINBYTES", "BINBYTES", "BYTEARRAY8"),
}
_NUMPY_NAMES = {("numpy", "ndarray"), ("numpy", "dtype")} | {
    (f"numpy.{core}.{module}", name)
    for core in ("core", "_core")
    for module, name in (("multiarray", "_reconstruct"), ("multiarray", "scalar"), ("numeric", "_frombuffer"))
}
_DTYPES = {"b1", "f2", "f4", "f8", *(f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8))}


class Refused(Exception):
    """A message that is not what the protocol allows."""


@dataclass(frozen=True)
class _Global:
    name: str


@dataclass
class _ArrayToCome:
    array: Any = None


def dumps(message: dict[str, Any]) -> bytes:
    return pickle.dumps(message, protocol=4)  # the robot's Python reads no later one reliably


def loads(content: bytes, most_bytes: int) -> dict[str, Any]:
    if len(content) > most_bytes:
        raise Refused(f"it is over {most_bytes:,} bytes")
    reader = _Reader()
    try:
        for count, (operation, argument, _) in enumerate(pickletools.genops(content)):
            if count > MOST_OPERATIONS:
                raise Refused("it holds too many values")
            reader.apply(operation.name, argument)
        (message,) = reader.stack
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise Refused(f"it is not a well-formed pickle ({error!s:.80})") from None
    if not isinstance(message, dict):
        raise Refused("it is not a dict")
    return message


class _Reader:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def apply(self, operation: str, argument: Any) -> None:
        stack = self.stack
        match operation:
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT":
                self._memo[len(self._memo) if argument is None else argument] = stack[-1]
            case _ if operation in _LITERALS:
                stack.append(argument)
            case _ if operation in _CONSTANTS:
                stack.append(_CONSTANTS[operation])
            case "BINGET" | "LONG_BINGET":
                stack.append(_again(self._memo[argument]))
            case "MARK":
                self._marks.append(len(stack))
            case "EMPTY_LIST" | "EMPTY_DICT":
                stack.append([] if operation == "EMPTY_LIST" else {})
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._pop(None if operation == "TUPLE" else int(operation[-1]))))
            case "APPEND" | "APPENDS":
                items = self._pop(1 if operation == "APPEND" else None)
                list.extend(stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self._pop(2 if operation == "SETITEM" else None)
                if not all(isinstance(key, str) for key in items[::2]):
                    raise Refused("it has a key that is not text")
                dict.update(stack[-1], zip(items[::2], items[1::2], strict=True))
            case "STACK_GLOBAL" | "GLOBAL":
                module, name = map(_text, argument.split(" ") if argument else self._pop(2))
                if (module, name) not in _NUMPY_NAMES:
                    raise Refused(f"it names {module:.60}.{name:.60}")
                stack.append(_Global(name))
            case "REDUCE":
                stack.append(_make(*self._pop(2)))
            case "BUILD":
                stack.append(_fill(*self._pop(2)))
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise Refused(f"it uses the pickle operation {operation}")

    def _pop(self, count: int | None) -> list[Any]:
        start = self._marks.pop() if count is None else len(self.stack) - count
        items = self.stack[start:]
        del self.stack[start:]
        return items


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("a name must be text")
    return value


def _again(value: Any) -> Any:
    """A second use of a value. Nested containers could multiply, so only short, flat ones may repeat."""
    if isinstance(value, _ArrayToCome):
        return value.array
    if not isinstance(value, list | tuple | dict):
        return value
    if isinstance(value, dict) or len(value) > 16 or any(isinstance(item, list | tuple | dict) for item in value):
        raise Refused("it repeats a nested value")
    return value[:]


def _make(function: Any, arguments: Any) -> Any:
    match function, arguments:
        case _Global("dtype"), (str(code), *_) if code in _DTYPES:
            return np.dtype(code)
        case _Global("_reconstruct"), (_Global("ndarray"), *_):
            return _ArrayToCome()
        case _Global("scalar"), (np.dtype() as dtype, bytes(content)):
            return np.frombuffer(content, dtype).item()
        case _Global("_frombuffer"), (
            bytes() | bytearray() as content,
            np.dtype() as dtype,
            tuple(shape),
            "C" | "F" as order,
        ):
            return np.frombuffer(content, dtype).reshape(shape, order=order)
    raise Refused("it holds something other than a numeric array")


def _fill(target: Any, state: Any) -> Any:
    match target, state:
        case np.dtype(), (_, str("<" | "|"), *_):
            return target
        case _ArrayToCome(), (_, tuple(shape), np.dtype() as dtype, bool(fortran), bytes(content)):
            target.array = np.frombuffer(content, dtype).reshape(shape, order="F" if fortran else "C")
            return target.array
    raise Refused("it holds something other than a little-endian numeric array")
