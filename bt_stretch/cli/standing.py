"""What `serve` and `mcp` have in common: a service, from the command line's options."""

import contextlib
import gc
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bt_stretch.cli import common
from bt_stretch.errors import BadInput, missing_extra
from bt_stretch.running.options import Options

if TYPE_CHECKING:
    from bt_stretch.service.service import Service

Token = Annotated[
    str | None,
    Option(metavar="TEXT", envvar="BT_STRETCH_TOKEN", help="What lets a client in. Other users can read a flag."),
]
KEPT_MEGABYTES = 1000
SWITCH_SECONDS = 0.0005  # after which a busy thread hands the interpreter over. Python's own 5 ms make ticks late
_TOKEN = re.compile(r"[!-~]+")  # what a header can carry


@contextlib.contextmanager
def serve_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise missing_extra(error.name, "serve") from None


def tidy_token(token: str) -> str:
    if not _TOKEN.fullmatch(token.strip()):
        raise BadInput("the token must be ASCII letters, digits and signs, with no spaces")
    return token.strip()


@contextlib.contextmanager
def standing(
    options: Options,
    token: str,
    behaviours: common.Behaviours,
    chat_tree: str = "chat",
    settings: common.Settings = None,
    megabytes: int = KEPT_MEGABYTES,
) -> Iterator["Service"]:
    """Leaving the block stops the robot, and waits until it is at rest."""
    from bt_stretch.service.archive import Archive
    from bt_stretch.service.checking import Checking
    from bt_stretch.service.served_trees import ServedTrees
    from bt_stretch.service.service import Service

    checking = Checking(ServedTrees(behaviours or [], log), chat_tree, common.arguments_from(settings))
    with contextlib.ExitStack() as stack:
        map_file, runs = options.map, options.record
        if map_file is None or runs is None:
            folder = stack.enter_context(_own_folder(options))
            map_file, runs = map_file or folder / "map.npz", runs or folder / "runs"
        speed = None if options.robot_ip else options.speed or 1.0
        options = replace(options, map=map_file, record=None, speed=speed)
        service = Service(options, checking, Archive(Path(runs), megabytes * 10**6, log), log, token)
        stack.callback(service.close)
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # a collection halts every thread, for 0.2 s if it has to walk all that was imported
        service.start()
        place = f"the robot at {options.robot_ip}" if options.robot_ip else f"the simulator, in {options.world}"
        log(f"Serving {place}.")
        log(f"The map is kept in {map_file}, and past runs in {runs}.")
        yield service


def log(text: str) -> None:
    with contextlib.suppress(OSError):  # a terminal that has gone must not end the service
        common.warn(*text.splitlines())


@contextlib.contextmanager
def _own_folder(options: Options) -> Iterator[Path]:
    """A robot's home lasts. A simulated one is made anew at each start, so nothing of it is kept unless asked."""
    import platformdirs

    if options.robot_ip is None:
        with tempfile.TemporaryDirectory(prefix="bt-stretch-") as temporary:
            yield Path(temporary)
        return
    folder = platformdirs.user_state_path("bt-stretch") / re.sub(
        r"[^\w.]", "-", f"{options.robot_ip}-{options.robot_port}"
    )
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}; name other places with --map and --record") from None
    yield folder
