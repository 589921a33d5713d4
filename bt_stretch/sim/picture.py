"""A labelled picture of a simulated home, from above."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bt_stretch.robot.kinematics import Array, transform, turn_x
from bt_stretch.sim.mesh import Finish, Mesh, boxes
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.polygons import inside
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import HEADROOM, WALL_HEIGHT, Room, World

WIDTH = 1100
_SUPERSAMPLING = 2
_CUT_WALLS = 0.45
_CUT_FACE = Finish((120, 116, 110))
_MOST_LABELS = 30  # with more things than this, only the loose ones are named
_Box = tuple[float, float, float, float]


def cut_away(world: World) -> World:
    """With low walls, and without what hangs overhead."""
    if world.building is None:
        return world
    cut = [wall for wall in world.walls if abs(wall.at[2] - _CUT_WALLS) < wall.half[2]]
    caps = [replace(wall, at=(*wall.at[:2], _CUT_WALLS), half=(*wall.half[:2], 0.005)) for wall in cut]
    mesh = Mesh((*world.building.mesh.cut_down(_CUT_WALLS).surfaces, boxes(caps, _CUT_FACE)))
    building = replace(world.building, mesh=mesh)
    return replace(world, building=building, items=[item for item in world.items if item.bottom < HEADROOM])


def picture(physics: Physics) -> Image.Image:
    world, scene = physics.world, physics.scene()
    sizes, positions = scene.sizes.copy(), scene.positions.copy()
    walls = (sizes[:, 2] == WALL_HEIGHT / 2) & (scene.owners < 0)
    sizes[walls, 2] = positions[walls, 2] = _CUT_WALLS / 2
    low, high = world.bounds
    span = float(max(high - low)) + 1.0
    rotation = turn_x(np.pi + np.radians(32))
    camera = transform(np.array([*(low + high) / 2, 0.4]) - rotation[:, 2] * span * 4, rotation)
    rows = round(WIDTH * ((high - low)[1] * 0.85 + 1.8) / span)
    frame = replace(scene, sizes=sizes, positions=positions).render(
        camera, rows * _SUPERSAMPLING, WIDTH * _SUPERSAMPLING, WIDTH * _SUPERSAMPLING * 3.85
    )
    image = Image.fromarray(frame.rgb).reduce(_SUPERSAMPLING)
    draw, taken = ImageDraw.Draw(image), list[_Box]()

    def label(point: Array, text: str, colour: str, size: int = 13, pointer: bool = True) -> None:
        _, ys, xs, _ = frame.project(point[None])
        if not len(xs):
            return
        x, y, font = float(xs[0]) / _SUPERSAMPLING, float(ys[0]) / _SUPERSAMPLING, ImageFont.load_default(size)
        for rise in (18, 36, 54, -28, 72, -46) if pointer else (0,):
            half = draw.textlength(text, font) / 2 + 3
            middle = min(max(x, half), WIDTH - half)
            box = (middle - half, y - rise - 8, middle + half, y - rise + 8)
            if not any(box[0] < b[2] and b[0] < box[2] and box[1] < b[3] and b[1] < box[3] for b in taken):
                break
        taken.append(box)
        draw.line((x, y, x, y - rise), colour)
        if pointer:
            draw.rounded_rectangle(box, 4, "white")
        draw.text((middle, y - rise), text, colour, font, "mm", stroke_width=0 if pointer else 2, stroke_fill="white")

    plan = TrueFloor(world, with_people=True)
    for room in world.rooms:
        label(np.array([*_middle(room, plan), 0]), room.name.upper(), "#7a6a50", 17, pointer=False)
    label(np.array([*world.robot[:2], 1.45]), "robot", "#b00020", 15)
    for person in world.people:
        label(np.array([*person.pose[:2], 1.7]), person.name, "#b00020", 15)
    for body, item in sorted(physics.items.items(), key=lambda pair: not pair[1].movable):
        if item.movable or len(physics.items) <= _MOST_LABELS:
            label(physics.data.xpos[body] + np.array([0, 0, item.size[2]]), " ".join(item.name.split()), "#202020")
    return image


def _middle(room: Room, plan: TrueFloor) -> Array:
    """Where there is most room for its name."""
    room_for_it = np.where(inside(room.outline, plan.points), plan.clearance + 1, 0)
    middle: Array = plan.points.reshape(-1, 2)[room_for_it.argmax()]
    return middle
