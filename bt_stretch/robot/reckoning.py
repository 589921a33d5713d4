"""How the base has really moved, with SLAM's jumps taken out. The wire has no raw odometry.

A jump shows in the gripper's pose at once, and seeps into the base's pose through a filter. So their disagreement is
what has yet to seep in, and it tells how much of each change of the base's pose was no motion.
"""

import math

import numpy as np

from bt_stretch.robot.kinematics import Array, Pose, grasp_pose, wrap
from bt_stretch.robot.link import State
from bt_stretch.robot.odometry import STILL_SPEED, STILL_TURN
from bt_stretch.robot.poses import compose, inverse, is_within, step_between

FILTER_SECONDS = 1.0  # the time constant of the bridge's filter
LONGEST_TICK = 0.5  # seconds. After a longer pause, nobody knows when a jump came
AGREEMENT = 0.003  # metres or radians, within which no jump is on its way
SETTLED_TICKS = 2


class Reckoning:
    def __init__(self, state: State) -> None:
        self.pose = state.pose  # it drifts, but never jumps
        self.sharp = state.pose  # the base, in the frame that the gripper's and the cameras' poses are in
        self._reported = state.pose
        self._calibration = _calibration_in(state)
        self._settled_ticks = 0

    @property
    def is_settled(self) -> bool:
        """Whether the reported pose has stopped changing, so that every jump has come through."""
        return self._settled_ticks >= SETTLED_TICKS

    def update(self, state: State, seconds: float, *, may_roll: bool) -> None:
        before, self._reported = self._reported, state.pose
        is_unchanged = is_within(before, state.pose, STILL_SPEED * seconds, STILL_TURN * seconds)
        self._settled_ticks = self._settled_ticks + 1 if is_unchanged else 0
        if self.is_settled:
            self._calibration = _calibration_in(state)
        self.sharp = compose(_base_under_gripper(state), self._calibration)

        change, pending = _difference(state.pose, before), _difference(self.sharp, state.pose)
        if np.abs(pending).max() > AGREEMENT:
            if not may_roll:
                return
            change -= pending * math.expm1(min(seconds, LONGEST_TICK) / FILTER_SECONDS)
        if change.any():
            start = Pose(*np.subtract(self.sharp, change).tolist())
            self.pose = compose(self.pose, step_between(start, self.sharp))


def _base_under_gripper(state: State) -> Pose:
    """By our nominal geometry."""
    if state.gripper is None:
        return state.pose
    nominal = grasp_pose(state.joints)
    turn = state.gripper[:3, :3] @ nominal[:3, :3].T
    gripper = Pose(float(state.gripper[0, 3]), float(state.gripper[1, 3]), math.atan2(turn[1, 0], turn[0, 0]))
    return compose(gripper, inverse(Pose(float(nominal[0, 3]), float(nominal[1, 3]))))


def _calibration_in(state: State) -> Pose:
    """While no jump is on its way, the two poses differ only by the robot's own calibration of its arm."""
    return step_between(_base_under_gripper(state), state.pose)


def _difference(one: Pose, other: Pose) -> Array:
    return np.array([one.x - other.x, one.y - other.y, wrap(one.heading - other.heading)])
