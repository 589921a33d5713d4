"""The facts about the robot that behaviours and trees can need, and bring about."""

from bt_stretch.context import Context
from bt_stretch.engine.contracts import Condition
from bt_stretch.operations.arm import stow_arm
from bt_stretch.robot.kinematics import sticks_out


def facts_of(ctx: Context) -> dict[str, bool]:
    return {"holding": bool(ctx.robot.is_holding), "stowed": not sticks_out(ctx.robot.joints)}


def _measured(name: str, fact: str, value: bool, wanted: str, reason: str, contrary: str) -> Condition:
    mend = stow_arm if name == "arm_stowed" else None
    return Condition(name, fact, value, wanted, reason, contrary, lambda ctx: facts_of(ctx)[fact] == value, mend)


CONDITIONS = (
    _measured("holding", "holding", True, "something in the gripper", "empty_gripper", "the gripper holds nothing"),
    _measured(
        "empty_gripper", "holding", False, "an empty gripper", "hands_full", "the gripper already holds something"
    ),
    _measured("arm_stowed", "stowed", True, "the arm stowed", "arm_out", "the arm is out"),
    _measured("arm_out", "stowed", False, "the arm out", "arm_stowed", "the arm is stowed"),
    Condition("gripper_moved", "holding", None),
    Condition("arm_moved", "stowed", None),
)
