"""Makes one n-gram model of another, or of a mixture: merged, pruned or quantised."""

from slm.io.errors import SettingError, warn
from slm.lm.base import LanguageModel
from slm.lm.mixture import MixtureModel
from slm.lm.ngram.arpa import ArpaModel
from slm.lm.ngram.kenlm_binary import KenlmModel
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
    """One model's speller stays, and without `bits` so does its layout."""
    check_bits(bits)
    if not (parts := weighted_ngrams(model)):
        if any(model.find(KenlmModel)):
            raise SettingError("a KenLM binary cannot list its n-grams", "Give its ARPA file")
        raise SettingError(
            "only n-gram models can be merged, pruned or written as ARPA",
            "Give ARPA files, or models that `slm ngram` wrote",
        )
    models, weights = zip(*parts, strict=True)
    table, is_one = models[0].table, len(models) == 1
    bits = bits or (table.bits if is_one and table.bits != EXACT_BITS else None)
    if not is_one and model.has_speller:
        warn("A merged model has no speller.")
    if is_one and (most is None or most > sum(table.layout.ngrams)):
        if table.bits != (bits or EXACT_BITS):
            table = table_of(models[0].vocabulary.words, levels_of(table), bits)
    else:
        words, levels, links = merged(models, weights)
        if most is not None and most < sum(len(level.words) for level in levels) - 1:
            levels = pruned(levels, links, most)
        if most is not None and most < len(words) + 2:
            warn(f"Every word is kept, so the model has {len(words) + 2:,} n-grams.")
        table = table_of(words, levels, bits)
    if is_one and isinstance(model, ArpaModel):  # which may have no `<unk>`
        return ArpaModel(model.normaliser, model.tokeniser, table, {}, None, model.has_unknown)
    ngram = NgramModel(
        model.normaliser, model.tokeniser, table, models[0].training if is_one else {}
    )
    if isinstance(model, SpellerModel):
        return SpellerModel(ngram, model.characters, model.new_share)
    return ngram
