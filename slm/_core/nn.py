"""Gives the modules that become this extension its name."""

# ruff: noqa
from slm._native.cells import *
from slm._native.forest import *
from slm._native.layers import *
from slm._native.lstm import *
from slm._native.network import *
from slm._native.outputs import *
from slm._native.recurrence import *
from slm._native.softmax import *
from slm._native.updates import *
