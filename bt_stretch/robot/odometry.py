"""How the base moves, from the change of its pose: the robot does not report its velocity."""

import math
from collections import deque

import numpy as np

from bt_stretch.robot.kinematics import Pose, wrap

STILL_SPEED, STILL_TURN = 0.003, 0.008  # metres and radians a second
JITTER = 0.02  # metres or radians by which the localiser moves a robot at rest
POSES_KEPT = 50  # ticks; longer than any scan that is still used
JITTER_TICKS = 10  # over which the localiser's small changes are judged
COASTING_SECONDS = 3.0  # the longest that the base rolls on after its last velocity


class Odometry:
    def __init__(self, now: float, pose: Pose) -> None:
        self.velocity = (0.0, 0.0)
        self.still = True
        self.driven_at = -math.inf
        self._poses = deque([(now, pose)], maxlen=POSES_KEPT)
        self.moved_at = -math.inf

    def update(self, now: float, pose: Pose) -> bool:
        """Return whether time has passed."""
        _, oldest = self._poses[-min(JITTER_TICKS, len(self._poses))]
        then, before = self._poses[-1]
        if now <= then:
            return False
        ahead = (pose.x - before.x) * math.cos(before.heading) + (pose.y - before.y) * math.sin(before.heading)
        self.velocity = (ahead / (now - then), wrap(pose.heading - before.heading) / (now - then))
        self.still = abs(self.velocity[0]) < STILL_SPEED and abs(self.velocity[1]) < STILL_TURN
        if now > self.driven_at + COASTING_SECONDS:  # then a small change is the localiser's, not the wheels'
            self.still |= (
                pose.distance_to(oldest.x, oldest.y) < JITTER and abs(wrap(pose.heading - oldest.heading)) < JITTER
            )
        self._poses.append((now, pose))
        if not self.still:
            self.moved_at = now
        return True

    def pose_at(self, time: float) -> Pose:
        times = [then for then, _ in self._poses]
        x, y, headings = np.transpose([pose for _, pose in self._poses])
        return Pose(*(float(np.interp(time, times, part)) for part in (x, y, np.unwrap(headings))))
