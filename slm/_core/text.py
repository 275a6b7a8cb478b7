"""Gives the modules that become this extension its name."""

# ruff: noqa
from slm._native.lexicon import *
from slm._native.arpa import *
from slm._native.alignment import *
