"""What each joint is commanded to, and whether it has arrived. Motion is judged from positions alone."""

from dataclasses import dataclass

import numpy as np

from bt_stretch.errors import Failed
from bt_stretch.robot.calibration import Calibration
from bt_stretch.robot.commands import Motion
from bt_stretch.robot.grip import Grip
from bt_stretch.robot.kinematics import GRIPPER_CLOSED, HEAD, HIGHEST, LOWEST, SPEEDS, WRIST, Joints
from bt_stretch.robot.link import State
from bt_stretch.robot.servo import Servo

STILL = Joints(0.005, 0.005, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05)  # units a second
TOLERANCE = Joints(0.01, 0.01, 0.03, 0.02, 0.02, 0.02, 0.01, 0.01)
ARRIVED = Joints(0.01, 0.01, 0.03, 0.05, 0.05, 0.05, 0.05, 0.05)  # a trimmed servo may still be pushed a little
# Accepted of a servo that can do no better. At the end of its travel, a worn head's offset and its miss add up.
AT_WORST = Joints(0.01, 0.01, 0.03, 0.15, 0.15, 0.15, 0.2, 0.2)
ROUGHLY = 0.08  # radians from its target, for a motion that need not be exact
PUT_BACK = Joints(0.0, 0.0, 0.0, 0.001, 0.001, 0.001, 0.001, 0.001)  # so that runs do not add up to a creep
NARROWEST_OPENING = 0.56  # gripper units; fully open, on the robots that open least
ANSWER_SECONDS = 0.3  # after which a servo that has not moved is not going to
SLACK_TICKS = 3  # without a squeeze, after which a grip is over
MOST_TRIMS = 8
TRIM_SECONDS = 1.5  # added to a motion's deadline for each trim
SPARE_SECONDS, SPARE_SHARE = 3.0, 1.5  # a motion's deadline, beyond and against its nominal time


@dataclass
class _Goal:
    """A reading that a servo is being brought to."""

    reading: float
    tolerance: float
    trims: int = 0
    has_moved: bool = False  # toward it, or at all
    answered_at: float | None = None  # when the bridge took the latest command


