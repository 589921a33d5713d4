"""Where the robot's own software takes the base to be: the estimate drifts, and SLAM corrects it in jumps."""

import math
import random

import numpy as np

from bt_stretch.robot.kinematics import Array, Pose, wrap
from bt_stretch.robot.poses import compose, frame_change, step_between
from bt_stretch.sim.conditions import Traits

FILTER_SECONDS = 1.0  # the time constant with which the base's pose follows a correction
NOTICED_AT = (0.3, 1.0)  # the error that SLAM corrects, as a share of the largest jump
CORRECTED_AFTER = (0.0, 2.0)  # seconds, so that some jumps come when the robot has stopped


class Slam:
    def __init__(self, traits: Traits, seed: int) -> None:
        self._traits = traits
        self._dice = random.Random(f"slam {seed}")
        self._way_scale = 1 + traits.drift * self._dice.choice((-1, 1))
        self._turn_scale = 1 + traits.drift * self._dice.choice((-1, 1))
        self._noticed_at = self._dice.uniform(*NOTICED_AT)
        self._corrects_in = math.inf  # seconds
        self._wheels: Pose | None = None  # the true pose at the last step
        # From the world to the bridge's frame: as SLAM would have it, and with the drift since its last correction.
        self._frame = self._drifted = Pose()
        self._lag: Array = np.zeros(3)  # of the jumps, what has not yet come through the filter

    def sharp(self, true: Pose) -> Pose:
        """What the gripper's and the cameras' poses are built on."""
        return compose(self._drifted, true)

    def filtered(self, true: Pose) -> Pose:
        """The base's pose on the wire."""
        return Pose(*np.subtract(self.sharp(true), self._lag).tolist())

    def jump(self, change: Pose) -> None:
        """SLAM changes its mind for good, by so much in x, y and the heading."""
        true = self._wheels or Pose()
        self._frame = frame_change(true, _plus(compose(self._frame, true), change))
        self._correct(true, change)

    def overlook(self, start: Pose, end: Pose) -> None:
        """The robot has been moved, and its wheels have not turned."""
        self._frame = frame_change(end, compose(self._frame, start))
        self._drifted = frame_change(end, self.sharp(start))
        self._wheels = end

    def advance(self, seconds: float, true: Pose) -> None:
        before, self._wheels = self._wheels or true, true
        if self._traits.drift and true != before:
            step = step_between(before, true)
            counted = Pose(step.x * self._way_scale, step.y * self._way_scale, step.heading * self._turn_scale)
            self._drifted = frame_change(true, compose(self.sharp(before), counted))
        if self._traits.drift:
            self._watch_drift(seconds, true)
        self._lag *= math.exp(-seconds / FILTER_SECONDS)

    def _watch_drift(self, seconds: float, true: Pose) -> None:
        right, believed = compose(self._frame, true), self.sharp(true)
        error = Pose(right.x - believed.x, right.y - believed.y, wrap(right.heading - believed.heading))
        metres, radians = self._traits.largest_jump
        size = max(math.hypot(error.x, error.y) / metres, abs(error.heading) / radians)
        if size >= self._noticed_at and self._corrects_in == math.inf:
            self._corrects_in = self._dice.uniform(*CORRECTED_AFTER)
        self._corrects_in -= seconds
        if self._corrects_in <= 0:
            self._correct(true, Pose(*(part / max(size, 1.0) for part in error)))
            self._corrects_in, self._noticed_at = math.inf, self._dice.uniform(*NOTICED_AT)

    def _correct(self, true: Pose, change: Pose) -> None:
        self._drifted = frame_change(true, _plus(self.sharp(true), change))
        self._lag += change


def _plus(pose: Pose, change: Pose) -> Pose:
    return Pose(pose.x + change.x, pose.y + change.y, pose.heading + change.heading)
