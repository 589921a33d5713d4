"""A home: rooms, doors, things and people, each in its final place."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import KINDS, PERSON_RADIUS, STOOL_HEIGHT, Part, Vector, board_heights, person_parts, slab
from bt_stretch.sim.mesh import Mesh
from bt_stretch.sim.polygons import Span, edges, gap_to_edge, inside, largest_region, pose_along, rectangle, spans_left

WALL, WALL_HEIGHT = 0.1, 2.4
FLOOR_RGB, WALL_RGB = (214, 196, 168), (232, 228, 218)
CELL = 0.05
RUG_HEIGHT = 0.02  # the base drives over what is no higher
HEADROOM = 1.45  # and under what is no lower
HANDIEST = 0.8  # the height of the board that things are on, unless a world says otherwise
FARTHEST = 50.0  # metres from the origin, each way
UNNAMED = "furniture"  # the kind of a thing that no detector names


@dataclass(frozen=True)
class Room:
    name: str
    x: tuple[float, float]
    y: tuple[float, float]
    corners: tuple[tuple[float, float], ...] | None = None  # unless it is the rectangle of x and y

    @classmethod
    def around(cls, name: str, outline: Array) -> "Room":
        (left, near), (right, far) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
        return cls(name, (left, right), (near, far), tuple((x, y) for x, y in outline.tolist()))

    @property
    def outline(self) -> Array:
        (left, right), (near, far) = self.x, self.y
        return np.array(self.corners or [(left, near), (right, near), (right, far), (left, far)])

    def contains(self, x: float, y: float, margin: float = 0.0) -> bool:
        if self.corners:
            point = np.array([x, y])
            clear = not margin or all(gap_to_edge(*edge, point) >= margin for edge in edges(self.outline))
            return clear and bool(inside(self.outline, point))
        return self.x[0] + margin <= x <= self.x[1] - margin and self.y[0] + margin <= y <= self.y[1] - margin


@dataclass(frozen=True)
class Door:
    x: float
    y: float
    width: float


@dataclass(frozen=True, eq=False)
class Form:
    """How a thing looks and collides, in its own frame."""

    parts: tuple[Part, ...]  # these collide, and are seen unless there is a mesh
    mass: float | None = None  # None for furniture, which never moves
    surface: float | None = None  # the height at which things rest on it
    mesh: Mesh | None = None
    detail: tuple[Part, ...] = ()  # only the cameras see these


@dataclass(frozen=True)
class Item:
    name: str
    kind: str
    colour: str
    pose: Pose
    size: Vector
    bottom: float = 0.0
    on: str | None = None
    form: Form | None = None  # that of its kind if None

    @property
    def mass(self) -> float | None:
        return self.form.mass if self.form else KINDS[self.kind].mass

    @property
    def movable(self) -> bool:
        return self.mass is not None

    @property
    def mesh(self) -> Mesh | None:
        return self.form.mesh if self.form else None

    @property
    def is_rug(self) -> bool:
        return self.mesh is not None and not self.movable and self.bottom + self.size[2] <= RUG_HEIGHT + 1e-6

    @property
    def parts(self) -> list[Part]:
        return list(self.form.parts) if self.form else KINDS[self.kind].parts(*self.size)

    @property
    def solids(self) -> list[Part]:
        """Its parts in the world's frame."""
        return [] if self.is_rug else _placed(self.parts, self.pose, self.bottom)

    @property
    def surface(self) -> float | None:
        if self.form:
            return None if self.form.surface is None else self.bottom + self.form.surface
        share = KINDS[self.kind].surface
        if self.boards:
            return min(self.boards, key=lambda height: abs(height - HANDIEST))
        return None if share is None else self.bottom + share * self.size[2]

    @property
    def boards(self) -> list[float]:
        """Their heights, if it is a shelf of ours."""
        has_boards = self.kind == "shelf" and not self.form
        return [self.bottom + height for height in board_heights(self.size[2])] if has_boards else []

    @property
    def corners(self) -> Array:
        return rectangle(self.pose, *self.size[:2])

    def gap_to(self, points: Array) -> Array:
        """The distance along the floor from each point to its outline."""
        gaps: Array = np.linalg.norm(
            np.maximum(np.abs(self.pose.to_base(points)) - np.array(self.size[:2]) / 2, 0), axis=-1
        )
        return gaps

    def overlaps(self, other: "Item", margin: float = -0.005) -> bool:
        if self.is_rug or other.is_rug:
            return False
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
    posture: str = "standing"
    rests_at: float | None = None  # the height of the furniture that they sit or lie on
    form: Form | None = None
    walks: tuple[tuple[float, float], ...] = ()  # the places that they go round, before they come back

    @property
    def parts(self) -> list[Part]:
        return list(self.form.parts if self.form else person_parts(self.posture, self.rests_at))

    @property
    def shoulder(self) -> Vector:
        """The right one, in their own frame. With a mesh it is inside the body, which hides the arm that reaches."""
        if self.posture == "lying":
            return -0.55, -0.2, (self.rests_at or 0.0) + 0.1
        if self.posture == "seated":
            return 0.0, -0.2, (self.rests_at or STOOL_HEIGHT) + 0.55
        return 0.0, 0.0 if self.form else -0.2, 1.38

    @property
    def hand(self) -> Vector:
        """Where it rests."""
        x, y, z = self.shoulder
        if self.posture == "standing":
            return x, y, 0.95 if self.form else 0.78
        return (0.05, y, z) if self.posture == "lying" else (0.2, y, z - 0.37)


