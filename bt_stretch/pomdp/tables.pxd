cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from bt_stretch.pomdp.dynamics cimport Stepper

cdef enum:
    BLOCK = 64


cdef struct Row:
    int32_t start, length


cdef struct Outcome:
    int64_t signal
    double chance
    int32_t shift  # the next state less this one
    float reward
    uint32_t threshold  # with `alias`, Walker's table: a draw takes constant time and no branch
    int32_t alias


@cython.final
cdef class Tables(Stepper):
    cdef readonly int state_count
    cdef int32_t[:, ::1] blocks  # for an action and 64 states: where their rows begin
    cdef int32_t[::1] is_certain  # for each action: whether it has one outcome in every state
    cdef int32_t[::1] has_one_row  # for each distinct block
    cdef Row[::1] rows
    cdef Outcome[::1] outcomes

    cdef inline Row row(self, int action, Py_ssize_t state) noexcept nogil
    cdef inline double worth(self, int action, int state, double[::1] values, double discount) noexcept nogil
    cdef inline double raise_block(
        self, int action, int number, double[::1] values, int32_t[::1] policy, double discount, bint backward
    ) noexcept nogil
