"""Any server that speaks OpenAI's chat completions."""

import base64
import functools
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, Field, ValidationError

from bt_stretch.engine.jobs import start_thread
from bt_stretch.errors import BadInput, Failed
from bt_stretch.language.models import Message, Model, ModelUnavailable, Reply
from bt_stretch.redaction import Redactor

SERVICES = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai/", "GOOGLE_API_KEY"),
}
OTHER_KEY = "BT_STRETCH_LLM_KEY"
RETRIES = 2  # by the library: after 408, 409, 429, 5xx and lost connections, honouring Retry-After
MOST_BYTES = 1_000_000


class _Said(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Said = _Said()
    finish_reason: str | None = None


class _Usage(BaseModel):
    total_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Endpoint(Model):
    """A service's key goes only to that service's own address, over TLS."""

    def __init__(self, kind: str, name: str, url: str | None, seconds: float) -> None:
        super().__init__()
        url = url or (os.environ.get("OPENAI_BASE_URL") if kind == "openai" else None) or SERVICES[kind][0]
        try:
            address = urlsplit(url)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise BadInput("--llm-url must be an address such as http://127.0.0.1:8080/v1")
        self._service = next((k for k, (home, _) in SERVICES.items() if urlsplit(home)[:2] == address[:2]), None)
        self._key_name = SERVICES[self._service][1] if self._service else OTHER_KEY
        self._key = key = os.environ.get(self._key_name, "").strip()
        if self._service and not key:
            raise ModelUnavailable(
                f"set {self._key_name} to use {self._service}, or name your own server with --llm-url"
            )
        if not (key.isascii() and key.isprintable()):
            raise BadInput(f"{self._key_name} holds a character that no key has")
        account: Any = (
            {} if self._service == "openai" else dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.omit)
        )
        self._connect = functools.partial(
            openai.OpenAI,
            base_url=url,
            api_key=key or "none",
            timeout=seconds,
            max_retries=RETRIES,
            default_headers=account,
        )
        self._name, self._seconds, self._place = name, seconds, address.netloc.rpartition("@")[2]
        self._takes_schema = True

    def complete(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> Reply:
        try:
            completion = _Completion.model_validate_json(self._reply_in_time(messages, schema, cancelled))
        except (TimeoutError, openai.APITimeoutError):
            raise self._trouble(f"gave no answer in {self._seconds:g} s; --llm-timeout allows more") from None
        except openai.APIStatusError as error:
            raise self._trouble(self._explain(error)) from None
        except ValidationError:
            raise self._trouble("sent no chat completion; does the address end in /v1?") from None
        except ModelUnavailable:
            raise
        except Exception as error:  # while the body is read, the HTTP library raises its own
            raise self._trouble(f"cannot be reached: {error.__cause__ or error}") from None
        choice = completion.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            cause = self._hidden(choice.message.refusal or "a content filter stopped it")
            raise Failed("refused", f"the model refused: {cause[:200]}")
        text = self._hidden(choice.message.content or "")
        guess = (len(text) + sum(len(message.text) for message in messages)) // 4  # so that a cap still binds
        return Reply(
            text, (completion.usage and completion.usage.total_tokens) or guess, choice.finish_reason == "length"
        )

    def _reply_in_time(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> bytes:
        """The library's timeout is for each read of each try, and a server that trickles never meets it."""
        future: Future[bytes] = Future()
        with self._connect() as client:  # once it is closed, no retry leaves the machine
            start_thread(lambda: self._post(client, messages, schema), future)
            deadline = time.monotonic() + self._seconds
            while not (wait([future], 0.05).done or cancelled.is_set() or time.monotonic() > deadline):
                pass
            return future.result(0)

    def _post(self, client: openai.OpenAI, messages: Sequence[Message], schema: dict[str, Any]) -> bytes:
        # Hosted models may spend their limit on thinking. OpenAI's also refuse a temperature and the older name.
        body: dict[str, Any] = {"max_tokens": 8192 if self._service else 1024, "temperature": 0}
        if self._service == "openai":
            body = {"max_completion_tokens": 8192}
        if self._takes_schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        body |= {"model": self._name, "messages": [_written(message) for message in messages]}
        content = b""
        try:
            with client.chat.completions.with_streaming_response.create(**body) as response:
                for chunk in response.iter_bytes():
                    if len(content := content + chunk) > MOST_BYTES:
                        raise self._trouble("sent a reply of over 1 MB")
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if not self._takes_schema or not any(word in str(error).lower() for word in ("schema", "response_format")):
                raise
            self._takes_schema = False  # the checker needs none
            return self._post(client, messages, schema)
        return content

    def _explain(self, error: openai.APIStatusError) -> str:
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        if error.status_code in (401, 403) or "API key" in str(said):  # Gemini answers a bad key with 400
            return f"refused the key ({error.status_code}); check {self._key_name}"  # its words may quote part of it
        advice = {404: f"has no model '{self._name}', or no such address", 429: "is over its rate or its quota"}
        return f"{advice.get(error.status_code, 'failed')} ({error.status_code}): {self._hidden(str(said))[:200]}"

    def _hidden(self, text: str) -> str:
        return Redactor({"key": self._key})(text)

    def _trouble(self, what: str) -> ModelUnavailable:
        return ModelUnavailable(self._hidden(f"the language model at {self._place} {what}"))


def _written(message: Message) -> dict[str, Any]:
    addresses = (f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in message.jpegs)
    images = [{"type": "image_url", "image_url": {"url": address}} for address in addresses]
    return {
        "role": message.role,
        "content": [*images, {"type": "text", "text": message.text}] if images else message.text,
    }
