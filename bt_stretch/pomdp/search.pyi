import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp.bounds import Bounds
from bt_stretch.pomdp.dynamics import Stepper

class Cancellation:
    @property
    def cancelled(self) -> bool: ...
    def cancel(self) -> None: ...

class Search:
    was_unrepeatable: bool
    def __init__(
        self, stepper: Stepper, state_count: int, bounds: Bounds, discount: float, scenarios: int, depth: int
    ) -> None: ...
    def run(
        self,
        starts: NDArray[np.int64],
        default: float,
        default_action: int,
        upper: float,
        seed: int,
        depth: int,
        finite: bool,
        prune: float,
        xi: float,
        seconds: float,
        trials: int,
        cancellation: Cancellation,
        legal: NDArray[np.uint8] | None = None,
    ) -> tuple[int, float, float, int, int]: ...
    def values(self, chosen: int) -> dict[int, tuple[float, float]]: ...
