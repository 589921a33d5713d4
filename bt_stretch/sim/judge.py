"""Reads the truth: collisions, drops, who holds what, and whether a tree's expectation came about."""

import math
from typing import Any

import numpy as np

from bt_stretch.memory.changes import Change
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.places import Places
from bt_stretch.memory.things import Thing
from bt_stretch.perception.words import bare_name, means
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, Pose
from bt_stretch.robot.poses import frame_change
from bt_stretch.sim.areas import Areas
from bt_stretch.sim.catalogue import PERSON_RADIUS
from bt_stretch.sim.people import Person
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.random_home import PASSAGE, TURNING
from bt_stretch.sim.staging import Verdict
from bt_stretch.sim.stretch import SimulatedStretch
from bt_stretch.sim.world import FloorPlan, Item

DROP_HEIGHT = 0.1
NEAR, SEEN_WITHIN = 1.3, 0.3
EXPLORED_SHARE = 0.95
AT_PLACE, NEAR_PLACE = 0.6, 3.0  # metres from a named place: for the robot; for a thing or a person
ITS_OWN_SPOT = 0.1  # metres. Further from where a thing was, another of its kind may stand
TRAIL_STEP = 0.1  # metres

RATTLE = 0.25  # seconds for which a carried thing may leave one finger, and still count as held


