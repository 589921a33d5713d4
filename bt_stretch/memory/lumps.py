"""Small things that depth alone shows. From afar a detector misses one in three, so a search keeps these in reserve."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.perception.colours import colour_of
from bt_stretch.robot.kinematics import Array

# Lengths are in metres.
RANGE = 2.8
STANDS_OUT = 0.025  # above what lies to its left and right in the picture
WIDEST = 25  # blocks
THINNEST, LONGEST, HIGHEST = 0.025, 0.25, 1.3
RESTS_WITHIN = 0.045  # of what lies to its left and right, unlike the end of a leg or a rail
JUST_ABOVE = (0.04, 0.12)
FEWEST_BLOCKS = 8
SAME_LUMP = 0.2
NAME = "small thing"


class Lumps:
    def __init__(self) -> None:
        self.things: list[Thing] = []  # their ids are negative, so that none is that of a named thing
        self.examined: set[int] = set()  # the ids of those that a question has already gone to look at

    def add(self, lumps: Iterable[Thing]) -> None:
        for lump in lumps:
            if all(math.dist(lump.centre, other.centre) > SAME_LUMP for other in self.things):
                self.things.append(replace(lump, id=-1 - len(self.things)))

    def shows(self, thing: Thing) -> bool:
        return any(is_same_lump(lump, thing) for lump in self.things)


def lumps_in(view: View) -> Iterator[Thing]:
    points, depths, rows, columns = view.surface
    blocks = rows // view.block, columns // view.block
    heights = np.nan_to_num(view.heights, nan=np.inf)  # so that a hole does not pass for a drop
    around = ndimage.grey_opening(heights, (1, WIDEST), mode="constant", cval=np.inf)
    stands_out = np.isfinite(heights) & (heights > around + STANDS_OUT)
    numbers = ndimage.label(stands_out)[0][blocks] * (depths < RANGE)
    sizes = np.bincount(numbers)
    for number in np.flatnonzero(sizes[1:] >= FEWEST_BLOCKS) + 1:
        own = numbers == number
        low, high = points[own].min(axis=0), points[own].max(axis=0)
        x, y, z = ((low + high) / 2).tolist()
        is_small = min(high[2] - low[2], max((high - low)[:2])) > THINNEST and max(high - low) < LONGEST
        rests = abs(np.median(around[blocks][own]) - low[2]) < RESTS_WITHIN and z < HIGHEST
        if is_small and rests and not _goes_on_upward(points, low, high):
            colour, size = colour_of(view.frame.rgb[rows[own], columns[own]]), tuple((high - low).tolist())
            yield Thing(-1, NAME, colour, x, y, z, size, confidence=0.0)


def _goes_on_upward(points: Array, low: Array, high: Array) -> bool:
    """As the foot of a wall or of a leg does."""
    is_over = ((points[:, :2] > low[:2] - THINNEST) & (points[:, :2] < high[:2] + THINNEST)).all(axis=1)
    rise = points[is_over, 2] - high[2]
    return bool(((rise > JUST_ABOVE[0]) & (rise < JUST_ABOVE[1])).any())


def is_same_lump(lump: Thing, thing: Thing) -> bool:
    return max(thing.size) < 2 * LONGEST and math.dist(lump.centre, thing.centre) < SAME_LUMP
