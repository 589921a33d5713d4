#!/usr/bin/env python
"""How well the robot finds and names rooms, after `explore`: in random homes, and in any .sh3d homes that are given.

A true room counts if the robot can get well into it. It is matched if one found room covers the same floor, by
intersection over union, counting only the floor that the robot can reach.
"""

import argparse
import os
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import bt_stretch
from bt_stretch.evaluation.processes import over_seeds
from bt_stretch.memory.map_file import load_map
from bt_stretch.memory.memory import Memory
from bt_stretch.navigation.grid import DRIVE_CLEARANCE
from bt_stretch.robot.kinematics import Pose
from bt_stretch.sim.simulation import load_world
from bt_stretch.sim.true_floor import TrueFloor
from bt_stretch.sim.world import CELL
from bt_stretch.views.map_picture import map_picture

MATCHED = 0.7
ENTERED = 0.5  # square metres of a room, on which the robot's axle can stand


def measure(folder: Path, home: tuple[str, int]) -> Counter[str]:
    name, seed = home
    path = folder / f"{Path(name).stem}-{seed}.npz"
    if not path.exists():
        bt_stretch.run("explore", world=name, seed=seed, map=path)
    memory, world = Memory(Pose()), load_world(name, seed)
    load_map(path, memory)
    rooms = memory.survey()
    map_picture(rooms, memory.objects.things(), memory.places).save(path.with_suffix(".png"))

    plan = TrueFloor(world)
    floor = plan.points[plan.reachable(world.robot, DRIVE_CLEARANCE)]
    found, tally = rooms.numbers_at(floor), Counter[str]()
    for room in world.rooms:
        true = np.array([room.contains(x, y) for x, y in floor.tolist()])
        if true.sum() * CELL**2 < ENTERED:
            continue
        overlaps = {
            one: (true & (found == one.number)).sum() / (true | (found == one.number)).sum() for one in rooms.all
        }
        best = max(overlaps, key=overlaps.__getitem__)
        is_matched = bool(overlaps[best] >= MATCHED)
        is_right, is_sure = is_matched and best.kind == room.name, is_matched and best.is_sure
        tally.update(rooms=1, matched=is_matched, named=is_right, sure=is_sure, surely_wrong=is_sure and not is_right)
        if not is_matched or (name == "random" and not is_right):
            print(f"{path.stem}: {room.name}: {overlaps[best]:.2f} with {best.name} ({best.confidence})", flush=True)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", metavar="HOME.sh3d")
    parser.add_argument("--homes", type=int, default=20, help="how many random ones")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a folder for the maps and their pictures; a map there is reused")
    given = parser.parse_args()
    groups = {
        "Random homes": [("random", seed) for seed in range(given.seed, given.seed + given.homes)],
        "Given homes, whose names are not compared": [(file, given.seed) for file in given.files],
    }
    with tempfile.TemporaryDirectory() as scratch:
        for title, homes in groups.items():
            if homes:
                results = over_seeds(partial(measure, given.keep or Path(scratch)), homes, given.jobs)
                total = sum((tally for _, tally in results), Counter[str]())
                keys = ["rooms", "matched", *(["named", "sure", "surely_wrong"] if homes[0][0] == "random" else [])]
                print(f"{title}: {', '.join(f'{key} {total[key]}' for key in keys)}")


if __name__ == "__main__":
    main()
