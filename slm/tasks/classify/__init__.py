"""Classifiers and coherence models on tree encoders."""
