# A pool of threads for training, and the matrix product that it shares out.
#
# Every job gives each output to one task, so no result depends on the pool's size.

cdef enum:
    # A packed block of this shape stays in the level-2 cache.
    BLOCK_INNER = 256
    BLOCK_COLUMNS = 192
    # Below this many multiply-adds, a second thread costs more than it saves.
    SMALL_PRODUCT = 100000

cdef struct Product:
    const Products* products
    Matrix a, b, out
    const float* bias
    bint add
    int row_parts, column_parts
    float* packing


cdef const Products* products_for(Matrix b) noexcept nogil:
    return active().products(min(b.rows, BLOCK_INNER), b.columns)


cdef void product_alone(
    Matrix a, Matrix b, const float* bias, bint add, Matrix out, float* packing, int worker
) noexcept nogil:
    """out = a b, plus the bias if there is one, or plus out's old value if `add`."""
    product_by_blocks(products_for(b), a, b, bias, add, out, packing, worker)


cdef void product_by_blocks(
    const Products* products, Matrix a, Matrix b, const float* bias, bint add, Matrix out,
    float* packing, int worker,
) noexcept nogil:
    cdef int inner_parts = max(1, (a.columns + BLOCK_INNER - 1) // BLOCK_INNER)
    cdef int column = 0, columns, part, first, inner
    cdef Matrix target
    cdef const float* start
    packing += worker * BLOCK_INNER * BLOCK_COLUMNS
    while column < out.columns:
        columns = min(BLOCK_COLUMNS, out.columns - column)
        target = block(out, 0, out.rows, column, columns)
        for part in range(inner_parts):
            first = cut(a.columns, part, inner_parts)
            inner = cut(a.columns, part + 1, inner_parts) - first
            products.pack(block(b, first, inner, column, columns), packing)
            if add or part:
                start = target.data
            else:
                start = bias + column if bias else NULL
            products.multiply(
                block(a, 0, a.rows, first, inner),
                packing,
                start,
                target.row_stride if add or part else 0,
                target,
            )
        column += columns


cdef void product_task(void* job, int task, int worker) noexcept nogil:
    cdef Product* p = <Product*>job
    cdef int row_part = task // p.column_parts, column_part = task % p.column_parts
    cdef int panels = padded(p.out.columns) // PANEL
    cdef int row = cut(p.out.rows, row_part, p.row_parts)
    cdef int rows = cut(p.out.rows, row_part + 1, p.row_parts) - row
    cdef int column = PANEL * cut(panels, column_part, p.column_parts)
    cdef int end = PANEL * cut(panels, column_part + 1, p.column_parts)
    cdef int columns = min(end, p.out.columns) - column
    product_by_blocks(
        p.products,
        block(p.a, row, rows, 0, p.a.columns),
        block(p.b, 0, p.b.rows, column, columns),
        p.bias + column if p.bias else NULL,
        p.add,
        block(p.out, row, rows, column, columns),
        p.packing,
        worker,
    )


cdef class ThreadPool:
    """For one caller at a time. Its threads end when it is collected."""

    def __cinit__(self, int size):
        if size < 1:
            raise ValueError("a pool needs a thread")
        self.size = size
        self.memory = []
        self.packing = allocate(self.memory, size * BLOCK_INNER * BLOCK_COLUMNS)
        self.workers = new Workers(size)

    def __dealloc__(self):
        del self.workers

    cdef void run(self, Task task, void* job, int tasks) noexcept:
        with nogil:
            self.workers.run(task, job, tasks)

    cdef void product(self, Matrix a, Matrix b, const float* bias, bint add, Matrix out) noexcept:
        cdef Product job = Product(products_for(b), a, b, out, bias, add, 1, 1, self.packing)
        cdef int blocks = (out.columns + BLOCK_COLUMNS - 1) // BLOCK_COLUMNS
        # Each part packs its own share of b, so cut columns if they are many, and rows otherwise.
        if <double>out.rows * out.columns * a.columns >= SMALL_PRODUCT:
            if out.columns >= out.rows and blocks >= self.size:
                job.column_parts = (blocks + self.size - 1) // self.size * self.size
            else:
                job.column_parts = blocks
                job.row_parts = min(self.size, out.rows)
        self.run(product_task, &job, job.row_parts * job.column_parts)

    def matmul(self, a, b, out, bias=None, bint add=False):
        """out = a @ b + bias, or out += a @ b."""
        cdef Matrix left = strided_of(a), right = strided_of(b)
        if left.columns != right.rows or (add and bias is not None):
            raise ValueError("the factors do not fit each other, or both bias and add were given")
        cdef const float* offsets = NULL
        if bias is not None:
            offsets = floats_of(bias, right.columns)
        self.product(left, right, offsets, add, matrix_of(out, left.rows, right.columns))
