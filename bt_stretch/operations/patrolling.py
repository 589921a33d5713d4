"""The steps of the tree `patrol`."""

from functools import partial

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.changes import Baseline, Change
from bt_stretch.navigation.goals import Goal
from bt_stretch.navigation.room_goals import InRoom
from bt_stretch.operations.basics import say
from bt_stretch.operations.driving import by_any_way
from bt_stretch.operations.places import PlaceName, goal_for
from bt_stretch.operations.steps import with_memory

MOST_SPOKEN = 8  # changes


@behaviour
def list_stops(ctx: Context, places: list[PlaceName]) -> list[Goal]:
    """A goal for `travel` at each of these rooms and places; with none, at every named place. It fails with `not_found`
    if there are none of those either."""
    names = places or list(ctx.memory.places.spots)
    if not names:
        raise Failed("not_found", "no place has a name")
    return [goal_for(ctx, name) for name in names]


@behaviour(brings=())
def list_rooms(ctx: Context) -> Steps[list[Goal]]:
    """A goal for `travel` in each room of the map that the robot can get into."""
    rooms = yield from with_memory(ctx, ctx.memory.survey, "recalling")
    goals: list[Goal] = []
    for room in rooms.all:
        goal = InRoom(room.name if room.is_sure else "next room", ctx.memory, anchor=room.at)
        if (yield from by_any_way(ctx, goal.choose_place)) is not None:
            goals.append(goal)
    if not goals:
        raise Failed("not_found", "the map holds no room that the robot can get into")
    return goals


@behaviour(brings=())
def note_home(ctx: Context) -> Steps[Baseline]:
    """The home as the robot knows it now, for `report_changes`."""
    return with_memory(ctx, partial(Baseline, ctx.memory), "recalling")


@behaviour(brings=())
def report_changes(ctx: Context, since: Baseline) -> Steps[list[Change]]:
    """Say which small things the robot has found new or gone since `note_home`. Each item of the result has `what`,
    `thing` and `room`."""
    changes = yield from with_memory(ctx, partial(since.changes_in, ctx.memory), "recalling")
    if since.is_empty:
        yield from say(ctx, "I had not seen it before, so I cannot tell what has changed.")
    elif not changes:
        yield from say(ctx, "I noticed no change.")
    for change in changes[:MOST_SPOKEN]:
        yield from say(ctx, f"{str(change).capitalize()}.")
    if len(changes) > MOST_SPOKEN:
        yield from say(ctx, f"There are {len(changes) - MOST_SPOKEN} more changes.")
    return changes
