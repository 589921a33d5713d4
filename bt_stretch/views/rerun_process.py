"""Rerun in a process of its own, where neither its work nor its waiting for a viewer can hold up the robot."""

import contextlib
import importlib.util
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

from bt_stretch.errors import BadInput, Unavailable, missing_extra
from bt_stretch.views.entries import Entry, event_from
from bt_stretch.views.screen import missing_screen, port_answers

PORT = "BT_STRETCH_RERUN_PORT"


def check_rerun(path: Path | None) -> None:
    """That the file can be written or, without one, that a viewer can be had."""
    if importlib.util.find_spec("rerun") is None:
        raise missing_extra("rerun-sdk", "rerun")
    if path is None:
        if not _viewer_listens() and (cause := missing_screen()):
            raise Unavailable(
                f"--rerun finds no screen ({cause}), and no viewer on port {_port()}; use --save-rerun FILE.rrd"
            )
    elif path.suffix.lower() != ".rrd":
        raise BadInput(f"{path}: the name must end in .rrd")
    elif path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise BadInput(f"{path}: it cannot be written; is its folder there?")


def open_view(path: Path | None) -> Any:
    """A listener with `close`, that draws into a file or else into the live viewer."""
    import rerun

    from bt_stretch.views.rerun_view import RerunView

    stream = rerun.RecordingStream("bt-stretch")
    if path:
        stream.save(path)
    else:
        if not _viewer_listens():
            viewer = [sys.executable, "-m", "rerun_cli", "--bind", "127.0.0.1", "--port", str(_port())]
            nowhere = subprocess.DEVNULL  # it outlives the run, and must not hold its pipes open
            subprocess.Popen(viewer, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
        stream.connect_grpc(f"rerun+http://127.0.0.1:{_port()}/proxy")
    return RerunView(stream, live=path is None)


class RerunProcess:
    def __init__(self, path: Path | None) -> None:
        self.name = f"saving {path}" if path else "the Rerun view"
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, *([str(path)] if path else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={"RUST_LOG": "off", **os.environ},
            start_new_session=True,  # Ctrl-C is for the robot; the view must still get the end
        )
        assert self._process.stdin
        self._pipe: IO[bytes] = self._process.stdin

    def write(self, entry: Entry) -> None:
        pickle.dump(entry, self._pipe)

    def flush(self) -> None:
        self._pipe.flush()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._pipe.close()
        if self._process.wait():
            raise OSError("Rerun could not deliver it")

    def abandon(self) -> None:
        self._process.kill()


def _port() -> int:
    return int(os.environ.get(PORT, 9876))


def _viewer_listens() -> bool:
    return port_answers("127.0.0.1", _port())


def _serve(path: Path | None) -> None:
    os.nice(5)
    view = open_view(path)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            view(*event_from(pickle.load(sys.stdin.buffer)))  # only our own parent writes to this pipe
    try:
        view.close()
    except Unavailable:
        os._exit(1)  # Rerun's own exit hook would wait for the viewer again


if __name__ == "__main__":
    _serve(Path(sys.argv[1]) if sys.argv[1:] else None)
