// The elementwise part of an LSTM's step. `gates` is four runs of `width`: the input, forget and
// output gates, and the candidate.

// `gates` come as logits, without the `recurrent` share, and leave activated.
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
