"""The pictures that go with an answer, and how much of the home it rests on."""

import io
import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.things import Thing
from bt_stretch.memory.voxels import Source
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.viewpoints import CloseSight, frontier_leads
from bt_stretch.questions.inquiry import Inquiry
from bt_stretch.robot.kinematics import Array

MOST_PICTURES = 6
_MOST_CLOSEST = 3  # pictures, for an answer that rests on none
_SIGHTING_MARGIN = 0.1  # metres beyond a thing's edge, within which a sighting of its name is of that thing
_BOX_MARGIN, _BOX_COLOUR = 4, (255, 0, 255)  # pixels, and magenta


def best_picture(thing: Thing, memory: Memory) -> Source | None:
    """Of the pictures that show the thing, the newest in which the detector named it."""
    points = memory.objects.points_of(thing)
    reach = max(thing.size[:2]) / 2 + _SIGHTING_MARGIN
    named = [
        source
        for source in memory.voxels.sources
        if thing.label in source.seen and math.dist(source.seen[thing.label], thing.centre[:2]) < reach
    ]
    showing = [region.source for region in memory.voxels.regions_at(points)]
    both = [source for source in showing if source in named]
    best_first = [*both, *reversed(named), *showing]
    return best_first[0] if best_first else None


def pictures_for(inquiry: Inquiry, memory: Memory) -> list[tuple[Source, Image.Image, str]]:
    """With a box around each thing that the answer rests on. If it rests on none, the pictures that came closest."""
    verdict = inquiry.verdict
    shown: dict[Source, list[Thing]] = {}
    for thing in verdict.things if verdict else ():
        if source := inquiry.checked.get(thing.id) or best_picture(thing, memory):
            shown.setdefault(source, []).append(thing)
    cited = [number for number in verdict.images if number in inquiry.pictures] if verdict else []
    for number in cited or ([] if shown else inquiry.relevant[:_MOST_CLOSEST]):
        shown.setdefault(inquiry.pictures[number], [])
    pictures = []
    for source, things in list(shown.items())[:MOST_PICTURES]:
        names = [f"{thing.colour} {thing.label}" for thing in things] or [*source.seen] or ["nothing that has a name"]
        pictures.append((source, _with_boxes(source, things, memory), ", ".join(names)))
    return pictures


def _with_boxes(source: Source, things: list[Thing], memory: Memory) -> Image.Image:
    frame = source.frame()
    image = Image.fromarray(frame.rgb)
    for thing in things:
        _, rows, columns, _ = frame.project(memory.objects.points_of(thing))
        if len(rows):
            left, top = columns.min() - _BOX_MARGIN, rows.min() - _BOX_MARGIN
            right, bottom = columns.max() + _BOX_MARGIN, rows.max() + _BOX_MARGIN
            ImageDraw.Draw(image).rectangle((left, top, right, bottom), outline=_BOX_COLOUR, width=2)
    return image


def described(source: Source, shows: str, path: str | None, now: float) -> dict[str, Any]:
    camera: Array = source.pose
    return {
        "picture": path,
        "shows": shows,
        "x": round(float(camera[0, 3]), 2),
        "y": round(float(camera[1, 3]), 2),
        "heading": round(math.atan2(camera[1, 2], camera[0, 2]), 2),
        "seconds": None if source.time is None else round(source.time, 1),
        "seconds_ago": None if source.time is None else round(now - source.time),
    }


def caption(item: dict[str, Any]) -> str:
    when = "from a saved map" if item["seconds_ago"] is None else f"{item['seconds_ago']} s ago"
    return f"{item['shows']}, seen from ({item['x']:g}, {item['y']:g}) {when}"


def as_jpeg(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "jpeg", quality=90)
    return content.getvalue()


def extent_of_search(planner: Planner, memory: Memory, search: Search) -> dict[str, Any]:
    """The size of what lies beyond the map is unknown, so that is only flagged."""
    sight = CloseSight(planner.grid, memory, search)
    mapped, unsearched = (int(np.count_nonzero(mask)) * CELL**2 for mask in (sight.searchable, sight.unsearched))
    return {
        "mapped_m2": round(mapped, 1),
        "unsearched_m2": round(unsearched, 1),
        "more_to_explore": not memory.viewpoints or bool(frontier_leads(planner, memory, search)),
    }
