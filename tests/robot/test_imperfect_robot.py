"""Each way in which a real Stretch differs from a perfect one, on the mock."""

import random

import pytest

from bt_stretch import BadInput, Unavailable
from bt_stretch.operations.calibrating import calibrate
from bt_stretch.robot.kinematics import OPENING_PER_UNIT, PITCH_STOP
from bt_stretch.telemetry.events import Commanded, Said, Warned
from bt_stretch.testing import Bench

ROBOTS = [(condition, seed) for condition in ("typical", "worn") for seed in range(6)]
on_many_robots = pytest.mark.parametrize(("condition", "seed"), ROBOTS)
HOLD_OUT = "move_arm: {lift: 0.9, extension: 0.2, pitch: 0.2}"


def heard(bench, kind):
    events = []
    bench.ctx.events.subscribe(lambda time, event: isinstance(event, kind) and events.append(event))
    return events


def test_an_unknown_condition_is_refused():
    with pytest.raises(BadInput, match="typical"):
        Bench(robot_condition="typicl")


@on_many_robots
@pytest.mark.slow
def test_air_and_a_thin_thing_read_rightly_through_the_back_off(condition, seed):
    bench = Bench(robot_condition=condition, seed=seed)
    assert bench.run("do: [open_gripper, close_gripper, is_empty, wait: 15, is_empty, open_gripper]").reason == ""
    bench.mock.holding, bench.mock.object_width = True, 0.03 / OPENING_PER_UNIT
    assert bench.run("do: [close_gripper, is_holding, wait: 15, is_holding, nod_head, is_holding]").reason == ""
    assert bench.mock.holding


def test_closing_ends_only_when_the_fingers_have_stopped():
    bench = Bench(robot_condition="typical")
    bench.run("do: [open_gripper]")
    seen = []
    bench.ctx.events.subscribe(
        lambda time, event: isinstance(event, Commanded) and seen.append((event.command, bench.mock.joints.gripper))
    )
    bench.run("do: [close_gripper, move_arm: {lift: 0.7}]")
    assert next(gripper for command, gripper in seen if command.get("joint", [0, 0])[1] == 0.7) < -0.2


def test_a_grip_that_was_emptied_is_not_shut_by_the_next_move():
    bench = Bench(holding=True, robot_condition="worn")
    bench.run("do: [wait: 15]")
    bench.mock.holding, before = False, bench.mock.joints.gripper
    assert bench.run("do: [wait: 1, is_empty, nod_head]").status == "success"
    assert bench.mock.joints.gripper == pytest.approx(before, abs=0.03)


@on_many_robots
def test_head_and_wrist_arrive_despite_offset_friction_and_sag(condition, seed):
    bench, dice = Bench(holding=True, robot_condition=condition, seed=seed), random.Random(seed)
    for _ in range(4):
        pan, tilt, pitch = dice.uniform(-3, 1), dice.uniform(-1.2, 0.2), dice.uniform(-1.2, 0.3)
        assert bench.call("move_head", pan=pan, tilt=tilt).status == "success"
        assert bench.call("move_arm", lift=0.8, pitch=pitch).status == "success"
        joints = bench.mock.joints
        assert (joints.head_pan, joints.head_tilt, joints.wrist_pitch) == pytest.approx((pan, tilt, pitch), abs=0.021)


@on_many_robots
def test_moving_the_lift_leaves_head_and_wrist_where_they_were(condition, seed):
    bench = Bench(holding=True, robot_condition=condition, seed=seed)
    before = bench.mock.joints
    assert bench.call("move_arm", lift=0.65).status == "success"
    after = bench.mock.joints
    assert (after.head_pan, after.head_tilt) == pytest.approx((before.head_pan, before.head_tilt), abs=0.0011)
    assert after.wrist_pitch == pytest.approx(before.wrist_pitch, abs=0.006)


@on_many_robots
def test_a_high_pitch_is_clamped_with_a_warning(condition, seed):
    bench = Bench(holding=True, robot_condition=condition, seed=seed)
    warnings = heard(bench, Warned)
    assert bench.call("move_arm", lift=0.8, pitch=0.56).status == "success"
    assert PITCH_STOP - 0.13 < bench.mock.joints.wrist_pitch <= PITCH_STOP
    assert "clamped" in warnings[0].text


def test_a_dead_wrist_fails_by_name():
    bench = Bench(robot_condition="typical")
    bench.mock.faults.drop_wrist()
    report = bench.call("move_arm", lift=0.8, pitch=0.0)
    assert (report.reason, "wrist_pitch" in report.message) == ("joint_stuck", True)


@pytest.mark.parametrize("at", [0.45, 1.25, 2.05, 3.5, 5.0, 7.3])
def test_a_slam_correction_does_not_move_the_base(at):
    bench = Bench(robot_condition="typical")
    bench.after(at, lambda: bench.mock.faults.jump_pose(x=0.2))
    assert bench.run(f"do: [{HOLD_OUT}, nod_head, stow_arm]").status == "success"
    assert abs(bench.mock.pose.x) < 0.01


def test_a_stop_does_not_wait_for_a_correction_to_settle():
    bench, lifts = Bench(robot_condition="typical"), []
    bench.after(2.5, lambda: bench.mock.faults.jump_pose(x=0.3))
    bench.after(2.8, lambda: (lifts.append(bench.mock.joints.lift), bench.interrupt()))
    assert bench.call("move_arm", lift=1.1).status == "interrupted"
    assert bench.mock.joints.lift < lifts[0] + 0.03
    assert abs(bench.mock.pose.x) < 0.01


