"""Anytime regularised DESPOT.

Values in the tree are weighted as in the paper: discounted to the root, and summed over a node's scenarios, each of
which counts 1/K. A scenario's random number at a depth is a hash of the two. A node's particles are stored only
once it is expanded; until then it has just their count and their bounds.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from bt_stretch.pomdp.dynamics cimport ENDED, Stepper
from bt_stretch.pomdp.tally cimport Tally, scramble

cdef enum:
    NODES = 1_000_000
    PARTICLES = 6_000_000


cdef struct Node:
    double default  # the default policy's value
    double lower, hope, upper  # the paper's l, mu and U: hope is regularised and upper is not
    int64_t signal
    int32_t count, start, branch, closed


cdef struct Branch:
    double reward, lower, hope, upper
    int32_t first, count


cdef struct Group:
    double upper, lower
    int32_t count, start


cdef struct Stepped:  # the outcome of one action for each particle of a node
    int64_t* after
    int64_t* signals


_BOUNDS = [(name, "f8") for name in ("lower", "hope", "upper")]
_NODE = np.dtype([("default", "f8"), *_BOUNDS, ("signal", "i8"), *[(n, "i4") for n in "count start branch closed".split()]])
_BRANCH = np.dtype([("reward", "f8"), *_BOUNDS, ("first", "i4"), ("count", "i4")])
_GROUP = np.dtype([("upper", "f8"), ("lower", "f8"), ("count", "i4"), ("start", "i4")])


cdef inline double _now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


@cython.final
cdef class Cancellation:
    """Give one to `Agent.act`. Once any thread calls `cancel`, that search returns its best action so far."""

    cdef readonly bint cancelled

    @cython.binding(True)  # public, so it needs a signature
    def cancel(self):
        self.cancelled = True


@cython.final
cdef class Search:
    cdef Stepper stepper
    cdef Cancellation cancellation
    cdef Tally signals_seen, states_seen
    cdef Node[::1] nodes
    cdef Branch[::1] branches
    cdef Group[::1] groups
    cdef int64_t[::1] states
    cdef int64_t[:, ::1] outcomes
    cdef Stepped last, kept
    cdef int kept_branch
    cdef const unsigned char[::1] legal
    cdef int32_t[::1] scenarios, run_lengths, group_of, others, repeats, path, taken, policy
    cdef uint64_t[::1] draws
    cdef float[::1] uppers, scores
    cdef float[:, ::1] vectors
    cdef double[::1] weights
    cdef double least, most, step_least, step_most, prune, xi, deadline, tail_least, tail_most, value_spread
    cdef int scenario_count, depth_limit, node_count, branch_count, rollout_steps, rollout_action, top
    cdef int64_t state_count, stage_start, stage_rows, particle_steps, unclocked
    cdef uint64_t seed
    cdef bint finite, staged, stopped, running, own_upper, own_lower, own_policy
    cdef readonly bint was_unrepeatable  # the same state, action and draw gave two different signals

    def __init__(self, Stepper stepper not None, int64_t state_count, bounds, double discount, int scenarios, int depth):
        if scenarios < 1 or depth < 1 or <int64_t>scenarios * (depth + 3) > PARTICLES:
            raise ValueError("scenarios and depth are out of range")
        self.stepper, self.state_count, self.scenario_count = stepper, state_count, scenarios
        self.least, self.most, self.uppers, self.vectors = bounds.least, bounds.most, bounds.uppers, bounds.vectors
        self.policy, self.rollout_action, self.rollout_steps = bounds.policy, bounds.rollout_action, bounds.rollout_steps
        self.own_upper, self.own_lower, self.own_policy = bounds.own_upper, bounds.own_lower, bounds.own_policy
        self.value_spread = bounds.value_range[1] - bounds.value_range[0]
        self.staged, self.stage_rows = bounds.horizon > 0, bounds.stage_rows
        self.step_least, self.step_most = bounds.least, bounds.most
        self.tail_least, self.tail_most = (0, 0) if self.staged else bounds.value_range
        rows = state_count + bounds.horizon * bounds.stage_rows
        fits = {len(bounds.uppers), len(bounds.vectors)} <= {0, rows} and len(bounds.policy) in (0, state_count)
        if not fits or 0 < bounds.horizon < depth:
            raise ValueError("the bounds are not those of this model")
        self.weights = discount ** np.arange(depth + 1.0) / scenarios
        # Untouched pages cost nothing, so memory follows the largest search so far.
        self.nodes, self.branches = np.empty(NODES + scenarios, _NODE), np.empty(NODES, _BRANCH)
        room = PARTICLES + scenarios * (depth + 3)
        self.states, self.scenarios = np.empty(room, np.int64), np.empty(room, np.int32)
        self.run_lengths = np.empty(room, np.int32)
        self.outcomes, self.others = np.empty((4, scenarios), np.int64), np.empty(scenarios, np.int32)
        self.last = Stepped(&self.outcomes[0, 0], &self.outcomes[1, 0])
        self.kept = Stepped(&self.outcomes[2, 0], &self.outcomes[3, 0])
        self.draws, self.groups = np.empty(scenarios, np.uint64), np.zeros(scenarios + 1, _GROUP)
        self.group_of, self.repeats = np.empty(scenarios, np.int32), np.zeros(scenarios, np.int32)
        self.path, self.taken = np.empty(depth + 1, np.int32), np.empty(depth + 1, np.int32)
        self.scores = np.empty(max(1, bounds.vectors.shape[1]), np.float32)
        self.signals_seen, self.states_seen = Tally(scenarios + 1), Tally(scenarios)

    def run(
        self, const int64_t[::1] starts, double default, int default_action, double upper, uint64_t seed, int depth,
        bint finite, double prune, double xi, double seconds, int64_t trials, Cancellation cancellation not None,
        const unsigned char[::1] legal=None,
    ):
        """Return the action, the root's lower and upper bounds, and the counts of trials and particle steps.

        `default`, `default_action` and `upper` come from the exact belief. With `finite`, rewards end at `depth`.
        `legal` has a flag for each action, and limits only the first; `default_action` must be among them.
        """
        self.deadline = _now() + seconds
        if self.running:
            raise RuntimeError("this agent is already searching")
        is_in_range = not self.state_count or 0 <= np.min(starts) <= np.max(starts) < self.state_count
        if len(starts) != self.scenario_count or not is_in_range:
            raise IndexError("there must be a valid state for each scenario")
        if not 1 <= depth < len(self.weights):
            raise IndexError("the depth is out of range")
        self.legal = np.ones(self.stepper.action_count, np.uint8) if legal is None else legal
        if len(self.legal) != self.stepper.action_count:
            raise IndexError("there must be a flag for each action")
        self.seed, self.depth_limit, self.finite, self.prune, self.xi = seed, depth, finite, prune, xi
        self.cancellation, self.stopped, self.running, self.was_unrepeatable = cancellation, False, True, False
        self.node_count, self.branch_count, self.particle_steps, self.top = 1, 0, 0, self.scenario_count
        self.kept_branch = -1
        cdef int64_t done = 0
        cdef int index, action
        with nogil:
            for index in range(self.scenario_count):
                self.states[index], self.scenarios[index] = starts[index], index
            action = self.open_root(default, default_action, upper)
            while done < trials and not self.stopped and self.trial():
                done += 1
            if self.nodes[0].branch >= 0:
                action = self.best_action(action)
            elif trials:  # the default needed no search, but callers still want to see what the others are worth
                self.expand(0, 0)
        self.running = False
        return action, self.nodes[0].lower, self.nodes[0].upper, done, self.particle_steps

    def values(self, int chosen):
        """After `run`, the lower and upper bounds of each legal action. If it had no time, of the chosen one alone."""
        cdef Node root = self.nodes[0]
        cdef Branch branch
        cdef int action
        if root.branch < 0:
            return {chosen: (root.lower, root.upper)}
        found = {}
        for action in range(self.stepper.action_count):
            if self.legal[action]:
                branch = self.branches[root.branch + action]
                # The root's bounds may come from the exact belief, and then outrank those from the scenarios.
                lower = root.lower if action == chosen else min(branch.lower, root.lower)
                found[action] = (lower, max(lower, min(branch.upper, root.upper)))
        return found

    cdef int open_root(self, double default, int default_action, double upper) noexcept nogil:
        """Return the action of the best default policy."""
        cdef int count = self.scenario_count, rolled_action
        cdef double rolled
        if self.own_upper:
            upper = self.stepper.upper(&self.states[0], count) / count
        self.open(0, 0, count, 0, default, upper)
        self.nodes[0].start = 0
        if not self.rollout_steps:
            return default_action
        rolled_action = self.rollout_choice(0, count)
        rolled = self.rollout(0, count, 0, self.rollout_steps)
        if rolled <= self.nodes[0].default or self.stopped or not self.legal[rolled_action]:
            return default_action
        self.raise_default(0, rolled)
        return rolled_action

    cdef int best_action(self, int default_action) noexcept nogil:
        cdef double best = self.nodes[0].default + 1e-9 * fabs(self.nodes[0].default)
        cdef int action, chosen = default_action
        for action in range(self.stepper.action_count):
            if self.branches[self.nodes[0].branch + action].lower > best:
                best, chosen = self.branches[self.nodes[0].branch + action].lower, action
        return chosen

    cdef inline bint must_stop(self, int work) noexcept nogil:
        self.unclocked += work
        if self.unclocked > 2000:  # reading the clock costs as much as several particle steps
            self.unclocked = 0
            self.stopped |= _now() >= self.deadline
        self.stopped |= self.cancellation.cancelled | self.stepper.halted
        return self.stopped

    cdef bint trial(self) noexcept nogil:
        """Follow the most hopeful action and the most uncertain observation down, then back the bounds up."""
        cdef double gap = self.nodes[0].hope - self.nodes[0].lower, slack = INFINITY
        cdef double target = self.xi * gap / self.scenario_count
        cdef int depth = 0, node = 0
        cdef bint changed = False
        if gap <= 1e-7 * self.value_spread:
            return False
        while True:
            self.path[depth] = node
            # An ancestor blocks the node if all that it could gain cannot pay for the nodes in between.
            slack = min(slack, self.nodes[node].upper - self.nodes[node].default) - self.prune
            if depth == self.depth_limit or slack <= 0:
                self.nodes[node].lower = self.nodes[node].hope = self.nodes[node].upper = self.nodes[node].default
                self.nodes[node].closed = changed = True
                break
            if self.nodes[node].branch < 0:
                if not self.expand(node, depth):
                    break
                changed = True
            self.taken[depth] = self.most_hopeful_action(node)
            node = self.most_uncertain_child(self.nodes[node].branch + self.taken[depth], target)
            if self.must_stop(20) or node < 0:
                break
            depth += 1
        self.update(self.path[depth])
        for depth in range(depth - 1, -1, -1):
            self.sum_up(self.nodes[self.path[depth]].branch + self.taken[depth])
            self.update(self.path[depth])
        return changed

    cdef inline int most_hopeful_action(self, int node) noexcept nogil:
        cdef int action, best = 0, first = self.nodes[node].branch
        for action in range(1, self.stepper.action_count):
            if self.branches[first + action].hope > self.branches[first + best].hope:
                best = action
        return best

    cdef inline int most_uncertain_child(self, int branch, double target) noexcept nogil:
        """By the paper's excess uncertainty: its gap, less the `target` for each of its scenarios. -1 if none has any."""
        cdef int child, best = -1, first = self.branches[branch].first
        cdef double excess, most_excess = 0
        for child in range(first, first + self.branches[branch].count):
            excess = self.nodes[child].hope - self.nodes[child].lower - target * self.nodes[child].count
            if excess > most_excess:
                most_excess, best = excess, child
        return best

    cdef inline void sum_up(self, int branch) noexcept nogil:
        cdef double lower = self.branches[branch].reward - self.prune, hope = lower, upper = lower + self.prune
        cdef int child
        for child in range(self.branches[branch].first, self.branches[branch].first + self.branches[branch].count):
            lower += self.nodes[child].lower
            hope += self.nodes[child].hope
            upper += self.nodes[child].upper
        self.branches[branch].lower, self.branches[branch].hope, self.branches[branch].upper = lower, hope, upper

    cdef inline void update(self, int node) noexcept nogil:
        cdef double lower = self.nodes[node].default, hope = lower, upper = lower
        cdef int branch
        if self.nodes[node].branch >= 0 and not self.nodes[node].closed:
            for branch in range(self.nodes[node].branch, self.nodes[node].branch + self.stepper.action_count):
                lower = max(lower, self.branches[branch].lower)
                hope = max(hope, self.branches[branch].hope)
                upper = max(upper, self.branches[branch].upper)
            self.nodes[node].lower, self.nodes[node].hope, self.nodes[node].upper = lower, hope, upper

    cdef inline void enter_stage(self, int depth) noexcept nogil:
        """Where the bounds depend on the steps that are left, turn to those of this depth."""
        cdef int steps = self.depth_limit - depth
        if self.staged:
            self.stage_start = steps * self.stage_rows
            self.least = min(self.step_least, self.step_least * steps)
            self.most = max(self.step_most, self.step_most * steps)

    cdef inline void open(self, int node, int64_t signal, int count, int depth, double lower, double upper) noexcept nogil:
        if self.finite:  # from bounds for an endless run, take off what could come after the horizon
            lower -= self.weights[self.depth_limit] * count * self.tail_most
            upper -= self.weights[self.depth_limit] * count * self.tail_least
            if depth == self.depth_limit:
                lower = upper = 0
        self.nodes[node] = Node(lower, lower, max(lower, upper - self.prune), max(lower, upper), signal, count, -1, -1, 0)

    cdef inline void raise_default(self, int node, double value) noexcept nogil:
        self.nodes[node].default = self.nodes[node].lower = max(value, self.nodes[node].default)
        self.nodes[node].hope = max(self.nodes[node].hope, self.nodes[node].default)
        self.nodes[node].upper = max(self.nodes[node].upper, self.nodes[node].default)

    cdef bint expand(self, int node, int depth) noexcept nogil:
        cdef int action, branch, start, count = self.nodes[node].count, actions = self.stepper.action_count
        cdef int64_t stepped = 0
        cdef double most_hope = -INFINITY
        self.stopped |= self.top + count > PARTICLES or self.branch_count + actions > NODES
        if self.stopped:
            return False
        if depth:
            self.recall_particles(node, depth)
        start = self.nodes[node].start
        for action in range(actions):
            self.stopped |= self.node_count > NODES
            if self.must_stop(count):
                return False
            if action == 0 or self.rollout_steps:
                self.fill_draws(start, count, depth)
            branch = self.branch_count + action
            if depth == 0 and not self.legal[action]:
                self.branches[branch] = Branch(-INFINITY, -INFINITY, -INFINITY, -INFINITY, 0, 0)
                continue
            self.branches[branch].reward = self.weights[depth] * self.step(action, start, count)
            self.branches[branch].first = self.node_count
            self.add_children(start, count, depth + 1)
            self.branches[branch].count = self.node_count - self.branches[branch].first
            self.sum_up(branch)
            stepped += count
            # The trial goes on by the most hopeful action, so keep its outcome. A rollout has overwritten that.
            if self.branches[branch].hope > most_hope and not self.rollout_steps:
                most_hope, self.kept_branch = self.branches[branch].hope, branch
                self.kept, self.last = self.last, self.kept
        if self.must_stop(0):  # a rollout or a bound may have been cut short
            return False
        self.nodes[node].branch = self.branch_count
        self.branch_count += actions
        self.particle_steps += stepped
        return True

    cdef inline double step(self, int action, int start, int count) noexcept nogil:
        return self.stepper.step(action, &self.states[start], count, &self.draws[0], self.last.after, self.last.signals)

    cdef inline void fill_draws(self, int start, int count, int depth) noexcept nogil:
        cdef uint64_t base = scramble(self.seed + depth)
        cdef const int32_t* scenarios = &self.scenarios[start]
        cdef uint64_t* draws = &self.draws[0]
        cdef Py_ssize_t index
        for index in range(count):
            draws[index] = scramble(base + scenarios[index] * 0x9E3779B97F4A7C15ULL)

    cdef void recall_particles(self, int node, int depth) noexcept nogil:
        """Step the parent's particles again, unless that outcome was kept, and store those that lead here."""
        cdef int parent = self.path[depth - 1]
        cdef int start = self.nodes[parent].start, count = self.nodes[parent].count
        cdef int64_t signal = self.nodes[node].signal
        cdef Py_ssize_t index, top = self.top
        cdef int64_t* states = &self.states[0]
        cdef int32_t* scenarios = &self.scenarios[0]
        cdef Stepped outcome = self.kept
        if self.kept_branch != self.nodes[parent].branch + self.taken[depth - 1]:
            self.fill_draws(start, count, depth - 1)
            self.step(self.taken[depth - 1], start, count)
            outcome = self.last
        for index in range(count):
            states[top], scenarios[top] = outcome.after[index], scenarios[start + index]
            top += outcome.signals[index] == signal
        if top - self.top != self.nodes[node].count and not self.stepper.halted:
            self.was_unrepeatable = self.stopped = True
        self.nodes[node].start, self.top = self.top, top

    cdef inline void group(self, int count) noexcept nogil:
        """Group the last step's particles by signal, and sum their tabled bounds. Group 0 has ended."""
        cdef const int64_t* after = self.last.after
        cdef const int64_t* signals = self.last.signals
        cdef int32_t* group_of = &self.group_of[0]
        cdef int32_t* others = &self.others[0]
        cdef Group* groups = &self.groups[0]
        cdef const float* uppers = &self.uppers[self.stage_start] if self.uppers.shape[0] else NULL
        cdef const float* lowers = &self.vectors[self.stage_start, 0] if self.vectors.shape[1] == 1 else NULL
        cdef Py_ssize_t index, place, left = 0
        cdef int number, first
        cdef double upper = 0, lower = 0
        for number in range(self.signals_seen.count):
            groups[number] = Group(0, 0, 0, 0)
        self.signals_seen.clear()
        self.signals_seen.number(ENDED)
        # Most particles tend to share the first one's signal. So sum over all, in registers and without a branch,
        # and then move the others' share to their own groups.
        first = self.signals_seen.number(signals[0])
        for index in range(count):
            group_of[index], others[left] = first, index
            left += signals[index] != signals[0]
            if uppers:
                upper += uppers[after[index]]
            if lowers:
                lower += lowers[after[index]]
        for place in range(left):
            index = others[place]
            number = group_of[index] = self.signals_seen.number(signals[index])
            groups[number].count += 1
            if uppers:
                groups[number].upper += uppers[after[index]]
            if lowers:
                groups[number].lower += lowers[after[index]]
        for number in range(self.signals_seen.count):
            upper -= groups[number].upper
            lower -= groups[number].lower
        groups[first] = Group(upper, lower, count - left, 0)

    cdef inline int stack_groups(self, int start, int count) noexcept nogil:
        """Copy the grouped particles above `top`, each group in a run. Return where those that go on end."""
        cdef int index, number, place, end = self.top
        for number in range(1, self.signals_seen.count):
            self.groups[number].start, self.run_lengths[end] = end, self.groups[number].count
            end += self.groups[number].count
        self.groups[0].start = end
        for index in range(count):
            number = self.group_of[index]
            place = self.groups[number].start
            self.states[place], self.scenarios[place] = self.last.after[index], self.scenarios[start + index]
            self.groups[number].start += 1
        return end

    cdef void add_children(self, int start, int count, int depth) noexcept nogil:
        cdef int number, size, first = self.node_count, bottom = self.top, place = self.top
        cdef double lower, upper, weight = self.weights[depth]
        self.enter_stage(depth)
        self.group(count)
        if self.rollout_steps or self.vectors.shape[1] > 1 or self.own_upper or self.own_lower:
            self.top = self.stack_groups(start, count)
        for number in range(1, self.signals_seen.count):
            size = self.groups[number].count
            if self.own_upper:
                upper = self.stepper.upper(&self.states[place], size)
            else:
                upper = self.groups[number].upper if self.uppers.shape[0] else size * self.most
            lower = self.groups[number].lower if self.vectors.shape[1] == 1 else self.vector_value(place, size)
            self.open(self.node_count, self.signals_seen.keys[number], size, depth, weight * lower, weight * upper)
            self.node_count += 1
            place += size
        if self.rollout_steps:
            place = bottom
            for number in range(first, self.node_count):
                self.raise_default(number, self.rollout(place, self.nodes[number].count, depth, self.rollout_steps))
                place += self.nodes[number].count
        self.top = bottom

    cdef inline void count_states(self, int start, int count) noexcept nogil:
        cdef int index
        for index in range(self.states_seen.count):
            self.repeats[index] = 0
        self.states_seen.clear()
        for index in range(start, start + count):
            self.repeats[self.states_seen.number(self.states[index])] += 1

    cdef double vector_value(self, int start, int count) noexcept nogil:
        """The best of the policies behind the vectors, summed over these particles."""
        cdef Py_ssize_t number, vector, width = self.vectors.shape[1]
        cdef int64_t state
        cdef float times, best
        if self.own_lower and not self.stopped:
            return self.stepper.lower(&self.states[start], count)
        if width == 0 or self.stopped:
            return count * self.least
        self.count_states(start, count)
        for vector in range(width):
            self.scores[vector] = 0
        for number in range(self.states_seen.count):
            state, times = self.stage_start + self.states_seen.keys[number], self.repeats[number]
            for vector in range(width):
                self.scores[vector] += times * self.vectors[state, vector]
        while width > 1:  # folding in halves lets the compiler take several maxima at once
            number, width = width // 2, width - width // 2
            for vector in range(number):
                best = self.scores[vector + width]
                self.scores[vector] = best if best > self.scores[vector] else self.scores[vector]
        self.must_stop(self.states_seen.count * self.vectors.shape[1] // 16)
        return self.scores[0]

    cdef inline int rollout_choice(self, int start, int count) noexcept nogil:
        """The model's own default policy, the MDP's action in the commonest state, or one fixed action."""
        cdef int number, mode = 0
        if self.own_policy:
            return self.stepper.choose(&self.states[start], count)
        if self.policy.shape[0] == 0:
            return self.rollout_action
        self.count_states(start, count)
        for number in range(1, self.states_seen.count):
            if self.repeats[number] > self.repeats[mode]:
                mode = number
        return self.policy[self.states_seen.keys[mode]]

    cdef double rollout(self, int start, int count, int depth, int steps) noexcept nogil:
        """Particles that have seen the same signals take the same action, so this is a policy's true value."""
        cdef int place = self.top, bottom = self.top, action, end
        cdef double value
        if steps == 0 or depth == self.depth_limit or self.must_stop(count + 4):
            if self.finite and depth == self.depth_limit:
                return 0
            self.enter_stage(depth)
            value = self.weights[depth] * self.vector_value(start, count)
            return value - self.finite * self.weights[self.depth_limit] * count * self.tail_most
        action = self.rollout_choice(start, count)
        self.fill_draws(start, count, depth)
        value = self.weights[depth] * self.step(action, start, count)
        self.group(count)
        self.top = end = self.stack_groups(start, count)
        while place < end:
            value += self.rollout(place, self.run_lengths[place], depth + 1, steps - 1)
            place += self.run_lengths[place]
        self.top = bottom
        return value
