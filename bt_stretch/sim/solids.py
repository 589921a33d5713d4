"""A few boxes that stand in for a mesh in collisions, and keep the space under a table."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.robot.kinematics import Array
from bt_stretch.sim.catalogue import Part, rod
from bt_stretch.sim.mesh import Mesh
from bt_stretch.sim.polygons import blocks

MOST_BOXES = 24
FINEST, CELLS = 0.005, 40  # the grid's smallest cell in metres, and its most cells each way
MOST_BLOCKS, MOST_POINTS = 350, 1_000_000  # beyond either, a coarser grid is taken
OVERHEAD = 1.6  # metres; one box does for all that is higher, which the robot cannot touch
THINNEST = 0.012  # metres; a falling thing would pass through less
FREE_MERGE = 0.0005  # of the whole volume; two boxes are joined for this little even if there are few
LEVEL = 0.01  # metres within which tops count as one surface
SURFACE_SHARE = 0.2  # of the footprint


def boxes_for(mesh: Mesh, most: int = MOST_BOXES) -> tuple[Part, ...]:
    """Fill a grid from the triangles, join its blocks where that adds least, and shrink each box onto the mesh."""
    corners, low = mesh.corners, mesh.bounds[0]
    cell = max(FINEST, max(*mesh.size[:2], min(mesh.size[2], OVERHEAD)) / CELLS)
    while True:
        points = _points_on(corners, cell * 0.7)
        is_overhead = points[:, 2] > low[2] + OVERHEAD
        points, overhead = points[~is_overhead], points[is_overhead]
        cells = np.maximum((points - low) / cell, 0).astype(np.intp)
        filled = np.zeros(cells.max(axis=0) + 1, bool)
        filled[tuple(cells.T)] = True
        found = blocks(ndimage.binary_fill_holes(filled))
        if len(found) <= MOST_BLOCKS:
            break
        cell *= 1.3
    lows, highs = _extents(points, cells, filled.shape)
    windows = [tuple(map(slice, start, stop)) for start, stop in found]
    tight = np.array([(lows[each].min(axis=(0, 1, 2)), highs[each].max(axis=(0, 1, 2))) for each in windows])
    tight = tight[np.isfinite(tight).all(axis=(1, 2))]  # the others lie wholly inside
    tight[:, 0] = np.minimum(tight[:, 0], np.maximum(tight[:, 1] - THINNEST, low))
    upper = [_box(overhead.min(axis=0), overhead.max(axis=0))] if len(overhead) else []
    return (*(_box(*each) for each in _joined(tight, most - len(upper))), *upper)


def solids_to_hold(mesh: Mesh) -> tuple[Part, ...]:
    """For a loose thing: a cylinder and its handle if it is round, since fingers would feel a box's corners."""
    depth, width, height = mesh.size
    points = _points_on(mesh.corners, max(mesh.size) / CELLS)
    narrow = int(width < depth)
    radius = min(depth, width) / 2
    centre = points[np.abs(points[:, narrow]) >= radius * 0.97, :2].mean(axis=0) * (narrow, 1 - narrow)
    beyond = points[np.linalg.norm(points[:, :2] - centre, axis=1) > radius * 1.08]
    body = rod(centre[0], centre[1], 0, 2 * radius, height)
    if not len(beyond):
        return (body,)
    if np.abs(beyond[:, narrow]).max() < radius / 2:
        return body, _box(beyond.min(axis=0), beyond.max(axis=0))
    return (_box(*mesh.bounds),)


def surface_of(parts: tuple[Part, ...], size: tuple[float, float, float]) -> float | None:
    """The height at which most of a thing is level, seen from above."""
    across = np.linspace(-0.48, 0.48, 25)
    spots = np.stack(np.meshgrid(across * size[0], across * size[1]), axis=-1).reshape(-1, 1, 2)
    at, half = np.array([part.at for part in parts]), np.array([part.half for part in parts])
    covers = (np.abs(spots - at[:, :2]) <= half[:, :2]).all(axis=2)
    tops = np.where(covers, at[:, 2] + half[:, 2], np.nan)[covers.any(axis=1)]
    heights = np.nanmax(tops, axis=1)
    alike = ((heights <= heights[:, None]) & (heights > heights[:, None] - LEVEL)).sum(axis=1)
    return float(heights[alike.argmax()]) if alike.max(initial=0) >= SURFACE_SHARE * len(spots) else None


