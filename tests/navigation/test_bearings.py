import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bt_stretch
from bt_stretch import BadInput
from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ScanMap
from bt_stretch.navigation.relocalising import Relocaliser
from bt_stretch.robot.kinematics import Pose
from bt_stretch.robot.poses import compose, frame_change, inverse, is_within, step_between
from bt_stretch.sim.bridge import Bridge
from bt_stretch.testing import Bench, MockStretch

HOME = """
rooms: [{name: a, x: [0, 4], y: [0, 3]}, {name: b, x: [4, 7], y: [0, 3]}]
doors: [{at: [4, 1]}]
things: [{kind: sofa, at: [0.5, 1.5]}, {kind: fridge, at: [6.5, 2.5]}]
robot: {at: [2.6, 1.2]}
"""
OTHER_HOME = "rooms: [{name: a, x: [0, 5], y: [0, 3]}]\nthings: [{kind: bed, at: [1.1, 2]}]\nrobot: {at: [3, 1.2]}"
TWINS = """
rooms: [{name: a, x: [0, 3], y: [0, 3]}, {name: b, x: [3, 6], y: [0, 3]}, {name: hall, x: [0, 6], y: [3, 4.5]}]
doors: [{at: [2.3, 3]}, {at: [5.3, 3]}]
robot: {at: [2.3, 2.2]}
"""
poses = st.builds(Pose, st.floats(-50, 50), st.floats(-50, 50), st.floats(-7, 7))


def furnished_bench(**options):
    bench = Bench(room=5, **options)
    bench.mock.add("fridge", 2.1, 1.9, size=(0.7, 1.1, 1.8))
    bench.mock.add("sofa", -1.0, -2.1, size=(1.9, 0.8, 0.8))
    return bench


def saved_map(folder, world, steps):
    (folder / "world.yaml").write_text(world)
    (folder / "tree.yaml").write_text(f"do: {steps}")
    assert bt_stretch.run(folder / "tree.yaml", world=folder / "world.yaml", map=folder / "m.npz").status == "success"
    return folder / "m.npz"


@pytest.fixture(scope="module")
def home_map(tmp_path_factory):
    return saved_map(tmp_path_factory.mktemp("home"), HOME, "[explore]")


@given(poses, poses, poses)
def test_frames_compose(a, b, c):
    assert is_within(compose(a, inverse(a)), Pose(), 1e-9, 1e-9)
    assert is_within(compose(a, step_between(a, b)), b, 1e-9, 1e-9)
    assert is_within(compose(frame_change(a, b), compose(a, c)), compose(b, c), 1e-9, 1e-9)


@given(st.integers(0, 1000), st.floats(-3, 3), st.floats(-3, 3), st.floats(0, 2))
def test_a_cloud_gives_the_points_around_a_place(seed, x, y, metres):
    cloud = Cloud()
    cloud.add(np.random.default_rng(seed).uniform(-3, 3, (300, 3)))
    gaps, chosen = np.abs(cloud.points[:, :2] - (x, y)).max(axis=1), cloud.within(x, y, metres)
    assert set(np.flatnonzero(gaps <= metres)) <= set(chosen) <= set(np.flatnonzero(gaps <= metres + 0.051))


