"""Textured models in place of a world's primitives."""

import math
import random
from dataclasses import replace

import numpy as np

from bt_stretch.errors import BadInput
from bt_stretch.perception.colours import RGB
from bt_stretch.robot.kinematics import Pose, turn_z
from bt_stretch.sim.catalogue import Part, ball, rod, slab
from bt_stretch.sim.forms import form_of
from bt_stretch.sim.library import Model
from bt_stretch.sim.mesh import Finish, Mesh
from bt_stretch.sim.solids import LEVEL, boxes_for
from bt_stretch.sim.world import Form, Item, Resident, World

PAINTED = ("cup",)  # kinds that are told apart by their colour, and so must keep it
OWN_HEIGHT = ("bed", "sink")  # a headboard or a tap rises above the height of the kind
LOOSE_SLACK = 1.2
SEAM = 0.01  # metres between the boxes of one top
PERSON_BOXES = 8


def furnished(world: World, models: list[Model], seed: int) -> World:
    """Each thing keeps its place, as nearly as it can. What has a form of its own already is left as it is."""
    furnisher = _Furnisher(models, random.Random(f"furnish {seed}"))
    items = {item.name: item if item.form else furnisher.dress(item) for item in world.items}
    was = {item.name: item for item in world.items}
    for name, item in items.items():
        if item.on and items[item.on] is not was[item.on]:
            items[name] = _set_down(item, items[item.on])
    people = [furnisher.clothe(person) for person in world.people]
    return replace(world, items=list(items.values()), people=people, notes=[*world.notes, *furnisher.notes])


class _Furnisher:
    def __init__(self, models: list[Model], dice: random.Random) -> None:
        self._models, self._dice = models, dice
        self.notes: list[str] = []

    def dress(self, item: Item) -> Item:
        mesh = self._draw(item.kind)
        if mesh is None:
            surface = None if item.surface is None else item.surface - item.bottom
            detail = _DETAIL[item.kind](*item.size) if item.kind in _DETAIL else []
            return replace(item, form=Form(tuple(item.parts), item.mass, surface, detail=tuple(detail)))
        mesh = _in_hand(mesh, item) if item.movable else _in_place(mesh, item)
        if item.kind in PAINTED and mesh.colour != item.colour:
            mesh = mesh.finished(Finish(RGB[item.colour]))
        return replace(item, colour=mesh.colour, size=mesh.size, form=form_of(mesh, item.mass))

    def clothe(self, person: Resident) -> Resident:
        mesh = self._draw("person")
        if mesh is None:
            return person
        return replace(person, colour=mesh.colour, form=Form(boxes_for(mesh, PERSON_BOXES), mesh=mesh))

    def _draw(self, kind: str) -> Mesh | None:
        choices = [model for model in self._models if model.kind == kind]
        if not choices:
            return None
        model = self._dice.choice(choices)
        try:
            return model.load(self.notes.append)
        except BadInput as error:
            self.notes.append(f"primitives stand in for a {kind}: {model.place}: {error}")
            return None


def _set_down(item: Item, support: Item) -> Item:
    """On a model's own top, and nearer to its middle if that top is round or has a piece cut out."""
    surface = support.surface or item.bottom
    top = [part for part in support.parts if abs(support.bottom + part.at[2] + part.half[2] - surface) < LEVEL]
    at, half = (np.reshape([getattr(part, key)[:2] for part in top], (-1, 1, 2)) for key in ("at", "half"))
    for x, y in np.linspace(item.pose[:2], support.pose[:2], 20).tolist():
        moved = replace(item, pose=Pose(x, y, item.pose.heading), bottom=surface)
        if (np.abs(support.pose.to_base(moved.corners) - at) <= half + SEAM).all(axis=2).any(axis=0).all():
            break
    return moved


def _in_place(mesh: Mesh, item: Item) -> Mesh:
    depth, width, height = item.size
    return mesh.standing((depth, width, mesh.size[2] if item.kind in OWN_HEIGHT else height))


def _in_hand(mesh: Mesh, item: Item) -> Mesh:
    """In its own proportions, and no longer than the space that was kept for it. It is held across its width."""
    if mesh.size[1] > mesh.size[0]:
        mesh = mesh.moved(turn_z(math.pi / 2))
    return mesh.moved(np.eye(3) * min(1.0, LOOSE_SLACK * max(item.size) / max(mesh.size)))


def _chicken(d: float, w: float, h: float) -> list[Part]:
    head = min(w * 0.7, h * 0.35)
    eyes = [ball(d * 0.15 + head * 0.3, side * head * 0.33, h - head * 0.38, head * 0.2, "black") for side in (-1, 1)]
    comb = [ball(d * 0.15 + step * head * 0.22, 0, h, head * 0.3, "red") for step in (-1, 0, 1)]
    wings = [slab(-d * 0.05, side * w / 2, h * 0.25, d * 0.5, 0.002, h * 0.3, "orange") for side in (-1, 1)]
    feet = [slab(d * 0.45, side * w * 0.25, 0, d * 0.15, w * 0.25, h * 0.05, "orange") for side in (-1, 1)]
    return [*eyes, *comb, *wings, *feet, slab(-d * 0.38, 0, h * 0.6, d * 0.14, w * 0.5, h * 0.25)]


def _sanitizer(d: float, w: float, h: float) -> list[Part]:
    label = rod(0, 0, h * 0.25, min(d, w) + 0.001, h * 0.2, "white")
    return [label, slab(d * 0.2, 0, h * 0.94, d * 0.7, w * 0.2, h * 0.06, "white")]


def _apple(d: float, w: float, h: float) -> list[Part]:
    return [
        rod(0, 0, h * 0.95, 0.004, h * 0.2, "brown"),
        slab(d * 0.14, 0, h * 1.04, d * 0.25, w * 0.14, 0.002, "green"),
    ]


def _block(d: float, w: float, h: float) -> list[Part]:
    return [
        slab(0, 0, h * 0.35, d + 0.001, w * 0.3, h * 0.3, "white"),
        slab(0, 0, h * 0.35, d * 0.3, w + 0.001, h * 0.3, "white"),
    ]


def _shoe(d: float, w: float, h: float) -> list[Part]:
    laces = [slab(d * ahead, 0, h, d * 0.03, w * 0.6, 0.002, "white") for ahead in (0.05, 0.15, 0.25)]
    return [slab(0, 0, 0, d + 0.002, w + 0.002, h * 0.2, "white"), rod(-d * 0.28, 0, h, w * 0.8, 0.002, "grey"), *laces]


_DETAIL = {"shoe": _shoe, "toy chicken": _chicken, "hand sanitizer": _sanitizer, "apple": _apple, "block": _block}
