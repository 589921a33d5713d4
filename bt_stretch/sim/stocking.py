"""The usual loose things, a person and the robot, put into someone else's home.

Only what no Stretch could reach is avoided. The limits below are those of its body, and not of our planner.
"""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.perception.colours import RGB
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import KINDS, PERSON_RADIUS, Part
from bt_stretch.sim.random_home import CLUTTER_COLOURS, KEPT_IN, ON_TOPS, TIDINESS, TOPS, any_of
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import RUG_HEIGHT, Item, Resident, World, unused_name

PASSING, TURNING = 0.25, 0.35  # the radii of the base, and of its turn on the spot, each with a little to spare
START = 0.5  # clearance at which the robot starts
ARM_REACH = (0.4, 0.8)  # from the wheels, to a thing that it can grasp
FLOOR_REACH = (0.3, 0.65)  # the gripper points down there
HANDING, BESIDE = (0.7, 1.3), (0.5, 1.0)  # to a person, and to the middle of new furniture
HAND_HEIGHT = 0.8
DOORWAY = 1.0  # metres round a door
SHUT_IN = 1 / 3  # the share of its floor with less than which the robot is shut in
TOP_HEIGHTS = (0.3, 1.0)
ELBOW_ROOM, ABOVE = 0.1, 0.35  # metres that are free round a thing for the fingers, and over its support
RIM = 0.06  # metres from its middle to the edge of its support
KEPT = 0.9  # the share of the robot's floor that new furniture must leave in reach
TRIES = 150
_ROUND = np.array([(math.cos(angle), math.sin(angle)) for angle in np.arange(8) * math.tau / 8])


def stocked(home: World, seed: int) -> World:
    return _Stocker(replace(home, items=list(home.items), people=[], notes=list(home.notes)), seed).stock()


class _Need(NamedTuple):
    """A place that the arm must be able to reach."""

    spot: Array
    height: float
    reach: tuple[float, float]


class _Solids:
    """Everything that collides, as upright boxes."""

    def __init__(self, parts: list[Part]) -> None:
        self._at = np.reshape([part.at for part in parts], (-1, 3))
        self._half = np.reshape([part.half for part in parts], (-1, 3))
        self._headings = np.array([part.heading for part in parts])

    def tops(self, points: Array, below: float) -> Array:
        """At each point, the highest top of what begins below this height."""
        low = self._at[:, 2] - self._half[:, 2] < below
        at, half, headings = self._at[low], self._half[low], self._headings[low]
        dx, dy = points[:, :1] - at[:, 0], points[:, 1:] - at[:, 1]
        cos, sin = np.cos(headings), np.sin(headings)
        over = (np.abs(dx * cos + dy * sin) <= half[:, 0]) & (np.abs(dy * cos - dx * sin) <= half[:, 1])
        tops: Array = np.where(over, at[:, 2] + half[:, 2], 0.0).max(axis=1, initial=0.0)
        return tops


