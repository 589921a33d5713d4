"""Keeps the robot's pose true to its own map, scan by scan, and notices when it no longer is."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bt_stretch.memory.scan import Scan
from bt_stretch.memory.scan_map import ScanMap, is_near
from bt_stretch.navigation.matching import ROUGHLY_RIGHT, Fit, align, fit_of, sort_returns
from bt_stretch.navigation.tracks import BODY_RADIUS, Tracks
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.robot.poses import is_within
from bt_stretch.robot.robot import Robot, Sweep

SCAN_EVERY, CHECK_EVERY, MAP_EVERY = 0.25, 1.0, 3.0  # seconds

# Metres and radians.
MATCH_AFTER = (0.15, 0.25)  # of motion
DEAD_BAND = (0.004, 0.002)  # a smaller correction is the lidar's noise
MAP_AFTER = (0.4, math.inf)
SLOW_TURN = 0.1  # radians a second. The time of a scan is rough, so one that is taken in a turn is not mapped

GOOD_FIT, POOR_FIT = 0.75, 0.45  # agreements
ODD_SHARE = 0.2  # of returns in open space against those on walls, at which a scan is checked at once
POOR_FITS = 3  # in a row, after which it is lost
LEAST_EVIDENCE = 30  # points that the map has an opinion on
TRAIL = 2000  # places


class Bearings:
    def __init__(self) -> None:
        self.tracks = Tracks()
        self.is_lost = False
        self.is_in_doubt = False  # the scan fits badly: the home has changed, or the robot has been moved a little
        self.is_searching = False  # for a pose that fits better
        self.times_found = 0  # after being lost. A route that was planned before is void
        self.trail: deque[Array] = deque(maxlen=TRAIL)  # where someone has been, who may have got into the map there
        self.latest: tuple[Pose, Scan] | None = None  # the newest scan, while it is fresh and its pose is sound
        self._taken_at = self._checked_at = self._mapped_at = -math.inf
        self._matched_from: Pose | None = None  # by reckoning
        self._mapped_from = Pose()
        self._is_matched_at_rest = False
        self._poor_fits = 0

    @property
    def is_slipping(self) -> bool:
        """Whether the last scan fitted so poorly that the next few will decide if it is lost."""
        return self._poor_fits > 0

    def is_up_to_date(self, robot: Robot) -> bool:
        """Whether the pose rests on a scan from where the base stands."""
        return self._is_matched_at_rest and not self._poor_fits and self._has_stayed(robot.reckoned_pose, DEAD_BAND)

    def is_due(self, robot: Robot) -> bool:
        wait = 0.0 if self._has_just_stopped(robot) else SCAN_EVERY
        return robot.scan_is_fresh and robot.scan_time > self._taken_at + wait + 1e-6

    def update(self, robot: Robot, scan_map: ScanMap) -> None:
        sweep = robot.sweep()
        scan, self._taken_at = Scan(sweep.returns), sweep.time
        if self._has_just_stopped(robot) or not self._has_stayed(sweep.reckoned, MATCH_AFTER):
            self._match(robot, scan_map, scan, sweep)
        pose = robot.in_map(sweep.reckoned)
        explained, intruding = sort_returns(scan_map, scan, pose)
        is_odd = self.is_in_doubt or intruding.sum() > ODD_SHARE * explained.sum()
        is_to_map = self._is_to_map(robot, pose)
        if is_odd or is_to_map or sweep.time >= self._checked_at + CHECK_EVERY:
            self._check(robot, scan_map, scan, sweep)
        # If the check has moved the pose, or doubts it, this scan is neither tracked nor mapped.
        is_sound = not self.is_slipping and robot.in_map(sweep.reckoned) == pose
        self.latest = (pose, scan) if is_sound else None
        if is_sound:
            self.tracks.update(pose.to_world(scan.points[intruding]), sweep.time)
            self.trail.extend(track.place for track in self.tracks.walkers if track.is_moving)
        if is_sound and is_to_map and not self.is_in_doubt:
            self._mapped_at, self._mapped_from = sweep.time, pose
            self.trail.extend(scan_map.add(pose, scan, self.tracks.are_passing(pose.to_world(scan.points))))

    @contextmanager
    def searching(self) -> Iterator[None]:
        self.is_searching = True
        try:
            yield
        finally:
            self.is_searching = False

    def find(self, robot: Robot, reckoned: Pose, pose: Pose) -> None:
        """That reckoned pose is this pose in the map."""
        robot.correct(reckoned, pose)
        self.tracks, self.latest, self._matched_from = Tracks(), None, None
        self.is_lost = self.is_in_doubt = False
        self._poor_fits = 0
        self.times_found += 1

    def accept_change(self, scan_map: ScanMap, scan: Scan, pose: Pose) -> None:
        """The scan fits nowhere better, so it is the home that has changed."""
        self.trail.extend(scan_map.add(pose, scan))
        self.is_in_doubt = False

    def sees_nothing_at(self, x: float, y: float) -> bool:
        """Whether the lidar has a clear view of this place, and nobody stands there."""
        if self.latest is None:
            return False
        pose, scan = self.latest
        return bool(scan.passes(pose.to_base(np.array([[x, y]])))[0]) and not self.sees_something_at(x, y)

    def sees_something_at(self, x: float, y: float) -> bool:
        if self.latest is None:
            return False
        pose, scan = self.latest
        return bool(np.any(np.hypot(*(scan.points - pose.to_base(np.array([x, y]))).T) < BODY_RADIUS))

    def take_trail(self) -> Array:
        """The places where someone was, and no longer is."""
        places = np.reshape(self.trail, (-1, 2))
        is_taken = is_near(places, np.array([track.place for track in self.tracks.all]), BODY_RADIUS)
        self.trail = deque(places[is_taken], maxlen=TRAIL)
        return places[~is_taken]

    def _has_just_stopped(self, robot: Robot) -> bool:
        return robot.scan_is_of_now and not self.is_up_to_date(robot)

    def _has_stayed(self, reckoned: Pose, within: tuple[float, float]) -> bool:
        return self._matched_from is not None and is_within(reckoned, self._matched_from, *within)

    def _match(self, robot: Robot, scan_map: ScanMap, scan: Scan, sweep: Sweep) -> None:
        guess = robot.in_map(sweep.reckoned)
        matched = align(scan_map, scan, guess)
        if not is_within(guess, matched, *DEAD_BAND):
            robot.correct(sweep.reckoned, matched)
        self._matched_from, self._is_matched_at_rest = sweep.reckoned, robot.scan_is_of_now

    def _check(self, robot: Robot, scan_map: ScanMap, scan: Scan, sweep: Sweep) -> None:
        self._checked_at = sweep.time
        pose = robot.in_map(sweep.reckoned)
        fit = fit_of(scan_map, scan, pose)
        if _agreement(fit) < GOOD_FIT:  # perhaps it has been nudged, or a wheel has slipped
            nudged = align(scan_map, scan, pose, ROUGHLY_RIGHT)
            better = fit_of(scan_map, scan, nudged)
            if better.agreement >= GOOD_FIT and better.explained >= LEAST_EVIDENCE:
                robot.correct(sweep.reckoned, nudged)
                fit = better
        self.is_in_doubt = _agreement(fit) < GOOD_FIT
        # A crowd round the robot hides the walls, but only a move lets the beams go through them.
        is_poor = _agreement(fit) < POOR_FIT and fit.pierced >= LEAST_EVIDENCE / 2
        self._poor_fits = self._poor_fits + 1 if is_poor else 0
        self.is_lost = self._poor_fits >= POOR_FITS

    def _is_to_map(self, robot: Robot, pose: Pose) -> bool:
        is_due = self._taken_at >= self._mapped_at + MAP_EVERY or not is_within(pose, self._mapped_from, *MAP_AFTER)
        is_steady = abs(robot.velocity[1]) < SLOW_TURN and is_within(pose, robot.pose, math.inf, SLOW_TURN / 2)
        return is_due and is_steady


def _agreement(fit: Fit) -> float:
    return fit.agreement if fit.explained + fit.contradicting >= LEAST_EVIDENCE else 1.0
