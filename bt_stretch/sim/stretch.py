"""The simulated robot: motors that drive the physics, and sensors that read it with noise."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bt_stretch.robot.kinematics import (
    OPENING_PER_UNIT,
    STOWED,
    WRIST,
    Array,
    CameraName,
    Joints,
    Pose,
    camera_pose,
    grasp_pose,
)
from bt_stretch.robot.link import Frame
from bt_stretch.robot.poses import frame_change
from bt_stretch.sim.conditions import Traits
from bt_stretch.sim.holes import holes_in
from bt_stretch.sim.model import SERVOS
from bt_stretch.sim.motors import Motors
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.scene import LIDAR_RAYS, Scene

DEPTH_NOISE = 0.003  # metres at 1 m; it grows with the square of the depth
LIDAR_NOISE = 0.005
EFFORT_NOISE, EFFORT_DRIFT, DRIFT_SECONDS = 0.5, 1.0, 30.0  # one newton reads as one percent
NEAREST = {"head": 0.2, "gripper": 0.07}
FINGER_EFFORT = 4.0  # percent, for each newton with which one finger presses
SPRING_EFFORT = 2.4  # the same for spring fingers: eased to 18%, they still hold the rated payload of 1.5 kg
_SLIP = 0.03  # how far the wheels' set point may run ahead of a base that is held back


class SimulatedStretch:
    def __init__(
        self, physics: Physics, seed: int, held: int | None, traits: Traits, effort_noise: float = 1.0
    ) -> None:
        self.physics = physics
        self.motors = Motors(physics.world.robot, STOWED, traits)
        self.said: list[tuple[float, str]] = []
        self.on_picture: Callable[[Frame], None] = lambda frame: None
        self._effort_noise = effort_noise
        self._effort_dice, self._sensor_dice = (np.random.default_rng([seed, stream]) for stream in (2, 3))
        self._drift = self._effort_dice.normal(0, EFFORT_DRIFT, 2)
        self._noise = np.zeros(2)
        self._grain = self._sensor_dice.standard_normal(2 * 640 * 480, np.float32)  # drawn from at random offsets
        self._positions = [physics.model.joint(name).qposadr[0] for name in SERVOS]
        self._rates = [physics.model.joint(name).dofadr[0] for name in SERVOS]
        self._last_shots: dict[tuple[CameraName, bool], tuple[Scene, Frame]] = {}
        if held is not None:
            self._start_holding(held)
        physics.data.act[:] = self._set_points()
        physics.data.qpos[self._positions] = self._set_points()
        physics.data.qpos[self._positions[-2:]] = 0.0 if held is None else self._width(held) / 2
        physics.data.joint("middle").qpos[0] = STOWED.arm / 2
        physics.refresh()

    @property
    def pose(self) -> Pose:
        return Pose(*self.physics.data.qpos[self._positions[:3]].tolist())

    @property
    def joints(self) -> Joints:
        return self._joints(self.physics.data.qpos[self._positions], self.motors.joints)

    @property
    def grasp_point(self) -> Array:
        point: Array = self._on_arm(self.pose, grasp_pose(self.joints))[:3, 3]
        return point

    def advance(self, seconds: float) -> None:
        data, motors, pose = self.physics.data, self.motors, self.pose
        if pose.distance_to(*motors.pose[:2]) > _SLIP or abs(pose.heading - motors.pose.heading) > 3 * _SLIP:
            motors.pose = pose
        opening = float(data.qpos[self._positions[-2:]].sum()) / OPENING_PER_UNIT
        held = self.physics.gripped()
        motors.fingers.meet(None if held is None else opening)
        motors.payload = 0.0 if held is None else self.physics.mass(held)
        motors.advance(seconds)
        data.ctrl[:] = (self._set_points() - data.act) / seconds
        self.physics.step(seconds)
        kept = math.exp(-seconds / DRIFT_SECONDS)
        wander, white = self._effort_dice.standard_normal((2, 2))
        self._drift = kept * self._drift + EFFORT_DRIFT * math.sqrt(1 - kept**2) * wander
        self._noise = self._effort_noise * (self._drift + EFFORT_NOISE * white)

    def carry_to(self, pose: Pose) -> None:
        data, held = self.physics.data, self.physics.gripped()
        change = frame_change(self.pose, pose).matrix()
        if held is not None:
            self.physics.put(held, (change @ (*data.xpos[held], 1))[:3], change[:3, :3] @ data.xmat[held].reshape(3, 3))
        self.motors.pose = pose
        data.qpos[self._positions[:3]] = data.act[:3] = pose
        self.physics.refresh()

    def measure(self) -> tuple[Pose, Joints, Joints, Joints]:
        data = self.physics.data
        _, _, _, lift, arm, yaw, pitch, roll, left, right = data.actuator_force.tolist()
        squeeze = -self.motors.fingers.load(self.motors.joints.gripper)
        if self.physics.gripped() is not None and not self.motors.traits.spring:
            squeeze = FINGER_EFFORT * min((left + right) / 2, 0.0)
        wrist = (100 * torque / SERVOS[name][2] for name, torque in zip(WRIST[::-1], (roll, pitch, yaw), strict=True))
        efforts = Joints(lift + 30 + self._noise[0], arm + self._noise[1], max(squeeze, -100.0), *wrist)
        return self.pose, self.joints, self._joints(data.qvel[self._rates], self.motors.velocities), efforts

    def aim(self, camera: CameraName, full_size: bool) -> Callable[[], Frame]:
        scene, placement = self.physics.scene(), camera_pose(camera, self.joints)
        pose = self._on_arm(self.pose, placement) if camera == "gripper" else self.pose.matrix() @ placement
        start = self._sensor_dice.integers(len(self._grain) // 2)

        def develop() -> Frame:
            shot = self._last_shots.get((camera, full_size))
            if not shot or shot[0] is not scene or np.abs(shot[1].pose - pose).max() > 2e-4:
                shot = self._last_shots[(camera, full_size)] = (
                    scene,
                    scene.photograph(camera, pose, 1.0 if full_size else 0.5, self.motors.traits.focal_scale),
                )
            frame = shot[1]
            if camera == "head":
                self.on_picture(frame)
            grain = self._grain[start : start + frame.depth.size].reshape(frame.depth.shape)
            depth = frame.depth + DEPTH_NOISE * frame.depth**2 * grain
            depth[frame.depth < NEAREST[camera]] = 0.0
            if holes := self.motors.traits.depth_holes:
                depth[holes_in(frame, holes, np.random.default_rng(start))] = 0.0
            return replace(frame, depth=depth)

        return develop

    def sweep(self) -> Callable[[], Array]:
        scene, pose = self.physics.scene(), self.pose
        return lambda: scene.scan(pose, self._sensor_dice.normal(0, LIDAR_NOISE, LIDAR_RAYS))

    def speak(self, text: str) -> None:
        self.said.append((self.physics.time, text))

    def _set_points(self) -> Array:
        to = self.motors.joints
        finger = self._finger_gap() * OPENING_PER_UNIT / 2
        return np.array(
            [*self.motors.pose, to.lift, to.arm, to.wrist_yaw, to.wrist_pitch, to.wrist_roll, finger, finger]
        )

    def _finger_gap(self) -> float:
        """In gripper units. On an object it is less than the object's width, by as much as gives the squeeze."""
        fingers, position = self.motors.fingers, self.motors.joints.gripper
        if fingers.width is None:
            return fingers.gap(position)
        if not self.motors.traits.spring:
            return position
        effort_per_unit = SPRING_EFFORT * SERVOS["left_finger"][0] * OPENING_PER_UNIT / 2
        return max(fingers.gap(position), fingers.width) - fingers.load(position) / effort_per_unit

    def _on_arm(self, base: Pose, nominal: Array) -> Array:
        """Where a part of the gripper truly is in the world."""
        placement = nominal.copy()
        placement[:3, 3] += self.motors.traits.arm_offset
        in_world: Array = base.matrix() @ placement
        return in_world

    @staticmethod
    def _joints(servos: Array, motors: Joints) -> Joints:
        """The gripper reports its servo and not its springy fingers, and nothing loads the head."""
        lift, arm, yaw, pitch, roll = servos[3:8].tolist()
        return motors._replace(lift=lift, arm=arm, wrist_yaw=yaw, wrist_pitch=pitch, wrist_roll=roll)

    def _width(self, body: int) -> float:
        return self.physics.items[body].size[1]

    def _start_holding(self, body: int) -> None:
        self.motors.start_holding(self._width(body) / OPENING_PER_UNIT, self.physics.mass(body))
        grasp = self._on_arm(self.physics.world.robot, grasp_pose(self.motors.joints))
        depth, _, height = self.physics.items[body].size
        tilt = grasp[:3, :3]
        self.physics.put(body, grasp[:3, 3] + tilt @ (max(depth / 2 - 0.05, 0.0), 0, -height * 0.45), tilt)
