"""The rooms of the robot's own map, named by people or by what is in them."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.floor_plan import FloorPlan, Mask, grown
from bt_stretch.memory.occupancy import Occupancy
from bt_stretch.memory.places import Places, plain_name
from bt_stretch.memory.room_kinds import guess_kinds, is_room_kind, usual_room_name
from bt_stretch.memory.things import Thing
from bt_stretch.perception.words import PERSON
from bt_stretch.robot.kinematics import Array

SURE_NAME = 0.8  # the confidence from which the robot acts on a name that it has guessed

# Lengths are in metres.
IN_A_WALL = 0.7  # how far from a room's floor a point may lie, as the middle of a wardrobe does
ROOMY = 0.6  # of bare floor all round, beyond which more makes no better place to stand
WAY_THROUGH = 0.5  # the narrowest gap that counts as an opening
SHORTEST_EDGE = 0.25  # between known floor and an opening. Less is the shadow of some furniture
HIDING_PLACE = 2.0  # square metres of unknown space behind an opening, that may be a part of the home


@dataclass(frozen=True)
class Room:
    number: int
    name: str
    kind: str  # empty if a person has given it a name that is no kind of room
    confidence: float  # in the name; 1 if a person gave it
    is_named_by_user: bool
    area: float  # square metres
    at: tuple[float, float]  # bare floor near its middle

    @property
    def is_sure(self) -> bool:
        return self.confidence >= SURE_NAME

    def __str__(self) -> str:
        return self.name


class Rooms:
    """Slow to make. It keeps this moment, and can be read from any thread."""

    def __init__(self, occupancy: Occupancy, things: Sequence[Thing], places: Places) -> None:
        self.plan = plan = FloorPlan(occupancy, [thing for thing in things if thing.label == PERSON])
        gaps, nearest = ndimage.distance_transform_edt(plan.rooms == 0, return_indices=True)
        self._numbers = np.where(gaps * CELL <= IN_A_WALL, plan.rooms[tuple(nearest)], 0)
        self._openings: Mask = _openings(plan)
        self.all = self._describe(things, places)

    def numbers_at(self, points: Array) -> NDArray[np.int32]:
        """0 for a point that is in no room."""
        return np.asarray(self._numbers[self.plan.cells(points)])

    def at(self, x: float, y: float) -> Room | None:
        number = int(self.numbers_at(np.array([x, y])))
        return self.all[number - 1] if number else None

    def called(self, name: str) -> list[Room]:
        """Those that may be meant, the surest first. "Bedroom" means any bedroom, unless a person has named one so."""
        given = [room for room in self.all if room.is_named_by_user and room.name == plain_name(name)]
        alike = [room for room in self.all if usual_room_name(name) in (room.name, room.kind)]
        return given or sorted(alike, key=lambda room: -room.confidence)

    def surely_called(self, name: str) -> list[Room]:
        return [room for room in self.called(name) if room.is_sure]

    def opening_of(self, room: Room) -> tuple[float, float] | None:
        """Where a way leads from it into space that the robot has not seen, if one does."""
        points = self.plan.centres(self._openings & (self.plan.rooms == room.number)).tolist()
        return tuple(points[len(points) // 2]) if points else None

    def _describe(self, things: Sequence[Thing], places: Places) -> list[Room]:
        numbers = range(1, int(self.plan.rooms.max()) + 1)
        given = {int(self.numbers_at(np.array([mark.x, mark.y]))): name for name, mark in places.rooms.items()}
        contents: dict[int, list[Thing]] = {number: [] for number in (0, *numbers)}
        for thing in things:
            contents[int(self.numbers_at(np.array([thing.x, thing.y])))].append(thing)

        unnamed = [number for number in numbers if number not in given]
        taken = [kind for name in given.values() if (kind := _kind_in(name))]
        are_whole = [number not in self.plan.rooms[self._openings] for number in unnamed]
        guesses = guess_kinds([contents[number] for number in unnamed], are_whole, taken)
        names = {number: (name, _kind_in(name), 1.0) for number, name in given.items()}
        used = set(places.names)
        guessed = dict(zip(unnamed, guesses, strict=True))
        for number in sorted(unnamed, key=lambda number: -guessed[number][1]):  # the surest gets the plain name
            kind, confidence = guessed[number]
            name = _first_free_name(kind, used)
            used.add(name)
            names[number] = (name, kind, round(confidence, 2))

        areas = (np.bincount(self.plan.rooms.ravel()) * CELL**2).round(1).tolist()
        return [Room(n, *names[n], n in given, areas[n], self._middle(n)) for n in numbers]

    def _middle(self, number: int) -> tuple[float, float]:
        cells = self.plan.rooms == number
        points, room = self.plan.centres(cells), np.minimum(self.plan.clearance[cells], ROOMY)
        roomiest = points[room == room.max()]
        x, y = roomiest[np.hypot(*(roomiest - points.mean(axis=0)).T).argmin()].round(2).tolist()
        return x, y


def _first_free_name(kind: str, used: Collection[str]) -> str:
    """Such as "bedroom", or else "bedroom 2", and so on."""
    names = (kind if nth == 1 else f"{kind} {nth}" for nth in itertools.count(1))
    return next(name for name in names if name not in used)


def _kind_in(name: str) -> str:
    """The kind that a name ends with: "Anna's bedroom" is a bedroom."""
    words = name.split()
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((usual_room_name(ending) for ending in endings if is_room_kind(ending)), "")


def _openings(plan: FloorPlan) -> Mask:
    """The cells of rooms from which a person could step into a large unknown space."""
    is_passable = np.asarray(ndimage.distance_transform_edt(~plan.walls)) * CELL > WAY_THROUGH / 2
    unknown, _ = ndimage.label(is_passable & ~plan.known)
    is_large = np.bincount(unknown.ravel()) * CELL**2 >= HIDING_PLACE
    is_large[0] = False
    edge = ndimage.binary_dilation(is_large[unknown]) & is_passable & (plan.rooms > 0) & ~plan.occupied
    pieces, _ = ndimage.label(grown(edge, CELL), np.ones((3, 3), bool))
    is_wide = np.bincount(pieces[edge], minlength=pieces.max() + 1) * CELL >= SHORTEST_EDGE
    return np.asarray(edge & is_wide[pieces])
