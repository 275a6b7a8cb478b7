// One instruction set's kernels. Included once for each, with its constants and macros set.

#include "kernels_vector.hpp"

#include "kernels_cells.hpp"
#include "kernels_elementwise.hpp"
#include "kernels_lstm.hpp"
#include "kernels_products.hpp"

#ifdef SLM_ROUNDED_PRODUCTS
#include "kernels_pairs.hpp"
#include "kernels_rounded.hpp"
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
