"""How the search calls a generative model: through the interpreter, or through code that numba has compiled.

Neither may raise. Each sets `halted` and keeps the cause, and from then on says that every episode has ended.
"""

import numpy as np

from libc.math cimport NAN, isfinite
from libc.stdint cimport int64_t, uint64_t

from bt_stretch.pomdp.dynamics cimport ENDED, Stepper

cdef enum:
    MOST_NUMBERED = 1_000_000  # states and observations of one search

ctypedef double (*StepFunction)(int64_t, const int64_t*, int64_t, const uint64_t*, int64_t*, int64_t*) noexcept nogil
ctypedef double (*SetFunction)(const int64_t*, int64_t) noexcept nogil


cdef inline double _end_all(int count, int64_t* after, int64_t* signals) noexcept nogil:
    cdef int index
    for index in range(count):
        after[index], signals[index] = 0, ENDED
    return 0


cdef class Interpreted(Stepper):
    """The search works on whole numbers, so each state and observation is numbered as it first comes."""

    cdef object step_one, upper_of, lower_of, action_for
    cdef list states
    cdef dict state_numbers, signal_numbers
    cdef readonly object error

    def __init__(self, action_count, step, upper, lower, policy):
        """The last three take a list of states."""
        self.action_count, self.step_one = action_count, step
        self.upper_of, self.lower_of, self.action_for = upper, lower, policy

    def begin(self, states):
        """Forget the last search, and return the numbers of these states."""
        self.states, self.state_numbers, self.signal_numbers = [], {}, {}
        self.halted, self.error = False, None
        return np.array([self.number(state) for state in states.tolist()], np.int64)

    cdef int64_t number(self, state) except -1:
        cdef int64_t number = self.state_numbers.setdefault(state, len(self.states))
        if number == len(self.states):
            self.states.append(state)
        return number

    cdef double step(
        self, int action, const int64_t* states, int count, const uint64_t* draws, int64_t* after, int64_t* signals
    ) noexcept nogil:
        cdef double total = 0
        cdef int index
        if self.halted:
            return _end_all(count, after, signals)
        with gil:
            try:
                for index in range(count):
                    random = (draws[index] >> 11) * 2.0**-53
                    state, seen, reward, has_ended = self.step_one(self.states[states[index]], action, random)
                    total += <double>reward
                    after[index] = self.number(state)
                    if has_ended:
                        signals[index] = ENDED
                    else:
                        signals[index] = self.signal_numbers.setdefault(seen, len(self.signal_numbers))
                if not isfinite(total):
                    raise ValueError("step gave a reward that is not a finite number")
                self.halted = len(self.states) + len(self.signal_numbers) > MOST_NUMBERED
            except BaseException as error:  # Ctrl-C too, which the caller raises again
                self.halted, self.error = True, error
                total = _end_all(count, after, signals)
        return total

    cdef double ask(self, function, const int64_t* states, int count) noexcept:
        cdef int index
        try:
            return 0 if self.halted else function([self.states[states[index]] for index in range(count)])
        except BaseException as error:
            self.halted, self.error = True, error
            return 0

    cdef double upper(self, const int64_t* states, int count) noexcept nogil:
        with gil:
            return self.ask(self.upper_of, states, count)

    cdef double lower(self, const int64_t* states, int count) noexcept nogil:
        with gil:
            return self.ask(self.lower_of, states, count)

    cdef int choose(self, const int64_t* states, int count) noexcept nogil:
        with gil:
            return <int>self.ask(self.action_for, states, count)


cdef class Compiled(Stepper):
    """The functions return NaN if the model raised. `accident` then has what is needed to repeat that in Python."""

    cdef StepFunction step_all
    cdef SetFunction upper_of, lower_of, action_for
    cdef const float[::1] uppers
    cdef readonly object accident

    def __init__(self, action_count, size_t step, size_t upper, size_t lower, size_t policy, uppers):
        """Addresses. `uppers` is a table by state, which is used if there is no `upper`."""
        self.action_count, self.step_all, self.uppers = action_count, <StepFunction>step, uppers
        self.upper_of, self.lower_of, self.action_for = <SetFunction>upper, <SetFunction>lower, <SetFunction>policy

    def begin(self, states):
        self.halted, self.accident = False, None
        return states

    cdef void halt(self, const int64_t* states, int count, int action, const uint64_t* draws) noexcept with gil:
        cdef int index
        randoms = [(draws[index] >> 11) * 2.0**-53 for index in range(count if draws else 0)]
        self.halted, self.accident = True, ([states[index] for index in range(count)], action, randoms)

    cdef double step(
        self, int action, const int64_t* states, int count, const uint64_t* draws, int64_t* after, int64_t* signals
    ) noexcept nogil:
        cdef double total
        if not self.halted:
            total = self.step_all(action, states, count, draws, after, signals)
            if isfinite(total):
                return total
            self.halt(states, count, action, draws)
        return _end_all(count, after, signals)

    cdef inline double checked(self, double answer, const int64_t* states, int count) noexcept nogil:
        if isfinite(answer):
            return answer
        if not self.halted:
            self.halt(states, count, 0, NULL)
        return 0

    cdef double upper(self, const int64_t* states, int count) noexcept nogil:
        cdef double total = 0
        cdef int index
        if self.upper_of:
            return self.checked(self.upper_of(states, count), states, count)
        for index in range(count):
            total += self.uppers[states[index]] if 0 <= states[index] < self.uppers.shape[0] else NAN
        return self.checked(total, states, count)

    cdef double lower(self, const int64_t* states, int count) noexcept nogil:
        return self.checked(self.lower_of(states, count), states, count)

    cdef int choose(self, const int64_t* states, int count) noexcept nogil:
        return <int>self.checked(self.action_for(states, count), states, count)
