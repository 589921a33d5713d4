"""Measuring what varies between robots. `doctor --calibrate` runs it; it is not a node for users' trees."""

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.operations.steps import move
from bt_stretch.robot.calibration import LARGEST_HEAD_OFFSET, STIFFNESS_RANGE, Calibration
from bt_stretch.robot.grip import BENDING
from bt_stretch.robot.kinematics import GRIPPER_CLOSED, GRIPPER_OPEN, HEAD, HIGHEST, LOWEST

HEAD_SWING = 0.2  # radians to each side
HEAD_MARGIN = HEAD_SWING + LARGEST_HEAD_OFFSET  # from the ends of its travel
FURTHEST_CONTACT = 0.05  # gripper units from 0; fingers that meet further out have something between them


@behaviour(needs="empty_gripper", brings="gripper_moved")
def calibrate(ctx: Context) -> Steps[Calibration]:
    """Open and shut the empty gripper, and swing the head. Both go back to where they were."""
    start = ctx.robot.joints
    yield from move(ctx, "opening the gripper", gripper=GRIPPER_OPEN)
    widest = ctx.robot.joints.gripper
    stiffness, contact = yield from _squeeze_air(ctx)
    yield from move(ctx, "easing the grip", gripper=min(max(start.gripper, 0.0), GRIPPER_OPEN))
    pan_offset, tilt_offset = yield from _swing_head(ctx)
    where_it_was = {name: _within_travel(name, getattr(start, name), 0.0) for name in HEAD}
    yield from move(ctx, "putting the head back", **where_it_was)
    return Calibration(
        stiffness=round(stiffness, 1),
        contact=round(contact, 3),
        widest=round(widest, 3),
        head_pan_offset=round(pan_offset, 3),
        head_tilt_offset=round(tilt_offset, 3),
    )


def _squeeze_air(ctx: Context) -> Steps[tuple[float, float]]:
    """The line on which effort rises as the springs bend: its slope, and where it starts."""
    loads: dict[float, float] = {}  # by position
    for message in move(ctx, "squeezing air", gripper=GRIPPER_CLOSED):
        if -ctx.robot.efforts.gripper > BENDING:
            loads[ctx.robot.joints.gripper] = -ctx.robot.efforts.gripper
        yield message
    bent = {position: load for position, load in loads.items() if position < FURTHEST_CONTACT}
    slope, intercept = np.polyfit(list(bent), list(bent.values()), 1) if len(bent) > 2 else (0.0, 0.0)
    softest, stiffest = STIFFNESS_RANGE
    if not softest <= -slope <= stiffest or abs(intercept / slope) > FURTHEST_CONTACT:
        raise Failed("not_confirmed", "the fingers did not close as empty ones do; is something between them?")
    return float(-slope), float(-intercept / slope)


def _swing_head(ctx: Context) -> Steps[list[float]]:
    """Friction leaves the head short from either side, so the mean of the two is its offset."""
    middle = {name: _within_travel(name, getattr(ctx.robot.joints, name), HEAD_MARGIN) for name in HEAD}
    leads = []
    for side in (-1, 1, -1, 1, -1):
        yield from move(ctx, "swinging the head", **{name: at + side * HEAD_SWING for name, at in middle.items()})
        leads.append([getattr(ctx.robot.joints, name) - getattr(ctx.robot.commanded, name) for name in HEAD])
    offsets: list[float] = np.mean(leads[-2:], axis=0).tolist()  # the first swings end in trims, from any side
    return offsets


def _within_travel(joint: str, position: float, margin: float) -> float:
    return float(np.clip(position, getattr(LOWEST, joint) + margin, getattr(HIGHEST, joint) - margin))
