"""The kept pictures as a reasoner reads them: which are relevant, and which border space that is unsearched."""

import itertools
import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy import ndimage

from bt_stretch.memory.memory import Memory
from bt_stretch.memory.things import Thing
from bt_stretch.memory.voxels import Source
from bt_stretch.navigation.grid import Grid, Mask
from bt_stretch.navigation.likely import leads_in_scope
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.viewpoints import Lead, close_leads, frontier_leads
from bt_stretch.perception.interfaces import Encoder
from bt_stretch.questions.inquiry import LOOK, Observation, Opening
from bt_stretch.robot.kinematics import Array

BESIDE = 4.0  # metres
_WALL_HEIGHT = 1.2


def most_relevant(memory: Memory, encoder: Encoder, keywords: Sequence[str], count: int) -> list[int]:
    """Each keyword takes its turn, so that any number of them shares the pictures."""
    rankings = [memory.voxels.rank(text, 4 * count) for text in encoder.encode_texts(keywords)]
    ranked = (entry[1].source.number for turn in itertools.zip_longest(*rankings) for entry in turn if entry)
    return list(dict.fromkeys(ranked))[:count]


def observations_of(
    sources: Sequence[Source], relevant: Collection[int], planner: Planner, memory: Memory, search: Search, now: float
) -> list[Observation]:
    centres = np.array([source.centre[:2] for source in sources])
    best: dict[int, tuple[Lead, bool]] = {}
    frontiers, unsearched = frontier_leads(planner, memory, search), close_leads(planner, memory, search)
    frontiers, unsearched = leads_in_scope(frontiers, unsearched, memory, search.scope)
    for unexplored, leads in ((False, unsearched), (True, frontiers)):
        for lead in sorted(leads, key=lambda lead: lead.gain / (lead.cost + LOOK)) if sources else ():  # the best stays
            best[int(np.hypot(*(centres - lead.centre).T).argmin())] = (lead, unexplored)
    things = memory.objects.things()
    seen = {s: {label: at for label, at in s.seen.items() if not _is_belied(label, at, things)} for s in sources}
    clues = {clue for sightings in seen.values() for clue in sightings.items()}
    clues |= {(thing.label, (thing.x, thing.y)) for thing in things}
    clues |= {(label, tuple(source.centre[:2])) for source in sources for label in source.listed if label}
    walls = ndimage.binary_dilation(planner.grid.height > _WALL_HEIGHT)
    observations = []
    for index, source in enumerate(sources):
        opening = None
        if index in best:
            lead, unexplored = best[index]
            x, y = lead.place.round(3).tolist()
            beside = _beside(planner.grid, walls, lead.centre, clues)
            opening = Opening(x, y, round(lead.cost, 1), round(lead.gain, 2), unexplored, beside)
        x, y = source.centre[:2].round(1).tolist()
        names = [name for name in dict.fromkeys((*seen[source], *source.listed)) if name]
        age = None if source.time is None else round(now - source.time)
        observations.append(Observation(source.number, names, x, y, age, source.number in relevant, opening))
    return observations


def _is_belied(label: str, at: tuple[float, float], things: Sequence[Thing]) -> bool:
    """Whether the robot has since made out something else there."""
    there = [
        t.label for t in things if abs(at[0] - t.x) < t.size[0] / 2 + 0.1 and abs(at[1] - t.y) < t.size[1] / 2 + 0.1
    ]
    return bool(there) and label not in there


def _beside(grid: Grid, walls: Mask, centre: Array, clues: Collection[tuple[str, Sequence[float]]]) -> dict[str, float]:
    """The nearest of each name with no wall between."""
    beside: dict[str, float] = {}
    for gap, label, place in sorted((math.dist(centre, place), label, place) for label, place in clues):
        if gap < BESIDE and label not in beside:
            steps = np.arange(0.0, gap - 0.4, 0.03)[:, None] / max(gap, 1e-6)  # a tall thing is no wall to itself
            if not walls[grid.cells(centre + steps * (np.array(place) - centre))].any():
                beside[label] = round(gap, 1)
    return beside
