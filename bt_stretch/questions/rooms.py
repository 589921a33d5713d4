"""Common sense for the offline reasoner: which things are found in which rooms."""

import math
from collections.abc import Mapping

_CONTENTS = {
    "kitchen": "counter, sink, fridge, oven, microwave, table, chair, bin, cup, bottle, can, jar, bowl, plate, pan, "
    "kettle, fork, knife, spoon, sponge, soap, hand sanitizer, apple, banana, orange, bread",
    "living room": "sofa, television, basket, plant, lamp, pillow, shelf, remote control, book, ball, block, "
    "teddy bear, toy chicken, cat, dog",
    "bedroom": "bed, wardrobe, pillow, lamp, sock, shoe, block, teddy bear, glasses",
    "bathroom": "toilet, sink, towel, soap, toothbrush, medicine, tissues",
    "study": "table, chair, shelf, box, book, laptop, pen, scissors",
    "hall": "shoe, umbrella, keys, hat, bag, box, plant, wardrobe",
}
_ROOMS = [set(things.split(", ")) for things in _CONTENTS.values()]
_ELSEWHERE = 0.08  # how likely a thing is in a room that does not list it, against one that does
_REACH = 3.0  # metres, at which a clue has lost most of its say


def likelihood(label: str, beside: Mapping[str, float]) -> float:
    """How much likelier than average the thing is in a place with these neighbours."""
    weights = [
        math.prod(_chance(clue, room) ** math.exp(-((gap / _REACH) ** 2)) for clue, gap in beside.items())
        for room in _ROOMS
    ]
    return (
        len(_ROOMS)
        * sum(weight * _chance(label, room) for weight, room in zip(weights, _ROOMS, strict=True))
        / sum(weights)
    )


def _chance(label: str, room: set[str]) -> float:
    return (1.0 if label in room else _ELSEWHERE) / sum(1.0 if label in other else _ELSEWHERE for other in _ROOMS)
