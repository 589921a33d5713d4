"""JSON schemas of tree files and of fragments, from the same words that the parser reads."""

from collections.abc import Iterable
from typing import Any

from bt_stretch.engine import params
from bt_stretch.engine.arguments import NAME
from bt_stretch.engine.contracts import CLAIMS
from bt_stretch.engine.parser import VERSION
from bt_stretch.engine.ports import Port
from bt_stretch.engine.syntax import Slot, Word

Schema = dict[str, Any]
LONGEST_TEXT = 200  # characters of one value in a fragment; a small model would ramble on to its limit
_NODE = {"$ref": "#/$defs/node"}
_NODES = {"type": "array", "items": _NODE, "minItems": 1}
_REFERENCE = {"type": "string", "pattern": r"\$"}
_NAME = Port("name", str, "", fixed=True)
_TEXT = {"type": "string", "maxLength": LONGEST_TEXT}


def tree_schema(words: Iterable[Word], types: Iterable[str] = params.TYPES) -> Schema:
    """For editors. It allows every spelling that the parser reads."""
    parameter: Schema = {key: {} for key in params.KEYS} | {"type": {"enum": list(types)}}
    top = {
        "version": {"const": VERSION},
        "description": {"type": "string"},
        "params": {"type": "object", "additionalProperties": mapping(parameter, [])},
        **{part: {"type": ["string", "array"]} for part in CLAIMS},
        "llm": {"anyOf": [{"type": "boolean"}, mapping({"params": {"type": "array"}, "examples": {}}, [])]},
        "sim": {"type": "object"},
        "do": _NODES,
        "returns": {},
    }
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "bt-stretch tree"}
    return heading | _EverySpelling().document(top, words)


def fragment_schema(words: Iterable[Word]) -> Schema:
    """For models. It has only what is offered, plainly spelt. The checker, and not this, decides what runs."""
    return _PlainSpelling().document({"do": _NODES}, words)


def mapping(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


class _PlainSpelling:
    """Keeps to the keywords that servers of models can turn into a grammar."""

    variable: Schema = _TEXT

    def __init__(self) -> None:
        self.definitions: Schema = {}

    def document(self, top: Schema, words: Iterable[Word]) -> Schema:
        forms = [form for word in words for form in self.forms(word)]
        return mapping(top, ["do"]) | {"$defs": {"node": {"anyOf": forms}, **self.definitions}}

    def forms(self, word: Word) -> list[Schema]:
        """A node with one value, with a mapping, and as a bare name."""
        ports = self.ports(word)
        properties = {name: self.port(port) for name, port in ports.items()}
        properties |= {slot.name: self.slot(slot) for slot in word.slots}
        required = [name for name, port in ports.items() if port.required]
        required += [slot.name for slot in word.slots if slot.required]

        first = required[0] if word.slots else next(iter(word.written_ports), "")
        stands_alone = first in properties and set(required) <= {first}
        bodies = self.short_bodies(word, properties[first] if stands_alone else None, required)
        if word.result is not None:
            properties["into"] = self.variable
        if properties or bodies:
            bodies.append(mapping(properties, required))

        forms = [mapping({word.name: {"anyOf": bodies}}, [word.name])] if bodies else []
        if not required:
            forms.append({"type": "string", "enum": [word.name]})
        return forms

    def ports(self, word: Word) -> dict[str, Port]:
        return word.offered_ports

    def short_bodies(self, word: Word, alone: Schema | None, required: list[str]) -> list[Schema]:
        """What may follow the name in place of a mapping."""
        return [alone] if alone and alone.get("type") != "object" else []

    def port(self, port: Port) -> Schema:
        schema = port.schema()
        first = schema.get("anyOf", [schema])[0]
        kind = first.get("type")
        if kind == "array":
            written_out = {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "number"}]}}
            return {"anyOf": [written_out, _TEXT]}
        if kind and "enum" in first:
            return {"type": kind, "enum": first["enum"]}
        return _TEXT if kind in (None, "string") else {"type": kind}  # what has no type is written as a $name

    def slot(self, slot: Slot) -> Schema:
        return {"type": "object", "additionalProperties": _NODES} if slot.form == "cases" else _NODES


class _EverySpelling(_PlainSpelling):
    variable: Schema = {"type": "string", "pattern": f"^{NAME}$"}  # noqa: RUF012

    def forms(self, word: Word) -> list[Schema]:
        return [form | {"description": word.summary} for form in super().forms(word)]

    def ports(self, word: Word) -> dict[str, Port]:
        return word.written_ports | ({"name": _NAME} if word.kind == "control" else {})

    def short_bodies(self, word: Word, alone: Schema | None, required: list[str]) -> list[Schema]:
        bodies: list[Schema] = [{"allOf": [alone, {"not": {"type": "object"}}]}] if alone else []
        if word.name == "not":
            bodies.append(_NODE)
        if not required:
            bodies.append({"type": "null"})
        return bodies

    def port(self, port: Port) -> Schema:
        schema = port.schema()
        self.definitions |= schema.pop("$defs", {})
        options = [schema] if port.fixed else [schema, _REFERENCE]
        if schema.get("type") == "string" and "enum" not in schema and "const" not in schema:
            options.append({"type": ["number", "boolean"]})  # text is taken as typed
        if "$ref" in str(schema):
            options.append({"type": "object", "not": {"additionalProperties": {"not": _REFERENCE}}})  # holds a $name
        return {"anyOf": options}

    def slot(self, slot: Slot) -> Schema:
        if slot.form == "cases":
            return super().slot(slot) | {"minProperties": 1}
        return {"anyOf": [_NODES, _NODE]} if slot.form == "steps" and slot.name != "do" else _NODES
