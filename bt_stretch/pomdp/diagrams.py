"""Tables with wildcards become decision trees, so that a wildcard costs nothing however many cells it covers."""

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
MOST_ROWS = 500_000  # that wildcards and tables unfold into; a long row counts as several
ROWS_PER_ENTRY = 3  # allowed on top of those, so that what a file lists cell by cell always fits
SPARSE_SHARE = 32  # a node lists only its exceptions if they are under one value in so many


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

    @property
    def axes(self) -> tuple[Variable, ...]:
        """What an entry's pattern has a place for: the parents, and then the variable if there is one."""
        return (*self.parents, self.variable) if self.variable else self.parents


class Forest:
    """All the trees of one model, with equal parts shared.

    A node is a variable's slot followed by a child for each value. A sparse node is `~slot`, a count, the usual
    child, that many values in order, and their children. A negative child is a leaf: `~child` numbers a sparse row
    of probabilities, or a reward.
    """

    def __init__(self, actions: Space) -> None:
        self.actions = actions
        self.nodes: list[int] = []
        self.row_values: list[NDArray[np.intp]] = [np.empty(0, np.intp)]
        self.row_chances: list[NDArray[np.float64]] = [np.empty(0)]
        self.rewards: dict[float, int] = {0.0: 0}
        self._shared: dict[object, int] = {}
        self._rows_left = float(MOST_ROWS)

    def plant(self, factor: Factor, slots: dict[Variable, int], previous: Variable | None = None) -> list[int]:
        """The root of the factor's tree for each action. `previous` is its variable before the step."""
        for entry in factor.entries:
            _check(factor, entry)
        self._rows_left += ROWS_PER_ENTRY * len(factor.entries)
        return _Planter(self, factor, slots, previous).roots()

    def spend(self, rows: float, where: str) -> None:
        self._rows_left -= rows
        if self._rows_left < 0:
            raise BadInput(f"{where}: the model is too large to hold: its tables unfold into over {MOST_ROWS:,} rows")

    def node(self, slot: int, size: int, children: dict[int, int], usual: int, where: str) -> int:
        """`children` is in the order of its values. Any other of the `size` values leads to `usual`."""
        exceptions = {value: child for value, child in children.items() if child != usual}
        if not exceptions:
            return usual
        if len(exceptions) * SPARSE_SHARE < size:
            key = (~slot, len(exceptions), usual, *exceptions, *exceptions.values())
        else:
            key = (slot, *(exceptions.get(value, usual) for value in range(size)))
        self.spend(len(key) / 20, where)
        if key not in self._shared:
            self._shared[key] = len(self.nodes)
            self.nodes += key
        return self._shared[key]

    def branches(self, node: int, sizes: Sequence[int]) -> tuple[int, set[int]]:
        """The slot that a node reads, and its children. `sizes` has each slot's count of values."""
        slot = self.nodes[node]
        if slot >= 0:
            return slot, set(self.nodes[node + 1 : node + 1 + sizes[slot]])
        count, usual = self.nodes[node + 1 : node + 3]
        first_child = node + 3 + count
        return ~slot, {usual, *self.nodes[first_child : first_child + count]}

    def row(self, values: NDArray[np.intp], chances: NDArray[np.float64]) -> int:
        key = (values.tobytes(), chances.tobytes())
        if key not in self._shared:
            self._shared[key] = ~len(self.row_values)
            self.row_values.append(values)
            self.row_chances.append(chances)
        return self._shared[key]

    def is_certain(self, leaf: int, value: int) -> bool:
        return leaf == KEEP or (leaf < 0 and self.row_values[~leaf].tolist() == [value])


