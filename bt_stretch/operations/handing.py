"""What the robot can tell of a person who takes what it holds."""

from typing import Annotated

import numpy as np
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.ports import Seconds
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.memory.view import View
from bt_stretch.operations.gripper import is_holding
from bt_stretch.operations.steps import hold_still, move
from bt_stretch.robot.kinematics import grasp_pose, head_toward

Effort = Annotated[float, Field(gt=0, le=100, description="percent effort")]
Multiple = Annotated[float, Field(gt=0, le=100, description="times the effort's noise")]
HAND_DISTANCE, ARMS_LENGTH = 0.1, 0.7  # from the grasp centre


@behaviour(needs="holding", brings=())
def wait_until_taken(
    ctx: Context,
    seconds: Seconds = 30.0,
    threshold: Effort = 1.5,
    steady_for: Annotated[float, Field(ge=0.1, le=5, description="seconds")] = 0.8,
) -> Steps[None]:
    """Wait until someone pulls or lifts the held object, for longer than a bump lasts. The gripper stays shut."""
    end = ctx.now() + seconds
    while True:
        is_holding(ctx)
        if ctx.robot.touch.is_pulled(threshold, steady_for):
            return
        if ctx.now() >= end:
            raise Failed("not_taken", f"nobody took hold within {seconds:g} s")
        yield "waiting for a pull"


@behaviour(needs="holding", brings=())
def sense_hand(ctx: Context, weak: Multiple = 2.0, strong: Multiple = 3.6) -> Steps[str]:
    """Watch and feel the gripper for a moment. The result is two words: the load (none, weak or strong), and what
    the head sees: nobody, a person, or a hand at the object; or, from depth alone, nobody or someone."""
    robot = ctx.robot
    grasp = (robot.pose.matrix() @ grasp_pose(robot.joints))[:3, 3]
    pan, tilt = head_toward(robot.pose, *grasp)
    if max(abs(pan - robot.joints.head_pan), abs(tilt - robot.joints.head_tilt)) > 0.2:
        yield from move(ctx, "looking at the gripper", head_pan=pan, head_tilt=tilt)
    yield from ctx.sleep(0.1, "sensing")
    yield from hold_still(ctx, "sensing", at_most=0.5)  # someone may be shaking the arm
    view = View(robot.frame(), robot.pose, robot.joints, holding=True)
    frame = view.frame

    def presence() -> str:
        points = view.surface[0]
        near = (np.hypot(*(points[:, :2] - grasp[:2]).T) < ARMS_LENGTH) & (points[:, 2] > grasp[2] - 0.4)
        return "someone" if np.count_nonzero(near) > len(points) / 50 else "nobody"

    def sight() -> str:
        masks = [found.mask for found in ctx.perception.detect(frame) if found.label == "person"]
        if not masks:
            return "nobody"
        rows, columns = np.nonzero(np.any(masks, axis=0) & (frame.depth > 0))
        gaps = np.linalg.norm(frame.unproject(rows, columns, frame.depth[rows, columns]) - grasp, axis=1)
        return "hand" if np.count_nonzero(gaps < HAND_DISTANCE) > frame.depth.size / 2000 else "person"

    # A pull is over before a pretrained detector has answered.
    look = sight if ctx.perception.detector.outlines else presence
    seen = yield from ctx.background(look, seconds=0.1, message="sensing")
    is_holding(ctx)
    load = robot.touch.load / robot.touch.noise
    return f"{'strong' if load > strong else 'weak' if load > weak else 'none'} {seen}"
