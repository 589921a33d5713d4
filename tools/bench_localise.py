#!/usr/bin/env python
"""How well the robot's own relocaliser finds itself in a real lidar log, with no hint.

LOG.npz holds `angles`, `ranges` (over 80 means no return), and `odometry` and `corrected` poses as x, y and heading.
The map is made from the even scans at their corrected poses. A try begins at every tenth odd scan, and gets up to five
odd scans with their raw odometry. It is right within 0.3 m and 10 degrees.
"""

import argparse
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np

from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ScanMap
from bt_stretch.navigation.relocalising import Relocaliser
from bt_stretch.robot.kinematics import Pose
from bt_stretch.robot.poses import is_within

NO_RETURN = 80.0
TRY_EVERY, MOST_SCANS = 10, 5
RIGHT_WITHIN = (0.3, math.radians(10))


class Log:
    def __init__(self, path: Path) -> None:
        with np.load(path) as arrays:
            beams = np.column_stack([np.cos(arrays["angles"]), np.sin(arrays["angles"])])
            self.scans = [Scan((beams * r[:, None])[(r > 0) & (r <= NO_RETURN)]) for r in arrays["ranges"]]
            self.odometry = [Pose(*pose) for pose in arrays["odometry"].tolist()]
            self.corrected = [Pose(*pose) for pose in arrays["corrected"].tolist()]


def outcome_of(log: Log, scan_map: ScanMap, numbers: range) -> str:
    relocaliser = Relocaliser(scan_map)
    for number in numbers:
        relocaliser.add(log.scans[number], log.odometry[number])
        if pose := relocaliser.pose:
            return "right" if is_within(pose, log.corrected[number], *RIGHT_WITHIN) else "wrong"
    return "unsure"


def measure(log: Log, first: int) -> dict[str, int]:
    scan_map = ScanMap()
    for pose, scan in zip(log.corrected[::2], log.scans[::2], strict=True):
        scan_map.add(pose, scan)
    odd = range(1, len(log.scans), 2)
    starts = range(first, len(odd), TRY_EVERY)
    tally = Counter(outcome_of(log, scan_map, odd[start : start + MOST_SCANS]) for start in starts)
    return {"tries": len(starts)} | {outcome: tally[outcome] for outcome in ("right", "wrong", "unsure")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path, metavar="LOG.npz")
    parser.add_argument("--first", type=int, default=0, choices=range(TRY_EVERY), help="the odd scan of the first try")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    given = parser.parse_args()
    figures = measure(Log(given.log), given.first)
    print(json.dumps(figures) if given.json else ", ".join(f"{count} {name}" for name, count in figures.items()))
