// One instruction set's kernels. Included once for each, with its constants and macros set.

#include "kernels_vector.hpp"

#include "kernels_cells.hpp"
#include "kernels_elementwise.hpp"
#include "kernels_products.hpp"

const Kernels TABLE = {
    NAME, pack, multiply, sum_rows, activate, activate_backward, dropout, log_sum_exp,
    softmax_gradient, blend, adamw, gate_forward, gate_backward, compose_forward, compose_backward,
};

#undef SLM_TARGET
#undef SLM_MULTIPLY_ADD
