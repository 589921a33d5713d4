"""The service as its front ends see it. Any thread may call any method, and only the map and the camera can wait."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from bt_stretch.engine.events import Listener
from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.language.answers import OpenQuestion
from bt_stretch.language.redaction import Redactor
from bt_stretch.memory.memory import Memory
from bt_stretch.operations.conditions import facts_of
from bt_stretch.robot.kinematics import CameraName
from bt_stretch.running.options import Options
from bt_stretch.running.report import Report
from bt_stretch.running.stretch import Stretch
from bt_stretch.service.archive import Archive
from bt_stretch.service.attendant import Attendant
from bt_stretch.service.camera import Camera
from bt_stretch.service.checking import Checking
from bt_stretch.service.live_map import LiveMap
from bt_stretch.service.orders import Conflict, NotFound, Order, Summary
from bt_stretch.service.run_queue import RunQueue
from bt_stretch.views.board import Board
from bt_stretch.views.broadcast import Broadcast
from bt_stretch.views.text import ending_in_words

HOUSEKEEPING_SECONDS = 1.0


class Service:
    def __init__(
        self, options: Options, checking: Checking, archive: Archive, log: Callable[[str], None], token: str
    ) -> None:
        """The `token` is known here only so that it can be hidden."""
        self.checking, self._archive, self._dry_run = checking, archive, options.dry_run
        self.redact, self._token = Redactor(token=token), token
        self.log: Callable[[str], None] = lambda text: log(self.redact(text))
        self.orders = RunQueue(self.end_unrun)
        self.board, self.broadcast, self._map = Board(), Broadcast(token), LiveMap()
        self._cameras = {"head": Camera("head"), "gripper": Camera("gripper")}
        cameras = list(self._cameras.values())
        self._attendant = Attendant(options, self.orders, archive, cameras, self._end_run, self.log)
        self._attendant.listeners += [self.board, self.broadcast]
        self._closing = threading.Event()

    def start(self) -> None:
        self._attendant.start()
        threading.Thread(target=self._keep_house, daemon=True, name="bt-stretch housekeeping").start()

    def close(self) -> None:
        """Stop the robot, and wait until it is at rest."""
        if self._closing.is_set():
            return
        self._closing.set()
        with ExitStack() as parts:
            for part in (self._archive, self.broadcast, self._attendant):
                parts.enter_context(closing(part))

    def subscribe(self, listener: Listener) -> None:
        self._attendant.listeners.append(listener)

    def state(self) -> dict[str, Any]:
        with self.orders.lock:
            current, trouble = self.orders.current, self.orders.trouble
            run = self._summary_of(current) if current else None
            queue = [order.summary("queued") for order in self.orders.waiting]
            resting = "paused" if self.orders.pause_signal.is_set() else "running" if queue else "idle"
        stretch = self._attendant.stretch
        return {
            "status": "unavailable" if trouble else run["status"] if run else resting,
            "trouble": trouble,
            "stopping": bool(current and current.stop.is_set()),
            "doing": self.board.doing if current else "",
            "pose": list(stretch.ctx.robot.pose) if stretch and not stretch.ctx.bearings.is_lost else None,
            "holding": _held_by(stretch) if stretch else None,
            "path": self.board.path,
            "run": run,
            "queue": queue,
            "last": next(iter(self._archive.latest(1)), None),
            "problems": self.checking.trees.problems,
        }

    def facts_for_next_run(self) -> dict[str, bool] | None:
        """None if other runs come first, and may change them."""
        stretch = self._attendant.stretch
        return facts_of(stretch.ctx) if stretch and not self.orders.is_busy else None

    def submit(self, order: Order, stops_when_sent: int) -> Summary:
        if self._dry_run and order.kind not in ("request", "fragment"):
            raise BadInput("under --dry-run the service only shows plans, and takes only requests and fragments")
        order.token = self._token
        self.orders.add(order, stops_when_sent)
        return self.run(order.id)

    def runs(self, count: int) -> list[Summary]:
        """The newest first."""
        with self.orders.lock:
            return [*map(self._summary_of, self._unended()), *self._archive.latest(count)][:count]

    def run(self, run: str) -> Summary:
        with self.orders.lock:
            order = next((order for order in self._unended() if order.id == run), None)
            return self._summary_of(order) if order else self._archive.find(run)

    def picture(self, run: str, number: int) -> bytes:
        order = self.orders.current
        if order is None or order.id != run:
            return self._archive.picture(run, number)
        if not 0 <= number < len(order.pictures):
            raise NotFound("that run has no such picture")
        return order.pictures[number].jpeg

    def question_of(self, order: Order | None) -> OpenQuestion | None:
        """What this order is waiting to be told."""
        stretch = self._attendant.stretch
        if order is None or order is not self.orders.current or order.stop.is_set() or stretch is None:
            return None
        return order.approval or stretch.ctx.dialogue.question

    def answer(self, run: str, text: str, number: int | None = None) -> None:
        """With `number`, it is an answer to that question, and to no later one."""
        with self.orders.lock:
            order = self.orders.current
            question = self.question_of(order) if self.run(run)["asked"] else None
            if order is None or question is None or number not in (None, question.number):
                raise Conflict("that run is not waiting for this answer")
            if question is order.approval:
                if not (choice := question.answer_in(text)):
                    raise BadInput("answer yes or no")
                text, order.approval = choice, None
            question.replies.put(text)

    def map(self) -> dict[str, Any]:
        return self._map.described(self._attendant.stretch)

    def edit_map(self, change: Callable[[Memory], None]) -> None:
        self._map.edit(self._connected(), change)

    def camera(self, name: CameraName) -> bytes:
        self._connected()
        return self._cameras[name].jpeg()

    def end_unrun(self, order: Order, report: Report) -> None:
        order.token = self._token
        self._archive.note(order.ended(report))

    def _connected(self) -> Stretch:
        if stretch := self._attendant.stretch:
            return stretch
        raise Unavailable(self.orders.trouble or "the robot has gone")

    def _unended(self) -> list[Order]:
        return [order for order in (*reversed(self.orders.waiting), self.orders.current) if order]

    def _summary_of(self, order: Order) -> Summary:
        if order is not self.orders.current:
            return order.summary("queued")
        question = self.question_of(order)
        status = "paused" if self.orders.pause_signal.is_set() else "waiting" if question else "running"
        return order.summary(status, question)

    def _end_run(self, order: Order, report: Report) -> None:
        """On the disk first, so that nobody is told of an ending which a power cut could undo."""
        has_failed_in_tree = report.status == "failure" and report.where
        summary = order.ended(report, self.board.failed_in if has_failed_in_tree else [])
        self._archive.save(summary, [picture.jpeg for picture in order.pictures])
        self._map.outdate()
        with self.orders.lock:
            self._archive.note(summary)
            self.orders.end_turn()
        self._archive.flush()
        ending = next(ending_in_words(summary["report"]))
        self.log(f"{order.id}  {summary['title']}: {ending}")
        order.reply(ending)

    def _keep_house(self) -> None:
        while not self._closing.wait(HOUSEKEEPING_SECONDS):
            self.checking.trees.latest()
            self._archive.flush()


def _held_by(stretch: Stretch) -> str | None:
    if not stretch.ctx.robot.is_holding:
        return None
    held = stretch.ctx.memory.held
    return held.names[0] if held and held.names else "something"
