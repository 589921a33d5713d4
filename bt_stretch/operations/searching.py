"""Asking the memory, and the models, where things are."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, TypeVar

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.language.phrases import OPEN_CONTAINERS
from bt_stretch.memory.attention import Attention
from bt_stretch.memory.belief import LIKELY, SURE
from bt_stretch.memory.relations import place_in_words
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.scope import Scope, very_one
from bt_stretch.navigation.search import Search
from bt_stretch.operations.places import is_room_name, require_known
from bt_stretch.operations.steps import has_left, hold_still, with_memory
from bt_stretch.perception.words import PERSON, bare_name, general_name, means, split_colour

T = TypeVar("T")
CONTAINERS = (*OPEN_CONTAINERS, "box", "bag")
PERSON_STAYS = 120.0  # seconds after a sighting, for which the robot counts on it
PERSON_IS_ABOUT = 900.0  # seconds after the lidar last saw someone walk, for which it does not say that nobody is in
Name = Annotated[str, Field(max_length=100, pattern=r"[^\s_]", description="up to 100 characters")]
Limit = Annotated[str, Field(max_length=100, description="a name, or empty")]


@behaviour
def watch_for(ctx: Context, target: Name | Thing) -> None:
    """Have the detector look for this name from now on, even if its vocabulary lacks it. It keeps the last eight."""
    if bare_name(str(target)) not in ctx.perception.wanted:
        ctx.search.attention = Attention()  # it has studied nothing with this name in mind
    ctx.perception.watch_for(str(target))


@behaviour
def begin_search(
    ctx: Context,
    target: Name | Thing,
    in_: Limit = "",
    on: Limit = "",
    near: Limit = "",
    besides: list[Thing] | None = None,
) -> Scope:
    """Watch for a name, and count the whole home as unsearched: things may have moved. `in`, `on` and `near` say where
    the target must be, and `besides` which things will not do, as in `find`. The result is for `pick_out`."""
    scope = replace(scope_for(ctx, target, in_, on, near), besides=tuple(besides or ()))
    for name in (*scope.landmarks, scope.name):
        watch_for(ctx, name)
    ctx.search = Search(scope, began=len(ctx.memory.viewpoints))
    return scope


@behaviour
def recall(ctx: Context, target: Name, sure: bool = False) -> Thing:
    """The nearest thing seen so far with this name: a detector's label, with a colour before it if you like. One that
    the robot is sure of comes first. With `sure` it takes no other, and fails with `unsure` if there is one. It is
    never sure of a person whom it saw over two minutes ago."""
    named = [thing for thing in ctx.memory.objects.things() if thing.is_called(target)]
    if named and not sure:
        return nearest_of(ctx, certain_of(ctx, named) or named)
    return nearest_sure(ctx, named, ctx.memory.objects.doubts(target, LIKELY) if sure else [], target)


def nearest_sure(ctx: Context, named: list[Thing], doubts: list[Thing], name: str, limits: str = "") -> Thing:
    """Of those that have the name. The `doubts` only help to say why there is none."""
    if certain := certain_of(ctx, named):
        return nearest_of(ctx, certain)
    if named or doubts:
        nearest = nearest_of(ctx, named or doubts)
        where = f"({nearest.x:.1f}, {nearest.y:.1f})"
        raise Failed("unsure", f"the robot has seen what may be the {name} at {where}, but cannot tell")
    is_someone_about = ctx.now() - ctx.bearings.tracks.walker_seen_at < PERSON_IS_ABOUT
    if means(name, PERSON) and is_someone_about and not limits:
        raise Failed("target_lost", "the robot has seen someone walk by, but does not know where they are now")
    raise Failed("not_found", f"the robot has seen no {name}{limits}")


def scope_for(ctx: Context, target: str | Thing = "", in_: str = "", on: str = "", near: str = "") -> Scope:
    """`in` may name a room, a place or a container, and `near` a place or a thing."""
    scope, places = Scope(target, on=on.strip(), near=near.strip()), ctx.memory.places
    if places.spot(near):
        scope = replace(scope, near="", spot=near)
    if places.spot(in_) and not is_room_name(ctx, in_):  # a place called "kitchen" is only a part of that
        return replace(scope, spot=in_)
    if not is_room_name(ctx, in_) and general_name(split_colour(in_)[1]) in CONTAINERS:
        return replace(scope, container=in_)
    if in_.strip():
        require_known(ctx, in_)
    return replace(scope, room=in_.strip())


def within_scope(ctx: Context, scope: Scope, work: Callable[[], T]) -> Steps[T]:
    """Rooms and relations are slow to work out, so a search that has limits does so in the background."""
    if scope.limits:
        return (yield from with_memory(ctx, work, "recalling"))
    return work()


def certain_of(ctx: Context, things: list[Thing]) -> list[Thing]:
    return [thing for thing in things if thing.confidence >= SURE and not is_hearsay(ctx, thing)]


def nearest_of(ctx: Context, things: list[Thing]) -> Thing:
    return min(things, key=lambda thing: ctx.robot.pose.distance_to(thing.x, thing.y))


def is_hearsay(ctx: Context, thing: Thing) -> bool:
    """Whether this is a person who may well be somewhere else by now."""
    is_old = ctx.now() - ctx.memory.objects.seen_at(thing) > PERSON_STAYS
    return thing.label == PERSON and (is_old or has_left(ctx, thing))


@uses("detector", "encoder")
@behaviour(brings=())
def locate(ctx: Context, target: Name | Thing) -> Steps[Thing]:
    """The thing that looks most like these words, by the features of everything seen so far. The detector checks
    the best pictures, so that `not_found` is an answer. Given a thing that was found, it is that very one."""
    if isinstance(target, Thing):
        if same := very_one(target, ctx.memory.objects):
            return same
        raise Failed("not_found", f"the {target} is no longer where it was seen")
    encoder, detector = ctx.perception.encoder, ctx.perception.detector
    found = None
    if encoder:
        work = partial(ctx.memory.locate, target, encoder, detector, ctx.perception.vocabulary)
        found = yield from with_memory(ctx, work, "recalling", detector.seconds)
    if not found:
        raise Failed("not_found", f"the robot has seen nothing like {target}")
    return found


@behaviour(brings=())
def where_is(ctx: Context, target: Thing) -> Steps[str]:
    """What a thing is on, in and near, in words such as "on the table, near the bottle"."""
    return with_memory(ctx, lambda: place_in_words(target, ctx.memory.objects), "recalling")


@uses("captioner")
@behaviour(brings=())
def list_objects(ctx: Context) -> Steps[list[str]]:
    """What the small vision-language model says that the head sees. It may leave things out, and make things up."""
    captioner = ctx.perception.captioner
    if captioner is None:
        raise Failed("no_model", "--perception none cannot name what it sees")
    yield from hold_still(ctx, "looking", full_size=True)
    frame = ctx.robot.frame(full_size=True)
    return (yield from with_memory(ctx, lambda: captioner.list_objects([frame])[0], "looking", 1.0))
