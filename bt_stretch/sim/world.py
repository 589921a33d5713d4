"""A home: rooms, doors, things and people, each in its final place."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import KINDS, STOOL_HEIGHT, Part, Vector, board_heights, person_parts, slab
from bt_stretch.sim.mesh import Mesh
from bt_stretch.sim.polygons import Span, edges, gap_to_edge, inside, pose_along, rectangle, spans_left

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
        return [] if self.is_rug else placed_parts(self.parts, self.pose, self.bottom)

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
        return placed_parts([slab((low + high) / 2, 0, 0, high - low, WALL, WALL_HEIGHT) for low, high in spans], edge)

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


def placed_parts(parts: list[Part], pose: Pose, bottom: float = 0.0) -> list[Part]:
    places = pose.to_world(np.reshape([part.at[:2] for part in parts], (-1, 2))).tolist()
    return [
        replace(part, at=(x, y, bottom + part.at[2]), heading=pose.heading)
        for part, (x, y) in zip(parts, places, strict=True)
    ]
