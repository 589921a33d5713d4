"""Finding a place to stand, from which a thing can be picked up."""

import math
from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.grasps import THINNEST, WIDEST, choose_grasp, is_within_reach
from bt_stretch.manipulation.measuring import Measured, as_measured, measure
from bt_stretch.manipulation.reaching import FURTHEST, Stance, find_stance, heading_for, stance_for_a_look
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import frontier_leads, place_beside
from bt_stretch.operations.identifying import as_believed_now, require_sure
from bt_stretch.operations.looking import view_of
from bt_stretch.operations.steps import with_memory
from bt_stretch.perception.sizes import longest
from bt_stretch.robot.kinematics import STOWED, Array, Pose

# Metres.
SEEN_TOO_LARGE = 0.1  # by which a thing may look wider from afar
SPARE = 0.02  # of the arm's travel, kept for corrections
NEARBY, CLOSER_LOOK = 1.5, 0.6  # what can matter to a stance; from where to look for one
SAME_STANCE = 0.05


@behaviour
def goal_to_grasp(ctx: Context, target: Thing) -> Stance:
    """A goal for `travel`: a place from which the arm can reach a small thing."""
    if min(target.size[:2]) > WIDEST + SEEN_TOO_LARGE:
        raise too_large(target)
    return Stance(target, partial(_stance, ctx))


@uses("detector")
@behaviour(brings=())
def confirm_grasp_stance(ctx: Context, stance: Stance) -> Steps[Thing]:
    """Measure the thing from here; that is the result. From now on the goal is another place. It fails with
    `out_of_reach` if no grasp that has not been tried is clear from here, with `too_large` or `too_flat`, with
    `target_lost` if the thing proves to be something else, and with `unsure` if the robot cannot tell."""
    here = ctx.robot.pose
    if not stance.tried or here.distance_to(*stance.tried[-1][:2]) > SAME_STANCE:
        stance.tried.append(here)
        stance.pitches_tried.clear()
    thing = stance.thing = yield from _measure_again(ctx, stance.thing)
    stance.point = np.array(thing.centre)
    turned = here._replace(heading=stance.heading_from(here))

    def can_grasp() -> bool:
        return bool(choose_grasp(turned, STOWED, thing, _around(ctx, thing), SPARE / 2, stance.pitches_tried))

    if not (yield from with_memory(ctx, can_grasp, "checking the way")):
        raise Failed("out_of_reach", _setbacks(stance))
    return thing


@behaviour
def pass_over(ctx: Context, target: Thing, others: list[Thing]) -> list[Thing]:
    """The list with this thing added, for `find` to leave out."""
    return [*others, ctx.memory.objects.latest(target) or target]


def _stance(ctx: Context, goal: Stance, planner: Planner) -> tuple[Pose, Array] | None:
    assert goal.thing
    thing, obstacles = as_measured(goal.thing), _around(ctx, goal.thing)
    centre = np.array(thing.centre)
    stance = find_stance(
        planner, centre[None], lambda base, _: bool(choose_grasp(base, STOWED, thing, obstacles, SPARE)), goal.tried
    )
    if stance:
        return stance
    if any(math.dist(lead.centre, centre[:2]) < NEARBY for lead in frontier_leads(planner, ctx.memory, ctx.search)):
        return None  # exploring may open a way
    place = None if goal.tried else place_beside(planner, thing, CLOSER_LOOK)
    if place is not None:  # a closer look may show room
        return stance_for_a_look(place, thing)
    goal.refusal = _why_no_place(goal, thing, planner)
    return None


def _why_no_place(goal: Stance, thing: Measured, planner: Planner) -> Failed | None:
    """None if the robot cannot yet get near it at all."""
    if goal.has_missed:
        return Failed("grasps_spent", _setbacks(goal))
    places, _ = planner.places()
    gaps = np.hypot(*(places - (thing.x, thing.y)).T)
    if gaps.min(initial=np.inf) > NEARBY:
        return None
    near = (Pose(x, y, heading_for((x, y), goal.point)) for x, y in places[gaps < FURTHEST].tolist())
    if any(is_within_reach(base, thing) for base in near):
        return Failed("no_room", f"there is no room for the gripper around the {thing}")
    if gaps.min() < FURTHEST - SEEN_TOO_LARGE:
        return Failed("unreachable", f"the {thing} stands {thing.bottom:.2f} m up, which is too high for the arm")
    cause = f"the robot can get no nearer to the {thing} than {gaps.min():.2f} m, which is too far for its arm"
    return Failed("unreachable", cause)


def _setbacks(stance: Stance) -> str:
    places = f"{len(stance.tried)} place{'s' if len(stance.tried) > 1 else ''}"
    if stance.has_missed:
        return f"every grasp of the {stance} that it could try, from {places}, has failed"
    return f"the arm has no clear way to the {stance}, tried from {places}"


def too_large(thing: Thing) -> Failed:
    return Failed("too_large", f"the {thing} is too large for the gripper")


def _around(ctx: Context, thing: Thing) -> Array:
    points = ctx.memory.occupancy.obstacles
    near: Array = points[np.hypot(points[:, 0] - thing.x, points[:, 1] - thing.y) < NEARBY]
    return near


def _measure_again(ctx: Context, thing: Thing) -> Steps[Measured]:
    view = yield from view_of(ctx, thing)
    if view.problem:
        raise Failed("no_depth", f"the head camera's picture {view.problem}")
    known = ctx.memory.objects.latest(thing)
    seen = (yield from with_memory(ctx, partial(measure, view, known), f"measuring the {thing}")) if known else None
    if known and not seen and known.size[2] < THINNEST and len(view.confirms(ctx.memory.objects.points_of(known))):
        require_sure(as_believed_now(ctx, thing), "has not touched it")
        raise Failed("too_flat", f"the {thing} lies too flat for the fingers")
    if not seen or seen.length > longest(thing.label):
        # Its box may have taken in a neighbour; seen afresh, it will not.
        yield from with_memory(ctx, partial(ctx.memory.forget, thing), f"measuring the {thing}")
        raise Failed("target_lost", f"nothing that the gripper could hold is where the {thing} was seen")
    now = as_believed_now(ctx, thing)
    if now.colour != thing.colour:
        raise Failed("target_lost", f"what seemed to be a {thing.colour} {thing} is {now.colour}")
    require_sure(now, "has not touched it")
    if seen.width > WIDEST:
        raise Failed("too_large", f"the {thing} is {seen.width:.2f} m across, and the gripper takes {WIDEST:.2f} m")
    return seen
