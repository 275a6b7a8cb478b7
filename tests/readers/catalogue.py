"""Every reader, with a small synthetic sample. A reader takes the folder that holds the files."""

import json
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from slm.data.corpus import Corpus, read_blocks, read_forests
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import Vocabulary
from slm.data.trees.heads import HeadRules
from slm.io import read_lines
from slm.io.settings import read_overrides
from slm.lm.ngram.arpa_reader import read_arpa
from slm.tasks.classify.reading import ExampleReader
from slm.tasks.classify.vectors import read_vectors
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.hotwords import read_hotwords
from slm.tasks.rescoring.inputs import Dataset
from slm.tasks.rescoring.nbest import NBest
from slm.tasks.rescoring.recordings import Recordings
from slm.tasks.rescoring.weights import load_weights
from slm.tasks.surprisal.pairs import read_pairs
from slm.tasks.surprisal.stimuli import Layout, read_stimuli
from slm.tasks.wer.references import References
from slm.tasks.wer.transcripts import read_transcripts
from tests.tasks.rescoring.samples import ROWS, SAMPLES

RULES = HeadRules.english()
TOKENISER = Tokeniser.english()


class Reader(NamedTuple):
    read: Callable
    files: dict
    # What its text is like, and so which further forms apply to it.
    traits: tuple = ()


def text(folder):
    blocks = read_blocks(Corpus((str(folder),)), Normaliser(), TOKENISER, raw=True)
    return [sentence for block in blocks for sentence in block.sentences() if sentence]


def trees(folder):
    return list(read_forests(Corpus((str(folder),)), Normaliser(), RULES))


def arpa(folder):
    with closing(read_lines(folder / "f")) as lines:
        table, _ = read_arpa(lines, "f")
    return table.trie.words(), [[x.tolist() for x in table.section(n, 0)] for n in (1, 2)]


def decoded(folder):
    return [
        (each.id, [hypothesis[:3] for hypothesis in each.hypotheses])
        if isinstance(each, NBest)
        else (each.id, each.graph, each.scores.tolist(), each.old_lm.tolist())
        for each in Dataset([str(folder)], ReadOptions(beam_size=2)).utterances
    ]


def references(folder):
    transcripts = read_transcripts(str(folder))
    pool = References(transcripts)
    for each in transcripts:
        pool.take(each.id).errors(each.graph())
    return [(each.id, each.text) for each in transcripts]


def stimuli(folder):
    _, sentences = read_stimuli(Corpus((str(folder),)), Layout())
    return [each.chunks for each in sentences if each.tokens]


def pairs(folder):
    return [pair[1:] for pair in read_pairs([str(folder)])]


def examples(folder):
    found = ExampleReader().read([str(folder)])
    return [(found.sentences(at), found.classes[label]) for at, label in enumerate(found.labels)]


def vectors(folder):
    words, values = read_vectors(str(folder / "f"))
    return words, values.tolist()


def vocabulary(folder):
    return Vocabulary.read(folder / "f", Normaliser(), {}).words


def _one(read, content, *traits):
    return Reader(read, {"f": content}, traits)


def _json_lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


TREES = """\
( (S (NP (DT The) (NN café))
     (VP (VBZ is) (RB n't) (JJ open)) (. .)))
( (S (NP (NNS Dogs)) (VP (VBP bark))))
"""
CONLLU = """\
# text = café's
1-2\tcafé's\t_\t_\t_\t_\t_\t_\t_\t_
1\tcafé\t_\tNOUN\t_\t_\t0\troot\t_\t_
2\t's\t_\tPART\t_\t_\t1\tcase\t_\t_

1\tGo\t_\tVERB\t_\t_\t0\troot\t_\t_
"""
ARPA = """\
\\data\\
ngram 1=4
ngram 2=1

\\1-grams:
-1\t<unk>\t0
-99\t<s>\t-0.3
-0.3\t</s>\t0
-0.4\tcafé\t0

\\2-grams:
-0.15\t<s> café

\\end\\
"""
SLF = """\
VERSION=1.0
lmscale=12 wdpenalty=-5
N=3 L=3
I=0 t=0 W=!NULL
I=1 t=0.4 W=café
I=2 t=0.6 W=go
J=0 S=0 E=1 a=-310.5 l=-2.3
J=1 S=1 E=2 a=-31 l=-1
J=2 S=0 E=2 a=-400 l=-3
"""
KALDI_LATTICE = "u1\n0 1 1 2.3,310.5,4_4\n0 1 2 1,400,\n1 0.7,0,\n\nu2\n0 1 2 1,2,\n1\n"
_PAIR = {"sentence_good": "The café isn't open.", "sentence_bad": "The café aren't.", "UID": "a"}
_LIST_ROWS = "".join(f"{u}\t{words}\t{total}\n" for u, _, words, *_, total in ROWS)

