"""The websocket service: despot-online-executor's protocol on /, and an episode for each client on /json."""

import asyncio
import contextlib
import ipaddress
import logging
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.pomdp.agent import Agent
from bt_stretch.pomdp.executor import Executor
from bt_stretch.pomdp.json_episode import JsonEpisode
from bt_stretch.pomdp.search import Cancellation

T = TypeVar("T")
LARGEST_MESSAGE = 16_384
MOST_JSON_CLIENTS = 64
LOCAL_DOMAINS = (".local", ".localdomain", ".lan", ".home", ".home.arpa", ".internal")  # which no web site can own
CONNECT_ATTEMPTS, RETRY_SECONDS = 5, 0.2

# We report each fault in one line of our own; the library would add a traceback.
_QUIET = logging.Logger("websockets", logging.CRITICAL)


@dataclass(frozen=True)
class Addresses:
    host: str
    port: int
    output: str | None  # None drops the outputs
    reply_seconds: float


def _as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Server:
    def __init__(
        self,
        executor: Executor,
        new_agent: Callable[[], Agent],
        addresses: Addresses,
        runs: int,
        tell: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self._executor, self._new_agent, self._addresses, self._runs_left = executor, new_agent, addresses, runs
        self._tell, self._warn = tell, warn
        self._turn, self._finished = asyncio.Lock(), asyncio.Event()
        self._cancellation = Cancellation()
        self._json_searches: set[Cancellation] = set()
        self._threads = ThreadPoolExecutor(MOST_JSON_CLIENTS + 1)

    async def run(self) -> None:
        """Until the last episode on / has ended."""
        host, port = self._addresses.host, self._addresses.port
        await self._turn.acquire()  # an input waits for the first action, but is not refused
        try:
            listener = await serve(
                self._handle,
                host,
                port,
                process_request=self._admit,
                max_size=LARGEST_MESSAGE,
                compression=None,
                ping_interval=None,  # the executor's peers do not answer while they work
                close_timeout=1,
                logger=_QUIET,
            )
        except (OSError, UnicodeError) as error:
            raise Unavailable(f"cannot listen on {host}:{port}: {error}") from None
        try:
            self._tell(f"listening on ws://{host}:{next(iter(listener.sockets)).getsockname()[1]}/ and /json")
            try:
                await self._begin()
            finally:
                self._turn.release()
            await self._finished.wait()
        finally:
            self._finished.set()
            for cancellation in (self._cancellation, *self._json_searches):
                cancellation.cancel()
            listener.close(code=CloseCode.NORMAL_CLOSURE)
            with contextlib.suppress(TimeoutError):  # a handler may be waiting for a silent peer
                await asyncio.wait_for(listener.wait_closed(), 2)
            self._threads.shutdown()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path not in ("/", "/json"):
            return connection.respond(HTTPStatus.NOT_FOUND, "the paths are / and /json\n")
        for origin in request.headers.get_all("Origin"):
            if not self._is_own_origin(origin, request, connection.local_address[1]):
                remedy = "a program should connect by IP address, or send no Origin"
                self._warn(f"refused a connection from the web page {origin[:80]}; {remedy}")
                return connection.respond(HTTPStatus.FORBIDDEN, "web pages of other origins may not connect\n")
        if request.path == "/json" and len(self._json_searches) >= MOST_JSON_CLIENTS:
            return connection.respond(
                HTTPStatus.SERVICE_UNAVAILABLE, f"there are already {MOST_JSON_CLIENTS} clients\n"
            )
        return None

    def _is_own_origin(self, origin: str, request: Request, port: int) -> bool:
        """Client libraries such as websocket-client give the address that they dialled as their origin."""
        try:
            parts = urlsplit(origin)
            host, origin_port = parts.hostname or "", parts.port
        except ValueError:
            return False
        address = _as_address(host)
        own_names = ("localhost", self._addresses.host.lower(), socket.gethostname().lower())
        is_ours = host in own_names or bool(address and address.is_loopback)
        was_dialled = [parts.netloc.lower()] == [named.lower() for named in request.headers.get_all("Host")]
        # A site can point its own public name at us, and its page then dials that name too.
        is_public_name = address is None and "." in host and not host.endswith(LOCAL_DOMAINS)
        return (is_ours and origin_port == port) or (was_dialled and (is_ours or not is_public_name))

    async def _handle(self, connection: ServerConnection) -> None:
        assert connection.request
        try:
            await (self._serve_json if connection.request.path == "/json" else self._serve_executor)(connection)
        except ConnectionClosed as closed:
            if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                self._warn(f"closed a connection that sent over {LARGEST_MESSAGE:,} bytes at once")
            elif not self._finished.is_set():
                self._warn("a client went away without closing its connection")

    async def _serve_json(self, connection: ServerConnection) -> None:
        cancellation = Cancellation()
        self._json_searches.add(cancellation)
        gone = asyncio.create_task(connection.wait_closed())
        gone.add_done_callback(lambda _: cancellation.cancel())
        try:
            episode = JsonEpisode(self._new_agent(), cancellation)
            await connection.send(await self._think(episode.answer, '{"reset": true}'))
            async for message in connection:
                await connection.send(await self._think(episode.answer, message))
        finally:
            self._json_searches.remove(cancellation)

    async def _serve_executor(self, connection: ServerConnection) -> None:
        async for message in connection:
            async with self._turn:
                if self._finished.is_set():
                    return
                try:
                    reply = await self._take(message if isinstance(message, str) else message.decode(errors="replace"))
                except BadInput as error:  # a wrong input, or an exception in a model in Python
                    self._warn(f"ignored an input: {error}")
                    reply = f"error: {error}"
                try:
                    await connection.send(reply)
                finally:  # the episode ends even if its client has gone
                    if self._executor.ended:
                        self._runs_left -= 1
                        await self._begin()

    async def _take(self, message: str) -> str:
        executor = self._executor
        signal, state = executor.parse(message)
        if state is not None:
            await self._output(executor.reward(state, signal))
        if signal is not None and not executor.ended:
            action, possible = await self._think(executor.decide, signal, self._cancellation)
            if not possible:
                self._warn(f"the model holds observation {signal} impossible here, so it was not weighed")
            await self._announce(action)
        return "None"

    async def _begin(self) -> None:
        if self._runs_left:
            await self._announce(await self._think(self._executor.begin, self._cancellation))
        else:
            self._finished.set()

    async def _announce(self, action: str) -> None:
        belief = self._executor.agent.likeliest(6)
        self._tell("belief " + ", ".join(f"{state} {chance:.3f}" for state, chance in belief.items()))
        await self._output(action)

    async def _think(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def _output(self, text: str) -> None:
        """On a connection of its own, and never twice: a peer that does not answer may still have acted."""
        url, patience = self._addresses.output, self._addresses.reply_seconds
        if self._finished.is_set():
            return
        self._tell(f"output {text}")
        if url is None or not (peer := await self._connect(url, text)):
            return
        try:
            await peer.send(text)
            await asyncio.wait_for(peer.recv(), patience)
        except TimeoutError:
            self._warn(f"{url} has not answered '{text}' in {patience:g} s; going on without sending it again")
        except ConnectionClosed:
            pass  # closing is an answer too
        finally:
            await peer.close()

    async def _connect(self, url: str, text: str) -> ClientConnection | None:
        patience = self._addresses.reply_seconds
        for attempts_left in reversed(range(CONNECT_ATTEMPTS)):
            try:
                return await connect(
                    url,
                    compression=None,
                    proxy=None,
                    ping_interval=None,
                    open_timeout=patience,
                    close_timeout=1,
                    logger=_QUIET,
                )
            except (OSError, WebSocketException) as error:
                if not attempts_left or isinstance(error, TimeoutError | WebSocketException):
                    self._warn(f"'{text}' was not delivered: cannot connect to {url}: {error}")
                    break
                await asyncio.sleep(RETRY_SECONDS)
        return None
