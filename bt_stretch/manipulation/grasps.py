"""Measuring a small thing in a depth picture, and choosing how to take hold of it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bt_stretch.manipulation.reaching import Reach, is_clear
from bt_stretch.memory.objects import Thing
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import GRIPPER_OPEN, OPENING_PER_UNIT, Array, Joints, Pose, grasp_pose

PITCHES = (-0.2, -0.6, -1.0)  # the most level first, which keeps a cup upright
SLACKS = (0.06, 0.02)  # between the thing and both fingers; the second is for tight places
WIDEST = GRIPPER_OPEN * OPENING_PER_UNIT - 0.03
_CELL = 0.015


def measure(view: View, thing: Thing) -> Thing | None:
    """The lump of depth points that stands nearest to where the thing is thought to be. It needs no detector."""
    points = view.everything[0]
    radius = max(thing.size[:2]) / 2 + 0.1
    near = np.hypot(points[:, 0] - thing.x, points[:, 1] - thing.y) < radius
    points = points[near & (points[:, 2] > thing.bottom - 0.1) & (points[:, 2] < thing.top + 0.08)]
    points = points[~_on_gripper(points, view)]
    if len(points) < 20:
        return None
    counts, edges = np.histogram(points[:, 2], np.arange(thing.bottom - 0.1, thing.bottom + 0.035, 0.01))
    level = np.abs(points[:, 2] - edges[counts.argmax()] - 0.005) < 0.012
    support = float(np.median(points[level, 2])) if np.count_nonzero(level) >= 10 else thing.bottom
    points = points[points[:, 2] > support + 0.018]
    cells = tuple(((points[:, :2] - (thing.x, thing.y) + radius) / _CELL).astype(int).T)
    filled = np.zeros((int(2 * radius / _CELL) + 2,) * 2, bool)
    filled[cells] = True
    taller = np.zeros_like(filled)  # a wall or a cupboard that it stands against
    taller[tuple(axis[points[:, 2] > thing.top + 0.05] for axis in cells)] = True
    filled &= ~ndimage.binary_dilation(taller)
    lumps = ndimage.label(filled, np.ones((3, 3)))[0][cells]
    found = [_boxed(thing, points[lumps == n], support, view) for n in np.flatnonzero(np.bincount(lumps) >= 8) if n]
    alike = [lump for lump in found if lump.size[2] > 0.4 * thing.size[2] and _shift(lump, thing) < radius - 0.04]
    return min(alike, key=lambda lump: _shift(lump, thing), default=None)


def reaches_for(thing: Thing) -> list[Reach]:
    point = np.array([thing.x, thing.y, max(thing.bottom + 0.04, thing.top - 0.07)])
    openings = [min((max(thing.size[:2]) + slack) / OPENING_PER_UNIT, GRIPPER_OPEN) for slack in SLACKS]
    pitches = PITCHES if thing.bottom > 0.15 else PITCHES[:0:-1]  # a level gripper cannot come so low
    return [Reach(point, pitch, thing.bottom, opening) for opening in openings for pitch in pitches]


def choose_grasp(base: Pose, now: Joints, thing: Thing, obstacles: Array, spare: float = 0.0) -> Reach | None:
    others = obstacles[(np.abs(obstacles - thing.centre) > np.array(thing.size) / 2 + 0.035).any(axis=1)]
    return next((reach for reach in reaches_for(thing) if is_clear(base, now, reach, others, spare)), None)


def _shift(one: Thing, other: Thing) -> float:
    return float(np.hypot(one.x - other.x, one.y - other.y))


def _boxed(thing: Thing, points: Array, support: float, view: View) -> Thing:
    """The box is measured along and across the line of sight. The far side of a tall thing is hidden."""
    camera = view.frame.pose[:2, 3]
    sight = Pose(camera[0], camera[1], view.pose.bearing_to(thing.x, thing.y))
    low, high = np.percentile(sight.to_base(points[:, :2]), (1, 99), axis=0)
    width = high[1] - low[1]
    depth = max(high[0] - low[0], min(width, 0.06))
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
    fingers = (np.abs(y) > half - 0.012) & (np.abs(y) < half + 0.03)
    mine: np.typing.NDArray[np.bool_] = (x < 0.035) & (np.abs(z) < 0.035) & (fingers | (x < -0.1))
    return mine
