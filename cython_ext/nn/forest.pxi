# Runs a cell over many trees at once, level by level, forwards and backwards.

# Parents of one level, which stand together.
cdef struct Run:
    int first, count

cdef enum:
    RUN_ROWS = 96  # the most parents in one product, so that they stay in the cache
    LEAST_SHARE = 32  # parents, for a thread to be worth waking


cdef int root_of(vector[int]& joined, int node) noexcept:
    while joined[node] != node:
        joined[node] = joined[joined[node]]
        node = joined[node]
    return node


cdef int sort_by(vector[int]& nodes, const vector[int]& keys) except -1:
    """Stable. `keys` is by node, and each is less than their number."""
    cdef vector[int] starts = vector[int](keys.size() + 1, 0), unsorted = nodes
    cdef int node
    cdef size_t key
    for node in unsorted:
        starts[keys[node] + 1] += 1
    for key in range(keys.size()):
        starts[key + 1] += starts[key]
    for node in unsorted:
        nodes[starts[keys[node]]] = node
        starts[keys[node]] += 1
    return 0


cdef class Levels:
    """Sorts a forest's parents by level and then by tree, and gives each thread some whole trees.

    The order does not depend on the number of threads, so neither does any sum over it.
    Nodes are numbered leaves first, and a parent after its children, which it may share.
    """

    cdef int leaves, parents
    cdef vector[int] places  # by node; a leaf's is its number
    cdef vector[int] children  # (parents, 2), all as places
    cdef vector[vector[Run]] shares  # by thread, from the lowest level up

    cdef int arrange(self, int leaves, const int* children, int parents, int threads) except -1:
        cdef int nodes = leaves + parents, node, child, side, at, before = 0
        cdef vector[int] level = vector[int](nodes, 0), tree = vector[int](nodes), order
        cdef vector[int] thread = vector[int](nodes, 0)  # by root
        cdef vector[Run]* share
        cdef Run* run
        for node in range(nodes):
            tree[node] = node
        for node in range(leaves, nodes):
            for side in range(2):
                child = children[2 * <size_t>(node - leaves) + side]
                if child >= node:
                    raise ValueError("a parent comes before its child")
                level[node] = max(level[node], level[child] + 1)
                tree[root_of(tree, child)] = node
            order.push_back(node)
        for node in reversed(range(leaves, nodes)):
            tree[node] = tree[tree[node]]
        threads = max(1, min(threads, parents // LEAST_SHARE))
        sort_by(order, tree)
        for at in range(parents):
            if at + 1 == parents or tree[order[at + 1]] != tree[order[at]]:
                thread[tree[order[at]]] = (<long long>before + at) * threads // (2LL * parents)
                before = at + 1
        sort_by(order, level)
        self.leaves, self.parents = leaves, parents
        self.places.resize(nodes)
        self.children.resize(2 * <size_t>parents)
        self.shares.assign(threads, vector[Run]())
        for node in range(leaves):
            self.places[node] = node
        for at in range(parents):
            node = order[at]
            self.places[node] = leaves + at
            for side in range(2):
                child = children[2 * <size_t>(node - leaves) + side]
                self.children[2 * <size_t>at + side] = self.places[child]
            share = &self.shares[thread[tree[node]]]
            if (
                share.empty()
                or share.back().count == RUN_ROWS
                or level[order[share.back().first]] != level[node]
            ):
                share.push_back(Run(at, 0))
            run = &share.back()
            run.count += 1
        return 0


cdef inline Matrix rows_of(Matrix matrix, Run run, int skip=0) noexcept nogil:
    return rows_from(matrix, skip + run.first, run.count)


cdef inline Pairs pairs_of(Pairs pairs, Run run) noexcept nogil:
    return Pairs(
        rows_of(pairs.children, run), rows_of(pairs.products, run),
        rows_of(pairs.units, run), rows_of(pairs.gates, run),
    )


cdef void forest_forward_task(void* job, int task, int worker) noexcept nogil:
    (<ForestPass>job).forward_share(task)


cdef void forest_backward_task(void* job, int task, int worker) noexcept nogil:
    (<ForestPass>job).backward_share(task)


cdef void add_rows(Matrix rows, float* total) noexcept nogil:
    cdef int row
    for row in range(rows.rows):
        active().blend(total, 1, row_of(rows, row), 1, rows.columns)


cdef class ForestPass:
    """Keeps the latest forward pass for the backward one. For one caller at a time."""

    cdef Composer composer
    cdef ThreadPool threads
    cdef Levels levels
    cdef bint is_pending
    cdef list memory
    cdef float* floats
    cdef size_t room
    cdef Matrix vectors, gradients  # a row for each node's place
    cdef Pairs pairs
    cdef Matrix children_gradients, gate_vector_gradients  # a row for each parent

    def __cinit__(self, Composer composer not None, ThreadPool threads not None):
        self.composer, self.threads, self.levels = composer, threads, Levels()

    cdef int make_room(self, int nodes, int parents) except -1:
        """Memory is reused from batch to batch: fresh pages cost more than the arithmetic."""
        cdef int span = self.composer.span, units = 2 * self.composer.gate_span
        cdef size_t needed = 2 * <size_t>nodes * span + 1
        needed += parents * (self.composer.pair_floats() + 2 * span + units)
        if needed > self.room:
            self.memory, self.room = [], 0
            self.floats = allocate(self.memory, needed + needed // 4)
            self.room = needed + needed // 4
        self.vectors = dense(self.floats, nodes, span, span)
        self.gradients = dense(row_of(self.vectors, nodes), nodes, span, span)
        self.children_gradients = dense(row_of(self.gradients, nodes), parents, 2 * span, 2 * span)
        self.gate_vector_gradients = dense(
            row_of(self.children_gradients, parents), parents, units, units
        )
        self.pairs = self.composer.pairs_in(row_of(self.gate_vector_gradients, parents), parents)
        return 0

    cdef void copy_in(self, Matrix source, Matrix target) noexcept:
        cdef int node
        cdef float* row
        for node in range(source.rows):
            row = row_of(target, self.levels.places[node])
            memcpy(row, row_of(source, node), source.columns * sizeof(float))
            memset(row + source.columns, 0, (target.columns - source.columns) * sizeof(float))

    cdef object copied_out(self, Matrix source, int nodes):
        copy = np.empty((nodes, self.composer.width), np.float32)
        cdef Matrix target = matrix_of(copy)
        cdef size_t size = target.columns * sizeof(float)
        cdef int node
        for node in range(nodes):
            memcpy(row_of(target, node), row_of(source, self.levels.places[node]), size)
        return copy

    def forward(self, leaves, children):
        """Every node's vector.  leaves: (leaves, width); children: (parents, 2) node numbers"""
        cdef Matrix given = matrix_of(leaves, -1, self.composer.width)
        cdef Py_ssize_t parents = len(children), nodes = given.rows + parents
        self.is_pending = False
        if nodes > INT_MAX // 2:
            raise ValueError("the forest has too many nodes")
        cdef const int* pairs = ids_of(children, 2 * parents, 0, nodes)
        self.make_room(nodes, parents)
        self.levels.arrange(given.rows, pairs, parents, self.threads.size)
        self.copy_in(given, self.vectors)
        self.threads.run(forest_forward_task, <void*>self, self.levels.shares.size())
        self.is_pending = True
        return self.copied_out(self.vectors, nodes)

    cdef void forward_share(self, int task) noexcept nogil:
        cdef Matrix children = halves(self.pairs.children)
        cdef Run run
        cdef int at
        for run in self.levels.shares[task]:
            for at in range(2 * run.first, 2 * (run.first + run.count)):
                memcpy(
                    row_of(children, at), row_of(self.vectors, self.levels.children[at]),
                    children.columns * sizeof(float),
                )
            self.composer.forward(
                pairs_of(self.pairs, run), rows_of(self.vectors, run, self.levels.leaves)
            )

    def gates(self):
        """(parents, 2): how far each parent let its two children through."""
        if not self.is_pending:
            raise ValueError("there is no forward pass")
        cdef int leaves = self.levels.leaves, parents = self.levels.parents, parent
        gates = np.empty((parents, 2), np.float32)
        cdef float* out = floats_of(gates, 2 * parents)
        for parent in range(parents):
            memcpy(
                out + 2 * parent,
                row_of(self.pairs.gates, self.levels.places[leaves + parent] - leaves),
                2 * sizeof(float),
            )
        return gates

    def backward(
        self, node_gradients, weights, bias, gate_weights=None, gate_bias=None, gate_vector=None
    ):
        """Adds to the parameters' gradients, and returns the leaves'."""
        if not self.is_pending:
            raise ValueError("there is no forward pass")
        cdef int width = self.composer.width, units = self.composer.gate_width, side
        cdef int leaves = self.levels.leaves, parents = self.levels.parents
        self.copy_in(matrix_of(node_gradients, leaves + parents, width), self.gradients)
        self.is_pending = False
        self.threads.run(forest_backward_task, <void*>self, self.levels.shares.size())
        for side in range(2):
            self.add_product(
                block(self.pairs.children, 0, parents, side * self.composer.span, width),
                block(self.pairs.products, 0, parents, side * self.composer.span, width),
                block(matrix_of(weights, 2 * width, width), side * width, width, 0, width),
            )
        add_rows(block(self.gradients, leaves, parents, 0, width), floats_of(bias, width))
        cdef Matrix back = block(halves(self.pairs.units), 0, 2 * parents, 0, units)
        if units:
            self.add_product(
                block(halves(self.pairs.children), 0, 2 * parents, 0, width), back,
                matrix_of(gate_weights, width, units),
            )
            add_rows(back, floats_of(gate_bias, units))
            back = block(halves(self.gate_vector_gradients), 0, 2 * parents, 0, units)
            add_rows(back, floats_of(gate_vector, units))
        return self.copied_out(self.gradients, leaves)

    cdef void add_product(self, Matrix x, Matrix y_gradient, Matrix gradient) noexcept:
        self.threads.product(transposed(x), y_gradient, NULL, True, gradient)

    cdef void backward_share(self, int task) noexcept nogil:
        cdef Matrix back = halves(self.children_gradients)
        cdef int leaves = self.levels.leaves, at
        cdef size_t number
        cdef Run run
        for number in reversed(range(self.levels.shares[task].size())):
            run = self.levels.shares[task][number]
            self.composer.backward(
                pairs_of(self.pairs, run), rows_of(self.vectors, run, leaves),
                rows_of(self.gradients, run, leaves), rows_of(self.children_gradients, run),
                rows_of(self.gate_vector_gradients, run),
            )
            for at in reversed(range(2 * run.first, 2 * (run.first + run.count))):
                active().blend(
                    row_of(self.gradients, self.levels.children[at]), 1, row_of(back, at), 1,
                    back.columns,
                )
