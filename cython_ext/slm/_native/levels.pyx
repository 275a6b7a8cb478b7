"""Sorts a forest's parents by level and then by tree, and gives each thread some whole trees.

The order does not depend on the number of threads, so neither does any sum over it.
"""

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
    """Nodes are numbered leaves first, and a parent after its children, which it may share."""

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
