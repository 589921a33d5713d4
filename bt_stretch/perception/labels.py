"""Stand-ins for the models. The detector reads the simulated camera's segments, and gives what a real one would: rough
boxes, names and scores, with the errors that `tools/bench_detector.py` measured for `--perception cpu`."""

import math
import random
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bt_stretch.perception.colours import colour_of
from bt_stretch.perception.combined import NAMED
from bt_stretch.perception.interfaces import Detection, Features
from bt_stretch.perception.masks import Box, Mask, is_marked, mask_in_box, metres_across
from bt_stretch.perception.words import FIXED, PERSON, split_colour
from bt_stretch.robot.kinematics import Array
from bt_stretch.robot.link import Frame, Segments

SMALLEST = 15 / 480  # of the picture's shorter side
NEAR = 1.5  # metres from the camera, beyond a thing's own length
SIDES = 6  # from each of which a thing looks different to a detector
PATCH, PATCHES_IN_VIEW = 0.25, 55  # metres across what may be mistaken for a thing; how many of those a frame shows
NO_DETECTIONS = "--perception labels needs the detections that only the simulator sends; leave that option out"
_WIDTH = 768  # of a feature
_LOOK_ALIKES = (
    ("cup", "can", "jar", "bottle", "hand sanitizer"),
    ("apple", "orange", "ball"),
    ("block", "sponge", "toy chicken"),
    ("shoe", "remote control", "sock"),
    ("basket", "box", "bin", "chair"),
    ("table", "counter", "cabinet", "sink"),
    ("wardrobe", "fridge", "shelf"),
    ("sofa", "bed"),
    ("plant", "lamp"),
)
_LARGE = (*FIXED, "plant", "box", "basket", "bin")
_IMAGINED = ("pillow", "bottle", "ball", "bin", "block", "lamp", "phone", "can", "towel", "basket", "umbrella", "cup")

Scores = tuple[float, float, float]  # the lowest, the commonest and the highest


@dataclass(frozen=True)
class Rates:
    """Of views from near by, and from further off."""

    missed: tuple[float, float] = (0.0, 0.0)
    confused: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Errors:
    """The defaults are a detector that never errs."""

    small: Rates = Rates()
    furniture: Rates = Rates()
    people: Rates = Rates()
    persistence: float = 0.0  # the share of things that fare the same from every side
    imagined: float = 0.0  # boxes in a frame
    misnamed_parts: float = 0.0  # the share of views of furniture in which one half gets a look-alike's name
    box_error: float = 0.0  # of its side, for each edge
    right_scores: Scores = (1.0, 1.0, 1.0)
    wrong_scores: Scores = (1.0, 1.0, 1.0)
    imagined_scores: Scores = (1.0, 1.0, 1.0)
    true_share: float = 0.0  # the most of the remaining score that a confused thing's own kind gets


NO_ERRORS = Errors()
MEASURED = Errors(  # each rate has half a case added, so that none is 0 for want of views
    small=Rates(missed=(0.07, 0.36), confused=(0.02, 0.07)),
    furniture=Rates(missed=(0.1, 0.07), confused=(0.02, 0.2)),
    people=Rates(missed=(0.06, 0.06)),
    persistence=0.15,
    imagined=0.3,
    misnamed_parts=0.45,
    box_error=0.03,
    right_scores=(0.7, 1.0, 1.0),
    wrong_scores=(0.35, 0.5, 0.65),
    imagined_scores=(0.3, 0.66, 1.0),
    true_share=1.0,
)


