#!/usr/bin/env python
"""The robot's hands, on `typical`, with the stand-in detector.

things FOLDER: `pickup` of each thing in the folder's index.json, on the floor, a table and a shelf, in three poses.
postures:      `handover` to someone who sits or lies, anywhere in a room.
obstacles:     something is put in the arm's way in mid-move; how far does the gripper go on after first contact?
placing:       a cup from a table into the sink, onto a shelf and into a basket; how far does it fall, and lean?
"""

import argparse
import json
import math
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bt_stretch.engine.events import Event, NodeProgressed
from bt_stretch.errors import BadInput
from bt_stretch.robot.kinematics import Pose
from bt_stretch.running.options import Options
from bt_stretch.running.report import Report
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.sim.catalogue import PERSON_RADIUS

World = dict[str, Any]
PLACES, POSES = ("floor", "table", "shelf"), 3
ROOM = [{"name": "room", "x": [0, 4], "y": [0, 3.6]}]


@contextmanager
def run_in(world: World, tree: str, seed: int, *files: Path, **params: object) -> Iterator[SingleRun]:
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            shutil.copy(file, folder)
        path = Path(folder, "world.yaml")
        path.write_text(json.dumps(world))
        yield SingleRun(check(tree, make_registry(), python_arguments(params)), Options(world=path, seed=seed))


def outcome_of(report: Report) -> str:
    assert report.sim
    ending = report.reason or ("success" if report.sim.expected else "FALSE SUCCESS")
    return ending + " COLLISION" * bool(report.sim.collisions) + " DROP" * bool(report.sim.drops)


def pick_up(folder: Path, entry: dict[str, Any], place: str, seed: int) -> tuple[str, str]:
    """Each pose is a turn about the upright, and a place, that the seed chooses."""
    dice = random.Random(f"{entry['file']} {place} {seed}")
    furniture = [{"kind": "table", "at": [1.0, 0.45], "facing": 90}, {"kind": "shelf", "at": [2.9, 0.22], "facing": 90}]
    thing = {
        "kind": entry["kind"],
        "model": entry["file"],
        "up": "z",
        "mass": entry["mass"],
        "facing": dice.uniform(0, 360),
    }
    x, y = {"floor": (2.0, 2.7), "table": (1.0, 0.66), "shelf": (2.9, 0.26)}[place]
    thing["at"] = [x + dice.uniform(-0.22, 0.22), y + dice.uniform(-0.015, 0.015)]
    thing |= {} if place == "floor" else {"on": place}
    thing |= {"board": dice.choice((2, 3))} if place == "shelf" else {}
    world = {"rooms": ROOM, "things": [*furniture, thing], "robot": {"at": [2.0, 1.6], "facing": dice.uniform(0, 360)}}
    with run_in(world, "pickup", seed, folder / entry["file"], object=entry["kind"]) as run:
        report = run.run()
    assert report.sim
    return outcome_of(
        report
    ), f"{entry['file']} {place} {seed}: {report.seconds} s, tilt {report.sim.tilt} {report.message}"


def hand_over(posture: str, seed: int) -> tuple[str, str]:
    dice = random.Random(f"{posture} {seed}")
    while True:
        rest = dice.choice(["sofa", "chair", None] if posture == "seated" else ["bed", "bed", None])
        place = Pose(dice.uniform(0.5, 4.5), dice.uniform(0.5, 4.0), math.radians(dice.choice(range(0, 360, 30))))
        facing = round(math.degrees(place.heading))
        on_it = {"sofa": (0.2, dice.uniform(-0.4, 0.4)), "chair": (0.0, 0.0), "bed": (0.0, dice.uniform(-0.25, 0.25))}
        at = place.to_world(np.array(on_it.get(rest or "", (0.0, 0.0))))
        before_them = place.to_world(np.array([1.4, 0.0]))
        if posture == "seated" and not (0 < before_them[0] < 5 and 0 < before_them[1] < 4.5):
            continue  # nobody sits with their knees to a wall
        world = {
            "rooms": [{"name": "room", "x": [0, 5], "y": [0, 4.5]}],
            "things": [{"kind": "cup", "name": "red cup", "at": [0.2, 0.2]}]
            + [{"kind": kind, "at": place[:2], "facing": facing} for kind in [rest] if kind],
            "people": [{"at": at.tolist(), "facing": facing, "posture": posture}],
            "robot": {"at": [dice.uniform(0.7, 4.3), dice.uniform(0.7, 3.8)], "facing": dice.uniform(0, 360)},
        }
        if math.dist(world["robot"]["at"], place[:2]) < 1.8:  # type: ignore[index]
            continue
        try:
            with run_in(world, "handover", seed) as run:
                report = run.run()
        except BadInput:  # it did not fit in the room
            continue
        return outcome_of(report), f"{posture} on {rest} {seed}: {report.seconds} s {report.message}"


