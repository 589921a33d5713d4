"""Common sense about rooms: what they are called, and what is found in each kind."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from bt_stretch.memory.places import plain_name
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
KINDS = tuple(_KINDS)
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
_SIGNS = {
    "kitchen": ("counter", "fridge", "oven"),
    "living room": ("sofa",),
    "bedroom": ("bed",),
    "bathroom": ("toilet", "bath", "shower"),
}
_OFTEN_MISNAMED = ("counter", "fridge")  # a detector takes cabinets and wardrobes for these
_SIGN = 0.7  # the count from which a thing marks a room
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
    contents: Sequence[Mapping[str, float]], seen_shares: Sequence[float], taken: Sequence[str]
) -> list[tuple[str, float]]:
    """The kind of each room, and how sure that is. A home seldom has two kitchens, so they are chosen together.

    `contents` counts the things in each room. What is missing from a room counts only as far as it has been seen.
    `taken` are the kinds of the rooms that people have named.
    """
    if not contents:
        return []
    fits = np.array([[_fit(kind, *room) for kind in KINDS] for room in zip(contents, seen_shares, strict=True)])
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
        orders = [[index if n == room else old for n, old in enumerate(indices)]]
        for other in (other for other in ordinals if indices[other] == index):
            orders.append([indices[room] if n == other != room else old for n, old in enumerate(orders[0])])
        return max(map(total, orders))

    best = total(indices)
    odds = [[math.exp(best_with(room, index) - best) for index in range(len(KINDS))] for room in ordinals]
    guesses = []
    for kind, rivals, things, seen_share in zip(kinds, odds, contents, seen_shares, strict=True):
        is_one_too_many = kind not in _ANOTHER and [*kinds, *taken].count(kind) > 1
        is_shaky = _is_shaky(kind, things, seen_share) or (is_one_too_many and _has_rival_sign(kind, things))
        confidence = max(1 / sum(rivals), _PLAIN if _is_plain(kind, things) else 0.0)
        guesses.append((kind, min(confidence, _SHAKY if is_shaky else 1.0)))
    return guesses


def odds_of_finding(label: str, kind: str) -> float:
    """How likely such a thing is in a room of this kind, against a room in which it is usual."""
    is_usual = label in LOOSE_THINGS.get(kind, ()) or (kind in _KINDS and label in _KINDS[kind][1])
    return 1.0 if is_usual else _OUT_OF_PLACE


def _is_plain(kind: str, things: Mapping[str, float]) -> bool:
    """A room with a bed, and no sofa or toilet, is a bedroom however bare it is."""
    signs = (label for label in _SIGNS.get(kind, ()) if label not in _OFTEN_MISNAMED)
    return any(things.get(label, 0.0) >= 1 for label in signs) and not _has_rival_sign(kind, things)


def _is_shaky(kind: str, things: Mapping[str, float], seen_share: float) -> bool:
    """Without the furniture that marks its kind, a room is named by what it lacks. Then all of it must have been seen,
    and nothing in it may mark another kind."""
    has_own_sign = any(things.get(label, 0.0) >= _SIGN for label in _SIGNS.get(kind, ()))
    return not has_own_sign and (seen_share < 1 or _has_rival_sign(kind, things))


def _has_rival_sign(kind: str, things: Mapping[str, float]) -> bool:
    rivals = (label for other, labels in _SIGNS.items() if other != kind for label in labels)
    return any(things.get(label, 0.0) >= _SIGN for label in rivals if label not in _OFTEN_MISNAMED)


def _priors(counts: Counter[str]) -> Array:
    """The log odds of one more room of each kind, in a home that has these already."""
    return np.log([_KINDS[kind][0] * _ANOTHER.get(kind, _ANOTHER_OF_THE_REST) ** counts[kind] for kind in KINDS])


def _fit(kind: str, things: Mapping[str, float], seen_share: float) -> float:
    """The log likelihood, with each count drawn from a Poisson distribution."""
    usual = {label: _KINDS[kind][1].get(label, _STRAY) for label in _FURNITURE}
    return sum(
        min(things.get(label, 0.0), _MOST_OF_A_KIND) * math.log(mean) - seen_share * mean
        for label, mean in usual.items()
    )
