"""Training runs that take a second."""

from slm.io.settings import Override
from slm.train.pipeline import train_model
from slm.train.progress import Progress
from slm.train.request import Request

SMALL = ("word_width=12", "label_width=8", "hidden=24", "batch=128", "epochs=3", "em.depth=3")


def trained(*settings, threads=1, progress=None, **flags):
    """A bare parser, unless the settings add to it."""
    overrides = list(map(Override.parse, (*SMALL, "repeats=false", *settings)))
    return train_model(Request(overrides=overrides, **flags), threads, progress or Progress())
