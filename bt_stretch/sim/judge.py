"""Reads the truth: collisions, drops, who holds what, and whether a tree's expectation came about."""

import math
from typing import Any

import numpy as np

from bt_stretch.memory.memory import Memory
from bt_stretch.perception.words import bare_name, means
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, Pose
from bt_stretch.robot.poses import frame_change
from bt_stretch.sim.catalogue import PERSON_RADIUS
from bt_stretch.sim.people import Person
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.staging import Verdict
from bt_stretch.sim.stretch import SimulatedStretch
from bt_stretch.sim.world import FloorPlan, Item

DROP_HEIGHT = 0.1
NEAR, SEEN_WITHIN = 1.3, 0.3
EXPLORED_SHARE = 0.95

RATTLE = 0.25  # seconds for which a carried thing may leave one finger, and still count as held


class Judge:
    def __init__(self, physics: Physics, robot: SimulatedStretch, people: list[Person]) -> None:
        self._physics, self._robot, self._people = physics, robot, people
        self.begin_counting()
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

    def watch(self) -> None:
        pose = self._robot.pose
        self._metres += pose.distance_to(self._pose.x, self._pose.y)
        self._pose = pose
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

    def verdict(self, expect: dict[str, Any], memory: Memory | None, believed: Pose | None = None) -> Verdict:
        """`believed` is where the robot takes itself to be in its map, whose frame need not be the world's."""
        to_world = frame_change(believed, self._robot.pose) if believed else Pose()
        items, gripped = self._physics.items, self._physics.gripped()
        taken = [items[body] for person in self._people for body in person.possessions if body != gripped]
        held = [] if gripped is None else [items[gripped]]
        results = []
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
                places = (to_world.to_world(np.array([thing.x, thing.y])) for thing in things)
                results.append(any(gap < SEEN_WITHIN for place in places for gap in self._gaps(wanted, *place)))
            elif key == "explored":
                share = self.explored_share(memory, to_world) if memory else 0.0
                results.append((share >= EXPLORED_SHARE) == wanted)
        names = [item.name for item in taken]
        expected = all(results) if results else None
        holding = held[0].name if held else None
        closest = round(self._closest_person, 2) if math.isfinite(self._closest_person) else None
        return Verdict(expected, holding, names, self.drops, self.collisions, round(self._metres, 2), closest)

    def _is_placed(self, name: str, receptacle: str) -> bool:
        items, loose = self._physics.items, [body for body in self._loose if body not in self.carried()]
        for body in (body for body in loose if is_named(items[body], name)):
            centre = self._physics.centre(body)
            for item in (item for item in items.values() if is_named(item, receptacle) and not item.movable):
                surface = item.surface or 0.8 * item.size[2]
                if item.gap_to(centre[:2]) == 0 and 0 < centre[2] - surface < max(items[body].size) / 2 + 0.06:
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
