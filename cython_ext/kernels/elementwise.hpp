// Kernels that make one or a few passes over a row.

SLM_INLINE Vec activated(Vec x, Activation activation) {
    if (activation == RELU) return larger(Vec{}, x);
    if (activation == SIGMOID) return 1.0f / (1.0f + exponential(-x));
    return x;
}

SLM_TARGET void activate(float* x, int count, Activation activation) {
    for (int i = 0; i < count; i += LANES)
        store_first(x + i, activated(load_first(x + i, count - i, 0), activation), count - i);
}

// y is the layer's output after dropout, which multiplied the units that it kept by `scale`.
SLM_TARGET void activate_backward(float* __restrict gradient, const float* __restrict y, int count,
                                  Activation activation, float scale) {
    if (activation == RELU)
        for (int i = 0; i < count; ++i) gradient[i] *= y[i] > 0 ? scale : 0;
    if (activation == SIGMOID)
        for (int i = 0; i < count; ++i) gradient[i] *= y[i] * (1 - y[i] / scale);
}

template <int VECTORS>
SLM_INLINE void sum_span(const float* const* rows, int count, int at, Activation activation,
                         float* out) {
    Vec totals[VECTORS];
    for (int v = 0; v < VECTORS; ++v) totals[v] = load(rows[0] + at + v * LANES);
    for (int row = 1; row < count; ++row)
        for (int v = 0; v < VECTORS; ++v) totals[v] += load(rows[row] + at + v * LANES);
    for (int v = 0; v < VECTORS; ++v) store(out + at + v * LANES, activated(totals[v], activation));
}

// out = activation(the sum of the rows). The width is a multiple of PANEL.
SLM_TARGET void sum_rows(const float* const* rows, int count, int width, Activation activation,
                         float* out) {
    int at = 0;
    for (; at + 8 * LANES <= width; at += 8 * LANES) sum_span<8>(rows, count, at, activation, out);
    for (; at < width; at += LANES) sum_span<1>(rows, count, at, activation, out);
}

// The mask is a hash of key + position, so the backward pass can draw it again.
SLM_TARGET void dropout(float* x, int count, float rate, std::uint32_t key) {
    const std::int32_t cut = static_cast<std::int32_t>(rate * (1 << 24));
    const float scale = 1 / (1 - rate);
    for (int i = 0; i < count; ++i) {
        std::uint32_t bits = (key + static_cast<std::uint32_t>(i)) * 0x9E3779B1u;
        bits = (bits ^ (bits >> 16)) * 0x85EBCA6Bu;
        bits = (bits ^ (bits >> 13)) * 0xC2B2AE35u;
        x[i] *= static_cast<std::int32_t>(bits >> 8) >= cut ? scale : 0;
    }
}

constexpr float NO_LOGIT = -1e30f;

SLM_INLINE float largest(const float* x, int count) {
    Vec top = splat(NO_LOGIT), other = top;
    int i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        top = larger(top, load(x + i));
        other = larger(other, load(x + i + LANES));
    }
    for (; i < count; i += LANES) top = larger(top, load_first(x + i, count - i, NO_LOGIT));
    return lane_max(larger(top, other));
}

SLM_TARGET float log_sum_exp(const float* x, int count) {
    const float top = largest(x, count);
    Vec total{};
    int i = 0;
    for (; i + LANES <= count; i += LANES) total += exponential(load(x + i) - top);
    if (i < count) total += exponential(load_first(x + i, count - i, NO_LOGIT) - top);
    return top + std::log(lane_sum(total));
}

// Turns logits into the gradient of -weight * log p(target), and returns log p(target).
SLM_TARGET float softmax_gradient(float* x, int count, int target, float weight) {
    const float top = largest(x, count), chosen = x[target];
    Vec totals{};
    for (int i = 0; i < count; i += LANES) {
        Vec raised = exponential(load_first(x + i, count - i, NO_LOGIT) - top);
        totals += raised;
        store_first(x + i, raised, count - i);
    }
    const float total = lane_sum(totals), scale = weight / total;
    for (int i = 0; i < count; ++i) x[i] *= scale;
    x[target] -= weight;
    return chosen - top - std::log(total);
}

SLM_TARGET void blend(float* __restrict y, float y_scale, const float* __restrict x, float x_scale,
                      std::ptrdiff_t count) {
    for (std::ptrdiff_t i = 0; i < count; ++i) y[i] = y_scale * y[i] + x_scale * x[i];
}

SLM_INLINE float flushed(float x) { return std::fabs(x) < 1e-25f ? 0 : x; }

// Also clears the gradient. The moments of rows that no batch touches would decay into subnormals.
SLM_TARGET void adamw(float* __restrict values, float* __restrict gradient, float* __restrict mean,
                      float* __restrict variance, std::ptrdiff_t count, AdamStep step) {
    for (std::ptrdiff_t i = 0; i < count; ++i) {
        const float g = gradient[i] * step.gradient_scale;
        const float m = flushed(step.beta1 * mean[i] + (1 - step.beta1) * g);
        const float v = flushed(step.beta2 * variance[i] + (1 - step.beta2) * g * g);
        const float direction = m / (std::sqrt(v) + step.epsilon);
        values[i] = flushed(step.shrink * values[i] - step.rate * direction);
        mean[i] = m;
        variance[i] = v;
        gradient[i] = 0;
    }
}