class _Stocker:
    def __init__(self, world: World, seed: int) -> None:
        self._world, self._dice = world, random.Random(f"stock {seed}")
        self._needs: list[_Need] = []
        self._start_robot()
        self._survey()

    def stock(self) -> World:
        dice = self._dice
        self._add_person()
        if next(self._spots_on_tops("cup"), None) is None:
            self._add_furniture("table")
        self._add_furniture("basket")
        self._add_loose("cup", "red cup", "red", on_top=True)
        self._add_loose("toy chicken", "toy chicken", "yellow", on_top=False)
        self._add_loose("hand sanitizer", "hand sanitizer", "blue", on_top=True)
        for kind in dice.choices(ON_TOPS, k=dice.randint(1, 4)):
            self._add_loose(kind, kind, dice.choice(CLUTTER_COLOURS), on_top=True)
        return self._world

    def _start_robot(self) -> None:
        """In the largest part of the home that it can drive about."""
        plan = TrueFloor(self._world)
        spots = plan.points[plan.largest(PASSING) & (plan.clearance >= START)]
        if not len(spots):
            raise BadInput(f"it has no free floor for the robot to start on, which needs a circle of {2 * START:g} m")
        self._world.robot = Pose(*any_of(spots, self._dice), self._dice.uniform(-math.pi, math.pi))

    def _survey(self) -> None:
        world = self._world
        self._plan = plan = TrueFloor(world, with_people=True)
        self._stops = plan.stops(world.robot, PASSING, TURNING)
        self._solids = _Solids([*world.walls, *(part for item in world.items for part in item.solids)])

    def _add_person(self) -> None:
        """Anywhere that they fit, a doorway too, unless they shut the robot in."""
        for spot in self._spots_on_floor("person", PERSON_RADIUS + 0.1, math.inf):
            pose = Pose(float(spot[0]), float(spot[1]), self._dice.uniform(-math.pi, math.pi))
            person = Resident("person", pose, self._dice.choice(list(RGB)))
            if self._try(replace(self._world, people=[person]), _Need(spot, HAND_HEIGHT, HANDING), SHUT_IN):
                return
        self._world.notes.append("there is no place for a person that the robot could reach")

    def _add_furniture(self, kind: str) -> None:
        """Near a wall, and like people's own, not in a doorway."""
        size, doors = KINDS[kind].size, np.reshape([(door.x, door.y) for door in self._world.doors], (-1, 2))
        radius = math.hypot(*size[:2]) / 2 + 0.05
        for spot in self._spots_on_floor(kind, radius, radius + 0.15):
            item = Item(self._name(kind), kind, KINDS[kind].colour, Pose(float(spot[0]), float(spot[1])), size)
            elsewhere = float(np.mean(item.gap_to(self._stops) > TURNING))
            is_clear_of_doors = (item.gap_to(doors) > DOORWAY).all()
            if is_clear_of_doors and self._try_item(item, _Need(spot, size[2], BESIDE), KEPT * elsewhere):
                return
        self._world.notes.append(f"there is no place for a {kind}")

    def _add_loose(self, kind: str, name: str, colour: str, on_top: bool) -> None:
        on_floor = ((spot, 0.0, None) for spot in self._spots_on_floor(kind, 2 * ELBOW_ROOM, math.inf))
        for spot, bottom, support in itertools.chain(self._spots_on_tops(kind) if on_top else (), on_floor):
            pose = Pose(float(spot[0]), float(spot[1]), self._dice.uniform(-math.pi, math.pi))
            item = Item(self._name(name), kind, colour, pose, KINDS[kind].size, bottom, support)
            if self._try_item(item, _Need(spot, bottom, ARM_REACH if support else FLOOR_REACH), SHUT_IN):
                return
        self._world.notes.append(f"there is no place for the {name} that the robot could reach")

    def _try_item(self, item: Item, need: _Need, kept: float) -> bool:
        return self._try(replace(self._world, items=[*self._world.items, item]), need, kept)

    def _try(self, world: World, need: _Need, kept: float) -> bool:
        """Take this world if the robot keeps that share of its floor, and can reach all that has been added."""
        if not self._in_reach(need):
            return False
        before = self._world, self._plan, self._stops, self._solids
        enough = kept * len(self._stops)
        self._world = world
        self._survey()
        if len(self._stops) >= enough and all(map(self._in_reach, [need, *self._needs])):
            self._needs.append(need)
            return True
        self._world, self._plan, self._stops, self._solids = before
        return False

    def _spots_on_floor(self, kind: str, least: float, most: float) -> Iterator[Array]:
        """With this much clearance, and away from the robot. The rooms that suit the kind come first."""
        plan = self._plan
        away = np.linalg.norm(plan.points - self._world.robot[:2], axis=-1) > START + least
        spots = plan.points[(plan.clearance >= least) & (plan.clearance <= most) & away]
        drawn = [spots[index] for index in self._dice.sample(range(len(spots)), min(TRIES, len(spots)))]
        if self._dice.random() < TIDINESS:
            drawn.sort(key=lambda spot: not self._suits(kind, spot[0], spot[1]))
        return (spot.round(2) for spot in drawn)

    def _spots_on_tops(self, kind: str) -> Iterator[tuple[Array, float, str]]:
        dice, (lowest, highest) = self._dice, TOP_HEIGHTS
        supports = [item for item in self._world.items if item.kind in TOPS and lowest < (item.surface or 0) < highest]
        dice.shuffle(supports)
        if dice.random() < TIDINESS:
            supports.sort(key=lambda support: not self._suits(kind, *support.pose[:2]))
        for support in supports:
            surface = support.surface or 0.0
            for _ in range(TRIES):
                spot = support.pose.to_world(np.array([dice.uniform(-0.5, 0.5) * side for side in support.size[:2]]))
                under = self._solids.tops(np.vstack([spot, spot + RIM * _ROUND]), surface + ABOVE)
                around = self._solids.tops(spot + ELBOW_ROOM * _ROUND, surface + ABOVE)
                is_level = np.abs(under - surface).max() < 0.004 and around.max() < surface + RUG_HEIGHT
                is_apart = all(item.gap_to(spot) > 1.5 * ELBOW_ROOM for item in self._world.items if item.movable)
                if is_level and is_apart and self._in_reach(_Need(spot, surface, ARM_REACH)):
                    yield spot, float(under.max()), support.name

    def _in_reach(self, need: _Need) -> bool:
        """Whether the robot can stop at that distance, with nothing higher between it and the spot."""
        distances = np.linalg.norm(self._stops - need.spot, axis=1)
        within = (distances > need.reach[0]) & (distances < need.reach[1])
        for stop, distance in zip(self._stops[within][::3], distances[within][::3], strict=True):
            line = np.linspace(stop, need.spot + (stop - need.spot) * ELBOW_ROOM / distance, 40)
            if self._solids.tops(line, need.height + ABOVE).max() < need.height + RUG_HEIGHT:
                return True
        return False

    def _suits(self, kind: str, x: float, y: float) -> bool:
        usual = {**KEPT_IN, "hand sanitizer": ("kitchen", "bath"), "basket": ("living room",)}.get(kind, ())
        return any(name in room.name and room.contains(x, y) for room in self._world.rooms for name in usual)

    def _name(self, name: str) -> str:
        return unused_name(name, [item.name for item in self._world.items])
