"""What the robot's own software reports of its body: in its units, late, and at times not at all."""

import random
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from bt_stretch.robot.kinematics import WRIST, Array, CameraName, Joints, Pose, camera_pose, grasp_pose, wrap
from bt_stretch.robot.link import Frame, State
from bt_stretch.sim.faults import CAMERAS, Faults
from bt_stretch.sim.motors import Motors

GRIPPER_SPEED_UNIT = 0.0086  # the driver scales the servo's speed so that the fastest close reads about 0.004
WRIST_EFFORT_NOISE = 0.1  # percent
LONGEST_LIDAR_AGE = 15.0  # seconds of scans that are kept


class Body(Protocol):
    motors: Motors
    faults: Faults

    def advance(self, seconds: float) -> None: ...

    def measure(self) -> tuple[Pose, Joints, Joints, Joints]:
        """The true pose, and the joints' positions, velocities and efforts."""

    def aim(self, camera: CameraName, full_size: bool) -> Callable[[], Frame]:
        """Fix the moment of a picture. The slow part may then run later, or on another thread."""

    def sweep(self) -> Callable[[], Array]:
        """The same, for the lidar's returns in the base frame."""

    def speak(self, text: str) -> None: ...


class Driver:
    def __init__(self, body: Body) -> None:
        self._body, self._faults, self._traits = body, body.faults, body.motors.traits
        self._dice = random.Random(0)
        self._time = 0.0
        self._faults.slam.advance(0.0, body.motors.pose)
        self._sweeps = deque([(self._time, body.sweep())])
        self._last_pictures: dict[tuple[CameraName, bool], Callable[[], Frame]] = {}  # of the cameras that are stalled
        self._last_heard: tuple[Joints, Joints] | None = None  # positions and efforts, when the wrist last answered

    @property
    def pose(self) -> Pose:
        """Of the base, as the bridge's filter has it."""
        return self._faults.slam.filtered(self._body.motors.pose)

    def advance(self, seconds: float) -> None:
        self._time += seconds
        self._faults.advance(seconds, self._body.motors)
        self._freeze_stalled_cameras()
        self._body.advance(seconds)
        self._faults.slam.advance(seconds, self._body.motors.pose)
        self._sweeps.append((self._time, self._body.sweep()))
        while self._sweeps[0][0] < self._time - LONGEST_LIDAR_AGE:
            self._sweeps.popleft()

    def state(self) -> State:
        pose, joints, velocities, efforts = self._body.measure()
        if self._traits.spring:
            velocities = velocities._replace(gripper=velocities.gripper * GRIPPER_SPEED_UNIT)
        lift_friction, arm_friction = self._faults.friction
        efforts = efforts._replace(
            lift=efforts.lift + lift_friction,
            arm=efforts.arm + arm_friction,
            **{name: getattr(efforts, name) + self._dice.gauss(0, WRIST_EFFORT_NOISE) for name in WRIST},
        )
        if self._faults.wrist_is_dead and self._last_heard:
            joints = joints._replace(**{name: getattr(self._last_heard[0], name) for name in WRIST})
            efforts = efforts._replace(**{name: getattr(self._last_heard[1], name) for name in WRIST})
        self._last_heard = (joints, efforts)
        base = self._faults.slam.filtered(pose)
        gripper = self._in_map(pose, grasp_pose(joints), on_arm=True)
        return State(base._replace(heading=wrap(base.heading)), joints, velocities, efforts, gripper=gripper)

    def aim(self, camera: CameraName, full_size: bool) -> Callable[[], Frame]:
        """The newest picture, with the newest pose: they do not belong together while the camera is stalled."""
        shoot = self._last_pictures.get((camera, full_size)) or self._body.aim(camera, full_size)
        placement = self.camera_pose(camera)
        return lambda: replace(shoot(), pose=placement)

    def camera_pose(self, camera: CameraName) -> Array:
        pose, joints, _, _ = self._body.measure()
        return self._in_map(pose, camera_pose(camera, joints), on_arm=camera == "gripper")

    def sweep(self, age: float) -> tuple[float, Callable[[], Array]]:
        """The newest scan that is this old, with its true age."""
        old_enough = (entry for entry in reversed(self._sweeps) if entry[0] <= self._time - age + 1e-6)
        taken, scan = next(old_enough, self._sweeps[0])
        return self._time - taken, scan

    def _in_map(self, base: Pose, placement: Array, on_arm: bool) -> Array:
        """Placements jump with SLAM at once, and include as much of the arm's error as its calibration found."""
        calibrated = placement.copy()
        if on_arm:
            calibrated[:3, 3] += self._traits.arm_shown
        in_map: Array = self._faults.slam.sharp(base).matrix() @ calibrated
        return in_map

    def _freeze_stalled_cameras(self) -> None:
        for camera in CAMERAS:
            for key in ((camera, False), (camera, True)):
                if not self._faults.stalled_for(camera):
                    self._last_pictures.pop(key, None)
                elif key not in self._last_pictures:
                    self._last_pictures[key] = self._body.aim(*key)
