"""The tree files that are served. An edit is taken up once every tree still passes the checks with it."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from bt_stretch.engine.registry import SUFFIXES, Registry, is_tree, trees_in
from bt_stretch.engine.source import read_limited, read_yaml
from bt_stretch.engine.subtree import TreeFile
from bt_stretch.engine.syntax import Word
from bt_stretch.errors import BadInput
from bt_stretch.language.fragments import Vocabulary
from bt_stretch.operations.plan import PlanWord
from bt_stretch.running.bundle import SHIPPED
from bt_stretch.running.words import all_words, make_registry
from bt_stretch.views.forms import describe_word
from bt_stretch.views.text import as_json

Contents = Mapping[Path, bytes]
Stamp = tuple[int, int, int]


class Edition:
    """The words at one moment, all of which have passed the checks."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.words: dict[str, Word] = {word.name: word for word in all_words(registry)}
        trees = (word for word in self.words.values() if isinstance(word, TreeFile))
        registry.parsed = {tree.path.resolve(): tree for tree in trees if registry.is_shipped(tree.path)}
        self.described = as_json([describe_word(word) for word in self.words.values()])
        plan = registry.words["plan"]
        assert isinstance(plan, PlanWord)
        self.vocabulary: Vocabulary = plan.vocabulary


class ServedTrees:
    def __init__(self, plugins: Iterable[Path], warn: Callable[[str], None]) -> None:
        self._first, self._warn = make_registry(plugins), warn  # Python files are imported once, and only here
        self.folders = [path for path in self._first.paths if path.is_dir()]
        self.problems: list[str] = []  # with the edits that have not been taken up
        self._lock = threading.Lock()
        self._stamps = self._stamps_now()
        self._edition = self._edition_of(_trees_among(self._stamps, self.problems))

    def latest(self) -> Edition:
        with self._lock:
            if (stamps := self._stamps_now()) != self._stamps:
                self._stamps = stamps
                self._take_up_edits()
            return self._edition

    def _stamps_now(self) -> dict[Path, Stamp]:
        stamps = {}
        for place in (SHIPPED, *self._first.paths):
            with suppress(OSError):  # an editor may be replacing a file, and the next look will find it
                for file in trees_in(place).values() if place.is_dir() else [place]:
                    if file.suffix.lower() in SUFFIXES:
                        status = file.stat()
                        stamps[file] = (status.st_ino, status.st_mtime_ns, status.st_size)
        return stamps

    def _take_up_edits(self) -> None:
        problems: list[str] = []
        old = self._edition.registry.contents
        new = _trees_among(self._stamps, problems)
        # One that is still there, and is no longer a tree, is a broken edit and no removal.
        for path in (old.keys() & self._stamps.keys()) - new.keys():
            new[path] = old[path]
            if not any(problem.startswith(f"{path}:") for problem in problems):
                problems.append(f"{path}: a tree file needs 'do:', the list of its steps")
        try:
            self._edition = self._edition_of(new)  # together, since one edit may need another
        except BadInput:
            for path in sorted(path for path in {*old, *new} if old.get(path) != new.get(path)):
                problems += self._take_up(path, new.get(path))
        self.problems = list(dict.fromkeys(problems))
        for problem in self.problems:
            self._warn(f"warning: an edit was not taken up, and the old tree stays: {problem}")

    def _take_up(self, path: Path, content: bytes | None) -> tuple[str, ...]:
        """Return its problems. None is for a file that has been removed."""
        contents = {**self._edition.registry.contents, path: content}
        try:
            self._edition = self._edition_of({file: kept for file, kept in contents.items() if kept is not None})
        except BadInput as error:
            return error.problems
        return ()

    def _edition_of(self, contents: Contents) -> Edition:
        registry = make_registry(self._first.code)
        registry.paths, registry.contents = self._first.paths, contents
        registry.trees = {path.stem: path for path in contents if registry.is_shipped(path)}
        for path in contents:
            if not registry.is_shipped(path):
                registry.add_tree(path)
        return Edition(registry)


def _trees_among(files: Iterable[Path], problems: list[str]) -> dict[Path, bytes]:
    trees = {}
    for file in files:
        try:
            content = read_limited(file)
            if is_tree(read_yaml(file, content)):
                trees[file] = content
        except BadInput as error:
            problems += error.problems
    return trees
