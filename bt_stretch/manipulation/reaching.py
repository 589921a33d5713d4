"""Bringing the gripper to a point: where to stand for it, and how the joints get there."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bt_stretch.manipulation.carrying import turning_heights, wrist_stages
from bt_stretch.manipulation.paths import Load, Stage, contacts, own_obstacle, poses_along
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.goals import Goal
from bt_stretch.navigation.planner import Planner
from bt_stretch.robot.kinematics import HIGHEST, LOWEST, STOWED, WRIST_AT, Array, Joints, Pose, grasp_pose, solve_arm

# Lengths are in metres.
HOVER = 0.12  # above the point
NEAREST, BEST, FURTHEST = 0.44, 0.6, 0.92  # from the base to the point
OFF_THE_LINE = 0.035  # of the arm, that a point may be for a wrist that cannot turn to it
_STAND_OFF_SPARE = 0.05  # of `back`, that can be done without
_MOST_STANCES, _MOST_HEIGHTS = 150, 4
_UNDER_SURFACE, _SURFACE_NOISE = 0.08, 0.035  # map points between these are the surface
_LEAST_SEEN = 0.7  # the share of the floor under the arm that the map must have
_SAME_STANCE, _PATCH = 0.12, 0.1  # from one that was tried; of floor, to each of which there is one candidate
_METRES_PER_METRE_OFF = 10  # of driving, that it is worth to be at the best distance


@dataclass(frozen=True)
class Reach:
    """A point in the map for the grasp centre. The gripper comes from `back` short of it and `rise` above it."""

    point: Array
    pitch: float
    support: float  # the height of the surface under it
    opening: float  # of the gripper, at its widest
    load: Load | None = None
    back: float = 0.0
    rise: float = 0.0
    yaw: float | None = None  # for a gripper that points down; any other is turned toward the point


@dataclass(frozen=True)
class Approach:
    reach: Reach
    to_stand_off: list[Stage]
    goal: Joints  # from the stand-off, the arm goes out to it, and then the lift comes down

    @property
    def path(self) -> list[Stage]:
        return [*self.to_stand_off, {"arm": self.goal.arm}, {"lift": self.goal.lift}]


def joints_for(base: Pose, reach: Reach, arm_error: Array | float = 0.0) -> Joints | None:
    point = np.append(base.to_base(reach.point[:2]), reach.point[2]) - arm_error
    if reach.yaw is None:
        return solve_arm(point, reach.pitch)
    wrist = Joints(wrist_pitch=reach.pitch, wrist_yaw=reach.yaw)
    ahead, aside, lift = (point - grasp_pose(wrist)[:3, 3]).tolist()
    is_possible = abs(ahead) < OFF_THE_LINE and LOWEST.arm <= -aside <= HIGHEST.arm and 0 <= lift <= HIGHEST.lift
    return wrist._replace(lift=lift, arm=-aside) if is_possible else None


def approach_for(
    base: Pose, now: Joints, reach: Reach, points: Array, spare: float = 0.0, arm_error: Array | float = 0.0
) -> Approach | None:
    """A way that touches none of the base-frame `points`, with `spare` metres of the arm left to correct with."""
    goal = joints_for(base, reach, arm_error)
    if goal is None or not spare <= goal.arm <= HIGHEST.arm - spare:
        return None
    would_turn_into_it = not (reach.rise or reach.load) and goal.arm < reach.back - _STAND_OFF_SPARE
    if would_turn_into_it:
        return None
    start = now._replace(gripper=reach.opening)
    stand_off = goal._replace(
        lift=min(goal.lift + reach.rise, HIGHEST.lift), arm=max(goal.arm - reach.back, 0.0), gripper=reach.opening
    )
    # From the stand-off on, the gripper is over the surface, and nearer to it than the map can tell.
    above_it = points[:, 2] - reach.support
    others = points[(above_it > _SURFACE_NOISE) | (above_it < -_UNDER_SURFACE)]
    last: list[Stage] = [{"arm": goal.arm}, {"lift": goal.lift}]
    if own_obstacle(goal, [stand_off._asdict(), *last], reach.load):
        # Near the floor, it must be out before it comes down.
        stand_off = stand_off._replace(arm=goal.arm)
    if contacts(others, stand_off, last, reach.load) or own_obstacle(stand_off, last):
        return None
    path = _way_to(stand_off, start, points, others, reach.load)
    return Approach(reach, path, goal) if path else None


def _way_to(stand_off: Joints, start: Joints, points: Array, others: Array, load: Load | None) -> list[Stage] | None:
    """Arm in, to a height at which the wrist has room to turn, and then out and down in either order."""
    out, down = {"arm": stand_off.arm}, {"lift": stand_off.lift}
    drawn_in: list[Stage] = [{"arm": STOWED.arm}] if start.arm > stand_off.arm + STOWED.arm else []
    heights = [lift for lift in turning_heights(max(start.lift, stand_off.lift)) if lift >= stand_off.lift - 1e-6]
    for lift in heights[:_MOST_HEIGHTS]:
        unfolding = [*drawn_in, {"lift": lift}, *wrist_stages(start, stand_off)]
        if contacts(points, start, unfolding, load) or own_obstacle(start, unfolding, load):
            continue
        unfolded = poses_along(start, unfolding)[-1]
        for rest in ([out, down], [down, out]):
            if not contacts(others, unfolded, rest, load) and not own_obstacle(unfolded, rest, load):
                return unfolding + rest
    return None


def heading_for(place: Sequence[float] | Array, point: Array) -> float:
    """The heading at which the arm extends straight at the point."""
    dx, dy = point[0] - place[0], point[1] - place[1]
    return math.atan2(dy, dx) + math.pi / 2 - math.asin(WRIST_AT[0] / max(math.hypot(dx, dy), 0.1))


def stance_for_a_look(place: Array | None, thing: Thing) -> tuple[Pose, Array] | None:
    """In the form of `find_stance`'s result: at the place, if there is one, with the arm toward the thing's middle."""
    if place is None:
        return None
    centre = np.array(thing.centre)
    return Pose(place[0], place[1], heading_for(place, centre)), centre


class Stance(Goal):
    """A place from which the arm reaches a point of a thing. `choose` avoids the places that have been `tried`."""

    thing: Thing

    def __init__(self, thing: Thing, choose: Callable[["Stance", Planner], tuple[Pose, Array] | None]) -> None:
        self.thing, self._choose = thing, choose
        self.tried: list[Pose] = []
        self.pitches_tried: list[float] = []  # of the grasps from the latest of those
        self.has_missed = False  # whether any grasp has been tried
        self.point = np.array(thing.centre)  # for which the latest place was chosen

    def choose_place(self, planner: Planner) -> Array | None:
        chosen = self._choose(self, planner)
        if chosen is None:
            return None
        pose, self.point = chosen
        return np.array(pose[:2])

    def heading_from(self, pose: Pose) -> float:
        return heading_for(pose, self.point)


def find_stance(
    planner: Planner, points: Array, fits: Callable[[Pose, Array], bool], avoid: Sequence[Pose] = ()
) -> tuple[Pose, Array] | None:
    """The best reachable place from which one of the points `fits`, with that point."""
    if not len(points):
        return None
    places, costs = planner.places()
    low, high = points[:, :2].min(axis=0) - FURTHEST, points[:, :2].max(axis=0) + FURTHEST
    near = ((places > low) & (places < high)).all(axis=1)
    for pose in avoid:
        near &= np.hypot(*(places - pose[:2]).T) > _SAME_STANCE
    places, costs = places[near], costs[near]
    distances = np.linalg.norm(places[:, None] - points[:, :2], axis=2)
    off = np.where((distances > NEAREST) & (distances < FURTHEST), np.abs(distances - BEST), np.inf)
    scores = costs + _METRES_PER_METRE_OFF * off.min(axis=1, initial=np.inf)
    order = np.argsort(scores, kind="stable")[: np.isfinite(scores).sum()]
    _, best_of_each_patch = np.unique(np.floor(places[order] / _PATCH), axis=0, return_index=True)
    order = order[np.sort(best_of_each_patch)]
    for index in order[:_MOST_STANCES]:
        place, point = places[index], points[off[index].argmin()]
        pose = Pose(place[0], place[1], heading_for(place, point))
        seen = planner.grid.known[planner.grid.cells(np.linspace(place, point[:2], 20))]
        if seen.mean() > _LEAST_SEEN and fits(pose, point):
            return pose, point
    return None
