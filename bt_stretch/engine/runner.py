"""Ticks a tree to its end and, however it ends, brings the machine to rest."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from bt_stretch.engine.events import NodeInfo, RunEnded, RunStarted
from bt_stretch.engine.nodes import Node, failure_of
from bt_stretch.engine.runtime import Runtime
from bt_stretch.engine.subtree import Subtree
from bt_stretch.errors import Unavailable

SETTLE_SECONDS = 15.0


class Machine(Protocol):
    """What the tree moves."""

    def sense(self) -> None:
        """Before a tick: take in what has happened."""

    def act(self) -> None:
        """After a tick: send what the tree asked for."""

    def halt(self) -> None:
        """Cancel every command."""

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


def outline(root: Behaviour, parent: int | None = None) -> Iterator[NodeInfo]:
    if isinstance(root, Node):
        call = root.call
        yield NodeInfo(root.number, parent, call.word.name, call.label, call.word.kind, str(call.where))
        for child in root.children:
            yield from outline(child, root.number)


def release(root: Behaviour) -> None:
    """Take the tree off py_trees' process-wide blackboard."""
    for node in root.iterate():
        node.shutdown()


def run_tree(root: Subtree, ctx: Runtime, machine: Machine, stop: threading.Event) -> Outcome:
    with stop_on_signals(stop):
        try:
            outcome = _tick_to_end(root, ctx, machine, stop)
        except Exception as error:
            outcome = _crashed(error, root)
        finally:  # also for a behaviour that calls sys.exit
            errors = _halt(root) + _settle(ctx, machine)
            release(root)
    for late in errors:
        if outcome.error is None:
            outcome = _crashed(late, root)
        elif str(late) != str(outcome.error):
            outcome = replace(outcome, message=f"{outcome.message}; then, while stopping: {late}")
    ctx.events.emit(RunEnded(outcome.status, outcome.reason, outcome.message))
    return outcome


def _tick_to_end(root: Subtree, ctx: Runtime, machine: Machine, stop: threading.Event) -> Outcome:
    for node in root.iterate():
        node.setup(ctx=ctx)
    ctx.events.emit(RunStarted(tuple(outline(root)), root.parameter_values()))
    while True:
        machine.sense()
        ctx.jobs.catch_up(stop)
        if stop.is_set():
            return Outcome("interrupted", "interrupted", "stopped on request")
        root.tick_once()
        if root.status == Status.SUCCESS and machine.is_busy:
            advice = "yield inside its `with` block until it is `done`"
            return Outcome("failure", "abandoned", f"a behaviour gave a command and did not wait for it; {advice}")
        if root.status == Status.SUCCESS:
            return Outcome("success", result=root.result)
        if root.status == Status.FAILURE:
            failure = failure_of(root)
            return Outcome("failure", failure.reason, failure.message, failure.where)
        if not stop.is_set():
            machine.act()
            ctx.clock.next_tick()


def _crashed(error: Exception, root: Node) -> Outcome:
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


@contextmanager
def stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal ask for a stop; they never cut a tick or the braking short."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
