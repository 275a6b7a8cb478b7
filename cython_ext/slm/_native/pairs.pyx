"""A hash table that numbers pairs of ids: (context, symbol) and (context, outcome)."""

from cpython.exc cimport PyErr_CheckSignals
from libc.limits cimport INT_MAX

from slm._native.arrays cimport ids_of

import numpy as np

cdef enum:
    AHEAD = 16  # slots are fetched from memory this many rows before they are needed
    ROWS_BETWEEN_SIGNALS = 1 << 18

cdef double FULLEST = 0.7


cdef class PairIndex:
    """Pairs are numbered from 0 as they first arrive. A pair with a -1 in it has the number -1."""

    def __cinit__(self, size_t expected=0):
        self.reserve(max(expected, 8))

    def __len__(self):
        return self.count

    cdef int reserve(self, size_t pairs) except -1:
        """Makes the table half full when it has that many pairs."""
        if pairs > INT_MAX:
            raise MemoryError
        cdef const Slot* old = self.slots
        cdef size_t i, old_capacity = self.capacity
        # NumPy asks for huge pages, which halve the time of a look-up in a large table.
        memory = np.zeros(6 * pairs, np.int32)
        cdef int[::1] view = memory
        self.slots, self.capacity = <Slot*>&view[0], 2 * pairs
        for i in range(old_capacity):
            if old[i].number:
                probe(self, home_of(self, old[i].first, old[i].second), -1, -1)[0] = old[i]
        self.memory = memory
        return 0

    def find(self, firsts, seconds):
        """Each pair's number, or -1."""
        return look_up(self, firsts, seconds, False)

    def insert(self, firsts, seconds):
        """Each pair's number."""
        return look_up(self, firsts, seconds, True)

    def pairs(self):
        """The firsts and the seconds, by number."""
        firsts, seconds = np.empty(self.count, np.int32), np.empty(self.count, np.int32)
        cdef int[::1] first = firsts, second = seconds
        cdef size_t i
        for i in range(self.capacity):
            if self.slots[i].number:
                first[self.slots[i].number - 1] = self.slots[i].first
                second[self.slots[i].number - 1] = self.slots[i].second
        return firsts, seconds


cdef object look_up(PairIndex index, firsts, seconds, bint inserting):
    cdef Py_ssize_t rows = len(firsts), row
    cdef const int* first = ids_of(firsts, rows, -1, INT_MAX)
    cdef const int* second = ids_of(seconds, rows, -1, INT_MAX)
    cdef Slot* slot
    numbers = np.empty(rows, np.int32)
    cdef int[::1] out = numbers
    for row in range(rows):
        if row % ROWS_BETWEEN_SIGNALS == 0:
            PyErr_CheckSignals()
        if row + AHEAD < rows:
            prefetch(home_of(index, first[row + AHEAD], second[row + AHEAD]))
        if first[row] < 0 or second[row] < 0:
            out[row] = -1
            continue
        if inserting and index.count >= FULLEST * index.capacity:
            index.reserve(index.capacity)
        slot = probe(index, home_of(index, first[row], second[row]), first[row], second[row])
        if inserting and not slot.number:
            index.count += 1
            slot[0] = Slot(first[row], second[row], index.count)
        out[row] = slot.number - 1
    return numbers


def grouped(labels, int count):
    """The positions of `labels` in order of label, and where each label's run starts."""
    cdef Py_ssize_t rows = len(labels), row
    cdef const int* label = ids_of(labels, rows, 0, count)
    positions, starts = np.empty(rows, np.int32), np.zeros(count + 2, np.int32)
    cdef int[::1] position = positions, start = starts
    for row in range(rows):
        start[label[row] + 2] += 1
    for row in range(count):
        start[row + 2] += start[row + 1]
    for row in range(rows):
        position[start[label[row] + 1]] = row
        start[label[row] + 1] += 1
    return positions, starts[:count + 1]
