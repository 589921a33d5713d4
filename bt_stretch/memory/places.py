"""What people have told the robot about its home: the names of rooms, named places, and floor to keep out of."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from bt_stretch.errors import BadInput, suggest
from bt_stretch.perception.words import bare_name
from bt_stretch.robot.kinematics import Array

LONGEST_NAME, MOST_NAMES = 60, 500
FARTHEST, LONGEST_SIDE = 1000.0, 100.0  # metres: from the map's origin; of a keep-out zone
FENCE_STEP = 0.025  # metres between two points of a zone's outline
FENCE_MARGIN = 0.05  # metres around a zone, for the error of the pose

Metres = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]


@dataclass(frozen=True)
class Mark:
    """A point in the map, and perhaps a way to face there."""

    x: Metres
    y: Metres
    heading: Annotated[float, Field(allow_inf_nan=False)] | None = None


@dataclass(frozen=True)
class Zone:
    """A rectangle along the map's axes."""

    left: Metres
    bottom: Metres
    right: Metres
    top: Metres

    def __post_init__(self) -> None:
        if not (0 < self.right - self.left <= LONGEST_SIDE and 0 < self.top - self.bottom <= LONGEST_SIDE):
            raise BadInput(f"each side of a keep-out zone must be over 0 m, and at most {LONGEST_SIDE:g} m")

    def contains(self, x: float, y: float, margin: float = 0.0) -> bool:
        return self.left - margin <= x <= self.right + margin and self.bottom - margin <= y <= self.top + margin

    @property
    def fence(self) -> Array:
        """Points all round it."""
        low = np.array([self.left, self.bottom]) - FENCE_MARGIN
        high = np.array([self.right, self.top]) + FENCE_MARGIN
        corners = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
        sides = zip(corners, np.roll(corners, -1, axis=0), strict=True)
        return np.vstack([np.linspace(a, b, 2 + int(np.abs(b - a).max() / FENCE_STEP)) for a, b in sides])


@dataclass(frozen=True)
class Places:
    """Never edited, but replaced, so that any thread can read it. No name stands for two things.

    A room's name is pinned to a point. It goes to whichever room holds that point, however the map grows.
    """

    rooms: Mapping[str, Mark] = field(default_factory=dict)
    spots: Mapping[str, Mark] = field(default_factory=dict)
    keep_out: Mapping[str, Zone] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [*self.rooms, *self.spots, *self.keep_out]

    def spot(self, name: str) -> Mark | None:
        return self.spots.get(plain_name(name))

    def zone_at(self, x: float, y: float) -> str | None:
        """The zone whose fence encloses the point."""
        return next((name for name, zone in self.keep_out.items() if zone.contains(x, y, FENCE_MARGIN)), None)

    def with_room(self, name: str, mark: Mark) -> "Places":
        return replace(self, rooms={**self.rooms, self._free_name(name, self.rooms): mark})

    def with_spot(self, name: str, mark: Mark) -> "Places":
        return replace(self, spots={**self.spots, self._free_name(name, self.spots): mark})

    def with_zone(self, name: str, zone: Zone) -> "Places":
        return replace(self, keep_out={**self.keep_out, self._free_name(name, self.keep_out): zone})

    def without(self, name: str) -> "Places":
        gone = self._known_name(name)
        return Places(
            {other: mark for other, mark in self.rooms.items() if other != gone},
            {other: mark for other, mark in self.spots.items() if other != gone},
            {other: zone for other, zone in self.keep_out.items() if other != gone},
        )

    def renamed(self, old: str, new: str) -> "Places":
        old, rest = self._known_name(old), self.without(old)
        new = rest.unused_name(new)
        if old in self.keep_out:
            return rest.with_zone(new, self.keep_out[old])
        return rest.with_room(new, self.rooms[old]) if old in self.rooms else rest.with_spot(new, self.spots[old])

    def unused_name(self, name: str) -> str:
        return self._free_name(name, {})

    def _known_name(self, name: str) -> str:
        if plain_name(name) not in self.names:
            raise BadInput(f"nobody has given the name '{name}'{suggest(plain_name(name), self.names)}")
        return plain_name(name)

    def _free_name(self, name: str, may_replace: Mapping[str, object]) -> str:
        plain = plain_name(name)
        if len(plain) > LONGEST_NAME or not plain.isprintable() or not any(map(str.isalpha, plain)):
            raise BadInput(f"a name needs a letter, and may have up to {LONGEST_NAME} printable characters")
        if plain in may_replace:
            return plain
        if plain in self.names:
            raise BadInput(f"the name '{plain}' is taken; rename or forget what has it")
        if len(self.names) >= MOST_NAMES:
            raise BadInput(f"a map holds {MOST_NAMES} names at most")
        return plain


def plain_name(name: str) -> str:
    """The same however it is typed: "The Reading_Chair" is "reading chair"."""
    return (bare_name(name) or name.strip().lower()).replace("’", "'")
