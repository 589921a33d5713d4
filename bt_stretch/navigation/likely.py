"""Where a search goes next: only where the target may be, and first where it is likeliest."""

from dataclasses import replace

from bt_stretch.memory.memory import Memory
from bt_stretch.memory.room_kinds import odds_of_finding
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.scope import NEAR, Scope
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.viewpoints import Lead, best_of, close_leads, frontier_leads, gap_to
from bt_stretch.perception.words import general_name, split_colour
from bt_stretch.robot.kinematics import Array

BY_A_LANDMARK = 20.0  # how much likelier the target is beside what it must be on, in or near


def next_to_search(planner: Planner, memory: Memory, search: Search) -> Array | None:
    """Unmapped space comes before a closer look at what is mapped, except beside a landmark of the search."""
    scope = search.scope
    if isinstance(scope.target, Thing):
        return None
    frontiers, _ = leads_in_scope(frontier_leads(planner, memory, search), [], memory, scope)
    if frontiers and not scope.landmarks:
        return best_of(frontiers)
    _, unsearched = leads_in_scope(frontiers, close_leads(planner, memory, search), memory, scope)
    if frontiers:
        unsearched = [lead for lead in unsearched if _is_by_landmark(lead, scope, memory)]
    return best_of([_weighted(lead, scope, memory) for lead in (*frontiers, *unsearched)])


def leads_in_scope(
    frontiers: list[Lead], unsearched: list[Lead], memory: Memory, scope: Scope
) -> tuple[list[Lead], list[Lead]]:
    """Those in the room or at the place. While the map lacks that, any frontier may lead to it; and after those,
    a closer look may settle a room that is only a guess."""

    def covers(point: Array) -> bool:
        return scope.covers(point[0], point[1], memory)

    if not _knows_where(scope, memory):
        rooms = memory.survey()
        guesses = rooms.called(scope.room) if scope.room and not frontiers else []
        return frontiers, [lead for lead in unsearched if rooms.at(lead.centre[0], lead.centre[1]) in guesses]
    frontiers = [lead for lead in frontiers if covers(lead.place) or covers(lead.centre)]
    return frontiers, [lead for lead in unsearched if covers(lead.centre)]


def _knows_where(scope: Scope, memory: Memory) -> bool:
    """Whether the map holds the room or the place, if the search is limited to one."""
    if mark := memory.places.spot(scope.spot):
        return memory.survey().at(mark.x, mark.y) is not None
    return not scope.room or bool(memory.survey().surely_called(scope.room))


def _is_by_landmark(lead: Lead, scope: Scope, memory: Memory) -> bool:
    landmarks = (thing for thing in memory.objects.things() if any(map(thing.is_called, scope.landmarks)))
    return any(gap_to(thing, lead.centre) < NEAR for thing in landmarks)


def _weighted(lead: Lead, scope: Scope, memory: Memory) -> Lead:
    room = memory.survey().at(*lead.centre)
    odds = odds_of_finding(general_name(split_colour(scope.name)[1]), room.kind if room else "")
    if _is_by_landmark(lead, scope, memory):
        odds *= BY_A_LANDMARK
    return replace(lead, gain=lead.gain * odds)
