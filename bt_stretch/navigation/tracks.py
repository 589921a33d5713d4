"""Follows what the lidar finds in space that was open: people's legs, and things that have been put there."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bt_stretch.memory.scan_map import is_near
from bt_stretch.robot.kinematics import Array

# Metres.
ONE_BODY = 0.35  # between two returns, such as those of two legs
WIDEST = 0.9
BODY_RADIUS = 0.4  # around the legs, with the arms and a margin
SAME_TRACK = 0.35  # from where it was expected; and more for each second unseen
WALKED = 0.6  # from where it was first seen. Less may be another leg of the same chair

FASTEST, WALKING = 1.5, 0.25  # metres a second
SMOOTHING = 0.5  # the share of a new velocity that is taken over
FEWEST_RETURNS = 2

# Seconds.
HIDDEN_FOR = 2.0  # after which a track is dropped
THING_SETTLES, WALKER_SETTLES = 10.0, 120.0  # standing still, after which it is part of the home
LONGEST_COAST = 1.0  # for which an unseen track is taken to keep its velocity
GATE_GROWS_FOR = 0.5  # for which SAME_TRACK grows while a track is unseen


@dataclass(eq=False)
class Track:
    id: int
    place: Array
    seen_at: float
    moved_at: float
    first_place: Array
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    has_walked: bool = False  # so it is a person, or is pushed by one

    @property
    def is_moving(self) -> bool:
        return math.hypot(*self.velocity) > WALKING

    @property
    def has_settled(self) -> bool:
        return self.seen_at - self.moved_at > (WALKER_SETTLES if self.has_walked else THING_SETTLES)

    def place_at(self, time: float) -> Array:
        return self.place + self.velocity * self.is_moving * min(time - self.seen_at, LONGEST_COAST)

    def see(self, place: Array, time: float) -> None:
        self.velocity += SMOOTHING * ((place - self.place) / (time - self.seen_at) - self.velocity)
        self.place, self.seen_at = place, time
        if self.is_moving:
            self.moved_at = time
            self.has_walked |= math.dist(place, self.first_place) > WALKED


class Tracks:
    def __init__(self) -> None:
        self.all: list[Track] = []
        self.walker_seen_at = -math.inf
        self._next_id = itertools.count(1).__next__

    @property
    def walkers(self) -> list[Track]:
        return [track for track in self.all if track.has_walked and not track.has_settled]

    def update(self, intruders: Array, time: float) -> None:
        """`intruders` are the returns in open space, in the order of their angles."""
        unseen = [track for track in self.all if time - track.seen_at < HIDDEN_FOR]
        self.all = list(unseen)
        for place in _bodies_in(intruders):
            gaps = {track: math.dist(place, track.place_at(time)) for track in unseen}
            nearest = min(gaps, key=gaps.__getitem__, default=None)
            if nearest and gaps[nearest] < SAME_TRACK + FASTEST * min(time - nearest.seen_at, GATE_GROWS_FOR):
                nearest.see(place, time)
                unseen.remove(nearest)
            else:
                self.all.append(Track(self._next_id(), place, time, time, place))
        if self.walkers:
            self.walker_seen_at = time

    def are_passing(self, points: Array) -> NDArray[np.bool_]:
        """Which returns of the latest scan are not yet part of the home."""
        return is_near(points, np.array([track.place for track in self.all if not track.has_settled]), BODY_RADIUS)


def _bodies_in(points: Array) -> list[Array]:
    if not len(points):
        return []
    to_previous = np.hypot(*(points - np.roll(points, 1, axis=0)).T)
    starts = np.flatnonzero(to_previous > ONE_BODY)
    first = starts[0] if len(starts) else 0  # a body may lie across the seam of the sweep
    groups = np.split(np.roll(points, -first, axis=0), starts[1:] - first)
    bodies = (group for group in groups if len(group) >= FEWEST_RETURNS and np.ptp(group, axis=0).max() < WIDEST)
    return [group.mean(axis=0) for group in bodies]
