"""Particle steps a second beside a despot_pomdpx that you built elsewhere; and our readiness, overrun and memory.

Both use 500 scenarios, the trivial lower bound and the MDP upper bound, and treat fullyObs variables as hidden.
A particle step is one particle of an expanded node under one action.
"""

import argparse
import json
import re
import resource
import statistics
import subprocess
import sys
import time

SECONDS, STEPS = 0.1, 20


def theirs(program: str, model: str, actions: int, runs: int, seed: int) -> float:
    flags = f"-t {SECONDS} -n 500 -s {STEPS} --runs {runs} -r {seed} -v 3".split()
    done = subprocess.run([program, "-m", model, *flags], capture_output=True, text=True, check=True)
    log = done.stdout + done.stderr
    seconds = sum(map(float, re.findall(r"Time \(CPU s\): path / expansion / backup / total = .* / (\S+)", log)))
    particles = sum(map(int, re.findall(r"# particles: initial / final / tree = \d+ / \d+ / (\d+)", log)))
    if not seconds or not particles:
        sys.exit(f"{program} printed no search statistics")
    return particles * actions / seconds


def ours(*arguments: str) -> dict[str, float]:
    command = [sys.executable, "-m", "bt_stretch", "pomdp", *arguments, "--json"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def compare(program: str, model: str, runs: int) -> None:
    actions, pairs = int(ours("check", model)["actions"]), []
    for seed in (1, 2, 3):
        flags = f"-t {SECONDS} -s {STEPS} --runs {runs} -r {seed} -l trivial -u mdp --hide-observed".split()
        pairs.append(
            (theirs(program, model, actions, runs, seed), ours("eval", model, *flags)["particle_steps_per_second"])
        )
    reference, mine = (statistics.median(rates) / 1e6 for rates in zip(*pairs, strict=True))
    print(f"{model}: reference {reference:.2f}, ours {mine:.1f} million a second: {mine / reference:.1f} times")


def endure(model: str, steps: int, seconds: float) -> None:
    began = time.perf_counter()
    from bt_stretch.pomdp import Agent, load_model
    from bt_stretch.pomdp.episodes import play

    def megabytes() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

    agent = Agent(load_model(model), seconds=seconds)
    print(f"{model}: ready in {time.perf_counter() - began:.2f} s, imports included, and {megabytes():.0f} MB")
    done, longest, seed = 0, 0.0, 0
    for tenth in range(1, 11):
        while done < steps * tenth / 10:
            episode = play(agent, seed, 90)
            done, longest, seed = done + max(episode.steps, 1), max(longest, episode.longest_step_seconds), seed + 1
        print(f"  {done} steps: peak {megabytes():.1f} MB, worst overrun {(longest - seconds) * 1000:.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--reference", help="the path of despot_pomdpx; without it, measure ours on the first model")
    parser.add_argument("--runs", type=int, default=2, help="episodes in each of three rounds")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("-t", type=float, default=0.01, help="seconds a step, without a reference")
    arguments = parser.parse_args()
    if not arguments.reference:
        endure(arguments.models[0], arguments.steps, arguments.t)
    for path in arguments.models if arguments.reference else ():
        compare(arguments.reference, path, arguments.runs)
