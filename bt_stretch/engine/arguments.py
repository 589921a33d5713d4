"""What is written after a parameter's name: literals, `$name.field` references, and text that holds them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Number
from pathlib import PurePath
from typing import Any

from bt_stretch.engine.source import Fields, Given, Items, Scalar, Value, Where
from bt_stretch.errors import BadInput, Failed

NAME = r"[^\W\d_]\w*"
_DOLLAR = re.compile(rf"\$(?:(\$)|({NAME}(?:\.{NAME})*)|)")


@dataclass(frozen=True)
class Reference:
    name: str
    fields: tuple[str, ...]
    where: Where

    def __str__(self) -> str:
        return "$" + ".".join((self.name, *self.fields))

    def follow(self, value: Any) -> Any:
        """Walk from the variable's value along the fields."""
        for field in self.fields:
            if isinstance(value, list) and field == "count":
                value = len(value)
                continue
            try:
                value = value[field] if isinstance(value, Mapping) else getattr(value, field)
            except (KeyError, AttributeError):
                raise Failed("bad_value", f"{self} has no field '{field}'") from None
        return value


Lookup = Callable[[Reference], Any]


def _pieces(scalar: Scalar) -> list[str | Reference]:
    pieces: list[str | Reference] = []
    end = 0
    for match in _DOLLAR.finditer(scalar.text):
        pieces.append(scalar.text[end : match.start()])
        end = match.end()
        if match[1]:
            pieces.append("$")
        elif match[2]:
            name, *fields = match[2].split(".")
            pieces.append(Reference(name, tuple(fields), scalar.where))
        else:
            raise BadInput(f"{scalar.where}: '$' starts a variable, as in $name; write $$ for a dollar sign")
    pieces.append(scalar.text[end:])
    return [piece for piece in pieces if piece != ""]


def references(value: Value) -> Iterator[Reference]:
    if isinstance(value, Scalar):
        yield from (piece for piece in _pieces(value) if isinstance(piece, Reference))
    else:
        for item in value.items if isinstance(value, Items) else value.values.values():
            yield from references(item)


def whole_reference(value: Value) -> Reference | None:
    """The reference, if the value is one and nothing else; its value then keeps its type."""
    pieces = _pieces(value) if isinstance(value, Scalar) else []
    return pieces[0] if len(pieces) == 1 and isinstance(pieces[0], Reference) else None


def escaped(text: str) -> str:
    """The text as a tree must write it, so that no dollar sign in it starts a variable."""
    return text.replace("$", "$$")


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ", ".join(as_text(item) for item in value)
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def evaluate(value: Value, lookup: Lookup, *, as_typed: bool = False) -> Any:
    """Fill in the references, once: what they bring is never expanded again.

    With `as_typed`, literals stay the text that was typed, and referenced numbers become text.
    """
    if isinstance(value, Given) and not as_typed:
        return value.value
    if isinstance(value, Items):
        return [evaluate(item, lookup, as_typed=as_typed) for item in value.items]
    if isinstance(value, Fields):
        return {key: evaluate(item, lookup, as_typed=as_typed) for key, item in value.values.items()}
    if reference := whole_reference(value):
        found = lookup(reference)
        return as_text(found) if as_typed and isinstance(found, int | float) else found
    if "$" in value.text:
        return "".join(p if isinstance(p, str) else as_text(lookup(p)) for p in _pieces(value))
    return value.text if as_typed and not value.is_empty else value.typed


def literal(data: Any, where: Where, *, with_variables: bool = False) -> Value:
    """An argument that came from outside a file. Its dollar signs are text, unless it is `with_variables`."""
    if isinstance(data, Mapping):
        values = {str(key): literal(item, where, with_variables=with_variables) for key, item in data.items()}
        return Fields(where, values, dict.fromkeys(values, where))
    if isinstance(data, list | tuple):
        return Items(where, [literal(item, where, with_variables=with_variables) for item in data])
    if isinstance(data, str):
        return Scalar(where, data if with_variables else escaped(data), quoted=True)
    if data is None:
        return Scalar(where, "null")
    text = escaped(str(data))
    return Scalar(where, text) if isinstance(data, Number | PurePath) else Given(where, text, value=data)


def written(value: Value) -> str:
    """The value on one line, much as it was typed."""
    if isinstance(value, Items):
        return "[" + ", ".join(written(item) for item in value.items) + "]"
    if isinstance(value, Fields):
        return "{" + ", ".join(f"{key}={written(item)}" for key, item in value.values.items()) + "}"
    return value.text
