"""A py_trees `BehaviourTree` that its owner ticks, while the robot keeps the same promises as in any run."""

import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from py_trees.common import Status
from py_trees.trees import BehaviourTree

from bt_stretch.context import Context
from bt_stretch.engine.hosting import Host
from bt_stretch.engine.runner import INTERRUPTED, Outcome, Run, crashed, release, stop_on_signals
from bt_stretch.engine.subtree import Subtree

StartRun = Callable[[Subtree, threading.Event], AbstractContextManager[Run]]


class AttachedTree:
    """It stands in for the tree's `setup`, `tick` and `shutdown`. Each pass to SUCCESS or FAILURE is one run."""

    def __init__(
        self, tree: BehaviourTree, ctx: Context, start_run: StartRun, on_detach: Callable[["AttachedTree"], None]
    ) -> None:
        self.tree, self._ctx = tree, ctx
        self._start_run, self._on_detach = start_run, on_detach
        self._own_tick: Callable[[], None] = tree.tick  # with its handlers and visitors
        self.root = Host(tree.root, lambda: self._own_tick())
        self.stop_signal = threading.Event()
        self._lock = threading.RLock()
        self._is_ticking = self._is_detached = False
        self._run: Run | None = None
        self._turn = ExitStack()

    def take_over(self) -> None:
        setup = partial(type(self.tree).setup, self.tree, ctx=self._ctx)
        self.root.setup(ctx=self._ctx)
        setup()
        vars(self.tree).update(setup=setup, tick=self._tick, shutdown=self.detach)

    def stop(self) -> None:
        """Its owner may not tick again soon, so the caller's thread brings the robot to rest."""
        self.stop_signal.set()
        with self._lock:
            if not self._is_ticking:  # else this is one of the tree's own behaviours, and the tick will end the run
                self._end(INTERRUPTED)

    def detach(self) -> None:
        try:
            self.stop()
        finally:
            if not self._is_detached:
                self._is_detached = True
                self._on_detach(self)
                release(self.root)

    def _tick(self, *handlers: Any, **named_handlers: Any) -> None:
        with stop_on_signals(self.stop_signal) as caught:
            self._tick_when_due(*handlers, **named_handlers)
            if caught:
                self.stop()
        if caught:  # now that the robot is at rest, it is the program's to deal with
            signal.raise_signal(caught[0])

    def _tick_when_due(self, *handlers: Any, **named_handlers: Any) -> None:
        if not self.stop_signal.is_set():
            self._ctx.clock.next_tick()
        with self._lock:
            if self.stop_signal.is_set():  # py_trees would start the tree afresh, and move the robot after a stop
                self._end(INTERRUPTED)
                self._mark_as_stopped()
                return
            self._own_tick = partial(type(self.tree).tick, self.tree, *handlers, **named_handlers)
            outcome = self._advance()
            if outcome:
                self._end(outcome)

    def _advance(self) -> Outcome | None:
        is_new = self._run is None
        run = self._run = self._run or self._turn.enter_context(self._start_run(self.root, self.stop_signal))
        self._is_ticking = True
        try:
            if is_new:
                run.begin()
            return run.tick()
        except Exception as error:
            return crashed(error, self.root)
        except BaseException:  # such as sys.exit
            self.stop_signal.set()
            self._end(INTERRUPTED)
            raise
        finally:
            self._is_ticking = False

    def _end(self, outcome: Outcome) -> None:
        run, self._run = self._run, None
        if run is None:
            return
        with self._turn:
            outcome = run.end(outcome)
        if outcome.status == "interrupted":
            self._mark_as_stopped()
        elif outcome.reason == "abandoned":
            self.tree.root.status, self.tree.root.feedback_message = Status.FAILURE, outcome.message
        if outcome.error:
            raise outcome.error

    def _mark_as_stopped(self) -> None:
        """As a failure, so that a loop which waits for the tree's end does end."""
        self.tree.root.status, self.tree.root.feedback_message = Status.FAILURE, INTERRUPTED.message
