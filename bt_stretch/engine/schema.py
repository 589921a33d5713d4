"""The JSON schema of tree files, from the same words that the parser reads."""

from collections.abc import Iterable
from typing import Any

from bt_stretch.engine import params
from bt_stretch.engine.arguments import NAME
from bt_stretch.engine.parser import CLAIMS, VERSION
from bt_stretch.engine.ports import Port
from bt_stretch.engine.syntax import Slot, Word

Schema = dict[str, Any]
_NODE = {"$ref": "#/$defs/node"}
_NODES = {"type": "array", "items": _NODE, "minItems": 1}
_REFERENCE = {"type": "string", "pattern": r"\$"}


def tree_schema(words: Iterable[Word]) -> Schema:
    definitions: Schema = {}
    nodes = [form for word in words for form in _forms(word, definitions)]
    parameter: dict[str, Any] = {key: {} for key in params.KEYS} | {"type": {"enum": list(params.TYPES)}}
    top = {
        "version": {"const": VERSION},
        "description": {"type": "string"},
        "params": {"type": "object", "additionalProperties": _mapping(parameter, [])},
        **{part: {"type": ["string", "array"]} for part in CLAIMS},
        "llm": {"anyOf": [{"type": "boolean"}, _mapping({"params": {"type": "array"}, "examples": {}}, [])]},
        "sim": {"type": "object"},
        "do": _NODES,
        "returns": {},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "bt-stretch tree",
        **_mapping(top, ["do"]),
        "$defs": {"node": {"anyOf": nodes}, **definitions},
    }


def _mapping(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _forms(word: Word, definitions: Schema) -> list[Schema]:
    """A node as a bare name, with its first parameter or its children alone, and in full."""
    properties = {name: _port(port, definitions) for name, port in word.written_ports.items()}
    properties |= {slot.name: _slot(slot) for slot in word.slots}
    required = [name for name, port in word.written_ports.items() if port.required]
    required += [slot.name for slot in word.slots if slot.required]
    short = required[0] if word.slots else next(iter(properties), None)
    bodies = [properties[short]] if short and set(required) <= {short} else []
    if word.name == "not":
        bodies.append(_NODE)
    if not required:
        bodies.append({"type": "null"})
    if word.result is not None:
        properties["into"] = {"type": "string", "pattern": f"^{NAME}$"}
    bodies = [{"allOf": [body, {"not": {"type": "object"}}]} if body is not _NODE else body for body in bodies]
    full = _mapping({word.name: {"anyOf": [_mapping(properties, required), *bodies]}}, [word.name])
    forms = [full] if required else [full, {"const": word.name}]
    return [form | {"description": word.summary} for form in forms]


def _port(port: Port, definitions: Schema) -> Schema:
    schema = port.schema()
    definitions |= schema.pop("$defs", {})
    options = [schema] if port.fixed else [schema, _REFERENCE]
    if schema.get("type") == "string" and "enum" not in schema and "const" not in schema:
        options.append({"type": ["number", "boolean"]})  # text is taken as typed
    if "$ref" in str(schema):
        options.append({"type": "object", "not": {"additionalProperties": {"not": _REFERENCE}}})  # holds a $name
    return {"anyOf": options}


def _slot(slot: Slot) -> Schema:
    if slot.form == "cases":
        return {"type": "object", "additionalProperties": _NODES, "minProperties": 1}
    return {"anyOf": [_NODES, _NODE]} if slot.form == "steps" and slot.name != "do" else _NODES
