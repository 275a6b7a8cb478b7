"""The rows of the paper's tables: what is run for each, and the paper's figure."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from slm.experiments.li2014.compositions import LabelSpecific, MatrixVector, Tensor
from slm.nn.encoder import Cell
from slm.tasks.classify.model import CompiledComposition, Composition

Changes = Mapping[str, Any]  # to a classifier's default settings
_UNCHANGED: Changes = {}


class Bag(NamedTuple):
    is_svm: bool  # or else naive Bayes
    bigrams: bool  # as well as single words
    constants: Sequence[float] = (0.03, 0.1, 0.3, 1, 3, 10, 30)  # C, or the count that Bayes adds


class Network(NamedTuple):
    encoder: Cell = "recursive"
    changes: Changes = _UNCHANGED
    has_vectors: bool = True  # to start from
    rival: str | None = None  # of COMPOSITIONS, in place of the encoder


class Row(NamedTuple):
    name: str
    model: Bag | Network | None  # None is quoted, not run
    paper: float | None


class Task(NamedTuple):
    title: str
    data: str
    rows: Sequence[Row]
    changes: Changes = _UNCHANGED
    # Held-out accuracy chooses among these multiples of the rate, for each compiled network.
    rate_factors: Sequence[float] = (1, 1 / 3)
    has_seeds: bool = False  # those networks are run with several


COMPOSITIONS: Mapping[str | None, type[Composition]] = {
    None: CompiledComposition,
    "mv-rnn": MatrixVector,
    "rntn": Tensor,
    "label-specific": LabelSpecific,
}
WORD2VEC: Changes = {"vector_size": 100, "window": 20, "epochs": 8, "sample": 1e-4, "alpha": 0.05}

PLAIN = "recursive"
GATED = ("WNN", "BENN")
FIXED = ", fixed vectors"

_NARROW = {"width": 50}  # their cost grows with its cube
_FIXED = {"vector_rate": 0, "epochs": 8}  # they overfit later
_CELLS = {PLAIN: Network(), "WNN": Network("wnn"), "BENN": Network("benn")}
_RIVALS = {
    "MV-RNN": Network(changes=_NARROW, rival="mv-rnn"),
    "RNTN": Network(changes=_NARROW, rival="rntn"),
}
_BAGS = {
    f"{grams} {learner}": Bag(learner == "SVM", grams == "bigram")
    for learner in ("SVM", "naive Bayes")
    for grams in ("unigram", "bigram")
}
_MR_ONLY = {
    "label-specific": Network(rival="label-specific"),
    f"{PLAIN}, vectors from scratch": Network(has_vectors=False),
    **{name + FIXED: cell._replace(changes=_FIXED) for name, cell in _CELLS.items()},
}


def _rows(models: Mapping[str, Bag | Network], paper: Mapping[str, float]) -> list[Row]:
    return [Row(name, models.get(name), paper.get(name)) for name in {**models, **paper}]


def _sst(title: str, figures: Sequence[float]) -> Task:
    names = ("unigram SVM", "bigram naive Bayes", PLAIN, *_RIVALS, "paragraph vector", *GATED)
    rows = _rows(_CELLS | _RIVALS | _BAGS, dict(zip(names, figures, strict=True)))
    return Task(title, "sst", rows, has_seeds=True)


TASKS = {
    "mr": Task(
        "Table 2: MR, with labels on sentences only",
        "mr",
        _rows(
            _CELLS | _RIVALS | _MR_ONLY | _BAGS,
            {
                PLAIN + FIXED: 0.730,
                f"{PLAIN}, vectors from scratch": 0.658,
                "MV-RNN": 0.704,
                "RNTN": 0.760,
                "label-specific": 0.768,
                "WNN": 0.778,
                "BENN": 0.772,
                "unigram SVM": 0.743,
            },
        ),
        {"epochs": 4},
    ),
    "sst5": _sst(
        "Table 3: SST, five classes", (0.407, 0.419, 0.432, 0.444, 0.457, 0.487, 0.482, 0.475)
    ),
    "sst2": _sst(
        "Table 3: SST, two classes", (0.794, 0.831, 0.824, 0.829, 0.854, 0.878, 0.865, 0.870)
    ),
    "imdb": Task(
        "Table 4: IMDB",
        "imdb",
        _rows(
            _CELLS | _BAGS,
            {
                "unigram SVM": 0.869,
                "bigram SVM": 0.892,
                PLAIN: 0.870,
                "WNN": 0.902,
                "BENN": 0.910,
                "paragraph vector": 0.9258,
            },
        ),
        {"epochs": 3, "rate": 0.001, "inherited_weight": 10, "input_dropout": 0.15},
        rate_factors=(1,),
    ),
    "coherence": Task(
        "Table 5: coherence",
        "coherence",
        _rows(_CELLS, {PLAIN: 0.920, "WNN": 0.930, "BENN": 0.936, "entity grid": 0.888}),
        has_seeds=True,
    ),
}
