"""A file that has one writer at a time, and that is whole at every moment."""

import fcntl
import glob
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_NEW_FILE = 0o666  # less the umask
_PRIVATE = 0o600


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the only writer, or raise BlockingIOError. The system ends the claim of a process that dies."""
    path = path.resolve()
    marker = path.with_name(f".{path.name}.lock")  # not the file itself, which each save replaces
    with _locked(marker):
        try:
            _remove_drafts(path)
            yield
        finally:
            with suppress(OSError):  # one that stays claims nothing
                marker.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a draft, which takes the file's place, permissions and owner once it is whole and on the disk."""
    path = path.resolve()  # through a link, not over it
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    old = path.stat() if path.exists() else None
    mode = _PRIVATE if old else _NEW_FILE
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                _inherit(file.fileno(), old)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _locked(marker: Path) -> Iterator[None]:
    while True:
        with marker.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_named(file, marker):  # else the last holder removed it as we opened it
                yield
                return


def _is_named(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _remove_drafts(path: Path) -> None:
    """Those that killed writers left."""
    prefix = f".{path.name}."
    for draft in path.parent.glob(f"{glob.escape(prefix)}*.part"):
        if draft.stem.removeprefix(prefix).isdigit():
            draft.unlink(missing_ok=True)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """As far as we may: only root gives a file away, and a memory stick may have no permissions."""
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
        os.fchown(descriptor, old.st_uid, -1)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
