#!/usr/bin/env python
"""What a kill costs a saved map: explores a random home, kills the run at a random moment, and opens what is left.

This file is also the run's plug-in. It prints what the memory holds at every tick, so that the map can be dated.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bt_stretch import Context, Steps, behaviour
from bt_stretch.memory.map_file import load_map
from bt_stretch.memory.memory import Memory
from bt_stretch.robot.kinematics import Pose

EXPLORING = "do: [parallel: {branches: [sequence: [explore, wait: 86400], tell_memory]}]"
MARK = "memory:"
LATEST_KILL = 400.0  # seconds on the robot's clock
LONGEST_DELAY = 0.5  # wall seconds after that tick, so that kills land inside jobs and saves too
MOST_LOST = 60.0


def fingerprint(memory: Memory) -> str:
    clouds = (memory.occupancy.floor, memory.occupancy.solid, memory.occupancy.lidar, memory.voxels.cloud)
    sightings = sum(len(instance.belief.sightings) for instance in memory.objects.instances)
    return ",".join(map(str, [*map(len, clouds), sightings]))


@behaviour(brings=())
def tell_memory(ctx: Context) -> Steps[None]:
    while True:
        print(MARK, ctx.now(), fingerprint(ctx.memory), flush=True)
        yield None


def run_and_kill(command: list[str], moment: float, delay: float) -> list[tuple[float, str]]:
    """The memory at each tick that the run reached."""
    ticks = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        killed = False
        for line in run.stdout:
            if line.startswith(MARK) and line.endswith("\n"):
                _, now, held = line.split()
                ticks.append((float(now), held))
            if ticks and ticks[-1][0] >= moment and not killed:
                time.sleep(delay)
                run.kill()
                killed = True
    if not killed:
        sys.exit(f"the run ended by itself, before {moment:.0f} s")
    return ticks


def seconds_lost(folder: Path, seed: int) -> float:
    """Since the last tick at which the memory was as the file has it."""
    chance, path = random.Random(seed), folder / "home.npz"
    (folder / "exploring.yaml").write_text(EXPLORING)
    (folder / "opening.yaml").write_text("do: [wait: 0]")
    run = [sys.executable, "-m", "bt_stretch", "run", "--world", "random", "--seed", str(seed), "--map", str(path)]
    exploring = [*run, str(folder / "exploring.yaml"), "--behaviours", __file__]
    ticks = run_and_kill(exploring, chance.uniform(0, LATEST_KILL), chance.uniform(0, LONGEST_DELAY))
    doing = ", in a save" if any(folder.glob(".*.part")) else ""
    load_map(path, memory := Memory(Pose()))
    killed_at, saved = ticks[-1][0], fingerprint(memory)
    lost = killed_at - max(now for now, held in ticks if held == saved)
    subprocess.run([*run, str(folder / "opening.yaml")], check=True, stdout=subprocess.DEVNULL)
    print(f"seed {seed}: killed at {killed_at:.1f} s{doing}, lost {lost:.1f} s", flush=True)
    return lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    given = parser.parse_args()
    losses = []
    for seed in range(given.seed, given.seed + given.kills):
        with tempfile.TemporaryDirectory() as folder:
            losses.append(seconds_lost(Path(folder), seed))
    print(f"All {len(losses)} maps opened in a new run. The most lost was {max(losses):.1f} s on the robot's clock.")
    sys.exit(max(losses) > MOST_LOST)


if __name__ == "__main__":
    main()
