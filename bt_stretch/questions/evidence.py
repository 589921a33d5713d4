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


def best_picture(thing: Thing, memory: Memory) -> Source | None:
    """Of the pictures that show the thing, the newest in which the detector named it."""
    points = memory.objects.points_of(thing)
    reach = max(thing.size[:2]) / 2 + 0.1
    named = [
        s for s in memory.voxels.sources if math.dist(s.seen.get(thing.label, (math.inf, 0)), thing.centre[:2]) < reach
    ]
    showing = [region.source for region in memory.voxels.regions_at(points)]
    return next((source for source in showing if source in named), next(iter(named[::-1] or showing), None))


def pictures_for(inquiry: Inquiry, memory: Memory) -> list[tuple[Source, Image.Image, str]]:
    """With a box around each thing that the answer rests on. If it rests on none, the pictures that came closest."""
    verdict = inquiry.verdict
    shown: dict[Source, list[Thing]] = {}
    for thing in verdict.things if verdict else ():
        if source := inquiry.checked.get(thing.id) or best_picture(thing, memory):
            shown.setdefault(source, []).append(thing)
    cited = [number for number in verdict.images if number in inquiry.pictures] if verdict else []
    for number in cited or ([] if shown else inquiry.relevant[:3]):
        shown.setdefault(inquiry.pictures[number], [])
    pictures = []
    for source, things in list(shown.items())[:MOST_PICTURES]:
        frame = source.frame()
        image = Image.fromarray(frame.rgb)
        for _, rows, columns, _ in (frame.project(memory.objects.points_of(thing)) for thing in things):
            if len(rows):
                box = (columns.min() - 4, rows.min() - 4, columns.max() + 4, rows.max() + 4)
                ImageDraw.Draw(image).rectangle(box, outline=(255, 0, 255), width=2)
        names = [f"{thing.colour} {thing.label}" for thing in things] or [*source.seen] or ["nothing that has a name"]
        pictures.append((source, image, ", ".join(names)))
    return pictures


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
