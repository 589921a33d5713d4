"""People's edits of a map's names. Each raises `BadInput`, and then changes nothing."""

from bt_stretch.errors import BadInput, suggest
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.places import Mark, Zone, plain_name
from bt_stretch.memory.room_kinds import is_room_kind


def name_point(memory: Memory, name: str, mark: Mark, *, as_room: bool = False) -> None:
    """A name such as "kitchen", with no heading, goes to the whole room, as any does with `as_room`."""
    room = memory.survey().at(mark.x, mark.y)
    if as_room and room is None:
        raise BadInput(
            f"({mark.x:g}, {mark.y:g}) is in no room of the map; `bt-stretch map show -o PICTURE` draws them"
        )
    if room and (as_room or (mark.heading is None and is_room_kind(name))):
        places = memory.places.without(room.name) if room.is_named_by_user else memory.places
        memory.learn(places.with_room(name, Mark(mark.x, mark.y)))
    else:
        memory.learn(memory.places.with_spot(name, mark))


def rename(memory: Memory, old: str, new: str) -> None:
    rooms, places = {room.name: room for room in memory.survey().all}, memory.places
    if plain_name(old) in places.names:
        memory.learn(places.renamed(old, new))
    elif plain_name(old) in rooms:
        memory.learn(places.with_room(places.unused_name(new), Mark(*rooms[plain_name(old)].at)))
    else:
        raise BadInput(f"nothing is called '{old}'{suggest(plain_name(old), {*rooms, *places.names})}")


def forget(memory: Memory, name: str) -> None:
    memory.learn(memory.places.without(name))


def keep_out(memory: Memory, name: str, corner: tuple[float, float], opposite: tuple[float, float]) -> None:
    (left, right), (bottom, top) = (sorted(ends) for ends in zip(corner, opposite, strict=True))
    memory.learn(memory.places.with_zone(name, Zone(left, bottom, right, top)))
