"""Events as they are stored and sent: a line of JSON, with any pictures beside it."""

import functools
import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter
from pydantic.alias_generators import to_snake

from bt_stretch.engine import events as engine_events
from bt_stretch.engine.events import Deferred, Event, VariableSet
from bt_stretch.telemetry import events as robot_events
from bt_stretch.views.text import as_json

PICTURES = {"jpeg": ".jpg", "png": ".png"}  # the fields that hold them
LONGEST_VALUE = 20_000


@dataclass(frozen=True)
class Entry:
    line: str
    pictures: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Dropped(Event):
    """Events were left out here, since the disk or the viewer could not keep up."""

    count: int


@dataclass(frozen=True)
class Other(Event):
    """Of a kind that a plug-in, or a later version, defines."""

    kind: str
    fields: dict[str, Any]


_name = functools.cache(to_snake)
_KINDS = {
    _name(kind.__name__): kind
    for kind in (*vars(engine_events).values(), *vars(robot_events).values(), Dropped)
    if isinstance(kind, type) and issubclass(kind, Event) and kind not in (Event, Deferred)
}


def entry_for(time: float, event: Event) -> Entry:
    if isinstance(event, Deferred):
        event = event.make()
    fields = {"time": round(time, 3), "event": _name(type(event).__name__), **vars(event)}
    pictures = {name: fields.pop(name) for name in PICTURES if isinstance(fields.get(name), bytes)}
    line = as_json(fields)
    if len(line) > LONGEST_VALUE and isinstance(event, VariableSet):
        line = as_json(fields | {"value": as_json(event.value)[:LONGEST_VALUE] + "…"})
    return Entry(line, pictures)


def event_from(entry: Entry) -> tuple[float, Event]:
    """Raises ValueError if it is not one."""
    fields = json.loads(entry.line)
    if not isinstance(fields, dict) or not isinstance(fields.get("time"), int | float) or "event" not in fields:
        raise ValueError("it has no time or no event")
    time, kind = fields.pop("time"), str(fields.pop("event"))
    return time, _adapter(kind).validate_python(fields | entry.pictures) if kind in _KINDS else Other(kind, fields)


@functools.cache
def _adapter(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(_KINDS[kind])
