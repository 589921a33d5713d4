"""The bridge's three streams, checked and turned into our own types. Pictures are decoded on first use."""

import io
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bt_stretch.errors import Failed, Unavailable
from bt_stretch.robot.jpeg2000 import Jpeg2000
from bt_stretch.robot.kinematics import LIDAR_AT, Array, CameraName, Joints, Pose
from bt_stretch.robot.link import Frame, Segments, State
from bt_stretch.robot.pickles import Refused

Message = dict[str, Any]
OBSERVATION, COMMANDS, STATE, SERVO = range(4)  # added to the first port
SERVO_CAMERAS: dict[CameraName, str] = {"head": "head_cam", "gripper": "ee_cam"}
GRIPPER_GAMMA = 2.5
MISSING_RANGE = 100.0
_MOST_PIXELS = 1280 * 1280


def numbers(message: Message, key: str, *shape: int) -> Array:
    """A -1 in the shape allows any length."""
    value = message.get(key)
    fits = isinstance(value, np.ndarray) and value.ndim == len(shape)
    if not fits or any(wanted not in (-1, length) for wanted, length in zip(shape, np.shape(value), strict=True)):  # type: ignore[arg-type]
        raise Refused(f"its '{key}' is missing or has the wrong shape")
    array = np.asarray(value, float)
    if key != "lidar_points" and not (np.abs(array) < 1e6).all():
        raise Refused(f"its '{key}' is not finite")
    return array


def joints_in(message: Message, key: str) -> Joints:
    return Joints(*numbers(message, key, 11)[3:].tolist())


def read_state(message: Message) -> State:
    mode, step = message.get("control_mode"), message.get("step")
    if not isinstance(mode, str) or mode not in ("navigation", "manipulation", "none") or not isinstance(step, int):
        raise Refused("its 'control_mode' or 'step' is missing or wrong")
    if not all(isinstance(message.get(key), bool) for key in ("is_homed", "is_runstopped")):
        raise Refused("its 'is_homed' or 'is_runstopped' is missing or wrong")
    positions, velocities, efforts = (
        joints_in(message, f"joint_{key}") for key in ("positions", "velocities", "efforts")
    )
    return State(
        Pose(*numbers(message, "base_pose", 3).tolist()),
        positions,
        velocities,
        efforts,
        mode,  # type: ignore[arg-type]
        step,
        gripper=None if message.get("ee_pose") is None else numbers(message, "ee_pose", 4, 4),
        base_x=float(numbers(message, "joint_positions", 11)[0]),
    )


def read_scan(message: Message) -> Array:
    points = numbers(message, "lidar_points", -1, 2)
    in_base: Array = LIDAR_AT[:2] - points[np.hypot(*points.T) < MISSING_RANGE / 2]
    return in_base


def picture_keys(camera: CameraName, full_size: bool) -> tuple[str, ...]:
    """Of the colour, the depth, the intrinsics and the pose."""
    if full_size:
        return ("rgb", "depth", "camera_K", "camera_pose")
    return tuple(f"{SERVO_CAMERAS[camera]}/{key}" for key in ("color_image", "depth_image", "color_camera_K", "pose"))


class WireFrame(Frame):
    """Reading `rgb`, `depth` or `segments` takes milliseconds, so do it in a background job."""

    def __init__(self, message: Message, camera: CameraName, full_size: bool, codec: Jpeg2000) -> None:
        colour, depth, lens, pose = picture_keys(camera, full_size)
        if colour not in message and camera == "gripper":
            raise Failed("no_camera", "this robot has no gripper camera")
        try:
            intrinsics = numbers(message, lens, 3, 3).copy()
            # The bridge sends None when a transform is late. Such a frame is skipped, and the next may do.
            placement = np.full((4, 4), np.nan) if message.get(pose) is None else numbers(message, pose, 4, 4)
        except Refused as error:
            raise Unavailable(f"the robot's {camera} picture is unusable: {error}") from None
        if camera == "head":  # the bridge turns the picture upright, but does not mirror its principal point
            intrinsics[0, 2] = (479 if full_size else 239.5) - intrinsics[0, 2]
        vars(self).update(intrinsics=intrinsics, pose=placement, _camera=camera, _codec=codec)
        vars(self).update(_colour=message.get(colour), _depth=message.get(depth), _found=message.get("detections"))

    _camera: CameraName
    _codec: Jpeg2000
    _colour: Any
    _depth: Any
    _found: Any

    @cached_property
    def rgb(self) -> NDArray[np.uint8]:
        pixels = self._decode(self._colour, "JPEG", ("RGB",))[..., ::-1]  # the bridge encodes RGB as if it were BGR
        return (255 * (pixels / 255) ** GRIPPER_GAMMA).round().astype(np.uint8) if self._camera == "gripper" else pixels

    @cached_property
    def depth(self) -> NDArray[np.float32]:
        return np.asarray(self._aligned(self._decode(self._depth, "JPEG2000", ("I;16",))) / 1000, np.float32)

    @cached_property
    def segments(self) -> Segments | None:
        if self._camera != "head" or not isinstance(self._found, dict):
            return None
        index, labels = (
            self._aligned(self._decode(self._found.get("image"), "PNG", ("I;16",))),
            self._found.get("labels"),
        )
        if (
            not isinstance(labels, list)
            or index.max() > len(labels)
            or not all(isinstance(label, str) for label in labels)
        ):
            raise Unavailable("the robot's detections do not match their labels")
        return Segments(index.astype(np.int16) - 1, tuple(labels))

    def _aligned(self, image: NDArray[Any]) -> NDArray[Any]:
        if image.shape != self.rgb.shape[:2]:
            raise Unavailable("the robot's colour and depth pictures differ in size")
        return image

    def _decode(self, content: Any, kind: str, modes: tuple[str, ...]) -> NDArray[Any]:
        try:
            if not isinstance(content, np.ndarray) or content.dtype != np.uint8:
                raise ValueError("it is missing")
            image = Image.open(io.BytesIO(content.tobytes()), formats=[kind])  # reads only the header
            if image.mode not in modes or image.width * image.height > _MOST_PIXELS:
                raise ValueError(f"it is {image.width} x {image.height}, in the mode {image.mode}")
            return np.asarray(self._codec.convert(content.tobytes()) if kind == "JPEG2000" else image)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise Unavailable(f"the robot sent a {kind} picture that cannot be read: {error}") from None
