"""The map of a robot that is at work, for reading and naming from other threads."""

import base64
import io
import threading
import time
from collections.abc import Callable
from typing import Any

from bt_stretch.errors import Unavailable
from bt_stretch.memory.cloud import CELL
from bt_stretch.memory.memory import Memory
from bt_stretch.running.stretch import Stretch
from bt_stretch.service.orders import Conflict
from bt_stretch.views.map_picture import floor_picture
from bt_stretch.views.map_text import describe_map

SHARED_FOR = 2.0  # seconds; finding the rooms is slow, and keeps the robot's own jobs from the memory
PATIENCE = 2.0  # seconds that it waits for one of those jobs


class LiveMap:
    def __init__(self) -> None:
        self._described: dict[str, Any] | None = None
        self._good_until = 0.0
        self._one_at_a_time = threading.Lock()

    def outdate(self) -> None:
        self._good_until = 0.0

    def described(self, stretch: Stretch | None) -> dict[str, Any]:
        """While the robot is away, or a job has its memory, this is the map as it was last described."""
        with self._one_at_a_time:
            if stretch and time.monotonic() > self._good_until:
                self._describe(stretch.ctx.memory)
            if self._described is None:
                raise Conflict("the map is not ready yet")
            return self._described

    def edit(self, stretch: Stretch, change: Callable[[Memory], None]) -> None:
        """It is on the disk when this returns."""
        memory, kept = stretch.ctx.memory, stretch.kept_map
        if kept and not kept.is_proved:
            raise Conflict("the robot has not found itself in the map yet; it will when it next runs")
        if not memory.lock.acquire(timeout=PATIENCE):
            raise Conflict("the robot is busy with its map; try again")
        try:
            change(memory)
        finally:
            memory.lock.release()
        self.outdate()
        try:
            if kept:
                kept.save()
        except Unavailable as error:
            raise Conflict(f"the robot has taken it in, but {error}") from None

    def _describe(self, memory: Memory) -> None:
        if memory.lock.acquire(timeout=PATIENCE):
            try:
                described, rooms = describe_map(memory), memory.survey()
            finally:
                memory.lock.release()
            png = io.BytesIO()
            floor_picture(rooms).save(png, "png")
            size = [cells * CELL for cells in rooms.plan.shape]
            floor = {
                "origin": rooms.plan.origin.tolist(),
                "size": size,
                "png": base64.b64encode(png.getvalue()).decode(),
            }
            self._described = described | {"floor": floor}
        self._good_until = time.monotonic() + SHARED_FOR
