"""Ticks a tree to its end and, however it ends, brings the machine to rest."""

import math
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from bt_stretch.engine.clock import TICK
from bt_stretch.engine.events import NodeInfo, Paused, Resumed, RunEnded, RunStarted
from bt_stretch.engine.nodes import Node, failure_of
from bt_stretch.engine.runtime import Runtime, Steps
from bt_stretch.engine.subtree import Subtree
from bt_stretch.errors import Unavailable

SETTLE_SECONDS = 15.0
ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Machine(Protocol):
    """What the tree moves."""

    def sense(self) -> None:
        """Before a tick: take in what has happened."""

    def act(self) -> None:
        """After a tick: send what the tree asked for."""

    def halt(self) -> None:
        """Cancel every command."""

    def suspend(self) -> None:
        """Come to rest, and keep every command for `resume`."""

    def resume(self) -> None: ...

    @property
    def at_rest(self) -> bool: ...

    @property
    def is_busy(self) -> bool:
        """Whether a command has neither ended nor been cancelled."""


@dataclass(frozen=True)
class Outcome:
    status: Literal["success", "failure", "interrupted"]
    reason: str = ""
    message: str = ""
    where: str = ""
    result: Any = None
    error: Exception | None = None


INTERRUPTED = Outcome("interrupted", "interrupted", "stopped on request")


def outline(root: Behaviour, parent: int | None = None) -> Iterator[NodeInfo]:
    """Our nodes. Those inside a stock composite are listed under the node above it."""
    if isinstance(root, Node):
        call = root.call
        yield NodeInfo(root.number, parent, call.word.name, call.label, call.word.kind, str(call.where))
        parent = root.number
    for child in root.children:
        yield from outline(child, parent)


def release(root: Behaviour) -> None:
    """Take the tree off py_trees' process-wide blackboard."""
    for node in root.iterate():
        node.shutdown()


class Run:
    """One run of a tree: `begin`, `tick` until there is an outcome, and always `end`."""

    def __init__(
        self,
        root: Subtree,
        ctx: Runtime,
        machine: Machine,
        stop: threading.Event,
        prelude: Steps[None] | None = None,
        pause: threading.Event | None = None,
    ) -> None:
        """The tree's first tick waits for the `prelude` to end. It is paused for as long as `pause` is set."""
        self.root, self.stop = root, stop
        self._pause = pause or threading.Event()
        self._rest_deadline = 0.0  # of the present pause
        self._ctx, self._machine, self._prelude = ctx, machine, prelude

    def to_end(self) -> Outcome:
        outcome = INTERRUPTED
        with stop_on_signals(self.stop):
            try:
                for node in self.root.iterate():
                    node.setup(ctx=self._ctx)
                self.begin()
                while (ended := self.tick()) is None:
                    self._ctx.clock.next_tick()
                outcome = ended
            except Exception as error:
                outcome = crashed(error, self.root)
            finally:  # also for a behaviour that calls sys.exit
                outcome = self.end(outcome)
                release(self.root)
        return outcome

    def begin(self) -> None:
        self._ctx.events.emit(RunStarted(tuple(outline(self.root)), self.root.parameter_values()))

    def tick(self) -> Outcome | None:
        root, machine = self.root, self._machine
        machine.sense()
        if not self.stop.is_set():  # which does not wait even for the chores
            self._ctx.jobs.catch_up(lambda: self.stop.is_set() or self._pause.is_set())
        is_paused = self._pause.is_set()  # read first: whoever stops a paused run sets the stop, then ends the pause
        if self.stop.is_set():
            return INTERRUPTED
        if is_paused:
            self._stay_paused()
            return None
        if self._ctx.pauses.is_on:
            self._resume()
            self._ctx.events.emit(Resumed())
        if self._prelude is None or _has_ended(self._prelude):
            root.tick_once()
        if root.status == Status.SUCCESS and machine.is_busy:
            advice = "yield inside its `with` block until it is `done`"
            return Outcome("failure", "abandoned", f"a behaviour gave a command and did not wait for it; {advice}")
        if root.status == Status.SUCCESS:
            return Outcome("success", result=root.result)
        if root.status == Status.FAILURE:
            failure = failure_of(root)
            return Outcome("failure", failure.reason, failure.message, failure.where)
        if self.stop.is_set():
            return INTERRUPTED
        if self._pause.is_set():
            self._stay_paused()
        else:
            machine.act()
        return None

    def _stay_paused(self) -> None:
        ctx, machine = self._ctx, self._machine
        if not ctx.pauses.is_on:
            ctx.pauses.begin(ctx.now())
            self._rest_deadline = ctx.now() + SETTLE_SECONDS
            machine.suspend()
            ctx.events.emit(Paused())
        machine.act()
        if machine.at_rest:
            self._rest_deadline = math.inf  # what moves from now on is being pushed
            self.stop.wait(TICK)  # a pause lasts by the wall's clock, however fast the robot's may run
        elif ctx.now() > self._rest_deadline:
            raise Unavailable(f"the robot is not at rest {SETTLE_SECONDS:g} s after the pause; press its run-stop")

    def _resume(self) -> None:
        self._ctx.pauses.end(self._ctx.now())
        self._machine.resume()

    def end(self, outcome: Outcome) -> Outcome:
        """Halt the tree and wait for rest. What goes wrong meanwhile is added to the outcome."""
        if self._prelude is not None:
            self._prelude.close()
        if self._ctx.pauses.is_on:  # its commands are cancelled before any is sent again
            self._resume()
        for late in _halt(self.root) + _settle(self._ctx, self._machine):
            if outcome.error is None:
                outcome = crashed(late, self.root)
            elif str(late) != str(outcome.error):
                outcome = replace(outcome, message=f"{outcome.message}; then, while stopping: {late}")
        self._ctx.events.emit(RunEnded(outcome.status, outcome.reason, outcome.message))
        return outcome


