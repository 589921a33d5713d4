import math

import numpy as np
import pytest
from PIL import Image

from bt_stretch.testing import Bench


def track(bench, read, seconds=30):
    values = []
    for tick in range(1, seconds * 10):
        bench.after(tick / 10, lambda: values.append(read()))
    return values


def test_say_lasts_as_long_as_the_words_plus_the_pause(bench):
    short, long = (bench.call("say", text="word " * count).seconds for count in (5, 25))
    assert long - short == pytest.approx(20 / 150 * 60, rel=0.15)
    assert bench.call("say", text="word " * 5, pause=2).seconds == pytest.approx(short + 2, abs=0.11)


def test_wait(bench):
    assert bench.call("wait", seconds=1.5).seconds == 1.5


def test_the_arm_rises_before_it_extends(bench):
    seen = track(bench, lambda: bench.mock.joints)
    assert bench.call("move_arm", lift=0.9, extension=0.3, pitch=0.1, yaw=0.5, roll=-1).status == "success"
    assert bench.mock.joints[:6] == pytest.approx((0.9, 0.3, 0, -1, 0.1, 0.5), abs=0.01)
    assert all(joints.lift > 0.89 for joints in seen if joints.arm > 0.02)


def test_the_arm_refuses_the_floor_before_it_moves(bench):
    assert bench.call("move_arm", lift=0.05).reason == "self_collision"
    assert bench.mock.joints.lift == 0.6


def test_the_arm_refuses_what_the_map_holds(bench):
    bench.mock.add("person", 0, -0.75)
    bench.call("look_around")
    assert bench.call("move_arm", lift=0.9, extension=0.4, pitch=0).reason == "arm_blocked"
    assert bench.call("move_arm", lift=0.9, extension=0.05, pitch=0).status == "success"


def test_stowing_from_the_floor_keeps_the_grip():
    bench = Bench(holding=True)
    assert bench.call("move_arm", extension=0.3).status == bench.call("move_arm", lift=0.17).status == "success"
    assert bench.call("stow_arm").status == "success"
    assert bench.mock.joints[:2] == pytest.approx((0.6, 0.01))
    assert bench.mock.holding


@pytest.mark.parametrize(("name", "lift", "pan"), [("manipulation", 0.78, -math.pi / 2), ("navigation", 0.6, 0)])
def test_posture(bench, name, lift, pan):
    bench.call("wave")
    bench.call("posture", name=name)
    assert (bench.mock.joints.lift, bench.mock.joints.head_pan) == pytest.approx((lift, pan))


def test_holding_is_measured():
    bench = Bench(holding=True)
    assert bench.run("do: [close_gripper, is_holding]").status == "success"
    assert bench.run("do: [open_gripper, close_gripper, is_holding]").reason == "empty_gripper"
    assert bench.run("do: [move_gripper: -0.15, is_holding]").reason == "empty_gripper"
    bench.call("move_gripper", position=0.3)
    assert bench.mock.joints.gripper == pytest.approx(0.3)


@pytest.mark.parametrize(("force", "lasts", "reason"), [(3, 9, ""), (12, 0.5, "not_taken"), (1, 9, "not_taken")])
def test_a_pull_counts_and_a_bump_does_not(force, lasts, reason):
    bench = Bench(holding=True)
    bench.after(3, lambda: setattr(bench.mock, "pull", force))
    bench.after(3 + lasts, lambda: setattr(bench.mock, "pull", 0))
    assert bench.call("wait_until_taken", seconds=8).reason == reason
    assert bench.mock.holding


def test_slow_drift_is_no_pull():
    bench = Bench(holding=True)
    track(bench, lambda: setattr(bench.mock, "pull", bench.mock.pull + 0.02))
    assert bench.call("wait_until_taken", seconds=25).reason == "not_taken"


@pytest.mark.parametrize(
    ("gesture", "joint", "swings"),
    [("nod_head", "head_tilt", 2), ("shake_head", "head_pan", 2), ("wave", "wrist_yaw", 3)],
)
def test_a_gesture_swings_and_returns(bench, gesture, joint, swings):
    start = getattr(bench.mock.joints, joint)
    seen = track(bench, lambda: getattr(bench.mock.joints, joint) < start - 0.2)
    assert bench.call(gesture).status == "success"
    assert np.count_nonzero(np.diff(np.array(seen, int)) == 1) == swings
    assert getattr(bench.mock.joints, joint) == pytest.approx(start)


def test_a_gesture_works_at_the_joint_limit(bench):
    assert bench.run("do: [move_head: {pan: 1.5, tilt: -1.53}, nod_head, shake_head, avert_gaze]").status == "success"
    assert bench.mock.joints.head_tilt == pytest.approx(math.radians(-72))


@pytest.mark.parametrize("look", ["look_around", "rotate_in_place"])
def test_looking_around_boxes_what_is_there(bench, look):
    bench.mock.add("box", -1.2, -1.0, size=(0.4, 0.3, 0.5), rgb=(200, 30, 30))
    bench.mock.add("box", 1.4, 0.3, size=(0.3, 0.3, 0.3), rgb=(30, 30, 200))
    assert bench.call(look).status == "success"
    box = bench.call("recall", target="the red box").result
    assert (box.x, box.y, box.z, *box.size) == pytest.approx((-1.2, -1.0, 0.25, 0.4, 0.3, 0.5), abs=0.08)
    assert bench.call("recall", target="green box").reason == "not_found"
    assert len(bench.ctx.memory.objects.things()) == 2


def test_what_has_gone_is_forgotten(bench):
    bench.mock.add("person", 1.3, 0)
    bench.call("look_around")
    bench.mock.remove("person")
    bench.call("look_around")
    assert bench.call("recall", target="person").reason == "not_found"
    assert bench.call("go_to", target={"x": 1.3, "y": 0}).status == "success"


def test_look_at_turns_the_head_the_way_that_it_can(bench):
    bench.call("look_at", target={"x": -1, "y": 0.3, "z": 1.31})
    assert bench.mock.joints[-2:] == pytest.approx((math.atan2(0.3, -1) - math.tau, 0), abs=0.01)


def test_pictures_are_never_overwritten(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    head, gripper = (bench.call("take_picture", camera=camera).result for camera in ("head", "gripper"))
    assert (Image.open(head).size, Image.open(gripper).size) == ((480, 640), (640, 480))
    assert bench.call("take_picture", name="../up").reason == "bad_value"
