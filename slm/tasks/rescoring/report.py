"""Word errors before rescoring, after it, and at best."""

from dataclasses import dataclass, field

from slm.tasks.rescoring.lattice import Lattice, Utterance
from slm.tasks.rescoring.lattice_search import first_choice
from slm.tasks.rescoring.lists import Hypothesis
from slm.tasks.wer.errors import Reference, WordErrors, change_interval
from slm.tasks.wer.word_graph import WordGraph


def errors_of(hypothesis: Hypothesis, reference: Reference) -> WordErrors:
    return reference.errors(WordGraph.of(hypothesis.text))


@dataclass
class Report:
    """Each list has an entry for each utterance."""

    first_pass: list[WordErrors] = field(default_factory=list)
    rescored: list[WordErrors] = field(default_factory=list)
    oracle: list[WordErrors] = field(default_factory=list)

    def add(self, utterance: Utterance, winner: Hypothesis, reference: Reference) -> None:
        if isinstance(utterance, Lattice):
            first, oracle = first_choice(utterance), reference.fewest_errors(utterance.graph)
        else:
            each = (errors_of(hypothesis, reference) for hypothesis in utterance.hypotheses)
            first, oracle = utterance.first_choice, min(each, key=lambda found: found.errors)
        self.first_pass.append(errors_of(first, reference))
        self.rescored.append(errors_of(winner, reference))
        self.oracle.append(oracle)

    def rates(self) -> dict[str, float]:
        return {
            "wer": WordErrors.total(self.rescored).wer,
            "wer_first_pass": WordErrors.total(self.first_pass).wer,
            "wer_oracle": WordErrors.total(self.oracle).wer,
        }

    def interval(self, seed: int) -> tuple[float, float]:
        return change_interval(self.first_pass, self.rescored, seed)
