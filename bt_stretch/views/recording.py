"""Recordings on disk. docs/recordings.md gives the format."""

import errno
import json
import math
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from bt_stretch.engine.events import Event
from bt_stretch.errors import BadInput
from bt_stretch.views.entries import PICTURES, Dropped, Entry, entry_for, event_from

VERSION = 1
HEADER, EVENTS, FRAMES, FILES = "run.json", "events.jsonl", "frames", "files"
MAP = "map/start.npz"  # under FILES: the map as the run found it
SYNC_SECONDS = 2.0  # what a power cut can lose
SHARE_FOR_PICTURES = 0.75  # of a limited recording; once it is that full, it takes only words


class Header(BaseModel):
    version: int = VERSION
    started: str
    command: str
    tree: str
    params: dict[str, Any]
    options: dict[str, Any]  # by the command line's names
    behaviours: list[str]
    files: dict[str, str]  # each file that was read, to its copy under `files`
    versions: dict[str, str]


def require_empty(folder: Path) -> None:
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BadInput(f"{folder}: it is not empty, and a recording is never overwritten; name a new folder")
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}") from None


def is_recorded_map(path: Path) -> bool:
    path = path.resolve()
    return path.is_file() and path.match(f"{FILES}/{MAP}") and (path.parents[2] / HEADER).is_file()


class Recorder:
    def __init__(self, folder: Path, header: str, files: Mapping[str, bytes]) -> None:
        self.name, self._folder = f"the recording in {folder}", folder
        self._count, self._synced = 0, time.monotonic()
        self.most_bytes: float = math.inf
        self._bytes = len(header) + sum(map(len, files.values()))
        require_empty(folder)
        try:
            (folder / FRAMES).mkdir(parents=True)  # which only one of two runs that start together can do
            (folder / HEADER).write_text(header, "utf-8")
            for name, content in files.items():
                (folder / FILES / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / FILES / name).write_bytes(content)
            self._events = (folder / EVENTS).open("x", encoding="utf-8")
        except OSError as error:
            raise BadInput(f"{folder}: nothing can be recorded there: {error.strerror}") from None

    def write(self, entry: Entry) -> None:
        if entry.pictures and self._bytes + _size_of(entry) > SHARE_FOR_PICTURES * self.most_bytes:
            entry = entry_for(json.loads(entry.line)["time"], Dropped(1))
        self._bytes += _size_of(entry)
        if self._bytes > self.most_bytes:
            raise OSError(errno.EFBIG, "it has reached its size")
        line = entry.line
        self._count += bool(entry.pictures)
        for field, content in entry.pictures.items():  # before the line that names them
            name = f"{self._count:06}{PICTURES[field]}"
            (self._folder / FRAMES / name).write_bytes(content)
            line = f'{line[:-1]},"{field}":"{name}"}}'
        self._events.write(line + "\n")

    def flush(self) -> None:
        self._events.flush()
        if time.monotonic() > self._synced + SYNC_SECONDS:
            os.fsync(self._events.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        self._events.close()

    def abandon(self) -> None:
        """A write to a hung disk cannot be called back."""


def _size_of(entry: Entry) -> int:
    return len(entry.line) + sum(map(len, entry.pictures.values()))


def read_header(folder: Path) -> Header:
    try:
        fields = json.loads((folder / HEADER).read_bytes())
        if isinstance(fields, dict) and fields.get("version", VERSION) != VERSION:
            raise BadInput(f"{folder}: this bt-stretch reads recordings of version {VERSION}; upgrade it")
        return Header.model_validate(fields)
    except OSError as error:
        inside = sorted(path.parent.name for path in folder.glob(f"*/{HEADER}"))[:10]
        hint = f"; it holds these: {', '.join(inside)}" if inside else ""
        raise BadInput(f"{folder}: this is not a recording ({HEADER}: {error.strerror}){hint}") from None
    except ValidationError as error:
        raise BadInput(f"{folder / HEADER}: it is damaged at {error.errors()[0]['loc']}") from None
    except ValueError as error:
        raise BadInput(f"{folder / HEADER}: it is damaged: {error}") from None


def read_events(folder: Path, *, with_pictures: bool) -> Iterator[tuple[float, Event]]:
    """A damaged line, or one whose picture is lost, counts as dropped."""
    now = 0.0
    try:
        with (folder / EVENTS).open(encoding="utf-8-sig", errors="replace") as lines:
            for line in filter(str.strip, lines):
                try:
                    now, event = event_from(Entry(line, _pictures_of(line, folder, with_pictures)))
                except (OSError, TypeError, ValueError):
                    event = Dropped(1)
                yield now, event
    except OSError as error:
        raise BadInput(f"{folder / EVENTS}: {error.strerror}") from None


def _pictures_of(line: str, folder: Path, with_content: bool) -> dict[str, bytes]:
    fields = json.loads(line)
    paths = {field: folder / FRAMES / Path(fields[field]).name for field in PICTURES if field in fields}
    return {field: path.read_bytes() if with_content else b"" for field, path in paths.items()}
