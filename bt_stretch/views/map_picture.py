"""A map from above, for people: rooms, things, named places and keep-out zones, on a grid of metres."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.places import Places
from bt_stretch.memory.rooms import Rooms
from bt_stretch.memory.things import Thing
from bt_stretch.views.text import printable

LONGEST_SIDE, MOST_PIXELS_A_METRE = 1400, 110  # pixels
UNKNOWN, FLOOR, WALL, GRID = (232, 232, 232), (255, 255, 255), (40, 40, 40), (0, 0, 0, 28)
INK, PLACE, ZONE, ZONE_TINT = (30, 30, 30), (0, 70, 190), (190, 0, 0), (220, 0, 0, 70)
TINT_STEP, TINT_STRENGTH = 0.382, 0.28  # of the circle of hues, from one room to the next, so that none repeats
FURNITURE_SHADE = 0.78
SMALL, LARGE = 13, 21  # pixels of text
DOT = 4  # pixels
ARROW = 0.4  # metres
MOST_GRID_LINES = 30


def map_picture(rooms: Rooms, things: Sequence[Thing], places: Places) -> Image.Image:
    canvas = _Canvas(rooms)
    canvas.draw_grid()
    for name, zone in places.keep_out.items():
        corners = (*canvas.pixel(zone.left, zone.top), *canvas.pixel(zone.right, zone.bottom))
        canvas.draw.rectangle(corners, ZONE_TINT, ZONE, width=2)
        canvas.write(f"keep out: {name}", (zone.left + zone.right) / 2, (zone.bottom + zone.top) / 2, ZONE)
    for room in rooms.all:
        canvas.write(room.name if room.is_sure else f"{room.name}?", *room.at, INK, LARGE)
    for name, mark in places.spots.items():
        canvas.mark(name, mark.x, mark.y, PLACE)
        if mark.heading is not None:
            tip = canvas.pixel(mark.x + ARROW * math.cos(mark.heading), mark.y + ARROW * math.sin(mark.heading))
            canvas.draw.line([canvas.pixel(mark.x, mark.y), tip], PLACE, width=3)
    for thing in things:
        canvas.mark(thing.label, thing.x, thing.y, INK)
    return canvas.image


def floor_picture(rooms: Rooms) -> Image.Image:
    """A pixel for each cell, with y upward and a tint for each room."""
    plan = rooms.plan
    colours = np.where(plan.known[..., None], FLOOR, UNKNOWN).astype(float)
    in_room = plan.rooms > 0
    tints = [colorsys.hsv_to_rgb(n * TINT_STEP % 1, TINT_STRENGTH, 1) for n in range(len(rooms.all) + 1)]
    colours[in_room] = 255 * np.array(tints)[plan.rooms[in_room]]
    colours[plan.occupied] *= FURNITURE_SHADE
    colours[plan.walls] = WALL
    return Image.fromarray(colours.astype(np.uint8).transpose(1, 0, 2)[::-1])


class _Canvas:
    def __init__(self, rooms: Rooms) -> None:
        plan = rooms.plan
        metres = np.multiply(plan.shape, CELL)
        self._low, self._high = plan.origin, plan.origin + metres
        self._scale = min(LONGEST_SIDE / metres.max(), MOST_PIXELS_A_METRE)
        width, height = (metres * self._scale).round().astype(int).tolist()
        self.image = floor_picture(rooms).resize((width, height), Image.Resampling.NEAREST)
        self.draw = ImageDraw.Draw(self.image, "RGBA")
        self._written: list[tuple[float, float, float, float]] = []

    def pixel(self, x: float, y: float) -> tuple[float, float]:
        return (x - self._low[0]) * self._scale, (self._high[1] - y) * self._scale

    def draw_grid(self) -> None:
        """With its numbers, so that people can read off where to put a name or a zone."""
        font, (width, height) = ImageFont.load_default(SMALL), self.image.size
        step = math.ceil((self._high - self._low).max() / MOST_GRID_LINES)
        for x in range(math.ceil(self._low[0] / step) * step, math.ceil(self._high[0]), step):
            column, _ = self.pixel(x, 0)
            self.draw.line([(column, 0), (column, height)], GRID)
            self.draw.text((column, height - 2), f"x {x}", INK, font, "md")
        for y in range(math.ceil(self._low[1] / step) * step, math.ceil(self._high[1]), step):
            _, row = self.pixel(0, y)
            self.draw.line([(0, row), (width, row)], GRID)
            self.draw.text((2, row), f"y {y}", INK, font, "lm")

    def mark(self, text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
        column, row = self.pixel(x, y)
        self.draw.ellipse((column - DOT, row - DOT, column + DOT, row + DOT), colour, "white")
        self.write(text, x, y, colour, lines_off=(-1, 1, -2, 2))

    def write(
        self,
        text: str,
        x: float,
        y: float,
        colour: tuple[int, int, int],
        size: int = SMALL,
        lines_off: Sequence[int] = (0, -1, 1),
    ) -> None:
        """At the first of these offsets where it covers no other text, if there is one."""
        font, text, (column, row) = ImageFont.load_default(size), printable(text), self.pixel(x, y)
        spots = [(column, row + lines * size) for lines in lines_off]
        free = (spot for spot in spots if self._is_free(self.draw.textbbox(spot, text, font, "mm")))
        spot = next(free, spots[0])
        self._written.append(self.draw.textbbox(spot, text, font, "mm"))
        self.draw.text(spot, text, colour, font, "mm", stroke_width=2, stroke_fill="white")

    def _is_free(self, box: tuple[float, float, float, float]) -> bool:
        left, top, right, bottom = box
        return not any(left < r and l_ < right and top < b and t < bottom for l_, t, r, b in self._written)
