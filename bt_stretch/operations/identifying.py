"""Making sure what a thing is. The trees `find` and `look_closer` say when."""

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.errors import Failed
from bt_stretch.language.phrases import with_article
from bt_stretch.memory.belief import BELIEVED, SURE
from bt_stretch.memory.lumps import is_same_lump
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.goals import Goal, ViewOfThing
from bt_stretch.navigation.search import MOST_CLOSER_LOOKS
from bt_stretch.operations.searching import Name, is_hearsay
from bt_stretch.perception.sizes import may_measure
from bt_stretch.perception.words import split_colour

MOST_OVERLOOKED = 12  # closer looks in one search, at small things without a name


@behaviour
def in_doubt(ctx: Context, target: Name) -> Thing:
    """The likeliest thing that may have this name, and that is still worth a closer look; a person who was seen a while
    ago is one. It fails with `no_doubt`."""
    objects = ctx.memory.objects
    hints = [thing for thing in objects.things() if thing.is_called(target) and is_hearsay(ctx, thing)]
    hints.sort(key=objects.seen_at, reverse=True)
    doubts = [thing for thing in (*hints, *objects.doubts(target)) if may_look_closer(ctx, thing)]
    if not doubts:
        raise Failed("no_doubt", f"nothing else that the robot has seen may be the {target}")
    return doubts[0]


@behaviour
def overlooked(ctx: Context, target: Name) -> Thing:
    """The nearest small thing that depth showed in this search and the detector did not name, if the target may be of
    its size and colour. It fails with `no_doubt`."""
    (colour, noun), looks = split_colour(target), ctx.search.closer_looks
    named = [thing for thing in ctx.memory.objects.things() if thing.confidence >= SURE]

    def may_be_it(lump: Thing) -> bool:
        is_explained = any(is_same_lump(lump, thing) for thing in named)
        return colour in ("", lump.colour) and may_measure(noun, max(lump.size)) and not is_explained

    lumps = ctx.search.lumps.things
    waiting = [lump for lump in lumps if may_look_closer(ctx, lump) and may_be_it(lump)]
    if not waiting or sum(looks[lump.id] for lump in lumps) >= MOST_OVERLOOKED:
        raise Failed("no_doubt", f"no small thing that the detector has passed over may be the {target}")
    return min(waiting, key=lambda lump: (looks[lump.id], ctx.robot.pose.distance_to(lump.x, lump.y)))


@behaviour
def goal_to_see(ctx: Context, target: Thing) -> Goal:
    """A goal for `travel`: a place with a good view of a thing, on a side that this search has not yet tried."""
    is_first = not ctx.search.closer_looks[target.id]
    ctx.search.closer_looks[target.id] += 1
    instance = ctx.memory.objects.instance_of(target)
    seen_from = [sighting.viewpoint for sighting in instance.belief.sightings] if instance else []
    seen_from += ctx.search.looked_from[target.id]
    return ViewOfThing(target, tried=[] if is_first else [spot for spot in seen_from if spot])


def may_look_closer(ctx: Context, thing: Thing) -> bool:
    return ctx.search.closer_looks[thing.id] < MOST_CLOSER_LOOKS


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
