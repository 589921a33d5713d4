import json
from importlib.metadata import distribution

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from urchin import URDF

import bt_stretch
from bt_stretch.errors import BadInput, Failed
from bt_stretch.manipulation.reaching import Reach, find_stance, heading_for, joints_for
from bt_stretch.manipulation.spots import find_spots
from bt_stretch.robot.kinematics import Joints, Pose, grasp_pose, solve_arm
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.sim.simulation import Simulation, load_world

ROOM = """
rooms: [{name: room, x: [0, 3.6], y: [0, 3]}]
things:
  - {kind: table, at: [1.2, 0.45], facing: 90}
  - {kind: cup, name: red cup, on: table, at: [1.3, 0.68]}
  - {kind: cup, name: blue cup, on: table, at: [0.95, 0.68]}
  - {kind: basket, at: [1.0, 2.7], facing: 270}
  - {kind: cabinet, at: [3.3, 2.2], facing: 180}
  - {kind: toy chicken, at: [2.9, 0.7], facing: 30}
people: [{at: [0.35, 1.8]}]
robot: {at: [1.9, 1.6], facing: 0}
"""
ARMS = st.builds(
    lambda lift, arm, pitch, yaw: Joints(lift, arm, wrist_pitch=pitch, wrist_yaw=yaw),
    *(st.floats(*limits) for limits in ((0.01, 1.09), (0.01, 0.51), (-1.3, 0.5), (-1.3, 1.3))),
)


@pytest.fixture(scope="module")
def urdf():
    name = "stretch_urdf/SE3/stretch_description_SE3_eoa_wrist_dw3_tool_sg3.urdf"
    return URDF.load(str(distribution("hello-robot-stretch-urdf").locate_file(name)), lazy_load_meshes=True)


@pytest.fixture
def session(write):
    def session(tree, changes="", holding=None, **params):
        call = check(tree, make_registry(), python_arguments(params))
        return SingleRun(call, Options(world=write(ROOM + changes, "world.yaml"), holding=holding))

    return session


def outcome(report):
    return report.reason, report.sim.expected, report.sim.drops, report.sim.collisions


def when(session, message, action):
    session.ctx.events.subscribe(lambda time, event: getattr(event, "message", "") == message and action())


@given(ARMS)
def test_inverse_kinematics_puts_the_urdfs_grasp_centre_on_the_point(urdf, joints):
    point = grasp_pose(joints)[:3, 3]
    solved = solve_arm(point, joints.wrist_pitch)
    named = {"joint_lift": solved.lift, "joint_wrist_yaw": solved.wrist_yaw, "joint_wrist_pitch": solved.wrist_pitch}
    reached = urdf.link_fk(named | {f"joint_arm_l{n}": solved.arm / 4 for n in range(4)}, link="link_grasp_center")
    assert np.linalg.norm(reached[:3, 3] - point) < 0.02
    assert reached[:3, 0] == pytest.approx(grasp_pose(joints)[:3, 0], abs=0.01)
    assert tuple(solved) == pytest.approx(tuple(joints), abs=1e-6)


@pytest.mark.parametrize("point", [(0, -1.0, 0.8), (0, -0.3, 0.8), (0.3, -0.6, 0.8), (0, -0.6, 1.3), (0, 0.6, 0.8)])
def test_inverse_kinematics_refuses_what_is_out_of_reach(point):
    assert solve_arm(np.array(point), 0.0) is None


@given(st.floats(-3.14, 3.14), st.floats(0.45, 0.9))
def test_the_heading_for_a_point_needs_no_wrist_yaw(bearing, distance):
    point = np.array([1 + distance * np.cos(bearing), 2 + distance * np.sin(bearing), 0.8])
    assert joints_for(Pose(1, 2, heading_for((1, 2), point)), Reach(point, -0.2, 0, 0)).wrist_yaw == pytest.approx(
        0, abs=1e-6
    )


@pytest.mark.parametrize(
    "params", [{}, {"object": "the blue cup", "receptacle": "cabinet", "match": "feature"}, {"object": "toy chicken"}]
)
@pytest.mark.slow
def test_pick_and_place(session, params):
    assert outcome(session("pick_and_place", **params).run()) == ("", True, 0, 0)


@pytest.mark.slow
def test_a_cup_is_set_down_upright(session):
    run = session("pick_and_place", receptacle="cabinet")
    assert run.run().sim.expected
    assert run.simulation.physics.data.body("item 4").xmat[8] > 0.99


@pytest.mark.slow
def test_fetch_from_the_floor(session):
    assert outcome(session("fetch").run()) == ("", True, 0, 0)


def test_fetch_does_not_pick_up_what_it_holds_nor_give_what_was_not_asked_for(session):
    run, messages = session("fetch", holding="toy chicken"), []
    when(run, "squeezing", lambda: messages.append("grasped"))
    assert (outcome(run.run()), messages) == (("", True, 0, 0), [])
    report = session("fetch", holding="red cup").run()
    assert (report.reason, report.sim.holding) == ("hands_full", "red cup")


def test_without_a_gripper_camera_the_grasp_is_open_loop(session):
    run = session("pickup")
    aim, warnings = run.simulation.robot.aim, []

    def head_only(camera, full_size):
        if camera == "gripper":
            raise Failed("no_camera")
        return aim(camera, full_size)

    run.simulation.robot.aim = head_only
    report = run.run(listeners=[lambda time, event: warnings.append(getattr(event, "text", ""))])
    assert outcome(report) == ("", True, 0, 0)
    assert any("open loop" in warning for warning in warnings)


