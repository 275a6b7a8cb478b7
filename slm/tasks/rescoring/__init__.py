"""Rescoring a decoder's n-best lists and lattices, and tuning the weights."""
