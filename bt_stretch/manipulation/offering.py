"""What the head's depth and colour tell of an object that is held out: whether a hand is at it, and where it went.

No detector is used: a pull is over before one has answered, and none knows every object.
"""

import itertools
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import OPENING_PER_UNIT, Array, grasp_pose, on_robot

Mask = NDArray[np.bool_]
Sight = Literal["nobody", "person", "hand", "someone"]

# Lengths are in metres, and areas in square metres as the camera sees them.
LEAST_AREA = 0.0003  # less may be noise along an edge
ARMS_LENGTH = 0.7  # from the grasp centre: nobody further off can be holding the object
LOWEST_ARM = 0.4  # below the grasp centre
PERSON_SHARE = 0.02  # of the picture, that someone within reach fills
HAND_RINGS = (0.07, 0.10, 0.13, 0.16)  # around the grasp centre; an arm crosses them all, and a held object does not
HAND_BELOW, HAND_ABOVE = 0.05, 0.2  # the grasp centre
GRIPPER_RADIUS, FINGER_WIDTH, FINGER_HALF_HEIGHT, FINGERTIP = 0.06, 0.04, 0.03, 0.035
OBJECT_RADIUS = 0.07  # within which the grip's middle plane holds nothing but the object
MIDDLE_PLANE = 0.012  # half its thickness
HIDDEN_BY = 0.15  # what lies this far before the grasp centre hides it
GRASPING_DISTANCE = 0.12  # from an object to the hand or the sleeve of whoever holds it
LOWEST_HAND = 0.5  # above the floor
FLOOR_NOISE, TALLEST_FALLEN, ROLLS_WITHIN, BESIDE_TALL = 0.02, 0.3, 0.8, 0.08
LOOKALIKE_AREA = 0.005  # of the object's colour on someone's clothes, from which the two could be confused

SAME_HUE = 0.08  # distance between two colours' shares of red, green and blue
SAME_BRIGHTNESS = 1.8  # ratio, which allows for light and shade
DARK_NOISE = 12.0  # levels added to each channel, since the hue of black is noise


class Surroundings:
    """A head picture's points, as they lie around the gripper."""

    def __init__(self, view: View) -> None:
        self.view = view
        in_base = grasp_pose(view.joints)
        in_base[:3, 3] += view.arm_error
        grasp = view.pose.matrix() @ in_base
        self.grasp: Array = grasp[:3, 3]
        self.points, depths, self._rows, self._columns = view.everything
        self.areas: Array = (view.block * depths / view.frame.intrinsics[0, 0]) ** 2
        self.distances: Array = np.hypot(*(self.points[:, :2] - self.grasp[:2]).T)  # along the floor
        self._in_gripper_frame: Array = (self.points - self.grasp) @ grasp[:3, :3]

    @cached_property
    def colours(self) -> Array:
        return self.view.frame.rgb[self._rows, self._columns] + DARK_NOISE

    @cached_property
    def foreign(self) -> Mask:
        """The points that are not on the robot. Those of a held object are among them."""
        ahead, aside, above = self._in_gripper_frame.T
        opening = max(self.view.joints.gripper, 0.0) * OPENING_PER_UNIT / 2
        on_fingers = (ahead < FINGERTIP) & (np.abs(above) < FINGER_HALF_HEIGHT)
        on_fingers &= (np.abs(aside) > max(opening - MIDDLE_PLANE, MIDDLE_PLANE)) & (
            np.abs(aside) < opening + FINGER_WIDTH
        )
        on_body = (ahead < -OBJECT_RADIUS) & (np.hypot(aside, above) < GRIPPER_RADIUS)
        in_base = np.column_stack([self.view.pose.to_base(self.points[:, :2]), self.points[:, 2]])
        on_rest = (ahead < -HAND_RINGS[-1]) & on_robot(in_base, self.view.joints, holding=False)
        near = np.linalg.norm(self._in_gripper_frame, axis=1) < 2 * HAND_RINGS[-1]
        foreign: Mask = ~(((on_fingers | on_body) & near) | on_rest)
        return foreign

    def is_enough(self, chosen: Mask) -> bool:
        return bool(self.areas[chosen].sum() >= LEAST_AREA)

    def coloured_like(self, colour: Array) -> Mask:
        brightness = self.colours.sum(axis=1)
        hue_gap = np.linalg.norm(self.colours / brightness[:, None] - colour / colour.sum(), axis=1)
        alike: Mask = (hue_gap < SAME_HUE) & (np.abs(np.log(brightness / colour.sum())) < np.log(SAME_BRIGHTNESS))
        return alike

    def sight(self) -> Sight:
        """`someone` is a person whose hand we could not see, since the gripper is hidden."""
        if self._has_hand():
            return "hand"
        points = self.view.surface[0]
        is_near = np.hypot(*(points[:, :2] - self.grasp[:2]).T) < ARMS_LENGTH
        is_near &= points[:, 2] > self.grasp[2] - LOWEST_ARM
        if np.count_nonzero(is_near) <= PERSON_SHARE * len(points):
            return "nobody"
        return "person" if self._sees_gripper() else "someone"

    def held_colour(self) -> Array | None:
        is_near = np.linalg.norm(self._in_gripper_frame, axis=1) < OBJECT_RADIUS
        between = is_near & (np.abs(self._in_gripper_frame[:, 1]) < MIDDLE_PLANE)
        return np.median(self.colours[between], axis=0) if between.any() else None

    def _has_hand(self) -> bool:
        height = self.points[:, 2] - self.grasp[2]
        level = self.foreign & (height > -HAND_BELOW) & (height < HAND_ABOVE)
        return all(
            self.is_enough(level & (self.distances >= inner) & (self.distances < outer))
            for inner, outer in itertools.pairwise(HAND_RINGS)
        )

    def _sees_gripper(self) -> bool:
        _, rows, columns, depths = self.view.frame.project(self.grasp[None])
        measured = self.view.frame.depth[rows, columns]
        return bool(((measured == 0) | (measured > depths - HIDDEN_BY)).any())


