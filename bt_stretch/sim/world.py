"""A home: rooms, doors, things and people, each in its final place."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import KINDS, PERSON_RADIUS, Part, Vector, slab

WALL, WALL_HEIGHT = 0.1, 2.4
CELL = 0.05


@dataclass(frozen=True)
class Room:
    name: str
    x: tuple[float, float]
    y: tuple[float, float]

    def contains(self, x: float, y: float, margin: float = 0.0) -> bool:
        return self.x[0] + margin <= x <= self.x[1] - margin and self.y[0] + margin <= y <= self.y[1] - margin


@dataclass(frozen=True)
class Door:
    x: float
    y: float
    width: float


@dataclass(frozen=True)
class Item:
    name: str
    kind: str
    colour: str
    pose: Pose
    size: Vector
    bottom: float = 0.0
    on: str | None = None

    @property
    def movable(self) -> bool:
        return KINDS[self.kind].mass is not None

    @property
    def parts(self) -> list[Part]:
        return KINDS[self.kind].parts(*self.size)

    @property
    def surface(self) -> float | None:
        share = KINDS[self.kind].surface
        return None if share is None else self.bottom + share * self.size[2]

    @property
    def corners(self) -> Array:
        return self.pose.to_world(np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * self.size[:2] / 2)

    def gap_to(self, points: Array) -> Array:
        """The distance along the floor from each point to its outline."""
        gaps: Array = np.linalg.norm(
            np.maximum(np.abs(self.pose.to_base(points)) - np.array(self.size[:2]) / 2, 0), axis=-1
        )
        return gaps

    def overlaps(self, other: "Item", margin: float = -0.005) -> bool:
        if self.bottom + self.size[2] <= other.bottom + 1e-6 or other.bottom + other.size[2] <= self.bottom + 1e-6:
            return False
        if (
            self.pose.distance_to(*other.pose[:2])
            > (math.hypot(*self.size[:2]) + math.hypot(*other.size[:2])) / 2 + margin
        ):
            return False
        for one, two in ((self, other), (other, self)):
            local, half = one.pose.to_base(two.corners), np.array(one.size[:2]) / 2 + margin
            if (local.min(axis=0) >= half).any() or (local.max(axis=0) <= -half).any():
                return False
        return True


@dataclass(frozen=True)
class Resident:
    name: str
    pose: Pose
    colour: str = "green"


@dataclass(frozen=True, eq=False)
class Change:
    thing: str
    to: Item | None  # None takes it out of the home
    when: str = "start"  # or "seen", by the head camera
    after: float = 0.0


@dataclass
class World:
    rooms: list[Room]
    doors: list[Door]
    robot: Pose
    items: list[Item] = field(default_factory=list)
    people: list[Resident] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    def room_at(self, x: float, y: float) -> str | None:
        return next((room.name for room in self.rooms if room.contains(x, y)), None)

    @property
    def bounds(self) -> tuple[Array, Array]:
        corners = np.array([corner for room in self.rooms for corner in zip(room.x, room.y, strict=True)])
        return corners.min(axis=0), corners.max(axis=0)

    @cached_property
    def walls(self) -> list[Part]:
        """Centred on the rooms' edges, less the doors."""
        walls = []
        for across, line, start, end in self._wall_runs():
            middle, length = (start + end) / 2, end - start
            x, y, depth, width = (line, middle, WALL, length) if across == 0 else (middle, line, length, WALL)
            walls.append(slab(x, y, 0, depth, width, WALL_HEIGHT))
        return walls

    def _wall_runs(self) -> Iterator[tuple[int, float, float, float]]:
        lines: dict[tuple[int, float], list[tuple[float, float]]] = {}
        for room in self.rooms:
            for across, (edges, span) in enumerate(((room.x, room.y), (room.y, room.x))):
                for edge in edges:
                    lines.setdefault((across, edge), []).append((span[0] - WALL / 2, span[1] + WALL / 2))
        for (across, line), spans in lines.items():
            doors = [((door.x, door.y), door.width / 2) for door in self.doors]
            gaps = [
                (at[1 - across] - half, at[1 - across] + half) for at, half in doors if abs(at[across] - line) < WALL
            ]
            pieces = list(itertools.pairwise(sorted({end for span in spans + gaps for end in span})))

            def covered(piece: tuple[float, float], by: list[tuple[float, float]]) -> bool:
                return any(low <= piece[0] and piece[1] <= high for low, high in by)

            solid = [covered(piece, spans) and not covered(piece, gaps) for piece in pieces]
            for is_solid, run in itertools.groupby(zip(solid, pieces, strict=True), key=lambda pair: pair[0]):
                ends = [end for _, piece in run for end in piece]
                if is_solid:
                    yield across, line, ends[0], ends[-1]


class FloorPlan:
    """The true distance from each cell of the floor to the nearest wall or thing."""

    def __init__(self, world: World, *, with_people: bool = False) -> None:
        low, high = world.bounds
        self.origin = low - 0.2
        axes = [np.arange(start, end + 0.2, CELL) for start, end in zip(self.origin, high, strict=True)]
        self.points: Array = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        free = np.zeros(self.points.shape[:2], bool)
        for room in world.rooms:
            free[self._window((room.x[0], room.y[0]), (room.x[1], room.y[1]))] = True
        for wall in world.walls:
            free[self._window(np.subtract(wall.at, wall.half)[:2], np.add(wall.at, wall.half)[:2])] = False
        for item in world.items:
            window = self._window(item.corners.min(axis=0), item.corners.max(axis=0))
            free[window] &= item.gap_to(self.points[window]) > CELL / 2
        for person in world.people if with_people else ():
            free &= np.linalg.norm(self.points - person.pose[:2], axis=-1) > PERSON_RADIUS
        self.clearance: Array = ndimage.distance_transform_edt(free) * CELL

    def cell(self, x: float, y: float) -> tuple[int, int]:
        row, column = np.rint(((x, y) - self.origin) / CELL).astype(int).clip(0, np.array(self.points.shape[:2]) - 1)
        return int(row), int(column)

    def reachable(self, start: Pose, radius: float) -> NDArray[np.bool_]:
        """Where a disc of this radius can slide to."""
        regions, _ = ndimage.label(self.clearance >= radius)
        reached: NDArray[np.bool_] = (regions == regions[self.cell(start.x, start.y)]) & (regions > 0)
        return reached

    def _window(self, low: Array | tuple[float, float], high: Array | tuple[float, float]) -> tuple[slice, slice]:
        (top, left), (bottom, right) = self.cell(*low), self.cell(*high)
        return slice(top, bottom + 1), slice(left, right + 1)
