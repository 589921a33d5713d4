"""The rules of stretch_ai's bridge, traps included, played over a simulated body."""

import math
from collections.abc import Callable, Generator
from dataclasses import replace

import numpy as np

from bt_stretch.errors import Unavailable
from bt_stretch.robot.commands import speech_seconds
from bt_stretch.robot.kinematics import MANIPULATING, STOWED, WRIST, Array, CameraName, Joints, wrap
from bt_stretch.robot.link import FEEDS, Command, Frame, Freshness, Mode, State
from bt_stretch.sim.driver import Body, Driver
from bt_stretch.sim.motors import VELOCITY_LAPSE

STEP_SECONDS = 0.1
MODES = ("navigation", "manipulation")

Busy = Generator[None, None, None]
"""The command thread at work: each `yield` is a step in which it reads no command."""


class Bridge:
    """A `Link` that runs its body up to the clock's time whenever it is polled."""

    def __init__(
        self,
        body: Body,
        now: Callable[[], float],
        step_seconds: float = STEP_SECONDS,
        log: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.body, self.driver = body, Driver(body)
        self.death: str | None = None  # why the command thread died; the streams go on regardless
        self.at_goal = self.runstopped = False
        self._now, self._step_seconds, self._log = now, step_seconds, log
        self._time = now()
        self._mode: Mode = "navigation"
        self._step = self._running = -1
        self._unread: Command | None = None
        self._busy: Busy | None = None
        self._base_zero = self.driver.pose
        self._lapses_at = math.inf

    @property
    def base_x(self) -> float:
        """It comes from the SLAM pose, so a correction changes it while the base stands still."""
        travel = self._base_zero.to_base(np.array(self.driver.pose[:2]))
        return float(travel[0]) if self._mode == "manipulation" else 0.0

    def send(self, command: Command) -> None:
        if self.death:
            raise Unavailable(f"the bridge's command thread has died: {self.death}")
        self.receive(command)

    def receive(self, command: Command) -> None:
        waiting, coming = (message.get("step") for message in (self._unread or {}, command))
        if (
            isinstance(waiting, int)
            and isinstance(coming, int)
            and self._running < waiting != coming
            and not self.death
        ):
            self._log(f"trap: command {waiting} was never read, because command {coming} replaced it")
        self._unread = command

    def poll(self) -> State:
        while self._time < self._now() - 1e-6:
            self._time += self._step_seconds
            self._work()
            if self._time > self._lapses_at:
                self._lapses_at = math.inf
                self._log(f"trap: the base's velocity lapsed after {VELOCITY_LAPSE} s without a new command")
            self.body.motors.frozen = self.runstopped
            self.driver.advance(self._step_seconds)
        stalls = {feed: self.body.faults.stalled_for(feed.camera) for feed in FEEDS}
        return replace(
            self.driver.state(),
            mode=self._mode,
            step=self._step,
            base_x=self.base_x,
            pictures={feed: Freshness(age, shows_now=not age) for feed, age in stalls.items()},
            scan_age=self._newest_sweep()[0],
        )

    def frame(self, camera: CameraName, full_size: bool) -> Frame:
        return self.driver.aim(camera, full_size)()

    def scan(self) -> Array:
        return self._newest_sweep()[1]()

    def _newest_sweep(self) -> tuple[float, Callable[[], Array]]:
        return self.driver.sweep(max(self.body.motors.traits.lidar_age, self.body.faults.lidar_delay))

    def _work(self) -> None:
        if self._busy is None and self._unread is not None and not self.death:
            self._busy, self._unread = self._handle(self._unread), None
        if self._busy is not None:
            try:
                next(self._busy)
            except StopIteration:
                self._busy = None
            except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
                self._busy, self.death = None, f"{type(error).__name__}: {error!s:.200}"
                self._log(f"trap: the command thread has died, and only a restart revives it: {self.death}")

    def _handle(self, command: Command) -> Busy:
        step = command.get("step", -1)
        if step <= self._step:
            return
        self._running, motors = int(step), self.body.motors
        if "posture" in command:
            yield from self._posture(command["posture"])
        elif "control_mode" in command:
            yield from self._switch(command["control_mode"])
        elif "say" in command or "say_sync" in command:
            text = command.get("say", command.get("say_sync"))
            if not isinstance(text, str):
                raise TypeError("speech must be text")
            yield from self._wait(0.1 * speech_seconds(text))  # synthesis
            self.body.speak(text)
            yield from self._wait(0 if "say" in command else speech_seconds(text))
        elif "xyt" in command:
            self._log("trap: xyt blocks every command, a stop included, until it arrives or 30 s pass")
            yield from self._go_to(command["xyt"], command["nav_relative"])
        elif "base_velocity" in command:
            self._need("navigation", "base_velocity")
            velocity = _numbers([command["base_velocity"]["v"], command["base_velocity"]["w"]])
            motors.drive(*velocity)
            self._lapses_at = self._time + VELOCITY_LAPSE if any(velocity) else math.inf
        elif "joint" in command:
            self._need("manipulation", "joint")
            yield from self._move_joints(command)
        elif "head_to" in command:
            pan, tilt = _numbers(command["head_to"])
            self._move(motors.joints._replace(head_pan=pan, head_tilt=tilt))  # the others go to their readings
            end = self._time + 0.8
            while (
                self._time < end and max(abs(motors.joints.head_pan - pan), abs(motors.joints.head_tilt - tilt)) > 0.2
            ):
                yield
            yield from self._wait(0.2)
        elif "gripper" in command:
            self._log("trap: gripper alone blocks every command for 2.2 s")
            self._move(motors.joints._replace(gripper=_numbers([command["gripper"]])[0]))
            yield from self._wait(2.2)
        self._step = step

    def _move(self, targets: Joints) -> None:
        motors = self.body.motors
        if self.body.faults.wrist_is_dead:
            targets = targets._replace(**{name: getattr(motors.targets, name) for name in WRIST})
        motors.move_to(targets)

    def _wait(self, seconds: float) -> Busy:
        for _ in range(round(seconds / self._step_seconds)):
            yield

    def _need(self, mode: Mode, key: str) -> None:
        if self._mode != mode:
            raise ValueError(f"'{key}' needs {mode} mode")

    def _switch(self, mode: Mode) -> Busy:
        if mode not in MODES:
            return
        if mode == "manipulation":
            yield from self._wait(1.0 if self._mode == "navigation" else 0.0)
            self._base_zero = self.driver.pose
        self._mode = mode

    def _posture(self, name: Mode) -> Busy:
        if name not in MODES:
            return
        motors = self.body.motors
        yield from self._wait(1.0)
        self._move((STOWED if name == "navigation" else MANIPULATING)._replace(gripper=motors.joints.gripper))
        self._base_zero, self._mode = self.driver.pose, name

    def _move_joints(self, command: Command) -> Busy:
        motors = self.body.motors
        base_x, lift, arm, yaw, pitch, roll = _numbers(command["joint"])
        now = motors.joints
        pan, tilt = _numbers(command.get("head_to", (now.head_pan, now.head_tilt)))
        (gripper,) = _numbers([command.get("gripper", now.gripper)])
        self._move(Joints(lift, arm, gripper, roll, pitch, yaw, pan, tilt))
        motors.roll(base_x - self.base_x)
        if command.get("blocking"):
            self._log("trap: a blocking joint command holds up every other for as long as 4 s")
            end = self._time + 4.0
            yield
            while motors.moving and self._time < end:
                yield

    def _go_to(self, xyt: list[float], relative: bool) -> Busy:
        """The robot's own controller: blind to obstacles, loose by 0.15, and deaf to commands until it ends."""
        motors = self.body.motors
        x, y, heading = _numbers(xyt)
        if relative:
            x, y, _, _ = motors.pose.matrix() @ (x, y, 0.0, 1.0)
            heading += motors.pose.heading
        self._mode, self.at_goal = "navigation", False
        near = motors.pose.distance_to(x, y) < 0.15 and abs(wrap(heading - motors.pose.heading)) < 0.15
        tolerance, end = 0.1 if near else 0.15, self._time + 30.0
        while self._time < end and not self.at_goal:
            distance, forward = motors.pose.distance_to(x, y), 0.0
            if distance > tolerance:
                error = wrap(motors.pose.bearing_to(x, y) - motors.pose.heading)
                reverse = distance < 0.5 and abs(error) > math.pi / 2
                error = wrap(error + math.pi) if reverse else error
                if abs(error) < math.pi / 4:
                    forward = math.sqrt(0.2 * distance) * (-1 if reverse else 1)
            else:
                error = wrap(heading - motors.pose.heading)
                self.at_goal = abs(error) <= tolerance
            motors.drive(forward, 0.0 if self.at_goal else math.copysign(math.sqrt(0.4 * abs(error)), error))
            yield
        self.at_goal = True  # also after the 30 s


def _numbers(values: list[float]) -> list[float]:
    numbers = [float(value) for value in values]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a number is not finite, and the real bridge would pass it to the driver")
    return numbers
