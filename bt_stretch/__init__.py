"""Behaviour trees for the Hello Robot Stretch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bt_stretch.context import Context
    from bt_stretch.engine.behaviours import behaviour
    from bt_stretch.engine.runtime import Steps
    from bt_stretch.errors import BadInput, Failed, Unavailable
    from bt_stretch.memory.objects import Thing
    from bt_stretch.running.api import load, run
    from bt_stretch.running.session import Report

__all__ = ["BadInput", "Context", "Failed", "Report", "Steps", "Thing", "Unavailable", "behaviour", "load", "run"]

_HOMES = {
    "BadInput": "errors",
    "Context": "context",
    "Failed": "errors",
    "Report": "running.session",
    "Steps": "engine.runtime",
    "Thing": "memory.objects",
    "Unavailable": "errors",
    "behaviour": "engine.behaviours",
    "load": "running.api",
    "run": "running.api",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'bt_stretch' has no attribute '{name}'")
    return getattr(importlib.import_module(f"bt_stretch.{_HOMES[name]}"), name)
