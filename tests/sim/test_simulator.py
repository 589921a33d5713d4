import numpy as np
import pytest

import bt_stretch
from bt_stretch import BadInput, Context, Steps, behaviour
from bt_stretch.robot.robot import Robot
from bt_stretch.sim.bridge import Bridge
from bt_stretch.sim.simulation import Simulation, load_world

ROOM = """\
rooms:
  - {name: room, x: [0, 4], y: [0, 3]}
robot: {at: [1.5, 1.5]}
people:
  - {at: [1.5, 0.5], facing: 90}
things:
  - {kind: cup, name: red cup, at: [0.3, 0.3]}
"""


@pytest.fixture
def room(write):
    return write(ROOM, "room.yaml")


@pytest.mark.slow
def test_the_default_handover_succeeds_and_repeats():
    first = bt_stretch.run("handover")
    assert (first.status, first.sim.expected, first.sim.person_holds) == ("success", True, ["red cup"])
    assert (first.sim.collisions, first.sim.drops, len(first.said)) == (0, 0, 4)
    assert bt_stretch.run(bt_stretch.load("handover")) == first


@pytest.mark.parametrize("release", ["despot", "pull"])
@pytest.mark.parametrize("person", ["attentive", "slow", "distracted", "bumps"])
@pytest.mark.slow
def test_a_willing_person_gets_the_cup(room, person, release):
    report = bt_stretch.run("handover", params={"release": release}, world=room, person=person)
    assert (report.status, report.sim.expected, report.sim.drops) == ("success", True, 0)


@pytest.mark.parametrize(("person", "reason"), [("leaves", "give_up"), ("refuses", "give_up"), ("none", "not_found")])
@pytest.mark.slow
def test_otherwise_the_robot_keeps_it(room, person, reason):
    report = bt_stretch.run("handover", world=room, person=person)
    assert (report.reason, report.sim.holding, report.sim.collisions) == (reason, "red cup", 0)


def test_the_robot_and_the_judge_both_catch_the_timer_dropping_the_cup(room):
    report = bt_stretch.run("handover", params={"release": "timer"}, world=room, person="refuses")
    assert (report.reason, report.sim.expected, report.sim.drops) == ("dropped", False, 1)
    assert "fell" in report.said[-1]


@pytest.mark.slow
def test_only_the_timer_runs_with_an_empty_gripper(room):
    assert bt_stretch.run("handover", world=room, holding="none").reason == "empty_gripper"
    assert bt_stretch.run("handover", params={"release": "timer"}, world=room, holding="none").status == "success"


@pytest.mark.parametrize("thing", ["toy chicken", "hand sanitizer", "apple"])
@pytest.mark.slow
def test_other_things_can_be_handed_over(write, thing):
    world = write(ROOM + f"  - {{kind: {thing}, at: [3, 2]}}", "room.yaml")
    assert bt_stretch.run("handover", world=world, holding=thing).sim.expected


@pytest.mark.parametrize("blunder", ["drive", "reach"])
def test_the_judge_counts_a_collision(room, write, blunder):
    @behaviour
    def blindly(ctx: Context) -> Steps[None]:
        if blunder == "reach":
            with ctx.robot.move_joints(lift=0.9, arm=0.52, wrist_pitch=0) as motion:
                while not motion.done:
                    yield
        with ctx.robot.drive() as drive:
            for _ in range(200 * (blunder == "drive")):
                drive.set_velocity(0.2, 0)
                yield

    assert bt_stretch.run(write("do: [blindly]"), world=room, behaviours=[blindly]).sim.collisions >= 1


def test_the_robot_does_not_map_its_own_arm(write):
    @behaviour
    def nearest(ctx: Context) -> float:
        return np.hypot(*(ctx.memory.occupancy.obstacles[:, :2] - ctx.robot.pose[:2]).T).min()

    tree = "do: [move_arm: {lift: 0.9, extension: 0.4, pitch: 0}, look_around, nearest: {into: gap}]\nreturns: $gap"
    report = bt_stretch.run(write(tree), behaviours=[nearest], holding="red cup")
    assert report.result > 1.1


@pytest.mark.slow
def test_exploring_maps_the_whole_home():
    report = bt_stretch.run("explore", world="random", seed=5, person="none")
    assert (report.status, report.sim.expected, report.sim.collisions) == ("success", True, 0)


def test_the_judge_sees_through_a_tree_that_did_not_explore(write):
    assert bt_stretch.run(write("sim: {expect: {explored: true}}\ndo: [look_around]")).sim.expected is False


def test_random_homes_differ_and_hold_the_named_things():
    homes = [load_world("random", seed) for seed in range(12)]
    assert len({home.rooms[0] for home in homes}) == 12
    assert homes[3] == load_world("random", 3)
    for home in homes:
        names = {item.name for item in home.items}
        assert names >= {"sink", "hand sanitizer", "table", "counter", "sofa", "basket", "red cup", "toy chicken"}


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("kind: cup", "kind: cupp", 7, "did you mean 'cup'"),
        ("[0.3, 0.3]", "[9, 9]", 7, "outside every room"),
        ("[0.3, 0.3]", "[0,3, 0,3]", 7, "[x, y]"),
        ("[0.3, 0.3]", "[0.3, 0.3], on: tabel", 7, "no 'tabel'"),
        ("[0.3, 0.3]", "[0.3, 0.3], kind: apple", 7, "kind"),
        ("[1.5, 1.5]", "[0.1, 1.5]", 3, "overlaps 'a wall'"),
        ("[1.5, 0.5]", "[1.5, 1.5]", 5, "overlaps 'the robot'"),
        ("facing: 90", "facing: .inf", 5, "degrees"),
        ("x: [0, 4]", "x: [0, 4000]", 2, "-50 to 50"),
        ("things:", "doors: [{at: [2, 2]}]\nthings:", 6, "two rooms share"),
        ("things:", "thing:", 6, "did you mean 'things'"),
        ("rooms:", "version: 9\nrooms:", 1, "version 1"),
    ],
)
def test_a_mistake_in_a_world_is_named_with_its_line(write, old, new, line, cause):
    with pytest.raises(BadInput) as refusal:
        bt_stretch.run("explore", world=write(ROOM.replace(old, new), "room.yaml"))
    assert f"room.yaml:{line}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_lidar_noise_never_makes_the_mast_an_obstacle():
    robot = Robot(Bridge(Simulation(load_world("apartment", 0), 0, "none", None), lambda: 0.0), lambda: 0.0)
    assert min(np.hypot(*robot.scan().T).min() for _ in range(3000)) > 0.5
