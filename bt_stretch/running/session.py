"""The one place that wires a robot, perception and memory into a Context, and runs a tree on it."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bt_stretch.context import Context
from bt_stretch.engine.arguments import literal
from bt_stretch.engine.clock import Clock, RealClock, VirtualClock
from bt_stretch.engine.events import Event, Events, Listener
from bt_stretch.engine.jobs import Jobs
from bt_stretch.engine.loader import build, check_file, require_arguments
from bt_stretch.engine.registry import Plugin, Registry
from bt_stretch.engine.runner import release, run_tree, stop_on_signals
from bt_stretch.engine.source import Value, Where
from bt_stretch.engine.subtree import Subtree
from bt_stretch.engine.syntax import Call
from bt_stretch.engine.usage import words_used
from bt_stretch.errors import Unavailable
from bt_stretch.language.models import load_model
from bt_stretch.memory.memory import Held, Memory
from bt_stretch.operations import FAMILIES, NEEDS
from bt_stretch.operations.conditions import CONDITIONS
from bt_stretch.operations.despot import DespotWord
from bt_stretch.operations.plan import PlanWord
from bt_stretch.perception.interfaces import Perception
from bt_stretch.perception.labels import NO_DETECTIONS
from bt_stretch.perception.loading import load_perception, resolve
from bt_stretch.perception.words import bare_name, split_colour
from bt_stretch.robot.calibration import Calibration, load_calibration
from bt_stretch.robot.link import Link
from bt_stretch.robot.remote import RemoteLink
from bt_stretch.robot.robot import Robot, SpeedLimits
from bt_stretch.running.bundle import SHIPPED
from bt_stretch.running.kept_map import KeptMap
from bt_stretch.running.options import Options
from bt_stretch.running.outputs import check_outputs, outputs
from bt_stretch.sim.bridge import Bridge
from bt_stretch.sim.catalogue import LABELS
from bt_stretch.sim.conditions import traits_for
from bt_stretch.sim.staging import Staging, Verdict, check_staging, staging_for
from bt_stretch.telemetry.events import Reported, Said, Warned
from bt_stretch.telemetry.reporting import ReportingRobot, report_command

if TYPE_CHECKING:
    from bt_stretch.sim.simulation import Simulation

PLUGIN_GROUP = "bt_stretch.behaviours"


@dataclass(frozen=True)
class Report:
    """How a run ended. `sim` is the judge's verdict, and None outside the simulator."""

    status: Literal["success", "failure", "interrupted"]
    reason: str
    message: str
    where: str
    seconds: float
    said: list[str]
    result: Any = None
    sim: Verdict | None = None
    error: Exception | None = field(default=None, compare=False)

    def as_dict(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key not in ("error", "sim")}
        return fields | ({"sim": vars(self.sim)} if self.sim else {})


def make_registry(behaviours: Iterable[Plugin] = (), shipped: Path = SHIPPED) -> Registry:
    registry = Registry(shipped, CONDITIONS)
    for family in FAMILIES:
        registry.add(family)
    registry.add_word(DespotWord(), "bt_stretch")
    registry.add_word(PlanWord(registry), "bt_stretch")
    registry.add_installed(PLUGIN_GROUP)
    for plugin in [behaviours] if isinstance(behaviours, str | Path) else behaviours:  # a str is iterable too
        registry.add(plugin)
    return registry


def python_arguments(params: Mapping[str, Any] | None) -> dict[str, Value]:
    return {name: literal(value, Where("params")) for name, value in (params or {}).items()}


def check(path: str | Path, registry: Registry, arguments: Mapping[str, Value]) -> Call:
    call = check_file(path, registry, arguments)
    check_staging(call)
    return call


def make_context(
    clock: Clock,
    link: Link,
    perception: Perception,
    seed: int,
    limits: SpeedLimits | None = None,
    calibration: Calibration | None = None,
) -> Context:
    events = Events(clock.now)

    def warn(message: str) -> None:
        events.emit(Warned(message))

    robot = Robot(link, clock.now, limits, partial(report_command, events), warn, calibration)
    return Context(clock, events, Jobs(clock), robot, perception, Memory(robot.pose), seed)


