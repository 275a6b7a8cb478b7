"""Neural networks: the steps of training, and trained networks arranged for scoring."""

from libc.limits cimport INT_MAX
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport count as occurrences
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from slm._core.kernels cimport (
    BENN, IDENTITY, PANEL, RECURSIVE, WNN, Activation, AdamStep, Cell, Matrix, Poller, Products,
    ThreadPool, activation_named, active, allocate, block, count_work, cut, dense, doubles_of,
    floats_of, halves, ids_of, ints_of, matrix_of, padded, product_alone, row_of, rows_from,
    strided_of, transposed,
)
from slm._core.search cimport (
    END_WORD, MAX_ROWS, NEW_WORD, NOTHING, PHRASE, RECENT_LEAF, START, WORD, Component,
    ContextReader, Item, Legal, Nodes, Phrases, Scorer, Words, extended, known_outcome,
)

import numpy as np

from slm._core.ngram import grouped
from slm._core.search import shared_lengths

include "layers.pxi"
include "input_layer.pxi"
include "softmax.pxi"
include "encoder.pxi"
include "forest.pxi"
include "packed_layers.pxi"
include "lstm.pxi"
include "prefixes.pxi"
include "network.pxi"
