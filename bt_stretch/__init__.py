"""Behaviour trees for the Hello Robot Stretch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bt_stretch.context import Context
    from bt_stretch.engine.behaviours import behaviour
    from bt_stretch.engine.runtime import Steps
    from bt_stretch.errors import BadInput, Failed, Unavailable
    from bt_stretch.memory.things import Thing
    from bt_stretch.running.api import connect, load, node, run
    from bt_stretch.running.report import Report
    from bt_stretch.running.stretch import Stretch

__all__ = [
    "BadInput",
    "Context",
    "Failed",
    "Report",
    "Steps",
    "Stretch",
    "Thing",
    "Unavailable",
    "behaviour",
    "connect",
    "load",
    "node",
    "run",
]

_HOMES = {
    "BadInput": "errors",
    "Context": "context",
    "Failed": "errors",
    "Report": "running.report",
    "Steps": "engine.runtime",
    "Stretch": "running.stretch",
    "Thing": "memory.objects",
    "Unavailable": "errors",
    "behaviour": "engine.behaviours",
    "connect": "running.api",
    "load": "running.api",
    "node": "running.api",
    "run": "running.api",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'bt_stretch' has no attribute '{name}'")
    return getattr(importlib.import_module(f"bt_stretch.{_HOMES[name]}"), name)
