"""Feels a person's hand on the held object, in joint efforts that are noisy and drift."""

import math
from collections import deque

import numpy as np

from bt_stretch.robot.kinematics import Array, Joints

SMOOTHING = 3  # samples in one reading
LEAST_NOISE = 0.5
STEP = 2.0  # times the noise; a change in either direction that drift does not explain
FOLLOWS_DRIFT, FOLLOWS_ANYTHING = 0.1, 0.003  # the share of a small change, and of any, that each sample takes up
JOLT = 7.0  # times the noise, between two samples; people who take a thing build their pull up more slowly
_MEDIAN_JUMP = 0.954  # between two samples of normal noise, in standard deviations
_FIRST_SAMPLES = 6
_SAMPLES_KEPT = 30


class Touch:
    """Outward pull and upward unloading, against a baseline that follows drift and ignores sudden changes."""

    def __init__(self) -> None:
        self.history: deque[tuple[float, float]] = deque(maxlen=100)  # time and load, since the robot last moved
        self._recent: deque[Array] = deque(maxlen=_FIRST_SAMPLES)
        self._readings: deque[tuple[float, Array]] = deque(maxlen=_SAMPLES_KEPT)  # smoothed, with their times
        self._jumps: deque[float] = deque(maxlen=200)
        self._baseline: Array | None = None
        self.came_with_a_jolt = False  # the present change of the efforts

    @property
    def load(self) -> float:
        """How hard someone pulls or lifts, in percent effort; 0 while the robot moves."""
        return self.history[-1][1] if self.history else 0.0

    @property
    def push(self) -> float:
        """How hard someone presses down or inward, which nobody does to take a thing."""
        if not self._readings or self._baseline is None:
            return 0.0
        return _load(self._baseline - self._readings[-1][1])

    @property
    def noise(self) -> float:
        """The standard deviation of one sample, from the median jump between two."""
        return max(LEAST_NOISE, float(np.median(self._jumps)) / _MEDIAN_JUMP) if self._jumps else LEAST_NOISE

    @property
    def has_changed(self) -> bool:
        """Whether the efforts have left their baseline, in whatever direction."""
        return bool(self._readings) and self._is_step(self._readings[-1][1])

    def zero_at(self, time: float) -> None:
        """Nobody touched the gripper at this time. If the efforts had stepped by then, that is the new baseline."""
        earlier = [reading for then, reading in self._readings if then <= time]
        if not earlier or not self._is_step(earlier[-1]):
            return
        self._baseline = earlier[-1]
        self.came_with_a_jolt &= self.has_changed
        self.history.clear()
        self.history.extend((then, _load(now - self._baseline)) for then, now in self._readings if then >= time)

    def _is_step(self, reading: Array) -> bool:
        return self._baseline is not None and bool(np.linalg.norm(reading - self._baseline) > STEP * self.noise)

    def update(self, now: float, efforts: Joints, *, steady: bool) -> None:
        if not steady:
            self.history.clear()
            self._recent.clear()
            self._readings.clear()
            self._baseline, self.came_with_a_jolt = None, False
            return
        sample = -np.array([efforts.arm, efforts.lift])  # the motors resist the person
        if self._recent:
            self._jumps.extend(np.abs(sample - self._recent[-1]).tolist())
        self._recent.append(sample)
        if self._baseline is None:
            self._baseline = np.mean(self._recent, axis=0) if len(self._recent) == _FIRST_SAMPLES else None
            return
        reading = np.mean(list(self._recent)[-SMOOTHING:], axis=0)
        self._readings.append((now, reading))
        change = reading - self._baseline
        before, latest = (np.linalg.norm(each - self._baseline) for each in (self._recent[-2], sample))
        is_loaded = latest > STEP * self.noise or self.has_changed
        self.came_with_a_jolt = bool(latest - before > JOLT * self.noise or (self.came_with_a_jolt and is_loaded))
        self.history.append((now, _load(change)))
        trust = math.exp(-float(change @ change) / (2 * self.noise) ** 2 / 2)
        self._baseline = self._baseline + (FOLLOWS_DRIFT * trust + FOLLOWS_ANYTHING) * change

    def is_pulled(self, threshold: float, seconds: float) -> bool:
        """Whether the load has been over `threshold` for this long."""
        for time, load in reversed(self.history):
            if load <= threshold:
                return False
            if self.history[-1][0] - time >= seconds - 1e-6:
                return True
        return False


def _load(change: Array) -> float:
    return math.hypot(*np.maximum(change, 0.0))
