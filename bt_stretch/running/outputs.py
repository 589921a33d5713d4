"""`--record`, `--rerun` and `--save-rerun`."""

import contextlib
import datetime
import importlib.metadata
import io
import json
import platform
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bt_stretch.engine.events import Events
from bt_stretch.engine.subtree import Subtree
from bt_stretch.language.redaction import Redactor
from bt_stretch.memory.map_file import snapshot, write_map
from bt_stretch.memory.memory import Memory
from bt_stretch.robot.kinematics import Pose
from bt_stretch.running.bundle import pack
from bt_stretch.running.options import Options
from bt_stretch.running.wiring import files_beside_world
from bt_stretch.views.recording import MAP, Header, Recorder, require_empty
from bt_stretch.views.relay import Relay, Sink
from bt_stretch.views.rerun_process import RerunProcess, check_rerun
from bt_stretch.views.text import as_json, printable

PACKAGES = ("bt-stretch", "py_trees", "numpy", "scipy", "mujoco-core")
_NOT_RECORDED = ("record", "rerun", "save_rerun", "command", "effort_noise")
DISK_PATIENCE, VIEWER_PATIENCE = 30.0, 8.0  # seconds without progress, once the run has ended


def check_outputs(options: Options) -> None:
    if options.record is not None:
        require_empty(Path(options.record))
    if options.save_rerun is not None:
        check_rerun(Path(options.save_rerun))
    if options.rerun:
        check_rerun(None)


@contextlib.contextmanager
def outputs(root: Subtree, options: Options, events: Events, originals: Mapping[str, str]) -> Iterator[None]:
    """`originals` gives the paths to record for files that were read from copies."""
    redact = Redactor(root.parameter_values())
    names = [(as_json(copy)[1:-1], as_json(original)[1:-1]) for copy, original in originals.items()]

    def rewrite(line: str) -> str:
        for copy, original in names:
            line = line.replace(copy, original)
        return redact.in_json(line)

    with contextlib.ExitStack() as stack:

        def attach(sink: Sink, patience: float) -> None:
            stack.enter_context(_relaying(events, sink, rewrite, patience))

        if options.record is not None:
            attach(_recorder(root, options, rewrite, redact, {}), DISK_PATIENCE)
        if options.save_rerun is not None:
            attach(RerunProcess(Path(options.save_rerun)), DISK_PATIENCE)
        if options.rerun:
            attach(RerunProcess(None), VIEWER_PATIENCE)
        yield


def recording(
    root: Subtree, options: Options, events: Events, contents: Mapping[Path, bytes], token: str, most_bytes: int
) -> contextlib.AbstractContextManager[None]:
    """Of one run among many. `contents` are those of its tree files, which may have been edited since."""
    redact = Redactor(root.parameter_values(), token)
    recorder = _recorder(root, options, redact.in_json, redact, contents)
    recorder.most_bytes = most_bytes
    return _relaying(events, recorder, redact.in_json, DISK_PATIENCE)


@contextlib.contextmanager
def _relaying(events: Events, sink: Sink, rewrite: Callable[[str], str], patience: float) -> Iterator[None]:
    with contextlib.closing(Relay(sink, rewrite, _warn, patience)) as relay:
        events.subscribe(relay)
        try:
            yield
        finally:
            events.unsubscribe(relay)


def _recorder(
    root: Subtree, options: Options, rewrite: Callable[[str], str], redact: Redactor, contents: Mapping[Path, bytes]
) -> Recorder:
    bundle = pack(root.call, options.files, files_beside_world(options), contents)
    chosen: dict[str, Any] = {name: value for name, value in vars(options).items() if name not in _NOT_RECORDED}
    chosen["perception"] = getattr(options.perception, "path", options.perception)
    header = Header(
        started=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        command=options.command,
        tree=str(root.tree.path),
        params=json.loads(as_json(root.call.evaluate(root.read))),
        options=json.loads(as_json(chosen)),
        behaviours=[str(path) for path in root.tree.plugins],
        files=bundle.copies,
        versions={"python": platform.python_version(), **{name: importlib.metadata.version(name) for name in PACKAGES}},
    )
    codec = ("utf-8", "surrogateescape")  # which takes any bytes there and back unchanged
    files = {name: redact(content.decode(*codec)).encode(*codec) for name, content in bundle.contents.items()}
    if options.map is not None:
        files[MAP] = _map_as_found(Path(options.map))
    return Recorder(Path(options.record or ""), rewrite(header.model_dump_json(indent=1)), files)


def _map_as_found(path: Path) -> bytes:
    """The run will change the file, and a repeat must begin with what this run began with."""
    if path.exists():
        return path.read_bytes()
    empty = io.BytesIO()
    write_map(snapshot(Memory(Pose())), empty)
    return empty.getvalue()


def _warn(text: str) -> None:
    with contextlib.suppress(OSError):  # it may go to the same full disk
        print(printable(f"warning: {text}"), file=sys.stderr, flush=True)
