"""Where a name of a room or a place really is, for the judge."""

import numpy as np
from numpy.typing import NDArray

from bt_stretch.memory.places import Mark, Places, plain_name
from bt_stretch.memory.room_kinds import usual_room_name
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.world import World


class Areas:
    """A name is the world's own, or one that people have given in the robot's map."""

    def __init__(self, world: World, places: Places, to_world: Pose) -> None:
        self._world, self._places, self._to_world = world, places, to_world

    def holds(self, name: str, points: Array, within: float) -> NDArray[np.bool_]:
        """For each point, whether it is in the room, or `within` so many metres of the place. "" means anywhere."""
        points = np.atleast_2d(points)[:, :2]
        if not name.strip():
            return np.ones(len(points), bool)
        if mark := self._places.spot(name):
            return np.asarray(np.hypot(*(points - self._in_world(mark)).T) < within)
        if mark := self._places.rooms.get(plain_name(name)):
            rooms = [room for room in self._world.rooms if room.contains(*self._in_world(mark))]
        else:
            rooms = [room for room in self._world.rooms if _kind_of(room.name) == _kind_of(name)]
        return np.array([any(room.contains(x, y) for room in rooms) for x, y in points.tolist()], bool)

    def _in_world(self, mark: Mark) -> Array:
        return self._to_world.to_world(np.array([mark.x, mark.y]))


def _kind_of(name: str) -> str:
    """The robot and the world number their bedrooms each in their own way."""
    return usual_room_name(name.rstrip("0123456789"))
