"""Rooms, places and particular things, on the mock and in small simulated homes."""

import numpy as np
import pytest

import bt_stretch
from bt_stretch.engine.events import NodeStarted, RunStarted
from bt_stretch.memory.places import Mark, Places, Zone
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH
from bt_stretch.sim.simulation import Simulation, load_world
from bt_stretch.testing import Bench

RED, BLUE = (205, 35, 35), (50, 100, 210)
CORNERS = np.array([(x, y) for x in (BASE_BACK, BASE_FRONT) for y in (-BASE_HALF_WIDTH, BASE_HALF_WIDTH)])
ROOM = """
rooms: [{name: kitchen, x: [0, 3.4], y: [0, 3]}]
things:
  - {kind: counter, at: [1, 0.37], facing: 90}
  - {kind: fridge, at: [0.37, 2.6]}
  - {kind: table, at: [2.95, 2.2], facing: 180}
  - {kind: cup, name: red cup, on: counter, at: [1, 0.55]}
  - {kind: cup, name: blue cup, on: table}
robot: {at: [1.5, 1.7]}
"""


def add_cup(bench, x, y, bottom=0.0, rgb=RED):
    bench.mock.add("cup", x, y, size=(0.1, 0.1, 0.12), bottom=bottom, rgb=rgb)


@pytest.fixture
def flat(tmp_path, monkeypatch):
    """The robot is in a living room with a blue cup. Through a door at y = 0 is a kitchen with a red one."""
    monkeypatch.chdir(tmp_path)
    bench = Bench(room=4.6, limit=3000)
    for side in (-1, 1):
        bench.mock.add(None, 0.6, side * 1.4, size=(0.1, 1.8, 2.4))
    bench.mock.add("sofa", -1.9, 0, size=(0.7, 1.5, 0.8))
    bench.mock.add("counter", 1.5, -2.0, size=(1.4, 0.6, 0.85))
    bench.mock.add("fridge", 1.95, 1.95, size=(0.6, 0.6, 1.7))
    add_cup(bench, -0.8, 1.2, rgb=BLUE)
    add_cup(bench, 1.5, -1.85, bottom=0.85)
    return bench


@pytest.mark.slow
def test_it_explores_for_a_room_and_finds_things_by_where_they_are(flat):
    assert (flat.call("go_to", target="The Kitchen").status, flat.mock.pose.x > 0.95) == ("success", True)
    assert flat.call("room_of").result == "kitchen"
    assert flat.call("find", target="cup", **{"in": "lounge"}).result.colour == "blue"
    assert flat.call("find", target="cup", on="counter").result.colour == "red"
    assert flat.call("find", target="cup", near="sofa", on="floor").result.colour == "blue"
    missing = flat.call("find", target="red cup", **{"in": "living room"})
    assert (missing.reason, missing.message) == ("not_found", "the robot has seen no red cup in the living room")
    assert flat.run("do: [find_all: {target: cups, into: cups}]\nreturns: $cups.count").result == 2
    assert flat.call("go_to", target="bathroom").reason == "not_found"


@pytest.mark.slow
def test_questions_about_rooms(flat):
    def answer(question):
        return flat.call("eqa", question=question, scan=False).result.answer

    assert answer("Which room is the red cup in?") == "kitchen"
    assert answer("Is it in the living room?") == "no"
    assert answer("What is in the living room?") == "blue cup, grey sofa"
    assert answer("Is there a saxophone in the living room?") == "no"


@pytest.mark.slow
def test_an_opening_that_it_cannot_pass_is_something_unseen(flat):
    flat.mock.add("shoe", 0.6, 0, size=(0.1, 0.26, 0.09))
    flat.mock.add("apple", 0.9, 1.9, size=(0.08, 0.08, 0.08))
    report = flat.call("eqa", question="Is there an apple?", scan=False)
    assert (report.reason, "cannot get close to" in report.message) == ("unsure", True)


def test_a_name_that_is_no_place_fails_before_anything_moves(bench):
    report = bench.call("go_to", target="kitchn")
    assert (report.reason, "did you mean 'kitchen'" in report.message, report.seconds < 1) == (
        "unknown_place",
        True,
        True,
    )


def test_it_comes_back_to_a_named_place_facing_as_it_did(bench):
    steps = "turn: 1, drive: 0.6, name_place: Reading chair, turn: -2, drive: 0.8, go_to: the reading chair"
    assert bench.run(f"do: [{steps}]").status == "success"
    assert bench.mock.pose == pytest.approx((0.6 * np.cos(1), 0.6 * np.sin(1), 1), abs=0.08)


