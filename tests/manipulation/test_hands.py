"""Side grasps, upright carrying, shelves, retries that differ, a watched arm, and offers to people who sit or lie."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench_hands
import bt_stretch
from bt_stretch.engine.events import NodeProgressed
from bt_stretch.errors import BadInput
from bt_stretch.manipulation.carrying import carrying_pose
from bt_stretch.memory.memory import Held
from bt_stretch.robot.kinematics import grasp_pose, sticks_out
from bt_stretch.sim.simulation import load_world
from bt_stretch.testing import Bench

TABLE = {"kind": "table", "at": [1.0, 0.45], "facing": 90}
CUP = {"kind": "cup", "name": "red cup", "on": "table", "at": [1.0, 0.68]}
OLD_TREES = Path(__file__).parent.parent / "fixtures/trees-1"


def home(*things, people=()):
    return {"rooms": bench_hands.ROOM, "things": things, "people": people, "robot": {"at": [1.8, 1.5]}}


def run(world, tree="pickup", on_message=lambda run, message: None, seed=0, **params):
    with bench_hands.run_in(world, tree, seed, **params) as single:
        listener = lambda time, event: isinstance(event, NodeProgressed) and on_message(single, event.message)  # noqa: E731
        return single.run(listeners=[listener]), single


def ending(report):
    return report.reason, report.sim.expected, report.sim.drops, report.sim.collisions


@given(st.floats(-1.5, 0.0), st.floats(0.02, 0.085))
def test_what_stood_is_carried_at_its_own_pitch_inside_the_footprint(pitch, radius):
    pose = carrying_pose(Held((), pitch, radius=radius, is_upright=True))
    assert not sticks_out(pose)
    assert pitch < -1.2 or pose.wrist_pitch == pitch
    assert math.dist(grasp_pose(pose)[:2, 3], (-0.06, 0.135)) > radius + 0.02  # the mast


@pytest.mark.parametrize("tree", ["fetch", OLD_TREES / "pickup.yaml"], ids=["ours", "a user's old copy"])
@pytest.mark.slow
def test_a_cup_stays_upright_and_is_not_squeezed_with_all_its_might(tree):
    squeezes = []

    def note(single, message):
        squeezes.extend([-single.ctx.robot.efforts.gripper] if message == "feeling the grip" else [])

    report, _ = run(home(TABLE, CUP, people=[{"at": [3.2, 2.8]}]), tree, note, object="red cup")
    assert (ending(report), report.sim.tilt < 8, 15 < squeezes[0] < 40) == (("", True, 0, 0), True, True)


def test_the_judge_measures_a_tip():
    assert bt_stretch.run("wait", params={"seconds": 1}, holding="red cup").sim.tilt == pytest.approx(86, abs=4)


@pytest.mark.parametrize("facing", [0, 50, 90])
@pytest.mark.slow
def test_a_shoe_is_taken_across_its_narrow_way(facing):
    assert ending(run(home({"kind": "shoe", "at": [2.6, 2.4], "facing": facing}), seed=1, object="shoe")[0]) == (
        "",
        True,
        0,
        0,
    )


@pytest.mark.parametrize(
    ("thing", "reason"),
    [
        ({"kind": "ball", "size": [0.22, 0.22, 0.2]}, "too_large"),
        ({"kind": "bottle", "mass": 8}, "too_heavy"),
        ({"kind": "cup", "on": "cabinet"}, "unreachable"),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_held_gets_its_true_reason_and_is_tried_once(thing, reason):
    tall = [{"kind": "cabinet", "at": [2.6, 2.4], "size": [0.3, 0.3, 1.2]}] if "on" in thing else []
    report, _ = run(home(*tall, thing | {"at": [2.6, 2.4]}), object=thing["kind"])
    assert (report.reason, len(report.said), report.sim.holding) == (reason, 1, None)


@pytest.mark.slow
def test_each_try_differs_and_then_it_takes_another_such_thing():
    tries = []

    def spoil(single, message):
        """The first cup always slips away just as the fingers close, and is back by the next look."""
        physics, robot = single.simulation.physics, single.ctx.robot
        cup = next(body for body, item in physics.items.items() if item.name == "red cup")
        if message == "squeezing" and math.dist(robot.grasp_point[:2], CUP["at"]) < 0.1:
            tries.append((round(robot.pose.x, 1), round(robot.pose.y, 1), round(robot.joints.wrist_pitch, 1)))
            physics.put(cup, physics.out_of_sight(0), np.eye(3))
        elif message == "checking the way" and physics.centre(cup)[2] < 0:
            physics.data.joint(physics.model.body_jntadr[cup]).qvel[:] = 0
            physics.put(cup, (*CUP["at"], 0.741), np.eye(3))

    other = {"kind": "cup", "name": "red cup 2", "at": [3.3, 3.0]}
    report, _ = run(home(TABLE, CUP, other), on_message=spoil)
    assert (report.reason, report.sim.holding) == ("", "red cup 2")
    assert len(set(tries)) == len(tries) > 2


@pytest.mark.parametrize("receptacle", ["shelf", "sink"])
@pytest.mark.slow
def test_a_cup_is_set_down_gently_and_stays_standing(receptacle):
    outcome, details = bench_hands.place_cup(receptacle, 0)
    assert (outcome, float(details.split()[2]) < 3) == (f"{receptacle}: success, standing", True)


def test_a_thing_is_taken_from_under_a_board():
    shelf = {"kind": "shelf", "at": [1.0, 0.22], "facing": 90}
    report, single = run(home(shelf, {"kind": "bottle", "on": "shelf", "board": 2, "at": [1.1, 0.27]}), object="bottle")
    assert single.simulation.physics.world.items[1].bottom == pytest.approx(0.44)
    assert (ending(report), report.sim.tilt < 8) == (("", True, 0, 0), True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"board": 6}, "'shelf' has 5"), ({"size": [0.1, 0.1, 0.4]}, "too tall"), ({"mass": 0}, "kilograms")],
)
def test_a_thing_that_does_not_fit_its_shelf_is_refused(write, keys, cause):
    world = home({"kind": "shelf", "at": [1.0, 0.22], "facing": 90}, {"kind": "cup", "on": "shelf"} | keys)
    with pytest.raises(BadInput, match=cause):
        load_world(write(json.dumps(world)), 0)


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_the_arm_stops_for_someone_who_steps_in_its_way(seed):
    outcome, _ = bench_hands.obstruct(seed)
    assert outcome in ("arm_blocked, never touched", "arm_blocked, touched", "bumped, touched")


def test_the_arm_backs_off_from_what_it_only_feels(bench):
    bench.after(3.0, lambda: setattr(bench.mock, "pull", -40))
    furthest = []
    bench.after(3.1, lambda: furthest.append(bench.mock.joints.arm))
    assert bench.call("move_arm", extension=0.5).reason == "bumped"
    assert bench.mock.joints.arm < furthest[0]


def test_a_load_that_slips_out_on_the_way_ends_the_errand_at_once():
    bench = Bench(holding=True)
    bench.after(5.0, lambda: setattr(bench.mock, "holding", False))
    report = bench.call("handover")
    assert (report.reason, "slipped" in report.message, report.seconds < 8) == ("dropped", True, True)


@pytest.mark.parametrize(("posture", "seed"), [("seated", 2), ("lying", 7), ("lying", 3)])
@pytest.mark.slow
def test_someone_who_sits_or_lies_is_given_it(posture, seed):
    assert bench_hands.hand_over(posture, seed)[0] == "success"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "place"), [("mug", "shelf"), ("banana", "floor"), ("mustard_bottle", "table")])
def test_scanned_things(data, name, place):
    pytest.importorskip("trimesh")
    index = json.loads((data / "things/index.json").read_text())
    entry = next(entry for entry in index if entry["file"] == f"{name}.glb")
    assert bench_hands.pick_up(data / "things", entry, place, 0)[0] == "success"
