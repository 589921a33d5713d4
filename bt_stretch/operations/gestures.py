"""Body language."""

import math

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.operations.arm import move_arm, stow_arm
from bt_stretch.operations.steps import move
from bt_stretch.robot.kinematics import HIGHEST, LOWEST


@behaviour(brings="arm_stowed", llm={"examples": {"Good morning!": [{"say": "Good morning!"}, "wave"]}})
def wave(ctx: Context) -> Steps[None]:
    """Raise the gripper, wave it three times, and stow it."""
    yield from move_arm(ctx, lift=1.0, extension=0.05, yaw=0.0, pitch=0.2, roll=0.0)
    for side in (1, -1) * 3:
        yield from move(ctx, "waving", wrist_yaw=0.25 * side, wrist_roll=0.15 * side)
    yield from stow_arm(ctx)


@behaviour(brings=(), llm=True)
def nod_head(ctx: Context) -> Steps[None]:
    """Nod twice, for yes."""
    return _swing(ctx, "head_tilt", (-0.3, 0.0, -0.3, 0.0), "nodding")


@behaviour(brings=(), llm=True)
def shake_head(ctx: Context) -> Steps[None]:
    """Shake the head twice, for no."""
    return _swing(ctx, "head_pan", (0.3, -0.3, 0.3, -0.3, 0.0), "shaking the head")


@behaviour(brings=(), llm=True)
def avert_gaze(ctx: Context) -> Steps[None]:
    """Look at the floor."""
    return move(ctx, "looking away", head_tilt=math.radians(-72))


def _swing(ctx: Context, joint: str, offsets: tuple[float, ...], message: str) -> Steps[None]:
    low, high = getattr(LOWEST, joint) - min(offsets), getattr(HIGHEST, joint) - max(offsets)
    middle = min(max(getattr(ctx.robot.joints, joint), low + 1e-6), high - 1e-6)
    for offset in offsets:
        yield from move(ctx, message, **{joint: middle + offset})
