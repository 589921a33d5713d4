"""Finds unset variables and wrong values in a parsed tree, following constants into subtrees."""

import itertools
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from bt_stretch.engine.arguments import Reference, evaluate, references, whole_reference
from bt_stretch.engine.ports import Port, classes, field_types
from bt_stretch.engine.source import Scalar, Value
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import Failed, suggest

_MAX_COMBINATIONS = 64  # of loop items; any beyond are checked when the node starts
_MAX_HINTS = 20  # each compares a name with every variable


@dataclass(frozen=True)
class Binding:
    """What is known of a variable before the run."""

    annotation: Any = Any
    values: tuple[Any, ...] = ()  # every value that it can take, if they are known
    is_parameter: bool = False
    choices: tuple[str, ...] = ()  # that the step which set it was given


Known = Mapping[str, Binding]
"""The variables that are set. Each step adds a layer and copies nothing, so that its cost is that of what it sets."""


def extended(known: Known, assigned: dict[str, Binding]) -> Known:
    return ChainMap(assigned, *_layers(known))


def set_since(before: Known, after: Known) -> dict[str, Binding]:
    names = _names_above(_shared_layers([before, after]), after)
    return {name: after[name] for name in names if before.get(name) is not after[name]}


def either(outcomes: Iterable[Known | None]) -> Known | None:
    """What is certain after any one of several paths. None stands for a path that never succeeds."""
    possible = [known for known in outcomes if known is not None]
    if not possible:
        return None
    shared = _shared_layers(possible)
    merged = {}
    for name in dict.fromkeys(name for known in possible for name in _names_above(shared, known)):
        if all(name in known for known in possible):
            first = possible[0][name]
            if all(known[name] is first for known in possible):
                merged[name] = first
            elif all(known[name].annotation == first.annotation for known in possible):
                merged[name] = Binding(first.annotation)
            else:
                merged[name] = Binding()
    return ChainMap(merged, *shared)


def _layers(known: Known) -> list[Any]:
    """The newest first."""
    return known.maps if isinstance(known, ChainMap) else [known]


def _shared_layers(paths: list[Known]) -> list[Any]:
    """Those from before the paths parted."""
    shared = []
    for first, *others in zip(*(reversed(_layers(known)) for known in paths), strict=False):
        if any(other is not first for other in others):
            break
        shared.append(first)
    return shared[::-1]


def _names_above(shared: list[Any], known: Known) -> list[str]:
    layers = _layers(known)
    return [name for layer in layers[: len(layers) - len(shared)] for name in layer]


class Checker:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._outcomes: dict[tuple[int, str], tuple[Call, Known | None]] = {}  # the call is kept, so its id lasts

    def check(self, call: Call, known: Known) -> Known | None:
        choices: tuple[str, ...] = ()
        for name, value in call.arguments.items():
            values = self.bind(call.word.written_ports[name], value, known, call.word.name).values
            if name == call.word.gives_one_of and len(values) == 1:
                choices = tuple(values[0] or ())
        after = call.word.flow(call, known, self)
        if after is None or not call.into:
            return after
        return self.assign(call, call.into, Binding(call.word.result, choices=choices), after)

    def check_once(self, body: Call, parameters: Known) -> Known | None:
        """A tree such as `travel` is called from dozens of places, mostly with parameters that are alike."""
        key = (id(body), repr(parameters))
        if key not in self._outcomes:
            self._outcomes[key] = (body, self.check(body, parameters))
        return self._outcomes[key][1]

    def check_in_order(self, calls: Iterable[Call], known: Known) -> Known | None:
        """What they set is gathered in one layer, so that a long list makes no deep pile."""
        succeeds = True
        assigned: dict[str, Binding] = {}
        known = extended(known, assigned)
        for call in calls:
            after = self.check(call, known)
            if after is None:
                succeeds = False
            elif any(layer is assigned for layer in _layers(after)):
                assigned.update(set_since(known, after))
            else:  # the word began afresh, as it must to unset a variable
                assigned = {}
                known = extended(after, assigned)
        return known if succeeds else None

    def assign(self, call: Call, name: str, binding: Binding, known: Known) -> Known:
        if name in known and known[name].is_parameter:
            self.problems.append(f"{call.where}: '{name}' is a parameter of this tree and cannot be changed")
        return extended(known, {name: binding})

    def bind(self, port: Port, value: Value, known: Known, owner: str) -> Binding:
        """Check an argument, and say what is known of its value."""
        used = list(references(value))
        types = [self._type_of(reference, known) for reference in used]
        if any(found is None for found in types):
            return Binding(port.annotation)
        names = list(dict.fromkeys(reference.name for reference in used))
        if all(known[name].values for name in names):
            combinations = itertools.product(*(known[name].values for name in names))
            try:
                values = [
                    port.convert(value, partial(_look_up, dict(zip(names, combination, strict=True))))
                    for combination in itertools.islice(combinations, _MAX_COMBINATIONS)
                ]
            except Failed as failure:
                self.problems.append(f"{value.where}: {owner}: {failure.message}")
                values = []
            return Binding(port.annotation, tuple(values))
        whole = whole_reference(value)
        given = types[0] if whole else str if isinstance(value, Scalar) else Any
        if not port.may_accept(given):
            kind = " or ".join(kind.__name__ for kind in classes(given))
            self.problems.append(
                f"{value.where}: {owner}: '{port.name}' must be {port.expects()}, but {whole or 'this'} is {kind}"
            )
        return Binding(given if whole else port.annotation)

    def _type_of(self, reference: Reference, known: Known) -> Any:
        if reference.name not in known:
            nearest = suggest(reference.name, known) if len(self.problems) < _MAX_HINTS else ""
            hint = nearest or "; set it with 'into' on every path that leads here"
            self.problems.append(f"{reference.where}: ${reference.name} is not set here{hint}")
            return None
        annotation = known[reference.name].annotation
        for name in reference.fields:
            fields = field_types(annotation)
            if fields is not None and name not in fields:
                self.problems.append(f"{reference.where}: {reference} has no field '{name}'{suggest(name, fields)}")
                return None
            annotation = Any if fields is None else fields[name]
        return annotation


def _look_up(values: dict[str, Any], reference: Reference) -> Any:
    return reference.follow(values[reference.name])


def constant(value: Value) -> Any:
    """The text of an argument that holds no reference."""
    return evaluate(value, partial(_look_up, {}), as_typed=True)
