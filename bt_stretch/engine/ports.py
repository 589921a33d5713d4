"""A node's parameters: read from a typed signature, and checked by pydantic."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError

from bt_stretch.engine.arguments import NAME, Lookup, evaluate, whole_reference
from bt_stretch.engine.source import Scalar, Value
from bt_stretch.errors import Failed, suggest

REQUIRED: Any = inspect.Parameter.empty
_CONFIG = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, extra="forbid")
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most", "exclusiveMaximum": "under"}
_KINDS = {"string": "text", "number": "a number", "integer": "a whole number", "boolean": "true or false"}

Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(ge=0, le=86_400, description="seconds")]
VariableName = Annotated[str, Field(pattern=f"^{NAME}$", description="a variable's name, without $")]


@dataclass(frozen=True)
class Port:
    name: str
    annotation: Any
    default: Any = REQUIRED
    fixed: bool = False  # must be known when the tree is loaded

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        # Inside a list, because pydantic takes no configuration for a bare dataclass or model.
        return TypeAdapter(list[self.annotation], config=_CONFIG)  # type: ignore[name-defined]

    def schema(self, ref_template: str = "#/$defs/{model}") -> dict[str, Any]:
        try:
            schema = self._adapter.json_schema(ref_template=ref_template)
        except PydanticUserError:  # an arbitrary class, which only a $reference can supply
            return {}
        return {**schema["items"], **({"$defs": schema["$defs"]} if "$defs" in schema else {})}

    def expects(self) -> str:
        """The valid values in words."""
        schema = self.schema()
        options = [option for option in schema.get("anyOf", [schema]) if option.get("type") != "null"]
        return " or ".join(_describe(option, schema.get("$defs", {})) for option in options)

    def convert(self, value: Value, lookup: Lookup) -> Any:
        """The checked Python value: as YAML types it if that fits, else from the text as typed."""
        data = evaluate(value, lookup)
        try:
            return self._adapter.validate_python([data], strict=True)[0]
        except ValidationError:
            pass
        try:
            return self._adapter.validate_python([evaluate(value, lookup, as_typed=True)])[0]
        except ValidationError:
            raise Failed("bad_value", self._refusal(value, data)) from None

    def _refusal(self, value: Value, data: Any) -> str:
        shown = "nothing" if data is None else f"{data!r:.60}"
        if reference := whole_reference(value):
            shown += f" (from {reference})"
        hint = ""
        if isinstance(data, str) and re.fullmatch(r"-?\d+,\d+", data):
            hint = "; write numbers with a decimal point"
        elif isinstance(data, str) and (near := suggest(data, map(str, self.schema().get("enum", [])))):
            hint = near if "did you mean" in near else ""
        elif not isinstance(value, Scalar) and str in classes(self.annotation):
            hint = "; put text that holds brackets or ': ' in quotes"
        return f"'{self.name}' must be {self.expects()}, not {shown}{hint}"

    def may_accept(self, annotation: Any) -> bool:
        """False only if no value of that type could ever fit."""
        return any(_fits(given, wanted) for given in classes(annotation) for wanted in classes(self.annotation))


def _describe(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        schema = definitions[name]
        if "properties" in schema:
            return f"{name} {{{', '.join(schema['properties'])}}}"
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return " or ".join(f"'{choice}'" for choice in choices)
    if schema.get("type") == "array":
        return "a list"
    words = _KINDS.get(schema.get("type", ""), "a mapping" if schema.get("type") else "a value")
    if "minimum" in schema and "maximum" in schema:
        words += f" from {schema['minimum']:g} to {schema['maximum']:g}"
    elif bounds := [f"{word} {schema[key]:g}" for key, word in _BOUNDS.items() if key in schema]:
        words += " " + " and ".join(bounds)
    return f"{words} ({schema['description']})" if "description" in schema else words


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for option in get_args(annotation):
            yield from _alternatives(option)
    elif origin is Literal:
        yield from (type(option) for option in get_args(annotation))
    else:
        yield annotation


def classes(annotation: Any) -> list[type]:
    """The classes whose instances the annotation allows; `object` where that is not known."""
    found = [get_origin(option) or option for option in _alternatives(annotation)]
    return [kind if isinstance(kind, type) and kind is not Any else object for kind in found]


def item_type(annotation: Any) -> Any:
    options = list(_alternatives(annotation))
    return get_args(options[0])[0] if len(options) == 1 and get_args(options[0]) else Any


def field_types(annotation: Any) -> dict[str, Any] | None:
    """What `$value.field` can read, or None if only the running tree can tell."""
    kinds = [kind for kind in classes(annotation) if kind is not NoneType]
    if len(kinds) != 1:
        return None
    kind = kinds[0]
    if kind is list:
        return {"count": int}
    if kind in (str, int, float, bool):
        return {}
    properties = {name: Any for name, member in inspect.getmembers(kind) if isinstance(member, property)}
    if issubclass(kind, BaseModel):
        return properties | {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        return properties | typing.get_type_hints(kind)
    return None


def _fits(given: type, wanted: type) -> bool:
    if given is object or issubclass(given, Mapping):
        return True
    if given in (int, float, bool):
        return wanted in (given, str, object) or (given is not bool and wanted in (int, float))
    if given in (list, tuple, set) and wanted in (list, tuple, set):
        return True
    return wanted in given.__mro__ or issubclass(wanted, given) or inspect.isabstract(wanted)


def ports_of(function: Callable[..., Any], *, skip: int) -> dict[str, Port]:
    """The ports of a function, after its first `skip` parameters. `as_` is written `as` in trees."""
    hints = typing.get_type_hints(function, include_extras=True)
    ports = {}
    for parameter in list(inspect.signature(function).parameters.values())[skip:]:
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            annotation = hints.get(parameter.name, Any)
            fixed = annotation == VariableName
            ports[parameter.name] = Port(parameter.name.removesuffix("_"), annotation, parameter.default, fixed)
    return ports
