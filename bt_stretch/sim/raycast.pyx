"""Rays against boxes, spheres and upright cylinders: cameras and lidar without GL."""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt

cdef enum:
    BOX = 0
    SPHERE = 1
    CYLINDER = 2

cdef double NEAR = 0.02


cdef inline double hit(int shape, const double* size, const double* o, const double* d, double* facing) noexcept nogil:
    """How many lengths of `d` from `o` the ray enters the shape, both in the shape's frame."""
    cdef double enter = -INFINITY, leave = INFINITY, a, b, c, root, low, high, inverse
    cdef int axis, first_slab = 0
    if shape != BOX:
        a = d[0] * d[0] + d[1] * d[1]
        b = o[0] * d[0] + o[1] * d[1]
        c = o[0] * o[0] + o[1] * o[1] - size[0] * size[0]
        first_slab = 2
        if shape == SPHERE:
            a += d[2] * d[2]
            b += o[2] * d[2]
            c += o[2] * o[2]
            first_slab = 3
        if a > 1e-18:
            root = b * b - a * c
            if root < 0:
                return INFINITY
            root = sqrt(root)
            enter, leave = (-b - root) / a, (-b + root) / a
            facing[0] = root / size[0]
        elif c > 0:
            return INFINITY
    for axis in range(first_slab, 3):
        if fabs(d[axis]) < 1e-12:
            if fabs(o[axis]) > size[axis]:
                return INFINITY
            continue
        inverse = 1.0 / d[axis]
        low = -o[axis] * inverse - size[axis] * fabs(inverse)
        high = -o[axis] * inverse + size[axis] * fabs(inverse)
        if low > enter:
            enter = low
            facing[0] = fabs(d[axis])
        if high < leave:
            leave = high
    return enter if NEAR < enter <= leave else INFINITY


def cast_grid(
    const int[::1] shapes,
    const double[:, ::1] sizes,
    const double[:, ::1] origins,
    const double[:, :, ::1] rotations,
    const int[:, ::1] windows,
    const double[::1] ys,
    const double[::1] xs,
):
    cdef Py_ssize_t n, row, column
    cdef int axis
    cdef double d[3]
    cdef double distance, facing = 0
    depth_array = np.full((len(ys), len(xs)), np.inf, np.float32)
    index_array = np.full((len(ys), len(xs)), -1, np.int32)
    facing_array = np.zeros((len(ys), len(xs)), np.float32)
    cdef float[:, ::1] depth = depth_array, facings = facing_array
    cdef int[:, ::1] index = index_array
    with nogil:
        for n in range(shapes.shape[0]):
            for row in range(windows[n, 0], windows[n, 1]):
                for column in range(windows[n, 2], windows[n, 3]):
                    for axis in range(3):
                        d[axis] = rotations[n, axis, 0] * xs[column] + rotations[n, axis, 1] * ys[row] + rotations[n, axis, 2]
                    distance = hit(shapes[n], &sizes[n, 0], &origins[n, 0], d, &facing)
                    if distance < depth[row, column]:
                        depth[row, column], index[row, column], facings[row, column] = distance, n, facing
    return depth_array, index_array, facing_array


def cast_rays(
    const int[::1] shapes,
    const double[:, ::1] sizes,
    const double[:, ::1] origins,
    const double[:, :, ::1] rotations,
    const double[:, ::1] directions,
):
    cdef Py_ssize_t n, ray
    cdef int axis
    cdef double d[3]
    cdef double facing
    ranges_array = np.full(len(directions), np.inf)
    cdef double[::1] ranges = ranges_array
    with nogil:
        for n in range(shapes.shape[0]):
            for ray in range(directions.shape[0]):
                for axis in range(3):
                    d[axis] = (
                        rotations[n, axis, 0] * directions[ray, 0]
                        + rotations[n, axis, 1] * directions[ray, 1]
                        + rotations[n, axis, 2] * directions[ray, 2]
                    )
                ranges[ray] = min(ranges[ray], hit(shapes[n], &sizes[n, 0], &origins[n, 0], d, &facing))
    return ranges_array
