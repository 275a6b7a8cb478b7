"""Models made of counts: n-gram tables, the caches, and word classes."""

from cpython.exc cimport PyErr_CheckSignals
from libc.limits cimport INT_MAX
from libc.math cimport exp, expf, floor, log, log1p, logf
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from slm._core.kernels cimport active, allocate, doubles_of, floats_of, ids_from, ids_of, ints_of
from slm._core.search cimport END_WORD, START, Component, ContextReader, Legal, Scorer

import numpy as np

include "counts.pxi"
include "backoff.pxi"
include "trie.pxi"
include "cache.pxi"
include "document_cache.pxi"
include "exchange.pxi"
