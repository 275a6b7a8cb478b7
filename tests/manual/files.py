"""Every file that the manual's commands name, made from the demo's synthetic trees."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceTrainer

import slm
from slm.data.synthetic import generate_treebank
from tests.tiny_ngrams import FIXTURES

LEAF = re.compile(r"\(([^-\s()][^\s()]*) ([^\s()]+)\)")


def words_of(tree):
    return [word for _, word in LEAF.findall(tree) if word.isalpha()]


def lattice(words):
    """At each step, the right word or a wrong one."""
    arcs = [(at, word) for at, right in enumerate(words) for word in (right, "the")]
    return [
        "VERSION=1.0",
        f"N={len(words) + 1} L={len(arcs)}",
        *(f"I={node}" for node in range(len(words) + 1)),
        *(f"J={n} S={at} E={at + 1} W={word} a=-1 l=-1" for n, (at, word) in enumerate(arcs)),
    ]


def corpora(trees):
    parts = {"train": trees[:80], "dev": trees[80:100], "test": trees[100:120]}
    files = {}
    for name, part in parts.items():
        files[f"{name}.mrg"] = files[f"data/craft/{name}.mrg"] = part
        files[f"{name}.txt"] = [" ".join(words_of(tree)) for tree in part]
    files["my.txt"] = files["big.txt"] = [" ".join(words_of(tree)) for tree in trees[120:]]
    files["sample.txt"] = files["big.txt"][::2]
    return files | {"words.txt": ["w0 w1 w2 w3"], "names.txt": ["the contract"]}


def decoded(sentences):
    references = [f"u{number} {' '.join(words)}" for number, words in enumerate(sentences)]
    files = {"dev.ref": references, "test.ref": references, "whisper.text": references[::-1]}
    for name in ("dev", "test", "other"):
        for rank, start in ((1, 1), (2, 0)):
            ids = list(enumerate(sentences))
            folder = f"decode/{name}/{rank}best_recog"
            files[f"{folder}/text"] = [f"u{n} {' '.join(words[start:])}" for n, words in ids]
            files[f"{folder}/score"] = [f"u{n} {-rank}" for n, _ in ids]
    for number, words in enumerate(sentences):
        files[f"lattices/u{number}.slf"] = files[f"dev-lattices/u{number}.slf"] = lattice(words)
    return files


def reading_times(sentences):
    random = np.random.default_rng(0)
    for item, words in enumerate(sentences):
        for zone, word in enumerate(words, 1):
            yield f"{item},{zone},{word},{random.normal(300 + 5 * len(word), 9):.0f}"


def suite(pairs):
    def item(number, pair):
        conditions = [
            {"condition_name": name, "regions": [{"region_number": 1, "content": text}]}
            for name, text in zip(("good", "bad"), pair, strict=True)
        ]
        return {"item_number": number, "conditions": conditions}

    items = [item(*each) for each in enumerate(pairs, 1)]
    return {"meta": {"name": "order"}, "predictions": ["(1;%good%) < (1;%bad%)"], "items": items}


def stimuli(sentences):
    pairs = [(" ".join(words), " ".join(words[::-1])) for words in sentences]
    return {
        "sentences.txt": [good for good, _ in pairs],
        "stories.txt": [*(good for good, _ in pairs), "", pairs[0][0]],
        "sentences.csv": ["sentence,story", *(f"{good},1" for good, _ in pairs)],
        "items.csv": ["sentence,subject,verb,spillover", "The contract ends.,The contract,ends,."],
        "all_stories.tok": ["word\tzone\titem", "The\t1\t1", "contract\t2\t1", "ends.\t3\t1"],
        "times.csv": ["item,zone,word,rt", *reading_times(sentences)],
        "suites/order.json": [json.dumps(suite(pairs))],
        "pairs.csv": [
            "grammatical,ungrammatical,phenomenon",
            *(f"{a},{b},order" for a, b in pairs),
        ],
        "blimp/data/order.jsonl": [
            json.dumps({"sentence_good": good, "sentence_bad": bad, "UID": "order"})
            for good, bad in pairs
        ],
    }


def labelled(sentences):
    texts = [" ".join(words).capitalize() + "." for words in sentences]
    reviews = ["text,label", *(f"{text},{number % 2}" for number, text in enumerate(texts))]
    documents = [texts[start : start + 3] for start in range(0, len(texts) - 2, 3)]
    reports = [json.dumps({"sentences": document}) for document in documents]
    random, words = np.random.default_rng(0), sorted({word for each in sentences for word in each})
    return {
        "reviews.csv": reviews,
        "test.csv": reviews,
        "reports.jsonl": reports,
        "test.jsonl": reports,
        "drafts.txt": map(" ".join, documents),
        "glove.txt": [" ".join([word, *map(str, random.random(4).round(3))]) for word in words],
    }


def write_files(folder: Path):
    trees = generate_treebank(200, 0)
    sentences = list(map(words_of, trees[80:92]))
    files = corpora(trees) | decoded(sentences[:4]) | stimuli(sentences[:3]) | labelled(sentences)
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    model = slm.train(folder / "train.mrg", folder / "my.slm", preset="fast", epochs=1, threads=1)
    trigram = slm.train_ngram(files["train.txt"], like=model)
    for name in ("my.arpa", "big.arpa.gz"):
        trigram.save(folder / name)
    SentencePieceTrainer.train(
        input=folder / "my.txt", model_prefix=folder / "pieces", vocab_size=70, minloglevel=2
    )
    shutil.copy(FIXTURES / "synthetic.probing.bin", folder / "5gram.bin")