def test_a_keep_out_zone_is_driven_round_and_never_entered(bench):
    zone, entered = Zone(0.5, -0.4, 0.8, 0.4), []
    bench.ctx.memory.learn(Places().with_zone("rug", zone))
    bench.ctx.events.subscribe(lambda *_: entered.extend(zone.contains(*p) for p in bench.mock.pose.to_world(CORNERS)))
    assert bench.call("drive", distance=1.0).reason == "blocked"
    assert bench.call("go_to", target={"x": 0.6, "y": 0}).reason == "keep_out"
    assert bench.call("go_to", target={"x": 1.4, "y": 0}).status == "success"
    assert (len(entered) > 100, any(entered)) == (True, False)


@pytest.mark.parametrize("edge", [-1, 0.03])
def test_a_robot_that_stands_in_a_zone_or_on_its_edge_does_not_move(bench, edge):
    bench.ctx.memory.learn(Places().with_zone("stairs", Zone(edge, -1, 1, 1)))
    assert (bench.call("drive", distance=0.8).reason, bench.call("turn", angle=1).status) == ("keep_out", "failure")
    assert bench.mock.pose == pytest.approx((0, 0, 0), abs=1e-3)


def test_a_thing_that_was_found_means_that_very_one(bench):
    add_cup(bench, 1.2, 0.0)
    far = bench.call("find", target="cup").result
    add_cup(bench, -0.8, 0.0)
    bench.call("look_around")
    assert (bench.call("find", target="cup").result.x < 0, bench.call("find", target=far).result.id) == (True, far.id)
    bench.mock.remove("cup")
    add_cup(bench, -0.8, 0.0)
    bench.call("look_around")
    assert bench.call("pickup", object=far).reason == "not_found"


def test_two_searches_at_once_each_keep_their_own_target(bench):
    bench.mock.add("apple", 1.2, 0.0, size=(0.1, 0.1, 0.1))
    report = bench.run(
        "do: [parallel: {branches: [sequence: [find: {target: cup, into: c}, say: $c.label], find: apple]}]"
    )
    assert (report.status, report.said) == ("failure", [])


def test_a_patrol_reports_what_is_new_and_gone_and_nothing_else(bench):
    add_cup(bench, 1.3, 0.5)
    bench.mock.add("block", 1.3, -0.8, size=(0.1, 0.1, 0.1))
    bench.run("do: [name_place: post, look_around]")
    bench.mock.remove("cup")
    add_cup(bench, -1.0, -1.0, rgb=BLUE)
    assert bench.call("patrol").said == ["The red cup is gone.", "The blue cup is new."]
    assert bench.call("patrol", places=["post"]).said == ["I noticed no change."]
    assert bench.call("patrol", places=["post", "moon"]).reason == "unknown_place"


@pytest.mark.slow
def test_it_gets_near_someone_whom_it_cannot_reach_and_tells_them():
    bench = Bench(room=5, holding=True)
    bench.mock.add(None, 1.2, 0, size=(1.0, 5.0, 0.5))
    bench.mock.add("person", 2.2, 1.2)
    report = bench.call("handover")
    assert (report.reason, report.said[1], "I am sorry" in report.said[2]) == (
        "no_path",
        "I cannot get any closer to you.",
        True,
    )
    assert bench.mock.pose.distance_to(2.2, 1.2) < 2.05


@pytest.mark.slow
def test_tidy_leaves_what_is_in_the_receptacle_already(write):
    with bt_stretch.connect(world=write(ROOM, "world.yaml"), robot_condition="ideal") as stretch:
        events = []
        stretch.ctx.events.subscribe(lambda _, event: events.append(event))
        report = stretch.run("tidy", params={"receptacle": "table"})
    words = {node.id: node.word for event in events if isinstance(event, RunStarted) for node in event.nodes}
    grasps = [words[event.node] == "grasp" for event in events if isinstance(event, NodeStarted)]
    assert (report.status, report.sim.expected, sum(grasps)) == ("success", True, 1), report.message


@pytest.mark.slow
def test_deliver_sets_it_down_if_nobody_is_there(write):
    report = bt_stretch.run("deliver", world=write(ROOM, "world.yaml"), robot_condition="ideal")
    assert (report.status, report.sim.expected, report.said) == ("success", True, ["I will leave it here."])


@pytest.mark.parametrize(
    ("expect", "holds"),
    [
        ({"in_room": "lounge"}, True),
        ({"in_room": "kitchen"}, False),
        ({"in_room": "dock"}, False),
        ({"tidied": "cup", "on": "table"}, True),
        ({"tidied": "cup", "on": "basket"}, False),
        ({"tidied": "cup", "on": "basket", "from": "bedroom"}, True),
        ({"delivered": "red cup", "to": "kitchen"}, False),
        ({"patrolled": ["living room"]}, True),
        ({"patrolled": ["living room", "dock"]}, False),
        ({"patrolled": []}, False),
    ],
)
def test_the_judge_can_deny_each_errand(bench, expect, holds):
    bench.ctx.memory.learn(Places().with_spot("dock", Mark(4, 1)))
    simulation = Simulation(load_world("apartment", 0), 0, "attentive", None)
    assert simulation.verdict(expect, bench.ctx.memory).expected is holds