class JointControl:
    def __init__(self, state: State, now: float, calibration: Calibration | None) -> None:
        self.motions: list[Motion] = []
        self.must_hold = False  # a cancelled motion is still running on the robot
        self.is_suspended = False  # no motion begins
        self.grip = Grip(calibration)
        self.grip.update(state.joints.gripper, state.efforts.gripper, closing=False)
        self._readings, self._read_at = state.joints, now
        self._speeds = state.velocities  # until there are two positions
        self._still_ticks = dict.fromkeys(Joints._fields, 0)
        self._widest = calibration.widest if calibration else NARROWEST_OPENING
        offsets = Joints()
        if calibration:
            offsets = Joints(head_pan=calibration.head_pan_offset, head_tilt=calibration.head_tilt_offset)
        self._servos = {
            name: Servo(name, getattr(state.joints, name), getattr(offsets, name)) for name in (*WRIST, *HEAD)
        }
        self._plain = {name: self._holding_target(name) for name in ("lift", "arm", "gripper")}
        self._goals: dict[str, _Goal] = {}
        self._trim_is_due = False
        self._has_commanded = False
        self._has_gripped, self._slack_ticks = False, 0
        self.ticks_without_grip = 0  # since it was lost
        self._is_loss_news = False  # it has held something in this run, and has not been asked to let go
        self._excused: set[str] = set()  # servos that have done their best, and are not quite there

    @property
    def targets(self) -> Joints:
        return Joints(**self._plain, **{name: servo.command for name, servo in self._servos.items()})

    @property
    def has_news(self) -> bool:
        """Whether there is a command to send."""
        return self._trim_is_due or bool(self._to_begin)

    @property
    def _to_begin(self) -> list[Motion]:
        return [] if self.is_suspended else [motion for motion in self.motions if motion.deadline is None]

    @property
    def still(self) -> bool:
        return not any(self._is_moving(name) for name in Joints._fields)

    @property
    def has_lost_grip(self) -> bool:
        return self._is_loss_news and not self.grip.is_holding

    def keep_squeezing(self) -> None:
        self._plain["gripper"] = GRIPPER_CLOSED

    def read(self, state: State, now: float) -> None:
        change = np.subtract(state.joints, self._readings)
        self._speeds = Joints(*(change / (now - self._read_at)).tolist())
        self._readings, self._read_at = state.joints, now
        for name in Joints._fields:
            self._still_ticks[name] = 0 if self._is_moving(name) else self._still_ticks[name] + 1
        self.grip.update(state.joints.gripper, state.efforts.gripper, closing=self._speeds.gripper < -STILL.gripper)
        self._slack_ticks = 0 if self.grip.is_squeezing else self._slack_ticks + 1
        is_asked = any("gripper" in motion.targets for motion in self.motions)
        self._has_gripped = (self._has_gripped or self.grip.is_holding) and not is_asked
        self._is_loss_news = (self._is_loss_news or self.grip.is_holding) and not is_asked
        self.ticks_without_grip = self.ticks_without_grip + 1 if self.has_lost_grip else 0
        if self._has_gripped and self._slack_ticks >= SLACK_TICKS:
            # The object was pulled out of a grip that had backed off. The next command must not shut it on a hand.
            self._has_gripped = False
            self._hold("gripper")

    def follow(self, now: float) -> None:
        """Call it only once the bridge has taken the latest command."""
        if not self._trim_is_due:
            for name in list(self._goals):
                self._follow_servo(name, now)
        for motion in self.motions:
            if motion.active and motion.deadline is not None:
                self._follow_motion(motion, now >= motion.deadline)

    def take_targets(self, now: float) -> Joints:
        """Begin the motions that wait, and return what to command."""
        if not self._has_commanded:
            # Nobody knows the commands that put the servos where they are. Our first guess may shift them.
            self._goals = {name: _Goal(self._reading(name), getattr(PUT_BACK, name)) for name in self._servos}
            self._has_commanded = True
        for motion in self._to_begin:
            self._begin(motion, now)
        self.must_hold = self._trim_is_due = False
        return self.targets

    def drop_ended(self) -> None:
        ended = [motion for motion in self.motions if not motion.active]
        self.motions = [motion for motion in self.motions if motion.active]
        for motion in ended:
            if not motion.finished and motion.deadline is not None:
                self._cut_short(motion)
        if not self.motions or self.is_suspended:  # nothing is trimmed after a stop
            for name in list(self._goals):
                self._hold(name)
            self._trim_is_due = False

    def suspend(self) -> None:
        """Stop every joint where it is. Once it is no longer suspended, each motion begins again from there."""
        self.is_suspended = True
        for motion in self.motions:
            if motion.active and motion.deadline is not None:
                self._cut_short(motion)
                motion.deadline = None

    def _cut_short(self, motion: Motion) -> None:
        self.must_hold = True
        for name in motion.targets:
            self._hold(name)

    def begin_run(self) -> None:
        """Between two runs, someone may have pushed the joints, or taken or given an object."""
        self._has_gripped = self.grip.is_holding or (self._has_gripped and self._slack_ticks > 0)
        self._is_loss_news, self.ticks_without_grip = self.grip.is_holding, 0
        self.hold_everything()

    def hold_everything(self) -> None:
        """Under the run-stop, someone may have pushed the joints that were not moving."""
        for name in ("lift", "arm"):
            if abs(self._reading(name) - self._plain[name]) > getattr(TOLERANCE, name):
                self._hold(name)
        for name, servo in self._servos.items():
            if servo.was_pushed(self._reading(name)):
                self._hold(name)

    def _reading(self, name: str) -> float:
        return float(getattr(self._readings, name))

    def _is_moving(self, name: str) -> bool:
        speed = getattr(self._speeds, name)
        is_backing_off = name == "gripper" and speed > 0 and self._plain["gripper"] < self._readings.gripper
        return abs(speed) >= getattr(STILL, name) and not is_backing_off

    def _holding_target(self, name: str) -> float:
        if name == "gripper" and self.grip.is_squeezing:  # a grip needs its squeeze, not its position
            return GRIPPER_CLOSED
        return float(np.clip(self._reading(name), getattr(LOWEST, name), getattr(HIGHEST, name)))

    def _hold(self, name: str) -> None:
        self._goals.pop(name, None)
        if name in self._servos:
            self._servos[name].hold(self._reading(name))
        else:
            self._plain[name] = self._holding_target(name)

    def _begin(self, motion: Motion, now: float) -> None:
        for name, target in motion.targets.items():
            self._still_ticks[name] = 0
            self._excused.discard(name)
            if name not in self._servos:
                self._plain[name] = target
            elif abs(target - self._reading(name)) > getattr(TOLERANCE, name):
                self._goals[name] = _Goal(target, ROUGHLY if motion.is_rough else getattr(TOLERANCE, name))
                self._servos[name].aim(target, self._reading(name))
        longest = max(np.abs(np.subtract(self.targets, self._readings)) / SPEEDS)
        motion.deadline = now + SPARE_SHARE * longest + SPARE_SECONDS

    def _follow_servo(self, name: str, now: float) -> None:
        goal, servo, reading = self._goals[name], self._servos[name], self._reading(name)
        if goal.answered_at is None:
            goal.answered_at = now
        has_answered = servo.has_moved(reading) or now >= goal.answered_at + ANSWER_SECONDS
        is_there = abs(goal.reading - reading) <= goal.tolerance
        ticks_needed = 1 if is_there else 2  # one still tick could be a joint that turns round
        if not has_answered or self._still_ticks[name] < ticks_needed:
            return
        has_moved = servo.has_moved(reading)
        goal.has_moved |= has_moved
        if has_moved or not is_there:
            servo.learn(reading)
        if not is_there and goal.trims < MOST_TRIMS and servo.can_do_better(goal.reading, reading):
            self._trim(name, goal)
            return
        del self._goals[name]
        if not is_there and (goal.has_moved or servo.is_at_its_end):  # else it is jammed
            self._excused.add(name)
        if not is_there and not has_moved:  # stop straining against whatever is there
            servo.hold(reading)

    def _trim(self, name: str, goal: _Goal) -> None:
        self._servos[name].aim(goal.reading, self._reading(name))
        self._still_ticks[name], self._trim_is_due = 0, True
        goal.trims, goal.answered_at = goal.trims + 1, None
        for motion in self.motions:
            if motion.deadline is not None:
                motion.deadline += TRIM_SECONDS

    def _follow_motion(self, motion: Motion, is_overdue: bool) -> None:
        others = {name for other in self.motions if other is not motion for name in other.targets}
        is_trimming = bool(self._goals.keys() - others)
        unsettled = [name for name in motion.targets if not self._has_arrived(name, motion)]
        if not unsettled and (is_overdue or not is_trimming):
            motion.finished = True
        elif is_overdue:
            name = unsettled[0]
            at, target = self._reading(name), motion.targets[name]
            motion.failure = Failed("joint_stuck", f"{name} is at {at:.2f} and has not settled at {target:.2f}")

    def _has_arrived(self, name: str, motion: Motion) -> bool:
        reading, target = self._reading(name), motion.targets[name]
        if not self._still_ticks[name]:
            return False
        if name == "gripper":
            has_stalled = target < reading and self.grip.is_squeezing
            is_wide_open = min(target, reading + TOLERANCE.gripper) >= self._widest
            if has_stalled or is_wide_open:
                return True
        allowed = AT_WORST if name in self._excused or motion.is_rough else ARRIVED
        return bool(abs(reading - target) <= getattr(allowed, name))
