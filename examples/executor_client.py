"""Plays both peers of despot-online-executor's protocol. Start this first, then:

bt-stretch pomdp serve --terminal done
"""

import argparse
import queue
import threading

from websockets.sync.client import connect
from websockets.sync.server import ServerConnection, serve

RELEASE, STRONG_HAND, HOLDING, DONE = "2", 8, 3, 6  # numbers in the handover model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--input-url", default="ws://localhost:7070/")
parser.add_argument("--output-port", type=int, default=8080)
options = parser.parse_args()
outputs: queue.Queue[str] = queue.Queue()


def take_output(connection: ServerConnection) -> None:
    message = str(connection.recv())
    print("<", message)
    outputs.put(message)
    connection.send("None")  # the server waits for this


with serve(take_output, "127.0.0.1", options.output_port) as robot:
    threading.Thread(target=robot.serve_forever, daemon=True).start()
    print("waiting for the first action", flush=True)
    action = outputs.get().partition(",")[0]
    with connect(options.input_url, proxy=None) as server:
        while action != RELEASE:
            server.send(f"{STRONG_HAND},{HOLDING}")
            server.recv()
            outputs.get()  # the reward
            action = outputs.get().partition(",")[0]
        server.send(f"-1,{DONE}")
        server.recv()
