"""What passes between `Robot` and whatever carries out its commands: the real bridge, the simulator or the mock."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.kinematics import Array, CameraName, Joints, Pose

Mode = Literal["navigation", "manipulation", "none"]
Command = dict[str, Any]
"""One message in the bridge's own words, such as {"step": 3, "base_velocity": {"v": 0.1, "w": 0.0}}."""


class Feed(NamedTuple):
    """One sequence of pictures."""

    camera: CameraName
    full_size: bool


FEEDS = (Feed("head", False), Feed("head", True), Feed("gripper", False))


def feed_for(camera: CameraName, full_size: bool) -> Feed:
    """The gripper's camera comes in one size."""
    return Feed(camera, full_size and camera == "head")


class Freshness(NamedTuple):
    age: float = 0.0  # seconds since the camera last proved to be alive
    shows_now: bool = True  # whether an unused picture shows the robot as it is now


@dataclass(frozen=True)
class State:
    pose: Pose
    joints: Joints
    velocities: Joints
    efforts: Joints  # percent; positive pushes toward larger positions
    mode: Mode = "navigation"
    step: int = -1  # the highest command number that the bridge has finished
    fresh: bool = True  # False if nothing has come since the last poll
    gripper: Array | None = None  # the grasp centre's pose in the world, with the robot's own calibration
    base_x: float = 0.0  # how far the bridge thinks that the base has rolled in manipulation mode
    pictures: Mapping[Feed, Freshness] = field(default_factory=dict)
    scan_age: float = 0.0  # seconds


@dataclass(frozen=True)
class Segments:
    """What a simulated camera knows of its picture, for the stand-in detector."""

    index: NDArray[np.int16]  # for each pixel, into `labels`; -1 for walls, floor and the robot
    labels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright colour picture with its aligned depth."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32]  # metres along the optical axis; 0 where unknown
    intrinsics: Array
    pose: Array  # of the camera in the world: x right, y down, z forward
    segments: Segments | None = None

    def placed(self, pose: Array) -> "Frame":
        """The same picture with another pose. A picture from the wire stays undecoded."""
        frame = copy.copy(self)
        vars(frame)["pose"] = pose
        return frame

    def unproject(self, rows: NDArray[Any], columns: NDArray[Any], depth: NDArray[Any]) -> Array:
        """The world points at these pixels and depths."""
        (fx, _, cx), (_, fy, cy), _ = self.intrinsics
        local = np.stack([(columns - cx) / fx * depth, (rows - cy) / fy * depth, depth], axis=-1)
        points: Array = local @ self.pose[:3, :3].T + self.pose[:3, 3]
        return points

    def project(self, points: Array) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp], Array]:
        """Of the world points in view: their indices, rows, columns and depths."""
        (fx, _, cx), (_, fy, cy), _ = self.intrinsics
        x, y, z = self.pose[:3, :3].T @ (points - self.pose[:3, 3]).T
        ahead = np.flatnonzero(z > 0.05)
        depth = z[ahead]
        rows, columns = np.rint(y[ahead] / depth * fy + cy), np.rint(x[ahead] / depth * fx + cx)
        height, width = self.depth.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return ahead[inside], rows[inside].astype(np.intp), columns[inside].astype(np.intp), depth[inside]


class Link(Protocol):
    """No method blocks. Any may raise `Unavailable`."""

    def poll(self) -> State:
        """The newest state. Called once a tick."""

    def send(self, command: Command) -> None: ...

    def frame(self, camera: CameraName, full_size: bool) -> Frame: ...

    def scan(self) -> Array:
        """Lidar returns as rows of x and y in the base frame of `scan_age` ago, the robot's own mast among them."""