class Offer:
    """How an object and the space beyond it looked while the robot held it out."""

    def __init__(self, before: Surroundings | None) -> None:
        self._before = before  # None if the gripper was empty
        self._colour = before.held_colour() if before else None

    def __str__(self) -> str:
        return "nothing" if self.is_nothing else "the held object"

    @property
    def is_nothing(self) -> bool:
        return self._before is None

    @property
    def has_lookalike(self) -> bool:
        """Whether something within reach, such as a shirt, has the object's colour."""
        if self._before is None or self._colour is None:
            return False
        before = self._before
        around = (before.distances > HAND_RINGS[-1]) & (before.distances < ARMS_LENGTH)
        around &= before.foreign & (before.points[:, 2] > LOWEST_HAND)
        return bool(before.areas[around & before.coloured_like(self._colour)].sum() > LOOKALIKE_AREA)

    def is_in_a_hand(self, now: Surroundings) -> bool:
        """Whether its colour is aloft where there was air before, with something else at it that is new too."""
        if self._before is None or self._colour is None:
            return False
        is_new = np.zeros(len(now.points), bool)
        is_new[self._before.view.seen_through(now.points)] = True
        is_new |= np.linalg.norm(now.points - self._before.grasp, axis=1) < HAND_RINGS[-1]  # it may not have moved
        is_new &= now.foreign & (now.points[:, 2] > LOWEST_HAND)
        alike = now.coloured_like(self._colour)
        its, others = is_new & alike, is_new & ~alike
        if not now.is_enough(its) or not now.is_enough(others):
            return False
        others[others] = _is_within(now.points[others], now.points[its], GRASPING_DISTANCE)
        return now.is_enough(others)

    def is_on_the_floor(self, now: Surroundings) -> bool:
        """Whether a low lump of its colour lies below the gripper, and is not the foot of something tall."""
        if self._colour is None:
            return False
        height = now.points[:, 2]
        below = now.foreign & (now.distances < ROLLS_WITHIN)
        lump = below & (height > FLOOR_NOISE) & (height < TALLEST_FALLEN) & now.coloured_like(self._colour)
        tall = below & (height >= TALLEST_FALLEN) & now.coloured_like(self._colour) & (height < LOWEST_HAND)
        lump[lump] = ~_is_within(now.points[lump, :2], now.points[tall, :2], BESIDE_TALL)
        return now.is_enough(lump)


def _is_within(points: Array, others: Array, distance: float) -> Mask:
    gaps, _ = KDTree(others).query(points, distance_upper_bound=distance)
    return np.isfinite(gaps)
