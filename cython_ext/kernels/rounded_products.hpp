// Matrix products on 16-bit integers, of which x86 multiplies twice as many as of floats.
//
// Each row of a and each column of b is scaled to a length just under 2^15 and rounded, so no sum
// can overflow. An output is then off by about 1e-5 of the two lengths' product. The sums are
// exact, so an output's bits depend on its own row and column alone.

// The x86 instructions that they need. A lane holds a pair of 16-bit integers.
#if SLM_ROUNDED_PRODUCTS == 256

SLM_INLINE Vec square_root(Vec x) { return _mm256_sqrt_ps(x); }
SLM_INLINE Ints nearest(Vec x) { return (Ints)_mm256_cvtps_epi32(x); }

// The values of `low` and then those of `high`, two to a lane.
SLM_INLINE Ints pairs_along(Ints low, Ints high) {
    return (Ints)_mm256_permute4x64_epi64(_mm256_packs_epi32((__m256i)low, (__m256i)high), 0xD8);
}

SLM_INLINE Ints pairs_across(Ints even, Ints odd) {
    return (Ints)_mm256_blend_epi16((__m256i)even, _mm256_slli_epi32((__m256i)odd, 16), 0xAA);
}

SLM_INLINE Ints add_pair_products(Ints sums, Ints a, Ints b) {
    sums += (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    asm("" : "+x"(sums));  // or GCC reorders the sums, and spills some
    return sums;
}

#else

SLM_INLINE Vec square_root(Vec x) { return _mm512_sqrt_ps(x); }
SLM_INLINE Ints nearest(Vec x) { return (Ints)_mm512_cvtps_epi32(x); }

SLM_INLINE Ints pairs_along(Ints low, Ints high) {
    return (Ints)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                          _mm512_packs_epi32((__m512i)low, (__m512i)high));
}

SLM_INLINE Ints pairs_across(Ints even, Ints odd) {
    return (Ints)_mm512_mask_blend_epi16(0xAAAAAAAA, (__m512i)even,
                                         _mm512_slli_epi32((__m512i)odd, 16));
}

// VNNI, as assembly: were it in the target, the compiler could use it where the processor lacks it.
SLM_INLINE Ints add_pair_products(Ints sums, Ints a, Ints b) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

#endif

typedef std::int32_t Pair __attribute__((may_alias));  // two neighbours along the inner index

constexpr float LENGTH = 32700;  // leaves room for the rounding of MOST_ROUNDED_INNER values
constexpr float LEAST_SQUARE = 1e-30f;

SLM_INLINE void store_pairs(Pair* to, Ints pairs) {
    store(reinterpret_cast<float*>(to), (Vec)pairs);
}

// Rounds one contiguous line. Returns what one unit stands for. `to` has room for whole vectors.
SLM_INLINE float round_along(const float* from, int inner, Pair* to) {
    const int whole = inner / (2 * LANES) * (2 * LANES);
    const Vec tail[2] = {load_first(from + whole, inner - whole, 0),
                         load_first(from + whole + LANES, inner - whole - LANES, 0)};
    Vec squares[2] = {tail[0] * tail[0] + LEAST_SQUARE, tail[1] * tail[1] + LEAST_SQUARE};
    for (int k = 0; k < whole; k += 2 * LANES)
        for (int v = 0; v < 2; ++v)
            squares[v] += load(from + k + v * LANES) * load(from + k + v * LANES);
    const float length = std::sqrt(lane_sum(squares[0] + squares[1])), scale = LENGTH / length;
    for (int k = 0; k < inner; k += 2 * LANES) {
        const Vec low = k < whole ? load(from + k) : tail[0];
        const Vec high = k < whole ? load(from + k + LANES) : tail[1];
        store_pairs(to + k / 2, pairs_along(nearest(low * scale), nearest(high * scale)));
    }
    return length * (1 / LENGTH);
}

SLM_INLINE Vec load_across(const Matrix& lines, int k) {
    const float* from = lines.data + k * lines.column_stride;
    if (lines.row_stride == 1) return load_first(from, lines.rows, 0);
    Vec values{};
    for (int i = 0; i < std::min(LANES, lines.rows); ++i) values[i] = from[i * lines.row_stride];
    return values;
}

// Rounds a matrix's first LANES rows side by side. Returns what one unit of each stands for.
SLM_INLINE Vec round_across(const Matrix& lines, Pair* to, int to_step) {
    Vec squares[2] = {splat(LEAST_SQUARE), splat(LEAST_SQUARE)};
    const int inner = lines.columns;
    for (int k = 0; k < inner; k += 2) {
        const Vec even = load_across(lines, k),
                  odd = k + 1 < inner ? load_across(lines, k + 1) : Vec{};
        squares[0] += even * even;
        squares[1] += odd * odd;
        __builtin_prefetch(lines.data + k * lines.column_stride + 24);
        __builtin_prefetch(lines.data + (k + 1) * lines.column_stride + 24);
    }
    const Vec length = square_root(squares[0] + squares[1]), scale = LENGTH / length;
    for (int k = 0; k < inner; k += 2, to += to_step) {
        const Vec even = load_across(lines, k),
                  odd = k + 1 < inner ? load_across(lines, k + 1) : Vec{};
        store_pairs(to, pairs_across(nearest(even * scale), nearest(odd * scale)));
    }
    return length * (1 / LENGTH);
}

