"""The CPU time of a full-size frame in a home of 400,000 triangles, against the apartment; and of loading homes.

Usage: bench_frames.py [HOME...]. It needs the models of `--world furnished`.
"""

import itertools
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bt_stretch.robot.kinematics import Array, Joints, Pose, camera_pose
from bt_stretch.sim.mesh import Mesh
from bt_stretch.sim.physics import Physics
from bt_stretch.sim.scene import Scene
from bt_stretch.sim.simulation import load_world
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import World

TRIANGLES, FRAMES = 400_000, 100


def triangles_in(world: World) -> int:
    forms = [*(item.form for item in world.items), *(person.form for person in world.people)]
    return sum(len(form.mesh) for form in forms if form and form.mesh) + len(
        world.building.mesh if world.building else ()
    )


def halved(mesh: Mesh) -> Mesh:
    """The same shape, with each triangle cut in two."""

    def cut(corners: Array) -> Array:
        first, second, third = corners.transpose(1, 0, 2)
        middle = (first + second) / 2
        return np.concatenate([np.stack([third, first, middle], axis=1), np.stack([second, third, middle], axis=1)])

    return Mesh(
        tuple(replace(s, corners=cut(s.corners), uv=None if s.uv is None else cut(s.uv)) for s in mesh.surfaces)
    )


def detailed(world: World) -> World:
    """With its models cut finer, each in turn, until there are enough triangles."""
    for index in itertools.cycle(range(len(world.items))):
        if triangles_in(world) >= TRIANGLES:
            break
        item = world.items[index]
        if item.form and item.mesh:
            world.items[index] = replace(item, form=replace(item.form, mesh=halved(item.mesh)))
    return world


def frame_times(world: World) -> Iterator[float]:
    """From places where the robot could stand, with the head as it is when it looks around."""
    physics, plan, dice = Physics(world), TrueFloor(world), np.random.default_rng(0)
    physics.refresh()
    scene: Scene = physics.scene()
    for x, y in dice.choice(plan.points[plan.reachable(world.robot, 0.35)], FRAMES):
        head = camera_pose("head", Joints(head_tilt=dice.choice([-0.35, -0.95])))
        start = time.process_time()
        scene.photograph("head", Pose(x, y, dice.uniform(0, 2 * np.pi)).matrix() @ head, 1.0)
        yield time.process_time() - start


def main() -> None:
    worlds = {"apartment": load_world("apartment", 0), "furnished": detailed(load_world("furnished", 0))}
    for name in sys.argv[1:]:
        start = time.process_time()
        world = load_world(name, 0)
        Physics(world)
        print(f"{name}: {triangles_in(world):,} triangles, loaded in {time.process_time() - start:.1f} s")
        worlds[name] = detailed(world) if name.endswith(".sh3d") else world
    means = np.mean(list(zip(*map(frame_times, worlds.values()), strict=True)), axis=0)  # in turns, against drift
    for (name, world), mean in zip(worlds.items(), means, strict=True):
        print(f"{name}: {triangles_in(world):,} triangles, {mean * 1000:.1f} ms a frame, {mean / means[0]:.2f} times")


if __name__ == "__main__":
    main()
