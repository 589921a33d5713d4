"""Asking the memory, and the models, where things are."""

from functools import partial
from typing import Annotated

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.attention import Attention
from bt_stretch.memory.belief import LIKELY, SURE
from bt_stretch.memory.relations import place_in_words
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.search import Search
from bt_stretch.operations.steps import has_left, hold_still, with_memory
from bt_stretch.perception.words import PERSON, bare_name, means

PERSON_STAYS = 120.0  # seconds after a sighting, for which the robot counts on it
PERSON_IS_ABOUT = 900.0  # seconds after the lidar last saw someone walk, for which it does not say that nobody is in
Name = Annotated[str, Field(max_length=100, pattern=r"[^\s_]", description="up to 100 characters")]


@behaviour
def watch_for(ctx: Context, target: Name) -> None:
    """Have the detector look for this name from now on, even if its vocabulary lacks it. It keeps the last eight."""
    if bare_name(target) not in ctx.perception.wanted:
        ctx.search.attention = Attention()  # it has studied nothing with this name in mind
    ctx.perception.watch_for(target)


@behaviour
def begin_search(ctx: Context, target: Name) -> None:
    """Watch for a name, and count the whole home as unsearched: things may have moved."""
    watch_for(ctx, target)
    ctx.search = Search(began=len(ctx.memory.viewpoints))


@behaviour
def recall(ctx: Context, target: Name, sure: bool = False) -> Thing:
    """The nearest thing seen so far with this name: a detector's label, with a colour before it if you like. One that
    the robot is sure of comes first. With `sure` it takes no other, and fails with `unsure` if there is one. It is
    never sure of a person whom it saw over two minutes ago."""
    named = [thing for thing in ctx.memory.objects.things() if thing.is_called(target)]
    certain = [thing for thing in named if thing.confidence >= SURE and not is_hearsay(ctx, thing)]
    named = named or (ctx.memory.objects.doubts(target, LIKELY) if sure else [])
    if not named and means(target, PERSON) and ctx.now() - ctx.bearings.tracks.walker_seen_at < PERSON_IS_ABOUT:
        raise Failed("target_lost", "the robot has seen someone walk by, but does not know where they are now")
    if not named:
        raise Failed("not_found", f"the robot has seen no {target}")
    nearest = min(certain or named, key=lambda thing: ctx.robot.pose.distance_to(thing.x, thing.y))
    if sure and not certain:
        where = f"({nearest.x:.1f}, {nearest.y:.1f})"
        raise Failed("unsure", f"the robot has seen what may be the {target} at {where}, but cannot tell")
    return nearest


def is_hearsay(ctx: Context, thing: Thing) -> bool:
    """Whether this is a person who may well be somewhere else by now."""
    is_old = ctx.now() - ctx.memory.objects.seen_at(thing) > PERSON_STAYS
    return thing.label == PERSON and (is_old or has_left(ctx, thing))


@uses("detector", "encoder")
@behaviour(brings=())
def locate(ctx: Context, target: Name) -> Steps[Thing]:
    """The thing that looks most like these words, by the features of everything seen so far. The detector checks
    the best pictures, so that `not_found` is an answer."""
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
