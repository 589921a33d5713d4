"""Common sense about rooms: what they are called, and what is found in each kind."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from bt_stretch.memory.belief import SURE
from bt_stretch.memory.places import plain_name
from bt_stretch.memory.things import Thing
from bt_stretch.perception.words import general_name
from bt_stretch.robot.kinematics import Array

# For each kind: the odds that a home has one, and how many of each thing such a room holds, on average.
_KINDS: dict[str, tuple[float, dict[str, float]]] = {
    "kitchen": (3.0, {"counter": 1.5, "sink": 1, "fridge": 0.8, "oven": 0.4, "microwave": 0.3, "table": 0.6,
                      "chair": 0.8, "cabinet": 0.4}),
    "living room": (3.0, {"sofa": 1.2, "television": 0.4, "table": 0.4, "chair": 0.8, "cabinet": 0.6, "plant": 0.7,
                          "shelf": 0.3, "basket": 0.4}),
    "bedroom": (3.0, {"bed": 0.9, "wardrobe": 0.7, "cabinet": 0.7, "table": 0.1, "chair": 0.15, "shelf": 0.15,
                      "plant": 0.1}),
    "bathroom": (0.8, {"toilet": 1, "sink": 1, "bath": 0.5, "shower": 0.5, "cabinet": 0.3}),
    "dining room": (0.2, {"table": 1, "chair": 4, "cabinet": 0.5, "plant": 0.3}),
    "study": (0.6, {"table": 0.9, "chair": 0.9, "cabinet": 0.5, "shelf": 0.3, "plant": 0.4}),
    "hall": (0.5, {"cabinet": 0.5, "plant": 0.4, "wardrobe": 0.35}),
}  # fmt: skip
KINDS, NO_KIND = tuple(_KINDS), "room"
_SYNONYMS = {
    "lounge": "living room",
    "sitting room": "living room",
    "livingroom": "living room",
    "bed room": "bedroom",
    "restroom": "bathroom",
    "washroom": "bathroom",
    "office": "study",
    "corridor": "hall",
    "hallway": "hall",
}
LOOSE_THINGS = {  # and other things that are usual there, but too common or too seldom recognised to name a room by
    kind: frozenset(things.split(", "))
    for kind, things in {
        "kitchen": "bin, cup, bottle, can, jar, bowl, plate, pan, kettle, fork, knife, spoon, sponge, soap, "
        "hand sanitizer, apple, banana, orange, bread",
        "living room": "lamp, pillow, remote control, book, ball, block, teddy bear, toy chicken, cat, dog",
        "bedroom": "pillow, lamp, sock, shoe, block, teddy bear, glasses",
        "bathroom": "towel, soap, toothbrush, medicine, tissues",
        "study": "box, book, laptop, pen, scissors",
        "hall": "shoe, umbrella, keys, hat, bag, box",
    }.items()
}
_OUT_OF_PLACE = 0.25
_SIGNS = {  # and how many of them mark a room. A detector takes cabinets for counters, and wardrobes for fridges
    "kitchen": (("counter", "sink", "fridge", "oven"), 2),
    "living room": (("sofa",), 1),
    "bedroom": (("bed",), 1),
    "bathroom": (("toilet", "bath", "shower"), 1),
}
_COUNTS_FULLY = 0.65  # the confidence from which a thing counts as a whole one
_SHAKY, _PLAIN = 0.6, 0.85  # the most confidence in a shaky name, and the least in a plain one
_FURNITURE = sorted({label for _, contents in _KINDS.values() for label in contents})
_STRAY = 0.03  # of a thing that does not belong in a room, or that the detector has misnamed
_MOST_OF_A_KIND = 4  # more chairs than this say nothing more
_ANOTHER = {"bedroom": 0.15, "bathroom": 0.4, "hall": 0.3}  # how likely a second such room is, against the first
_ANOTHER_OF_THE_REST = 0.02


def usual_room_name(name: str) -> str:
    """A lounge is a living room."""
    return _SYNONYMS.get(plain_name(name), plain_name(name))


def is_room_kind(name: str) -> bool:
    return usual_room_name(name) in KINDS


def guess_kinds(
    contents: Sequence[Sequence[Thing]], are_whole: Sequence[bool], taken: Sequence[str]
) -> list[tuple[str, float]]:
    """The kind of each room, and how sure that is. A home seldom has two kitchens, so they are chosen together.

    `contents` has the things in each room. What is missing from one counts only if the whole of it has been seen.
    `taken` are the kinds of the rooms that people have named.
    """
    if not any(contents):  # as in a map from ROS
        return [(NO_KIND, 0.0)] * len(contents)
    contents = [_without_misnamed_parts(things) for things in contents]
    fits = np.array([[_fit(kind, *room) for kind in KINDS] for room in zip(contents, are_whole, strict=True)])
    ordinals = range(len(contents))
    priors = np.concatenate([_priors(Counter(taken) + Counter(dict.fromkeys(KINDS, nth))) for nth in ordinals])
    _, chosen = linear_sum_assignment(np.tile(fits, len(contents)) + priors, maximize=True)
    indices = (chosen % len(KINDS)).tolist()
    kinds = [KINDS[index] for index in indices]

    def total(order: list[int]) -> float:
        counts = Counter(taken)
        score = float(fits[ordinals, order].sum())
        for index in order:
            score += _priors(counts)[index]
            counts[KINDS[index]] += 1
        return score

    def best_with(room: int, index: int) -> float:
        """If this room were of that kind: alone, or by trading kinds with another room."""
        alone = indices.copy()
        alone[room] = index
        orders = [alone]
        for other in ordinals:
            if other != room and indices[other] == index:
                traded = alone.copy()
                traded[other] = indices[room]
                orders.append(traded)
        return max(map(total, orders))

    best = total(indices)
    odds = [[math.exp(best_with(room, index) - best) for index in range(len(KINDS))] for room in ordinals]
    guesses = []
    for kind, rivals, things in zip(kinds, odds, contents, strict=True):
        marks, confidence = _marks_in(things), 1 / sum(rivals)
        is_one_too_many = kind not in _ANOTHER and [*kinds, *taken].count(kind) > 1
        # Without its own furniture, a room is named by what it and the others lack, so all must have been seen.
        is_by_default = kind not in marks and (marks or not all(are_whole))
        if marks == {kind}:  # a room with a bed, and no sofa or toilet, is a bedroom however bare it is
            confidence = max(confidence, _PLAIN)
        elif is_by_default or (marks and is_one_too_many):
            confidence = min(confidence, _SHAKY)
        guesses.append((kind, confidence))
    return guesses


def odds_of_finding(label: str, kind: str) -> float:
    """How likely such a thing is in a room of this kind, against a room in which it is usual."""
    is_usual = label in LOOSE_THINGS.get(kind, ()) or (kind in _KINDS and label in _KINDS[kind][1])
    return 1.0 if is_usual else _OUT_OF_PLACE


def _without_misnamed_parts(things: Sequence[Thing]) -> list[Thing]:
    """A detector that sees half of a cabinet may call it a counter. What lies within surer furniture is left out."""
    furniture = [thing for thing in things if general_name(thing.label) in _FURNITURE]

    def is_within(thing: Thing, other: Thing) -> bool:
        return abs(thing.x - other.x) < other.size[0] / 2 and abs(thing.y - other.y) < other.size[1] / 2

    def is_a_part(thing: Thing) -> bool:
        surer = (other for other in furniture if other.confidence > thing.confidence)
        return thing.confidence < _COUNTS_FULLY and any(is_within(thing, other) for other in surer)

    return [thing for thing in furniture if not is_a_part(thing)]


def _marks_in(things: Sequence[Thing]) -> set[str]:
    """The kinds of room whose own furniture is surely there."""
    labels = {general_name(thing.label) for thing in things if thing.confidence >= SURE}
    return {kind for kind, (signs, needed) in _SIGNS.items() if len(labels.intersection(signs)) >= needed}


def _priors(counts: Counter[str]) -> Array:
    """The log odds of one more room of each kind, in a home that has these already."""
    return np.log([_KINDS[kind][0] * _ANOTHER.get(kind, _ANOTHER_OF_THE_REST) ** counts[kind] for kind in KINDS])


def _fit(kind: str, things: Sequence[Thing], is_whole: bool) -> float:
    """The log likelihood, with the count of each thing drawn from a Poisson distribution."""
    total = 0.0
    for label in _FURNITURE:
        mean = _KINDS[kind][1].get(label, _STRAY)
        count = sum(min(t.confidence / _COUNTS_FULLY, 1.0) for t in things if general_name(t.label) == label)
        total += min(count, _MOST_OF_A_KIND) * math.log(mean) - (mean if is_whole else 0.0)
    return total
