"""World files: read, checked and turned into a `World`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from bt_stretch.engine.params import fixed_value
from bt_stretch.engine.ports import REQUIRED, Port
from bt_stretch.engine.source import Fields, Items, Scalar, Value, Where
from bt_stretch.errors import BadInput, suggest
from bt_stretch.perception.colours import RGB
from bt_stretch.perception.words import bare_name, words_of
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, Pose
from bt_stretch.sim.arranging import free_spot
from bt_stretch.sim.catalogue import BOARD, PERSON_RADIUS, POSTURES
from bt_stretch.sim.own_things import OwnThings
from bt_stretch.sim.polygons import area, crosses_itself, edges, gap_to_edge, inside, pose_along
from bt_stretch.sim.walking import out_of_walking_reach
from bt_stretch.sim.world import CELL, WALL, Change, Door, Item, Resident, Room, World

VERSION = 1
MOST = {"rooms": 50, "doors": 100, "things": 300, "people": 10, "changes": 100}
SMALLEST_ROOM = 0.8
MOST_CORNERS = MOST_WALKS = 50

_Metres = Annotated[float, Field(ge=-50, le=50)]
_Length = Annotated[float, Field(ge=0.02, le=5)]
_Name = Annotated[str, Field(min_length=1, max_length=60)]
_FORMS = {
    "at": (tuple[_Metres, _Metres], "[x, y], each from -50 to 50 metres"),
    "x": (tuple[_Metres, _Metres], "[from, to], each from -50 to 50 metres"),
    "y": (tuple[_Metres, _Metres], "[from, to], each from -50 to 50 metres"),
    "corners": (
        Annotated[list[tuple[_Metres, _Metres]], Field(min_length=3, max_length=MOST_CORNERS)],
        f"a list of 3 to {MOST_CORNERS} places such as [x, y], each from -50 to 50 metres",
    ),
    "model": (Annotated[str, Field(min_length=1)], "the path of an OBJ or GLB file"),
    "up": (Literal["y", "z"], None),
    "mass": (Annotated[float, Field(ge=0.001, le=20, description="kilograms")], None),
    "board": (Annotated[int, Field(ge=1, le=20, description="from the lowest")], None),
    "posture": (Literal[POSTURES], None),
    "walks": (
        Annotated[list[tuple[_Metres, _Metres]], Field(max_length=MOST_WALKS)],
        f"a list of up to {MOST_WALKS} places such as [x, y], each from -50 to 50 metres",
    ),
    "size": (tuple[_Length, _Length, _Length], "[depth, width, height], each from 0.02 to 5 metres"),
    "name": (_Name, "text of 1 to 60 characters"),
    "on": (_Name, "the name of a thing"),
    "thing": (_Name, "the name of a thing"),
    "when": (Literal["start", "seen"], None),
    "after": (Annotated[float, Field(ge=0, le=86_400, description="seconds")], None),
    "remove": (bool, None),
    "kind": (_Name, "text of 1 to 60 characters"),
    "colour": (Annotated[Literal[tuple(RGB)], BeforeValidator(lambda colour: bare_name(str(colour)))], None),
    "facing": (Annotated[float, Field(ge=-360, le=360, description="degrees")], None),
    "width": (Annotated[float, Field(ge=0.3, le=20, description="metres")], None),
}
# By posture: how far ahead of their place the middle of a person's space is, its depth, and its height.
_TAKEN_UP = {"standing": (0.0, PERSON_RADIUS, 1.7), "seated": (0.16, 0.62, 1.3), "lying": (0.0, 1.7, 0.25)}
_PORTS = {name: Port(name, annotation) for name, (annotation, _) in _FORMS.items()}


def world_from(document: Value, folder: Path, assets: Path | None) -> World:
    """Models are looked for in the file's folder, and then among the assets."""
    return _Reader(OwnThings(folder, assets)).world(document)


