# Training's softmax losses: over a range of outcomes, and within each event's class.

cdef enum:
    CLASS_EVENTS = 96  # how many events of one class go through a product together


cdef struct RangeLoss:
    Matrix logits
    const int* targets
    const int* legal  # (events, 2): first and end of the legal outcomes; null if all are
    const float* weights
    float* logprobs
    int tasks


cdef void range_task(void* job, int task, int worker) noexcept nogil:
    cdef RangeLoss* p = <RangeLoss*>job
    cdef ptrdiff_t event, events = p.logits.rows
    cdef int first = 0, end = p.logits.columns
    cdef float* row
    for event in range(cut(events, task, p.tasks), cut(events, task + 1, p.tasks)):
        row = row_of(p.logits, event)
        if p.legal:
            first, end = p.legal[2 * event], p.legal[2 * event + 1]
        p.logprobs[event] = active().softmax_gradient(
            row + first, end - first, p.targets[event] - first, p.weights[event]
        )
        memset(row, 0, first * sizeof(float))
        memset(row + end, 0, (p.logits.columns - end) * sizeof(float))


def softmax_loss(ThreadPool threads not None, logits, targets, legal, weights):
    """Returns each log p(target), and leaves the gradient of -Σ weight log p in `logits`."""
    cdef Matrix rows = matrix_of(logits)
    cdef int event
    logprobs = np.empty(rows.rows, np.float32)
    cdef RangeLoss job = RangeLoss(
        rows,
        ids_of(targets, rows.rows, 0, rows.columns),
        NULL,
        floats_of(weights, rows.rows),
        floats_of(logprobs, rows.rows),
        threads.size,
    )
    if legal is not None:
        job.legal = ids_of(legal, 2 * rows.rows, 0, rows.columns + 1)
        for event in range(rows.rows):
            if not job.legal[2 * event] <= job.targets[event] < job.legal[2 * event + 1]:
                raise ValueError("an event's target is not legal")
    threads.run(range_task, &job, job.tasks)
    return logprobs


cdef struct ClassLoss:
    Matrix hidden, vectors, hidden_gradient, vectors_gradient, scratch
    const float* bias
    float* bias_gradient  # null when no gradient is wanted
    const int* members  # outcomes, by class
    const int* member_starts
    const int* events  # event numbers, by class
    const int* event_starts
    const int* ranks  # each event's target, as a position in its class
    const float* weights
    float* logprobs
    float* packing


cdef Matrix gathered(Matrix source, const int* rows, int count, float* to) noexcept nogil:
    cdef Matrix copy = dense(to, count, source.columns, source.columns)
    cdef int i
    for i in range(count):
        memcpy(row_of(copy, i), row_of(source, rows[i]), source.columns * sizeof(float))
    return copy


cdef void scatter_add(Matrix source, const int* rows, Matrix target) noexcept nogil:
    cdef int i
    for i in range(source.rows):
        active().blend(row_of(target, rows[i]), 1, row_of(source, i), 1, source.columns)


cdef void class_events(
    ClassLoss* p, const int* members, Matrix vectors, float* bias, const int* events, int count,
    int worker,
) noexcept nogil:
    """Scratch space starts after the bias."""
    cdef int size = vectors.rows, width = vectors.columns, i, j
    cdef Matrix hidden = gathered(p.hidden, events, count, bias + size)
    cdef Matrix back = dense(row_of(hidden, count), count, width, width)
    cdef Matrix logits = dense(row_of(back, count), count, size, size)
    cdef Matrix vectors_gradient = dense(row_of(logits, count), size, width, width)
    product_alone(hidden, transposed(vectors), bias, False, logits, p.packing, worker)
    for i in range(count):
        p.logprobs[events[i]] = active().softmax_gradient(
            row_of(logits, i), size, p.ranks[events[i]], p.weights[events[i]]
        )
    if not p.bias_gradient:
        return
    product_alone(logits, vectors, NULL, False, back, p.packing, worker)
    scatter_add(back, events, p.hidden_gradient)
    product_alone(transposed(logits), hidden, NULL, False, vectors_gradient, p.packing, worker)
    scatter_add(vectors_gradient, members, p.vectors_gradient)
    for i in range(1, count):
        active().blend(logits.data, 1, row_of(logits, i), 1, size)
    for j in range(size):
        p.bias_gradient[members[j]] += logits.data[j]


cdef void class_task(void* job, int group, int worker) noexcept nogil:
    cdef ClassLoss* p = <ClassLoss*>job
    cdef int first = p.event_starts[group], end = p.event_starts[group + 1]
    if first == end:
        return
    cdef const int* members = p.members + p.member_starts[group]
    cdef int size = p.member_starts[group + 1] - p.member_starts[group], count, j
    cdef Matrix vectors = gathered(p.vectors, members, size, row_of(p.scratch, worker))
    cdef float* bias = row_of(vectors, size)
    for j in range(size):
        bias[j] = p.bias[members[j]]
    while first < end:
        count = min(CLASS_EVENTS, end - first)
        class_events(p, members, vectors, bias, p.events + first, count, worker)
        first += CLASS_EVENTS


cdef class Classes:
    """A partition of the outcomes, given as each outcome's class."""

    cdef readonly int count, outcomes, largest
    cdef readonly object class_of
    cdef object members, starts, rank

    def __cinit__(self, class_of):
        self.class_of = np.array(class_of, np.int32)
        self.outcomes = len(class_of)
        ids_of(self.class_of, self.outcomes, 0, self.outcomes)
        self.count = self.class_of.max() + 1
        self.members, self.starts = grouped(self.class_of, self.count)
        sizes = np.diff(self.starts)
        if not sizes.all():
            raise ValueError("a class is empty")
        self.largest = sizes.max()
        self.rank = (np.argsort(self.members) - self.starts[self.class_of]).astype(np.int32)

    def __reduce__(self):
        return Classes, (self.class_of,)

    def loss(
        self, ThreadPool threads not None, hidden, vectors, bias, targets, weights, gradients=None
    ):
        """Returns each log p(target | its class).

        Adds the gradients of -Σ weight log p to `gradients`: those of hidden, vectors and bias.
        """
        cdef ClassLoss job
        job.hidden = matrix_of(hidden)
        cdef int count = job.hidden.rows, width = job.hidden.columns
        ids_of(targets, count, 0, self.outcomes)
        events, event_starts = grouped(self.class_of[targets], self.count)
        ranks, logprobs = self.rank[targets], np.empty(count, np.float32)
        room = 2 * (self.largest + CLASS_EVENTS) * width + (CLASS_EVENTS + 1) * self.largest
        scratch = np.empty((threads.size, room), np.float32)
        job.scratch, job.packing = matrix_of(scratch), threads.packing
        job.vectors = matrix_of(vectors, self.outcomes, width)
        job.bias = floats_of(bias, self.outcomes)
        job.members = ids_of(self.members, self.outcomes, 0, self.outcomes)
        job.member_starts = ids_of(self.starts, self.count + 1, 0, self.outcomes + 1)
        job.events = ids_of(events, count, 0, count)
        job.event_starts = ids_of(event_starts, self.count + 1, 0, count + 1)
        job.ranks = ids_of(ranks, count, 0, self.largest)
        job.weights, job.logprobs = floats_of(weights, count), floats_of(logprobs, count)
        job.bias_gradient = NULL
        if gradients is not None:
            job.hidden_gradient = matrix_of(gradients[0], count, width)
            job.vectors_gradient = matrix_of(gradients[1], self.outcomes, width)
            job.bias_gradient = floats_of(gradients[2], self.outcomes)
        threads.run(class_task, &job, self.count)
        return logprobs
