"""One of the bridge's streams: its newest message, and how long ago that came."""

import math
import time

import zmq

from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.robot import pickles
from bt_stretch.robot.messages import Message
from bt_stretch.robot.pickles import Refused

Socket = zmq.Socket[bytes]


def open_socket(context: zmq.Context[Socket], kind: int, host: str, port: int, most_bytes: int) -> Socket:
    socket = context.socket(kind)
    socket.sndhwm = socket.rcvhwm = 1
    socket.linger, socket.ipv6 = 200, ":" in host
    socket.maxmsgsize = 4 * most_bytes  # beyond this the connection is dropped, and so nothing is allocated
    if kind == zmq.SUB:
        socket.conflate = True
        socket.subscribe(b"")
    try:
        socket.connect(f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}")
    except zmq.ZMQError:
        socket.close()
        raise BadInput(f"'{host}' is not a host name or an IP address; a port goes in --robot-port") from None
    return socket


class Stream:
    def __init__(self, name: str, socket: Socket, most_bytes: int) -> None:
        self.name, self.socket, self._most_bytes = name, socket, most_bytes
        self.message: Message = {}
        self.count = 0
        self._received = -math.inf

    @property
    def age(self) -> float:
        return time.monotonic() - self._received

    def refresh(self) -> bool:
        """Return whether there was a new message."""
        try:
            message = pickles.loads(self.socket.recv(zmq.NOBLOCK), self._most_bytes)
        except zmq.Again:
            return False
        except Refused as error:
            raise self.refusal(error) from None
        self.message, self._received = message, time.monotonic()
        self.count += 1
        return True

    def refusal(self, error: Refused) -> Unavailable:
        return Unavailable(
            f"refused a message on the robot's {self.name} stream: {error}. Is this stretch_ai's bridge?"
        )
