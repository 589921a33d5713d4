"""What the follower watches while the base moves: the floor, people, and whether the robot knows where it is."""

import math
from collections.abc import Iterator
from functools import partial

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.memory.view import View
from bt_stretch.navigation.company import Someone, people_about
from bt_stretch.navigation.lookout import Outlook
from bt_stretch.operations.steps import frozen_camera, glance
from bt_stretch.robot.kinematics import Array
from bt_stretch.robot.robot import SENSOR_WAIT_SECONDS, STALE_SECONDS

WATCHING_TILT = -1.0  # it shows the floor from the base's edge to 2 m ahead
AIMED_WITHIN = 0.1  # radians
LOOK_EVERY = 0.6  # seconds
OUTLOOK_LASTS = LOOK_EVERY + STALE_SECONDS


class DrivingWatch:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._times_found = ctx.bearings.times_found
        self._looks: Iterator[object] = iter(())
        self._outlook: Outlook | None = None
        self._seen_at = -math.inf
        self._aim = (0.0, WATCHING_TILT)

    @property
    def has_bearings(self) -> bool:
        """False too if it has been found somewhere else since it set off."""
        bearings = self._ctx.bearings
        return not bearings.is_lost and bearings.times_found == self._times_found

    @property
    def is_in_doubt(self) -> bool:
        return self._ctx.bearings.is_slipping or self._ctx.bearings.is_searching

    @property
    def people(self) -> list[Someone]:
        return people_about(self._ctx.bearings, self._ctx.memory.objects, self._ctx.now())

    @property
    def zone(self) -> str | None:
        return self._ctx.memory.places.zone_at(*self._ctx.robot.pose[:2])

    @property
    def fences(self) -> Array:
        return self._ctx.memory.occupancy.fences

    @property
    def is_aimed(self) -> bool:
        return math.dist(self._head, self._aim) < AIMED_WITHIN

    @property
    def _head(self) -> tuple[float, float]:
        return self._ctx.robot.joints.head_pan, self._ctx.robot.joints.head_tilt

    def aim(self, sign: float, message: str) -> Steps[None]:
        """At rest, and with the whole joint command: `head_to` alone, in mid-drive, would loosen the grip."""
        self._aim = (0.0 if sign > 0 else -math.pi, WATCHING_TILT)
        while self._ctx.robot.is_busy and not self.is_aimed:  # another branch may be using the head
            yield message
        if not self.is_aimed:
            yield from glance(self._ctx, message, *self._aim)
            self._aim = self._head  # which is as near as a worn head gets
        self._looks, self._outlook = self._keep_looking(), None

    def outlook(self) -> Outlook | None:
        """Call it on every tick. None while there is no recent picture of the way."""
        next(self._looks, None)
        return self._outlook if self._ctx.now() - self._seen_at < OUTLOOK_LASTS else None

    def _keep_looking(self) -> Steps[None]:
        ctx, robot = self._ctx, self._ctx.robot
        wanted_since = ctx.unpaused_now()
        while True:
            while robot.picture_age() > min(ctx.unpaused_now() - wanted_since, STALE_SECONDS):
                if ctx.unpaused_now() - wanted_since >= SENSOR_WAIT_SECONDS:
                    raise frozen_camera("head", robot.picture_age())
                yield None
            wanted_since, taken_at = ctx.unpaused_now(), ctx.now()
            view = View(robot.frame_by_joints(), robot.pose, robot.joints, robot.is_holding)
            self._outlook = yield from ctx.background(partial(Outlook.of, view))
            self._seen_at = taken_at
            yield from ctx.sleep(taken_at + LOOK_EVERY - ctx.now())
