#!/usr/bin/env python
"""How a detector errs on views of furnished homes. The rates of the stand-in, `--perception labels`, come from here.

Things that have a textured model, and people, are each looked at from a few places near by and further off. A view is
right if the best guess for a box that overlaps the thing by half is its kind, confused if it is another word, and else
missed. A guess counts from a score of 0.3. A box that is no thing of the home's, nor part of its own kind, is imagined.
"""

import argparse
import itertools
import math
import os
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from bt_stretch.evaluation.processes import over_seeds
from bt_stretch.perception.interfaces import Detection, Perception
from bt_stretch.perception.labels import NEAR
from bt_stretch.perception.loading import load_perception, resolve
from bt_stretch.perception.masks import Box, box_around, overlap
from bt_stretch.perception.words import PERSON
from bt_stretch.robot.kinematics import STOWED, Array, Pose, camera_pose, head_toward
from bt_stretch.robot.link import Frame
from bt_stretch.sim.scene import Scene
from bt_stretch.sim.simulation import Simulation, load_world
from bt_stretch.sim.true_floor import TrueFloor

COUNTS, MATCH = 0.3, 0.5
VIEWS = 2  # of each thing, at each range
SMALL = 0.3  # metres
RANGES = {"near": (0.8, NEAR), "far": (NEAR, 2.6)}  # metres from the camera, beyond the thing's own length
MOST_FURNITURE = 3  # pieces in a home


@dataclass(frozen=True)
class Look:
    thing: tuple[int, int]  # the seed, and its number
    group: str
    kind: str
    range: str
    guess: str
    score: float
    true_score: float  # for its kind
    imagined: tuple[tuple[str, float], ...]  # the names and scores of such boxes in the same frame

    @property
    def outcome(self) -> str:
        return "right" if self.guess == self.kind else "confused" if self.guess else "missed"


def views(seed: int) -> Iterator[tuple[int, str, str, str, Frame, Box]]:
    world, dice = load_world("furnished", seed), np.random.default_rng(seed)
    scene = Simulation(world, seed, "attentive", None).physics.scene()
    plan = TrueFloor(world, with_people=True)
    floor = plan.points[plan.clearance > 0.35]
    modelled = [item for item in world.items if item.form and item.form.mesh]
    furniture = [modelled[n] for n in dice.permutation(len(modelled)) if not modelled[n].movable][:MOST_FURNITURE]
    items = [*(item for item in modelled if item.movable), *furniture]
    targets = [(i.kind, (*i.pose[:2], i.bottom + i.size[2] / 2), max(i.size)) for i in items]
    targets += [(PERSON, (*person.pose[:2], 1.0), 0.5) for person in world.people]
    for (number, (kind, centre, length)), name in itertools.product(enumerate(targets), RANGES):
        group = PERSON if kind == PERSON else "small" if length < SMALL else "furniture"
        ranges = np.hypot(np.hypot(*(floor - centre[:2]).T), 1.3 - centre[2]) - length
        places = dice.permutation(floor[(ranges > RANGES[name][0]) & (ranges < RANGES[name][1])])[:20]
        shown = (_view(scene, place, kind, centre) for place in places)
        for frame, box in itertools.islice(filter(None, shown), VIEWS):
            yield number, group, kind, name, frame, box


def _view(scene: Scene, place: Array, kind: str, centre: tuple[float, float, float]) -> tuple[Frame, Box] | None:
    pose = Pose(place[0], place[1], math.atan2(centre[1] - place[1], centre[0] - place[0]))
    pan, tilt = head_toward(pose, *centre)
    camera = pose.matrix() @ camera_pose("head", STOWED._replace(head_pan=pan, head_tilt=tilt))
    frame = scene.photograph("head", camera, 1)
    assert frame.segments
    _, rows, columns, _ = frame.project(np.array([centre]))
    index = frame.segments.index[rows[0], columns[0]] if len(rows) else -1
    is_shown = index >= 0 and frame.segments.labels[index] == kind
    return (frame, box_around(frame.segments.index == index)) if is_shown else None


@cache
def _perception(choice: str) -> Perception:
    return load_perception(resolve(choice), ["detector"])


def looks_in(choice: str, seed: int) -> list[Look]:
    perception, looks = _perception(choice), []
    for number, group, kind, name, frame, box in views(seed):
        perception.wanted = (kind,)
        found = [detection for detection in perception.detect(frame) if detection.score >= COUNTS]
        best = max((d for d in found if overlap(d.box, box) >= MATCH), key=lambda d: d.score, default=None)
        guess, score, true_score = (best.name, best.score, best.guesses.get(kind, 0.0)) if best else ("", 0.0, 0.0)
        imagined = tuple((each.name, each.score) for each in found if _is_imagined(each, frame))
        looks.append(Look((seed, number), group, kind, name, guess, score, true_score, imagined))
    return looks


def _is_imagined(detection: Detection, frame: Frame) -> bool:
    assert frame.segments
    under = np.bincount(frame.segments.index[detection.mask] + 1).argmax() - 1
    if under < 0:
        return True
    is_whole = overlap(detection.box, box_around(frame.segments.index == under)) >= MATCH
    return not is_whole and frame.segments.labels[under] != detection.name


def report(looks: list[Look]) -> None:
    for group, name in itertools.product(("small", "furniture", PERSON), RANGES):
        outcomes = Counter(look.outcome for look in looks if (look.group, look.range) == (group, name))
        print(f"{group}, {name}: {dict(outcomes)}")
    for outcome in ("right", "confused"):
        scores = [(look.score, look.true_score) for look in looks if look.outcome == outcome]
        for whose, column in zip(("its scores", "those of the true kind"), zip(*scores, strict=True), strict=False):
            print(f"{outcome}, {whose}: 10%, 50% and 90% are below {np.percentile(column, (10, 50, 90)).round(2)}")
    pairs = [(a, b) for a, b in itertools.permutations(looks, 2) if a.thing == b.thing and a.outcome == "confused"]
    print(f"confused again in another view: {sum(b.outcome == 'confused' for _, b in pairs)} of {len(pairs)}")
    imagined = [score for look in looks for _, score in look.imagined]
    print(f"imagined: {len(imagined)} in {len(looks)} frames, median score {statistics.median(imagined or [0]):.2f}")
    print(Counter(name for look in looks for name, _ in look.imagined).most_common())
    print(Counter(f"{look.kind} as {look.guess}" for look in looks if look.outcome == "confused").most_common())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--homes", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--perception", default="cpu")
    given = parser.parse_args()
    homes = over_seeds(partial(looks_in, given.perception), range(given.seed, given.seed + given.homes), given.jobs)
    report([look for _, looks in homes for look in looks])
