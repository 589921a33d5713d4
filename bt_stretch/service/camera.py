"""Pictures for whoever watches. Only the ticking thread may touch the robot, so it takes them on request."""

import threading
import time

from PIL import Image

from bt_stretch.errors import Failed, Unavailable
from bt_stretch.questions.evidence import as_jpeg
from bt_stretch.robot.kinematics import CameraName
from bt_stretch.robot.link import Frame
from bt_stretch.robot.robot import STALE_SECONDS, Robot
from bt_stretch.service.orders import Conflict

SHARED_FOR, PATIENCE = 0.3, 2.0  # seconds: for which watchers get the same picture; that one waits for a new one


class Camera:
    def __init__(self, name: CameraName) -> None:
        self._name = name
        self._wanted, self._taken = threading.Event(), threading.Event()
        self._shot: Frame | str = ""  # or why there is none
        self._one_at_a_time = threading.Lock()
        self._jpeg, self._good_until = b"", 0.0

    def take_if_wanted(self, robot: Robot) -> None:
        if not self._wanted.is_set():
            return
        self._wanted.clear()
        try:
            is_frozen = robot.picture_age(self._name) > STALE_SECONDS
            self._shot = f"the {self._name} camera gives no new picture" if is_frozen else robot.frame(self._name)
        except (Failed, Unavailable) as error:
            self._shot = str(error)
        self._taken.set()

    def jpeg(self) -> bytes:
        """Never an old picture in place of a new one."""
        if not self._one_at_a_time.acquire(timeout=PATIENCE):
            raise Conflict("the robot is too busy to take a picture")
        try:
            if time.monotonic() > self._good_until:
                self._jpeg = as_jpeg(Image.fromarray(self._next_frame().rgb))
                self._good_until = time.monotonic() + SHARED_FOR
            return self._jpeg
        finally:
            self._one_at_a_time.release()

    def _next_frame(self) -> Frame:
        self._taken.clear()
        self._wanted.set()
        shot = self._shot if self._taken.wait(PATIENCE) else "the robot is too busy to take a picture"
        if isinstance(shot, str):
            raise Conflict(shot)
        return shot
