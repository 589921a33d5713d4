"""The files that a world names, in its folder or its archive: none from outside, and none too large."""

import io
import posixpath
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Protocol

from PIL import Image

from bt_stretch.errors import BadInput

MB = 1_000_000
LARGEST_FILE, LARGEST_ARCHIVE = 30 * MB, 500 * MB  # unpacked
MOST_PIXELS = 25_000_000
PICTURES = ["PNG", "JPEG", "PPM", "BMP", "GIF", "WEBP"]


class Source(Protocol):
    def read(self, name: str) -> bytes: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files_read: list[str] = []

    def has(self, name: str) -> bool:
        return (self.path / _within(name, "folder")).is_file()

    def read(self, name: str) -> bytes:
        if not self.has(name):
            raise BadInput(f"there is no file '{name}' in the folder")
        name = _within(name, "folder")
        path = self.path / name
        if not path.resolve().is_relative_to(self.path.resolve()):
            raise BadInput(f"'{name}' is a link that leaves the folder; copy the file into it")
        _require_small(name, path.stat().st_size)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise BadInput(f"'{name}': {error.strerror}") from None
        self.files_read.append(name)
        return content


class Archive:
    """A zip file. Nothing in it is ever written to disk."""

    def __init__(self, path: Path) -> None:
        try:
            self._zip = zipfile.ZipFile(path)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}") from None
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise BadInput(f"{path}: not a file of Sweet Home 3D, or a damaged one: it is no zip archive") from None
        self._entries = {entry.filename: entry for entry in self._zip.infolist()}
        if sum(entry.file_size for entry in self._entries.values()) > LARGEST_ARCHIVE:
            self.close()
            raise BadInput(f"{path}: it unpacks to more than the limit of {LARGEST_ARCHIVE // MB} MB")

    def close(self) -> None:
        self._zip.close()

    def has(self, name: str) -> bool:
        return name in self._entries

    def read(self, name: str) -> bytes:
        entry = self._entries.get(_within(name, "archive"))
        if entry is None:
            raise BadInput(f"there is no '{name}' in the archive")
        _require_small(name, entry.file_size)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without bound
            raise BadInput(f"'{name}' is packed in a way that Sweet Home 3D does not use")
        try:
            with self._zip.open(entry) as file:
                return file.read(entry.file_size)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
            raise BadInput(f"'{name}' is damaged: {error}") from None


def open_picture(content: bytes, name: str) -> Image.Image:
    too_large = BadInput(f"'{name}' has more than the limit of {MOST_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(io.BytesIO(content), formats=PICTURES)
        if picture.width * picture.height > MOST_PIXELS:
            raise too_large
        picture.load()
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise BadInput(f"'{name}' is damaged, or is not a PNG, JPEG, PGM, BMP, GIF or WebP picture") from None
    return picture


def _within(name: str, place: str) -> str:
    plain = posixpath.normpath(name.replace("\\", "/"))
    if plain.startswith("/") or plain.split("/")[0] == ".." or plain[1:3] == ":/":
        raise BadInput(f"the path '{name}' leaves the {place}")
    if "\0" in plain or len(plain.encode(errors="replace")) > 255:
        raise BadInput(f"{name[:40]!r} is not the name of a file")
    return plain


def _require_small(name: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise BadInput(f"'{name}' is larger than the limit of {LARGEST_FILE // MB} MB")
