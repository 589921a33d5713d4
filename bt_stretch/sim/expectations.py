"""Whether what a tree's `sim` block expects has come about."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bt_stretch.memory.changes import Change
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.things import Thing
from bt_stretch.perception.words import bare_name, means
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.areas import Areas
from bt_stretch.sim.people import Person
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.random_home import PASSAGE, TURNING
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import Item

QUALIFIERS = ("on", "from", "to")  # the keys that only go with another
EXPLORED_SHARE = 0.95
USUAL_SURFACE = 0.8  # of its height, for furniture that has no surface of its own, such as a sink

# Metres.
NEAR, SEEN_WITHIN = 1.3, 0.3
AT_PLACE, NEAR_PLACE = 0.6, 3.0  # from a named place: for the robot; for a thing or a person
ITS_OWN_SPOT = 0.1  # further from where a thing was, another of its kind may stand
HALF_A_BODY = 0.15  # from the middle of a person to their outside
RESTING_SLACK = 0.06  # by which a thing's middle may be higher over a surface than half its longest side
DRIVABLE, MAPPED_WITHIN = 0.35, 0.1  # the clearance of the floor that is to be explored; from it to a point of the map


@dataclass(frozen=True)
class Course:
    """Of one run."""

    starts: dict[int, Array]  # where each body began
    trail: list[tuple[float, ...]]  # of the robot, to where it is now
    result: Any  # of the tree


class Truth:
    def __init__(self, physics: Physics, people: list[Person], course: Course, memory: Memory, to_world: Pose) -> None:
        self._physics, self._people, self._course = physics, people, course
        self._memory, self._to_world = memory, to_world
        self._areas = Areas(physics.world, memory.places, to_world)
        gripped = physics.gripped()
        self._held = [] if gripped is None else [gripped]
        self._taken = [body for person in people for body in person.possessions if body != gripped]

    def bears_out(self, key: str, expect: dict[str, Any]) -> bool:
        wanted, here = expect[key], self._course.trail[-1]
        match key:
            case "holding" | "person_holds":
                have = self._held if key == "holding" else self._taken
                return not have if wanted == "none" else any(is_named(self._physics.items[b], wanted) for b in have)
            case "placed":
                return any(self._rests_on(body, expect["on"]) for body in self._named(wanted))
            case "near":
                return any(gap < NEAR for gap in self._gaps(wanted, *here))
            case "seen":
                things = (thing for thing in self._memory.objects.things() if thing.is_called(wanted))
                return any(self._is_at(wanted, thing) for thing in things)
            case "in_room":
                return bool(self._areas.holds(wanted, np.array(here), AT_PLACE)[0])
            case "tidied":
                return self._is_tidied(wanted, expect["on"], expect.get("from", ""))
            case "delivered":
                return self._is_delivered(wanted, expect["to"])
            case "patrolled":
                reported = self._course.result if isinstance(self._course.result, list) else []
                is_true = all(self._is_true(change) for change in reported if isinstance(change, Change))
                return is_true and self._has_visited(wanted or list(self._memory.places.spots))
            case "explored":
                return bool((self._explored_share() >= EXPLORED_SHARE) == wanted)
        raise KeyError(key)

    def _is_tidied(self, name: str, receptacle: str, room: str) -> bool:
        meant = (
            body for body in self._named(name) if self._areas.holds(room, self._course.starts[body], NEAR_PLACE)[0]
        )
        return all(self._rests_on(body, receptacle) for body in meant)

    def _is_delivered(self, name: str, to: str) -> bool:
        """Someone there has it, or it has been set on furniture there."""
        for body in (body for body in self._named(name) if body != self._physics.gripped()):
            centre = self._physics.centre(body)
            owners = [np.array(person.pose) for person in self._people if body in person.possessions]
            is_set_down = self._rests_on(body, None) and math.dist(centre, self._course.starts[body]) > ITS_OWN_SPOT
            if (owners or is_set_down) and self._areas.holds(to, owners[0] if owners else centre, NEAR_PLACE)[0]:
                return True
        return False

    def _has_visited(self, names: list[str]) -> bool:
        """With no names, every room that the robot can get well into."""
        trail, world = np.array(self._course.trail), self._physics.world
        if names:
            return all(self._areas.holds(name, trail, AT_PLACE).any() for name in names)
        stops = TrueFloor(world, with_people=True).stops(world.robot, PASSAGE, TURNING).tolist()
        open_rooms = (room for room in world.rooms if any(room.contains(x, y, TURNING) for x, y in stops))
        return all(any(room.contains(x, y) for x, y in self._course.trail) for room in open_rooms)

    def _is_true(self, change: Change) -> bool:
        """What is said to be new is there, and what is said to be gone is not."""
        if change.what == "new":
            return self._is_at(change.thing.label, change.thing)
        return not self._is_at(change.thing.label, change.thing, ITS_OWN_SPOT)

    def _is_at(self, name: str, thing: Thing, within: float = SEEN_WITHIN) -> bool:
        return any(gap < within for gap in self._gaps(name, *self._to_world.to_world(np.array([thing.x, thing.y]))))

    def _named(self, name: str) -> list[int]:
        return [body for body, item in self._physics.items.items() if item.movable and is_named(item, name)]

    def _rests_on(self, body: int, receptacle: str | None) -> bool:
        """None stands for any furniture."""
        if body in self._held or body in self._taken:
            return False
        items, centre = self._physics.items, self._physics.centre(body)
        highest_rise = max(items[body].size) / 2 + RESTING_SLACK
        for item in (item for item in items.values() if not item.movable):
            surfaces = item.boards or [item.surface or USUAL_SURFACE * item.size[2]]
            rises = centre[2] - np.array(surfaces)
            is_level = ((rises > 0) & (rises < highest_rise)).any()
            is_on = item.gap_to(centre[:2]) == 0 and is_level
            if is_on and (receptacle is None or is_named(item, receptacle)):
                return True
        return False

    def _explored_share(self) -> float:
        """Of the floor that the robot could drive on, how much is in its map."""
        from scipy.spatial import KDTree  # slow to import

        plan = TrueFloor(self._physics.world, with_people=True)
        floor = plan.points[plan.reachable(self._physics.world.robot, DRIVABLE)]
        mapped = self._to_world.to_world(self._memory.occupancy.floor.points[:, :2])
        if not (len(floor) and len(mapped)):
            return 0.0
        gaps, _ = KDTree(mapped).query(floor)
        return float(np.mean(gaps < MAPPED_WITHIN))

    def _gaps(self, name: str, x: float, y: float) -> list[float]:
        """From a point to everything that goes by this name."""
        means_a_person = bare_name(name).split()[-1:] == ["person"]
        people = self._people if means_a_person else []
        gaps = [person.pose.distance_to(x, y) - HALF_A_BODY for person in people]
        for body, item in self._physics.items.items():
            if is_named(item, name):
                moved = self._physics.data.xpos[body, :2] - item.pose[:2]
                gaps.append(float(item.gap_to(np.array([x, y]) - moved)))
        return gaps


def is_named(item: Item, name: str) -> bool:
    return any(means(name, label) for label in (item.name, item.kind, f"{item.colour} {item.kind}"))
