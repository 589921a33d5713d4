"""Putting a thing down."""

from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.carrying import ABOUT_LEVEL
from bt_stretch.manipulation.paths import Mask, Stage
from bt_stretch.manipulation.reaching import Approach, Stance, find_stance, heading_for, stance_for_a_look
from bt_stretch.manipulation.spots import Spots, choose_release, find_spots, has_appeared, level_at
from bt_stretch.memory.memory import Held
from bt_stretch.memory.things import Thing
from bt_stretch.memory.view import View
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import first_place_beside, gap_to
from bt_stretch.operations.arm import stow_arm, stow_if_out
from bt_stretch.operations.grasp_stances import SPARE
from bt_stretch.operations.gripper import is_holding
from bt_stretch.operations.guarding import follow_path
from bt_stretch.operations.identifying import as_believed_now, require_sure
from bt_stretch.operations.looking import view_of
from bt_stretch.operations.steps import Place, move, with_memory
from bt_stretch.robot.kinematics import HIGHEST, Array, Pose, wrap

CLOSER_LOOKS = (0.42, 0.55)  # metres to look for a spot from. From further off, a container's wall hides its bottom
EASIEST_REACH, NEARBY = 0.62, 1.2  # metres: to a spot; of obstacles
SPOTS_TRIED = 12
SURFACE_NOISE, CLEAR_OF_IT, TOUCH_DOWN = 0.02, 0.06, 0.02  # metres
KEPT = "has put nothing there"


@behaviour
def goal_to_place(ctx: Context, receptacle: Thing) -> Stance:
    """A goal for `travel`: a place from which the arm can reach a bare spot on a surface, or into a container."""
    return Stance(receptacle, partial(_stance, ctx))


@uses("detector")
@behaviour(brings=())
def confirm_place_stance(ctx: Context, stance: Stance) -> Steps[None]:
    """Look for a bare spot from here. If the arm can reach none, the goal moves to another side, and this fails with
    `no_room`. It fails with `target_lost` if the receptacle proves to be something else, and with `unsure` if the
    robot cannot tell."""
    receptacle = stance.thing
    view = yield from view_of(ctx, Place(*stance.point.tolist()))
    require_sure(as_believed_now(ctx, receptacle), KEPT)
    if (yield from with_memory(ctx, partial(_release, ctx, receptacle, view), "checking the way")):
        return
    stance.tried.append(ctx.robot.pose)
    places = len(stance.tried)
    raise Failed("no_room", f"the arm can reach no bare spot of the {receptacle} from any of {places} places")


@uses("detector")
@behaviour(needs="holding", brings=("empty_gripper", "arm_stowed"))
def put_down(ctx: Context, receptacle: Thing) -> Steps[Place]:
    """Set what the gripper holds on a surface or in a container, and stow the arm. It succeeds only if the head then
    sees something there that was not there before. The result is that place."""
    yield from stow_if_out(ctx)
    find = partial(_release, ctx, receptacle)
    chosen = yield from with_memory(ctx, partial(find, None), "checking the way")
    if chosen:
        place = Place(*chosen[1].round(3).tolist())
        before = yield from view_of(ctx, place, whole=False)
        chosen = yield from with_memory(ctx, partial(find, before), "checking the way")
    if not chosen:
        raise Failed("no_room", f"the arm can reach no bare spot of the {receptacle} from here")
    if before.problem:
        raise Failed("no_depth", f"the head camera's picture {before.problem}")
    require_sure(as_believed_now(ctx, receptacle), KEPT)
    approach, spot, spots = chosen
    yield from _bring_down(ctx, approach, spot)
    is_holding(ctx)
    yield from move(ctx, "letting go", gripper=approach.reach.opening)
    yield from move(ctx, "drawing back", **_way_out(approach, spots))
    try:
        yield from stow_arm(ctx)
    except Failed as failure:
        cause = f"the gripper has opened, but the arm could not be stowed: {failure.message}"
        raise Failed("not_confirmed", cause) from None
    yield from move(ctx, "closing the gripper", gripper=0.0)
    after = yield from view_of(ctx, place)
    appeared = yield from with_memory(ctx, partial(has_appeared, before, after, spot, spots), "checking the place")
    if ctx.robot.is_holding or not appeared:
        raise Failed("not_confirmed", f"the gripper has opened, but the head sees nothing new at the {receptacle}")
    return Place(*spot.round(3).tolist())


def _bring_down(ctx: Context, approach: Approach, spot: Array) -> Steps[None]:
    """A bump in the last short move is the surface, a little higher than it looked."""
    *on_the_way, down = approach.path
    just_above = min(down["lift"] + min(TOUCH_DOWN, approach.reach.rise), HIGHEST.lift)
    yield from follow_path(ctx, [*on_the_way, {"lift": just_above}], "reaching out", partial(_is_surface, spot))
    try:
        yield from follow_path(ctx, [down], "setting it down")
    except Failed as failure:
        if failure.reason != "bumped":
            raise


def _is_surface(spot: Array, points: Array) -> Mask:
    return np.asarray(np.abs(points[:, 2] - spot[2]) < SURFACE_NOISE)


def _way_out(approach: Approach, spots: Spots) -> Stage:
    """Level fingers on a surface slide back from the thing. Any others go up, as they came."""
    reach, goal = approach.reach, approach.goal
    if spots.depth or reach.pitch < -ABOUT_LEVEL or reach.load is None:
        return {"lift": min(goal.lift + reach.rise, HIGHEST.lift)}
    return {"arm": max(goal.arm - reach.load.radius - CLEAR_OF_IT, 0.0)}


def _stance(ctx: Context, goal: Stance, planner: Planner) -> tuple[Pose, Array] | None:
    receptacle, tried = goal.thing, goal.tried
    spots, held, obstacles = find_spots(ctx.memory, receptacle), ctx.memory.held or Held(()), _around(ctx, receptacle)

    def fits(base: Pose, spot: Array) -> bool:
        return bool(spots and choose_release(base, ctx.robot.joints, spot, spots.depth, held, obstacles, SPARE))

    if spots and (stance := find_stance(planner, spots.points, fits, tried)):
        return stance
    looked_from = [(pose.x, pose.y) for pose in tried]
    place = first_place_beside(planner, receptacle, CLOSER_LOOKS, looked_from)  # which may show a spot
    return stance_for_a_look(place, receptacle)


def _release(ctx: Context, receptacle: Thing, view: View | None) -> tuple[Approach, Array, Spots] | None:
    spots, base, held = find_spots(ctx.memory, receptacle), ctx.robot.pose, ctx.memory.held or Held(())
    if spots is None:
        return None
    distances = np.hypot(*(spots.points[:, :2] - base[:2]).T)
    turns = np.array([abs(wrap(heading_for(base, spot) - base.heading)) for spot in spots.points])
    obstacles, now = _around(ctx, receptacle), ctx.robot.joints
    for index in np.argsort(np.abs(distances - EASIEST_REACH) + turns, kind="stable")[:SPOTS_TRIED]:
        spot = level_at(view, spots.points[index]) if view else spots.points[index]
        if approach := choose_release(base, now, spot, spots.depth, held, obstacles, arm_error=ctx.robot.arm_error):
            return approach, spot, spots
    return None


def _around(ctx: Context, receptacle: Thing) -> Array:
    obstacles = ctx.memory.occupancy.obstacles
    near: Array = obstacles[gap_to(receptacle, obstacles[:, :2]) < NEARBY]
    return near
