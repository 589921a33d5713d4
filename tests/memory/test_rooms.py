import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bt_stretch import BadInput, Thing
from bt_stretch.memory.map_file import load_map, save_map
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.occupancy import Occupancy
from bt_stretch.memory.places import Mark, Places, Zone
from bt_stretch.memory.rooms import Rooms
from bt_stretch.memory.safe_file import claimed
from bt_stretch.robot.kinematics import Pose

ORIGIN, NO_NAMES = Pose(), Places()


def line(start, end):
    return np.linspace(start, end, 2 + int(math.dist(start, end) / 0.02))


def two_rooms(door=0.9, length=7.0, pose=ORIGIN, seen_to=math.inf):
    """4 m deep, with a wall at x = 3 that has a door in its middle."""
    corners = [(0, 0), (length, 0), (length, 4), (0, 4), (0, 0)]
    sides = [line(*pair) for pair in itertools.pairwise(corners)]
    walls = np.vstack([*sides, line((3, 0), (3, 2 - door / 2)), line((3, 2 + door / 2), (3, 4))])
    floor = np.mgrid[0.02:length:0.03, 0.02:4:0.03].reshape(2, -1).T
    occupancy = Occupancy()
    for cloud, points, height in ((occupancy.solid, walls, 1.4), (occupancy.floor, floor, 0.0)):
        points = pose.to_world(points[points[:, 0] < seen_to])
        cloud.add(np.column_stack([points, np.full(len(points), height)]))
    return occupancy


def thing(label, x, y=1.0):
    return Thing(hash((label, x, y)), label, "grey", x, y, 0.4, (0.6, 0.6, 0.8), 0.9)


def names(things, places=NO_NAMES, **home):
    rooms = Rooms(two_rooms(**home), things, places)
    return [(room.name, room.is_sure) for room in (rooms.at(1, 2), rooms.at(3.6, 2))]


@settings(max_examples=15)
@given(st.floats(0.7, 1.2), st.floats(-math.pi, math.pi))
def test_the_floor_is_split_in_the_doorway_at_any_angle(door, angle):
    pose = Pose(-2, 5, angle)
    rooms = Rooms(two_rooms(door, pose=pose), [], Places())
    near, far = (rooms.at(*pose.to_world(np.array([x, 2.0]))) for x in (2.6, 3.4))
    assert (len(rooms.all), near.area, far.area) == (2, pytest.approx(12, abs=1.2), pytest.approx(16, abs=1.2))


def test_a_wide_gap_is_no_doorway():
    assert len(Rooms(two_rooms(door=3.0), [], Places()).all) == 1


def test_rooms_are_named_by_what_is_in_them_and_an_empty_one_is_a_guess():
    kitchen = [thing("counter", 1), thing("sink", 2)]
    assert names([*kitchen, thing("couch", 5)]) == [("kitchen", True), ("living room", True)]
    assert sorted(name for name, _ in names([thing("bed", 1), thing("bed", 5)])) == ["bedroom", "bedroom 2"]
    assert [is_sure for _, is_sure in names(kitchen)] == [True, False]


def test_misnamed_halves_of_furniture_make_no_kitchen():
    halves = [replace(thing("counter", 1.1), confidence=0.6), replace(thing("sink", 2.1), confidence=0.6)]
    assert names([thing("cabinet", 1), thing("table", 2), *halves], seen_to=4.8)[0][1] is False


def test_a_room_that_is_seen_only_in_part_has_an_opening_and_is_not_named_by_what_it_lacks():
    things = [thing("counter", 1), thing("sink", 2), thing("table", 3.6), thing("chair", 4), thing("shelf", 4, 3)]
    whole, part = (Rooms(two_rooms(seen_to=x), things, Places()) for x in (math.inf, 4.8))
    assert (whole.opening_of(whole.at(4, 2)), whole.at(4, 2).name) == (None, "study")
    assert (part.opening_of(part.at(4, 2))[0], part.at(4, 2).is_sure) == (pytest.approx(4.8, abs=0.1), False)


