"""Whether someone stands, sits or lies, by their points, and where they can take a thing."""

import math
from typing import Literal, NamedTuple

import numpy as np

from bt_stretch.memory.scan_map import is_near
from bt_stretch.robot.kinematics import Array, Pose, wrap

Posture = Literal["standing", "seated", "lying"]

# Lengths are in metres.
STANDS_FROM = 1.42  # the top of the head. Someone shorter is served as if they sat
LIES_WITHIN, LIES_UNDER = 0.3, 1.05  # of their top, for most of their points; that top
BODY_RADIUS, HEAD = 0.2, 0.25  # around the axis of someone upright; below their top
STANDING_HEIGHT, SEATED_BELOW_TOP, LOWEST_SEATED, ABOVE_LYING = 1.05, 0.38, 0.6, 0.22  # of the offer
BEFORE_CHEST = (0.4, 0.5)
LAP_BELOW_TOP, LAP_WITHIN, LAP_FROM_AXIS, UNDER = 0.73, 0.07, (0.18, 0.48), 0.06
CHEST_WITHIN = 0.05  # of the top of someone who lies; their legs are lower
LEGS_WITHIN, CHEST_TO_FEET = 0.12, 1.1
BESIDE_WAIST, HEAD_TO_WAIST, CHEST_TO_WAIST = (0.25, 0.35, 0.44), 0.72, (0.2, 0.42)  # their face stays clear
SEEN_WITHIN = math.radians(70)
IN_FRONT = np.radians(np.arange(-60, 61, 15))
ALL_ROUND = np.radians(np.arange(0, 360, 15))
_ENDS = (2, 98)  # percentiles
_BED_SHARE = 30  # percent of their points, that may be of what they lie on
_FEWEST_POINTS, _STRAYS = 8, 2


class Offers(NamedTuple):
    """Places for the grasp centre, within easy reach of their shoulders and clear of their body."""

    points: Array
    may_be_behind: bool = False  # since the robot has not seen which way they face
    front: Pose | None = None  # of someone who sits
    headward: Pose | None = None  # from the waist of someone who lies

    def allows(self, base: Pose) -> bool:
        """From behind, the robot would startle them, and could not see their hands."""
        return self.front is None or abs(wrap(self.front.bearing_to(base.x, base.y) - self.front.heading)) < SEEN_WITHIN

    def shows_their_arm(self, base: Pose) -> bool:
        """From toward their feet, the gripper would hide it."""
        return self.headward is None or bool(self.headward.to_base(np.array(base[:2]))[0] > 0)


def posture_in(body: Array, around: Array) -> Posture:
    """`around` is the map, which has the parts of them that the detector has left out."""
    if len(body) < _FEWEST_POINTS:
        return "standing"
    bottom, top = np.percentile(body[:, 2], (_BED_SHARE, _ENDS[1]))
    if top - bottom < LIES_WITHIN and top < LIES_UNDER:
        return "lying"
    return "standing" if _axis_and_top(body, around)[1] > STANDS_FROM else "seated"


def _axis_and_top(body: Array, around: Array) -> tuple[Array, float]:
    """Of someone upright."""
    top = float(np.percentile(body[:, 2], _ENDS[1]))
    axis = np.median(body[body[:, 2] > top - HEAD, :2], axis=0)
    heights = np.sort(around[np.hypot(*(around[:, :2] - axis).T) < BODY_RADIUS, 2])
    return axis, max(top, float(heights[-_STRAYS - 1])) if len(heights) > _STRAYS else top


def offers_to(body: Array, around: Array) -> Offers:
    posture = posture_in(body, around)
    if posture == "lying":
        return _beside_the_waist(body, float(np.percentile(body[:, 2], _ENDS[1])), around)
    axis, top = _axis_and_top(body, around)
    distances = np.hypot(*(around[:, :2] - axis).T)
    facing = _toward_the_lap(around[distances < LAP_FROM_AXIS[1] + UNDER], axis, top) if posture == "seated" else None
    bearings = ALL_ROUND if facing is None else facing + IN_FRONT
    ring = np.vstack([gap * np.column_stack([np.cos(bearings), np.sin(bearings)]) for gap in BEFORE_CHEST])
    height = STANDING_HEIGHT if posture == "standing" else max(top - SEATED_BELOW_TOP, LOWEST_SEATED)
    points = np.column_stack([axis + ring, np.full(len(ring), height)])
    if facing is None:
        return Offers(points, may_be_behind=posture == "seated")
    return Offers(points, front=Pose(axis[0], axis[1], facing))


def _toward_the_lap(around: Array, axis: Array, top: float) -> float | None:
    """The lap is what lies at its height with nothing over it, unlike the back of a chair."""
    rise, distances = around[:, 2] - (top - LAP_BELOW_TOP), np.hypot(*(around[:, :2] - axis).T)
    lap = around[(np.abs(rise) < LAP_WITHIN) & (distances > LAP_FROM_AXIS[0]) & (distances < LAP_FROM_AXIS[1]), :2]
    lap = lap[~is_near(lap, around[rise > LAP_WITHIN + UNDER, :2], UNDER)]
    if len(lap) < _FEWEST_POINTS:
        return None
    dx, dy = np.median(lap - axis, axis=0)
    return math.atan2(dy, dx)


def _beside_the_waist(body: Array, top: float, around: Array) -> Offers:
    flat = body[:, :2]
    dx, dy = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)[2][0]  # along the body, either way
    x, y = flat[body[:, 2] > top - CHEST_WITHIN].mean(axis=0).tolist()
    chest = Pose(x, y, math.atan2(dy, dx))
    in_line = around[(np.abs(chest.to_base(around[:, :2])) < (CHEST_TO_FEET, BODY_RADIUS)).all(axis=1)]
    level = in_line[(in_line[:, 2] > top - LEGS_WITHIN) & (in_line[:, 2] < top + UNDER), :2]
    level = level[~is_near(level, in_line[in_line[:, 2] > top + HEAD, :2], 2 * UNDER)]  # and not of a wall
    ends = np.percentile(chest.to_base(np.vstack([flat, level]))[:, 0], (0, 100))
    head, _ = sorted(ends, key=abs)  # their feet are further off
    to_waist = np.clip(HEAD_TO_WAIST - abs(head), *CHEST_TO_WAIST)
    x, y = chest.to_world(np.array([-math.copysign(to_waist, head), 0.0])).tolist()
    headward = Pose(x, y, chest.heading + (math.pi if head < 0 else 0.0))
    places = headward.to_world(np.array([(0.0, side * gap) for gap in BESIDE_WAIST for side in (-1, 1)]))
    return Offers(np.column_stack([places, np.full(len(places), top + ABOVE_LYING)]), headward=headward)
