"""bt-stretch replay"""

import contextlib
import datetime
import json as json_module
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bt_stretch.cli import common
from bt_stretch.running.options import Options
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.views.recording import Header

_STANDING = ("serve", "mcp")  # whose runs begin where the one before ended, and so cannot be repeated alone


def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What --record wrote.")],
    rerun: common.Rerun = False,
    save_rerun: common.SaveRerun = None,
    json: common.Json = False,
) -> None:
    """Tell what happened in a recorded run, and why."""
    from bt_stretch.views.recording import FILES, MAP, read_events, read_header
    from bt_stretch.views.rerun_process import check_rerun, open_view
    from bt_stretch.views.story import stories

    header = read_header(folder)
    views = [*([save_rerun] if save_rerun else []), *([None] if rerun else [])]
    for path in views:
        check_rerun(path)
    robot, asked = header.options.get("robot_ip"), []
    with common.stdout_kept_for(json):
        place = f"on the robot at {robot}" if robot else "in the simulator"
        print(printable(f"{Path(header.tree).stem}, {place}, {header.started}"))
    for story in stories(read_events(folder, with_pictures=False)):
        words = story.params.get("request", story.params.get("question")) if header.command != "run" else None
        asked += [str(words)] if words else []
        if json:
            common.print_json(story.report)
        else:
            print(*map(printable, ["", *([f"> {words}"] if words else []), *story.lines()]), sep="\n")
    if not json and not robot and header.command not in _STANDING:
        print(f"\nTo repeat it:\n  {printable(shlex.join(_command(folder, header, asked)))}")
        for file in _changed_plugins(header):
            print(printable(f"{file} has changed since, so it may end otherwise."))
        if (kept := header.options.get("map")) and not (folder / FILES / MAP).is_file():
            print(printable(f"The recording has no copy of {kept}, which the run changed, so it may end otherwise."))
    for path in views:
        with contextlib.closing(open_view(path)) as view:
            for time, event in read_events(folder, with_pictures=True):
                with contextlib.suppress(OSError):  # a picture that the crash cut short
                    view(time, event)
        if path:
            common.warn(f"wrote {path}")


def _command(folder: Path, header: "Header", asked: list[str]) -> Iterator[str]:
    from bt_stretch.running.bundle import OTHER_COPIES, SHIPPED, SHIPPED_COPIES
    from bt_stretch.views.recording import FILES, MAP

    def as_it_was(original: str) -> bool:
        copy = header.files[original]
        shipped = SHIPPED / copy.removeprefix(f"{SHIPPED_COPIES}/")
        now = shipped if shipped.is_file() else Path(original)
        return (
            now.is_file()
            and (folder / FILES / copy).is_file()
            and now.read_bytes() == (folder / FILES / copy).read_bytes()
        )

    def path_for(original: str, unchanged: bool) -> str:
        copy = header.files[original]
        if not unchanged:
            return str(folder / FILES / copy)
        return Path(original).stem if copy.startswith(SHIPPED_COPIES) else original

    yield from ("bt-stretch", header.command)
    if header.tree in header.files:
        trees = [name for name, copy in header.files.items() if not copy.startswith(OTHER_COPIES)]
        tree = path_for(header.tree, all(as_it_was(name) for name in trees))
        if header.command == "run":
            yield tree
        elif tree not in ("chat", "eqa"):  # the defaults
            yield from ("--tree", tree)
    elif header.command == "run" and header.tree != "Python":  # a single node
        yield header.tree
    yield from asked
    for name, value in header.params.items():
        if header.command == "run" or name not in ("request", "question"):
            yield from ("--set", f"{name}={_typed(value)}")
    for name, value in header.options.items():
        if name == "answer":
            yield from (part for text in value or () for part in ("--answer", text))
        elif name == "seed" or value != getattr(Options, name, value):
            if name == "map" and (folder / FILES / MAP).is_file():
                value = str(folder / FILES / MAP)
            elif isinstance(value, str) and (file := str(Path(value))) in header.files:
                value = path_for(file, as_it_was(file))
            yield f"--{name.replace('_', '-')}"
            if value is not True:
                yield _typed(value)
    if "robot_condition" not in header.options and header.options.get("robot_ip") is None:
        yield from ("--robot-condition", "ideal")  # it was recorded when the simulator had no other robot
    for path in header.behaviours:
        yield from ("--behaviours", path)


def _changed_plugins(header: "Header") -> Iterator[Path]:
    from bt_stretch.engine.registry import python_files_in

    with contextlib.suppress(OSError, ValueError):
        started = datetime.datetime.fromisoformat(header.started).timestamp() + 1  # which was rounded down
        for path in map(Path, header.behaviours):
            files = python_files_in(path) if path.is_dir() else [path]
            yield from (file for file in files if file.suffix.lower() == ".py" and file.stat().st_mtime > started)


def _typed(value: Any) -> str:
    return value if isinstance(value, str) else json_module.dumps(value)
