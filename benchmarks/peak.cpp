// The AVX2 products on one core, as a share of what its multipliers do with no memory to read.
//
// c++ -std=c++17 -O3 -fno-trapping-math -fno-math-errno -ffp-contract=fast
//     -I cython_ext/kernels benchmarks/peak.cpp -o build/peak && build/peak

#include <chrono>
#include <cstdio>
#include <functional>
#include <memory>
#include <random>

#include "dispatch.hpp"

constexpr int CHAINS = 12, LOOPS = 20'000'000, ROUNDS = 7;
constexpr double MULTIPLIES_IN_A_TRIAL = 2e9;

struct Shape {
    const char* name;
    int rows, inner, columns;
};
constexpr Shape SHAPES[] = {
    {"search: one context", 1, 96, 48},
    {"search: a stack's moves", 4, 128, 176},
    {"search: a pool's word features", 9, 320, 96},
    {"scoring: an LSTM's step", 96, 320, 1280},
    {"training: a hidden layer", 512, 1152, 384},
};

// The empty `asm`s keep the compiler from merging the chains, or taking work out of the loop.
template <bool ROUNDED>
__attribute__((target("avx2,fma"))) void multiply_in_registers() {
    __m256 x = _mm256_setzero_ps(), sums[CHAINS] = {};
    for (int loop = 0; loop < LOOPS; ++loop) {
#pragma GCC unroll CHAINS
        for (int i = 0; i < CHAINS; ++i) {
            asm volatile("" : "+x"(x));
            if (ROUNDED) {
                const __m256i products = _mm256_madd_epi16((__m256i)x, (__m256i)x);
                sums[i] = (__m256)_mm256_add_epi32((__m256i)sums[i], products);
            } else {
                sums[i] = _mm256_fmadd_ps(x, x, sums[i]);
            }
            asm volatile("" : "+x"(sums[i]));
        }
    }
}

double giga_rate(double multiplies, const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    return 2e-9 * multiplies / taken.count();
}

// The kernel and the peak take turns, so that a slow spell of the machine falls on both.
template <bool ROUNDED>
void compare(const Shape& shape) {
    const auto [name, rows, inner, columns] = shape;
    const slm::Products& products = ROUNDED ? slm::avx2::TABLE.rounded : slm::avx2::TABLE.exact;
    std::vector<float> a(rows * inner), b(inner * columns), y(rows * columns);
    std::vector<float> room(inner * (columns + slm::PANEL) + 16);
    std::mt19937 random;
    for (auto* values : {&a, &b})
        for (float& value : *values) value = std::normal_distribution<float>()(random);
    void* start = room.data();
    std::size_t bytes = room.size() * sizeof(float);
    float* packed = static_cast<float*>(std::align(64, 1, start, bytes));
    products.pack({b.data(), inner, columns, columns, 1}, packed);
    const slm::Matrix x{a.data(), rows, inner, inner, 1}, out{y.data(), rows, columns, columns, 1};
    const double each = 1.0 * rows * inner * columns;
    const int calls = MULTIPLIES_IN_A_TRIAL / each;
    const auto multiply = [&] {
        for (int call = 0; call < calls; ++call) products.multiply(x, packed, nullptr, 0, out);
    };
    const double in_registers = (ROUNDED ? 16.0 : 8.0) * CHAINS * LOOPS;
    double rate = 0, peak = 0;
    for (int round = 0; round < ROUNDS; ++round) {
        rate = std::max(rate, giga_rate(calls * each, multiply));
        peak = std::max(peak, giga_rate(in_registers, multiply_in_registers<ROUNDED>));
    }
    std::printf(" %.0f of %.0f, %.0f%% |", rate, peak, 100 * rate / peak);
}

int main() {
    if (slm::supported_kernels().size() < 2) {
        std::fputs("This processor has no AVX2.\n", stderr);
        return 1;
    }
    std::puts("| GFLOP/s | rows × inner × columns | 16-bit integers | floats |\n|---|---|---|---|");
    for (const Shape& shape : SHAPES) {
        std::printf("| %s | %d × %d × %d |", shape.name, shape.rows, shape.inner, shape.columns);
        compare<true>(shape);
        compare<false>(shape);
        std::puts("");
    }
}
