"""bt-stretch see"""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bt_stretch.cli import common
from bt_stretch.errors import BadInput

if TYPE_CHECKING:
    from bt_stretch.perception.interfaces import Detection, Perception
    from bt_stretch.perception.photos import Photo
    from bt_stretch.perception.settings import Settings

LONGEST_NAME = 100  # characters, as for `watch_for`


def see(
    pictures: Annotated[list[Path], typer.Argument(metavar="PICTURE...", help="JPEG, PNG or other picture files.")],
    depth: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The picture's depth: 16-bit, in millimetres. Give one for each picture."),
    ] = None,
    find: Annotated[
        list[str] | None, typer.Option(metavar="WORDS", help="Look for this too, as the node `find` does.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="PICTURE", help="A .png or .jpg file; several pictures share it."),
    ] = None,
    perception: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="models, cpu, gpu, or a perception file.")
    ] = "models",
    device: common.Device = None,
    json: common.Json = False,
) -> None:
    """Show what the robot's perception makes of pictures."""
    from bt_stretch.perception.drawing import draw, sheet, tile_size
    from bt_stretch.perception.photos import LONGEST_SIDE, read_photo

    choice = _pretrained(perception)
    wanted = _wanted(find or [])
    depths = _one_each(depth or [], len(pictures))
    if output:
        _check_output(output, [*pictures, *(depth or [])])
    models = functools.cache(lambda: _load(choice, device, wanted))  # slow, so not before a picture has been read
    drawn_size = LONGEST_SIDE if len(pictures) == 1 else tile_size(len(pictures))
    drawn, unreadable = [], False
    for path, depth_path in zip(pictures, depths, strict=True):
        try:
            photo = read_photo(path, depth_path)
        except BadInput as error:  # one damaged file should not cost the rest of a folder
            common.warn(*error.problems)
            unreadable = True
            continue
        with common.stdout_kept_for(json):
            named = [detection for detection in models().detect(photo.frame) if detection.label]
        named.sort(key=lambda detection: -detection.score)
        found = [_describe(detection, photo, has_depth=bool(depth)) for detection in named]
        if json:
            common.print_json({"picture": str(path), "size": photo.size, "found": found})
        else:
            common.tell(f"{path}: {', '.join(map(_in_words, found)) or 'nothing'}")
        if output:
            drawn.append(draw(photo.frame, named, drawn_size, masks=bool(depth)))
    if output and drawn:
        with common.writing(output):
            sheet(drawn).save(output)
    if unreadable:
        raise typer.Exit(common.BAD_INPUT)


def _pretrained(perception: str) -> "str | Settings":
    from bt_stretch.perception.loading import resolve

    if perception in ("labels", "none"):
        raise BadInput(f"--perception {perception} has no model that looks at pictures; use cpu, gpu or a file")
    return resolve(perception)


def _wanted(names: list[str]) -> list[str]:
    from bt_stretch.perception.interfaces import MOST_WANTED
    from bt_stretch.perception.words import bare_name

    wanted = list(dict.fromkeys(map(bare_name, names)))
    if len(wanted) > MOST_WANTED:
        raise BadInput(f"--find: the robot watches for at most {MOST_WANTED} things; a perception file can add words")
    if not all(0 < len(name) <= LONGEST_NAME and name.isprintable() for name in wanted):
        raise BadInput(f"--find needs the name of a thing, in at most {LONGEST_NAME} printable characters")
    return wanted


def _one_each(depths: list[Path], pictures: int) -> list[Path | None]:
    if not depths:
        return [None] * pictures
    if len(depths) != pictures:
        raise BadInput(f"give --depth once for each picture, in the same order: {len(depths)} given for {pictures}")
    return [*depths]


def _check_output(output: Path, inputs: list[Path]) -> None:
    common.require_picture_name(output)
    if not os.path.isdir(output.parent):
        raise BadInput(f"{output}: there is no folder {output.parent}")
    if os.path.exists(output) and any(os.path.exists(path) and output.samefile(path) for path in inputs):
        raise BadInput(f"{output}: the drawing would replace a picture that it is made from; give -o another name")


def _load(choice: "str | Settings", device: str | None, wanted: list[str]) -> "Perception":
    from bt_stretch.perception.loading import load_perception

    perception = load_perception(choice, ["detector"], device)
    for name in wanted:
        perception.watch_for(name)
    return perception


def _describe(detection: "Detection", photo: "Photo", *, has_depth: bool) -> dict[str, Any]:
    import numpy as np

    distance = round(float(np.median(photo.frame.depth[detection.mask])), 2) if has_depth else None
    box = photo.corners(detection.box)
    return {"label": detection.label, "score": round(detection.score, 3), "box": box, "distance": distance}


def _in_words(found: dict[str, Any]) -> str:
    words = f"{found['label']} {found['score']:.2f}"
    return words if found["distance"] is None else f"{words} at {found['distance']:.2f} m"
