"""Feels a person's hand on the held object, in joint efforts that are noisy and drift."""

from collections import deque
from dataclasses import dataclass
from statistics import median

from bt_stretch.robot.kinematics import Joints

HISTORY_SECONDS = 12.0


@dataclass(frozen=True)
class Sample:
    time: float
    pull: float  # outward along the arm
    unload: float  # upward


class Touch:
    """The efforts since the robot last moved. Only a change against their recent past means anything."""

    def __init__(self) -> None:
        self.samples: deque[Sample] = deque()

    def update(self, now: float, efforts: Joints, *, steady: bool) -> None:
        if not steady:
            self.samples.clear()
            return
        self.samples.append(Sample(now, -efforts.arm, -efforts.lift))  # the motors resist the person
        while self.samples[0].time < now - HISTORY_SECONDS:
            self.samples.popleft()

    def is_pulled(self, threshold: float, seconds: float) -> bool:
        """Whether pull or unloading stepped up by `threshold` at least `seconds` ago, and has stayed up."""
        times = [sample.time for sample in self.samples]
        channels = [sample.pull for sample in self.samples], [sample.unload for sample in self.samples]
        return any(_stepped_up(times, values, threshold, seconds) for values in channels)


def _stepped_up(times: list[float], values: list[float], threshold: float, seconds: float) -> bool:
    baseline, rise = 10, 4  # samples that give the level before the step; samples that it takes to build up
    for start in range(len(values) - 1, baseline // 2 + rise - 1, -1):
        if times[-1] - times[start] < seconds - 1e-6:
            continue
        before = median(values[max(0, start - rise - baseline) : start - rise])
        # The step is judged where it happened, so that slow drift cannot add up to one.
        first = [
            value
            for time, value in zip(times[start:], values[start:], strict=True)
            if time <= times[start] + seconds + 1e-6
        ]
        if median(first) - before > threshold and min(values[start:]) - before > threshold / 4:
            return median(values[-3:]) - before > threshold * 0.75
    return False
