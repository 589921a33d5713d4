"""Reads the truth: collisions, drops, who holds what, and where the robot went."""

import math
from typing import Any

import numpy as np

from bt_stretch.memory.memory import Memory
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, Pose
from bt_stretch.robot.poses import frame_change
from bt_stretch.sim.catalogue import PERSON_RADIUS
from bt_stretch.sim.expectations import QUALIFIERS, Course, Truth
from bt_stretch.sim.people import Person
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.staging import Verdict
from bt_stretch.sim.stretch import SimulatedStretch

DROP_HEIGHT, TRAIL_STEP = 0.1, 0.1  # metres
AT_REST = 1e-3  # metres a second
SAME_COLLISION = 1.0  # seconds within which another touch of the same thing does not count again
RATTLE = 0.25  # seconds for which a carried thing may leave one finger, and still count as held


class Judge:
    def __init__(self, physics: Physics, robot: SimulatedStretch, people: list[Person]) -> None:
        self._physics, self._robot, self._people = physics, robot, people
        self.begin_counting()
        self.begin_run()
        self._pose = robot.pose
        self._loose = [body for body, item in physics.items.items() if item.movable]
        self._tops = {body: physics.centre(body)[2] for body in self._loose}  # where each was last at rest or held
        self._ups = {body: np.array([0.0, 0.0, 1.0]) for body in self._loose}  # in its own frame, when it last rested
        self._falling: set[int] = set()
        self._last_grip: tuple[int | None, float] = None, -math.inf
        self._last_contact: dict[int, float] = {}

    def begin_counting(self) -> None:
        self.collisions = self.drops = 0
        self._metres = 0.0
        self._closest_person = math.inf
        self._tilt: float | None = None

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
        self._watch_tilt()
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
        held = self._held()
        arm_moves = any(motors.velocities._replace(gripper=0, head_pan=0, head_tilt=0))
        for mine, other in physics.touched:
            is_mine, other_is_mine = (body in physics.robot_bodies or body == held for body in (mine, other))
            if not is_mine or other_is_mine:
                continue
            handling = mine == held or (mine in physics.fingers and other in self._loose)
            if handling and other not in physics.people and not motors.base_moving:
                continue
            lasting = physics.time - self._last_contact.get(other, -math.inf) < SAME_COLLISION
            if (motors.base_moving or arm_moves) and not lasting:
                self.collisions += 1
            self._last_contact[other] = physics.time

    def _watch_falls(self) -> None:
        physics, carried = self._physics, self.carried()
        for body in self._loose:
            height = physics.data.xipos[body, 2]
            start = physics.model.body_dofadr[body]
            if body not in carried and self._tops[body] - height > DROP_HEIGHT and body not in self._falling:
                if not self._is_over_basket(body):
                    self.drops += 1
                self._falling.add(body)
            if body in carried or abs(physics.data.qvel[start : start + 3]).max() < AT_REST:
                self._tops[body] = height
                self._falling.discard(body)
                if body not in carried and body != self._held():
                    self._ups[body] = physics.data.xmat[body, 6:].copy()

    def _watch_tilt(self) -> None:
        body = self._physics.gripped()
        is_theirs = self._robot.motors.is_opening and any(person.hand.holds == body for person in self._people)
        if body is not None and body in self._ups and not is_theirs:
            lean = math.acos(np.clip(self._physics.data.xmat[body, 6:] @ self._ups[body], -1.0, 1.0))
            self._tilt = max(self._tilt or 0.0, round(math.degrees(lean), 1))

    def _held(self) -> int | None:
        body, gripped_at = self._last_grip
        return body if self._physics.time - gripped_at < RATTLE else None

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
        course = Course(self._starts, [*self._trail, self._pose[:2]], result)
        truth = Truth(self._physics, self._people, course, memory or Memory(Pose()), to_world)
        results = [truth.bears_out(key, expect) for key in expect if key not in QUALIFIERS]
        names = [item.name for item in taken]
        expected = all(results) if results else None
        holding = None if gripped is None else items[gripped].name
        closest = round(self._closest_person, 2) if math.isfinite(self._closest_person) else None
        return Verdict(
            expected, holding, names, self.drops, self.collisions, round(self._metres, 2), closest, self._tilt
        )


def _gap_to(person: Person, robot: Pose) -> float:
    ahead, aside = robot.to_base(np.array(person.pose[:2])).tolist()
    to_base = math.hypot(max(ahead - BASE_FRONT, BASE_BACK - ahead, 0.0), max(abs(aside) - BASE_HALF_WIDTH, 0.0))
    return max(to_base - PERSON_RADIUS, 0.0)
