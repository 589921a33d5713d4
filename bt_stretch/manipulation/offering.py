"""What the head's depth and colour tell of an object that is held out: whether a hand is at it, and where it went.

No detector is used: a pull is over before one has answered, and none knows every object.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bt_stretch.manipulation.paths import Mask
from bt_stretch.memory.memory import Held
from bt_stretch.memory.scan_map import is_near
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import OPENING_PER_UNIT, Array, on_robot

Sight = Literal["nobody", "person", "hand", "someone"]

# Lengths are in metres, and areas in square metres as the camera sees them.
LEAST_AREA = 0.0003  # less may be noise along an edge
ARMS_LENGTH = 0.7  # from the grasp centre: nobody further off can be holding the object
LOWEST_ARM = 0.4  # below the grasp centre
PERSON_SHARE = 0.02  # of the picture, that someone within reach fills
HAND_RINGS = (0.07, 0.10, 0.13, 0.16)  # around the grasp centre; an arm crosses them, and a held object does not
RINGS_CROSSED = 2  # of the three; the object may hide the other
HAND_BELOW, HAND_ABOVE = 0.05, 0.2  # the grasp centre
GRIPPER_RADIUS, FINGER_WIDTH, FINGER_HALF_HEIGHT, FINGERTIP = 0.06, 0.04, 0.03, 0.035
OBJECT_RADIUS = 0.07  # within which the grip's middle plane holds nothing but the object
MIDDLE_PLANE = 0.012  # half its thickness
HIDDEN_BY = 0.15  # what lies this far before the grasp centre hides it
GRASPING_DISTANCE = 0.08  # from an object to the hand or the sleeve of whoever holds it
DRAWN_LEVEL = 0.05  # by which an object may have sunk, and yet cannot have fallen
LOWEST_HAND = 0.5  # above the floor
LOW_OFFER = 1.0  # the height under which it is to someone who sits or lies
HAND_BELOW_LOW, LOWEST_OVER_A_LAP = 0.13, 0.2  # their arm may come from below, and a lap or a bed catches what falls
IN_THIN_AIR = 0.05
LARGEST_OBJECT = 0.35
SHORTEST_SLEEVE = 0.27
UNSEEN_PART = 0.09  # by which an object may look larger, once the gripper no longer hides its base
LEAST_SHARE = 0.15  # of the object, that must show past the hand
TOUCHING = 0.015  # points that are closer belong to one lump
FINGER_SHADOW = 0.07  # the widest strip that a finger hides of someone behind it
FINGER_EDGE = 4.0  # blocks of pixels; depth is missing along an edge

SAME_HUE = 0.08  # distance between two colours' shares of red, green and blue
SAME_BRIGHTNESS = 1.8  # ratio, which allows for light and shade
DARK_NOISE = 12.0  # levels added to each channel, since the hue of black is noise


class Surroundings:
    """A head picture's points, as they lie around the gripper."""

    def __init__(self, view: View) -> None:
        self.view = view
        grasp = view.grasp_in_map()
        self.grasp: Array = grasp[:3, 3]
        self.points, depths, self._rows, self._columns = view.everything
        self.areas: Array = (view.block * depths / view.frame.intrinsics[0, 0]) ** 2
        self.distances: Array = np.hypot(*(self.points[:, :2] - self.grasp[:2]).T)  # along the floor
        self._in_gripper_frame: Array = (self.points - self.grasp) @ grasp[:3, :3]

    @property
    def is_low(self) -> bool:
        return bool(self.grasp[2] < LOW_OFFER)

    @cached_property
    def colours(self) -> Array:
        return np.asarray(self.view.frame.rgb[self._rows, self._columns] + DARK_NOISE, np.float64)

    @cached_property
    def foreign(self) -> Mask:
        """The points that are not on the robot. Those of a held object are among them."""
        ahead, aside, above = self._in_gripper_frame.T
        opening = max(self.view.joints.gripper, 0.0) * OPENING_PER_UNIT / 2
        inner_side, outer_side = max(opening - MIDDLE_PLANE, MIDDLE_PLANE), opening + FINGER_WIDTH
        on_fingers = (ahead < FINGERTIP) & (np.abs(above) < FINGER_HALF_HEIGHT)
        on_fingers &= (np.abs(aside) > inner_side) & (np.abs(aside) < outer_side)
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
        if len(self.people_nearby()) <= PERSON_SHARE * len(self.view.surface[0]):
            return "nobody"
        return "person" if self._sees_gripper() else "someone"

    def people_nearby(self) -> Array:
        """The points that may be of someone who can reach the gripper."""
        points = self.view.surface[0]
        in_reach = np.hypot(*(points[:, :2] - self.grasp[:2]).T) < ARMS_LENGTH
        nearby: Array = points[in_reach & (points[:, 2] > self.grasp[2] - LOWEST_ARM)]
        return nearby

    def held_colour(self) -> Array | None:
        at_the_grip = np.linalg.norm(self._in_gripper_frame, axis=1) < OBJECT_RADIUS
        between = at_the_grip & (np.abs(self._in_gripper_frame[:, 1]) < MIDDLE_PLANE)
        return np.median(self.colours[between], axis=0) if between.any() else None

    def held_lump(self, colour: Array) -> Mask:
        """The held object's points; only those at the grip, if it seems to go on into a sleeve."""
        alike = self.foreign & self.coloured_like(colour) & (self.distances < ARMS_LENGTH)
        at_the_grip = alike & (np.linalg.norm(self._in_gripper_frame, axis=1) < OBJECT_RADIUS)
        held: Mask = at_the_grip.copy()
        for lump in self.lumps(alike):
            if (lump & at_the_grip).any() and _extent(self.points[lump]) <= LARGEST_OBJECT:
                held |= lump
        return held

    def has_sleeve_like(self, colour: Array, held: Mask) -> bool:
        at_arms = (self.distances < ARMS_LENGTH) & (self.points[:, 2] > self.grasp[2])
        return self.is_enough(at_arms & self.foreign & ~held & self.coloured_like(colour))

    def lumps(self, chosen: Mask) -> Iterator[Mask]:
        """The chosen points, split wherever they do not touch. What one of our fingers cuts in two stays whole."""
        pixels = np.column_stack([self._rows, self._columns]) / self.view.block
        at_a_finger = chosen.copy()
        at_a_finger[chosen] = is_near(pixels[chosen], pixels[~self.foreign], FINGER_EDGE)
        pairs = np.vstack([self._pairs(chosen, TOUCHING), self._pairs(at_a_finger, FINGER_SHADOW)])
        links = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(chosen), len(chosen)))
        _, numbers = connected_components(links, directed=False)
        for number in np.flatnonzero(np.bincount(numbers) > 1):
            yield numbers == number

    def _pairs(self, chosen: Mask, distance: float) -> NDArray[np.intp]:
        return np.flatnonzero(chosen)[KDTree(self.points[chosen]).query_pairs(distance, output_type="ndarray")]

    def _has_hand(self) -> bool:
        height = self.points[:, 2] - self.grasp[2]
        level = self.foreign & (height > -(HAND_BELOW_LOW if self.is_low else HAND_BELOW)) & (height < HAND_ABOVE)
        crossed = sum(
            self.is_enough(level & (self.distances >= inner) & (self.distances < outer))
            for inner, outer in itertools.pairwise(HAND_RINGS)
        )
        return crossed >= RINGS_CROSSED

    def _sees_gripper(self) -> bool:
        _, rows, columns, depths = self.view.frame.project(self.grasp[None])
        measured = self.view.frame.depth[rows, columns]
        if ((measured == 0) | (measured > depths - HIDDEN_BY)).any():
            return True
        if not len(rows) or not len(self.points):
            return False
        in_front = np.argmin(np.hypot(self._rows - rows[0], self._columns - columns[0]))
        return not self.foreign[in_front]  # a level wrist hides the grasp centre, but no hand at it


