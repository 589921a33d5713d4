"""The scene graph: what is on, in and near what."""

from typing import Literal

import numpy as np

from bt_stretch.memory.objects import Objects
from bt_stretch.memory.things import Thing
from bt_stretch.perception.words import PERSON
from bt_stretch.robot.kinematics import Array

Relation = Literal["on", "in", "near"]
NEAR = 0.5  # metres between two boxes
LANDMARK = 2.0  # metres to what is named, when nothing is near
ON_FLOOR, SAME_HEIGHT = 0.1, 0.05  # metres: the highest base of a thing on the floor; the error of a height
OWN_POINTS = 0.03  # metres around a thing's box
AROUND, OVERHEAD, ABOVE_TOP = 0.06, 0.05, 0.02  # metres: beyond its side; from its axis; over it
SECTORS = 12  # round a thing. It is in something that rises above its base in every one of them
MOST_PHRASES = 3


def gap_between(one: Thing, other: Thing) -> float:
    apart = np.abs(np.subtract(one.centre, other.centre)) - np.add(one.size, other.size) / 2
    return float(np.linalg.norm(np.maximum(apart, 0)))


def relations_of(thing: Thing, objects: Objects, near: float = NEAR) -> list[tuple[Relation, Thing]]:
    """What holds it up comes first, then its neighbours, nearest first."""
    edges: list[tuple[float, Relation, Thing]] = []
    for other in objects.things():
        gap = gap_between(thing, other)
        if other.id != thing.id and gap < near:
            relation = _support(thing, objects.points_of(other)) if max(other.size[:2]) > max(thing.size[:2]) else None
            edges.append((-other.confidence, relation, other) if relation else (gap, "near", other))
    return [(relation, other) for _, relation, other in sorted(edges, key=lambda edge: edge[0])]


def is_on_floor(thing: Thing, objects: Objects) -> bool:
    return thing.bottom < ON_FLOOR and all(relation == "near" for relation, _ in relations_of(thing, objects))


def place_in_words(thing: Thing, objects: Objects) -> str:
    """Such as "on the table, near the bottle"."""
    phrases = [f"{relation} the {other}" for relation, other in relations_of(thing, objects)]
    if is_on_floor(thing, objects):
        phrases = phrases or [f"near the {other}" for _, other in relations_of(thing, objects, LANDMARK)[:1]]
        if thing.label != PERSON:  # of a person, "on the floor" would mean that they have fallen
            phrases.insert(0, "on the floor")
    return ", ".join(list(dict.fromkeys(phrases))[:MOST_PHRASES]) or "near nothing that I know"


def _support(thing: Thing, points: Array) -> Relation | None:
    # A mask that is cut from a table's box takes in the cup on it.
    is_its_own = (np.abs(points - thing.centre) < np.array(thing.size) / 2 + OWN_POINTS).all(axis=1)
    points = points[~is_its_own | (points[:, 2] < thing.bottom + OWN_POINTS)]
    x, y = (points[:, :2] - (thing.x, thing.y)).T
    from_axis, rise = np.hypot(x, y), points[:, 2] - thing.bottom
    close = from_axis < max(thing.size[:2]) / 2 + AROUND
    if (close & (from_axis < OVERHEAD) & (rise > thing.size[2] + ABOVE_TOP)).any():
        return None  # it is underneath
    walls = rise > SAME_HEIGHT
    walled_sectors = np.unique(np.floor(np.arctan2(y[walls], x[walls]) / (2 * np.pi / SECTORS)))
    if len(walled_sectors) >= SECTORS:
        return "in"
    rests_on_it = (close & (np.abs(rise) < SAME_HEIGHT)).any()
    return "on" if thing.bottom > SAME_HEIGHT and rests_on_it else None
