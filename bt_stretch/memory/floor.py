"""Tells a book from the floor that it lies on, though the head's tilt is never known exactly."""

import numpy as np
from numpy.typing import NDArray

from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import Array

# Lengths are in metres.
LOWEST_THING = 0.0225  # between a threshold of 1.5 cm, which is floor, and a book of 3 cm, which is not
BARE = 0.012  # what is lower shows that nothing lies there
NEAR = 2.1  # the depth up to which noise is well under those heights
FITTED_FROM = 0.4  # along the floor. Nearer, a wrong tilt shows too little
STEEPEST = 0.03  # the slope that a wrong tilt may explain
FLOOR_QUANTILE = 0.3  # of what is about level. A low one, since rugs and things only ever add to it
FEWEST_POINTS = 200


def heights_over_floor(view: View) -> Array:
    """For each point of the view's surface."""
    points, depths, _, _ = view.surface
    camera, forward = view.frame.pose[:2, 3], view.frame.pose[:2, 2]
    ahead = (points[:, :2] - camera) @ forward / max(float(np.hypot(*forward)), 1e-6)
    is_level = (ahead > FITTED_FROM) & (depths < NEAR) & (np.abs(points[:, 2]) < STEEPEST * ahead)
    if np.count_nonzero(is_level) < FEWEST_POINTS:
        return points[:, 2]
    slope = np.quantile(points[is_level, 2] / ahead[is_level], FLOOR_QUANTILE)
    return np.asarray(points[:, 2] - slope * ahead)


def shown_bare(view: View, heights: Array, places: Array) -> NDArray[np.intp]:
    """Which of the points lie where the view shows nothing but floor."""
    _, depths, rows, columns = view.surface
    height, width = view.block_depth.shape
    is_bare = np.zeros((height + 2, width + 2), bool)  # with a border, so that every block has eight neighbours
    is_bare[rows // view.block + 1, columns // view.block + 1] = (heights < BARE) & (heights > -BARE) & (depths < NEAR)
    indices, rows, columns, _ = view.frame.project(places)
    rows = np.minimum(rows // view.block, height - 1)
    columns = np.minimum(columns // view.block, width - 1)
    all_round = np.all([is_bare[rows + down, columns + across] for down in range(3) for across in range(3)], axis=0)
    return np.asarray(indices[all_round])
