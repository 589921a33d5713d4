"""The stand-in detector: it reads the simulated camera's segments, and errs as a real one would."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bt_stretch.errors import Unavailable
from bt_stretch.perception.detector import Detection
from bt_stretch.robot.link import Frame

SMALLEST = 15 / 480  # of the picture's shorter side
NO_DETECTIONS = "--perception labels needs the detections that only the simulator sends; use --perception none"


class LabelDetector:
    seconds, outlines = 0.1, True

    def __init__(self, seed: int, vocabulary: Sequence[str], miss: float = 0.1, mislabel: float = 0.02) -> None:
        self._random = np.random.default_rng([seed, 1])
        self._vocabulary, self._miss, self._mislabel = vocabulary, miss, mislabel

    def detect(self, frame: Frame) -> list[Detection]:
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
