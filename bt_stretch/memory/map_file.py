"""Saved maps: a zip of NumPy arrays, with no pickle in it."""

import zipfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, PositiveFloat

from bt_stretch.errors import BadInput
from bt_stretch.memory.belief import Belief, Sighting
from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.objects import Instance
from bt_stretch.memory.places import Places
from bt_stretch.memory.safe_file import replacing
from bt_stretch.memory.view import View
from bt_stretch.memory.voxels import Region, Source
from bt_stretch.robot.kinematics import Array

VERSION = 4
MOST_BYTES = 2_000_000_000
FEWEST_GONE = 200  # points that the camera must see through, to contradict a map
QUICKEST = 1  # zlib's level
_OLD_BELIEF, _OLD_GLIMPSE = 0.2, 0.05  # weights, which give confidences of 0.5 and 0.2
_PICTURES = ("jpeg", "png")  # which are compressed already

Snapshot = dict[str, NDArray[Any]]


_Share = Annotated[float, Field(ge=0, le=1)]


class _Sighting(BaseModel):
    viewpoint: tuple[FiniteFloat, FiniteFloat] | None
    weight: _Share
    guesses: dict[str, _Share]


class _Object(BaseModel):
    colours: dict[str, int]
    sightings: list[_Sighting]
    by_likeness: bool


class _ObjectOfVersion1(BaseModel):
    label: str
    colours: dict[str, int]
    sightings: int
    denials: int
    trusted: bool

    def upgraded(self) -> _Object:
        """What was believed is listed still, but it takes a new look to be sure of it."""
        was_believed = self.trusted or (self.sightings >= 2 and self.sightings > self.denials)
        weight = _OLD_BELIEF if was_believed else _OLD_GLIMPSE
        sighting = _Sighting(viewpoint=None, weight=weight, guesses={self.label: 1.0})
        return _Object(colours=self.colours, sightings=[sighting], by_likeness=False)


class _Region(BaseModel):
    source: NonNegativeInt
    box: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt]
    size: PositiveFloat
    distance: PositiveFloat


class _Index(BaseModel):
    encoder: str
    objects: list[_Object | _ObjectOfVersion1]
    regions: list[_Region]
    sources: int
    seen: dict[int, dict[str, tuple[FiniteFloat, FiniteFloat]]] = {}  # by source
    places: Places = Places()


def save_map(memory: Memory, path: Path) -> None:
    """The old file stays whole until the new one is."""
    with replacing(path) as file:
        write_map(snapshot(memory), file)


def snapshot(memory: Memory) -> Snapshot:
    """The arrays of the file. They keep this moment, so the memory may change while they are written."""
    voxels, instances = memory.voxels, memory.objects.instances
    sources = {source: n for n, source in enumerate(voxels.sources)}
    index = _Index(
        encoder=voxels.encoder,
        objects=[_stored(instance) for instance in instances],
        regions=[_Region.model_validate(vars(r) | {"source": sources[r.source]}) for r in voxels.regions],
        sources=len(sources),
        seen={n: source.seen for source, n in sources.items()},
        places=memory.places,
    )
    arrays: Snapshot = {
        "version": np.array(VERSION),
        "index": np.frombuffer(index.model_dump_json().encode(), np.uint8),
        "tags": voxels.cloud.tags.copy(),  # a cloud edits its tags, but replaces its points
        "features": np.array([region.feature for region in voxels.regions], np.float32),
        **{name: cloud.points for name, cloud in _clouds(memory).items()},
    }
    arrays |= memory.scan_map.arrays
    for source, n in sources.items():
        arrays |= {f"jpeg{n}": np.frombuffer(source.jpeg, np.uint8), f"png{n}": np.frombuffer(source.png, np.uint8)}
        arrays |= {f"intrinsics{n}": source.intrinsics, f"pose{n}": source.pose}
    return arrays


def write_map(arrays: Snapshot, file: BinaryIO) -> None:
    """As `np.savez_compressed` does, but quickly enough to do it often."""
    with zipfile.ZipFile(file, "w", compresslevel=QUICKEST) as archive:
        for name, array in arrays.items():
            archive.compression = zipfile.ZIP_STORED if name.startswith(_PICTURES) else zipfile.ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, array, allow_pickle=False)


