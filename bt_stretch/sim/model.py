"""A world and our Stretch of primitives, as a MuJoCo model."""

import math
from typing import Any

import mujoco
import numpy as np

from bt_stretch.perception.colours import RGB
from bt_stretch.robot import kinematics
from bt_stretch.sim.catalogue import Part, ball, rod, slab
from bt_stretch.sim.conditions import Offset
from bt_stretch.sim.world import FLOOR_RGB, WALL_RGB, Form, World

TIMESTEP = 0.005
SHELF_AT = (60.0, 60.0, -5.0)  # beyond every wall
HAND_DAMPING = 40.0
SERVOS = {  # stiffness, damping, the most force or torque
    "x": (4e4, 1500, 80),
    "y": (4e4, 1500, 80),
    "heading": (4000, 150, 20),
    "lift": (2e4, 400, 70),
    "arm": (2e4, 400, 60),
    "wrist_yaw": (300, 6, 8),
    "wrist_pitch": (300, 6, 8),
    "wrist_roll": (100, 2, 4),
    "left_finger": (1200, 40, 25),
    "right_finger": (1200, 40, 25),
}
FINGER_THICKNESS = 0.012
_GEOMS = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
}
_SLIDE, _HINGE = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE
# What each class of shape is, and what it meets, as bits.
_FLOOR, _FIXED, _LOOSE, _ROBOT, _GHOST = (1, 0), (2, 0), (4, 1 | 2 | 4 | 8), (8, 2), (0, 0)
_GRIPPER = (8, 1 | 2)
SEEN, DETAIL, UNSEEN = 0, 1, 3  # groups of shapes: for all sensors, for the cameras alone, and for none
_COLOURS = {**RGB, "floor": FLOOR_RGB, "wall": WALL_RGB, "metal": (190, 195, 200)}


def build_model(world: World, arm_offset: Offset) -> Any:
    """Bodies are named by number, since a name from a file could be anything."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep, option.integrator = TIMESTEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.cone, option.impratio, option.noslip_iterations = mujoco.mjtCone.mjCONE_ELLIPTIC, 10, 2  # or a grip creeps
    option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP
    built = UNSEEN if world.building else SEEN
    low, high = world.bounds
    (x, y), (depth, width) = (low + high) / 2, high - low + 0.4
    _add_parts(spec.worldbody, [slab(x, y, -0.2, depth, width, 0.2)], "floor", _FLOOR, group=built)
    if any(change.to is None for change in world.changes):
        x, y, z = SHELF_AT
        _add_parts(spec.worldbody, [slab(x + 75, y, z - 0.2, 160, 10, 0.2)], "floor", _FLOOR)
    _add_parts(spec.worldbody, world.walls, "wall", _FIXED, group=built)
    for index, item in enumerate(world.items):
        body = _add_body(spec.worldbody, f"item {index}", (item.pose.x, item.pose.y, item.bottom), item.pose.heading)
        contact = _LOOSE if item.movable else _FLOOR if item.is_rug else _FIXED
        _add_parts(body, item.parts, item.colour, contact, item.mass or 1.0, _group_of(item.form))
        _add_parts(body, list(item.form.detail) if item.form else [], item.colour, _GHOST, 0.0, DETAIL)
        if item.movable:
            body.add_freejoint()
    for index, person in enumerate(world.people):
        body = _add_body(spec.worldbody, f"person {index}", (person.pose.x, person.pose.y, 0), person.pose.heading)
        body.mocap = True
        _add_parts(body, person.parts, person.colour, _FIXED, group=_group_of(person.form))
        _add_hand(spec, index, world)
    _add_robot(spec, arm_offset)
    return spec.compile()


def yaw_quaternion(heading: float) -> tuple[float, float, float, float]:
    return (math.cos(heading / 2), 0.0, 0.0, math.sin(heading / 2))


def _add_body(parent: Any, name: str, at: tuple[float, float, float] = (0, 0, 0), heading: float = 0.0) -> Any:
    return parent.add_body(name=name, pos=at, quat=yaw_quaternion(heading))


def _group_of(form: Form | None) -> int:
    return UNSEEN if form and form.mesh else SEEN


def _add_parts(
    body: Any, parts: list[Part], colour: str, contact: tuple[int, int], mass: float = 1.0, group: int = SEEN
) -> None:
    volume = sum(math.prod(part.half) for part in parts)
    for part in parts:
        body.add_geom(
            type=_GEOMS[part.shape],
            pos=part.at,
            quat=yaw_quaternion(part.heading),
            group=group,
            size=(part.half[0], part.half[2], 0) if part.shape == "cylinder" else part.half,
            rgba=(*np.divide(_COLOURS[part.colour or colour], 255), 1),
            contype=contact[0],
            conaffinity=contact[1],
            mass=mass * math.prod(part.half) / volume,
            condim=6 if part.shape == "sphere" and contact == _LOOSE else 4,
            friction=(1.0, 0.015, 0.002),
            solref=(0.01, 1),
            solimp=(0.97, 0.995, 0.001, 0.5, 2),
        )


def _add_hand(spec: Any, index: int, world: World) -> None:
    """A damped point mass that the person pushes about, and that can be welded to whatever they take."""
    hand = _add_body(spec.worldbody, f"hand {index}")
    hand.gravcomp, hand.sleep = 1, mujoco.mjtSleepPolicy.mjSLEEP_NEVER
    for axis in np.eye(3):
        hand.add_joint(type=_SLIDE, axis=axis, damping=HAND_DAMPING)
    _add_parts(hand, [ball(0, 0, 0, 0.08)], "brown", _GHOST, 0.5)
    forearm = _add_body(spec.worldbody, f"forearm {index}")
    forearm.mocap = True
    _add_parts(forearm, [rod(0, 0, 0.03, 0.065, 0.3)], world.people[index].colour, _GHOST)
    for number, item in enumerate(world.items):
        if item.movable:
            weld = spec.add_equality(name=f"hand {index} item {number}", type=mujoco.mjtEq.mjEQ_WELD, active=False)
            weld.objtype, weld.name1, weld.name2 = mujoco.mjtObj.mjOBJ_BODY, hand.name, f"item {number}"


def _add_robot(spec: Any, arm_offset: Offset) -> None:
    base = _add_base(spec)
    arm = _add_arm(spec, base, arm_offset)
    _add_gripper(spec, arm)
    _add_servos(spec)


def _add_link(
    parent: Any, name: str, kind: Any, axis: tuple[int, int, int], at: Any = (0, 0, 0), heading: float = 0.0
) -> Any:
    """A body on a joint of the same name, whose weight its servo need not carry."""
    body = _add_body(parent, name, at, heading)
    body.gravcomp = 1
    body.add_joint(name=name, type=kind, axis=axis, armature=0.02 if kind == _HINGE else 0.3)
    return body


def _couple(spec: Any, follower: str, leader: str, ratio: float) -> None:
    """Keep one joint at a multiple of another's position."""
    coupling = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, name1=follower, name2=leader
    )
    coupling.data[:5] = (0, ratio, 0, 0, 0)  # the coefficients of a polynomial


