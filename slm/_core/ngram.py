"""Gives the modules that become this extension its name."""

# ruff: noqa
from slm._native.backoff import *
from slm._native.counts import *
from slm._native.exchange import *
from slm._native.ngram_trie import *
from slm._native.pairs import *
from slm._native.repeats import *