// A panel starts where `pack` would start it, with its columns' units and then their pairs.
SLM_TARGET void pack_rounded(Matrix b, float* packed) {
    constexpr int ROOM = MOST_ROUNDED_INNER / 2 + LANES;
    const std::ptrdiff_t inner = b.rows;
    for (int j = 0; j < b.columns; j += PANEL, packed += PANEL * inner) {
        Pair* pairs = reinterpret_cast<Pair*>(packed + PANEL);
        if (b.row_stride != 1) {
            for (int v = 0; v < PANEL; v += LANES) {
                const Matrix lines{b.data + (j + v) * b.column_stride, b.columns - j - v, b.rows,
                                   b.column_stride, b.row_stride};
                store(packed + v, round_across(lines, pairs + v, PANEL));
            }
            continue;
        }
        for (int v = 0; v < PANEL; v += 4) {
            float lines[4][ROOM];
            for (int i = 0; i < 4; ++i) {
                const float* column = b.data + std::min(j + v + i, b.columns - 1) * b.column_stride;
                const float unit = round_along(column, b.rows, reinterpret_cast<Pair*>(lines[i]));
                packed[v + i] = j + v + i < b.columns ? unit : 0;
            }
            for (int k = 0; 2 * k < inner; k += 4)
                transpose_four(lines[0] + k, ROOM, packed + PANEL + k * PANEL + v);
        }
    }
}

// A strip whose rows are rounded: its `a` counts pairs, and `units` has one for each row.
template <int ROWS, int VECTORS>
SLM_INLINE void multiply_rounded_tile(const Strip& strip, int inner, const float* units,
                                      int column) {
    const float* b[VECTORS];
    Ints sums[ROWS][VECTORS];
#pragma GCC unroll 8
    for (int v = 0; v < VECTORS; ++v) {
        const std::ptrdiff_t at = column + v * LANES;
        b[v] = strip.packed + (at - at % PANEL) * inner + at % PANEL;
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; ++r) sums[r][v] = Ints{};
    }
    if (strip.is_followed)
        for (int r = ROWS; r < 2 * ROWS; ++r)
            __builtin_prefetch(strip.out.data + r * strip.out.row_stride + column);
    const Pair* a = reinterpret_cast<const Pair*>(strip.a.data);
    const std::ptrdiff_t row_stride = strip.a.row_stride, step = strip.a.column_stride;
    for (std::ptrdiff_t k = PANEL; k <= strip.a.columns * PANEL; k += PANEL, a += step) {
        Ints weights[VECTORS];
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; ++v) weights[v] = (Ints)load(b[v] + k);
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; ++r) {
            const Ints x = a[r * row_stride] + Ints{};
#pragma GCC unroll 8
            for (int v = 0; v < VECTORS; ++v)
                sums[r][v] = add_pair_products(sums[r][v], x, weights[v]);
        }
    }
#pragma GCC unroll 8
    for (int v = 0; v < VECTORS; ++v) {
        const int at = column + v * LANES, lanes = v + 1 < VECTORS ? LANES : strip.out.columns - at;
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; ++r) {
            const Vec start = strip.start
                                  ? load_first(strip.start + r * strip.start_stride + at, lanes, 0)
                                  : Vec{};
            const Vec sum = __builtin_convertvector(sums[r][v], Vec);
            store_first(strip.out.data + r * strip.out.row_stride + at,
                        SLM_MULTIPLY_ADD(sum, units[r] * load(b[v]), start), lanes);
        }
    }
}

template <int ROWS, int VECTORS>
SLM_TARGET void multiply_rounded_strip(const Strip& strip, int inner, const float* units,
                                       int column) {
    for (; strip.out.columns - column > (VECTORS - 1) * LANES; column += VECTORS * LANES)
        multiply_rounded_tile<ROWS, VECTORS>(strip, inner, units, column);
    if constexpr (VECTORS > 1)
        if (column < strip.out.columns)
            multiply_rounded_strip<ROWS, VECTORS - 1>(strip, inner, units, column);
}

SLM_TARGET void multiply_rounded(Matrix a, const float* packed, const float* start,
                                 std::ptrdiff_t start_stride, Matrix out) {
    const int inner = a.columns, pairs = (inner + 1) / 2;
    // Where a vector is wider than ACROSS, each store's surplus is overwritten by the next.
    constexpr int ACROSS = 8, WIDE = REGISTERS >= 32 ? 4 : 2;
    float rounded[ACROSS * (MOST_ROUNDED_INNER / 2 + LANES)], units[LANES];
    Pair* to = reinterpret_cast<Pair*>(rounded);
    for (int row = 0, rows; row < out.rows; row += rows) {
        const int left = out.rows - row;
        rows = strip_rows(left);
        Strip strip{{rounded, rows, pairs, pairs + LANES, 1},
                    packed,
                    start ? start + row * start_stride : nullptr,
                    start_stride,
                    {out.data + row * out.row_stride, rows, out.columns, out.row_stride, 1},
                    left >= 2 * STRIP_ROWS};
        float* from = a.data + row * a.row_stride;
        if (a.column_stride == 1) {
            for (int r = 0; r < rows; ++r)
                units[r] = round_along(from + r * a.row_stride, inner, to + r * strip.a.row_stride);
        } else {
            store(units,
                  round_across({from, left, inner, a.row_stride, a.column_stride}, to, ACROSS));
            strip.a.row_stride = 1;
            strip.a.column_stride = ACROSS;
        }
        switch (rows) {
            case 1: multiply_rounded_strip<1, 4>(strip, inner, units, 0); break;
            case 2: multiply_rounded_strip<2, 4>(strip, inner, units, 0); break;
            case 3: multiply_rounded_strip<3, WIDE>(strip, inner, units, 0); break;
            case 4: multiply_rounded_strip<4, WIDE>(strip, inner, units, 0); break;
            case 5: multiply_rounded_strip<5, WIDE>(strip, inner, units, 0); break;
            default: multiply_rounded_strip<6, WIDE>(strip, inner, units, 0);
        }
    }
}
