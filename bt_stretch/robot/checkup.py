"""Whether a robot is ready, found without moving it."""

import contextlib
import statistics
import time
from collections.abc import Iterator
from typing import Literal

from bt_stretch.errors import Failed, Unavailable
from bt_stretch.robot.kinematics import CameraName
from bt_stretch.robot.remote import RemoteLink
from bt_stretch.robot.robot import Robot

Finding = tuple[Literal["ok", "warn", "fail"], str, str]
LISTEN_SECONDS = 2.0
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
    cameras: tuple[CameraName, ...] = ("head", "gripper")
    for camera in cameras:
        try:
            depth = link.frame(camera, full_size=True).depth
        except Failed as missing:
            yield "warn", f"{camera} camera", missing.message
        else:
            share = float((depth > 0).mean())
            detail = f"{depth.shape[1]} x {depth.shape[0]}, with depth at {share:.0%} of the pixels"
            yield "ok" if share > 0.1 else "warn", f"{camera} camera", detail
    robot = Robot(link, time.monotonic)
    yield "ok" if (returns := len(robot.scan())) else "fail", "lidar", f"{returns} returns"
    for _ in range(20):
        time.sleep(0.1)
        robot.sense()
    grip = f"position {robot.joints.gripper:.2f}, effort {robot.efforts.gripper:.0f}"
    yield "ok", "gripper", f"{'holds something' if robot.is_holding else 'empty'} ({grip})"
    yield (
        "ok",
        "touch",
        f"noise {robot.touch.noise:.2f}, largest load {max(load for _, load in robot.touch.history):.1f}",
    )
    if "detections" not in link.servo.message:
        yield "warn", "detections", "none are sent, so trees that look around need --perception none"
