"""Joints, limits and geometry of a Stretch 3, in metres and radians. x is forward, and the arm extends along -y."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
CameraName = Literal["head", "gripper"]


class Joints(NamedTuple):
    """A number for each joint, in the order of the robot's state vector."""

    lift: float = 0.0
    arm: float = 0.0
    gripper: float = 0.0
    wrist_roll: float = 0.0
    wrist_pitch: float = 0.0
    wrist_yaw: float = 0.0
    head_pan: float = 0.0
    head_tilt: float = 0.0


class Pose(NamedTuple):
    """The point between the wheels, and the direction in which they roll."""

    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0

    def matrix(self) -> Array:
        return transform((self.x, self.y, 0.0), turn_z(self.heading))

    def to_base(self, points: Array) -> Array:
        """World points, as rows of x and y, in the base frame."""
        return (points - (self.x, self.y)) @ turn_z(self.heading)[:2, :2]

    def to_world(self, points: Array) -> Array:
        return points @ turn_z(-self.heading)[:2, :2] + (self.x, self.y)

    def distance_to(self, x: float, y: float) -> float:
        return math.hypot(x - self.x, y - self.y)

    def bearing_to(self, x: float, y: float) -> float:
        return math.atan2(y - self.y, x - self.x)


LOWEST = Joints(0.0, 0.0, -0.3, -2.9, -1.57, -1.39, -3.9, -1.53)
HIGHEST = Joints(1.1, 0.52, 0.6, 2.9, 0.56, 4.0, 1.5, 0.4)
SPEEDS = Joints(0.11, 0.14, 0.5, 2.0, 2.0, 2.0, 3.0, 3.0)
PITCH_STOP = 0.451  # where a Stretch 3's wrist ends; older ones go on to HIGHEST
STEEP = -1.2  # a gripper that points further down holds its load from above
WRIST = ("wrist_yaw", "wrist_pitch", "wrist_roll")
HEAD = ("head_pan", "head_tilt")

GRIPPER_OPEN, GRIPPER_CLOSED = HIGHEST.gripper, LOWEST.gripper
OPENING_PER_UNIT = 0.342  # metres between the fingertips
STOWED = Joints(lift=0.6, arm=0.01, wrist_pitch=-1.5, head_tilt=-math.pi / 4)
MANIPULATING = STOWED._replace(lift=0.78, head_pan=-math.pi / 2)

BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, BASE_HEIGHT = -0.265, 0.065, 0.17, 0.19
TURN_RADIUS = math.hypot(BASE_BACK, BASE_HALF_WIDTH)
WHEEL_SEPARATION, WHEEL_SPEED, WHEEL_ACCELERATION = 0.3153, 0.3, 0.12
MAST_AT = (-0.06, 0.135)
LIDAR_AT = (0.004, 0.0, 0.166)

WRIST_AT = (-0.0251, -0.1464, 0.1235)  # with lift and arm at zero
GRASP_AHEAD, GRASP_BELOW = 0.2699, 0.024  # of the wrist, when level
FINGERTIP_AHEAD = 0.02  # of the grasp centre

STOWED_WITHIN, STOWED_ASIDE = 0.03, 0.01  # of the arm's travel; of the gripper beyond the base's side
CLEAR_OF_BASE = 0.4  # the lift from which the gripper can hit neither the base nor the floor

# How far from its parts a sensor's points are taken for the robot itself.
MAST_RADIUS, BASE_MARGIN, ARM_RADIUS, GRIPPER_RADIUS = 0.07, 0.03, 0.11, 0.09
HELD_RADIUS, FINGERS_RADIUS, FINGERS_PER_UNIT = 0.14, 0.07, 0.15

# Columns: the optical axes (right, down, forward) of a camera that looks along +x.
_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


def wrap(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi


def turn_x(angle: float) -> Array:
    c, s = math.cos(angle), math.sin(angle)
    return np.array([[1, 0, 0], [0, c, -s], [0, s, c]])


def turn_y(angle: float) -> Array:
    c, s = math.cos(angle), math.sin(angle)
    return np.array([[c, 0, s], [0, 1, 0], [-s, 0, c]])


def turn_z(angle: float) -> Array:
    c, s = math.cos(angle), math.sin(angle)
    return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])


