// Compiles the kernels once for each instruction set, and lists those that this processor runs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "kernels.hpp"

#define SLM_INLINE SLM_TARGET inline __attribute__((always_inline))

namespace slm {

namespace portable {
#define SLM_TARGET
#define SLM_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
constexpr const char* NAME = "portable";
// A test may widen the vectors, to run the AVX-512 code paths on any processor.
#ifdef SLM_PORTABLE_LANES
constexpr int LANES = SLM_PORTABLE_LANES, REGISTERS = 32;
#elif defined(__aarch64__)
constexpr int LANES = 4, REGISTERS = 32;
#else
constexpr int LANES = 4, REGISTERS = 16;
#endif
#include "instruction_set.hpp"
}  // namespace portable

#if defined(__x86_64__)
namespace avx2 {
#define SLM_TARGET __attribute__((target("avx2,fma")))
#define SLM_MULTIPLY_ADD _mm256_fmadd_ps
#define SLM_MASKED_LOAD(from, mask) _mm256_maskload_ps(from, (__m256i)(mask))
#define SLM_ROUNDED_PRODUCTS 256
constexpr const char* NAME = "avx2";
constexpr int LANES = 8, REGISTERS = 16;
#include "instruction_set.hpp"
}  // namespace avx2

namespace avx512 {
#define SLM_TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma")))
#define SLM_MULTIPLY_ADD _mm512_fmadd_ps
#define SLM_MASKED_LOAD(from, mask) \
    _mm512_maskz_loadu_ps(_mm512_movepi32_mask((__m512i)(mask)), from)
#define SLM_MASKED_STORE(to, mask, x) \
    _mm512_mask_storeu_ps(to, _mm512_movepi32_mask((__m512i)(mask)), x)
#define SLM_ROUNDED_PRODUCTS 512
constexpr const char* NAME = "avx512";
constexpr int LANES = 16, REGISTERS = 32;
#include "instruction_set.hpp"
}  // namespace avx512

inline Kernels without_rounding(Kernels kernels) {
    kernels.rounded = kernels.exact;
    return kernels;
}
#endif

// Slowest first.
inline std::vector<const Kernels*> supported_kernels() {
    std::vector<const Kernels*> found{&portable::TABLE};
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
    found.push_back(&avx2::TABLE);
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return found;
    static const Kernels without_vnni = without_rounding(avx512::TABLE);
    found.push_back(__builtin_cpu_supports("avx512vnni") ? &avx512::TABLE : &without_vnni);
#endif
    return found;
}

}  // namespace slm
