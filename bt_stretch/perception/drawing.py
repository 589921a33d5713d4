"""Detections, drawn on their pictures."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from bt_stretch.perception.interfaces import Detection
from bt_stretch.perception.words import PERSON
from bt_stretch.robot.link import Frame

PERSON_COLOUR = "#ff5a5a"
THING_COLOURS = ("#ffd43b", "#69db7c", "#4dd0e1", "#74a9ff", "#d0a2ff", "#ffa94d")  # light, to carry black text
TINT = 0.35  # how strongly a mask is coloured
TEXT_HEIGHT, LINE_WIDTH = 14, 2  # pixels
LARGEST_TILE, WIDEST_SHEET, GAP = 640, 5120, 4  # pixels


def draw(frame: Frame, found: Sequence[Detection], longest_side: int, *, masks: bool) -> Image.Image:
    """The picture, scaled to `longest_side`, with a labelled box for each detection. The first is drawn on top."""
    pixels = frame.rgb.copy()
    if masks:
        for detection in found:
            tint = np.array(ImageColor.getrgb(_colour(detection)))
            pixels[detection.mask] = (1 - TINT) * frame.rgb[detection.mask] + TINT * tint
    picture = ImageOps.contain(Image.fromarray(pixels), (longest_side, longest_side))
    scale = longest_side / max(frame.depth.shape)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(TEXT_HEIGHT)
    for detection in reversed(found):
        top, bottom, left, right = (edge * scale for edge in detection.box)
        pen.rectangle((left, top, right, bottom), outline=_colour(detection), width=LINE_WIDTH)
    for detection in reversed(found):  # after all the boxes, so that no line crosses a word
        top, _, left, _ = (edge * scale for edge in detection.box)
        text = f" {detection.label} {detection.score:.2f} "
        width, height = pen.textlength(text, font), TEXT_HEIGHT + LINE_WIDTH
        x, y = max(min(left, picture.width - width), 0), max(top - height, 0)
        pen.rectangle((x, y, x + width, y + height), fill=_colour(detection))
        pen.text((x, y), text, fill="black", font=font)
    return picture


def _colour(detection: Detection) -> str:
    if detection.label == PERSON:
        return PERSON_COLOUR
    return THING_COLOURS[zlib.crc32(ascii(detection.label).encode()) % len(THING_COLOURS)]


def tile_size(count: int) -> int:
    """The longer side of each of so many pictures on one sheet."""
    return min(LARGEST_TILE, WIDEST_SHEET // _columns(count))


def sheet(pictures: Sequence[Image.Image]) -> Image.Image:
    """The pictures in a grid, in reading order."""
    columns = _columns(len(pictures))
    rows = math.ceil(len(pictures) / columns)
    across = max(picture.width for picture in pictures) + GAP
    down = max(picture.height for picture in pictures) + GAP
    whole = Image.new("RGB", (columns * across - GAP, rows * down - GAP), "white")
    for index, picture in enumerate(pictures):
        row, column = divmod(index, columns)
        whole.paste(picture, (column * across, row * down))
    return whole


def _columns(count: int) -> int:
    return math.ceil(math.sqrt(count))
