"""What a behaviour may rely on, whichever robot it runs on."""

import contextlib
import math
import random

import numpy as np
import pytest

from bt_stretch import Failed
from bt_stretch.engine.clock import RealClock, VirtualClock
from bt_stretch.robot.kinematics import HIGHEST, LOWEST, Joints
from bt_stretch.robot.remote import RemoteLink
from bt_stretch.robot.robot import Robot
from bt_stretch.sim.bridge import Bridge
from bt_stretch.sim.mock import MockStretch
from served import served, simulation


class Rig:
    def __init__(self, link, clock, bridge):
        self.robot, self.clock, self.bridge = Robot(link, clock.now), clock, bridge

    def tick(self):
        self.robot.act()
        self.clock.next_tick()
        self.robot.sense()
        assert self.bridge.death is None

    def until(self, condition, each_tick=lambda: None):
        deadline = self.clock.now() + 30
        while not condition():
            assert self.clock.now() < deadline
            each_tick()
            self.tick()

    def finish(self, handle):
        self.until(lambda: handle.done)

    def halt(self):
        self.robot.halt()
        self.tick()
        self.until(lambda: self.robot.at_rest)


@contextlib.contextmanager
def rigged(kind, **network):
    if kind == "wire":
        with served(**network) as server, contextlib.closing(RemoteLink("127.0.0.1", server.port)) as link:
            link.wait_for_streams()
            link.ping()
            yield Rig(link, RealClock(), server.bridge)
    else:
        clock = VirtualClock()
        bridge = Bridge(MockStretch(holding=True) if kind == "mock" else simulation(), clock.now)
        yield Rig(bridge, clock, bridge)


@pytest.fixture(params=["mock", "simulator", "wire"])
def rig(request):
    with rigged(request.param) as rig:
        yield rig


@pytest.mark.slow
def test_each_joint_arrives_and_the_grip_is_kept(rig):
    robot = rig.robot
    targets = {"lift": 0.66, "arm": 0.08, "wrist_yaw": 0.4, "wrist_pitch": -0.5, "wrist_roll": -0.3, "head_pan": -1.0}
    rig.finish(robot.move_joints(**targets))
    assert {name: getattr(robot.joints, name) for name in targets} == pytest.approx(targets, abs=0.02)
    assert robot.is_holding
    for wrong in ({"lift": 1.2}, {"arm": math.nan}, {"elbow": 0}, {"lift": 0.0, "wrist_pitch": -1.5}):
        with pytest.raises(Failed):
            robot.move_joints(**wrong)
    rig.finish(robot.move_joints(gripper=0.4))
    assert not robot.is_holding


@pytest.mark.slow
def test_a_cancelled_motion_stops_and_spares_the_others(rig):
    robot = rig.robot
    lift, arm = robot.move_joints(lift=1.1), robot.move_joints(arm=0.2)
    rig.until(lambda: robot.joints.lift > 0.62)
    lift.cancel()
    rig.finish(arm)
    rig.halt()
    assert robot.joints.lift < 0.7
    assert robot.is_holding


@pytest.mark.slow
def test_the_base_stops_before_the_robot_speaks_or_moves_a_joint(rig):
    robot, start = rig.robot, rig.robot.pose
    with robot.drive() as drive:
        rig.until(lambda: robot.pose.x > start.x + 0.05, lambda: drive.set_velocity(0.1, 0))
        speech, motion, motors = robot.say("Hello."), robot.move_joints(head_pan=1), rig.bridge.body.motors

        def keep_driving():
            drive.set_velocity(0.1, 0)
            # The gripper's servo may back off by itself at any time, which no command can prevent.
            moves_a_joint = any(motors.velocities._replace(gripper=0.0)) or motors.is_opening
            assert not (motors.base_moving and (moves_a_joint or speech.ends))

        rig.until(lambda: speech.done and motion.done, keep_driving)
        paused = robot.pose.x
        rig.until(lambda: robot.pose.x > paused + 0.02, lambda: drive.set_velocity(0.1, 0))
    rig.halt()
    assert not motors.moving


@pytest.mark.slow
def test_the_sensors_agree_on_where_the_room_is(rig):
    robot = rig.robot
    rig.finish(robot.move_joints(head_tilt=-0.3))
    for full_size in (False, True):
        rig.until(lambda: robot.is_still(full_size=full_size))  # noqa: B023
        frame = robot.frame(full_size=full_size)
        rows, columns = np.indices(frame.depth.shape)
        points = frame.unproject(rows, columns, frame.depth) - (robot.pose.x, robot.pose.y, 0)
        assert np.median(points[-3, :, 2]) == pytest.approx(0, abs=0.01)
        assert np.median(points[3], axis=0)[:2] == pytest.approx((1.975, 0), abs=0.035)
        assert frame.rgb[-3, 9, 0] >= frame.rgb[-3, 9, 2]  # no floor here is blue
    x, y = robot.scan().T
    assert np.median(x[(np.abs(y) < 0.2) & (x > 0)]) == pytest.approx(1.975, abs=0.035)
    assert np.hypot(x, y).min() > 1
    assert robot.frame("gripper").depth.shape[0] < robot.frame("gripper").depth.shape[1]


@pytest.mark.parametrize(("kind", "seed"), [*(("mock", seed) for seed in range(30)), ("wire", 0), ("wire", 1)])
@pytest.mark.slow
def test_no_mix_of_commands_and_cancellations_kills_the_bridge(kind, seed):
    dice = random.Random(seed)
    with rigged(kind, **({"delay": 0.05 * seed, "loss": 0.2} if kind == "wire" else {})) as rig:
        robot, handles, drive = rig.robot, [], None
        for _ in range(120 if kind == "wire" else 600):
            with contextlib.suppress(Failed):
                match dice.randrange(24):
                    case 0 | 1:
                        name = dice.choice([name for name in Joints._fields if name != "gripper"])
                        target = np.float32(dice.uniform(getattr(LOWEST, name) - 0.1, getattr(HIGHEST, name) + 0.1))
                        handles.append(robot.move_joints(**{name: target}))
                    case 2 | 3 | 4:
                        handles.append(drive := robot.drive())
                    case 5:
                        handles.append(robot.say(np.str_("a")))
                    case 6:
                        robot.halt()
                    case 7 | 8 | 9 | 10 if handles:
                        handles.pop(dice.randrange(len(handles))).cancel()
                if drive:
                    drive.set_velocity(np.float64(dice.uniform(-0.3, 0.3)), dice.choice([0, 1, math.inf]))
            rig.tick()
        rig.halt()
        assert robot.is_holding
        assert not rig.bridge.body.motors.moving


def test_the_stop_leaves_on_the_tick_of_the_pending_acknowledgement():
    with rigged("mock") as rig:
        sent, deliver = [], rig.bridge.send
        rig.bridge.send = sent.append
        rig.robot.drive().set_velocity(0.1, 0)
        rig.tick()
        rig.robot.halt()
        for _ in range(3):
            rig.tick()
        assert len(sent) == 1
        deliver(sent[0])
        rig.tick()
        rig.robot.act()
        assert sent[1] == {"step": 1, "base_velocity": {"v": 0, "w": 0}}
