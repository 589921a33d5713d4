"""A Sweet Home 3D file as a world: its ground floor, with no loose things and nobody in it."""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.perception.words import FURNITURE
from bt_stretch.robot.kinematics import Array, Pose, turn_x, turn_y, turn_z
from bt_stretch.sim.catalogue import slab
from bt_stretch.sim.forms import form_of
from bt_stretch.sim.mesh import Y_UP, Finish, Mesh, Surface, boxes
from bt_stretch.sim.model_files import MOST_IN_A_WORLD, PLAIN, read_model, texture_of, typical_colour
from bt_stretch.sim.polygons import area, rectangle
from bt_stretch.sim.sources import Archive, open_picture
from bt_stretch.sim.sweet_home_building import build, is_indoors, opening_of, outline_of
from bt_stretch.sim.sweet_home_xml import Element, read_xml, rotation_of
from bt_stretch.sim.world import FARTHEST, UNNAMED, Form, Item, Room, World, unused_name

MOST = {"walls": 1000, "rooms": 100, "corners of rooms": 2000, "pieces of furniture": 1000, "doors and windows": 200}
SMALLEST_ROOM = 0.05  # square metres
PIECES = ("pieceOfFurniture", "light", "shelfUnit")
# A piece's kind is that of the last of these words in its catalogue id, or else in its name.
KIND_OF_WORD = {
    **{kind: kind for kind in FURNITURE if kind != "television"},
    **dict.fromkeys(("armchair", "stool"), "chair"),
    **dict.fromkeys(("bookcase", "shelves"), "shelf"),
    **dict.fromkeys(("chest", "dresser", "cupboard"), "cabinet"),
    **dict.fromkeys(("washbasin", "lavatory", "vanity"), "sink"),
    **dict.fromkeys(("cooker", "stove"), "oven"),
    **dict.fromkeys(("lamp", "uplight", "spotlight", "light"), "lamp"),
    **dict.fromkeys(("staircase", "stairs"), "stairs"),
    **dict.fromkeys(("rug", "carpet"), "rug"),
    **{"couch": "sofa", "desk": "table", "island": "counter", "refrigerator": "fridge", "toilets": "toilet"},
    **{"tv": "television", "plant": "plant", "flowers": "plant", "washer": "washing machine"},
    **{kind: kind for kind in ("bath", "shower", "dishwasher", "piano", "radiator", "basket")},
}
KIND_OF_PHRASE = {
    "kitchen cabinet": "counter",
    "lower cabinet": "counter",
    "with cabinet": "sink",
    "sink cabinet": "sink",
}


def read_sweet_home(path: Path) -> World:
    with closing(Archive(path)) as archive:
        try:
            return _Reader(archive).world()
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None


def kind_of(*names: str) -> str:
    for name in names:
        words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name.rpartition("#")[2])]
        kinds = [KIND_OF_WORD[word] for word in words if word in KIND_OF_WORD]
        kinds += [kind for phrase, kind in KIND_OF_PHRASE.items() if phrase in " ".join(words)]
        if kinds:
            return kinds[-1]
    return UNNAMED


