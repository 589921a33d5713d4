"""How the base moves, from the change of its pose: the robot does not report its velocity."""

import math
from collections import deque

from bt_stretch.robot.kinematics import Pose, wrap

COASTING_SECONDS = 3.0  # the longest that the base rolls on after its last velocity


class Odometry:
    def __init__(self, now: float, pose: Pose) -> None:
        self.velocity = (0.0, 0.0)
        self.still = True
        self.driven_at = -math.inf
        self._poses = deque([(now, pose)], maxlen=10)

    def update(self, now: float, pose: Pose) -> bool:
        """Return whether time has passed."""
        (_, oldest), (then, before) = self._poses[0], self._poses[-1]
        if now <= then:
            return False
        ahead = (pose.x - before.x) * math.cos(before.heading) + (pose.y - before.y) * math.sin(before.heading)
        self.velocity = (ahead / (now - then), wrap(pose.heading - before.heading) / (now - then))
        self.still = abs(self.velocity[0]) < 0.003 and abs(self.velocity[1]) < 0.008
        if now > self.driven_at + COASTING_SECONDS:  # then a small change is the localiser's, not the wheels'
            self.still |= (
                pose.distance_to(oldest.x, oldest.y) < 0.02 and abs(wrap(pose.heading - oldest.heading)) < 0.02
            )
        self._poses.append((now, pose))
        return True
