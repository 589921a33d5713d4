"""Measuring a small thing in a depth picture, and choosing how to take hold of it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bt_stretch.manipulation.reaching import Reach, is_clear
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import GRIPPER_OPEN, OPENING_PER_UNIT, Array, Joints, Pose, grasp_pose

PITCHES = (-0.2, -0.6, -1.0)  # the most level first, which keeps a cup upright
FLOOR_PITCHES = (-1.0, -0.6)

# Lengths are in metres.
SLACKS = (0.06, 0.02)  # between the thing and both fingers; the second is for tight places
WIDEST = GRIPPER_OPEN * OPENING_PER_UNIT - 0.03
LOWEST_GRIP, BELOW_TOP = 0.04, 0.07  # where the fingers take hold: above the surface, and below the thing's top
LOWEST_LEVEL_GRIP = 0.15  # above the floor; a level gripper cannot come lower
OWN_POINTS = 0.035  # around a thing's box, the map's points are taken for the thing itself

# How far the map may be wrong about a thing.
_OFF_ASIDE, _OFF_BELOW, _OFF_ABOVE, _SURFACE_OFF_ABOVE = 0.1, 0.1, 0.08, 0.035
_LAYER, _SURFACE_NOISE, _ABOVE_SURFACE = 0.01, 0.012, 0.018  # heights are counted in layers, to find the surface
_CELL = 0.015
_TALLER_BY = 0.05  # than the thing: a wall or a cupboard that it stands against
_EDGE = 0.04  # a lump this near the rim of the search may be cut off
_LEAST_HEIGHT_SHARE = 0.4  # of the height that was expected
_LEAST_DEPTH = 0.06  # assumed of a thing whose far side is hidden, unless it is narrower than that
_FEWEST_POINTS, _FEWEST_ON_SURFACE, _FEWEST_IN_LUMP = 20, 10, 8
_FINGER_INSIDE, _FINGER_OUTSIDE, _FINGER_REACH, _PALM = 0.012, 0.03, 0.035, -0.1  # from the grasp centre and the gap


def measure(view: View, thing: Thing) -> Thing | None:
    """The lump of depth points that stands nearest to where the thing is thought to be. It needs no detector."""
    radius = max(thing.size[:2]) / 2 + _OFF_ASIDE
    points = _points_around(view, thing, radius)
    if len(points) < _FEWEST_POINTS:
        return None
    support = _support_height(points, thing)
    lumps = _lumps(points[points[:, 2] > support + _ABOVE_SURFACE], thing, radius)
    return _nearest_alike([_boxed(thing, lump, support, view) for lump in lumps], thing, radius)


def reaches_for(thing: Thing) -> list[Reach]:
    point = np.array([thing.x, thing.y, max(thing.bottom + LOWEST_GRIP, thing.top - BELOW_TOP)])
    openings = [min((max(thing.size[:2]) + slack) / OPENING_PER_UNIT, GRIPPER_OPEN) for slack in SLACKS]
    pitches = PITCHES if thing.bottom > LOWEST_LEVEL_GRIP else FLOOR_PITCHES
    return [Reach(point, pitch, thing.bottom, opening) for opening in openings for pitch in pitches]


def choose_grasp(base: Pose, now: Joints, thing: Thing, obstacles: Array, spare: float = 0.0) -> Reach | None:
    others = obstacles[(np.abs(obstacles - thing.centre) > np.array(thing.size) / 2 + OWN_POINTS).any(axis=1)]
    return next((reach for reach in reaches_for(thing) if is_clear(base, now, reach, others, spare)), None)


def _points_around(view: View, thing: Thing, radius: float) -> Array:
    points = view.everything[0]
    near = np.hypot(points[:, 0] - thing.x, points[:, 1] - thing.y) < radius
    level = (points[:, 2] > thing.bottom - _OFF_BELOW) & (points[:, 2] < thing.top + _OFF_ABOVE)
    points = points[near & level]
    return points.compress(~_on_gripper(points, view), axis=0)


def _support_height(points: Array, thing: Thing) -> float:
    """Of the surface that it stands on, which is the layer with the most points."""
    layers = np.arange(thing.bottom - _OFF_BELOW, thing.bottom + _SURFACE_OFF_ABOVE, _LAYER)
    counts, edges = np.histogram(points[:, 2], layers)
    on_surface = np.abs(points[:, 2] - edges[counts.argmax()] - _LAYER / 2) < _SURFACE_NOISE
    if np.count_nonzero(on_surface) < _FEWEST_ON_SURFACE:
        return thing.bottom
    return float(np.median(points[on_surface, 2]))


def _lumps(points: Array, thing: Thing, radius: float) -> list[Array]:
    """The points that hang together as seen from above, less whatever is much taller than the thing."""
    cells = tuple(((points[:, :2] - (thing.x, thing.y) + radius) / _CELL).astype(int).T)
    filled = np.zeros((int(2 * radius / _CELL) + 2,) * 2, bool)
    filled[cells] = True
    taller = np.zeros_like(filled)
    taller[tuple(axis[points[:, 2] > thing.top + _TALLER_BY] for axis in cells)] = True
    filled &= ~ndimage.binary_dilation(taller)
    numbers = ndimage.label(filled, np.ones((3, 3)))[0][cells]  # 0 for the points that were left out
    large_enough = np.flatnonzero(np.bincount(numbers) >= _FEWEST_IN_LUMP)
    return [points[numbers == number] for number in large_enough if number]


def _nearest_alike(lumps: list[Thing], thing: Thing, radius: float) -> Thing | None:
    tall_enough = [lump for lump in lumps if lump.size[2] > _LEAST_HEIGHT_SHARE * thing.size[2]]
    whole = [lump for lump in tall_enough if _shift(lump, thing) < radius - _EDGE]
    return min(whole, key=lambda lump: _shift(lump, thing), default=None)


def _shift(one: Thing, other: Thing) -> float:
    return float(np.hypot(one.x - other.x, one.y - other.y))


def _boxed(thing: Thing, points: Array, support: float, view: View) -> Thing:
    """The box is measured along and across the line of sight. The far side of a tall thing is hidden."""
    camera = view.frame.pose[:2, 3]
    sight = Pose(camera[0], camera[1], view.pose.bearing_to(thing.x, thing.y))
    low, high = np.percentile(sight.to_base(points[:, :2]), (1, 99), axis=0)
    width = high[1] - low[1]
    depth = max(high[0] - low[0], min(width, _LEAST_DEPTH))
    x, y = sight.to_world(np.array([low[0] + depth / 2, low[1] + width / 2])).round(3).tolist()
    height = float(np.percentile(points[:, 2], 99)) - support
    size = (round(float(max(width, depth)), 3),) * 2 + (round(height, 3),)
    return replace(thing, x=x, y=y, z=round(support + height / 2, 3), size=size)


def _on_gripper(points: Array, view: View) -> np.typing.NDArray[np.bool_]:
    in_base = grasp_pose(view.joints)
    in_base[:3, 3] += view.arm_error
    grasp = view.pose.matrix() @ in_base
    x, y, z = ((points - grasp[:3, 3]) @ grasp[:3, :3]).T
    half = max(view.joints.gripper, 0.0) * OPENING_PER_UNIT / 2
    fingers = (np.abs(y) > half - _FINGER_INSIDE) & (np.abs(y) < half + _FINGER_OUTSIDE)
    mine: np.typing.NDArray[np.bool_] = (x < _FINGER_REACH) & (np.abs(z) < _FINGER_REACH) & (fingers | (x < _PALM))
    return mine
