"""How the base behaves among people: it slows near them, gives way, and never drives at them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bt_stretch.memory.belief import SURE
from bt_stretch.memory.objects import Objects
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.bearings import Bearings
from bt_stretch.perception.words import PERSON
from bt_stretch.robot.kinematics import Array, Pose

# Lengths are in metres, from the wheels' axle to the middle of a person.
SLOW_WITHIN = 1.2
GIVE_WAY_WITHIN = 0.8  # now, or on their present course
IN_THE_WAY = 0.42  # to either side
JUST_AHEAD = (1.3, 0.6)  # ahead, and to either side
SLOW_SPEED = 0.12  # metres a second
FORESIGHT = (0.0, 0.5, 1.0, 1.5)  # seconds
TALL, FEET, SLIM = 1.0, 0.2, 0.8  # of someone who stands: the least top; or the highest bottom; and the most width


class Someone(NamedTuple):
    place: Array
    velocity: Array  # zero unless they walk


def stands(thing: Thing) -> bool:
    """Then the lidar sees their legs, and they can step aside. The camera may have seen only a part of them."""
    is_upright = thing.top > TALL or thing.bottom < FEET
    return thing.label == PERSON and is_upright and max(thing.size[:2]) < SLIM


def standing_places(objects: Objects) -> list[Array]:
    """Where the robot is sure that it saw someone stand."""
    return [np.array([thing.x, thing.y]) for thing in objects.things() if stands(thing) and thing.confidence >= SURE]


def people_about(bearings: Bearings, objects: Objects, now: float) -> list[Someone]:
    """Those whom the lidar has seen walk, and those whom the camera has seen where the lidar still finds legs."""
    walkers = [Someone(track.place_at(now), track.velocity * track.is_moving) for track in bearings.tracks.walkers]
    seen = (place for place in standing_places(objects) if bearings.sees_something_at(*place))
    return walkers + [Someone(place, np.zeros(2)) for place in seen]


def must_give_way(people: Sequence[Someone], pose: Pose, speed: float) -> bool:
    own_velocity = speed * np.array([math.cos(pose.heading), math.sin(pose.heading)])
    for place, velocity in people:
        courses = place - pose[:2] + np.outer(FORESIGHT, velocity - own_velocity)
        if velocity.any() and np.hypot(*courses.T).min() < GIVE_WAY_WITHIN:
            return True
    return False


def speed_among(people: Sequence[Someone], pose: Pose) -> float:
    return SLOW_SPEED if any(pose.distance_to(*place) < SLOW_WITHIN for place, _ in people) else math.inf


def is_just_ahead(someone: Someone, pose: Pose) -> bool:
    ahead, aside = pose.to_base(someone.place).tolist()
    return bool(0 < ahead < JUST_AHEAD[0] and abs(aside) < JUST_AHEAD[1])


def nearest_in_the_way(people: Sequence[Someone], pose: Pose, sign: float = 1.0) -> float:
    """How far along the base's line the first person stands."""
    local = (pose.to_base(place).tolist() for place, _ in people)
    return min((sign * x for x, y in local if sign * x > 0 and abs(y) < IN_THE_WAY), default=math.inf)
