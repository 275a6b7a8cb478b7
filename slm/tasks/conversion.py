"""Makes one n-gram model of another, or of a mixture: merged, pruned or quantised."""

from slm.io.errors import SettingError, warn
from slm.lm.base import LanguageModel
from slm.lm.mixture import MixtureModel
from slm.lm.ngram.levels import levels_of, table_of
from slm.lm.ngram.merging import merged
from slm.lm.ngram.model import NgramModel
from slm.lm.ngram.packing import check_bits
from slm.lm.ngram.pruning import pruned
from slm.lm.ngram.table import EXACT_BITS
from slm.lm.speller import SpellerModel


def weighted_ngrams(model: LanguageModel, weight: float = 1.0) -> list[tuple[NgramModel, float]]:
    """The n-grams that it is made of. None, if it has a member of another kind."""
    model = model.without_speller()
    if not isinstance(model, MixtureModel):
        return [(model, weight)] if isinstance(model, NgramModel) else []
    parts = list(map(weighted_ngrams, model.members, (weight * each for each in model.weights)))
    return [each for part in parts for each in part] if all(parts) else []


def as_ngram(
    model: LanguageModel, most: int | None = None, bits: int | None = None
) -> LanguageModel:
    """One model's speller stays. Without `bits` it has the fast layout, even if it was small."""
    check_bits(bits)
    if not (parts := weighted_ngrams(model)):
        raise SettingError(
            "only n-gram models can be merged, pruned or written as ARPA",
            "Give models that `slm ngram` wrote, or ARPA files, for a KenLM binary too",
        )
    models, weights = zip(*parts, strict=True)
    table, is_one = models[0].table, len(models) == 1
    if is_one and (most is None or most > sum(table.layout.ngrams)):
        if table.bits != (bits or EXACT_BITS):
            table = table_of(models[0].vocabulary.words, levels_of(table), bits)
    else:
        words, levels, links = merged(models, weights)
        if most is not None and most < sum(len(level.words) for level in levels) - 1:
            levels = pruned(levels, links, most)
        if most is not None and most < len(levels[0].words) - 1:
            warn(f"Every word is kept, so the model has {len(levels[0].words) - 1:,} n-grams.")
        table = table_of(words, levels, bits)
    ngram = NgramModel(
        model.normaliser, model.tokeniser, table, models[0].training if is_one else {}
    )
    if isinstance(model, SpellerModel):
        return SpellerModel(ngram, model.characters, model.new_share)
    return ngram
