"""Requests waiting their turn. "Stop" does not wait, and never reaches a model."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from bt_stretch.frontends.stopping import has_stop_word, is_cry, is_go_on, is_pause, means_stop, plain, yes_or_no
from bt_stretch.language.answers import OpenQuestion

MOST_WAITING, MOST_PIPED = 20, 10_000
PAUSED = "Paused. Say go on, or stop."
GOING_ON = "Going on."
STOPPING = "Stopping."
AT_REST = "The robot is at rest."


@dataclass(frozen=True)
class Request:
    text: str
    sender: object = None  # None for the terminal and its microphone
    # To the sender: notices, the question before a plan, and the outcome.
    reply: Callable[[str], None] = lambda text: None


class Sent(Protocol):
    @property
    def sender(self) -> object: ...


class Letterbox(Protocol):
    """Where a front end puts what people say: an `Inbox`, or the service's desk."""

    @property
    def current(self) -> Sent | None: ...

    def put(self, request: Request, *, scripted: bool = False, takes_requests: bool = True) -> None: ...

    def end_of_typing(self, *, close: bool) -> None: ...

    def close(self) -> None: ...


class Inbox:
    """Any thread may `put`. One takes the requests, and runs each with the `stop` that comes with it.

    A message is the first of these that fits:
    1. "Pause"; or "go on", while the robot is paused.
    2. An answer to the robot's question, from whoever is asked. Nothing with a stop word is one. A cry is one only if
       it is among the choices, or is a plain no to a question that has none.
    3. An answer to a plan: a yes or a no, from whoever is asked.
    4. A stop: while a request runs, a cry or anything with a stop word; at rest, a cry with a stop word.
    5. A request.
    """

    def __init__(self, *, asks_first: bool = False, keeps_no: bool = False) -> None:
        """With `keeps_no`, a piped "no" waits for the robot's question, and does not stop it."""
        self.current: Request | None = None
        self.was_stopped = False  # the current request, by words
        self._asks_first = asks_first  # whether plans wait for a yes
        self._keeps_no = keeps_no
        self.pause = threading.Event()  # for the runs to obey
        self._paused_by: object = None
        self._stop = threading.Event()
        self._waiting: deque[Request] = deque()
        self._changed = threading.Condition()
        self._is_closed = False
        self._asking: threading.Event | None = None  # set once the question is withdrawn
        self._answer: bool | None = None  # to the current request's latest question
        self._piped_answers: deque[bool] = deque()
        self._piped_lines: deque[str] = deque(maxlen=MOST_PIPED)  # that are no requests, and may answer questions
        self._can_type = True
        self.open_question: Callable[[], OpenQuestion | None] = lambda: None

    def put(self, request: Request, *, scripted: bool = False, takes_requests: bool = True) -> None:
        """A `scripted` answer may come before its question, and scripted requests may be any number."""
        answer = yes_or_no(request.text)
        with self._changed:
            if is_pause(request.text):
                self._begin_pause(request)
            elif self.pause.is_set() and is_go_on(request.text):
                self.pause.clear()
                request.reply(GOING_ON)
            elif question := self._question_answered_by(request, scripted):
                question.replies.put(request.text)
            elif answer is not None and scripted and self._will_ask:
                self._keep_for_its_question(request, answer, takes_requests)
            elif answer is not None and self._is_asked(request.sender):
                self._answer = answer
            elif self._stops(request.text) and not (scripted and self._keeps_no and answer is False):
                self._halt(request)
            elif takes_requests:
                self._queue(request, scripted)
            elif self._is_asked(request.sender):  # here it can be nothing but an answer, and it is no yes
                self._answer = False
            elif scripted:
                self._piped_lines.append(request.text)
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
        with self._changed:
            self._can_type = False
            if self.pause.is_set() and self._paused_by is None:  # who can no longer say "go on"
                self._halt(Request("stop"))
        if close:
            self.close()

    @property
    def is_empty(self) -> bool:
        return not self._waiting and not self._is_closed

    def take(self, timeout: float) -> tuple[Request, threading.Event] | None:
        """Ends the present request. Raises `EOFError` after the last."""
        with self._changed:
            self.current = None
            if not self._waiting:  # the pause came as the last run was ending
                self.pause.clear()
            if not self._changed.wait_for(lambda: self._waiting or self._is_closed, timeout):
                return None
            if not self._waiting:
                raise EOFError
            request = self._waiting.popleft()
            self._stop = threading.Event()
            self._asking = self._answer = None
            self.was_stopped = self._stops(request.text)
            if self.was_stopped:
                self._stop.set()
            self.current = request
            return request, self._stop

    def wait_for_yes(self, cancelled: threading.Event, ask: Callable[[], None], *, scripted: bool = False) -> bool:
        with self._changed:
            ask()
            asked = self.current
            self._asking, self._answer = cancelled, None
            while self._answer is None and not cancelled.is_set():
                if asked is None or asked.sender is None:
                    self._answer = self._answer_from_input(scripted)
                if self._answer is None:
                    self._changed.wait(0.05)
            self._changed.notify_all()
            return bool(self._answer) and not cancelled.is_set()

    def listen(self, question: OpenQuestion) -> bool:
        """Pass on a line that a script sent before the question. Return whether any more can come."""
        with self._changed:
            if self._current_sender:
                return True
            if self._piped_lines:
                question.replies.put(self._piped_lines.popleft())
            elif self._waiting and self._waiting[0].sender is None and _is_a_choice(self._waiting[0].text, question):
                question.replies.put(self._waiting.popleft().text)
            return self._can_type

    @property
    def _current_sender(self) -> object:
        """None at rest, and for a request from the terminal."""
        return self.current.sender if self.current else None

    def _question_answered_by(self, request: Request, scripted: bool) -> OpenQuestion | None:
        question, text = self.open_question(), request.text
        if question is None or request.sender != self._current_sender:
            return None
        if scripted and (self._piped_lines or not question.replies.empty()):  # a script's lines keep their order
            return None
        return question if is_an_answer(text, question) else None

    def _answer_from_input(self, scripted: bool) -> bool | None:
        """A script's next line, if that is an answer. Once the input has ended, nobody can say yes."""
        if scripted and self._waiting and yes_or_no(self._waiting[0].text) is not None:
            return yes_or_no(self._waiting.popleft().text)
        if self._piped_answers:
            return self._piped_answers.popleft()
        return None if self._can_type else False

    def _is_asked(self, sender: object) -> bool:
        is_open = self._asking is not None and not self._asking.is_set() and self._answer is None
        return is_open and sender == self._current_sender

    @property
    def _will_ask(self) -> bool:
        """Whether some plan may yet need an answer."""
        is_last_answered = self._answer is not None and not self._waiting
        return self._asks_first and not is_last_answered

    def _keep_for_its_question(self, request: Request, answer: bool, among_requests: bool) -> None:
        if among_requests:
            self._waiting.append(request)  # so that it answers only the request before it
        else:
            self._changed.wait_for(lambda: len(self._piped_answers) < MOST_PIPED)  # `yes` never ends
            self._piped_answers.append(answer)

    def _stops(self, text: str) -> bool:
        return means_stop(text, is_busy=self.current is not None)

    def _begin_pause(self, request: Request) -> None:
        if self.current or self._waiting:
            self.pause.set()
            self._paused_by = request.sender
        request.reply(PAUSED if self.pause.is_set() else AT_REST)

    def _halt(self, request: Request) -> None:
        self.was_stopped = True
        self._stop.set()
        self.pause.clear()
        notice = STOPPING if self.current else AT_REST
        if self._waiting:
            notice += f" {len(self._waiting)} waiting requests are dropped."
        self._waiting.clear()
        request.reply(notice)

    def _queue(self, request: Request, scripted: bool) -> None:
        if not request.text.strip():
            return
        if len(self._waiting) >= MOST_WAITING and not scripted:
            request.reply(f"{MOST_WAITING} requests are waiting already, so that one is dropped.")
            return
        self._waiting.append(request)
        if self.current and not scripted:
            request.reply(queued_notice(len(self._waiting)))


def queued_notice(place: int) -> str:
    return f"That is number {place} in the queue. Say stop to stop the robot."


def is_an_answer(text: str, question: OpenQuestion) -> bool:
    """Whether the words answer the question, and are not a protest at what the robot is doing."""
    if not text.strip() or has_stop_word(text) or is_pause(text):
        return False
    is_a_fitting_no = plain(text) in ("no", "nope") and question.answer_in(text) is not None
    return not is_cry(text) or is_a_fitting_no or _is_a_choice(text, question)


def _is_a_choice(text: str, question: OpenQuestion) -> bool:
    return plain(text) in map(plain, question.choices)
