"""Asking a person, and waiting for their answer."""

import queue
import threading
import time
from functools import partial
from typing import Annotated

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, gives_one_of
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.language.answers import OpenQuestion
from bt_stretch.operations.basics import Spoken, say
from bt_stretch.robot.robot import LONGEST_SPEECH
from bt_stretch.telemetry.events import Noted

MOST_REPLIES = 4  # to one question
POLL = 0.05  # seconds between two looks for a stop
Choice = Annotated[str, Field(max_length=100, pattern=r"\S")]
_EXAMPLE = [
    {"ask_person": {"text": "The apple or the banana?", "choices": ["apple", "banana"], "into": "fruit"}},
    {"fetch": "$fruit"},
]


@gives_one_of("choices")
@behaviour(brings=(), llm={"examples": {"Ask me which fruit I want, and bring it": _EXAMPLE}})
def ask_person(
    ctx: Context,
    text: Spoken,
    choices: Annotated[list[Choice], Field(max_length=20)] | None = None,
    seconds: Annotated[float, Field(gt=0, le=3600, description="seconds")] = 30.0,
) -> Steps[str]:
    """Say a question, and wait for the answer, which is the result. With `choices` it is one of those, and other words
    are asked about again. It fails with `no_answer` once the time is up, or after four such replies."""
    dialogue, question = ctx.dialogue, OpenQuestion(text, choices or ())
    if dialogue.question:
        raise Failed("busy", "the robot is waiting for the answer to another question")
    dialogue.question, cancelled = question, threading.Event()  # now, since people answer before the last word
    try:
        yield from say(ctx, text)
        for _ in range(MOST_REPLIES):
            reply, waited = yield from _next_reply(ctx, question, seconds, cancelled)
            if reply is None:
                break
            ctx.events.emit(Noted("hears", reply))
            if answer := question.answer_in(reply):
                return answer
            seconds = max(seconds - waited, POLL)
            yield from say(ctx, f"Please answer {' or '.join(question.choices) or 'in words'}."[:LONGEST_SPEECH])
    finally:
        cancelled.set()
        dialogue.question = None
    raise Failed("no_answer", f"nobody answered “{text:.100}”")


def _next_reply(
    ctx: Context, question: OpenQuestion, seconds: float, cancelled: threading.Event
) -> Steps[tuple[str | None, float]]:
    """With the seconds that it took. A person types by the wall's clock, however fast the robot's runs."""
    if ctx.dialogue.answers:
        return ctx.dialogue.answers.popleft(), 0.0
    began, message = ctx.unpaused_now(), "waiting for an answer"
    reply, waited = yield from ctx.background(partial(_listen, ctx, question, seconds, cancelled), message=message)
    if reply is None:
        yield from ctx.sleep(max(began + seconds - ctx.unpaused_now(), 0.0), message)
    return reply, waited


def _listen(
    ctx: Context, question: OpenQuestion, seconds: float, cancelled: threading.Event
) -> tuple[str | None, float]:
    waited = 0.0
    while waited < seconds and not cancelled.is_set():
        began, may_come = time.monotonic(), ctx.dialogue.listen(question)
        try:
            return question.replies.get(timeout=POLL), waited
        except queue.Empty:
            if not may_come:
                break
        if not ctx.pauses.is_on:
            waited += time.monotonic() - began
    return None, waited
