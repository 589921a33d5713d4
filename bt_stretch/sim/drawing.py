"""Meshes packed for the rasteriser, in clusters of neighbouring triangles that can be skipped together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import Array
from bt_stretch.robot.link import Frame
from bt_stretch.sim.mesh import Mesh, Surface
from bt_stretch.sim.raster import rasterise, shade, sweep

CLUSTER = 96  # triangles
SUN = np.array([0.36, 0.48, 0.8])


class Drawing:
    """Each mesh moves as one body, and has an owner: its number among a frame's segments, or -1."""

    def __init__(self, meshes: Sequence[Mesh], owners: Sequence[int]) -> None:
        drawn = [(body, each) for body, mesh in enumerate(meshes) for each in mesh.surfaces if len(each.corners)]
        surfaces = [_in_neighbourly_order(surface) for _, surface in drawn]
        self.corners = np.concatenate([each.corners for each in surfaces], dtype=np.float32)
        uv = [each.corners[..., :2] if each.uv is None else each.uv for each in surfaces]  # any, for a plain colour
        self.uv = np.ascontiguousarray(np.concatenate(uv, dtype=np.float32))
        ends = np.cumsum([len(each.corners) for each in surfaces])
        firsts = np.concatenate([np.arange(start, end, CLUSTER) for start, end in zip([0, *ends], ends, strict=False)])
        surface_of = np.searchsorted(ends, firsts, side="right")
        self.starts = np.append(firsts, ends[-1]).astype(np.int32)
        self.cluster_of = np.repeat(np.arange(len(firsts), dtype=np.int32), np.diff(self.starts))
        self.bodies = np.array([body for body, _ in drawn], np.int32)[surface_of]
        self.owners = np.array(owners, np.int16)[self.bodies]
        low = np.minimum.reduceat(self.corners.reshape(-1, 3), firsts * 3).astype(float)
        high = np.maximum.reduceat(self.corners.reshape(-1, 3), firsts * 3).astype(float)
        self.centres, self.halves = (low + high) / 2, (high - low) / 2
        self.radii = np.linalg.norm(self.halves, axis=1)
        self.texels, textures = _atlas(surfaces)
        self.textures = textures[surface_of]


@dataclass(frozen=True, eq=False)
class Posed:
    """A drawing, with each of its bodies somewhere."""

    drawing: Drawing
    poses: Array  # a 4 x 4 matrix for each

    def draw_over(self, frame: Frame) -> None:
        """Where the meshes are nearer than what the frame shows."""
        assert frame.segments
        drawing, focal = self.drawing, frame.intrinsics[0, 0]
        matrices, centres = self._seen_from(frame.pose)
        in_view = centres[:, 2] > -drawing.radii
        for axis, pixels in enumerate(frame.depth.shape[::-1]):
            slope = pixels / 2 / focal
            in_view &= np.abs(centres[:, axis]) - slope * centres[:, 2] < drawing.radii * np.hypot(1, slope)
        clusters = np.flatnonzero(in_view)
        clusters = clusters[np.argsort((centres[:, 2] - drawing.radii)[clusters], kind="stable")]
        nearness = np.divide(1, frame.depth, out=np.zeros_like(frame.depth), where=frame.depth > 0)
        shown = rasterise(
            drawing.corners, drawing.starts, drawing.bodies, centres, drawing.radii, clusters, matrices, focal, nearness
        )
        looks = (drawing.uv, drawing.cluster_of, drawing.bodies, drawing.owners, drawing.textures, drawing.texels)
        sun = SUN @ frame.pose[:3, :3]
        shade(
            drawing.corners, *looks, matrices, sun, focal, shown, nearness, frame.rgb, frame.depth, frame.segments.index
        )

    def shorten(self, ranges: Array, lidar: Array, beams: Array) -> None:
        drawing = self.drawing
        matrices, centres = self._seen_from(lidar)
        reach = np.einsum("ni,ni->n", np.abs(matrices[drawing.bodies, 2, :3]), drawing.halves)
        level = np.flatnonzero(np.abs(centres[:, 2]) <= reach)
        sweep(drawing.corners, drawing.starts, drawing.bodies, level, matrices, beams, ranges)

    def _seen_from(self, pose: Array) -> tuple[Array, Array]:
        """The bodies' poses, and the clusters' centres, in a sensor's frame."""
        matrices = np.linalg.inv(pose) @ self.poses
        of_clusters = matrices[self.drawing.bodies]
        centres = np.einsum("nij,nj->ni", of_clusters[:, :3, :3], self.drawing.centres) + of_clusters[:, :3, 3]
        return matrices, np.ascontiguousarray(centres)


def _in_neighbourly_order(surface: Surface) -> Surface:
    """Along a Morton curve."""
    if len(surface.corners) <= CLUSTER:
        return surface
    middles = surface.corners.sum(axis=1)
    middles -= middles.min(axis=0)
    cells = (middles * (63 / (middles.max() + 1e-9))).astype(np.intp)
    spread = sum((np.arange(64) >> bit & 1) << 3 * bit for bit in range(6))
    return surface.only(np.argsort(np.take(spread, cells) @ (1, 2, 4), kind="stable"))


def _atlas(surfaces: Sequence[Surface]) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """All texels in a row, and for each surface its first texel, rows and columns. A colour is one texel."""
    pictures = [np.array([[each.colour]], np.uint8) if each.texture is None else each.texture for each in surfaces]
    distinct = {id(picture): picture.reshape(-1, 3) for picture in pictures}
    firsts = dict(zip(distinct, np.cumsum([0, *map(len, distinct.values())]), strict=False))
    textures = [(firsts[id(picture)], *picture.shape[:2]) for picture in pictures]
    return np.concatenate(list(distinct.values())), np.array(textures, np.int32)
