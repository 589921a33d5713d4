"""The interface of language models."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from bt_stretch.errors import Failed, Unavailable

DEFAULTS = {"openai": "gpt-6.2-sol", "gemini": "gemini-flash-latest", "local": "Qwen/Qwen2.5-3B-Instruct"}


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str
    jpegs: tuple[bytes, ...] = ()


def without_system_role(messages: Sequence[Message]) -> list[Message]:
    """For a model that knows only users and assistants: the instructions open the first message."""
    match messages:
        case [Message("system", instructions), first, *rest]:
            return [replace(first, text=f"{instructions}\n\n{first.text}"), *rest]
    return list(messages)


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int  # of the prompt and the reply
    cut_short: bool = False


class ModelUnavailable(Unavailable):
    """The robot is unaffected, so a conversation can go on."""


class Model(ABC):
    """Counts what it costs, and refuses a call once a cap is reached."""

    def __init__(self) -> None:
        self.calls = self.tokens = 0
        self.max_calls: int | None = None
        self.max_tokens: int | None = None

    def ask(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> Reply:
        """Slow. Raises `Failed` or `ModelUnavailable`."""
        for what, spent, cap in (("calls", self.calls, self.max_calls), ("tokens", self.tokens, self.max_tokens)):
            if cap is not None and spent >= cap:
                raise Failed("over_budget", f"the cap of {cap} {what} for the language model is reached")
        self.calls += 1
        reply = self.complete(messages, schema, cancelled)
        self.tokens += reply.tokens
        return reply

    @abstractmethod
    def complete(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> Reply: ...
