"""Moving the arm with care. It backs off if it meets resistance, or if a camera shows something in its way."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.manipulation.carrying import load_of
from bt_stretch.manipulation.paths import Load, Mask, Stage, contacts, touched, within_reach
from bt_stretch.memory.view import View
from bt_stretch.operations.steps import move
from bt_stretch.robot.joints import TOLERANCE
from bt_stretch.robot.kinematics import HIGHEST, LOWEST, WRIST, Array, CameraName, Joints
from bt_stretch.robot.robot import STALE_SECONDS

Expected = Callable[[Array], Mask]
"""Which world points the gripper is meant to come close to."""

# Percent effort, beyond that at rest. They are chosen in simulation: raise them if a real arm stops at nothing.
MOST_RESISTANCE = Joints(lift=25.0, arm=25.0, wrist_roll=50.0, wrist_pitch=50.0, wrist_yaw=50.0)
BACK_OFF = Joints(lift=0.05, arm=0.05, wrist_roll=0.2, wrist_pitch=0.2, wrist_yaw=0.2)
LOOK_EVERY = 0.2  # seconds
SHORTEST_WATCHED = 0.03  # metres; a shorter move is over before a picture has been worked through
WIDE_SWING = 0.8  # radians
FEWEST_POINTS = 12  # in the arm's way; fewer may be noise
AROUND_ITSELF = 0.05  # metres, within which what a camera sees is the arm or its load


def follow_path(
    ctx: Context, path: list[Stage], message: str, expected: Expected | None = None, at_rest: Joints | None = None
) -> Steps[None]:
    """It fails with `bumped` or `arm_blocked`, once it has backed off. `at_rest` gives the efforts of a free arm, for
    one that now presses on something."""
    for stage in path:
        start = ctx.robot.joints
        if all(abs(target - getattr(start, name)) < getattr(TOLERANCE, name) / 3 for name, target in stage.items()):
            continue
        if any(abs(target - getattr(start, name)) > WIDE_SWING for name, target in stage.items() if name in WRIST):
            yield from _look(ctx, ["head"], stage, expected)  # only before, since a swing outruns the pictures
        if failure := (yield from _move_or_halt(ctx, stage, message, expected, at_rest or ctx.robot.efforts)):
            yield from move(ctx, "backing off", **_way_back(start, ctx.robot.joints, stage))
            raise failure


def _move_or_halt(
    ctx: Context, stage: Stage, message: str, expected: Expected | None, at_rest: Joints
) -> Steps[Failed | None]:
    robot = ctx.robot
    ways = {name: np.sign(target - getattr(robot.joints, name)) for name, target in stage.items()}
    with robot.move_joints(**stage) as motion, closing(_keep_looking(ctx, stage, expected)) as looks:
        while not motion.done:
            for name, way in ways.items():
                if way * (getattr(robot.efforts, name) - getattr(at_rest, name)) > getattr(MOST_RESISTANCE, name):
                    return Failed("bumped", f"the {name.replace('_', ' ')} met something, and has backed off")
            try:
                next(looks, None)
            except Failed as failure:
                return failure
            yield message
    return None


def _way_back(start: Joints, now: Joints, stage: Stage) -> Stage:
    """Never beyond where it started, since only the way so far is known to be clear."""
    back = np.clip(np.subtract(start, now), np.negative(BACK_OFF), BACK_OFF)
    to = Joints(*np.clip(now + back, LOWEST, HIGHEST).tolist())
    return {name: getattr(to, name) for name in stage}


def _keep_looking(ctx: Context, stage: Stage, expected: Expected | None) -> Steps[None]:
    """It raises if something is in the way. It does not turn the head, which the tree may have pointed elsewhere."""
    robot = ctx.robot
    start, end = robot.joints, robot.joints._replace(**stage)
    if "arm" in stage and end.arm < start.arm:  # it goes back through the space that it fills
        return
    # A late picture from the gripper is out of place along the move. Only when the arm goes out does that do no harm.
    cameras: list[CameraName] = ["head", "gripper"] if end.arm > start.arm else ["head"]
    while max(abs(end.lift - robot.joints.lift), abs(end.arm - robot.joints.arm)) > SHORTEST_WATCHED:
        began = ctx.now()
        yield from _look(ctx, cameras, stage, expected)
        yield from ctx.sleep(began + LOOK_EVERY - ctx.now())


def _look(ctx: Context, cameras: list[CameraName], stage: Stage, expected: Expected | None) -> Steps[None]:
    views = [view for camera in cameras if (view := _view_from(ctx, camera))]
    load = load_of(ctx.memory.held) if ctx.robot.is_holding else None
    if (yield from ctx.background(partial(_is_in_the_way, views, stage, load, expected), message="checking the way")):
        raise Failed("arm_blocked", "something has come into the arm's way")


def _view_from(ctx: Context, camera: CameraName) -> View | None:
    robot = ctx.robot
    try:
        frame = robot.frame(camera) if robot.picture_age(camera) < STALE_SECONDS else None
    except Failed:  # this robot has no such camera
        return None
    return None if frame is None else View(frame, robot.pose, robot.joints, robot.is_holding, robot.arm_error)


def _is_in_the_way(views: list[View], stage: Stage, load: Load | None, expected: Expected | None) -> bool:
    for view in views:
        if view.problem:
            continue
        points = view.surface[0]
        points = within_reach(view.pose, points[~expected(points)] if expected else points)
        points = points[~touched(points, view.joints, load, AROUND_ITSELF)]
        if contacts(points, view.joints, [stage], load, FEWEST_POINTS, margin=0.0) >= FEWEST_POINTS:
            return True
    return False
