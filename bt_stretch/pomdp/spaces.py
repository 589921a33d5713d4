"""States, actions and observations: products of named variables."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bt_stretch.errors import BadInput, suggest

MOST_VALUES = 100_000  # of one variable
MOST_COMPARED = 2000  # names that a wrong one is compared with, for a suggestion


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: tuple[str, ...]
    observed: bool = False

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values)}

    def number(self, value: str | int) -> int:
        """Of a value given by its name or its number."""
        if isinstance(value, str) and value in self.numbers:
            return self.numbers[value]
        return _within(value, len(self.values), self.name, self.values)


@dataclass(frozen=True)
class Space:
    """Numbered with the last variable varying fastest. A name joins the variables' values with spaces."""

    what: str
    variables: tuple[Variable, ...]

    @cached_property
    def size(self) -> int:
        return math.prod(len(variable.values) for variable in self.variables)

    @cached_property
    def strides(self) -> tuple[int, ...]:
        sizes = [len(variable.values) for variable in self.variables]
        return tuple(math.prod(sizes[place + 1 :]) for place in range(len(sizes)))

    def digits(self, number: int) -> list[int]:
        return [number // stride % len(v.values) for v, stride in zip(self.variables, self.strides, strict=True)]

    def values(self, number: int) -> list[str]:
        return [variable.values[digit] for variable, digit in zip(self.variables, self.digits(number), strict=True)]

    def name(self, number: int) -> str:
        return " ".join(self.values(_within(number, self.size, self.what, ())))

    def number(self, name: str | int) -> int:
        """Of an element given by its name or its number."""
        names = self.variables[0].values if len(self.variables) == 1 else ()
        if isinstance(name, str):
            values = [name] if names else name.split()
            if len(values) == len(self.variables) and (not names or name in self.variables[0].numbers):
                return sum(v.number(x) * s for v, x, s in zip(self.variables, values, self.strides, strict=True))
        return _within(name, self.size, self.what, names)


def truth_as_name(given: str | int) -> str | int:
    """A truth value stands for the name true or false, and not for a number."""
    return str(given).lower() if isinstance(given, bool) else given


def _within(given: str | int, size: int, what: str, names: Sequence[str]) -> int:
    if isinstance(given, str) and given.isascii() and given.isdigit() and len(given) < 20:
        given = int(given)
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise BadInput(f"there is no {what} {given!r:.60}{suggest(str(given), names[:MOST_COMPARED])}")
    if not 0 <= (number := operator.index(given)) < size:
        raise BadInput(f"{what} {number} is out of range: there are {size}, numbered from 0")
    return number
