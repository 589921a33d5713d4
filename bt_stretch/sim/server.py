"""The simulator behind the bridge's four sockets, in real time."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import zmq

from bt_stretch.errors import Unavailable
from bt_stretch.robot import pickles
from bt_stretch.robot.jpeg2000 import Jpeg2000
from bt_stretch.robot.kinematics import CameraName
from bt_stretch.robot.link import Frame, State
from bt_stretch.robot.messages import COMMANDS, OBSERVATION, SERVO, STATE, Message
from bt_stretch.robot.streams import Socket
from bt_stretch.sim import publishing
from bt_stretch.sim.bridge import Bridge
from bt_stretch.sim.simulation import Simulation

STEP_SECONDS = 0.02
PUBLISH_EVERY = 5  # steps between two messages of an image stream
COMMAND_BYTES = 65_536


@dataclass(frozen=True)
class Network:
    host: str = "127.0.0.1"
    port: int = 4401
    delay: float = 0.0  # seconds, each way
    loss: float = 0.0  # share of the messages, each way


@dataclass
class _Camera:
    """Casting and encoding are slow, so a picture is repeated until there is reason and time to make the next."""

    name: CameraName
    full_size: bool
    encode: Callable[[Frame, State, Jpeg2000], Message]
    while_moving: float  # seconds between pictures
    while_still: float
    codec: Jpeg2000 = field(default_factory=Jpeg2000)
    message: Message = field(default_factory=dict)
    job: Future[Message] | None = None
    taken: float = -1e9
    is_of_now: bool = False


class BridgeServer:
    def __init__(
        self,
        simulation: Simulation,
        network: Network,
        log: Callable[[str], None],
        on_leave: Callable[[], None] = lambda: None,
        gripper_camera: bool = True,
    ) -> None:
        self.simulation, self.homed = simulation, True
        self._network, self._log, self._on_leave = network, log, on_leave
        self._time = 0.0
        self.bridge = Bridge(simulation, lambda: self._time, STEP_SECONDS, log)
        self._dice = random.Random(0)
        self._on_the_way: deque[tuple[float, Callable[[], object]]] = deque()
        self._observations: deque[tuple[float, Message]] = deque()  # made, with the time, and not yet sent
        self._full = _Camera("head", True, publishing.full_pictures, 3.0, 1.0)
        self._servo = [_Camera("head", False, partial(publishing.servo_pictures, "head"), 0.5, 0.15)]
        if gripper_camera:
            self._servo.append(_Camera("gripper", False, partial(publishing.servo_pictures, "gripper"), 2.0, 0.5))
        self._context: zmq.Context[Socket] = zmq.Context()
        try:
            self._sockets = [self._bind(offset) for offset in range(4)]
        except zmq.ZMQError as error:
            self._close()
            raise Unavailable(
                f"cannot listen on {network.host}, ports {network.port} to {network.port + 3}: {error}"
            ) from None
        self._departures = self._sockets[COMMANDS].get_monitor_socket(zmq.EVENT_DISCONNECTED)

    def _bind(self, offset: int) -> Socket:
        socket = self._context.socket(zmq.SUB if offset == COMMANDS else zmq.PUB)
        socket.linger, socket.sndhwm, socket.maxmsgsize = 0, 2, 64 * COMMAND_BYTES
        if offset == COMMANDS:
            socket.subscribe(b"")
        socket.bind(f"tcp://{self._network.host}:{self._network.port + offset}")
        return socket

    def run(self, stop: threading.Event) -> None:
        began, steps, left_at = time.monotonic(), 0, None
        try:
            with ThreadPoolExecutor(3) as painters:
                while not stop.wait(began + steps * STEP_SECONDS - time.monotonic()):
                    steps += 1
                    self._time = steps * STEP_SECONDS
                    self._receive()
                    self._deliver()
                    self._publish(self.bridge.poll(), painters, with_pictures=steps % PUBLISH_EVERY == 0)
                    self._deliver()
                    while self._departures.poll(0):
                        self._departures.recv_multipart()
                        left_at = self._time
                    if left_at is not None and self._time > left_at + 1.0:  # time for a dropped thing to land
                        left_at = None
                        self._on_leave()
        finally:
            self._sockets[COMMANDS].disable_monitor()
            self._close()

    def _close(self) -> None:
        self._context.destroy()
        for camera in (*self._servo, self._full):
            camera.codec.close()

    def _receive(self) -> None:
        for _ in range(100):
            if not self._sockets[COMMANDS].poll(0):
                return
            try:
                command = pickles.loads(b"".join(self._sockets[COMMANDS].recv_multipart()), COMMAND_BYTES)
            except pickles.Refused as error:
                self._log(f"refused a command, which the real bridge would have run or died of: {error}")
            else:
                self._transmit(partial(self.bridge.receive, command))

    def _publish(self, state: State, painters: ThreadPoolExecutor, with_pictures: bool) -> None:
        bridge = self.bridge
        self._send(STATE, publishing.state_message(state, bridge.at_goal, self.homed, bridge.runstopped))
        for camera in (*self._servo, self._full):
            self._refresh(camera, state, painters)
        if with_pictures and all(camera.message for camera in (*self._servo, self._full)):
            self._send(
                SERVO,
                {key: value for camera in self._servo for key, value in camera.message.items()} | {"step": state.step},
            )
            self._publish_observation(state)

    def _publish_observation(self, state: State) -> None:
        """The scan rides on this slow message, so a late lidar is a late observation."""
        age, sweep = self.bridge.driver.sweep(self.simulation.motors.traits.lidar_age)
        around = publishing.surroundings(state, sweep(), time.time() - age)
        address = f"tcp://{self._network.host}:{self._network.port + COMMANDS}"
        own = {"step": state.step, "at_goal": self.bridge.at_goal, "recv_address": address}
        self._observations.append((self._time, self._full.message | around | own))
        due = None
        while self._observations and self._observations[0][0] <= self._time - self.simulation.faults.lidar_delay:
            _, due = self._observations.popleft()
        if due:
            self._send(OBSERVATION, due)

    def _refresh(self, camera: _Camera, state: State, painters: ThreadPoolExecutor) -> None:
        moving = self.simulation.motors.moving
        camera.is_of_now &= not moving
        if camera.job and camera.job.done():
            camera.message, camera.job = camera.job.result(), None
        just_settled = not moving and not camera.is_of_now and camera is self._servo[0]
        waited = self._time - camera.taken > (camera.while_moving if moving else camera.while_still)
        if not camera.job and (waited or just_settled):
            shoot = self.bridge.driver.aim(camera.name, camera.full_size)
            camera.job = painters.submit(lambda: camera.encode(shoot(), state, camera.codec))
            camera.taken, camera.is_of_now = self._time, not moving

    def _send(self, stream: int, message: Message) -> None:
        self._transmit(partial(self._sockets[stream].send, pickles.dumps(message)))

    def _transmit(self, arrive: Callable[[], object]) -> None:
        if self._dice.random() >= self._network.loss:
            self._on_the_way.append((self._time + self._network.delay - 1e-6, arrive))

    def _deliver(self) -> None:
        while self._on_the_way and self._on_the_way[0][0] <= self._time:
            self._on_the_way.popleft()[1]()
