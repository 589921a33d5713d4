"""What a search that has run out of places to look from has still not seen."""

import numpy as np

from bt_stretch.memory.lumps import LONGEST, is_same_lump
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.viewpoints import CloseSight, frontier_leads

MOST_UNSEARCHED = 0.1  # the share of the floor and furniture that "no" or a count may leave out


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


def is_disproved(doubt: Thing, memory: Memory, search: Search) -> bool:
    """Whether this search has looked closer at it, and neither the detector nor depth found a thing there. A detector
    imagines small things in the pattern of furniture."""
    instance = memory.objects.instance_of(doubt)
    was_missed = bool(search.closer_looks[doubt.id] and instance and instance.belief.was_missed)
    stands_out = any(is_same_lump(lump, doubt) for lump in search.lumps.things)
    return was_missed and not stands_out and max(doubt.size) < 2 * LONGEST
