"""The paper's tables from the experiment's results, and where gating does and does not win."""

import math
from collections.abc import Iterator
from statistics import fmean

from slm.experiments.cells import Result
from slm.experiments.li2014.data import DATA_SETS
from slm.experiments.li2014.plan import FIXED, GATED, PLAIN, TASKS, Row
from slm.experiments.report import Report, Section, Table

_DIFFERENCES = {
    "all": "The networks train as `slm classify` does by default, with AdamW, dropout and weight "
    "averaging, and their word vectors are tuned unless a row says otherwise. The paper has "
    "AdaGrad, with L2 chosen by cross-validation. Our cells have a bias. Text is parsed by a "
    "structured language model, not by the Stanford Parser. Except on SST, the bags of words are "
    "refitted with the held-out tenth, which the networks never train on.",
    "mr": "The paper has 300-dimensional GloVe, and fixed SENNA vectors for MV-RNN. It does not "
    "say how it split the data, or whether its gated networks tune their vectors, so both kinds "
    "are here. Every phrase also learns its sentence's label. The label-specific matrices are "
    "added to a shared one. MR has no development set, and the default settings were chosen partly "
    "on folds of it, so the networks' figures are slightly optimistic.",
    "sst": "The word vectors start from GloVe, where the paper learns them from scratch. It "
    "quotes its baselines, and ours are run. A network learns five classes, and for two it sums "
    "each side's probabilities. The bags of words train on the sentences or on all "
    "labelled phrases, whichever the development set prefers. SST's sentences, its test set's "
    "among them, come from MR, on which the default settings were partly chosen.",
    "imdb": "word2vec reads only the labelled training reviews, not the 50,000 unlabelled ones. "
    "The paper fixes the vectors. Every phrase also learns its review's label. The plain network "
    "is the paper's recursive+recurrent.",
    "coherence": "This is the accident reports alone, and the paper's figures cover the "
    "earthquake reports too. A hidden layer comes before the logistic regression. Training draws "
    "its own permutations, and the test has the published ones.",
}


def make_report(results: Result) -> Report:
    tasks = results["tasks"]
    sections = [
        Section(
            "Set-up",
            [
                "The tables give test accuracy. Held-out data chooses each network's epoch, and "
                "each bag of words' constant. The plain and the gated networks have the same "
                f"settings, and the same choice of rates. The first seed is {results['seed']}.",
                _DIFFERENCES["all"],
                "MV-RNN and RNTN are 50 wide, or as wide as the word vectors, since their cost "
                "grows with the cube of the width. A word's matrix is the identity plus one of low "
                "rank. They and the label-specific network have one seed and one rate.",
            ],
        ),
        *(_task_section(name, task) for name, task in tasks.items()),
        Section(
            "Does gating win?",
            [
                "A lead is within noise if it is under two standard errors of an accuracy on that "
                "many test examples (for coherence, documents).",
                Table(
                    ["task", "does", "beat", "lead", "verdict"],
                    [row for name, task in tasks.items() for row in _verdicts(name, task)],
                ),
            ],
        ),
    ]
    return Report("Li (2014)", sections, results)


def _accuracy(task: Result, row: str) -> float:
    return fmean(run["accuracy"] for run in task["rows"][row])


def _task_section(name: str, task: Result) -> Section:
    plan, settings = TASKS[name], task["settings"]
    data, folds = DATA_SETS[plan.data], task["folds"]
    epochs = max(runs[0].get("epochs", 0) for runs in task["rows"].values())
    makers = "" if name == "imdb" else f" GloVe is by {DATA_SETS['glove'].makers}."
    facts = (
        f"The data is {data.title}, by {data.makers}.{makers} Examples: {task['train']:,} to "
        f"train on, {task['held_out']:,} held out and {task['test']:,} to test"
        f"{f', over {folds} folds' if folds > 1 else ''}. The given word vectors have "
        f"{task['vector_width']} dimensions. The networks have "
        f"{max(settings['width'], task['vector_width'])}, and train for at most "
        f"{epochs} epochs."
    )
    table = Table(["model", "here", "runs", "the paper"], [_row(task, row) for row in plan.rows])
    return Section(plan.title, [facts, _DIFFERENCES[plan.data], table])


def _row(task: Result, row: Row) -> list[str]:
    paper = "" if row.paper is None else f"{row.paper:.3f}"
    if row.model is None:
        return [row.name, "quoted, not run", "", paper]
    each = [run["accuracy"] for run in task["rows"][row.name]]
    kind = "folds" if task["folds"] > 1 else "seeds"
    runs = f"{len(each)} {kind}: {min(each):.3f} to {max(each):.3f}" if len(each) > 1 else "1"
    return [row.name, f"{fmean(each):.3f}", runs, paper]


def _verdicts(name: str, task: Result) -> Iterator[list[str]]:
    rows = task["rows"]
    svms = sorted((row for row in rows if "SVM" in row), key=lambda row: -_accuracy(task, row))
    pairs = [(gated, rival) for rival in [PLAIN, *svms[:1]] for gated in GATED]
    pairs += [(gated + FIXED, PLAIN + FIXED) for gated in GATED if gated + FIXED in rows]
    for gated, rival in pairs:
        theirs = _accuracy(task, rival)
        lead = _accuracy(task, gated) - theirs
        noise = 2 * math.sqrt(theirs * (1 - theirs) / task["test"])
        verdict = "no" if lead <= 0 else "within noise" if lead < noise else "yes"
        yield [name, gated, rival, f"{lead:+.3f}", verdict]