def _check(factor: Factor, entry: Entry) -> None:
    variables = factor.axes
    listed = [variable for variable, token in zip(variables, entry.pattern, strict=True) if token == EACH]
    sizes = [len(variable.values) for variable in listed]
    if isinstance(entry.numbers, str):
        if factor.variable is None:
            raise BadInput(f"{entry.where}: rewards are numbers, and cannot be '{entry.numbers}'")
        if entry.numbers == "identity" and (len(sizes) != 2 or sizes[0] != sizes[1]):
            raise BadInput(f"{entry.where}: 'identity' needs two - positions with as many values as each other")
        return
    if len(entry.numbers) != math.prod(sizes):
        shape = " x ".join(f"{size} of {variable.name}" for size, variable in zip(sizes, listed, strict=True))
        wanted = f"{math.prod(sizes)} ({shape})" if listed else "1"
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
        self.fixed_rows: dict[object, int] = {}  # the leaves of rows that are the same wherever they are used

    def roots(self) -> list[int]:
        actions, parents = self.forest.actions, self.factor.parents
        places = {parents.index(v): digit for digit, v in enumerate(actions.variables) if v in parents}
        free = [place for place in range(len(parents)) if place not in places]
        reached = [(dict[int, int](), list(range(len(self.entries))))]
        for place in places:
            reached = [
                (context | {place: value}, named.get(value, wild))
                for context, above in reached
                for wild, named in [self._split(above, place)]
                for value in range(self.sizes[place])
            ]
        varied = any(entry.pattern[place] == EACH for entry in self.entries for place in places)
        trees, built = {}, dict[tuple[int, ...], int]()
        for self.context, entries in reached:
            if varied or tuple(entries) not in built:
                built[tuple(entries)] = self._grow(entries, free)
            trees[tuple(self.context.values())] = built[tuple(entries)]
        self.forest.spend(actions.size / 10, self.factor.where)
        return [trees[tuple(digits[d] for d in places.values())] for digits in map(actions.digits, range(actions.size))]

    def _split(self, entries: list[int], place: int) -> tuple[list[int], dict[int, list[int]]]:
        """The entries that apply to any value of a parent, and all that apply to each value that one names."""
        wild, named = list[int](), dict[int, list[int]]()
        for index in entries:
            token = self.entries[index].pattern[place]
            (wild if token < 0 else named.setdefault(token, [])).append(index)
        self.forest.spend((len(entries) + len(wild) * len(named)) / 20, self.factor.where)
        return wild, {value: sorted(wild + own) for value, own in named.items()}

    def _grow(self, entries: list[int], free: list[int]) -> int:
        self.forest.spend(1 + len(entries) * len(free) / 100, self.factor.where)
        entries = self._unshadowed(entries, free)
        if len(entries) == 1 and self._keeps_value(self.entries[entries[0]], free):
            return KEEP
        # The last entry decides first, which keeps a chain of overrides linear in size.
        place = next((p for i in reversed(entries) for p in free if self.entries[i].pattern[p] != ANY), None)
        if place is None:
            return self._leaf([self.entries[index] for index in entries])
        size, rest = self.sizes[place], [p for p in free if p != place]
        wild, named = self._split(entries, place)
        # Unless a table steps through the values, one that no entry names stands for all such.
        stand_in = next((value for value in range(size) if value not in named), 0)
        varied = any(self.entries[index].pattern[place] == EACH for index in wild)
        children = {}
        for value in range(size) if varied else sorted({stand_in, *named}):
            self.context[place] = value
            children[value] = self._grow(named.get(value, wild), rest)
        del self.context[place]
        parent, usual = self.factor.parents[place], children[stand_in]
        if parent is self.previous and all(self.forest.is_certain(children.get(v, usual), v) for v in range(size)):
            return KEEP
        return self.forest.node(self.slots[parent], size, children, usual, self.factor.where)

    def _keeps_value(self, entry: Entry, free: list[int]) -> bool:
        """Whether it is `identity` from the variable's old value to its new one, whatever the other free parents."""
        if not _is_word(entry, "identity") or entry.pattern[-1] != EACH:
            return False
        read = [place for place in free if entry.pattern[place] != ANY]
        return read == [entry.pattern.index(EACH)] and self.factor.parents[read[0]] is self.previous

    def _unshadowed(self, entries: list[int], free: Sequence[int]) -> list[int]:
        for position in range(len(entries) - 1, 0, -1):
            pattern = self.entries[entries[position]].pattern
            if (self.factor.variable is None or pattern[-1] < 0) and all(pattern[place] < 0 for place in free):
                return entries[position:]
        return entries

    def _leaf(self, entries: list[Entry]) -> int:
        if self.factor.variable is None:
            rewards = self.forest.rewards
            return ~rewards.setdefault(self._cell(entries[-1]) if entries else 0.0, len(rewards))
        if len(entries) > 1 or not entries or not _is_fixed_row(entries[0]):
            return self._row(entries)
        numbers = entries[0].numbers
        key = numbers if isinstance(numbers, str) else id(numbers)  # every `reset` shares the start's array
        if key not in self.fixed_rows:
            self.fixed_rows[key] = self._row(entries)
        return self.fixed_rows[key]

    def _row(self, entries: list[Entry]) -> int:
        """Only the first entry can write a whole row, since it would shadow any before it."""
        cells = {entry.pattern[-1]: self._cell(entry) for entry in entries if entry.pattern[-1] >= 0}
        below = self._whole_row(entries[0]) if entries and entries[0].pattern[-1] < 0 else {}
        if isinstance(below, dict):
            cells = below | cells
            values = np.array(sorted(value for value, chance in cells.items() if chance), np.intp)
            chances = np.array([cells[value] for value in values.tolist()])
        else:
            self.forest.spend(self.width / 2000, self.factor.where)
            below[list(cells)] = list(cells.values())
            values = below.nonzero()[0]
            chances = below[values]
        total = float(chances.sum())
        if abs(total - 1) > ROW_TOLERANCE:
            raise self._wrong_sum(entries, total)
        self.forest.spend(len(values) / 40, self.factor.where)
        return self.forest.row(values, chances / total)

    def _whole_row(self, entry: Entry) -> dict[int, float] | NDArray[np.float64]:
        """As its cells where it is nearly empty, so that it costs nothing however wide it is."""
        if entry.pattern[-1] == ANY or _is_word(entry, "uniform"):
            chance = self._cell(entry)
            return np.full(self.width, chance) if chance else {}
        if isinstance(entry.numbers, str):
            return {self._offset(entry): 1.0}
        start = self._offset(entry) * self.width
        return entry.numbers[start : start + self.width].copy()

    def _cell(self, entry: Entry) -> float:
        """The number that an entry writes here, if it writes the same to all its cells of the row."""
        if not isinstance(entry.numbers, str):
            return float(entry.numbers[self._offset(entry)])
        if entry.numbers == "uniform":
            return 1 / self.width
        first, second = (self.context[place] for place, token in enumerate(entry.pattern) if token == EACH)
        return float(first == second)

    def _offset(self, entry: Entry) -> int:
        """Which of the entry's rows the parents' values choose."""
        offset = 0
        for place, size in enumerate(self.sizes):
            if entry.pattern[place] == EACH:
                offset = offset * size + self.context[place]
        return offset

    def _wrong_sum(self, entries: list[Entry], total: float) -> BadInput:
        assert self.factor.variable
        parents = enumerate(self.factor.parents)
        given = [f"{p.name}={p.values[self.context[place]]}" for place, p in parents if place in self.context]
        name = f"P({self.factor.variable.name}{' | ' if given else ''}{', '.join(given)})"
        if not entries:
            return BadInput(f"{self.factor.where}: no entry gives {name}, which must sum to 1")
        return BadInput(f"{entries[-1].where}: {name} sums to {total:.6g}, not 1")


def _is_word(entry: Entry, word: str) -> bool:
    return isinstance(entry.numbers, str) and entry.numbers == word


def _is_fixed_row(entry: Entry) -> bool:
    """Whether it writes a whole row, and the same one whatever the parents' values."""
    return entry.pattern[-1] < 0 and (_is_word(entry, "uniform") or EACH not in entry.pattern[:-1])
