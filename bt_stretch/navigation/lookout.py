"""What the head camera shows of the way while the base rolls. Such a picture is good to brake by, and not to map by."""

from dataclasses import dataclass

import numpy as np

from bt_stretch.memory.floor import LOWEST_THING, heights_over_floor
from bt_stretch.memory.occupancy import ROBOT_HEIGHT
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, Array, Pose

# Lengths are in metres.
SIGHT = 1.5  # along the floor. Beyond it, noise would pass for a thing
STEP_DOWN = 0.05
SIDE_MARGIN = 0.03
STRETCH = 0.1  # of the way, in each of which some floor must show
HIDDEN = 0.2  # beyond the base, which hides that much from the camera
HELD_WITHIN, HELD_ABOVE = 0.25, 0.25  # what is so near to the base, and so high, hangs from the gripper
FEWEST_POINTS = 3  # that make a thing, or show a stretch of floor


@dataclass(frozen=True, eq=False)
class Outlook:
    """Places in the map."""

    hazards: Array  # things, and where the floor ends
    floor: Array

    @classmethod
    def of(cls, view: View) -> "Outlook":
        points = view.surface[0]
        camera, heights = view.frame.pose[:3, 3], heights_over_floor(view)
        is_drop = heights < -STEP_DOWN
        # A drop begins where the ray to it went through the floor.
        to_floor_level = np.where(is_drop, camera[2] / (camera[2] - np.minimum(points[:, 2], 0.0)), 1.0)
        places = camera[:2] + to_floor_level[:, None] * (points[:, :2] - camera[:2])
        distances = np.hypot(*(places - view.pose[:2]).T)
        is_held = (distances < HELD_WITHIN + BASE_HALF_WIDTH) & (heights > HELD_ABOVE)
        is_held &= np.abs(view.pose.to_base(places)[:, 0]) < HELD_WITHIN
        is_thing = (heights > LOWEST_THING) & (heights < ROBOT_HEIGHT) & ~is_held
        is_near = distances < SIGHT
        return cls(places[is_near & (is_thing | is_drop)], places[is_near & ~is_thing & ~is_drop & ~is_held])

    def room(self, pose: Pose, sign: float) -> float:
        """How far the base can roll that way, on floor that the camera saw, before it meets anything."""
        edge = BASE_FRONT if sign > 0 else -BASE_BACK
        hazards = np.sort(_in_the_way(self.hazards, pose, sign, BASE_HALF_WIDTH + SIDE_MARGIN))
        to_hazard = hazards[FEWEST_POINTS - 1] - edge if len(hazards) >= FEWEST_POINTS else np.inf
        floor = _in_the_way(self.floor, pose, sign, BASE_HALF_WIDTH) - edge - HIDDEN
        counts = np.bincount((floor[floor > 0] / STRETCH).astype(int))
        is_seen = np.append(counts, 0) >= FEWEST_POINTS
        seen_stretches = int(np.argmin(is_seen))  # before the first that is not
        return min(float(to_hazard), HIDDEN + STRETCH * seen_stretches)


def _in_the_way(places: Array, pose: Pose, sign: float, half_width: float) -> Array:
    """How far ahead each of those in the strip lies."""
    ahead, aside = pose.to_base(places).T
    return np.asarray(sign * ahead[(sign * ahead > 0) & (np.abs(aside) < half_width)])
