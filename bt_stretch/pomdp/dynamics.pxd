cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef enum:
    ENDED = -1  # in place of a signal, when the step reached a terminal state


cdef struct Point:
    int64_t state, after, observation
    int64_t finest  # the least stride among the state variables that have been read


cdef class Stepper:
    cdef readonly int action_count
    cdef readonly bint halted  # it has failed, or is full, and its answers mean nothing

    cdef double step(
        self, int action, const int64_t* states, int count, const uint64_t* draws, int64_t* after, int64_t* signals
    ) noexcept nogil
    cdef double upper(self, const int64_t* states, int count) noexcept nogil
    cdef double lower(self, const int64_t* states, int count) noexcept nogil
    cdef int choose(self, const int64_t* states, int count) noexcept nogil


@cython.final
cdef class Outcomes:
    cdef int64_t[::1] after, observation, evidence
    cdef double[::1] chance
    cdef int count
    cdef bint sensing, sampling, overflowed
    cdef uint64_t luck
    cdef int64_t work_left

    cdef inline bint spend(self) noexcept nogil


@cython.final
cdef class Dynamics(Stepper):
    cdef int variable_count
    cdef readonly int64_t state_count
    cdef int64_t observation_count
    cdef bint finds_terminals, merges
    cdef int64_t[::1] sizes, strides
    cdef int32_t[::1] observed, nodes, row_starts, row_values
    cdef int32_t[::1] draw_starts, draw_slots, draw_roots, reward_starts, reward_roots, terminal_roots
    cdef double[::1] row_chances, row_totals, reward_values

    cdef inline int read(self, int slot, Point* point) noexcept nogil
    cdef inline void write(self, int slot, int value, Point* point) noexcept nogil
    cdef int sparse_child(self, int node, Point* point) noexcept nogil
    cdef inline int leaf(self, int node, Point* point) noexcept nogil
    cdef inline int pick(self, int row, uint64_t* luck) noexcept nogil
    cdef inline void draw(self, int action, uint64_t luck, Point* point) noexcept nogil
    cdef double pay(self, int action, Point* point) noexcept nogil
    cdef bint ends(self, Point* point) noexcept nogil
    cdef int64_t signal(self, Point* point) noexcept nogil
    cdef uint64_t prospects(self, int action, int64_t state) noexcept nogil
    cdef void branch(self, int draw, int end, Point* point, double chance, Outcomes found) noexcept nogil
