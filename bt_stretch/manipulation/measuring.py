"""Measuring a small thing in a depth picture. It needs no detector."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from bt_stretch.manipulation.paths import Mask
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import OPENING_PER_UNIT, Array, Pose

# Lengths are in metres.
ROUND_WITHIN = 0.03  # between its length and its width

# How far the map may be wrong about a thing.
_OFF_ASIDE, _OFF_BELOW, _OFF_ABOVE, _SURFACE_OFF_ABOVE = 0.1, 0.1, 0.08, 0.035
_LAYER, _SURFACE_NOISE = 0.01, 0.012  # heights are counted in layers, to find the surface
_LEAST_ABOVE, _MOST_ABOVE, _ABOVE_IN_SPREADS = 0.008, 0.018, 5.0  # from which a point is of the thing, and not of that
_CELL = 0.015
_TALLER_BY = 0.05  # than the thing: a wall or a cupboard that it stands against
_EDGE = 0.04  # a lump this near the rim of the search may be cut off
_LEAST_HEIGHT_SHARE = 0.4  # of the height that was expected
_FOLLOWED_FROM = 0.6  # the share of a low thing's height above which the gripper's camera looks for it
_LOST_AT_EDGES = 0.008  # of a width, since depth is missing along an outline
_LEAST_DEPTH = 0.06  # assumed of a thing whose far side is hidden, unless it is narrower than that
_SEEN_FROM_ABOVE = 0.45  # the slope of a line of sight that shows all of a top
_FEWEST_POINTS, _FEWEST_ON_SURFACE, _FEWEST_IN_LUMP = 20, 10, 8
_FINGER_INSIDE, _FINGER_OUTSIDE, _FINGER_REACH, _PALM = 0.012, 0.03, 0.035, -0.1  # from the grasp centre and the gap
_ENDS = (1, 99)  # percentiles
_ANGLES = np.radians(np.arange(0, 90, 5))


@dataclass(frozen=True)
class Measured(Thing):
    """With the least rectangle around it, as seen from above."""

    length: float = 0.0
    width: float = 0.0
    axis: float = 0.0  # the heading of its length, in the map
    rgb: tuple[float, ...] | None = None  # as the camera saw it

    @property
    def is_round(self) -> bool:
        """Or square: no way is much narrower than another."""
        return self.length - self.width < ROUND_WITHIN

    def across(self, heading: float) -> float:
        """Its width to fingers that come along this heading."""
        angle = heading - self.axis
        outline = self.length * abs(math.sin(angle)) + self.width * abs(math.cos(angle))
        return self.length if self.is_round else min(outline, math.hypot(self.length, self.width))


def as_measured(thing: Thing) -> Measured:
    """By its box, unless it has been measured."""
    if isinstance(thing, Measured):
        return thing
    depth, width, _ = thing.size
    axis = math.pi / 2 if width > depth else 0.0
    return Measured(**vars(thing), length=max(depth, width), width=min(depth, width), axis=axis)


def measure(view: View, thing: Thing) -> Measured | None:
    """The lump of depth points that stands nearest to where the thing is thought to be."""
    radius = _radius_for(thing)
    points = _points_around(view, thing, radius)
    if len(points) < _FEWEST_POINTS:
        return None
    support, noise = _support(points, thing)
    lumps = _lumps(points[points[:, 2] > support + noise], thing, radius)
    boxed = [_boxed(thing, lump, support, view) for lump in lumps]
    tall_enough = [lump for lump in boxed if lump.size[2] > _LEAST_HEIGHT_SHARE * thing.size[2]]
    whole = [lump for lump in tall_enough if _shift(lump, thing) < radius - _EDGE]
    return min(whole, key=lambda lump: _shift(lump, thing), default=None)


def follow(view: View, thing: Measured, heading: float) -> Measured | None:
    """Where it is now, by the gripper's camera, which comes along this heading and may see only its near side."""
    radius = _radius_for(thing)
    points = _points_around(view, thing, radius)
    lowest = thing.bottom + min(_MOST_ABOVE, thing.size[2] * _FOLLOWED_FROM)
    ahead = Pose(thing.x, thing.y, heading)
    places = []
    for lump in _lumps(points[points[:, 2] > lowest], thing, radius):
        (near, right), (_, left) = np.percentile(ahead.to_base(lump[:, :2]), _ENDS, axis=0)
        depth = (left - right) if thing.is_round else thing.across(heading + math.pi / 2)
        places.append(np.array([near + min(depth, thing.length) / 2, (left + right) / 2]))
    nearest = min(places, key=lambda place: float(np.hypot(*place)), default=None)
    if nearest is None or np.hypot(*nearest) > radius - _EDGE:
        return None
    x, y = ahead.to_world(nearest).tolist()
    return replace(thing, x=x, y=y)


def _radius_for(thing: Thing) -> float:
    return max(thing.size[:2]) / 2 + _OFF_ASIDE


