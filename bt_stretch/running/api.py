"""`connect`, `load`, `node` and `run`, for programs."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from py_trees.behaviour import Behaviour

from bt_stretch.engine.arguments import literal
from bt_stretch.engine.behaviours import name_of
from bt_stretch.engine.loader import build, check_node
from bt_stretch.engine.nodes import Scope
from bt_stretch.engine.registry import SUFFIXES, Plugin
from bt_stretch.engine.source import Fields, Where
from bt_stretch.errors import BadInput, suggest
from bt_stretch.running.options import Options
from bt_stretch.running.report import Report
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.stretch import Stretch, connect_with, root_of
from bt_stretch.running.words import check, make_registry, python_arguments

_built_in = functools.cache(make_registry)


def connect(*, behaviours: Iterable[Plugin] = (), **options: Any) -> Stretch:
    """Connect to the simulator, or with `robot_ip` to a robot. It takes the keywords of `run`, and moves nothing."""
    known = [name for name in inspect.signature(run).parameters if name in Options.__annotations__]
    for name in options.keys() - known:
        raise BadInput(f"connect has no keyword '{name}'{suggest(name, known)}")
    return connect_with(Options(**options), behaviours)


def node(word: str | Path | Callable[..., Any], /, **arguments: Any) -> Behaviour:
    """Any node as a py_trees behaviour: by its name, as a tree file, or as your own marked function or class.

    The arguments are those of a tree file: "$cup" reads the blackboard's key /cup, and into="cup" writes it.
    """
    if callable(word):
        name, registry = name_of(word), make_registry([word])
    elif Path(word).suffix.lower() in SUFFIXES:
        name, registry = Path(word).stem, make_registry([word])
    else:
        name, registry = str(word), _built_in()
    caller = inspect.stack(0)[1]
    given = literal(arguments, Where(caller.filename, caller.lineno), with_variables=True)
    assert isinstance(given, Fields)
    return Scope().build(check_node(name, registry, given))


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
    assets: str | Path | None = None,
    seed: int = 0,
    person: str = "attentive",
    robot_condition: str = "typical",
    start: str | tuple[float, float, float] | None = None,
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
    answer: Sequence[str] | None = None,
    record: str | Path | None = None,
    rerun: bool = False,
    save_rerun: str | Path | None = None,
    stop: threading.Event | None = None,
) -> Report:
    """Connect, run one tree file, node or py_trees root, and close, as `bt-stretch run` does. Set `stop` from any
    thread to interrupt."""
    options = Options(**{name: value for name, value in locals().items() if name in Options.__annotations__})
    if isinstance(tree, Behaviour) and list(behaviours):
        raise BadInput("a tree that is already built has its behaviours; give them to `load` or to `node`")
    return SingleRun(root_of(tree, params, make_registry(behaviours)), options).run(stop)
