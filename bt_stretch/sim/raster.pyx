"""Triangles into a depth buffer, and across the lidar's plane: meshes without GL.

A pixel's ray is (x, y, 1) in the camera's frame. Each edge of a triangle spans a plane with the camera, and a ray's
products with the three planes' normals are its barycentric weights over its depth. So nothing needs clipping.
"""

import numpy as np

from libc.math cimport M_PI, atan2, ceil, fabs, floor, sqrt

cdef double NEAR = 0.02
cdef double SEAM = 1e-6  # pixels by which neighbours overlap, so that rounding leaves no crack between them
cdef double AMBIENT = 0.62, SUNLIGHT = 0.22, HEADLIGHT = 0.16
cdef double LARGEST_TESTED = 6000  # pixels; a larger cluster is quicker to draw than to test for being hidden


cdef struct Vector:
    double x, y, z


cdef struct Triangle:
    Vector corners[3]
    Vector weights[3]  # of each corner, as functions of the ray
    Vector nearness  # their sum: one over the depth


cdef struct Screen:
    int rows, columns
    double focal, cx, cy
    float* nearness
    int* shown  # the triangle at each pixel


cdef inline double dot(Vector a, Vector b) noexcept nogil:
    return a.x * b.x + a.y * b.y + a.z * b.z


cdef inline Vector cross(Vector a, Vector b) noexcept nogil:
    return Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


cdef inline Vector placed(const double* matrix, const float* point) noexcept nogil:
    cdef Vector p = Vector(point[0], point[1], point[2])
    return Vector(
        matrix[0] * p.x + matrix[1] * p.y + matrix[2] * p.z + matrix[3],
        matrix[4] * p.x + matrix[5] * p.y + matrix[6] * p.z + matrix[7],
        matrix[8] * p.x + matrix[9] * p.y + matrix[10] * p.z + matrix[11],
    )


cdef inline void place(Triangle* triangle, const double* matrix, const float* corners) noexcept nogil:
    cdef int corner
    for corner in range(3):
        triangle.corners[corner] = placed(matrix, corners + 3 * corner)


cdef inline bint weigh(Triangle* triangle) noexcept nogil:
    """False if it is seen edge on, or has no area."""
    cdef Vector* corners = triangle.corners
    cdef Vector normal
    cdef double volume = dot(corners[0], cross(corners[1], corners[2]))
    cdef int corner
    if fabs(volume) < 1e-14:
        return False
    triangle.nearness = Vector(0, 0, 0)
    for corner in range(3):
        normal = cross(corners[(corner + 1) % 3], corners[(corner + 2) % 3])
        triangle.weights[corner] = Vector(normal.x / volume, normal.y / volume, normal.z / volume)
        triangle.nearness.x += triangle.weights[corner].x
        triangle.nearness.y += triangle.weights[corner].y
        triangle.nearness.z += triangle.weights[corner].z
    return True


cdef inline int first_pixel(double start, int count) noexcept nogil:
    cdef double within = min(max(start - SEAM, 0), count)
    return <int>within + (<int>within < within)


cdef inline int last_pixel(double end, int count) noexcept nogil:
    return <int>(min(max(end + SEAM, -1), count - 1) + 1) - 1


