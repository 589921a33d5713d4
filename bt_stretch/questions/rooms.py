"""Common sense for the offline reasoner: which things are found in which rooms."""

import math
from collections.abc import Mapping

from bt_stretch.memory.room_kinds import LOOSE_THINGS

_FURNITURE = {
    "kitchen": "counter, sink, fridge, oven, microwave, table, chair",
    "living room": "sofa, television, basket, plant, shelf",
    "bedroom": "bed, wardrobe",
    "bathroom": "toilet, sink",
    "study": "table, chair, shelf",
    "hall": "plant, wardrobe",
}
_ROOMS = [{*furniture.split(", "), *LOOSE_THINGS[kind]} for kind, furniture in _FURNITURE.items()]
_ELSEWHERE = 0.08  # how likely a thing is in a room that does not list it, against one that does
_REACH = 3.0  # metres, at which a clue has lost most of its say


def likelihood(label: str, beside: Mapping[str, float]) -> float:
    """How much likelier than average the thing is in a place with these neighbours."""
    weights = [
        math.prod(_chance(clue, room) ** math.exp(-((gap / _REACH) ** 2)) for clue, gap in beside.items())
        for room in _ROOMS
    ]
    weighted = sum(weight * _chance(label, room) for weight, room in zip(weights, _ROOMS, strict=True))
    return len(_ROOMS) * weighted / sum(weights)


def _chance(label: str, room: set[str]) -> float:
    return (1.0 if label in room else _ELSEWHERE) / sum(1.0 if label in other else _ELSEWHERE for other in _ROOMS)
