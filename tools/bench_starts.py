#!/usr/bin/env python
"""Whether the robot finds itself in a saved map from anywhere, and refuses the map of another home.

In each home it explores, and is then started at a random place with that map. It is sent to the furthest remembered
piece of furniture that the home has only one of, and that there is room to stand beside. Then it is given the map of
the home before.
"""

import argparse
import math
import os
import random
import shutil
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import bt_stretch
from bt_stretch.errors import BadInput
from bt_stretch.evaluation.processes import over_seeds
from bt_stretch.memory.belief import SURE
from bt_stretch.robot.poses import is_within
from bt_stretch.sim.loading import find_world
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import World

ROOM_TO_START, PASSAGE = 0.45, 0.3  # metres
BESIDE = (0.8, 1.0)  # metres from a thing, at which `go_to` stops
RIGHT_WITHIN = (0.3, math.radians(10))
ERRAND = """
params: {thing: {type: str}}
sim: {expect: {near: $thing}}
do: [recall: {target: $thing, into: it}, go_to: $it]
"""
Home = tuple[str, int]  # the world, and the seed


def random_start(home: Home) -> tuple[float, float, float]:
    world, dice = find_world(*home), random.Random(f"start {home[1]}")
    plan = TrueFloor(world, with_people=True)
    places = plan.points[plan.reachable(world.robot, PASSAGE) & (plan.clearance >= ROOM_TO_START)]
    x, y = places[dice.randrange(len(places))].tolist()
    return x, y, dice.uniform(-180, 180)


def approachable_kinds(world: World) -> set[str]:
    plan, counts = TrueFloor(world, with_people=True), Counter(item.kind for item in world.items)
    stops = plan.points[plan.reachable(world.robot, PASSAGE) & (plan.clearance >= ROOM_TO_START)]
    kinds = set()
    for item in (item for item in world.items if counts[item.kind] == 1 and not item.movable):
        gaps, room = item.gap_to(stops), world.room_at(*item.pose[:2])
        if any(world.room_at(x, y) == room for x, y in stops[(gaps > BESIDE[0]) & (gaps < BESIDE[1])]):
            kinds.add(item.kind)
    return kinds


def map_of(folder: Path, home: Home) -> Path:
    return folder / f"{Path(home[0]).stem}-{home[1]}.npz"


def own_map(folder: Path, home: Home) -> str:
    world, seed = home
    if not map_of(folder, home).exists():
        bt_stretch.run("explore", world=world, seed=seed, map=map_of(folder, home))
    copy = shutil.copy(map_of(folder, home), map_of(folder, home).with_suffix(".own.npz"))
    try:
        with bt_stretch.connect(world=world, seed=seed, map=copy, start=random_start(home)) as stretch:
            return _errand(stretch, folder)
    except BadInput as refusal:
        return f"refused: {refusal}"


def _errand(stretch: bt_stretch.Stretch, folder: Path) -> str:
    assert stretch.simulation
    moved = stretch.run("succeed").sim
    robot, simulation = stretch.ctx.robot, stretch.simulation
    if not is_within(robot.pose, simulation.robot.pose, *RIGHT_WITHIN):  # the map was begun in the world's frame
        return "wrong pose"
    kinds = approachable_kinds(simulation.physics.world)
    known = [thing for thing in stretch.ctx.memory.objects.things() if thing.confidence >= SURE]
    labels = Counter(thing.label for thing in known)
    single = [thing for thing in known if thing.label in kinds and labels[thing.label] == 1] or known
    thing = max(single, key=lambda thing: robot.pose.distance_to(thing.x, thing.y))
    report = stretch.run(folder / "errand.yaml", params={"thing": thing.label})
    assert report.sim
    assert moved
    if report.sim.collisions or moved.collisions:
        return "collided"
    if report.status != "success":
        return f"did not arrive: {report.message}"
    return f"reached: after moving {moved.metres:g} m" if report.sim.expected else "false success"


def other_map(folder: Path, pair: tuple[Home, Home]) -> str:
    (world, seed), other = pair
    copy = Path(shutil.copy(map_of(folder, other), map_of(folder, other).with_suffix(".other.npz")))
    before = copy.read_bytes()
    try:
        bt_stretch.run("succeed", world=world, seed=seed, map=copy, start=random_start((world, seed)))
    except BadInput:
        return "refused" if copy.read_bytes() == before else "changed the file"
    return "accepted"


def measure(homes: list[Home], folder: Path, jobs: int) -> None:
    (folder / "errand.yaml").write_text(ERRAND)
    own, other = Counter[str](), Counter[str]()
    for home, outcome in over_seeds(partial(own_map, folder), homes, jobs):
        print(*home, outcome, flush=True)
        own[outcome.partition(":")[0]] += 1
    pairs = list(zip(homes, homes[-1:] + homes[:-1], strict=True)) if len(homes) > 1 else []
    for pair, outcome in over_seeds(partial(other_map, folder), pairs, jobs):
        print(*pair[0], "with another home's map:", outcome, flush=True)
        other[outcome] += 1
    print(f"its own map: {dict(own)}\nanother home's: {dict(other)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help="to try beside the random homes, such as .sh3d files")
    parser.add_argument("--homes", type=int, default=30, help="random ones")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--maps", type=Path, help="a folder that keeps the maps for the next time")
    given = parser.parse_args()
    chosen = [(world, given.seed) for world in given.worlds]
    chosen += [("random", seed) for seed in range(given.seed, given.seed + given.homes)]
    with tempfile.TemporaryDirectory() as scratch:
        measure(chosen, given.maps or Path(scratch), given.jobs)
