"""Who gets in, how much they may send, and how often. It stands before every route."""

import asyncio
import hmac
import ipaddress
import socket
import time
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

NEVER_LIMITED = ("/api/stop", "/api/pause")
MOST_BYTES = 100_000
BODY_SECONDS = 10.0
ALLOWANCE_A_SECOND, MOST_ALLOWANCE = 200.0, 600.0  # for each address
COST_OF_READING, COST_OF_WRITING = 1.0, 10.0
MOST_ADDRESSES = 1000
REFUSAL_SECONDS = 0.25  # before a refusal is sent, so that a flood slows to a trickle
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


@dataclass
class _Allowance:
    left: float
    at: float

    def pays(self, cost: float) -> bool:
        now = time.monotonic()
        self.left, self.at = min(self.left + (now - self.at) * ALLOWANCE_A_SECOND, MOST_ALLOWANCE), now
        if self.left < cost:
            return False
        self.left -= cost
        return True


class Guard:
    def __init__(self, app: ASGIApp, token: str, open_paths: Collection[str], host_names: Collection[str]) -> None:
        """`open_paths` need no token. `host_names` are this machine's, beside those that it knows itself."""
        self._app, self._token, self._open_paths = app, token.encode(), open_paths
        own = socket.gethostname()
        self._host_names = {name.lower() for name in ("localhost", own, f"{own}.local", *host_names)}
        self._allowances: dict[str, _Allowance] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            receive = await self._admit(scope, receive)
        except Refusal as refusal:
            await asyncio.sleep(REFUSAL_SECONDS)
            response = JSONResponse({"errors": [refusal.message]}, refusal.status, _ADVICE.get(refusal.status))
            await response(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        headers = Headers(scope=scope)
        self._require_own_site(headers)
        is_open = scope["path"] in self._open_paths
        if not is_open:
            self._require_token(headers)
        if scope["path"] in NEVER_LIMITED:
            return receive
        cost = COST_OF_READING if scope["method"] == "GET" else COST_OF_WRITING
        address = (scope.get("client") or ("",))[0]
        if not self._allowance_of("anyone" if is_open else address).pays(cost):  # strangers cannot spend the owner's
            raise Refusal(429, "too many requests; try again in a second")
        return await _with_whole_body(receive)

    def _require_own_site(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):  # another site's name, which has been pointed at this machine
            raise Refusal(403, "this service does not answer to that name; --allow-host adds one")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise Refusal(403, "the pages of other sites are refused")

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._host_names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def _require_token(self, headers: Headers) -> None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode("latin-1"), self._token):
            raise Refusal(401, "give the service's token, as `Authorization: Bearer TOKEN`")

    def _allowance_of(self, address: str) -> _Allowance:
        if len(self._allowances) > MOST_ADDRESSES:
            self._allowances.clear()
        return self._allowances.setdefault(address, _Allowance(MOST_ALLOWANCE, time.monotonic()))


async def _with_whole_body(receive: Receive) -> Receive:
    body, has_more = bytearray(), True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while has_more:
                message = await receive()
                if message["type"] != "http.request":
                    raise Refusal(400, "the request was cut off")
                body += message.get("body", b"")
                has_more = message.get("more_body", False)
                if len(body) > MOST_BYTES:
                    raise Refusal(413, f"a request may have {MOST_BYTES:,} bytes at most")
    except TimeoutError:
        raise Refusal(408, f"the request did not arrive within {BODY_SECONDS:g} s") from None
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again
