"""Everyday names for colours."""

import colorsys

import numpy as np
from numpy.typing import NDArray

RGB = {
    "red": (205, 35, 35),
    "orange": (245, 140, 25),
    "yellow": (240, 215, 45),
    "green": (55, 160, 70),
    "blue": (50, 100, 210),
    "purple": (135, 65, 180),
    "pink": (250, 140, 190),
    "brown": (135, 90, 50),
    "white": (250, 250, 250),
    "grey": (130, 130, 135),
    "black": (32, 32, 35),
}
_HUES = ((15, "red"), (42, "orange"), (70, "yellow"), (170, "green"), (255, "blue"), (300, "purple"), (345, "pink"))
# Of value and saturation, from 0 to 1. They suit indoor light.
_BLACK_BELOW, _GREY_BELOW, _WHITE_ABOVE, _BROWN_BELOW = 0.18, 0.2, 0.57, 0.56
_DULL_BELOW, _DULL_BROWN_BELOW = 0.75, 0.8  # an orange of less saturation is brown up to this value, as wood is


def colour_name(red: float, green: float, blue: float) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(red / 255, green / 255, blue / 255)
    if value < _BLACK_BELOW:
        return "black"
    if saturation < _GREY_BELOW:
        return "white" if value > _WHITE_ABOVE else "grey"
    name = next((name for limit, name in _HUES if hue * 360 < limit), "red")
    brown_below = _DULL_BROWN_BELOW if saturation < _DULL_BELOW else _BROWN_BELOW
    return "brown" if name == "orange" and value < brown_below else name


def colour_of(pixels: NDArray[np.uint8]) -> str:
    return colour_name(*np.median(pixels[:: 1 + len(pixels) // 50], axis=0))
