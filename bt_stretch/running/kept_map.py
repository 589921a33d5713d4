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
from bt_stretch.errors import BadInput, Failed, Unavailable
from bt_stretch.memory.map_file import Snapshot, disagreement, load_map, snapshot, write_map
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.safe_file import claimed, replacing
from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ScanMap
from bt_stretch.memory.view import View
from bt_stretch.navigation.relocalising import Relocaliser
from bt_stretch.operations.relocating import regain_bearings
from bt_stretch.robot.kinematics import Pose
from bt_stretch.telemetry.events import Warned
from bt_stretch.views.recording import is_recorded_map

SAVE_EVERY = 40.0  # seconds on the robot's clock; the rest of a minute is for the save itself
BUSY_SECONDS = 30.0  # of the wall's, that a save waits for a job that has the memory


class WrongMap(BadInput):
    """The robot cannot find itself in the map."""


class KeptMap:
    """It claims the file until `close`. A recording's copy is only read, so that the run can be repeated again."""

    def __init__(self, path: Path) -> None:
        self._path, self._memory = path, Memory(Pose())
        self._may_save = not is_recorded_map(path)
        self._is_unproved = False  # until the robot has found itself in it
        self._start = Pose()  # by reckoning, where the robot was connected
        self.home: Pose | None = None  # in the map, if it is not that place
        self._saving = threading.Lock()
        with ExitStack() as claim:
            if self._may_save:
                self._claim_in(claim)
            if path.exists():
                load_map(path, self._memory)
            self._saved = snapshot(self._memory)
            self._claim = claim.pop_all()

    @property
    def is_proved(self) -> bool:
        """Whether the robot has found itself in it. Until then it is not saved."""
        return not self._is_unproved

    def close(self) -> None:
        with self._saving:
            self._may_save = False
            self._claim.close()

    def give_to(self, ctx: Context) -> None:
        """Check it against the encoder, and find the robot in it, as far as that needs no move. Then keep it saved."""
        ctx.perception.on_load(self._check_encoder)
        ctx.perception.keeps_features = True  # a later run may ask for anything
        self._start = ctx.robot.reckoned_pose
        self._memory = ctx.memory = replace(self._memory, home=ctx.memory.home, held=ctx.memory.held)
        if len(self._memory.scan_map.walls):
            ctx.bearings.is_lost = self._is_unproved = True
            self._locate_from_here(ctx)
        ctx.jobs.add_chore(self._keep_saving(ctx))

    def prove(self, ctx: Context) -> Steps[None]:
        """Before a run: if one look was not enough, the robot moves a little. It raises WrongMap if that fails too."""
        if not self._is_unproved:
            return
        ctx.events.emit(Warned("the robot cannot tell from here where it is in the map, so it will move a little"))
        try:
            yield from regain_bearings(ctx)
        except Failed as failure:
            raise self._refusal(failure.message) from None
        self._accept(ctx)

    def _locate_from_here(self, ctx: Context) -> None:
        robot, relocaliser = ctx.robot, Relocaliser(self._memory.scan_map)
        sweep = robot.sweep()
        relocaliser.add(Scan(sweep.returns), sweep.reckoned)
        if relocaliser.is_hopeless:
            raise self._refusal(relocaliser.problem)
        # Where places look alike, the bridge's own pose decides, if it names one of them.
        if pose := relocaliser.pose or relocaliser.favour(robot.pose):
            ctx.bearings.find(robot, sweep.reckoned, pose)
            if cause := disagreement(self._memory, View(robot.frame(), robot.pose, robot.joints, robot.is_holding)):
                raise self._refusal(cause)
            self._accept(ctx)

    def _accept(self, ctx: Context) -> None:
        self._is_unproved = False
        self._memory.home = self.home or ctx.robot.in_map(self._start)

    def _refusal(self, cause: str) -> WrongMap:
        return WrongMap(
            f"{self._path}: the map does not fit where the robot stands: {cause}. The file is left as it is. Start "
            "with the robot in a part of the home that is mapped, or use another map file"
        )

    def save(self, *, only_news: bool = False) -> None:
        with self._saving:
            if self._is_unproved or not self._may_save:
                return
            arrays = self._snapshot_of(self._memory)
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
                yield from ctx.background(partial(self.save, only_news=True))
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
    """But for the scan map, which the lidar's noise changes all the time."""
    names = one.keys() - ScanMap().arrays.keys()
    return one.keys() == other.keys() and all(np.array_equal(one[name], other[name]) for name in names)
