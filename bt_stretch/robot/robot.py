"""The robot as behaviours see it. It never blocks, and it keeps the bridge's rules so that they need not."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bt_stretch.errors import Failed, suggest
from bt_stretch.robot import kinematics
from bt_stretch.robot.commands import Drive, Handle, Motion, Speech, speech_seconds
from bt_stretch.robot.kinematics import GRIPPER_CLOSED, HIGHEST, LOWEST, SPEEDS, Array, CameraName, Joints, Pose
from bt_stretch.robot.link import Command, Frame, Link
from bt_stretch.robot.odometry import Odometry
from bt_stretch.robot.touch import Touch

TOLERANCE = Joints(0.01, 0.01, 0.03, 0.05, 0.05, 0.05, 0.08, 0.08)  # the head reports with a calibration offset
STILL = Joints(0.005, 0.005, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05)
SQUEEZE_EFFORT = -20.0
EMPTY_GRIPPER = -0.22  # fingers that close further than this have nothing between them
REST_SECONDS = 10.0  # for the base to stop, before what waits for it fails
LONGEST_SPEECH = 1000  # characters; the bridge hears no stop while it synthesises


@dataclass(frozen=True)
class SpeedLimits:
    forward: float = 0.2
    turn: float = 0.5


class Robot:
    """Joint motion and speech wait until the base has stopped, and driving waits for both.

    Each joint, and the base, has one owner: a new command takes it over, and the old handle fails as `preempted`.
    """

    def __init__(
        self,
        link: Link,
        now: Callable[[], float],
        limits: SpeedLimits | None = None,
        on_command: Callable[[Command], None] = lambda command: None,
    ) -> None:
        self.limits = limits or SpeedLimits()
        self.touch = Touch()
        self.latency = 0.1  # seconds from sending a velocity to its acknowledgement
        self.odometer = 0.0  # metres driven
        self._drove_at: float | None = None
        self._link, self._now, self._on_command = link, now, on_command
        self._state = link.poll()
        self._base = Odometry(now(), self.pose)
        self._base_rested_at = now()
        self._still_ticks = 2 if self._joints_still(*Joints._fields) else 0
        self._sent_step = self._state.step
        self._sent_velocity = (0.0, 0.0)
        self._motions: list[Motion] = []
        self._speeches: list[Speech] = []
        self._quiet_at = 0.0
        self._drive: Drive | None = None
        self._targets = self._present_targets()
        self._must_hold = False  # a cancelled motion is still running on the robot
        self._base_zero: Pose | None = None  # where we entered manipulation mode

    @property
    def pose(self) -> Pose:
        return self._state.pose

    @property
    def joints(self) -> Joints:
        return self._state.joints

    @property
    def efforts(self) -> Joints:
        return self._state.efforts

    @property
    def velocity(self) -> tuple[float, float]:
        """Forward and turning speed."""
        return self._base.velocity

    @property
    def is_holding(self) -> bool:
        """Whether the fingers have stalled on something. They also take effort to press on each other."""
        stalled = self.joints.gripper > max(EMPTY_GRIPPER, self._targets.gripper + 0.02) and self._joints_still(
            "gripper"
        )
        return stalled and self.efforts.gripper < SQUEEZE_EFFORT

    @property
    def base_still(self) -> bool:
        return self._base.still

    @property
    def base_stalled(self) -> bool:
        """Whether the base has been sent a velocity and is not moving."""
        return self._base.still and self._sent_velocity != (0.0, 0.0)

    def is_still(self, *, full_size: bool = False) -> bool:
        """Whether nothing has moved for two ticks, and the next frame will match its pose."""
        return self._still_ticks >= 2 and (self._state.full_frames_settled if full_size else self._state.frames_settled)

    def frame(self, camera: CameraName = "head", *, full_size: bool = False) -> Frame:
        return self._link.frame(camera, full_size)

    def scan(self) -> Array:
        """Lidar returns as rows of x and y in the base frame."""
        points = self._link.scan()
        return points.compress(~kinematics.on_base(points), axis=0)

    def move_joints(self, **targets: float | None) -> Motion:
        """Move the named `Joints` together. None leaves a joint alone."""
        wanted = {name: float(value) for name, value in targets.items() if value is not None}
        for name, value in wanted.items():
            if name not in Joints._fields:
                raise Failed("bad_value", f"there is no joint '{name}'{suggest(name, Joints._fields)}")
            low, high = getattr(LOWEST, name), getattr(HIGHEST, name)
            if not low <= value <= high:
                raise Failed("out_of_range", f"{name} must be from {low:g} to {high:g}, not {value:g}")
        replaced = [motion for motion in self._motions if motion.targets.keys() & wanted.keys()]
        others = {k: v for m in self._motions if m.active and m not in replaced for k, v in m.targets.items()}
        if obstacle := kinematics.collision_on_the_way(self.joints, self.joints._replace(**others, **wanted)):
            raise Failed("self_collision", f"that move would put the gripper into {obstacle}")
        for motion in replaced:
            _preempt(motion, "joint")
        motion = Motion(wanted)
        self._motions.append(motion)
        return motion

    def drive(self) -> Drive:
        if self._drive:
            _preempt(self._drive, "base")
        self._drive = Drive()
        return self._drive

    def say(self, text: str) -> Speech:
        """Speak once the robot is at rest. What has begun cannot be cut short."""
        if len(text) > LONGEST_SPEECH:
            raise Failed("bad_value", f"speech is limited to {LONGEST_SPEECH} characters at a time, not {len(text)}")
        speech = Speech("".join(c if c.isprintable() or c.isspace() else " " for c in text))  # a plain str, too
        self._speeches.append(speech)
        return speech

    # The runner's side: sense, tick, act.

    def sense(self) -> None:
        before, self._state = self.pose, self._link.poll()
        now = self._now()
        self.odometer += 0.0 if self._base.still else before.distance_to(*self.pose[:2])  # at rest it is only noise
        if self._acknowledged and self._drove_at is not None:
            self.latency += 0.2 * (now - self._drove_at - self.latency)
            self._drove_at = None
        if self._state.fresh and self._base.update(now, self.pose):
            # By what we command, not by what moves: a person's pull moves the arm a little too.
            arm_driven = any(motion.targets.keys() - {"head_pan", "head_tilt"} for motion in self._motions)
            self.touch.update(now, self.efforts, steady=not arm_driven and self._sent_velocity == (0.0, 0.0))
            still = self._base.still and self._joints_still(*Joints._fields)
            self._still_ticks = self._still_ticks + 1 if still else 0
        self._follow_base(now)
        if self._acknowledged:
            self._follow_motions(now)
            self._follow_speech(now)

    def act(self) -> None:
        self._drop_ended()
        wanted = None
        if self._drive:
            wanted, self._drive.wanted = self._drive.wanted, None
        if self._acknowledged and (command := self._next_command(wanted)):
            self._sent_step = self._state.step + 1
            self._still_ticks = 0 if "joint" in command or "base_velocity" in command else self._still_ticks
            self._link.send({"step": self._sent_step, **command})
            self._on_command(command)

    def halt(self) -> None:
        for handle in self._handles():
            handle.cancel()
        if self._motions:  # the joints that were not moving too: under the run-stop, someone may have pushed them
            self._targets = self._present_targets()._replace(gripper=self._targets.gripper)

    def assume_grip(self) -> None:
        """The user says that the gripper holds something, so keep squeezing whatever its effort reads."""
        self._targets = self._targets._replace(gripper=GRIPPER_CLOSED)

    @property
    def at_rest(self) -> bool:
        stopped = self._sent_velocity == (0.0, 0.0) and not self._must_hold
        return self._acknowledged and stopped and self._still_ticks >= 2  # one could be a joint turning round

    @property
    def is_busy(self) -> bool:
        return any(handle.active for handle in (*self._motions, *self._speeches))

    @property
    def _acknowledged(self) -> bool:
        return self._state.step >= self._sent_step

    def _joints_still(self, *names: str) -> bool:
        return all(abs(getattr(self._state.velocities, name)) < getattr(STILL, name) for name in names)

    def _present_targets(self) -> Joints:
        """Targets that hold everything where it is. A grip needs its squeeze, not its position."""
        held = Joints(*np.clip(self.joints, LOWEST, HIGHEST).tolist())
        return held._replace(gripper=GRIPPER_CLOSED) if self.efforts.gripper < SQUEEZE_EFFORT else held

    def _follow_base(self, now: float) -> None:
        if self._sent_velocity != (0.0, 0.0):
            self._base.driven_at = now
        if self._base.still or self._sent_velocity != (0.0, 0.0):
            self._base_rested_at = now
        elif now > self._base_rested_at + REST_SECONDS:
            for handle in self._handles():
                handle.failure = Failed("not_still", "the base, or its measured pose, does not come to rest")

    def _handles(self) -> list[Handle]:
        handles: list[Handle | None] = [*self._motions, *self._speeches, self._drive]
        return [handle for handle in handles if handle and handle.active]

    def _follow_motions(self, now: float) -> None:
        for motion in self._motions:
            if not motion.active or motion.deadline is None:
                continue
            short = [name for name, target in motion.targets.items() if not self._reached(name, target)]
            if not short and self._joints_still(*motion.targets):
                motion.finished = True
            elif now > motion.deadline:
                name = (short or list(motion.targets))[0]
                at, target = getattr(self.joints, name), motion.targets[name]
                motion.failure = Failed("joint_stuck", f"{name} is at {at:.2f} and has not settled at {target:.2f}")

    def _reached(self, name: str, target: float) -> bool:
        beyond: float = getattr(self.joints, name) - target
        if name == "gripper" and self.is_holding:
            return True
        return bool(abs(beyond) <= getattr(TOLERANCE, name))

    def _follow_speech(self, now: float) -> None:
        for speech in self._speeches:
            if speech.ends == math.inf:
                speech.ends = self._quiet_at = now + speech_seconds(speech.text)
            speech.finished = speech.ends is not None and now >= speech.ends

    def _drop_ended(self) -> None:
        for motion in self._motions:
            if not motion.active and not motion.finished and motion.deadline is not None:
                present = self._present_targets()
                self._targets = self._targets._replace(**{name: getattr(present, name) for name in motion.targets})
                self._must_hold = True
        self._motions = [motion for motion in self._motions if motion.active]
        self._speeches = [speech for speech in self._speeches if speech.active or speech.ends == math.inf]
        if self._drive and not self._drive.active:
            self._drive = None

    def _next_command(self, velocity: tuple[float, float] | None) -> Command | None:
        if self._must_hold:
            return self._joint_command()
        unsaid = [speech for speech in self._speeches if speech.ends is None]
        if unsaid or self._motions or velocity is None:
            if self._sent_velocity != (0.0, 0.0):
                return self._velocity_command(0.0, 0.0)
            if not self._base.still:
                return None
        quiet = self._now() >= self._quiet_at
        if unsaid and quiet:
            return self._say_command(unsaid[0]) if self._joints_still(*Joints._fields) else None
        if any(motion.deadline is None for motion in self._motions):
            return self._joint_command()
        if velocity is None or unsaid or self._motions or not quiet or not self._joints_still(*Joints._fields):
            return None
        return self._velocity_command(*velocity)

    def _say_command(self, speech: Speech) -> Command:
        speech.ends = math.inf
        return {"say": speech.text}

    def _velocity_command(self, forward: float, turn: float) -> Command | None:
        if self._state.mode != "navigation":
            self._sent_velocity = (0.0, 0.0)
            return {"control_mode": "navigation"} if forward or turn else None
        self._base_zero, self._drove_at = None, self._now()
        scale = max(1.0, abs(forward) / self.limits.forward, abs(turn) / self.limits.turn)
        self._sent_velocity = (float(forward / scale), float(turn / scale))
        return {"base_velocity": dict(zip("vw", self._sent_velocity, strict=True))}

    def _joint_command(self) -> Command:
        if self._state.mode != "manipulation" or self._base_zero is None:
            # Also if we found it in that mode: only our own switch tells us where base_x is zero.
            self._base_zero = self.pose
            return {"control_mode": "manipulation"}
        for motion in self._motions:
            if motion.deadline is None:
                self._targets = self._targets._replace(**motion.targets)
                longest = max(np.abs(np.subtract(self._targets, self.joints)) / SPEEDS)
                motion.deadline = self._now() + 1.5 * longest + 3.0
        self._must_hold = False
        to = self._targets
        arm = [0.0, to.lift, to.arm, to.wrist_yaw, to.wrist_pitch, to.wrist_roll]
        # The bridge resets whatever a command omits, which would loosen the grip and let the head creep.
        return {"joint": arm, "gripper": to.gripper, "head_to": [to.head_pan, to.head_tilt]}


def _preempt(handle: Handle, actuator: str) -> None:
    if handle.active:
        handle.failure = Failed("preempted", f"another node took over the {actuator}")
