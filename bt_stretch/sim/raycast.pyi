from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]

def cast_grid(
    shapes: _Array, sizes: _Array, origins: _Array, rotations: _Array, windows: _Array, ys: _Array, xs: _Array
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]: ...
def cast_rays(
    shapes: _Array, sizes: _Array, origins: _Array, rotations: _Array, directions: _Array
) -> NDArray[np.float64]: ...
