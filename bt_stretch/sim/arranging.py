"""Where a thing goes when a world says only what it is on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.world import Item

STEP = 0.02  # metres between the spots that are tried
GAPS = (0.12, 0.0)  # metres to its neighbours: room for the gripper's fingers, or failing that none


def free_spot(item: Item, support: Item, others: Iterable[Item]) -> Pose | None:
    """The middle of the support, or else the first spot with room on it, going outwards along its length."""
    neighbours = [other for other in others if other.name != support.name and _level_with(item, other)]
    middle = Pose(support.pose.x, support.pose.y, item.pose.heading)
    if not any(other.overlaps(replace(item, pose=middle)) for other in neighbours):
        return middle
    half = np.ptp(support.pose.to_base(item.corners), axis=0) / 2
    spots = _spots_within(np.array(support.size[:2]) / 2 - half)
    room = np.full(len(spots), np.inf)
    for part in support.parts:
        rise = support.bottom + part.at[2] - item.bottom
        if rise + part.half[2] > 1e-6 and rise - part.half[2] < item.size[2]:  # a back, an arm or a rim
            spots_apart = _apart(spots, half, np.array(part.at[:2]), np.array(part.half[:2]))
            room[spots_apart < 0] = -np.inf
    for other in neighbours:
        corners = support.pose.to_base(other.corners)
        room = np.minimum(room, _apart(spots, half, corners.mean(axis=0), np.ptp(corners, axis=0) / 2))
    for gap in GAPS:
        for x, y in support.pose.to_world(spots[room >= gap]).tolist():
            return Pose(x, y, item.pose.heading)
    return None


def _level_with(item: Item, other: Item) -> bool:
    return other.bottom < item.bottom + item.size[2] and item.bottom < other.bottom + other.size[2]


def _spots_within(reach: Array) -> Array:
    """In the support's frame. Those on its long centre line come first, so that no thing hides another."""
    xs, ys = (np.arange(-steps, steps + 1) * STEP for steps in np.floor(reach / STEP))
    spots = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    across, along = np.argsort(reach)
    return spots[np.lexsort((np.abs(spots[:, along]), np.abs(spots[:, across])))]


def _apart(spots: Array, half: Array, other_at: Array, other_half: Array) -> Array:
    """The gap between a rectangle at each spot and another; negative where they overlap."""
    gaps: Array = (np.abs(spots - other_at) - half - other_half).max(axis=1)
    return gaps
