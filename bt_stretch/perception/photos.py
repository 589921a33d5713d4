"""Picture files as frames, so that the robot's perception can look at them."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from bt_stretch.errors import BadInput
from bt_stretch.perception.masks import Box
from bt_stretch.robot.link import Frame

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
MOST_MEGAPIXELS = 120
LONGEST_SIDE = 1280  # pixels; a larger picture is shrunk, since no detector looks at more
SHORTEST_SIDE = 16  # pixels, after shrinking
FOCAL_LENGTH = 0.95  # of the longer side. A file does not say, so this is the head camera's
BACKDROP = 2.0  # metres: without depth a picture is a flat wall, and so a thing's mask is its whole box
SHAPE_TOLERANCE = 0.02  # by which the proportions of a picture and its depth may differ
NO_READING = 65535  # which some depth cameras write instead of 0
_ON_ITS_SIDE = (5, 6, 7, 8)  # EXIF orientations
_DEEP_GREY = ("I;16", "I;16L", "I;16B", "I")  # Pillow's modes


@dataclass(frozen=True)
class Photo:
    frame: Frame  # upright, and perhaps shrunk
    size: tuple[int, int]  # the width and height of the upright picture in the file

    def corners(self, box: Box) -> tuple[int, int, int, int]:
        """A box in the frame as left, top, right and bottom in the file's own pixels."""
        top, bottom, left, right = box
        height, width = self.frame.depth.shape
        across, down = self.size[0] / width, self.size[1] / height
        return round(left * across), round(top * down), round(right * across), round(bottom * down)


def read_photo(path: Path, depth_path: Path | None = None) -> Photo:
    colour, size = _read_colour(path)
    if depth_path is None:
        depth = np.full((colour.height, colour.width), BACKDROP, np.float32)
    else:
        depth = _read_depth(depth_path, size, colour.size)
    focal = FOCAL_LENGTH * max(colour.size)
    intrinsics = np.array([[focal, 0, colour.width / 2], [0, focal, colour.height / 2], [0, 0, 1]])
    return Photo(Frame(np.array(colour), depth, intrinsics, np.eye(4)), size)


def _read_colour(path: Path) -> tuple[Image.Image, tuple[int, int]]:
    """The picture as a viewer shows it, and its size before shrinking."""
    with _opened(path) as image:
        width, height = image.size
        image.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))  # a large JPEG is then never decoded in full
        image.load()
        if image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE:
            width, height = height, width
        ImageOps.exif_transpose(image, in_place=True)
        colour = _as_rgb(image)
    colour.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if min(colour.size) < SHORTEST_SIDE:
        raise BadInput(f"{path}: at {width} x {height} pixels it is too small or too narrow to show anything")
    return colour, (width, height)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode in (*_DEEP_GREY, "F"):  # converting would clip it to white
        levels = np.asarray(image, np.float32)
        image = Image.fromarray(levels * (255 / (levels.max() or 1)))
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    paper = Image.new("RGB", image.size, "white")
    paper.paste(layer, mask=layer)
    return paper


def _read_depth(path: Path, picture_size: tuple[int, int], frame_size: tuple[int, int]) -> NDArray[np.float32]:
    """In metres, with a value for each pixel of the frame."""
    with _opened(path) as image:
        if image.mode not in _DEEP_GREY:
            raise BadInput(f"{path}: depth must be a 16-bit greyscale picture, in millimetres")
        ImageOps.exif_transpose(image, in_place=True)
        width, height = picture_size
        if abs((image.width / image.height) / (width / height) - 1) > SHAPE_TOLERANCE:
            raise BadInput(f"{path}: {image.width} x {image.height} does not fit a picture of {width} x {height}")
        millimetres = np.array(image.resize(frame_size, Image.Resampling.NEAREST), np.float32)
    millimetres[millimetres >= NO_READING] = 0
    if not (millimetres > 0).any():
        raise BadInput(f"{path}: no pixel has a depth")
    return millimetres / np.float32(1000)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Pillow reads lazily, so damage may show anywhere in the block."""
    too_large = BadInput(f"{path}: a picture may have at most {MOST_MEGAPIXELS} megapixels")
    try:
        # Pillow warns of sizes within our limit, and of odd metadata.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MOST_MEGAPIXELS * 1e6:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise BadInput(f"{path}: this is no picture that can be read; save it as one of {', '.join(FORMATS)}") from None
    except (OSError, RuntimeError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"the picture is damaged: {error}"
        raise BadInput(f"{path}: {cause}") from None
