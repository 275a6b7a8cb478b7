"""Stores a model's arrays in about a quarter of the bytes. They are widened again on loading."""

import numpy as np

from slm.lm.container import Arrays

_SCALES = ".scales"
_LARGEST = 127


def quantised(arrays: Arrays) -> Arrays:
    """A matrix gets 8 bits a value and a scale for each row, and ids get as few bytes as fit."""
    narrow = dict(arrays)
    for name, array in arrays.items():
        if array.dtype == np.float32 and array.ndim == 2:
            narrow[name + _SCALES] = scales = np.abs(array).max(axis=1) / np.float32(_LARGEST)
            narrow[name] = np.rint(array / np.where(scales, scales, 1)[:, None]).astype(np.int8)
        elif array.dtype == np.int32 and np.abs(array).max(initial=0) < 1 << 15:
            narrow[name] = array.astype(np.int16)
    return narrow


def dequantised(arrays: Arrays) -> Arrays:
    wide = {name: array for name, array in arrays.items() if not name.endswith(_SCALES)}
    for name, array in wide.items():
        if array.dtype == np.int8:
            scales = arrays[name + _SCALES]
            if array.ndim != 2 or scales.shape != array.shape[:1]:
                raise ValueError(f"{name} does not fit its scales")
            with np.errstate(all="ignore"):  # each model refuses weights that are not finite
                wide[name] = array * scales[:, None]
        elif array.dtype == np.int16:
            wide[name] = array.astype(np.int32)
    return wide
