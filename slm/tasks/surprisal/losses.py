from slm.tasks.surprisal.diagnostics import read_prefix

__all__ = ["read_prefix"]
