"""The robot as behaviours see it. It never blocks, and it keeps the bridge's rules so that they need not."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bt_stretch.errors import Failed, Unavailable, suggest
from bt_stretch.robot import kinematics
from bt_stretch.robot.calibration import Calibration
from bt_stretch.robot.commands import Drive, Handle, Motion, Speech, speech_seconds
from bt_stretch.robot.joints import JointControl
from bt_stretch.robot.kinematics import HEAD, HIGHEST, LOWEST, PITCH_STOP, Array, CameraName, Joints, Pose
from bt_stretch.robot.link import Command, Frame, Freshness, Link, State, feed_for
from bt_stretch.robot.odometry import Odometry
from bt_stretch.robot.poses import compose, frame_change, wrapped
from bt_stretch.robot.reckoning import Reckoning
from bt_stretch.robot.touch import Touch

STOPPED = (0.0, 0.0)
REST_SECONDS = 10.0  # for the base to stop, before what waits for it fails
STALE_SECONDS = 1.0  # a picture or a scan that is older is not used
SENSOR_WAIT_SECONDS = 10.0  # for a stale sensor to come back
BASE_X_DRIFT = 0.02  # m/s; a `base_x` that changes faster would be outdated when it got back, and move the base
LARGEST_ARM_ERROR = 0.04  # metres; a larger difference is a jump of the pose, and not calibration
LATE_LIDAR = (
    "the lidar's scans are late or have stalled, and the robot does not drive or map blind; check the network, and "
    "that the robot's clock agrees with this computer's, or restart the bridge on the robot"
)
RATTLE_TICKS = 8
LONGEST_SPEECH = 1000  # characters; the bridge hears no stop while it synthesises
STILL_TICKS = 2  # for the robot to count as still; one could be a joint turning round


@dataclass(frozen=True)
class SpeedLimits:
    forward: float = 0.2
    turn: float = 0.5


class Sweep(NamedTuple):
    """One turn of the lidar."""

    time: float
    reckoned: Pose  # of the base, then
    returns: Array  # in the frame of the base, then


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
        on_warning: Callable[[str], None] = lambda message: None,
        calibration: Calibration | None = None,
    ) -> None:
        self.limits = limits or SpeedLimits()
        self.touch = Touch()
        self.latency = 0.1  # seconds from sending a velocity to its acknowledgement
        self.odometer = 0.0  # metres driven
        self.arm_error = np.zeros(3)  # from our nominal grasp centre to the robot's calibrated one, in the base frame
        self._drove_at: float | None = None
        self._link, self._now = link, now
        self._on_command, self._on_warning = on_command, on_warning
        self._state, self._sensed_at = link.poll(), now()
        self._reckoning, self._reckoned_at = Reckoning(self._state), now()
        self._to_map = Pose()  # from the frame of the reckoning
        self._sweep: Sweep | None = None  # of this tick
        self._base = Odometry(now(), self.reckoned_pose)
        self._base_rested_at = now()
        self._joints = JointControl(self._state, now(), calibration)
        self._still_ticks = STILL_TICKS if self._joints.still else 0
        self._sent_step = self._state.step
        self._sent_velocity = STOPPED
        self._speeches: list[Speech] = []
        self._quiet_at = 0.0
        self._drive: Drive | None = None
        self._blind_since: float | None = None  # when driving began to wait for the lidar
        self._base_x_is_steady = self._is_new_run = False
        self._has_stopped_joints = False  # by the command that needs no `base_x`
        self._measure_arm_error()

    @property
    def state(self) -> State:
        return self._state

    @property
    def pose(self) -> Pose:
        """In our own map, whose frame neither drifts nor jumps with the bridge's."""
        return self.in_map(self.reckoned_pose)

    @property
    def reckoned_pose(self) -> Pose:
        """By the base's motion alone. It drifts, but never jumps."""
        return self._reckoning.pose

    @property
    def joints(self) -> Joints:
        return self._state.joints

    @property
    def commanded(self) -> Joints:
        """What the joints are sent, which for the head and the wrist is not quite what they then read."""
        return self._joints.targets

    @property
    def efforts(self) -> Joints:
        return self._state.efforts

    @property
    def velocity(self) -> tuple[float, float]:
        """Forward and turning speed."""
        return self._base.velocity

    @property
    def is_holding(self) -> bool:
        """Whether the fingers squeeze something other than each other."""
        return self._joints.grip.is_holding

    @property
    def has_lost_grip(self) -> bool:
        """Whether what the fingers held in this run has gone, though they were not told to let go."""
        return self._joints.has_lost_grip

    @property
    def has_dropped(self) -> bool:
        """As `has_lost_grip`, once that has lasted longer than a rattle does."""
        return self._joints.ticks_without_grip >= RATTLE_TICKS

    @property
    def grasp_point(self) -> Array:
        """The point between the fingertips, in the world."""
        in_base = kinematics.grasp_pose(self.joints)[:3, 3] + self.arm_error
        point: Array = (self.pose.matrix() @ (*in_base, 1.0))[:3]
        return point

    @property
    def base_still(self) -> bool:
        return self._base.still

    @property
    def base_stalled(self) -> bool:
        """Whether the base has been sent a velocity and is not moving."""
        return self._base.still and self._sent_velocity != STOPPED

    def is_still(self, *, full_size: bool = False, camera: CameraName = "head") -> bool:
        """Whether nothing has moved for two ticks, and the camera's next frame is new and will match its pose."""
        age, shows_now = self._freshness(camera, full_size)
        return self._still_ticks >= STILL_TICKS and shows_now and age <= STALE_SECONDS

    def picture_age(self, camera: CameraName = "head", *, full_size: bool = False) -> float:
        """Seconds since the camera last gave a new picture."""
        return self._freshness(camera, full_size).age

    @property
    def scan_is_fresh(self) -> bool:
        return self._state.scan_age <= STALE_SECONDS

    @property
    def scan_time(self) -> float:
        return self._sensed_at - self._state.scan_age

    @property
    def scan_is_of_now(self) -> bool:
        """Whether the scan was taken where the base now rests."""
        return self.scan_is_fresh and self._base.still and self.scan_time >= self._base.moved_at - 1e-6

    def frame(self, camera: CameraName = "head", *, full_size: bool = False) -> Frame:
        frame = self._link.frame(camera, full_size)
        return frame.placed(frame_change(self._reckoning.sharp, self.pose).matrix() @ frame.pose)

    def frame_by_joints(self) -> Frame:
        """A small frame of the head's, for a moving base: its own pose would be of some other moment."""
        return self._link.frame("head", False).placed(self.pose.matrix() @ kinematics.camera_pose("head", self.joints))

    def scan(self) -> Array:
        """Lidar returns as rows of x and y in the base frame, allowing for how the base has moved since."""
        _, then, returns = self.sweep()
        return self.reckoned_pose.to_base(then.to_world(returns)) if self._state.scan_age else returns

    def sweep(self) -> Sweep:
        if self._sweep is None:
            returns = self._link.scan()
            then = self._base.pose_at(self.scan_time) if self._state.scan_age else self.reckoned_pose
            self._sweep = Sweep(self.scan_time, then, returns.compress(~kinematics.on_base(returns), axis=0))
        return self._sweep

    def in_map(self, reckoned: Pose) -> Pose:
        return wrapped(compose(self._to_map, reckoned))

    def correct(self, reckoned: Pose, pose: Pose) -> None:
        """That reckoned pose was this pose in the map."""
        self._to_map = frame_change(reckoned, pose)

    def move_joints(self, **targets: float | None) -> Motion:
        """Move the named `Joints` together. None leaves a joint alone."""
        wanted = {name: float(value) for name, value in targets.items() if value is not None}
        for name, value in wanted.items():
            if name not in Joints._fields:
                raise Failed("bad_value", f"there is no joint '{name}'{suggest(name, Joints._fields)}")
            low, high = getattr(LOWEST, name), getattr(HIGHEST, name)
            if not low <= value <= high:
                raise Failed("out_of_range", f"{name} must be from {low:g} to {high:g}, not {value:g}")
        if wanted.get("wrist_pitch", 0.0) > PITCH_STOP:
            self._on_warning(f"a pitch of {wanted['wrist_pitch']:g} is clamped to {PITCH_STOP:g}, where the wrist ends")
            wanted["wrist_pitch"] = PITCH_STOP
        motions = self._joints.motions
        replaced = [motion for motion in motions if motion.targets.keys() & wanted.keys()]
        others = {k: v for m in motions if m.active and m not in replaced for k, v in m.targets.items()}
        if obstacle := kinematics.collision_on_the_way(self.joints, self.joints._replace(**others, **wanted)):
            raise Failed("self_collision", f"that move would put the gripper into {obstacle}")
        for motion in replaced:
            _preempt(motion, "joint")
        motion = Motion(wanted)
        motions.append(motion)
        return motion

    def glance(self, pan: float, tilt: float) -> Motion:
        """Turn the head about there. It is quicker than `move_joints`, and a picture's pose is no less exact."""
        motion = self.move_joints(head_pan=pan, head_tilt=tilt)
        motion.is_rough = True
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

    def begin_run(self) -> None:
        """What was measured before the pause between two runs is not relied on."""
        self._is_new_run, self._base_x_is_steady = True, False

    def sense(self) -> None:
        before, self._state = self._state, self._link.poll()
        now, self._sweep = self._now(), None
        if self._state.fresh and now > self._reckoned_at:
            self._reckon(now)
        if self._acknowledged and self._drove_at is not None:
            self.latency += 0.2 * (now - self._drove_at - self.latency)
            self._drove_at = None
        if self._state.fresh and self._base.update(now, self.reckoned_pose):
            self._take_in(before, now)
        if self._is_new_run and self._state.fresh:
            self._is_new_run = False
            self._joints.begin_run()
        self._follow_base(now)
        if self._acknowledged:
            self._joints.follow(now)
            self._follow_speech(now)

    def act(self) -> None:
        self._drop_ended()
        wanted = None
        if self._drive:
            wanted, self._drive.wanted = self._drive.wanted, None
        if self._acknowledged and (command := self._next_command(wanted)):
            self._sent_step = self._state.step + 1
            if command.keys() & {"joint", "head_to", "base_velocity"}:
                self._still_ticks = 0
            self._link.send({"step": self._sent_step, **command})
            self._on_command(command)

    def halt(self) -> None:
        for handle in self._handles():
            handle.cancel()
        if self._joints.motions:
            self._joints.hold_everything()

    def suspend(self) -> None:
        """Come to rest with the grip kept. No command ends, and none goes on before `resume`."""
        self._joints.suspend()

    def resume(self) -> None:
        self._joints.is_suspended = False
        self._joints.hold_everything()  # someone may have pushed a joint meanwhile

    def assume_grip(self) -> None:
        """The user says that the gripper holds something, so keep squeezing whatever its effort reads."""
        self._joints.keep_squeezing()

    @property
    def at_rest(self) -> bool:
        stopped = self._sent_velocity == STOPPED and not self._joints.must_hold
        return self._acknowledged and stopped and self._still_ticks >= STILL_TICKS

    @property
    def is_busy(self) -> bool:
        return any(handle.active for handle in (*self._joints.motions, *self._speeches))

    @property
    def _acknowledged(self) -> bool:
        return self._state.step >= self._sent_step

    def _freshness(self, camera: CameraName, full_size: bool) -> Freshness:
        return self._state.pictures.get(feed_for(camera, full_size), Freshness())

    def _reckon(self, now: float) -> None:
        start = self.reckoned_pose
        may_roll = not self._base.still or self._sent_velocity != STOPPED
        self._reckoning.update(self._state, now - self._reckoned_at, may_roll=may_roll)
        self._reckoned_at = now
        if not self._base.still:  # at rest it is only noise
            self.odometer += start.distance_to(*self.reckoned_pose[:2])

    def _take_in(self, before: State, now: float) -> None:
        seconds, self._sensed_at = now - self._sensed_at, now
        self._joints.read(self._state, now)
        drift = abs(self._state.base_x - before.base_x) / seconds
        self._base_x_is_steady = before.mode == self._state.mode == "manipulation" and drift < BASE_X_DRIFT
        # By what we command, not by what moves: a person's pull moves the arm a little too.
        arm_driven = any(motion.targets.keys() - set(HEAD) for motion in self._joints.motions)
        self.touch.update(now, self.efforts, steady=not arm_driven and self._sent_velocity == STOPPED)
        self._still_ticks = self._still_ticks + 1 if self._base.still and self._joints.still else 0
        if self._still_ticks >= STILL_TICKS and self._reckoning.is_settled:
            self._measure_arm_error()

    def _measure_arm_error(self) -> None:
        if self._state.gripper is None:
            return
        calibrated = np.linalg.solve(self._state.pose.matrix(), self._state.gripper[:, 3])[:3]
        error = calibrated - kinematics.grasp_pose(self.joints)[:3, 3]
        if np.linalg.norm(error) < LARGEST_ARM_ERROR:
            self.arm_error = error

    def _follow_base(self, now: float) -> None:
        if self._sent_velocity != STOPPED:
            self._base.driven_at = now
        if self._base.still or self._sent_velocity != STOPPED:
            self._base_rested_at = now
        elif now > self._base_rested_at + REST_SECONDS:
            for handle in self._handles():
                handle.failure = Failed("not_still", "the base, or its measured pose, does not come to rest")

    def _handles(self) -> list[Handle]:
        handles: list[Handle | None] = [*self._joints.motions, *self._speeches, self._drive]
        return [handle for handle in handles if handle and handle.active]

    def _follow_speech(self, now: float) -> None:
        for speech in self._speeches:
            if speech.ends == math.inf:
                speech.ends = self._quiet_at = now + speech_seconds(speech.text)
            speech.finished = speech.ends is not None and now >= speech.ends

    def _drop_ended(self) -> None:
        self._joints.drop_ended()
        self._speeches = [speech for speech in self._speeches if speech.active or speech.ends == math.inf]
        if self._drive and not self._drive.active:
            self._drive = None

    def _next_command(self, velocity: tuple[float, float] | None) -> Command | None:
        joints = self._joints
        if joints.must_hold:
            return self._joint_command() or self._stop_joints()
        velocity = self._unless_blind(velocity)
        if joints.is_suspended:
            return None if self._sent_velocity == STOPPED else self._velocity_command(*STOPPED)
        unsaid = [speech for speech in self._speeches if speech.ends is None]
        if unsaid or joints.motions or velocity is None:
            if self._sent_velocity != STOPPED:
                return self._velocity_command(*STOPPED)
            if not self._base.still:
                return None
        quiet = self._now() >= self._quiet_at
        if unsaid and quiet:
            return self._say_command(unsaid[0]) if joints.still else None
        if joints.has_news:
            return self._joint_command()
        if velocity is None or unsaid or joints.motions or not quiet or not joints.still:
            return None
        return self._velocity_command(*velocity)

    def _unless_blind(self, velocity: tuple[float, float] | None) -> tuple[float, float] | None:
        if velocity is None or velocity == STOPPED or self.scan_is_fresh:
            self._blind_since = None
            return velocity
        if self._blind_since is None:
            self._blind_since = self._now()
        if self._now() >= self._blind_since + SENSOR_WAIT_SECONDS:
            raise Unavailable(LATE_LIDAR)
        return None

    def _say_command(self, speech: Speech) -> Command:
        speech.ends = math.inf
        return {"say": speech.text}

    def _velocity_command(self, forward: float, turn: float) -> Command | None:
        if self._state.mode != "navigation":
            self._sent_velocity = STOPPED
            return {"control_mode": "navigation"} if forward or turn else None
        self._drove_at = self._now()
        scale = max(1.0, abs(forward) / self.limits.forward, abs(turn) / self.limits.turn)
        self._sent_velocity = (float(forward / scale), float(turn / scale))
        return {"base_velocity": dict(zip("vw", self._sent_velocity, strict=True))}

    def _joint_command(self) -> Command | None:
        if self._state.mode != "manipulation":
            return {"control_mode": "manipulation"}
        if not self._base_x_is_steady:
            return None
        self._has_stopped_joints = False
        to = self._joints.take_targets(self._now())
        # The base rolls by the difference from its present `base_x`, which every SLAM correction changes.
        arm = [self._state.base_x, to.lift, to.arm, to.wrist_yaw, to.wrist_pitch, to.wrist_roll]
        # The bridge resets whatever a command omits, which would loosen the grip and let the head creep.
        return {"joint": arm, "gripper": to.gripper, "head_to": [to.head_pan, to.head_tilt]}

    def _stop_joints(self) -> Command | None:
        """A stop cannot wait for `base_x` to settle. `head_to` alone stops the other joints where they are."""
        if self._has_stopped_joints:
            return None
        self._has_stopped_joints = True
        to = self._joints.targets
        return {"head_to": [to.head_pan, to.head_tilt]}


def _preempt(handle: Handle, actuator: str) -> None:
    if handle.active:
        handle.failure = Failed("preempted", f"another node took over the {actuator}")