class _Reader:
    def __init__(self, own: OwnThings) -> None:
        self._own = own
        self._problems: list[str] = []

    def world(self, document: Value) -> World:
        if not isinstance(document, Fields):
            raise BadInput(f"{document.where}: a world is a mapping with rooms and robot")
        version = document.values.get("version")
        if version and not (isinstance(version, Scalar) and version.text == str(VERSION)):
            raise BadInput(f"{version.where}: this bt-stretch reads world files of version {VERSION}; upgrade it")
        self._problems += document.unknown_keys(["version", "description", *MOST, "robot"], "a world")
        self._problems += [
            f"{document.where}: a world needs '{key}'" for key in ("rooms", "robot") if key not in document.values
        ]
        rooms = self._records(document, "rooms", name=REQUIRED, x=None, y=None, corners=None)
        doors = self._records(document, "doors", at=REQUIRED, width=0.9)
        things = self._records(
            document,
            "things",
            kind=REQUIRED,
            name=None,
            colour=None,
            at=None,
            on=None,
            facing=0,
            size=None,
            model=None,
            up="y",
            mass=None,
            board=None,
        )
        people = self._records(
            document, "people", name="person", at=REQUIRED, facing=0, colour="green", posture="standing", walks=()
        )
        changes = self._records(
            document, "changes", thing=REQUIRED, when="start", after=0, at=None, on=None, facing=0, remove=False
        )
        start = document.values.get("robot")
        robot = self._record(start, "robot", {"at": REQUIRED, "facing": 0}) if start else {}
        self._stop_if_wrong()
        world = World([], [], _pose(robot))
        for room in rooms:
            self._add_room(world, room)
        self._stop_if_wrong()
        for door in doors:
            self._add_door(world, Door(door["at"][0], door["at"][1], door["width"]), door["where"])
        self._add_things(world, things)
        for change in changes:
            self._add_change(world, change)
        middle = world.robot.to_world(np.array([(BASE_BACK + BASE_FRONT) / 2, 0.0]))
        size = (BASE_FRONT - BASE_BACK, 2 * BASE_HALF_WIDTH, 1.4)
        standing = [Item("the robot", "box", "grey", Pose(middle[0], middle[1], world.robot.heading), size)]
        self._require_space(world, standing[0], robot["where"], [])
        for person in people:
            standing.append(self._add_person(world, person, standing))
        self._stop_if_wrong()
        world.notes, world.files = self._own.notes, self._own.files
        return world

    def _stop_if_wrong(self) -> None:
        if self._problems:
            raise BadInput(*self._problems)

    def _records(self, document: Fields, key: str, **defaults: Any) -> list[dict[str, Any]]:
        value = document.values.get(key)
        if value is None or (isinstance(value, Scalar) and value.is_empty and key != "rooms"):
            return []
        if not isinstance(value, Items) or len(value.items) > MOST[key] or (key == "rooms" and not value.items):
            self._problems.append(f"{value.where}: '{key}' must be a list of up to {MOST[key]} mappings")
            return []
        return [self._record(item, f"an entry of '{key}'", defaults) for item in value.items]

    def _record(self, value: Value, owner: str, defaults: dict[str, Any]) -> dict[str, Any]:
        record = defaults | {"where": value.where}
        if not isinstance(value, Fields):
            self._problems.append(f"{value.where}: {owner} must be a mapping with the keys {', '.join(defaults)}")
            return record
        self._problems += value.unknown_keys(list(defaults), owner)
        for key, default in defaults.items():
            if key in value.values:
                try:
                    record[key] = fixed_value(_PORTS[key], value.values[key], owner)
                except BadInput as error:
                    form = _FORMS[key][1]
                    self._problems.append(f"{value.values[key].where}: '{key}' must be {form}" if form else str(error))
            elif default is REQUIRED:
                self._problems.append(f"{value.where}: {owner} needs '{key}'")
        return record

    def _add_room(self, world: World, record: dict[str, Any]) -> None:
        name, where = record["name"], record["where"]
        is_rectangle = record["x"] and record["y"] and not record["corners"]
        is_polygon = record["corners"] and not (record["x"] or record["y"])
        if not (is_rectangle or is_polygon):
            self._problems.append(f"{where}: a room needs 'x' and 'y', or else 'corners'")
            return
        if record["corners"]:
            room = Room.around(name, np.array(record["corners"]))
        else:
            room = Room(name, tuple(sorted(record["x"])), tuple(sorted(record["y"])))
        narrowest = min(room.x[1] - room.x[0], room.y[1] - room.y[0], math.sqrt(area(room.outline)))
        if crosses_itself(room.outline):
            self._problems.append(f"{where}: the walls of '{name}' cross; list its corners in order round the room")
        elif narrowest < SMALLEST_ROOM - 1e-9:
            self._problems.append(f"{where}: '{room.name}' must be at least {SMALLEST_ROOM} m each way")
        for other in world.rooms:
            if other.name == room.name:
                self._problems.append(f"{where}: there is already a room named '{room.name}'")
            elif _share_floor(room, other):
                self._problems.append(f"{where}: '{room.name}' overlaps '{other.name}'")
        world.rooms.append(room)

    def _add_door(self, world: World, door: Door, where: Where) -> None:
        at = np.array([door.x, door.y])
        walls = [edge for room in world.rooms for edge in edges(room.outline) if gap_to_edge(*edge, at) <= WALL]
        if any(_joins_two_rooms(world, door, pose_along(*wall).heading) for wall in walls):
            world.doors.append(door)
        else:
            self._problems.append(f"{where}: a door must lie, with all its width, on a wall that two rooms share")

    def _add_things(self, world: World, things: list[dict[str, Any]]) -> None:
        """From the floor up, whatever their order. On each level, those with a place of their own go first."""
        supports = {_name(thing): thing["on"] for thing in things}
        supports |= {_name(thing): None for thing in things if not thing["on"]}  # a box on a box lacks only a name
        stacks = {name: _stack_under(name, supports) for name in supports}
        for thing in things:
            if _name(thing) in (stack := stacks[_name(thing)]):
                circle = " on ".join([_name(thing), *stack])
                self._problems.append(f"{thing['where']}: '{_name(thing)}' would rest on itself: {circle}")
        self._stop_if_wrong()
        for thing in sorted(things, key=lambda thing: (len(stacks[_name(thing)]), not thing["at"])):
            self._add_thing(world, thing)
        listed = list(supports)
        world.items.sort(key=lambda item: (item.on is not None, listed.index(item.name)))  # a seed's run depends on it

    def _add_thing(self, world: World, thing: dict[str, Any]) -> None:
        name, where = _name(thing), thing["where"]
        colour = thing["colour"] or next((word for word in words_of(name) if word in RGB), None)
        try:
            made = thing.get("made") or self._own.make(
                name, thing["kind"], colour, thing["size"], thing["model"], thing["up"], thing["mass"]
            )
        except BadInput as error:
            self._problems.append(f"{where}: {error}")
            return
        named = {item.name: item for item in world.items}
        support = named.get(thing["on"])
        if name in named:
            self._problems.append(f"{where}: there is already a thing named '{name}'; give this one a name")
        elif thing["on"] and not support:
            self._problems.append(f"{where}: there is no '{thing['on']}' to put it on{suggest(thing['on'], named)}")
        elif support and support.surface is None:
            self._problems.append(f"{where}: nothing can rest on '{support.name}'")
        elif (board := thing.get("board")) and not (support and board <= len(support.boards)):
            boards = f"; '{support.name}' has {len(support.boards)}" if support and support.boards else ""
            self._problems.append(f"{where}: 'board' needs 'on', and a shelf with that many boards{boards}")
        elif not support and not thing["at"]:
            self._problems.append(f"{where}: '{name}' needs 'at', 'on' or both")
        elif item := self._put_in_place(world, made, thing, support):
            self._require_space(world, item, where, [])
            world.items.append(item)

    def _put_in_place(self, world: World, made: Item, thing: dict[str, Any], support: Item | None) -> Item | None:
        """None if its support has no room left."""
        if support is None or support.surface is None:
            return replace(made, pose=_pose(thing), bottom=0.0, on=None)
        name, where, board = _name(thing), thing["where"], thing.get("board")
        pose = _pose(thing | {"at": thing["at"] or support.pose[:2]})
        bottom = support.boards[board - 1] if board else support.surface
        item = replace(made, pose=pose, bottom=bottom, on=support.name)
        if not thing["at"]:
            arriving = [change.to for change in world.changes if change.to and change.thing != name]
            spot = free_spot(item, support, [*world.items, *arriving])
            if spot is None:
                self._problems.append(f"{where}: there is no room left for '{name}' on '{support.name}'")
                return None
            item = replace(item, pose=spot)
        elif support.gap_to(np.array(pose[:2])) > 0:
            self._problems.append(f"{where}: '{name}' is not over '{support.name}'; 'at' is in the world's frame")
        if any(0 < top - item.bottom < item.size[2] + BOARD for top in support.boards):
            self._problems.append(f"{where}: '{name}' is too tall to fit under the board above it")
        return item

    def _add_change(self, world: World, change: dict[str, Any]) -> None:
        name, where = change["thing"], change["where"]
        loose = {item.name: item for item in world.items if item.movable}
        if name not in loose:
            self._problems.append(f"{where}: there is no loose thing named '{name}'{suggest(name, loose)}")
        elif change["remove"] == bool(change["at"] or change["on"]):
            self._problems.append(f"{where}: a change needs either a new place ('at', 'on') or 'remove: true'")
        else:
            item, later = loose[name], replace(world, items=[other for other in world.items if other.name != name])
            if not change["remove"]:
                self._add_thing(later, change | {"name": name, "colour": item.colour, "made": item})
            to = next((other for other in later.items if other.name == name), None)
            world.changes.append(Change(name, to, change["when"], change["after"]))

    def _add_person(self, world: World, record: dict[str, Any], standing: list[Item]) -> Item:
        """Someone who sits or lies does so on the furniture at their place, if any. Returns the space they take."""
        name, pose, posture = record["name"], _pose(record), record["posture"]
        under = [item for item in world.items if item.surface and item.gap_to(np.array(pose[:2])) == 0]
        support = next(iter(under), None) if posture != "standing" else None
        rests_at = support.surface if support else None
        world.people.append(Resident(name, pose, record["colour"], posture, rests_at, walks=tuple(record["walks"])))
        self._require_walkable(world, world.people[-1], record["where"])
        ahead, depth, height = _TAKEN_UP[posture]
        x, y = pose.to_world(np.array([ahead, 0.0])).tolist()
        size = (depth, 2 * PERSON_RADIUS, height)
        body = Item(
            name, "box", "grey", Pose(x, y, pose.heading), size, rests_at or 0.0, support.name if support else None
        )
        self._require_space(world, body, record["where"], standing)
        return body

    def _require_walkable(self, world: World, person: Resident, where: Where) -> None:
        if person.walks and person.posture != "standing":
            self._problems.append(f"{where}: '{person.name}' is {person.posture}, and so cannot have 'walks'")
        elif person.walks:
            for x, y in out_of_walking_reach(world, person):
                self._problems.append(f"{where}: '{person.name}' has no way to walk to [{x:g}, {y:g}]")

    def _require_space(self, world: World, item: Item, where: Where, standing: list[Item]) -> None:
        walls = [
            Item("a wall", "box", "grey", Pose(*wall.at[:2], wall.heading), (wall.half[0] * 2, wall.half[1] * 2, 9))
            for wall in world.walls
        ]
        others = (other for other in (*walls, *world.items, *standing) if other.name != item.on)
        if world.room_at(item.pose.x, item.pose.y) is None:
            self._problems.append(f"{where}: '{item.name}' is outside every room")
        elif other := next((other for other in others if other.overlaps(item)), None):
            self._problems.append(f"{where}: '{item.name}' overlaps '{other.name}'")