@pytest.mark.parametrize(("servo", "off_centre"), [(True, 0), (False, 0.03)])
@pytest.mark.slow
def test_the_servo_follows_a_cup_that_is_nudged(session, servo, off_centre):
    run, offsets = session("pickup", servo=servo), []
    physics, cup = run.simulation.physics, run.simulation.physics.model.body("item 4").id
    when(run, "reaching out", lambda: physics.put(cup, (1.33, 0.68, 0.741), np.eye(3)))
    when(run, "squeezing", lambda: offsets.append(run.simulation.robot.grasp_point[:2] - physics.centre(cup)[:2]))
    run.run()
    assert np.hypot(*offsets[0]) == pytest.approx(off_centre, abs=0.01)


@pytest.mark.slow
def test_a_grasp_on_nothing_is_no_success(session):
    run = session("pickup")
    physics = run.simulation.physics
    when(run, "squeezing", lambda: physics.put(physics.model.body("item 4").id, (5, 5, -3), np.eye(3)))
    assert run.run().reason == "not_found"
    assert run.ctx.robot.joints.arm < 0.02


@pytest.mark.slow
def test_a_placement_that_is_not_seen_is_no_success(session):
    run = session("place")
    physics = run.simulation.physics
    when(run, "drawing back", lambda: physics.put(physics.model.body("item 4").id, (3, 1.3, 0.01), np.eye(3)))
    assert outcome(run.run())[:2] == ("not_confirmed", False)


@pytest.mark.slow
def test_a_moved_thing_is_found_again_and_a_removed_one_is_not(session):
    moved = session("pickup", "changes: [{thing: red cup, when: seen, after: 12, on: cabinet}]").run()
    assert outcome(moved) == ("", True, 0, 0)
    gone = session("pickup", "changes: [{thing: red cup, when: seen, after: 12, remove: true}]").run()
    assert outcome(gone) == ("not_found", False, 0, 0)


def test_a_change_happens_on_time(write):
    world = load_world(write(ROOM + "changes: [{thing: toy chicken, after: 2, at: [2, 2.5]}]"), 0)
    simulation, places = Simulation(world, 0, "refuses", None), []
    for _ in range(30):
        simulation.advance(0.1)
        places.append(simulation.physics.data.body("item 3").xpos[:2].copy())
    assert np.array([places[17], places[22]]) == pytest.approx(np.array([(2.9, 0.7), (2, 2.5)]), abs=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("{thing: table, remove: true}", "no loose thing named 'table'"),
        ("{thing: red cup}", "either a new place"),
        ("{thing: red cup, on: basket, remove: true}", "either a new place"),
        ("{thing: red cup, at: [9, 9]}", "outside every room"),
    ],
)
def test_a_wrong_change_is_refused_with_its_line(write, change, cause):
    with pytest.raises(BadInput, match=f":12: .*{cause}"):
        load_world(write(f"{ROOM}changes: [{change}]"), 0)


def test_a_restless_home_is_the_random_one_with_two_moves():
    for seed in range(3):
        calm, restless = load_world("random", seed), load_world("restless", seed)
        first = {item.name: item.pose for item in calm.items}
        assert restless.items == calm.items
        assert [c.to.pose.distance_to(*first[c.thing][:2]) > 1 for c in restless.changes] == [True, True]


@pytest.mark.parametrize(("gap", "reason"), [(0.1, ""), (0.0, "no_room")])
@pytest.mark.slow
def test_a_cup_in_a_corner_is_grasped_narrowly_or_given_up_without_wandering(write, gap, reason):
    world = f"""
        rooms: [{{name: room, x: [0, 2.5], y: [0, 2.5]}}]
        things: [{{kind: cup, name: red cup, at: [{0.1 + gap}, {0.1 + gap}]}}]
        robot: {{at: [1.4, 1.4]}}"""
    report = bt_stretch.run("pickup", world=write(world))
    assert (report.reason, report.sim.collisions, report.sim.metres < 4) == (reason, 0, True)


@pytest.mark.slow
def test_furniture_is_too_large(write):
    assert bt_stretch.run("pickup", params={"object": "table"}, world=write(ROOM)).reason == "too_large"


@pytest.mark.slow
def test_a_map_spares_the_second_run_its_search(cli, write):
    arguments = ("run", "find", "--set", "target=red cup", "--world", write(ROOM), "--map", "my home.map", "--json")
    first, second = (json.loads(cli(*arguments, "--set", f"match={match}").stdout) for match in ("name", "feature"))
    assert (first["seconds"] > 10, second["seconds"] < 1, second["sim"]["expected"]) == (True, True, True)


@pytest.mark.parametrize(("label", "has_spots"), [("table", True), ("basket", False)])
def test_a_flat_top_is_no_basket_whatever_the_detector_calls_it(bench, label, has_spots):
    bench.mock.add(label, 1.2, 0, size=(0.5, 0.5, 0.45))
    thing = bench.call("find", target=label).result
    assert (find_spots(bench.ctx.memory, thing) is not None) == has_spots


def test_there_is_no_stance_for_no_point():
    assert find_stance(None, np.empty((0, 3)), lambda base, point: True) is None
