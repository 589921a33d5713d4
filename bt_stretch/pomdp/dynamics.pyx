"""A model stepped in factored form, through the decision trees of `diagrams`.

A state is one integer. Slots number the variables: the state's before a step, the state's after it, then the
observation's. A signal is all that the agent sees: the observation, with the fully observed variables.
"""

import numpy as np

from bt_stretch.pomdp.tally cimport Tally, scramble


cdef class Stepper:
    cdef double step(
        self, int action, const int64_t* states, int count, const uint64_t* draws, int64_t* after, int64_t* signals
    ) noexcept nogil:
        """Step states that are not terminal, each by its own random draw. Return the summed reward."""
        return 0.0

    # A generative model may bring these three. Each is given the states that have seen the same signals.

    cdef double upper(self, const int64_t* states, int count) noexcept nogil:
        """Summed over the states."""
        return 0.0

    cdef double lower(self, const int64_t* states, int count) noexcept nogil:
        """Summed over the states."""
        return 0.0

    cdef int choose(self, const int64_t* states, int count) noexcept nogil:
        """The default policy's action."""
        return 0


cdef class Outcomes:
    """Room for the outcomes of one step, and what is known of them."""

    def __init__(self, capacity, evidence, most_work):
        self.after, self.observation = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
        self.chance = np.empty(capacity)
        self.evidence, self.work_left = np.array(evidence, np.int64), most_work

    cdef inline bint spend(self) noexcept nogil:
        """Count one outcome, whether or not it fits the evidence. False once there have been too many."""
        self.work_left -= 1
        return self.work_left >= 0


cdef inline int _find(const int32_t* values, int count, int64_t wanted) noexcept nogil:
    """Its place among values that are in order, or -1."""
    cdef int low = 0, high = count - 1, middle
    while low < high:
        middle = (low + high) // 2
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if values[low] == wanted else -1


def _ints(values):
    return np.array(values, np.int32)