def _joins_two_rooms(world: World, door: Door, wall_heading: float) -> bool:
    """Whether both its ends have one room before them, and both have another behind."""
    at = np.array([door.x, door.y])
    along, across = Pose(heading=wall_heading).to_world(np.diag([door.width / 2 - 1e-6, WALL]))
    before, behind = (
        {world.room_at(*(beside + end * along)) for end in (-1, 1)} for beside in (at - across, at + across)
    )
    return len(before) == len(behind) == 1 and before != behind and None not in before | behind


def _share_floor(room: Room, other: Room) -> bool:
    shared = [(max(one[0], two[0]), min(one[1], two[1])) for one, two in ((room.x, other.x), (room.y, other.y))]
    if any(low >= high for low, high in shared):
        return False
    if not (room.corners or other.corners):
        return True
    axes = [np.linspace(low, high, 41) for low, high in shared]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    points = points[inside(room.outline, points) & inside(other.outline, points)]
    gaps = np.min([gap_to_edge(*edge, points) for edge in edges(room.outline)], axis=0)
    return bool((gaps > CELL).any())  # and not merely a wall


def _name(thing: dict[str, Any]) -> str:
    return str(thing["name"] or thing["kind"])


def _stack_under(name: str, supports: dict[str, str | None]) -> list[str]:
    """What it rests on, what that rests on, and so on down to the floor or until a name comes again."""
    stack: list[str] = []
    while (below := supports.get(name)) and below not in stack:
        stack.append(below)
        name = below
    return stack


def _pose(record: dict[str, Any]) -> Pose:
    return Pose(record["at"][0], record["at"][1], math.radians(record["facing"]))
