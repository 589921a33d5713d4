"""What the commands that run trees have in common."""

import functools
import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bt_stretch.cli import common
from bt_stretch.errors import Unavailable
from bt_stretch.options import Options
from bt_stretch.redaction import Redactor
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.session import Report, Session

EXIT_STATUS = {"success": 0, "failure": common.FAILED, "interrupted": common.INTERRUPTED}
_FLAGS = {
    "world": common.World,
    "seed": common.Seed,
    "person": common.Person,
    "speed": common.Speed,
    "holding": common.Holding,
    "perception": common.Perception,
    "device": common.Device,
    "map": common.Map,
    "robot_ip": common.RobotIp,
    "robot_port": common.RobotPort,
    "max_speed": Annotated[float, Option(metavar="M/S", help="The base's top speed.")],
    "max_turn": Annotated[float, Option(metavar="RAD/S", help="The base's top turning speed.")],
    "record": Annotated[Path | None, Option(metavar="DIR", help="Record into this new folder, for `replay`.")],
    "rerun": common.Rerun,
    "save_rerun": common.SaveRerun,
}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared flags, which reach it as its `options` parameter."""

    @functools.wraps(command)
    def invoke(**given: Any) -> None:
        options = Options(command=command.__name__, **{name: given.pop(name) for name in _FLAGS})
        command(options=options, **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    own = [p.replace(kind=keyword) for p in inspect.signature(command).parameters.values() if p.name != "options"]
    shared = [inspect.Parameter(n, keyword, default=getattr(Options, n), annotation=f) for n, f in _FLAGS.items()]
    vars(invoke)["__signature__"] = inspect.Signature([*own, *shared])
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return invoke


def announce(session: "Session", options: Options) -> None:
    place = f"in the simulator: world {options.world}, seed {options.seed}, person {options.person}"
    print(printable(f"Running {f'on the robot at {options.robot_ip}' if options.robot_ip else place}."), flush=True)
    if options.robot_ip and options.holding and (options.holding != "none") != session.ctx.robot.is_holding:
        common.warn(f"warning: --holding says {options.holding}, but the gripper measures otherwise")
    for what, path in (("Recording into", options.record), ("Saving the Rerun view as", options.save_rerun)):
        if path:
            print(printable(f"{what} {path}"), flush=True)


def raise_or_show_error(report: "Report") -> None:
    if isinstance(report.error, Unavailable):
        raise report.error
    if report.error:
        common.warn(*Redactor()("".join(traceback.format_exception(report.error))).splitlines())
