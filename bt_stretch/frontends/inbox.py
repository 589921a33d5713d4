"""Requests waiting their turn. "Stop" does not wait, and never reaches a model."""

import re
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from bt_stretch.language.phrases import tidy

MOST_WAITING = 20
_STOP = "stop|halt|freeze|abort|cancel"
_ONLY_STOP = re.compile(rf"(({_STOP}|it|that|now|right|moving|everything|wait|no)(,? |$))+")
_YES, _NO = ("y", "yes", "ok", "okay", "go ahead"), ("n", "no")


@dataclass(frozen=True)
class Request:
    text: str
    sender: object = None
    reply: Callable[[str], None] = lambda text: None  # for the inbox's own short notices


class Inbox:
    """Any thread may `put`. One takes the requests, and runs each with the `stop` that comes with it."""

    def __init__(self) -> None:
        self.current: Request | None = None
        self.was_stopped = False  # the current request, by that word
        self._stop = threading.Event()
        self._waiting: deque[Request] = deque()
        self._changed = threading.Condition()
        self._is_closed = False
        self._asking: threading.Event | None = None  # set once the question is withdrawn
        self._answers: deque[bool] = deque()
        self._can_type = True

    def put(self, request: Request, *, scripted: bool = False, takes_requests: bool = True) -> None:
        """A `scripted` yes may come before its question, and scripted requests may be any number."""
        text = tidy(request.text)
        with self._changed:
            busy = self.current is not None
            if is_only_stop(text) or (busy and re.search(rf"\b({_STOP})\b", text)):
                self._stop.set()
                self.was_stopped = True
                dropped = f" {len(self._waiting)} waiting requests are dropped." if self._waiting else ""
                self._waiting.clear()
                request.reply(("Stopping." if busy else "The robot is at rest.") + dropped)
            elif self._is_answer(text, request, scripted, takes_requests):
                self._answers.append(text in _YES)
            elif not request.text.strip() or not takes_requests:
                return
            elif len(self._waiting) >= MOST_WAITING and not scripted:
                request.reply(f"{MOST_WAITING} requests are waiting already, so that one is dropped.")
            else:
                self._waiting.append(request)
                if busy and not scripted:
                    request.reply(f"That is number {len(self._waiting)} in the queue. Say stop to stop the robot.")
            self._changed.notify_all()

    def add(self, text: str) -> None:
        """Queue a request as it is."""
        with self._changed:
            self._waiting.append(Request(text))
            self._changed.notify_all()

    def close(self) -> None:
        """No more requests will come."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def end_of_typing(self, *, close: bool) -> None:
        self._can_type = False
        if close:
            self.close()

    @property
    def is_empty(self) -> bool:
        return not self._waiting and not self._is_closed

    def take(self, timeout: float) -> tuple[Request, threading.Event] | None:
        """Ends the present request. Raises `EOFError` after the last."""
        with self._changed:
            self.current = None
            if not self._changed.wait_for(lambda: self._waiting or self._is_closed, timeout):
                return None
            if not self._waiting:
                raise EOFError
            self.current, self._stop = self._waiting.popleft(), threading.Event()
            self.was_stopped = is_only_stop(self.current.text)
            if self.was_stopped:
                self._stop.set()
            return self.current, self._stop

    def wait_for_yes(self, cancelled: threading.Event, ask: Callable[[], None], *, scripted: bool = False) -> bool:
        with self._changed:
            ask()
            if scripted and self._waiting and tidy(self._waiting[0].text) in _YES + _NO:
                return tidy(self._waiting.popleft().text) in _YES
            self._asking = cancelled
            typed = self.current is None or self.current.sender is None
            while not self._answers and (self._can_type or not typed) and not cancelled.is_set():
                self._changed.wait(0.05)
            if cancelled.is_set():
                return False
            self._asking = None
            return bool(self._answers) and self._answers.popleft()

    def _is_answer(self, text: str, request: Request, scripted: bool, takes_requests: bool) -> bool:
        if text in _YES + _NO and scripted and not takes_requests:
            return True
        if takes_requests and text not in _YES + _NO:
            return False
        is_open = self._asking is not None and not self._asking.is_set() and not self._answers
        return is_open and request.sender == (self.current and self.current.sender)


def is_only_stop(text: str) -> bool:
    return bool(_ONLY_STOP.fullmatch(tidy(text)) and re.search(_STOP, text.lower()))
