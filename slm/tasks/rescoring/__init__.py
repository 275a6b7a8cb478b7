"""Rescores a decoder's n-best lists or lattices. Start at `run`, which calls all the rest."""
