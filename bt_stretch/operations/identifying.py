"""Making sure what a thing is. The trees `find` and `look_closer` say when."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.language.phrases import with_article
from bt_stretch.memory.belief import BELIEVED, GOOD_VIEW, SURE
from bt_stretch.memory.lumps import is_same_lump
from bt_stretch.memory.relations import gap_between
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.goals import Goal, ViewOfThing
from bt_stretch.navigation.scope import NEAR, Scope, very_one
from bt_stretch.navigation.unseen import may_be_imagined
from bt_stretch.operations.searching import Name, is_hearsay, within_scope
from bt_stretch.perception.sizes import may_measure
from bt_stretch.perception.words import PERSON, split_colour

MOST_OVERLOOKED = 12  # closer looks in one search, at small things without a name


@behaviour(brings=())
def in_doubt(ctx: Context, target: Name | Thing) -> Steps[Thing]:
    """The likeliest thing that may be the target, or what it must be on, in or near, and that is still worth a closer
    look; a person who was seen a while ago is one. It fails with `no_doubt`."""
    memory, scope = ctx.memory, replace(ctx.search.scope, target=target)

    def choose() -> Thing:
        for thing in _doubts(ctx, scope):
            if may_look_closer(ctx, thing):
                return thing
        raise Failed("no_doubt", f"nothing else that the robot has seen may be the {target}")

    def for_a_thing(thing: Thing) -> Thing:
        same = very_one(thing, memory.objects)
        if (same and same.confidence >= SURE and not is_hearsay(ctx, same)) or not may_look_closer(ctx, same or thing):
            raise Failed("no_doubt", f"another look at the {thing} would not help")
        return same or thing

    return within_scope(ctx, scope, partial(for_a_thing, target) if isinstance(target, Thing) else choose)


def _doubts(ctx: Context, scope: Scope) -> Iterator[Thing]:
    memory, objects = ctx.memory, ctx.memory.objects
    named = scope.candidates(objects)
    hints = sorted((thing for thing in named if is_hearsay(ctx, thing)), key=objects.seen_at, reverse=True)
    unproved = (thing for thing in named if thing.confidence >= SURE and may_be_imagined(thing, memory))
    yield from (thing for thing in (*hints, *objects.doubts(scope.name), *unproved) if scope.may_hold(thing, memory))
    if not scope.landmarks:
        return
    for thing in named:  # it is there, but what it stands on or by is not clear
        if scope.may_hold(thing, memory) and not scope.holds(thing, memory):
            landmarks = (other for word in scope.landmarks for other in objects.doubts(word))
            yield from (other for other in landmarks if gap_between(thing, other) < NEAR)
            yield thing


@behaviour(brings=())
def overlooked(ctx: Context, target: Name | Thing, promising: bool = False) -> Steps[Thing]:
    """The nearest small thing that depth showed in this search and the detector did not name, if the target may be of
    its size and colour. A `promising` one has a colour that was asked for, and has not yet been looked at closely. It
    fails with `no_doubt`."""
    looks, sought = ctx.search.closer_looks, replace(ctx.search.scope, target=target)

    def choose() -> Thing:
        lumps = [] if isinstance(target, Thing) else ctx.search.lumps.things
        waiting = [lump for lump in unexplained(ctx, lumps, sought) if may_look_closer(ctx, lump)]
        if promising:
            waiting = [lump for lump in waiting if split_colour(sought.name)[0] and not looks[lump.id]]
        if not waiting or sum(looks[lump.id] for lump in lumps) >= MOST_OVERLOOKED:
            raise Failed("no_doubt", f"no small thing that the detector has passed over may be the {target}")
        return min(waiting, key=lambda lump: (looks[lump.id], ctx.robot.pose.distance_to(lump.x, lump.y)))

    return within_scope(ctx, sought, choose)


@behaviour
def goal_to_see(ctx: Context, target: Thing) -> Goal:
    """A goal for `travel`: a place with a good view of a thing, on a side that this search has not yet tried."""
    is_first = not ctx.search.closer_looks[target.id]
    ctx.search.closer_looks[target.id] += 1
    instance = ctx.memory.objects.instance_of(target)
    sightings, looks = instance.belief.sightings if instance else [], ctx.search.looked_from[target.id]
    seen_from = [sighting.viewpoint for sighting in sightings if sighting.viewpoint]
    seen_well = [sighting.viewpoint for sighting in sightings if sighting.viewpoint and sighting.weight >= GOOD_VIEW]
    sides = [] if target.label == PERSON else [*seen_well, *looks]  # a person is only to be found still there
    return ViewOfThing(target, tried=[] if is_first else [*seen_from, *looks], sides=sides)


def unexplained(ctx: Context, lumps: list[Thing], sought: Scope) -> list[Thing]:
    """Those that the robot has no sure name for, and that may be the thing that it seeks. An empty name is anything."""
    colour, noun = split_colour(sought.name)
    named = [thing for thing in ctx.memory.objects.things() if thing.confidence >= SURE]
    alike = (lump for lump in lumps if colour in ("", lump.colour) and may_measure(noun, max(lump.size)))
    nameless = (lump for lump in alike if not any(is_same_lump(lump, thing) for thing in named))
    return [lump for lump in nameless if sought.may_hold(lump, ctx.memory)]


def may_look_closer(ctx: Context, thing: Thing) -> bool:
    return ctx.search.closer_looks[thing.id] < ctx.search.most_looks


def as_believed_now(ctx: Context, thing: Thing) -> Thing:
    """It fails with `target_lost` if the thing has gone, or has proved to be something else."""
    latest = ctx.memory.objects.latest(thing)
    if latest is None:
        raise Failed("target_lost", f"the {thing} is no longer where it was seen")
    if not latest.is_called(thing.label):
        raise Failed("target_lost", f"what seemed to be {with_article(thing.label)} is {with_article(latest.label)}")
    if latest.confidence < BELIEVED:
        raise Failed("target_lost", f"from close by, there is no {thing} where one seemed to be")
    return latest


def require_sure(thing: Thing, what_it_did: str) -> None:
    if thing.confidence < SURE:
        raise Failed("unsure", f"the robot cannot tell whether this is {with_article(thing.label)}, and {what_it_did}")
