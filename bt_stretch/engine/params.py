"""The `params:` block of a tree file."""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from bt_stretch.engine.arguments import NAME, references
from bt_stretch.engine.ports import Port
from bt_stretch.engine.source import Fields, Items, Value
from bt_stretch.errors import BadInput, Failed

TYPES: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": bool, "list": list[Any], "any": Any}
KEYS = ["type", "default", "description", "choices", "min", "max"]
_TEXT = Port("description", str)


@functools.cache
def _type_port(names: tuple[str, ...]) -> Port:
    return Port("type", Literal[names])


def fixed_value(port: Port, value: Value, owner: str) -> Any:
    """A value that must be written out, without variables."""
    for reference in references(value):
        raise BadInput(f"{value.where}: {owner}: '{port.name}' cannot use a variable such as {reference}")
    try:
        return port.convert(value, lambda reference: None)
    except Failed as failure:
        raise BadInput(f"{value.where}: {owner}: {failure.message}") from None


def parse_param(name: str, declared: Value, types: Mapping[str, Any]) -> Port:
    owner = f"parameter '{name}'"
    if not re.fullmatch(NAME, name) or name == "into":
        raise BadInput(f"{declared.where}: '{name}' cannot name a parameter; use letters, digits and _")
    if not isinstance(declared, Fields) or not declared.values:
        raise BadInput(f"{declared.where}: {owner} must be a mapping, such as {{type: float, default: 0.2}}")
    if problems := declared.unknown_keys(KEYS, owner):
        raise BadInput(*problems)
    given = declared.values
    annotation = types[fixed_value(_type_port(tuple(types)), given["type"], owner)] if "type" in given else Any
    limits = {}
    for key, bound in (("min", "ge"), ("max", "le")):
        if key in given:
            if annotation not in (int, float) or "choices" in given:
                raise BadInput(f"{given[key].where}: {owner}: '{key}' needs the type int or float, and no choices")
            limits[bound] = fixed_value(Port(key, annotation), given[key], owner)
    if choices := given.get("choices"):
        if not isinstance(choices, Items) or not choices.items or annotation == TYPES["list"]:
            raise BadInput(f"{choices.where}: {owner}: 'choices' must be a list of single values")
        item = Port("choices", str | int | float | bool if annotation is Any else annotation)
        annotation = Literal[tuple(fixed_value(item, choice, owner) for choice in choices.items)]
    description = fixed_value(_TEXT, given["description"], owner) if "description" in given else None
    port = Port(name, Annotated[annotation, Field(description=description, **limits)])
    return replace(port, default=fixed_value(port, given["default"], owner)) if "default" in given else port