def load_map(path: Path, memory: Memory) -> None:
    """Fill an empty memory."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise BadInput(f"{path}: a map may unpack to {MOST_BYTES // 10**9} GB at most")
        with np.load(path, allow_pickle=False) as arrays:
            if arrays["version"] not in range(1, VERSION + 1):
                raise BadInput(f"{path}: this bt-stretch reads maps up to version {VERSION}; upgrade it")
            _fill(memory, arrays)
    except BadInput:
        raise
    except (PermissionError, IsADirectoryError) as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except Exception as error:  # zipfile, zlib, NumPy, pydantic and Pillow each raise their own
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise BadInput(f"{path}: this is not a whole bt-stretch map ({cause}); the file is left as it is") from None


def disagreement(memory: Memory, view: View) -> str | None:
    """How a picture contradicts the map. The lidar alone cannot tell a room from its twin with other furniture."""
    solid = memory.occupancy.solid.points
    there, gone = len(view.confirms(solid)), len(view.seen_through(solid))
    if gone > FEWEST_GONE and there < gone:
        return f"the camera sees through {gone / (there + gone):.0%} of what should be before it"
    return None


def _stored(instance: Instance) -> _Object:
    sightings = [_Sighting.model_validate(sighting, from_attributes=True) for sighting in instance.belief.sightings]
    return _Object(colours=instance.colours, sightings=sightings, by_likeness=instance.by_likeness)


def _instance(entry: _Object | _ObjectOfVersion1, number: int) -> Instance:
    stored = entry.upgraded() if isinstance(entry, _ObjectOfVersion1) else entry
    belief = Belief(Sighting(seen.viewpoint, seen.weight, seen.guesses) for seen in stored.sightings)
    return Instance(number, belief, colours=Counter(stored.colours), by_likeness=stored.by_likeness)


def _clouds(memory: Memory) -> dict[str, Cloud]:
    occupancy = memory.occupancy
    clouds = {"floor": occupancy.floor, "solid": occupancy.solid, "lidar": occupancy.lidar}
    objects = {f"object{n}": instance.cloud for n, instance in enumerate(memory.objects.instances)}
    return clouds | {"voxels": memory.voxels.cloud} | objects


def _fill(memory: Memory, arrays: Mapping[str, NDArray[Any]]) -> None:
    def numbers(name: str, *shape: int) -> Array:
        array = arrays[name].astype(float).reshape(shape)
        if not (np.abs(array) < 10_000).all():
            raise ValueError(f"its '{name}' is out of range")
        return array

    index, voxels = _Index.model_validate_json(arrays["index"].tobytes()), memory.voxels
    memory.objects.instances = [_instance(entry, memory.objects.next_id()) for entry in index.objects]
    for name, cloud in _clouds(memory).items():
        cloud.add(numbers(name, -1, 3))
    if arrays["version"] < 3:
        memory.scan_map.begin_from(memory.occupancy.lidar.points, memory.occupancy.floor.points)
    else:
        memory.scan_map.restore(numbers("walls", -1, 3), arrays["wall_tags"].astype(np.int32), numbers("open", -1, 3))
    memory.learn(index.places)
    memory.objects.publish(memory.objects.instances)
    sources = [
        Source(
            arrays[f"jpeg{n}"].tobytes(),
            arrays[f"png{n}"].tobytes(),
            numbers(f"intrinsics{n}", 3, 3),
            numbers(f"pose{n}", 4, 4),
            number=n + 1,
            seen=index.seen.get(n, {}),
        )
        for n in range(index.sources)
    ]
    for source in sources:
        source.frame()  # so that a damaged one is found now, and not in mid-run
    features = numbers("features", len(index.regions), -1) if index.regions else np.empty(0)
    voxels.encoder, voxels.numbered = index.encoder, index.sources
    voxels.regions = [
        Region(sources[entry.source], entry.box, feature, entry.size, entry.distance)
        for entry, feature in zip(index.regions, features.astype(np.float32), strict=True)
    ]
    voxels.cloud.tags[:] = arrays["tags"]
    if not ((voxels.cloud.tags >= 0) & (voxels.cloud.tags <= len(voxels.regions))).all():
        raise ValueError("a voxel points to no region")
