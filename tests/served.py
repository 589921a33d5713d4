"""The simulator served in this process, and robots of each kind behind one interface."""

import contextlib
import random
import threading
import time
from pathlib import Path

from bt_stretch import Unavailable
from bt_stretch.sim.conditions import traits_for
from bt_stretch.sim.server import BridgeServer, Network
from bt_stretch.sim.simulation import Simulation, load_world

BESIDE = Path(__file__).parent.parent / "tools/beside.yaml"


def simulation(holding="red cup", person="none", condition="typical", seed=0):
    return Simulation(load_world(BESIDE, 0, person), 0, person, holding, traits=traits_for(condition, seed))


@contextlib.contextmanager
def served(holding="red cup", person="none", port=None, gripper_camera=True, condition="typical", seed=0, **network):
    body, log, stop, server = simulation(holding, person, condition, seed), [], threading.Event(), None
    while server is None:
        first = port or random.SystemRandom().randrange(20_000, 30_000)
        with contextlib.suppress(Unavailable):
            server = BridgeServer(body, Network(port=first, **network), log.append, gripper_camera=gripper_camera)
    thread = threading.Thread(target=server.run, args=[stop])
    server.port, server.log, server.vanish = first, log, lambda: (stop.set(), thread.join())
    server.address = {"robot_ip": "127.0.0.1", "robot_port": first}
    server.flags = ["--robot_ip", "127.0.0.1", "--robot-port", str(first)]
    thread.start()
    try:
        yield server
    finally:
        server.vanish()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
