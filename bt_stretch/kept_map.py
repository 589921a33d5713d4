"""`--map`: a memory that lasts from one run to the next."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from bt_stretch.context import Context
from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.memory.map_file import disagreement, load_map, save_map
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.occupancy import LIDAR_RANGE
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import Pose


class KeptMap:
    def __init__(self, path: Path) -> None:
        self._path, self._memory = path, Memory(Pose())
        folder = path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise BadInput(f"{path}: the map could not be saved, since its folder is missing or read-only")
        if path.exists():
            load_map(path, self._memory)

    def give_to(self, ctx: Context) -> None:
        """Check it against the encoder, and against what the robot senses before it moves."""
        saved, encoder, robot = self._memory.voxels.encoder, ctx.perception.encoder, ctx.robot
        if encoder and saved and saved != encoder.name:
            raise BadInput(
                f"{self._path}: its features are from the encoder '{saved}', and this run uses '{encoder.name}'; "
                "use the same --perception, or another map file"
            )
        scan = robot.scan()
        view = View(robot.frame(), robot.pose, robot.joints, robot.is_holding)
        if cause := disagreement(self._memory, robot.pose.to_world(scan[np.hypot(*scan.T) < LIDAR_RANGE]), view):
            raise BadInput(
                f"{self._path}: the map does not fit where the robot stands: {cause}. Start the bridge with the robot "
                "where, and facing as, it stood when the map was begun, or use another map file"
            )
        ctx.memory = replace(self._memory, home=ctx.memory.home, held=ctx.memory.held)

    def save(self, memory: Memory) -> None:
        try:
            save_map(memory, self._path)
        except OSError as error:
            raise Unavailable(f"{self._path}: the map was not saved ({error.strerror}); any old one is kept") from None
