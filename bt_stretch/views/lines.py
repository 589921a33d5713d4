"""A line for each step, for logs and pipes."""

from typing import TextIO

from bt_stretch.engine.events import Event, Mounted, NodeEnded, NodeInfo, NodeProgressed, NodeStarted, RunStarted
from bt_stretch.telemetry.events import Noted, Said, Warned
from bt_stretch.views.text import printable


class Lines:
    def __init__(self, out: TextIO, *, brief: bool = False) -> None:
        """`brief` leaves out the nodes."""
        self._out, self._brief = out, brief
        self._nodes: dict[int, NodeInfo] = {}

    def __call__(self, time: float, event: Event) -> None:
        match event:
            case RunStarted() | Mounted() | NodeStarted() | NodeProgressed() | NodeEnded() if self._brief:
                pass
            case RunStarted(nodes):
                self._nodes = {node.id: node for node in nodes}
            case Mounted(_, nodes):
                self._nodes |= {node.id: node for node in nodes}
            case Noted(title, text):
                for line in text.splitlines():
                    self._print(time, title, line)
            case Said(text):
                self._print(time, "says", text)
            case Warned(text):
                self._print(time, "warning", text)
            case NodeStarted(node) if self._nodes[node].kind in ("behaviour", "tree"):
                self._print(time, "start", self._nodes[node].label)
            case NodeProgressed(node, message) if self._nodes[node].word == "despot":
                self._print(time, "despot", message)
            case NodeEnded(node, status, reason, message) if self._nodes[node].kind != "control":
                self._print(time, status, self._nodes[node].label + (f" ({reason}: {message})" if reason else ""))

    def _print(self, time: float, what: str, text: str) -> None:
        print(f"{time:7.1f}  {what:<11} {printable(text)}", file=self._out, flush=True)
