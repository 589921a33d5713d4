"""People's words to the service, from the page, Discord or a microphone. "Stop" and "pause" are never queued."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.frontends.inbox import AT_REST, GOING_ON, PAUSED, STOPPING, Request, is_an_answer, queued_notice
from bt_stretch.frontends.stopping import is_go_on, is_pause, means_stop, yes_or_no
from bt_stretch.service.orders import Conflict, Order
from bt_stretch.service.run_queue import QueueFull
from bt_stretch.service.service import Service


class Desk:
    def __init__(self, service: Service) -> None:
        self._service, self._orders = service, service.orders
        self._clerk = ThreadPoolExecutor(1)  # checks are slow, and whoever called must be free to hear a stop

    @property
    def current(self) -> Order | None:
        return self._orders.current

    def obey(self, text: str) -> str | None:
        """If the words are a stop, a pause or "go on", act on them, and return what to reply."""
        orders = self._orders
        if is_pause(text):
            orders.pause()
            return PAUSED if orders.pause_signal.is_set() else AT_REST
        if orders.pause_signal.is_set() and is_go_on(text):
            orders.resume()
            return GOING_ON
        was_busy = orders.is_busy
        if means_stop(text, is_busy=was_busy):
            orders.stop()
            return STOPPING if was_busy else AT_REST
        return None

    def answer(self, run: str, text: str, number: int | None = None) -> None:
        """Words of protest are obeyed, and are no answer."""
        question = self._service.question_of(self.current)
        if not (question and is_an_answer(text, question)) and self.obey(text):
            return
        is_to_a_plan = self.current is not None and question is self.current.approval
        self._service.answer(run, "yes" if is_to_a_plan and yes_or_no(text) else text, number)

    def put(self, request: Request, *, scripted: bool = False, takes_requests: bool = True) -> None:
        """A line of talk, which may be an answer from whoever was asked, a stop, or a request."""
        stops, order = self._orders.stops, self.current
        with _replying_with_refusals(request):
            if order and self._is_answer_to(order, request):
                self.answer(order.id, request.text)
            elif notice := self.obey(request.text):
                request.reply(notice)
            elif takes_requests and request.text.strip():
                self._clerk.submit(self._queue, request, stops)

    def end_of_typing(self, *, close: bool) -> None:
        """The service goes on without that source."""

    def close(self) -> None:
        """Discord has gone. The service goes on without it."""
        self._service.log("warning: the link to Discord has ended; start the service again to restore it")

    def _is_answer_to(self, order: Order, request: Request) -> bool:
        question = self._service.question_of(order)
        if question is None or order.sender != request.sender or is_go_on(request.text):
            return False
        return question is not order.approval or yes_or_no(request.text) is not None

    def _queue(self, request: Request, stops_when_sent: int) -> None:
        with _replying_with_refusals(request):
            order = self._service.checking.request(request.text)
            order.sender, order.reply = request.sender, request.reply
            was_busy = self._orders.is_busy
            self._service.submit(order, stops_when_sent)
            if was_busy:
                request.reply(queued_notice(len(self._orders.waiting)))


@contextmanager
def _replying_with_refusals(request: Request) -> Iterator[None]:
    try:
        yield
    except (BadInput, Conflict, QueueFull, Unavailable) as refusal:
        request.reply(str(refusal))
