"""Outlines on the floor, and grids of cells as rectangles."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.robot.kinematics import Array, Pose

Mask = NDArray[np.bool_]
Span = tuple[float, float]


def rectangle(pose: Pose, depth: float, width: float) -> Array:
    return pose.to_world(np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (depth / 2, width / 2))


def edges(outline: Array) -> Iterator[tuple[Array, Array]]:
    return zip(outline, np.roll(outline, -1, axis=0), strict=True)


def pose_along(start: Array, end: Array) -> Pose:
    """At the start of an edge, facing its end."""
    return Pose(start[0], start[1], Pose(*start).bearing_to(*end))


def as_triangles(quads: Array) -> Array:
    """Two for each shape of four corners, on the floor or in space."""
    return quads[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3, quads.shape[-1])


def area(outline: Array) -> float:
    x, y = outline.T
    return abs(float(x @ np.roll(y, -1) - y @ np.roll(x, -1))) / 2


def inside(outline: Array, points: Array) -> Mask:
    """By the number of edges that lie to the right of each point."""
    x, y = points[..., 0], points[..., 1]
    odd = np.zeros(x.shape, bool)
    for (x0, y0), (x1, y1) in edges(outline):
        if y0 != y1:
            odd ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return odd


def gap_to_edge(start: Array, end: Array, points: Array) -> Array:
    along = end - start
    share = ((points - start) @ along / max(float(along @ along), 1e-12)).clip(0, 1)
    gaps: Array = np.linalg.norm(points - start - share[..., None] * along, axis=-1)
    return gaps


def crosses_itself(outline: Array) -> bool:
    def straddles(edge: tuple[Array, Array], other: tuple[Array, Array]) -> bool:
        dx, dy = edge[1] - edge[0]
        first, second = (np.array(other) - edge[0]) @ (-dy, dx)
        return bool(first * second < -1e-12)

    return any(straddles(one, two) and straddles(two, one) for one, two in itertools.combinations(edges(outline), 2))


def triangles(outline: Array, holes: Sequence[Array] = ()) -> Array:
    """Cut into strips at every corner's y, and each strip into trapezoids at the edges that cross it."""
    rings = [outline, *holes]
    starts, ends = np.vstack(rings), np.vstack([np.roll(ring, -1, axis=0) for ring in rings])
    trapezoids = []
    for low, high in itertools.pairwise(np.unique(starts[:, 1])):
        crossing = (starts[:, 1] <= low) != (ends[:, 1] <= low)
        (x0, y0), (x1, y1) = starts[crossing].T, ends[crossing].T
        below, above = (x0 + (y - y0) * (x1 - x0) / (y1 - y0) for y in (low, high))
        for left, right in itertools.pairwise(np.argsort(below + above)):
            trapezoids.append([(below[left], low), (below[right], low), (above[right], high), (above[left], high)])
    corners = np.reshape(trapezoids, (-1, 4, 2))
    middles = corners.mean(axis=1)
    kept = inside(outline, middles)
    for hole in holes:
        kept &= ~inside(hole, middles)
    return as_triangles(corners[kept])


def spans_left(whole: Span, gaps: Sequence[Span]) -> list[Span]:
    """What remains of a length once the gaps are cut from it."""
    spans, (start, end) = [], whole
    for low, high in sorted(gaps):
        spans.append((start, min(low, end)))
        start = max(start, high)
    return [(low, high) for low, high in [*spans, (start, end)] if high - low > 1e-3]


def largest_region(cells: Mask) -> Mask:
    """The largest group of true cells that touch each other."""
    regions, _ = ndimage.label(cells)
    sizes = np.bincount(regions.ravel(), minlength=2)[1:]  # region 0 is the false cells
    largest: Mask = regions == 1 + sizes.argmax()
    return largest


def blocks(cells: Mask) -> NDArray[np.intp]:
    """Blocks that cover the true cells of a grid of any dimension exactly: for each, where it starts and stops."""
    steps = np.diff(cells.astype(np.int8), axis=-1, prepend=0, append=0)
    starts, stops = np.argwhere(steps > 0), np.argwhere(steps < 0)
    stops[:, :-1] += 1
    for axis in range(cells.ndim - 1) if len(starts) else ():
        section = np.delete(np.hstack([starts, stops]), [axis, axis + cells.ndim], axis=1)
        order = np.lexsort((starts[:, axis], *section.T))
        starts, stops, section = starts[order], stops[order], section[order]
        continues = (section[1:] == section[:-1]).all(axis=1) & (starts[1:, axis] == stops[:-1, axis])
        starts, stops = starts[np.append(True, ~continues)], stops[np.append(~continues, True)]
    return np.stack([starts, stops], axis=1)
