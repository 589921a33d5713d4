"""A different home for every seed."""

import contextlib
import math
import random
from dataclasses import replace

import numpy as np

from bt_stretch.perception.colours import RGB
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.catalogue import KINDS
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import WALL, Change, Door, Item, Resident, Room, World, unused_name

SMALLEST_ROOM, DOOR_FROM_CORNER = 2.7, 0.25  # metres
SECOND_WAY = 0.25  # the chance of a door between rooms that are connected already
PASSAGE, TURNING = 0.37, 0.47  # clearances at which the robot counts as able to pass, and to turn
FURNITURE = {  # always there; there at random
    "living room": (["sofa", "basket"], ["cabinet", "plant", "chair"]),
    "kitchen": (["counter", "table"], ["fridge", "chair"]),
    "bedroom": ([], ["bed", "wardrobe", "cabinet"]),
    "study": ([], ["table", "cabinet", "chair", "plant"]),
    "hall": ([], ["cabinet", "plant", "wardrobe"]),
}
KEPT_IN = {  # where people mostly keep a loose thing
    "cup": ("kitchen",),
    "bottle": ("kitchen",),
    "apple": ("kitchen",),
    "toy chicken": ("living room",),
    "block": ("living room", "bedroom"),
    "plant": ("living room", "hall"),
    "shoe": ("hall", "bedroom"),
    "box": ("study", "hall"),
    "chair": ("kitchen", "study"),
}
TIDINESS = 0.8  # the chance that it is put there; otherwise anywhere
TOPS = ("table", "counter", "cabinet")
ON_TOPS, ON_FLOORS = ("cup", "bottle", "block", "apple"), ("box", "shoe", "chair", "block", "plant")  # the clutter
CLUTTER_COLOURS = ("blue", "green", "yellow", "purple", "orange")  # never red, so that "the red cup" is one thing
BESIDE_A_THING, BESIDE_A_PERSON = (0.5, 0.8), (0.95, 1.15)  # metres at which the robot must be able to stop
NAMED = ("sofa", "basket", "counter", "sink", "table", "hand sanitizer", "red cup", "toy chicken")


class _NoRoom(Exception):
    """This draw cannot be completed."""


def random_home(seed: int, restless: bool = False) -> World:
    dice = random.Random(seed)
    while True:
        try:
            builder = _Builder(dice)
            world = builder.build()
            return replace(world, changes=builder.changes()) if restless else world
        except _NoRoom:
            continue


