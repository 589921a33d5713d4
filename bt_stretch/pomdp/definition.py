"""What a reader makes of a file, and how that becomes native dynamics."""

import graphlib
import math
from dataclasses import dataclass, field

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.diagrams import KEEP, Factor, Forest
from bt_stretch.pomdp.dynamics import Dynamics
from bt_stretch.pomdp.spaces import Space, Variable

MOST_ACTIONS = 1000
MOST_VARIABLES = 120
MOST_STATES = 2**62


@dataclass
class Definition:
    where: str
    discount: float
    before: tuple[Variable, ...]  # the state variables
    after: tuple[Variable, ...]  # the same ones after a step
    actions: tuple[Variable, ...]
    observations: tuple[Variable, ...]
    start: list[Factor] = field(default_factory=list)  # over `before`
    transitions: list[Factor] = field(default_factory=list)
    sensing: list[Factor] = field(default_factory=list)
    rewards: list[Factor] = field(default_factory=list)
    terminals: list[Factor] = field(default_factory=list)  # over `after`: 1 where the episode ends
    has_terminal: bool = True
    horizon: int | None = None
    warnings: list[str] = field(default_factory=list)


def check_discount(discount: float, where: str) -> float:
    if not 0 <= discount <= 1:
        raise BadInput(f"{where}: the discount must be from 0 to 1, not {discount:g}")
    return discount


def check_sizes(
    states: list[int], observed: list[int], actions: list[int], observations: list[int], where: str
) -> None:
    """Given the variables' sizes, so that a reader can ask before it names their values."""
    for count, most, what in (
        (len(states) + len(actions) + len(observations), MOST_VARIABLES, "variables"),
        (math.prod(actions[:MOST_VARIABLES]), MOST_ACTIONS, "actions"),
        (math.prod(states[:MOST_VARIABLES]), MOST_STATES, "states"),
        (math.prod((observations + observed)[:MOST_VARIABLES]), MOST_STATES, "observations"),
    ):
        if count > most:
            raise BadInput(f"{where}: the model is too large to hold: it has over {most:,} {what}")


def compile_dynamics(definition: Definition) -> tuple[Dynamics, tuple[float, float], list[float]]:
    """Also the least and the most reward of a step, and the least reward of each action."""
    before, after = definition.before, definition.after
    actions = Space("action", definition.actions)
    variables = (*before, *after, *definition.observations)
    slots = {variable: slot for slot, variable in enumerate(variables)}
    previous = dict(zip(after, before, strict=True))
    forest = Forest(actions)

    def planted(factors: list[Factor], slots: dict[Variable, int]) -> list[tuple[int, list[int]]]:
        return [
            (slots[f.variable], forest.plant(f, slots, previous.get(f.variable)))
            for f in _in_order(factors)
            if f.variable
        ]

    steps = planted(definition.transitions, slots) + planted(definition.sensing, slots)
    # The start is one more action, which draws every variable afresh.
    start = planted(definition.start, {old: slots[new] for new, old in previous.items()})
    draws = [[(slot, roots[a]) for slot, roots in steps if roots[a] != KEEP] for a in range(actions.size)]
    draws.append([(slot, roots[0]) for slot, roots in start])
    payers = [forest.plant(factor, slots) for factor in definition.rewards]
    rewards = [[roots[a] for roots in payers if roots[a] != ~0] for a in range(actions.size)]
    terminals = [forest.plant(factor, slots)[0] for factor in definition.terminals]
    sizes = [len(variable.values) for variable in variables]
    ranges = _Ranges(forest, sizes, 2 * len(before))
    least = [sum(ranges.of(root)[0] for root in roots) for roots in rewards]
    most = max(sum(ranges.of(root)[1] for root in roots) for roots in rewards)
    strides = Space("state", before).strides * 2 + Space("observation", definition.observations).strides
    dynamics = Dynamics(
        len(before),
        sizes,
        strides,
        [slots[variable] for variable in after if variable.observed],
        forest.nodes,
        np.cumsum([0, *map(len, forest.row_values)]),
        np.concatenate(forest.row_values),
        np.concatenate(forest.row_chances),
        list(forest.rewards),
        draws,
        rewards,
        terminals if definition.has_terminal else [],
        definition.has_terminal and not ranges.reads_observation,
        _can_merge(definition),
    )
    return dynamics, (min(least), most), least


def _can_merge(definition: Definition) -> bool:
    """Whether states that draw from the same rows, and keep the same values, are alike to a belief's update."""
    chained = any(parent in definition.after for factor in definition.transitions for parent in factor.parents)
    looks_back = any(parent in definition.before for factor in definition.sensing for parent in factor.parents)
    return not (chained or looks_back or definition.terminals)


def _in_order(factors: list[Factor]) -> list[Factor]:
    by_variable = {factor.variable: factor for factor in factors}
    graph = {f: [by_variable[parent] for parent in f.parents if parent in by_variable] for f in factors}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        names = " → ".join(factor.variable.name for factor in cycle)
        raise BadInput(f"{cycle[0].where}: these variables depend on each other: {names}") from None


class _Ranges:
    """The least and the most reward below a node."""

    def __init__(self, forest: Forest, sizes: list[int], first_observation: int) -> None:
        self.reads_observation = False
        self._forest, self._sizes, self._first_observation = forest, sizes, first_observation
        self._known = {~leaf: (reward, reward) for reward, leaf in forest.rewards.items()}

    def of(self, node: int) -> tuple[float, float]:
        if node not in self._known:
            slot, children = self._forest.branches(node, self._sizes)
            self.reads_observation |= slot >= self._first_observation
            lows, highs = zip(*map(self.of, children), strict=True)
            self._known[node] = (min(lows), max(highs))
        return self._known[node]
