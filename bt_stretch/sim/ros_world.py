"""A ROS `map_server` map as a world: its free floor, walled in, with nothing on it. Or as points, for `map import`."""

import math
from pathlib import Path, PureWindowsPath
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from scipy import ndimage

from bt_stretch.engine.source import Fields, plain, read_yaml
from bt_stretch.errors import BadInput
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import Part
from bt_stretch.sim.mesh import Finish, Mesh, boxes, flat
from bt_stretch.sim.polygons import Mask, as_triangles, blocks, largest_region, rectangle
from bt_stretch.sim.sources import Folder, open_picture
from bt_stretch.sim.world import CELL, FARTHEST, FLOOR_RGB, WALL_HEIGHT, WALL_RGB, Building, Room, World

SPECK = 0.011  # square metres; what is smaller, and stands alone, is noise
STREAK = 0.25  # metres; narrower floor is a beam that went through a gap in a wall
MOST_WALLS = 10_000
FARTHEST_IMPORT = 500.0  # metres from the origin
NO_FLOOR = "the map has no free floor; check 'negate' and 'free_thresh'"
TOO_FAR = f"the map's floor must lie within {FARTHEST:g} m of the origin"
FLOOR, PLASTER = Finish(FLOOR_RGB), Finish(WALL_RGB)


class _Description(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    image: str
    resolution: float = Field(ge=0.005, le=0.5)
    origin: tuple[float, float, float]
    negate: bool = False
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.196, ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def is_ros_map(document: object) -> bool:
    return isinstance(document, Fields) and "image" in document.values and "rooms" not in document.values


def read_ros_world(path: Path, document: Fields) -> World:
    described, folder = _described(document), Folder(path.parent)
    try:
        world = _world(_cells(described, folder)[0], described)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    world.files = folder.files_read
    return world


def read_ros_cells(path: Path, cell: float) -> tuple[Array, Array]:
    """Points on the free floor and on what is occupied, at least one in each square of this size."""
    document = read_yaml(path)
    if not (isinstance(document, Fields) and is_ros_map(document)):
        raise BadInput(f"{path}: this is not a ROS map, whose YAML has the keys image, resolution and origin")
    described = _described(document)
    try:
        free, occupied = _cells(described, Folder(path.parent))
        window = _window(free, described)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    origin, step = Pose(*described.origin), cell / 2  # so that a map at an angle leaves no square out
    axes = [
        np.arange(axis.start * described.resolution - 2 * cell, axis.stop * described.resolution + 2 * cell, step)
        for axis in window
    ]
    local = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2) + step / 2
    x, y = np.floor(local / described.resolution).astype(int).clip(0, np.subtract(free.shape, 1)).T
    thickened = ndimage.maximum_filter(occupied, max(1, math.ceil(step / described.resolution)))
    floor, walls = origin.to_world(local[free[x, y]]), origin.to_world(local[thickened[x, y]])
    if not len(floor) or np.abs(floor).max() > FARTHEST_IMPORT:
        raise BadInput(f"{path}: the map needs free floor, within {FARTHEST_IMPORT:g} m of the origin")
    return floor, walls


def _described(document: Fields) -> _Description:
    try:
        return _Description.model_validate(plain(document))
    except ValidationError as error:
        keys = [(str(each["loc"][0]), each["msg"].lower()) for each in error.errors()]
        raise BadInput(*(f"{document.keys.get(key, document.where)}: '{key}': {why}" for key, why in keys)) from None


