"""A word as data, from which a page makes a form and MCP makes a tool."""

from typing import Any

from bt_stretch.engine.ports import Port
from bt_stretch.engine.syntax import Word


def describe_word(word: Word) -> dict[str, Any]:
    offered = word.offered_ports if word.offer else {}
    parameters = [
        {
            "name": name,
            "required": port.required,
            "default": None if port.required else port.default,
            "expects": port.expects(),
            "schema": _typed_schema(port),
            "llm": name in offered,
        }
        for name, port in word.written_ports.items()
    ]
    return {
        "name": word.name,
        "kind": word.kind,
        "summary": word.summary,
        "llm": word.offer is not None,
        "parameters": parameters,
        "slots": [slot.name for slot in word.slots],
        "examples": word.offer.examples if word.offer else {},
    }


def _typed_schema(port: Port) -> dict[str, Any] | None:
    """Of what a person can type. None if only a running tree can supply it, as with a thing that was found."""
    schema = port.schema()
    options = [each for each in schema.get("anyOf", [schema]) if "$ref" not in each and each.get("type") != "null"]
    if not options:
        return None
    # A pattern is for the checker, whose dialect of them is not a client's.
    typed = {key: value for key, value in options[0].items() if key not in ("pattern", "$defs")}
    return typed | ({"description": schema["description"]} if "description" in schema else {})