class LabelDetector:
    """Its luck is drawn from the seed, the kind of thing, and the side and range that it is seen from. So the same view
    gives the same error, and only moving helps."""

    seconds = 0.1

    def __init__(self, seed: int, errors: Errors = MEASURED) -> None:
        self._seed, self._errors = seed, errors

    def detect(
        self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = (), where: Mask | None = None
    ) -> list[Detection]:
        if frame.segments is None:  # a kept picture
            return []
        found = []
        for box, guesses in (*self._things(frame, frame.segments), *self._imagined(frame, frame.segments)):
            if is_marked(box, where) and (mask := mask_in_box(frame, box)).any():
                label = max(guesses, key=guesses.__getitem__)
                found.append(Detection(label if guesses[label] >= NAMED else "", guesses[label], mask, box, guesses))
        return found

    def _things(self, frame: Frame, segments: Segments) -> Iterator[tuple[Box, dict[str, float]]]:
        for index, part in enumerate(ndimage.find_objects(segments.index + 1)):
            if part is None or part[1].stop - part[1].start < SMALLEST * min(frame.depth.shape):
                continue
            rows, columns = np.nonzero((segments.index[part] == index) & (frame.depth[part] > 0))
            if not len(rows):
                continue
            row, column = rows[len(rows) // 2] + part[0].start, columns[len(rows) // 2] + part[1].start
            box, depth = (part[0].start, part[0].stop, part[1].start, part[1].stop), frame.depth[row, column]
            length = metres_across(frame, box, depth)
            kind, is_far = segments.labels[index], bool(depth - length > NEAR)
            view = self._dice(kind, _side(frame, frame.unproject(row, column, depth)), is_far)
            if guesses := self._guesses(kind, is_far, view):
                yield self._roughly(box, frame, view), guesses
            if kind in FIXED and _alike(kind) and view.random() < self._errors.misnamed_parts:
                yield _half_of(box, view), {view.choice(_alike(kind)): _score(view, self._errors.imagined_scores)}

    def _guesses(self, kind: str, is_far: bool, view: random.Random) -> dict[str, float]:
        errors, own = self._errors, self._dice(kind)
        rates = errors.people if kind == PERSON else errors.furniture if kind in _LARGE else errors.small
        if view.random() < rates.missed[is_far]:
            return {}
        luck = own if own.random() < errors.persistence else view
        if luck.random() >= rates.confused[is_far]:
            return {kind: _score(view, errors.right_scores)}
        score = _score(view, errors.wrong_scores)
        true_score = min(view.uniform(0, errors.true_share) * (1 - score), 0.9 * score)
        return {own.choice(_alike(kind) or _IMAGINED): score, kind: round(true_score, 3)}

    def _imagined(self, frame: Frame, segments: Segments) -> Iterator[tuple[Box, dict[str, float]]]:
        """Some patches of the furniture look like things, from about half of their sides."""
        step = max(min(frame.depth.shape) // 24, 1)
        shown = (segments.index[::step, ::step] >= 0) & (frame.depth[::step, ::step] > 0)
        rows, columns = (index * step for index in np.nonzero(shown))
        points = frame.unproject(rows, columns, frame.depth[rows, columns])
        patches, first = np.unique(np.floor(points / PATCH).astype(int), axis=0, return_index=True)
        for patch, row, column, point in zip(patches.tolist(), rows[first], columns[first], points[first], strict=True):
            own = self._dice(patch)
            if own.random() >= 2 * self._errors.imagined / PATCHES_IN_VIEW:
                continue
            view = self._dice(patch, _side(frame, point))
            if view.random() < 0.5:
                half = round(PATCH / 3 * frame.intrinsics[0, 0] / frame.depth[row, column])
                box = _within(frame, (row - half, row + half, column - half, column + half))
                yield box, {own.choice(_IMAGINED): _score(view, self._errors.imagined_scores)}

    def _roughly(self, box: Box, frame: Frame, view: random.Random) -> Box:
        top, bottom, left, right = box
        sides = (bottom - top, bottom - top, right - left, right - left)
        return _within(
            frame, [edge + view.gauss(0, self._errors.box_error) * side for edge, side in zip(box, sides, strict=True)]
        )

    def _dice(self, *key: object) -> random.Random:
        return random.Random(repr((self._seed, *key)))


def _alike(kind: str) -> list[str]:
    return [other for group in _LOOK_ALIKES if kind in group for other in group if other != kind]


def _half_of(box: Box, dice: random.Random) -> Box:
    top, bottom, left, right = box
    middle = (left + right) // 2
    return dice.choice([(top, bottom, left, middle), (top, bottom, middle, right)])


def _side(frame: Frame, point: Array) -> int:
    dx, dy = frame.pose[:2, 3] - point[:2]
    return math.floor(math.atan2(dy, dx) / math.tau * SIDES) % SIDES


def _score(dice: random.Random, scores: Scores) -> float:
    lowest, commonest, highest = scores
    return round(dice.triangular(lowest, highest, commonest), 3)


def _within(frame: Frame, edges: Sequence[float]) -> Box:
    height, width = frame.depth.shape
    top, bottom, left, right = np.rint(edges).clip(0, (height, height, width, width)).astype(int).tolist()
    return top, bottom, left, right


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
        return self.encode_texts([r.name and f"{colour_of(frame.rgb[r.mask])} {r.name}" for r in regions])


class LabelCaptioner:
    def __init__(self, detector: LabelDetector) -> None:
        self._detector = detector

    def list_objects(self, frames: Sequence[Frame]) -> list[list[str]]:
        return [list(dict.fromkeys(found.name for found in self._detector.detect(frame))) for frame in frames]

    def keywords(self, question: str) -> list[str]:
        return []
