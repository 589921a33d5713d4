"""`--world busy`: a random home in which people walk about, and low things get put down in the robot's way."""

import math
import random
from dataclasses import replace

import numpy as np

from bt_stretch.perception.colours import RGB
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import PERSON_RADIUS
from bt_stretch.sim.random_home import any_of, is_all_reachable, random_home
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import Change, Item, Resident, World

LOW_THINGS = (  # name, kind and size
    ("book", "block", (0.2, 0.28, 0.03)),
    ("slipper", "shoe", (0.26, 0.1, 0.04)),
    ("toy", "block", (0.05, 0.05, 0.05)),
)
PUT_DOWN_AFTER = (15.0, 120.0)  # seconds
PLACES_EACH = 3  # that a person walks between, beside the first
TRIES = 20

# Metres.
ROOM_TO_STAND, FROM_THE_ROBOT = 0.4, 1.0
FROM_A_DOOR = (1.0, 1.8)  # where a low thing is likely to be in the way


def busy_home(seed: int) -> World:
    world, dice = random_home(seed), random.Random(f"busy {seed}")
    for name, kind, size in LOW_THINGS:
        _put_down_later(world, Item(name, kind, dice.choice(("blue", "green", "purple")), Pose(), size), dice)
    plan = TrueFloor(world)
    floor = plan.points[plan.reachable(world.people[0].pose, PERSON_RADIUS + 0.05) & (plan.clearance >= ROOM_TO_STAND)]
    if dice.random() < 0.5:
        is_free = np.minimum(*(_gaps(floor, pose) for pose in (world.robot, world.people[0].pose))) > FROM_THE_ROBOT
        world.people.append(Resident("person 2", Pose(*any_of(floor[is_free], dice)), dice.choice(list(RGB))))
    world.people = [
        replace(person, walks=tuple(any_of(floor, dice) for _ in range(PLACES_EACH))) for person in world.people
    ]
    return world


def _put_down_later(world: World, item: Item, dice: random.Random) -> None:
    """Never where it would cut the robot off from a room, or from a thing that it may be sent to."""
    plan = TrueFloor(world, with_people=True)
    floor = plan.points[plan.clearance >= ROOM_TO_STAND]
    to_door = np.min([_gaps(floor, Pose(door.x, door.y)) for door in world.doors], axis=0)
    spots = floor[
        (to_door > FROM_A_DOOR[0]) & (to_door < FROM_A_DOOR[1]) & (_gaps(floor, world.robot) > FROM_THE_ROBOT)
    ]
    for _ in range(TRIES if len(spots) else 0):
        placed = replace(item, pose=Pose(*any_of(spots, dice), dice.uniform(-math.pi, math.pi)))
        if is_all_reachable(replace(world, items=[*world.items, placed])):
            world.items.append(placed)
            world.changes += [
                Change(item.name, None),
                Change(item.name, placed, "behind", dice.uniform(*PUT_DOWN_AFTER)),
            ]
            return


def _gaps(places: Array, pose: Pose) -> Array:
    return np.asarray(np.hypot(*(places - pose[:2]).T))
