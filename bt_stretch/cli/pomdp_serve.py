"""bt-stretch pomdp serve"""

import functools
import signal
from typing import Annotated

import typer

from bt_stretch.cli import common, solver
from bt_stretch.errors import BadInput


def serve(
    rest: Annotated[list[str] | None, typer.Argument(metavar="MODEL", help="By default the handover model.")] = None,
    model_option: solver.ModelOption = None,
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="Episodes to serve on / before exiting.")] = 1,
    terminal: Annotated[
        list[str] | None, typer.Option(metavar="STATE,...", help="Names or numbers of the states that end an episode.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="To listen on. There is no authentication.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="To listen on.")] = 7070,
    output_url: Annotated[
        str, typer.Option("--output-url", "--output", metavar="URL|none", help="Where actions and rewards go.")
    ] = "ws://localhost:8080/",
    reply_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long to wait for the peer there.")
    ] = 10.0,
    seconds: solver.Seconds = None,
    trials: solver.Trials = None,
    scenarios: solver.Scenarios = 500,
    depth: solver.Depth = 90,
    discount: solver.Discount = None,
    prune: solver.Prune = None,
    xi: solver.Xi = 0.95,
    lower: solver.Lower = "auto",
    upper: solver.Upper = "auto",
    seed: solver.Seed = 0,
    silence: Annotated[bool, typer.Option("--silence", help="Print only warnings.")] = False,
) -> None:
    """Serve a model over websockets, in place of despot-online-executor."""
    import asyncio

    from websockets.exceptions import InvalidURI
    from websockets.uri import parse_uri

    from bt_stretch.pomdp import Agent
    from bt_stretch.pomdp.executor import executor_for
    from bt_stretch.pomdp.server import Addresses, Server

    model = solver.load(solver.named_model(_model_among(rest or []), model_option, "handover"), discount)
    output = None if output_url == "none" else output_url
    try:
        if output is not None:
            parse_uri(output)
    except (InvalidURI, ValueError):
        raise BadInput(f"--output-url must look like ws://localhost:8080/, not '{output_url}'") from None
    if not 0 < reply_timeout < 1e9:
        raise BadInput("--reply-timeout must be over 0 seconds")
    new_agent = functools.partial(
        Agent,
        model,
        seconds=seconds,
        trials=trials,
        scenarios=scenarios,
        depth=depth,
        prune=prune,
        xi=xi,
        lower=solver.our_bound("-l", lower),
        upper=solver.our_bound("-u", upper),
        seed=seed,
        hide_observed=model.needs_hiding,
    )
    ends = [name for names in terminal or [] for name in names.replace(",", " ").split()]
    executor = executor_for(new_agent(), ends, seed)

    def tell(line: str) -> None:
        if not silence:
            common.tell(line)

    addresses = Addresses(host, port, output, reply_timeout)
    server = Server(executor, new_agent, addresses, runs, tell, lambda line: common.warn(f"warning: {line}"))

    async def until_stopped() -> None:
        serving = asyncio.create_task(server.run())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, serving.cancel)
        await serving

    try:
        asyncio.run(until_stopped())
    except asyncio.CancelledError:
        raise typer.Exit(common.INTERRUPTED) from None


def _model_among(words: list[str]) -> str | None:
    """Old launch lines hold flags that mean nothing here. Each is named, with its value, and left out."""
    words, names = list(words), []
    while words:
        word = words.pop(0)
        if not word.startswith("-"):
            names.append(word)
            continue
        has_value = "=" in word or (not word.startswith("--") and len(word) > 2)
        if not has_value and words and not words[0].startswith("-"):
            word += " " + words.pop(0)
        if word.upper().replace("=", " ") != "--SOLVER DESPOT":
            common.warn(f"warning: '{word}' has no effect here, and is ignored")
    if len(names) > 1:
        raise BadInput(f"name one model, not {' and '.join(names)}; list several terminal states with commas")
    return names[0] if names else None
