"""What has changed in the home since some moment."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bt_stretch.memory.belief import SURE
from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.objects import FURNITURE
from bt_stretch.memory.occupancy import Occupancy
from bt_stretch.memory.scan_map import is_near
from bt_stretch.memory.things import Thing
from bt_stretch.perception.words import FIXED, general_name
from bt_stretch.robot.kinematics import Array

# Metres.
SAME_PLACE = 0.3  # between two sightings of a thing that has not moved
OVER_SUPPORT = 0.04  # from a thing's base up to where the map's points are its own
SEEN_AROUND = 0.1


@dataclass(frozen=True)
class Change:
    what: Literal["new", "gone"]
    thing: Thing
    room: str  # empty if the robot is not sure of its name

    def __str__(self) -> str:
        named, where = f"{self.thing.colour} {self.thing.label}", f" in the {self.room}" if self.room else ""
        return f"the {named}{where} is {self.what}"


class Baseline:
    """The home as the robot knew it at one moment."""

    def __init__(self, memory: Memory) -> None:
        self._things, self._occupancy = memory.objects.things(), memory.occupancy.copy()
        self.is_empty = not len(memory.occupancy.solid)

    def changes_in(self, memory: Memory) -> list[Change]:
        """Of things that can be carried. A detector misses and imagines things, so the depth must have changed too."""
        things, rooms = memory.objects.things(), memory.survey()

        def change(what: Literal["new", "gone"], thing: Thing) -> Change:
            room = rooms.at(thing.x, thing.y)
            return Change(what, thing, room.name if room and room.is_sure else "")

        gone = [thing for thing in self._things if _is_only_in(thing, self._occupancy, things, memory.occupancy)]
        new = [thing for thing in things if _is_only_in(thing, memory.occupancy, self._things, self._occupancy)]
        return [*(change("gone", thing) for thing in gone), *(change("new", thing) for thing in new)]

    def __str__(self) -> str:
        return f"{len(self._things)} things"


def _is_only_in(thing: Thing, its_map: Occupancy, other_things: list[Thing], other_map: Occupancy) -> bool:
    if thing.confidence < SURE or general_name(thing.label) in FIXED or max(thing.size[:2]) > FURNITURE:
        return False
    nearby = (other for other in other_things if np.hypot(other.x - thing.x, other.y - thing.y) < SAME_PLACE)
    if any(other.is_called(thing.label) and other.colour == thing.colour for other in nearby):
        return False
    return _fills(thing, its_map) and not _fills(thing, other_map) and _shows_support(thing, other_map)


def _fills(thing: Thing, occupancy: Occupancy) -> bool:
    """Whether the map has something solid where the thing is."""
    heights = _around(thing, occupancy.solid.points)[:, 2]
    lowest = thing.bottom + min(OVER_SUPPORT, thing.size[2] / 2)
    return bool(((heights > lowest) & (heights < thing.top + CELL)).any())


def _shows_support(thing: Thing, occupancy: Occupancy) -> bool:
    """Whether the map has the floor or the table under the thing. If not, that spot was simply not seen."""
    points = np.vstack([_around(thing, cloud.points) for cloud in (occupancy.floor, occupancy.solid)])
    level = points[np.abs(points[:, 2] - thing.bottom) < 2 * CELL]
    return bool(is_near(np.array([[thing.x, thing.y]]), level[:, :2], SEEN_AROUND)[0])


def _around(thing: Thing, points: Array) -> Array:
    reach = np.divide(thing.size[:2], 2) + CELL / 2
    return np.asarray(points[(np.abs(points[:, :2] - (thing.x, thing.y)) < reach).all(axis=1)])