def _add_base(spec: Any) -> Any:
    base = _add_body(spec.worldbody, "robot")
    base.sleep = mujoco.mjtSleepPolicy.mjSLEEP_NEVER
    for name, kind, axis in (("x", _SLIDE, (1, 0, 0)), ("y", _SLIDE, (0, 1, 0)), ("heading", _HINGE, (0, 0, 1))):
        base.add_joint(name=name, type=kind, axis=axis)
    back, front, half = kinematics.BASE_BACK, kinematics.BASE_FRONT, kinematics.BASE_HALF_WIDTH
    _add_parts(base, [slab((back + front) / 2, 0, 0.02, front - back, 2 * half, 0.135)], "black", _ROBOT, 18)
    mast, head = slab(*kinematics.MAST_AT, 0.155, 0.04, 0.04, 1.2), slab(-0.03, 0.05, 1.36, 0.1, 0.22, 0.05)
    _add_parts(base, [mast, head], "metal", _ROBOT, 3)
    return base


def _add_arm(spec: Any, base: Any, arm_offset: Offset) -> Any:
    x, y, z = np.add(kinematics.WRIST_AT, arm_offset)
    lift = _add_link(base, "lift", _SLIDE, (0, 0, 1), (x, 0, z))
    _add_parts(lift, [slab(0, 0.02, 0.06, 0.07, 0.28, 0.06)], "white", _ROBOT, 1.5)
    arm = _add_link(lift, "arm", _SLIDE, (0, -1, 0), (0, y, 0))
    _add_parts(arm, [slab(0, 0.13, 0.065, 0.045, 0.3, 0.045), rod(0, 0, -0.02, 0.045, 0.09)], "black", _ROBOT, 0.8)
    middle = _add_link(lift, "middle", _SLIDE, (0, -1, 0), (0, y, 0))  # the telescope's inner tubes
    _add_parts(middle, [slab(0, 0.15, 0.063, 0.05, 0.3, 0.05)], "black", _ROBOT, 0.2)
    _couple(spec, "middle", "arm", 0.5)
    return arm


def _add_gripper(spec: Any, arm: Any) -> None:
    yaw = _add_link(arm, "wrist_yaw", _HINGE, (0, 0, 1), heading=-math.pi / 2)
    pitch = _add_link(yaw, "wrist_pitch", _HINGE, (0, -1, 0))
    for joint in (yaw, pitch):
        _add_parts(joint, [ball(0, 0, 0, 0.05)], "black", _GRIPPER, 0.1)
    roll = _add_link(pitch, "wrist_roll", _HINGE, (1, 0, 0), (kinematics.GRASP_AHEAD, 0, -kinematics.GRASP_BELOW))
    _add_parts(roll, [slab(-0.19, 0, -0.025, 0.14, 0.06, 0.05)], "white", _GRIPPER, 0.4)
    for name, side in (("left_finger", 1), ("right_finger", -1)):
        finger = _add_link(roll, name, _SLIDE, (0, side, 0))
        offset, ahead = side * FINGER_THICKNESS / 2, kinematics.FINGERTIP_AHEAD
        _add_parts(finger, [slab(0, offset, -0.018, 2 * ahead, FINGER_THICKNESS, 0.036)], "black", _GRIPPER, 0.03)
        _add_parts(finger, [slab(-0.07, offset * 1.6, -0.008, 0.1, 0.004, 0.016)], "metal", _GRIPPER, 0.02)
    _couple(spec, "left_finger", "right_finger", 1.0)  # so that they close on the middle


def _add_servos(spec: Any) -> None:
    for name, (stiffness, damping, most) in SERVOS.items():
        # The control is the set point's speed, so that it moves smoothly between two ticks.
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=(-most, most))
        servo.dyntype, servo.biastype = mujoco.mjtDyn.mjDYN_INTEGRATOR, mujoco.mjtBias.mjBIAS_AFFINE
        servo.gainprm[0], servo.biasprm[:3] = stiffness, (0, -stiffness, -damping)
