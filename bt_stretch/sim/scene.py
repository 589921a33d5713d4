"""Solid shapes and meshes, and what the Stretch's cameras and lidar would measure of them."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import LIDAR_AT, Array, CameraName, Pose
from bt_stretch.robot.link import Frame, Segments
from bt_stretch.sim.drawing import Posed
from bt_stretch.sim.raycast import cast_grid, cast_rays

CAMERAS: dict[CameraName, tuple[int, int, float]] = {"head": (640, 480, 608.0), "gripper": (480, 640, 431.0)}
LIDAR_RAYS, LIDAR_RANGE = 720, 12.0

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_EDGES = np.array([(a, b) for a in range(8) for b in range(a) if (a ^ b).bit_count() == 1])
_NEAR = 0.02
_ANGLES = np.linspace(0, 2 * np.pi, LIDAR_RAYS, endpoint=False)
_BEAMS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros(LIDAR_RAYS)], axis=1)


@dataclass(frozen=True, eq=False)
class Scene:
    """One row for each shape."""

    shapes: NDArray[np.int32]  # 0 for a box, 1 for a sphere, 2 for a cylinder
    sizes: Array  # half extents
    positions: Array
    rotations: Array
    colours: Array  # 0 to 255
    owners: NDArray[np.int16]  # into `labels`; -1 for what no detector names
    labels: tuple[str, ...]
    meshes: Posed | None = None
    solid: NDArray[np.bool_] | bool = True  # false for detail that only the cameras see

    def photograph(self, camera: CameraName, pose: Array, scale: float, focal_scale: float = 1.0) -> Frame:
        rows, columns, focal = CAMERAS[camera]
        return self.render(pose, round(rows * scale), round(columns * scale), focal * scale * focal_scale)

    def render(self, pose: Array, rows: int, columns: int, focal: float) -> Frame:
        cx, cy = (columns - 1) / 2, (rows - 1) / 2
        origins, rotations = self._seen_from(pose)
        windows = self._windows(origins, rotations, rows, columns, focal)
        ys, xs = (np.arange(rows) - cy) / focal, (np.arange(columns) - cx) / focal
        depth, index, facing = cast_grid(self.shapes, self.sizes, origins, rotations, windows, ys, xs)
        depth[index < 0] = 0.0
        shade = (np.minimum(facing, 1.0) * 15).astype(np.int32)
        rgb = self._palette.take((index + 1) * 16 + shade, axis=0)
        segments = Segments(np.append(self.owners, np.int16(-1)).take(index), self.labels)
        frame = Frame(rgb, depth, np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]]), pose, segments)
        if self.meshes:
            self.meshes.draw_over(frame)
        return frame

    def scan(self, pose: Pose, noise: Array | float = 0.0) -> Array:
        """Lidar returns in the base frame. `noise` is added to each range."""
        lidar = pose.matrix()
        lidar[:, 3] = lidar @ (*LIDAR_AT, 1.0)
        origins, rotations = self._seen_from(lidar)
        level = np.abs(self.positions[:, 2] - LIDAR_AT[2]) <= (np.abs(self.rotations[:, 2]) * self.sizes).sum(axis=1)
        level &= self.solid
        ranges = cast_rays(self.shapes[level], self.sizes[level], origins[level], rotations[level], _BEAMS)
        if self.meshes:
            self.meshes.shorten(ranges, lidar, _BEAMS)
        ranges += noise
        hit = ranges < LIDAR_RANGE
        points: Array = _BEAMS[hit, :2] * ranges[hit, None] + LIDAR_AT[:2]
        return points

    @cached_property
    def _palette(self) -> NDArray[np.uint8]:
        """Sixteen shades of each shape's colour, after those of the background."""
        colours = np.vstack([(255 / 0.6,) * 3, self.colours])
        return np.array((colours[:, None] * np.linspace(0.6, 1.0, 16)[:, None]).clip(0, 255).reshape(-1, 3), np.uint8)

    def _seen_from(self, pose: Array) -> tuple[Array, Array]:
        """The sensor's origin and axes in the frame of each shape."""
        inverse = self.rotations.transpose(0, 2, 1)
        origins = np.einsum("nij,nj->ni", inverse, pose[:3, 3] - self.positions)
        return np.ascontiguousarray(origins), np.ascontiguousarray(inverse @ pose[:3, :3])

    def _windows(self, origins: Array, rotations: Array, rows: int, columns: int, focal: float) -> NDArray[np.int32]:
        """The rows and columns that each shape's bounding box covers, cut at the near plane."""
        corners = (_CORNERS * self.sizes[:, None] - origins[:, None]) @ rotations
        start, end = corners[:, _EDGES[:, 0]], corners[:, _EDGES[:, 1]]
        crosses = (start[..., 2] > _NEAR) != (end[..., 2] > _NEAR)
        share = (_NEAR - start[..., 2]) / np.where(crosses, end[..., 2] - start[..., 2], 1.0)
        points = np.concatenate([corners, start + share[..., None] * (end - start)], axis=1)
        valid = np.concatenate([corners[..., 2] > _NEAR, crosses], axis=1)[..., None]
        size = np.array([rows, columns])
        pixels = points[..., 1::-1] / np.maximum(points[..., 2:], _NEAR) * focal + (size - 1) / 2
        low = np.floor(np.where(valid, pixels, np.inf).min(axis=1)).clip(0, size)
        high = np.ceil(np.where(valid, pixels, -np.inf).max(axis=1) + 1).clip(0, size)
        return np.stack([low[:, 0], high[:, 0], low[:, 1], high[:, 1]], axis=1).astype(np.int32)
