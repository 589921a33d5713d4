"""A real Stretch, through stretch_ai's unmodified ZeroMQ bridge, with a watchdog."""

import time
from dataclasses import replace
from pathlib import Path

import zmq

from bt_stretch.errors import Unavailable
from bt_stretch.robot import messages, pickles
from bt_stretch.robot.calibration import calibration_path
from bt_stretch.robot.jpeg2000 import Jpeg2000
from bt_stretch.robot.kinematics import Array, CameraName
from bt_stretch.robot.link import FEEDS, Command, Feed, Frame, State, feed_for
from bt_stretch.robot.liveness import CameraWatch, LidarWatch
from bt_stretch.robot.pickles import Refused
from bt_stretch.robot.streams import Socket, Stream, open_socket

CONNECT_SECONDS = 5.0
STATE_SECONDS = 1.0  # of silence that stop a run
PICTURE_SECONDS = 10.0  # until then the robot waits, since what it has is too old to use
SENSORS_ON = {"servo": "the cameras", "observation": "the lidar and the head camera"}
ANSWER_SECONDS = 3.0
STATE_BYTES, PICTURE_BYTES = 65_536, 8_000_000
RESTART = "restart the bridge on the robot"


class RemoteLink:
    """After a fault that leaves the robot within reach, `poll` raises once and then lets the runner bring it to
    rest. After any other, it raises every time."""

    def __init__(self, host: str, port: int) -> None:
        self.address = f"{host}:{port}"
        self._context: zmq.Context[Socket] = zmq.Context()
        self._codec = Jpeg2000()
        try:
            self.state = self._stream("state", host, port + messages.STATE, STATE_BYTES)
            self.servo = self._stream("servo", host, port + messages.SERVO, PICTURE_BYTES)
            self.observation = self._stream("observation", host, port + messages.OBSERVATION, PICTURE_BYTES)
            self._commands = open_socket(self._context, zmq.PUB, host, port + messages.COMMANDS, STATE_BYTES)
        except BaseException:
            self.close()
            raise
        self.streams = (self.state, self.servo, self.observation)
        self._pending: tuple[bytes, float] | None = None  # the command in flight, and when it is overdue
        self._acknowledged: int | None = None
        self._warned = self._has_rival = False
        self._lost: str | None = None
        self.lidar = LidarWatch()
        self._cameras = {feed: CameraWatch(feed) for feed in FEEDS}

    def _stream(self, name: str, host: str, port: int, most_bytes: int) -> Stream:
        return Stream(name, open_socket(self._context, zmq.SUB, host, port, most_bytes), most_bytes)

    @property
    def calibration_path(self) -> Path:
        try:
            return calibration_path(messages.numbers(self.observation.message, "camera_K", 3, 3))
        except Refused as error:
            raise self.observation.refusal(error) from None

    def close(self) -> None:
        self._context.destroy()
        self._codec.close()

    def wait_for_streams(self) -> None:
        deadline = time.monotonic() + CONNECT_SECONDS
        while (
            silent := [s.name for s in self.streams if not (s.refresh() or s.count)]
        ) and time.monotonic() < deadline:
            time.sleep(0.02)
        if len(silent) == len(self.streams):
            raise Unavailable(f"no robot answers at {self.address}; check the address, and start stretch_ai's bridge")
        if silent:
            raise Unavailable(f"the robot sends no {' or '.join(silent)} stream; check its cameras, and {RESTART}")

    def watch_again(self) -> None:
        """A fault is raised once in each run. What ended the last one must also end the next, if it lasts."""
        self._warned = self._has_rival = False

    def ping(self) -> float:
        """Prove that the robot is fit and its command thread alive, and return the round trip. It moves nothing."""
        began = time.monotonic()
        self.send({"step": self.poll().step + 1})
        while self._pending:
            time.sleep(0.01)
            self.poll()
        return time.monotonic() - began

    def send(self, command: Command) -> None:
        if self._lost:
            return
        allowed = ANSWER_SECONDS + (5 + len(command["say"]) / 20 if "say" in command else 0)
        self._pending = (pickles.dumps(command), time.monotonic() + allowed)
        self._commands.send(self._pending[0], zmq.NOBLOCK)

    def poll(self) -> State:
        if self._lost:
            raise Unavailable(self._lost)
        fresh = self.state.refresh()
        if self.state.age > STATE_SECONDS:
            raise Unavailable(
                f"the robot at {self.address} has gone silent. Its base stops by itself, but a joint moves on to its "
                "target: press the run-stop if in doubt, then check the network and the bridge"
            )
        try:
            state = messages.read_state(self.state.message)
        except Refused as error:
            raise self.state.refusal(error) from None
        self._follow(state.step, fresh)
        if (fault := self._fault()) and not self._warned:
            self._warned = True
            raise Unavailable(fault)
        self.lidar.watch(self.observation.message, state.step)
        for feed, camera in self._cameras.items():
            camera.watch(self._stream_of(feed).message)
        pictures = {feed: camera.freshness(self.state.message) for feed, camera in self._cameras.items()}
        return replace(state, fresh=fresh, pictures=pictures, scan_age=self.lidar.age)

    def frame(self, camera: CameraName, full_size: bool) -> Frame:
        feed = feed_for(camera, full_size)
        self._cameras[feed].use()
        return messages.WireFrame(self._stream_of(feed).message, camera, feed.full_size, self._codec)

    def scan(self) -> Array:
        try:
            return messages.read_scan(self.observation.message)
        except Refused as error:
            raise Unavailable(
                f"the robot sends no usable lidar scan, and does not drive without one: {error}"
            ) from None

    def _stream_of(self, feed: Feed) -> Stream:
        return self.observation if feed.full_size else self.servo

    def _follow(self, step: int, fresh: bool) -> None:
        before = step if self._acknowledged is None else self._acknowledged
        self._acknowledged = step
        if step < before:
            self._lost = "the robot's bridge has restarted, so its map and its mode are new; start the run again"
        elif step > before + bool(self._pending):
            self._pending, self._has_rival = None, True
        elif step > before:
            self._pending = None
        elif self._pending and time.monotonic() > self._pending[1]:
            self._lost = f"the bridge streams but takes no commands: its command thread is dead or busy; {RESTART}"
        elif self._pending and fresh:  # under the same number, so it cannot run twice
            self._commands.send(self._pending[0], zmq.NOBLOCK)
        if self._lost:
            raise Unavailable(self._lost)

    def _fault(self) -> str | None:
        if self._has_rival:
            return "another program, or `doctor`, has sent the robot a command; stop it, and start the run again"
        if self.state.message["is_runstopped"]:
            return "the run-stop is pressed; hold it for two seconds to release it, and start the run again"
        if not self.state.message["is_homed"]:
            return (
                "the robot is not homed; stop the bridge, run stretch_robot_home.py on the robot, and start the bridge"
            )
        for stream in (self.servo, self.observation):
            try:
                stream.refresh()
            except Unavailable as refusal:
                return str(refusal)
            if stream.age > PICTURE_SECONDS:
                return (
                    f"the robot's {stream.name} stream, which carries {SENSORS_ON[stream.name]}, has stalled; "
                    f"check the network, or {RESTART}"
                )
        return None