def test_a_stalled_camera_is_waited_for_and_never_mapped():
    bench = Bench(robot_condition="typical")
    bench.mock.add("chair", 1.2, 0, size=(0.4, 0.4, 0.8))
    bench.mock.faults.stall_camera("head", 6)
    assert bench.call("look_around").status == "success"
    assert [(thing.label, round(thing.y)) for thing in bench.ctx.memory.objects.things()] == [("chair", 0)]


@pytest.mark.parametrize("camera", ["head", "gripper"])
def test_a_frozen_camera_ends_the_run_by_name(camera):
    bench = Bench()
    bench.mock.faults.stall_camera(camera)
    with pytest.raises(Unavailable, match=f"{camera} camera is frozen"):
        bench.run(f"do: [wait: 0.2, take_picture: {camera}]")
    assert 10 <= bench.ctx.now() < 11


def test_the_base_waits_at_rest_for_a_late_lidar():
    bench, moving = Bench(robot_condition="typical"), []
    bench.run("do: [wait: 3]")
    bench.after(1, lambda: bench.mock.faults.delay_lidar(2.5, 7))
    bench.after(6, lambda: moving.append(bench.mock.moving))
    assert bench.call("turn", angle=3.0).status == "success"
    assert moving == [False]
    assert bench.mock.pose.heading == pytest.approx(3.0, abs=0.05)


@pytest.mark.parametrize("node", ["turn: 1", "look_around"])
def test_a_lidar_that_stays_late_ends_the_run_by_name(node):
    bench = Bench()
    bench.mock.faults.delay_lidar()
    with pytest.raises(Unavailable, match="lidar"):
        bench.run(f"do: [wait: 3, {node}]")
    assert bench.mock.pose == (0, 0, 0)


@pytest.mark.parametrize("step", [-4.0, 4.0])
def test_a_step_in_effort_is_no_pull_and_hides_none(step):
    bench = Bench(holding=True)
    bench.mock.add("person", 0, -1.2)
    bench.run(f"do: [{HOLD_OUT}]")
    bench.after(3, lambda: bench.mock.faults.step_effort(arm=step))
    assert bench.call("wait_until_taken", seconds=10).reason == "not_taken"
    bench.mock.pull = 3.0
    assert bench.call("wait_until_taken", seconds=3).status == "success"


@pytest.mark.parametrize(("holding", "pull", "reason"), [(True, 3.0, ""), (True, 0.0, "dropped"), (False, 0.0, "")])
def test_the_release_is_measured(holding, pull, reason):
    bench = Bench(holding=holding)
    bench.run(f"do: [{HOLD_OUT}]")
    bench.after(3, lambda: setattr(bench.mock, "pull", pull))
    report = bench.run("do: [look_at_held: {into: offered}, wait: 4, open_gripper, confirm_taken: $offered]")
    assert report.reason == reason


@on_many_robots
def test_calibration_measures_this_robot(condition, seed):
    bench = Bench(robot_condition=condition, seed=seed)
    measured, traits = bench.call(calibrate).result, bench.mock.motors.traits
    assert measured.stiffness == pytest.approx(traits.spring.stiffness, abs=1)
    assert measured.contact == pytest.approx(traits.spring.contact, abs=0.002)
    assert (measured.head_pan_offset, measured.head_tilt_offset) == pytest.approx(traits.head_offset, abs=0.002)


@pytest.mark.parametrize("at", [0.05, 2])
def test_an_object_lost_on_the_way_is_not_taken_for_an_empty_gripper(at):
    bench = Bench(holding=True)
    bench.after(at, lambda: setattr(bench.mock, "holding", False))
    assert bench.run(f"do: [{HOLD_OUT}, look_at_held]").reason == "dropped"
    assert bench.run("do: [wait: 1, look_at_held]").status == "success"


@pytest.mark.parametrize("release", ["despot", "pull"])
@pytest.mark.slow
def test_an_object_that_is_pulled_from_the_fingers_is_handed_over(release):
    bench = Bench(holding=True, robot_condition="worn")
    bench.mock.add("person", 0, -1.3)

    def snatch(time, event):
        if isinstance(event, Said) and event.text == "Please take it.":
            bench.mock.pull = 10.0
            bench.after(0.5, lambda: setattr(bench.mock, "holding", False))

    bench.ctx.events.subscribe(snatch)
    assert bench.call("handover", release=release).reason == ""


@pytest.mark.parametrize("seed", range(40))
def test_a_worn_head_gets_near_enough_to_both_ends_of_its_travel(seed):
    tree = "do: [move_head: {pan: 1.5, tilt: 0.4}, move_head: {pan: -3.9, tilt: -1.53}]"
    assert Bench(robot_condition="worn", seed=seed).run(tree).status == "success"


def test_a_joint_that_was_pushed_between_two_runs_is_left_there(bench):
    bench.call("nod_head")
    motors = bench.mock.motors
    motors.joints, motors.targets = motors.joints._replace(lift=0.8), motors.targets._replace(lift=0.8)
    bench.ctx.clock.next_tick()
    assert bench.call("nod_head").status == "success"
    assert bench.mock.joints.lift == 0.8


def test_a_small_move_of_a_jammed_servo_is_no_success():
    bench = Bench(robot_condition="typical")
    bench.mock.faults.drop_wrist()
    assert bench.run("do: [wait: 0.2, move_arm: {yaw: 0.1}]").reason == "joint_stuck"


@on_many_robots
def test_an_object_that_turns_in_the_grip_is_still_held(condition, seed):
    bench = Bench(robot_condition=condition, seed=seed)
    bench.call("open_gripper")
    bench.mock.holding, bench.mock.object_width = True, 0.31
    bench.call("close_gripper")
    bench.after(0.1, lambda: setattr(bench.mock, "object_width", 0.0))
    bench.after(0.3, lambda: setattr(bench.mock, "object_width", 0.22))
    assert bench.run("do: [nod_head, wait: 1, is_holding]").status == "success"
