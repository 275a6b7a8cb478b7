from slm.data.text.mismatch import checked_prose

__all__ = ["checked_prose"]
