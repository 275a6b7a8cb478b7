"""Trains a model once, and remembers its seconds of the processor, summed over the threads."""

import time
from dataclasses import replace
from pathlib import Path

from slm.experiments.cells import kept_result
from slm.lm.base import LanguageModel
from slm.lm.storage import load_model
from slm.training.pipeline import train_model
from slm.training.progress import Progress
from slm.training.request import Request


def kept_training(request: Request, path: Path, threads: int) -> tuple[LanguageModel, float]:
    def train() -> dict[str, float]:
        start = time.process_time()
        train_model(replace(request, output=str(path)), threads, Progress())
        return {"seconds": time.process_time() - start}

    seconds = kept_result(path.with_suffix(".json"), train)["seconds"]
    return load_model(path), seconds
