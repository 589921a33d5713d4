"""Tables with wildcards become decision trees, so that a wildcard costs nothing however many cells it covers."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.spaces import Space, Variable

ANY, EACH = -1, -2  # * and - in POMDPX
KEEP = ~0  # the leaf of a variable that keeps its value
ROW_TOLERANCE = 1e-4
LARGEST_REWARD = 1e12
MOST_ROWS = 500_000  # that a model spells out; a long row counts as several


@dataclass(frozen=True, eq=False)
class Entry:
    """One write to a table. The pattern has a value, ANY or EACH for each parent, and then for the variable."""

    where: str
    pattern: tuple[int, ...]
    numbers: NDArray[np.float64] | Literal["identity", "uniform"]  # an axis for each EACH, flattened


@dataclass(frozen=True, eq=False)
class Factor:
    """Probabilities of `variable`, or rewards if that is None. A later entry overrides an earlier one."""

    where: str
    variable: Variable | None
    parents: tuple[Variable, ...]
    entries: list[Entry] = field(default_factory=list)


class Forest:
    """All the trees of one model, with equal parts shared.

    A node is a variable's slot followed by a child for each value. A negative child is a leaf: `~child` numbers
    a sparse row of probabilities, or a reward.
    """

    def __init__(self, actions: Space) -> None:
        self.actions = actions
        self.nodes: list[int] = []
        self.row_values: list[NDArray[np.intp]] = [np.empty(0, np.intp)]
        self.row_chances: list[NDArray[np.float64]] = [np.empty(0)]
        self.rewards: dict[float, int] = {0.0: 0}
        self._shared: dict[object, int] = {}
        self._spent = 0.0

    def plant(self, factor: Factor, slots: dict[Variable, int], previous: Variable | None = None) -> list[int]:
        """The root of the factor's tree for each action. `previous` is its variable before the step."""
        for entry in factor.entries:
            _check(factor, entry)
        return _Planter(self, factor, slots, previous).roots()

    def spend(self, rows: float, where: str) -> None:
        self._spent += rows
        if self._spent > MOST_ROWS:
            raise BadInput(f"{where}: the model is too large to hold: its tables spell out over {MOST_ROWS:,} rows")

    def node(self, slot: int, children: list[int]) -> int:
        if children.count(children[0]) == len(children):
            return children[0]
        key = (slot, *children)
        if key not in self._shared:
            self._shared[key] = len(self.nodes)
            self.nodes += key
        return self._shared[key]

    def row(self, chances: NDArray[np.float64]) -> int:
        values = chances.nonzero()[0]
        key = (values.tobytes(), chances[values].tobytes())
        if key not in self._shared:
            self._shared[key] = ~len(self.row_values)
            self.row_values.append(values)
            self.row_chances.append(chances[values])
        return self._shared[key]

    def is_certain(self, leaf: int, value: int) -> bool:
        return leaf == KEEP or (leaf < 0 and self.row_values[~leaf].tolist() == [value])


def _check(factor: Factor, entry: Entry) -> None:
    variables = [*factor.parents, *([factor.variable] if factor.variable else [])]
    axes = [variable for variable, token in zip(variables, entry.pattern, strict=True) if token == EACH]
    sizes = [len(variable.values) for variable in axes]
    if isinstance(entry.numbers, str):
        if factor.variable is None:
            raise BadInput(f"{entry.where}: rewards are numbers, and cannot be '{entry.numbers}'")
        if entry.numbers == "identity" and (len(sizes) != 2 or sizes[0] != sizes[1]):
            raise BadInput(f"{entry.where}: 'identity' needs two - positions with as many values as each other")
        return
    if len(entry.numbers) != math.prod(sizes):
        shape = " x ".join(f"{size} of {variable.name}" for size, variable in zip(sizes, axes, strict=True))
        wanted = f"{math.prod(sizes)} ({shape})" if axes else "1"
        raise BadInput(f"{entry.where}: the table has {len(entry.numbers)} numbers and needs {wanted}")
    low, high = (0.0, 1.0 + ROW_TOLERANCE) if factor.variable else (-LARGEST_REWARD, LARGEST_REWARD)
    if not low <= entry.numbers.min() <= entry.numbers.max() <= high:
        wrong = entry.numbers < low
        place = int(np.argmax(wrong if wrong.any() else ~(entry.numbers <= high)))
        digits = iter(np.unravel_index(place, sizes))
        tokens = [next(digits) if token == EACH else token for token in entry.pattern]
        cell = ", ".join(f"{v.name}={v.values[t]}" for v, t in zip(variables, tokens, strict=True) if t >= 0)
        number = entry.numbers[place]
        what = f"{'negative ' if number < 0 else ''}probability {number:g}" if factor.variable else f"reward {number:g}"
        raise BadInput(f"{entry.where}: the {what} at ({cell}) is not from {low:g} to {round(high):g}")


