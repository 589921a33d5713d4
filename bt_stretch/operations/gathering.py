"""What a search has found: one thing, all of them, and whether anything was left unseen."""

from dataclasses import replace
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
from bt_stretch.navigation.scope import Scope, very_one
from bt_stretch.navigation.unseen import is_disproved, left_unseen
from bt_stretch.operations.driving import with_planner
from bt_stretch.operations.searching import Limit, Name, certain_of, nearest_sure, scope_for, within_scope
from bt_stretch.operations.steps import with_memory
from bt_stretch.perception.words import general_name

SURFACES = ("table", "counter", "cabinet", "sofa", "bed", "chair")  # the best for leaving a thing on first


@behaviour(brings=())
def pick_out(ctx: Context, sought: Scope) -> Steps[Thing]:
    """As `recall` with `sure`, for what `begin_search` described."""

    def pick() -> Thing:
        named = [thing for thing in sought.candidates(ctx.memory.objects) if sought.holds(thing, ctx.memory)]
        if not named and isinstance(sought.target, Thing):
            raise Failed("not_found", f"the {sought.target} is no longer where it was seen")
        _require_room(ctx, sought)
        doubts = (thing for thing in ctx.memory.objects.doubts(sought.name, LIKELY) if sought.holds(thing, ctx.memory))
        return nearest_sure(ctx, named, [] if named else list(doubts), sought.name, sought.limits)

    return within_scope(ctx, sought, pick)


@behaviour(brings=())
def is_sought(ctx: Context, target: Thing, sought: Scope) -> Steps[None]:
    """Succeed if a thing is where `begin_search` said that the target must be."""
    if not (yield from within_scope(ctx, sought, partial(sought.holds, target, ctx.memory))):
        raise Failed("not_found", f"the robot has seen no {sought.name}{sought.limits}")


@behaviour(brings=())
def pick_out_all(ctx: Context, sought: Scope) -> Steps[list[Thing]]:
    """As `pick_out`, but all that the robot is sure of, the nearest first. There may be none."""
    pose = ctx.robot.pose

    def pick() -> list[Thing]:
        _require_room(ctx, sought)
        sure = certain_of(ctx, sought.candidates(ctx.memory.objects))
        real = [thing for thing in sure if not is_disproved(thing, ctx.memory, ctx.search)]
        there = [thing for thing in real if sought.holds(thing, ctx.memory)]
        return sorted(there, key=lambda thing: pose.distance_to(thing.x, thing.y))

    return within_scope(ctx, sought, pick)


@behaviour(brings=())
def nothing_unseen(ctx: Context, target: Name, in_: Limit = "", on: Limit = "", near: Limit = "") -> Steps[None]:
    """After a search for this, succeed if it can have missed none. It fails with `unsure` if there is a part that the
    robot could not get to, or a thing that may be one and that it could not make out."""
    search = replace(ctx.search, scope=scope_for(ctx, target, in_, on, near))

    def check(planner: Planner) -> None:
        if cause := left_unseen(planner, ctx.memory, search):
            raise Failed("unsure", f"the robot cannot get close to {cause}")
        for thing in ctx.memory.objects.doubts(target, LIKELY):
            if search.scope.may_hold(thing, ctx.memory) and not is_disproved(thing, ctx.memory, search):
                raise Failed("unsure", f"the robot cannot tell what the thing at ({thing.x:.1f}, {thing.y:.1f}) is")

    return with_planner(ctx, check)


@behaviour(brings=())
def lies_in(ctx: Context, target: Thing, receptacle: Name) -> Steps[None]:
    """Succeed if a thing was last seen in or on something of this name."""
    thing = very_one(target, ctx.memory.objects) or target
    if not (yield from with_memory(ctx, partial(_lies_in, ctx, thing, receptacle), "recalling")):
        raise Failed("elsewhere", f"the {target} is not in the {receptacle}")


@behaviour(brings=())
def count_in(ctx: Context, like: Thing, receptacle: Name) -> Steps[int]:
    """How many things of this one's name and colour the robot has seen in or on something of this name."""
    alike = [thing for thing in ctx.memory.objects.things() if thing.is_called(f"{like.colour} {like.label}")]
    return with_memory(ctx, lambda: sum(_lies_in(ctx, thing, receptacle) for thing in alike), "recalling")


@behaviour(brings=())
def list_surfaces(ctx: Context, in_: Limit = "") -> Steps[list[Thing]]:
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


def _lies_in(ctx: Context, thing: Thing, receptacle: str) -> bool:
    relations = relations_of(thing, ctx.memory.objects)
    return any(relation != "near" and other.is_called(receptacle) for relation, other in relations)


def _require_room(ctx: Context, scope: Scope) -> None:
    room = scope.room
    if room and not ctx.memory.survey().surely_called(room):
        raise no_such_room(room, ctx.memory.survey())
