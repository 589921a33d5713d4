"""The `bt-stretch` command. Each command imports what it needs only when it runs, so that --help is quick."""

import os
import sys
from typing import Annotated

import typer

from bt_stretch.cli import (
    ask,
    chat,
    check,
    doctor,
    evaluate,
    listing,
    maps,
    mcp,
    pomdp,
    render,
    replay,
    run,
    see,
    serve,
    sim,
)
from bt_stretch.cli.common import BAD_INPUT, INTERRUPTED, UNAVAILABLE, warn
from bt_stretch.cli.standard_output import checked_output
from bt_stretch.errors import BadInput, Unavailable

app = typer.Typer(
    help="Behaviour trees for the Hello Robot Stretch.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(run.run)
app.command("check")(check.check)
app.command("render")(render.render)
app.command("list")(listing.list_nodes)
app.command("schema")(listing.schema)
app.command("eval")(evaluate.evaluate)
app.command("chat")(chat.chat)
app.command("ask")(ask.ask)
app.command("serve")(serve.serve)
app.command("mcp")(mcp.mcp)
app.command("see")(see.see)
app.command("replay")(replay.replay)
app.command("doctor")(doctor.doctor)
app.add_typer(maps.app, name="map")
app.add_typer(sim.app, name="sim")
app.add_typer(pomdp.app, name="pomdp")


def _show_version(wanted: bool) -> None:
    if wanted:
        import importlib.metadata

        print(f"bt-stretch {importlib.metadata.version('bt-stretch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle workers spin
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with checked_output():
            app()
    except BadInput as error:
        warn(*error.problems)
        sys.exit(BAD_INPUT)
    except Unavailable as error:
        warn(str(error))
        sys.exit(UNAVAILABLE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
