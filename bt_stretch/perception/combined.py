"""One detector made of three models and the depth picture, each used for what it is good at.

An open-vocabulary model proposes boxes. A model that was trained on a list of classes finds people, and vouches for the
things that it knows. An image encoder looks at each box by itself. Every word then competes for the box.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from bt_stretch.perception.interfaces import Detection, Features
from bt_stretch.perception.masks import Box, Mask, area, is_cut_off, is_marked, mask_in_box, overlap, shared_area
from bt_stretch.perception.sizes import may_have_size, size_fits
from bt_stretch.perception.words import PERSON, general_name, split_colour, usual_name
from bt_stretch.robot.kinematics import Array
from bt_stretch.robot.link import Frame

SCENERY = ("wall", "floor", "door", "window", "picture")  # which compete too, so that a box can be none of the things
SAME_BOX = 0.5  # intersection over union
LARGEST_BOX, SLIVER = 0.95, 0.08  # of the picture
PART, SMALLEST_PART = 0.8, 0.1  # the share of a box that lies in a larger one; and of that one's area
MOST_PROPOSED, MOST_FOR_WANTED = 6, 3  # boxes in a frame; each costs the encoder a third of a CPU second

# Times the proposer's threshold.
PROPOSED, PROPOSED_IF_WANTED = 0.6, 0.25
TRACE = 0.2  # of a person, for which the trained model is woken in a search
PASSING = 1.0  # what a search is not for
SURE_PERSON = 2.0  # nearer to the threshold, a "person" is often a painting or a patch of clutter

TRAINED_PROPOSES = 0.6  # its score from which a box is looked at
PROPOSER_SAY, CHECKER_SAY = 0.5, 0.8  # the powers to which their scores are raised
UNVOUCHED = 0.85  # what is left of the score of a word that the trained model knows, and does not see
NAMED, LEAST_GUESS = 0.7, 0.03  # scores


class Boxes(NamedTuple):
    boxes: list[Box]
    scores: Features  # a row for each box, and a column for each word

    def scores_at(self, box: Box) -> Array:
        """The best for each word, among the boxes that are much the same as this one."""
        same = [overlap(box, other) >= SAME_BOX for other in self.boxes]
        return np.asarray(self.scores[np.array(same, bool)].max(axis=0, initial=0.0), float)


class Proposer(Protocol):
    threshold: float

    def find(self, frame: Frame, words: Sequence[str]) -> Boxes: ...


class Trained(Protocol):
    threshold: float
    words: list[str]

    def find(self, frame: Frame) -> Boxes: ...


class Checker(Protocol):
    def logits(self, frame: Frame, boxes: Sequence[Box], words: Sequence[str]) -> Features: ...


@dataclass(frozen=True)
class _Opinions:
    """What the two models that draw boxes make of one frame. Their columns are `words`."""

    words: list[str]
    is_wanted: Mask
    is_known: Mask  # to the trained model
    is_searching: bool  # for the wanted words, so that the costly models are spent on little else
    proposed: Boxes
    trained: Boxes  # with no boxes if it was not asked


class CombinedDetector:
    seconds = 1.5

    def __init__(self, proposer: Proposer, trained: Trained | None, checker: Checker | None) -> None:
        self._proposer, self._trained, self._checker = proposer, trained, checker

    def detect(
        self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = (), where: Mask | None = None
    ) -> list[Detection]:
        opinions = self._ask(frame, vocabulary, wanted, where)
        people = self._people(frame, opinions, where)
        choose = self._candidates_in_search if opinions.is_searching else self._candidates
        boxes = choose(frame, opinions, where, taken=[person.box for person in people])
        masks = {box: mask for box in boxes if (mask := mask_in_box(frame, box)).any()}
        if not masks:
            return people
        rivals = [*opinions.words, *(word for word in SCENERY if word not in opinions.words)]
        logits = self._checker.logits(frame, list(masks), rivals) if self._checker else [None] * len(masks)
        things = [self._name(frame, *pair, opinions, row) for pair, row in zip(masks.items(), logits, strict=True)]
        return [*people, *things]

    def _ask(self, frame: Frame, vocabulary: Sequence[str], wanted: Sequence[str], where: Mask | None) -> _Opinions:
        nouns = [split_colour(name)[1] for name in wanted]  # the pixels decide the colour
        spelling = {usual_name(word): word for word in (*vocabulary, *nouns)}
        words = list(spelling.values())
        is_wanted = np.isin(words, nouns)
        proposed = self._proposer.find(frame, words)
        classes = self._trained.words if self._trained else []
        known_as = [usual if usual in classes else general_name(usual) for usual in spelling]
        is_known = np.isin(known_as, classes)
        trained = Boxes([], np.zeros((0, len(words)), np.float32))
        is_searching = where is not None and bool(is_wanted.any())
        if self._trained and (not is_searching or self._likely(frame, proposed, words, PERSON, TRACE, where)):
            boxes, scores = self._trained.find(frame)
            columns = [classes.index(name) if name in classes else 0 for name in known_as]
            trained = Boxes(boxes, scores[:, columns] * is_known)
        return _Opinions(words, is_wanted, is_known, is_searching, proposed, trained)

    def _likely(
        self, frame: Frame, proposed: Boxes, words: list[str], word: str, least: float, where: Mask | None
    ) -> list[Box]:
        """The boxes that the proposer would give this word, best first, if they are about the size for it."""
        scored = _best_first(proposed, np.equal(words, word), least * self._proposer.threshold)
        return [box for box, _ in scored if is_marked(box, where) and may_have_size(word, frame, box)]

    def _people(self, frame: Frame, opinions: _Opinions, where: Mask | None) -> list[Detection]:
        """The trained model knows people only as photographs show them. Where it sees nobody, the proposer's best
        person stands if that is sure. This finds a figure of plain shapes."""
        column, threshold = np.equal(opinions.words, PERSON), self._proposer.threshold
        if self._trained:
            found = _best_first(opinions.trained, column, self._trained.threshold)
            sure = _best_first(opinions.proposed, column, SURE_PERSON * threshold)
            guessed = [(box, score) for box, score in sure if may_have_size(PERSON, frame, box)][:1]
        else:
            scores = dict(_best_first(opinions.proposed, column, threshold))
            found, guessed = [], [(box, scores[box]) for box in _apart(list(scores), [], len(scores))]
        found = found or [(box, max(score, NAMED)) for box, score in guessed]
        marked = [(box, score) for box, score in found if is_marked(box, where)]
        people = [Detection(PERSON, score, mask_in_box(frame, box), box) for box, score in marked]
        return [person for person in people if person.mask.any()]

    def _candidates(self, frame: Frame, opinions: _Opinions, where: Mask | None, taken: list[Box]) -> list[Box]:
        is_thing, threshold = np.not_equal(opinions.words, PERSON), self._proposer.threshold
        sources = (
            (opinions.trained, is_thing, TRAINED_PROPOSES, len(opinions.trained.boxes)),
            (opinions.proposed, is_thing, PROPOSED * threshold, MOST_PROPOSED),
            (opinions.proposed, is_thing & opinions.is_wanted, PROPOSED_IF_WANTED * threshold, MOST_FOR_WANTED),
        )
        chosen: list[Box] = []
        for boxes, columns, least, most in sources:
            ranked = [box for box, _ in _best_first(boxes, columns, least)]
            worth_it = [box for box in ranked if area(box) < LARGEST_BOX * frame.depth.size and is_marked(box, where)]
            chosen += _apart(worth_it, [*taken, *chosen], most)
        return chosen

    def _candidates_in_search(
        self, frame: Frame, opinions: _Opinions, where: Mask | None, taken: list[Box]
    ) -> list[Box]:
        """Whatever may be a wanted thing. Of the rest, only what is plainly seen, and is not a part of another."""
        words, proposed = opinions.words, opinions.proposed
        chosen: list[Box] = []
        for word in itertools.compress(words, opinions.is_wanted & np.not_equal(words, PERSON)):
            likely = self._likely(frame, proposed, words, word, PROPOSED_IF_WANTED, where)
            chosen += _apart(likely, [*taken, *chosen], MOST_FOR_WANTED)
        plain = _best_first(proposed, np.not_equal(words, PERSON), PASSING * self._proposer.threshold)
        others = [box for box, _ in plain if is_marked(box, where) and not _is_sliver(box, frame)]
        others = _apart(others, [*taken, *chosen], MOST_PROPOSED)
        return chosen + [box for box in others if not _is_part(box, [*taken, *others])]

    def _name(self, frame: Frame, box: Box, mask: Mask, opinions: _Opinions, logits: Features | None) -> Detection:
        words, threshold = opinions.words, self._proposer.threshold
        proposed, trained = opinions.proposed.scores_at(box), opinions.trained.scores_at(box)
        fits = size_fits(frame, box, mask, words) * np.not_equal(words, PERSON)
        if logits is None:  # the proposer's own threshold is then what names a thing
            strength = proposed * fits
            scores = np.minimum(NAMED * strength / threshold, 1.0) * (strength == strength.max())
        else:
            is_a_thing = min(1.0, np.sqrt(proposed.max() / threshold))
            scores = _shares(proposed / threshold, logits, fits) * is_a_thing
        if self._trained:
            scores = _vouched_for(scores, trained * fits, self._trained.threshold, opinions)
        guesses = _without_rivalry(dict(zip(words, scores.tolist(), strict=True)))
        best = max(guesses, key=guesses.__getitem__, default="")
        score = guesses.get(best, 0.0)
        return Detection(best if score >= NAMED else "", score, mask, box, guesses)


def _shares(proposed: Array, logits: Features, fits: Array) -> Array:
    """Of the words, in what the proposer, the checker and the size agree on. The scenery's share is left out."""
    things = len(proposed)
    votes = CHECKER_SAY * logits.astype(float)
    votes[:things] += PROPOSER_SAY * np.log(proposed + 0.01) + np.log(fits + 1e-12)
    votes[things:] += PROPOSER_SAY * np.log(proposed.mean() + 0.01)
    return np.asarray(softmax(votes)[:things])


