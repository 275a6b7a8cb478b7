"""Training runs that take a second."""

from slm.data.corpus import Corpus, read_blocks
from slm.io.settings import Override
from slm.tasks.perplexity import measure_perplexity
from slm.training.pipeline import train_model
from slm.training.progress import Progress
from slm.training.request import Request

SMALL = ("word_width=12", "label_width=8", "hidden=24", "batch=128", "epochs=3", "em.depth=3")


def trained(*settings, threads=1, progress=None, **flags):
    """A bare parser, unless the settings add to it."""
    overrides = list(map(Override.parse, (*SMALL, "cache=false", "speller=false", *settings)))
    return train_model(Request(overrides=overrides, **flags), threads, progress or Progress())


def ppl(model, paths):
    return measure_perplexity(model, read_blocks(Corpus(paths), model.normaliser), 1).ppl


class Recorder(Progress):
    def __init__(self):
        self.schedule, self.steps = {}, {}

    def planned(self, schedule):
        self.schedule |= schedule

    def step(self, name, number):
        self.steps[name] = number
