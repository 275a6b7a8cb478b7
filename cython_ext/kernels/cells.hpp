// The elementwise part of the cells: the tree encoders', whose widths are multiples of PANEL, and
// then the LSTM's.

// Turns `units` into their tanh, and returns the gate: sigmoid(vector . units).
SLM_TARGET float gate_forward(float* units, const float* vector, int width) {
    Vec total{};
    for (int i = 0; i < width; i += LANES) {
        const Vec unit = hyperbolic_tangent(load(units + i));
        store(units + i, unit);
        total += unit * load(vector + i);
    }
    return (1.0f / (1.0f + exponential(splat(-lane_sum(total)))))[0];
}

// `slope` is the gradient of the gate's logit. `units` become the gradient of their own inputs.
SLM_TARGET void gate_backward(float* units, const float* vector, float slope,
                              float* vector_gradient, int width) {
    for (int i = 0; i < width; i += LANES) {
        const Vec unit = load(units + i);
        store(vector_gradient + i, slope * unit);
        store(units + i, slope * load(vector + i) * (1.0f - unit * unit));
    }
}

// BENN's parent when both children pass, one alone, or neither.
struct Cases {
    Vec both, left, right, neither;
};

SLM_INLINE Cases cases_of(Vec left, Vec right, Vec bias) {
    return {hyperbolic_tangent(left + right + bias), hyperbolic_tangent(left + bias),
            hyperbolic_tangent(right + bias), hyperbolic_tangent(bias)};
}

// `products` holds W_l h_l and then W_r h_r, and `gates` the two children's gates.
SLM_TARGET void compose_forward(Cell cell, const float* products, const float* gates,
                                const float* bias, float* parent, int width) {
    const float l = gates[0], r = gates[1];
    for (int i = 0; i < width; i += LANES) {
        const Vec left = load(products + i), right = load(products + width + i);
        if (cell != BENN) {
            store(parent + i, hyperbolic_tangent(l * left + r * right + load(bias + i)));
            continue;
        }
        const Cases c = cases_of(left, right, load(bias + i));
        store(parent + i,
              l * (r * c.both + (1 - r) * c.left) + (1 - l) * (r * c.right + (1 - r) * c.neither));
    }
}

// `products` and `gates` become their own gradients, and the parent's `gradient` that of the bias.
SLM_TARGET void compose_backward(Cell cell, float* products, float* gates, const float* bias,
                                 const float* parent, float* gradient, int width) {
    const float l = gates[0], r = gates[1];
    Vec of_left_gate{}, of_right_gate{};
    for (int i = 0; i < width; i += LANES) {
        const Vec left = load(products + i), right = load(products + width + i);
        const Vec above = load(gradient + i);
        if (cell != BENN) {
            const Vec y = load(parent + i), inner = above * (1.0f - y * y);
            of_left_gate += inner * left;
            of_right_gate += inner * right;
            store(products + i, l * inner);
            store(products + width + i, r * inner);
            store(gradient + i, inner);
            continue;
        }
        const Cases c = cases_of(left, right, load(bias + i));
        of_left_gate += above * (r * (c.both - c.right) + (1 - r) * (c.left - c.neither));
        of_right_gate += above * (l * (c.both - c.left) + (1 - l) * (c.right - c.neither));
        const Cases inner = {l * r * above * (1.0f - c.both * c.both),
                             l * (1 - r) * above * (1.0f - c.left * c.left),
                             (1 - l) * r * above * (1.0f - c.right * c.right),
                             (1 - l) * (1 - r) * above * (1.0f - c.neither * c.neither)};
        store(products + i, inner.both + inner.left);
        store(products + width + i, inner.both + inner.right);
        store(gradient + i, inner.both + inner.left + inner.right + inner.neither);
    }
    gates[0] = lane_sum(of_left_gate);
    gates[1] = lane_sum(of_right_gate);
}

// `gates` is four runs of `width`: the input, forget and output gates, and the candidate.
// They come as logits, without the `recurrent` share, and leave activated.
SLM_TARGET void lstm_forward(float* gates, const float* recurrent, const float* cell_before,
                             float* cell, float* output, int width) {
    for (int i = 0; i < width; i += LANES) {
        const int lanes = width - i;
        Vec g[4];
        for (int k = 0, at = i; k < 4; ++k, at += width) {
            const Vec logit =
                load_first(gates + at, lanes, 0) + load_first(recurrent + at, lanes, 0);
            g[k] = k < 3 ? activated(logit, SIGMOID) : hyperbolic_tangent(logit);
            store_first(gates + at, g[k], lanes);
        }
        const Vec kept = g[1] * load_first(cell_before + i, lanes, 0) + g[0] * g[3];
        store_first(cell + i, kept, lanes);
        store_first(output + i, g[2] * hyperbolic_tangent(kept), lanes);
    }
}

// `gates` become their logits' gradients, and `cell_gradient` goes one step back.
SLM_TARGET void lstm_backward(float* gates, const float* cell_before, const float* cell,
                              const float* output_gradient, float* cell_gradient, int width) {
    for (int i = 0; i < width; i += LANES) {
        const int lanes = width - i;
        Vec g[4];
        for (int k = 0; k < 4; ++k) g[k] = load_first(gates + k * width + i, lanes, 0);
        const Vec squashed = hyperbolic_tangent(load_first(cell + i, lanes, 0));
        const Vec above = load_first(output_gradient + i, lanes, 0);
        const Vec of_cell =
            load_first(cell_gradient + i, lanes, 0) + above * g[2] * (1.0f - squashed * squashed);
        const Vec of_gates[4] = {of_cell * g[3], of_cell * load_first(cell_before + i, lanes, 0),
                                 above * squashed, of_cell * g[0]};
        for (int k = 0; k < 4; ++k) {
            const Vec slope = k < 3 ? g[k] * (1.0f - g[k]) : 1.0f - g[k] * g[k];
            store_first(gates + k * width + i, of_gates[k] * slope, lanes);
        }
        store_first(cell_gradient + i, of_cell * g[1], lanes);
    }
}