def _cells(described: _Description, folder: Folder) -> tuple[Mask, Mask]:
    """Those that are free, and those that are occupied. Indexed by x, then y."""
    written = PureWindowsPath(described.image)
    name = written.name if written.root else described.image  # map_saver writes the path on the robot
    picture = open_picture(folder.read(name), name)
    if picture.mode.startswith("I"):  # 16 bits
        shades = (np.asarray(picture) >> 8).astype(np.uint8)
    else:
        shades = (np.asarray(picture.convert("RGB")).sum(axis=2, dtype=np.uint16) // 3).astype(np.uint8)
    levels = np.arange(256)
    darkness = levels / 255 if described.negate else 1 - levels / 255
    occupancy = levels / 100 if described.mode == "raw" else darkness  # a raw level over 100 is unknown
    is_free = (occupancy < described.free_thresh) & (occupancy <= described.occupied_thresh)
    is_occupied = (occupancy > described.occupied_thresh) & (occupancy <= 1)
    if described.mode == "trinary" and not described.negate:
        is_free[205] = False  # map_saver's grey for unknown, which Nav2's usual free_thresh of 0.25 would free
    is_known = np.asarray(picture.convert("RGBA").getchannel("A")) == 255 if picture.has_transparency_data else True
    return (is_free[shades] & is_known)[::-1].T, (is_occupied[shades] & is_known)[::-1].T


def _window(free: Mask, described: _Description) -> tuple[slice, ...]:
    """Around the free floor."""
    if not free.any():
        raise BadInput(NO_FLOOR)
    [window] = ndimage.find_objects(free.view(np.uint8))
    if max(free[window].shape) * described.resolution > 2 * FARTHEST:
        raise BadInput(TOO_FAR)
    return tuple(window)


def _world(free: Mask, described: _Description) -> World:
    window = _window(free, described)
    free, origin = free[window], Pose(*described.origin)
    step = max(1, round(CELL / described.resolution))  # pixels in a cell
    cell, margin = step * described.resolution, 2
    floor = _cleaned(np.pad(_coarser(free, step), margin), cell)
    if not floor.any():
        raise BadInput(NO_FLOOR)
    x, y = origin.to_world(np.array([axis.start - margin * step for axis in window]) * described.resolution).tolist()
    corner = Pose(x, y, origin.heading)
    walls = _slabs(ndimage.binary_dilation(floor, np.ones((3, 3), bool), margin) & ~floor, corner, cell)
    floors = np.array([_outline(part) for part in _slabs(floor, corner, cell)])
    if np.abs(floors).max() > FARTHEST:
        raise BadInput(TOO_FAR)
    mesh = Mesh((flat(as_triangles(floors), 0.0, FLOOR), boxes(walls, PLASTER)))
    (left, near), (right, far) = floors.min(axis=(0, 1)).round(3).tolist(), floors.max(axis=(0, 1)).round(3).tolist()
    world = World([Room("home", (left, right), (near, far))], [], Pose(), building=Building(walls, list(floors), mesh))
    world.notes.append("a map has no heights: whatever is not free floor has become a wall")
    return world


def _coarser(free: Mask, step: int) -> Mask:
    """A cell is free if all its pixels are."""
    padded = np.pad(free, [(0, -length % step) for length in free.shape])
    coarse: Mask = np.asarray(padded.reshape(len(padded) // step, step, -1, step).all(axis=(1, 3)))
    return coarse


def _cleaned(free: Mask, cell: float) -> Mask:
    """The largest floor, without speckle on it and without streaks beyond its walls."""
    lumps, _ = ndimage.label(~free, np.ones((3, 3), bool))
    is_speck = np.bincount(lumps.ravel()) * cell**2 < SPECK
    free = free | is_speck[lumps]
    side = math.ceil(STREAK / cell - 1e-6)
    return largest_region(ndimage.binary_opening(free, np.ones((side, side), bool)))


def _slabs(cells: Mask, corner: Pose, cell: float) -> list[Part]:
    found = blocks(cells) * cell
    if len(found) > MOST_WALLS:
        raise BadInput(f"the map's walls are made of more than the limit of {MOST_WALLS:,} straight pieces")
    middles, halves = corner.to_world(found.mean(axis=1)).tolist(), ((found[:, 1] - found[:, 0]) / 2).tolist()
    return [
        Part("box", (x, y, WALL_HEIGHT / 2), (depth, width, WALL_HEIGHT / 2), heading=corner.heading)
        for (x, y), (depth, width) in zip(middles, halves, strict=True)
    ]


def _outline(part: Part) -> Array:
    return rectangle(Pose(*part.at[:2], part.heading), 2 * part.half[0], 2 * part.half[1])
