"""A JSON schema, narrowed to what each hosted service documents that it accepts."""

from collections.abc import Callable
from typing import Any

from bt_stretch.engine.schema import Schema, mapping

_SHARED = {"$defs", "$ref", "anyOf", "type", "enum", "description", "minimum", "maximum", "items", "maxItems"}
_SHARED |= {"properties", "required", "additionalProperties"}
_KEY, _VALUE = "key", "value"


class _NotStrict(Exception):
    pass


def as_it_is(schema: Schema) -> Schema:
    """Each of these gives the `json_schema` of a request."""
    return {"name": "reply", "schema": schema}


def for_gemini(schema: Schema) -> Schema:
    """Gemini takes a loop of references only through properties that may be absent, and lists that may be empty."""

    def loosen(part: Schema) -> Schema:
        if "required" not in part:
            return part
        return part | {"required": [name for name in part["required"] if not _refers(part["properties"][name])]}

    narrowed = _rewritten(schema, lambda part: _only(part, _SHARED))
    if "$defs" in narrowed:
        narrowed["$defs"] = {name: _rewritten(part, loosen) for name, part in narrowed["$defs"].items()}
    return as_it_is(narrowed)


def for_openai(schema: Schema) -> Schema:
    """Strict, unless some mapping may hold anything at all. `from_strict` reads the reply."""
    try:
        return as_it_is(_rewritten(schema, _strict)) | {"strict": True}
    except _NotStrict:
        return as_it_is(schema)


def from_strict(data: Any) -> Any:
    """A fragment without the null parameters, and the lists of keys and values, that a strict schema forces."""
    if isinstance(data, list):
        if data and all(map(_is_pair, data)):
            return {pair[_KEY]: from_strict(pair[_VALUE]) for pair in data}
        return [_step_from_strict(item) for item in data]
    if isinstance(data, dict):
        return {key: from_strict(value) for key, value in data.items()}
    return data


def _step_from_strict(step: Any) -> Any:
    if isinstance(step, dict) and len(step) == 1:
        ((word, body),) = step.items()
        if isinstance(body, dict):
            step = {word: {name: value for name, value in body.items() if value is not None}}
    return from_strict(step)


def _is_pair(item: Any) -> bool:
    return isinstance(item, dict) and item.keys() == {_KEY, _VALUE} and isinstance(item[_KEY], str)


def _strict(part: Schema) -> Schema:
    """Strict mode requires every property, and allows no key that the schema does not name."""
    part = _only(part, _SHARED | {"minItems"})
    if part.get("type") != "object":
        return part
    if isinstance(values := part.get("additionalProperties"), dict):
        pair = mapping({_KEY: {"type": "string"}, _VALUE: values}, [_KEY, _VALUE])
        return {"type": "array", "items": pair, "minItems": 1}
    if "properties" not in part:
        raise _NotStrict
    properties = {
        name: value if name in part.get("required", ()) else {"anyOf": [value, {"type": "null"}]}
        for name, value in part["properties"].items()
    }
    return part | mapping(properties, list(properties))


def _only(part: Schema, keywords: set[str]) -> Schema:
    return {keyword: value for keyword, value in part.items() if keyword in keywords}


def _refers(part: Schema) -> bool:
    return "'$ref'" in str(part)


def _rewritten(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """With `change` applied to every schema in it, from the inside out."""
    result = dict(schema)
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            result[keyword] = {name: _rewritten(part, change) for name, part in value.items()}
        elif keyword == "anyOf":
            result[keyword] = [_rewritten(part, change) for part in value]
        elif keyword in ("items", "additionalProperties") and isinstance(value, dict):
            result[keyword] = _rewritten(value, change)
    return change(result)
