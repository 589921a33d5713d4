"""How old the bridge's pictures and scans are. It goes on sending a stalled sensor's last reading, with new poses."""

import math
import time
from collections import deque

import numpy as np

from bt_stretch.robot.link import Feed, Freshness
from bt_stretch.robot.messages import Message, numbers, picture_keys
from bt_stretch.robot.pickles import Refused

SAME_PLACE = 0.01  # metres or radians
CLOCKS_AGREE_WITHIN = 10.0  # seconds; a smaller lag may be a late lidar, so it is never put down to the clock
CLOCK_JITTER = 0.05  # seconds by which the robot's clock may lead ours
STEPS_KEPT = 200


class CameraWatch:
    """Pictures carry no time, but a live camera never repeats its bytes for long."""

    def __init__(self, feed: Feed) -> None:
        self._keys = picture_keys(*feed)[:2]
        self._pose_keys = ("joint", "ee_pose") if feed.full_size else ("robot/config", "ee/pose")
        self._message: Message = {}
        self._before_change: Message = {}  # the last message that had an older picture
        self._changed_at = time.monotonic()
        self._is_used = False

    def watch(self, message: Message) -> None:
        if message is self._message:
            return
        if self._content(message) != self._content(self._message):
            self._before_change, self._is_used = self._message, False
            self._changed_at = time.monotonic()
        self._message = message

    def use(self) -> None:
        self._is_used = True

    def freshness(self, state: Message) -> Freshness:
        if not any(self._content(self._message)):  # no such camera: whoever takes the frame is told so
            return Freshness()
        # A message pairs the latest picture with the latest pose. So the picture was taken at this pose only if
        # the robot was there already in the message before it.
        is_of_now = all(self._shows(message, state) for message in (self._before_change, self._message))
        return Freshness(time.monotonic() - self._changed_at, is_of_now and not self._is_used)

    def _content(self, message: Message) -> list[bytes]:
        pictures = (message.get(key) for key in self._keys)
        return [picture.tobytes() if isinstance(picture, np.ndarray) else b"" for picture in pictures]

    def _shows(self, message: Message, state: Message) -> bool:
        joints_key, gripper_key = self._pose_keys
        try:
            joints = numbers(message, joints_key, 11) - numbers(state, "joint_positions", 11)
            gripper = numbers(message, gripper_key, 4, 4) - numbers(state, "ee_pose", 4, 4)
        except Refused:  # a pose is None while the robot's transform lookup fails
            return False
        placing_joints = np.delete(joints, [0, 1, 2, 5])  # not the base, nor fingers that may be backing off
        return bool(max(np.abs(placing_joints).max(), np.abs(gripper).max()) < SAME_PLACE)


class LidarWatch:
    """A scan's age, from its timestamp and from how many commands its message lags behind the state."""

    def __init__(self) -> None:
        self.least_lag = math.inf  # seconds from a timestamp to our clock, which includes the clocks' difference
        self._stamp: float | None = None
        self._has_ticked = False
        self._step = -1  # of the scan's message
        self._steps_seen: deque[tuple[int, float]] = deque(maxlen=STEPS_KEPT)  # in the state, and first when

    @property
    def clocks_agree(self) -> bool:
        return -CLOCK_JITTER <= self.least_lag <= CLOCKS_AGREE_WITHIN

    @property
    def age(self) -> float:
        if self._stamp is None or not self._has_ticked:
            return math.inf
        clock_difference = 0.0 if self.clocks_agree else self.least_lag
        by_stamp = time.time() - self._stamp - clock_difference
        outdated_at = next((seen_at for step, seen_at in self._steps_seen if step > self._step), math.inf)
        return max(by_stamp, time.monotonic() - outdated_at, 0.0)

    def watch(self, observation: Message, step: int) -> None:
        if not self._steps_seen or step > self._steps_seen[-1][0]:
            self._steps_seen.append((step, time.monotonic()))
        stamp, its_step = observation.get("lidar_timestamp"), observation.get("step")
        self._step = its_step if isinstance(its_step, int) else step
        if isinstance(stamp, float) and math.isfinite(stamp) and stamp != self._stamp:
            self._has_ticked = self._stamp is not None
            self._stamp = stamp
            self.least_lag = min(self.least_lag, time.time() - stamp)
