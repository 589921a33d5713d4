"""How large things are, and which are hollow. In a picture a cup looks much like a bin, but not by its depth."""

from collections.abc import Sequence

import numpy as np

from bt_stretch.perception.masks import Box, Mask, is_cut_off, metres_across, middle_half, window
from bt_stretch.perception.words import general_name
from bt_stretch.robot.kinematics import Array
from bt_stretch.robot.link import Frame

# The longer side of a thing's outline, at least and at most, in metres.
_RANGES = {
    (0.02, 0.15): "block, keys, medicine",
    (0.05, 0.13): "apple, orange",
    (0.06, 0.2): "cup, can, sponge, soap, wallet, phone, pen, glasses",
    (0.07, 0.27): "jar, hand sanitizer, banana, remote control, scissors, toothbrush",
    (0.035, 0.35): "ball",
    (0.06, 0.4): "toy chicken, fork, knife, spoon, tissues",
    (0.12, 0.4): "bottle, bowl, plate, book, shoe, sock",
    (0.1, 0.8): "bread, teddy bear",
    (0.17, 0.6): "pan, kettle, laptop, hat",
    (0.1, 1.0): "box",
    (0.2, 0.9): "basket, bag, cat",
    (0.25, 1.2): "bin, pillow, towel, umbrella, dog",
    (0.35, 1.3): "sink, microwave, oven, toilet",
    (0.6, 1.4): "chair",
    (0.7, 2.2): "person",
    (0.12, 2.2): "plant, lamp",
    (0.4, 3.0): "cabinet, shelf, television, table",
    (0.6, 5.0): "counter",
    (0.8, 2.2): "fridge",
    (1.1, 3.5): "sofa, bed, wardrobe",
}
RANGES = {word: limits for limits, words in _RANGES.items() for word in words.split(", ")}
# How far above the floor the top of a piece of furniture is, at least and at most.
TOPS = {
    "chair": (0.65, 1.4),
    "sofa": (0.55, 1.2),
    "table": (0.3, 1.15),
    "counter": (0.75, 1.3),
    "sink": (0.6, 1.4),
    "fridge": (0.8, 2.2),
    "wardrobe": (1.5, 2.8),
}
HOLLOW = ("basket", "bin", "box", "bag", "bowl", "pan", "sink", "toilet", "plant", "lamp", "hat")
NOT_HOLLOW = 0.05  # the fit of any other word to something that is
RIM, SECTORS, NARROWEST_OPENING = 0.25, 8, 0.14  # of its height; in each of which a rim must show; metres
ANY_SIZE = (0.001, 100.0)
TOLERANCE = 0.2  # the natural logarithm of the ratio by which a size may well be out of its range
TOP_PERCENTILE = 95
NEAR_PERCENTILE = 25  # of the depths in a box, which shows some background too
LEEWAY, CUT_OFF_LEEWAY = 1.5, 1.5  # ratios
LEAST_FIT = 0.002  # there are toys, and there are mistakes of depth


def rough_length(frame: Frame, box: Box) -> float:
    """In metres, by the depth in the middle of the box. It is 0 if there is none."""
    depths = frame.depth[window(middle_half(box))]
    depths = depths[depths > 0]
    distance = np.percentile(depths, NEAR_PERCENTILE) if len(depths) else 0.0
    return float(metres_across(frame, box, distance))


def longest(word: str) -> float:
    """The most metres that such a thing may seem to measure."""
    return RANGES.get(general_name(word), ANY_SIZE)[1] * LEEWAY


def may_measure(word: str, metres: float) -> bool:
    return RANGES.get(general_name(word), ANY_SIZE)[0] / LEEWAY < metres < longest(word)


def may_have_size(word: str, frame: Frame, box: Box) -> bool:
    """A quick and lenient test, which needs no mask."""
    if _is_photograph(frame):
        return True
    least, _ = RANGES.get(general_name(word), ANY_SIZE)
    may_be_more = CUT_OFF_LEEWAY if is_cut_off(box, frame) else 1.0
    return least / LEEWAY / may_be_more < rough_length(frame, box) < longest(word)


def size_fits(frame: Frame, box: Box, mask: Mask, words: Sequence[str]) -> Array:
    """For each word, 1 if what is in the box has the size of such a thing, and less the further it is from that."""
    if _is_photograph(frame):
        return np.ones(len(words))
    rows, columns = np.nonzero(mask)
    depths = frame.depth[rows, columns]
    length = float(metres_across(frame, box, np.median(depths)))
    kinds, may_be_more = [general_name(word) for word in words], is_cut_off(box, frame)
    fits = _fits(length, [RANGES.get(kind, ANY_SIZE) for kind in kinds], may_be_more)
    if frame.pose[2, 3] > 0:  # a picture file does not say where the floor is
        points = frame.unproject(rows, columns, depths)
        height = float(np.percentile(points[:, 2], TOP_PERCENTILE))
        fits *= _fits(max(height, ANY_SIZE[0]), [TOPS.get(kind, ANY_SIZE) for kind in kinds], may_be_more)
        if not may_be_more and _is_hollow(points, height):
            fits *= [1.0 if kind in HOLLOW or kind not in RANGES else NOT_HOLLOW for kind in kinds]
    return np.maximum(fits, LEAST_FIT)


def _is_hollow(points: Array, height: float) -> bool:
    """Whether its top is a rim that runs all the way round, with nothing in the middle."""
    top = points[points[:, 2] > height - RIM * np.ptp(points[:, 2]), :2]
    if len(top) < SECTORS:
        return False
    offsets = top - (top.min(axis=0) + top.max(axis=0)) / 2
    distances = np.hypot(*offsets.T)
    sectors = np.floor(np.arctan2(*offsets.T) / (2 * np.pi) * SECTORS) % SECTORS
    return len(np.unique(sectors)) == SECTORS and bool(np.percentile(distances, 2) > NARROWEST_OPENING / 2)


def _is_photograph(frame: Frame) -> bool:
    """Its depth is made up."""
    return bool(frame.depth.min() == frame.depth.max())


def _fits(metres: float, limits: list[tuple[float, float]], may_be_more: bool) -> Array:
    """For each range, 1 if the measure lies in it, and a bell curve of the ratio by which it does not."""
    log_least, log_most = np.log(np.divide(limits, metres)).T
    under, over = log_least, -log_most
    misfit = np.maximum(over, 0.0 if may_be_more else np.maximum(under, 0.0)) / TOLERANCE
    return np.asarray(np.exp(-(misfit**2) / 2))
