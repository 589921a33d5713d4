"""Corners, models and postures in world files, and the furnished homes."""

import json
import math

import numpy as np
import pytest
from home_files import obj_of
from PIL import Image

import bt_stretch
from bt_stretch import BadInput, Unavailable
from bt_stretch.robot.kinematics import Pose, transform, turn_x
from bt_stretch.sim.library import installed_models
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.simulation import Simulation, load_world
from bt_stretch.sim.true_floor import TrueFloor

trimesh = pytest.importorskip("trimesh")
ROOM = "rooms: [{name: hall, x: [0, 4], y: [0, 4]}]\nrobot: {at: [1, 1]}\n"
SLANTED = """
rooms:
  - {name: hall, corners: [[0, 0], [4, 0], [0, 4]]}
  - {name: den, corners: [[4, 0], [4, 4], [0, 4]]}
doors: [{at: [2, 2], width: 0.9}]
robot: {at: [1, 1]}
"""


@pytest.fixture
def world(write):
    return lambda text, **keywords: load_world(write(text, "world.yaml"), 0, **keywords)


def can(folder, name="can.glb"):
    """Upright if y is up, and green by its texture."""
    mesh = trimesh.creation.cylinder(0.035, 0.12, transform=transform((5, 5, 5), turn_x(math.pi / 2)))
    picture = Image.new("RGB", (4, 4), (40, 160, 60))
    mesh.visual = trimesh.visual.TextureVisuals(np.full((len(mesh.vertices), 2), 0.5), image=picture)
    mesh.export(folder / name)


def test_a_slanted_wall_has_its_door(world):
    home = world(SLANTED)
    plan, scan = TrueFloor(home), Physics(home).scene().scan(Pose(0.5, 2))
    assert [home.room_at(1, 1), home.room_at(3, 3)] == ["hall", "den"]
    assert [plan.reachable(home.robot, radius)[plan.cell(3, 3)] for radius in (0.35, 0.5)] == [True, False]
    assert np.abs(scan.sum(axis=1) - 1.5).min() == pytest.approx(0, abs=0.08)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[4, 0], [4, 4], [0, 4]", "[4, 0], [0, 4], [4, 4], [3, 0]", "walls of 'den' cross"),
        ("[4, 0], [4, 4], [0, 4]", "[3, 0], [4, 4], [0, 4]", "'den' overlaps 'hall'"),
        ("[4, 0], [4, 4], [0, 4]", "[4, 0], [4, 4]", "3 to 50 places"),
        ("name: den,", "name: den, x: [0, 1],", "'x' and 'y', or else 'corners'"),
        ("at: [2, 2]", "at: [2.4, 2.4]", "two rooms share"),
        ("at: [1, 1]", "at: [3, 0.95]", "overlaps 'a wall'"),
    ],
)
def test_a_mistake_with_corners_is_named(world, old, new, cause):
    with pytest.raises(BadInput, match=cause):
        world(SLANTED.replace(old, new))


@pytest.mark.parametrize("name", ["can.glb", "can.obj"])
def test_a_model_keeps_its_size_and_texture(world, tmp_path, name):
    can(tmp_path, name)
    home = world(
        f"{ROOM}things: [{{kind: can, model: {name}, at: [2, 2]}}, {{kind: x, model: {name}, up: z, at: [3, 3]}}]"
    )
    upright, lying = home.items
    assert (*upright.size, *lying.size) == pytest.approx((0.07, 0.07, 0.12, 0.07, 0.12, 0.07), abs=1e-5)
    assert (upright.movable, upright.colour, [part.shape for part in upright.parts]) == (True, "green", ["cylinder"])
    physics = Simulation(home, 0, "none", None).physics
    frame = physics.scene().render(transform((2, 2, 1), turn_x(math.pi)), 5, 5, 500.0)
    assert frame.segments.labels[frame.segments.index[2, 2]] == "can"
    assert (frame.depth[2, 2], frame.rgb[2, 2].argmax()) == (pytest.approx(0.88, abs=0.002), 1)


def test_a_thing_of_a_new_kind_is_picked_from_a_modelled_table_and_both_are_recorded(write, tmp_path):
    (tmp_path / "models").mkdir()
    can(tmp_path / "models", "can.obj")
    write(obj_of("table"), "models/table.obj")
    things = "[{kind: table, model: models/table.obj, at: [2.5, 1]}, {kind: can, model: models/can.obj, on: table}]"
    path = write(f"{ROOM}things: {things}", "world.yaml")
    report = bt_stretch.run("pickup", params={"object": "green can"}, world=path, record=tmp_path / "run")
    assert (report.status, report.sim.holding) == ("success", "can")
    [copy] = (tmp_path / "run").rglob("*world.yaml")
    assert [item.colour for item in load_world(copy, 0).items] == ["brown", "green"]


