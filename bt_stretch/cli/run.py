"""bt-stretch run"""

import contextlib
import sys
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from bt_stretch.cli import common
from bt_stretch.errors import Unavailable
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.engine.events import Listener
    from bt_stretch.session import Report


def run(
    tree: common.Tree,
    settings: common.Settings = None,
    world: common.World = "apartment",
    seed: common.Seed = 0,
    person: common.Person = "attentive",
    speed: common.Speed = None,
    holding: common.Holding = None,
    perception: common.Perception = "labels",
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Run a tree. Ctrl-C stops the robot."""
    from bt_stretch.session import Options, Session, check, make_registry

    with common.stdout_kept_for(json):
        call = check(tree, make_registry(behaviours or []), common.arguments_from(settings))
        session = Session(call, Options(world, seed, person, speed, holding, perception))
        print(printable(f"Running in the simulator: world {world}, seed {seed}, person {person}."), flush=True)
        with _view(live=sys.stdout.isatty() and not json) as listener:
            report = session.run(listeners=[listener])
    if report.error and not isinstance(report.error, Unavailable):
        traceback.print_exception(report.error)
    if json:
        common.print_json({key: value for key, value in vars(report).items() if key != "error"})
    else:
        _print_ending(report)
    if isinstance(report.error, Unavailable):
        raise report.error
    raise typer.Exit({"success": 0, "failure": common.FAILED, "interrupted": common.INTERRUPTED}[report.status])


@contextlib.contextmanager
def _view(live: bool) -> Iterator["Listener"]:
    if not live:
        from bt_stretch.views.lines import Lines

        yield Lines(sys.stdout)
        return
    from rich.live import Live

    from bt_stretch.views.live import LiveTree

    tree = LiveTree()
    with Live(tree, refresh_per_second=8):
        yield tree


def _print_ending(report: "Report") -> None:
    cause = f": {report.message} ({report.reason}, at {report.where})" if report.status == "failure" else ""
    print(printable(f"{report.status.capitalize()} after {report.seconds:g} s{cause}"))
    if report.result is not None:
        print(printable(f"Result: {report.result!r}"))
    if verdict := report.sim:
        expected = {True: "as expected", False: "not as expected", None: "nothing was expected"}[verdict.expected]
        print(
            printable(
                f"The judge: {expected}. The robot holds {verdict.holding or 'nothing'} and the person holds "
                f"{', '.join(verdict.person_holds) or 'nothing'}. Drops {verdict.drops}, "
                f"collisions {verdict.collisions}, driven {verdict.metres:g} m."
            )
        )
