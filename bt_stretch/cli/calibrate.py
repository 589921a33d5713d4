"""bt-stretch doctor --calibrate"""

import contextlib
from pathlib import Path

import typer

from bt_stretch.cli import common
from bt_stretch.engine.clock import RealClock
from bt_stretch.engine.loader import build, check_text
from bt_stretch.errors import Unavailable
from bt_stretch.operations import calibrating
from bt_stretch.perception.interfaces import Perception
from bt_stretch.robot.calibration import save_calibration
from bt_stretch.robot.remote import RemoteLink
from bt_stretch.running.options import Options
from bt_stretch.running.stretch import Stretch
from bt_stretch.running.wiring import Wiring, make_context
from bt_stretch.running.words import make_registry

TREE = "{do: [calibrate: {into: measured}], returns: $measured}"
QUESTION = "The gripper will open and shut, and the head will swing. Is the gripper empty, and clear of everything?"


def calibrate(host: str, port: int, ask: bool) -> tuple[str, str]:
    """The status and the detail of the finding."""
    if ask and not _confirmed():
        return "fail", "not confirmed, so nothing has moved; answer y, or pass --yes"
    tree = build(check_text(TREE, Path("calibration"), make_registry([calibrating.calibrate]), {}))
    try:
        with contextlib.closing(RemoteLink(host, port)) as link:
            link.wait_for_streams()
            link.ping()
            path = link.calibration_path
            ctx = make_context(RealClock(), link, Perception(), Options())
            report = Stretch(Options(), wiring=Wiring(ctx)).run(tree)
        if report.status == "interrupted":
            raise typer.Exit(common.INTERRUPTED)
        if report.status != "success":
            return "fail", report.message
        save_calibration(path, report.result)
    except Unavailable as error:
        return "fail", str(error)
    return "ok", f"saved in {path}"


def _confirmed() -> bool:
    try:
        return typer.confirm(QUESTION, err=True)
    except typer.Abort:  # the end of the input, or Ctrl-C
        return False
