"""Speaking, waiting and failing."""

from typing import Annotated, NoReturn

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.ports import Seconds
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.robot.robot import LONGEST_SPEECH

Spoken = Annotated[str, Field(max_length=LONGEST_SPEECH, description=f"up to {LONGEST_SPEECH:,} characters")]


@behaviour(brings=(), llm={"params": ["text"]})
def say(ctx: Context, text: Spoken, pause: Seconds = 0.0) -> Steps[None]:
    """Speak, once at rest. It lasts as long as the words take, plus `pause`."""
    if text.strip():
        with ctx.robot.say(text) as speech:
            while not speech.done:
                yield "speaking"
    yield from ctx.sleep(pause, "pausing")


@behaviour(brings=(), llm=True)
def wait(ctx: Context, seconds: Seconds) -> Steps[None]:
    """Let time pass."""
    return ctx.sleep(seconds)


@behaviour
def succeed(ctx: Context) -> None:
    """Do nothing, and succeed. As the last branch of a `fallback`, it makes the others optional."""


@behaviour(llm=True)
def fail(ctx: Context, reason: str = "failed", message: str = "") -> NoReturn:
    """Fail, with a short reason for trees and a message for people."""
    raise Failed(reason, message)
