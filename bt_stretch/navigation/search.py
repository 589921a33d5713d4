"""How far one run has got with searching the home."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from bt_stretch.memory.attention import Attention
from bt_stretch.memory.belief import SURE
from bt_stretch.memory.lumps import Lumps
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.scope import Scope

Spot = tuple[float, float]
SAME_SPOT = 0.5  # metres
MOST_BLOCKS = 3  # on the way to one viewpoint, before it is given up
MOST_CLOSER_LOOKS = 2  # at one thing in one search, each from another side
MOST_WAITS = 3  # for one person to step aside


@dataclass
class Search:
    scope: Scope = field(default_factory=Scope)
    began: int = 0  # the first of the memory's viewpoints that counts
    most_looks: int = MOST_CLOSER_LOOKS
    dead_ends: list[Spot] = field(default_factory=list)  # that it could not reach
    blocks: list[Spot] = field(default_factory=list)  # the viewpoint that it was driving to, each time it was blocked
    attention: Attention = field(default_factory=Attention)  # what the detector has studied
    lumps: Lumps = field(default_factory=Lumps)
    looked_from: defaultdict[int, list[Spot]] = field(default_factory=lambda: defaultdict(list))  # by the thing's id
    closer_looks: Counter[int] = field(default_factory=Counter)  # how many it has set off for, by the thing's id
    kept_waiting: list[Spot] = field(default_factory=list)  # where someone stayed, each time it asked to get past
    glanced_at: list[Spot] = field(default_factory=list)  # for a person

    def may_step_aside(self, place: Iterable[float]) -> bool:
        return sum(math.dist(place, earlier) < SAME_SPOT for earlier in self.kept_waiting) < MOST_WAITS

    def has_glanced_at(self, thing: Thing) -> bool:
        return any(math.dist((thing.x, thing.y), earlier) < SAME_SPOT for earlier in self.glanced_at)

    def is_worth_going_to(self, thing: Thing) -> bool:
        return thing.confidence >= SURE or self.closer_looks[thing.id] < self.most_looks

    def note_block(self, viewpoint: Spot) -> None:
        self.blocks.append(viewpoint)
        if sum(math.dist(viewpoint, earlier) < SAME_SPOT for earlier in self.blocks) >= MOST_BLOCKS:
            self.dead_ends.append(viewpoint)
