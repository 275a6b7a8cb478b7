# Training's first layer. A batch repeats most of its words and labels, so each distinct one is
# multiplied by its item's weights once, and the events add up those rows.

cdef struct InputItem:
    Matrix table  # (symbols, width)
    int first_weight  # its weights are `width` rows from this one
    int first, end  # its distinct symbols, among all the items'
    ptrdiff_t vectors  # where their vectors start


cdef void add_rows_task(void* job, int task, int worker) noexcept nogil:
    cdef Lookup* p = <Lookup*>job
    cdef ptrdiff_t event, item
    cdef const float* row
    for event in range(cut(p.x.rows, task, p.tasks), cut(p.x.rows, task + 1, p.tasks)):
        for item in range(p.items):
            row = row_of(p.table, p.symbols[event * p.items + item])
            active().blend(row_of(p.x, event), 1, row, 1, p.x.columns)


cdef void sum_by_symbol_task(void* job, int task, int worker) noexcept nogil:
    """One item's symbols: p.symbols has a stride of p.items."""
    cdef Lookup* p = <Lookup*>job
    cdef ptrdiff_t event
    cdef ptrdiff_t first = cut(p.x.columns, task, p.tasks)
    cdef ptrdiff_t count = cut(p.x.columns, task + 1, p.tasks) - first
    for event in range(p.x.rows):
        active().blend(
            row_of(p.table, p.symbols[event * p.items]) + first, 1, row_of(p.x, event) + first, 1,
            count,
        )


cdef class InputLayer:
    """Keeps the latest forward pass for the backward one. For one caller at a time.

    Dropout takes the same elements from a symbol wherever one item has it in the batch.
    """

    cdef ThreadPool threads
    cdef object weights, tables
    cdef vector[InputItem] items
    cdef vector[int] symbols, rows  # the distinct symbols; (events, items) places among them
    cdef vector[int] place_of  # by symbol: a hint, which may be stale
    cdef vector[float] vectors, terms, gradients
    cdef int events, hidden
    cdef float rate
    cdef uint32_t key

    def __cinit__(self, ThreadPool threads not None, list tables not None, weights):
        """`tables` has one for each item. The items' rows of `weights` come first, in order."""
        cdef Matrix table
        cdef int first_weight = 0
        self.threads, self.tables, self.weights, self.events = threads, tables, weights, -1
        for each in tables:
            table = matrix_of(each)
            self.items.push_back(InputItem(table, first_weight, 0, 0, 0))
            self.place_of.resize(max(self.place_of.size(), <size_t>table.rows))
            first_weight += table.columns
        self.hidden = matrix_of(weights[:first_weight], first_weight).columns

    cdef int number_symbols(self, const int* contexts) except -1:
        cdef size_t width = self.items.size(), at, event
        cdef int symbol, place
        cdef InputItem* item
        self.symbols.clear()
        self.vectors.clear()
        self.rows.resize(self.events * width)
        for at in range(width):
            item = &self.items[at]
            item.first, item.vectors = self.symbols.size(), self.vectors.size()
            for event in range(<size_t>self.events):
                symbol = contexts[event * width + at]
                if not 0 <= symbol < item.table.rows:
                    raise ValueError("an id is out of range")
                place = self.place_of[symbol]
                if not item.first <= place < <int>self.symbols.size() or (
                    self.symbols[place] != symbol
                ):
                    place = self.place_of[symbol] = self.symbols.size()
                    self.symbols.push_back(symbol)
                    self.vectors.insert(
                        self.vectors.end(), row_of(item.table, symbol),
                        row_of(item.table, symbol) + item.table.columns,
                    )
                self.rows[event * width + at] = place
            item.end = self.symbols.size()
        return 0

    cdef Matrix of_item(self, InputItem item, float* data) noexcept:
        return dense(data, item.end - item.first, item.table.columns, item.table.columns)

    cdef void drop(self, InputItem item, Matrix x) noexcept:
        if self.rate:
            active().dropout(x.data, x.rows * x.columns, self.rate, self.key + item.vectors)

    def forward(self, contexts, out, float rate, uint32_t key):
        """Adds to out: (events, hidden).  contexts: (events, items)"""
        cdef Matrix sums = matrix_of(out, -1, self.hidden), weights = matrix_of(self.weights), x
        cdef InputItem item
        self.events, self.rate, self.key = sums.rows, rate, key
        self.number_symbols(ints_of(contexts, self.events * self.items.size()))
        self.terms.resize(max(self.terms.size(), self.symbols.size() * self.hidden))
        cdef Matrix terms = dense(self.terms.data(), self.symbols.size(), self.hidden, self.hidden)
        for item in self.items:
            x = self.of_item(item, self.vectors.data() + item.vectors)
            self.drop(item, x)
            self.threads.product(
                x, rows_from(weights, item.first_weight, x.columns), NULL, False,
                rows_from(terms, item.first, x.rows),
            )
        cdef Lookup job = Lookup(
            terms, sums, self.rows.data(), self.items.size(), self.threads.size
        )
        self.threads.run(add_rows_task, &job, job.tasks)

    def backward(self, out_gradient, list table_gradients not None, weights_gradient):
        """Adds to the gradients, which may be the parameters themselves."""
        cdef Matrix back = matrix_of(out_gradient, self.events, self.hidden), x, of_x, own, table
        cdef Matrix weights = matrix_of(self.weights)
        cdef Matrix of_weights = matrix_of(weights_gradient, weights.rows, self.hidden)
        cdef Matrix terms = dense(self.terms.data(), self.symbols.size(), self.hidden, self.hidden)
        # Threads that write to one cache line slow each other, so a narrow sum is one task.
        cdef int tasks = max(1, min(self.threads.size, self.hidden // 128)), at, row
        cdef Lookup job
        cdef InputItem item
        self.gradients.resize(max(self.gradients.size(), self.vectors.size()))
        for at in range(<int>self.items.size()):
            item = self.items[at]
            table = matrix_of(table_gradients[at], item.table.rows, item.table.columns)
            x = self.of_item(item, self.vectors.data() + item.vectors)
            of_x = self.of_item(item, self.gradients.data())
            own = rows_from(terms, item.first, x.rows)
            memset(own.data, 0, <size_t>own.rows * self.hidden * sizeof(float))
            job = Lookup(terms, back, self.rows.data() + at, self.items.size(), tasks)
            self.threads.run(sum_by_symbol_task, &job, tasks)
            self.threads.product(
                own, transposed(rows_from(weights, item.first_weight, x.columns)), NULL, False, of_x
            )
            self.threads.product(
                transposed(x), own, NULL, True, rows_from(of_weights, item.first_weight, x.columns)
            )
            self.drop(item, of_x)
            for row in range(x.rows):
                active().blend(
                    row_of(table, self.symbols[item.first + row]), 1, row_of(of_x, row), 1,
                    x.columns,
                )
