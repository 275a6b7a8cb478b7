// Matrix products. Each output is one chain of multiply-adds in the order of the inner index, so
// its bits do not depend on the rows beside it or on how the work was divided. The fusing is
// explicit, since recent GCC would leave it out of the smallest tile alone.

constexpr int STRIP_ROWS = 6, LINE_FLOATS = 16;

typedef std::int32_t QuadIndex __attribute__((vector_size(16)));

template <int A, int B, int C, int D>
SLM_INLINE Quad shuffled(Quad x, Quad y) {
#ifdef __clang__
    return __builtin_shufflevector(x, y, A, B, C, D);
#else
    return __builtin_shuffle(x, y, QuadIndex{A, B, C, D});
#endif
}

SLM_INLINE void transpose_four(const float* from, std::ptrdiff_t stride, float* to) {
    const Quad a = *(const Quad*)from, b = *(const Quad*)(from + stride);
    const Quad c = *(const Quad*)(from + 2 * stride), d = *(const Quad*)(from + 3 * stride);
    const Quad ab_low = shuffled<0, 4, 1, 5>(a, b), ab_high = shuffled<2, 6, 3, 7>(a, b);
    const Quad cd_low = shuffled<0, 4, 1, 5>(c, d), cd_high = shuffled<2, 6, 3, 7>(c, d);
    *(Quad*)to = shuffled<0, 1, 4, 5>(ab_low, cd_low);
    *(Quad*)(to + PANEL) = shuffled<2, 3, 6, 7>(ab_low, cd_low);
    *(Quad*)(to + 2 * PANEL) = shuffled<0, 1, 4, 5>(ab_high, cd_high);
    *(Quad*)(to + 3 * PANEL) = shuffled<2, 3, 6, 7>(ab_high, cd_high);
}

SLM_TARGET void pack(Matrix b, float* packed) {
    const std::ptrdiff_t inner = b.rows;
    const int whole = b.columns / PANEL * PANEL;
    int rows_done = 0;  // in the whole panels
    if (b.column_stride == 1) {
        for (; rows_done < inner; ++rows_done)
            for (int j = 0; j < whole; j += PANEL)
                for (int v = 0; v < PANEL; v += LANES)
                    store(packed + j * inner + rows_done * PANEL + v,
                          load(b.data + rows_done * b.row_stride + j + v));
    } else if (b.row_stride == 1) {
        rows_done = b.rows / 4 * 4;
        for (int j = 0; j < whole; j += 4)
            for (int k = 0; k < rows_done; k += 4)
                transpose_four(b.data + j * b.column_stride + k, b.column_stride,
                               packed + (j - j % PANEL) * inner + k * PANEL + j % PANEL);
    }
    for (int j = 0; j < b.columns; j += PANEL) {
        const int width = std::min(PANEL, b.columns - j);
        for (int k = j < whole ? rows_done : 0; k < inner; ++k) {
            float* to = packed + j * inner + k * PANEL;
            for (int v = 0; v < PANEL; v += LANES) store(to + v, Vec{});
            const float* from = b.data + k * b.row_stride + j * b.column_stride;
            int i = 0;
            for (; b.column_stride == 1 && i + 4 <= width; i += 4)
                *(Quad*)(to + i) = *(const Quad*)(from + i);
            for (; i < width; ++i) to[i] = from[i * b.column_stride];
        }
    }
}

// A few rows of a product.
struct Strip {
    Matrix a;
    const float* packed;
    const float* start;
    std::ptrdiff_t start_stride;
    Matrix out;
    bool is_followed;  // by a whole strip, whose lines are worth fetching now
};

// The sums of ROWS x VECTORS vectors stay in registers. Only the last vector can be partial.
template <int ROWS, int VECTORS>
SLM_INLINE void multiply_tile(const Strip& strip, int column) {
    const std::ptrdiff_t inner = strip.a.columns;
    const int last_lanes = strip.out.columns - column - (VECTORS - 1) * LANES;
    const float* b[VECTORS];
    Vec sums[ROWS][VECTORS];
#pragma GCC unroll 8
    for (int v = 0; v < VECTORS; ++v) {
        const int at = column + v * LANES, lanes = v + 1 < VECTORS ? LANES : last_lanes;
        b[v] = strip.packed + (at - at % PANEL) * inner + at % PANEL;
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; ++r)
            sums[r][v] = !strip.start
                             ? Vec{}
                             : load_first(strip.start + r * strip.start_stride + at, lanes, 0);
    }
    if (strip.is_followed)
        for (int r = ROWS; r < 2 * ROWS; ++r)
            for (int at = 0; at < VECTORS * LANES; at += LINE_FLOATS)
                __builtin_prefetch(strip.out.data + r * strip.out.row_stride + column + at);
    const float* a = strip.a.data;
    const std::ptrdiff_t row_stride = strip.a.row_stride, step = strip.a.column_stride;