@dataclass(frozen=True, eq=False)
class Building:
    """Walls and floors that do not follow from rooms and doors."""

    walls: list[Part]  # these only collide
    floors: list[Array]  # outlines
    mesh: Mesh


@dataclass(frozen=True, eq=False)
class Change:
    thing: str
    to: Item | None  # None takes it out of the home
    when: str = "start"  # or "seen", by the head camera; or "behind": as "start", but only behind the robot's back
    after: float = 0.0


@dataclass
class World:
    rooms: list[Room]
    doors: list[Door]
    robot: Pose
    items: list[Item] = field(default_factory=list)
    people: list[Resident] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    building: Building | None = None
    notes: list[str] = field(default_factory=list)  # what was left out or replaced, for the user
    files: list[str] = field(default_factory=list)  # those that were read beside the world's own, by relative path

    def room_at(self, x: float, y: float) -> str | None:
        return next((room.name for room in self.rooms if room.contains(x, y)), None)

    @property
    def bounds(self) -> tuple[Array, Array]:
        corners = np.array([corner for room in self.rooms for corner in zip(room.x, room.y, strict=True)])
        return corners.min(axis=0), corners.max(axis=0)

    @cached_property
    def walls(self) -> list[Part]:
        """Centred on the rooms' edges, less the doors."""
        if self.building:
            return self.building.walls
        walls = [
            wall for room in self.rooms if room.corners for edge in edges(room.outline) for wall in self._along(*edge)
        ]
        for across, line, start, end in self._wall_runs():
            middle, length = (start + end) / 2, end - start
            x, y, depth, width = (line, middle, WALL, length) if across == 0 else (middle, line, length, WALL)
            walls.append(slab(x, y, 0, depth, width, WALL_HEIGHT))
        return walls

    def _along(self, start: Array, end: Array) -> list[Part]:
        edge = pose_along(start, end)
        doors = [(np.array([door.x, door.y]), door.width / 2) for door in self.doors]
        middles = [(edge.to_base(at)[0], half) for at, half in doors if gap_to_edge(start, end, at) < WALL]
        gaps = [(middle - half, middle + half) for middle, half in middles]
        spans = spans_left((-WALL / 2, edge.distance_to(*end) + WALL / 2), gaps)
        return _placed([slab((low + high) / 2, 0, 0, high - low, WALL, WALL_HEIGHT) for low, high in spans], edge)

    def _wall_runs(self) -> Iterator[tuple[int, float, float, float]]:
        """The walls of the rectangular rooms, with one wall where two rooms meet.

        Each is the axis that it lies across, its place on that axis, and its start and end on the other.
        """
        lines: dict[tuple[int, float], list[Span]] = {}
        for room in (room for room in self.rooms if not room.corners):
            for across, (sides, span) in enumerate(((room.x, room.y), (room.y, room.x))):
                for edge in sides:
                    lines.setdefault((across, edge), []).append((span[0] - WALL / 2, span[1] + WALL / 2))
        doors = [((door.x, door.y), door.width / 2) for door in self.doors]
        for (across, line), spans in lines.items():
            along = 1 - across
            gaps = [(at[along] - half, at[along] + half) for at, half in doors if abs(at[across] - line) < WALL]
            for start, end in _solid_runs(spans, gaps):
                yield across, line, start, end