def _has_ended(steps: Steps[None]) -> bool:
    try:
        next(steps)
    except StopIteration:
        return True
    return False


def crashed(error: Exception, root: Node) -> Outcome:
    if isinstance(error, Unavailable):
        return Outcome("failure", "unavailable", str(error), error=error)
    tip = root.tip()
    where = str(tip.call.where) if isinstance(tip, Node) else ""
    return Outcome("failure", "error", f"{type(error).__name__}: {error}", where, error=error)


def _halt(root: Behaviour) -> list[Exception]:
    """Stop every running node, leaves first. One broken cleanup does not spare the others."""
    errors = []
    for node in root.iterate():
        if node.status == Status.RUNNING:
            try:
                node.stop(Status.INVALID)
            except Exception as error:
                node.status = Status.INVALID
                errors.append(error)
    return errors


def _settle(ctx: Runtime, machine: Machine) -> list[Exception]:
    machine.halt()
    deadline = ctx.now() + SETTLE_SECONDS
    try:
        machine.act()
        while not machine.at_rest:
            if ctx.now() > deadline:
                raise Unavailable(f"the robot is not at rest {SETTLE_SECONDS:g} s after the stop; press its run-stop")
            ctx.clock.next_tick()
            machine.sense()
            machine.act()
    except Exception as error:
        return [error]
    return []


def _may_handle_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Catcher:
    def __init__(self, stop: threading.Event) -> None:
        self.stop = stop
        self.caught: list[int] = []

    def __call__(self, number: int, frame: object) -> None:
        self.caught.append(number)
        self.stop.set()


@contextmanager
def stop_on_signals(stop: threading.Event) -> Iterator[list[int]]:
    """Ctrl-C, SIGTERM and a closed terminal ask for a stop; they never cut a tick or the braking short. The list
    gets those that came."""
    catcher, previous = _Catcher(stop), {}
    numbers = [signal.SIGINT, *ENDING_SIGNALS] if _may_handle_signals() else []
    for number in numbers:
        handler = signal.getsignal(number)
        is_caught_already = isinstance(handler, _Catcher) and handler.stop is stop
        if handler != signal.SIG_IGN and not is_caught_already:  # nohup ignores one
            previous[number] = signal.signal(number, catcher)
    try:
        yield catcher.caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """SIGTERM and a closed terminal raise SystemExit, and so leave through `with` blocks, as Ctrl-C does."""
    ending = ENDING_SIGNALS if _may_handle_signals() else []
    numbers = [number for number in ending if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
