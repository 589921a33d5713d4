#!/usr/bin/env python
"""Whether a look costs more CPU time as the map grows: the robot is put in each room of a world in turn, and looks
around. It then looks around once more in the first rooms, so that like is compared with like."""

import argparse
import statistics
import time

import numpy as np

import bt_stretch
from bt_stretch.robot.kinematics import Pose
from bt_stretch.sim.true_floor import TrueFloor

COMPARED = 4  # rooms


def look_from(stretch: bt_stretch.Stretch, pose: Pose) -> float:
    """CPU seconds, with the simulator's own."""
    assert stretch.simulation
    stretch.simulation.carry_to(pose)
    stretch.ctx.bearings.find(stretch.ctx.robot, stretch.ctx.robot.reckoned_pose, pose)
    began = time.process_time()
    stretch.run("look_around")
    return time.process_time() - began


def look_again(stretch: bt_stretch.Stretch, poses: list[Pose]) -> None:
    seconds = statistics.median(look_from(stretch, pose) for pose in poses)
    print(f"known rooms, in a map of {len(stretch.ctx.memory.occupancy.solid):,} points: {seconds:.2f} s a look")


def measure(world: str) -> None:
    with bt_stretch.connect(world=world) as stretch:
        assert stretch.simulation
        home = stretch.simulation.physics.world
        plan, poses = TrueFloor(home, with_people=True), []
        for room in home.rooms:
            inside = ((plan.points > (room.x[0], room.y[0])) & (plan.points < (room.x[1], room.y[1]))).all(axis=-1)
            poses.append(Pose(*plan.points[inside][np.argmax(plan.clearance[inside])].tolist()))
        first = [look_from(stretch, pose) for pose in poses[:COMPARED]]
        look_again(stretch, poses[:COMPARED])
        first += [look_from(stretch, pose) for pose in poses[COMPARED:]]
        look_again(stretch, poses[:COMPARED])
    early, late = statistics.median(first[:COMPARED]), statistics.median(first[-COMPARED:])
    print(f"new rooms: {early:.2f} s a look in the first {COMPARED}, and {late:.2f} s in the last")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", help="a world file with many rooms")
    measure(parser.parse_args().world)
