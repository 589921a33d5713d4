"""Plays a handover against `bt-stretch pomdp serve --output-url none`, on the path /json."""

import json
import sys

from websockets.sync.client import connect

with connect(sys.argv[1] if sys.argv[1:] else "ws://localhost:7070/json", proxy=None) as server:
    while True:
        reply = json.loads(server.recv())
        print(reply["action"], "believing", next(iter(reply["belief"].items())))
        if reply["action"] in ("release", "give_up"):
            break
        server.send(json.dumps({"observation": "none person" if reply["step"] < 3 else "strong hand"}))