def glb(header):
    text = json.dumps(header).encode()
    return b"glTF\2\0\0\0" + (len(text) + 20).to_bytes(4, "little") + len(text).to_bytes(4, "little") + b"JSON" + text


@pytest.mark.parametrize(
    ("keys", "content", "cause"),
    [
        ("", b"", "needs a 'model' or a 'size'"),
        ("model: none.obj", b"", "no file 'none.obj'"),
        ("model: ../m", b"", "leaves the folder"),
        ("model: m", b"", "'m' is damaged"),
        ("model: m", b"v 0 0 0\nv 90 0 0\nv 0 90 0\nf 1 2 3", "cannot be in metres"),
        ("model: m", glb({"accessors": [{"count": 10**10}]}), "limit of 500,000 triangles"),
        ("model: m", glb({"nodes": [{"children": [0]}], "scenes": [{"nodes": [0]}]}), "'m' is damaged"),
        ("model: m", glb({"extensionsRequired": ["KHR_draco_mesh_compression"]}), "without compression"),
    ],
    ids=range(8),
)
def test_a_bad_model_is_refused_with_its_line(world, write, keys, content, cause):
    write(content, "m")
    with pytest.raises(BadInput, match=f"world.yaml:3: .*{cause}"):
        world(f"{ROOM}things: [{{kind: teapot, at: [2, 2], {keys}}}]")


def test_a_model_may_be_among_the_assets_but_not_behind_a_link(world, tmp_path, tmp_path_factory):
    elsewhere, text = tmp_path_factory.mktemp("assets"), f"{ROOM}things: [{{kind: can, model: can.glb, at: [2, 2]}}]"
    can(elsewhere)
    assert world(text, assets=elsewhere).items[0].mesh
    (tmp_path / "can.glb").symlink_to(elsewhere / "can.glb")
    with pytest.raises(BadInput, match="leaves the folder"):
        world(text)


@pytest.mark.parametrize(
    ("posture", "furniture", "top"),
    [
        ("seated", "", 1.31),
        ("seated", "{kind: sofa, at: [3, 2.5], facing: 180}", 1.28),
        ("lying", "{kind: bed, at: [2.9, 2.5]}", 0.72),
    ],
)
@pytest.mark.slow
def test_people_sit_and_lie_on_what_is_there_and_take_a_cup(write, posture, furniture, top):
    things = f"things: [{{kind: cup, name: red cup, at: [0.5, 3]}}, {furniture}]\n"
    path = write(f"{ROOM}{things}people: [{{at: [2.9, 2.5], facing: 180, posture: {posture}}}]", "world.yaml")
    [person] = load_world(path, 0).people
    assert max(part.at[2] + part.half[2] for part in person.parts) == pytest.approx(top)
    if posture == "seated":
        report = bt_stretch.run("handover", world=path)
        assert (report.status, report.sim.expected, report.sim.collisions) == ("success", True, 0)


def test_without_models_furnished_says_how_to_get_them_and_assets_adds_some(monkeypatch, tmp_path, write):
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path))
    with pytest.raises(Unavailable, match="apt install sweethome3d-furniture"):
        load_world("furnished", 0)
    can(tmp_path)
    write('[{"file": "can.glb", "kind": "cup"}]', "index.json")
    monkeypatch.setenv("BT_STRETCH_ASSETS", str(tmp_path))
    items = {item.name: item for item in load_world("furnished", 0).items}
    assert (items["red cup"].mesh.colour, items["toy chicken"].mesh) == ("red", None)
    assert items["toy chicken"].form.detail


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_furnished_home_is_the_random_one_and_its_things_stay_put(seed):
    if not installed_models(None):
        pytest.skip("sweethome3d-furniture is not installed")
    home, plain = load_world("furnished", seed), load_world("random", seed)
    assert [(item.name, item.on or item.pose) for item in home.items] == [
        (item.name, item.on or item.pose) for item in plain.items
    ]
    assert all(item.mesh for item in home.items if not item.movable)
    assert (home.people[0].form is not None, home.notes) == (True, [])
    simulation = Simulation(home, seed, "attentive", None)
    for _ in range(20):
        simulation.advance(0.1)
    for body, item in simulation.physics.items.items():
        assert simulation.physics.data.xpos[body] == pytest.approx((*item.pose[:2], item.bottom), abs=0.01)