def _points_around(view: View, thing: Thing, radius: float) -> Array:
    points = view.everything[0]
    near = np.hypot(points[:, 0] - thing.x, points[:, 1] - thing.y) < radius
    level = (points[:, 2] > thing.bottom - _OFF_BELOW) & (points[:, 2] < thing.top + _OFF_ABOVE)
    points = points[near & level]
    return points.compress(~_on_gripper(points, view), axis=0)


def _support(points: Array, thing: Thing) -> tuple[float, float]:
    """The height of what it stands on, which is the layer with the most points, and how far its noise reaches."""
    layers = np.arange(thing.bottom - _OFF_BELOW, thing.bottom + _SURFACE_OFF_ABOVE, _LAYER)
    counts, edges = np.histogram(points[:, 2], layers)
    heights = points[np.abs(points[:, 2] - edges[counts.argmax()] - _LAYER / 2) < _SURFACE_NOISE, 2]
    if len(heights) < _FEWEST_ON_SURFACE:
        return thing.bottom, _MOST_ABOVE
    level = float(np.median(heights))
    spread = float(np.median(np.abs(heights - level)))
    return level, min(max(_ABOVE_IN_SPREADS * spread, _LEAST_ABOVE), _MOST_ABOVE)


def _lumps(points: Array, thing: Thing, radius: float) -> list[Array]:
    """The points that hang together as seen from above, less whatever is much taller than the thing."""
    cells = tuple(((points[:, :2] - (thing.x, thing.y) + radius) / _CELL).astype(int).T)
    filled = np.zeros((int(2 * radius / _CELL) + 2,) * 2, bool)
    filled[cells] = True
    taller = np.zeros_like(filled)
    taller[tuple(axis[points[:, 2] > thing.top + _TALLER_BY] for axis in cells)] = True
    filled &= ~ndimage.binary_dilation(taller)
    numbers = ndimage.label(filled, np.ones((3, 3)))[0][cells]  # 0 for the points that were left out
    large_enough = np.flatnonzero(np.bincount(numbers, minlength=1) >= _FEWEST_IN_LUMP)
    return [points[numbers == number] for number in large_enough if number]


def _shift(one: Thing, other: Thing) -> float:
    return float(np.hypot(one.x - other.x, one.y - other.y))


def _boxed(thing: Thing, points: Array, support: float, view: View) -> Measured:
    top = float(np.percentile(points[:, 2], _ENDS[1]))
    outline = points[:, :2]
    slope_of_sight = (view.frame.pose[2, 3] - top) / view.pose.distance_to(thing.x, thing.y)
    if slope_of_sight < _SEEN_FROM_ABOVE:
        outline = _with_far_side(outline, view.pose.bearing_to(thing.x, thing.y))
    frame, low, high = _least_rectangle(outline)
    x, y = frame.to_world((low + high) / 2).round(3).tolist()
    along, across = (high - low + _LOST_AT_EDGES).round(3).tolist()
    length, width, height = max(along, across), min(along, across), top - support
    axis = float(frame.heading) + (math.pi / 2 if across > along else 0.0)
    return replace(
        as_measured(thing),
        x=x,
        y=y,
        z=round(support + height / 2, 3),
        size=(length, length, round(height, 3)),
        length=length,
        width=width,
        axis=round(axis, 3),
        rgb=_colour_at(points, view),
    )


def _colour_at(points: Array, view: View) -> tuple[float, ...] | None:
    _, rows, columns, _ = view.frame.project(points)
    return tuple(np.median(view.frame.rgb[rows, columns], axis=0).tolist()) if len(rows) else None


def _least_rectangle(outline: Array) -> tuple[Pose, Array, Array]:
    """The turned frame in which the box round the outline is smallest, and two opposite corners of that box."""
    frames = [Pose(heading=angle) for angle in _ANGLES]
    corners = [np.percentile(frame.to_base(outline), _ENDS, axis=0) for frame in frames]
    best = int(np.argmin([np.prod(high - low) for low, high in corners]))
    low, high = corners[best]
    return frames[best], low, high


def _with_far_side(outline: Array, bearing: float) -> Array:
    """It is taken to be the near side's mirror image."""
    sight = Pose(heading=bearing)
    seen = sight.to_base(outline)
    low, high = np.percentile(seen, _ENDS, axis=0)
    depth = max(high[0] - low[0], min(high[1] - low[1], _LEAST_DEPTH))
    middle = np.array([low[0] + depth / 2, (low[1] + high[1]) / 2])
    return sight.to_world(np.vstack([seen, 2 * middle - seen]))


def _on_gripper(points: Array, view: View) -> Mask:
    grasp = view.grasp_in_map()
    x, y, z = ((points - grasp[:3, 3]) @ grasp[:3, :3]).T
    half = max(view.joints.gripper, 0.0) * OPENING_PER_UNIT / 2
    fingers = (np.abs(y) > half - _FINGER_INSIDE) & (np.abs(y) < half + _FINGER_OUTSIDE)
    mine: Mask = (x < _FINGER_REACH) & (np.abs(z) < _FINGER_REACH) & (fingers | (x < _PALM))
    return mine
