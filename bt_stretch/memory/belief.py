"""What one thing is called, by the weight of its sightings."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from bt_stretch.perception.words import usual_name

# Confidences.
SURE = 0.55  # enough to act on, or to answer with
BELIEVED = 0.25  # below it, a thing is not listed
LIKELY = 0.2  # for a name that is sought: the robot cannot say that there is no such thing
POSSIBLE = 0.1  # worth a closer look, when that name is sought

IGNORANCE = 0.2  # the weight of knowing nothing, which one far glimpse cannot outweigh
CUT_OFF, NOT_SEEN = 0.3, 0.3  # what a view is worth if it shows only a part; and if the detector finds nothing there
FADING = 0.2  # the share of their weight that older sightings lose to a good new one, since things get swapped
GOOD_RANGE, GOOD_RANGE_IN_LENGTHS = 1.4, 1.5  # metres from the camera; more for what is large
GOOD_VIEW = 0.5  # the weight of a sighting from which a nearer one on the same side would add little
SAME_VIEWPOINT = 0.3  # metres. From there a detector repeats itself, so that is one sighting
MUCH_WORSE = 0.7  # of the weight of an earlier sighting from the same viewpoint, which then stays
MOST_SIGHTINGS = 8


@dataclass(frozen=True)
class Sighting:
    viewpoint: tuple[float, float] | None  # None if it is not known
    weight: float  # 1 for a whole view from close by
    guesses: Mapping[str, float]  # empty if the robot looked, and the detector found nothing


def weight_of_view(distance: float, length: float, *, is_cut_off: bool) -> float:
    """It goes with the number of pixels that show the thing, until there are plenty."""
    good_range = max(GOOD_RANGE, GOOD_RANGE_IN_LENGTHS * length)
    return min(1.0, (good_range / distance) ** 2) * (CUT_OFF if is_cut_off else 1.0)


class Belief:
    def __init__(self, sightings: Iterable[Sighting] = ()) -> None:
        self.sightings = list(sightings)  # the newest last

    def add(self, new: Sighting) -> None:
        repeated = [old for old in self.sightings if _is_same_viewpoint(old, new)]
        if any(new.weight < MUCH_WORSE * old.weight for old in repeated):
            return
        kept = 1.0 if repeated else 1 - FADING * new.weight
        others = [replace(old, weight=old.weight * kept) for old in self.sightings if old not in repeated]
        if len(others) >= MOST_SIGHTINGS:
            others.remove(min(others, key=lambda old: old.weight))
        self.sightings = [*others, new]

    def names(self) -> dict[str, float]:
        """The confidence in each name, the likeliest first. Against the best name stand its strongest rival, and the
        weight that went to no name. A crowd of faint guesses that agree on nothing does not."""
        total = IGNORANCE + sum(sighting.weight for sighting in self.sightings)
        shares: Counter[str] = Counter()
        spelling = {}
        for sighting in self.sightings:
            for name, score in sighting.guesses.items():
                shares.update({usual_name(name): sighting.weight * score})
                spelling[usual_name(name)] = name
        ranked = shares.most_common()
        faint = sum(share for _, share in ranked[2:])
        return {spelling[name]: min(share / (total - faint), 1.0) for name, share in ranked}

    @property
    def is_mostly_missed(self) -> bool:
        """Whether the detector has found nothing there at least as often as it has had a good view of something."""
        misses = sum(not sighting.guesses for sighting in self.sightings)
        return misses >= max(1, sum(bool(seen.guesses) and seen.weight >= GOOD_VIEW for seen in self.sightings))

    @property
    def was_missed(self) -> bool:
        return any(not sighting.guesses for sighting in self.sightings)


def _is_same_viewpoint(one: Sighting, other: Sighting) -> bool:
    if one.viewpoint is None or other.viewpoint is None:
        return False
    return math.dist(one.viewpoint, other.viewpoint) < SAME_VIEWPOINT
