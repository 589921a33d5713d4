"""bt-stretch doctor"""

import importlib.metadata
import platform
import shutil
from collections.abc import Iterator
from typing import Annotated

import typer

from bt_stretch.cli import common
from bt_stretch.errors import BadInput, install_command

_PACKAGES = ("bt-stretch", "py_trees", "numpy", "scipy", "mujoco-core", "pyzmq", "pillow", "websockets", "openai")
_EXTRAS = {
    "torch": "models",
    "transformers": "models",
    "open_clip_torch": "clip",
    "rerun-sdk": "rerun",
    "sounddevice": "voice",
    "discord.py": "discord",
    "distributed": "cluster",
    "trimesh": "homes",
}


def doctor(
    robot_ip: common.RobotIp = None,
    robot_port: common.RobotPort = 4401,
    json: common.Json = False,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Then measure this robot's gripper and head, which moves them.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Calibrate without asking first.")] = False,
) -> None:
    """Say what is installed, and whether a robot is ready. Without --calibrate it moves nothing."""
    from bt_stretch.robot.checkup import examine

    if calibrate and robot_ip is None:
        raise BadInput("--calibrate needs the robot's address: give --robot-ip")
    statuses = []

    def report(status: str, name: str, detail: str) -> None:
        statuses.append(status)
        if json:
            common.print_json({"check": name, "status": status, "detail": detail})
        else:
            common.tell(f"{status:<5}{name}: {detail}")

    for finding in _installed():
        report(*finding)
    if robot_ip is not None:
        for finding in examine(robot_ip, robot_port):
            if not (calibrate and finding[1] == "calibration"):  # it is about to be replaced
                report(*finding)
        if calibrate and "fail" not in statuses:
            from bt_stretch.cli import calibrate as calibration

            status, detail = calibration.calibrate(robot_ip, robot_port, ask=not yes)
            report(status, "calibration", detail)
    raise typer.Exit(common.UNAVAILABLE if "fail" in statuses else 0)


def _installed() -> Iterator[tuple[str, str, str]]:
    yield "ok", "Python", platform.python_version()
    remedies = {package: f": pip install {package}" for package in _PACKAGES}
    remedies["bt-stretch"] = ": run tools/setup in its clone"
    for package, extra in _EXTRAS.items():
        remedies[package] = f"; it is optional: {install_command(extra)}"
    for package, remedy in remedies.items():
        try:
            yield "ok", package, importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            yield "warn", package, f"not installed{remedy}"
    dot = shutil.which("dot")
    yield "ok" if dot else "warn", "Graphviz", dot or "not installed, so render makes no pictures: apt install graphviz"
