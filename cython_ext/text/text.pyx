"""Loops over text that are too slow in Python: tokens, ARPA lines and word alignments."""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.algorithm cimport copy
from libcpp.vector cimport vector

from slm._core.kernels cimport allocate, floats_of, ids_from, ids_of

import numpy as np

include "tokens.pxi"
include "arpa.pxi"
include "alignment.pxi"
