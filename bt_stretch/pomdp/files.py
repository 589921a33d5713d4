"""From a file's name to a model."""

import codecs
import re
from importlib.resources import files
from pathlib import Path

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.cassandra import read_cassandra
from bt_stretch.pomdp.definition import Definition, check_discount
from bt_stretch.pomdp.generative import GenerativeModel
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.pomdpx import read_pomdpx
from bt_stretch.pomdp.python_file import read_python

MOST_BYTES = 32_000_000
_IN_PYTHON = re.compile(r"(.*\.py):([^:/]*)", re.IGNORECASE | re.DOTALL)


def split_name(name: str | Path) -> tuple[str, str]:
    """The file, and the name of a model inside it if that is Python."""
    match = _IN_PYTHON.fullmatch(str(name))
    return (match[1], match[2]) if match else (str(name), "")


def is_python(name: str | Path) -> bool:
    return split_name(name)[0].lower().endswith(".py")


def locate(name: str | Path, folder: Path = Path()) -> Path:
    """The file itself if it exists; else `NAME`, `NAME.pomdpx` and `pomdp/NAME.pomdpx` find a shipped model."""
    path, shipped_folder = Path(split_name(name)[0]), Path(str(files("bt_stretch.pomdp_models")))
    shipped = {file.name: file for file in shipped_folder.glob("*.pomdp*")}
    shipped |= {file.stem: file for file in shipped.values()}
    shipped |= {file.name: file for file in shipped_folder.glob("[!_]*.py")}
    try:
        if (folder / path).exists():
            return folder / path
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {error}") from None
    if path.name in shipped and path.parent in (Path(), Path("pomdp")):
        return shipped[path.name]
    raise BadInput(f"{path}: no such model file{suggest(path.name, {file.name for file in shipped.values()})}")


def located(name: str | Path, folder: Path = Path()) -> str:
    """As `locate`, but keeping the name of a model in Python."""
    inner = split_name(name)[1]
    return f"{locate(name, folder)}:{inner}" if inner else str(locate(name, folder))


def load_model(path: str | Path, *, discount: float | None = None) -> Model | GenerativeModel:
    """Read a POMDPX or a Cassandra file, whatever its name ends in, or run `FILE.py:NAME`.

    Raises `BadInput`; see also the model's `warnings`. `discount` is for a model whose own is 1 or missing.
    """
    return read_model(read_file(path), located(path), discount)


def read_file(name: str | Path) -> bytes:
    path = locate(name)
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise BadInput(f"{path}: the model is too large to hold: the file is over {MOST_BYTES // 10**6} MB")
    return content


def read_model(content: bytes, name: str, discount: float | None = None) -> Model | GenerativeModel:
    if is_python(name):
        return GenerativeModel(read_python(content, *split_name(name)), name, discount)
    definition = read_definition(content, name)
    if discount is not None:
        check_discount(discount, "--discount")
        if definition.discount == 1:
            definition.discount = discount
        elif discount != definition.discount:  # as in DESPOT, whose launch lines must give the same rewards here
            own = definition.discount
            definition.warnings.append(f"{name}: '-g {discount:g}' has no effect: the file's discount, {own:g}, stands")
    return Model(definition)


def _is_wide(content: bytes) -> bool:
    return content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def text_of(content: bytes) -> str:
    return content.decode("utf-16" if _is_wide(content) else "utf-8-sig", "replace")


def is_xml(text: str) -> bool:
    return text.lstrip().startswith("<")


def read_definition(content: bytes, path: str) -> Definition:
    text, wide = text_of(content), _is_wide(content)
    if not text.strip():
        raise BadInput(f"{path}:1: the file is empty")
    return read_pomdpx(text.encode() if wide else content, wide, path) if is_xml(text) else read_cassandra(text, path)
