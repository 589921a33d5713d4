"""The robot, its cameras and its map in Rerun."""

import io

import numpy as np
import rerun as rr
from PIL import Image

from bt_stretch.engine.events import Event
from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.occupancy import DEPTH_RANGE, ROBOT_HEIGHT
from bt_stretch.memory.view import View
from bt_stretch.memory.voxels import Source
from bt_stretch.perception.colours import RGB
from bt_stretch.robot import kinematics
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH, BASE_HEIGHT, MAST_AT, STOWED, Pose
from bt_stretch.telemetry import events
from bt_stretch.views.text import printable

_ROBOT = (255, 60, 200)  # like nothing in a home
_FRAMES_A_CLOUD = 18  # one look around; the whole cloud is sent each time


class World:
    def __init__(self, stream: rr.RecordingStream) -> None:
        self._stream = stream
        self._robot = events.Moved(Pose(), STOWED, False)
        self._cloud = Cloud()  # tagged with colours
        self._undrawn = 0
        stream.log("world", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
        middle, size = (BASE_BACK + BASE_FRONT) / 2, (BASE_FRONT - BASE_BACK, 2 * BASE_HALF_WIDTH, BASE_HEIGHT)
        base = rr.Boxes3D(centers=[(middle, 0, BASE_HEIGHT / 2)], sizes=[size], colors=_ROBOT, fill_mode="solid")
        stream.log("world/robot/base", base, static=True)

    def take(self, event: Event) -> None:
        match event:
            case events.Moved():
                self._robot = event
                self._draw_robot(event)
            case events.Pictured(camera, jpeg):
                self._stream.log(["cameras", camera], rr.EncodedImage(contents=jpeg, media_type="image/jpeg"))
                if camera == "head":
                    self._add_points(event)
            case events.Mapped(origin, cell, png):
                cells = np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
                for name, value, colour in (("obstacles", 2, (70, 70, 80)), ("frontiers", 3, (255, 150, 0))):
                    places = origin + (np.argwhere(cells == value) + 0.5) * cell
                    points = np.column_stack([places, np.full(len(places), 0.04)])
                    self._stream.log(f"world/{name}", rr.Points3D(points, colors=colour, radii=cell * 0.7))
            case events.Routed(points):
                path = [(x, y, 0.08) for x, y in points]
                self._stream.log("world/path", rr.LineStrips3D([path], colors=(0, 110, 255), radii=0.03))
                self._stream.log("world/target", rr.Points3D(path[-1:], colors=(0, 110, 255), radii=0.1))
            case events.Noticed(things):
                boxes = rr.Boxes3D(
                    centers=np.reshape([thing.centre for thing in things], (-1, 3)),
                    sizes=np.reshape([thing.size for thing in things], (-1, 3)),
                    labels=[printable(thing.label) for thing in things],
                    colors=[tuple((part + 255) // 2 for part in RGB.get(t.colour, RGB["grey"])) for t in things],
                    show_labels=True,
                )
                self._stream.log("world/things", boxes)

    def extent(self) -> tuple[float, float, float] | None:
        """The middle and the width of what has been seen."""
        if not len(self._cloud):
            return None
        low, high = self._cloud.points.min(axis=0), self._cloud.points.max(axis=0)
        return (low[0] + high[0]) / 2, (low[1] + high[1]) / 2, max(high - low)

    def draw_cloud(self) -> None:
        if self._undrawn:
            self._undrawn = 0
            colours = (self._cloud.tags.astype(np.uint32) << 8) | 255
            self._stream.log("world/cloud", rr.Points3D(self._cloud.points, colors=colours, radii=0.025))

    def _draw_robot(self, robot: events.Moved) -> None:
        pose, joints = robot.pose.matrix(), robot.joints
        wrist, grasp = kinematics.wrist_position(joints), kinematics.grasp_pose(joints)[:3, 3]
        head = kinematics.camera_pose("head", joints)
        mast = [(*MAST_AT, 0.0), (*MAST_AT, head[2, 3]), head[:3, 3], head[:3, 3] + 0.2 * head[:3, 2]]
        arm = [(*MAST_AT, wrist[2]), wrist, grasp]
        self._stream.log("world/robot", rr.Transform3D(translation=pose[:3, 3], mat3x3=pose[:3, :3]))
        self._stream.log(
            "world/robot/arm", rr.LineStrips3D([np.array(mast), np.array(arm)], colors=_ROBOT, radii=0.035)
        )

    def _add_points(self, picture: events.Pictured) -> None:
        frame = Source(picture.jpeg, picture.png, np.array(picture.intrinsics), np.array(picture.pose)).frame()
        view = View(frame, self._robot.pose, self._robot.joints, self._robot.holding)
        self._cloud.remove(view.seen_through(self._cloud.points))
        points, depths, rows, columns = view.surface
        keep = (depths < DEPTH_RANGE) & (points[:, 2] < ROBOT_HEIGHT - 0.4)  # whole walls would hide the rooms
        self._cloud.add(points[keep])
        self._cloud.tags[self._cloud.find(points[keep])] = frame.rgb[rows[keep], columns[keep]] @ (1 << 16, 1 << 8, 1)
        self._undrawn += 1
        if self._undrawn >= _FRAMES_A_CLOUD:
            self.draw_cloud()
