"""From a file's name to a model."""

import codecs
from importlib.resources import files
from pathlib import Path

from bt_stretch.errors import BadInput, suggest
from bt_stretch.pomdp.cassandra import read_cassandra
from bt_stretch.pomdp.definition import check_discount
from bt_stretch.pomdp.model import Model
from bt_stretch.pomdp.pomdpx import read_pomdpx

MOST_BYTES = 32_000_000


def locate(name: str | Path, folder: Path = Path()) -> Path:
    """The file itself if it exists; else `NAME`, `NAME.pomdpx` and `pomdp/NAME.pomdpx` find a shipped model."""
    path = Path(name)
    shipped = {file.name: file for file in Path(str(files("bt_stretch.pomdp_models"))).glob("*.pomdp*")}
    shipped |= {file.stem: file for file in shipped.values()}
    try:
        if (folder / path).exists():
            return folder / path
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {error}") from None
    if path.name in shipped and path.parent in (Path(), Path("pomdp")):
        return shipped[path.name]
    raise BadInput(f"{path}: no such model file{suggest(path.name, [file.name for file in shipped.values()])}")


def load_model(path: str | Path, *, discount: float | None = None) -> Model:
    """Read a POMDPX or a Cassandra file, whatever its name ends in. Raises `BadInput`; see also `Model.warnings`.

    `discount` is for a file whose own is 1 or missing.
    """
    path = locate(path)
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise BadInput(f"{path}: the model is too large to hold: the file is over {MOST_BYTES // 10**6} MB")
    return read_model(content, str(path), discount)


def read_model(content: bytes, path: str, discount: float | None = None) -> Model:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", "replace")
    if not text.strip():
        raise BadInput(f"{path}:1: the file is empty")
    is_xml = text.lstrip().startswith("<")
    definition = read_pomdpx(text.encode() if wide else content, wide, path) if is_xml else read_cassandra(text, path)
    if discount is not None:
        check_discount(discount, "--discount")
        if definition.discount == 1:
            definition.discount = discount
        elif discount != definition.discount:  # as in DESPOT, whose launch lines must give the same rewards here
            own = definition.discount
            definition.warnings.append(f"{path}: '-g {discount:g}' has no effect: the file's discount, {own:g}, stands")
    return Model(definition)