#pragma GCC unroll 2
    for (std::ptrdiff_t k = 0; k < inner * PANEL; k += PANEL, a += step) {
        Vec weights[VECTORS];
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; ++v) weights[v] = load(b[v] + k);
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; ++r) {
            const Vec x = splat(a[r * row_stride]);
#pragma GCC unroll 8
            for (int v = 0; v < VECTORS; ++v)
                sums[r][v] = SLM_MULTIPLY_ADD(x, weights[v], sums[r][v]);
        }
    }
#pragma GCC unroll 8
    for (int r = 0; r < ROWS; ++r)
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; ++v)
            store_first(strip.out.data + r * strip.out.row_stride + column + v * LANES, sums[r][v],
                        v + 1 < VECTORS ? LANES : last_lanes);
}

template <int ROWS, int VECTORS>
SLM_TARGET void multiply_strip(const Strip& strip, int column) {
    for (; strip.out.columns - column > (VECTORS - 1) * LANES; column += VECTORS * LANES)
        multiply_tile<ROWS, VECTORS>(strip, column);
    if constexpr (VECTORS > 1)
        if (column < strip.out.columns) multiply_strip<ROWS, VECTORS - 1>(strip, column);
}

// Fewer rows get wider tiles, to keep enough sums in flight.
SLM_INLINE void multiply_rows(const Strip& strip) {
    constexpr bool ROOMY = REGISTERS >= 32;
    switch (strip.out.rows) {
        case 1: return multiply_strip<1, 8>(strip, 0);
        case 2: return multiply_strip<2, 4>(strip, 0);
        case 3: return multiply_strip<3, ROOMY ? 4 : 3>(strip, 0);
        case 4: return multiply_strip<4, ROOMY ? 4 : 3>(strip, 0);
        case 5: return multiply_strip<5, ROOMY ? 4 : 2>(strip, 0);
        default: return multiply_strip<6, ROOMY ? 4 : 2>(strip, 0);
    }
}

// Seven or eight rows go better as two even strips than as six and a scrap.
SLM_INLINE int strip_rows(int left) {
    return left == 7 || left == 8 ? 4 : std::min(STRIP_ROWS, left);
}

// out = start + a b, with b packed. `start` is null, a bias (stride 0), or out itself.
SLM_TARGET void multiply(Matrix a, const float* packed, const float* start,
                         std::ptrdiff_t start_stride, Matrix out) {
    constexpr int COPIED_INNER = 256, COPIED_ROWS = 8;
    float copy[COPIED_INNER * COPIED_ROWS];
    for (int row = 0; row < out.rows;) {
        const int left = out.rows - row;
        const int rows = strip_rows(left);
        Strip strip{{a.data + row * a.row_stride, rows, a.columns, a.row_stride, a.column_stride},
                    packed,
                    start ? start + row * start_stride : nullptr,
                    start_stride,
                    {out.data + row * out.row_stride, rows, out.columns, out.row_stride, 1},
                    left >= 2 * STRIP_ROWS};
        // The strip of a transposed matrix is scattered over too many cache lines to reread.
        if (a.row_stride == 1 && a.columns <= COPIED_INNER && left >= COPIED_ROWS) {
            for (int k = 0; k < a.columns; ++k) {
                const float* from = strip.a.data + k * a.column_stride;
                std::memcpy(copy + k * COPIED_ROWS, from, COPIED_ROWS * sizeof(float));
                __builtin_prefetch(from + 24);
            }
            strip.a = {copy, rows, a.columns, 1, COPIED_ROWS};
        } else if (strip.is_followed && a.column_stride == 1) {
            for (int r = rows; r < 2 * rows; ++r)
                for (int k = 0; k < std::min(a.columns, 4 * LINE_FLOATS); k += LINE_FLOATS)
                    __builtin_prefetch(strip.a.data + r * a.row_stride + k);
        }
        multiply_rows(strip);
        row += rows;
    }
}
