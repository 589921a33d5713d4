"""Things that move or vanish while the robot works."""

import numpy as np

from bt_stretch.perception.labels import SMALLEST
from bt_stretch.robot.kinematics import Pose, turn_z
from bt_stretch.robot.link import Frame
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.world import Change

IN_THE_WAY, OUT_OF_REACH = 0.45, 0.8  # metres from the robot


class Changes:
    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._numbers = {item.name: number for number, item in enumerate(physics.world.items)}
        self._due = {change: np.inf if change.when == "seen" else change.after for change in physics.world.changes}

    def notice(self, frame: Frame) -> None:
        for change in [change for change, due in list(self._due.items()) if due == np.inf]:
            assert frame.segments
            width = np.count_nonzero((frame.segments.index == self._numbers[change.thing]).any(axis=0))
            if width >= SMALLEST * min(frame.depth.shape):
                self._due[change] = self._physics.time + change.after

    def apply(self, carried: set[int | None], robot: Pose) -> list[int]:
        """Return the bodies that moved. A change is called off if someone holds its thing when it is due, and
        waits while the robot stands in its way."""
        physics, moved = self._physics, []
        for change in [change for change, due in list(self._due.items()) if due <= physics.time]:
            if _must_wait(change, robot):
                continue
            del self._due[change]
            number = self._numbers[change.thing]
            body = list(physics.items)[number]
            if body in carried:
                continue
            if change.to is None:
                physics.put(body, physics.out_of_sight(number), np.eye(3))
            else:
                physics.put(body, (*change.to.pose[:2], change.to.bottom + 0.001), turn_z(change.to.pose.heading))
            physics.refresh()
            moved.append(body)
        return moved


def _must_wait(change: Change, robot: Pose) -> bool:
    if change.to is None:
        return False
    place = np.array(change.to.pose[:2])
    if change.when == "behind":
        return bool(robot.to_base(place)[0] > 0) or robot.distance_to(*place) < OUT_OF_REACH
    return robot.distance_to(*place) < IN_THE_WAY
