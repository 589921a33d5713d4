"""A small hash table that groups observations and states without the GIL."""

import numpy as np


cdef class Tally:
    def __init__(self, capacity):
        bits = int(capacity).bit_length() + 1
        self.shift, self.mask = 64 - bits, (1 << bits) - 1
        self.cells = np.full(1 << bits, -1, np.int32)
        self.keys, self.homes = np.empty(capacity, np.int64), np.empty(capacity, np.int32)
