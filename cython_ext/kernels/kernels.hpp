// The table through which the rest of the core calls the kernels of one instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

namespace slm {

// A packed matrix is a run of panels, each (inner, PANEL), the last one padded with zeros.
constexpr int PANEL = 16;

enum Activation { IDENTITY, RELU, SIGMOID };
enum Cell { RECURSIVE, WNN, BENN };

// Strides count floats. A transpose is the same data with the strides exchanged.
struct Matrix {
    float* data;
    int rows, columns;
    std::ptrdiff_t row_stride, column_stride;
};

struct AdamStep {
    float beta1, beta2, epsilon;
    float rate;    // includes the bias correction
    float shrink;  // 1 - rate * weight decay
    float gradient_scale;
};

// `multiply` reads only what its own `pack` wrote.
struct Products {
    void (*pack)(Matrix b, float* packed);
    void (*multiply)(Matrix a, const float* packed, const float* start, std::ptrdiff_t start_stride,
                     Matrix out);
};

constexpr int LEAST_ROUNDED_INNER = 32, MOST_ROUNDED_INNER = 4096, LEAST_ROUNDED_COLUMNS = 32;

struct Kernels {
    // For a b of this shape. A row's bits must not depend on its batch, so a has no say.
    const Products* products(int inner, int columns) const {
        const bool pays = LEAST_ROUNDED_INNER <= inner && inner <= MOST_ROUNDED_INNER &&
                          LEAST_ROUNDED_COLUMNS <= columns;
        return pays ? &rounded : &exact;
    }

    const char* name;
    Products exact, rounded;  // the same, where rounding would gain nothing
    void (*sum_rows)(const float* const* rows, int count, int width, Activation, float* out);
    void (*activate)(float* x, int count, Activation);
    void (*activate_backward)(float* gradient, const float* y, int count, Activation, float scale);
    void (*dropout)(float* x, int count, float rate, std::uint32_t key);
    float (*log_sum_exp)(const float* x, int count);
    float (*softmax_gradient)(float* x, int count, int target, float weight);
    void (*blend)(float* y, float y_scale, const float* x, float x_scale, std::ptrdiff_t count);
    void (*adamw)(float* values, float* gradient, float* mean, float* variance,
                  std::ptrdiff_t count, AdamStep);
    float (*gate_forward)(float* units, const float* vector, int width);
    void (*gate_backward)(float* units, const float* vector, float slope, float* vector_gradient,
                          int width);
    void (*compose_forward)(Cell, const float* products, const float* gates, const float* bias,
                            float* parent, int width);
    void (*compose_backward)(Cell, float* products, float* gates, const float* bias,
                             const float* parent, float* gradient, int width);
    void (*lstm_forward)(float* gates, const float* recurrent, const float* cell_before,
                         float* cell, float* output, int width);
    void (*lstm_backward)(float* gates, const float* cell_before, const float* cell,
                          const float* output_gradient, float* cell_gradient, int width);
};

}  // namespace slm
