"""Stand-ins for the models. The detector reads the simulated camera's segments, and errs as a real one would."""

import zlib
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bt_stretch.errors import Unavailable
from bt_stretch.perception.colours import colour_of
from bt_stretch.perception.interfaces import Detection, Features
from bt_stretch.perception.words import split_colour
from bt_stretch.robot.link import Frame

SMALLEST = 15 / 480  # of the picture's shorter side
NO_DETECTIONS = "--perception labels needs the detections that only the simulator sends; leave that option out"
_WIDTH = 768  # of a feature


class LabelDetector:
    seconds, outlines, pretrained = 0.1, True, False

    def __init__(self, seed: int, vocabulary: Sequence[str], miss: float = 0.1, mislabel: float = 0.02) -> None:
        self._random = np.random.default_rng([seed, 1])
        self._vocabulary, self._miss, self._mislabel = vocabulary, miss, mislabel

    def detect(self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = ()) -> list[Detection]:
        if frame.segments is None:
            raise Unavailable(NO_DETECTIONS)
        found = []
        for index, window in enumerate(ndimage.find_objects(frame.segments.index + 1)):
            if window is None or window[1].stop - window[1].start < SMALLEST * min(frame.depth.shape):
                continue
            label, luck = frame.segments.labels[index], self._random.random()
            if luck < self._miss:
                continue
            if luck < self._miss + self._mislabel:
                label = str(self._random.choice([other for other in self._vocabulary if other != label]))
            found.append(Detection(label, self._random.uniform(0.5, 1.0), frame.segments.index == index))
        return found


class WordEncoder:
    """A region means the words of its label and its colour, and nothing more."""

    name, threshold = "labels", 0.6

    def encode_texts(self, texts: Sequence[str]) -> Features:
        rows = np.zeros((len(texts), _WIDTH), np.float32)
        for row, text in zip(rows, texts, strict=True):
            for words in map(str.split, split_colour(text)):
                for word in words:
                    row[zlib.crc32(word.encode()) % _WIDTH] += len(words) ** -0.5
        return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6), np.float32)

    def encode_regions(self, frame: Frame, regions: Sequence[Detection]) -> Features:
        return self.encode_texts([r.label and f"{colour_of(frame.rgb[r.mask])} {r.label}" for r in regions])


class LabelCaptioner:
    def __init__(self, detector: LabelDetector) -> None:
        self._detector = detector

    def list_objects(self, frames: Sequence[Frame]) -> list[list[str]]:
        return [list(dict.fromkeys(found.label for found in self._detector.detect(frame))) for frame in frames]

    def keywords(self, question: str) -> list[str]:
        return []
