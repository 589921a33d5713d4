#!/usr/bin/env python
"""`stops`: from sending a stop to `serve` until the robot's bridge has the command to halt, with ten pages open, one
of them stalled, and a flood of other requests. `memory`: what `serve` takes after many short runs. It needs Linux."""

import argparse
import asyncio
import contextlib
import itertools
import json
import multiprocessing
import random
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from multiprocessing.synchronize import Event as Signal
from pathlib import Path

import numpy as np

from bt_stretch.engine.clock import TICK
from bt_stretch.robot.link import Command
from bt_stretch.sim.bridge import Bridge
from bt_stretch.sim.conditions import traits_for
from bt_stretch.sim.server import BridgeServer, Network
from bt_stretch.sim.simulation import Simulation, load_world
from service_process import TOKEN, ServiceProcess, service_process

WORLD = Path(__file__).with_name("beside.yaml").absolute()
PROCESSES = multiprocessing.get_context("spawn")
PAGES, FLOODERS = 10, 50
# What the page asks for, with the seconds between two requests. A browser would take a core from the robot.
POLLS = {"state": 0.3, "camera": 0.5, "runs?limit=3": 0.7, "map": 2.0}
FLOOD = [
    ("GET", "state", None),
    ("GET", "nodes", None),
    ("GET", "tree", None),
    ("GET", "runs", None),
    ("POST", "check", {"tree": "fetch"}),
    ("POST", "runs", {"fragment": {"do": ["no_such_node"]}}),
]


def request_for(method: str, path: str, body: object = None, token: str = TOKEN) -> bytes:
    content = json.dumps(body) if body else ""
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    return f"{method} /api/{path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()


async def keep_asking(port: int, source: str, requests: list[bytes], pause: float, replies: Counter[str]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port, local_addr=(source, 0))
    for request in itertools.cycle(requests):
        writer.write(request)
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        await reader.readexactly(int(head.partition("content-length: ")[2].split()[0]))
        replies[head.split()[1]] += 1
        await asyncio.sleep(pause)


async def crowd(port: int, done: Signal) -> None:
    """Each page has an address of its own, as phones have, and so has the flood. One in five of that has no token."""
    stalled = [socket.create_connection(("127.0.0.1", port)) for _ in range(2)]
    stalled[0].sendall(request_for("GET", "events"))
    stalled[1].sendall(request_for("GET", "camera") * 500)
    pages, flood, began = Counter[str](), Counter[str](), time.monotonic()
    clients = [
        keep_asking(port, f"127.0.1.{page}", [request_for("GET", path)], pause, pages)
        for page in range(1, PAGES)
        for path, pause in POLLS.items()
    ]
    for number in range(FLOODERS):
        requests = [request_for(*each, TOKEN if number % 5 else "wrong") for each in random.sample(FLOOD, len(FLOOD))]
        clients.append(keep_asking(port, "127.0.2.1", requests, 0, flood))
    asking = asyncio.gather(*clients)
    await asyncio.to_thread(done.wait)
    asking.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await asking
    rate = flood.total() / (time.monotonic() - began)
    print(f"The pages' replies: {dict(pages)}. The flood's, at {rate:.0f} a second: {dict(flood)}")


def be_a_crowd(port: int, done: Signal) -> None:
    asyncio.run(crowd(port, done))


def be_a_robot(port: int, turning: Signal, halts: "multiprocessing.Queue[float]", done: Signal) -> None:
    """It notes when its bridge reads the first command to halt. All processes have the same monotonic clock."""
    body = Simulation(load_world(WORLD, 0, "none"), 0, "none", None, traits=traits_for("typical", 0))
    receive = Bridge.receive

    def note(bridge: Bridge, command: Command) -> None:
        if "base_velocity" in command and command["base_velocity"]["w"]:
            turning.set()
        elif "base_velocity" in command and turning.is_set():
            halts.put(time.monotonic())
            turning.clear()
        receive(bridge, command)

    Bridge.receive = note  # type: ignore[method-assign, assignment]
    BridgeServer(body, Network(port=port), lambda line: None).run(done)  # type: ignore[arg-type]


@contextlib.contextmanager
def beside(work: Callable[..., None], *arguments: object) -> Iterator[None]:
    """In a process of its own, until the block ends."""
    done = PROCESSES.Event()
    process = PROCESSES.Process(target=work, args=[*arguments, done])
    process.start()
    try:
        yield
    finally:
        done.set()
        process.join()


def time_a_stop(service: ServiceProcess, turning: Signal, halts: "multiprocessing.Queue[float]") -> float:
    run = service.start(tree="turn", params={"angle": 6})
    if not turning.wait(60):
        raise TimeoutError(service.get(f"runs/{run}"))
    time.sleep(random.uniform(0.1, 0.5))
    sent_at = time.monotonic()
    service.post("stop")
    service.ending_of(run)
    return halts.get() - sent_at


def measure_stops(folder: Path, count: int) -> None:
    turning, halts, port = PROCESSES.Event(), PROCESSES.Queue(), random.randrange(20_000, 30_000)
    flags = ("--robot-ip", "127.0.0.1", "--robot-port", port, "--map", "map", "--record", "runs")
    with beside(be_a_robot, port, turning, halts), service_process(folder, *flags) as service:
        service.wait_for("state", "idle")
        with beside(be_a_crowd, service.http.base_url.port):
            seconds = [time_a_stop(service, turning, halts) for _ in range(count)]
    median, late, worst = np.percentile(seconds, [50, 99, 100]) * 1000
    print(f"{count} stops: median {median:.0f} ms, 99th percentile {late:.0f} ms, worst {worst:.0f} ms.")
    print(f"Two ticks are {2000 * TICK:.0f} ms.")


def measure_memory(folder: Path, count: int) -> None:
    orders = itertools.cycle(
        [("turn", {"angle": 0.4}), ("drive", {"distance": 0.1}), ("drive", {"distance": -0.1}), ("nod_head", {})]
    )
    endings = Counter[str]()
    with service_process(folder, "--world", WORLD, "--person", "none", "--speed", 1000) as service:
        for number, (tree, params) in zip(range(1, count + 1), orders, strict=False):
            endings[service.run(tree=tree, params=params)["report"]["reason"] or "success"] += 1
            for path in POLLS:
                service.http.get(f"api/{path}").raise_for_status()
            if number % 100 == 0:
                print(f"After {number} runs: {service.megabytes():.1f} MB; {dict(endings)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["stops", "memory"])
    parser.add_argument("--count", type=int, help="by default 200 stops, or 500 runs")
    arguments = parser.parse_args()
    measure, usual = (measure_stops, 200) if arguments.what == "stops" else (measure_memory, 500)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), arguments.count or usual)
