"""A thing as trees see it, and which of the things in memory are only parts of others."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bt_stretch.memory.belief import BELIEVED, SURE
from bt_stretch.perception.words import PERSON, WORN, bare_name, general_name, means
from bt_stretch.robot.kinematics import Array

FREE_STANDING = ("table", "counter", "cabinet", "shelf", "wardrobe", "fridge", "sofa", "bed", "chair")
MARGIN = 0.08  # metres around a thing's box
SAME_SPOT = 0.08  # metres between the centres of two small things
PART_SHARE = 0.8  # of a part's box, that lies in the whole's


@dataclass(frozen=True)
class Thing:
    """Something that the robot has seen: the centre and size of its box, in metres in the map.

    `confidence`, from 0 to 1, is the share of its sightings' weight that speaks for its label.
    """

    id: int
    label: str
    colour: str
    x: float
    y: float
    z: float
    size: tuple[float, float, float]
    confidence: float = 1.0

    def __str__(self) -> str:
        return self.label

    def is_called(self, name: str) -> bool:
        """Whether `name` is its label or the plural, with or without an article and its colour."""
        return means(name, self.label) or means(name, f"{self.colour} {bare_name(self.label)}")

    @property
    def centre(self) -> tuple[float, float, float]:
        return self.x, self.y, self.z

    @property
    def bottom(self) -> float:
        return self.z - self.size[2] / 2

    @property
    def top(self) -> float:
        return self.z + self.size[2] / 2


def is_same_spot(one: Thing, other: Thing) -> bool:
    """Whether two sightings under one name are too close together to be of two things. A rough box that took in
    some clutter holds the thing somewhere, and not in its middle."""
    reach = max(SAME_SPOT, min(*one.size[:2], *other.size[:2]) / 2)
    is_within = other.colour == one.colour and _shares_within(other, one).prod() > PART_SHARE
    return other.is_called(one.label) and (math.dist(one.centre, other.centre) < reach or is_within)


def is_a_part(thing: Thing, others: Sequence[Thing]) -> bool:
    """Nobody who asks for a shoe means one that is on a foot, and the door of a wardrobe is no cabinet."""
    kind = general_name(thing.label)
    if kind in WORN:
        return any(other.label == PERSON and _shares_within(thing, other)[:2].prod() > 0.5 for other in others)
    if kind not in FREE_STANDING:
        return False
    larger = (other for other in others if sum(other.size) > sum(thing.size))
    wholes = (other for other in larger if other.confidence >= min(SURE, thing.confidence))
    furniture = (other for other in wholes if general_name(other.label) in FREE_STANDING)
    if kind == "chair" and thing.confidence >= SURE:  # which is often pushed under a table, or against a counter
        furniture = (other for other in furniture if general_name(other.label) in ("sofa", "chair"))
    return any(_shares_within(thing, whole).prod() > PART_SHARE for whole in furniture)


class Parts:
    """Which things are only parts of others. It looks again only near what has changed, however many there are."""

    def __init__(self) -> None:
        self._is_part: dict[Thing, bool] = {}

    def among(self, things: Sequence[Thing]) -> set[Thing]:
        changed = list(self._is_part.keys() ^ set(things))
        self._is_part = {thing: self._is_part.get(thing, False) for thing in things}
        nearby = _touching(things, changed)
        wholes = [thing for thing in _touching(things, nearby) if thing.confidence >= BELIEVED]
        for thing in nearby:
            self._is_part[thing] = is_a_part(thing, _touching(wholes, [thing]))
        return {thing for thing, is_part in self._is_part.items() if is_part}


def _touching(things: Sequence[Thing], others: Sequence[Thing]) -> list[Thing]:
    """Those whose boxes, seen from above, come near any of the others'."""
    mine, theirs = (np.reshape([(t.x, t.y, *t.size[:2]) for t in some], (-1, 4)) for some in (things, others))
    reach = (mine[:, None, 2:] + theirs[:, 2:]) / 2 + 2 * MARGIN
    touches = (np.abs(mine[:, None, :2] - theirs[:, :2]) < reach).all(axis=2).any(axis=1)
    return list(itertools.compress(things, touches))


def _shares_within(thing: Thing, other: Thing) -> Array:
    """Of its length along each axis."""
    half, other_half = np.maximum(thing.size, 0.01) / 2, np.divide(other.size, 2) + MARGIN
    offset = np.subtract(thing.centre, other.centre)
    shared = np.minimum(offset + half, other_half) - np.maximum(offset - half, -other_half)
    return np.asarray(np.maximum(shared, 0.0) / (2 * half))
