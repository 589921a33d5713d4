"""Where the base should end up. A goal chooses its exact place anew for each plan, since the map grows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from bt_stretch.errors import Failed
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.objects import Objects
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Spot
from bt_stretch.navigation.tracks import Track
from bt_stretch.navigation.viewpoints import first_place_beside, gap_to, place_beside
from bt_stretch.robot.kinematics import Array, Pose

ON_PLACE = 0.1  # metres
NEAR_ENOUGH = 0.4  # metres from a place at which there is no room to turn
ARMS_LENGTH = 0.7  # metres from someone, nearer than which the robot does not come to talk
VIEW_LENGTHS = 1.2  # times a thing's length, from which all of it is in the picture
NEAREST_VIEW, FURTHEST_VIEW, OTHER_VIEWS = 0.7, 1.9, (1.4, 1.0, 0.6)  # metres from its side


class Goal(ABC):
    thing: Thing | None = None
    track: Track | None = None  # of the legs of the person at the goal, once they have set off
    refusal: Failed | None = None  # set by `choose_place` once it is clear that exploring cannot help

    @property
    def is_located(self) -> bool:
        """Whether it has a `centre` yet."""
        return True

    @property
    def centre(self) -> tuple[float, float]:
        """What to explore toward, while the map holds no way there."""
        assert self.thing
        return self.thing.x, self.thing.y

    @abstractmethod
    def choose_place(self, planner: Planner) -> Array | None:
        """None if the robot can reach no place that will do."""

    @abstractmethod
    def heading_from(self, pose: Pose) -> float:
        """Which way to face, once there."""

    def no_way(self) -> Failed:
        return Failed("no_path", f"there is no way to {self}")

    def __str__(self) -> str:
        return str(self.thing)


class AtPlace(Goal):
    def __init__(
        self, x: float, y: float, within: float = ON_PLACE, heading: float | None = None, name: str = ""
    ) -> None:
        self._x, self._y, self._within, self._heading = x, y, within, heading
        self._name = name or f"({x:.1f}, {y:.1f})"

    @property
    def centre(self) -> tuple[float, float]:
        return self._x, self._y

    def choose_place(self, planner: Planner) -> Array | None:
        return nearest_stop(planner, np.array(self.centre), self._within)

    def heading_from(self, pose: Pose) -> float:
        return pose.heading if self._heading is None else self._heading

    def __str__(self) -> str:
        return self._name


class BesideThing(Goal):
    thing: Thing

    def __init__(self, thing: Thing, distance: float, turned_by: float, objects: Objects) -> None:
        self.thing, self.distance, self._turned_by = thing, distance, turned_by
        self._objects = objects

    def choose_place(self, planner: Planner) -> Array | None:
        return place_beside(planner, self.thing, self.distance, core=self._objects.core_of(self.thing))

    def heading_from(self, pose: Pose) -> float:
        return pose.bearing_to(*self.centre) + self._turned_by


class AsNearAsPossible(Goal):
    """Facing someone, from the nearest place that the robot can reach, and in their room if it can."""

    thing: Thing

    def __init__(self, thing: Thing, memory: Memory) -> None:
        self.thing, self._memory = thing, memory

    def choose_place(self, planner: Planner) -> Array | None:
        places, _ = planner.places()
        places = places[gap_to(self.thing, places) > ARMS_LENGTH]
        rooms = self._memory.survey()
        is_elsewhere = rooms.numbers_at(places) != rooms.numbers_at(np.array(self.centre))
        return places[np.lexsort((gap_to(self.thing, places), is_elsewhere))[0]] if len(places) else None

    def heading_from(self, pose: Pose) -> float:
        return pose.bearing_to(*self.centre)


class ViewOfThing(Goal):
    """Where all of a thing fills the picture, and not where the robot has already looked from. If it can, it is on
    another side than each of `sides`."""

    thing: Thing

    def __init__(self, thing: Thing, tried: Sequence[Spot], sides: Sequence[Spot] = ()) -> None:
        self.thing, self._tried, self._sides = thing, tried, sides

    def choose_place(self, planner: Planner) -> Array | None:
        best = min(max(VIEW_LENGTHS * max(self.thing.size), NEAREST_VIEW), FURTHEST_VIEW)
        distances = (best, *OTHER_VIEWS)
        place = first_place_beside(planner, self.thing, distances, self._tried, self._sides)
        if place is None and self._sides:
            place = first_place_beside(planner, self.thing, distances, self._tried)
        return place

    def heading_from(self, pose: Pose) -> float:
        return pose.bearing_to(*self.centre)


def nearest_stop(planner: Planner, place: Array, within: float) -> Array | None:
    """The place itself if the robot can stop and turn there; else the nearest such place, if that is close."""
    if np.isfinite(planner.cost[planner.grid.cells(place)]):
        return place
    places, _ = planner.places()
    gaps = np.hypot(*(places - place).T)
    return places[gaps.argmin()] if gaps.min(initial=np.inf) <= within else None
