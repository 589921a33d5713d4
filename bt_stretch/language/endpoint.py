"""Any server that speaks OpenAI's chat completions."""

import difflib
import functools
import os
import re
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
from bt_stretch.language.redaction import Redactor
from bt_stretch.language.services import HOSTED, OTHER

RETRIES = 2  # by the library: after 408, 409, 429, 5xx and lost connections, honouring Retry-After
MOST_BYTES = 1_000_000
LONGEST_QUOTE = 400  # characters of a server's own words
MOST_LISTED, LISTING_SECONDS = 30, 5.0  # of a server's models
SHORTEST_CUT = 1024  # tokens. Ollama keeps at least half of a context of 2,048; a lower count is not a real one
CHARACTERS_A_TOKEN = 4  # roughly
_PIECE = re.compile(r"[^\r\n\w]?[^\W\d]+(?:'\w+)?|\d{1,3}| ?[^\s\w]+")  # tokenizers split text at least this finely
_FILTERS = ("content_filter", "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")  # Gemini has its own
_MASKED_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*")
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|unexpected) model|not a valid model|model\b.{0,100}(not found|does not exist)",
    re.IGNORECASE,
)


class _Part(BaseModel):
    text: str = ""  # a part that holds thinking has none


class _Said(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class _Choice(BaseModel):
    message: _Said | None = None
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(default_factory=list)
    usage: _Usage | None = None
    error: Any = None  # some proxies send one with status 200


class Endpoint(Model):
    """A service's key goes only to that service's own address, over TLS."""

    def __init__(self, kind: str, name: str, url: str | None, seconds: float) -> None:
        super().__init__()
        url = url or (os.environ.get("OPENAI_BASE_URL") if kind == "openai" else None) or HOSTED[kind].url
        try:
            address = urlsplit(url)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise BadInput("--llm-url must be an address such as http://127.0.0.1:8080/v1")
        host = next((host for host, service in HOSTED.items() if urlsplit(service.url)[:2] == address[:2]), None)
        service = HOSTED[host] if host else OTHER
        keys = {name: os.environ.get(name, "").strip() for name in service.key_names}
        self._key_name = next((name for name, key in keys.items() if key), service.key_names[0])
        self._key = key = keys[self._key_name]
        if host and not key:
            raise ModelUnavailable(f"set {' or '.join(keys)} to use {host}, or name your own server with --llm-url")
        if not (key.isascii() and key.isprintable()):
            raise BadInput(f"{self._key_name} holds a character that no key has")
        account: Any = {} if host == "openai" else dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.omit)
        self._connect = functools.partial(
            openai.OpenAI,
            base_url=url,
            api_key=key or "none",
            timeout=seconds,
            max_retries=RETRIES,
            default_headers=account,
        )
        self._name, self._seconds, self._place = name, seconds, address.netloc.rpartition("@")[2]
        is_behind_proxy = kind == "gemini" and not host
        self._manner = HOSTED["gemini"].manner if is_behind_proxy else service.manner

    def complete(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> Reply:
        try:
            completion = _Completion.model_validate_json(self._reply_in_time(messages, schema, cancelled))
        except (TimeoutError, openai.APITimeoutError):
            raise self._trouble(f"gave no answer in {self._seconds:g} s; --llm-timeout allows more") from None
        except ValidationError:
            completion = _Completion()
        except ModelUnavailable:
            raise
        except Exception as error:  # while the body is read, the HTTP library raises its own
            raise self._trouble(f"cannot be reached: {error.__cause__ or error}") from None
        return self._read(completion, messages)

    def _read(self, completion: _Completion, messages: Sequence[Message]) -> Reply:
        if completion.error:
            raise self._trouble(f"failed: {self._quote(completion.error)}")
        if not completion.choices:
            raise self._trouble("sent no chat completion; does the address end in /v1?")
        choice, usage = completion.choices[0], completion.usage or _Usage()
        said, ending = choice.message or _Said(), choice.finish_reason or ""
        if said.refusal or ending.startswith(_FILTERS):
            raise Failed("refused", f"the model refused: {self._quote(said.refusal or ending)}")
        if SHORTEST_CUT <= (usage.prompt_tokens or 0) < (fewest := _fewest_tokens(messages)):
            raise self._trouble(
                f"cut the prompt to fit its context: it read {usage.prompt_tokens:,} tokens of at least {fewest:,}. "
                "Give it a longer context; for Ollama, start the server with OLLAMA_CONTEXT_LENGTH=16384"
            )
        characters = len(said.text) + sum(len(message.text) for message in messages)
        tokens = usage.total_tokens or characters // CHARACTERS_A_TOKEN  # a guess, so that a cap still binds
        return Reply(self._hidden(said.text), tokens, cut_short=ending == "length")

    def _reply_in_time(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> bytes:
        """The library's timeout is for each read of each try, and a server that trickles never meets it."""
        future: Future[bytes] = Future()
        with self._connect() as client:  # once it is closed, no retry leaves the machine
            start_thread(lambda: self._negotiate(client, messages, schema), future)
            deadline = time.monotonic() + self._seconds
            while not (wait([future], 0.05).done or cancelled.is_set() or time.monotonic() > deadline):
                pass
            return future.result(0)

    def _negotiate(self, client: openai.OpenAI, messages: Sequence[Message], schema: dict[str, Any]) -> bytes:
        """Ask more plainly after each refusal, and keep to the manner that works."""
        manner = self._manner
        while True:
            try:
                content = self._post(client, manner.body(self._name, messages, schema))
            except openai.APIStatusError as error:
                plainer = manner.after_refusal(_own_words(error.body)) if _blames_the_request(error) else None
                if plainer is None:
                    raise self._trouble(self._explain(error, client)) from None
                manner = plainer
            else:
                self._manner = manner
                return content

    def _post(self, client: openai.OpenAI, body: dict[str, Any]) -> bytes:
        content = b""
        with client.chat.completions.with_streaming_response.create(**body) as response:
            for chunk in response.iter_bytes():
                if len(content := content + chunk) > MOST_BYTES:
                    raise self._trouble("sent a reply of over 1 MB")
        return content

    def _explain(self, error: openai.APIStatusError, client: openai.OpenAI) -> str:
        status, said = error.status_code, self._quote(error.body)
        if _blames_the_key(error):
            return f"refused the key ({status}); check {self._key_name}: {said}"
        if _blames_the_model(error):
            if offered := self._models_offered(client):
                return f"has no model '{self._name}' ({status}): {said.rstrip('.')}. It offers {offered}"
            return f"has no model '{self._name}', or no such address ({status}): {said}"
        what = {403: "refused the request", 429: "is over its rate or its quota"}.get(status, "failed")
        return f"{what} ({status}): {said}"

    def _models_offered(self, client: openai.OpenAI) -> str:
        """Those most like the name come first. Empty if the server does not say."""
        try:
            page = client.with_options(max_retries=0, timeout=LISTING_SECONDS).models.list()
            names = [model.id.removeprefix("models/") for model in page.data]
        except (openai.OpenAIError, ValueError, AttributeError, TypeError):  # the library does not check the reply
            return ""
        listed = ", ".join(difflib.get_close_matches(self._name, names, MOST_LISTED, cutoff=0))
        return f"{listed} and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else listed

    def _quote(self, body: object) -> str:
        words = _MASKED_KEY.sub("[hidden]", self._hidden(_own_words(body)))
        return " ".join(words.split())[:LONGEST_QUOTE]

    def _hidden(self, text: str) -> str:
        return Redactor({"key": self._key})(text)

    def _trouble(self, what: str) -> ModelUnavailable:
        return ModelUnavailable(self._hidden(f"the language model at {self._place} {what}"))


def _own_words(body: object) -> str:
    """The message in the body of an error. Gemini wraps that in a list."""
    match body:
        case [inner, *_] | {"error": inner} | {"message": inner} | {"detail": str(inner)}:
            return _own_words(inner)
    return str(body or "it gave no reason")[: 10 * LONGEST_QUOTE]


def _blames_the_key(error: openai.APIStatusError) -> bool:
    return error.status_code == 401 or (error.status_code == 400 and "API key" in str(error.body))  # as Gemini does


def _blames_the_model(error: openai.APIStatusError) -> bool:
    return error.status_code == 404 or (error.status_code < 500 and bool(_UNKNOWN_MODEL.search(str(error.body))))


def _blames_the_request(error: openai.APIStatusError) -> bool:
    if error.status_code == 500:  # which is how llama.cpp and Ollama report what they cannot compile
        return bool(re.search("schema|grammar|system role", str(error.body), re.IGNORECASE))
    return error.status_code in (400, 402, 413, 422) and not (_blames_the_key(error) or _blames_the_model(error))


def _fewest_tokens(messages: Sequence[Message]) -> int:
    """What a server must count if it has read all of the text, even a proxy that only estimates."""
    pieces = sum(len(_PIECE.findall(message.text)) for message in messages)
    return min(pieces, sum(len(message.text) // CHARACTERS_A_TOKEN for message in messages))
