"""The thread that has the robot. It connects, takes each order in turn, and connects again if the robot goes away."""

import gc
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

from bt_stretch.engine.clock import TICK
from bt_stretch.engine.events import Event, Listener
from bt_stretch.engine.loader import build
from bt_stretch.engine.runner import release
from bt_stretch.engine.subtree import Subtree
from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.language.answers import OpenQuestion
from bt_stretch.running.kept_map import WrongMap
from bt_stretch.running.options import Options
from bt_stretch.running.outputs import recording
from bt_stretch.running.report import Report
from bt_stretch.running.stretch import Stretch
from bt_stretch.service.archive import Archive
from bt_stretch.service.camera import Camera
from bt_stretch.service.orders import Order, unrun
from bt_stretch.service.run_queue import STOPPED, RunQueue

RETRY_SECONDS = 2.0
APPROVAL_SECONDS = 600.0  # a yes that came later would be to a plan for another moment
APPROVAL = "Run this plan on the robot? Answer yes or no."
FINDING_ITSELF = "drive a little way, to find where it is in its map"
NOT_APPROVED = unrun("failure", "not_approved", "nobody said yes to it; --yes runs it without asking")


class Attendant:
    def __init__(
        self,
        options: Options,
        orders: RunQueue,
        archive: Archive,
        cameras: Sequence[Camera],
        on_ended: Callable[[Order, Report], None],
        warn: Callable[[str], None],
    ) -> None:
        self.stretch: Stretch | None = None  # while the robot is there
        self.listeners: list[Listener] = []  # of every connection's events
        self._options, self._orders, self._archive, self._cameras = options, orders, archive, cameras
        self._on_ended, self._warn = on_ended, warn
        self._previous: Stretch | None = None
        self._closing = threading.Event()
        self._first_try: Future[None] = Future()
        self._thread = threading.Thread(target=self._stay_connected, daemon=True, name="bt-stretch robot")

    def start(self) -> None:
        """Return after one try to connect. It raises `BadInput` for a mistake that trying again would not mend."""
        self._thread.start()
        self._first_try.result()

    def close(self) -> None:
        """Return once the robot is at rest, and the map is saved."""
        with self._orders.lock:
            self._closing.set()
            self._orders.stop()
            self._orders.shut("the service is ending")
        if self._thread.is_alive():
            self._thread.join()

    def _stay_connected(self) -> None:
        while not self._closing.is_set():
            try:
                with self._connection() as stretch:
                    self._attend(stretch)
            except Exception as error:
                if not self._first_try.done() and not isinstance(error, Unavailable):
                    self._first_try.set_exception(error)
                    return
                self._go_without(error)
                self._closing.wait(RETRY_SECONDS)

    def _go_without(self, error: Exception) -> None:
        if str(error) != self._orders.trouble:
            is_ours = isinstance(error, Unavailable | BadInput)
            self._warn(f"unavailable: {error}" if is_ours else "".join(traceback.format_exception(error)))
        self._orders.shut(str(error) or type(error).__name__)
        self._end_first_try()

    def _end_first_try(self) -> None:
        if not self._first_try.done():
            self._first_try.set_result(None)

    @contextmanager
    def _connection(self) -> Iterator[Stretch]:
        options = self._options
        if self._previous:  # these were for the first connection alone
            options = replace(options, holding=None, save_rerun=None)
        with closing(Stretch(options)) as stretch:
            self._fit_out(stretch)
            if self._previous:
                _carry_over(self._previous, stretch)
            self.stretch = self._previous = stretch
            gc.collect()  # the last connection, with its copy of the map, would else stay for many hours
            try:
                yield stretch
            finally:
                self.stretch = None
                with suppress(Unavailable):  # the periodic saves have warned of it
                    if stretch.kept_map:
                        stretch.kept_map.save(only_news=True)

    def _fit_out(self, stretch: Stretch) -> None:
        ctx = stretch.ctx
        ctx.perception.keeps_features = True  # a later run may ask about anything
        ctx.perception.on_load(lambda role, model: gc.freeze())  # a model's objects would make each collection slow
        ctx.dialogue.listen = lambda question: True
        if ctx.dialogue.approve:
            ctx.dialogue.approve = self._has_yes
        ctx.events.subscribe(self._tell_listeners)

        def take_pictures() -> bool:
            for camera in self._cameras:
                camera.take_if_wanted(ctx.robot)
            return True

        ctx.jobs.add_chore(iter(take_pictures, None))
        ctx.jobs.while_held = take_pictures

    def _tell_listeners(self, time: float, event: Event) -> None:
        if order := self._orders.current:
            order.hear(event)
        for listener in self.listeners:
            listener(time, event)

    def _attend(self, stretch: Stretch) -> None:
        self._stand_by(stretch)
        with self._orders.lock:
            if not self._closing.is_set():
                self._orders.trouble = None
        if self._first_try.done():
            self._warn("The robot is back.")
        self._end_first_try()
        while not self._closing.is_set():
            if order := self._orders.take(TICK):
                try:
                    self._see_through(order, stretch)
                finally:  # whatever went wrong, it must never be taken again
                    self._orders.end_turn()
            self._stand_by(stretch)

    def _stand_by(self, stretch: Stretch) -> None:
        stretch.stand_by(self._closing.is_set)

    def _see_through(self, order: Order, stretch: Stretch) -> None:
        self._archive.save(order.summary("running"))
        try:
            report = self._carry_out(order, stretch)
        except BaseException as error:  # a user's behaviour may even call sys.exit
            report = _report_of(error)
        if report.reason == "unavailable":  # a run-stop may be released before anyone looks, and nothing may set off
            self._orders.drop_waiting(unrun("failure", "unavailable", report.message))
        if report.error and report.reason == "error":
            self._warn("".join(traceback.format_exception(report.error)))
        self._on_ended(order, report)

    def _carry_out(self, order: Order, stretch: Stretch) -> Report:
        assert order.call is not None
        if refusal := self._refusal_to_begin(order, stretch):
            return refusal
        stretch.ctx.dialogue.given_fragment = order.fragment
        root = build(order.call)
        with ExitStack() as stack:
            stack.callback(release, root)
            self._record(stack, order, root, stretch)
            return stretch.perform(root, order.stop, self._orders.pause_signal)

    def _refusal_to_begin(self, order: Order, stretch: Stretch) -> Report | None:
        """A robot that has not found itself in its map moves before the tree's first tick, and so before any plan."""
        dialogue, steps = stretch.ctx.dialogue, order.plan
        is_lost = stretch.kept_map is not None and not stretch.kept_map.is_proved
        if is_lost and dialogue.dry_run:
            return unrun("failure", "lost", "the robot would have to move, to find itself in its map")
        will_plan = order.kind in ("request", "fragment")  # and so will ask by itself
        if dialogue.approve is None or not (is_lost if will_plan else order.asks_first):
            return None
        if is_lost:
            order.plan = [FINDING_ITSELF] if will_plan else [FINDING_ITSELF, *(steps or [])]
        has_yes = self._has_yes(order.stop, lambda: self._stand_by(stretch))
        order.plan = steps
        if order.stop.is_set():
            return STOPPED
        return None if has_yes else NOT_APPROVED

    def _record(self, stack: ExitStack, order: Order, root: Subtree, stretch: Stretch) -> None:
        # Without the map, which is large, and which is of no use without the rest of the service's past.
        options = replace(self._options, record=self._archive.folder / order.id, map=None)
        most_bytes = self._archive.bytes_for_one_run
        try:
            stack.enter_context(recording(root, options, stretch.ctx.events, order.contents, order.token, most_bytes))
        except BadInput as error:
            self._warn(f"warning: the run is not recorded: {error}")

    def _has_yes(self, cancelled: threading.Event, meanwhile: Callable[[], None] = lambda: None) -> bool:
        order, deadline = self._orders.current, time.monotonic() + APPROVAL_SECONDS
        if order is None or cancelled.is_set():
            return False
        question = order.approval = OpenQuestion(APPROVAL, ("yes", "no"))
        order.reply(APPROVAL)
        try:
            while not cancelled.is_set() and time.monotonic() < deadline:
                with suppress(queue.Empty):
                    return question.replies.get(timeout=TICK) == "yes"
                meanwhile()
            return False
        finally:
            if order.approval is question:
                order.approval = None


def _carry_over(old: Stretch, new: Stretch) -> None:
    """What a broken link must not make it forget. The rest is in the map's file."""
    new.ctx.perception = old.ctx.perception
    new.ctx.dialogue = old.ctx.dialogue  # with what the language model has cost so far
    new.ctx.memory.held = old.ctx.memory.held if new.ctx.robot.is_holding else None
    if old.kept_map and new.kept_map:
        new.kept_map.home = old.ctx.memory.home if old.kept_map.is_proved else old.kept_map.home
        new.ctx.memory.home = new.kept_map.home or new.ctx.memory.home


def _report_of(error: BaseException) -> Report:
    for kind, reason in ((WrongMap, "lost"), (BadInput, "bad_value"), (Unavailable, "unavailable")):
        if isinstance(error, kind):
            return unrun("failure", reason, str(error))
    report = unrun("failure", "error", f"{type(error).__name__}: {error}")
    return replace(report, error=error) if isinstance(error, Exception) else report
