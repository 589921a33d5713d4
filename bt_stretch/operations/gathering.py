"""What a search has found: one thing, all of them, and whether anything was left unseen."""

from functools import partial

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.belief import LIKELY, SURE
from bt_stretch.memory.relations import relations_of
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.room_goals import no_such_room
from bt_stretch.navigation.scope import very_one
from bt_stretch.navigation.unseen import left_unseen
from bt_stretch.operations.driving import with_planner
from bt_stretch.operations.searching import is_hearsay, nearest_sure, scope_for, within_scope
from bt_stretch.operations.steps import with_memory
from bt_stretch.perception.words import general_name

SURFACES = ("table", "counter", "cabinet", "sofa", "bed", "chair")  # the best for leaving a thing on first


@behaviour(brings=())
def pick_out(ctx: Context) -> Steps[Thing]:
    """As `recall` with `sure`, for what `begin_search` named, and where it said that it must be."""
    scope = ctx.search.scope

    def pick() -> Thing:
        named = [thing for thing in scope.candidates(ctx.memory.objects) if scope.holds(thing, ctx.memory)]
        if not named and isinstance(scope.target, Thing):
            raise Failed("not_found", f"the {scope.target} is no longer where it was seen")
        _require_room(ctx)
        doubts = [thing for thing in ctx.memory.objects.doubts(scope.name, LIKELY) if scope.holds(thing, ctx.memory)]
        return nearest_sure(ctx, named or doubts, scope.name, scope.limits)

    return within_scope(ctx, pick)


@behaviour(brings=())
def is_sought(ctx: Context, target: Thing) -> Steps[None]:
    """Succeed if a thing is where `begin_search` said that the target must be."""
    scope = ctx.search.scope
    if not (yield from within_scope(ctx, partial(scope.holds, target, ctx.memory))):
        raise Failed("not_found", f"the robot has seen no {scope.name}{scope.limits}")


@behaviour(brings=())
def pick_out_all(ctx: Context) -> Steps[list[Thing]]:
    """As `pick_out`, but all that the robot is sure of, the nearest first. There may be none."""
    scope, pose = ctx.search.scope, ctx.robot.pose

    def pick() -> list[Thing]:
        _require_room(ctx)
        named = scope.candidates(ctx.memory.objects)
        sure = [thing for thing in named if thing.confidence >= SURE and not is_hearsay(ctx, thing)]
        there = [thing for thing in sure if scope.holds(thing, ctx.memory)]
        return sorted(there, key=lambda thing: pose.distance_to(thing.x, thing.y))

    return within_scope(ctx, pick)


@behaviour(brings=())
def nothing_unseen(ctx: Context) -> Steps[None]:
    """After a search, succeed if it can have missed nothing. It fails with `unsure` if there is a part that the robot
    could not get to, or a thing that may be the target and that it could not make out."""
    scope = ctx.search.scope

    def check(planner: Planner) -> None:
        if cause := left_unseen(planner, ctx.memory, ctx.search):
            raise Failed("unsure", f"the robot cannot get close to {cause}")
        for thing in ctx.memory.objects.doubts(scope.name, LIKELY):
            if scope.may_hold(thing, ctx.memory):
                raise Failed("unsure", f"the robot cannot tell what the thing at ({thing.x:.1f}, {thing.y:.1f}) is")

    return with_planner(ctx, check)


@behaviour(brings=())
def lies_in(ctx: Context, target: Thing, receptacle: Thing) -> Steps[None]:
    """Succeed if a thing was last seen in or on this receptacle, or another of its kind."""
    objects = ctx.memory.objects
    thing = very_one(target, objects) or target
    relations = yield from with_memory(ctx, partial(relations_of, thing, objects), "recalling")
    if not any(relation != "near" and other.is_called(receptacle.label) for relation, other in relations):
        raise Failed("elsewhere", f"the {target} is not in the {receptacle}")


@behaviour(brings=())
def list_surfaces(ctx: Context, in_: str = "") -> Steps[list[Thing]]:
    """The furniture that the robot has seen in a room, or at a named place, and that a thing can be left on. Tables
    come first. With no name it means the room that the robot is in."""
    scope, memory, pose = scope_for(ctx, in_=in_), ctx.memory, ctx.robot.pose

    def is_there(thing: Thing) -> bool:
        rooms = memory.survey()
        return scope.covers(thing.x, thing.y, memory) if in_ else rooms.at(thing.x, thing.y) == rooms.at(pose.x, pose.y)

    def rank(thing: Thing) -> tuple[bool, int, float]:
        return thing.confidence < SURE, SURFACES.index(general_name(thing.label)), pose.distance_to(thing.x, thing.y)

    surfaces = [thing for thing in memory.objects.things() if general_name(thing.label) in SURFACES]
    return with_memory(ctx, lambda: sorted(filter(is_there, surfaces), key=rank), "recalling")


def _require_room(ctx: Context) -> None:
    room = ctx.search.scope.room
    if room and not ctx.memory.survey().surely_called(room):
        raise no_such_room(room, ctx.memory.survey())
