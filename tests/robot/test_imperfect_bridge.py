"""The faults that show only on the wire, against `sim serve`."""

import json

import pytest

import bt_stretch
from served import served


def findings(result):
    return {line["check"]: line for line in map(json.loads, result.stdout.splitlines())}


@pytest.mark.slow
def test_doctor_names_a_dead_wrist_a_frozen_camera_and_a_late_lidar(cli):
    with served() as robot:
        robot.simulation.faults.drop_wrist()
        robot.simulation.faults.stall_camera("gripper")
        robot.simulation.faults.delay_lidar()
        result = cli("doctor", "--json", *robot.flags)
    failed = {name: line["detail"].split(":")[0] for name, line in findings(result).items() if line["status"] == "fail"}
    assert failed == {"wrist": "dead", "gripper camera": "frozen", "lidar": "late"}
    assert result.returncode == 3


@pytest.mark.slow
def test_calibration_asks_first_and_is_then_used(cli, tmp_path):
    with served(holding=None) as robot:
        before = robot.simulation.motors.targets
        declined = cli("doctor", "--calibrate", *robot.flags, input="")
        assert (declined.returncode, robot.simulation.motors.targets) == (3, before)
        assert cli("doctor", "--calibrate", *robot.flags, input="y\n").returncode == 0
        (file,) = tmp_path.glob("config/bt-stretch/robots/*.json")
        assert json.loads(file.read_text())["version"] == 1
        assert findings(cli("doctor", "--json", *robot.flags))["calibration"]["detail"] == str(file)
        file.write_text(file.read_text().replace('"version": 1', '"version": 2'))
        with pytest.raises(bt_stretch.BadInput, match="version"):
            bt_stretch.run("handover", **robot.address)


@pytest.mark.slow
def test_calibration_leaves_a_held_thing_alone(cli, tmp_path):
    with served() as robot:
        result = cli("doctor", "--calibrate", "--yes", *robot.flags)
        assert robot.simulation.physics.gripped() is not None
    assert result.returncode == 3
    assert not list(tmp_path.glob("config/**/*.json"))


@pytest.mark.slow
def test_a_repeated_picture_under_a_new_pose_is_not_used(write):
    tree = write("do: [move_head: {pan: -1}, take_picture]")
    with served() as robot:
        robot.simulation.faults.stall_camera("head")
        report = bt_stretch.run(tree, **robot.address)
    assert (report.reason, "head camera is frozen" in report.message) == ("unavailable", True)


@pytest.mark.slow
def test_a_late_scan_is_not_driven_on(write):
    with served() as robot:
        robot.simulation.faults.delay_lidar()
        report = bt_stretch.run(write("do: [turn: 1]"), **robot.address)
        assert robot.simulation.motors.pose.heading == 0
    assert (report.reason, "lidar" in report.message) == ("unavailable", True)
