"""Whether a window could be opened."""

import os
import re
import socket
import sys
from pathlib import Path

X_FIRST_PORT = 6000
ANSWER_SECONDS = 1.0
_X_DISPLAY = re.compile(r"(?:(?:tcp|inet6?|unix)/)?(?P<host>.*):(?P<number>\d{1,5})(?:\.\d+)?")


def missing_screen() -> str | None:
    """Why there is no screen, or None if there is one."""
    if sys.platform != "linux":
        return None
    probes = {"WAYLAND_DISPLAY": _wayland_answers, "DISPLAY": _x_answers}
    named = {variable: os.environ[variable] for variable in probes if os.environ.get(variable)}
    if not named:
        return "DISPLAY is not set"
    if any(probes[variable](name) for variable, name in named.items()):
        return None
    return "nothing answers at " + " or ".join(f"{variable}={name}" for variable, name in named.items())


def port_answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), ANSWER_SECONDS).close()
    except (OSError, UnicodeError):  # the latter for what is no host name
        return False
    return True


def _wayland_answers(name: str) -> bool:
    return _socket_answers(str(Path(os.environ.get("XDG_RUNTIME_DIR", ""), name)))


def _x_answers(name: str) -> bool:
    display = _X_DISPLAY.fullmatch(name)
    if display is None or name.startswith("/"):
        return _socket_answers(name)
    host, number = display["host"], int(display["number"])
    if host not in ("", "unix"):  # as under `ssh -X`
        return port_answers(host.strip("[]"), X_FIRST_PORT + number)
    path = f"/tmp/.X11-unix/X{number}"
    abstract = f"\0{path}"  # all that a container may have
    return _socket_answers(path) or _socket_answers(abstract)


def _socket_answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(ANSWER_SECONDS)
        try:
            probe.connect(path)
        except OSError:
            return False
    return True
