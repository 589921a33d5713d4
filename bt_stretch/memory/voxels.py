"""Semantic voxels: each points to the region of a picture that showed it best, and shares that region's feature."""

import io
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.occupancy import DEPTH_RANGE
from bt_stretch.memory.view import View
from bt_stretch.perception.interfaces import Detection, Encoder, Features
from bt_stretch.perception.masks import Box, box_around
from bt_stretch.robot.kinematics import Array
from bt_stretch.robot.link import Frame

SCENERY = 100.0  # the size, in metres, that a whole picture counts as
BETTER = 0.7  # a region improves a voxel only at this share of its owner's vagueness
WORTH_ENCODING = 0.3  # the share of a region's voxels that it must improve
STILL_THERE, VANISHED = 0.7, 0.3  # the shares of a region's voxels that must remain, and that may go
FEWEST_POINTS = 3  # of a region
SIZE_MARGIN = 0.02  # metres added to a region's size, so that none is 0


@dataclass(frozen=True, eq=False)
class Source:
    """A kept picture."""

    jpeg: bytes
    png: bytes  # millimetres, one depth for each block of pixels
    intrinsics: Array
    pose: Array
    number: int = 0
    time: float | None = None  # None if it is from a saved map
    seen: dict[str, tuple[float, float]] = field(default_factory=dict)  # where the detector named what, however far
    listed: list[str] = field(default_factory=list)  # by the captioner; [""] once it has listed nothing
    lacks: set[str] = field(default_factory=set)  # texts that the detector has not found in it

    @classmethod
    def of(cls, view: View, *, quick: bool = False) -> "Source":
        jpeg, png = io.BytesIO(), io.BytesIO()
        Image.fromarray(view.frame.rgb).save(jpeg, "jpeg", quality=75 if quick else 90)
        millimetres = (view.block_depth * 250).round().clip(0, 16000) * 4  # finer is noise, which does not compress
        Image.fromarray(millimetres.astype(np.uint16)).save(png, "png", compress_level=1 if quick else 6)
        return cls(jpeg.getvalue(), png.getvalue(), view.frame.intrinsics, view.frame.pose)

    @cached_property
    def centre(self) -> Array:
        """The middle of what it shows."""
        frame = self.frame()
        rows, columns = (index * 8 for index in np.nonzero(frame.depth[::8, ::8]))
        points = frame.unproject(rows, columns, np.minimum(frame.depth[rows, columns], DEPTH_RANGE))
        return np.asarray(points.mean(axis=0) if len(points) else self.pose[:3, 3])

    def frame(self) -> Frame:
        image = Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).convert("RGB")
        depth = Image.open(io.BytesIO(self.png), formats=["PNG"]).resize(image.size, Image.Resampling.NEAREST)
        return Frame(
            np.asarray(image), np.divide(np.asarray(depth), 1000, dtype=np.float32), self.intrinsics, self.pose
        )


@dataclass(frozen=True, eq=False)
class Region:
    source: Source
    box: Box
    feature: Features
    size: float
    distance: float

    @property
    def vagueness(self) -> float:
        """A small thing seen from close by says most about its voxels."""
        return self.size * self.distance


class _Claim(NamedTuple):
    """A part of a picture that is worth encoding, and the voxels that it takes over."""

    detection: Detection
    size: float
    distance: float
    voxels: NDArray[np.intp]


