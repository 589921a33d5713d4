"""One simulated home with its robot, people and judge."""

import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bt_stretch.errors import BadInput, suggest
from bt_stretch.memory.memory import Memory
from bt_stretch.robot.kinematics import HIGHEST, OPENING_PER_UNIT, TURN_RADIUS, Array, CameraName, Joints, Pose
from bt_stretch.robot.link import Frame
from bt_stretch.sim.bridge import STEP_SECONDS
from bt_stretch.sim.changes import Changes
from bt_stretch.sim.conditions import IDEAL, Traits
from bt_stretch.sim.expectations import is_named
from bt_stretch.sim.faults import Faults
from bt_stretch.sim.judge import Judge
from bt_stretch.sim.loading import find_world
from bt_stretch.sim.people import MANNERS, ROUGH_MANNERS, Person
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.staging import Verdict
from bt_stretch.sim.stretch import SimulatedStretch
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.walking import STEP
from bt_stretch.sim.world import World

MIXTURES = {"mixed": MANNERS, "rough": ROUGH_MANNERS}
CHOICES = (*MANNERS, *MIXTURES, "none")


def load_world(name: str | Path, seed: int, manner: str = "attentive", assets: str | Path | None = None) -> World:
    if manner not in CHOICES:
        raise BadInput(f"there is no manner '{manner}'{suggest(manner, CHOICES)}")
    world = find_world(name, seed, assets)
    return replace(world, people=[]) if manner == "none" else world


def manner_for(manner: str, seed: int) -> str:
    return random.Random(f"manner {seed}").choice(MIXTURES[manner]) if manner in MIXTURES else manner


def _require_room(world: World, pose: Pose) -> None:
    plan = TrueFloor(world, with_people=True)
    if plan.clearance[plan.cell(pose.x, pose.y)] < TURN_RADIUS:
        raise BadInput(
            f"the robot cannot stand at ({pose.x:g}, {pose.y:g}): it needs {TURN_RADIUS:.2f} m of free floor all "
            "round; `bt-stretch sim show` describes the world"
        )


class Simulation:
    """A `Body` for the bridge."""

    def __init__(
        self,
        world: World,
        seed: int,
        manner: str,
        holding: str | None,
        effort_noise: float = 1.0,
        traits: Traits = IDEAL,
        start: Pose | None = None,
    ) -> None:
        """With `start` the robot stands there, and reports the pose of the world's own start."""
        usual_start = world.robot
        if start:
            _require_room(world, start)
            world = replace(world, robot=start)
        self.physics = physics = Physics(world, traits.arm_offset)
        held = None if holding is None else self._body_of(holding)
        self.robot = SimulatedStretch(physics, seed, held, traits, effort_noise)
        self.faults = Faults(traits, seed)
        if start:
            self.faults.slam.overlook(usual_start, start)
        self._people_due = 0.0
        self.motors = self.robot.motors
        self.people = [Person(physics, self.robot, n, manner_for(manner, seed), seed) for n in range(len(world.people))]
        for _ in range(5):  # the fingers take hold and loose things settle
            self._step(STEP_SECONDS)
        physics.time = 0.0
        self.judge = Judge(physics, self.robot, self.people)
        self._changes = Changes(physics)
        self.robot.on_picture = self._changes.notice

    def advance(self, seconds: float) -> None:
        self._step(seconds)
        if self.physics.world.changes:
            self.judge.excuse(self._changes.apply(self.judge.carried(), self.robot.pose))
        self.judge.watch()

    def carry_to(self, pose: Pose) -> None:
        """Someone lifts the robot and puts it down here. Its wheels and its SLAM notice nothing."""
        _require_room(self.physics.world, pose)
        self.faults.slam.overlook(self.motors.pose, pose)
        self.robot.carry_to(pose)
        self.judge.excuse_carrying()

    def measure(self) -> tuple[Pose, Joints, Joints, Joints]:
        return self.robot.measure()

    def aim(self, camera: CameraName, full_size: bool) -> Callable[[], Frame]:
        return self.robot.aim(camera, full_size)

    def sweep(self) -> Callable[[], Array]:
        return self.robot.sweep()

    def speak(self, text: str) -> None:
        self.robot.speak(text)

    def verdict(
        self, expect: dict[str, Any], memory: Memory | None, believed: Pose | None = None, result: Any = None
    ) -> Verdict:
        for _ in range(10):  # so that what was let go on the last tick has time to fall
            self.advance(STEP_SECONDS)
        verdict = self.judge.verdict(expect, memory, believed, result)
        self.judge.begin_counting()
        return verdict

    def _step(self, seconds: float) -> None:
        self._people_due -= seconds
        if self._people_due < -1e-6:  # they keep their own pace when the physics runs in finer steps
            self._people_due += STEP
            for person in self.people:
                person.advance()
        self.robot.advance(seconds)

    def _body_of(self, name: str) -> int:
        widest = HIGHEST.gripper * OPENING_PER_UNIT - 0.02
        fitting = {body: item for body, item in self.physics.items.items() if item.movable and item.size[1] < widest}
        for body, item in sorted(fitting.items(), key=lambda pair: pair[1].name != name):
            if is_named(item, name):
                return body
        hint = suggest(name, [*(item.name for item in fitting.values()), "none"])
        raise BadInput(f"this world has no '{name}' that the robot could hold{hint}")
