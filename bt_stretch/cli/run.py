"""bt-stretch run"""

import contextlib
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from bt_stretch.cli import common
from bt_stretch.errors import Unavailable
from bt_stretch.views.text import printable, verdict_in_words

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
    perception: common.Perception = None,
    device: common.Device = None,
    map_file: common.Map = None,
    robot_ip: common.RobotIp = None,
    robot_port: common.RobotPort = 4401,
    max_speed: Annotated[float, typer.Option(metavar="M/S", help="The base's top speed.")] = 0.2,
    max_turn: Annotated[float, typer.Option(metavar="RAD/S", help="The base's top turning speed.")] = 0.5,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Run a tree. Ctrl-C stops the robot."""
    from bt_stretch.robot.robot import SpeedLimits
    from bt_stretch.session import Options, Session, check, make_registry

    with common.stdout_kept_for(json):
        call = check(tree, make_registry(behaviours or []), common.arguments_from(settings))
        options = Options(world, seed, person, speed, holding, perception, device, map_file)
        limits = SpeedLimits(max_speed, max_turn)
        session = Session(call, replace(options, robot_ip=robot_ip, robot_port=robot_port, limits=limits))
        place = (
            f"on the robot at {robot_ip}"
            if robot_ip
            else f"in the simulator: world {world}, seed {seed}, person {person}"
        )
        print(printable(f"Running {place}."), flush=True)
        if robot_ip and holding and (holding != "none") != session.ctx.robot.is_holding:
            common.warn(f"warning: --holding says {holding}, but the gripper measures otherwise")
        with _view(live=sys.stdout.isatty() and not json) as listener:
            report = session.run(listeners=[listener])
    if report.error and not isinstance(report.error, Unavailable):
        traceback.print_exception(report.error)
    if json:
        common.print_json(
            {key: value for key, value in vars(report).items() if key != "error" and (key != "sim" or value)}
        )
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
    place = f", at {report.where}" if report.where else ""
    cause = f": {report.message} ({report.reason}{place})" if report.status == "failure" else ""
    print(printable(f"{report.status.capitalize()} after {report.seconds:g} s{cause}"))
    if report.result is not None:
        print(printable(f"Result: {report.result!r}"))
    if report.sim:
        print(printable(verdict_in_words(**vars(report.sim))))