class _Builder:
    def __init__(self, dice: random.Random) -> None:
        self.dice = dice
        rooms = self._rooms()
        self.world = World(rooms, self._doors(rooms), Pose())

    def build(self) -> World:
        dice, world = self.dice, self.world
        for room in world.rooms:
            always, _ = FURNITURE[room.name]
            for kind in always:
                if not self._against_wall(room, kind):
                    raise _NoRoom
        for room in world.rooms:
            _, sometimes = FURNITURE[room.name]
            for kind in sometimes:
                if dice.random() < 0.7:
                    self._against_wall(room, kind)
        self._on(self._top_for("cup"), "cup", "red cup", "red")
        self._on_floor("toy chicken", "yellow", self._rooms_for("toy chicken"))
        for kind in dice.choices(ON_TOPS, k=dice.randint(1, 4)):
            self._on(self._top_for(kind), kind, kind, dice.choice(CLUTTER_COLOURS))
        for kind in dice.choices(ON_FLOORS, k=dice.randint(1, 4)):
            self._on_floor(kind, KINDS[kind].colour, self._rooms_for(kind))
        world.people.append(Resident("person", self._free_pose(0.4), dice.choice(list(RGB))))
        world.robot = self._free_pose(0.55)
        self._require_reachable()
        return world

    def changes(self) -> list[Change]:
        """The red cup and the toy chicken each go to another place of their kind, soon after they are first seen."""
        return [Change(name, self._second_place(name), "seen", 5.0) for name in ("red cup", "toy chicken")]

    def _second_place(self, name: str) -> Item:
        items = self.world.items
        first = next(item for item in items if item.name == name)
        for _ in range(30):
            self.world.items = list(items)
            with contextlib.suppress(_NoRoom):
                if first.on:
                    self._on(self.dice.choice([i for i in items if i.kind in TOPS]), first.kind, name, first.colour)
                else:
                    self._on_floor(first.kind, first.colour, self.world.rooms)
                second = self.world.items[-1] = replace(self.world.items[-1], name=name)
                self._require_reachable()
                if second.pose.distance_to(*first.pose[:2]) > 1.0:
                    self.world.items = items
                    return second
        raise _NoRoom

    def _rooms(self) -> list[Room]:
        dice, count = self.dice, self.dice.randint(3, 5)
        area, shape = count * dice.uniform(13, 18), dice.uniform(0.7, 1.45)
        boxes = [((0.0, round(math.sqrt(area * shape), 2)), (0.0, round(math.sqrt(area / shape), 2)))]
        while len(boxes) < count:
            boxes.sort(key=lambda box: (box[0][1] - box[0][0]) * (box[1][1] - box[1][0]))
            x, y = boxes.pop()
            wide = x[1] - x[0] > y[1] - y[0]
            low, high = x if wide else y
            if high - low < 2 * SMALLEST_ROOM:
                raise _NoRoom
            cut = round(dice.uniform(low + SMALLEST_ROOM, high - SMALLEST_ROOM), 2)
            boxes += [(span, y) if wide else (x, span) for span in ((low, cut), (cut, high))]
        dice.shuffle(boxes)
        return [Room(name, *box) for name, box in zip(FURNITURE, boxes, strict=False)]

    def _doors(self, rooms: list[Room]) -> list[Door]:
        dice, doors = self.dice, []
        pairs = [(a, b) for a in rooms for b in rooms if a is not b]
        dice.shuffle(pairs)
        group = {room: index for index, room in enumerate(rooms)}  # the same for rooms that doors connect
        for a, b in pairs:
            # A wall that they may share: where `a` ends, where `b` begins, and how far each runs along it.
            walls = ((a.x[1], b.x[0], a.y, b.y), (a.y[1], b.y[0], a.x, b.x))
            for across, (edge, other_edge, span, other_span) in enumerate(walls):
                low, high = max(span[0], other_span[0]), min(span[1], other_span[1])
                width = round(dice.uniform(0.8, 1.0), 2)
                fits = edge == other_edge and high - low > width + 2 * DOOR_FROM_CORNER
                if fits and (group[a] != group[b] or dice.random() < SECOND_WAY):
                    first, last = low + DOOR_FROM_CORNER + width / 2, high - DOOR_FROM_CORNER - width / 2
                    along = round(dice.uniform(first, last), 2)
                    doors.append(Door(edge, along, width) if across == 0 else Door(along, edge, width))
                    group = {room: group[a] if number == group[b] else number for room, number in group.items()}
        return doors

    def _against_wall(self, room: Room, kind: str) -> bool:
        dice, (depth, width, height) = self.dice, KINDS[kind].size
        if kind in ("table", "counter", "sofa", "cabinet"):
            width, height = width * dice.uniform(0.85, 1.15), height * dice.uniform(0.95, 1.03)
        colour = dice.choice(["blue", "green", "grey", "purple"]) if kind in ("sofa", "bed") else KINDS[kind].colour
        for _ in range(40):
            side, inset = dice.randrange(4), depth / 2 + WALL / 2 + 0.01
            x, y = dice.uniform(*room.x), dice.uniform(*room.y)
            if kind != "table" or dice.random() < 0.6:  # some tables stand free
                (left, right), (near, far) = room.x, room.y
                at_each_wall = [(left + inset, y), (x, near + inset), (right - inset, y), (x, far - inset)]
                x, y = at_each_wall[side]
            item = Item(kind, kind, colour, Pose(x, y, side * math.pi / 2), (depth, width, height))
            items = [item, *self._sink_beside(item)] if kind == "counter" else [item]
            if all(self._fits(each, room) for each in items):
                for each in items:
                    self._add(each)
                return True
        return False

    def _sink_beside(self, counter: Item) -> list[Item]:
        side, (depth, width, _) = self.dice.choice((-1, 1)), counter.size
        sink, sanitizer = KINDS["sink"], KINDS["hand sanitizer"]
        at = counter.pose.to_world(
            np.array([(0, side * (width + sink.size[1] + 0.02) / 2), (depth / 2 - 0.14, side * (width / 2 - 0.12))])
        )
        poses = [Pose(x, y, counter.pose.heading) for x, y in at.tolist()]
        return [
            Item("sink", "sink", sink.colour, poses[0], sink.size),
            Item(
                "hand sanitizer",
                "hand sanitizer",
                sanitizer.colour,
                poses[1],
                sanitizer.size,
                counter.size[2],
                "counter",
            ),
        ]

    def _on(self, support: Item, kind: str, name: str, colour: str) -> None:
        depth, width, height = support.size
        for _ in range(20):
            local = (depth / 2 - self.dice.uniform(0.08, 0.2), self.dice.uniform(-1, 1) * (width / 2 - 0.1))
            x, y = support.pose.to_world(np.array(local)).tolist()
            item = Item(name, kind, colour, Pose(x, y), KINDS[kind].size, height, support.name)
            if not any(other.overlaps(item, 0.12) for other in self.world.items if other.on):
                self._add(item)
                return
        raise _NoRoom

    def _rooms_for(self, kind: str) -> list[Room]:
        usual = [room for room in self.world.rooms if room.name in KEPT_IN[kind]]
        return usual if usual and self.dice.random() < TIDINESS else self.world.rooms

    def _top_for(self, kind: str) -> Item:
        rooms, tops = self._rooms_for(kind), [item for item in self.world.items if item.kind in TOPS]
        return self.dice.choice([top for top in tops if any(room.contains(*top.pose[:2]) for room in rooms)] or tops)

    def _on_floor(self, kind: str, colour: str, rooms: list[Room]) -> None:
        for _ in range(40):
            room = self.dice.choice(rooms)
            pose = Pose(self.dice.uniform(*room.x), self.dice.uniform(*room.y), self.dice.uniform(-math.pi, math.pi))
            item = Item(kind, kind, colour, pose, KINDS[kind].size)
            if self._fits(item, room):
                self._add(item)
                return
        raise _NoRoom

    def _fits(self, item: Item, room: Room) -> bool:
        inside = all(room.contains(x, y, WALL / 2) for x, y in item.corners)
        doors = np.array([(door.x, door.y) for door in self.world.doors]).reshape(-1, 2)
        crowded = any(item.overlaps(other, 0.05) for other in self.world.items)
        return inside and not crowded and bool((item.gap_to(doors) > 1.0).all())

    def _add(self, item: Item) -> None:
        self.world.items.append(replace(item, name=unused_name(item.name, [other.name for other in self.world.items])))

    def _free_pose(self, clearance: float) -> Pose:
        plan = TrueFloor(self.world, with_people=True)
        spots = plan.points[plan.clearance >= clearance]
        if not len(spots):
            raise _NoRoom
        return Pose(*any_of(spots, self.dice), self.dice.uniform(-math.pi, math.pi))

    def _require_reachable(self) -> None:
        if not is_all_reachable(self.world):
            raise _NoRoom


def any_of(places: Array, dice: random.Random) -> tuple[float, float]:
    """One of them, to the centimetre."""
    x, y = places[dice.randrange(len(places))].round(2).tolist()
    return x, y


def is_all_reachable(world: World) -> bool:
    """Whether the robot can get into every room, and beside the person and each thing that a task may name."""
    stops = TrueFloor(world, with_people=True).stops(world.robot, PASSAGE, TURNING)
    for room in world.rooms:
        if not ((stops > (room.x[0], room.y[0])) & (stops < (room.x[1], room.y[1]))).all(axis=1).any():
            return False
    person = world.people[0].pose
    wanted = [(item.pose, item.gap_to(stops), BESIDE_A_THING) for item in world.items if item.name in NAMED]
    wanted.append((person, np.linalg.norm(stops - person[:2], axis=1), BESIDE_A_PERSON))
    for pose, gaps, (least, most) in wanted:
        room = next(room for room in world.rooms if room.contains(pose.x, pose.y))
        if not any(room.contains(x, y) for x, y in stops[(gaps > least) & (gaps < most)]):
            return False
    return True
