"""Which of the points in a detector's box are the thing's own. A tall box also holds what stands beside or behind."""

import numpy as np

from bt_stretch.perception.masks import Mask
from bt_stretch.robot.kinematics import Array

# Lengths are in metres.
UPRIGHT = 0.7  # the least height of someone who is not lying down
UPPER_BODY, BODY_RADIUS, NARROWEST_BODY = 0.5, 0.38, 0.15
LEAST_RADIUS, RADIUS_IN_WIDTHS = 0.25, 0.9  # within which a thing lies around its middle


def of_the_person(points: Array) -> Mask:
    """Those under the head and shoulders, since the furniture beside a person is lower."""
    heights = points[:, 2]
    is_own = np.ones(len(points), bool)
    if np.ptp(heights) > UPRIGHT:
        axis = np.median(points[heights > heights.max() - UPPER_BODY, :2], axis=0)
        is_own = np.hypot(*(points[:, :2] - axis).T) < BODY_RADIUS
    is_a_sliver = not is_own.any() or np.hypot(*np.ptp(points[is_own, :2], axis=0)) < NARROWEST_BODY
    return is_own & (not is_a_sliver)  # which is as likely the door frame that hides them


def of_the_thing(points: Array, width: float) -> Mask:
    """`width` is the box's. Few things are much deeper than they are wide, and another view adds the rest of those."""
    from_middle = np.hypot(*(points[:, :2] - np.median(points[:, :2], axis=0)).T)
    is_own: Mask = from_middle < max(LEAST_RADIUS, RADIUS_IN_WIDTHS * width)
    return is_own
