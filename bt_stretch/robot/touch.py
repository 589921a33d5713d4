"""Feels a person's hand on the held object, in joint efforts that are noisy and drift."""

import math
from collections import deque

import numpy as np

from bt_stretch.robot.kinematics import Array, Joints

SMOOTHING = 3  # samples in one reading
LEAST_NOISE = 0.5
_FIRST_SAMPLES = 6


class Touch:
    """Outward pull and upward unloading, against a baseline that follows drift and ignores sudden changes."""

    def __init__(self) -> None:
        self.history: deque[tuple[float, float]] = deque(maxlen=100)  # time and load, since the robot last moved
        self._recent: deque[Array] = deque(maxlen=_FIRST_SAMPLES)
        self._jumps: deque[float] = deque(maxlen=200)
        self._baseline: Array | None = None

    @property
    def load(self) -> float:
        """How hard someone pulls or lifts, in percent effort; 0 while the robot moves."""
        return self.history[-1][1] if self.history else 0.0

    @property
    def noise(self) -> float:
        """The standard deviation of one sample, from the median jump between two."""
        return max(LEAST_NOISE, float(np.median(self._jumps)) / 0.954) if self._jumps else LEAST_NOISE

    def update(self, now: float, efforts: Joints, *, steady: bool) -> None:
        if not steady:
            self.history.clear()
            self._recent.clear()
            self._baseline = None
            return
        sample = -np.array([efforts.arm, efforts.lift])  # the motors resist the person
        if self._recent:
            self._jumps.extend(np.abs(sample - self._recent[-1]).tolist())
        self._recent.append(sample)
        if self._baseline is None:
            self._baseline = np.mean(self._recent, axis=0) if len(self._recent) == _FIRST_SAMPLES else None
            return
        change = sum(list(self._recent)[-SMOOTHING:]) / SMOOTHING - self._baseline
        self.history.append((now, math.hypot(*np.maximum(change, 0.0))))
        trust = math.exp(-float(change @ change) / (2 * self.noise) ** 2 / 2)
        self._baseline = self._baseline + (0.1 * trust + 0.003) * change

    def is_pulled(self, threshold: float, seconds: float) -> bool:
        """Whether the load has been over `threshold` for this long."""
        for time, load in reversed(self.history):
            if load <= threshold:
                return False
            if self.history[-1][0] - time >= seconds - 1e-6:
                return True
        return False
