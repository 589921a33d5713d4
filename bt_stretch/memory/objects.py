"""Object instances, built up from detections that are sometimes missing and sometimes wrong."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.view import View, depth_error
from bt_stretch.perception.colours import colour_name
from bt_stretch.perception.detector import Detection
from bt_stretch.robot.kinematics import Array

DETECTION_RANGE = 4.0


@dataclass(frozen=True)
class Thing:
    """Something that the robot has seen: the centre and size of its box, in metres in the map."""

    id: int
    label: str
    colour: str
    x: float
    y: float
    z: float
    size: tuple[float, float, float]

    def __str__(self) -> str:
        return self.label

    def is_called(self, name: str) -> bool:
        """Whether `name` is its label, with or without an article and its colour."""
        return bare_name(name) in (bare_name(self.label), f"{self.colour} {bare_name(self.label)}")


def bare_name(name: str) -> str:
    words = name.lower().replace("_", " ").replace("gray", "grey").split()
    return " ".join(words[1:] if words[:1] in (["a"], ["an"], ["the"]) else words)


@dataclass(eq=False)
class _Instance:
    id: int
    label: str
    cloud: Cloud = field(default_factory=lambda: Cloud(0.03))
    colours: Counter[str] = field(default_factory=Counter)
    sightings: int = 0
    denials: int = 0  # frames in which the detector called it something else
    seen_at: float = 0.0
    thing: Thing | None = None  # as it last looked

    @property
    def confirmed(self) -> bool:
        return self.sightings >= 2 and self.sightings > self.denials

    def gap_to(self, points: Array) -> float:
        mine = self.cloud.points
        return float(np.maximum(mine.min(axis=0) - points.max(axis=0), points.min(axis=0) - mine.max(axis=0)).max())

    def describe(self) -> Thing:
        stray = len(self.cloud) // 100
        low, high = np.sort(self.cloud.points, axis=0)[[stray, -1 - stray]]
        x, y, z = ((low + high) / 2).round(3).tolist()
        size = tuple((high - low).round(3).tolist())
        return Thing(self.id, self.label, self.colours.most_common(1)[0][0], x, y, z, size)


class Objects:
    """An instance is believed once it has been seen twice, and more often under its label than under another."""

    def __init__(self) -> None:
        self._instances: list[_Instance] = []
        self._ids = itertools.count(1)
        self._believed: list[tuple[Thing, float]] = []  # replaced whole, so that a tick can read it without the lock

    def things(self, *, seen_since: float = -np.inf) -> list[Thing]:
        return [thing for thing, seen_at in self._believed if seen_at >= seen_since]

    def add_view(self, view: View, detections: list[Detection], now: float) -> bool:
        """Return whether something was seen that another look should confirm."""
        for instance in self._instances:
            self._check(instance, view, detections)
        self._instances = [i for i in self._instances if len(i.cloud) and i.denials <= i.sightings]
        points, depths, rows, columns = view.surface
        seen = set()
        for detection in detections:
            # Both corners of a block, so that no point belongs to the background.
            inside = detection.mask[rows, columns] & detection.mask[rows + view.block - 1, columns + view.block - 1]
            inside &= depths < DETECTION_RANGE
            if np.count_nonzero(inside) >= 3:
                instance = self._instance_for(detection.label, points[inside], float(depths[inside].max()))
                instance.cloud.add(points[inside])
                pixels = view.frame.rgb[rows[inside], columns[inside]]
                colour = colour_name(*np.median(pixels[:: 1 + len(pixels) // 50], axis=0))
                instance.colours[colour] += len(pixels)
                seen.add(instance)
        for instance in seen:
            instance.sightings += 1
            instance.seen_at = now
            instance.thing = instance.describe()
        self._believed = [(i.thing, i.seen_at) for i in self._instances if i.thing and i.confirmed]
        return any(not instance.confirmed for instance in seen)

    def _check(self, instance: _Instance, view: View, detections: list[Detection]) -> None:
        points = instance.cloud.points
        indices, rows, columns, depths = view.frame.project(points)
        if not len(indices):
            return
        visible = np.abs(view.frame.depth[rows, columns] - depths) < depth_error(depths)
        rows, columns = rows[visible], columns[visible]
        if len(rows) >= max(3, len(points) // 10):
            others = (d for d in detections if d.label != instance.label)
            instance.denials += any(d.mask[rows, columns].mean() > 0.7 for d in others)
        gone = view.seen_through(points)
        # What is left of a thing that has gone is the part that lay against the floor or a table.
        instance.cloud.remove(np.arange(len(points)) if len(gone) > 0.6 * len(points) else gone)

    def _instance_for(self, label: str, points: Array, depth: float) -> _Instance:
        """The instance that these points touch. Parts that they join become one."""
        touching = [i for i in self._instances if i.label == label and i.gap_to(points) < 0.04 + 0.01 * depth]
        if not touching:
            self._instances.append(_Instance(next(self._ids), label))
            return self._instances[-1]
        kept, *parts = touching
        for part in parts:
            kept.cloud.add(part.cloud.points)
            kept.colours += part.colours
            kept.sightings, kept.denials = kept.sightings + part.sightings, kept.denials + part.denials
            self._instances.remove(part)
        return kept
