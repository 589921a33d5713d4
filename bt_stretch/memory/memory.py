"""Everything that one robot remembers of its home."""

import operator
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from bt_stretch.memory.lumps import Lumps
from bt_stretch.memory.objects import LIKENESS_SCORE, Objects
from bt_stretch.memory.occupancy import Occupancy
from bt_stretch.memory.places import Places
from bt_stretch.memory.rooms import Rooms
from bt_stretch.memory.scan_map import ScanMap
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.memory.voxels import SCENERY, Voxels
from bt_stretch.perception.colours import colour_of
from bt_stretch.perception.interfaces import Detection, Detector, Encoder, Perception
from bt_stretch.perception.masks import mask_in_box
from bt_stretch.perception.words import HOUSEHOLD, bare_name, split_colour
from bt_stretch.robot.kinematics import Pose
from bt_stretch.robot.link import Frame

RANKED_REGIONS = 20  # most like a text, that `locate` considers
CHECKED_PICTURES = 3  # of theirs, that it shows to the detector
MOST_ADOPTED_POINTS = 5000


@dataclass(frozen=True)
class Held:
    """What the gripper holds. The sizes are guesses unless the robot picked it up itself."""

    names: tuple[str, ...]
    pitch: float = -0.1  # of the wrist, at which it is upright
    below: float = 0.07  # from the grasp centre down to its base
    radius: float = 0.05
    above: float = 0.05  # from the grasp centre up to its top
    is_upright: bool = False  # whether it must be kept so
    thing: Thing | None = None  # as it stood before it was picked up
    rgb: tuple[float, ...] | None = None  # as the head saw it then


@dataclass
class Memory:
    home: Pose
    occupancy: Occupancy = field(default_factory=Occupancy)
    objects: Objects = field(default_factory=Objects)
    voxels: Voxels = field(default_factory=Voxels)
    scan_map: ScanMap = field(default_factory=ScanMap)  # only the ticking thread changes it, without the lock
    places: Places = field(default_factory=Places)  # change it with `learn`
    lumps: Lumps = field(default_factory=Lumps)  # since the robot was connected
    held: Held | None = None
    viewpoints: list[Pose] = field(default_factory=list)  # where it has looked all around
    looked_at: list[float] = field(default_factory=list)  # and when
    changed_at: float = -np.inf  # when a thing was last found to have gone, which voids any search before
    lock: threading.Lock = field(default_factory=threading.Lock)  # held by the background job that maps or plans
    _surveyed: tuple[tuple[object, ...], list[Thing], Rooms] | None = None  # the rooms, after what they were made from

    def learn(self, places: Places) -> None:
        self.occupancy.fences = np.vstack([np.empty((0, 2)), *(zone.fence for zone in places.keep_out.values())])
        self.places = places

    def survey(self) -> Rooms:
        """The rooms, by the map as it is. Slow, unless nothing has changed since the last time."""
        occupancy, things = self.occupancy, self.objects.things()
        sources = (occupancy.floor.points, occupancy.solid.points, occupancy.lidar.points, self.places)
        if self._surveyed:
            old_sources, old_things, rooms = self._surveyed
            if things == old_things and all(map(operator.is_, sources, old_sources)):
                return rooms
        rooms = Rooms(occupancy, things, self.places)
        self._surveyed = (sources, things, rooms)
        return rooms

    def add_view(self, view: View, perception: Perception, now: float) -> None:
        """Map a frame, and have the detector look at all of it."""
        self.occupancy.add_view(view)
        self.add_detections(view, perception.detect(view.frame), perception, now)

    def add_detections(
        self, view: View, detections: list[Detection], perception: Perception, now: float, subject: Thing | None = None
    ) -> None:
        """`subject` is what the robot looked at, to make sure of it."""
        if perception.keeps_features and perception.encoder:
            self.voxels.add_view(view, detections, perception.encoder, now)
        instance = self.objects.instance_of(subject) if subject else None
        if instance and instance.by_likeness and perception.encoder:
            detections = _named_by_likeness(instance.label, view.frame, detections, perception.encoder)
        self.objects.add_view(view, detections, now, subject)

    def note_look(self, pose: Pose, now: float) -> None:
        self.viewpoints.append(pose)
        self.looked_at.append(now)

    def forget(self, thing: Thing) -> None:
        self.voxels.erase(self.objects.points_of(thing))
        self.objects.forget(thing)

    def locate(
        self, text: str, encoder: Encoder, detector: Detector, vocabulary: Sequence[str] = HOUSEHOLD
    ) -> Thing | None:
        """Ask the detector about the pictures most like the text. Failing that, take a region whose feature matches."""
        colour, label = split_colour(text)
        text = bare_name(text)
        ranked = self.voxels.rank(encoder.encode_texts([text])[0], RANKED_REGIONS)
        sources = list(dict.fromkeys(region.source for _, region in ranked))[:CHECKED_PICTURES]

        def adopt(frame: Frame, mask: NDArray[np.bool_]) -> Thing | None:
            rows, columns = np.nonzero(mask)
            stride = 1 + len(rows) // MOST_ADOPTED_POINTS
            points = frame.unproject(rows, columns, frame.depth[rows, columns])[::stride]
            if self.voxels.still_holds(points) and colour in ("", seen := colour_of(frame.rgb[mask])):
                return self.objects.adopt(label, seen, points)
            return None

        for source in (source for source in sources if text not in source.lacks):
            frame = source.frame()
            for found in detector.detect(frame, vocabulary, [text]):
                if found.label == label and (thing := adopt(frame, found.mask)):
                    return thing
            source.lacks.add(text)
        for cosine, region in ranked:
            if cosine >= encoder.threshold and region.size < SCENERY:
                frame = region.source.frame()
                if thing := adopt(frame, mask_in_box(frame, region.box)):
                    return thing
        return None


def _named_by_likeness(text: str, frame: Frame, detections: list[Detection], encoder: Encoder) -> list[Detection]:
    """The detections, with the text as the name of those whose features match it."""
    if not detections:
        return []
    cosines = encoder.encode_regions(frame, detections) @ encoder.encode_texts([text])[0]
    return [
        replace(found, label=text, score=LIKENESS_SCORE, guesses={}) if cosine >= encoder.threshold else found
        for found, cosine in zip(detections, cosines, strict=True)
    ]
