import contextlib
import json
import math
import re
import resource
import zipfile

import numpy as np
import pytest
from home_files import FLAT, door, obj_of, piece, room, save, wall
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bt_stretch
from bt_stretch import BadInput
from bt_stretch.robot.kinematics import Pose
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.simulation import Simulation, load_world
from bt_stretch.sim.sweet_home import read_sweet_home
from bt_stretch.sim.true_floor import TrueFloor

pytest.importorskip("trimesh")
MEMORY_CAP = 2 * 2**30  # of address space
LEVELS = "<level id='a' name='Ground' elevation='0'/><level id='b' name='Cellar' elevation='-262'/>"


@pytest.fixture
def home(tmp_path):
    return lambda *arguments, **keywords: save(tmp_path / "home.sh3d", *arguments, **keywords)


def range_ahead(world, pose):
    scan = Physics(world).scene().scan(pose)
    return scan[(np.abs(scan[:, 1]) < 1e-6) & (scan[:, 0] > 0), 0].item()


def test_rooms_furniture_and_doors_are_where_the_plan_has_them(home):
    world = read_sweet_home(home())
    assert [world.room_at(*at) for at in ((1, -1), (5, -1), (0.2, -3.8), (1, 1))] == [
        "kitchen",
        "bedroom 1",
        None,
        None,
    ]
    [table] = world.items
    assert (table.name, table.kind, table.colour) == ("esstisch", "table", "brown")
    assert (*table.pose, *table.size, table.surface) == pytest.approx((1.5, -0.5, -math.pi / 2, 0.75, 1.2, 0.74, 0.74))
    assert [(each.x, each.y, each.width) for each in world.doors] == [pytest.approx((3.5, -2, 0.8))]
    assert range_ahead(world, Pose(2, -2)) > 4.9  # through the inner door, as far as the outer one
    assert range_ahead(world, Pose(2, -1)) == pytest.approx(1.45, abs=1e-3)
    assert range_ahead(world, Pose(1.5, -2.5, -0.75 * math.pi)) == pytest.approx(math.sqrt(2) - 0.05, abs=1e-3)


@given(st.floats(0, 6.28), st.floats(-300, 300), st.floats(-300, 300))
def test_a_door_opens_a_wall_at_any_angle(tmp_path_factory, angle, x, y):
    page = Pose(x, y, angle)  # anticlockwise in the page's own axes is clockwise to the eye
    ends, floor = page.to_world(np.array([(-300, 0), (300, 0)])), [(-300, -200), (300, -200), (300, 200), (-300, 200)]
    body = wall(*ends) + room("Hall", page.to_world(np.array(floor))) + door(x, y, f"angle='{angle}'")
    world = read_sweet_home(save(tmp_path_factory.mktemp("home") / "home.sh3d", body))
    plan = TrueFloor(world)
    near, far, beside = page.to_world(np.array([(0, -100), (0, 100), (150, 0)])) * (0.01, -0.01)
    assert plan.reachable(Pose(*near), 0.3)[plan.cell(*far)]
    assert not plan.reachable(Pose(*near), 0.45)[plan.cell(*far)]
    assert plan.clearance[plan.cell(*beside)] == 0


def test_a_garden_is_left_out_and_the_door_to_it_stays_shut(home):
    world = read_sweet_home(home(FLAT + room("Garden", [(-500, -500), (1500, -500), (1500, 900), (-500, 900)])))
    assert ([each.name for each in world.rooms], len(world.doors)) == (["kitchen", "bedroom 1"], 1)
    assert "left out: Garden" in world.notes[0]


