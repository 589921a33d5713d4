"""The runs that wait, the one whose turn it is, and the stop and the pause. Nothing here waits for the robot."""

import threading
from collections import deque
from collections.abc import Callable

from bt_stretch.errors import Unavailable
from bt_stretch.running.report import Report
from bt_stretch.service.orders import Order, unrun

MOST_QUEUED = 20
STOPPED = unrun("interrupted", "interrupted", "stopped before it began")


class QueueFull(Exception):
    pass


class RunQueue:
    """Any thread may add, stop or pause. One takes the orders."""

    def __init__(self, on_dropped: Callable[[Order, Report], None]) -> None:
        self.current: Order | None = None
        self.pause_signal = threading.Event()
        self.stops = 0  # so far
        self.trouble: str | None = "the robot has not been reached yet"  # why it takes no orders
        self.lock = threading.Condition()
        self._waiting: deque[Order] = deque()
        self._on_dropped = on_dropped

    @property
    def waiting(self) -> list[Order]:
        with self.lock:
            return list(self._waiting)

    @property
    def is_busy(self) -> bool:
        with self.lock:
            return bool(self.current or self._waiting)

    def add(self, order: Order, stops_when_sent: int) -> None:
        """A stop also drops an order that was sent before it, and was still being checked."""
        with self.lock:
            self.require_room()
            if stops_when_sent != self.stops:
                self._on_dropped(order, STOPPED)
                return
            self._waiting.append(order)
            self.lock.notify_all()

    def require_room(self) -> None:
        if self.trouble:
            raise Unavailable(self.trouble)
        if len(self._waiting) >= MOST_QUEUED:
            raise QueueFull(f"{MOST_QUEUED} runs are waiting already; let some end, or stop them")

    def stop(self) -> None:
        with self.lock:
            if self.current:
                self.current.stop.set()
            self.drop_waiting(STOPPED)

    def pause(self) -> None:
        """With nothing to do, there is nothing to pause."""
        with self.lock:
            if self.is_busy:
                self.pause_signal.set()

    def resume(self) -> None:
        with self.lock:
            self.pause_signal.clear()
            self.lock.notify_all()

    def drop_waiting(self, report: Report) -> None:
        with self.lock:
            self.stops += 1
            while self._waiting:
                self._on_dropped(self._waiting.popleft(), report)
            self.pause_signal.clear()

    def shut(self, trouble: str) -> None:
        """Take no more orders, and drop those that wait: nothing may set off by itself later."""
        with self.lock:
            self.trouble = trouble
            self.drop_waiting(unrun("failure", "unavailable", trouble))

    def take(self, timeout: float) -> Order | None:
        with self.lock:
            if not self.lock.wait_for(lambda: self._waiting and not self.pause_signal.is_set(), timeout):
                return None
            self.current = self._waiting.popleft()
            return self.current

    def end_turn(self) -> None:
        with self.lock:
            self.current = None
            if not self._waiting:  # the pause came as the run was ending
                self.pause_signal.clear()