READERS = {
    "text": _one(text, "(Sadly) the café isn't open.\nDogs bark.\n", "loose", "curls"),
    "brackets": _one(trees, TREES, "loose", "curls"),
    "conllu": _one(trees, CONLLU, "curls"),
    "arpa": _one(arpa, ARPA, "loose"),
    **{f"list {name}": Reader(decoded, files, ("loose",)) for name, files in SAMPLES.items()},
    "list table": _one(decoded, f"id\ttext\tscore\n{_LIST_ROWS}", "loose", "table"),
    "list nemo": _one(decoded, "the café\t-1.5\nthe cafe\t-2\ngo\t-1\n\t-3\n", "loose"),
    "slf": _one(decoded, SLF, "loose"),
    "kaldi lattice": Reader(decoded, {"f": KALDI_LATTICE, "words.txt": "<eps> 0\ncafé 1\ngo 2\n"}),
    "kaldi references": _one(references, "u1 the café\nu2 dogs bark\nu3\n", "loose"),
    "trn references": _one(references, "the { café / @ } (u1)\ndogs bark (u2)\n", "loose"),
    "json references": _one(
        references, _json_lines({"id": "u1", "text": "the café"}, {"id": 2, "text": ""}), "loose"
    ),
    "reference table": _one(references, "id\ttext\nu1\tthe café\nu2\tgo, go\n", "loose", "table"),
    "stimulus text": _one(stimuli, "(Sadly) the café shut.\nDogs bark.\n", "loose"),
    "stimulus trees": _one(stimuli, TREES, "loose"),
    "stimulus table": _one(
        stimuli, "item\tsentence\trt\n1\tThe café, shut.\t1.5\n2\tDogs bark.\t2\n", "loose", "table"
    ),
    "stimulus words": _one(
        stimuli, "word\tzone\trt\nThe\t1\t1.5\ncafé\t2\t2.5\nTotal\t3\t7\n", "loose", "table"
    ),
    "pair json": _one(pairs, _json_lines(_PAIR, _PAIR), "loose"),
    "pair table": _one(
        pairs, "good\tbad\nthe café is\tthe café are\nI, go\tI, goes\n", "loose", "table"
    ),
    "labelled trees": _one(examples, "(3 (2 café) (4 rules))\n(1 (2 dogs) (0 bite))\n", "loose"),
    "labelled json": _one(
        examples, _json_lines({"text": "A café.", "label": 1}, {"text": "No", "label": 0}), "loose"
    ),
    "labelled table": _one(
        examples, "text\tlabel\nA café, yes.\t1.5\nNo way\t0\n", "loose", "table"
    ),
    "glove": _one(vectors, "café 0.5 -1\ngo 1e-2 2\n", "loose"),
    "word2vec": _one(vectors, "2 2\ncafé 0.5 -1\ngo 1e-2 2\n", "loose"),
    "vocabulary": _one(vocabulary, "café 12\nn't 3\ngo 1\n", "loose", "curls"),
    "vocabulary table": _one(vocabulary, "word\tcount\ncafé\t12\ngo\t1\n", "loose", "table"),
    "head rules": _one(
        lambda folder: HeadRules.read(folder / "f").to_json(),
        "# café\nS left VP|S NP\n* right\n",
        "loose",
    ),
    "settings": _one(
        lambda folder: [each[:2] for each in read_overrides(str(folder / "f"))],
        "# café\nepochs = 3\n[predictor]\nactivation = 'relu'\n",
        "loose",
        "curls",
    ),
    "hot words": _one(
        lambda folder: [(x.split(), y) for x, y in read_hotwords(str(folder / "f")).phrases],
        "café noir\nO'Hara\t2.5\ngo\n",
    ),
    "recordings": _one(
        lambda folder: list(map(Recordings(str(folder / "f")).of, ["u1", "u2"])),
        "u1 café\nu2 call\n",
        "loose",
    ),
    "weights": _one(
        lambda folder: load_weights(str(folder / "f"), 1),
        '{"lm_weight": 0.5,\n "unknown_penalty": -1, "word_penalty": 0}\n',
        "loose",
    ),
}


def contents(reader):
    """Each file's text, with a final newline."""
    return {
        name: (each if isinstance(each, str) else "\n".join(each)).removesuffix("\n") + "\n"
        for name, each in reader.files.items()
    }


def saved(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder
