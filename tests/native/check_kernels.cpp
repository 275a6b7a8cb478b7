// Checks every kernel against plain loops, without Python, so that it can run under an emulator.
#include <cstdio>
#include <random>

#include "kernels_dispatch.hpp"
#include "team.hpp"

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

static void check_product(const Kernels& kernels, int rows, int inner, int columns, bool turned) {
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
            expect("multiply", out[i * columns + j], sum);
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

static void check_team() {
    slm::ThreadTeam team(3);
    std::vector<int> runs(17);
    const slm::Task count_run = [](void* job, int task, int) { ++static_cast<int*>(job)[task]; };
    for (int job = 0; job < 500; ++job) team.run(count_run, runs.data(), 17);
    for (int count : runs) expect("team", count, 500, 0);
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
        }
        std::printf("checked %s\n", kernels->name);
    }
    check_team();
    std::printf("%d failures\n", failures);
    return failures > 0;
}
