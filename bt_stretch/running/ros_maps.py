"""The robot's map to and from the files of ROS's `map_server`."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.floor_plan import FloorPlan
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.safe_file import replacing
from bt_stretch.memory.scan_map import is_near, on_floor
from bt_stretch.robot.kinematics import LIDAR_AT, Pose
from bt_stretch.sim.ros_world import read_ros_cells

FREE, OCCUPIED, UNKNOWN = 254, 0, 205  # map_saver's shades
BY_THE_FLOOR = 0.12  # metres. Deeper inside a thick wall, no lidar would ever return


def import_ros_map(path: Path) -> Memory:
    """It has no heights and no things: what is occupied counts as seen by the lidar."""
    floor, walls = read_ros_cells(path, CELL)
    walls = walls[is_near(walls, floor, BY_THE_FLOOR)]
    memory = Memory(Pose())
    memory.occupancy.floor.add(on_floor(floor))
    memory.occupancy.lidar.add(np.column_stack([walls, np.full(len(walls), LIDAR_AT[2])]))
    memory.scan_map.begin_from(memory.occupancy.lidar.points, memory.occupancy.floor.points)
    return memory


def export_ros_map(memory: Memory, path: Path) -> None:
    """The picture goes beside it. All that is in the robot's way is occupied: table tops too, and keep-out zones."""
    plan, picture = FloorPlan(memory.occupancy), path.with_suffix(".pgm")
    shades = np.where(plan.known, FREE, UNKNOWN).astype(np.uint8)
    shades[plan.occupied] = OCCUPIED
    for zone in memory.places.keep_out.values():
        (left, right), (bottom, top) = plan.cells(np.array([(zone.left, zone.bottom), (zone.right, zone.top)]))
        shades[left : right + 1, bottom : top + 1] = OCCUPIED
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
