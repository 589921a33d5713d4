"""One frame, made ready for mapping."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.memory.cloud import Cloud
from bt_stretch.robot.kinematics import Array, Joints, Pose, grasp_pose, on_robot
from bt_stretch.robot.link import Frame

NEAREST = 0.05
DEPTH_ERROR, DEPTH_ERROR_GROWTH = 0.02, 0.005  # metres; and more for each m² of depth. Raise them for a worse camera
BLOCKS_ACROSS = 120  # the picture's short side
LEAST_DEPTH_SHARE = 0.02  # of a picture that is of any use
HALF_SIGHT = 2.5  # metres. A view says little of what is more than twice as far
GRIPPER_REACH = 0.55  # metres from the base with the arm in; nothing further off is the robot
Samples = tuple[Array, Array, NDArray[np.intp], NDArray[np.intp]]


def depth_error(depth: NDArray[Any]) -> NDArray[Any]:
    """How far a reading at this depth may be off: stereo error grows with its square."""
    error: NDArray[Any] = DEPTH_ERROR + DEPTH_ERROR_GROWTH * depth**2
    return error


class View:
    def __init__(self, frame: Frame, pose: Pose, joints: Joints, holding: bool, arm_error: Array | float = 0.0) -> None:
        self.arm_error = arm_error  # from the nominal grasp centre to the calibrated one, in the base frame
        self.frame, self.pose, self.joints, self._holding = frame, pose, joints, holding

    def __repr__(self) -> str:
        return "a picture"

    @cached_property
    def block(self) -> int:
        """Pixels along the side of a block. Not in __init__: a frame from the wire is decoded on first use."""
        return max(1, round(min(self.frame.depth.shape) / BLOCKS_ACROSS))

    @cached_property
    def _blocks(self) -> NDArray[np.float32]:
        size = self.block
        rows, columns = (length // size * size for length in self.frame.depth.shape)
        blocks = np.stack([self.frame.depth[r:rows:size, c:columns:size] for r in range(size) for c in range(size)])
        blocks[~((blocks > NEAREST) & (blocks < np.inf))] = 0.0
        return blocks

    @cached_property
    def block_depth(self) -> NDArray[np.float32]:
        """Each block's mean, against noise; 0 if it is mostly holes or lies across an edge."""
        count = (self._blocks > 0).sum(axis=0, dtype=np.float32)
        depth = self._blocks.sum(axis=0) / np.maximum(count, 1)
        sound = (count > len(self._blocks) / 2) & (self._blocks.max(axis=0) - depth < depth_error(depth))
        return np.where(sound & self._posed, depth, np.float32(0))

    @property
    def _posed(self) -> bool:
        return bool(np.isfinite(self.frame.pose).all())

    @property
    def problem(self) -> str | None:
        """Why nothing can be learnt from it."""
        if not self._posed:
            return "came without its pose"
        return "has next to no depth" if np.mean(self.block_depth > 0) < LEAST_DEPTH_SHARE else None

    @cached_property
    def _nearest(self) -> NDArray[np.float32]:
        """The least depth around each block, so that the rim of an object does not count as seen through."""
        nearest = np.pad(self._blocks.min(axis=0), 1, mode="edge")
        nearest = np.minimum(np.minimum(nearest[:-2], nearest[1:-1]), nearest[2:])
        nearest = np.minimum(np.minimum(nearest[:, :-2], nearest[:, 1:-1]), nearest[:, 2:])
        return np.pad(nearest, (0, 1), mode="edge")

    @cached_property
    def everything(self) -> Samples:
        """World points, one for each block, with their depths, rows and columns."""
        rows, columns = np.nonzero(self.block_depth)
        depths = self.block_depth[rows, columns].astype(float)
        rows, columns, middle = rows * self.block, columns * self.block, (self.block - 1) / 2
        return self.frame.unproject(rows + middle, columns + middle, depths), depths, rows, columns

    @cached_property
    def surface(self) -> Samples:
        """`everything` but the robot and what it holds."""
        points, depths, rows, columns = self.everything
        keep = np.ones(len(points), bool)
        reach = GRIPPER_REACH + self.joints.arm
        near = np.flatnonzero(
            (np.abs(points[:, 0] - self.pose.x) < reach) & (np.abs(points[:, 1] - self.pose.y) < reach)
        )
        local = np.column_stack([self.pose.to_base(points[near, :2]), points[near, 2]])
        keep[near] = ~on_robot(local, self.joints, self._holding)
        return points[keep], depths[keep], rows[keep], columns[keep]

    @cached_property
    def heights(self) -> Array:
        """Of each block, smoothed over the gaps in depth. A wide gap is not a number."""
        points, _, rows, columns = self.everything
        sums = np.zeros((2, *self.block_depth.shape))
        sums[:, rows // self.block, columns // self.block] = points[:, 2], np.ones(len(points))
        heights, known = ndimage.uniform_filter(sums, (1, 3, 3))
        return np.asarray(heights / np.where(known > 0.01, known, np.nan))

    def grasp_in_map(self) -> Array:
        """The pose of the calibrated grasp centre, as a matrix."""
        in_base = grasp_pose(self.joints)
        in_base[:3, 3] += self.arm_error
        return self.pose.matrix() @ in_base

    def within(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which surface points a mask covers, by both corners of their block, so that none is background."""
        _, _, rows, columns = self.surface
        first = rows * mask.shape[1] + columns
        inside: NDArray[np.bool_] = mask.take(first) & mask.take(first + (self.block - 1) * (mask.shape[1] + 1))
        return inside

    def near(self, cloud: Cloud) -> NDArray[np.intp]:
        """The points that may be in view, so that a look costs the same in a large map as in a small one."""
        camera, forward = self.frame.pose[:2, 3], self.frame.pose[:2, 2]
        if not self._posed:
            return np.empty(0, np.intp)
        x, y = camera + forward * (HALF_SIGHT - GRIPPER_REACH) / max(float(np.hypot(*forward)), 1e-6)
        return cloud.within(x, y, HALF_SIGHT)

    def gone_from(self, cloud: Cloud) -> NDArray[np.intp]:
        near = self.near(cloud)
        return near[self.seen_through(cloud.points[near])]

    def confirms(self, points: Array) -> NDArray[np.intp]:
        """Which of the points are measured to be still there."""
        indices, rows, columns, depths = self.frame.project(points)
        there: NDArray[np.intp] = indices[np.abs(self.frame.depth[rows, columns] - depths) < depth_error(depths)]
        return there

    def sees_past(self, points: Array) -> NDArray[np.intp]:
        """Which of the points have nothing at them or before them. Less wary of edges than `seen_through`."""
        indices, rows, columns, depths = self.frame.project(points)
        past: NDArray[np.intp] = indices[self.frame.depth[rows, columns] > depths]
        return past

    def seen_through(self, points: Array) -> NDArray[np.intp]:
        """Which of the points cannot be there any more."""
        indices, rows, columns, depths = self.frame.project(points)
        behind = self._nearest[rows // self.block, columns // self.block] - depths
        gone: NDArray[np.intp] = indices[behind > depth_error(depths)]
        return gone
