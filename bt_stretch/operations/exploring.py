"""Driving to where there is more to see. Each step drives once; the trees `explore` and `find` repeat them."""

from functools import partial

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.navigation.likely import next_to_search
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import best_of, frontier_leads
from bt_stretch.operations.driving import Destination, by_any_way, require_room_to_move, route_to, try_route
from bt_stretch.robot.kinematics import Array


@uses("detector")
@behaviour(needs="arm_stowed", brings=(), llm=True)
def go_to_frontier(ctx: Context) -> Steps[None]:
    """Drive to where the robot expects to see most that is new. It stays put if there is no such place."""
    if ctx.memory.viewpoints:  # else everything is new from here
        yield from go_to_viewpoint(ctx, partial(best_frontier, ctx))


@behaviour(brings=())
def fully_explored(ctx: Context) -> Steps[None]:
    """Succeed if no place that the robot can reach would show anything new."""
    if not ctx.memory.viewpoints or (yield from by_any_way(ctx, partial(best_frontier, ctx))) is not None:
        raise Failed("unexplored", "there is more to see")


@uses("detector")
@behaviour(needs="arm_stowed", brings=())
def go_to_unsearched(ctx: Context) -> Steps[None]:
    """As `go_to_frontier`; with no frontier left, to what has not been seen from close by since `begin_search`. It
    keeps to the room or place of the search, and takes the likeliest spots first."""
    if ctx.memory.viewpoints:
        yield from go_to_viewpoint(ctx, partial(_unsearched, ctx))


@behaviour(brings=())
def fully_searched(ctx: Context) -> Steps[None]:
    """Succeed if the home is explored, and all that the robot can get near has been seen since `begin_search`."""
    if not ctx.memory.viewpoints or (yield from by_any_way(ctx, partial(_unsearched, ctx))) is not None:
        raise Failed("unsearched", "there is more to search")


def best_frontier(ctx: Context, planner: Planner, toward: Array | None = None) -> Array | None:
    require_room_to_move(planner)
    return best_of(frontier_leads(planner, ctx.memory, ctx.search), toward)


def go_to_viewpoint(ctx: Context, viewpoint: Destination) -> Steps[bool]:
    """Return whether there was one to set off for. One that stays blocked is not chosen again."""
    route = yield from route_to(ctx, viewpoint, "exploring")
    if route is None:
        return False
    if not (yield from try_route(ctx, route)):
        ctx.search.note_block((route.legs[-1].x, route.legs[-1].y))
    return True


def _unsearched(ctx: Context, planner: Planner) -> Array | None:
    require_room_to_move(planner)
    return next_to_search(planner, ctx.memory, ctx.search)
