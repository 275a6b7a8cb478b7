"""The row-wise steps of training, shared out over a team. Each forward sits beside its backward."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from slm._native.arrays cimport floats_of, ids_of, matrix_of
from slm._native.kernels cimport IDENTITY, Activation, Matrix, activation_named, active, row_of
from slm._native.team cimport Team, cut


cdef struct Lookup:
    Matrix table  # (symbols, width)
    Matrix x  # (events, items * width)
    const int* symbols  # (events, items)
    int items, tasks


cdef Lookup lookup_of(Team team, table, symbols, x) except *:
    cdef Matrix rows = matrix_of(table)
    events, items = symbols.shape
    return Lookup(
        rows,
        matrix_of(x, events, items * rows.columns),
        ids_of(symbols, events * items, 0, rows.rows),
        items,
        team.size,
    )


cdef void gather_task(void* job, int task, int worker) noexcept nogil:
    cdef Lookup* p = <Lookup*>job
    cdef ptrdiff_t event, item, width = p.table.columns
    for event in range(cut(p.x.rows, task, p.tasks), cut(p.x.rows, task + 1, p.tasks)):
        for item in range(p.items):
            memcpy(
                row_of(p.x, event) + item * width,
                row_of(p.table, p.symbols[event * p.items + item]),
                width * sizeof(float),
            )


def embed_forward(Team team not None, table, symbols, x):
    cdef Lookup job = lookup_of(team, table, symbols, x)
    team.run(gather_task, &job, job.tasks)


cdef void scatter_task(void* job, int task, int worker) noexcept nogil:
    cdef Lookup* p = <Lookup*>job
    cdef ptrdiff_t event, item, width = p.table.columns
    cdef int symbol
    for event in range(p.x.rows):
        for item in range(p.items):
            symbol = p.symbols[event * p.items + item]
            if symbol % p.tasks == task:
                active().blend(
                    row_of(p.table, symbol), 1, row_of(p.x, event) + item * width, 1, width
                )


def embed_backward(Team team not None, table_gradient, symbols, x_gradient):
    cdef Lookup job = lookup_of(team, table_gradient, symbols, x_gradient)
    team.run(scatter_task, &job, job.tasks)


cdef struct Units:
    Matrix x, y
    Activation activation
    float dropout
    uint32_t key
    int tasks


cdef void activate_task(void* job, int task, int worker) noexcept nogil:
    cdef Units* p = <Units*>job
    cdef ptrdiff_t row
    for row in range(cut(p.x.rows, task, p.tasks), cut(p.x.rows, task + 1, p.tasks)):
        if p.activation != IDENTITY:
            active().activate(row_of(p.x, row), p.x.columns, p.activation)
        if p.dropout:
            active().dropout(row_of(p.x, row), p.x.columns, p.dropout, p.key + row * p.x.columns)


def dropout(Team team not None, x, float rate, uint32_t key):
    """In place. The same key drops the same units, so this is its own backward step."""
    cdef Matrix units = matrix_of(x)
    cdef Units job = Units(units, units, IDENTITY, rate, key, team.size)
    if rate:
        team.run(activate_task, &job, job.tasks)


def activate_forward(Team team not None, x, str activation, float dropout, uint32_t key):
    """x = dropout(activation(x))."""
    cdef Matrix units = matrix_of(x)
    cdef Units job = Units(units, units, activation_named(activation), dropout, key, team.size)
    team.run(activate_task, &job, job.tasks)


cdef void activate_backward_task(void* job, int task, int worker) noexcept nogil:
    cdef Units* p = <Units*>job
    cdef ptrdiff_t row
    for row in range(cut(p.x.rows, task, p.tasks), cut(p.x.rows, task + 1, p.tasks)):
        active().activate_backward(
            row_of(p.x, row), row_of(p.y, row), p.x.columns, p.activation, 1 / (1 - p.dropout)
        )


def activate_backward(Team team not None, gradient, y, str activation, float dropout):
    """In place. `y` is what activate_forward left."""
    cdef Matrix units = matrix_of(gradient), outputs = matrix_of(y, units.rows, units.columns)
    cdef Units job = Units(units, outputs, activation_named(activation), dropout, 0, team.size)
    team.run(activate_backward_task, &job, job.tasks)


cdef struct ColumnSums:
    Matrix x
    float* sums
    int tasks


cdef void column_sums_task(void* job, int task, int worker) noexcept nogil:
    cdef ColumnSums* p = <ColumnSums*>job
    cdef ptrdiff_t row, first = cut(p.x.columns, task, p.tasks)
    cdef ptrdiff_t count = cut(p.x.columns, task + 1, p.tasks) - first
    for row in range(p.x.rows):
        active().blend(p.sums + first, 1, row_of(p.x, row) + first, 1, count)


def bias_backward(Team team not None, bias_gradient, y_gradient):
    cdef Matrix rows = matrix_of(y_gradient)
    # Threads that write to one cache line slow each other, so a narrow sum is one task.
    cdef int tasks = max(1, min(team.size, rows.columns // 1024))
    cdef ColumnSums job = ColumnSums(rows, floats_of(bias_gradient, rows.columns), tasks)
    team.run(column_sums_task, &job, tasks)
