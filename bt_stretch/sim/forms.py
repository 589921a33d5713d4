"""From a mesh, or from a size alone, to how a thing looks and collides."""

import math

from bt_stretch.perception.words import FIXED
from bt_stretch.sim.catalogue import KINDS, Vector, slab
from bt_stretch.sim.mesh import Mesh
from bt_stretch.sim.solids import boxes_for, solids_to_hold, surface_of
from bt_stretch.sim.world import RUG_HEIGHT, Form

LARGEST_LOOSE = 0.35  # metres; a larger thing of an unknown kind is furniture
DENSITY = 300.0  # kilograms in a cubic metre of its bounding box
LIGHTEST, HEAVIEST = 0.03, 1.0


def mass_of(kind: str, size: Vector) -> float | None:
    if kind in KINDS:
        return KINDS[kind].mass
    if kind in FIXED or max(size) > LARGEST_LOOSE:
        return None
    return min(max(DENSITY * math.prod(size), LIGHTEST), HEAVIEST)


def form_of(mesh: Mesh, mass: float | None = None) -> Form:
    """The mesh stands on its origin. With a mass it is loose."""
    if mass is not None:
        return Form(solids_to_hold(mesh), mass, mesh=mesh)
    if mesh.size[2] <= RUG_HEIGHT:
        depth, width, height = (max(side, 0.001) for side in mesh.size)  # the physics needs some thickness
        return Form((slab(0, 0, 0, depth, width, height),), None, height, mesh)
    parts = boxes_for(mesh)
    return Form(parts, None, surface_of(parts, mesh.size), mesh)


def block_form(size: Vector, mass: float | None) -> Form:
    return Form((slab(0, 0, 0, *size),), mass, size[2] if mass is None else None)
