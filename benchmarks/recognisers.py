"""The decoder adapters on wav2vec2's output, and rescoring on Whisper's.

python -m benchmarks.recognisers LIBRIVOX SENTENCES FOLDER MODEL...

LIBRIVOX is that folder of PocketSphinx's test data, with five real recordings. espeak-ng reads some
of SENTENCES, which makes synthetic speech. FOLDER keeps the recognisers' output. Nothing is tuned.
"""

import json
import logging
import re
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from pathlib import Path

import click
import jiwer
import numpy as np
import torch
import transformers
from flashlight.lib.text import decoder as flashlight
from pyctcdecode import Alphabet, BeamSearchDecoderCTC
from scipy.io import wavfile
from scipy.signal import resample_poly

import slm
from benchmarks.commands import output_of, report
from slm.io import read_lines

WAV2VEC2, WHISPER, RATE = "facebook/wav2vec2-base-960h", "openai/whisper-tiny", 16_000
Decode = Callable[[np.ndarray], str]


def recordings(librivox: Path) -> Iterator[tuple[Path, str]]:
    for words, name in re.findall(
        r"<s> (.*) </s> \((.*)\)", (librivox / "transcription").read_text()
    ):
        yield librivox / f"{name}.wav", words


def synthesised(sentences: str, count: int, folder: Path) -> Iterator[tuple[Path, str]]:
    short = (line.lower() for line in read_lines(sentences) if 6 <= len(line.split()) <= 14)
    for number, words in enumerate(islice(short, count)):
        output_of("espeak-ng", "-v", "en-us", "-s", 150, "-w", folder / f"s{number}.wav", words)
        yield folder / f"s{number}.wav", words


def audio_of(path: Path) -> np.ndarray:
    rate, samples = wavfile.read(path)
    return resample_poly(samples / 32768, RATE, rate).astype(np.float32)


def emissions_of(paths: list[Path], kept: Path) -> list[np.ndarray]:
    if not kept.exists():
        features = transformers.AutoFeatureExtractor.from_pretrained(WAV2VEC2)
        model = transformers.AutoModelForCTC.from_pretrained(WAV2VEC2)
        inputs = (features(audio_of(x), sampling_rate=RATE, return_tensors="pt") for x in paths)
        np.savez(kept, *(model(**each).logits[0].log_softmax(1).numpy() for each in inputs))
    return list(np.load(kept).values())


def whisper_lists(paths: list[Path], kept: Path) -> Path:
    """By the very code of the guide."""
    if not kept.exists():
        guide = (Path(__file__).parents[1] / "docs/rescoring.md").read_text()
        exec(re.search(r"```python\n(.*?)```", guide, re.S)[1], names := {})
        rows = [{"id": each.stem, "hyps": names["nbest"](audio_of(each))} for each in paths]
        kept.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return kept


def with_pyctcdecode(model: slm.Model, tokens: list[str]) -> Decode:
    return BeamSearchDecoderCTC(Alphabet.build_alphabet(tokens), slm.PyctcdecodeModel(model)).decode


def with_flashlight(model: slm.Model, tokens: list[str], words: list[str]) -> Decode:
    lm, space = slm.flashlight_lm(model, words), tokens.index("|")
    trie, start = flashlight.Trie(len(tokens), space), lm.start(False)
    for number, word in enumerate(words):
        trie.insert([*map(tokens.index, word), space], number, lm.score(start, number)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    ctc = flashlight.CriterionType.CTC
    options = flashlight.LexiconDecoderOptions(50, 10, 25, 1.15, 1.5, -np.inf, 0, False, ctc)
    decoder = flashlight.LexiconDecoder(options, trie, lm, space, 0, -1, [], False)

    def decode(emissions: np.ndarray, _: object = (lm, trie)) -> str:
        best = decoder.decode(emissions.ctypes.data, *emissions.shape)[0]
        return " ".join(words[each] for each in best.words if each >= 0)

    return decode


@click.command(help=__doc__)
@click.argument("librivox", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sentences")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("models", nargs=-1, required=True)
@click.option("--synthetic", default=40, show_default=True, help="How many sentences are read.")
def main(librivox: Path, sentences: str, folder: Path, models: tuple[str], synthetic: int) -> None:
    logging.disable(logging.WARNING)
    torch.set_grad_enabled(False)
    folder.mkdir(parents=True, exist_ok=True)
    numbers = transformers.AutoTokenizer.from_pretrained(WAV2VEC2).get_vocab()
    tokens = sorted(numbers, key=numbers.get)

    def greedy(emissions: np.ndarray) -> str:
        return "".join(tokens[x] for x, _ in groupby(emissions.argmax(1)) if x).replace("|", " ")

    decoders = {"wav2vec2, greedy": greedy}
    for name, model in zip(models, map(slm.load, models), strict=True):
        words = [
            x.upper() for x in model.vocabulary if re.fullmatch(r"[a-z][a-z']*", x, re.I | re.A)
        ]
        decoders[f"pyctcdecode, {name}"] = with_pyctcdecode(model, tokens)
        decoders[f"flashlight, {name}"] = with_flashlight(model, tokens, words)
    sets = {"real": recordings(librivox), "synthetic": synthesised(sentences, synthetic, folder)}
    for kind, speech in sets.items():
        paths, said = map(list, zip(*speech, strict=True))
        print(f"\n| {kind} speech, {len(' '.join(said).split())} words | WER |\n|---|---|")
        emissions = emissions_of(paths, folder / f"{kind}.npz")
        for name, decode in decoders.items():
            print(
                f"| {name} | {100 * jiwer.wer(said, [decode(x).lower() for x in emissions]):.1f} |"
            )
        (ref := folder / "ref").write_text(
            "".join(f"{x.stem} {y}\n" for x, y in zip(paths, said, strict=True))
        )
        lists = whisper_lists(paths, folder / f"{kind}.jsonl")
        for name in models:
            found = report("rescore", name, lists, "--ref", ref, "--normalise-english")
            print(f"| Whisper, rescored by {name} | {found['wer']:.1f} |")
        for name in ("first_pass", "oracle"):
            print(
                f"| Whisper's {name.replace('_', ' ')} | {found[f'wer_{name}']:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
