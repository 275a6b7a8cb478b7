// One instruction set's kernels. Included once for each, with LANES and SLM_TARGET set.

#include "kernels_vector.hpp"

#include "kernels_elementwise.hpp"
#include "kernels_products.hpp"

const Kernels TABLE = {
    NAME,    pack,        multiply,         sum_rows, activate, activate_backward,
    dropout, log_sum_exp, softmax_gradient, blend,    adamw,
};
