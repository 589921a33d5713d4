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

VELOCITY_LAPSE = 0.5
BASE_X_SPEED = 0.1
ACCELERATIONS = Joints(0.2, 0.14, 5.0, 8.0, 8.0, 8.0, 8.0, 8.0)
FINGER_GIVE = 0.15  # how far, in gripper units, the servo closes past first touch before it stalls


class Motors:
    """Set points that move at the real speeds and accelerations. The heading is not wrapped."""

    def __init__(self, pose: Pose, joints: Joints) -> None:
        self.pose, self.joints, self.targets = pose, joints, joints
        self.velocities = Joints()
        self._wheels = (0.0, 0.0)
        self._wheel_targets = (0.0, 0.0)
        self._lapse = 0.0
        self._to_roll = 0.0
        self._stall = LOWEST.gripper
        self.frozen = False  # by the run-stop; the targets are kept, which is the worst that a robot might do

    @property
    def base_moving(self) -> bool:
        return self._wheels != (0.0, 0.0)

    @property
    def moving(self) -> bool:
        return self.base_moving or any(self.velocities)

    def move_to(self, targets: Joints) -> None:
        self.targets = Joints(*np.clip(targets, LOWEST, HIGHEST).tolist())

    def drive(self, forward: float, turn: float) -> None:
        left, right = (forward + side * turn * WHEEL_SEPARATION / 2 for side in (-1, 1))
        self._wheel_targets = (_within(left, WHEEL_SPEED), _within(right, WHEEL_SPEED))
        self._lapse, self._to_roll = VELOCITY_LAPSE, 0.0

    def roll(self, metres: float) -> None:
        """Drive straight by a distance, as manipulation mode does."""
        self._lapse, self._to_roll = 0.0, metres

    def stall_gripper(self, width: float | None) -> None:
        """Say how wide the object between the fingers is, in gripper units, if there is one."""
        stall = LOWEST.gripper if width is None else width - FINGER_GIVE
        if abs(stall - self._stall) > 0.005:  # contacts jitter
            self._stall = stall

    def advance(self, seconds: float) -> None:
        if self.frozen:
            self.velocities, self._wheels, self._lapse = Joints(), (0.0, 0.0), self._lapse - seconds
            return
        reachable = self.targets._replace(gripper=max(self.targets.gripper, min(self._stall, self.joints.gripper)))
        if self.joints != reachable or any(self.velocities):
            limits = zip(self.joints, self.velocities, reachable, SPEEDS, ACCELERATIONS, strict=True)
            positions, velocities = zip(*(_approach(*joint, seconds) for joint in limits), strict=True)
            self.joints, self.velocities = Joints(*positions), Joints(*velocities)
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
            left, right = (
                now + _within(to - now, WHEEL_ACCELERATION * seconds) for now, to in zip(before, targets, strict=True)
            )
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
