"""What a search that has run out of places to look from has still not seen."""

import numpy as np

from bt_stretch.memory.belief import SURE
from bt_stretch.memory.lumps import LONGEST
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.viewpoints import CloseSight, frontier_leads
from bt_stretch.perception.words import FIXED, general_name

MOST_UNSEARCHED = 0.1  # the share of the floor and furniture that "no" or a count may leave out
LOOKS_TO_PROVE = 2  # at a small thing that depth does not show


def left_unseen(planner: Planner, memory: Memory, search: Search) -> str | None:
    """In words that follow "cannot get close to", if there is too much. In a search of one room, only that counts."""
    rooms, grid = memory.survey(), planner.grid
    meant = rooms.surely_called(search.scope.room) if search.scope.room else rooms.all
    sight = CloseSight(grid, memory, search)
    searchable = np.nonzero(sight.searchable)
    is_unsearched = sight.unsearched[searchable]
    if search.scope.room:
        is_unsearched = is_unsearched[np.isin(rooms.numbers_at(grid.centres(searchable)), [r.number for r in meant])]
    if len(is_unsearched) and is_unsearched.mean() > MOST_UNSEARCHED:
        return f"{is_unsearched.mean():.0%} of the mapped floor"
    for room in meant:
        if opening := rooms.opening_of(room):
            return f"what lies beyond the opening at ({opening[0]:.1f}, {opening[1]:.1f})"
    if not search.scope.room and search.dead_ends and frontier_leads(planner, memory, Search()):
        return "a part that is not mapped"
    return None


def may_be_imagined(thing: Thing, memory: Memory) -> bool:
    """Whether it is small, and depth has shown nothing that stands out there. A detector imagines small things in the
    pattern of furniture."""
    is_small = max(thing.size) < 2 * LONGEST and general_name(thing.label) not in FIXED
    return is_small and not memory.lumps.shows(thing)


def is_disproved(thing: Thing, memory: Memory, search: Search) -> bool:
    """Whether this search has looked closer at such a thing, and the detector mostly found nothing there, or was
    still not sure of it after two more views."""
    instance = memory.objects.instance_of(thing)
    is_missed = bool(search.closer_looks[thing.id] and instance and instance.belief.is_mostly_missed)
    stays_faint = len(search.looked_from[thing.id]) >= LOOKS_TO_PROVE and thing.confidence < SURE
    return (is_missed or stays_faint) and may_be_imagined(thing, memory)
