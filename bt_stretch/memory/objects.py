"""Object instances, built up from detections that are sometimes missing and sometimes wrong."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bt_stretch.memory.belief import BELIEVED, NOT_SEEN, POSSIBLE, SURE, Belief, Sighting, weight_of_view
from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.outliers import of_the_person, of_the_thing
from bt_stretch.memory.things import Parts, Thing, is_a_part
from bt_stretch.memory.view import View
from bt_stretch.perception.colours import colour_of
from bt_stretch.perception.interfaces import Detection
from bt_stretch.perception.masks import Mask, area, is_cut_off, middle_half, shared_area, window
from bt_stretch.perception.sizes import longest
from bt_stretch.perception.words import PERSON, usual_name
from bt_stretch.robot.kinematics import Array

DETECTION_RANGE = 4.0  # metres
GONE_SHARE = 0.6  # of a thing's points; once that many are seen through, all of it has gone
SAME_SHARE = 0.6  # of the points of each, that must lie in the other's box, for two to be one whatever their names
TOUCHING, TOUCHING_GROWTH = 0.04, 0.01  # metres between two sightings of one thing; and more for each metre away
JOINS_FROM = 0.3  # the score from which a detection is taken for a part of what it touches, if that has its name
FEWEST_POINTS = 3
BODY_WIDTH, UPRIGHT_WIDTH = 0.4, 1.0  # metres: of a person; and the most for one who has taken a step
FURNITURE, FRINGE = 0.55, 0.1  # metres wide, at least; and the share of its points, each side, that may be another's
IN_FRONT_SHARE, MUCH_SMALLER = 0.8, 0.3  # of a box that lies in a larger one's, and takes its pixels from it
KEPT_PICTURE, LIKENESS_SCORE = 0.5, 0.85  # the weight of a sighting in one; the score of a feature that matches
CELL = 0.03  # metres between an instance's points
SPHERE_MARGIN = 0.1  # metres around a thing's box, in telling whether it may be in view
HALF_A_PICTURE = 0.55  # of its side: a little over a half, so that nothing at the edge is left out


@dataclass(eq=False)
class Instance:
    id: int
    belief: Belief = field(default_factory=Belief)
    cloud: Cloud = field(default_factory=lambda: Cloud(CELL))
    colours: Counter[str] = field(default_factory=Counter)
    by_likeness: bool = False  # `locate` gave it its name, so the detector's other names do not count against that
    seen_at: float = -np.inf
    thing: Thing | None = None  # as it last looked
    names: dict[str, float] = field(default_factory=dict)  # and what it then might be called

    @property
    def label(self) -> str:
        return next(iter(self.belief.names()), "")

    def gap_to(self, points: Array) -> float:
        (my_low, my_high), (low, high) = _bounds(self.cloud.points), _bounds(points)
        return float(np.maximum(my_low - high, low - my_high).max())

    def describe(self) -> Thing:
        stray = len(self.cloud) // 100  # points at each end of each axis, that the box leaves out
        low, high = np.sort(self.cloud.points, axis=0)[[stray, -1 - stray]]
        x, y, z = ((low + high) / 2).round(3).tolist()
        size = tuple((high - low).round(3).tolist())
        confidence = round(max(self.belief.names().values(), default=0.0), 3)
        return Thing(self.id, self.label, self.colours.most_common(1)[0][0], x, y, z, size, confidence)


class _Published(NamedTuple):
    thing: Thing
    seen_at: float
    names: dict[str, float]


class Objects:
    def __init__(self) -> None:
        self.instances: list[Instance] = []
        self.next_id = itertools.count(1).__next__
        self._published: list[_Published] = []  # replaced whole, so that a tick can read it without the lock
        self._parts = Parts()
        self._joined: dict[int, int] = {}  # the id of a part, and of what it became one with

    def things(self, *, seen_since: float = -np.inf) -> list[Thing]:
        recent = (entry.thing for entry in self._published if entry.seen_at >= seen_since)
        return [thing for thing in recent if thing.confidence >= BELIEVED]

    def doubts(self, name: str, least: float = POSSIBLE) -> list[Thing]:
        """What may go by this name, but is not surely so, nor surely something else. The likeliest comes first."""
        chances = {}
        certain = [thing for thing in self.things() if thing.confidence >= SURE and thing.is_called(name)]
        for thing, _, names in self._published:
            fitting = (share for label, share in names.items() if replace(thing, label=label).is_called(name))
            chance = max(fitting, default=0.0)
            if least <= chance < SURE and thing.confidence < SURE + chance and not _encloses_any(thing, certain):
                chances[thing] = chance
        return sorted(chances, key=chances.__getitem__, reverse=True)

    def latest(self, thing: Thing) -> Thing | None:
        """The same thing as it is now believed to be, perhaps under another name, unless it has been forgotten."""
        return next((entry.thing for entry in self._published if entry.thing.id == self._id_of(thing)), None)

    def seen_at(self, thing: Thing) -> float:
        return next((entry.seen_at for entry in self._published if entry.thing.id == self._id_of(thing)), -np.inf)

    def instance_of(self, thing: Thing) -> Instance | None:
        return next((instance for instance in self.instances if instance.id == self._id_of(thing)), None)

    def points_of(self, thing: Thing) -> Array:
        instance = self.instance_of(thing)
        return instance.cloud.points if instance else np.empty((0, 3))

    def core_of(self, thing: Thing) -> Thing:
        """The thing with the box to keep a distance from. A detector's box round furniture takes in its neighbours."""
        points = self.points_of(thing)[:, :2]
        if thing.label == PERSON:  # they may turn round, so their thin side counts as their wide one
            depth, width = (max(side, BODY_WIDTH) for side in thing.size[:2])
            return replace(thing, size=(depth, width, thing.size[2]))
        if max(thing.size[:2]) < FURNITURE or not len(points):
            return thing
        low, high = np.quantile(points, (FRINGE, 1 - FRINGE), axis=0)
        (x, y), (depth, width) = ((low + high) / 2).tolist(), (high - low).tolist()
        return replace(thing, x=x, y=y, size=(depth, width, thing.size[2]))

    def add_view(self, view: View, detections: list[Detection], now: float, subject: Thing | None = None) -> None:
        """`subject` is what the robot looked at. If the detector finds nothing there, that counts against it."""
        for instance in self._in_view(view):
            _drop_what_has_gone(instance, view)
        self.instances = [instance for instance in self.instances if len(instance.cloud)]
        seen: set[Instance] = set()
        for detection in sorted(detections, key=lambda detection: detection.score):  # from here, the last one stays
            if detection.guesses and (sighted := self._add_detection(view, detection, detections)):
                sighted.seen_at = now
                seen.add(sighted)
        looked_at = self.instance_of(subject) if subject else None
        if looked_at and looked_at not in seen and _note_miss(looked_at, view):
            seen.add(looked_at)
        self.publish(seen)

    def adopt(self, label: str, colour: str, points: Array) -> Thing | None:
        """Believe in a thing that was found in a kept picture, unless a closer look has already spoken against that."""
        instance = next((i for i in self.instances if i.label == label and i.gap_to(points) < TOUCHING), None)
        if instance is None:
            instance = Instance(self.next_id(), by_likeness=True)
            instance.cloud.add(points)
            self.instances.append(instance)
        elif instance.belief.was_missed and instance.describe().confidence < SURE:
            return None
        if all(sighting.viewpoint for sighting in instance.belief.sightings):  # a second match is no new evidence
            instance.belief.add(Sighting(None, KEPT_PICTURE, {label: LIKENESS_SCORE}))
        instance.colours[colour] += instance.colours.total() + 1  # which outvotes all earlier colours
        self.publish([instance])
        return instance.describe()

    def forget(self, thing: Thing) -> None:
        parts = [i.id for i in self.instances if i.thing and is_a_part(i.thing, [self.latest(thing) or thing])]
        self.instances = [i for i in self.instances if i.id not in (self._id_of(thing), *parts)]
        self.publish([])

    def publish(self, changed: Iterable[Instance]) -> None:
        for instance in changed:
            instance.thing, instance.names = instance.describe(), instance.belief.names()
        entries = [_Published(i.thing, i.seen_at, i.names) for i in self.instances if i.thing]
        parts = self._parts.among([entry.thing for entry in entries])
        self._published = [entry for entry in entries if entry.thing not in parts]
        remaining = {instance.id for instance in self.instances}
        self._joined = {part: whole for part, whole in self._joined.items() if whole in remaining}

    def _id_of(self, thing: Thing) -> int:
        return self._joined.get(thing.id, thing.id)

    def _add_detection(self, view: View, detection: Detection, others: list[Detection]) -> Instance | None:
        all_points, depths, rows, columns = view.surface
        inside = np.flatnonzero(view.within(_own_pixels(detection, others)) & (depths < DETECTION_RANGE))
        if len(inside) < FEWEST_POINTS:  # little is left of a small, far thing once the floor and a wall are cut away
            inside = np.flatnonzero(view.within(_middle_of(detection)) & (depths < DETECTION_RANGE))
        if len(inside):
            width = (detection.box[3] - detection.box[2]) * np.median(depths[inside]) / view.frame.intrinsics[0, 0]
            points = all_points[inside]
            inside = inside[of_the_person(points) if detection.name == PERSON else of_the_thing(points, width)]
        if len(inside) < FEWEST_POINTS:
            return None
        points, distance = all_points[inside], float(np.median(depths[inside]))
        instance = self._join(self._instances_of(view, detection, points, TOUCHING + TOUCHING_GROWTH * distance))
        if detection.name == PERSON:
            _drop_where_they_were(instance, points)
        instance.cloud.add(points)
        instance.colours[colour_of(view.frame.rgb[rows[inside], columns[inside]])] += len(inside)
        weight = weight_of_view(distance, _length(points), is_cut_off=is_cut_off(detection.box, view.frame))
        instance.belief.add(Sighting(_viewpoint(view), weight, detection.guesses))
        return instance

    def _instances_of(self, view: View, detection: Detection, points: Array, slack: float) -> list[Instance]:
        """Those that fill the same space, whatever their names. Failing that, those of its name that it touches, if
        such a thing can be as large as both."""
        name = usual_name(detection.name)
        touching = [instance for instance in self.instances if instance.gap_to(points) < slack]
        namesakes = [i for i in touching if usual_name(i.label) == name]
        same = [i for i in touching if not i.by_likeness and _fills_same_space(i, view, points, slack)]
        if same and not any(instance in namesakes for instance in same):
            return [min(same, key=lambda instance: abs(len(instance.cloud) - len(points)))]
        fitting = [i for i in namesakes if i in same or _length(i.cloud.points, points) < longest(name)]
        return [i for i in fitting if i in same or detection.score >= JOINS_FROM]

    def _join(self, parts: list[Instance]) -> Instance:
        if not parts:
            self.instances.append(Instance(self.next_id()))
            return self.instances[-1]
        whole, *others = parts
        for part in others:
            whole.cloud.add(part.cloud.points)
            whole.colours += part.colours
            for sighting in part.belief.sightings:
                whole.belief.add(sighting)
            self.instances.remove(part)
            self._joined = {old: whole.id if new == part.id else new for old, new in self._joined.items()}
            self._joined[part.id] = whole.id
        return whole

    def _in_view(self, view: View) -> list[Instance]:
        """Those whose bounding sphere reaches into the camera's cone, and is not out of its range."""
        things = [instance.thing or instance.describe() for instance in self.instances]
        centres = np.array([thing.centre for thing in things]).reshape(-1, 3)
        sizes = np.array([thing.size for thing in things]).reshape(-1, 3)
        radii = np.linalg.norm(sizes, axis=1) / 2 + SPHERE_MARGIN
        in_camera = (centres - view.frame.pose[:3, 3]) @ view.frame.pose[:3, :3]
        x, y, z = np.abs(in_camera).T
        y_slope, x_slope = np.divide(view.frame.depth.shape, view.frame.intrinsics[0, 0]) * HALF_A_PICTURE
        in_range = (in_camera[:, 2] > -radii) & (z - radii < 2 * DETECTION_RANGE)
        within_width = x - z * x_slope < radii * np.hypot(1, x_slope)
        within_height = y - z * y_slope < radii * np.hypot(1, y_slope)
        return list(itertools.compress(self.instances, in_range & within_width & within_height))