def obstruct(seed: int) -> tuple[str, str]:
    """Someone steps in, with their body from 2 to 15 cm ahead of the gripper."""
    dice = random.Random(seed)
    world = {"rooms": ROOM, "people": [{"at": [3.5, 3.0]}], "robot": {"at": [2, 2]}}
    pitch, gap, after = dice.choice((0.0, -0.6, -1.5)), dice.uniform(0.02, 0.15), dice.uniform(0.05, 0.25)
    with run_in(world, "move_arm", seed, lift=dice.uniform(0.8, 1.05), extension=0.52, pitch=pitch) as run:
        simulation, arms = run.simulation, list[float]()
        assert simulation
        robot, physics = simulation.robot, simulation.physics

        def script() -> Iterator[None]:
            while robot.joints.arm < after:
                yield
            x, y, _ = robot.grasp_point
            simulation.people[0]._step_to(Pose(x, y - 0.03 - gap - PERSON_RADIUS / 2, math.pi / 2))
            last = robot.joints.arm
            while True:
                if not arms and any((physics.people[0], body) in physics.touched for body in physics.robot_bodies):
                    arms.append(last)
                last = robot.joints.arm
                arms.extend([last] if arms else [])
                yield

        run.ctx.jobs.add_chore(script())
        report = run.run()
    further = max(arms) - arms[0] if arms else 0.0
    ending = f"{report.reason or 'NOT STOPPED'}, {'touched' if arms else 'never touched'}" + " TOO FAR" * (
        further > 0.03
    )
    return ending, f"{seed}: {further * 100:.1f} cm from the tick before contact; it ended at {robot.joints.arm:.2f} m"


def place_cup(receptacle: str, seed: int) -> tuple[str, str]:
    dice = random.Random(seed)
    back = {"sink": 0.36, "shelf": 0.22, "basket": 0.3}[receptacle]
    things = [
        {"kind": "table", "at": [1.0, 0.45], "facing": 90},
        {"kind": "cup", "name": "red cup", "on": "table", "at": [dice.uniform(0.6, 1.4), 0.68]},
        {"kind": receptacle, "at": [dice.uniform(1.0, 3.0), 3.6 - back], "facing": 270},
    ]
    world = {"rooms": ROOM, "things": things, "robot": {"at": [2.0, 1.7], "facing": dice.uniform(0, 360)}}
    with run_in(world, "pick_and_place", seed, receptacle=receptacle) as run:
        assert run.simulation
        physics, heights = run.simulation.physics, list[float]()
        cup = next(body for body, item in physics.items.items() if item.movable)

        def note(time: float, event: Event) -> None:
            if isinstance(event, NodeProgressed) and event.message == "letting go":
                heights.append(physics.centre(cup)[2])

        report = run.run(listeners=[note])
    assert report.sim
    fall = heights[0] - physics.centre(cup)[2] if heights else math.nan
    stands = "standing" if physics.data.xmat[cup, 8] > 0.95 else "lying"
    details = f"fell {fall * 100:.1f} cm, tilt {report.sim.tilt}, {report.seconds} s {report.message}"
    return f"{receptacle}: {outcome_of(report)}, {stands}", f"{seed}: {details}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["things", "postures", "obstacles", "placing"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, help="of each sort")
    parser.add_argument("--only", nargs="+", help="the things, places, postures or receptacles to try")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    runs = arguments.runs or {"things": POSES, "postures": 30, "obstacles": 20, "placing": 10}[arguments.what]
    seeds = range(arguments.seed, arguments.seed + runs)

    def chosen(names: list[str]) -> list[str]:
        return [name for name in names if name in (arguments.only or ())] or names

    trials: list[Callable[[], tuple[str, str]]] = []
    if arguments.what == "things":
        index = {Path(entry["file"]).stem: entry for entry in json.loads((arguments.folder / "index.json").read_text())}
        cases = [(index[name], place) for name in chosen(list(index)) for place in chosen(list(PLACES))]
        trials = [partial(pick_up, arguments.folder, *case, seed) for case in cases for seed in seeds]
    elif arguments.what == "postures":
        trials = [partial(hand_over, posture, seed) for posture in chosen(["seated", "lying"]) for seed in seeds]
    elif arguments.what == "obstacles":
        trials = [partial(obstruct, seed) for seed in seeds]
    else:
        trials = [partial(place_cup, name, seed) for name in chosen(["sink", "shelf", "basket"]) for seed in seeds]
    endings = Counter[str]()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for future in [pool.submit(trial) for trial in trials]:
            ending, details = future.result()
            endings[ending] += 1
            print(f"{ending:<28} {details}", flush=True)
    print(dict(endings))


if __name__ == "__main__":
    main()
