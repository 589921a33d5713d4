"""bt-stretch mcp"""

import contextlib
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from bt_stretch.cli import common, running
from bt_stretch.cli.standing import Token, serve_extra, standing, tidy_token
from bt_stretch.errors import BadInput
from bt_stretch.running.options import Options

PATIENCE = 30.0  # seconds, for each of the service's replies


@running.with_options
def mcp(
    options: Options,
    url: Annotated[str | None, Option("--url", metavar="URL", help="Use the robot of a running `serve`.")] = None,
    token: Token = None,
    behaviours: common.Behaviours = None,
) -> None:
    """Offer the robot's tasks to an agent, as MCP tools over standard input and output."""
    with serve_extra():
        import httpx2

        from bt_stretch.frontends.web.app import make_app

    if url is not None:
        _require_address(url, token, options, behaviours)
        _serve(tidy_token(token or ""), options.yes, lambda: None, has_page=True, base_url=url)
        return
    token = secrets.token_urlsafe()  # it never leaves this process
    with contextlib.ExitStack() as stack:
        with common.stdout_kept_for(True):
            service = stack.enter_context(standing(options, token, behaviours))
        transport = httpx2.ASGITransport(make_app(service, token))
        _serve(token, options.yes, stack.close, has_page=False, base_url="http://localhost", transport=transport)


def _require_address(url: str, token: str | None, options: Options, behaviours: common.Behaviours) -> None:
    if not url.startswith(("http://", "https://")) or "#" in url:
        raise BadInput("--url must be like http://127.0.0.1:8440, without the token")
    if token is None:
        raise BadInput("--url needs the service's token: set BT_STRETCH_TOKEN")
    if behaviours or replace(options, yes=False) != Options(command=options.command):
        raise BadInput("with --url the robot is the service's, so give its options to `serve`")


def _serve(token: str, says_yes: bool, on_signal: Callable[[], None], *, has_page: bool, **route: Any) -> None:
    import anyio
    import httpx2

    with serve_extra():
        from bt_stretch.frontends.mcp_server import McpServer

    async def serve() -> None:
        headers = {"Authorization": f"Bearer {token}"}
        # A proxy that the environment names must not be handed the token.
        async with httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False, **route) as http:
            await McpServer(http, says_yes=says_yes, has_page=has_page).serve(on_signal)

    anyio.run(serve)
