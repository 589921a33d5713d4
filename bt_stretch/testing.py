"""Unit-test behaviours and trees on the mock robot, in virtual time."""

import inspect
import json
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import name_of
from bt_stretch.engine.clock import ROUNDING, VirtualClock
from bt_stretch.engine.loader import build, check_text, require_arguments
from bt_stretch.engine.registry import Plugin
from bt_stretch.engine.syntax import Call, Word
from bt_stretch.perception.interfaces import Perception
from bt_stretch.perception.labels import NO_ERRORS, LabelCaptioner, LabelDetector, WordEncoder
from bt_stretch.running.options import Options
from bt_stretch.running.report import Report
from bt_stretch.running.stretch import Stretch
from bt_stretch.running.wiring import Wiring, make_context
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.sim.bridge import Bridge
from bt_stretch.sim.mock import MockStretch

__all__ = ["Bench", "MockStretch"]


class Bench:
    """A mock Stretch in an empty square room, `room` metres wide, with a detector that never errs.

    Runs on one bench follow each other: the robot, its memory and the clock carry on. An exception in a
    behaviour is raised once the robot is at rest, and a run that lasts `limit` seconds is interrupted.
    A `robot_condition` of typical or worn gives the mock a real robot's flaws, drawn from `seed`.
    """

    def __init__(
        self,
        *,
        holding: bool = False,
        room: float = 4.0,
        behaviours: Iterable[Plugin] = (),
        limit: float = 1200.0,
        robot_condition: str = "ideal",
        seed: int = 0,
    ) -> None:
        self.mock = MockStretch(holding=holding, room=room, robot_condition=robot_condition, seed=seed)
        self._clock = _WatchedClock()
        detector = LabelDetector(0, NO_ERRORS)
        perception = Perception(detector, WordEncoder(), LabelCaptioner(detector))
        options = Options()
        self.ctx: Context = make_context(self._clock, Bridge(self.mock, self._clock.now), perception, options)
        self._stretch = Stretch(options, wiring=Wiring(self.ctx))
        self._registry = make_registry(behaviours)
        self._limit = limit

    def call(self, node: str | Callable[..., Any], /, **arguments: Any) -> Report:
        """Run one behaviour, given as its function or its name, or one shipped tree."""
        if inspect.isfunction(node) or inspect.isclass(node):
            name = name_of(node)
            if name not in self._registry.words or self._registry.gives_way(name):
                self._registry.add(node)
            node = name
        name = str(node)
        word = self._registry.words.get(name)
        if word is None and name in self._registry.names.became_trees:
            word = check(name, self._registry, {}).word
        if word is None:
            return self._run(check(name, self._registry, python_arguments(arguments)))
        return self._run(self._calling(word, arguments))

    def run(self, tree: str | Path, params: Mapping[str, Any] | None = None) -> Report:
        """Run a tree: YAML text if it is a `str`, and a file if it is a `Path`."""
        arguments = python_arguments(params)
        if isinstance(tree, Path):
            return self._run(check(tree, self._registry, arguments))
        return self._run(check_text(tree, Path("bench.yaml"), self._registry, arguments))

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        """Call `action` between two ticks, this long from now."""
        self._clock.actions.append((self._clock.now() + seconds - ROUNDING, action))

    def interrupt(self) -> None:
        """Stop the run, as Ctrl-C does."""
        self._stretch.stop()

    def _calling(self, word: Word, arguments: Mapping[str, Any]) -> Call:
        """The arguments reach it as variables, so a wrong one fails the node with `bad_value`, as in a tree."""
        step = {name: f"${name}" for name in arguments}
        tree: dict[str, Any] = {"params": {name: {"type": "any"} for name in arguments}, "do": [{word.name: step}]}
        if word.result is not None and word.has_result_to_show:
            step["into"], tree["returns"] = "outcome", "$outcome"
        call = check_text(json.dumps(tree), Path("bench.yaml"), self._registry, {})
        for name, value in arguments.items():  # as they are: a Thing has no written form
            call.word.ports[name] = replace(call.word.ports[name], default=value)
        return call

    def _run(self, call: Call) -> Report:
        require_arguments(call)
        stop = threading.Event()
        self.after(self._limit, stop.set)
        report = self._stretch.perform(build(call), stop)
        if report.error:
            raise report.error
        return report


class _WatchedClock(VirtualClock):
    def __init__(self) -> None:
        super().__init__()
        self.actions: list[tuple[float, Callable[[], object]]] = []

    def next_tick(self) -> None:
        super().next_tick()
        for due in [entry for entry in self.actions if entry[0] <= self.now()]:
            self.actions.remove(due)
            due[1]()
