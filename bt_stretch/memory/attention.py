"""Which parts of a frame are worth the detector's time: those with some shape to them, that it has not yet studied."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.objects import DETECTION_RANGE
from bt_stretch.memory.view import View
from bt_stretch.perception.masks import Mask

CELL = 0.1  # metres
SIDES = 6  # from which a cell can be seen
ENOUGH_SIDES = 2  # a detector that has missed a thing from one side may well find it from another
BANDS = (1.6, 2.5)  # metres from the camera. A view from a nearer band is a new one
CORNER = 12.0  # the squared change of colour from block to block, in the direction in which it is least
NOT_AN_EDGE = 0.2  # the least share that this change is of the one in the direction in which it is most
LEVELS_A_METRE = 250  # of colour, that a step in height counts for
WINDOW = 5  # blocks, in which a corner is sought
RIM = 0.03  # of the picture; what lies there is cut off, and so has not been studied
FEWEST_BLOCKS = 12


class Attention:
    def __init__(self) -> None:
        self._studied = Cloud(CELL)  # a tag has a bit for each band and side

    def study(self, view: View) -> Mask | None:
        """The pixels that show something new, if any do. From now on they count as studied."""
        self._studied.remove(view.gone_from(self._studied))
        points, depths, rows, columns = view.surface
        shapes = _corners(view) & ~_near_blind_parts(view)
        has_shape = shapes[rows // view.block, columns // view.block] & (depths < DETECTION_RANGE)
        points, depths = points[has_shape], depths[has_shape]
        rows, columns = rows[has_shape], columns[has_shape]
        dx, dy = (view.frame.pose[:2, 3] - points[:, :2]).T
        sides = np.floor(np.arctan2(dy, dx) / (2 * np.pi) * SIDES).astype(int) % SIDES
        bands = np.searchsorted(BANDS, depths)

        tags = self._studied.tags_at(points)
        seen_from = (tags >> (bands * SIDES)) & (2**SIDES - 1)  # a bit for each side, in the point's own band
        is_from_new_side = ((seen_from >> sides) & 1) == 0
        is_new = is_from_new_side & (np.bitwise_count(seen_from) < ENOUGH_SIDES)
        shares = np.column_stack([rows, columns]) / view.frame.depth.shape
        inner = ((shares > RIM) & (shares < 1 - RIM)).all(axis=1)
        if np.count_nonzero(is_new & inner) < FEWEST_BLOCKS:
            return None

        self._studied.add(points[inner])
        for band in range(len(BANDS) + 1):  # a near view serves for the further bands too
            chosen = inner & (bands <= band)
            bits = (1 << (band * SIDES + sides[chosen])).astype(np.int32)
            np.bitwise_or.at(self._studied.tags, self._studied.find(points[chosen]), bits)
        return _pixels(view, rows[is_new], columns[is_new])


def _corners(view: View) -> Mask:
    """For each block, whether the colour or the height near it changes in every direction, by Shi and Tomasi's
    measure. It does not on a bare wall, nor along the line where that meets the floor."""
    means = np.asarray(Image.fromarray(view.frame.rgb).reduce(view.block), np.float32)
    height, width = view.block_depth.shape
    colours = ndimage.uniform_filter(means[:height, :width].transpose(2, 0, 1), (1, 3, 3))
    down, across = np.nan_to_num(np.gradient([*colours, LEVELS_A_METRE * view.heights], axis=(1, 2)))
    a, b, c = (ndimage.uniform_filter(product.sum(axis=0), WINDOW) for product in (down**2, down * across, across**2))
    mean, spread = (a + c) / 2, np.hypot((a - c) / 2, b)
    is_corner: Mask = mean - spread > np.maximum(CORNER, NOT_AN_EDGE * (mean + spread))
    return is_corner


def _near_blind_parts(view: View) -> Mask:
    """The blocks along the robot's own outline, whose corners are not those of any thing."""
    _, _, rows, columns = view.surface
    is_blind = np.ones(view.block_depth.shape, bool)
    is_blind[rows // view.block, columns // view.block] = False
    wide_parts = ndimage.minimum_filter(is_blind, WINDOW)  # and not the gaps in depth along an edge
    return np.asarray(ndimage.maximum_filter(wide_parts, 3 * WINDOW))


def _pixels(view: View, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Mask:
    height, width = view.frame.depth.shape
    blocks = np.zeros((height // view.block + 1, width // view.block + 1), bool)
    blocks[rows // view.block, columns // view.block] = True
    blocks = ndimage.maximum_filter(blocks, WINDOW)
    return blocks.repeat(view.block, axis=0).repeat(view.block, axis=1)[:height, :width]