def test_a_round_wall_bulges_to_the_left_of_a_clockwise_arc(home):
    world = read_sweet_home(home(FLAT + wall((450, 200), (650, 200), "arcExtent='3.14159'")))
    assert range_ahead(world, Pose(5.5, -2, math.pi / 2)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("more", "back"),
    [("", (0, 1)), ("angle='1.5707964'", (1, 0)), ("modelRotation='0 0 -1 0 1 0 1 0 0'", (1, 0)),
     ("modelRotation='0 0 -1 0 1 0 1 0 0' modelMirrored='true'", (-1, 0))],
)  # fmt: skip
def test_a_model_is_turned_and_mirrored(home, more, back):
    body = FLAT + piece("Chair", 500, 200, (50, 50, 90), more, model="2")
    chair = read_sweet_home(home(body, {"2": obj_of("chair")})).items[-1]
    points = chair.mesh.corners.reshape(-1, 3)
    top = chair.pose.to_world(points[points[:, 2] > 0.8, :2])
    assert (top.min(axis=0) + top.max(axis=0)) / 2 - (5, -2) == pytest.approx(np.multiply(back, 0.22), abs=0.03)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_seed_stocks_the_home_with_things_that_stay_where_they_are_put(home, seed):
    path = home(FLAT + piece("Rug", 500, 200, (200, 200, 0)))
    world = load_world(path, seed)
    assert {"red cup", "toy chicken", "hand sanitizer", "basket"} <= {item.name for item in world.items}
    assert next(item.on for item in world.items if item.name == "red cup") == "esstisch"
    assert world.robot == load_world(path, seed).robot != load_world(path, seed + 1).robot
    simulation = Simulation(world, seed, "attentive", None)
    for _ in range(20):
        simulation.advance(0.1)
    physics = simulation.physics
    for body, item in physics.items.items():
        assert physics.data.xpos[body] == pytest.approx((*item.pose[:2], item.bottom), abs=0.005)
    assert not {other for mine, other in physics.touched if mine in physics.robot_bodies} - physics.robot_bodies


@pytest.mark.slow
def test_a_handover_in_a_home_with_a_cellar_says_what_it_left_out(home, cli):
    path = home(LEVELS + FLAT + room("Store", [(0, 0), (900, 0), (0, 900)], "level='b'"))
    result = cli("run", "handover", "--world", path, "--json")
    assert json.loads(result.stdout)["sim"]["expected"]
    assert "left out: Cellar" in result.stderr


@pytest.mark.slow
def test_the_robot_keeps_off_stairs_that_go_down(home):
    # The top step is one riser below the floor. One that is level with it is floor, as far as depth can tell.
    stairs = piece("Stairs", 480, 200, (200, 100, 244), "level='b' staircaseCutOutShape='M0,0 v1 h1 v-1 z'", model="2")
    with bt_stretch.connect(world=home(LEVELS + FLAT + stairs, {"2": obj_of("chair")}), person="none") as stretch:
        report = stretch.run("explore")
        floor = stretch.ctx.memory.occupancy.obstacles[:, :2]
    assert (report.status, report.sim.collisions) == ("success", 0)
    assert (np.abs(floor - (4.8, -2)) < (0.4, 0.9)).all(axis=1).any()