class _Planter:
    def __init__(self, forest: Forest, factor: Factor, slots: dict[Variable, int], previous: Variable | None) -> None:
        self.forest, self.factor, self.slots, self.previous = forest, factor, slots, previous
        self.entries = factor.entries
        self.sizes = [len(parent.values) for parent in factor.parents]
        self.width = len(factor.variable.values) if factor.variable else 1
        self.context: dict[int, int] = {}  # the parents' values on the way to this node, by position

    def roots(self) -> list[int]:
        actions, parents = self.forest.actions, self.factor.parents
        places = {parents.index(v): digit for digit, v in enumerate(actions.variables) if v in parents}
        free = [place for place in range(len(parents)) if place not in places]
        reached = [(dict[int, int](), list(range(len(self.entries))))]
        for place in places:
            reached = [
                (context | {place: value}, entries)
                for context, above in reached
                for value, entries in enumerate(self._split(above, place))
            ]
        varied = any(entry.pattern[place] == EACH for entry in self.entries for place in places)
        trees, built = {}, dict[tuple[int, ...], int]()
        for self.context, entries in reached:
            if varied or tuple(entries) not in built:
                built[tuple(entries)] = self._grow(entries, free)
            trees[tuple(self.context.values())] = built[tuple(entries)]
        self.forest.spend(actions.size / 10, self.factor.where)
        return [trees[tuple(digits[d] for d in places.values())] for digits in map(actions.digits, range(actions.size))]

    def _split(self, entries: list[int], place: int) -> list[list[int]]:
        """The entries that apply to each value of a parent. Values that none names share one list."""
        wild, named = list[int](), dict[int, list[int]]()
        for index in entries:
            token = self.entries[index].pattern[place]
            (wild if token < 0 else named.setdefault(token, [])).append(index)
        self.forest.spend((len(entries) + len(wild) * len(named) + self.sizes[place]) / 20, self.factor.where)
        return [list(heapq.merge(wild, named[v])) if v in named else wild for v in range(self.sizes[place])]

    def _grow(self, entries: list[int], free: list[int]) -> int:
        self.forest.spend(1 + len(entries) * len(free) / 100, self.factor.where)
        entries = self._unshadowed(entries, free)
        # The last entry decides first, which keeps a chain of overrides linear in size.
        place = next((p for i in reversed(entries) for p in free if self.entries[i].pattern[p] != ANY), None)
        if place is None:
            return self._leaf([self.entries[index] for index in entries])
        varied = any(self.entries[index].pattern[place] == EACH for index in entries)
        rest, children, built = [p for p in free if p != place], [], dict[int, int]()
        for value, below in enumerate(self._split(entries, place)):
            if varied or id(below) not in built:
                self.context[place] = value
                built[id(below)] = self._grow(below, rest)
            children.append(built[id(below)])
        del self.context[place]
        parent = self.factor.parents[place]
        if parent is self.previous and all(self.forest.is_certain(c, value) for value, c in enumerate(children)):
            return KEEP
        return self.forest.node(self.slots[parent], children)

    def _unshadowed(self, entries: list[int], free: Sequence[int]) -> list[int]:
        for position in range(len(entries) - 1, 0, -1):
            pattern = self.entries[entries[position]].pattern
            if (self.factor.variable is None or pattern[-1] < 0) and all(pattern[place] < 0 for place in free):
                return entries[position:]
        return entries

    def _leaf(self, entries: list[Entry]) -> int:
        variable, rewards = self.factor.variable, self.forest.rewards
        self.forest.spend(self.width / 2000, self.factor.where)
        row = np.zeros(self.width)
        for entry in entries:
            self._write(row, entry)
        if variable is None:
            return ~rewards.setdefault(float(row[0]), len(rewards))
        if abs((total := row.sum()) - 1) > ROW_TOLERANCE:
            given = [
                f"{p.name}={p.values[self.context[i]]}" for i, p in enumerate(self.factor.parents) if i in self.context
            ]
            name = f"P({variable.name}{' | ' if given else ''}{', '.join(given)})"
            if not entries:
                raise BadInput(f"{self.factor.where}: no entry gives {name}, which must sum to 1")
            raise BadInput(f"{entries[-1].where}: {name} sums to {total:.6g}, not 1")
        self.forest.spend(np.count_nonzero(row) / 40, self.factor.where)
        return self.forest.row(row / total)

    def _write(self, row: NDArray[np.float64], entry: Entry) -> None:
        token = entry.pattern[-1] if self.factor.variable else ANY
        cells = slice(None) if token < 0 else token
        axes = [place for place in range(len(self.sizes)) if entry.pattern[place] == EACH]
        if not isinstance(entry.numbers, str):
            offset = 0
            for place in axes:
                offset = offset * self.sizes[place] + self.context[place]
            row[cells] = (
                entry.numbers[offset * len(row) : (offset + 1) * len(row)] if token == EACH else entry.numbers[offset]
            )
        elif entry.numbers == "uniform":
            row[cells] = 1 / len(row)
        elif token == EACH:
            row[:] = 0.0
            row[self.context[axes[0]]] = 1.0
        else:
            row[cells] = self.context[axes[0]] == self.context[axes[1]]
