import math

import numpy as np
import pytest

import bt_stretch
from bt_stretch.robot.kinematics import Pose, wrap
from bt_stretch.testing import Bench


def closest_approach(bench, x, y, half):
    """Collects, on every tick, the gap from the base's outline to a square."""
    outline = np.array([(u, v) for u in np.linspace(-0.265, 0.065, 8) for v in np.linspace(-0.17, 0.17, 8)])
    gaps = []

    def measure():
        gaps.append((np.abs(bench.mock.pose.to_world(outline) - (x, y)) - half).max(axis=1).min())
        bench.after(0.1, measure)

    measure()
    return gaps


@pytest.mark.parametrize(("facing", "angle"), [("arm", -math.pi / 2), ("front", 0)])
def test_go_to_ends_with_the_right_side_toward_the_thing(bench, facing, angle):
    bench.mock.add("person", -1.4, -1.2)
    person = bench.call("find", target="person").result
    assert bench.call("go_to", target=person, facing=facing).status == "success"
    pose = bench.mock.pose
    assert wrap(pose.bearing_to(-1.4, -1.2) - pose.heading) == pytest.approx(angle, abs=0.15)
    assert 0.9 < pose.distance_to(-1.4, -1.2) < 1.3


def test_go_to_does_not_claim_a_person_who_left(bench):
    bench.mock.add("person", 1.6, 1.2)
    person = bench.call("find", target="person").result
    bench.mock.remove("person")
    assert bench.call("go_to", target=person).reason == "target_lost"


def test_the_arm_is_stowed_to_drive_and_home_is_found_again(bench):
    bench.call("move_arm", extension=0.3)
    assert bench.run("do: [go_to: {target: {x: 1, y: -1}}]").status == "success"
    assert bench.mock.pose[:2] == pytest.approx((1, -1), abs=0.05)
    assert bench.mock.joints.arm < 0.02
    assert bench.call("go_home").status == "success"
    assert bench.mock.pose == pytest.approx((0, 0, 0), abs=0.05)


def test_it_brakes_for_a_new_obstacle_and_goes_round():
    bench = Bench(room=6)
    bench.call("look_around")
    gaps = closest_approach(bench, 1.3, 0, 0.15)
    bench.after(4.5, lambda: bench.mock.add("person", 1.3, 0))
    assert bench.call("go_to", target={"x": 2.3, "y": 0}).status == "success"
    assert min(gaps) > 0.03


def test_it_keeps_clear_of_a_table_top_that_the_lidar_cannot_see():
    bench = Bench(room=6)
    bench.mock.add("table", 1.2, 0, size=(0.8, 0.8, 0.04), bottom=0.7)
    gaps = closest_approach(bench, 1.2, 0, 0.4)
    assert bench.call("go_to", target={"x": 2.3, "y": 0}).status == "success"
    assert min(gaps) > 0.03


@pytest.mark.parametrize(("door", "reason"), [(0.8, ""), (0.56, ""), (0.4, "no_path")])
@pytest.mark.slow
def test_a_door_must_fit_the_base(door, reason):
    bench = Bench(room=5)
    for side in (-1, 1):
        bench.mock.add(None, 1.0, 0.6 + side * (door / 2 + 2), size=(0.1, 4, 2))
    assert bench.call("go_to", target={"x": 1.8, "y": -1.5}).reason == reason


def test_it_goes_up_to_someone_in_a_doorway_off_a_narrow_hall(write):
    world = """
        rooms: [{name: hall, x: [0, 5], y: [0, 0.95]}, {name: den, x: [1.5, 4.5], y: [0.95, 4]}]
        doors: [{at: [3, 0.95], width: 0.8}]
        people: [{at: [3, 0.95], facing: 270}]
        robot: {at: [0.7, 0.475]}
    """
    tree = "sim: {expect: {near: person}}\ndo: [find: {target: person, into: them}, go_to: $them]"
    report = bt_stretch.run(write(tree), world=write(world, "hall.yaml"))
    assert (report.status, report.sim.expected, report.sim.collisions) == ("success", True, 0)


