"""The one place that chooses between the simulator and a robot, and wires either into a Context."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bt_stretch.context import Context
from bt_stretch.engine.clock import Clock, RealClock, VirtualClock
from bt_stretch.engine.events import Events
from bt_stretch.engine.jobs import Jobs
from bt_stretch.errors import Unavailable
from bt_stretch.language.dialogue import Dialogue
from bt_stretch.language.loading import load_model
from bt_stretch.manipulation.carrying import held_as_it_is
from bt_stretch.memory.memory import Memory
from bt_stretch.operations.locating import keep_bearings
from bt_stretch.perception.interfaces import Perception
from bt_stretch.perception.labels import NO_DETECTIONS
from bt_stretch.perception.loading import lazy_perception, resolve
from bt_stretch.perception.settings import Settings
from bt_stretch.perception.words import bare_name, split_colour
from bt_stretch.robot.calibration import Calibration, load_calibration
from bt_stretch.robot.link import Link
from bt_stretch.robot.remote import RemoteLink
from bt_stretch.robot.robot import Robot, SpeedLimits
from bt_stretch.running.options import Options, start_pose
from bt_stretch.sim.bridge import Bridge
from bt_stretch.sim.conditions import traits_for
from bt_stretch.sim.staging import Staging
from bt_stretch.telemetry.events import Warned
from bt_stretch.telemetry.reporting import report_command

if TYPE_CHECKING:
    from bt_stretch.sim.simulation import Simulation


@dataclass(frozen=True)
class Wiring:
    ctx: Context
    simulation: "Simulation | None" = None
    before_run: Callable[[], None] = lambda: None
    watch_again: Callable[[], None] = lambda: None  # so that a fault which was raised once is raised again


def wire(options: Options, staging: Staging, cleanup: ExitStack) -> Wiring:
    """It checks the options and the robot, and moves nothing."""
    choice = None if options.perception is None else resolve(options.perception)
    dialogue = _make_dialogue(options)
    if options.robot_ip is None:
        wiring, held = _simulated(options, choice, staging), staging.holding
    else:
        link = cleanup.enter_context(closing(RemoteLink(options.robot_ip, options.robot_port)))
        wiring, held = _remote(options, choice, link), options.holding
    wiring.ctx.dialogue = dialogue
    if options.holding not in (None, "none"):
        wiring.ctx.robot.assume_grip()
    if held is not None and held != "none":
        wiring.ctx.memory.held = held_as_it_is((bare_name(held), split_colour(held)[1]), wiring.ctx.robot.joints)
    return wiring


def make_context(
    clock: Clock, link: Link, perception: Perception, options: Options, calibration: Calibration | None = None
) -> Context:
    events = Events(clock.now)

    def warn(message: str) -> None:
        events.emit(Warned(message))

    limits = SpeedLimits(options.max_speed, options.max_turn)
    robot = Robot(link, clock.now, limits, partial(report_command, events), warn, calibration)
    ctx = Context(clock, events, Jobs(clock), robot, perception, Memory(robot.pose), options.seed)
    ctx.jobs.add_chore(keep_bearings(ctx))
    return ctx


def make_simulation(options: Options, staging: Staging) -> "Simulation":
    from bt_stretch.sim.simulation import Simulation, load_world  # MuJoCo is slow to import

    world = load_world(options.world, options.seed, options.person, options.assets)
    traits = traits_for(options.robot_condition, options.seed)
    start = None if options.start is None else start_pose(options.start)
    return Simulation(world, options.seed, options.person, staging.holding, options.effort_noise, traits, start)


def files_beside_world(options: Options) -> dict[str, Path]:
    """The picture or the models that a world file reads from its folder, by their paths from there."""
    world = Path(options.world)
    if not world.is_file() or world.suffix.lower() == ".sh3d":  # which holds all that it needs
        return {}
    from bt_stretch.sim.loading import find_world

    return {name: world.parent / name for name in find_world(world, options.seed, options.assets).files}


def _make_dialogue(options: Options) -> Dialogue:
    model = load_model(options.llm, options.llm_url, options.llm_timeout, options.device)
    if model:
        model.max_calls, model.max_tokens = options.max_calls, options.max_tokens
    dialogue = Dialogue(model, dry_run=options.dry_run, answers=deque(map(str, options.answer or ())))
    if options.robot_ip is not None and not options.yes:  # a front end that can ask replaces this
        dialogue.approve = lambda cancelled: False
    return dialogue


def _simulated(options: Options, choice: str | Settings | None, staging: Staging) -> Wiring:
    simulation = make_simulation(options, staging)
    clock = VirtualClock(options.speed)
    perception = lazy_perception(choice or "labels", options.device, options.seed)
    ctx = make_context(clock, Bridge(simulation, clock.now), perception, options)
    untold = list(simulation.physics.world.notes)

    def before_run() -> None:
        simulation.judge.begin_run()
        while untold:
            ctx.events.emit(Warned(untold.pop(0)))

    return Wiring(ctx, simulation, before_run)


def _remote(options: Options, choice: str | Settings | None, link: RemoteLink) -> Wiring:
    link.wait_for_streams()
    link.ping()
    calibration = load_calibration(link.calibration_path)
    is_labelled = "detections" in link.servo.message
    choice = choice or ("labels" if is_labelled else "models")
    perception = lazy_perception(choice, options.device, options.seed)
    if choice == "labels" and not is_labelled:
        perception.on_load(_refuse_labels)
    return Wiring(make_context(RealClock(), link, perception, options, calibration), watch_again=link.watch_again)


def _refuse_labels(role: str, model: object) -> None:
    raise Unavailable(NO_DETECTIONS)