def test_a_worn_robot_reports_a_pose_that_drifts_and_jumps_with_the_base_lagging():
    mock, time = MockStretch(room=40, robot_condition="worn"), [0.0]
    bridge, errors, lags = Bridge(mock, lambda: time[0]), [], []
    for _ in range(600):
        mock.motors.drive(0.2, 0.1)
        time[0] += 0.1
        state = bridge.poll()
        sharp = mock.faults.slam.sharp(mock.motors.pose)
        errors.append(sharp.distance_to(*mock.pose[:2]))
        lags.append(sharp.distance_to(*state.pose[:2]))
    assert 0.05 < max(errors) < 0.35
    assert 0.05 < -np.diff(errors).min() <= 0.3
    assert 0.05 < max(lags) <= 0.3


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_drift_and_jumps_move_neither_the_pose_nor_what_is_remembered(seed):
    bench = furnished_bench(robot_condition="worn", seed=seed)
    bench.call("look_around")
    fridge = bench.call("recall", target="fridge").result
    bench.after(6, lambda: bench.mock.faults.jump_pose(0.25, -0.15, 0.1))
    bench.after(20, lambda: bench.mock.faults.jump_pose(-0.1, 0.28, 0.1))
    report = bench.run("do: [drive: 1.2, turn: 3.1, drive: 2, turn: 6, go_home, look_around]")
    assert report.status == "success", report.message
    assert not is_within(bench.ctx.robot.state.pose, bench.mock.pose, 0.1, 0.1)
    assert is_within(bench.ctx.robot.pose, bench.mock.pose, 0.02, 0.01)
    assert is_within(bench.mock.pose, Pose(), 0.06, 0.06)
    assert math.dist(bench.call("recall", target="fridge").result.centre, fridge.centre) < 0.05


def test_a_jump_at_rest_is_no_motion(bench):
    bench.after(0.5, lambda: bench.mock.faults.jump_pose(0.3, 0.1, 0.1))
    bench.call("wait", seconds=8)
    assert (bench.ctx.robot.odometer, is_within(bench.ctx.robot.pose, Pose(), 0.005, 0.005)) == (0, True)


@pytest.mark.parametrize("to", [(0.2, 0.1, 0.1), (-1.0, 1.0, 2.0)])
def test_it_notices_being_carried_and_goes_on_from_there(to):
    bench = furnished_bench()
    bench.call("look_around")
    bench.after(4, lambda: bench.mock.carry_to(*to))
    assert bench.run("do: [go_to: {target: {x: 1.2, y: -0.5}}]").status == "success"
    assert bench.mock.pose.distance_to(1.2, -0.5) < 0.1


@pytest.mark.slow
def test_carried_to_where_every_way_looks_the_same_it_says_that_it_is_lost(bench):
    bench.call("look_around")
    bench.mock.carry_to(0.9, 0.6, 0.7)
    assert [bench.call(node).reason for node in ("look_around", "go_home")] == ["lost", "lost"]


def test_new_furniture_is_not_taken_for_being_carried(bench):
    bench.call("look_around")
    bench.mock.add("wardrobe", 0.0, 1.0, size=(3.9, 0.5, 2.0))
    assert bench.run("do: [wait: 3, drive: 0.5]").status == "success"
    assert is_within(bench.ctx.robot.pose, bench.mock.pose, 0.01, 0.01)


@pytest.mark.parametrize(("beams", "spread"), [(90, math.pi), (361, math.pi), (1500, math.tau)])
def test_relocalising_takes_any_lidar(beams, spread):
    corners = np.array([(0, 0), (7, 0), (7, 2), (4, 2), (4, 5), (1, 5), (1, 4), (0, 4)], float)

    def scan_from(pose):
        angles = np.linspace(-spread / 2, spread / 2, beams, endpoint=False)
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        starts = pose.to_base(corners)
        sides = np.roll(starts, -1, axis=0) - starts
        crossing = rays[:, :1] * sides[:, 1] - rays[:, 1:] * sides[:, 0] + 1e-12
        ranges = (starts[:, 0] * sides[:, 1] - starts[:, 1] * sides[:, 0]) / crossing
        shares = (starts[:, 0] * rays[:, 1:] - starts[:, 1] * rays[:, :1]) / crossing
        return Scan(rays * np.where((ranges > 0) & (shares >= 0) & (shares <= 1), ranges, np.inf).min(axis=1)[:, None])

    scan_map, truth = ScanMap(), Pose(1.5, 1.2, 0.6)
    for pose in (Pose(x, y, heading) for x, y in ((2, 1), (5, 1), (2, 3.5)) for heading in (0, 2, 4)):
        scan_map.add(pose, scan_from(pose))
    relocaliser = Relocaliser(scan_map)
    relocaliser.add(scan_from(truth), Pose())
    assert is_within(relocaliser.pose, truth, 0.05, 0.02)