def test_a_given_name_wins_and_lasts_as_the_map_grows():
    given_name = Places().with_room("Anna’s  Bedroom", Mark(3.8, 2))
    for seen_to in (4.8, math.inf):
        assert names([thing("sofa", 4)], given_name, seen_to=seen_to)[1] == ("anna's bedroom", True)
    assert Rooms(two_rooms(), [], given_name).called("the bedroom")[0].name == "anna's bedroom"


@pytest.mark.parametrize("name", ["", "42", "x" * 61, "a\x1b[31m", "rug"])
def test_a_name_must_be_readable_and_free(name):
    with pytest.raises(BadInput, match="name"):
        Places().with_zone("rug", Zone(0, 0, 1, 1)).with_spot(name, Mark(0, 0))


@pytest.fixture
def home(tmp_path):
    save_map(Memory(Pose(), two_rooms(pose=Pose(-4, -1))), tmp_path / "home.npz")
    return tmp_path / "home.npz"


@pytest.mark.slow
def test_the_map_commands_name_rename_forget_and_draw(cli, home, tmp_path):
    assert cli("map", "name", home, "Den", -3, 1, "--room").returncode == 0
    assert cli("map", "name", home, "reading chair", -2.5, -0.5, -90).returncode == 0
    other = json.loads(cli("map", "keep-out", home, "rug", 2, 1, 1, -0.5, "--json").stdout)["rooms"][1]["name"]
    assert cli("map", "rename", home, other, "workshop").returncode == 0
    shown = json.loads(cli("map", "show", home, "-o", "home.png", "--json").stdout)
    assert [(room["name"], round(room["area"])) for room in shown["rooms"]] == [("den", 12), ("workshop", 16)]
    assert shown["places"] == [{"name": "reading chair", "at": [-2.5, -0.5], "degrees": -90}]
    assert shown["keep_out"] == [{"name": "rug", "corners": [[1, -0.5], [2, 1]]}]
    assert min(Image.open(tmp_path / "home.png").size) > 500
    assert json.loads(cli("map", "forget", home, "rug", "--json").stdout)["keep_out"] == []


@pytest.mark.slow
def test_a_refused_edit_leaves_the_map_as_it_is(cli, home):
    before = home.read_bytes()
    for words, cause in [
        (("rename", home, "attic", "loft"), "nothing is called 'attic'"),
        (("keep-out", home, "line", 1, 1, 1, 2), "each side"),
        (("name", home, "far", "nan", 0), "each number"),
    ]:
        result = cli("map", *words)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    with claimed(home):
        assert "a run is using" in cli("map", "name", home, "dock", 0, 0).stderr
    assert home.read_bytes() == before


@pytest.mark.slow
def test_the_robot_finds_itself_in_a_map_that_has_been_through_ros(cli, write):
    world = """
rooms: [{name: a, x: [0, 4], y: [0, 3]}]
things: [{kind: table, at: [3, 0.7]}, {kind: fridge, at: [0.4, 2.6]}]
robot: {at: [1.8, 1.6]}"""
    place = ("--world", write(world, "world.yaml"))
    assert cli("run", "look_around", *place, "--map", "first.npz").returncode == 0
    assert cli("map", "export", "first.npz", "-o", "ros.yaml").returncode == 0
    assert cli("map", "import", "ros.yaml", "-o", "back.npz").returncode == 0
    result = cli("run", "look_around", *place, "--map", "back.npz", "--start", "1.5,1.2,70")
    assert result.returncode == 0, result.stderr


def test_a_map_goes_out_to_ros_and_comes_back_with_its_rooms(cli, home, tmp_path):
    assert cli("map", "export", home, "-o", "ros.yaml").returncode == 0
    assert cli("map", "import", "ros.yaml", "-o", "back.npz").returncode == 0
    assert "exists already" in cli("map", "import", "ros.yaml", "-o", "back.npz").stderr
    memory = Memory(Pose())
    load_map(tmp_path / "back.npz", memory)
    rooms = memory.survey()
    assert [round(rooms.at(x, 1).area) for x in (-3, 1)] == [12, 16]
    assert np.abs(memory.occupancy.lidar.points[:, :2].min(axis=0) - (-4, -1)).max() < 0.06
