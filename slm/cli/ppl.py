"""`slm ppl`."""

import click

from slm._native.kernels import instruction_set
from slm.cli import options
from slm.cli.options import Common
from slm.cli.output import print_fields, print_json
from slm.cli.progress import Ticker
from slm.corpus import Source, read_blocks
from slm.errors import InputError
from slm.evaluation.perplexity import measure_perplexity
from slm.models.storage import load_model

_JSON_FIELDS = (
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


@click.command("ppl", epilog="Example: slm ppl my.slm test.txt")
@options.model_argument
@options.source_options()
@options.search_options
@options.raw_option(default=False)
@options.common_options
def command(
    model_path: str,
    source: Source,
    depth: int | None,
    threshold: float | None,
    raw: bool,
    common: Common,
) -> None:
    """Measure perplexity on text, or on the words of trees."""
    model = load_model(model_path).with_search(depth, threshold)
    text = read_blocks(source, model.normaliser, model.tokeniser, raw)
    ticker = Ticker(common.quiet)
    total = measure_perplexity(
        model,
        text,
        common.threads,
        lambda so_far: ticker.tick(f"{so_far.words:,} words: perplexity {so_far.ppl:.2f}"),
    )
    if not total.sentences:
        raise InputError("there are no words to score", "Give text or trees", source.name)
    signature = f"{model.signature}|raw:{'yes' if raw else 'no'}"
    if common.as_json:
        fields = {name: getattr(total, name) for name in _JSON_FIELDS}
        print_json({**fields, "weights": [1.0], "signature": signature, "isa": instruction_set()})
        return
    skipped = f" ({total.skipped:,} more had no words)" if total.skipped else ""
    speed = f"{total.tokens / total.seconds:,.0f} tokens/s, {instruction_set()}"
    print_fields(
        {
            "perplexity": f"{total.ppl:.2f} (over all tokens, unknown words as <unk>)",
            "without unknown words": f"{total.ppl_no_oov:.2f}",
            "sentences": f"{total.sentences:,}{skipped}",
            "words": f"{total.words:,}",
            "unknown words": f"{total.oovs:,} ({total.oovs / total.words:.1%})",
            "tokens": f"{total.tokens:,} (words and sentence ends)",
            "log10 probability": f"{total.logprob10:.2f}",
            "scoring time": f"{total.seconds:.2f} s ({speed})",
            "signature": signature,
        }
    )
