"""YAML as values that remember their file and line, read within fixed limits."""

import functools
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from bt_stretch.errors import BadInput, suggest

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # room for the 10,000 nodes that a tree may have
MAX_NESTING = 310  # a tree level takes up to three YAML levels

_SMALL_BYTES = 10_000
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.?[0-9]*)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Where:
    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Scalar:
    where: Where
    text: str
    quoted: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.quoted and not self.text

    @property
    def typed(self) -> str | float | bool | None:
        """The value under YAML 1.2, where `no` is text."""
        if self.quoted:
            return self.text
        if self.text in ("", "~", "null", "Null", "NULL"):
            return None
        if self.text.lower() in ("true", "false"):
            return self.text.lower() == "true"
        if _INTEGER.fullmatch(self.text):
            return int(self.text)
        return float(self.text) if _FLOAT.fullmatch(self.text) else self.text


@dataclass(frozen=True)
class Given(Scalar):
    """An object from a Python caller, which has no written form."""

    value: Any = None


@dataclass(frozen=True)
class Items:
    where: Where
    items: list["Value"] = field(default_factory=list)


@dataclass(frozen=True)
class Fields:
    where: Where
    values: dict[str, "Value"] = field(default_factory=dict)
    keys: dict[str, Where] = field(default_factory=dict)

    def unknown_keys(self, allowed: list[str], owner: str) -> list[str]:
        """A problem for each key outside `allowed`."""
        return [self.unknown_key(key, allowed, owner) for key in self.values if key not in allowed]

    def unknown_key(self, key: str, allowed: list[str], owner: str) -> str:
        value = self.values[key]
        hint = suggest(key, allowed)
        if isinstance(value, Scalar) and value.is_empty:
            if key[:1].isdigit():
                hint = "; a comma separates keys, so write numbers with a decimal point"
            elif ":" in key:
                hint = "; put a space after the colon"
            elif "did you mean" not in hint:
                hint = "; a comma separates keys, so put text that holds one in quotes"
        return f"{self.keys[key]}: {owner} has no key '{key}'{hint}"


Value = Scalar | Items | Fields


def plain(value: Value) -> Any:
    """The value as ordinary Python data."""
    if isinstance(value, Scalar):
        return value.typed
    if isinstance(value, Items):
        return [plain(item) for item in value.items]
    return {key: plain(item) for key, item in value.values.items()}


def read_yaml(path: Path, content: bytes | None = None) -> Value:
    """`content` is that of the file as it was read before."""
    content = read_limited(path) if content is None else content
    return (_parse_small if len(content) < _SMALL_BYTES else parse_yaml)(content, str(path))


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path}: the file is larger than the limit of 1 MB")
    return content


@functools.lru_cache(maxsize=128)
def _parse_small(content: bytes, file: str) -> Value:
    """Most trees call the same few others, and YAML is slow to read. Nobody edits a value, so they can share it."""
    return parse_yaml(content, file)


def parse_yaml(content: bytes | str, file: str) -> Value:
    builder = _Builder(file)
    try:
        for event in YAML(typ="safe", pure=True).parse(content):
            builder.take(event)
    except MarkedYAMLError as error:
        raise BadInput(_explain(error, file)) from None
    except ReaderError as error:
        raise BadInput(f"{file}: {error.reason} (position {error.position}); save it as UTF-8 text") from None
    except (AssertionError, ValueError, OverflowError) as error:  # an unknown %YAML version, a bad escape
        raise BadInput(f"{file}: not valid YAML: {error}") from None
    if builder.problems:
        raise BadInput(*builder.problems)
    if builder.root is None:
        raise BadInput(f"{file}:1: the file is empty")
    return builder.root


def _explain(error: MarkedYAMLError, file: str) -> str:
    problem = str(error.problem)
    if "'`'" in problem:
        problem = "a ``` line is Markdown, not YAML; delete it"
    elif "'\\t'" in problem:
        problem = "YAML does not allow a tab here; use spaces"
    elif "mapping values are not allowed" in problem:
        problem += "; check the indentation, look for a pasted no-break space, and put text that holds ': ' in quotes"
    elif error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    return f"{Where(file, error.problem_mark.line + 1 if error.problem_mark else 0)}: {problem}"


def _whole_characters(text: str) -> str:
    """JSON escapes an emoji as two halves, which the YAML parser leaves apart. A lone half becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


@dataclass
class _Open:
    value: Items | Fields
    anchor: str | None
    count_before: int
    depth: int = 1
    key: Scalar | None = None


class _Builder:
    """Assembles parser events. An alias counts at its full size, but is never copied."""

    def __init__(self, file: str) -> None:
        self.root: Value | None = None
        self.problems: list[str] = []
        self._file = file
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Value, int, int]] = {}
        self._count = 0

    def take(self, event: events.Event) -> None:
        where = Where(self._file, event.start_mark.line + 1)
        if getattr(event, "ctag", None) is not None:
            raise BadInput(f"{where}: YAML tags are not supported; put text that starts with '!' in quotes")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadInput(f"{where}: the alias *{event.anchor} does not name a finished anchor above it")
            value, size, depth = self._anchors[event.anchor]
            self._grow(size, depth, where)
            self._attach(value, None, size, depth)
        elif isinstance(event, events.ScalarEvent):
            self._grow(1, 0, where)
            if not event.value and self._open and self._open[-1].key:
                where = self._open[-1].key.where
            self._attach(Scalar(where, _whole_characters(event.value), quoted=bool(event.style)), event.anchor, 1, 0)
        elif isinstance(event, events.CollectionStartEvent):
            self._grow(1, 1, where)
            collection = Items(where) if isinstance(event, events.SequenceStartEvent) else Fields(where)
            self._open.append(_Open(collection, event.anchor, self._count - 1))
        elif isinstance(event, events.CollectionEndEvent):
            done = self._open.pop()
            self._attach(done.value, done.anchor, self._count - done.count_before, done.depth)

    def _grow(self, size: int, depth: int, where: Where) -> None:
        self._count += size
        if self._count > MAX_VALUES:
            raise BadInput(f"{where}: more than {MAX_VALUES:,} values once aliases are expanded")
        if len(self._open) + depth > MAX_NESTING:
            raise BadInput(f"{where}: nested too deeply; the limit is 100 levels")

    def _attach(self, value: Value, anchor: str | None, size: int, depth: int) -> None:
        if anchor:
            self._anchors[anchor] = (value, size, depth)
        if not self._open:
            if self.root is None:
                self.root = value
            elif not (isinstance(value, Scalar) and value.is_empty):
                raise BadInput(f"{value.where}: a second YAML document; a file holds only one")
            return
        parent = self._open[-1]
        parent.depth = max(parent.depth, depth + 1)
        if isinstance(parent.value, Items):
            parent.value.items.append(value)
        elif parent.key is not None:
            parent.value.values[parent.key.text] = value
            parent.value.keys[parent.key.text] = parent.key.where
            parent.key = None
        elif not isinstance(value, Scalar):
            raise BadInput(f"{value.where}: a key must be a name; put text that holds brackets in quotes")
        else:
            if first := parent.value.keys.get(value.text):
                self.problems.append(f"{value.where}: duplicate key '{value.text}', first on line {first.line}")
            parent.key = value
