"""How the Stretch's motors follow their commands. The mock and the simulator share it."""

import math

import numpy as np

from bt_stretch.robot.kinematics import (
    HIGHEST,
    LOWEST,
    SPEEDS,
    WHEEL_ACCELERATION,
    WHEEL_SEPARATION,
    WHEEL_SPEED,
    Joints,
    Pose,
)
from bt_stretch.sim.conditions import IDEAL, Traits
from bt_stretch.sim.fingers import IdealFingers, SpringFingers

VELOCITY_LAPSE = 0.5
BASE_X_SPEED = 0.1
ACCELERATIONS = Joints(0.2, 0.14, 5.0, 8.0, 8.0, 8.0, 8.0, 8.0)
ABRUPT_ACCELERATION = 2.0  # m/s², of wheels that follow no ramp
GRIPPER_MASS, CUP_MASS = 0.17, 0.12  # kilograms, as if at the grasp centre


class Motors:
    """Joints that move at the real speeds and accelerations. The heading is not wrapped.

    `joints` are where they truly are. `targets` are as commanded, which for a real servo is not quite the same.
    """

    def __init__(self, pose: Pose, joints: Joints, traits: Traits = IDEAL) -> None:
        self.traits = traits
        self.fingers = SpringFingers(traits.spring) if traits.spring else IdealFingers()
        self.payload = 0.0  # kilograms that hang from the wrist
        self.pose, self.targets = pose, joints
        self.joints = self._misplaced(joints)
        self.velocities = Joints()
        self._wheels = (0.0, 0.0)
        self._wheel_targets = (0.0, 0.0)
        self._lapse = 0.0
        self._to_roll = 0.0
        self._highest = HIGHEST._replace(gripper=math.inf, wrist_pitch=traits.highest_pitch)
        self.frozen = False  # by the run-stop; the targets are kept, which is the worst that a robot might do

    @property
    def base_moving(self) -> bool:
        return self._wheels != (0.0, 0.0)

    @property
    def moving(self) -> bool:
        """By command, and not by the gripper's own back-off."""
        is_backing_off = self.velocities.gripper > 0 and not self.is_opening
        return self.base_moving or any(self.velocities._replace(gripper=0.0) if is_backing_off else self.velocities)

    @property
    def is_opening(self) -> bool:
        """By command, and not by the servo's own back-off."""
        return self.velocities.gripper > 0 and self.targets.gripper > self.joints.gripper

    def move_to(self, targets: Joints) -> None:
        self.targets = Joints(*np.clip(targets, LOWEST, self._highest).tolist())
        self.fingers.aim()

    def start_holding(self, width: float, mass: float) -> None:
        """Be at rest, squeezing an object of this width, in gripper units."""
        self.payload = mass
        self.fingers.meet(width)
        self.move_to(self.targets._replace(gripper=LOWEST.gripper))
        self.joints = self._misplaced(self.targets)._replace(gripper=self.fingers.resting_place(width, LOWEST.gripper))

    def drive(self, forward: float, turn: float) -> None:
        left, right = (forward + side * turn * WHEEL_SEPARATION / 2 for side in (-1, 1))
        self._wheel_targets = (_within(left, WHEEL_SPEED), _within(right, WHEEL_SPEED))
        self._lapse, self._to_roll = VELOCITY_LAPSE, 0.0

    def roll(self, metres: float) -> None:
        """Drive straight by a distance, as manipulation mode does."""
        self._lapse, self._to_roll = 0.0, metres

    def advance(self, seconds: float) -> None:
        if self.frozen:
            self.velocities, self._wheels, self._lapse = Joints(), (0.0, 0.0), self._lapse - seconds
            return
        self._move_joints(seconds)
        self._move_wheels(seconds)

    def _misplaced(self, targets: Joints) -> Joints:
        """Where these commands put the joints, given the wrist's sag and the head's calibration."""
        weight = (GRIPPER_MASS + self.payload) / (GRIPPER_MASS + CUP_MASS)
        sag = self.traits.sag * weight * math.cos(targets.wrist_pitch)
        pan_offset, tilt_offset = self.traits.head_offset
        return targets._replace(
            wrist_pitch=targets.wrist_pitch - sag,
            head_pan=targets.head_pan + pan_offset,
            head_tilt=targets.head_tilt + tilt_offset,
        )

    def _resting_places(self) -> Joints:
        now, goal, miss = self.joints, self._misplaced(self.targets), self.traits.head_miss
        return goal._replace(
            gripper=self.fingers.resting_place(now.gripper, goal.gripper),
            # Friction stops the head as soon as it is this near.
            head_pan=min(max(now.head_pan, goal.head_pan - miss), goal.head_pan + miss),
            head_tilt=min(max(now.head_tilt, goal.head_tilt - miss), goal.head_tilt + miss),
        )

    def _move_joints(self, seconds: float) -> None:
        goal = self._resting_places()
        if self.joints != goal or any(self.velocities):
            limits = zip(self.joints, self.velocities, goal, SPEEDS, ACCELERATIONS, strict=True)
            positions, velocities = zip(*(_approach(*joint, seconds) for joint in limits), strict=True)
            self.joints, self.velocities = Joints(*positions), Joints(*velocities)
        self.fingers.advance(self.joints.gripper, self.velocities.gripper == 0, seconds)

    def _move_wheels(self, seconds: float) -> None:
        if abs(self._to_roll) > 0.001:
            speed = sum(self._wheels) / 2
            rolled, speed = _approach(0.0, speed, self._to_roll, BASE_X_SPEED, WHEEL_ACCELERATION, seconds)
            self._to_roll -= rolled
            self._wheels = (speed, speed)
            self._travel(rolled, rolled)
        elif self._lapse > 1e-9 or self.base_moving:
            targets = self._wheel_targets if self._lapse > 1e-9 else (0.0, 0.0)
            self._lapse -= seconds
            before = self._wheels
            most = (ABRUPT_ACCELERATION if self.traits.brakes_at_once else WHEEL_ACCELERATION) * seconds
            left, right = (now + _within(to - now, most) for now, to in zip(before, targets, strict=True))
            self._wheels = (left, right)
            self._travel((before[0] + left) / 2 * seconds, (before[1] + right) / 2 * seconds)

    def _travel(self, left: float, right: float) -> None:
        x, y, heading = self.pose
        distance, turn = (left + right) / 2, (right - left) / WHEEL_SEPARATION
        middle = heading + turn / 2
        self.pose = Pose(x + distance * math.cos(middle), y + distance * math.sin(middle), heading + turn)


def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _approach(
    position: float, velocity: float, target: float, speed: float, acceleration: float, seconds: float
) -> tuple[float, float]:
    """One step of a trapezoidal profile."""
    gap, change = target - position, acceleration * seconds
    if abs(gap) <= change * seconds and abs(velocity) <= change * 1.5:
        return target, 0.0
    stoppable = math.sqrt(change**2 / 4 + 2 * acceleration * abs(gap)) - change / 2
    velocity += _within(math.copysign(min(speed, stoppable), gap) - velocity, change)
    return position + velocity * seconds, velocity
