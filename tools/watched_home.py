"""What `sim serve` serves, in a process of its own, with a line to its judge and a bridge that can be restarted."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from bt_stretch.robot.kinematics import Pose
from bt_stretch.running.options import Options
from bt_stretch.running.wiring import make_simulation
from bt_stretch.sim.server import STEP_SECONDS, BridgeServer, Network
from bt_stretch.sim.staging import Staging, Verdict

DOWN_SECONDS = 5.0  # that a restart takes


@dataclass(frozen=True)
class Contents:
    rooms: list[str]
    furniture: list[str]
    loose: list[str]


class WatchedHome(threading.Event):
    """The server waits on this event between its steps. So the questions are answered on the server's own thread."""

    def __init__(self, options: Options, line: Connection) -> None:
        super().__init__()
        self._simulation, self._line = make_simulation(options, Staging(None)), line
        self._moved_at = 0.0
        self.has_ended = False

    def wait(self, timeout: float | None = None) -> bool:
        if self._simulation.motors.moving:
            self._moved_at = time.monotonic()
        while self._line.poll():
            method, arguments = self._line.recv()
            self._line.send(getattr(self, method)(*arguments))
        return super().wait(timeout)

    def serve(self, network: Network, log: Callable[[str], None]) -> None:
        while not self.has_ended:
            BridgeServer(self._simulation, network, log).run(self)
            self._go_without_a_bridge()
            self.clear()

    def _go_without_a_bridge(self) -> None:
        """Life goes on, and the next bridge counts from wherever the robot then stands."""
        for _ in range(round(DOWN_SECONDS / STEP_SECONDS)):
            self._simulation.advance(STEP_SECONDS)
            time.sleep(STEP_SECONDS)
        slam, here = self._simulation.faults.slam, self._simulation.motors.pose
        slam.overlook(self._simulation.physics.world.robot, here)
        slam.jump(Pose(*(-part for part in slam.sharp(here))))

    # What the other process may ask for.

    def restart(self) -> None:
        self.set()

    def end(self) -> None:
        self.has_ended = True
        self.set()

    def moved_at(self) -> float:
        """All processes have the same monotonic clock."""
        return self._moved_at

    def verdict(self, expect: dict[str, Any]) -> Verdict:
        return self._simulation.judge.verdict(expect, None)

    def contents(self) -> Contents:
        world = self._simulation.physics.world
        taken = self.verdict({}).person_holds
        return Contents(
            rooms=[room.name for room in world.rooms],
            furniture=sorted({item.kind for item in world.items if not item.movable}),
            loose=[item.name for item in world.items if item.movable and item.name not in taken],
        )


def be_a_home(options: Options, network: Network, line: Connection) -> None:
    WatchedHome(options, line).serve(network, lambda text: print(f"  the bridge: {text}", flush=True))
