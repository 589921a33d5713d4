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
_WALL_HEIGHT = 1.2  # metres
_FOOTPRINT_MARGIN = 0.1  # metres around a thing, within which a sighting is of that thing
_SIGHT_STEP = 0.03  # metres between the points of a line of sight
_OWN_BULK = 0.4  # metres short of a clue at which that line ends, since a tall thing is no wall to itself


def most_relevant(memory: Memory, encoder: Encoder, keywords: Sequence[str], count: int) -> list[int]:
    """Each keyword takes its turn, so that any number of them shares the pictures."""
    rankings = [memory.voxels.rank(text, 4 * count) for text in encoder.encode_texts(keywords)]
    ranked = (entry[1].source.number for turn in itertools.zip_longest(*rankings) for entry in turn if entry)
    return list(dict.fromkeys(ranked))[:count]


def observations_of(
    sources: Sequence[Source], relevant: Collection[int], planner: Planner, memory: Memory, search: Search, now: float
) -> list[Observation]:
    best = _best_leads(sources, planner, memory, search)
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


def _best_leads(
    sources: Sequence[Source], planner: Planner, memory: Memory, search: Search
) -> dict[int, tuple[Lead, bool]]:
    """By index of picture: the best of the leads that lie nearest to it, and whether that is unexplored."""
    centres = np.array([source.centre[:2] for source in sources])
    frontiers, unsearched = frontier_leads(planner, memory, search), close_leads(planner, memory, search)
    frontiers, unsearched = leads_in_scope(frontiers, unsearched, memory, search.scope)
    if not sources:
        return {}
    best = {}
    # The last to be written stays: a frontier before any other lead, and then the most gain for the drive.
    for unexplored, leads in ((False, unsearched), (True, frontiers)):
        for lead in sorted(leads, key=lambda lead: lead.gain / (lead.cost + LOOK)):
            nearest = int(np.hypot(*(centres - lead.centre).T).argmin())
            best[nearest] = (lead, unexplored)
    return best


def _is_belied(label: str, at: tuple[float, float], things: Sequence[Thing]) -> bool:
    """Whether the robot has since made out something else there."""
    there = [
        thing.label
        for thing in things
        if abs(at[0] - thing.x) < thing.size[0] / 2 + _FOOTPRINT_MARGIN
        and abs(at[1] - thing.y) < thing.size[1] / 2 + _FOOTPRINT_MARGIN
    ]
    return bool(there) and label not in there


def _beside(grid: Grid, walls: Mask, centre: Array, clues: Collection[tuple[str, Sequence[float]]]) -> dict[str, float]:
    """The nearest of each name with no wall between."""
    beside: dict[str, float] = {}
    for gap, label, place in sorted((math.dist(centre, place), label, place) for label, place in clues):
        if gap < BESIDE and label not in beside:
            shares = np.arange(0.0, gap - _OWN_BULK, _SIGHT_STEP)[:, None] / max(gap, 1e-6)
            line_of_sight = centre + shares * (np.array(place) - centre)
            if not walls[grid.cells(line_of_sight)].any():
                beside[label] = round(gap, 1)
    return beside
