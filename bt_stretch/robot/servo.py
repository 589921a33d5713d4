"""A joint of the head or the wrist, where offsets, friction and sag lie between the command and the reading."""

from bt_stretch.robot.kinematics import HIGHEST, LOWEST, PITCH_STOP

MOVED = 0.0005  # radians; a third of the encoder's step
PUSH = 0.02  # radians added to a command that moved nothing, to get past friction
LARGEST_CORRECTION = 0.25  # radians; a joint that needs more is blocked
PUSHED_BY_HAND = 0.1  # radians; more than a change of load explains
UP, DOWN = 1, -1


class Servo:
    """Keeps the command, and learns for each direction how far it must lead the wanted reading."""

    def __init__(self, name: str, reading: float, offset: float = 0.0) -> None:
        self._lowest: float = getattr(LOWEST, name)
        self._highest: float = PITCH_STOP if name == "wrist_pitch" else getattr(HIGHEST, name)
        self._corrections = {UP: -offset, DOWN: -offset}
        self._measured: dict[int, float] = {}  # the corrections that a movement has proved
        self._default = -offset
        self._direction = UP
        self._start = reading
        self.command = self._command_for(reading, -offset)

    @property
    def is_at_its_end(self) -> bool:
        return self.command in (self._lowest, self._highest)

    def aim(self, goal: float, reading: float) -> None:
        self._start = reading
        self._direction = UP if goal > reading else DOWN
        self.command = self._command_for(goal, self._corrections[self._direction])

    def has_moved(self, reading: float) -> bool:
        return abs(reading - self._start) > MOVED

    def can_do_better(self, goal: float, reading: float) -> bool:
        """False at the end of its travel, and when it has been pushed as hard as we dare."""
        direction = UP if goal > reading else DOWN
        return abs(self._command_for(goal, self._corrections[direction]) - self.command) > MOVED

    def learn(self, reading: float) -> None:
        """It has come to rest under its command."""
        lead = self.command - reading
        if self.has_moved(reading):
            direction = UP if reading > self._start else DOWN
            self._measured[direction] = lead
            self._corrections[direction] = lead
            self._corrections[-direction] = self._measured.get(-direction, lead)
        else:
            self._corrections[self._direction] = lead + self._direction * PUSH
        self._start = reading

    def hold(self, reading: float) -> None:
        """Stay here, and forget the pushes that led to no movement."""
        proved = list(self._measured.values())
        middle = sum(proved) / len(proved) if proved else self._default
        self._corrections = {direction: self._measured.get(direction, middle) for direction in (UP, DOWN)}
        self._start = reading
        self.command = self._command_for(reading, middle)

    def was_pushed(self, reading: float) -> bool:
        return abs(reading - self._start) > PUSHED_BY_HAND

    def _command_for(self, goal: float, correction: float) -> float:
        correction = min(max(correction, -LARGEST_CORRECTION), LARGEST_CORRECTION)
        return min(max(goal + correction, self._lowest), self._highest)
