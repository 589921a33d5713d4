"""The kinds of thing that a world can hold, as boxes, cylinders and spheres.

A part is placed in the frame of its thing: the origin is under its middle, x is the way it faces, and y its width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Vector = tuple[float, float, float]
BOARD, BOARD_SPACING, PLINTH = 0.02, 0.36, 0.08  # metres, of a shelf


@dataclass(frozen=True)
class Part:
    shape: Literal["box", "sphere", "cylinder"]
    at: Vector
    half: Vector
    colour: str | None = None  # the thing's own if None
    heading: float = 0.0


def slab(
    x: float, y: float, bottom: float, depth: float, width: float, height: float, colour: str | None = None
) -> Part:
    return Part("box", (x, y, bottom + height / 2), (depth / 2, width / 2, height / 2), colour)


def rod(x: float, y: float, bottom: float, diameter: float, height: float, colour: str | None = None) -> Part:
    return Part("cylinder", (x, y, bottom + height / 2), (diameter / 2, diameter / 2, height / 2), colour)


def ball(x: float, y: float, z: float, diameter: float, colour: str | None = None) -> Part:
    return Part("sphere", (x, y, z), (diameter / 2,) * 3, colour)


def _block(d: float, w: float, h: float) -> list[Part]:
    return [slab(0, 0, 0, d, w, h)]


def _round(d: float, w: float, h: float) -> list[Part]:
    return [rod(0, 0, 0, min(d, w), h)]


def _ball(d: float, w: float, h: float) -> list[Part]:
    return [ball(0, 0, min(d, w, h) / 2, min(d, w, h))]


def _table(d: float, w: float, h: float) -> list[Part]:
    legs = [slab(x * d * 0.44, y * w * 0.45, 0, 0.05, 0.05, h * 0.94) for x in (-1, 1) for y in (-1, 1)]
    return [slab(0, 0, h * 0.94, d, w, h * 0.06), *legs]


def _chair(d: float, w: float, h: float) -> list[Part]:
    return [*_table(d, w, h / 2), slab(-d * 0.45, 0, h / 2, d * 0.1, w, h / 2)]


def _sofa(d: float, w: float, h: float) -> list[Part]:
    arms = [slab(0, side * w * 0.45, h / 2, d, w * 0.1, h / 4) for side in (-1, 1)]
    return [slab(0, 0, 0, d, w, h / 2), slab(-d * 0.38, 0, h / 2, d * 0.24, w, h / 2), *arms]


def _rim(d: float, w: float, bottom: float, height: float, wall: float) -> list[Part]:
    ends = [slab(side * (d - wall) / 2, 0, bottom, wall, w, height) for side in (-1, 1)]
    return ends + [slab(0, side * (w - wall) / 2, bottom, d, wall, height) for side in (-1, 1)]


def _basket(d: float, w: float, h: float) -> list[Part]:
    return [slab(0, 0, 0, d, w, h * 0.06), *_rim(d, w, 0, h, min(d, w) * 0.05)]


def _sink(d: float, w: float, h: float) -> list[Part]:
    tap = rod(-d * 0.43, 0, h, 0.03, 0.18, "grey")
    return [slab(0, 0, 0, d, w, h * 0.85), *_rim(d, w, h * 0.85, h * 0.15, min(d, w) * 0.14), tap]


def board_heights(height: float) -> list[float]:
    """Of a shelf's boards' upper sides, from the lowest to its top."""
    gaps = max(round((height - PLINTH) / BOARD_SPACING), 1)
    lowest = min(PLINTH, height / 2)
    return [lowest + (height - lowest) * number / gaps for number in range(gaps + 1)]


def _shelf(d: float, w: float, h: float) -> list[Part]:
    lowest, *others = board_heights(h)
    boards = [slab(0, 0, top - BOARD, d, w, BOARD) for top in others]
    sides = [slab(0, side * (w - BOARD) / 2, 0, d, BOARD, h) for side in (-1, 1)]
    return [slab(0, 0, 0, d, w, lowest), *boards, *sides, slab((BOARD - d) / 2, 0, 0, BOARD, w, h)]


def _plant(d: float, w: float, h: float) -> list[Part]:
    crown = min(d, w, h / 2)
    return [
        rod(0, 0, 0, crown * 0.7, h / 3, "brown"),
        rod(0, 0, 0, 0.04, h - crown / 2),
        ball(0, 0, h - crown / 2, crown),
    ]


def _bottle(d: float, w: float, h: float) -> list[Part]:
    return [rod(0, 0, 0, min(d, w), h * 0.8), rod(0, 0, h * 0.8, min(d, w) * 0.4, h * 0.2, "white")]


def _chicken(d: float, w: float, h: float) -> list[Part]:
    head = min(w * 0.7, h * 0.35)
    beak = slab(d * 0.42, 0, h - head * 0.6, d * 0.16, head * 0.3, head * 0.25, "orange")
    return [slab(0, 0, 0, d * 0.9, w, h - head * 0.9), ball(d * 0.15, 0, h - head / 2, head), beak]


@dataclass(frozen=True)
class Kind:
    size: Vector  # depth, width, height
    colour: str
    parts: Callable[[float, float, float], list[Part]]
    mass: float | None = None  # kilograms; None for furniture, which never moves
    surface: float | None = None  # the share of its height at which things rest on it


KINDS = {
    "table": Kind((0.75, 1.2, 0.74), "brown", _table, surface=1.0),
    "counter": Kind((0.6, 1.4, 0.88), "grey", _block, surface=1.0),
    "sink": Kind((0.6, 0.6, 0.88), "white", _sink),
    "sofa": Kind((0.85, 1.8, 0.84), "blue", _sofa, surface=0.5),
    "bed": Kind((1.9, 1.3, 0.5), "purple", _block, surface=1.0),
    "cabinet": Kind((0.4, 0.9, 0.8), "brown", _block, surface=1.0),
    "shelf": Kind((0.32, 0.9, 1.52), "brown", _shelf, surface=1.0),
    "wardrobe": Kind((0.55, 1.0, 1.9), "brown", _block),
    "fridge": Kind((0.62, 0.62, 1.75), "white", _block),
    "chair": Kind((0.44, 0.44, 0.9), "orange", _chair, surface=0.5),
    "plant": Kind((0.4, 0.4, 1.1), "green", _plant),
    "box": Kind((0.3, 0.4, 0.3), "brown", _block, surface=1.0),
    "basket": Kind((0.36, 0.46, 0.28), "brown", _basket, surface=0.06),
    "cup": Kind((0.07, 0.07, 0.1), "red", _round, mass=0.12),
    "bottle": Kind((0.065, 0.065, 0.2), "green", _bottle, mass=0.3),
    "hand sanitizer": Kind((0.06, 0.06, 0.16), "blue", _bottle, mass=0.2),
    "toy chicken": Kind((0.11, 0.07, 0.12), "yellow", _chicken, mass=0.08),
    "block": Kind((0.06, 0.06, 0.06), "green", _block, mass=0.08),
    "apple": Kind((0.075, 0.075, 0.075), "green", _ball, mass=0.15),
    "shoe": Kind((0.26, 0.09, 0.09), "black", _block, mass=0.3),
}

PERSON_RADIUS = 0.24
PERSON = (
    *(rod(0, side * 0.09, 0.0, 0.14, 0.85, "black") for side in (-1, 1)),
    slab(0, 0, 0.85, 0.2, 0.32, 0.6),
    *(rod(0, side * 0.2, 0.8, 0.08, 0.62) for side in (-1, 1)),
    ball(0, 0, 1.58, 0.22, "brown"),
)
POSTURES = ("standing", "seated", "lying")
STOOL_HEIGHT = 0.45


def person_parts(posture: str, rests_at: float | None) -> tuple[Part, ...]:
    """`rests_at` is the height of the seat or the bed. Without one, they sit on a stool or lie on the floor.

    They face along x. Someone who lies has their feet that way.
    """
    sides = (-1, 1)
    if posture == "seated":
        seat = rests_at or STOOL_HEIGHT
        return (
            *(() if rests_at else (rod(0, 0, 0, 0.3, seat, "grey"),)),
            *(slab(0.18, side * 0.09, seat, 0.56, 0.14, 0.14, "black") for side in sides),
            *(rod(0.4, side * 0.09, 0, 0.12, seat, "black") for side in sides),
            slab(0, 0, seat, 0.2, 0.32, 0.62),
            *(rod(0, side * 0.2, seat + 0.1, 0.08, 0.5) for side in sides),
            ball(0, 0, seat + 0.75, 0.22, "brown"),
        )
    if posture == "lying":
        bed = rests_at or 0.0
        return (
            *(slab(0.425, side * 0.09, bed, 0.85, 0.14, 0.14, "black") for side in sides),
            slab(-0.3, 0, bed, 0.6, 0.32, 0.2),
            *(slab(-0.26, side * 0.2, bed, 0.62, 0.08, 0.08) for side in sides),
            ball(-0.73, 0, bed + 0.11, 0.22, "brown"),
        )
    return PERSON
