"""Whether someone stands, sits or lies, by their points, and where they can take a thing."""

import math
from typing import Literal

import numpy as np

from bt_stretch.robot.kinematics import Array, Pose

Posture = Literal["standing", "seated", "lying"]

# Lengths are in metres.
STANDS_FROM = 1.42  # the top of the head. Someone shorter is served as if they sat
LIES_WITHIN, LIES_LONGER = 0.55, 0.9  # from their lowest to their highest point; along the floor
HEAD = 0.25  # below the top
STANDING_HEIGHT, SEATED_BELOW_TOP, LOWEST_SEATED, ABOVE_LYING = 1.05, 0.38, 0.6, 0.25  # of the offer
BEFORE_CHEST = (0.4, 0.5)
KNEES = 0.28  # from the body's axis, beyond which points show which way they face
BESIDE_CHEST, TOWARD_HEAD = (0.3, 0.4), (0.3, 0.2, 0.4)  # for someone who lies: never over their face
IN_FRONT = np.radians(np.arange(-75, 76, 15))
ALL_ROUND = np.radians(np.arange(0, 360, 15))
_ENDS = (2, 98)  # percentiles
_FEWEST_POINTS = 10


def posture_in(points: Array) -> Posture:
    if len(points) < _FEWEST_POINTS:
        return "standing"
    bottom, top = np.percentile(points[:, 2], _ENDS)
    if top > STANDS_FROM:
        return "standing"
    along = _along_the_body(points).to_base(points[:, :2])[:, 0]
    return "lying" if top - bottom < LIES_WITHIN and np.ptp(along) > LIES_LONGER else "seated"


def offering_points(points: Array) -> Array:
    """Places for the grasp centre, within easy reach of their shoulders and clear of their body."""
    posture, top = posture_in(points), float(np.percentile(points[:, 2], _ENDS[1]))
    if posture == "lying":
        body = _toward_the_head(points)
        beside = np.array([(along, side * gap) for along in TOWARD_HEAD for gap in BESIDE_CHEST for side in (-1, 1)])
        return np.column_stack([body.to_world(beside), np.full(len(beside), top + ABOVE_LYING)])
    axis = np.median(points[points[:, 2] > top - HEAD, :2], axis=0)
    knees = points[np.hypot(*(points[:, :2] - axis).T) > KNEES, :2] - axis
    has_a_front = posture == "seated" and len(knees) >= _FEWEST_POINTS
    bearings = math.atan2(*np.median(knees, axis=0)[::-1]) + IN_FRONT if has_a_front else ALL_ROUND
    around = np.vstack([gap * np.column_stack([np.cos(bearings), np.sin(bearings)]) for gap in BEFORE_CHEST])
    height = STANDING_HEIGHT if posture == "standing" else max(top - SEATED_BELOW_TOP, LOWEST_SEATED)
    return np.column_stack([axis + around, np.full(len(around), height)])


def _along_the_body(points: Array) -> Pose:
    """At its middle, and heading toward one of its ends."""
    flat = points[:, :2]
    dx, dy = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)[2][0]
    frame = Pose(heading=math.atan2(dy, dx))
    x, y = frame.to_world(np.percentile(frame.to_base(flat), _ENDS, axis=0).mean(axis=0)).tolist()
    return Pose(x, y, frame.heading)


def _toward_the_head(points: Array) -> Pose:
    """The chest and the head lie higher than the legs."""
    body = _along_the_body(points)
    is_ahead = body.to_base(points[:, :2])[:, 0] > 0
    ahead, behind = (np.percentile(points[half, 2], 80) for half in (is_ahead, ~is_ahead))
    return body if ahead >= behind else body._replace(heading=body.heading + math.pi)