def _encloses_any(thing: Thing, others: list[Thing]) -> bool:
    """Then it is only a rough sighting of that other."""
    return any((np.abs(np.subtract(other.centre, thing.centre)) < np.divide(thing.size, 2)).all() for other in others)


def _bounds(points: Array) -> tuple[Array, Array]:
    axes = points.T.copy()  # NumPy reduces along rows much faster
    return axes.min(axis=1), axes.max(axis=1)


def _length(*clouds: Array) -> float:
    low, high = _bounds(np.vstack(clouds))
    return float(max(high - low))


def _viewpoint(view: View) -> tuple[float, float]:
    x, y = view.frame.pose[:2, 3].round(2).tolist()
    return x, y


def _drop_what_has_gone(instance: Instance, view: View) -> None:
    gone, count = view.seen_through(instance.cloud.points), len(instance.cloud)
    # What is left of a thing that has gone is the part that lay against the floor or a table.
    instance.cloud.remove(np.arange(count) if len(gone) > GONE_SHARE * count else gone)


def _drop_where_they_were(person: Instance, points: Array) -> None:
    """Someone who has taken a step hides the place that they have left, so the camera cannot see through it."""
    old = person.cloud.points[:, :2]
    if len(old) and np.ptp(old, axis=0).max() < UPRIGHT_WIDTH:  # someone who lies is seen in parts
        person.cloud.remove(np.flatnonzero(np.hypot(*(old - np.median(points[:, :2], axis=0)).T) > BODY_WIDTH * 0.75))


