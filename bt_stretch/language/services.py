"""The services that `--llm` can name, and what each wants in a request."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bt_stretch.engine.schema import Schema
from bt_stretch.language import dialects
from bt_stretch.language.models import Message, without_system_role

MOST_TOKENS = 16_384  # of a reply; thinking counts too
_SYSTEM_ROLE = re.compile(r"system (role|message|prompt)|'system'|developer instruction|roles must alternate")


@dataclass(frozen=True)
class Manner:
    """How requests are written for one server."""

    settings: Mapping[str, int]
    dialect: Callable[[Schema], Schema] | None  # None sends no schema
    has_system_role: bool = True

    def body(self, model: str, messages: Sequence[Message], schema: Schema) -> dict[str, Any]:
        messages = messages if self.has_system_role else without_system_role(messages)
        body = {"model": model, "messages": [_written(message) for message in messages], **self.settings}
        if self.dialect:
            body["response_format"] = {"type": "json_schema", "json_schema": self.dialect(schema)}
        return body

    def after_refusal(self, complaint: str) -> "Manner | None":
        """Without what the server complains of, or else without the schema. None if nothing is left to give up."""
        complaint = complaint.lower()
        refused = next((name for name in self.settings if name in complaint), None)
        if refused is None and "tokens" in complaint:  # as when the limit and the prompt together exceed the context
            refused = next((name for name in self.settings if name.endswith("tokens")), None)
        if refused:
            settings = {name: value for name, value in self.settings.items() if name != refused}
            if refused == "max_tokens" and "max_completion_tokens" in complaint:
                settings["max_completion_tokens"] = MOST_TOKENS
            return replace(self, settings=settings)
        if self.has_system_role and _SYSTEM_ROLE.search(complaint):
            return replace(self, has_system_role=False)
        # Servers refuse schemas in all sorts of words, and the checker needs none.
        return replace(self, dialect=None) if self.dialect else None


@dataclass(frozen=True)
class Service:
    url: str
    key_names: tuple[str, ...]  # the first that is set counts
    manner: Manner


# Their reasoning models refuse a temperature, or do worse with a low one.
HOSTED = {
    "openai": Service(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        Manner({"max_completion_tokens": MOST_TOKENS}, dialects.for_openai),
    ),
    "gemini": Service(
        "https://generativelanguage.googleapis.com/v1beta/openai/",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        Manner({"max_tokens": MOST_TOKENS}, dialects.for_gemini),
    ),
}
OTHER = Service("", ("BT_STRETCH_LLM_KEY",), Manner({"max_tokens": MOST_TOKENS, "temperature": 0}, dialects.as_it_is))


def _written(message: Message) -> dict[str, Any]:
    addresses = (f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in message.jpegs)
    images = [{"type": "image_url", "image_url": {"url": address}} for address in addresses]
    return {
        "role": message.role,
        "content": [*images, {"type": "text", "text": message.text}] if images else message.text,
    }
