import contextlib
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import zmq

import bt_stretch
from bt_stretch import Unavailable
from bt_stretch.robot import pickles
from bt_stretch.sim import publishing
from served import BESIDE, served, until

SPIN = "do: [repeat: {do: [turn: 6]}]"


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@contextlib.contextmanager
def commanding(server):
    """A client that knows no better."""
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.connect(f"tcp://127.0.0.1:{server.port + 1}")
        socket.recv()  # the subscription
        yield lambda message: socket.send(message if isinstance(message, bytes) else pickle.dumps(message))


def run_while(server, tree, action):
    def once_moving():
        until(lambda: server.simulation.motors.moving)
        action()

    thread = threading.Thread(target=once_moving)
    thread.start()
    report = bt_stretch.run(tree, **server.address)
    thread.join()
    return report


@pytest.mark.slow
def test_the_handover_succeeds_over_a_poor_network(cli):
    port = random.SystemRandom().randrange(30_000, 32_000)
    flags = f"sim serve --tree handover --world {BESIDE} --port {port} --delay 0.1 --loss 0.1 --json".split()
    with subprocess.Popen([sys.executable, "-m", "bt_stretch", *flags], stdout=-1, stderr=-1, text=True) as server:
        try:
            server.stderr.readline()
            done = cli("run", "handover", "--robot-ip", "127.0.0.1", "--robot-port", port, "--json")
            assert json.loads(done.stdout)["status"] == "success", done.stdout
            verdict = json.loads(server.stdout.readline())
        finally:
            server.terminate()
    assert (verdict["expected"], verdict["drops"], verdict["collisions"]) == (True, 0, 0)


@pytest.mark.slow
def test_releasing_the_run_stop_resumes_nothing(write):
    with served() as server:
        report = run_while(
            server, write("do: [move_arm: {lift: 1.1}]"), lambda: setattr(server.bridge, "runstopped", True)
        )
        assert (report.reason, "run-stop" in report.message) == ("unavailable", True)
        server.bridge.runstopped = False
        time.sleep(1.5)
        assert server.simulation.motors.joints.lift < 0.7
        assert server.simulation.physics.gripped() is not None


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("vanish", "gone silent"),
        ("die", "command thread"),
        ("restart", "restarted"),
        ("rival", "another program"),
        ("lidar", "lidar"),
    ],
)
@pytest.mark.slow
def test_a_fault_ends_the_run_and_says_what_to_do(write, monkeypatch, fault, cause):
    with served() as server:
        working = publishing.surroundings

        def rival():
            with commanding(server) as send:
                for _ in range(20):
                    send({"step": 10_000})
                    time.sleep(0.02)

        action = {
            "vanish": server.vanish,
            "die": lambda: setattr(server.bridge, "death", "killed"),
            "restart": lambda: (setattr(server.bridge, "death", "starting"), setattr(server.bridge, "_step", -1)),
            "rival": rival,
            "lidar": lambda: monkeypatch.setattr(
                publishing, "surroundings", lambda state, scan, _: working(state, scan, 1.0)
            ),
        }[fault]
        report = run_while(server, write(SPIN), action)
        assert (report.reason, cause in report.message) == ("unavailable", True), report.message
        until(lambda: fault == "vanish" or not server.simulation.motors.moving)


@pytest.mark.slow
def test_an_unfit_or_absent_robot_is_exit_3_before_anything_moves(cli, write, monkeypatch):
    def refusal(server, tree, *flags):
        done = cli("run", tree, *server.flags, *flags)
        assert (done.returncode, "Running" in done.stdout) == (3, False)
        return done.stderr

    monkeypatch.setattr(publishing, "_detections", lambda frame: {})
    with served() as server:
        assert "only the simulator sends" in refusal(server, "explore", "--perception", "labels")
        assert cli("run", write("do: [nod_head]"), *server.flags).returncode == 0
        server.homed = False
        assert "stretch_robot_home.py" in refusal(server, write("do: [nod_head]"))
        assert cli("doctor", *server.flags).returncode == 3
    assert "no robot answers" in refusal(server, "explore")


@pytest.mark.slow
def test_doctor_moves_nothing_and_copes_without_a_gripper_camera(cli, write):
    with served(gripper_camera=False) as server:
        before = server.simulation.motors.targets
        done = cli("doctor", "--json", *server.flags)
        findings = {line["check"]: line["status"] for line in map(json.loads, done.stdout.splitlines())}
        assert (done.returncode, findings["gripper camera"], findings["head camera"]) == (0, "warn", "ok")
        assert (server.simulation.motors.targets, server.bridge.poll().mode) == (before, "navigation")
        assert bt_stretch.run(write("do: [take_picture: gripper]"), **server.address).reason == "no_camera"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_the_base_stops_when_the_client_is_stopped_or_killed(write, number):
    with served() as server:
        with subprocess.Popen([sys.executable, "-m", "bt_stretch", "run", write(SPIN), *server.flags]) as client:
            until(lambda: server.simulation.motors.pose.heading > 0.3)
            client.send_signal(number)
        assert number == signal.SIGKILL or (client.returncode, server.simulation.motors.moving) == (130, False)
        until(lambda: not server.simulation.motors.moving)
        assert server.simulation.motors.pose.heading < 1.5
        assert number == signal.SIGINT or any("lapsed" in line for line in server.log)


