"""Requests waiting their turn. "Stop" does not wait, and never reaches a model."""

import re
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from bt_stretch.language.phrases import tidy

MOST_WAITING, MOST_PIPED = 20, 10_000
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
        self._answer: bool | None = None
        self._piped_answers: deque[bool] = deque()
        self._can_type = True

    def put(self, request: Request, *, scripted: bool = False, takes_requests: bool = True) -> None:
        """A `scripted` yes may come before its question, and scripted requests may be any number."""
        text = _plain(request.text)
        with self._changed:
            busy = self.current is not None
            if is_only_stop(text) or (busy and re.search(rf"\b({_STOP})\b", text)):
                self.was_stopped = True
                self._stop.set()
                dropped = f" {len(self._waiting)} waiting requests are dropped." if self._waiting else ""
                self._waiting.clear()
                request.reply(("Stopping." if busy else "The robot is at rest.") + dropped)
            elif text in _YES + _NO and scripted and not takes_requests:
                self._changed.wait_for(lambda: len(self._piped_answers) < MOST_PIPED)  # `yes` never ends
                self._piped_answers.append(text in _YES)
            elif self._is_answer(text, request, takes_requests):
                self._answer = text in _YES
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
            self._asking, self._answer = cancelled, None
            typed = self.current is None or self.current.sender is None
            while self._answer is None and not cancelled.is_set():
                if typed and (self._piped_answers or not self._can_type):
                    self._answer = bool(self._piped_answers) and self._piped_answers.popleft()
                    self._changed.notify_all()
                else:
                    self._changed.wait(0.05)
            return bool(self._answer) and not cancelled.is_set()

    def _is_answer(self, text: str, request: Request, takes_requests: bool) -> bool:
        if takes_requests and text not in _YES + _NO:
            return False
        is_open = self._asking is not None and not self._asking.is_set() and self._answer is None
        return is_open and request.sender == (self.current and self.current.sender)


def is_only_stop(text: str) -> bool:
    return bool(_ONLY_STOP.fullmatch(_plain(text)) and re.search(_STOP, text.lower()))


def _plain(text: str) -> str:
    """Without Discord's marks of emphasis."""
    return tidy(re.sub(r"[_*~`|]", " ", text))
