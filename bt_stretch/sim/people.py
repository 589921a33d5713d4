"""People, as scripts that act on the robot only through a hand."""

import itertools
import math
import random

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.robot.commands import speech_seconds
from bt_stretch.robot.kinematics import Array, Pose, sticks_out, wrap
from bt_stretch.sim.catalogue import PERSON_RADIUS
from bt_stretch.sim.physics import Hand, Physics
from bt_stretch.sim.polygons import Mask
from bt_stretch.sim.stretch import SimulatedStretch
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.walking import STEP, WALKING_SPEED, Script, Walker, wait
from bt_stretch.sim.world import CELL

MANNERS = ("attentive", "slow", "distracted", "bumps", "leaves", "refuses")
ROUGH_MANNERS = ("leans", "knocks", "tugs", "light")
REACH = 0.9  # along the floor, from the middle of the body, leaning a little
LOWEST_LIFT = 0.4  # below which someone who stands does not take it for an offer
REACH_AT_REST = 0.75  # from between the shoulders of someone who sits or lies
ATTENDS_WITHIN = 1.6  # metres from a robot whose arm is out, at which they stay where they are
FORCE = (2.6, 10.0)  # newtons with which people take an object that is still gripped
PATIENCE = (2.5, 5.0)  # seconds for which they keep that up
RAMP = 0.5  # seconds in which a pull comes to its full force
HELD_OUT = 0.08  # metres of the arm, from which it is an offer
LOOKS_UP_EVERY = 40.0  # mean seconds, of someone who is distracted
HAND_STIFFNESS, HAND_STRENGTH = 130.0, 25.0  # newtons for each metre from where it should be, and at most
FARTHEST_WALK = 200  # cells, of someone who leaves
GRAVITY = 9.81

# Newtons and seconds, each from least to most.
BUMP_FORCE, BUMP_LASTS, KNOCK_LASTS = (4.0, 12.0), (0.1, 0.6), (0.6, 1.5)
LEAN_FORCE, LEAN_LASTS = (5.0, 20.0), (2.0, 6.0)  # from a resting hand to a resting forearm
TUG_FORCE, TUG_LASTS = (3.0, 10.0), (0.3, 1.2)  # to test whether it comes free
LIGHT_FORCE = (0.3, 1.5)  # of someone who waits to be given it

Range = tuple[float, float]


