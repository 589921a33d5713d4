"""Everything that one robot remembers of its home."""

import threading
from dataclasses import dataclass, field

from bt_stretch.memory.objects import Objects
from bt_stretch.memory.occupancy import Occupancy
from bt_stretch.robot.kinematics import Pose


@dataclass
class Memory:
    home: Pose
    occupancy: Occupancy = field(default_factory=Occupancy)
    objects: Objects = field(default_factory=Objects)
    viewpoints: list[Pose] = field(default_factory=list)  # where it has looked all around
    dead_ends: list[tuple[float, float]] = field(default_factory=list)  # viewpoints that it could not reach
    lock: threading.Lock = field(default_factory=threading.Lock)  # held by the background job that maps or plans
