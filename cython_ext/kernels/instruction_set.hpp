// One instruction set's vector type, arithmetic and table of kernels. Included once for each, with
// its constants and macros set.

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef std::int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef float UnalignedVec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

SLM_INLINE Vec splat(float x) { return x - Vec{}; }
SLM_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
SLM_INLINE void store(float* to, Vec x) { *reinterpret_cast<UnalignedVec*>(to) = x; }

SLM_INLINE Ints lane_numbers() {
    Ints numbers{};
    for (int i = 0; i < LANES; ++i) numbers[i] = i;
    return numbers;
}

SLM_INLINE Vec load_first(const float* from, int count, float filler) {
    if (count >= LANES) return load(from);
#ifdef SLM_MASKED_LOAD
    const Ints is_wanted = lane_numbers() < count;
    return is_wanted ? SLM_MASKED_LOAD(from, is_wanted) : splat(filler);
#else
    float lanes[LANES];
    for (int i = 0; i < LANES; ++i) lanes[i] = i < count ? from[i] : filler;
    return load(lanes);
#endif
}

SLM_INLINE void store_first(float* to, Vec x, int count) {
    if (count >= LANES) return store(to, x);
#ifdef SLM_MASKED_STORE
    SLM_MASKED_STORE(to, lane_numbers() < count, x);
#else
    float lanes[LANES];
    store(lanes, x);
    for (int i = 0; i < LANES; ++i)
        if (i < count) to[i] = lanes[i];
#endif
}

// A NaN in `b` comes through, so that a diverging network is noticed.
SLM_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
SLM_INLINE Vec smaller(Vec a, Vec b) { return a < b ? a : b; }

typedef float Quad __attribute__((vector_size(16), aligned(4), may_alias));

// These two go by quarters and halves, since one long chain would keep the processor waiting.
SLM_INLINE float lane_sum(Vec x) {
    const Quad* parts = reinterpret_cast<const Quad*>(&x);
    Quad total = parts[0];
    for (int i = 1; i < LANES / 4; ++i) total += parts[i];
    return (total[0] + total[2]) + (total[1] + total[3]);
}

SLM_INLINE float lane_max(Vec x) {
    const Quad* parts = reinterpret_cast<const Quad*>(&x);
    Quad top = parts[0];
    for (int i = 1; i < LANES / 4; ++i) top = parts[i] > top ? parts[i] : top;
    return std::max(std::max(top[0], top[2]), std::max(top[1], top[3]));
}

// exp(x) = 2^n exp(r), with |r| <= ln(2) / 2 and Taylor's series for exp(r): relative error 3e-7.
// The floor of -60 keeps later products clear of subnormal numbers, which are slow.
SLM_INLINE Vec exponential(Vec x) {
    constexpr float LOG2_E = 1.44269504f, LN2_HIGH = 0.693145752f, LN2_LOW = 1.42860677e-6f;
    constexpr float ROUNDER = 12582912.0f;  // 1.5 * 2^23: adding it leaves n in the low bits
    x = smaller(splat(80.0f), larger(splat(-60.0f), x));
    Vec rounded = x * LOG2_E + ROUNDER;
    Vec n = rounded - ROUNDER;
    Vec r = x - n * LN2_HIGH - n * LN2_LOW;
    Vec series = r * (1.0f / 720) + 1.0f / 120;
    series = series * r + 1.0f / 24;
    series = series * r + 1.0f / 6;
    series = series * r + 0.5f;
    series = series * r + 1.0f;
    series = series * r + 1.0f;
    return series * (Vec)((((Ints)rounded + 127) & 255) << 23);
}

// Absolute error 2e-7, and exactly 0 at 0, which keeps padding at 0.
SLM_INLINE Vec hyperbolic_tangent(Vec x) { return 1.0f - 2.0f / (1.0f + exponential(x + x)); }

#include "elementwise.hpp"
#include "cells.hpp"
#include "products.hpp"

#ifdef SLM_ROUNDED_PRODUCTS
#include "rounded_products.hpp"
constexpr Products ROUNDED = {pack_rounded, multiply_rounded};
#else
constexpr Products ROUNDED = {pack, multiply};
#endif

const Kernels TABLE = {
    NAME, {pack, multiply}, ROUNDED, sum_rows, activate, activate_backward, dropout, log_sum_exp,
    softmax_gradient, blend, adamw, gate_forward, gate_backward, compose_forward, compose_backward,
    lstm_forward, lstm_backward,
};

#undef SLM_ROUNDED_PRODUCTS
#undef SLM_MASKED_LOAD
#undef SLM_MASKED_STORE
#undef SLM_TARGET
#undef SLM_MULTIPLY_ADD
