"""One connected robot. It owns the link, the clock, the models and the memory; each run owns the rest."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from py_trees.behaviour import Behaviour
from py_trees.trees import BehaviourTree

from bt_stretch.engine.events import Event
from bt_stretch.engine.hosting import as_root
from bt_stretch.engine.loader import build, require_arguments
from bt_stretch.engine.registry import Plugin, Registry
from bt_stretch.engine.runner import Run, exit_on_signals, release, stop_on_signals
from bt_stretch.engine.subtree import Subtree
from bt_stretch.engine.usage import resources_used
from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.navigation.search import Search
from bt_stretch.questions.inquiry import Answer
from bt_stretch.running.attached import AttachedTree
from bt_stretch.running.kept_map import KeptMap, WrongMap
from bt_stretch.running.options import Options
from bt_stretch.running.outputs import check_outputs, outputs
from bt_stretch.running.report import Report
from bt_stretch.running.wiring import Wiring, wire
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.sim.staging import Staging, staging_for
from bt_stretch.telemetry.events import Answered, Reported, Said
from bt_stretch.telemetry.reporting import ReportingRobot

Tree = str | Path | Behaviour


class Stretch:
    """A robot and its memory, for one run after another. `bt_stretch.connect` makes it, and moves nothing.

    Use it in a `with` block: leaving the block halts whatever runs, and waits until the robot is at rest.
    """

    def __init__(
        self,
        options: Options,
        registry: Registry | None = None,
        *,
        staging: Staging | None = None,
        wiring: Wiring | None = None,
        originals: Mapping[str, str] | None = None,
    ) -> None:
        """`originals` gives the paths to record for files that were read from copies."""
        check_outputs(options)
        self._options, self._registry, self._originals = options, registry, originals or {}
        self._turn = threading.Lock()  # held for as long as a run lasts
        self._guard = threading.RLock()  # so that a stop never falls between a run's taking its turn and its signal
        self._stop: threading.Event | None = None  # of the run in progress
        self._attached: list[AttachedTree] = []
        self._runner: int | None = None  # the thread that has the turn
        self._signals = ExitStack()
        self._has_outputs = self._is_closed = self._must_disconnect = False
        staging = staging or Staging(None if options.holding == "none" else options.holding)
        with ExitStack() as cleanup:
            self.kept_map = None if options.map is None else cleanup.enter_context(closing(KeptMap(Path(options.map))))
            self._wiring = wiring or wire(options, staging, cleanup)
            self.ctx, self.simulation = self._wiring.ctx, self._wiring.simulation
            self._machine = ReportingRobot(self.ctx)
            if self.kept_map:
                self.kept_map.give_to(self.ctx)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        self._signals.enter_context(exit_on_signals())
        return self

    def __exit__(self, *exception: object) -> None:
        with self._signals:
            self.close()

    def run(self, tree: Tree, *, params: Mapping[str, Any] | None = None) -> Report:
        """Run a shipped tree or a node by its name, a tree file, or any py_trees root, to its end.

        Ctrl-C or SIGTERM halts it, and reaches the program once the robot is at rest.
        """
        stop = threading.Event()
        with self._taking_turn(stop):
            if self._registry is None:
                self._registry = make_registry()
            root = root_of(tree, params, self._registry)
            self._prepare_or_release(root)
            with stop_on_signals(stop) as caught:
                report = self._perform(root, stop)
        if caught:  # or the program would go on to its next run
            signal.raise_signal(caught[0])
        return report

    def chat(self, request: str) -> Report:
        """Carry out a request in words."""
        return self.run("chat", params={"request": request})

    def ask(self, question: str) -> Answer:
        """Answer a question about the home, by going to look. The `answer` is "unknown" unless it is `confident`."""
        with self._collecting(Answered) as heard:
            report = self.run("eqa", params={"question": question})
        if report.error:
            raise report.error
        if heard:
            return Answer(**heard[-1].answer)
        return Answer(question, "unknown", False, report.message, "", 0, [], {}, 0, 0)

    def attach(self, tree: BehaviourTree) -> None:
        """Set a py_trees tree up. From now on each `tree.tick()` waits for its moment, and serves the robot."""
        for earlier in [attached for attached in self._attached if attached.tree is tree]:
            earlier.detach()
        attached = AttachedTree(tree, self.ctx, self._running, self._attached.remove)
        with self._guard:  # first, so that a stop during a slow setup is not lost
            self._refuse_if_closed()
            self._attached.append(attached)
        self.prepare(attached.root)
        attached.take_over()

    def stop(self) -> None:
        """Halt whatever runs, from any thread. Attached trees stay halted until they are attached again."""
        with ExitStack() as settling, self._guard:  # every tree is settled, even if one's cleanup raises
            if self._stop:
                self._stop.set()
            for attached in self._attached:
                attached.stop_signal.set()
                settling.callback(attached.stop)

    def close(self) -> None:
        """Halt whatever runs, wait for rest, and disconnect."""
        with self._guard:
            self._is_closed = True
        try:
            self.stop()
        finally:
            if self._runner == threading.get_ident():  # a behaviour called this, and cannot wait for its own run
                self._must_disconnect = True
            else:
                self._disconnect()

    # For our own commands.

    def prepare(self, root: Subtree) -> None:
        """Load the models that the tree is known to need. The first tree gives a recording its header."""
        for node in root.iterate():
            if isinstance(node, Subtree):
                require_arguments(node.call)
        self.ctx.perception.load(resources_used(root.call))
        if not self._has_outputs:
            self._cleanup.enter_context(outputs(root, self._options, self.ctx.events, self._originals))
            self._has_outputs = True

    def perform(self, root: Subtree, stop: threading.Event, pause: threading.Event | None = None) -> Report:
        """As `run`, for a tree that has been built, and with signals of the caller's own."""
        with self._taking_turn(stop):
            self._prepare_or_release(root)
            return self._perform(root, stop, pause)

    def stand_by(self, is_wanted_back: Callable[[], bool]) -> None:
        """One tick between two runs. It sends nothing, keeps the pose true, and raises if the robot has gone."""
        with self._taking_turn(threading.Event()):
            self._wiring.watch_again()
            self.ctx.clock.next_tick()
            self._machine.sense()
            self.ctx.jobs.catch_up(is_wanted_back)

    def _prepare_or_release(self, root: Subtree) -> None:
        try:
            self.prepare(root)
        except BaseException:
            release(root)
            raise

    def _disconnect(self) -> None:
        with self._turn, self._cleanup:
            for attached in list(self._attached):
                attached.detach()

    def _perform(self, root: Subtree, stop: threading.Event, pause: threading.Event | None = None) -> Report:
        expect = staging_for(root.call, self._options.holding).expect if self.simulation else {}
        began = self.ctx.now()
        with stop_on_signals(stop), self._collecting(Said) as spoken:  # no signal may cut the map's save short
            end = self._new_run(root, stop, pause).to_end()
            seconds = round(self.ctx.now() - began, 1)
            unsaved = self._save_map()
        if isinstance(end.error, WrongMap):
            raise end.error
        said = [speech.text for speech in spoken]
        report = Report(end.status, end.reason, end.message, end.where, seconds, said, end.result)
        report = replace(report, error=end.error or unsaved)
        with self.ctx.memory.lock:  # an interrupted job may still be writing, or be inside a model
            pass
        if self.simulation:
            verdict = self.simulation.verdict(expect, self.ctx.memory, self.ctx.robot.pose, end.result)
            report = replace(report, sim=verdict)
        self.ctx.events.emit(Reported(report.as_dict()))
        return report

    def _new_run(self, root: Subtree, stop: threading.Event, pause: threading.Event | None = None) -> Run:
        self._wiring.watch_again()
        self._wiring.before_run()
        self.ctx.robot.begin_run()
        self.ctx.search = Search()
        self._machine = ReportingRobot(self.ctx)  # a new one, so that each run reports its first pose
        prelude = self.kept_map.prove(self.ctx) if self.kept_map else None
        return Run(root, self.ctx, self._machine, stop, prelude, pause)

    @contextmanager
    def _running(self, root: Subtree, stop: threading.Event) -> Iterator[Run]:
        """A run that someone else ticks."""
        with self._taking_turn(stop):
            yield self._new_run(root, stop)
            if unsaved := self._save_map():
                raise unsaved

    @contextmanager
    def _taking_turn(self, stop: threading.Event) -> Iterator[None]:
        """A second run is refused, and not queued: it would set off just after someone has stopped the first."""
        with self._guard:
            self._refuse_if_closed()
            if not self._turn.acquire(blocking=False):
                raise BadInput("the robot is in the middle of another run; let it end, or call stop() first")
            self._stop, self._runner = stop, threading.get_ident()
        try:
            yield
        finally:
            self._stop = self._runner = None
            self._turn.release()
            if self._must_disconnect:
                self._disconnect()

    @contextmanager
    def _collecting(self, kind: type[Event]) -> Iterator[list[Any]]:
        heard = []

        def hear(time: float, event: Event) -> None:
            if isinstance(event, kind):
                heard.append(event)

        self.ctx.events.subscribe(hear)
        try:
            yield heard
        finally:
            self.ctx.events.unsubscribe(hear)

    def _save_map(self) -> Unavailable | None:
        try:
            if self.kept_map:
                self.kept_map.save()
        except Unavailable as error:
            return error
        return None

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise BadInput("this connection has been closed; call bt_stretch.connect() again")


def root_of(tree: Tree, params: Mapping[str, Any] | None, registry: Registry) -> Subtree:
    if isinstance(tree, BehaviourTree):
        tree = tree.root
    if not isinstance(tree, Behaviour):
        return build(check(tree, registry, python_arguments(params)))
    if params:
        raise BadInput("a tree that is already built has its params; give them to `load` or to `node`")
    return as_root(tree)


def connect_with(options: Options, behaviours: Iterable[Plugin]) -> Stretch:
    """For any number of runs. A later one may ask about anything that an earlier one saw, so features are kept."""
    stretch = Stretch(options, make_registry(behaviours))
    stretch.ctx.perception.keeps_features = True
    return stretch
