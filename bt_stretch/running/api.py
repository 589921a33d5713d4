"""`load` and `run`, for programs."""

import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from py_trees.behaviour import Behaviour

from bt_stretch.engine.loader import build
from bt_stretch.engine.registry import Plugin
from bt_stretch.engine.subtree import Subtree
from bt_stretch.errors import BadInput
from bt_stretch.running.options import Options
from bt_stretch.running.session import Report, Session, check, make_registry, python_arguments


def load(path: str | Path, *, params: Mapping[str, Any] | None = None, behaviours: Iterable[Plugin] = ()) -> Behaviour:
    """Check a tree file, or a shipped tree by name, and return its py_trees root. It needs no robot.

    `behaviours` are Python files, folders, modules or marked functions. Raises `BadInput`.
    """
    return build(check(path, make_registry(behaviours), python_arguments(params)))


def run(
    tree: str | Path | Behaviour,
    *,
    params: Mapping[str, Any] | None = None,
    behaviours: Iterable[Plugin] = (),
    world: str | Path = "apartment",
    seed: int = 0,
    person: str = "attentive",
    robot_condition: str = "typical",
    holding: str | None = None,
    speed: float | None = None,
    perception: str | Path | None = None,
    device: str | None = None,
    map: str | Path | None = None,
    robot_ip: str | None = None,
    robot_port: int = 4401,
    max_speed: float = 0.2,
    max_turn: float = 0.5,
    llm: str = "rules",
    llm_url: str | None = None,
    llm_timeout: float = 60.0,
    max_calls: int | None = None,
    max_tokens: int | None = None,
    yes: bool = False,
    record: str | Path | None = None,
    rerun: bool = False,
    save_rerun: str | Path | None = None,
    stop: threading.Event | None = None,
) -> Report:
    """Run a tree file, or what `load` returned, as `bt-stretch run` does. Set `stop` from any thread to interrupt."""
    options = Options(**{name: value for name, value in locals().items() if name in Options.__annotations__})
    if not isinstance(tree, Behaviour):
        return Session(check(tree, make_registry(behaviours), python_arguments(params)), options).run(stop)
    if not isinstance(tree, Subtree) or params or list(behaviours):
        raise BadInput("run takes a file's name, or a tree that load has given its params and behaviours")
    return Session(tree, options).run(stop)
