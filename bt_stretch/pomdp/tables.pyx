"""A model compiled to sparse tables, and value iteration on them.

A row holds the outcomes of one action in one state, as shifts of the state's number. Rows are therefore equal
wherever an action does the same thing, and equal rows, like equal blocks of 64 rows, are stored once.
"""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize

from bt_stretch.pomdp.dynamics cimport ENDED, Dynamics, Outcomes, Point

ROW = np.dtype([("start", "i4"), ("length", "i4")])
OUTCOME = np.dtype(
    [("signal", "i8"), ("chance", "f8"), ("shift", "i4"), ("reward", "f4"), ("threshold", "u4"), ("alias", "i4")]
)
MOST_PAIRS = 200_000_000  # of a state and an action
MOST_STATES = 10_000_000
MOST_STORED = 1_000_000  # distinct outcomes
MOST_BLOCKS = 100_000  # distinct ones
MOST_WORK = 50_000_000  # outcomes worked out
LONGEST_ROW = 20_000


def compile_tables(Dynamics dynamics):
    """None if the model is too large."""
    if dynamics.state_count > MOST_STATES or dynamics.state_count * dynamics.action_count > MOST_PAIRS:
        return None
    cdef Tables tables = Tables.__new__(Tables)
    tables.state_count, tables.action_count = dynamics.state_count, dynamics.action_count
    tables.blocks = np.empty((tables.action_count, (tables.state_count + BLOCK - 1) // BLOCK), np.int32)
    cdef Outcomes found = Outcomes(LONGEST_ROW, [-1] * len(dynamics.sizes), MOST_WORK)
    cdef Outcome[::1] scratch = np.zeros(LONGEST_ROW, OUTCOME)
    cdef Row[BLOCK] block
    cdef Row row = Row(0, 0)
    cdef dict starts = {}, block_starts = {}
    cdef int action, stored = 0
    cdef int64_t state, first, number, same_until, last_end, most_stored = MOST_STORED
    found.sensing = True
    tables.is_certain = np.ones(tables.action_count, np.int32)
    for action in range(tables.action_count):
        same_until = 0
        last_end = -1
        for number in range(tables.blocks.shape[1]):
            first = number * BLOCK
            if last_end == same_until >= first + BLOCK:  # one row has filled the last block, and fills this one
                tables.blocks[action, number] = tables.blocks[action, number - 1]
                continue
            for state in range(first, first + BLOCK):
                if same_until <= state < tables.state_count:
                    same_until = _list_outcomes(dynamics, action, state, found, scratch)
                    key = PyBytes_FromStringAndSize(<char*>&scratch[0], found.count * sizeof(Outcome))
                    row = Row(starts.setdefault(key, stored), found.count)
                    tables.is_certain[action] &= found.count == 1
                    stored += found.count if row.start == stored else 0
                    if found.overflowed or stored > most_stored:
                        return None
                if state == first:
                    last_end = same_until
                block[state - first] = row
            key = PyBytes_FromStringAndSize(<char*>block, sizeof(block))
            tables.blocks[action, number] = block_starts.setdefault(key, len(block_starts) * BLOCK)
            if len(block_starts) > MOST_BLOCKS:
                return None
    tables.rows = np.frombuffer(bytearray().join(block_starts), ROW)
    tables.outcomes = np.frombuffer(bytearray().join(starts), OUTCOME)
    row_starts = np.asarray(tables.rows)["start"].reshape(-1, BLOCK)
    tables.has_one_row = (row_starts == row_starts[:, :1]).all(axis=1).astype(np.int32)
    cdef double[::1] shares = np.empty(LONGEST_ROW)
    cdef int32_t[::1] waiting = np.empty(LONGEST_ROW, np.int32)
    for key, start in starts.items():
        _fill_aliases(tables.outcomes, Row(start, len(key) // sizeof(Outcome)), shares, waiting)
    return tables


cdef int64_t _list_outcomes(Dynamics dynamics, int action, int64_t state, Outcomes found, Outcome[::1] row) noexcept:
    """Return the first later state that differs in a variable that was read, and so may have another row."""
    cdef Point point = Point(state, state, 0, dynamics.state_count)
    cdef int index
    if dynamics.ends(&point):
        found.count, row[0] = 1, Outcome(ENDED, 1.0, 0, 0, 0, 0)
    else:
        found.count = 0
        dynamics.branch(dynamics.draw_starts[action], dynamics.draw_starts[action + 1], &point, 1.0, found)
        for index in range(found.count):
            point.after, point.observation = found.after[index], found.observation[index]
            row[index] = Outcome(
                dynamics.signal(&point), found.chance[index], point.after - state, dynamics.pay(action, &point), 0, 0
            )
    return state - state % point.finest + point.finest


cdef void _fill_aliases(Outcome[::1] outcomes, Row row, double[::1] shares, int32_t[::1] waiting) noexcept:
    """`waiting` is two stacks: cells under their share grow from the front, and cells over it from the back."""
    cdef int cell, small, large, under = 0, over = row.length
    for cell in range(row.length):
        shares[cell] = outcomes[row.start + cell].chance * row.length
        outcomes[row.start + cell].alias = row.start + cell
        if shares[cell] < 1:
            waiting[under] = cell
            under += 1
        else:
            over -= 1
            waiting[over] = cell
    while under > 0 and over < row.length:
        small, large = waiting[under - 1], waiting[over]
        outcomes[row.start + small].threshold = <uint32_t>(max(shares[small], 0.0) * 4294967295.0)
        outcomes[row.start + small].alias = row.start + large
        shares[large] -= 1 - shares[small]
        if shares[large] < 1:
            waiting[under - 1] = large
            over += 1
        else:
            under -= 1


cdef inline bint _any_rises(const double* values, int shift, int size, double reward, double discount) noexcept nogil:
    cdef Py_ssize_t index
    cdef int64_t rising = 0
    for index in range(size):
        rising += reward + discount * values[index + shift] > values[index]
    return rising > 0


cdef class Tables(Stepper):
    cdef inline Row row(self, int action, Py_ssize_t state) noexcept nogil:
        return self.rows[self.blocks[action, <size_t>state // BLOCK] + <size_t>state % BLOCK]

    cdef double step(
        self, int action, const int64_t* states, int count, const uint64_t* draws, int64_t* after, int64_t* signals
    ) noexcept nogil:
        # Local pointers: the compiler would read each of self's again after every store.
        cdef const int32_t* blocks = &self.blocks[action, 0]
        cdef const Row* rows = &self.rows[0]
        cdef const Outcome* outcomes = &self.outcomes[0]
        cdef const Outcome* outcome
        cdef double reward = 0
        cdef Py_ssize_t index
        cdef uint32_t cell, alias
        cdef uint64_t state, scaled
        cdef Row row
        if self.is_certain[action]:
            for index in range(count):
                state = states[index]
                outcome = &outcomes[rows[blocks[state // BLOCK] + state % BLOCK].start]
                after[index], signals[index] = state + outcome.shift, outcome.signal
                reward += outcome.reward
            return reward
        for index in range(count):
            state = states[index]
            row = rows[blocks[state // BLOCK] + state % BLOCK]
            scaled = (draws[index] >> 32) * <uint32_t>row.length
            cell = row.start + (scaled >> 32)
            alias = outcomes[cell].alias
            outcome = &outcomes[alias ^ ((cell ^ alias) & -<uint32_t>(<uint32_t>scaled < outcomes[cell].threshold))]
            after[index], signals[index] = state + outcome.shift, outcome.signal
            reward += outcome.reward
        return reward

    cdef inline double worth(self, int action, int state, double[::1] values, double discount) noexcept nogil:
        """Of repeating the action until the state changes, which spares the sweeps that a loop would take."""
        cdef Row row = self.row(action, state)
        cdef double total = 0, stay = 0
        cdef int cell
        for cell in range(row.start, row.start + row.length):
            total += self.outcomes[cell].chance * self.outcomes[cell].reward
            if self.outcomes[cell].shift:
                total += self.outcomes[cell].chance * discount * values[state + self.outcomes[cell].shift]
            else:
                stay += self.outcomes[cell].chance
        return total / (1 - discount * stay) if stay else total

    def sweep(self, double[::1] values, int32_t[::1] policy, const int32_t[::1] actions, double discount, bint backward):
        """One Gauss-Seidel pass that raises values which start too low. Return the largest rise."""
        if len(values) != self.state_count or len(policy) != self.state_count:
            raise IndexError("there must be a value and an action for each state")
        if not 0 <= np.min(actions) <= np.max(actions) < self.action_count:
            raise IndexError("an action is out of range")
        cdef int place, number, index, count = self.blocks.shape[1]
        cdef double change = 0
        with nogil:
            for place in range(count):
                number = count - 1 - place if backward else place
                for index in range(actions.shape[0]):
                    change = max(change, self.raise_block(actions[index], number, values, policy, discount, backward))
        return change

    cdef inline double raise_block(
        self, int action, int number, double[::1] values, int32_t[::1] policy, double discount, bint backward
    ) noexcept nogil:
        cdef int place, state, first = number * BLOCK, size = min(BLOCK, self.state_count - first)
        cdef Row row = self.row(action, first)
        cdef Outcome only = self.outcomes[row.start]
        cdef double worth, rise = 0
        # In a large model most blocks do one thing to all their states, such as a move. That needs no look-ups.
        cdef bint is_one_move = row.length == 1 and only.shift and self.has_one_row[self.blocks[action, number] // BLOCK]
        if is_one_move and not _any_rises(&values[first], only.shift, size, only.reward, discount):
            return 0
        for place in range(size):
            state = first + (size - 1 - place if backward else place)
            if is_one_move:
                worth = only.reward + discount * values[state + only.shift]
            else:
                worth = self.worth(action, state, values, discount)
            if worth > values[state]:
                rise = max(rise, worth - values[state])
                values[state], policy[state] = worth, action
        return rise

    def back_up(self, int action, const double[::1] values, double discount):
        """For each state, the worth of taking the action once, and then receiving the next state's value."""
        if len(values) != self.state_count or not 0 <= action < self.action_count:
            raise IndexError("there must be a valid action, and a value for each state")
        worths = np.zeros(self.state_count)
        cdef double[::1] view = worths
        cdef int state, cell
        cdef double onward
        cdef Row row
        with nogil:
            for state in range(self.state_count):
                row = self.row(action, state)
                for cell in range(row.start, row.start + row.length):
                    onward = discount * values[state + self.outcomes[cell].shift]
                    view[state] += self.outcomes[cell].chance * (self.outcomes[cell].reward + onward)
        return worths

    def survey(self, int action):
        """The action's count of outcomes over all states, and whether it ever changes the state."""
        rows = np.asarray(self.rows).view(ROW).reshape(-1, BLOCK)
        blocks, uses = np.unique(np.asarray(self.blocks)[action] // BLOCK, return_counts=True)
        moving = np.append(0, np.cumsum(np.asarray(self.outcomes)["shift"] != 0))
        starts, lengths = rows["start"][blocks], rows["length"][blocks]
        return int(uses @ lengths.sum(axis=1)), bool((moving[starts + lengths] > moving[starts]).any())

    def listing(self, int action, states):
        """Each outcome of the action in these states: the index of its state, and its record."""
        rows = np.asarray(self.rows)[np.asarray(self.blocks)[action, states // BLOCK] + states % BLOCK]
        sources = np.repeat(np.arange(len(states)), rows["length"])
        offsets = rows["start"] - (np.cumsum(rows["length"]) - rows["length"])
        return sources, np.asarray(self.outcomes)[offsets[sources] + np.arange(len(sources))]
