"""Drives a route by velocity, and brakes for people, and for what the lidar or the camera finds in the way."""

import math
from typing import Protocol

import numpy as np

from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.scan_map import is_near
from bt_stretch.navigation.company import Someone, must_give_way, nearest_in_the_way, speed_among
from bt_stretch.navigation.lookout import FEWEST_POINTS, Outlook
from bt_stretch.navigation.planner import Leg
from bt_stretch.navigation.tracks import BODY_RADIUS
from bt_stretch.robot.commands import Drive
from bt_stretch.robot.kinematics import (
    BASE_BACK,
    BASE_FRONT,
    BASE_HALF_WIDTH,
    STEEP,
    TURN_RADIUS,
    WHEEL_ACCELERATION,
    WHEEL_SEPARATION,
    Array,
    Pose,
    sticks_out,
    wrap,
)
from bt_stretch.robot.robot import Robot

BRAKING = 0.8 * WHEEL_ACCELERATION
TURN_BRAKING = BRAKING / (WHEEL_SEPARATION / 2)
STALL_TICKS = 50  # of being sent a velocity and not moving
GIVE_WAY_TICKS = 200  # in a row, after which the way counts as blocked
HALF_A_TICK = 0.05  # seconds that a measurement waits, on average, for the next command

# Lengths are in metres, angles in radians, and speeds in either a second.
SHORTEST_LEG, LEG_TOLERANCE = 0.03, 0.015
TURN_TOLERANCE, TURN_SETTLED = 0.02, 0.06  # the angle that is left, and the speed, at which a turn is over
TURN_LOOKAHEAD = 0.15  # checked for obstacles beyond the angle that braking takes
STOPPING_MARGIN = 0.2  # kept from an obstacle beyond the braking distance
PERSON_MARGIN, PERSON_END_MARGIN = 0.65, 0.35  # from the axle to their middle, as the other two
END_MARGIN = 0.05  # enough at a leg's end, where the robot stops anyway
SIDE_MARGIN, TAIL_MARGIN = 0.025, 0.01  # around the base when it rolls, and when it turns
HELD_MARGIN = 0.05  # on the arm's side, where what a gripper holds juts out if it points down
STEER_TOWARD = 0.5  # ahead on the line, after drifting off it
STEERING_GAIN, MOST_STEERING = 0.3, 0.2  # the share of the error that one round trip corrects; a turning speed
MOST_ASKED_ACCELERATION = 0.14  # a little over the wheels' ramp
TAIL_CHECKS = 8  # along the sweep


class Watch(Protocol):
    @property
    def has_bearings(self) -> bool: ...

    @property
    def is_in_doubt(self) -> bool: ...

    @property
    def people(self) -> list[Someone]: ...

    @property
    def zone(self) -> str | None:
        """The keep-out zone that the robot is in."""

    @property
    def fences(self) -> Array:
        """Points in the map, around the floor that is forbidden."""

    @property
    def is_aimed(self) -> bool: ...

    def aim(self, sign: float, message: str) -> Steps[None]:
        """Point the head along the way, ahead or back."""

    def outlook(self) -> Outlook | None: ...


