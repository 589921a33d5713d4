from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]

def rasterise(
    corners: _Array,
    starts: _Array,
    bodies: _Array,
    centres: _Array,
    radii: _Array,
    clusters: _Array,
    matrices: _Array,
    focal: float,
    nearness: _Array,
) -> NDArray[np.int32]: ...
def shade(
    corners: _Array,
    uv: _Array,
    cluster_of: _Array,
    bodies: _Array,
    owners: _Array,
    textures: _Array,
    texels: _Array,
    matrices: _Array,
    sun: _Array,
    focal: float,
    shown: _Array,
    nearness: _Array,
    rgb: _Array,
    depth: _Array,
    segments: _Array,
) -> None: ...
def sweep(
    corners: _Array, starts: _Array, bodies: _Array, clusters: _Array, matrices: _Array, beams: _Array, ranges: _Array
) -> None: ...