def _points_on(corners: Array, spacing: float) -> Array:
    """A fan of rows over each triangle, from the corner that faces its shortest edge."""
    lengths = np.linalg.norm(np.roll(corners, -1, axis=1) - np.roll(corners, -2, axis=1), axis=2)
    small = lengths.max(axis=1) <= spacing
    ends, corners, lengths = corners[small].reshape(-1, 3), corners[~small], lengths[~small]
    order = (lengths.argmin(axis=1)[:, None] + np.arange(3)) % 3
    apex, left, right = np.take_along_axis(corners, order[..., None], axis=1).transpose(1, 0, 2)
    while True:
        rows = np.ceil(lengths.max(axis=1) / spacing).astype(np.intp) + 1
        columns = np.ceil(lengths.min(axis=1) / spacing).astype(np.intp).clip(1) + 1
        counts = rows * columns
        if counts.sum() <= max(MOST_POINTS, 4 * len(corners)):
            break
        spacing *= 1.3
    owner = np.repeat(np.arange(len(corners)), counts)
    row, column = np.divmod(np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner], columns[owner])
    down, across = (row / (rows[owner] - 1))[:, None], (column / (columns[owner] - 1))[:, None]
    return np.vstack([ends, apex[owner] + down * ((left - apex)[owner] + across * (right - left)[owner])])


def _extents(points: Array, cells: NDArray[np.intp], shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The least and the greatest coordinates of the points in each cell."""
    flat = np.ravel_multi_index(tuple(cells.T), shape)
    lows, highs = np.full((3, np.prod(shape)), np.inf), np.full((3, np.prod(shape)), -np.inf)
    for axis in range(3):
        np.minimum.at(lows[axis], flat, points[:, axis])
        np.maximum.at(highs[axis], flat, points[:, axis])
    return lows.T.reshape(*shape, 3), highs.T.reshape(*shape, 3)


def _joined(boxes: Array, most: int) -> Array:
    lows, highs = boxes[:, 0].copy(), boxes[:, 1].copy()
    whole = np.prod(highs.max(axis=0) - lows.min(axis=0))
    volumes = np.prod(highs - lows, axis=1)
    alive = np.ones(len(boxes), bool)

    def added_by_joining(one: int) -> Array:
        both = np.prod(np.maximum(highs, highs[one]) - np.minimum(lows, lows[one]), axis=1)
        shared = np.prod((np.minimum(highs, highs[one]) - np.maximum(lows, lows[one])).clip(0), axis=1)
        added: Array = np.where(alive, both - volumes - volumes[one] + shared, np.inf)
        added[one] = np.inf
        return added

    costs = np.array([added_by_joining(one) for one in range(len(boxes))])
    for count in range(len(boxes), 1, -1):
        kept, gone = divmod(int(costs.argmin()), len(boxes))
        if count <= most and costs[kept, gone] > FREE_MERGE * whole:
            break
        lows[kept], highs[kept] = np.minimum(lows[kept], lows[gone]), np.maximum(highs[kept], highs[gone])
        volumes[kept] = np.prod(highs[kept] - lows[kept])
        alive[gone] = False
        costs[gone] = costs[:, gone] = np.inf
        costs[kept] = costs[:, kept] = added_by_joining(kept)
    return np.stack([lows, highs], axis=1)[alive]


def _box(low: Array, high: Array) -> Part:
    return Part("box", tuple(((low + high) / 2).tolist()), tuple(np.maximum((high - low) / 2, 0.001).tolist()))
