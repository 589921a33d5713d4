from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Stepper:
    action_count: int

class Dynamics(Stepper):
    def __init__(self, *parts: Any) -> None: ...
    def blinded(self) -> Dynamics: ...
    def sample(self, state: int, action: int, luck: int) -> tuple[int, int, float]: ...
    def reward(self, state: int, action: int, after: int, observation: int) -> float: ...
    def terminal(self, states: NDArray[np.int64]) -> NDArray[np.bool_]: ...
    def merged(
        self, states: NDArray[np.int64], weights: NDArray[np.float64], action: int
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...
    def propagate(
        self,
        states: NDArray[np.int64],
        weights: NDArray[np.float64],
        action: int,
        evidence: Sequence[int],
        room: int,
        most_work: int,
        luck: int | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]] | None: ...
