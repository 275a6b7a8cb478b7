"""Shows the `english` model on a garden path, and on a recogniser's list."""

from dataclasses import dataclass
from pathlib import Path

from slm.api.model import wrapped
from slm.data.corpus import split_sentence
from slm.lm.storage import load_trained
from slm.tasks.parse_page import PARSES, write_parse_page
from slm.tasks.rescoring.nbest import Hypothesis, NBest
from slm.tasks.rescoring.rescorer import Rescorer
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.weights import Weights

PAGE = "parses.html"
# The second has the first's garden path closed by a comma.
SENTENCES = (
    "While the man hunted the deer ran into the woods.",
    "While the man hunted, the deer ran into the woods.",
)
# The list and its first-pass scores are made up.
HYPOTHESES = (
    Hypothesis("THEY SAID THE WHETHER WOULD BE FINE", -4.0),
    Hypothesis("THEY SAID THE WEATHER WOOD BE FINE", -4.3),
    Hypothesis("THEY SAID THE WEATHER WOULD BE FINE", -4.6),
)


@dataclass(frozen=True)
class EnglishDemo:
    surprisals: list[list[tuple[str, float]]]  # by sentence: each token, with its bits
    parse: str  # of the last sentence
    hypotheses: list[tuple[str, float, float]]  # each with its first-pass and rescored totals


def run_english_demo(folder: Path, threads: int) -> EnglishDemo:
    """Leaves the sentences' parse page in the folder."""
    whole, parser = load_trained("english")
    model = wrapped(whole)
    sentences = [split_sentence(x, whole.normaliser, whole.tokeniser, True) for x in SENTENCES]
    write_parse_page(folder / PAGE, whole, parser, sentences, PARSES, threads)
    nbest = NBest("demo", list(HYPOTHESES), "")
    weights = Weights((nbest.default_lm_weight,), (0.0,))
    ((_, rescored),) = Rescorer([Scorer(whole, "english")]).rescore([nbest], weights)
    return EnglishDemo(
        [[(row["token"], row["surprisal"]) for row in model.surprisal(x)] for x in SENTENCES],
        str(model.parse(SENTENCES[-1])[0]),
        [(each.text, each.score, total) for each, total, _ in rescored.rows()],
    )
