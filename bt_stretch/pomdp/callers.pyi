from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bt_stretch.pomdp.dynamics import Stepper

_OfStates = Callable[[list[Any]], float]

class Interpreted(Stepper):
    error: BaseException | None
    def __init__(
        self, action_count: int, step: Callable[..., Any], upper: _OfStates, lower: _OfStates, policy: _OfStates
    ) -> None: ...
    def begin(self, states: NDArray[Any]) -> NDArray[np.int64]: ...

class Compiled(Stepper):
    accident: tuple[list[int], int, list[float]] | None
    def __init__(
        self, action_count: int, step: int, upper: int, lower: int, policy: int, uppers: NDArray[np.float32]
    ) -> None: ...
    def begin(self, states: NDArray[Any]) -> NDArray[np.int64]: ...
