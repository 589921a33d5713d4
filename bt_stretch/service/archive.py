"""Past runs on the disk, within a size. `ID.json` says how one ended, and the folder `ID` is its recording."""

import json
import re
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from bt_stretch.errors import BadInput
from bt_stretch.memory.safe_file import claimed, replacing
from bt_stretch.service.orders import NotFound, Summary, unrun
from bt_stretch.views.text import as_json

VERSION = 1
MOST_RUNS = 1000
SHARE_OF_ONE_RUN = 0.25  # of the size; that much is kept free for the next
CUT_OFF = unrun("interrupted", "cut_off", "the service ended before the run did")
_ID = re.compile(r"\d{8}-\d{6}-\d{6}-[0-9a-f]{4}")  # nothing by another name is read, or ever removed


class Archive:
    """It claims the folder until `close`. A disk that fails gets a warning, and never holds up the robot."""

    def __init__(self, folder: Path, most_bytes: int, warn: Callable[[str], None]) -> None:
        self.folder, self._warn = folder, warn
        self.bytes_for_one_run = int(most_bytes * SHARE_OF_ONE_RUN)
        self._bytes_for_the_rest = most_bytes - self.bytes_for_one_run
        self._runs: dict[str, str] = {}  # as JSON, which is smaller, and which nobody can change
        self._sizes: dict[str, int] = {}
        self._unsaved: set[str] = set()
        self._lock, self._disk = threading.Lock(), threading.RLock()  # the first is never held while the disk works
        self._claim = ExitStack()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # recordings hold pictures of a home
            self._claim.enter_context(claimed(folder / "runs"))
        except BlockingIOError:
            raise BadInput(f"{folder}: another service keeps its runs there; name another with --record") from None
        except OSError as error:
            raise BadInput(f"{folder}: nothing can be recorded there: {error.strerror}") from None
        for path in folder.glob("*.json"):
            if _ID.fullmatch(path.stem):
                self._load(path)
        self._prune()

    def close(self) -> None:
        with self._claim:
            self.flush()

    def latest(self, count: int) -> list[Summary]:
        with self._lock:
            texts = [self._runs[run] for run in sorted(self._runs, reverse=True)[:count]]
        return [json.loads(text) for text in texts]

    def find(self, run: str) -> Summary:
        if text := self._runs.get(run):
            return dict(json.loads(text))
        raise NotFound("there is no such run, or it was removed to make room")

    def picture(self, run: str, number: int) -> bytes:
        try:
            return self._picture_path(self.find(run)["id"], number).read_bytes()
        except OSError:
            raise NotFound("that run has no such picture") from None

    def note(self, summary: Summary) -> None:
        """At once, for any thread. It reaches the disk with the next `flush`."""
        with self._lock:
            self._runs[summary["id"]] = as_json(summary)
            self._unsaved.add(summary["id"])

    def flush(self) -> None:
        with self._disk:
            with self._lock:
                unsaved, self._unsaved = self._unsaved, set()
            for run in unsaved & self._runs.keys():
                self.save(self.find(run))
            self._prune()

    def save(self, summary: Summary, pictures: Sequence[bytes] = ()) -> None:
        """To the disk alone. One that is saved without a report counts as cut off, if the service ends first."""
        run = summary["id"]
        with self._disk:
            try:
                for number, jpeg in enumerate(pictures):
                    self._picture_path(run, number).write_bytes(jpeg)
                with replacing(self.folder / f"{run}.json") as file:
                    file.write(as_json({"version": VERSION, "run": summary}).encode())
                self._sizes[run] = self._size_of(run)
            except OSError as error:
                self._warn(f"warning: run {run} was not saved in {self.folder}: {error.strerror}")

    def _picture_path(self, run: str, number: int) -> Path:
        return self.folder / run / f"shown-{number}.jpg"

    def _size_of(self, run: str) -> int:
        files = [self.folder / f"{run}.json", *(self.folder / run).rglob("*")]
        return sum(file.stat().st_size for file in files if file.is_file())

    def _load(self, path: Path) -> None:
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] != VERSION:
                raise ValueError(f"this bt-stretch reads version {VERSION}")
            summary = stored["run"] | {"id": path.stem}
            if not summary["report"]:
                summary |= {"status": CUT_OFF.status, "asked": None, "report": CUT_OFF.as_dict()}
            self._runs[path.stem], self._sizes[path.stem] = as_json(summary), self._size_of(path.stem)
        except (OSError, ValueError, KeyError, TypeError) as error:
            self._warn(f"warning: {path} cannot be read, and is left as it is: {error}")

    def _prune(self) -> None:
        """The oldest go first, and the newest stays."""
        with self._lock:
            oldest_first = sorted(self._runs)
        size = sum(self._sizes.get(run, 0) for run in oldest_first)
        for gone, run in enumerate(oldest_first[:-1]):
            if size <= self._bytes_for_the_rest and len(oldest_first) - gone <= MOST_RUNS:
                return
            size -= self._sizes.pop(run, 0)
            with self._lock:
                del self._runs[run]
            shutil.rmtree(self.folder / run, ignore_errors=True)
            try:
                (self.folder / f"{run}.json").unlink(missing_ok=True)
            except OSError as error:
                self._warn(f"warning: {error.filename} could not be removed: {error.strerror}")
