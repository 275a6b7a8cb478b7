"""Gives the modules that become this extension its name."""

# ruff: noqa
from slm._native.kernels import *
from slm._native.team import *
from slm._native.interrupts import *

ThreadPool = Team