class _Looks(NamedTuple):
    """What the offered object is known again by."""

    colour: Array
    middle: Array
    extent: float
    area: float
    has_sleeve_like_it: bool


def _as_seen(before: Surroundings) -> _Looks | None:
    colour = before.held_colour()
    if colour is None or not (held := before.held_lump(colour)).any():
        return None
    points, area = before.points[held], float(before.areas[held].sum())
    return _Looks(colour, np.median(points, axis=0), _extent(points), area, before.has_sleeve_like(colour, held))


def _as_picked_up(before: Surroundings, held: Held | None) -> _Looks | None:
    """For an object that the wrist hides from the head, as it does one that is held at a slant."""
    if held is None or held.rgb is None:
        return None
    colour, length, height = np.add(held.rgb, DARK_NOISE), 2 * held.radius, held.below + held.above
    has_sleeve_like_it = before.has_sleeve_like(colour, before.held_lump(colour))
    return _Looks(colour, before.grasp, math.hypot(length, height), length * height / 2, has_sleeve_like_it)


class Offer:
    """How an object and the space beyond it looked while the robot held it out."""

    def __init__(self, before: Surroundings | None, asides: Sequence[View] = (), held: Held | None = None) -> None:
        self._before = before  # None if the gripper was empty
        self._held = held
        self.asides = asides  # toward where the person may draw it out of that picture

    def __str__(self) -> str:
        return "nothing" if self.is_nothing else "the held object"

    @property
    def is_nothing(self) -> bool:
        return self._before is None

    def _were_in_thin_air(self, before: Surroundings, points: Array) -> Mask:
        """In sight, and apart from all that was measured. Dark clothes behind a low offer give little depth."""
        in_sight, apart = np.zeros(len(points), bool), np.ones(len(points), bool)
        for view in (before.view, *self.asides):
            in_sight[view.sees_past(points)] = True
            apart &= ~is_near(points, view.surface[0], IN_THIN_AIR)
        return in_sight & apart

    def is_in_a_hand(self, now: Surroundings) -> bool:
        """Whether a lump of its colour and size is aloft where there was air, and something else that is new touches
        it. The size tells it from a sleeve of the same colour."""
        before = self._before
        if before is None:
            return False
        looks = _as_seen(before) or _as_picked_up(before, self._held)
        if looks is None:
            return False
        largest = looks.extent + UNSEEN_PART
        if looks.has_sleeve_like_it:
            largest = min(largest, SHORTEST_SLEEVE)
        least_area = max(LEAST_AREA, LEAST_SHARE * looks.area)

        lowest = before.grasp[2] - LOWEST_OVER_A_LAP if before.is_low else LOWEST_HAND
        aloft = now.foreign & (now.points[:, 2] > lowest) & (now.distances < 2 * ARMS_LENGTH)
        is_new = np.linalg.norm(now.points - before.grasp, axis=1) < HAND_RINGS[-1]  # it may not have moved yet
        for view in (before.view, *self.asides):
            is_new[view.seen_through(now.points)] = True
        if before.is_low:
            is_new[aloft] |= self._were_in_thin_air(before, now.points[aloft])
        alike = now.coloured_like(looks.colour)
        for lump in now.lumps(aloft & alike):
            if now.areas[lump & is_new].sum() < least_area or _extent(now.points[lump]) > largest:
                continue
            middle = np.median(now.points[lump], axis=0)
            dx, dy, rise = middle - looks.middle
            was_drawn_away = rise > -DRAWN_LEVEL and np.hypot(dx, dy) > HAND_RINGS[-1]
            # A hand may go back to the very place where it waited. What fell is neither so high nor held from above.
            may_be_hand = is_new | (was_drawn_away & (now.points[:, 2] > middle[2]))
            hand = aloft & may_be_hand & ~alike
            hand[hand] = is_near(now.points[hand], now.points[lump], GRASPING_DISTANCE)
            if now.is_enough(hand):
                return True
        return False


def _extent(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))
