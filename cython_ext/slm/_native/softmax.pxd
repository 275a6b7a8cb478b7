cdef class Classes:
    cdef readonly int count, outcomes, largest
    cdef readonly object class_of
    cdef object members, starts, rank
