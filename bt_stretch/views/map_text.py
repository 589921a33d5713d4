"""A map as data, and in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from bt_stretch.memory.memory import Memory


def describe_map(memory: Memory) -> dict[str, Any]:
    rooms, places = memory.survey(), memory.places
    return {
        "rooms": [
            {"name": room.name, "area": room.area, "at": room.at, "sure": room.is_sure, "given": room.is_named_by_user}
            for room in rooms.all
        ],
        "places": [
            {"name": name, "at": (mark.x, mark.y), "degrees": _degrees(mark.heading)}
            for name, mark in places.spots.items()
        ],
        "keep_out": [
            {"name": name, "corners": ((zone.left, zone.bottom), (zone.right, zone.top))}
            for name, zone in places.keep_out.items()
        ],
        "things": [
            {
                "label": thing.label,
                "colour": thing.colour,
                "room": getattr(rooms.at(thing.x, thing.y), "name", None),
                "at": thing.centre,
                "confidence": thing.confidence,
            }
            for thing in memory.objects.things()
        ],
    }


def map_in_words(described: Mapping[str, Any]) -> Iterator[str]:
    if not described["rooms"]:
        yield "The map holds no room yet."
    for room in described["rooms"]:
        source = "named by you" if room["given"] else "named by what is in it" if room["sure"] else "only a guess"
        yield f"{room['name']}: {room['area']:g} m² around {_point(room['at'])}, {source}"
        yield from _things_in(room["name"], described)
    if strays := list(_things_in(None, described)):
        yield from ("in no room:", *strays)
    for place in described["places"]:
        facing = "" if place["degrees"] is None else f", facing {place['degrees']:g}°"
        yield f"place {place['name']}: {_point(place['at'])}{facing}"
    for zone in described["keep_out"]:
        yield f"keep out of {zone['name']}: {' to '.join(map(_point, zone['corners']))}"


def _things_in(room: str | None, described: Mapping[str, Any]) -> Iterator[str]:
    for thing in (thing for thing in described["things"] if thing["room"] == room):
        yield f"  {thing['colour']} {thing['label']} at {_point(thing['at'])}, confidence {thing['confidence']:.2f}"


def _point(at: tuple[float, ...]) -> str:
    return f"({at[0]:.2f}, {at[1]:.2f})"


def _degrees(heading: float | None) -> float | None:
    return None if heading is None else round(math.degrees(heading), 1)
