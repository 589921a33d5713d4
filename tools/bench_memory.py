"""The cost of memory itself: 480 x 640 frames from random places in one home, with the models' time left out."""

import argparse
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bt_stretch.memory.memory import Memory
from bt_stretch.memory.view import View
from bt_stretch.perception.interfaces import Detection, NoDetector, Perception
from bt_stretch.perception.labels import LabelDetector, WordEncoder
from bt_stretch.perception.masks import Mask
from bt_stretch.robot.kinematics import STOWED, Pose, camera_pose
from bt_stretch.robot.link import Frame
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.simulation import load_world
from bt_stretch.sim.stretch import DEPTH_NOISE
from bt_stretch.sim.true_floor import TrueFloor


@dataclass
class Ready(NoDetector):
    """Hands over what the detector found before the clock started."""

    found: list[Detection] = field(default_factory=list)

    def detect(
        self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = (), where: Mask | None = None
    ) -> list[Detection]:
        return self.found


def fill(frames: int) -> Memory:
    physics, dice = Physics(load_world("apartment", 0)), np.random.default_rng(0)
    physics.refresh()
    plan = TrueFloor(physics.world, with_people=True)
    places, detector = plan.points[plan.clearance > 0.4], LabelDetector(0)
    memory, ready, seconds = Memory(Pose()), Ready(), []
    for number in range(1, frames + 1):
        x, y = dice.choice(places)
        pose, joints = Pose(x, y, dice.uniform(-np.pi, np.pi)), STOWED._replace(head_tilt=dice.choice((-0.35, -0.95)))
        frame = physics.scene().photograph("head", pose.matrix() @ camera_pose("head", joints), 1.0)
        frame.depth[:] += DEPTH_NOISE * frame.depth**2 * dice.standard_normal(frame.depth.shape, np.float32)
        ready.found = detector.detect(frame)
        start = time.process_time()
        memory.add_view(View(frame, pose, joints, False), Perception(ready, WordEncoder()), number)
        seconds.append(time.process_time() - start)
        if number in (frames // 10, frames):
            size = len(pickle.dumps((memory.occupancy, memory.objects.instances, memory.voxels)))
            cost = f"{1000 * np.mean(seconds[-100:]):.1f} ms a frame over the last 100, {size / 1e6:.1f} MB"
            pictures = len({region.source for region in memory.voxels.regions})
            print(f"{number} frames: {cost}; {len(memory.voxels.cloud)} voxels, {pictures} pictures")
    return memory


def query(memory: Memory, voxels: int) -> None:
    """Copies of the home, side by side, make up the number."""
    store, points, tags, regions = memory.voxels, memory.voxels.cloud.points, memory.voxels.cloud.tags, []
    while len(store.cloud) < voxels:
        regions += [type(region)(**vars(region)) for region in store.regions[: tags.max()]]
        shifted = points + np.array([20.0 * len(regions) / tags.max(), 0, 0])
        store.cloud.add(shifted)
        store.cloud.tags[store.cloud.find(shifted)] = np.where(tags, tags + len(regions), 0)
    store.regions += regions
    start = time.process_time()
    for _ in range(100):
        assert memory.locate("red cup", WordEncoder(), NoDetector())
    print(f"a query over {len(store.cloud)} voxels: {10 * (time.process_time() - start):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=3000)
    query(fill(parser.parse_args().frames), 200_000)
