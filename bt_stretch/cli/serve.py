"""bt-stretch serve"""

import contextlib
import functools
import ipaddress
import secrets
import socket
import sys
import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from typer import Option

from bt_stretch.cli import common, running
from bt_stretch.cli.standing import KEPT_MEGABYTES, Token, log, serve_extra, standing, tidy_token
from bt_stretch.errors import BadInput
from bt_stretch.language.redaction import SHORTEST_SECRET
from bt_stretch.running.options import Options

if TYPE_CHECKING:
    from bt_stretch.service.service import Service

SHORTEST_ON_A_NETWORK = 16  # characters of a token
SIGNAL_POLL = 0.02  # seconds; a signal may land on another thread, and this one must wake to hear of it


@running.with_options
def serve(
    options: Options,
    sources: running.Sources,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 lets phones on the network in.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")] = 8440,
    token: Token = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another name that leads here, such as a proxy's.")
    ] = None,
    keep_mb: Annotated[int, Option(min=1, metavar="N", help="The most that past runs may take.")] = KEPT_MEGABYTES,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show each plan.")] = False,
    tree: Annotated[str, Option(metavar="FILE", help="Your own form of the tree `chat`.")] = "chat",
    settings: common.Settings = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Keep the robot ready, with a web page and an HTTP API. --record names the folder for past runs."""
    from bt_stretch.engine.runner import stop_on_signals

    with serve_extra():
        from bt_stretch.frontends.web.app import make_app
        from bt_stretch.frontends.web.server import listen, serving

    running.check_dry_run(dry_run, tree)
    is_made, out = token is None, sys.stdout
    token = _new_token() if token is None else tidy_token(token)
    with common.stdout_kept_for(json), contextlib.ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        _mind_the_network(listener, token)
        options = replace(options, dry_run=dry_run)
        service = stack.enter_context(standing(options, token, behaviours, tree, settings, keep_mb))
        ending = threading.Event()
        with stop_on_signals(ending), serving(make_app(service, token, [host, *(allow_host or [])]), listener):
            try:
                _listen_to(sources, service, options, stack)
                with contextlib.redirect_stdout(out):
                    _announce(listener, token if is_made else None, json)
                while not ending.wait(SIGNAL_POLL):
                    pass
            finally:
                service.close()  # the robot first


def _new_token() -> str:
    if not sys.stdout.isatty():
        raise BadInput("set BT_STRETCH_TOKEN, or give --token: a new token is shown only on a terminal, never in a log")
    return secrets.token_urlsafe(24)


def _mind_the_network(listener: socket.socket, token: str) -> None:
    if ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        if len(token) < SHORTEST_SECRET:
            log(f"warning: a token of under {SHORTEST_SECRET} characters is easy to guess, and is not hidden in text")
        return
    if len(token) < SHORTEST_ON_A_NETWORK:
        raise BadInput(f"on a network the token needs {SHORTEST_ON_A_NETWORK} characters at least")
    log("warning: this is plain HTTP, so whoever can listen to this network can read the token")


def _announce(listener: socket.socket, new_token: str | None, json: bool) -> None:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    elif ":" in host:  # IPv6
        host = f"[{host}]"
    # What follows the # never leaves the browser.
    link = f"http://{host}:{port}/" + (f"#token={quote(new_token)}" if new_token else "")
    if json:
        common.print_json({"url": link})
    else:
        common.tell(f"Open {link}", "Ctrl-C stops the robot, and ends the service.")


def _listen_to(sources: running.Sources, service: "Service", options: Options, stack: contextlib.ExitStack) -> None:
    """Discord, the microphone and spoken files, as `chat` has them."""
    from bt_stretch.cli.hearing import Ears, join_discord
    from bt_stretch.frontends import terminal
    from bt_stretch.frontends.desk import Desk
    from bt_stretch.frontends.inbox import Request
    from bt_stretch.views.lines import Lines

    desk, ears = Desk(service), Ears(sources, options.device)
    if sources.discord:
        service.subscribe(stack.enter_context(contextlib.closing(join_discord(desk, sources))))
    if ears.recorded or ears.has_microphone:  # whoever is to say yes must see the plan
        lines = Lines(sys.stdout, brief=True)
        service.subscribe(lambda time, event: lines(time, event) if desk.current and not desk.current.sender else None)
    for text in ears.recorded:
        desk.put(Request(text, None, log))
    if ears.has_microphone:
        terminal.read_lines(desk, common.tell, takes_requests=True, on_enter=functools.partial(ears.listen, desk))