cdef class Dynamics(Stepper):
    def __init__(
        self, variable_count, sizes, strides, observed, nodes, row_starts, row_values, row_chances, reward_values,
        draws, rewards, terminals, finds_terminals, merges,
    ):
        self.merges = merges
        self.variable_count, self.action_count, self.finds_terminals = variable_count, len(rewards), finds_terminals
        self.sizes, self.strides = np.array(sizes, np.int64), np.array(strides, np.int64)
        self.state_count = sizes[0] * strides[0]
        self.observation_count = np.prod(sizes[2 * variable_count :], dtype=np.int64)
        self.observed, self.nodes, self.terminal_roots = _ints(observed), _ints(nodes), _ints(terminals)
        self.row_starts, self.row_values, self.row_chances = _ints(row_starts), _ints(row_values), row_chances
        totals = np.append(0.0, np.cumsum(row_chances))
        self.row_totals = totals[1:] - np.repeat(totals[row_starts[: len(row_starts) - 1]], np.diff(row_starts))
        self.reward_values = np.array(reward_values)
        self.draw_starts = _ints(np.cumsum([0, *map(len, draws)]))
        self.draw_slots = _ints([slot for action in draws for slot, _ in action])
        self.draw_roots = _ints([root for action in draws for _, root in action])
        self.reward_starts = _ints(np.cumsum([0, *map(len, rewards)]))
        self.reward_roots = _ints([root for action in rewards for root in action])

    def blinded(self):
        """The same dynamics for an agent that is not told the fully observed variables."""
        cdef Dynamics twin = Dynamics.__new__(Dynamics)
        twin.variable_count, twin.action_count = self.variable_count, self.action_count
        twin.state_count, twin.observation_count = self.state_count, self.observation_count
        twin.finds_terminals, twin.terminal_roots = self.finds_terminals, self.terminal_roots
        twin.sizes, twin.strides, twin.nodes, twin.observed = self.sizes, self.strides, self.nodes, _ints([])
        twin.row_starts, twin.row_values, twin.row_chances = self.row_starts, self.row_values, self.row_chances
        twin.draw_starts, twin.draw_slots, twin.draw_roots = self.draw_starts, self.draw_slots, self.draw_roots
        twin.reward_starts, twin.reward_roots = self.reward_starts, self.reward_roots
        twin.reward_values, twin.row_totals, twin.merges = self.reward_values, self.row_totals, self.merges
        return twin

    cdef inline int read(self, int slot, Point* point) noexcept nogil:
        cdef uint64_t whole = point.observation
        if slot < 2 * self.variable_count:
            whole = point.state if slot < self.variable_count else point.after
            point.finest = min(point.finest, self.strides[slot])
        return whole // <uint64_t>self.strides[slot] % <uint64_t>self.sizes[slot]

    cdef inline void write(self, int slot, int value, Point* point) noexcept nogil:
        if slot < 2 * self.variable_count:
            point.after += (value - self.read(slot, point)) * self.strides[slot]
        else:
            point.observation += value * self.strides[slot]

    cdef int sparse_child(self, int node, Point* point) noexcept nogil:
        """Such a node is: ~slot, a count, the usual child, that many values, and their children."""
        cdef int count = self.nodes[node + 1], first = node + 3
        cdef int place = _find(&self.nodes[first], count, self.read(~self.nodes[node], point))
        return self.nodes[node + 2] if place < 0 else self.nodes[first + count + place]

    cdef inline int leaf(self, int node, Point* point) noexcept nogil:
        while node >= 0:
            if self.nodes[node] < 0:
                node = self.sparse_child(node, point)
            else:
                node = self.nodes[node + 1 + self.read(self.nodes[node], point)]
        return ~node

    cdef inline int pick(self, int row, uint64_t* luck) noexcept nogil:
        cdef int cell = self.row_starts[row], last = self.row_starts[row + 1] - 1, middle
        cdef double share
        if cell < last:
            luck[0] = scramble(luck[0])
            share = (luck[0] >> 11) * 2.0**-53
            while cell < last:  # bisect for the first cell whose running total is over the share
                middle = cell + (last - cell) // 2
                if self.row_totals[middle] <= share:
                    cell = middle + 1
                else:
                    last = middle
        return self.row_values[cell]

    cdef inline void draw(self, int action, uint64_t luck, Point* point) noexcept nogil:
        cdef int index, row
        for index in range(self.draw_starts[action], self.draw_starts[action + 1]):
            row = self.leaf(self.draw_roots[index], point)
            if row:  # row 0 keeps the value
                self.write(self.draw_slots[index], self.pick(row, &luck), point)

    cdef double pay(self, int action, Point* point) noexcept nogil:
        cdef double reward = 0
        cdef int index
        for index in range(self.reward_starts[action], self.reward_starts[action + 1]):
            reward += self.reward_values[self.leaf(self.reward_roots[index], point)]
        return reward

    cdef bint ends(self, Point* point) noexcept nogil:
        """Whether `point.after` is declared terminal, or is never left and never pays."""
        cdef Point there = Point(point.after, point.after, 0, point.finest)
        cdef bint declared = False, idle = self.finds_terminals
        cdef int index, row, slot, action = 0
        for index in range(self.terminal_roots.shape[0]):
            declared |= self.leaf(self.terminal_roots[index], &there) != 0
        while idle and action < self.action_count:
            for index in range(self.draw_starts[action], self.draw_starts[action + 1]):
                slot = self.draw_slots[index]
                if not idle or slot >= 2 * self.variable_count:
                    break
                row = self.leaf(self.draw_roots[index], &there)
                idle = row == 0 or (
                    self.row_starts[row + 1] - self.row_starts[row] == 1
                    and self.row_values[self.row_starts[row]] == self.read(slot, &there)
                )
            idle = idle and self.pay(action, &there) == 0
            action += 1
        point.finest = there.finest
        return declared or idle

    cdef int64_t signal(self, Point* point) noexcept nogil:
        cdef int64_t signal = point.observation
        cdef int index
        if point.after != point.state and self.ends(point):
            return ENDED
        for index in range(self.observed.shape[0]):
            signal = signal * self.sizes[self.observed[index]] + self.read(self.observed[index], point)
        return signal

    cdef double step(
        self, int action, const int64_t* states, int count, const uint64_t* draws, int64_t* after, int64_t* signals
    ) noexcept nogil:
        cdef double reward = 0
        cdef Point point
        cdef int index
        for index in range(count):
            point = Point(states[index], states[index], 0, 0)
            self.draw(action, draws[index], &point)
            reward += self.pay(action, &point)
            after[index], signals[index] = point.after, self.signal(&point)
        return reward

    cdef uint64_t prospects(self, int action, int64_t state) noexcept nogil:
        """A hash of the rows that the next state is drawn from, and of the values that it keeps."""
        cdef Point point = Point(state, state, 0, 0)
        cdef uint64_t rows = 0
        cdef int index, row
        for index in range(self.draw_starts[action], self.draw_starts[action + 1]):
            if self.draw_slots[index] >= 2 * self.variable_count:
                break
            row = self.leaf(self.draw_roots[index], &point)
            rows = scramble(rows + row)
            if row:
                self.write(self.draw_slots[index], 0, &point)
        return scramble(rows + point.after)

    cdef void branch(self, int draw, int end, Point* point, double chance, Outcomes found) noexcept nogil:
        """Add to `found` every outcome of the draws from `draw` to `end` that fits its evidence."""
        cdef int row, cell, slot, first, count, place
        cdef Point onward
        if draw == end or (not found.sensing and self.draw_slots[draw] >= 2 * self.variable_count):
            found.overflowed = found.count == found.after.shape[0] or not found.spend()
            if not found.overflowed:
                found.after[found.count], found.observation[found.count] = point.after, point.observation
                found.chance[found.count] = chance
                found.count += 1
            return
        slot, row = self.draw_slots[draw], self.leaf(self.draw_roots[draw], point)
        if row == 0 or (found.sampling and found.evidence[slot] < 0):
            if row:
                self.write(slot, self.pick(row, &found.luck), point)
            self.branch(draw + 1, end, point, chance, found)
            return
        first = self.row_starts[row]
        count = self.row_starts[row + 1] - first
        if found.evidence[slot] >= 0:
            place = _find(&self.row_values[first], count, found.evidence[slot])
            if place < 0:
                found.overflowed = not found.spend()
                return
            first, count = first + place, 1
        for cell in range(first, first + count):
            if not found.overflowed:
                onward = point[0]
                self.write(slot, self.row_values[cell], &onward)
                self.branch(draw + 1, end, &onward, chance * self.row_chances[cell], found)
                point.finest = onward.finest

    def _require(self, states, action):
        if not 0 <= action <= self.action_count or not 0 <= np.min(states) <= np.max(states) < self.state_count:
            raise IndexError("a state or an action is out of range")

    def sample(self, int64_t state, int action, uint64_t luck):
        """The next state, the observation and the reward. The action after the last draws a start state."""
        self._require(state, action)
        cdef Point point = Point(state, state, 0, 0)
        self.draw(action, luck, &point)
        return point.after, point.observation, self.pay(action, &point) if action < self.action_count else 0.0

    def reward(self, int64_t state, int action, int64_t after, int64_t observation):
        self._require([state, after], action)
        if action == self.action_count or not 0 <= observation < self.observation_count:
            raise IndexError("an action or an observation is out of range")
        cdef Point point = Point(state, after, observation, 0)
        return self.pay(action, &point)

    def terminal(self, const int64_t[::1] states):
        self._require(states, 0)
        flags = np.empty(len(states), np.uint8)
        cdef unsigned char[::1] view = flags
        cdef Point point
        cdef Py_ssize_t index
        with nogil:
            for index in range(states.shape[0]):
                point = Point(0, states[index], 0, 0)
                view[index] = self.ends(&point)
        return flags.view(bool)

    def merged(self, const int64_t[::1] states, const double[::1] weights, int action):
        """One state, with their summed weight, for each set of states whose next step has the same outcomes."""
        self._require(states, action)
        if len(weights) != len(states):
            raise IndexError("the weights have the wrong length")
        if not self.merges or action == self.action_count:
            return np.asarray(states), np.asarray(weights)
        kept, totals = np.empty(len(states), np.int64), np.zeros(len(states))
        cdef int64_t[::1] kept_view = kept
        cdef double[::1] totals_view = totals
        cdef Tally sets = Tally(len(states))
        cdef Py_ssize_t index
        cdef int number
        with nogil:
            for index in range(states.shape[0]):
                number = sets.number(self.prospects(action, states[index]))
                kept_view[number] = states[index]
                totals_view[number] += weights[index]
        return kept[: sets.count], totals[: sets.count]

    def propagate(
        self, const int64_t[::1] states, const double[::1] weights, int action, evidence, int room,
        int64_t most_work, luck=None,
    ):
        """The next states and their weights, given a value (or -1) for each slot.

        None if they are more than `room`, or take more than `most_work` outcomes to find.
        With `luck`, each state has one sampled successor, weighted by the chance of the evidence.
        """
        self._require(states, action)
        if len(evidence) != len(self.sizes) or len(weights) != len(states) or room < 1:
            raise IndexError("the evidence or the weights have the wrong length")
        cdef Outcomes found = Outcomes(room, evidence, most_work)
        found.sensing = max(evidence[2 * self.variable_count :], default=-1) >= 0
        found.sampling, found.luck = luck is not None, luck or 0
        cdef Tally tally = Tally(room + 1)
        totals = np.zeros(room + 1)
        cdef double[::1] view = totals
        cdef Py_ssize_t index
        cdef int outcome, draw, end = self.draw_starts[action + 1]
        cdef bint declares = self.terminal_roots.shape[0] > 0 and action < self.action_count
        cdef Point point
        with nogil:
            for index in range(states.shape[0]):
                point, found.count, draw = Point(states[index], states[index], 0, 0), 0, self.draw_starts[action]
                if declares and self.ends(&point):  # nothing follows the end of an episode
                    while draw < end and self.draw_slots[draw] < 2 * self.variable_count:
                        draw += 1
                self.branch(draw, end, &point, weights[index], found)
                for outcome in range(found.count):
                    if tally.count <= room:
                        view[tally.number(found.after[outcome])] += found.chance[outcome]
                if found.overflowed or tally.count > room:
                    found.overflowed = True
                    break
        return None if found.overflowed else (np.array(tally.keys[: tally.count]), totals[: tally.count].copy())