class Judge:
    def __init__(self, physics: Physics, robot: SimulatedStretch, people: list[Person]) -> None:
        self._physics, self._robot, self._people = physics, robot, people
        self.begin_counting()
        self.begin_run()
        self._pose = robot.pose
        self._loose = [body for body, item in physics.items.items() if item.movable]
        self._tops = {body: physics.centre(body)[2] for body in self._loose}  # where each was last at rest or held
        self._falling: set[int] = set()
        self._last_grip: tuple[int | None, float] = None, -math.inf
        self._last_contact: dict[int, float] = {}

    def begin_counting(self) -> None:
        self.collisions = self.drops = 0
        self._metres = 0.0
        self._closest_person = math.inf

    def begin_run(self) -> None:
        self._trail = [self._robot.pose[:2]]
        self._starts = {body: self._physics.centre(body).copy() for body in self._physics.items}

    def watch(self) -> None:
        pose = self._robot.pose
        self._metres += pose.distance_to(self._pose.x, self._pose.y)
        self._pose = pose
        if pose.distance_to(*self._trail[-1]) > TRAIL_STEP:
            self._trail.append(pose[:2])
        self._watch_contacts()
        self._watch_falls()
        if self._robot.motors.base_moving:
            self._closest_person = min([self._closest_person, *(_gap_to(person, pose) for person in self._people)])

    def carried(self) -> set[int | None]:
        return {self._physics.gripped(), *(body for person in self._people for body in person.possessions)}

    def excuse(self, bodies: list[int]) -> None:
        """These were moved, and did not fall."""
        self._tops.update({body: self._physics.centre(body)[2] for body in bodies})

    def excuse_carrying(self) -> None:
        """The robot was moved, and did not drive."""
        self._pose = self._robot.pose

    def _watch_contacts(self) -> None:
        physics, motors = self._physics, self._robot.motors
        if (gripped := physics.gripped()) is not None:
            self._last_grip = gripped, physics.time
        held = self._last_grip[0] if physics.time - self._last_grip[1] < RATTLE else None
        arm_moves = any(motors.velocities._replace(gripper=0, head_pan=0, head_tilt=0))
        for mine, other in physics.touched:
            if (mine not in physics.robot_bodies and mine != held) or other in physics.robot_bodies or other == held:
                continue
            handling = mine == held or (mine in physics.fingers and other in self._tops)
            if handling and other not in physics.people and not motors.base_moving:
                continue
            lasting = physics.time - self._last_contact.get(other, -math.inf) < 1.0
            self.collisions += (motors.base_moving or arm_moves) and not lasting
            self._last_contact[other] = physics.time

    def _watch_falls(self) -> None:
        physics, carried = self._physics, self.carried()
        for body in self._loose:
            height = physics.data.xipos[body, 2]
            start = physics.model.body_dofadr[body]
            if body not in carried and self._tops[body] - height > DROP_HEIGHT and body not in self._falling:
                self.drops += not self._is_over_basket(body)
                self._falling.add(body)
            if body in carried or abs(physics.data.qvel[start : start + 3]).max() < 1e-3:
                self._tops[body] = height
                self._falling.discard(body)

    def _is_over_basket(self, body: int) -> bool:
        at = self._physics.centre(body)[:2]
        return any(item.kind == "basket" and item.gap_to(at) == 0 for item in self._physics.items.values())

    def verdict(
        self, expect: dict[str, Any], memory: Memory | None, believed: Pose | None = None, result: Any = None
    ) -> Verdict:
        """`believed` is where the robot takes itself to be in its map, whose frame need not be the world's. `result` is
        the tree's."""
        to_world = frame_change(believed, self._robot.pose) if believed else Pose()
        items, gripped = self._physics.items, self._physics.gripped()
        taken = [items[body] for person in self._people for body in person.possessions if body != gripped]
        held = [] if gripped is None else [items[gripped]]
        results, places = [], memory.places if memory else Places()
        areas = Areas(self._physics.world, places, to_world)
        for key, wanted in expect.items():
            if key in ("holding", "person_holds"):
                have = held if key == "holding" else taken
                results.append(not have if wanted == "none" else any(is_named(item, wanted) for item in have))
            elif key == "placed":
                results.append(self._is_placed(wanted, expect["on"]))
            elif key == "near":
                results.append(any(gap < NEAR for gap in self._gaps(wanted, *self._pose[:2])))
            elif key == "seen":
                things = [thing for thing in memory.objects.things() if thing.is_called(wanted)] if memory else []
                results.append(any(self._is_at(wanted, thing, to_world) for thing in things))
            elif key == "in_room":
                results.append(bool(areas.holds(wanted, np.array(self._pose), AT_PLACE)[0]))
            elif key == "tidied":
                results.append(self._is_tidied(wanted, expect["on"], expect.get("from", ""), areas))
            elif key == "delivered":
                results.append(self._is_delivered(wanted, expect["to"], areas))
            elif key == "patrolled":
                is_true = all(self._is_true(change, to_world) for change in result or () if isinstance(change, Change))
                results.append(is_true and self._has_visited(wanted or list(places.spots), areas))
            elif key == "explored":
                share = self.explored_share(memory, to_world) if memory else 0.0
                results.append((share >= EXPLORED_SHARE) == wanted)
        names = [item.name for item in taken]
        expected = all(results) if results else None
        holding = held[0].name if held else None
        closest = round(self._closest_person, 2) if math.isfinite(self._closest_person) else None
        return Verdict(expected, holding, names, self.drops, self.collisions, round(self._metres, 2), closest)

    def _is_placed(self, name: str, receptacle: str) -> bool:
        return any(self._rests_on(body, receptacle) for body in self._named(name))

    def _is_tidied(self, name: str, receptacle: str, room: str, areas: Areas) -> bool:
        meant = (body for body in self._named(name) if areas.holds(room, self._starts[body], NEAR_PLACE)[0])
        return all(self._rests_on(body, receptacle) for body in meant)

    def _is_delivered(self, name: str, to: str, areas: Areas) -> bool:
        """Someone there has it, or it has been set on furniture there."""
        for body in (body for body in self._named(name) if body != self._physics.gripped()):
            centre = self._physics.centre(body)
            owners = [np.array(person.pose) for person in self._people if body in person.possessions]
            is_set_down = self._rests_on(body, None) and math.dist(centre, self._starts[body]) > TRAIL_STEP
            if (owners or is_set_down) and areas.holds(to, owners[0] if owners else centre, NEAR_PLACE)[0]:
                return True
        return False

    def _has_visited(self, names: list[str], areas: Areas) -> bool:
        """With no names, every room that the robot can get well into."""
        trail, world = np.array(self._trail), self._physics.world
        if names:
            return all(areas.holds(name, trail, AT_PLACE).any() for name in names)
        plan = FloorPlan(world, with_people=True)
        stops = plan.points[plan.reachable(world.robot, PASSAGE) & (plan.clearance >= TURNING)].tolist()
        open_rooms = (room for room in world.rooms if any(room.contains(x, y, TURNING) for x, y in stops))
        return all(any(room.contains(x, y) for x, y in self._trail) for room in open_rooms)

    def _is_true(self, change: Change, to_world: Pose) -> bool:
        """What is said to be new is there, and what is said to be gone is not."""
        if change.what == "new":
            return self._is_at(change.thing.label, change.thing, to_world)
        return not self._is_at(change.thing.label, change.thing, to_world, ITS_OWN_SPOT)

    def _is_at(self, name: str, thing: Thing, to_world: Pose, within: float = SEEN_WITHIN) -> bool:
        return any(gap < within for gap in self._gaps(name, *to_world.to_world(np.array([thing.x, thing.y]))))

    def _named(self, name: str) -> list[int]:
        return [body for body in self._loose if is_named(self._physics.items[body], name)]

    def _rests_on(self, body: int, receptacle: str | None) -> bool:
        """None stands for any furniture."""
        items, centre = self._physics.items, self._physics.centre(body)
        for item in (item for item in items.values() if not item.movable and body not in self.carried()):
            surface = item.surface or 0.8 * item.size[2]
            is_on = item.gap_to(centre[:2]) == 0 and 0 < centre[2] - surface < max(items[body].size) / 2 + 0.06
            if is_on and (receptacle is None or is_named(item, receptacle)):
                return True
        return False

    def explored_share(self, memory: Memory, to_world: Pose) -> float:
        """Of the floor that the robot could drive on, how much is in its map."""
        from scipy.spatial import KDTree  # slow to import

        plan = FloorPlan(self._physics.world, with_people=True)
        floor = plan.points[plan.reachable(self._physics.world.robot, 0.35)]
        mapped = to_world.to_world(memory.occupancy.floor.points[:, :2])
        return float(np.mean(KDTree(mapped).query(floor)[0] < 0.1)) if len(floor) and len(mapped) else 0.0

    def _gaps(self, name: str, x: float, y: float) -> list[float]:
        """From a point to everything that goes by this name."""
        gaps = [
            person.pose.distance_to(x, y) - 0.15
            for person in self._people
            if bare_name(name).split()[-1:] == ["person"]
        ]
        for body, item in self._physics.items.items():
            if is_named(item, name):
                moved = self._physics.data.xpos[body, :2] - item.pose[:2]
                gaps.append(float(item.gap_to(np.array([x, y]) - moved)))
        return gaps


def _gap_to(person: Person, robot: Pose) -> float:
    ahead, aside = robot.to_base(np.array(person.pose[:2])).tolist()
    to_base = math.hypot(max(ahead - BASE_FRONT, BASE_BACK - ahead, 0.0), max(abs(aside) - BASE_HALF_WIDTH, 0.0))
    return max(to_base - PERSON_RADIUS, 0.0)


def is_named(item: Item, name: str) -> bool:
    return any(means(name, label) for label in (item.name, item.kind, f"{item.colour} {item.kind}"))
