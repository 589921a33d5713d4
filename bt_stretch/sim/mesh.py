"""Coloured and textured triangles: what the cameras and the lidar see of a model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bt_stretch.perception.colours import colour_name
from bt_stretch.robot.kinematics import Array, turn_z
from bt_stretch.sim.catalogue import Part, Vector
from bt_stretch.sim.polygons import as_triangles

Pixels = NDArray[np.uint8]
Colour = tuple[int, int, int]

Y_UP = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # from a model with y up and its front to +z, to a thing's frame
_BOX_CORNERS = np.array([(x, y, z) for x in (-1.0, 1.0) for y in (-1.0, 1.0) for z in (-1.0, 1.0)])
_BOX_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_BOX = as_triangles(_BOX_CORNERS[_BOX_SIDES])


@dataclass(frozen=True, eq=False)
class Finish:
    """A colour, or a picture that is repeated in tiles."""

    colour: Colour
    texture: Pixels | None = None
    tile: tuple[float, float] = (1.0, 1.0)  # metres


@dataclass(frozen=True, eq=False)
class Surface:
    """The triangles of one material."""

    corners: Array  # triangle, corner, axis
    colour: Colour
    texture: Pixels | None = None
    uv: Array | None = None  # triangle, corner, (right, up) in the texture
    name: str = ""

    @property
    def normals(self) -> Array:
        """Each is twice as long as its triangle's area."""
        normals: Array = np.cross(self.corners[:, 1] - self.corners[:, 0], self.corners[:, 2] - self.corners[:, 0])
        return normals

    def finished(self, finish: Finish) -> "Surface":
        """A picture is laid on each triangle along the axis that it faces most."""
        if finish.texture is None:
            return Surface(self.corners, finish.colour, name=self.name)
        axes = np.array([(1, 2), (0, 2), (0, 1)])[np.abs(self.normals).argmax(axis=1)]
        uv = np.take_along_axis(self.corners, axes[:, None], axis=2) / finish.tile
        return Surface(self.corners, finish.colour, finish.texture, uv, self.name)

    def only(self, kept: NDArray[np.bool_] | NDArray[np.intp]) -> "Surface":
        return replace(self, corners=self.corners[kept], uv=None if self.uv is None else self.uv[kept])


@dataclass(frozen=True, eq=False)
class Mesh:
    surfaces: tuple[Surface, ...]

    def __len__(self) -> int:
        return sum(len(surface.corners) for surface in self.surfaces)

    @property
    def corners(self) -> Array:
        return np.concatenate([surface.corners for surface in self.surfaces])

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        points = self.corners.reshape(-1, 3)
        return points.min(axis=0), points.max(axis=0)

    @property
    def size(self) -> Vector:
        depth, width, height = (self.bounds[1] - self.bounds[0]).tolist()
        return depth, width, height

    @property
    def colour(self) -> str:
        """The name of the colour that covers most of it."""
        areas: dict[str, float] = {}
        for surface in self.surfaces:
            name = colour_name(*surface.colour)
            areas[name] = areas.get(name, 0.0) + float(np.linalg.norm(surface.normals, axis=1).sum())
        return max(areas, key=areas.__getitem__)

    def moved(self, matrix: Array, offset: Array | Vector = (0.0, 0.0, 0.0)) -> "Mesh":
        return Mesh(tuple(replace(each, corners=each.corners @ matrix.T + offset) for each in self.surfaces))

    def standing(self, size: Vector | None = None) -> "Mesh":
        """With the origin under its middle, and stretched to this size."""
        low, high = self.bounds
        scale = np.divide(size or self.size, np.maximum(self.size, 1e-9))
        foot = np.array([*(low + high)[:2] / 2, low[2]])
        return self.moved(np.diag(scale), -foot * scale)

    def finished(self, finish: Finish) -> "Mesh":
        return Mesh(tuple(surface.finished(finish) for surface in self.surfaces))

    def cut_down(self, height: float) -> "Mesh":
        """Without what begins above this height, and with the rest pressed down to it."""
        low = (surface.only(surface.corners[..., 2].min(axis=1) < height) for surface in self.surfaces)
        return Mesh(tuple(replace(each, corners=np.minimum(each.corners, (np.inf, np.inf, height))) for each in low))


def boxes(parts: Iterable[Part], finish: Finish) -> Surface:
    corners = [(_BOX * part.half) @ turn_z(part.heading).T + part.at for part in parts]
    return Surface(np.reshape(corners, (-1, 3, 3)), finish.colour).finished(finish)


def flat(triangles: Array, height: float, finish: Finish) -> Surface:
    return Surface(np.insert(triangles, 2, height, axis=2), finish.colour).finished(finish)
