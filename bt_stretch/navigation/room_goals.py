"""Goals in rooms."""

import numpy as np

from bt_stretch.errors import Failed
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.places import plain_name
from bt_stretch.memory.rooms import Room, Rooms
from bt_stretch.navigation.goals import Goal
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.viewpoints import frontier_leads
from bt_stretch.robot.kinematics import Array, Pose

WELL_INSIDE = 0.35  # metres from any other room, so that the whole base is in
_AROUND = WELL_INSIDE * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])


class InRoom(Goal):
    """Near the middle of the room with this name, once the map holds one. With `anchor`, of the room at that point."""

    def __init__(self, name: str, memory: Memory, anchor: tuple[float, float] | None = None) -> None:
        self._name, self._memory, self._anchor = plain_name(name), memory, anchor
        self._room: Room | None = None  # as at the last plan
        self._guess: Room | None = None  # which may prove to be it, and so is worth exploring first
        self._visited: list[Pose] = []
        self._no_room = no_such_room(self._name, None)

    @property
    def is_located(self) -> bool:
        return (self._room or self._guess) is not None

    @property
    def centre(self) -> tuple[float, float]:
        room = self._room or self._guess
        if room is None:
            raise self._no_room
        return room.at

    def choose_place(self, planner: Planner) -> Array | None:
        rooms, (places, _) = self._memory.survey(), planner.places()
        meant = self._meant(rooms)
        self._room, self._no_room = next(iter(meant), None), no_such_room(self._name, rooms)
        self._guess = next(iter(rooms.called(self._name)), None)
        around = rooms.numbers_at(places[:, None] + _AROUND)
        for room in meant or self._worth_a_visit(rooms, planner):
            inside = places[(around == room.number).all(axis=1)]
            if len(inside):
                self._room = room if meant else None
                return np.asarray(inside[np.hypot(*(inside - room.at).T).argmin()])
        return None

    def holds(self, pose: Pose) -> bool:
        """Slow."""
        rooms = self._memory.survey()
        self._visited.append(pose)
        return rooms.at(pose.x, pose.y) in self._meant(rooms)

    def heading_from(self, pose: Pose) -> float:
        return pose.heading

    def no_way(self) -> Failed:
        return super().no_way() if self._room else self._no_room

    def _worth_a_visit(self, rooms: Rooms, planner: Planner) -> list[Room]:
        """With nothing left to explore, a look from inside may settle a guess."""
        visited = [rooms.at(pose.x, pose.y) for pose in self._visited]
        guesses = [room for room in rooms.called(self._name) if room not in visited]
        return guesses if guesses and not frontier_leads(planner, self._memory, Search()) else []

    def _meant(self, rooms: Rooms) -> list[Room]:
        if self._anchor is None:
            return rooms.surely_called(self._name)
        room = rooms.at(*self._anchor)
        return [room] if room else []

    def __str__(self) -> str:
        return f"the {self._name}"


def no_such_room(name: str, rooms: Rooms | None) -> Failed:
    """For a room that the robot is not sure to have found."""
    guesses = rooms.called(name) if rooms else []
    if not guesses:
        return Failed("not_found", f"the robot has found no {plain_name(name)}")
    x, y = guesses[0].at
    advice = "`bt-stretch map name --room` can tell it"
    return Failed(
        "unsure", f"the room at ({x:.1f}, {y:.1f}) may be the {plain_name(name)}, but the robot cannot tell; {advice}"
    )
