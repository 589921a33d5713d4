"""The files that a tree reads, packed so that it loads the same way somewhere else."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from bt_stretch.engine.subtree import TreeFile
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput

SHIPPED = Path(str(files("bt_stretch.trees")))
SHIPPED_COPIES, OWN_COPIES, OTHER_COPIES = "shipped", "own", "other"


@dataclass(frozen=True)
class Bundle:
    contents: dict[str, bytes]
    copies: dict[str, str]  # from each file's path, as messages give it, to its key in `contents`

    def unpack(self, folder: Path) -> None:
        for name, content in self.contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def pack(
    call: Call,
    others: tuple[Path, ...] = (),
    beside_others: Mapping[str, Path] | None = None,
    as_read: Mapping[Path, bytes] | None = None,
) -> Bundle:
    """The user's trees keep their places beside each other, and a model goes where its tree will look for it.
    `as_read` has files' contents, to take in place of what is on the disk."""
    as_read = as_read or {}
    trees = {each.word.path for each in call.walk() if isinstance(each.word, TreeFile)}
    trees = {path for path in trees if path in as_read or path.is_file()}  # one node, or a tree from Python, has none
    reads = {(Path(c.where.file), name): path for c in call.walk() for name, path in c.word.files(c).items()}
    places = {_absolute(tree): tree for tree in trees}
    moved = {(tree, name): f"{number}-{path.name}" for number, ((tree, name), path) in enumerate(reads.items())}
    for (tree, name), path in reads.items():
        places[_absolute(tree.parent / (moved[tree, name] if Path(name).is_absolute() else name))] = path
    own = [place.parent for place in places if not place.is_relative_to(SHIPPED)]
    root = os.path.commonpath(own or [SHIPPED])
    keys = {
        Path(SHIPPED_COPIES, place.relative_to(SHIPPED)).as_posix()
        if place.is_relative_to(SHIPPED)
        else Path(OWN_COPIES, place.relative_to(root)).as_posix(): path
        for place, path in places.items()
    }
    keys |= {f"{OTHER_COPIES}/{number}-{path.name}": path for number, path in enumerate(others)}
    keys |= {f"{OTHER_COPIES}/{name}": path for name, path in (beside_others or {}).items()}
    try:
        contents = {key: as_read.get(path) or path.read_bytes() for key, path in keys.items()}
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None
    copies = {str(path): key for key, path in keys.items()}
    for (tree, name), beside in moved.items():
        if Path(name).is_absolute():  # it would point back at this machine
            contents[copies[str(tree)]] = contents[copies[str(tree)]].replace(name.encode(), beside.encode())
    return Bundle(contents, copies)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # without `..`, and without following links