def test_it_pulls_away_from_a_wall_before_it_turns():
    bench = Bench()
    bench.mock.add(None, 0.42, 0, size=(0.4, 0.4, 1))
    gaps = closest_approach(bench, 0.42, 0, 0.2)
    assert bench.call("turn", angle=3).reason == "blocked"
    assert min(gaps) > 0
    bench = Bench()
    bench.mock.add(None, 0.42, 0, size=(0.4, 0.4, 1))
    gaps = closest_approach(bench, 0.42, 0, 0.2)
    assert bench.call("go_to", target={"x": 0, "y": -1.2}).status == "success"
    assert min(gaps) > 0.02


def test_a_full_turn(bench):
    bench.run("do: [look_around]")
    assert bench.call("turn", angle=-6.28).status == "success"
    assert bench.mock.pose.heading == pytest.approx(0, abs=0.04)


def test_a_search_ends_when_there_is_nothing_more_to_see(bench):
    assert bench.call("find", target="person").reason == "not_found"
    assert bench.call("fully_explored").status == "success"


def test_a_robot_that_cannot_move_does_not_call_the_home_explored():
    assert Bench(room=0.6).call("explore").status == "failure"


def test_it_leaves_the_arm_a_way_past_a_door_frame():
    bench = Bench(room=5, holding=True)
    bench.mock.add("person", 1.5, 0)
    bench.mock.add(None, 0.95, 1.3, size=(0.1, 2.44, 2))
    assert bench.call("handover", release="timer").reason == "dropped"  # it got to the end; boxes take nothing


def test_it_does_not_drive_on_with_the_arm_out(bench):
    reach = "sequence: [wait: 3, move_arm: {lift: 0.8, extension: 0.5}]"
    report = bench.run(f"do: [look_around, parallel: {{branches: [go_to: {{target: {{x: 1.2, y: 0}}}}, {reach}]}}]")
    assert report.reason == "arm_out"
    assert bench.mock.pose.x < 0.6


@pytest.mark.parametrize("jump", [(0, 0.5), (0.6, 0)])
def test_arrival_is_measured(jump):
    bench = Bench(room=6)
    motors = bench.mock.motors
    bench.call("look_around")
    bench.after(7, lambda: setattr(motors, "pose", motors.pose._replace(x=1.15 + jump[0], y=jump[1])))
    assert bench.call("go_to", target={"x": 1.2, "y": 0}).status == "success"
    assert bench.mock.pose[:2] == pytest.approx((1.2, 0), abs=0.1)


def shake(bench, error):
    measure = bench.mock.measure
    bench.mock.measure = lambda: (Pose(*np.add(bench.mock.pose, error())), *measure()[1:])


def test_a_noisy_pose_does_not_hold_the_robot_up(bench):
    dice = np.random.default_rng(0)
    shake(bench, lambda: dice.normal(0, 0.002, 3))
    report = bench.run("do: [nod_head, look_around, turn: 0.5, say: done]")
    assert (report.status, report.seconds < 45) == ("success", True)


def test_a_base_that_never_rests_fails_what_waits_for_it(bench):
    shake(bench, lambda: (0, 0, 0.1 * min(bench.ctx.now(), 14)))
    assert bench.run("do: [wait: 1, nod_head]").reason == "not_still"


def test_the_distance_to_furniture_is_not_taken_from_a_neighbour_that_got_into_its_box():
    bench = Bench(room=6)
    bench.mock.add("sofa", 2.4, 0, size=(0.8, 1.8, 0.8))
    bench.call("look_around")
    objects = bench.ctx.memory.objects
    sofa = objects.instance_of(bench.call("recall", target="sofa").result)
    sofa.cloud.add(np.random.default_rng(0).uniform((1.3, 1.0, 0.0), (1.5, 1.2, 0.3), (len(sofa.cloud) // 25, 3)))
    objects.publish([sofa])
    assert bench.call("go_to", target=sofa.thing).status == "success"
    x, y, _ = bench.mock.pose
    assert math.hypot(2.0 - x, max(abs(y) - 0.9, 0)) == pytest.approx(0.8, abs=0.25)
