"""How far one run has got with searching the home."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from bt_stretch.memory.attention import Attention
from bt_stretch.memory.lumps import Lumps

Spot = tuple[float, float]
SAME_SPOT = 0.5  # metres
MOST_BLOCKS = 3  # on the way to one viewpoint, before it is given up


@dataclass
class Search:
    began: int = 0  # the first of the memory's viewpoints that counts
    dead_ends: list[Spot] = field(default_factory=list)  # that it could not reach
    blocks: list[Spot] = field(default_factory=list)  # the viewpoint that it was driving to, each time it was blocked
    attention: Attention = field(default_factory=Attention)  # what the detector has studied
    lumps: Lumps = field(default_factory=Lumps)
    looked_from: defaultdict[int, list[Spot]] = field(default_factory=lambda: defaultdict(list))  # by the thing's id
    closer_looks: Counter[int] = field(default_factory=Counter)  # how many it has set off for, by the thing's id

    def note_block(self, viewpoint: Spot) -> None:
        self.blocks.append(viewpoint)
        if sum(math.dist(viewpoint, earlier) < SAME_SPOT for earlier in self.blocks) >= MOST_BLOCKS:
            self.dead_ends.append(viewpoint)
