"""What a search is for, and where that must be."""

from dataclasses import dataclass

import numpy as np

from bt_stretch.memory.belief import BELIEVED
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.objects import Objects
from bt_stretch.memory.places import Mark
from bt_stretch.memory.relations import ON_FLOOR, gap_between, relations_of
from bt_stretch.memory.rooms import Rooms
from bt_stretch.memory.things import Thing, is_same_spot
from bt_stretch.perception.words import bare_name

# Metres.
NEAR = 1.0  # between two things, as people mean it
AT_PLACE = 2.5  # from a named place
AROUND_SUPPORT = 0.15  # between a thing that is in doubt and what it may stand on
FLOOR = "floor"


@dataclass(frozen=True)
class Scope:
    """An empty word sets no limit. The methods are slow, and need the memory's lock."""

    target: str | Thing = ""  # a thing means that very one
    room: str = ""
    spot: str = ""  # a named place
    container: str = ""
    on: str = ""
    near: str = ""
    besides: tuple[Thing, ...] = ()  # that will not do

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.label

    @property
    def limits(self) -> str:
        """Such as " on the table in the kitchen"."""
        named = (("in", self.container), ("on", self.on), ("near", self.near), ("in", self.room), ("at", self.spot))
        return "".join(f" {relation} the {bare_name(word)}" for relation, word in named if word)

    @property
    def landmarks(self) -> list[str]:
        """The other things that the robot must recognise."""
        return [word for word in (self.container, self.on, self.near) if word and bare_name(word) != FLOOR]

    def candidates(self, objects: Objects) -> list[Thing]:
        """The things that go by the target's name, wherever they are; or the very one."""
        if isinstance(self.target, str):
            return [thing for thing in objects.things() if thing.is_called(self.target)]
        same = very_one(self.target, objects)
        return [same] if same and same.confidence >= BELIEVED and same.is_called(self.name) else []

    def holds(self, thing: Thing, memory: Memory) -> bool:
        """Whether the thing is where the target must be."""
        if self._leaves_out(thing) or not self.covers(thing.x, thing.y, memory):
            return False
        if bare_name(self.on) == FLOOR and thing.bottom > ON_FLOOR:
            return False
        relations = relations_of(thing, memory.objects, NEAR) if self.landmarks else []
        wanted = ((self.container, ("in",)), (self.on, ("on",)), (self.near, ("near", "on", "in")))
        return all(
            any(relation in fitting and other.is_called(word) for relation, other in relations)
            for word, fitting in wanted
            if word in self.landmarks
        )

    def may_hold(self, thing: Thing, memory: Memory) -> bool:
        """As `holds`, for a thing that has been seen too poorly to tell what it stands on."""
        is_possible = not self._leaves_out(thing) and self.is_by_landmarks(thing, memory.objects)
        return is_possible and self.covers(thing.x, thing.y, memory)

    def _leaves_out(self, thing: Thing) -> bool:
        return any(other.id == thing.id or is_same_spot(other, thing) for other in self.besides)

    def is_by_landmarks(self, thing: Thing, objects: Objects) -> bool:
        reaches = {self.container: AROUND_SUPPORT, self.on: AROUND_SUPPORT, self.near: NEAR}
        others = {word: self._perhaps_called(word, objects) for word in self.landmarks}
        return all(any(gap_between(thing, other) < reaches[word] for other in others[word]) for word in others)

    def covers(self, x: float, y: float, memory: Memory) -> bool:
        """Whether the point is in the room, or at the named place."""
        mark = memory.places.spot(self.spot)
        return not (mark or self.room) or self.covers_in(x, y, memory.survey(), mark)

    def covers_in(self, x: float, y: float, rooms: Rooms, mark: Mark | None) -> bool:
        """As `covers`, by rooms that were surveyed earlier, and so quick. A place ends at the walls of its room."""
        if mark and (np.hypot(x - mark.x, y - mark.y) > AT_PLACE or rooms.at(x, y) != rooms.at(mark.x, mark.y)):
            return False
        return not self.room or rooms.at(x, y) in rooms.surely_called(self.room)

    @staticmethod
    def _perhaps_called(word: str, objects: Objects) -> list[Thing]:
        return [*(thing for thing in objects.things() if thing.is_called(word)), *objects.doubts(word)]


def very_one(thing: Thing, objects: Objects) -> Thing | None:
    """As it is now believed to be. The memory may have dropped it, and seen it afresh on the same spot."""
    return objects.latest(thing) or next((other for other in objects.things() if is_same_spot(thing, other)), None)