class Follower:
    """Every move ends at rest, or raises `blocked`, `off_course`, `stuck`, `keep_out` or `arm_out` once at rest."""

    def __init__(self, robot: Robot, drive: Drive, watch: Watch) -> None:
        self._robot, self._drive, self._watch = robot, drive, watch
        self._stalled = self._gave_way = 0

    @property
    def _delay(self) -> float:
        """Seconds from measuring to the wheels' answer: a round trip, and the wait for the next."""
        return HALF_A_TICK + 2 * self._robot.latency

    def follow(self, legs: list[Leg], message: str, *, turns_after: bool = True) -> Steps[None]:
        """With `turns_after`, each leg's end must have room for the tail, where the camera cannot look later."""
        for leg in legs:
            if self._robot.pose.distance_to(leg.x, leg.y) > SHORTEST_LEG:
                if not leg.reverse:
                    yield from self._watch.aim(1.0, message)  # now, since it takes a second longer after a turn
                    pose = self._robot.pose
                    yield from self.turn(wrap(pose.bearing_to(leg.x, leg.y) - pose.heading), message)
                yield from self._straight(leg, message, turns_after)

    def turn(self, angle: float, message: str) -> Steps[None]:
        heading = self._robot.pose.heading
        while abs(angle) > TURN_TOLERANCE or abs(self._robot.velocity[1]) > TURN_SETTLED:
            rate = self._robot.velocity[1]
            if not (yield from self._gives_way(self._watch.people, 0.0)):
                yield from self._turn_on(angle, rate, message)
            angle -= wrap(self._robot.pose.heading - heading)
            heading = self._robot.pose.heading
        yield from self._stop(message)

    def _turn_on(self, angle: float, rate: float, message: str) -> Steps[None]:
        sweep = min(abs(angle), rate**2 / (2 * TURN_BRAKING) + abs(rate) * self._delay + TURN_LOOKAHEAD)
        if self._tail_hits(math.copysign(sweep, angle)):
            yield from self._give_up("blocked", "something is too close to turn")
        yield from self._command(0.0, _speed_for(angle, TURN_BRAKING, self._delay), message)

    def _straight(self, leg: Leg, message: str, turns_after: bool) -> Steps[None]:
        direction = self._robot.pose.bearing_to(leg.x, leg.y)
        sign = -1.0 if leg.reverse else 1.0
        yield from self._watch.aim(sign, message)
        checked = None
        while (remaining := self._offset_to(leg, direction)[0]) >= LEG_TOLERANCE:
            if not self._watch.is_aimed:  # another branch has turned the head
                yield from self._stop(message)
                yield from self._watch.aim(sign, message)
            outlook, people = self._watch.outlook(), self._watch.people
            if (yield from self._gives_way(people, sign * self._robot.limits.forward)):
                continue
            if outlook is None:
                yield from self._command(0.0, 0.0, message)
                continue
            yield from self._brake_if_blocked(outlook, people, remaining, sign)
            if turns_after and outlook is not checked:  # once for each picture
                checked = outlook
                if _is_cluttered(leg, outlook, people):
                    yield from self._give_up("blocked", "something lies where the robot would turn")
            yield from self._roll_on(leg, direction, speed_among(people, self._robot.pose), message)
        yield from self._stop(message)

    def _offset_to(self, leg: Leg, direction: float) -> tuple[float, float]:
        """Of the leg's end: along its line, and to the left of that."""
        ahead, aside = self._robot.pose._replace(heading=direction).to_base(np.array([leg.x, leg.y])).tolist()
        return ahead, aside

    def _brake_if_blocked(self, outlook: Outlook, people: list[Someone], remaining: float, sign: float) -> Steps[None]:
        pose, speed = self._robot.pose, abs(self._robot.velocity[0])
        braking = speed**2 / (2 * BRAKING) + speed * self._delay
        if nearest_in_the_way(people, pose, sign) < min(remaining + PERSON_END_MARGIN, braking + PERSON_MARGIN):
            yield from self._give_up("blocked", "someone is in the way")
        if min(self._room(sign), outlook.room(pose, sign)) < min(remaining + END_MARGIN, braking + STOPPING_MARGIN):
            yield from self._give_up("blocked", "something is in the way")

    def _roll_on(self, leg: Leg, direction: float, top_speed: float, message: str) -> Steps[None]:
        remaining, aside = self._offset_to(leg, direction)
        heading = self._robot.pose.heading + (math.pi if leg.reverse else 0.0)
        error = wrap(direction + math.atan2(aside, STEER_TOWARD) - heading)
        # Ask only for what the wheels can give soon: while both ramp at their limit they cannot steer.
        soon = abs(self._robot.velocity[0]) + MOST_ASKED_ACCELERATION * self._delay
        forward = min(_speed_for(remaining, BRAKING, self._delay), self._robot.limits.forward, top_speed, soon)
        steering = min(max(STEERING_GAIN / self._delay * error, -MOST_STEERING), MOST_STEERING)
        yield from self._command(-forward if leg.reverse else forward, steering, message)

    def _gives_way(self, people: list[Someone], speed: float) -> Steps[bool]:
        """Return whether it spent this tick waiting for someone to pass."""
        if not must_give_way(people, self._robot.pose, speed):
            self._gave_way = 0
            return False
        self._gave_way += 1
        if self._gave_way > GIVE_WAY_TICKS:
            yield from self._give_up("blocked", "someone keeps moving about in the way")
        yield from self._command(0.0, 0.0, "giving way")
        return True

    def _barriers(self) -> Array:
        """From the base. The route avoids the fences too, but the pose may have been corrected since it was planned."""
        return np.vstack([self._robot.scan(), self._robot.pose.to_base(self._watch.fences)])

    def _room(self, sign: float) -> float:
        """How far the base can roll that way."""
        x, y = self._barriers().T
        arm_margin = HELD_MARGIN if self._robot.is_holding and self._robot.joints.wrist_pitch < STEEP else SIDE_MARGIN
        along = sign * x[(y > -BASE_HALF_WIDTH - arm_margin) & (y < BASE_HALF_WIDTH + SIDE_MARGIN)]
        return float(along[along > 0].min(initial=np.inf)) - (BASE_FRONT if sign > 0 else -BASE_BACK)

    def _tail_hits(self, angle: float) -> bool:
        scan = self._barriers()
        near = scan[np.hypot(*scan.T) < TURN_RADIUS + 2 * TAIL_MARGIN]
        if not len(near):
            return False
        for turned in np.linspace(angle / TAIL_CHECKS, angle, TAIL_CHECKS):
            ahead, aside = Pose(heading=turned).to_base(near).T
            inside = (ahead > BASE_BACK - TAIL_MARGIN) & (ahead < BASE_FRONT + TAIL_MARGIN)
            if (inside & (np.abs(aside) < BASE_HALF_WIDTH + TAIL_MARGIN)).any():
                return True
        return False

    def _command(self, forward: float, turn: float, message: str) -> Steps[None]:
        if sticks_out(self._robot.joints):
            yield from self._give_up("arm_out", "the arm was moved out in mid-drive, and the route has no room for it")
        if zone := self._watch.zone:  # no direction is known to be safe from there
            yield from self._give_up("keep_out", f"the robot stands in the keep-out zone '{zone}'; move it out by hand")
        if not self._watch.has_bearings:
            yield from self._give_up("off_course", "the robot is not where it thought it was")
        if self._watch.is_in_doubt:  # of its pose, which a second or two will settle
            forward = turn = 0.0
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


def _is_cluttered(leg: Leg, outlook: Outlook, people: list[Someone]) -> bool:
    near = outlook.hazards[np.hypot(*(outlook.hazards - (leg.x, leg.y)).T) < TURN_RADIUS]
    is_someone = is_near(near, np.array([place for place, _ in people]), BODY_RADIUS)
    return bool(np.count_nonzero(~is_someone) >= FEWEST_POINTS)


def _speed_for(remaining: float, braking: float, delay: float) -> float:
    """The speed from which the base stops in this distance or angle."""
    lag = braking * delay
    return math.copysign(math.sqrt(lag**2 + 2 * braking * abs(remaining)) - lag, remaining)
