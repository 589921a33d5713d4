"""`--map`: a memory that lasts from one run to the next."""

import os
import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.memory.map_file import Snapshot, disagreement, load_map, snapshot, write_map
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.occupancy import LIDAR_RANGE
from bt_stretch.memory.safe_file import claimed, replacing
from bt_stretch.memory.view import View
from bt_stretch.robot.kinematics import Pose
from bt_stretch.telemetry.events import Warned
from bt_stretch.views.recording import is_recorded_map

SAVE_EVERY = 40.0  # seconds on the robot's clock; the rest of a minute is for the save itself
BUSY_SECONDS = 30.0  # of the wall's, that a save waits for a job that has the memory


class KeptMap:
    """It claims the file until `close`. A recording's copy is only read, so that the run can be repeated again."""

    def __init__(self, path: Path) -> None:
        self._path, self._memory = path, Memory(Pose())
        self._may_save = not is_recorded_map(path)
        self._saving = threading.Lock()
        with ExitStack() as claim:
            if self._may_save:
                self._claim_in(claim)
            if path.exists():
                load_map(path, self._memory)
            self._saved = snapshot(self._memory)
            self._claim = claim.pop_all()

    def close(self) -> None:
        with self._saving:
            self._may_save = False
            self._claim.close()

    def give_to(self, ctx: Context) -> None:
        """Check it against the encoder, and against what the robot senses before it moves. Then keep it saved."""
        robot = ctx.robot
        ctx.perception.on_load(self._check_encoder)
        ctx.perception.keeps_features = True  # a later run may ask for anything
        scan = robot.scan()
        view = View(robot.frame(), robot.pose, robot.joints, robot.is_holding)
        if cause := disagreement(self._memory, robot.pose.to_world(scan[np.hypot(*scan.T) < LIDAR_RANGE]), view):
            raise BadInput(
                f"{self._path}: the map does not fit where the robot stands: {cause}. Start the bridge with the robot "
                "where, and facing as, it stood when the map was begun, or use another map file"
            )
        ctx.memory = replace(self._memory, home=ctx.memory.home, held=ctx.memory.held)
        ctx.jobs.add_chore(self._keep_saving(ctx))

    def save(self, memory: Memory, *, only_news: bool = False) -> None:
        with self._saving:
            if not self._may_save:
                return
            arrays = self._snapshot_of(memory)
            if only_news and self._path.exists() and _same(arrays, self._saved):
                return
            try:
                with replacing(self._path) as file:
                    write_map(arrays, file)
            except OSError as error:
                raise self._not_saved(error.strerror or str(error)) from None
            self._saved = arrays

    def _check_encoder(self, role: str, model: Any) -> None:
        saved = self._memory.voxels.encoder
        if role == "encoder" and saved and saved != model.name:
            raise BadInput(
                f"{self._path}: its features are from the encoder '{saved}', and this run uses '{model.name}'; "
                "use the same --perception, or another map file"
            )

    def _claim_in(self, stack: ExitStack) -> None:
        folder = self._path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise BadInput(f"{self._path}: the map could not be saved, since its folder is missing or read-only")
        try:
            stack.enter_context(claimed(self._path))
        except BlockingIOError:
            raise BadInput(f"{self._path}: another run is using this map; let it end, or use a copy") from None
        except OSError as error:
            raise BadInput(f"{self._path}: the map could not be locked: {error.strerror}") from None

    def _keep_saving(self, ctx: Context) -> Steps[None]:
        failing = False
        while True:
            try:
                yield from ctx.background(partial(self.save, ctx.memory, only_news=True))
                failing = False
            except Unavailable as error:
                if not failing:
                    ctx.events.emit(Warned(str(error)))
                failing = True
            yield from ctx.sleep(SAVE_EVERY)

    def _snapshot_of(self, memory: Memory) -> Snapshot:
        if not memory.lock.acquire(timeout=BUSY_SECONDS):
            raise self._not_saved(f"a background job has held the memory for {BUSY_SECONDS:g} s")
        try:
            return snapshot(memory)
        finally:
            memory.lock.release()

    def _not_saved(self, cause: str) -> Unavailable:
        return Unavailable(f"{self._path}: the map was not saved ({cause}); any old one is kept")


def _same(one: Snapshot, other: Snapshot) -> bool:
    return one.keys() == other.keys() and all(np.array_equal(one[name], other[name]) for name in one)
