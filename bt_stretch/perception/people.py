"""A detector trained for people, beside the open-vocabulary one."""

from collections.abc import Sequence
from dataclasses import replace

from bt_stretch.perception.interfaces import Detection, Detector
from bt_stretch.perception.words import PERSON, split_colour
from bt_stretch.robot.link import Frame

SURE = 2.0  # times the open-vocabulary threshold. Nearer to it, a "person" is often a painting or a patch of clutter


class WithPeople:
    """Things come from one detector, and people from the other.

    The trained detector knows people only as photographs show them. Where it sees nobody, the open-vocabulary
    detector's best person stands if that is sure. This finds a figure of plain shapes, and also a doll.
    """

    outlines, pretrained = False, True

    def __init__(self, things: Detector, people: Detector, things_threshold: float) -> None:
        self._things, self._people = things, people
        self._sure = SURE * things_threshold
        self.seconds = things.seconds + people.seconds

    def detect(self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = ()) -> list[Detection]:
        found = self._things.detect(frame, vocabulary, wanted)
        labels = {split_colour(word)[1] for word in (*vocabulary, *wanted)}
        if PERSON not in labels:  # whoever asks only about a cup takes any answer for a cup
            return found
        things = [detection for detection in found if detection.label != PERSON]
        guesses = [detection for detection in found if detection.label == PERSON]
        people = self._people.detect(frame) or self._surest(guesses)
        unnamed = [replace(guess, label="") for guess in guesses if guess not in people]  # they still stand out
        return [*people, *things, *unnamed]

    def _surest(self, guesses: list[Detection]) -> list[Detection]:
        best = max(guesses, key=lambda guess: guess.score, default=None)
        return [best] if best and best.score >= self._sure else []
