from typing import Any

import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp.dynamics import Dynamics, Stepper

class Tables(Stepper):
    state_count: int
    def sweep(
        self,
        values: NDArray[np.float64],
        policy: NDArray[np.int32],
        actions: NDArray[np.int32],
        discount: float,
        backward: bool,
    ) -> float: ...
    def back_up(self, action: int, values: NDArray[np.float64], discount: float) -> NDArray[np.float64]: ...
    def survey(self, action: int) -> tuple[int, bool]: ...
    def listing(self, action: int, states: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[Any]]: ...

def compile_tables(dynamics: Dynamics) -> Tables | None: ...
