"""What `slm ppl` prints, for people and as JSON."""

from typing import Any

from slm._core.kernels import instruction_set
from slm.cli.output import print_fields
from slm.lm.base import LanguageModel
from slm.lm.mixture import MixtureModel
from slm.tasks.mixing import Comparison, Member
from slm.tasks.perplexity import Perplexity

_TOTALS = (
    "sentences",
    "skipped",
    "words",
    "oovs",
    "tokens",
    "logprob10",
    "ppl",
    "ppl_no_oov",
    "seconds",
)


def json_fields(model: LanguageModel, result: Comparison, raw: bool) -> dict[str, Any]:
    fields = _usual_fields(model, result.mixture, raw)
    if isinstance(model, MixtureModel):
        fields["members"] = [
            {
                "model": name,
                "weight": weight,
                **_usual_fields(member, figures.alone, raw),
                **({"ppl_union": figures.ppl_union} if model.vocabularies_differ else {}),
                "difference": figures.difference,
                "interval": figures.interval,
            }
            for name, weight, member, figures in zip(
                model.names, model.weights, model.members, result.members, strict=True
            )
        ]
    return fields


def _usual_fields(model: LanguageModel, total: Perplexity, raw: bool) -> dict[str, Any]:
    return {
        **{name: getattr(total, name) for name in _TOTALS},
        "weights": model.weights if isinstance(model, MixtureModel) else [1.0],
        "signature": _signature(model, raw),
        "isa": instruction_set(),
    }


def _signature(model: LanguageModel, raw: bool) -> str:
    return f"{model.signature}|raw:{'yes' if raw else 'no'}"


def print_report(model: LanguageModel, result: Comparison, raw: bool) -> None:
    total = result.mixture
    if isinstance(model, MixtureModel):
        _print_members(model, total, result.members)
    skipped = f" ({total.skipped:,} more had no words)" if total.skipped else ""
    speed = f"{total.tokens / total.seconds:,.0f} tokens/s, {instruction_set()}"
    print_fields(
        {
            "perplexity": f"{_figure(total.ppl)} (over all tokens, unknown words as <unk>)",
            "without unknown words": _figure(total.ppl_no_oov),
            "sentences": f"{total.sentences:,}{skipped}",
            "words": f"{total.words:,}",
            "unknown words": f"{total.oovs:,} ({total.oovs / total.words:.1%}; OOVs and any <unk>)",
            "tokens": f"{total.tokens:,} (words and sentence ends)",
            "log10 probability": f"{total.logprob10:.2f}",
            "scoring time": f"{total.seconds:.2f} s ({speed})",
            "signature": _signature(model, raw),
        }
    )


def _print_members(model: MixtureModel, total: Perplexity, members: list[Member]) -> None:
    columns = {
        "model": [*model.names, "mixture"],
        "weight": [*(f"{weight:.3f}" for weight in model.weights), ""],
        "unknown": [f"{each.oovs:,}" for each in (*(member.alone for member in members), total)],
        "perplexity": [_figure(each.ppl) for each in (*(m.alone for m in members), total)],
    }
    if model.vocabularies_differ:
        columns["over the union"] = [*(_figure(m.ppl_union) for m in members), _figure(total.ppl)]
    columns["above the mixture"] = [*(_figure(member.difference) for member in members), ""]
    columns["95% interval"] = [*(" to ".join(map(_figure, m.interval)) for m in members), ""]
    widths = [max(map(len, [heading, *cells])) for heading, cells in columns.items()]
    for name, *figures in [tuple(columns), *zip(*columns.values(), strict=True)]:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip())
    print()


def _figure(value: float) -> str:
    """A model with no `<unk>` can have a perplexity of a hundred digits."""
    return f"{value:.2f}" if abs(value) < 1e9 else f"{value:.3g}"
