"""Whether the fingers hold something. They are springs, so squeezing air takes effort too.

The effort says how far the springs are bent. Add that to the servo's position, and you have the place where the
fingers met something: each other, or an object. This stays true when the servo backs off.
"""

import statistics
from collections import deque

from bt_stretch.robot.calibration import Calibration

SQUEEZING = 8.0  # percent effort; well under the 20% to which a servo backs off
THINNEST = 0.03  # gripper units, about 1 cm; anything thinner reads as air
STIFFEST = 200.0  # percent for each gripper unit; assumed until measured, since it errs toward "empty"
BENDING = 2.0  # percent effort from which the springs are surely bent
OPENING_STEP = 0.025  # gripper units between two readings; more than a back-off, so a new squeeze will follow
FEWEST_SLOPES, MOST_SLOPES = 2, 25


class Grip:
    def __init__(self, calibration: Calibration | None) -> None:
        self.is_holding = False
        self.load = 0.0  # percent effort of squeezing
        self.measured_stiffness: float | None = None  # in the latest squeeze
        self._calibration = calibration
        self._position = 0.0
        self._slopes: deque[float] = deque(maxlen=MOST_SLOPES)  # of the effort, between two readings

    @property
    def is_squeezing(self) -> bool:
        return self.load >= SQUEEZING

    def update(self, position: float, effort: float, *, closing: bool) -> None:
        self._measure_stiffness(position, -effort, closing)
        self._position, self.load = position, -effort
        if not self.is_squeezing:
            self.is_holding = False
        elif not closing:  # while it closes, the effort includes the servo's own friction
            self.is_holding = self._thickness() > THINNEST

    def _thickness(self) -> float:
        if self._calibration:
            return self._position + self.load / self._calibration.stiffness - self._calibration.contact
        return self._position + self.load / (self.measured_stiffness or STIFFEST)

    def _measure_stiffness(self, position: float, load: float, closing: bool) -> None:
        """The median over one squeeze, since the effort jumps whenever the object turns between the fingers."""
        if position > self._position + OPENING_STEP:
            self._slopes.clear()
        elif closing and load > self.load >= BENDING:
            self._slopes.append((load - self.load) / (self._position - position))
            if len(self._slopes) >= FEWEST_SLOPES:
                self.measured_stiffness = statistics.median_low(self._slopes)
