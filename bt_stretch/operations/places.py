"""Rooms and named places."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import BadInput, Failed, suggest
from bt_stretch.memory.places import LONGEST_NAME, Mark, plain_name
from bt_stretch.memory.room_kinds import KINDS, is_room_kind
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.goals import NEAR_ENOUGH, AtPlace, Goal
from bt_stretch.navigation.room_goals import InRoom
from bt_stretch.operations.steps import be_located, with_memory
from bt_stretch.perception.words import PERSON, means

PlaceName = Annotated[
    str, Field(max_length=LONGEST_NAME, pattern=r"[^\W\d_]", description="the name of a room or a place")
]
_ANYBODY = ("", "me", "anybody", "anyone")


@dataclass(frozen=True)
class Whom:
    """The arguments with which `find` finds them."""

    target: str | Thing
    where: str


@behaviour(brings=(), llm={"examples": {"This is where I read": [{"name_place": "reading spot"}]}})
def name_place(ctx: Context, name: PlaceName) -> Steps[None]:
    """Give a name to where the robot stands, facing as it does. `go_to` comes back to it, and the map keeps it."""
    yield from be_located(ctx, "finding its bearings")
    mark = Mark(*(round(number, 3) for number in ctx.robot.pose))
    try:
        ctx.memory.learn(ctx.memory.places.with_spot(name, mark))
    except BadInput as error:
        raise Failed("bad_value", str(error)) from None


@behaviour(brings=(), llm=True)
def room_of(ctx: Context, target: Thing | None = None) -> Steps[str]:
    """The name of the room that a thing is in, or else the robot. It fails with `unsure` if the robot cannot tell."""
    x, y = (target.x, target.y) if target else ctx.robot.pose[:2]
    room = yield from with_memory(ctx, lambda: ctx.memory.survey().at(x, y), "recalling")
    if room is None or not room.is_sure:
        raise Failed("unsure", "the robot cannot tell which room that is")
    return room.name


@behaviour
def whom(ctx: Context, to: str | Thing) -> Whom:
    """What `find` needs in order to find a person who was found before, or whoever is in a room or at a place."""
    if isinstance(to, Thing):
        if not to.is_called(PERSON):
            raise Failed("bad_value", f"the {to} is no person; `place` puts a thing on furniture")
        return Whom(to, "")
    if plain_name(to) in _ANYBODY or means(to, PERSON):
        return Whom(PERSON, "")
    require_known(ctx, to)
    return Whom(PERSON, to)


def is_room_name(ctx: Context, name: str) -> bool:
    """Whether a room has this name, or the robot may come to give it to one, as "bedroom 2"."""
    return plain_name(name) in ctx.memory.places.rooms or is_room_kind(plain_name(name).rstrip("0123456789"))


def require_known(ctx: Context, name: str) -> None:
    places = ctx.memory.places
    if plain_name(name) in places.keep_out:
        raise Failed("keep_out", f"the robot must keep out of the {plain_name(name)}")
    if not places.spot(name) and not is_room_name(ctx, name):
        hint = suggest(plain_name(name), [*places.spots, *places.rooms, *KINDS])
        raise Failed("unknown_place", f"the robot knows no room or place called '{name}'{hint}")


def goal_for(ctx: Context, name: str) -> Goal:
    require_known(ctx, name)
    if mark := ctx.memory.places.spot(name):
        return AtPlace(mark.x, mark.y, NEAR_ENOUGH, mark.heading, name=f"the {plain_name(name)}")
    return InRoom(name, ctx.memory)
