"""The interfaces behind which any model works. Every method may be slow, so call it in a background job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bt_stretch.perception.masks import Box, box_around
from bt_stretch.perception.words import HOUSEHOLD, bare_name
from bt_stretch.robot.link import Frame

Features = NDArray[np.float32]  # rows of length 1, or 0 for what means nothing
MOST_WANTED = 8
_NO_BOX: Box = (0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class Detection:
    label: str  # empty for something that stands out but has no sure name
    score: float
    mask: NDArray[np.bool_]
    box: Box = _NO_BOX  # top, bottom, left, right, as the detector drew it; by default the one around the mask

    def __post_init__(self) -> None:
        if self.box == _NO_BOX and self.mask.any():
            object.__setattr__(self, "box", box_around(self.mask))


class Detector(Protocol):
    seconds: float  # of robot time that one frame takes in simulation
    outlines: bool  # whether it is quick and exact enough to tell a hand from the object in it
    pretrained: bool  # if so it reads any words and full-size pixels, and a second look would only repeat the first

    def detect(self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = ()) -> list[Detection]:
        """A wanted word that fits well enough wins over a better one from the vocabulary."""


class Encoder(Protocol):
    name: str  # features from two encoders cannot be compared
    threshold: float  # the cosine from which a text matches a region

    def encode_texts(self, texts: Sequence[str]) -> Features: ...

    def encode_regions(self, frame: Frame, regions: Sequence[Detection]) -> Features: ...


class Captioner(Protocol):
    def list_objects(self, frames: Sequence[Frame]) -> list[list[str]]: ...

    def keywords(self, question: str) -> list[str]:
        """The things that a question is about, as far as it can tell."""


class NoDetector:
    """For mapping and driving alone."""

    seconds, outlines, pretrained = 0.1, False, False

    def detect(self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = ()) -> list[Detection]:
        return []


@dataclass
class Perception:
    """The models that a run has loaded."""

    detector: Detector = field(default_factory=NoDetector)
    encoder: Encoder | None = None
    captioner: Captioner | None = None
    vocabulary: Sequence[str] = HOUSEHOLD
    wanted: tuple[str, ...] = ()

    def watch_for(self, name: str) -> None:
        name = bare_name(name)
        self.wanted = (*(word for word in self.wanted if word != name), name)[-MOST_WANTED:]

    def detect(self, frame: Frame) -> list[Detection]:
        return self.detector.detect(frame, self.vocabulary, self.wanted)