def test_the_served_bridge_springs_the_real_ones_traps():
    with served() as server, commanding(server) as send:
        send({"step": 1, "xyt": np.array([0.4, 0, 0]), "nav_relative": True})
        until(lambda: server.simulation.motors.moving)
        send({"step": 2, "control_mode": "manipulation"})
        time.sleep(0.1)
        send({"step": np.int64(3), "joint": [0, 0.7, 0, 0, 0, 0]})
        until(lambda: server.bridge.death)
        assert server.simulation.motors.pose.x > 2.24
    assert [word for word in ("xyt blocks", "2 was never read", "has died") if word not in "".join(server.log)] == []


def test_the_server_refuses_what_is_not_data(tmp_path):
    with served() as server, commanding(server) as send:
        for message in ({"step": 1, "say": Touches(tmp_path / "ran")}, b"junk", [1], {"step": 1, "say": "a" * 100_000}):
            send(message)
        send({"step": 1, "say": "fine"})
        until(lambda: server.simulation.robot.said)
    assert (len(server.log), server.simulation.robot.said[0][1], list(tmp_path.iterdir())) == (4, "fine", [])


@pytest.mark.parametrize("key", ["extra", "base_pose", "step", "oversized"])
def test_the_client_refuses_what_is_not_data(write, tmp_path, monkeypatch, key):
    wrong = {
        "extra": Touches(tmp_path / "ran"),
        "base_pose": np.full(3, np.nan),
        "step": "1",
        "oversized": bytes(100_000),
    }
    honest = publishing.state_message
    monkeypatch.setattr(publishing, "state_message", lambda *parts: honest(*parts) | {key: wrong[key]})
    with served() as server, pytest.raises(Unavailable, match="refused a message"):
        bt_stretch.run(write("do: [nod_head]"), **server.address)
    assert not (tmp_path / "ran").exists()


SAMPLE = {
    "arrays": [np.arange(6, dtype=np.float32).reshape(2, 3).T, np.zeros(0, np.uint8), np.eye(2)],
    "scalars": (np.float64(1.5), np.bool_(True), 2**40, -1, None, "é", b"\0"),
}


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_pickles_read_as_pickle_reads_them(protocol):
    np.testing.assert_equal(pickles.loads(pickle.dumps(SAMPLE, protocol), 9999), SAMPLE)


def test_pickles_that_would_blow_up_are_refused():
    nested = [0]
    for _ in range(60):
        nested = [nested, nested]
    for value in (nested, np.array([None]), {(1, 2): 3}, {1}, np.zeros(2, ">f8")):
        with pytest.raises(pickles.Refused):
            pickles.loads(pickle.dumps({"value": value}), 9999)


def test_a_damaged_pickle_is_read_or_refused():
    dice, refused = random.Random(0), 0
    for _ in range(5000):
        content = bytearray(pickle.dumps(SAMPLE, dice.choice([4, 5])))
        for _ in range(dice.randint(1, 3)):
            content[dice.randrange(len(content))] = dice.randrange(256)
        try:
            assert isinstance(pickles.loads(bytes(content), 9999), dict)
        except pickles.Refused:
            refused += 1
    assert refused > 2500


@pytest.mark.slow
def test_holding_keeps_the_squeeze_when_the_effort_does_not_show_it(write, monkeypatch):
    honest = publishing.state_message
    monkeypatch.setattr(publishing, "state_message", lambda *parts: honest(*parts) | {"joint_efforts": np.zeros(11)})
    with served() as server:
        assert bt_stretch.run(write("do: [nod_head]"), holding="cup", **server.address).status == "success"
        assert server.simulation.motors.targets.gripper == -0.3


@pytest.mark.slow
def test_the_arm_is_stopped_when_another_program_cuts_in(write):
    with served() as server, commanding(server) as send:

        def cut_in():
            for _ in range(10):  # the bridge keeps only the newest command, so a single one may be lost
                send({"step": 500})
                time.sleep(0.02)

        report = run_while(server, write("do: [move_arm: {lift: 1.1}]"), cut_in)
        assert "another program" in report.message
        assert server.simulation.motors.targets.lift < 0.8