@pytest.mark.parametrize(
    ("model", "entries", "cause"),
    [
        ("9", {}, "a box stands in for 'Chair': there is no '9'"),
        ("2", {"2": b"\x00\xff" * 99}, "a box stands in for 'Chair': '2' is damaged"),
        ("2", {"2": "v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n"}, "'2' is damaged"),
        ("2", {"2": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n"}, "'2' is damaged"),
        ("../chair.obj", {}, "leaves the archive"),
        ("2/a.obj", {"2/a.obj": obj_of("chair", "mtllib ../../a.mtl")}, "plain colours: .* leaves the archive"),
        (
            "2/a.obj",
            {"2/a.obj": obj_of("chair", "mtllib m"), "2/m": "newmtl flbrown\nmap_Kd t", "2/t": "?"},
            "'t' is damaged",
        ),
    ],
    ids=range(7),
)
def test_a_bad_model_is_a_warning(home, model, entries, cause):
    world = read_sweet_home(home(FLAT + piece("Chair", 500, 200, (50, 50, 90), model=model), entries))
    assert re.search(cause, "\n".join(world.notes))
    assert world.items[-1].size == pytest.approx((0.5, 0.5, 0.9))


def bomb(path, entry, megabytes):
    save(path, entries={entry: None})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open(entry, "w") as file:
        for _ in range(megabytes):
            file.write(bytes(2**20))


LAUGHS = "".join(f"<!ENTITY e{level + 1} '{f'&e{level};' * 10}'>" for level in range(10))
REFUSED = {
    "limit of 500 MB": lambda path: bomb(path, "1", 480),
    "limit of 30 MB": lambda path: bomb(path, "Home.xml", 40),
    "entit": lambda path: save(path, FLAT + room("&e10;", []), prologue=f"<!DOCTYPE home [<!ENTITY e0 'ha'>{LAUGHS}]>"),
    "DOCTYPE": lambda path: save(path, FLAT + "&e;", prologue="<!DOCTYPE home [<!ENTITY e SYSTEM 'note.txt'>]>"),
    "before Sweet Home 3D 5.3": lambda path: save(path, entries={"Home.xml": None}),
    "it has no floor": lambda path: save(path, wall((0, 0), (400, 0))),
    "no free floor": lambda path: save(path, room("Cupboard", [(0, 0), (60, 0), (60, 60), (0, 60)])),
    "no zip archive": lambda path: path.write_bytes(save(path).read_bytes()[:-40]),
    "within 50 m": lambda path: save(path, room("Field", [(0, 0), (90000, 0), (0, 90000)])),
    "limit of 1,000 walls": lambda path: save(path, FLAT + wall((0, 0), (1, 1)) * 1000),
}


@pytest.mark.parametrize("cause", REFUSED)
@pytest.mark.slow
def test_a_bad_home_is_refused_under_a_cap_on_memory(tmp_path, cli, cause):
    REFUSED[cause](tmp_path / "home.sh3d")
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))}
    result = cli("sim", "show", "--world", "home.sh3d", **capped)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert re.search(f"home.sh3d: .*{cause}", result.stderr)


@given(st.data())
@pytest.mark.slow
def test_any_value_in_any_attribute_gives_a_home_or_a_refusal(tmp_path_factory, data):
    body = FLAT + piece("Lamp", 500, 90, more="pitch='1' roll='1' elevation='5' color='FF0000FF' modelRotation=''")
    values = [match.span(1) for match in re.finditer("='([^']*)'", body)]
    start, end = data.draw(st.sampled_from(values))
    value = data.draw(st.sampled_from(["", "0", "-1", "1e-30", "99999", "-99999", "1e99", "NaN", "1,5", "é"]))
    path = save(tmp_path_factory.mktemp("home") / "home.sh3d", body[:start] + value + body[end:])
    with contextlib.suppress(BadInput):
        world = read_sweet_home(path)
        assert np.isfinite(Physics(world).scene().scan(Pose(2, -2))).all()
        if TrueFloor(world).clearance.max() < 0.5:  # a wall may be so thick that it fills the home
            with pytest.raises(BadInput, match="no free floor"):
                load_world(path, 0)


@given(st.floats(0, 0.999), st.binary(min_size=1, max_size=4))
def test_damage_anywhere_gives_a_home_or_a_refusal(tmp_path_factory, where, damage):
    path = save(tmp_path_factory.mktemp("home") / "home.sh3d")
    content = bytearray(path.read_bytes())
    start = int(where * len(content))
    content[start : start + len(damage)] = damage
    path.write_bytes(content)
    with contextlib.suppress(BadInput):
        assert len(read_sweet_home(path).rooms) == 2


@pytest.mark.slow
def test_sim_show_draws_it_from_above_and_as_the_head_sees_it(home, cli, tmp_path):
    for name, flags in (("above.png", []), ("view.png", ["--view"])):
        assert cli("sim", "show", "--world", home(), "-o", name, *flags).returncode == 0
    assert (Image.open(tmp_path / "above.png").width, Image.open(tmp_path / "view.png").size) == (1100, (480, 640))


@pytest.mark.slow
def test_published_homes_load_as_they_are(data):
    paths = [*sorted(data.glob("homes/*.sh3d")), data / "ros-map/house.yaml"]
    assert len(paths) == 6
    for path in paths:
        world = load_world(path, 0)
        assert world.people
        assert {"red cup", "toy chicken"} <= {item.name for item in world.items}
        assert not [note for note in world.notes if "stands in" in note]
