cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """SplitMix64's output function: a random number as a pure function of a counter."""
    x += 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


@cython.final
cdef class Tally:
    cdef int32_t[::1] cells, homes
    cdef int64_t[::1] keys
    cdef int shift, count
    cdef uint64_t mask

    cdef inline int number(self, int64_t key) noexcept nogil:
        """Keys are numbered from 0 as they first come. The caller keeps their count within the capacity."""
        cdef uint64_t cell = (<uint64_t>key * 0x9E3779B97F4A7C15ULL) >> self.shift
        cdef int found = self.cells[cell]
        while found >= 0:
            if self.keys[found] == key:
                return found
            cell = (cell + 1) & self.mask
            found = self.cells[cell]
        self.cells[cell], self.keys[self.count], self.homes[self.count] = self.count, key, cell
        self.count += 1
        return self.count - 1

    cdef inline void clear(self) noexcept nogil:
        cdef int number
        for number in range(self.count):
            self.cells[self.homes[number]] = -1
        self.count = 0
