#!/usr/bin/env python
"""Memory, threads and blackboard keys over 1,000 requests to one `chat` on the mock, and 100,000 messages to one
`pomdp serve`. It reads /proc, so it needs Linux."""

import contextlib
import gc
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from py_trees.blackboard import Blackboard
from websockets.sync.client import connect

from bt_stretch.testing import Bench

REQUESTS = (
    *("Hi!", "Nod and then shake your head", "Go to the table", "Go home", "Turn left", "Open the oven"),
    *("Give it to me", "Where is the table?", "Look away", "Pick up the box"),
)


def usage(pid: int) -> str:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return f"{int(status['VmRSS'].split()[0]) / 1000:.1f} MB, {int(status['Threads'])} threads"


def soak_chat() -> None:
    bench, endings = Bench(room=3.5), Counter[str]()
    bench.mock.add("table", 1.3, 0.0, size=(0.6, 1.0, 0.7))
    bench.mock.add("box", -1.2, 1.2, size=(0.5, 0.5, 0.4))
    for number, request in zip(range(1, 1001), itertools.cycle(REQUESTS)):
        endings[bench.call("chat", request=request).reason or "success"] += 1
        if number in (100, 500, 1000):
            gc.collect()
            keys = f"{len(Blackboard.metadata)} blackboard keys, {len(Blackboard.clients)} clients"
            print(f"chat, after {number} requests: {usage(os.getpid())}, {keys}; {dict(endings)}", flush=True)


def soak_server() -> None:
    command = [sys.executable, "-m", "bt_stretch", "pomdp", "serve", "tiger", "--trials", "1", "-n", "20"]
    command += ["--port", "0", "--output-url", "none"]
    with tempfile.NamedTemporaryFile("w+") as log, subprocess.Popen(command, stdout=log) as server:
        try:
            while not (addresses := re.findall(r"ws://[\d.:]+", Path(log.name).read_text())):
                time.sleep(0.1)
            for thousands in range(1, 101):
                with connect(f"{addresses[0]}/json", proxy=None) as socket:
                    socket.recv()
                    for number in range(1000):
                        socket.send(json.dumps({"observation": number % 2} if number % 50 else {"reset": True}))
                        assert "action" in json.loads(socket.recv())
                if thousands in (10, 50, 100):
                    print(f"pomdp serve, after {thousands},000 messages: {usage(server.pid)}", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        soak_server()
        soak_chat()
