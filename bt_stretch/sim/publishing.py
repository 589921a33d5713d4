"""The messages that the real bridge would publish, made from the simulator."""

import io
from typing import Any

import numpy as np
from PIL import Image

from bt_stretch.robot.jpeg2000 import Jpeg2000
from bt_stretch.robot.kinematics import LIDAR_AT, Array, CameraName, Joints
from bt_stretch.robot.link import Frame, State
from bt_stretch.robot.messages import GRIPPER_GAMMA, MISSING_RANGE, SERVO_CAMERAS, Message
from bt_stretch.sim.scene import LIDAR_RAYS


def vector(joints: Joints, base_x: float = 0.0) -> Array:
    return np.array([base_x, 0.0, 0.0, *joints])


def state_message(state: State, at_goal: bool, homed: bool, runstopped: bool) -> Message:
    return {
        "base_pose": np.array(state.pose),
        "ee_pose": state.gripper,
        "joint_positions": vector(state.joints, state.base_x),
        "joint_velocities": vector(state.velocities),
        "joint_efforts": vector(state.efforts),
        "control_mode": state.mode,
        "at_goal": at_goal,
        "is_homed": homed,
        "is_runstopped": runstopped,
        "step": state.step,
    }


def servo_pictures(camera: CameraName, frame: Frame, state: State, codec: Jpeg2000) -> Message:
    rgb = frame.rgb if camera == "head" else (255 * (frame.rgb / 255) ** (1 / GRIPPER_GAMMA)).round().astype(np.uint8)
    lens = _as_sent(frame, 239.5) if camera == "head" else frame.intrinsics
    own = {
        "color_image": _colour(rgb),
        "depth_image": _depth(frame, codec),
        "color_image/shape": rgb.shape,
        "depth_image/shape": frame.depth.shape,
        "color_camera_K": lens,
        "depth_camera_K": lens,
        "image_scaling": 0.5,
        "depth_scaling": 0.001,
        "pose": frame.pose,
    }
    message = {f"{SERVO_CAMERAS[camera]}/{key}": value for key, value in own.items()}
    if camera == "head":
        message |= {
            "ee/pose": state.gripper,
            "robot/config": vector(state.joints, state.base_x),
            **_detections(frame),
        }
    return message


def full_pictures(frame: Frame, state: State, codec: Jpeg2000) -> Message:
    return {
        "rgb": _colour(frame.rgb),
        "depth": _depth(frame, codec),
        "camera_K": _as_sent(frame, 479).astype(np.float32),
        "camera_pose": frame.pose,
        "ee_pose": state.gripper,
        "joint": vector(state.joints, state.base_x),
        "joint_velocities": vector(state.velocities),
        "rgb_width": frame.rgb.shape[0],  # swapped, as on the robot
        "rgb_height": frame.rgb.shape[1],
        **_detections(frame),
    }


def surroundings(state: State, scan: Array, stamp: float) -> Message:
    missing = np.tile((MISSING_RANGE, 0.0), (LIDAR_RAYS - len(scan), 1))
    return {
        "gps": np.array(state.pose[:2]),
        "compass": np.array(state.pose[2:]),
        "lidar_points": np.vstack([LIDAR_AT[:2] - scan, missing]),
        "lidar_timestamp": stamp,
        "pose_graph": [],
        "last_motion_failed": False,
    }


def _as_sent(frame: Frame, mirror: float) -> Array:
    lens = frame.intrinsics.copy()
    lens[0, 2] = mirror - lens[0, 2]
    return lens


def _colour(rgb: Any) -> Any:
    return _encode(rgb[..., ::-1], "JPEG")  # red and blue change places, as on the robot


def _depth(frame: Frame, codec: Jpeg2000) -> Any:
    return np.frombuffer(codec.convert((frame.depth * 1000).round().clip(0, 65_535).astype(np.uint16)), np.uint8)


def _detections(frame: Frame) -> Message:
    """Only what is in view is named. Pixel value n belongs to label n - 1."""
    assert frame.segments
    shown = np.bincount(frame.segments.index.ravel() + 1) > 0
    shown[0] = True
    labels = [frame.segments.labels[index] for index in np.flatnonzero(shown[1:])]
    image = (np.cumsum(shown) - 1).astype(np.uint16)[frame.segments.index + 1]
    return {"detections": {"image": _encode(image, "PNG"), "labels": labels}}


def _encode(image: Any, kind: str) -> Any:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, kind, quality=90, compress_level=1)
    return np.frombuffer(encoded.getvalue(), np.uint8)
