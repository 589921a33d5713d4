"""Object instances, built up from detections that are sometimes missing and sometimes wrong."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.view import View, depth_error
from bt_stretch.perception.colours import colour_of
from bt_stretch.perception.interfaces import Detection
from bt_stretch.perception.words import bare_name, means
from bt_stretch.robot.kinematics import Array

DETECTION_RANGE = 4.0
GONE_SHARE = 0.6  # of a thing's points; once that many are seen through, all of it has gone
RENAMED_SHARE = 0.7  # of its points under another label, for that to count against its own
TOUCHING, TOUCHING_GROWTH = 0.04, 0.01  # metres between two sightings of one thing; and more for each metre away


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
        """Whether `name` is its label or the plural, with or without an article and its colour."""
        return means(name, self.label) or means(name, f"{self.colour} {bare_name(self.label)}")

    @property
    def centre(self) -> tuple[float, float, float]:
        return self.x, self.y, self.z

    @property
    def bottom(self) -> float:
        return self.z - self.size[2] / 2

    @property
    def top(self) -> float:
        return self.z + self.size[2] / 2


@dataclass(eq=False)
class Instance:
    id: int
    label: str
    cloud: Cloud = field(default_factory=lambda: Cloud(0.03))
    colours: Counter[str] = field(default_factory=Counter)
    sightings: int = 0
    denials: int = 0  # frames in which the detector called it something else
    trusted: bool = False  # a pretrained model named it, and may well have other names for it too
    seen_at: float = -np.inf
    thing: Thing | None = None  # as it last looked

    @property
    def confirmed(self) -> bool:
        return self.trusted or (self.sightings >= 2 and self.sightings > self.denials)

    def gap_to(self, points: Array) -> float:
        mine, theirs = self.cloud.points.T.copy(), points.T.copy()  # NumPy reduces along rows much faster
        return float(np.maximum(mine.min(axis=1) - theirs.max(axis=1), theirs.min(axis=1) - mine.max(axis=1)).max())

    def describe(self) -> Thing:
        stray = len(self.cloud) // 100
        low, high = np.sort(self.cloud.points, axis=0)[[stray, -1 - stray]]
        x, y, z = ((low + high) / 2).round(3).tolist()
        size = tuple((high - low).round(3).tolist())
        return Thing(self.id, self.label, self.colours.most_common(1)[0][0], x, y, z, size)


class Objects:
    """The stand-in detector's instances are believed once seen twice, and more often under their label than not."""

    def __init__(self) -> None:
        self.instances: list[Instance] = []
        self.next_id = itertools.count(1).__next__
        self._believed: list[tuple[Thing, float]] = []  # replaced whole, so that a tick can read it without the lock

    def things(self, *, seen_since: float = -np.inf) -> list[Thing]:
        return [thing for thing, seen_at in self._believed if seen_at >= seen_since]

    def latest(self, thing: Thing) -> Thing | None:
        """The same thing as it is now believed to be, unless it has been forgotten."""
        return next((other for other in self.things() if other.id == thing.id), None)

    def seen_at(self, thing: Thing) -> float:
        return next((when for other, when in self._believed if other.id == thing.id), -np.inf)

    def points_of(self, thing: Thing) -> Array:
        return next((i.cloud.points for i in self.instances if i.id == thing.id), np.empty((0, 3)))

    def add_view(self, view: View, detections: list[Detection], now: float, trusted: bool = False) -> bool:
        """Return whether something was seen that another look should confirm."""
        disputed: list[Detection] = []  # one that joined a cup would make it as large as its table for good
        for instance in self._in_view(view):
            denying = self._check(instance, view, [] if instance.trusted else detections)
            disputed += denying if instance.confirmed else []
        self.instances = [i for i in self.instances if len(i.cloud) and i.denials <= i.sightings]
        points, depths, rows, columns = view.surface
        seen = set()
        for detection in detections:
            inside = np.flatnonzero(view.within(detection.mask) & (depths < DETECTION_RANGE))
            if len(inside) >= 3 and detection not in disputed:
                instance = self._instance_for(detection.label, points[inside], float(depths[inside].max()))
                instance.cloud.add(points[inside])
                instance.colours[colour_of(view.frame.rgb[rows[inside], columns[inside]])] += len(inside)
                seen.add(instance)
        for instance in seen:
            instance.sightings += 1
            instance.seen_at, instance.trusted = now, instance.trusted or trusted
        self.publish(seen)
        return any(not instance.confirmed for instance in seen)

    def adopt(self, label: str, colour: str, points: Array) -> Thing:
        """Believe in a thing that was found in a kept picture."""
        instance = self._instance_for(label, points, 1.0)
        if not instance.confirmed:
            instance.cloud.add(points)
            instance.trusted = True
        instance.colours[colour] += instance.colours.total() + 1
        self.publish([instance])
        return instance.describe()

    def forget(self, thing: Thing) -> None:
        self.instances = [instance for instance in self.instances if instance.id != thing.id]
        self.publish([])

    def publish(self, changed: Iterable[Instance]) -> None:
        for instance in changed:
            instance.thing = instance.describe()
        self._believed = [(i.thing, i.seen_at) for i in self.instances if i.thing and i.confirmed]

    def _in_view(self, view: View) -> list[Instance]:
        """Those whose bounding sphere reaches into the camera's cone, and is not out of its range."""
        things = [instance.thing or instance.describe() for instance in self.instances]
        offsets = np.array([thing.centre for thing in things]).reshape(-1, 3) - view.frame.pose[:3, 3]
        radii = np.linalg.norm(np.array([thing.size for thing in things]).reshape(-1, 3), axis=1) / 2 + 0.1
        x, y, z = np.abs(local := offsets @ view.frame.pose[:3, :3]).T
        high, wide = np.divide(view.frame.depth.shape, view.frame.intrinsics[0, 0]) * 0.55
        ahead = (local[:, 2] > -radii) & (z - radii < 2 * DETECTION_RANGE)
        ahead &= (x - z * wide < radii * np.hypot(1, wide)) & (y - z * high < radii * np.hypot(1, high))
        return list(itertools.compress(self.instances, ahead))

    def _check(self, instance: Instance, view: View, detections: list[Detection]) -> list[Detection]:
        """Forget what has gone, and return the detections that call it something else."""
        points = instance.cloud.points
        indices, rows, columns, depths = view.frame.project(points)
        if not len(indices):
            return []
        visible = np.abs(view.frame.depth[rows, columns] - depths) < depth_error(depths)
        rows, columns = rows[visible], columns[visible]
        others = [d for d in detections if d.label != instance.label and len(rows) >= max(3, len(points) // 10)]
        denying = [d for d in others if d.mask[rows, columns].mean() > RENAMED_SHARE]
        instance.denials += bool(denying)
        gone = view.seen_through(points)
        # What is left of a thing that has gone is the part that lay against the floor or a table.
        instance.cloud.remove(np.arange(len(points)) if len(gone) > GONE_SHARE * len(points) else gone)
        return denying

    def _instance_for(self, label: str, points: Array, depth: float) -> Instance:
        """The instance that these points touch. Parts that they join become one."""
        touching = [
            i for i in self.instances if i.label == label and i.gap_to(points) < TOUCHING + TOUCHING_GROWTH * depth
        ]
        if not touching:
            self.instances.append(Instance(self.next_id(), label))
            return self.instances[-1]
        kept, *parts = touching
        for part in parts:
            kept.cloud.add(part.cloud.points)
            kept.colours += part.colours
            kept.sightings, kept.denials = kept.sightings + part.sightings, kept.denials + part.denials
            self.instances.remove(part)
        return kept
