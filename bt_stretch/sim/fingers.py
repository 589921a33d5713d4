"""The gripper's servo, and what the fingers let it do. Positions are the servo's, in gripper units."""

import math

from bt_stretch.robot.kinematics import HIGHEST, LOWEST
from bt_stretch.sim.conditions import Spring

FINGER_GIVE = 0.15  # how far the ideal servo closes past first touch before it stalls
IDEAL_STIFFNESS = 130.0  # percent effort for each unit that ideal fingers are pressed on each other
CONTACT_JITTER = 0.005

# With this, a target that is set to the present position eases a grip of 56% to 46%, as on the robot.
SERVO_STIFFNESS = 780.0
BACK_OFF_ABOVE, BACK_OFF_AFTER, BACK_OFF_BY = 20.0, 0.5, 2.0  # percent effort, seconds, percent effort


class IdealFingers:
    def __init__(self) -> None:
        self.width: float | None = None  # of the object between them

    def meet(self, width: float | None) -> None:
        if width is None or self.width is None or abs(width - self.width) > CONTACT_JITTER:
            self.width = width

    def aim(self) -> None:
        """A new target has come."""

    def advance(self, position: float, stalled: bool, seconds: float) -> None:
        """Time has passed."""

    def resting_place(self, position: float, target: float) -> float:
        """Where the servo comes to rest, on its way from a position to a target."""
        stall = LOWEST.gripper if self.width is None else min(self.width - FINGER_GIVE, position)
        return min(max(target, stall), HIGHEST.gripper)

    def load(self, position: float) -> float:
        """The effort of squeezing, in percent."""
        return IDEAL_STIFFNESS * max(-position, 0.0)

    def gap(self, position: float) -> float:
        """How far apart the fingers would be with nothing between them."""
        return max(position, 0.0)


class SpringFingers(IdealFingers):
    def __init__(self, spring: Spring) -> None:
        super().__init__()
        self._spring = spring
        self._eased_target = -math.inf  # where the back-off has put the target
        self._stalled_for = 0.0

    @property
    def _touch(self) -> float:
        """The position at which the fingers meet the object, or each other."""
        return self._spring.contact + (self.width or 0.0)

    def aim(self) -> None:
        self._eased_target, self._stalled_for = -math.inf, 0.0

    def advance(self, position: float, stalled: bool, seconds: float) -> None:
        overloaded = self._spring.backs_off and stalled and self.load(position) > BACK_OFF_ABOVE
        self._stalled_for = self._stalled_for + seconds if overloaded else 0.0
        if self._stalled_for >= BACK_OFF_AFTER - 1e-6:
            eased = position + BACK_OFF_BY / self._spring.stiffness
            self._eased_target, self._stalled_for = eased - self.load(eased) / SERVO_STIFFNESS, 0.0

    def resting_place(self, position: float, target: float) -> float:
        spring = self._spring
        target = min(max(target, self._eased_target), spring.widest)
        if target >= self._touch:
            return target
        balance = (spring.stiffness * self._touch + SERVO_STIFFNESS * target) / (spring.stiffness + SERVO_STIFFNESS)
        return max(balance, self._touch - spring.stall / spring.stiffness)

    def load(self, position: float) -> float:
        return self._spring.stiffness * max(self._touch - position, 0.0)

    def gap(self, position: float) -> float:
        return max(position - self._spring.contact, 0.0)
