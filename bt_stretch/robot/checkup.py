"""Whether a robot is ready, found without moving it."""

import contextlib
import math
import statistics
import time
from collections.abc import Iterator
from typing import Literal

from bt_stretch.errors import BadInput, Failed, Unavailable
from bt_stretch.robot.calibration import load_calibration
from bt_stretch.robot.kinematics import WRIST, CameraName
from bt_stretch.robot.link import State
from bt_stretch.robot.remote import RESTART, RemoteLink
from bt_stretch.robot.robot import STALE_SECONDS, Robot

Finding = tuple[Literal["ok", "warn", "fail"], str, str]
LISTEN_SECONDS = 2.0
WATCH_SECONDS, TICK_SECONDS = 4.0, 0.1
FROZEN_SECONDS = 3.5  # of one picture
LEAST_DEPTH_SHARE = 0.1
UNCALIBRATED = "none, so a thin thing that is held from the start may read as air; run doctor with --calibrate"
SLOWEST = {"state": 10.0, "servo": 2.0, "observation": 2.0}  # messages a second
LONGEST_ROUND_TRIP = 0.3  # a velocity lapses after 0.5 s


def examine(host: str, port: int) -> Iterator[Finding]:
    with contextlib.closing(RemoteLink(host, port)) as link:
        try:
            link.wait_for_streams()
            yield from _rates(link)
            homed, stopped = (link.state.message.get(key) is True for key in ("is_homed", "is_runstopped"))
            yield ("ok", "homing", "homed") if homed else ("fail", "homing", "not homed")
            yield ("fail", "run-stop", "pressed") if stopped else ("ok", "run-stop", "released")
            trip = statistics.median(link.ping() for _ in range(5))
            yield (
                "ok" if trip < LONGEST_ROUND_TRIP else "warn",
                "commands",
                f"latency {trip * 1000:.0f} ms there and back",
            )
            yield from _sensors(link)
        except Unavailable as error:
            yield "fail", "robot", str(error)


def _rates(link: RemoteLink) -> Iterator[Finding]:
    before, end = [stream.count for stream in link.streams], time.monotonic() + LISTEN_SECONDS
    while time.monotonic() < end:
        time.sleep(0.002)
        for stream in link.streams:
            stream.refresh()
    for stream, count in zip(link.streams, before, strict=True):
        rate = (stream.count - count) / LISTEN_SECONDS
        yield "ok" if rate >= SLOWEST[stream.name] else "warn", f"{stream.name} stream", f"{rate:.1f} messages a second"


def _sensors(link: RemoteLink) -> Iterator[Finding]:
    calibration = None
    try:
        calibration = load_calibration(link.calibration_path)
    except BadInput as error:
        yield "fail", "calibration", str(error)
    else:
        yield (
            ("ok", "calibration", str(link.calibration_path)) if calibration else ("warn", "calibration", UNCALIBRATED)
        )
    robot, states = Robot(link, time.monotonic, calibration=calibration), []
    for _ in range(round(WATCH_SECONDS / TICK_SECONDS)):
        time.sleep(TICK_SECONDS)
        robot.sense()
        states.append(robot.state)
    yield _camera(link, "head", states[-1])
    yield _camera(link, "gripper", states[-1])
    yield _lidar(link, robot, states)
    yield _wrist(states)
    grip = f"position {robot.joints.gripper:.2f}, effort {robot.efforts.gripper:.0f}"
    yield "ok", "gripper", f"{'holds something' if robot.is_holding else 'empty'} ({grip})"
    largest_load = max((load for _, load in robot.touch.history), default=0.0)
    yield "ok", "touch", f"noise {robot.touch.noise:.2f}, largest load {largest_load:.1f}"
    if "detections" not in link.servo.message:
        yield "ok", "detections", "none are sent, as on any real robot, so runs load pretrained models"


def _camera(link: RemoteLink, camera: CameraName, state: State) -> Finding:
    name = f"{camera} camera"
    try:
        depth = link.frame(camera, full_size=True).depth
    except Failed as missing:
        return "warn", name, missing.message
    age = max(freshness.age for feed, freshness in state.pictures.items() if feed.camera == camera)
    if age >= FROZEN_SECONDS:
        return "fail", name, f"frozen: the same picture for {age:.0f} s; check its cable, and {RESTART}"
    share = float((depth > 0).mean())
    detail = f"{depth.shape[1]} x {depth.shape[0]}, with depth at {share:.0%} of the pixels"
    return "ok" if share > LEAST_DEPTH_SHARE else "warn", name, detail


def _lidar(link: RemoteLink, robot: Robot, states: list[State]) -> Finding:
    returns = len(robot.scan())
    if not returns:
        return "fail", "lidar", "0 returns"
    age = statistics.median(state.scan_age for state in states)
    if math.isinf(age):
        return "fail", "lidar", f"stalled: the same scan for {WATCH_SECONDS:g} s; {RESTART}"
    if age > STALE_SECONDS:
        advice = "check the network, and that the robot's clock agrees with this computer's"
        return "fail", "lidar", f"late: its scans are {age:.1f} s old, so the robot will not drive; {advice}"
    if not link.lidar.clocks_agree:
        advice = "so a lidar that is always late may go unnoticed; set both by NTP"
        return "warn", "lidar", f"{returns} returns; the clocks differ by {abs(link.lidar.least_lag):.1f} s, {advice}"
    return "ok", "lidar", f"{returns} returns, {age:.1f} s old"


def _wrist(states: list[State]) -> Finding:
    """A servo that has left its bus keeps its last reading. One that bears weight never reads the same for long."""
    silent = [
        name
        for name in WRIST
        if len({(getattr(state.joints, name), getattr(state.efforts, name)) for state in states}) == 1
    ]
    if not silent:
        return "ok", "wrist", "its three servos answer"
    advice = "stop the bridge, run stretch_robot_dynamixel_reboot.py on the robot, home it, and start the bridge"
    unchanged = f"the readings of {', '.join(silent)} have not changed in {WATCH_SECONDS:g} s"
    if "wrist_pitch" in silent:
        return "fail", "wrist", f"dead: {unchanged}; {advice}"
    return "warn", "wrist", f"{unchanged}, as may happen without a load; if a move fails, {advice}"
