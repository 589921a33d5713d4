"""The interfaces behind which any model works. Every method may be slow, so call it in a background job."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from bt_stretch.perception.masks import Box, Mask, box_around
from bt_stretch.perception.words import HOUSEHOLD, bare_name
from bt_stretch.robot.link import Frame

Features = NDArray[np.float32]  # rows of length 1, or 0 for what means nothing
MOST_WANTED = 8
_NO_BOX: Box = (0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class Detection:
    label: str  # empty for something that stands out but has no sure name
    score: float  # from 0 to 1
    mask: Mask
    box: Box = _NO_BOX  # top, bottom, left, right, as the detector drew it; by default the one around the mask
    guesses: Mapping[str, float] = field(default_factory=dict)  # a score for each likely name; by default the label

    def __post_init__(self) -> None:
        if self.label and not self.guesses:
            object.__setattr__(self, "guesses", {self.label: self.score})
        if self.box == _NO_BOX and self.mask.any():
            object.__setattr__(self, "box", box_around(self.mask))

    @property
    def name(self) -> str:
        """The best guess, sure or not."""
        return max(self.guesses, key=self.guesses.__getitem__, default="")


class Detector(Protocol):
    seconds: float  # of robot time that one frame takes in simulation

    def detect(
        self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = (), where: Mask | None = None
    ) -> list[Detection]:
        """It looks harder for a wanted word, which must still beat the others. `where` marks the pixels that are
        worth the work; a thing that has few of them is left out."""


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

    seconds = 0.1

    def detect(
        self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = (), where: Mask | None = None
    ) -> list[Detection]:
        return []


class Perception:
    """A robot's models. Each is loaded when it is first used, which is slow, so use it in a background job."""

    def __init__(
        self,
        detector: Detector | None = None,
        encoder: Encoder | None = None,
        captioner: Captioner | None = None,
        vocabulary: Sequence[str] = HOUSEHOLD,
        loaders: Mapping[str, Callable[[], Any]] | None = None,
    ) -> None:
        self.vocabulary = vocabulary
        self.wanted: tuple[str, ...] = ()
        self.keeps_features = encoder is not None  # whether every picture is encoded, so that `locate` finds it later
        self._models: dict[str, Any] = {
            "detector": detector or NoDetector(),
            "encoder": encoder,
            "captioner": captioner,
        }
        self._loaders = dict(loaders or {})  # of the models that are not loaded yet
        self._checks: list[Callable[[str, Any], None]] = []
        self._loading = threading.Lock()

    @property
    def detector(self) -> Detector:
        return cast(Detector, self._model("detector"))

    @property
    def encoder(self) -> Encoder | None:
        return cast(Encoder | None, self._model("encoder"))

    @property
    def captioner(self) -> Captioner | None:
        return cast(Captioner | None, self._model("captioner"))

    def has_loaded(self, role: str) -> bool:
        return role not in self._loaders

    def load(self, roles: Collection[str]) -> None:
        also = ["encoder"] if self.keeps_features and "detector" in roles else []
        for role in sorted({*roles, *also}):
            self._model(role)

    def on_load(self, check: Callable[[str, Any], None]) -> None:
        """`check` is given each role and its model before its first use, and may raise to refuse it."""
        self._checks.append(check)

    def _model(self, role: str) -> Any:
        if not self.has_loaded(role):
            with self._loading:
                if not self.has_loaded(role):
                    self._load(role)
        return self._models[role]

    def _load(self, role: str) -> None:
        model = self._loaders[role]()
        for check in self._checks:
            check(role, model)
        self._models[role] = model
        self.keeps_features |= role == "encoder"
        del self._loaders[role]

    def watch_for(self, name: str) -> None:
        name = bare_name(name)
        self.wanted = (*(word for word in self.wanted if word != name), name)[-MOST_WANTED:]

    def detect(self, frame: Frame, where: Mask | None = None) -> list[Detection]:
        return self.detector.detect(frame, self.vocabulary, self.wanted, where)
