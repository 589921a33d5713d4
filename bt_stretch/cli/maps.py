"""bt-stretch map"""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bt_stretch.cli import common
from bt_stretch.errors import BadInput

if TYPE_CHECKING:
    from bt_stretch.memory.memory import Memory

app = typer.Typer(help="Look at a saved map, and name its rooms and places.", no_args_is_help=True)
_TAKES_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}
MapFile = Annotated[Path, Argument(metavar="FILE", help="A map, as `--map` saves it.")]


@app.command()
def show(
    file: MapFile,
    output: Annotated[Path | None, Option("-o", "--output", metavar="PICTURE", help="A .png or .jpg file.")] = None,
    json: common.Json = False,
) -> None:
    """Describe a map, and draw it."""
    from bt_stretch.views.map_picture import map_picture

    if output:
        common.require_picture_name(output)
    memory = _read(file)
    _report(memory, json, in_words=True)
    if output:
        with common.writing(output):
            map_picture(memory.survey(), memory.objects.things(), memory.places).save(output)


@app.command(context_settings=_TAKES_NEGATIVE_NUMBERS)
def name(
    file: MapFile,
    name: Annotated[str, Argument(metavar="NAME")],
    x: Annotated[float, Argument(metavar="X")],
    y: Annotated[float, Argument(metavar="Y")],
    degrees: Annotated[float | None, Argument(metavar="[DEGREES]", help="The way to face there.")] = None,
    room: Annotated[bool, Option("--room", help="Name the whole room that holds the point.")] = False,
    json: common.Json = False,
) -> None:
    """Name a place. With --room, or a name such as kitchen and no DEGREES, name the room."""
    from bt_stretch.memory.naming import name_point
    from bt_stretch.memory.places import Mark

    _require_numbers(x, y, degrees or 0.0)
    if room and degrees is not None:
        raise BadInput("a room has no heading; leave out DEGREES or --room")
    with _editing(file, json) as memory:
        name_point(memory, name, Mark(x, y, None if degrees is None else math.radians(degrees)), as_room=room)
        if memory.survey().at(x, y) is None:
            common.warn(f"warning: ({x:g}, {y:g}) is not on the map yet")


@app.command()
def rename(
    file: MapFile,
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    json: common.Json = False,
) -> None:
    """Rename a room, a place or a keep-out zone. The name lasts as the map grows."""
    from bt_stretch.memory import naming

    with _editing(file, json) as memory:
        naming.rename(memory, old, new)


@app.command()
def forget(file: MapFile, name: Annotated[str, Argument(metavar="NAME")], json: common.Json = False) -> None:
    """Remove a place or a keep-out zone, or let the robot name a room again."""
    from bt_stretch.memory import naming

    with _editing(file, json) as memory:
        naming.forget(memory, name)


@app.command("keep-out", context_settings=_TAKES_NEGATIVE_NUMBERS)
def keep_out(
    file: MapFile,
    name: Annotated[str, Argument(metavar="NAME")],
    x1: Annotated[float, Argument(metavar="X1")],
    y1: Annotated[float, Argument(metavar="Y1")],
    x2: Annotated[float, Argument(metavar="X2")],
    y2: Annotated[float, Argument(metavar="Y2")],
    json: common.Json = False,
) -> None:
    """Mark floor that the robot must never enter, by two opposite corners."""
    from bt_stretch.memory import naming

    _require_numbers(x1, y1, x2, y2)
    with _editing(file, json) as memory:
        naming.keep_out(memory, name, (x1, y1), (x2, y2))


@app.command("import")
def import_map(
    source: Annotated[Path, Argument(metavar="ROS.yaml", help="A map of ROS's map_server.")],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The new map.")],
    json: common.Json = False,
) -> None:
    """Make a map from a ROS map."""
    from bt_stretch.memory.map_file import save_map
    from bt_stretch.running.ros_maps import import_ros_map

    _require_new(output)
    memory = import_ros_map(source)
    with common.writing(output):
        save_map(memory, output)
    _report(memory, json)


@app.command("export")
def export_map(
    file: MapFile,
    output: Annotated[Path, Option("-o", "--output", metavar="ROS.yaml", help="Its .pgm picture goes beside it.")],
    json: common.Json = False,
) -> None:
    """Write a map for ROS's map_server. Keep-out zones go into a mask beside it, and names and things are left out."""
    from bt_stretch.running.ros_maps import export_ros_map, files_of_export

    if output.suffix.lower() not in (".yaml", ".yml"):
        raise BadInput(f"{output}: the name must end in .yaml")
    _require_new(*files_of_export(output))
    memory = _read(file)
    with common.writing(output):
        export_ros_map(memory, output)
    _report(memory, json)


def _read(file: Path) -> "Memory":
    from bt_stretch.memory.map_file import load_map
    from bt_stretch.memory.memory import Memory
    from bt_stretch.robot.kinematics import Pose

    if not file.exists():
        raise BadInput(f"{file}: no such map; `bt-stretch run explore --map FILE` makes one")
    memory = Memory(Pose())
    load_map(file, memory)
    return memory


@contextlib.contextmanager
def _editing(file: Path, json: bool) -> Iterator["Memory"]:
    """Not while a run has the map, whose next save would undo the change."""
    from bt_stretch.memory.map_file import save_map
    from bt_stretch.memory.safe_file import claimed

    with common.writing(file), contextlib.ExitStack() as claim:
        try:
            claim.enter_context(claimed(file))
        except BlockingIOError:
            raise BadInput(f"{file}: a run is using this map; let it end first") from None
        memory = _read(file)
        yield memory
        save_map(memory, file)
    _report(memory, json)


def _require_new(*paths: Path) -> None:
    """A map takes long to make, and the other kind does not hold all of it."""
    for path in paths:
        if path.exists():
            raise BadInput(f"{path}: it exists already; remove it, or choose another name")


def _require_numbers(*numbers: float) -> None:
    from bt_stretch.memory.places import FARTHEST

    if not all(abs(number) <= FARTHEST for number in numbers):
        raise BadInput(f"each number must be from {-FARTHEST:g} to {FARTHEST:g}")


def _report(memory: "Memory", json: bool, *, in_words: bool = False) -> None:
    from bt_stretch.views.map_text import describe_map, map_in_words

    if json:
        common.print_json(describe_map(memory))
    elif in_words:
        common.tell(*map_in_words(describe_map(memory)))
