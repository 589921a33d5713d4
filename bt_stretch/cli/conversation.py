"""The loop that `chat` and `ask` share: one run of a tree for each request, on one robot and one memory."""

import contextlib
import functools
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TextIO

from bt_stretch.cli import common, running
from bt_stretch.cli.hearing import Ears, join_discord
from bt_stretch.engine.arguments import literal
from bt_stretch.engine.events import Event
from bt_stretch.engine.loader import build
from bt_stretch.engine.syntax import Call
from bt_stretch.engine.usage import words_used
from bt_stretch.errors import BadInput
from bt_stretch.frontends import terminal
from bt_stretch.frontends.inbox import Inbox, Request
from bt_stretch.language.dialogue import LONGEST_REQUEST
from bt_stretch.language.models import ModelUnavailable
from bt_stretch.running.options import Options
from bt_stretch.running.report import Report
from bt_stretch.running.single_run import SingleRun
from bt_stretch.views.lines import Lines

Summarise = Callable[[str, Report, list[Event]], dict[str, Any]]


@dataclass(frozen=True)
class Conversation:
    call: Call
    parameter: str  # of the tree, for the words
    kept: tuple[type[Event], ...]  # the events that `summarise` needs
    summarise: Summarise
    in_words: Callable[[Mapping[str, Any]], Iterator[str]]

    def hold(self, options: Options, sources: running.Sources, texts: list[str], json: bool) -> int:
        """Return the exit status: the worst of any request's."""
        for text in texts:
            _check(text)
        out = sys.stdout
        with common.stdout_kept_for(json), contextlib.ExitStack() as stack:
            ears = Ears(sources, options.device)
            given = [*texts, *ears.recorded]
            single_run = stack.enter_context(contextlib.closing(SingleRun(self._call_for("…"), options)))
            running.announce(single_run, options)
            inbox = Inbox(asks_first=single_run.ctx.dialogue.approve is not None and "plan" in words_used(self.call))
            for text in given:
                inbox.add(text)
            bot = stack.enter_context(contextlib.closing(join_discord(inbox, sources))) if sources.discord else None
            for listener in (Lines(sys.stdout, brief=True), *([bot] if bot else [])):
                single_run.ctx.events.subscribe(listener)
            interactive = not (given or bot) or ears.has_microphone
            on_enter = functools.partial(ears.listen, inbox) if ears.has_microphone else None
            running.hear_through(single_run, inbox)
            terminal.read_lines(inbox, common.tell, takes_requests=interactive, on_enter=on_enter)
            if not interactive and not bot:
                inbox.close()
            hint = "Press Enter and speak, or type" if ears.has_microphone else f"Type a {self.parameter}"
            prompt = f"{hint}; stop halts the robot, and Ctrl-D ends." if interactive and terminal.is_typed() else ""
            status = self._serve(single_run, inbox, prompt, out if json else None)
            if bot and bot.lost:
                raise bot.lost
            return status

    def _call_for(self, text: str) -> Call:
        return replace(self.call, arguments={**self.call.arguments, self.parameter: literal(text, self.call.where)})

    def _serve(self, single_run: SingleRun, inbox: Inbox, prompt: str, json_out: TextIO | None) -> int:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        events, status = list[Event](), 0
        single_run.ctx.events.subscribe(
            lambda time, event: events.append(event) if isinstance(event, self.kept) else None
        )
        while not single_run.ctx.dialogue.has_quit:
            if prompt and inbox.is_empty:
                common.tell(prompt)
            try:
                request, stop = _next(inbox)
            except EOFError:
                break
            events.clear()
            try:
                report = self._answer(single_run, request, stop, inbox.pause)
            except BadInput as error:
                report = Report("failure", "bad_value", str(error), "", 0.0, [])
            summary = self.summarise(request.text, report, events)
            if json_out:
                with contextlib.redirect_stdout(json_out):
                    common.print_json(summary)
            common.tell(*self.in_words(summary))
            if request.sender:
                request.reply(next(self.in_words(summary)))
            if stop.is_set() and not inbox.was_stopped:  # by a signal, perhaps as the run was ending anyway
                return common.INTERRUPTED
            if isinstance(report.error, ModelUnavailable):
                common.warn(str(report.error))
                status = common.UNAVAILABLE
            else:
                running.raise_or_show_error(report)
                if report.status != "success":
                    status = max(status, common.FAILED)
        return status

    def _answer(self, single_run: SingleRun, request: Request, stop: threading.Event, pause: threading.Event) -> Report:
        common.tell(f"> {request.text[:LONGEST_REQUEST]}")
        _check(request.text)
        return single_run.stretch.perform(build(self._call_for(request.text)), stop, pause)


def _next(inbox: Inbox) -> tuple[Request, threading.Event]:
    while (taken := inbox.take(0.2)) is None:  # in short waits, since a signal may land on another thread
        pass
    return taken


def _check(text: str) -> None:
    if not text.strip():
        raise BadInput("that is empty; give some words, or no argument at all to be asked")
    if len(text) > LONGEST_REQUEST:
        raise BadInput(f"the limit is {LONGEST_REQUEST:,} characters, and that has {len(text):,}")
