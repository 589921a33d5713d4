"""A tree's `sim:` block, and the judge's answer to it."""

from dataclasses import dataclass, field
from typing import Any

from bt_stretch.engine.arguments import Reference, references
from bt_stretch.engine.ports import Port
from bt_stretch.engine.source import Fields, Value
from bt_stretch.engine.subtree import TreeFile
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput, Failed, suggest
from bt_stretch.memory.things import Thing

_EXPECTATIONS = {
    "person_holds": str,
    "holding": str,
    "placed": str,
    "on": str,
    "near": str,
    "seen": str,
    "explored": bool,
    "in_room": str,
    "tidied": str,
    "from": str,
    "delivered": str,
    "to": str,
    "patrolled": list[str],
}
_COMPANIONS = {"on": ("placed", "tidied"), "to": ("delivered",)}  # each of these keys goes with one of those


@dataclass(frozen=True)
class Staging:
    holding: str | None = None
    expect: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    """What the judge saw. `expected` is None if the tree expects nothing."""

    expected: bool | None
    holding: str | None
    person_holds: list[str]
    drops: int
    collisions: int
    metres: float
    closest_person: float | None = None  # metres between their body and the base, while that moved
    tilt: float | None = None  # degrees, the most that a thing leaned in the gripper from how it had stood


def check_staging(call: Call) -> None:
    problems = []
    for port, value in _entries(call):
        names = list(references(value))
        problems += [
            f"{name.where}: sim can use only the tree's parameters, not {name}{suggest(name.name, call.word.ports)}"
            for name in names
            if name.name not in call.word.ports
        ]
        if not names:
            _convert(port, value, {})
    if problems:
        raise BadInput(*problems)


def staging_for(call: Call, holding: str | None) -> Staging:
    """With another object in the gripper than the tree's own, the same is expected of that object."""
    params = {name: port.default for name, port in call.word.ports.items()} | call.evaluate(lambda reference: None)
    values = {port.name: _convert(port, value, params) for port, value in _entries(call)}
    usual = values.pop("sim.holding", "none")
    held = usual if holding is None else holding
    if held != "none":
        values = {key: held if value == usual != "none" else value for key, value in values.items()}
    return Staging(None if held == "none" else held, values)


def _convert(port: Port, value: Value, params: dict[str, Any]) -> Any:
    def look_up(reference: Reference) -> Any:
        found = reference.follow(params[reference.name])
        return found.label if isinstance(found, Thing) else found  # the judge knows things only by name

    try:
        return port.convert(value, look_up)
    except Failed as failure:
        raise BadInput(f"{value.where}: {failure.message}") from None


def _entries(call: Call) -> list[tuple[Port, Value]]:
    assert isinstance(call.word, TreeFile)
    if call.word.sim is None:
        return []
    block = _mapping(call.word.sim, "sim", ["holding", "expect"])
    entries = [(Port("sim.holding", str), block["holding"])] if "holding" in block else []
    expect = _mapping(block["expect"], "expect", list(_EXPECTATIONS)) if "expect" in block else {}
    for key, owners in _COMPANIONS.items():
        owner = next((owner for owner in owners if owner in expect), owners[0])
        if (owner in expect) != (key in expect):
            raise BadInput(f"{block['expect'].where}: '{owner}' and '{key}' go together")
    if "from" in expect and "tidied" not in expect:
        raise BadInput(f"{block['expect'].where}: 'from' goes with 'tidied'")
    return entries + [(Port(key, _EXPECTATIONS[key]), value) for key, value in expect.items()]


def _mapping(value: Value, name: str, keys: list[str]) -> dict[str, Value]:
    if not isinstance(value, Fields):
        raise BadInput(f"{value.where}: '{name}' must be a mapping with some of the keys {', '.join(keys)}")
    if problems := value.unknown_keys(keys, f"'{name}'"):
        raise BadInput(*problems)
    return value.values