class Person:
    def __init__(self, physics: Physics, robot: SimulatedStretch, index: int, manner: str, seed: int) -> None:
        self.manner = manner
        self._body = physics.world.people[index]
        self.pose = self._body.pose
        self.hand = Hand(physics, index)
        self.took_hold_at: float | None = None  # first
        self._physics, self._robot, self._index = physics, robot, index
        self._dice = random.Random(f"person {index} {seed}")
        self._offered_for = 0.0
        self._pocketed: list[int] = []
        self._script = self._live()
        self._walker = Walker(physics, robot, index, seed, self._step_to)
        self._has_left = False
        self.hand.position[:] = self._resting_place()

    @property
    def possessions(self) -> list[int]:
        return [*self._pocketed, *([] if self.hand.holds is None else [self.hand.holds])]

    def advance(self) -> None:
        self._offered_for = self._offered_for + STEP if self._is_offered() else 0.0
        if self._is_free_to_walk():
            self._walker.advance(self.pose)
        self._move_hand(self._resting_place())
        next(self._script)
        self.hand.hang_from(self._in_world(*self._body.shoulder))

    def _is_free_to_walk(self) -> bool:
        robot = self._robot
        attends = self.pose.distance_to(*robot.pose[:2]) < ATTENDS_WITHIN and sticks_out(robot.motors.joints)
        return self._body.posture == "standing" and self.hand.holds is None and not (attends or self._has_left)

    def _live(self) -> Script:
        while True:
            while not self._offered_for or self.hand.holds == self._physics.gripped():
                yield
            if (body := self.hand.holds) is not None:  # to free the hand
                self.hand.let_go()
                self._physics.put(body, self._physics.out_of_sight(list(self._physics.items).index(body)), np.eye(3))
                self._pocketed.append(body)
            yield from self._respond()
            if self.hand.holds is None:
                yield from itertools.repeat(None)

    def _respond(self) -> Script:
        dice = self._dice
        if self.manner == "leaves" and self._body.posture == "standing":
            yield from wait(dice.uniform(0.0, 3.0))
            yield from self._walk_away()
        if self.manner == "distracted":
            yield from self._until_noticed()
        if self.manner not in ("leaves", "refuses"):
            yield from wait(dice.uniform(5.0, 10.0) if self.manner == "slow" else dice.uniform(0.3, 2.0))
            false_start = {"bumps": self._bump, "knocks": self._knock, "leans": self._lean, "tugs": self._tug}
            for _ in range(dice.randint(1, 3) if self.manner in false_start else 0):
                yield from false_start[self.manner]()
                if self.hand.holds is not None:
                    return
                yield from wait(dice.uniform(1.0, 3.0))
            while self.hand.holds is None:
                yield from self._take(LIGHT_FORCE if self.manner == "light" else FORCE, PATIENCE)
                yield from wait(0 if self.hand.holds else dice.uniform(2.0, 4.0))

    def _is_offered(self) -> bool:
        """An object held out, within reach, on an arm that has stopped."""
        motors = self._robot.motors
        if motors.joints.arm < HELD_OUT or self._physics.gripped() is None:
            return False
        arm_moves = motors.velocities.lift or motors.velocities.arm or motors.velocities.wrist_pitch
        return not (arm_moves or motors.base_moving) and self._can_reach(self._robot.grasp_point)

    def _can_reach(self, point: Array) -> bool:
        if self._body.posture == "standing":
            return self._robot.motors.joints.lift >= LOWEST_LIFT and self.pose.distance_to(*point[:2]) < REACH
        x, _, z = self._body.shoulder
        ahead, _ = self.pose.to_base(point[:2])
        is_behind = self._body.posture == "seated" and ahead < 0
        return math.dist(self._in_world(x, 0.0, z), point) < REACH_AT_REST and not is_behind

    def _until_noticed(self) -> Script:
        """Each sentence has an even chance of getting through; unprompted, they look up now and then."""
        heard = len(self._robot.said)
        while self._dice.random() > STEP / LOOKS_UP_EVERY:
            if heard < len(self._robot.said):
                heard += 1
                if self._dice.random() < 0.5:
                    yield from wait(speech_seconds(self._robot.said[-1][1]))
                    return
            yield

    def _reach(self) -> Script:
        """Turn to the object and bring the hand to it, unless it is withdrawn."""
        while self._offered_for and (body := self._physics.gripped()) is not None:
            centre = self._physics.centre(body)
            turn = wrap(self.pose.bearing_to(*centre[:2]) - self.pose.heading)
            if self._body.posture != "standing":
                turn = 0.0
            self._stand(self.pose._replace(heading=self.pose.heading + min(max(turn, -0.3), 0.3)))
            if abs(turn) < 0.6:
                if np.linalg.norm(self.hand.position - centre) < 0.05:
                    return
                self._move_hand(centre)
            yield

    def _take(self, newtons: Range, seconds: Range) -> Script:
        """Pull, and keep the object if the gripper loosens in time."""
        yield from self._reach()
        if not self._offered_for or (body := self._physics.gripped()) is None:
            return
        self.hand.grasp(body)
        self.took_hold_at = self.took_hold_at or self._physics.time
        # Anything from a level pull to a straight lift.
        rise, strength = self._dice.uniform(0, math.pi / 2), self._dice.uniform(*newtons)
        dx, dy = self.pose[:2] - self.hand.position[:2]
        toward = math.atan2(dy, dx)
        force = strength * np.array(
            [math.cos(toward) * math.cos(rise), math.sin(toward) * math.cos(rise), math.sin(rise)]
        )
        patience = self._dice.uniform(*seconds)
        for tick in itertools.count(1):
            if self._physics.gripped() != body:
                return
            loosening = self._robot.motors.is_opening
            if not loosening and (tick * STEP > patience or not self._offered_for):
                self.hand.let_go()
                return
            self.hand.push(force * min(1.0, tick * STEP / RAMP))
            yield

    def _tug(self) -> Script:
        return self._take(TUG_FORCE, TUG_LASTS)

    def _bump(self) -> Script:
        """A knock on the gripper, from any side, or a hand that brushes along it."""
        return self._press(BUMP_FORCE, BUMP_LASTS)

    def _knock(self) -> Script:
        return self._press(BUMP_FORCE, KNOCK_LASTS)

    def _lean(self) -> Script:
        """Mostly downward, and to some side."""
        return self._press(LEAN_FORCE, LEAN_LASTS, bias=(0.0, 0.0, -2.0))

    def _press(self, newtons: Range, seconds: Range, bias: tuple[float, float, float] = (0.0, 0.0, 0.0)) -> Script:
        """Push on the gripper, without hold of the object."""
        yield from self._reach()
        if not self._offered_for:
            return
        direction = np.array([self._dice.gauss(mean, 1) for mean in bias])
        applied = self._physics.data.xfrc_applied[self._physics.wrist, :3]
        applied[:] = direction / np.linalg.norm(direction) * self._dice.uniform(*newtons)
        at = self.hand.position.copy()
        for _ in wait(self._dice.uniform(*seconds)):
            self._move_hand(at)
            yield
        applied[:] = 0.0

    def _walk_away(self) -> Script:
        """To the farthest place that they can walk to without squeezing past the robot."""
        self._has_left = True
        plan = TrueFloor(self._physics.world)
        free = plan.clearance >= PERSON_RADIUS + 0.03
        for centre, radius in ((self._robot.pose[:2], 0.6), (self._robot.grasp_point[:2], 0.3)):
            free &= np.linalg.norm(plan.points - centre, axis=-1) > radius
        free |= np.linalg.norm(plan.points - self.pose[:2], axis=-1) < 0.1
        way = _way_to_farthest(free, plan.cell(self.pose.x, self.pose.y))
        cells_a_step = round(WALKING_SPEED * STEP / CELL)
        for cell in way[::cells_a_step]:
            x, y = plan.points[tuple(cell)]
            self._step_to(Pose(x, y, self.pose.bearing_to(x, y)))
            yield

    def _step_to(self, pose: Pose) -> None:
        self._stand(pose)
        self.hand.position[:] = self._resting_place()

    def _stand(self, pose: Pose) -> None:
        self.pose = pose
        self._physics.stand(self._index, pose)

    def _resting_place(self) -> Array:
        x, y, z = self._body.hand
        if self.hand.holds is None:
            return self._in_world(x, y, z)
        clear_of_mesh = 0.15 if self._body.form else 0.0
        return self._in_world(x + 0.2 + clear_of_mesh, -0.2, z + 0.3 - clear_of_mesh)

    def _in_world(self, x: float, y: float, z: float) -> Array:
        return np.array([*self.pose.to_world(np.array([x, y])), z])

    def _move_hand(self, goal: Array) -> None:
        force = HAND_STIFFNESS * (goal - self.hand.position)
        force *= min(1.0, HAND_STRENGTH / (float(np.linalg.norm(force)) + 1e-9))
        force[2] += 0.0 if self.hand.holds is None else GRAVITY * self._physics.mass(self.hand.holds)
        self.hand.push(force)


def _way_to_farthest(free: Mask, start: tuple[int, int]) -> list[NDArray[np.intp]]:
    """Flood the free cells in rings from the start, and then trace a way back from the last ring."""
    reached = np.zeros_like(free)
    reached[start] = True
    rings = [np.argwhere(reached)]
    while (ring := ndimage.binary_dilation(reached, mask=free) & ~reached).any() and len(rings) < FARTHEST_WALK:
        rings.append(np.argwhere(ring))
        reached |= ring
    way_back = [rings[-1][0]]
    for earlier in reversed(rings[:-1]):
        steps = np.abs(earlier - way_back[-1]).sum(axis=1)
        way_back.append(earlier[steps.argmin()])
    return way_back[::-1]
