"""Options that several commands share, and how they answer."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bt_stretch.errors import BadInput
from bt_stretch.views.text import as_json, printable

if TYPE_CHECKING:
    from bt_stretch.engine.source import Value

FAILED, BAD_INPUT, UNAVAILABLE, INTERRUPTED = 1, 2, 3, 130

Tree = Annotated[str, Argument(metavar="TREE", help="A tree file, or the name of a shipped tree or of one node.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter of the tree.")]
Behaviours = Annotated[
    list[Path] | None, Option("--behaviours", metavar="PATH", help="A Python file of behaviours, or a folder of them.")
]
World = Annotated[
    str,
    Option(
        metavar="NAME|FILE",
        help="apartment, random, restless, busy, furnished, a world file, a .sh3d home, or a ROS map's YAML.",
    ),
]
Assets = Annotated[
    Path | None,
    Option(metavar="DIR", help="More models: .sh3f libraries, or OBJ and GLB files. Also BT_STRETCH_ASSETS."),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same run.")]
Person = Annotated[
    str, Option(metavar="MANNER", help="attentive, slow, distracted, bumps, leaves, refuses, mixed, rough or none.")
]
RobotCondition = Annotated[
    str, Option(metavar="NAME", help="How far the simulated robot is from perfect: ideal, typical or worn.")
]
Start = Annotated[
    str | None,
    Option(metavar="X,Y,DEGREES", help="Put the simulated robot here, while it reports the world's usual start."),
]
Speed = Annotated[float | None, Option(metavar="X", help="Run at X times real time, and not as fast as possible.")]
Holding = Annotated[str | None, Option(metavar="NAME|none", help="What the gripper holds at the start.")]
Perception = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="labels (the simulator's default), models (a robot's: gpu if there is one, else cpu), cpu, gpu, none, "
        "or a perception file.",
    ),
]
Device = Annotated[str | None, Option(metavar="NAME", help="Where models run: cpu, cuda, cuda:1; by default a GPU.")]
Map = Annotated[Path | None, Option("--map", metavar="FILE", help="Loaded if it exists, and saved as the run goes.")]
RobotIp = Annotated[
    str | None, Option("--robot-ip", "--robot_ip", metavar="HOST", help="A robot that runs stretch_ai's bridge.")
]
RobotPort = Annotated[int, Option(min=1, max=65532, metavar="N", help="The first of its four ports.")]
Answer = Annotated[
    list[str] | None,
    Option("--answer", metavar="TEXT", help="Answer the robot's next question so. Repeat it for more."),
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers instead.")]
Rerun = Annotated[bool, Option("--rerun", help="Watch in the Rerun viewer.")]
SaveRerun = Annotated[Path | None, Option("--save-rerun", metavar="FILE.rrd", help="Save the Rerun view.")]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]


def arguments_from(settings: list[str] | None) -> dict[str, "Value"]:
    """A value is text as typed, unless it is a [list] or a {mapping}."""
    from bt_stretch.engine.arguments import escaped, literal
    from bt_stretch.engine.source import Scalar, Where, parse_yaml, plain

    arguments: dict[str, Value] = {}
    for setting in settings or []:
        name, equals, text = (part.strip() for part in setting.partition("="))
        where = Where(f"--set {name}")
        if not equals or name in arguments:
            raise BadInput(f"{where}: {'it is set twice' if equals else 'write NAME=VALUE'}")
        arguments[name] = Scalar(where, escaped(text), quoted=not text)
        if text[:1] + text[-1:] in ("[]", "{}"):
            arguments[name] = literal(plain(parse_yaml(text, str(where))), where)
    return arguments


def require_picture_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise BadInput(f"{path}: the name must end in .png or .jpg")


def tell(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)


def warn(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(json.loads(as_json(data))), flush=True)


def stdout_kept_for(json_output: bool) -> contextlib.AbstractContextManager[object]:
    """What a user's behaviour prints must not end up among the JSON."""
    return contextlib.redirect_stdout(sys.stderr) if json_output else contextlib.nullcontext()


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from None
    warn(f"wrote {path}")
