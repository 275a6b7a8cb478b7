"""Gives the modules that become this extension its name."""

# ruff: noqa
from slm._native.arena import *
from slm._native.beam import *
from slm._native.component import *
from slm._native.derivations import *
from slm._native.forks import *
from slm._native.search import *
