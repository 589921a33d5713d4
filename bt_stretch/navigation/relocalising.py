"""Finds the robot in a map with no hint: every place that fits a scan is followed, until only one is left."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ScanMap
from bt_stretch.navigation.matching import ROUGHLY_RIGHT, Fit, align, fit_of
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.robot.poses import compose, is_within, step_between, wrapped

# The coarse search. Lengths are in metres.
CELL = 0.15
HEADINGS = 120
SEARCH_RANGE = 8.0
BLUR = 0.2  # from a wall, at which a return still counts for most
IN_THE_OPEN = -0.5  # what a return in open space counts, against 1 on a wall
NEAR_OPEN_SPACE = 2  # cells, within which the robot must stand
PEAKS_A_HEADING, NEW_CANDIDATES, MOST_CANDIDATES = 6, 24, 16
SAME_POSE = (0.4, 0.25)  # metres and radians

# The decision.
LEAST_AGREEMENT, LEAST_COVERAGE = 0.85, 0.6  # of a pose that is believed
PLAUSIBLE = 0.6  # the agreement below which more looks will not help
AS_GOOD = 0.9  # of the best score
CONTRADICTION = 3.0  # what one costs, against a return that is explained
LEAD_SHARE, LEAST_LEAD = 0.2, 40.0  # by which the best score must beat the next: a share of it, and points


@dataclass(frozen=True)
class Candidate:
    pose: Pose  # at the latest scan
    fit: Fit  # of all scans so far

    @property
    def score(self) -> float:
        return self.fit.explained - CONTRADICTION * self.fit.contradicting

    @property
    def fits(self) -> bool:
        return self.fit.agreement >= LEAST_AGREEMENT and self.fit.coverage >= LEAST_COVERAGE


class Relocaliser:
    """Slow, so use it in a background job. The map must not change meanwhile."""

    def __init__(self, scan_map: ScanMap) -> None:
        self.candidates: list[Candidate] = []  # the best first
        self._map = scan_map
        self._looks: list[tuple[Scan, Pose]] = []
        self._coarse = _CoarseSearch(scan_map)

    @property
    def pose(self) -> Pose | None:
        """At the latest scan, if one place fits and no other comes near it."""
        if not self.candidates or not self.candidates[0].fits:
            return None
        best, *others = self.candidates
        lead = best.score - max((other.score for other in others), default=0.0)
        return wrapped(best.pose) if lead >= max(LEAD_SHARE * best.score, LEAST_LEAD) else None

    @property
    def is_hopeless(self) -> bool:
        return all(candidate.fit.agreement < PLAUSIBLE for candidate in self.candidates)

    @property
    def problem(self) -> str:
        """Why there is no pose."""
        if not self.candidates:
            return "the lidar's returns fit nowhere in the map"
        best = self.candidates[0]
        if best.fits:
            return "several places in the map look the same"
        return f"at best, only {min(best.fit.agreement, best.fit.coverage):.0%} of the lidar's returns fit the map"

    def favour(self, pose: Pose) -> Pose | None:
        """Among places that fit about equally well, the one that a hint points to."""
        rivals = (rival for rival in self.candidates if rival.score >= AS_GOOD * self.candidates[0].score)
        return next((wrapped(r.pose) for r in rivals if r.fits and is_within(r.pose, pose, *SAME_POSE)), None)

    def add(self, scan: Scan, odometry: Pose) -> None:
        """`odometry` is in any frame, and need only be good from one scan to the next."""
        if self._looks:
            step = step_between(self._looks[-1][1], odometry)
            self.candidates = [self._followed(candidate, scan, step) for candidate in self.candidates]
        self._looks.append((scan, odometry))
        for rough in self._coarse.best_poses(scan):
            pose = align(self._map, scan, rough, ROUGHLY_RIGHT)
            if not any(is_within(pose, known.pose, *SAME_POSE) for known in self.candidates):
                self.candidates.append(self._traced_back(pose))
        self.candidates = _best_of_each_place(self.candidates)

    def _followed(self, candidate: Candidate, scan: Scan, step: Pose) -> Candidate:
        pose = align(self._map, scan, compose(candidate.pose, step), ROUGHLY_RIGHT)
        return Candidate(pose, candidate.fit + fit_of(self._map, scan, pose))

    def _traced_back(self, pose: Pose) -> Candidate:
        """A latecomer must answer for the earlier scans too."""
        (scan, later), *earlier = reversed(self._looks)
        past = Candidate(pose, fit_of(self._map, scan, pose))
        for scan, odometry in earlier:
            past, later = self._followed(past, scan, step_between(later, odometry)), odometry
        return Candidate(pose, past.fit)


def _best_of_each_place(candidates: list[Candidate]) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        if not any(is_within(candidate.pose, better.pose, *SAME_POSE) for better in kept):
            kept.append(candidate)
    return kept[:MOST_CANDIDATES]


class _CoarseSearch:
    """For each heading, one cross-correlation scores the scan at every place in the map."""

    def __init__(self, scan_map: ScanMap) -> None:
        walls, open_space = scan_map.walls.points[:, :2], scan_map.open.points[:, :2]
        everything = np.vstack([walls, open_space])
        self._origin = everything.min(axis=0) - CELL
        size = (everything.max(axis=0) + SEARCH_RANGE - self._origin) / CELL  # with room, since the transform wraps
        self._shape = tuple(fft.next_fast_len(int(length) + 2, real=True) for length in size)
        is_open = self._raster(open_space - self._origin) > 0
        to_wall = ndimage.distance_transform_edt(self._raster(walls - self._origin) == 0) * CELL
        nearness = np.exp(-0.5 * (to_wall / BLUR) ** 2)
        worth = nearness + IN_THE_OPEN * is_open * (1 - nearness)
        self._spectrum = fft.rfft2(worth.astype(np.float32))
        self._may_stand = ndimage.binary_dilation(is_open, iterations=NEAR_OPEN_SPACE)

    def best_poses(self, scan: Scan) -> list[Pose]:
        points = scan.points[np.hypot(*scan.points.T) < SEARCH_RANGE]
        headings = np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False).tolist()
        peaks = [peak for heading in headings for peak in self._peaks(points, heading)]
        chosen: list[Pose] = []
        for _, pose in sorted(peaks, reverse=True):
            if len(chosen) < NEW_CANDIDATES and not any(is_within(pose, other, *SAME_POSE) for other in chosen):
                chosen.append(pose)
        return chosen

    def _peaks(self, points: Array, heading: float) -> list[tuple[float, Pose]]:
        turned = self._raster(Pose(heading=heading).to_world(points))
        scores = fft.irfft2(self._spectrum * np.conj(fft.rfft2(turned)), self._shape) * self._may_stand
        rows, columns = np.nonzero((scores == ndimage.maximum_filter(scores, 5)) & (scores > 0))
        best = np.argsort(-scores[rows, columns])[:PEAKS_A_HEADING]
        places = self._origin + np.column_stack([rows[best], columns[best]]) * CELL
        heights = scores[rows[best], columns[best]].tolist()
        return [(height, Pose(x, y, heading)) for height, (x, y) in zip(heights, places.tolist(), strict=True)]

    def _raster(self, points: Array) -> np.typing.NDArray[np.float32]:
        counts = np.zeros(self._shape, np.float32)
        rows, columns = (np.rint(points / CELL).astype(int) % self._shape).T
        np.add.at(counts, (rows, columns), 1)
        return counts
