// The x86 instructions that the rounded products need. A lane holds a pair of 16-bit integers.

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
