"""Decoders' files: a module for each format, which `detection` chooses among."""
