"""Boxes, and from a detector's box to the pixels of the thing in it, by depth alone."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import Array
from bt_stretch.robot.link import Frame

Box = tuple[int, int, int, int]  # top, bottom, left, right
Mask = NDArray[np.bool_]
_SAMPLES, _TRIALS, _MOST_PLANES = 400, 60, 3  # of RANSAC
_PLANE_SHARE, _PLANE_POINTS = 0.15, 10  # of the samples, a plane needs both
_SLACK, _SLACK_GROWTH = 0.008, 0.005  # metres of error in a depth; and more, times the square of the depth
_FLAT_SHARE = 0.1  # of a box; a thing with less of it off the planes is flat itself, like a book or a picture
_DEEPEST = 1.5  # metres; a thing is taken to be as deep as it is across, up to this
_MOST_PIXELS = 2500  # of a box, that are looked at
_AT_EDGE = 0.015  # of the picture's shorter side
_MARKED_SHARE, _MARKED_PIXELS = 0.02, 60  # either is enough


def box_around(mask: Mask) -> Box:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1


def area(box: Box) -> int:
    top, bottom, left, right = box
    return max(bottom - top, 0) * max(right - left, 0)


def shared_area(a: Box, b: Box) -> int:
    return area((max(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), min(a[3], b[3])))


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = shared_area(a, b)
    return shared / max(area(a) + area(b) - shared, 1)


def window(box: Box) -> tuple[slice, slice]:
    top, bottom, left, right = box
    return slice(top, bottom), slice(left, right)


def middle_half(box: Box) -> Box:
    top, bottom, left, right = box
    rows, columns = (bottom - top) // 4, (right - left) // 4
    return top + rows, bottom - rows, left + columns, right - columns


def metres_across(frame: Frame, box: Box, depth: float | np.floating[Any]) -> float:
    """The longer side of a box, for a thing at this depth."""
    top, bottom, left, right = box
    metres: float = max(bottom - top, right - left) * depth / frame.intrinsics[0, 0]
    return metres


def is_cut_off(box: Box, frame: Frame) -> bool:
    """Whether the thing may go on beyond the picture."""
    top, bottom, left, right = box
    height, width = frame.depth.shape
    return bool(min(top, left, height - bottom, width - right) < _AT_EDGE * min(height, width))


def is_marked(box: Box, where: Mask | None) -> bool:
    """Whether enough of a box lies in the part of the picture that is worth the work."""
    enough = min(_MARKED_SHARE * area(box), _MARKED_PIXELS)
    return where is None or bool(np.count_nonzero(where[window(box)]) > enough)


def mask_in_box(frame: Frame, box: Box) -> Mask:
    """Leave out the planes that run on beyond the box, such as its table, then what is far before or behind."""
    top, bottom, left, right = box
    step = 1 + int(math.sqrt(area(box) / _MOST_PIXELS))  # a large box is worked through coarsely
    rows, columns = _pixels_around(frame, box, step)
    inside = (rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)
    mask = np.zeros(frame.depth.shape, bool)
    if not inside.any():
        return mask
    depths = frame.depth[rows, columns].astype(float)
    points = frame.unproject(rows, columns, depths)
    slack = _SLACK + _SLACK_GROWTH * depths**2
    kept = inside.copy()
    for plane in _planes(points[~inside], slack[~inside]):
        kept &= np.abs(points @ plane[:3] - plane[3]) > slack
    if np.count_nonzero(kept) < _FLAT_SHARE * np.count_nonzero(inside):
        kept = inside
    middle = float(np.median(depths[kept]))
    thickness = min(metres_across(frame, box, middle), _DEEPEST)
    kept &= np.abs(depths - middle) < thickness / 2 + slack
    mask[rows[kept], columns[kept]] = True
    part = window(box)
    coarse = mask[part][::step, ::step]
    fine = coarse.repeat(step, axis=0).repeat(step, axis=1)[: bottom - top, : right - left]
    mask[part] = fine & (frame.depth[part] > 0)
    return mask


def _pixels_around(frame: Frame, box: Box, step: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns that have a depth, in the box and a rim round it, on a grid through the box's corner."""
    top, bottom, left, right = box
    rim = (4 + min(bottom - top, right - left) // 4) // step * step
    first_row, first_column = max(top - rim, top % step), max(left - rim, left % step)
    around = frame.depth[first_row : bottom + rim : step, first_column : right + rim : step]
    rows, columns = np.nonzero(np.isfinite(around) & (around > 0))
    return rows * step + first_row, columns * step + first_column


def _planes(points: Array, slack: Array) -> list[Array]:
    """A few planes, by RANSAC, that each hold a fair share of the points."""
    dice = np.random.default_rng(0)
    sample = dice.permutation(len(points))[:_SAMPLES]
    points, slack = points[sample], slack[sample]
    least = max(_PLANE_SHARE * len(sample), _PLANE_POINTS)
    planes: list[Array] = []
    while len(planes) < _MOST_PLANES and len(points) >= least:
        a, b, c = points[dice.integers(len(points), size=(3, _TRIALS))]
        normals = np.cross(b - a, c - a)
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        fits = np.abs(normals @ points.T - (normals * a).sum(axis=1, keepdims=True)) < slack * lengths
        best = fits[fits.sum(axis=1).argmax()]
        if np.count_nonzero(best) < least:
            break
        centre = points[best].mean(axis=0)
        normal = np.linalg.svd(points[best] - centre, full_matrices=False)[2][2]
        planes.append(np.append(normal, normal @ centre))
        points, slack = points[~best], slack[~best]
    return planes
