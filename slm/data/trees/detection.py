from slm.data.trees.formats import detect_format

__all__ = ["detect_format"]
