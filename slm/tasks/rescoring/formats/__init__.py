"""Decoders' formats. Each is one module that defines a `FORMAT`, and one entry here."""

from slm.tasks.rescoring.formats import (
    espnet,
    espnet1,
    json_lines,
    kaldi,
    kaldi_lattice,
    mlm_scoring,
    moses,
    nemo,
    slf,
    srilm,
    table,
)

# In the order in which detection tries them.
_MODULES = (
    espnet,
    kaldi,
    espnet1,
    mlm_scoring,
    json_lines,
    moses,
    slf,
    kaldi_lattice,
    srilm,
    nemo,
    table,
)
FORMATS = {module.FORMAT.name: module.FORMAT for module in _MODULES}
