"""Whether the fingers hold something. They are springs, so squeezing air takes effort too.

The effort says how far the springs are bent. Add that to the servo's position, and you have the place where the
fingers met something: each other, or an object. This stays true when the servo backs off.
"""

from bt_stretch.robot.calibration import Calibration

SQUEEZING = 8.0  # percent effort; well under the 20% to which a servo backs off
THINNEST = 0.03  # gripper units, about 1 cm; anything thinner reads as air
STIFFEST = 200.0  # percent for each gripper unit; assumed until measured, since it errs toward "empty"
BENDING = 2.0  # percent effort from which the springs are surely bent
ENOUGH_RISE = 12.0  # percent effort over which a stiffness is worth measuring


class Grip:
    def __init__(self, calibration: Calibration | None) -> None:
        self.is_holding = False
        self.load = 0.0  # percent effort of squeezing
        self.measured_stiffness: float | None = None  # in the latest squeeze
        self._calibration = calibration
        self._position = 0.0
        self._rise_began: tuple[float, float] | None = None  # position and load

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
        if not closing or load < BENDING:
            self._rise_began = None
        elif self._rise_began is None or load <= self.load:
            self._rise_began = (position, load)
        elif load - self._rise_began[1] >= ENOUGH_RISE:
            first_position, first_load = self._rise_began
            self.measured_stiffness = (load - first_load) / (first_position - position)