def run_on(root: Subtree, ctx: Context, stop: threading.Event) -> Report:
    said: list[str] = []

    def hear(time: float, event: Event) -> None:
        if isinstance(event, Said):
            said.append(event.text)

    ctx.events.subscribe(hear)
    start = ctx.now()
    try:
        end = run_tree(root, ctx, ReportingRobot(ctx), stop)
    finally:
        ctx.events.unsubscribe(hear)
    return Report(
        end.status,
        end.reason,
        end.message,
        end.where,
        round(ctx.now() - start, 1),
        said,
        end.result,
        error=end.error,
    )


class Session:
    """A robot and its memory, ready for a tree. Making it checks everything, the robot included, and moves nothing."""

    def __init__(self, tree: Call | Subtree, options: Options, originals: Mapping[str, str] | None = None) -> None:
        call = tree.call if isinstance(tree, Subtree) else tree
        require_arguments(call)
        check_outputs(options)
        choice = None if options.perception is None else resolve(options.perception)
        words = words_used(call)
        roles = {role for role, needing in NEEDS.items() if words.intersection(needing)}
        if options.map is not None and "detector" in roles:  # a later run may ask for anything
            roles.add("encoder")
        model = load_model(options.llm, options.llm_url, options.llm_timeout, options.device)
        if model:
            model.max_calls, model.max_tokens = options.max_calls, options.max_tokens
        self.simulation: Simulation | None = None
        calibration = None
        with ExitStack() as cleanup:
            self._map = None if options.map is None else cleanup.enter_context(closing(KeptMap(Path(options.map))))
            self.root = tree if isinstance(tree, Subtree) else build(call)
            cleanup.callback(release, self.root)
            if options.robot_ip is None:
                self._staging = staging_for(call, options.holding)
                self.simulation = make_simulation(options, self._staging)
                clock: Clock = VirtualClock(options.speed)
                link: Link = Bridge(self.simulation, clock.now)
                perception = load_perception(choice or "labels", roles, options.device, options.seed, LABELS)
            else:
                link = remote = cleanup.enter_context(closing(RemoteLink(options.robot_ip, options.robot_port)))
                remote.wait_for_streams()
                remote.ping()
                calibration = load_calibration(remote.calibration_path)
                labelled = "detections" in remote.servo.message
                if choice == "labels" and roles and not labelled:
                    raise Unavailable(NO_DETECTIONS)
                choice = choice or ("labels" if labelled else "models")
                perception, clock = load_perception(choice, roles, options.device, options.seed, LABELS), RealClock()
            limits = SpeedLimits(options.max_speed, options.max_turn)
            self.ctx = make_context(clock, link, perception, options.seed, limits, calibration)
            self.ctx.dialogue.model, self.ctx.dialogue.dry_run = model, options.dry_run
            if options.robot_ip is not None and not options.yes:  # a front end that can ask replaces this
                self.ctx.dialogue.approve = lambda cancelled: False
            if options.holding not in (None, "none"):
                self.ctx.robot.assume_grip()
            if (held := self._staging.holding if self.simulation else options.holding) not in (None, "none"):
                self.ctx.memory.held = Held((bare_name(held or ""), split_colour(held or "")[1]))
            if self._map:
                self._map.give_to(self.ctx)
            cleanup.enter_context(outputs(self.root, options, self.ctx.events, originals or {}))
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def run(self, stop: threading.Event | None = None, listeners: Iterable[Listener] = ()) -> Report:
        """Run the tree, and close."""
        for listener in listeners:
            self.ctx.events.subscribe(listener)
        with closing(self):
            return self.perform(self.root, stop or threading.Event())

    def perform(self, root: Subtree, stop: threading.Event) -> Report:
        """Run a tree that needs no other models than the first, and stay open for the next."""
        with stop_on_signals(stop):  # so that none cuts the save short
            report = run_on(root, self.ctx, stop)
            try:
                if self._map:
                    self._map.save(self.ctx.memory)
            except Unavailable as error:
                report = replace(report, error=report.error or error)
        with self.ctx.memory.lock:  # an interrupted job may still be writing, or be inside a model
            pass
        if self.simulation:
            report = replace(report, sim=self.simulation.verdict(self._staging.expect, self.ctx.memory))
        self.ctx.events.emit(Reported(report.as_dict()))
        return report


def make_simulation(options: Options, staging: Staging) -> "Simulation":
    from bt_stretch.sim.simulation import Simulation, load_world  # MuJoCo is slow to import

    world = load_world(options.world, options.seed, options.person)
    traits = traits_for(options.robot_condition, options.seed)
    return Simulation(world, options.seed, options.person, staging.holding, options.effort_noise, traits)