class Voxels:
    """A picture is encoded and kept only if it improves many voxels, and only while some voxel points to it. So the
    size follows the space covered, and not the frames seen."""

    def __init__(self) -> None:
        self.encoder = ""
        self.cloud = Cloud()  # a tag is one more than an index into `regions`, and 0 for none
        self.regions: list[Region] = []
        self.numbered = 0

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(region.source for region in self.regions))

    def add_view(self, view: View, detections: list[Detection], encoder: Encoder, now: float | None = None) -> None:
        self.encoder = encoder.name
        self._forget(view.gone_from(self.cloud))
        points, depths, _, _ = view.surface
        self.cloud.add(points[depths < DEPTH_RANGE])
        claims = self._claims(view, detections)
        if not claims:
            return
        claims.sort(key=lambda claim: -claim.size)  # so that a cup keeps its voxels from its table
        self.numbered += 1
        source = replace(Source.of(view), number=self.numbered, time=now, seen=_places(view, detections))
        features = encoder.encode_regions(view.frame, [claim.detection for claim in claims])
        for claim, feature in zip(claims, features, strict=True):
            box = box_around(claim.detection.mask)
            self.regions.append(Region(source, box, feature.copy(), claim.size, claim.distance))
            self.cloud.tags[claim.voxels] = len(self.regions)
        self._drop_unused()

    def _claims(self, view: View, detections: list[Detection]) -> list[_Claim]:
        """Of the whole picture and of each detection, if it would improve enough of its voxels."""
        points, depths, _, _ = view.surface
        near = depths < DEPTH_RANGE
        voxels = self.cloud.find(points)
        vagueness = np.array([np.inf, *(region.vagueness for region in self.regions)])  # by tag
        whole = Detection("", 1.0, np.ones(view.frame.depth.shape, bool))
        claims = []
        for detection in (whole, *detections):
            inside = near if detection is whole else near & view.within(detection.mask)
            if np.count_nonzero(inside) < FEWEST_POINTS:
                continue
            distance, mine = float(depths[inside].mean()), voxels[inside]
            owners = self.cloud.tags[mine]
            if detection is whole:  # it only fills gaps: whatever distance it has, some of it is far away
                size = SCENERY
                improved = owners == 0
            else:
                size = float(np.ptp(points[inside].T.copy(), axis=1).max()) + SIZE_MARGIN
                improved = size * distance < BETTER * vagueness[owners]
            if improved.mean() > WORTH_ENCODING:
                # It takes from its equals too, or their last few voxels would keep their pictures for ever.
                taken = mine[BETTER * size * distance < vagueness[owners]]
                claims.append(_Claim(detection, size, distance, taken))
        return claims

    def rank(self, text: Features, count: int) -> list[tuple[float, Region]]:
        """The regions most like an encoded text, best first, with their cosines."""
        cosines = np.array([region.feature @ text for region in self.regions])
        return [(float(cosines[index]), self.regions[index]) for index in np.argsort(-cosines, kind="stable")[:count]]

    def regions_at(self, points: Array) -> list[Region]:
        """The best views of these points, with their features: the one that shows most of them first."""
        voxels = self.cloud.find(points)
        counts = np.bincount(self.cloud.tags[voxels[voxels >= 0]], minlength=1)[1:]
        return [self.regions[index] for index in np.argsort(-counts, kind="stable") if counts[index]]

    def still_holds(self, points: Array) -> bool:
        return len(points) > 0 and bool(np.mean(self.cloud.find(points) >= 0) > STILL_THERE)

    def erase(self, points: Array) -> None:
        voxels = np.unique(self.cloud.find(points))
        self._forget(voxels[voxels >= 0])

    def _forget(self, gone: NDArray[np.intp]) -> None:
        if len(gone):
            tags, length = self.cloud.tags, len(self.regions) + 1
            # What is left of a thing that has gone is the part that lay against the floor or a table.
            vanished = np.bincount(tags[gone], minlength=length) > VANISHED * np.bincount(tags, minlength=length)
            self.cloud.remove(gone)
            if vanished[1:].any():
                self.cloud.tags[vanished[self.cloud.tags]] = 0
                self._drop_unused()

    def _drop_unused(self) -> None:
        used = np.bincount(self.cloud.tags, minlength=len(self.regions) + 1)[1:] > 0
        if not used.all():
            self.regions = [region for region, keep in zip(self.regions, used, strict=True) if keep]
            self.cloud.tags = np.append(0, np.cumsum(used)).astype(np.int32)[self.cloud.tags]


def _places(view: View, detections: list[Detection]) -> dict[str, tuple[float, float]]:
    parts = {found.label: view.surface[0][view.within(found.mask), :2] for found in detections if found.label}
    return {label: tuple(np.median(points, axis=0).round(2).tolist()) for label, points in parts.items() if len(points)}
