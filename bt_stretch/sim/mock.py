"""A Stretch without physics or noise, in one small room of boxes. Tests read it and poke it."""

from collections.abc import Callable

import numpy as np

from bt_stretch.robot.kinematics import STOWED, Array, CameraName, Joints, Pose, camera_pose, grasp_pose, wrap
from bt_stretch.robot.link import Frame
from bt_stretch.sim.conditions import traits_for
from bt_stretch.sim.faults import Faults
from bt_stretch.sim.motors import CUP_MASS, Motors
from bt_stretch.sim.scene import Scene

Box = tuple[str | None, Array, Array, tuple[int, int, int]]  # label, centre, half sizes and colour
_OBJECT_WIDTH = 0.2  # in gripper units
_HELD_OUT = 0.05  # metres of the arm
_OBJECT_RGB, _PERSON_RGB = (205, 35, 35), (50, 100, 210)
_ARM_RISE = np.array([0.0, 0.0, 0.5])  # for each metre toward the shoulder
_TOUCHING = 0.1  # metres from the grasp centre, within which a box named person has a hand on the object
_IDEAL_SQUEEZE = 40.0  # percent effort, with which ideal fingers stall on the object


class MockStretch:
    """It starts stowed at the origin of a square room, facing +x."""

    def __init__(
        self, *, holding: bool = False, room: float = 4.0, robot_condition: str = "ideal", seed: int = 0
    ) -> None:
        traits = traits_for(robot_condition, seed)
        self.motors = Motors(Pose(), STOWED, traits)
        self.faults = Faults(traits, seed)
        """Makes the pose jump, a camera stall, the lidar lag, an effort step or the wrist die."""
        self.object_width = _OBJECT_WIDTH
        """In gripper units."""
        if holding:
            self.motors.start_holding(self.object_width, CUP_MASS)
        self.holding = holding
        """Whether an object is between the fingers. When they open, whoever pulls has it, or else it falls."""
        self.pull = 0.0
        """The effort with which someone pulls the gripper outward. The cameras then see them, and their arm."""
        self._was_holding, self._was_taken = holding, False
        self.said: list[str] = []
        self._boxes: list[Box] = []
        self._scene: Scene | None = None
        self.add(None, 0, 0, size=(room, room, 0.1), bottom=-0.1)
        for side in (-room / 2 - 0.05, room / 2 + 0.05):
            self.add(None, side, 0, size=(0.1, room + 0.2, 2.4))
            self.add(None, 0, side, size=(room + 0.2, 0.1, 2.4))

    @property
    def pose(self) -> Pose:
        return self.motors.pose._replace(heading=wrap(self.motors.pose.heading))

    @property
    def joints(self) -> Joints:
        return self.motors.joints

    @property
    def moving(self) -> bool:
        return self.motors.moving

    def add(
        self,
        label: str | None,
        x: float,
        y: float,
        *,
        size: tuple[float, float, float] = (0.3, 0.3, 1.7),
        bottom: float = 0.0,
        rgb: tuple[int, int, int] = (150, 150, 150),
    ) -> None:
        """Put a box in the room. The detector reports it under `label`, unless that is None."""
        self._boxes.append((label, np.array([x, y, bottom + size[2] / 2]), np.array(size) / 2, rgb))
        self._scene = None

    def carry_to(self, x: float, y: float, heading: float = 0.0) -> None:
        """Lift the robot and put it down here. The pose that it reports does not change."""
        self.faults.slam.overlook(self.motors.pose, Pose(x, y, heading))
        self.motors.pose = Pose(x, y, heading)

    def remove(self, label: str) -> None:
        self._boxes = [box for box in self._boxes if box[0] != label]
        self._scene = None

    # The bridge's side.

    def advance(self, seconds: float) -> None:
        self.motors.fingers.meet(self.object_width if self.holding else None)
        self.motors.payload = CUP_MASS if self.holding else 0.0
        self.motors.advance(seconds)
        if self.motors.is_opening and self.joints.gripper > self.object_width:
            self.holding = False
        if self._was_holding and not self.holding:
            self._was_taken = self.pull > 0
        self._was_holding = self.holding
        self._was_taken &= self.joints.arm > _HELD_OUT

    def measure(self) -> tuple[Pose, Joints, Joints, Joints]:
        squeeze = self.motors.fingers.load(self.joints.gripper)
        if self.holding and not self.motors.traits.spring:
            squeeze = _IDEAL_SQUEEZE if self.joints.gripper < self.object_width - 0.03 else 0.0
        return self.pose, self.joints, self.motors.velocities, Joints(arm=-self.pull, gripper=-squeeze)

    def aim(self, camera: CameraName, full_size: bool) -> Callable[[], Frame]:
        extras = self._at_the_gripper()
        scene = _scene_of(self._boxes + extras) if extras else self._shapes()
        pose = self.pose.matrix() @ camera_pose(camera, self.joints)
        return lambda: scene.photograph(camera, pose, 1.0 if full_size else 0.15)

    def sweep(self) -> Callable[[], Array]:
        scene, pose = self._shapes(), self.pose
        return lambda: scene.scan(pose)

    def speak(self, text: str) -> None:
        self.said.append(text)

    def _shapes(self) -> Scene:
        if self._scene is None:
            self._scene = _scene_of(self._boxes)
        return self._scene

    def _at_the_gripper(self) -> list[Box]:
        """The object while it is held out, and whoever has a hand on it."""
        grasp = (self.pose.matrix() @ grasp_pose(self.joints))[:3, 3]
        outward = self.pose.matrix()[:3, :3] @ (0.0, -1.0, 0.0)
        boxes: list[Box] = []
        if (self.holding or self._was_taken) and self.joints.arm > _HELD_OUT:
            boxes.append((None, grasp, np.full(3, 0.03), _OBJECT_RGB))
        if self.pull > 0 or self._was_taken or (self.holding and self._is_touched(grasp)):
            for distance in np.arange(0.06, 0.4, 0.04):  # an arm of cubes, since boxes cannot be turned
                boxes.append((None, grasp + distance * (outward + _ARM_RISE), np.full(3, 0.03), _PERSON_RGB))
            body = (grasp + 0.5 * outward) * (1, 1, 0) + (0, 0, 0.85)
            boxes.append((None, body, np.array([0.12, 0.12, 0.85]), _PERSON_RGB))
        return boxes

    def _is_touched(self, grasp: Array) -> bool:
        people = ((centre, half) for label, centre, half, _ in self._boxes if label == "person")
        return any(np.linalg.norm(np.maximum(np.abs(grasp - centre) - half, 0)) < _TOUCHING for centre, half in people)


def _scene_of(boxes: list[Box]) -> Scene:
    labels, positions, sizes, colours = zip(*boxes, strict=True)
    return Scene(
        np.zeros(len(labels), np.int32),
        np.array(sizes),
        np.array(positions),
        np.tile(np.eye(3), (len(labels), 1, 1)),
        np.array(colours, float),
        np.array([-1 if label is None else index for index, label in enumerate(labels)], np.int16),
        tuple(label or "" for label in labels),
    )
