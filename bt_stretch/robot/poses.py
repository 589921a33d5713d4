"""Poses as rigid motions of the floor. Headings are left unwrapped, so that a whole turn still counts."""

import math

from bt_stretch.robot.kinematics import Pose, wrap


def compose(first: Pose, step: Pose) -> Pose:
    """Where a step, given in the frame of `first`, leads."""
    cos, sin = math.cos(first.heading), math.sin(first.heading)
    x = first.x + cos * step.x - sin * step.y
    y = first.y + sin * step.x + cos * step.y
    return Pose(x, y, first.heading + step.heading)


def inverse(pose: Pose) -> Pose:
    cos, sin = math.cos(pose.heading), math.sin(pose.heading)
    return Pose(-cos * pose.x - sin * pose.y, sin * pose.x - cos * pose.y, -pose.heading)


def step_between(start: Pose, end: Pose) -> Pose:
    """The shortest step, in the frame of `start`."""
    return wrapped(compose(inverse(start), end))


def frame_change(old: Pose, new: Pose) -> Pose:
    """What to compose with anything in one frame, to have it in another. `old` and `new` are one pose in the two."""
    return compose(new, inverse(old))


def wrapped(pose: Pose) -> Pose:
    return pose if abs(pose.heading) <= math.pi else pose._replace(heading=wrap(pose.heading))


def is_within(one: Pose, other: Pose, metres: float, radians: float) -> bool:
    return one.distance_to(other.x, other.y) <= metres and abs(wrap(one.heading - other.heading)) <= radians