def _own_pixels(detection: Detection, others: list[Detection]) -> Mask:
    """A table's box also holds what stands on it. What seems to be in a person's box is mostly a part of them."""
    mask = detection.mask
    if detection.name == PERSON:
        return mask
    for other in others:
        is_within = shared_area(other.box, detection.box) > IN_FRONT_SHARE * area(other.box)
        if other.label and is_within and area(other.box) < MUCH_SMALLER * area(detection.box):
            mask = mask & ~other.mask
    return mask


def _middle_of(detection: Detection) -> Mask:
    mask = np.zeros_like(detection.mask)
    mask[window(middle_half(detection.box))] = True
    return mask


def _fills_same_space(instance: Instance, view: View, points: Array, slack: float) -> bool:
    def lies_in(some: Array, others: Array) -> bool:
        low, high = _bounds(others)
        return bool(((some > low - slack) & (some < high + slack)).all(axis=1).mean() > SAME_SHARE)

    known = instance.cloud.points
    in_picture = known[view.frame.project(known)[0]]
    return len(in_picture) > 0 and lies_in(points, known) and lies_in(in_picture, points)


def _note_miss(instance: Instance, view: View) -> bool:
    """Return whether it was in sight, so that the detector could have found it."""
    points = instance.cloud.points
    _, rows, columns, depths = view.frame.project(points[view.confirms(points)])
    if len(rows) < FEWEST_POINTS:
        return False
    box = (int(rows.min()), int(rows.max()), int(columns.min()), int(columns.max()))
    length = max(instance.describe().size)
    weight = weight_of_view(float(np.median(depths)), length, is_cut_off=is_cut_off(box, view.frame))
    instance.belief.add(Sighting(_viewpoint(view), NOT_SEEN * weight, {}))
    return True
