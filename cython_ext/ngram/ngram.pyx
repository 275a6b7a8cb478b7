"""Models made of counts: n-gram tables, the caches, and word classes."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.limits cimport INT_MAX
from libc.math cimport exp, expf, floor, isfinite, log, log1p, logf
from libc.stdint cimport uint32_t, uint64_t
from libcpp.memory cimport unique_ptr
from libcpp.vector cimport vector

from slm._core.kernels cimport active, doubles_of, floats_of, ids_from, ids_of, ints_of
from slm._core.search cimport END_WORD, START, Component, ContextReader, Legal, Scorer

from unicodedata import is_normalized, normalize

import numpy as np

include "counts.pxi"
include "backoff.pxi"
include "trie.pxi"
include "lines.pxi"
include "packing.pxi"
include "estimation.pxi"
include "cache.pxi"
include "document_cache.pxi"
include "exchange.pxi"
