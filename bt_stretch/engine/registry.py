"""The words that one load knows, and the plug-in routes that add to them."""

import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from bt_stretch.engine.behaviours import is_behaviour, word_for
from bt_stretch.engine.contracts import Condition
from bt_stretch.engine.controls import CONTROL_WORDS
from bt_stretch.engine.params import TYPES
from bt_stretch.engine.recovery import RECOVERY_WORDS
from bt_stretch.engine.source import Fields, Value, read_yaml
from bt_stretch.engine.subtree import TreeFile
from bt_stretch.engine.syntax import Word
from bt_stretch.errors import BadInput

Plugin = str | Path | ModuleType | Callable[..., Any]
"""A Python file, a tree file, a folder of them, a module, or one marked function or class."""
SUFFIXES = (".yaml", ".yml", ".json")
_MARKED = re.compile(rb"\s*@(\w+\.)*behaviour\b")
_NOT_PLUGINS = ("_", ".", "test_", "conftest")


def trees_in(folder: Path | None) -> dict[str, Path]:
    if folder is None or not folder.is_dir():
        return {}
    files = sorted(folder.iterdir(), key=lambda file: file.suffix.lower() == ".yaml")  # .yaml wins a clash
    return {file.stem: file for file in files if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")}


def is_tree(document: Value) -> bool:
    """And not a world, say."""
    return isinstance(document, Fields) and "do" in document.values


def python_files_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if file.suffix.lower() == ".py" and file.is_file()]


@dataclass(frozen=True)
class Names:
    """Which built-in names users cannot take. They can take any other, so that a new node breaks no file."""

    reserved: frozenset[str] = frozenset()
    became_trees: frozenset[str] = frozenset()  # reserved ones that were behaviours, and are now shipped trees


class Registry:
    def __init__(
        self,
        tree_folder: Path | None = None,
        conditions: Iterable[Condition] = (),
        types: Mapping[str, Any] | None = None,
    ) -> None:
        self.words: dict[str, Word] = {word.name: word for word in (*CONTROL_WORDS, *RECOVERY_WORDS)}
        self.conditions = {condition.name: condition for condition in conditions}
        self.types = {**TYPES, **(types or {})}  # of trees' parameters
        self.shipped_trees = trees_in(tree_folder)
        self.trees = dict(self.shipped_trees)  # that any file may call
        self.paths: list[Path] = []
        self.contents: Mapping[Path, bytes] = {}  # of tree files, to use in place of what is on the disk
        self.parsed: Mapping[Path, TreeFile] = {}  # files that need not be parsed again, by their resolved paths
        self.code: list[Callable[..., Any]] = []  # the functions and classes that have been added
        self.names = Names()
        self._tree_folder = tree_folder
        self._own_words: dict[str, Word] = {}
        self._added: set[object] = set()

    def seal(self, names: Names) -> None:
        """All that has been added so far is built in, and all that follows is the user's."""
        self.names, self._own_words = names, dict(self.words)

    @property
    def replaced(self) -> set[str]:
        """The names of built-in words and shipped trees that the user has taken, apart from the reserved ones."""
        words = {name for name, word in self._own_words.items() if self.words.get(name) is not word}
        trees = {name for name, path in self.shipped_trees.items() if name in self.words or self.trees[name] != path}
        return (words | trees) - self.names.reserved

    @property
    def unknown_facts(self) -> dict[str, None]:
        """The state to check a tree from, when it is not known what the machine will be doing."""
        return {condition.fact: None for condition in self.conditions.values()}

    def read(self, file: Path) -> Value:
        return read_yaml(file, self.contents.get(file))

    def is_shipped(self, file: Path) -> bool:
        return file.parent == self._tree_folder

    def word_for_shipped(self, name: str) -> Word | None:
        """Shipped trees get our newer nodes, whatever the user has under those names."""
        return self.words.get(name) if name in self.names.reserved else self._own_words.get(name)

    def gives_way(self, name: str) -> bool:
        """Whether the word of this name is a built-in one that the user's own may replace."""
        return name not in self.names.reserved and name in self._own_words and self._own_words[name] is self.words[name]

    def add_word(self, word: Word, origin: str) -> None:
        self._make_room_for(word.name, origin)
        if word.name in self.names.became_trees:
            raise BadInput(f"{origin}: there is already a node named '{word.name}'")
        if "into" in word.written_ports:
            raise BadInput(f"{origin}: '{word.name}' cannot have a parameter named 'into', which keeps results")
        self.words[word.name] = word

    def _make_room_for(self, name: str, origin: str) -> None:
        if name not in self.words:
            return
        if not self.gives_way(name):
            raise BadInput(f"{origin}: there is already a node named '{name}'")
        del self.words[name]

    def add(self, plugin: Plugin) -> None:
        if isinstance(plugin, str | Path):
            self._add_path(Path(plugin))
        elif isinstance(plugin, ModuleType):
            for member in filter(is_behaviour, list(vars(plugin).values())):
                self.add(member)
        elif plugin not in self._added:  # one plug-in may import another's behaviours
            self._added.add(plugin)
            origin = getattr(sys.modules.get(plugin.__module__), "__file__", None) or plugin.__module__
            try:
                word = word_for(plugin, self.conditions)
            except (TypeError, NameError) as error:
                raise BadInput(f"{origin}: {error}") from error
            self.add_word(word, origin)
            self.code.append(plugin)

    def add_installed(self, group: str) -> None:
        for entry in importlib.metadata.entry_points(group=group):
            try:
                plugin = entry.load()
            except Exception as error:
                raise BadInput(f"the installed plug-in {entry.value} failed to load: {error!r}") from error
            self.add(plugin)

    def add_tree(self, path: Path) -> None:
        self._make_room_for(path.stem, str(path))
        self.trees[path.stem] = path

    def _add_path(self, path: Path) -> None:
        if not path.exists():
            raise BadInput(f"{path}: no such file or folder of behaviours")
        self.paths.append(path.absolute())
        files: Iterable[Path] = [path]
        if path.suffix.lower() in SUFFIXES and path.is_file():
            self.add_tree(path)
            return
        if path.is_dir():
            for file in trees_in(path).values():
                if is_tree(read_yaml(file)):
                    self.add_tree(file)
            files = (file for file in python_files_in(path) if not file.name.startswith(_NOT_PLUGINS))
            files = filter(_has_behaviours, files)  # a stray script may move a robot
        for file in files:
            if file.resolve() not in self._added:
                self._added.add(file.resolve())
                self.add(_import_file(file))


def _source_of(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None


def _has_behaviours(file: Path) -> bool:
    letters = _source_of(file).replace(b"\0", b"")  # so that one in UTF-16 is found, and refused by name
    return any(map(_MARKED.match, letters.splitlines()))


def _import_file(file: Path) -> ModuleType:
    if file.suffix.lower() != ".py":
        raise BadInput(f"{file}: behaviours are Python files, ending in .py")
    if b"\0" in _source_of(file):
        raise BadInput(f"{file}: it looks like UTF-16, which Python cannot read; save it as UTF-8")
    name = f"_bt_stretch_plugin_{hashlib.sha256(bytes(file.resolve())).hexdigest()[:12]}"
    loader = importlib.machinery.SourceFileLoader(name, str(file.absolute()))  # Python itself finds none for .PY
    spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise BadInput(f"{file}:{line}: {type(error).__name__}: {error}") from error
    return module