cdef inline void fill(Screen* screen, Triangle* triangle, int number) noexcept nogil:
    cdef double top = 1e30, bottom = -1e30, left = 1e30, right = -1e30, scale, y, offset, start, end
    cdef float nearness, at_zero, slope
    cdef int corner, row, column, behind = 0
    cdef Vector point, weight
    for corner in range(3):
        point = triangle.corners[corner]
        behind += point.z < NEAR
        scale = screen.focal / max(point.z, NEAR)
        left = min(left, point.x * scale + screen.cx)
        right = max(right, point.x * scale + screen.cx)
        top = min(top, point.y * scale + screen.cy)
        bottom = max(bottom, point.y * scale + screen.cy)
    if behind == 3:
        return
    if behind:  # its picture has no bounds
        left, right, top, bottom = 0, screen.columns, 0, screen.rows
    cdef int first_row = first_pixel(top, screen.rows), last_row = last_pixel(bottom, screen.rows)
    if first_row > last_row or first_pixel(left, screen.columns) > last_pixel(right, screen.columns):
        return
    if not weigh(triangle):
        return
    slope = triangle.nearness.x / screen.focal
    cdef float nearest = 1 / NEAR
    cdef float* line
    cdef int* shown
    for row in range(first_row, last_row + 1):
        y = (row - screen.cy) / screen.focal
        start, end = left, right
        for corner in range(3):
            weight = triangle.weights[corner]
            offset = weight.y * y + weight.z
            if weight.x > 1e-12:
                start = max(start, screen.cx - offset / weight.x * screen.focal)
            elif weight.x < -1e-12:
                end = min(end, screen.cx - offset / weight.x * screen.focal)
            elif offset < -1e-9:
                end = -1
        at_zero = triangle.nearness.y * y + triangle.nearness.z - slope * screen.cx
        line = screen.nearness + row * screen.columns
        shown = screen.shown + row * screen.columns
        for column in range(first_pixel(start, screen.columns), last_pixel(end, screen.columns) + 1):
            nearness = at_zero + slope * column
            if line[column] < nearness < nearest:
                line[column] = nearness
                shown[column] = number


cdef inline bint is_hidden(Screen* screen, Vector centre, double radius) noexcept nogil:
    """Whether something nearer has been drawn over all of a ball."""
    cdef double front = centre.z - radius, back = centre.z + radius
    if front < NEAR:
        return False
    cdef double near_scale = screen.focal / front, far_scale = screen.focal / back
    cdef double left = screen.cx + min((centre.x - radius) * near_scale, (centre.x - radius) * far_scale)
    cdef double right = screen.cx + max((centre.x + radius) * near_scale, (centre.x + radius) * far_scale)
    cdef double top = screen.cy + min((centre.y - radius) * near_scale, (centre.y - radius) * far_scale)
    cdef double bottom = screen.cy + max((centre.y + radius) * near_scale, (centre.y + radius) * far_scale)
    cdef float nearness = 1 / front
    cdef int row, column
    if (right - left) * (bottom - top) > LARGEST_TESTED:
        return False
    for row in range(first_pixel(top, screen.rows), last_pixel(bottom, screen.rows) + 1):
        for column in range(first_pixel(left, screen.columns), last_pixel(right, screen.columns) + 1):
            if screen.nearness[row * screen.columns + column] < nearness:
                return False
    return True


def rasterise(
    const float[:, :, ::1] corners,
    const int[::1] starts,
    const int[::1] bodies,
    const double[:, ::1] centres,
    const double[::1] radii,
    const Py_ssize_t[::1] clusters,
    const double[:, :, ::1] matrices,
    double focal,
    float[:, ::1] nearness,
):
    """Draw these clusters, best nearest first. Returns the triangle at each pixel, or -1 where none is nearer."""
    cdef int rows = nearness.shape[0], columns = nearness.shape[1], number
    cdef Py_ssize_t index, cluster
    shown_array = np.full((rows, columns), -1, np.int32)
    cdef int[:, ::1] shown = shown_array
    cdef Screen screen = Screen(rows, columns, focal, (columns - 1) / 2.0, (rows - 1) / 2.0, &nearness[0, 0], &shown[0, 0])
    cdef Triangle triangle
    with nogil:
        for index in range(clusters.shape[0]):
            cluster = clusters[index]
            if is_hidden(&screen, Vector(centres[cluster, 0], centres[cluster, 1], centres[cluster, 2]), radii[cluster]):
                continue
            for number in range(starts[cluster], starts[cluster + 1]):
                place(&triangle, &matrices[bodies[cluster], 0, 0], &corners[number, 0, 0])
                fill(&screen, &triangle, number)
    return shown_array


cdef inline int texel(double coordinate, int count) noexcept nogil:
    return min(<int>((coordinate - floor(coordinate)) * count), count - 1)


