"""Neural networks: the steps of training, and trained networks arranged for scoring."""

from libc.limits cimport INT_MAX
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from slm._core.kernels cimport (
    BENN, IDENTITY, PANEL, RECURSIVE, WNN, Activation, AdamStep, Cell, Matrix, Poller, Products,
    ThreadPool, activation_named, active, allocate, block, count_work, cut, dense, doubles_of,
    floats_of, halves, ids_of, matrix_of, padded, product_alone, row_of, rows_from, strided_of,
    transposed,
)
from slm._core.search cimport (
    END_WORD, MAX_ROWS, NEW_WORD, PHRASE, RECENT_LEAF, START, WORD, Component, ContextReader, Item,
    Legal, Phrases, Scorer,
)

import numpy as np

from slm._core.ngram import grouped
from slm._core.search import shared_lengths

include "layers.pxi"
include "softmax.pxi"
include "encoder.pxi"
include "forest.pxi"
include "packed_layers.pxi"
include "network.pxi"
include "lstm.pxi"