@pytest.mark.slow
def test_it_starts_anywhere_in_a_saved_map(home_map, write, tmp_path):
    tree = "sim: {expect: {near: sofa, seen: fridge}}\ndo: [recall: {target: sofa, into: it}, go_to: $it, go_home]"
    copy = shutil.copy(home_map, tmp_path)
    with bt_stretch.connect(world=write(HOME, "world.yaml"), map=copy, start="5.5,1.4,140") as stretch:
        assert is_within(stretch.ctx.robot.state.pose, Pose(2.6, 1.2), 1e-3, 1e-3)
        assert is_within(stretch.ctx.robot.pose, Pose(5.5, 1.4, math.radians(140)), 0.05, 0.02)
        assert stretch.run(write(tree.replace(", go_home", ""))).sim.expected
        assert stretch.run("go_home").status == "success"
        assert stretch.simulation.robot.pose.distance_to(5.5, 1.4) < 0.1


def test_the_judge_allows_for_a_new_map_in_another_frame(write):
    report = bt_stretch.run("find", params={"target": "sofa"}, world=write(HOME, "world.yaml"), start=(2, 2, 100))
    assert (report.sim.expected, math.dist(report.result.centre[:2], (0.5, 1.5)) > 1) == (True, True)


@pytest.mark.slow
def test_the_map_of_another_home_is_refused_and_left_alone(cli, home_map, write, tmp_path):
    copy = shutil.copy(home_map, tmp_path)
    done = cli("run", "look_around", "--world", write(OTHER_HOME, "world.yaml"), "--map", copy)
    assert (done.returncode, "does not fit" in done.stderr) == (2, True)
    assert (tmp_path / "m.npz").read_bytes() == home_map.read_bytes()


@pytest.mark.slow
def test_in_one_of_two_like_rooms_it_moves_until_it_can_tell(tmp_path):
    path = saved_map(tmp_path, TWINS, "[explore]")
    with bt_stretch.connect(world=tmp_path / "world.yaml", map=path, start=(3.8, 2.2, -60)) as stretch:
        report = stretch.run("succeed")
        assert (report.status, report.sim.collisions, report.sim.metres > 0.4) == ("success", 0, True)
        assert is_within(stretch.ctx.robot.pose, stretch.simulation.robot.pose, 0.1, 0.05)


@pytest.mark.parametrize(
    ("start", "cause"),
    [("1,2", "X,Y,DEGREES"), ("a,b,c", "X,Y,DEGREES"), ("1,nan,0", "X,Y"), ("0.5,1.5,0", "free floor")],
)
def test_a_wrong_start_is_refused(write, start, cause):
    with pytest.raises(BadInput, match=cause):
        bt_stretch.run("succeed", world=write(HOME, "world.yaml"), start=start)


@pytest.mark.parametrize("at", [5.55, 5.75, 6.05])
def test_a_carry_just_before_a_scan_is_mapped_spoils_nothing(at):
    bench = furnished_bench()
    bench.after(at, lambda: bench.mock.carry_to(-1, 1, 2))
    bench.call("wait", seconds=10)
    assert is_within(bench.ctx.robot.pose, bench.mock.pose, 0.03, 0.02)


def test_a_carry_to_one_of_several_like_places_is_no_change_of_the_home(bench):
    bench.after(1, lambda: bench.mock.carry_to(0.9, 0, 0))
    assert bench.run("do: [wait: 6, look_around]").reason == "lost"


def test_a_stop_while_two_branches_find_its_bearings_leaves_it_lost_with_its_map(bench):
    bench.call("look_around")
    bench.mock.carry_to(0.9, 0.6, 0.7)
    bench.call("wait", seconds=4)
    bench.after(0.8, bench.interrupt)
    assert bench.run("do: [parallel: {branches: [fully_explored, fully_explored]}]").status == "interrupted"
    assert (bench.call("look_around").reason, bench.call("has_looked_around").status) == ("lost", "success")
