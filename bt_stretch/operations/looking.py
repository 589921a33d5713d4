"""The head and the cameras."""

import contextlib
import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.navigation.viewpoints import worth_a_look
from bt_stretch.operations.searching import Name
from bt_stretch.operations.steps import (
    Place,
    hold_still,
    joint_range,
    map_scan,
    move,
    observe,
    remember,
    view_to_map,
    with_memory,
)
from bt_stretch.questions.evidence import as_jpeg
from bt_stretch.robot.kinematics import HIGHEST, LOWEST, STOWED, CameraName, head_toward
from bt_stretch.telemetry.events import Shown

SWEEP_TILTS = (-0.35, -0.95)  # together they cover from the robot's feet to above its head
SWEEP_PANS = 9
PICTURES = Path("pictures")

FileName = Annotated[str, Field(pattern=r"^\w[\w -]{0,79}$", description="letters, digits, spaces, _ and -")]


@behaviour(brings=(), llm=True)
def move_head(
    ctx: Context,
    pan: Annotated[float, joint_range("head_pan", "radians")] | None = None,
    tilt: Annotated[float, joint_range("head_tilt", "radians")] | None = None,
) -> Steps[None]:
    """Turn the head. A pan of 0 is ahead and -1.57 is along the arm; a negative tilt is down."""
    return move(ctx, "moving the head", head_pan=pan, head_tilt=tilt)


@uses("detector")
@behaviour(brings=(), llm=True)
def look_around(ctx: Context) -> Steps[None]:
    """Sweep the head all around, and map what it sees."""
    yield from _sweep(ctx, sweep_directions())
    yield from move(ctx, "looking around", head_pan=STOWED.head_pan, head_tilt=STOWED.head_tilt)


@uses("detector")
@behaviour(brings=())
def look_further(ctx: Context, until: Name | Thing | None = None) -> Steps[None]:
    """As `look_around`, but only toward what the map lacks or this search has not seen from close by. It ends early
    once something called `until` comes into view, unless this is the robot's first look."""
    yield from map_scan(ctx, "looking around")
    pose, memory, since = ctx.robot.pose, ctx.memory, ctx.now()
    choose = partial(worth_a_look, sweep_directions(), pose, memory, ctx.search)
    directions = yield from with_memory(ctx, choose, "looking around")
    pans = [abs(pan - ctx.robot.joints.head_pan) for pan, _ in directions]
    if pans and pans[-1] < pans[0]:
        directions.reverse()

    scope = ctx.search.scope
    may_end_early = until and not (scope.limits or scope.besides)  # else what comes into view may not do

    def has_seen_it() -> bool:
        fresh = memory.objects.things(seen_since=since) if may_end_early and memory.viewpoints else []
        return any(thing.is_called(str(until)) and ctx.search.is_worth_going_to(thing) for thing in fresh)

    yield from _sweep(ctx, directions, has_seen_it)


def sweep_directions() -> list[tuple[float, float]]:
    """Pans and tilts, in an order that moves the head little."""
    pans = np.linspace(HIGHEST.head_pan, LOWEST.head_pan, SWEEP_PANS).tolist()
    return [(pan, tilt) for number, pan in enumerate(pans) for tilt in SWEEP_TILTS[:: -1 if number % 2 else 1]]


def _sweep(
    ctx: Context, directions: list[tuple[float, float]], is_enough: Callable[[], bool] = lambda: False
) -> Steps[None]:
    """Each picture is mapped while the head turns to the next."""
    view = None
    for pan, tilt in directions:
        with ctx.robot.glance(pan, tilt) as motion:
            if view:
                yield from remember(ctx, view, "looking around")
            while not motion.done:
                yield "looking around"
        if is_enough():
            return
        view = yield from view_to_map(ctx, "looking around")
    if view:
        yield from remember(ctx, view, "looking around")
    yield from map_scan(ctx, "looking around")
    ctx.memory.note_look(ctx.robot.pose, ctx.now())


@uses("detector")
@behaviour(brings=(), llm=True)
def look_at(ctx: Context, target: Thing | Place) -> Steps[None]:
    """Point the head at a thing or a place, and map what it sees."""
    yield from view_of(ctx, target)


def view_of(ctx: Context, target: Thing | Place, *, whole: bool = True) -> Steps[View]:
    """Without `whole`, the look is mainly for its depth, and the detector is spent only on what is new."""
    pan, tilt = head_toward(ctx.robot.pose, target.x, target.y, target.z)
    yield from move(ctx, f"looking at {target}", head_pan=pan, head_tilt=tilt)
    subject = target if whole and isinstance(target, Thing) else None
    return (yield from observe(ctx, f"looking at {target}", whole=whole, subject=subject))


@behaviour(brings=(), llm={"params": ["camera"]})
def take_picture(ctx: Context, camera: CameraName = "head", name: FileName = "picture") -> Steps[str]:
    """Take a picture, and save it in the folder `pictures` under the next free number. The result is its path."""
    yield from hold_still(ctx, "taking a picture", full_size=True, camera=camera)
    frame = ctx.robot.frame(camera, full_size=True)

    def save() -> tuple[str, bytes]:
        image = Image.fromarray(frame.rgb)
        return keep_picture(image, name), as_jpeg(image)

    path, jpeg = yield from ctx.background(save, message="taking a picture")
    ctx.events.emit(Shown(1, f"From the {camera} camera", jpeg))
    return path


@behaviour(brings=(), llm=True)
def take_ee_picture(ctx: Context) -> Steps[str]:
    """Save a picture from the gripper's camera. The result is its path."""
    return take_picture(ctx, "gripper")


def keep_picture(image: Image.Image, name: str) -> str:
    """Slow. It never overwrites a file."""
    try:
        PICTURES.mkdir(exist_ok=True)
        numbers = itertools.count(1)
        while True:
            path = PICTURES / f"{name}-{next(numbers)}.png"
            with contextlib.suppress(FileExistsError), path.open("xb") as file:
                image.save(file, "png")
                return str(path)
    except OSError as error:
        raise Failed("not_saved", f"{error.filename or PICTURES}: {error.strerror}") from None
