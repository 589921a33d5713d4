#!/usr/bin/env python
"""Whether the base ever enters a keep-out zone, by the simulator's truth. In each random home, a zone is laid on open
floor, and the robot then explores from an empty map."""

import argparse
import math
import os
import random

import numpy as np

import bt_stretch
from bt_stretch.engine.events import Event
from bt_stretch.evaluation.processes import over_seeds
from bt_stretch.memory.places import Places, Zone
from bt_stretch.robot.kinematics import BASE_BACK, BASE_FRONT, BASE_HALF_WIDTH
from bt_stretch.sim.simulation import load_world
from bt_stretch.sim.true_floor import TrueFloor

SIDES = (0.4, 1.5)  # metres
FROM_START = (1.6, 3.5)  # metres to its middle, so that it is often in the way
_BASE = np.stack(
    np.meshgrid(np.linspace(BASE_BACK, BASE_FRONT, 12), np.linspace(-BASE_HALF_WIDTH, BASE_HALF_WIDTH, 12)), axis=-1
).reshape(-1, 2)


def trial(seed: int) -> tuple[str, float, int]:
    """With the least gap between the base and the zone."""
    dice, world = random.Random(seed), load_world("random", seed)
    plan = TrueFloor(world)
    floor = plan.points[plan.reachable(world.robot, 0.4)].tolist()
    middle = np.array(dice.choice([p for p in floor if FROM_START[0] < math.dist(p, world.robot[:2]) < FROM_START[1]]))
    half, gaps = np.array([dice.uniform(*SIDES), dice.uniform(*SIDES)]) / 2, [math.inf]
    with bt_stretch.connect(world="random", seed=seed) as stretch:
        simulation = stretch.simulation
        assert simulation

        def measure(time: float, event: Event) -> None:
            outside = np.maximum(np.abs(simulation.robot.pose.to_world(_BASE) - middle) - half, 0.0)
            gaps.append(float(np.linalg.norm(outside, axis=1).min()))

        stretch.ctx.memory.learn(Places().with_zone("zone", Zone(*(middle - half).tolist(), *(middle + half).tolist())))
        stretch.ctx.events.subscribe(measure)
        report = stretch.run("explore")
    assert report.sim
    return report.reason or report.status, min(gaps), report.sim.collisions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    given = parser.parse_args()
    gaps = []
    for seed, (ending, gap, collisions) in over_seeds(trial, range(given.seed, given.seed + given.homes), given.jobs):
        print(f"seed {seed}: {ending}, never nearer than {gap:.2f} m, {collisions} collisions", flush=True)
        gaps.append(gap)
    print(f"Entered in {gaps.count(0.0)} of {len(gaps)} homes; the least gap was {min(gaps):.2f} m")


if __name__ == "__main__":
    main()
