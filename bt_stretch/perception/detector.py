"""The interface behind which any detector works."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bt_stretch.robot.link import Frame


@dataclass(frozen=True, eq=False)
class Detection:
    label: str
    score: float
    mask: NDArray[np.bool_]


class Detector(Protocol):
    seconds: float  # of robot time that one frame takes in simulation
    outlines: bool  # whether it is quick and exact enough to tell a hand from the object in it

    def detect(self, frame: Frame) -> list[Detection]: ...


class NoDetector:
    """For mapping and driving alone."""

    seconds, outlines = 0.1, False

    def detect(self, frame: Frame) -> list[Detection]:
        return []
