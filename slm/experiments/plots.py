"""Plots are part of `report`."""

from slm.experiments.report import Line, Plot, check_plotting

__all__ = ["Line", "Plot", "check_plotting"]
