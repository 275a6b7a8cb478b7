# The steps of training, shared out over threads: each layer's forward beside its backward, and then
# the optimisers' steps over a flat array of parameters.

cdef struct Lookup:
    Matrix table  # (symbols, width)
    Matrix x  # (events, items * width)
    const int* symbols  # (events, items)
    int items, tasks


cdef Lookup lookup_of(ThreadPool threads, table, symbols, x) except *:
    cdef Matrix rows = matrix_of(table)
    events, items = symbols.shape
    return Lookup(
        rows,
        matrix_of(x, events, items * rows.columns),
        ids_of(symbols, events * items, 0, rows.rows),
        items,
        threads.size,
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


def embed_forward(ThreadPool threads not None, table, symbols, x):
    cdef Lookup job = lookup_of(threads, table, symbols, x)
    threads.run(gather_task, &job, job.tasks)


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


def embed_backward(ThreadPool threads not None, table_gradient, symbols, x_gradient):
    cdef Lookup job = lookup_of(threads, table_gradient, symbols, x_gradient)
    threads.run(scatter_task, &job, job.tasks)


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


def dropout(ThreadPool threads not None, x, float rate, uint32_t key):
    """In place. The same key drops the same units, so this is its own backward step."""
    cdef Matrix units = matrix_of(x)
    cdef Units job = Units(units, units, IDENTITY, rate, key, threads.size)
    if rate:
        threads.run(activate_task, &job, job.tasks)


def activate_forward(ThreadPool threads not None, x, str activation, float dropout, uint32_t key):
    """x = dropout(activation(x))."""
    cdef Matrix units = matrix_of(x)
    cdef Units job = Units(units, units, activation_named(activation), dropout, key, threads.size)
    threads.run(activate_task, &job, job.tasks)


cdef void activate_backward_task(void* job, int task, int worker) noexcept nogil:
    cdef Units* p = <Units*>job
    cdef ptrdiff_t row
    for row in range(cut(p.x.rows, task, p.tasks), cut(p.x.rows, task + 1, p.tasks)):
        active().activate_backward(
            row_of(p.x, row), row_of(p.y, row), p.x.columns, p.activation, 1 / (1 - p.dropout)
        )


def activate_backward(ThreadPool threads not None, gradient, y, str activation, float dropout):
    """In place. `y` is what activate_forward left."""
    cdef Matrix units = matrix_of(gradient), outputs = matrix_of(y, units.rows, units.columns)
    cdef Units job = Units(units, outputs, activation_named(activation), dropout, 0, threads.size)
    threads.run(activate_backward_task, &job, job.tasks)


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


def bias_backward(ThreadPool threads not None, bias_gradient, y_gradient):
    cdef Matrix rows = matrix_of(y_gradient)
    # Threads that write to one cache line slow each other, so a narrow sum is one task.
    cdef int tasks = max(1, min(threads.size, rows.columns // 1024))
    cdef ColumnSums job = ColumnSums(rows, floats_of(bias_gradient, rows.columns), tasks)
    threads.run(column_sums_task, &job, tasks)


cdef enum:
    # Parameters in a task. Fixed, so that the same ones fall in a vector on any threads.
    SPAN = 4096


cdef inline int task_count(ptrdiff_t count) noexcept:
    return (count + SPAN - 1) // SPAN


cdef struct Adam:
    float* values
    float* gradient
    float* mean
    float* variance
    ptrdiff_t count
    AdamStep step


cdef void adamw_task(void* job, int task, int worker) noexcept nogil:
    cdef Adam* p = <Adam*>job
    cdef ptrdiff_t at = <ptrdiff_t>task * SPAN, count = min(SPAN, p.count - at)
    active().adamw(p.values + at, p.gradient + at, p.mean + at, p.variance + at, count, p.step)


def adamw(
    ThreadPool threads not None, values, gradient, mean, variance, *,
    float beta1, float beta2, float epsilon, float rate, float shrink, float gradient_scale,
):
    """One step, which also clears the gradient."""
    cdef ptrdiff_t count = len(values)
    cdef Adam job = Adam(
        floats_of(values, count),
        floats_of(gradient, count),
        floats_of(mean, count),
        floats_of(variance, count),
        count,
        AdamStep(beta1, beta2, epsilon, rate, shrink, gradient_scale),
    )
    threads.run(adamw_task, &job, task_count(count))


cdef struct Blend:
    float* y
    const float* x
    float y_scale, x_scale
    ptrdiff_t count


cdef void blend_task(void* job, int task, int worker) noexcept nogil:
    cdef Blend* p = <Blend*>job
    cdef ptrdiff_t at = <ptrdiff_t>task * SPAN
    active().blend(p.y + at, p.y_scale, p.x + at, p.x_scale, min(SPAN, p.count - at))


def blend(ThreadPool threads not None, y, float y_scale, x, float x_scale):
    """y = y_scale y + x_scale x."""
    cdef ptrdiff_t count = len(y)
    cdef Blend job = Blend(floats_of(y, count), floats_of(x, count), y_scale, x_scale, count)
    threads.run(blend_task, &job, task_count(count))
