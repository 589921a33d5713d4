"""Drives a route by velocity, and brakes for what the lidar finds in the way."""

import math

import numpy as np

from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.navigation.planner import Leg
from bt_stretch.robot.commands import Drive
from bt_stretch.robot.kinematics import (
    BASE_BACK,
    BASE_FRONT,
    BASE_HALF_WIDTH,
    TURN_RADIUS,
    WHEEL_ACCELERATION,
    WHEEL_SEPARATION,
    sticks_out,
    wrap,
)
from bt_stretch.robot.robot import Robot

BRAKING = 0.8 * WHEEL_ACCELERATION
TURN_BRAKING = BRAKING / (WHEEL_SEPARATION / 2)
STALL_TICKS = 50  # of being sent a velocity and not moving


class Follower:
    """Every move ends at rest, or raises `blocked`, `stuck` or `arm_out` once at rest."""

    def __init__(self, robot: Robot, drive: Drive) -> None:
        self._robot, self._drive = robot, drive
        self._stalled = 0

    @property
    def _delay(self) -> float:
        """Seconds from measuring to the wheels' answer: a round trip, and the wait for the next."""
        return 0.05 + 2 * self._robot.latency

    def follow(self, legs: list[Leg], message: str) -> Steps[None]:
        for leg in legs:
            if self._robot.pose.distance_to(leg.x, leg.y) > 0.03:
                if not leg.reverse:
                    yield from self.turn(
                        wrap(self._robot.pose.bearing_to(leg.x, leg.y) - self._robot.pose.heading), message
                    )
                yield from self._straight(leg, message)

    def turn(self, angle: float, message: str) -> Steps[None]:
        heading = self._robot.pose.heading
        while abs(angle) > 0.02 or abs(self._robot.velocity[1]) > 0.06:
            rate = self._robot.velocity[1]
            sweep = min(abs(angle), rate**2 / (2 * TURN_BRAKING) + abs(rate) * self._delay + 0.15)
            if self._tail_hits(math.copysign(sweep, angle)):
                yield from self._give_up("blocked", "something is too close to turn")
            yield from self._command(0.0, _speed_for(angle, TURN_BRAKING, self._delay), message)
            angle -= wrap(self._robot.pose.heading - heading)
            heading = self._robot.pose.heading
        yield from self._stop(message)

    def _straight(self, leg: Leg, message: str) -> Steps[None]:
        start = self._robot.pose
        direction = start.bearing_to(leg.x, leg.y)
        sign = -1.0 if leg.reverse else 1.0
        while True:
            pose, speed = self._robot.pose, abs(self._robot.velocity[0])
            dx, dy = leg.x - pose.x, leg.y - pose.y
            remaining = dx * math.cos(direction) + dy * math.sin(direction)
            if remaining < 0.015:
                break
            if self._room(sign) < min(remaining + 0.05, speed**2 / (2 * BRAKING) + speed * self._delay + 0.2):
                yield from self._give_up("blocked", "something is in the way")
            aside = dy * math.cos(direction) - dx * math.sin(direction)
            error = wrap(direction + math.atan2(aside, 0.5) - pose.heading + (math.pi if leg.reverse else 0.0))
            # Ask only for what the wheels can give soon: while both ramp at their limit they cannot steer.
            forward = min(
                _speed_for(remaining, BRAKING, self._delay), self._robot.limits.forward, speed + 0.14 * self._delay
            )
            yield from self._command(sign * forward, min(max(0.3 / self._delay * error, -0.2), 0.2), message)
        yield from self._stop(message)

    def _room(self, sign: float) -> float:
        """How far the base can roll that way."""
        x, y = self._robot.scan().T
        along = sign * x[np.abs(y) < BASE_HALF_WIDTH + 0.025]
        return float(along[along > 0].min(initial=np.inf)) - (BASE_FRONT if sign > 0 else -BASE_BACK)

    def _tail_hits(self, angle: float) -> bool:
        scan = self._robot.scan()
        near = scan[np.hypot(*scan.T) < TURN_RADIUS + 0.02]
        if not len(near):
            return False
        turned = (near @ (1, 1j))[:, None] * np.exp(-1j * np.linspace(angle / 8, angle, 8))
        inside = (turned.real > BASE_BACK - 0.01) & (turned.real < BASE_FRONT + 0.01)
        return bool((inside & (np.abs(turned.imag) < BASE_HALF_WIDTH + 0.01)).any())

    def _command(self, forward: float, turn: float, message: str) -> Steps[None]:
        if sticks_out(self._robot.joints):
            yield from self._give_up("arm_out", "the arm was moved out in mid-drive, and the route has no room for it")
        self._drive.set_velocity(forward, turn)
        yield message
        self._stalled = self._stalled + 1 if self._robot.base_stalled else 0
        if self._stalled > STALL_TICKS:
            yield from self._give_up("stuck", "the wheels are driven but the base does not move")

    def _stop(self, message: str) -> Steps[None]:
        while not self._robot.base_still:
            self._drive.set_velocity(0.0, 0.0)
            yield message

    def _give_up(self, reason: str, message: str) -> Steps[None]:
        yield from self._stop("braking")
        raise Failed(reason, message)


def _speed_for(remaining: float, braking: float, delay: float) -> float:
    """The speed from which the base stops in this distance or angle."""
    lag = braking * delay
    return math.copysign(math.sqrt(lag**2 + 2 * braking * abs(remaining)) - lag, remaining)
