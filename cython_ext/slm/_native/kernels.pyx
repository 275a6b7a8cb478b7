"""Chooses the instruction set that every kernel call uses."""

from libcpp.vector cimport vector

ctypedef const Kernels* KernelsPointer

cdef extern from "kernels_dispatch.hpp" namespace "slm":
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