def transform(position: tuple[float, float, float] | Array, rotation: Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, position
    return matrix


def wrist_position(joints: Joints) -> Array:
    return np.array((WRIST_AT[0], WRIST_AT[1] - joints.arm, WRIST_AT[2] + joints.lift))


def grasp_pose(joints: Joints) -> Array:
    """The point between the fingertips, in the base frame. Its x axis points out of the gripper."""
    aim = turn_z(joints.wrist_yaw - math.pi / 2) @ turn_y(-joints.wrist_pitch)
    return transform(wrist_position(joints) + aim @ (GRASP_AHEAD, 0.0, -GRASP_BELOW), aim @ turn_x(joints.wrist_roll))


def solve_arm(point: Array, pitch: float) -> Joints | None:
    """The lift, arm and wrist yaw that put the grasp centre at a base-frame point, if the limits allow."""
    radius = GRASP_AHEAD * math.cos(pitch) + GRASP_BELOW * math.sin(pitch)
    x, y, z = (point - WRIST_AT).tolist()
    if abs(x) >= radius:
        return None
    yaw = math.asin(x / radius)
    lift = z - GRASP_AHEAD * math.sin(pitch) + GRASP_BELOW * math.cos(pitch)
    joints = Joints(lift, -y - radius * math.cos(yaw), wrist_pitch=pitch, wrist_yaw=yaw)
    return (
        joints if all(low <= value <= high for low, value, high in zip(LOWEST, joints, HIGHEST, strict=True)) else None
    )


def camera_pose(camera: CameraName, joints: Joints) -> Array:
    """The optical frame in the base frame."""
    if camera == "gripper":
        return grasp_pose(joints) @ transform((-0.1736, 0.009, 0.0629), turn_y(math.radians(10)) @ _OPTICAL)
    pan, tilt = turn_z(joints.head_pan), turn_y(-joints.head_tilt)
    offset = pan @ (tilt @ (0.0356, 0.0, 0.0198) + (0.0004, -0.004, 0.0))
    return transform(offset + np.array((0.0046, -0.0017, 1.2936)), pan @ tilt @ _OPTICAL)


def head_toward(pose: Pose, x: float, y: float, z: float) -> tuple[float, float]:
    """The pan and tilt that centre a world point, as nearly as the head's limits allow."""
    middle = (LOWEST.head_pan + HIGHEST.head_pan) / 2
    pan = middle + wrap(pose.bearing_to(x, y) - pose.heading - middle)
    tilt = math.atan2(z - 1.31, pose.distance_to(x, y))
    return min(max(pan, LOWEST.head_pan), HIGHEST.head_pan), min(max(tilt, LOWEST.head_tilt), HIGHEST.head_tilt)


def sticks_out(joints: Joints) -> bool:
    """Whether the arm or the gripper is beyond the base's footprint."""
    x, y, _ = grasp_pose(joints)[:3, 3]
    return not (BASE_BACK < x < BASE_FRONT and abs(y) < BASE_HALF_WIDTH + STOWED_ASIDE and joints.arm <= STOWED_WITHIN)


def self_collision(joints: Joints) -> str | None:
    """What the gripper would be inside of, if anything."""
    wrist, grasp = wrist_position(joints), grasp_pose(joints)
    tip = grasp[:3, 3] + FINGERTIP_AHEAD * grasp[:3, 0]
    if tip[2] < 0.0:
        return "the floor"
    for x, y, z in np.linspace(wrist, tip, 6)[1:]:
        if BASE_BACK < x < BASE_FRONT and abs(y) < BASE_HALF_WIDTH and z < BASE_HEIGHT:
            return "the base"
    return None


def collision_on_the_way(start: Joints, end: Joints) -> str | None:
    """What the gripper would hit if all joints set off together, each at its own speed."""
    travel = np.subtract(end, start)
    if np.abs(travel[[0, 1, 4, 5]]).max() < 0.005 or min(start.lift, end.lift) > CLEAR_OF_BASE:
        return None
    if self_collision(start):  # let it out, by any way that ends clear
        return self_collision(end)
    durations = np.abs(travel) / SPEEDS
    for seconds in np.outer(durations[durations > 0], np.linspace(0.1, 1, 10)).flat:
        moved = np.clip(travel, np.multiply(SPEEDS, -seconds), np.multiply(SPEEDS, seconds))
        if obstacle := self_collision(Joints(*(start + moved))):
            return obstacle
    return None


def on_base(points: Array) -> NDArray[np.bool_]:
    """Which lidar returns come from the robot itself. Noise takes some of the mast's past the base's edge."""
    x, y = points.T
    inside: NDArray[np.bool_] = (x > BASE_BACK) & (x < BASE_FRONT) & (np.abs(y) < BASE_HALF_WIDTH)
    inside |= np.hypot(x - MAST_AT[0], y - MAST_AT[1]) < MAST_RADIUS
    return inside


def on_robot(points: Array, joints: Joints, holding: bool) -> NDArray[np.bool_]:
    """Which base-frame points lie on the robot itself, or on what it holds."""
    x, y, _ = points.T
    mine: NDArray[np.bool_] = (x > BASE_BACK - BASE_MARGIN) & (x < BASE_FRONT + BASE_MARGIN)
    mine &= np.abs(y) < BASE_HALF_WIDTH + BASE_MARGIN
    wrist, grasp = wrist_position(joints), grasp_pose(joints)[:3, 3]
    shoulder = wrist * (1, 0, 1)
    mine |= distance_to_segment(points, shoulder + np.array((0, 0, 0.05)), wrist + np.array((0, 0, 0.05))) < ARM_RADIUS
    mine |= distance_to_segment(points, wrist, grasp) < GRIPPER_RADIUS
    at_the_grip = HELD_RADIUS if holding else FINGERS_RADIUS + max(joints.gripper, 0) * FINGERS_PER_UNIT
    mine |= np.linalg.norm(points - grasp, axis=1) < at_the_grip
    return mine


def distance_to_segment(points: Array, start: Array, end: Array) -> Array:
    along = end - start
    share = np.clip((points - start) @ along / max(float(along @ along), 1e-12), 0.0, 1.0)
    distances: Array = np.linalg.norm(points - start - share[:, None] * along, axis=1)
    return distances