def _solid_runs(spans: list[Span], gaps: list[Span]) -> Iterator[Span]:
    """The unbroken lengths of a line that lie in some span and in no gap."""

    def covered(piece: Span, by: list[Span]) -> bool:
        return any(low <= piece[0] and piece[1] <= high for low, high in by)

    pieces = itertools.pairwise(sorted({end for span in spans + gaps for end in span}))
    for is_solid, run in itertools.groupby(pieces, lambda piece: covered(piece, spans) and not covered(piece, gaps)):
        if is_solid:
            ends = [end for piece in run for end in piece]
            yield ends[0], ends[-1]


def unused_name(name: str, taken: Iterable[str]) -> str:
    """The name itself if it is free, or else "cup 2", "cup 3" and so on."""
    used = set(taken)
    numbered = (f"{name} {number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in used)


def _placed(parts: list[Part], pose: Pose, bottom: float = 0.0) -> list[Part]:
    places = pose.to_world(np.reshape([part.at[:2] for part in parts], (-1, 2))).tolist()
    return [
        replace(part, at=(x, y, bottom + part.at[2]), heading=pose.heading)
        for part, (x, y) in zip(parts, places, strict=True)
    ]


class FloorPlan:
    """The true distance from each cell of the floor to the nearest wall or thing."""

    def __init__(self, world: World, *, with_people: bool = False) -> None:
        low, high = world.bounds
        self.origin = low - 0.2
        axes = [np.arange(start, end + 0.2, CELL) for start, end in zip(self.origin, high, strict=True)]
        self.points: Array = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        free = np.zeros(self.points.shape[:2], bool)
        if world.building or any(room.corners for room in world.rooms):
            for outline in world.building.floors if world.building else [room.outline for room in world.rooms]:
                window = self._window(outline.min(axis=0), outline.max(axis=0))
                free[window] |= inside(outline, self.points[window])
            free = ndimage.binary_closing(free, np.ones((3, 3), bool))  # drawn rooms seldom meet exactly
        else:
            for room in world.rooms:
                free[self._window((room.x[0], room.y[0]), (room.x[1], room.y[1]))] = True
        solids = [*world.walls, *(part for item in world.items if item.mesh for part in item.solids)]
        for person in world.people if with_people else ():
            solids += [] if person.posture == "standing" else _placed(person.parts, person.pose)
        for part in (part for part in solids if part.at[2] - part.half[2] < HEADROOM):
            self._block(free, part)
        for item in (item for item in world.items if not item.mesh):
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

    def largest(self, radius: float) -> NDArray[np.bool_]:
        """The largest region that a disc of this radius can slide about."""
        return largest_region(self.clearance >= radius)

    def stops(self, start: Pose, passing: float, turning: float) -> Array:
        """The points that a robot can get to and turn at, given the clearance that it needs for each."""
        return self.points[self.reachable(start, passing) & (self.clearance >= turning)]

    def _block(self, free: NDArray[np.bool_], part: Part) -> None:
        pose, half = Pose(*part.at[:2], part.heading), np.array(part.half[:2])
        if not part.heading:
            free[self._window(pose[:2] - half, pose[:2] + half)] = False
            return
        corners = rectangle(pose, *2 * half)
        window = self._window(corners.min(axis=0), corners.max(axis=0))
        free[window] &= (np.abs(pose.to_base(self.points[window])) > half + CELL / 2).any(axis=-1)

    def _window(self, low: Array | tuple[float, float], high: Array | tuple[float, float]) -> tuple[slice, slice]:
        (top, left), (bottom, right) = self.cell(*low), self.cell(*high)
        return slice(top, bottom + 1), slice(left, right + 1)
