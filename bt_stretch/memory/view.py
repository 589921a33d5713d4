"""One frame, made ready for mapping."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import Array, Joints, Pose, on_robot
from bt_stretch.robot.link import Frame


def depth_error(depth: NDArray[Any]) -> NDArray[Any]:
    """How far a reading at this depth may be off: stereo error grows with its square."""
    error: NDArray[Any] = 0.02 + 0.005 * depth**2
    return error


class View:
    def __init__(self, frame: Frame, pose: Pose, joints: Joints, holding: bool) -> None:
        self.frame, self.pose = frame, pose
        self._joints, self._holding = joints, holding

    @cached_property
    def block(self) -> int:
        """Pixels along the side of a block. Not in __init__: a frame from the wire is decoded on first use."""
        return max(1, round(min(self.frame.depth.shape) / 120))

    @cached_property
    def _blocks(self) -> NDArray[np.float32]:
        size = self.block
        rows, columns = (length // size * size for length in self.frame.depth.shape)
        return np.stack([self.frame.depth[r:rows:size, c:columns:size] for r in range(size) for c in range(size)])

    @cached_property
    def _nearest(self) -> NDArray[np.float32]:
        """The least depth around each block, so that the rim of an object does not count as seen through."""
        nearest = np.pad(self._blocks.min(axis=0), 1, mode="edge")
        nearest = np.minimum(np.minimum(nearest[:-2], nearest[1:-1]), nearest[2:])
        nearest = np.minimum(np.minimum(nearest[:, :-2], nearest[:, 1:-1]), nearest[:, 2:])
        return np.pad(nearest, (0, 1), mode="edge")

    @cached_property
    def surface(self) -> tuple[Array, Array, NDArray[np.intp], NDArray[np.intp]]:
        """World points with their depths, rows and columns. Blocks of pixels are averaged against noise."""
        depth, least = self._blocks.mean(axis=0), self._blocks.min(axis=0)
        rows, columns = np.nonzero((least > 0.1) & (depth - least < depth_error(depth)))  # not across an edge
        depths = depth[rows, columns].astype(float)
        rows, columns, middle = rows * self.block, columns * self.block, (self.block - 1) / 2
        points = self.frame.unproject(rows + middle, columns + middle, depths)
        keep = np.ones(len(points), bool)
        reach = 0.55 + self._joints.arm
        near = np.flatnonzero(
            (np.abs(points[:, 0] - self.pose.x) < reach) & (np.abs(points[:, 1] - self.pose.y) < reach)
        )
        local = np.column_stack([self.pose.to_base(points[near, :2]), points[near, 2]])
        keep[near] = ~on_robot(local, self._joints, self._holding)
        return points[keep], depths[keep], rows[keep], columns[keep]

    def seen_through(self, points: Array) -> NDArray[np.intp]:
        """Which of the points cannot be there any more."""
        indices, rows, columns, depths = self.frame.project(points)
        behind = self._nearest[rows // self.block, columns // self.block] - depths
        gone: NDArray[np.intp] = indices[behind > depth_error(depths)]
        return gone
