"""Coming down on a point from above: where to stand for it, and how the joints get there."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bt_stretch.manipulation.paths import Stage, contacts, own_obstacle, stages, within_reach
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.goals import Goal
from bt_stretch.navigation.planner import Planner
from bt_stretch.robot.kinematics import HIGHEST, WRIST, WRIST_AT, Array, Joints, Pose, solve_arm

HOVER = 0.12  # above the point
NEAREST, BEST, FURTHEST = 0.44, 0.6, 0.9  # from the base to the point
_SAFE_LIFT = 0.42  # at which the wrist can swing over the base
_MOST_STANCES = 150
_SURFACE_NOISE = 0.035  # metres; map points no higher above a surface are the surface
_LEAST_SEEN = 0.7  # the share of the floor under the arm that the map must have
_SAME_STANCE, _PATCH = 0.12, 0.1  # metres: from one that was tried; of floor, to each of which there is one candidate
_METRES_PER_METRE_OFF = 10  # of driving, that it is worth to be at the best distance


@dataclass(frozen=True)
class Reach:
    """A point in the map for the grasp centre, and how the gripper comes to it."""

    point: Array
    pitch: float
    support: float  # the height of the surface under it
    opening: float  # of the gripper, at its widest
    load: float = 0.0  # the radius of what it holds


def joints_for(base: Pose, point: Array, pitch: float, arm_error: Array | float = 0.0) -> Joints | None:
    return solve_arm(np.append(base.to_base(point[:2]), point[2]) - arm_error, pitch)


def hover_path(now: Joints, goal: Joints, back: float = 0.0) -> list[Stage]:
    """To above the goal, and `back` short of it. Near the floor the arm must go out before it comes down."""
    lift, arm = min(goal.lift + HOVER, HIGHEST.lift), max(goal.arm - back, 0.0)
    wrist = {name: getattr(goal, name) for name in WRIST}
    return [*stages(now, {"lift": max(lift, _SAFE_LIFT), "arm": arm, **wrist}), {"lift": lift}]


def is_clear(base: Pose, now: Joints, reach: Reach, obstacles: Array, spare: float = 0.0) -> bool:
    """Whether it can be reached from here with `spare` metres of the arm left to correct with."""
    goal = joints_for(base, reach.point, reach.pitch)
    if goal is None or not spare <= goal.arm <= HIGHEST.arm - spare:
        return False
    start, points = now._replace(gripper=reach.opening), within_reach(base, obstacles)
    above = hover_path(start, goal)
    descent = [{"lift": goal.lift}]
    over = goal._replace(lift=above[-1]["lift"], gripper=reach.opening)
    raised = points[points[:, 2] > reach.support + _SURFACE_NOISE]  # the surface itself is what it comes down to
    return not (
        contacts(raised, over, descent, reach.load)
        or contacts(points, start, above, reach.load)
        or own_obstacle(start, above + descent)
    )


def heading_for(place: Sequence[float] | Array, point: Array) -> float:
    """The heading at which the arm extends straight at the point."""
    dx, dy = point[0] - place[0], point[1] - place[1]
    return math.atan2(dy, dx) + math.pi / 2 - math.asin(WRIST_AT[0] / max(math.hypot(dx, dy), 0.1))


class Stance(Goal):
    """A place from which the arm reaches a point of a thing. `choose` avoids the places that have been `tried`."""

    thing: Thing

    def __init__(self, thing: Thing, choose: Callable[["Stance", Planner], tuple[Pose, Array] | None]) -> None:
        self.thing, self._choose = thing, choose
        self.tried: list[Pose] = []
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
    places, costs = planner.places()
    low, high = points[:, :2].min(axis=0) - FURTHEST, points[:, :2].max(axis=0) + FURTHEST
    near = ((places > low) & (places < high)).all(axis=1)
    for pose in avoid:
        near &= np.hypot(*(places - pose[:2]).T) > _SAME_STANCE
    places, costs = places[near], costs[near]
    off = np.linalg.norm(places[:, None] - points[:, :2], axis=2)
    off = np.where((off > NEAREST) & (off < FURTHEST), np.abs(off - BEST), np.inf)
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
