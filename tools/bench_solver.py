"""Our solver beside the C++ DESPOT's hand-written examples, which you build elsewhere; or alone, for a long time.

`speed` gives both sides 500 scenarios, 0.1 s a step, the trivial lower bound and the MDP upper bound, so there are no
rollouts. A particle step is one particle of an expanded node under one action.
"""

import argparse
import importlib
import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTINGS = "-t 0.1 -n 500 -s 20 --runs 2 -l TRIVIAL -u MDP"
SEEDS = (1, 2, 3, 4, 5)


def theirs(command: list[str], actions: int, seed: int) -> float:
    done = subprocess.run([*command, *f"{SETTINGS} -r {seed} -v 3".split()], capture_output=True, text=True, check=True)
    log = done.stdout + done.stderr
    seconds = sum(map(float, re.findall(r"Time \(CPU s\): path / expansion / backup / total = .* / (\S+)", log)))
    particles = sum(map(int, re.findall(r"# particles: initial / final / tree = \d+ / \d+ / (\d+)", log)))
    if not seconds or not particles:
        sys.exit(f"{command[0]} printed no search statistics")
    return particles * actions / seconds


def ours(model: str, seed: int) -> float:
    flags = f"{SETTINGS} -r {seed} --hide-observed --json".split()
    command = [sys.executable, "-m", "bt_stretch", "pomdp", "eval", model, *flags]
    return float(json.loads(subprocess.check_output(command))["particle_steps_per_second"])


def compare(command: list[str], actions: int, models: list[str]) -> None:
    """In turns, since a machine's speed drifts."""
    rounds = [[theirs(command, actions, seed), *(ours(model, seed) for model in models)] for seed in SEEDS]
    reference, *mine = (statistics.median(rates) / 1e6 for rates in zip(*rounds, strict=True))
    for model, rate in zip(models, mine, strict=True):
        print(f"{Path(model).name}: {rate:.1f} million a second, against {reference:.2f}: {rate / reference:.1f} times")


def laser_map() -> str:
    """Our LaserTag's map, as their program reads it with -m."""
    rows = importlib.import_module("bt_stretch.pomdp_models.tag").YARD
    return "\n".join([f"mapSize = {len(rows)} {len(rows[0])}", *rows, ""])


def speed(tag: str, rock_sample: str, laser_tag: str, published: Path) -> None:
    compare([tag], 5, [str(published / "tag.pomdpx"), "tag.py:tag"])
    small = [rock_sample, "--size", "7", "--number", "8"]
    compare(small, 13, [str(published / "RockSample_7_8.pomdpx"), "rock_sample.py:small"])
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(laser_map())
        file.flush()
        compare([laser_tag, "-m", file.name], 5, ["tag.py:laser_tag"])


def endure(model: str, steps: int, seconds: float) -> None:
    began = time.perf_counter()
    from bt_stretch.pomdp import Agent, load_model
    from bt_stretch.pomdp.episodes import play

    def megabytes() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

    agent = Agent(load_model(model), seconds=seconds)
    print(f"{model}: ready in {time.perf_counter() - began:.2f} s, imports included, and {megabytes():.0f} MB")
    done, longest, seed = 0, 0.0, 0
    for tenth in range(1, 11 if steps else 0):
        while done < steps * tenth / 10:
            episode = play(agent, seed, 90)
            done, longest, seed = done + max(episode.steps, 1), max(longest, episode.longest_step_seconds), seed + 1
        print(f"  {done} steps: peak {megabytes():.1f} MB, worst overrun {(longest - seconds) * 1000:.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    beside = commands.add_parser("speed", help="particle steps a second")
    for program in ("tag", "rock_sample", "laser_tag"):
        beside.add_argument(program, help="the path of that program")
    beside.add_argument("published", type=Path, help="a folder with tag.pomdpx and RockSample_7_8.pomdpx")
    commands.add_parser("map", help="print our LaserTag's map for their program")
    alone = commands.add_parser("endure", help="our readiness, overrun and memory")
    alone.add_argument("model")
    alone.add_argument("--steps", type=int, default=10_000)
    alone.add_argument("-t", type=float, default=0.01, help="seconds a step")
    given = parser.parse_args()
    if given.command == "speed":
        speed(given.tag, given.rock_sample, given.laser_tag, given.published)
    elif given.command == "map":
        print(laser_map(), end="")
    else:
        endure(given.model, given.steps, given.t)
