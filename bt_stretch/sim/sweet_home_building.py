"""The walls, doors, windows and floors of a Sweet Home 3D storey."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import Part
from bt_stretch.sim.mesh import Finish, Mesh, Surface, boxes, flat
from bt_stretch.sim.polygons import Span, edges, inside, pose_along, rectangle, spans_left, triangles
from bt_stretch.sim.sweet_home_xml import Element
from bt_stretch.sim.world import RUG_HEIGHT, WALL_RGB, Building, Door

JAMB = 0.05  # metres of a door's width that its frame takes, on each side
LOWEST_DOOR = 1.2  # metres; a lower opening is a hatch
STEP_THROUGH = 0.35  # metres beyond a door's face at which to look for floor
IN_WALL = 0.05  # metres by which an opening may miss its wall
ALIGNED = 0.9  # the cosine between an opening and a wall that it cuts
ARC_STEP = math.radians(15)
WALLED_SHARE = 0.7  # of the directions from a room's floor
PIT_DEPTH = 2.5
FLOOR, PLASTER = Finish((205, 195, 175)), Finish(WALL_RGB)
PANE, PIT = Finish((205, 225, 240)), Finish((90, 90, 90))

FinishOf = Callable[[Element, str, Finish], Finish]  # of an element's side or floor, or else the default


@dataclass(frozen=True)
class Opening:
    """A door or a window. Its pose is in the middle of its wall, and faces across it."""

    piece: Element
    pose: Pose
    depth: float
    width: float
    bottom: float
    top: float
    is_open: bool

    @property
    def door(self) -> Door:
        return Door(self.pose.x, self.pose.y, self.width)


def opening_of(piece: Element, floors: list[Array]) -> Opening:
    """Inner doors are drawn shut. Whatever reaches the floor, and has floor on both sides, is opened."""
    depth, width, height = piece.size
    in_wall = depth * piece.number("wallThickness", 1.0)
    ahead = depth * (piece.number("wallDistance", 0.0) - 0.5) + in_wall / 2
    x, y = piece.pose.to_world(np.array([ahead, 0.0])).tolist()
    pose, bottom = Pose(x, y, piece.pose.heading), piece.metres("elevation", 0.0)
    sides = pose.to_world(np.array([(-1, 0), (1, 0)]) * (in_wall / 2 + STEP_THROUGH))
    is_inner = bool(np.any([inside(floor, sides) for floor in floors], axis=0).all())
    is_open = is_inner and bottom <= RUG_HEIGHT and height >= LOWEST_DOOR
    return Opening(
        piece, pose, in_wall, max(width - 2 * JAMB, 0.0), 0.0 if is_open else bottom, bottom + height, is_open
    )


def outline_of(room: Element) -> Array:
    return np.reshape([point.point() for point in room.all("point")], (-1, 2))


def is_indoors(room: Element, walls: list[Element]) -> bool:
    """A garden is drawn as a room too. From most of a true room, there is a wall in nearly every direction."""
    outline = outline_of(room)
    spots = np.stack(np.meshgrid(*np.linspace(outline.min(axis=0), outline.max(axis=0), 12)[1:-1].T), axis=-1)
    spots = spots[inside(outline, spots)]
    ends = np.reshape([pair for wall in walls for pair in itertools.pairwise(_centre_line(wall))], (-1, 2, 2))
    walled = []
    for (x, y), heading in itertools.product(spots, np.linspace(0.1, 0.1 + math.tau, 8, endpoint=False)):
        (x0, x1), (y0, y1) = Pose(x, y, heading).to_base(ends).T
        crosses_line_of_sight = y0 * y1 < 0
        is_ahead = (x0 * y1 - x1 * y0) * (y1 - y0) > 0  # the sign of x where it crosses
        walled.append((crosses_line_of_sight & is_ahead).any())
    return sum(walled) >= WALLED_SHARE * len(walled)


def build(
    walls: list[Element],
    rooms: list[Element],
    openings: list[Opening],
    holes: list[Array],
    height: float,
    finish_of: FinishOf,
) -> Building:
    """`height` is that of a wall which has none of its own."""
    floors = [outline_of(room) for room in rooms]
    surfaces = [
        flat(triangles(outline, holes), 0.0, finish_of(room, "floor", FLOOR))
        for room, outline in zip(rooms, floors, strict=True)
    ]
    solids: list[Part] = []
    named = {wall.text("id"): wall for wall in walls}
    for wall in walls:
        finishes = finish_of(wall, "leftSide", PLASTER), finish_of(wall, "rightSide", PLASTER)
        tall = max(wall.metres("height", height), wall.metres("heightAtEnd", 0.0), 0.01)
        for run in _runs(wall, named, tall):
            cuts = [(opening, span) for opening in openings if (span := run.span_of(opening))]
            solids += run.pieces([cut for cut in cuts if cut[0].is_open])
            surfaces += run.surfaces(cuts, finishes)
            floors += [run.threshold(span) for opening, span in cuts if opening.is_open]
    floors += [rectangle(each.pose, each.depth + STEP_THROUGH, each.width) for each in openings if each.is_open]
    surfaces += [flat(triangles(threshold, holes), -0.001, FLOOR) for threshold in floors[len(rooms) :]]
    for hole in holes:
        surfaces.append(flat(triangles(hole), -PIT_DEPTH, PIT))
        for start, end in edges(hole):
            side = _Run(pose_along(start, end), (0, math.dist(start, end)), 0.002, 0)
            surfaces.append(boxes([side.box(side.span, -PIT_DEPTH, 0.0)], PIT))
            solids.append(side.box(side.span, 0.0, 0.1))  # unseen, so that driving over the edge is a collision
    return Building(solids, floors, Mesh(tuple(surfaces)))


_Cut = tuple[Opening, Span]


@dataclass(frozen=True)
class _Run:
    """A straight length of wall, along the x axis of its pose."""

    pose: Pose
    span: Span
    thickness: float
    height: float

    def span_of(self, opening: Opening) -> Span | None:
        along, across = self.pose.to_base(np.array(opening.pose[:2])).tolist()
        start, end = max(along - opening.width / 2, self.span[0]), min(along + opening.width / 2, self.span[1])
        is_aligned = abs(math.sin(opening.pose.heading - self.pose.heading)) > ALIGNED
        is_in_wall = abs(across) < (self.thickness + opening.depth) / 2 + IN_WALL
        return (start, end) if is_aligned and is_in_wall and start < end else None

    def box(self, span: Span, bottom: float, top: float, aside: float = 0.0, share: float = 1.0) -> Part:
        x, y = self.pose.to_world(np.array([sum(span) / 2, aside * self.thickness])).tolist()
        half = ((span[1] - span[0]) / 2, share * self.thickness / 2, (top - bottom) / 2)
        return Part("box", (x, y, (bottom + top) / 2), half, heading=self.pose.heading)

    def pieces(self, cuts: list[_Cut], aside: float = 0.0, share: float = 1.0) -> list[Part]:
        """Between the openings, and below and above each."""
        extents = [(span, 0.0, self.height) for span in spans_left(self.span, [span for _, span in cuts])]
        extents += [(span, 0.0, min(opening.bottom, self.height)) for opening, span in cuts]
        extents += [(span, opening.top, self.height) for opening, span in cuts]
        return [self.box(span, bottom, top, aside, share) for span, bottom, top in extents if top - bottom > 1e-3]

    def surfaces(self, cuts: list[_Cut], finishes: tuple[Finish, Finish]) -> list[Surface]:
        """Each side has its own finish. A pane shuts every opening that cannot be driven through."""
        left, right = finishes
        panes = [self.box(span, each.bottom, each.top, share=0.02) for each, span in cuts if not each.is_open]
        return [
            boxes(self.pieces(cuts, 0.25, 0.5), left),
            boxes(self.pieces(cuts, -0.25, 0.5), right),
            boxes(panes, PANE),
        ]

    def threshold(self, span: Span) -> Array:
        middle = self.box(span, 0, 0)
        return rectangle(Pose(*middle.at[:2], middle.heading), span[1] - span[0], self.thickness + STEP_THROUGH)


def _runs(wall: Element, named: dict[str, Element], height: float) -> Iterator[_Run]:
    points, thickness = _centre_line(wall), max(wall.metres("thickness"), 0.01)
    for index, (start, end) in enumerate(itertools.pairwise(points)):
        if math.dist(start, end) < 1e-3:
            continue
        pose = pose_along(start, end)
        bend = thickness / 2 * math.tan(ARC_STEP / 2)
        before = _corner(pose, named.get(wall.text("wallAtStart"))) if index == 0 else bend
        after = _corner(pose, named.get(wall.text("wallAtEnd"))) if index == len(points) - 2 else bend
        yield _Run(pose, (-before, math.dist(start, end) + after), thickness, height)


def _corner(pose: Pose, joined: Element | None) -> float:
    """How far a wall goes on past its end, to fill the corner with the wall that it joins."""
    if joined is None:
        return 0.0
    turn = Pose(*joined.point("xStart", "yStart")).bearing_to(*joined.point("xEnd", "yEnd")) - pose.heading
    sharpness = abs(math.sin(turn)) / (1 + abs(math.cos(turn)))  # the tangent of half the turn
    return max(joined.metres("thickness") / 2 * sharpness - 0.001, 0.0)  # just short of the other's face


def _centre_line(wall: Element) -> Array:
    start, end = wall.point("xStart", "yStart"), wall.point("xEnd", "yEnd")
    arc = min(max(-wall.number("arcExtent", 0.0), -6.0), 6.0)  # anticlockwise
    if abs(arc) < 0.01:
        return np.array([start, end])
    radius = math.dist(start, end) / 2 / math.sin(arc / 2)
    angles = np.linspace(0, arc, math.ceil(abs(arc) / ARC_STEP) + 1)
    tangent = Pose(start[0], start[1], Pose(*start).bearing_to(*end) - arc / 2)
    return tangent.to_world(radius * np.column_stack([np.sin(angles), 1 - np.cos(angles)]))
