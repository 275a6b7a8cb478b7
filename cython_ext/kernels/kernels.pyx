"""Vector kernels, threads and array checks: what the other extensions are built on."""

from cpython.buffer cimport (
    PyBUF_RECORDS_RO, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.limits cimport INT_MAX
from libc.string cimport memcpy, strcmp
from posix.time cimport CLOCK_MONOTONIC, ITIMER_REAL, clock_gettime, itimerval, setitimer, timespec
from posix.unistd cimport STDERR_FILENO, _exit, write

import signal
import sys

import numpy as np

include "arrays.pxi"
include "thread_pool.pxi"
include "interrupts.pxi"

ctypedef const Kernels* KernelsPointer

cdef extern from "dispatch.hpp" namespace "slm":
    vector[KernelsPointer] supported_kernels()

cdef vector[KernelsPointer] supported = supported_kernels()
cdef const Kernels* chosen = supported.back()


cdef const Kernels* active() noexcept nogil:
    return chosen


cdef Activation activation_named(str name) except IDENTITY:
    return {"relu": RELU, "sigmoid": SIGMOID}[name]


def instruction_sets():
    """Those that this processor runs, slowest first."""
    return [supported[i].name.decode() for i in range(supported.size())]


def instruction_set():
    return chosen.name.decode()


def use_instruction_set(str name):
    global chosen
    chosen = supported[instruction_sets().index(name)]
