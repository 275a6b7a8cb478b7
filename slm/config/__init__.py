"""Frozen settings, their presets, and the changes that a user makes to them."""