class _Reader:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._home = archive, read_xml(archive)
        self._notes: list[str] = []
        self._models: dict[str, Mesh | None] = {}
        self._forms: dict[tuple[object, ...], Form] = {}
        self._pictures: dict[str, Finish | None] = {}
        self._triangles = 0
        self._levels = {level.text("id"): level for level in self._home.all("level")}
        elevations = [self._elevation(room) for room in self._home.all("room")]
        self._ground = min(elevations, key=lambda height: (abs(height), -height), default=0.0)

    def world(self) -> World:
        walls, pieces, cutters = self._here("wall"), self._here(*PIECES), self._here("doorOrWindow")
        rooms = [room for room in self._here("room") if not room.denies("floorVisible")]
        corners = [point for room in rooms for point in room.all("point")]
        for (what, most), found in zip(MOST.items(), (walls, rooms, corners, pieces, cutters), strict=True):
            if len(found) > most:
                raise BadInput(f"it has more than the limit of {most:,} {what} on its ground floor")
        rooms = [room for room in rooms if area(outline_of(room)) >= SMALLEST_ROOM]
        if not rooms:
            raise BadInput("it has no floor; in Sweet Home 3D, choose Create rooms and double-click inside the walls")
        outdoors = [room for room in rooms if not is_indoors(room, walls)]
        if outdoors and len(outdoors) < len(rooms):
            names = ", ".join(room.text("name") or "a room with no name" for room in outdoors)
            self._notes.append(f"what walls do not surround is taken to be outdoors; left out: {names}")
            rooms = [room for room in rooms if room not in outdoors]
        floors = [outline_of(room) for room in rooms]
        if np.abs(np.vstack(floors)).max() > FARTHEST:
            raise BadInput(f"its rooms must lie within {FARTHEST:g} m of the plan's origin")
        openings = [opening_of(piece, floors) for piece in cutters]
        stairs_down = self._stairs_from_below()
        holes = [rectangle(piece.pose, *piece.size[:2]) for piece in stairs_down]
        building = build(walls, rooms, openings, holes, self._home.metres("wallHeight", 2.5), self._finish)
        fittings = [*(opening.piece for opening in openings if not opening.is_open), *stairs_down]
        surfaces = (*building.mesh.surfaces, *(surface for piece in fittings for surface in self._in_place(piece)))
        doors = [opening.door for opening in openings if opening.is_open]
        world = World(_rooms(rooms, floors), doors, Pose(), building=replace(building, mesh=Mesh(surfaces)))
        for piece in pieces:
            world.items.append(self._item(piece, [item.name for item in world.items]))
        others = [level.text("name") for level in self._levels.values() if level.metres("elevation") != self._ground]
        if others:
            self._notes.append(f"only the ground floor is simulated; left out: {', '.join(others)}")
        world.notes = list(dict.fromkeys(self._notes))
        return world

    def _elevation(self, element: Element) -> float:
        level = self._levels.get(element.level)
        return level.metres("elevation") if level else 0.0

    def _bottom(self, piece: Element) -> float:
        return self._elevation(piece) - self._ground + piece.metres("elevation", 0.0)

    def _shown(self, *tags: str) -> list[Element]:
        hidden = {key for key, level in self._levels.items() if level.denies("viewable")}
        return [each for each in self._home.all(*tags) if each.level not in hidden and not each.denies("visible")]

    def _here(self, *tags: str) -> list[Element]:
        return [each for each in self._shown(*tags) if self._elevation(each) == self._ground]

    def _stairs_from_below(self) -> list[Element]:
        """They make holes in the floor."""
        stairs = [piece for piece in self._shown(*PIECES) if piece.text("staircaseCutOutShape")]
        below = [piece for piece in stairs if self._elevation(piece) < self._ground]
        return [piece for piece in below if self._bottom(piece) + piece.size[2] > -0.3][: MOST["rooms"]]

    def _item(self, piece: Element, taken: Iterable[str]) -> Item:
        mesh = self._mesh(piece)
        alike = (
            *map(piece.text, ("model", "modelRotation", "modelMirrored", "pitch", "roll")),
            *np.round(piece.size, 3),
        )
        if alike not in self._forms:
            self._forms[alike] = form_of(mesh)
        form = replace(self._forms[alike], mesh=mesh)
        kind = kind_of(piece.text("catalogId"), piece.text("name"))
        name = unused_name(_plain(piece.text("name")) or kind, taken)
        return Item(name, kind, mesh.colour, piece.pose, mesh.size, self._bottom(piece), form=form)

    def _in_place(self, piece: Element) -> tuple[Surface, ...]:
        pose = piece.pose
        return self._mesh(piece).moved(turn_z(pose.heading), (pose.x, pose.y, self._bottom(piece))).surfaces

    def _mesh(self, piece: Element) -> Mesh:
        """In the piece's own frame."""
        model = self._model(piece) or Mesh((boxes([slab(0, 0, 0, 1, 1, 1)], Finish(PLAIN)),))
        self._triangles += len(model)
        if self._triangles > MOST_IN_A_WORLD:
            raise BadInput(f"its furniture has more than the limit of {MOST_IN_A_WORLD:,} triangles")
        mirror = np.diag([1, -1 if piece.text("modelMirrored") == "true" else 1, 1])
        mesh = model.moved(mirror @ Y_UP @ rotation_of(piece.text("modelRotation"))).standing(piece.size)
        pitch, roll = piece.number("pitch", 0.0), piece.number("roll", 0.0)
        if pitch or roll:
            mesh = mesh.moved(turn_x(-roll) @ turn_y(-pitch)).standing()
        own = {material.text("name"): self._own_finish(material) for material in piece.all("material")}
        whole = self._own_finish(piece)
        finishes = [whole or own.get(surface.name) for surface in mesh.surfaces]
        return Mesh(
            tuple(each.finished(new) if new else each for each, new in zip(mesh.surfaces, finishes, strict=True))
        )

    def _model(self, piece: Element) -> Mesh | None:
        entry = piece.text("model")
        if entry not in self._models:
            try:
                self._models[entry] = read_model(self._archive, entry, self._notes.append)
            except BadInput as error:
                self._notes.append(f"a box stands in for '{piece.text('name')}': {error}")
                self._models[entry] = None
        return self._models[entry]

    def _own_finish(self, element: Element) -> Finish | None:
        colour = element.colour("color")
        textures = (self._tiles(each) for each in element.all("texture") if each.xml.getparent() is element.xml)
        return Finish(colour) if colour else next(textures, None)

    def _finish(self, element: Element, side: str, default: Finish) -> Finish:
        colour = element.colour(f"{side}Color")
        textures = (self._tiles(each) for each in element.all("texture") if each.text("attribute") == f"{side}Texture")
        return next(textures, None) or (Finish(colour) if colour else default)

    def _tiles(self, texture: Element) -> Finish | None:
        entry = texture.text("image")
        if entry not in self._pictures:
            try:
                pixels = texture_of(open_picture(self._archive.read(entry), entry))
                self._pictures[entry] = Finish(typical_colour(pixels), pixels)
            except BadInput as error:
                self._notes.append(f"the texture '{texture.text('name')}' is left out: {error}")
                self._pictures[entry] = None
        picture = self._pictures[entry]
        tile = (max(texture.metres("width", 1.0), 0.01), max(texture.metres("height", 1.0), 0.01))
        return picture and replace(picture, tile=tile)


def _rooms(elements: list[Element], outlines: list[Array]) -> list[Room]:
    """The smallest first, so that a room which is drawn inside another is found."""
    rooms: list[Room] = []
    for element, outline in sorted(zip(elements, outlines, strict=True), key=lambda pair: area(pair[1])):
        name = unused_name(_plain(element.text("name")) or "room", [room.name for room in rooms])
        rooms.append(Room.around(name, outline.round(3)))
    return rooms


def _plain(name: str) -> str:
    return " ".join(name.lower().replace("#", " ").split())[:60]