def _vouched_for(scores: Array, trained: Array, threshold: float, opinions: _Opinions) -> Array:
    """The trained model's word takes as much of the score as that model is sure: `NAMED` at its threshold."""
    say = np.interp(trained, (0.0, 2 * threshold - 1, threshold, 1.0), (0.0, 0.3, NAMED, 0.85))
    say *= trained == trained.max()
    if opinions.trained.boxes:
        scores = np.where(opinions.is_known & (trained == 0), UNVOUCHED * scores, scores)
    return np.asarray(say + (1 - say.max()) * scores)


def _without_rivalry(scores: dict[str, float]) -> dict[str, float]:
    """The likely names. A mug is also a cup, so the likelier of the two takes the score of both."""
    kinds: dict[str, list[str]] = {}
    for word in sorted(scores, key=scores.__getitem__, reverse=True):
        kinds.setdefault(general_name(word), []).append(word)
    pooled = {words[0]: min(sum(scores[word] for word in words), 1.0) for words in kinds.values()}
    return {word: round(score, 3) for word, score in pooled.items() if score >= LEAST_GUESS}


def _best_first(found: Boxes, columns: Mask, least: float) -> list[tuple[Box, float]]:
    """The boxes that score at least so much for one of these words."""
    best = found.scores[:, columns].max(axis=1, initial=0.0)
    order = [index for index in np.argsort(-best, kind="stable") if best[index] >= least]
    return [(found.boxes[index], float(best[index])) for index in order if area(found.boxes[index])]


def _is_sliver(box: Box, frame: Frame) -> bool:
    """Whether it is the small end of something, of which the next frame shows more."""
    return is_cut_off(box, frame) and area(box) < SLIVER * frame.depth.size


def _is_part(box: Box, others: Sequence[Box]) -> bool:
    """A small box is more likely a thing that stands before the other, or on it."""
    larger = (other for other in others if area(box) < area(other) < area(box) / SMALLEST_PART)
    return any(shared_area(box, other) > PART * area(box) for other in larger)


def _apart(boxes: Sequence[Box], taken: Sequence[Box], most: int) -> list[Box]:
    """Of the first `most` different boxes, those that are not taken already."""
    different: list[Box] = []
    for box in boxes:
        if len(different) < most and all(overlap(box, other) < SAME_BOX for other in different):
            different.append(box)
    return [box for box in different if all(overlap(box, other) < SAME_BOX for other in taken)]
