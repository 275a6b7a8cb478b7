// Checks every kernel against plain loops, without Python, so that it can run under an emulator.
#include <cstdio>
#include <random>

#include "dispatch.hpp"
#include "thread_pool.hpp"

using Floats = std::vector<float>;
using slm::Kernels;

static std::mt19937 generator(1);
static int failures = 0;

static Floats draw(int count) {
    Floats values(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(-2, 2)(generator);
    return values;
}

static void expect(const char* what, double found, double wanted, double tolerance = 1e-4) {
    if (std::fabs(found - wanted) <= tolerance * (1 + std::fabs(wanted))) return;
    if (++failures <= 10) std::printf("%s: %g, not %g\n", what, found, wanted);
}

static void check_product(const Kernels& all, int rows, int inner, int columns, bool turned) {
    const slm::Products& kernels = *all.products(inner, columns);
    const double tolerance = kernels.pack == all.exact.pack ? 1e-4 : 1e-4 * inner;
    Floats a = draw(rows * inner), b = draw(inner * columns), bias = draw(columns);
    Floats packed(inner * (columns + slm::PANEL)), out(rows * columns);
    slm::Matrix left{a.data(), rows, inner, turned ? 1 : inner, turned ? rows : 1};
    slm::Matrix right{b.data(), inner, columns, turned ? 1 : columns, turned ? inner : 1};
    kernels.pack(right, packed.data());
    kernels.multiply(left, packed.data(), bias.data(), 0, {out.data(), rows, columns, columns, 1});
    for (int i = 0; i < rows; ++i)
        for (int j = 0; j < columns; ++j) {
            double sum = bias[j];
            for (int k = 0; k < inner; ++k)
                sum += double(a[i * left.row_stride + k * left.column_stride]) *
                       b[k * right.row_stride + j * right.column_stride];
            expect("multiply", out[i * columns + j], sum, tolerance);
        }
    Floats alone(columns);
    left.rows = 1;
    kernels.multiply(left, packed.data(), bias.data(), 0, {alone.data(), 1, columns, columns, 1});
    for (int j = 0; j < columns; ++j) expect("the bits of a row alone", alone[j], out[j], 0);
}

static void check_softmax(const Kernels& kernels, int count) {
    const Floats x = draw(count);
    double total = 0;
    for (float value : x) total += std::exp(double(value));
    expect("log_sum_exp", kernels.log_sum_exp(x.data(), count), std::log(total));
    Floats y = x;
    expect("logprob", kernels.softmax_gradient(y.data(), count, 0, 2), x[0] - std::log(total));
    for (int i = 0; i < count; ++i)
        expect("softmax", y[i], 2 * (std::exp(x[i]) / total - (i == 0)));
}

static void check_units(const Kernels& kernels, int count) {
    const Floats x = draw(count), z = draw(count);
    Floats y = x, gradient = z, kept(count, 1), portable_kept(count, 1);
    kernels.activate(y.data(), count, slm::SIGMOID);
    kernels.activate_backward(gradient.data(), y.data(), count, slm::SIGMOID, 1);
    kernels.dropout(kept.data(), count, 0.5, 7);
    slm::portable::dropout(portable_kept.data(), count, 0.5, 7);
    for (int i = 0; i < count; ++i) {
        expect("sigmoid", y[i], 1 / (1 + std::exp(-x[i])));
        expect("sigmoid backward", gradient[i], z[i] * y[i] * (1 - y[i]));
        expect("dropout", kept[i], portable_kept[i] ? 2 : 0);
    }
    const float* rows[] = {x.data(), z.data()};
    const int width = count / slm::PANEL * slm::PANEL;
    kernels.sum_rows(rows, 2, width, slm::RELU, y.data());
    for (int i = 0; i < width; ++i) expect("sum_rows", y[i], std::max(0.0f, x[i] + z[i]));
}

static void check_updates(const Kernels& kernels, int count) {
    const Floats x = draw(count), z = draw(count);
    Floats blended = x, values = x, gradient = z, mean(count, 1), variance(count, 1);
    kernels.blend(blended.data(), 0.5, z.data(), 3, count);
    kernels.adamw(values.data(), gradient.data(), mean.data(), variance.data(), count,
                  {0.5, 0.75, 0, 0.1, 0.9, 1});
    for (int i = 0; i < count; ++i) {
        expect("blend", blended[i], 0.5 * x[i] + 3 * z[i]);
        const double direction = (1 + z[i]) / 2 / std::sqrt(0.75 + z[i] * z[i] / 4);
        expect("adamw", values[i], 0.9 * x[i] - 0.1 * direction);
    }
}

static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

static void check_lstm(const Kernels& kernels, int width) {
    const Floats x = draw(4 * width), z = draw(4 * width), before = draw(width),
                 above = draw(width);
    Floats gates = x, cell(width), output(width), of_cell(width);
    kernels.lstm_forward(gates.data(), z.data(), before.data(), cell.data(), output.data(), width);
    kernels.lstm_backward(gates.data(), before.data(), cell.data(), above.data(), of_cell.data(),
                          width);
    for (int i = 0; i < width; ++i) {
        const auto shown = [&](int nudged, double step) {
            double g[4];
            for (int k = 0; k < 4; ++k)
                g[k] = x[k * width + i] + z[k * width + i] + (k == nudged) * step;
            const double kept = sigmoid(g[1]) * (before[i] + (nudged == 4) * step);
            return sigmoid(g[2]) * std::tanh(kept + sigmoid(g[0]) * std::tanh(g[3]));
        };
        expect("lstm", output[i], shown(0, 0));
        for (int k = 0; k < 5; ++k)
            expect("lstm backward", k < 4 ? gates[k * width + i] : of_cell[i],
                   above[i] * (shown(k, 1e-6) - shown(k, 0)) / 1e-6);
    }
}

static void check_cells(const Kernels& kernels, slm::Cell cell, int width) {
    const Floats x = draw(2 * width), bias = draw(width), above = draw(width);
    Floats products = x, parent(width), gradient = above, units = x, of_vector(width);
    float gates[2] = {0.25, 0.625};
    kernels.compose_forward(cell, x.data(), gates, bias.data(), parent.data(), width);
    kernels.compose_backward(cell, products.data(), gates, bias.data(), parent.data(),
                             gradient.data(), width);
    const float gate = kernels.gate_forward(units.data(), bias.data(), width);
    kernels.gate_backward(units.data(), bias.data(), 2, of_vector.data(), width);
    double logit = 0, of_gate = 0;
    for (int i = 0; i < width; ++i) {
        const auto composed = [&](double left, double l) {
            const auto plain = [&](double a, double c) {
                return std::tanh(a * left + c * x[width + i] + bias[i]);
            };
            if (cell == slm::WNN) return plain(l, 0.625);
            return l * (0.625 * plain(1, 1) + 0.375 * plain(1, 0)) +
                   (1 - l) * (0.625 * plain(0, 1) + 0.375 * plain(0, 0));
        };
        const double y = composed(x[i], 0.25), unit = std::tanh(x[i]);
        expect("compose", parent[i], y);
        expect("compose backward", products[i],
               above[i] * (composed(x[i] + 1e-6, 0.25) - y) / 1e-6);
        expect("gate backward", units[i], 2 * bias[i] * (1 - unit * unit));
        of_gate += above[i] * (composed(x[i], 0.25 + 1e-7) - y) / 1e-7;
        logit += unit * bias[i];
    }
    expect("gate", gate, sigmoid(logit));
    expect("the gate's gradient", gates[0], of_gate);
}

static void check_workers() {
    slm::Workers workers(3);
    std::vector<int> runs(17);
    const slm::Task count_run = [](void* job, int task, int) { ++static_cast<int*>(job)[task]; };
    for (int job = 0; job < 500; ++job) workers.run(count_run, runs.data(), 17);
    for (int count : runs) expect("workers", count, 500, 0);
}

int main() {
    for (const Kernels* kernels : slm::supported_kernels()) {
        for (int size : {1, 3, 8, 15, 16, 17, 50, 64, 100, 129, 200}) {
            for (int rows = 1; rows <= 15; ++rows)
                for (bool turned : {false, true})
                    check_product(*kernels, rows, 2 + 3 * rows, size, turned);
            check_softmax(*kernels, size);
            check_units(*kernels, size);
            check_updates(*kernels, size);
            check_lstm(*kernels, size);
        }
        for (slm::Cell cell : {slm::WNN, slm::BENN}) check_cells(*kernels, cell, 3 * slm::PANEL);
        std::printf("checked %s\n", kernels->name);
    }
    check_workers();
    std::printf("%d failures\n", failures);
    return failures > 0;
}
