"""The robot's map to and from the files of ROS's `map_server`."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.floor_plan import FloorPlan, grown
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.safe_file import replacing
from bt_stretch.memory.scan_map import on_floor
from bt_stretch.robot.kinematics import LIDAR_AT, Pose
from bt_stretch.sim.ros_world import read_ros_cells

FREE, OCCUPIED, UNKNOWN = 254, 0, 205  # map_saver's shades
WALL_BLUR = 0.2  # metres, by which the camera's points of a wall stray from the lidar's


def import_ros_map(path: Path) -> Memory:
    """It has no heights and no things: what is occupied counts as seen by the lidar."""
    floor, walls = read_ros_cells(path, CELL)
    memory = Memory(Pose())
    memory.occupancy.floor.add(on_floor(floor))
    memory.occupancy.lidar.add(np.column_stack([walls, np.full(len(walls), LIDAR_AT[2])]))
    memory.scan_map.begin_from(memory.occupancy.lidar.points, memory.occupancy.floor.points)
    return memory


def files_of_export(path: Path) -> list[Path]:
    mask = path.with_stem(f"{path.stem}-keepout")
    return [path, path.with_suffix(".pgm"), mask, mask.with_suffix(".pgm")]


def export_ros_map(memory: Memory, path: Path) -> None:
    """Only what a lidar would see is occupied, so that a robot can find itself in it. The floor under a table top is
    left unknown. Keep-out zones go into a second map, as Nav2's keepout filter takes them."""
    plan = FloorPlan(memory.occupancy)
    by_lidar = plan.mask_of(memory.scan_map.walls.points) & plan.known
    shades = np.where(plan.known & ~plan.occupied, FREE, UNKNOWN).astype(np.uint8)
    shades[by_lidar | (plan.walls & ~grown(by_lidar, WALL_BLUR))] = OCCUPIED
    _write(shades, plan, path)
    if memory.places.keep_out:
        mask = np.full(plan.shape, FREE, np.uint8)
        for zone in memory.places.keep_out.values():
            (left, right), (bottom, top) = plan.cells(np.array([(zone.left, zone.bottom), (zone.right, zone.top)]))
            mask[left : right + 1, bottom : top + 1] = OCCUPIED
        _write(mask, plan, files_of_export(path)[2])


def _write(shades: NDArray[np.uint8], plan: FloorPlan, path: Path) -> None:
    picture = path.with_suffix(".pgm")
    described = {
        "image": picture.name,
        "mode": "trinary",
        "resolution": CELL,
        "origin": [*plan.origin.round(3).tolist(), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    with replacing(picture) as file:
        Image.fromarray(shades.T[::-1]).save(file, "ppm")
    with replacing(path) as file:
        file.write(
            "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in described.items()).encode()
        )