def shade(
    const float[:, :, ::1] corners,
    const float[:, :, ::1] uv,
    const int[::1] cluster_of,
    const int[::1] bodies,
    const short[::1] owners,
    const int[:, ::1] textures,
    const unsigned char[:, ::1] texels,
    const double[:, :, ::1] matrices,
    const double[::1] sun,
    double focal,
    const int[:, ::1] shown,
    const float[:, ::1] nearness,
    unsigned char[:, :, ::1] rgb,
    float[:, ::1] depth,
    short[:, ::1] segments,
):
    """Fill in the last three where a triangle is shown. `textures` has each cluster's first texel, rows and columns."""
    cdef int rows = shown.shape[0], columns = shown.shape[1]
    cdef int row, column, corner, channel, number, last = -1, cluster = 0, light = 0, at
    cdef double u, v, weight
    cdef Vector ray, normal, sunward = Vector(sun[0], sun[1], sun[2])
    cdef Triangle triangle
    with nogil:
        for row in range(rows):
            for column in range(columns):
                number = shown[row, column]
                if number < 0:
                    continue
                if number != last:
                    last = number
                    cluster = cluster_of[number]
                    place(&triangle, &matrices[bodies[cluster], 0, 0], &corners[number, 0, 0])
                    weigh(&triangle)
                    normal = triangle.nearness
                    weight = (SUNLIGHT * fabs(dot(normal, sunward)) + HEADLIGHT * fabs(normal.z)) / sqrt(dot(normal, normal))
                    light = <int>(256 * (AMBIENT + weight))
                depth[row, column] = 1 / nearness[row, column]
                segments[row, column] = owners[cluster]
                at = textures[cluster, 0]
                if textures[cluster, 1] * textures[cluster, 2] > 1:
                    ray = Vector((column - (columns - 1) / 2.0) / focal, (row - (rows - 1) / 2.0) / focal, 1)
                    u = v = 0
                    for corner in range(3):
                        weight = dot(triangle.weights[corner], ray) * depth[row, column]
                        u += weight * uv[number, corner, 0]
                        v += weight * uv[number, corner, 1]
                    at += texel(-v, textures[cluster, 1]) * textures[cluster, 2] + texel(u, textures[cluster, 2])
                for channel in range(3):
                    rgb[row, column, channel] = texels[at, channel] * light >> 8


cdef inline void shorten(double* ranges, const double* beams, int count, Vector a, Vector b) noexcept nogil:
    """Stop the beams that meet the line from a to b."""
    cdef double turn = a.x * b.y - a.y * b.x, per_beam = 2 * M_PI / count, distance
    cdef int step, beam
    if fabs(turn) < 1e-14:
        return
    if turn < 0:
        a, b, turn = b, a, -turn
    cdef double start = atan2(a.y, a.x) + 2 * M_PI
    cdef double end = start + atan2(turn, a.x * b.x + a.y * b.y)
    for step in range(<int>ceil(start / per_beam - SEAM), <int>floor(end / per_beam + SEAM) + 1):
        beam = step % count
        distance = turn / (beams[3 * beam] * (b.y - a.y) - beams[3 * beam + 1] * (b.x - a.x))
        if NEAR < distance < ranges[beam]:
            ranges[beam] = distance


def sweep(
    const float[:, :, ::1] corners,
    const int[::1] starts,
    const int[::1] bodies,
    const Py_ssize_t[::1] clusters,
    const double[:, :, ::1] matrices,
    const double[:, ::1] beams,
    double[::1] ranges,
):
    """Shorten the ranges of beams that go evenly round the plane z = 0, from the x axis."""
    cdef Py_ssize_t index, cluster
    cdef int number, corner, found
    cdef double share
    cdef Triangle triangle
    cdef Vector a, b
    cdef Vector ends[2]
    with nogil:
        for index in range(clusters.shape[0]):
            cluster = clusters[index]
            for number in range(starts[cluster], starts[cluster + 1]):
                place(&triangle, &matrices[bodies[cluster], 0, 0], &corners[number, 0, 0])
                found = 0
                for corner in range(3):
                    a, b = triangle.corners[corner], triangle.corners[(corner + 1) % 3]
                    if (a.z > 0) != (b.z > 0):
                        share = a.z / (a.z - b.z)
                        ends[found] = Vector(a.x + share * (b.x - a.x), a.y + share * (b.y - a.y), 0)
                        found += 1
                if found:
                    shorten(&ranges[0], &beams[0, 0], ranges.shape[0], ends[0], ends[1])
