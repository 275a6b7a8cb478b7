"""The optimisers' steps over a flat array of parameters, shared out over a team."""

from slm._native.arrays cimport floats_of
from slm._native.kernels cimport AdamStep, active
from slm._native.team cimport Team

cdef enum:
    # Parameters in a task. Fixed, so that the same ones fall in a vector at any team size.
    SPAN = 4096


cdef inline int task_count(ptrdiff_t count) noexcept:
    return (count + SPAN - 1) // SPAN


cdef struct Adam:
    float* values
    float* gradient
    float* mean
    float* variance
    ptrdiff_t count
    AdamStep step


cdef void adamw_task(void* job, int task, int worker) noexcept nogil:
    cdef Adam* p = <Adam*>job
    cdef ptrdiff_t at = <ptrdiff_t>task * SPAN, count = min(SPAN, p.count - at)
    active().adamw(p.values + at, p.gradient + at, p.mean + at, p.variance + at, count, p.step)


def adamw(
    Team team not None, values, gradient, mean, variance, *,
    float beta1, float beta2, float epsilon, float rate, float shrink, float gradient_scale,
):
    """One step, which also clears the gradient."""
    cdef ptrdiff_t count = len(values)
    cdef Adam job = Adam(
        floats_of(values, count),
        floats_of(gradient, count),
        floats_of(mean, count),
        floats_of(variance, count),
        count,
        AdamStep(beta1, beta2, epsilon, rate, shrink, gradient_scale),
    )
    team.run(adamw_task, &job, task_count(count))


cdef struct Blend:
    float* y
    const float* x
    float y_scale, x_scale
    ptrdiff_t count


cdef void blend_task(void* job, int task, int worker) noexcept nogil:
    cdef Blend* p = <Blend*>job
    cdef ptrdiff_t at = <ptrdiff_t>task * SPAN
    active().blend(p.y + at, p.y_scale, p.x + at, p.x_scale, min(SPAN, p.count - at))


def blend(Team team not None, y, float y_scale, x, float x_scale):
    """y = y_scale y + x_scale x."""
    cdef ptrdiff_t count = len(y)
    cdef Blend job = Blend(floats_of(y, count), floats_of(x, count), y_scale, x_scale, count)
    team.run(blend_task, &job, task_count(count))
