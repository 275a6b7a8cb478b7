"""`slm classify`, and its commands that use a trained model."""

import sys
from pathlib import Path
from typing import Any

import click

from slm.cli import classify_train
from slm.cli.classify_options import Inputs, binary_option, input_options
from slm.cli.options import Common, model_argument
from slm.cli.output import print_fields, print_json
from slm.io import atomic_output, check_writable
from slm.io.errors import InputError
from slm.io.tsv import write_tsv
from slm.tasks.classify.examples import Examples
from slm.tasks.classify.model import Classifier
from slm.tasks.classify.picture import as_html, as_svg
from slm.tasks.classify.scoring import label_accuracy, order_accuracy
from slm.tasks.classify.settings import COHERENCE

_PICTURES = {".svg": as_svg, ".html": as_html, ".htm": as_html}


@click.group("classify", epilog="Example: slm classify train reviews.csv -o reviews.slm")
def command() -> None:
    """Train and use text classifiers and coherence models."""


command.add_command(classify_train.command)


@command.command("eval", epilog="Example: slm classify eval reviews.slm test.csv")
@model_argument
@binary_option
@input_options
def evaluate(model_path: str, as_binary: bool, inputs: Inputs, common: Common) -> None:
    """Measure accuracy: on whole examples, or on documents against their permutations."""
    model, examples = inputs.read_for(model_path, needs_labels=True, as_binary=as_binary)
    if model.task == COHERENCE:
        figures = order_accuracy(model, examples, common.seed_or_default, inputs.name)
    else:
        figures = label_accuracy(model, examples, inputs.name)
    if common.as_json:
        print_json(figures)
        return
    by_class = figures.pop("by_class", {})
    shown = {name: value for name, value in figures.items() if value}
    shown["accuracy"] = f"{figures['accuracy']:.4f}"
    for label, each in by_class.items():
        shown[f"label {label}"] = f"{each['accuracy']:.4f} of {each['examples']}"
    print_fields(shown)


@command.command(epilog='Example: echo "A fine film." | slm classify predict reviews.slm -')
@model_argument
@binary_option
@input_options
def predict(model_path: str, as_binary: bool, inputs: Inputs, common: Common) -> None:
    """Print a row for each example: its label and probabilities, or its coherence."""
    model, examples = inputs.read_for(model_path, needs_labels=False, as_binary=as_binary)
    if model.task == COHERENCE:
        rows = _order_rows(model, examples, common.seed_or_default)
    else:
        classes, probabilities = model.classes, model.probabilities(examples)
        rows = [
            {"label": classes[best], "probabilities": dict(zip(classes, each, strict=True))}
            for best, each in zip(probabilities.argmax(axis=1), probabilities.tolist(), strict=True)
        ]
    if common.as_json:
        print_json({"predictions": rows})
        return
    for row in rows:
        row |= {f"p_{label}": share for label, share in row.pop("probabilities", {}).items()}
    numbered = ([number, *row.values()] for number, row in enumerate(rows, 1))
    write_tsv([["example", *rows[0]], *numbered], sys.stdout)


def _order_rows(model: Classifier, examples: Examples, seed: int) -> list[dict[str, Any]]:
    return [
        {
            "sentences": size,
            "score": float(scores[0]),
            "beats": float((scores[0] > scores[1:]).mean()) if len(scores) > 1 else None,
        }
        for size, scores in zip(
            examples.sizes.tolist(), model.order_scores(examples, seed), strict=True
        )
    ]


@command.command(
    epilog='Example: echo "A fine film." | slm classify show reviews.slm - -o gates.svg'
)
@model_argument
@click.option("-o", "--output", required=True, metavar="OUT", help="Ends in .svg or .html.")
@click.option(
    "-n",
    "limit",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    metavar="N",
    help="Draw the first N examples.",
)
@input_options
def show(model_path: str, output: str, limit: int, inputs: Inputs, common: Common) -> None:
    """Draw each node's gate on its tree."""
    if (draw := _PICTURES.get(Path(output).suffix.lower())) is None:
        raise click.UsageError("Give -o a name that ends in .svg or .html.")
    check_writable(output)
    model, examples = inputs.read_for(model_path, needs_labels=False, limit=limit)
    if model.settings.encoder == "recursive":
        raise InputError(
            "the recursive encoder has no gates", "Train with --encoder wnn or benn", model_path
        )
    with atomic_output(output) as stream:
        stream.write(draw(model, examples).encode())
    (print_json if common.as_json else print_fields)({"picture": output, "examples": len(examples)})
