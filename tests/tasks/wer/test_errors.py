"""Word errors, beside sclite itself and a plain edit distance."""

import random
import re
import shutil
import subprocess

import pytest

from slm.io.errors import InputError
from slm.tasks.wer.errors import Reference, WordErrors, change_interval
from slm.tasks.wer.transcripts import compare_files
from slm.tasks.wer.word_graph import WordGraph

WORDS = ["a", "A", "b", "c", "d", "é", "É", "and/or", "(uh)"]


def compare(folder, reference, hypothesis, file_format=None, case_sensitive=False):
    (folder / "ref").write_text(reference, "utf-8")
    (folder / "hyp").write_text(hypothesis, "utf-8")
    return compare_files(str(folder / "ref"), str(folder / "hyp"), file_format, case_sensitive)


def random_text(rng, braces, depth=0):
    parts = []
    for _ in range(rng.randint(1, 2) if depth else rng.randint(0, 12)):
        if depth < 2 and rng.random() < braces:
            choices = [random_text(rng, braces, depth + 1) for _ in range(rng.randint(1, 3))]
            choices.insert(rng.randint(0, len(choices)), rng.choice(["@", "b"]))
            parts.append(f"{{ {' / '.join(choices)} }}")
        else:
            parts.append(rng.choice(WORDS[:5] if depth else WORDS))
    return " ".join(parts)


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sclite, from the sctk package")
@pytest.mark.parametrize("braces", [(0, 0), (0.25, 0), (0.2, 0.2)])
@pytest.mark.parametrize("flags", [[], ["-s"]])
def test_every_count_of_every_utterance_is_sclites(tmp_path, braces, flags):
    rng = random.Random(1)
    texts = ["".join(f"{random_text(rng, p)} (s-{n})\n" for n in range(400)) for p in braces]
    ours = compare(tmp_path, *texts, case_sensitive=bool(flags))
    command = [
        "sctk",
        "sclite",
        "-r",
        "ref",
        "-h",
        "hyp",
        "-i",
        "rm",
        *flags,
        "-o",
        "pra",
        "stdout",
    ]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    found = re.findall(r"id: \((.*)\)\nScores: \(.*\) (.*)", report.decode(errors="replace"))
    assert ours == {name: tuple(map(int, counts.split())) for name, counts in found}


def test_a_deletion_and_an_insertion_cost_less_than_two_substitutions():
    reference = Reference(WordGraph.of("a b"))
    assert reference.errors(WordGraph.of("B c")) == WordErrors(1, 0, 1, 1)


def test_fewest_errors_is_the_edit_distance():
    rng = random.Random(2)
    for _ in range(200):
        said, heard = (rng.choices("abc", k=rng.randint(0, 9)) for _ in range(2))
        row = list(range(len(heard) + 1))
        for word in said:
            above, row = row, [row[0] + 1]
            for n, other in enumerate(heard):
                row.append(min(above[n] + (word != other), above[n + 1] + 1, row[n] + 1))
        graphs = [WordGraph.of(" ".join(words)) for words in (said, heard)]
        assert Reference(graphs[0]).fewest_errors(graphs[1]).errors == row[-1]


@pytest.mark.parametrize(
    "reference",
    [
        "u2\n\nu1\thi  there (laughs)\n",
        ";; a comment\nhi { uh / @ } {there/here} (laughs) (U1)\n (u2)\n",
        '{"id": "u1", "text": "hi there (laughs)"}\n{"id": "u2", "text": ""}\n',
        '{"audio_filepath": "a/u1.wav", "text": "hi there (laughs)"}\n'
        '{"audio_filepath": "a/u2.wav", "text": ""}\n',
        '{\n"u1": {"hyp_1": {}, "ref": "hi there (laughs)"},\n"u2": {"ref": ""}}',
    ],
)
def test_each_format_of_reference_gives_the_same_errors(tmp_path, reference):
    errors = compare(tmp_path, reference, "u1 HI there\nu2 oh\n")
    assert errors == {"u1": WordErrors(2, 0, 1, 0), "u2": WordErrors(0, 0, 0, 1)}


def test_references_without_ids_pair_with_numbered_hypotheses(tmp_path):
    errors = compare(tmp_path, "a b\n\nc\n\n", "0 a b\n1\n2 d\n")
    assert [each.errors for each in errors.values()] == [0, 0, 1]
    assert compare(tmp_path, "a b\n", "c b\n", "lines") == {"0": WordErrors(1, 1, 0, 0)}


@pytest.mark.parametrize(
    ("reference", "hypothesis", "message"),
    [
        ("u1 a\nu2 b\n", "u1 a\n", "ref:2: utterance 'u2' has no hypothesis"),
        ("u1 a\n", "u1 a\nu2 b\n", "'u2' has no reference"),
        ("u1 a\n", "u1 a\nu1 b\n", "'u1' has two hypotheses"),
        ("u1 a\nu1 b\n", "u1 a\n", "ref:2: utterance 'u1' has two references"),
        ("u1 a\nu1 b\n", "u1 a\nu1 b\n", "hyp:2: utterance 'u1' occurs twice"),
        ("{ a / b (u1)\n", "u1 a\n", "ref:1: in utterance 'u1', a brace opens"),
        ("a (u1)\nb\nc (u3)\n", "u1 a\n", "ref:2: this line of trn has no id"),
        ('{"id": "u1"}\n{"id": "u2"', "u1 a\n", "ref:2: this is not valid JSON"),
        ("", "u1 a\n", "no utterances"),
    ],
)
def test_faults_are_named(tmp_path, reference, hypothesis, message):
    with pytest.raises(InputError, match=message):
        compare(tmp_path, reference, hypothesis)


def test_the_bootstrap_interval_is_paired_and_near_the_normal_one():
    rng = random.Random(3)
    before = [WordErrors(10 - wrong, wrong) for wrong in rng.choices(range(1, 9), k=400)]
    assert change_interval(before, before, 1) == (0, 0)
    after = [WordErrors(e.correct + n % 2, e.substitutions - n % 2) for n, e in enumerate(before)]
    margin = 1.96 * 5 / 400**0.5  # each utterance changes by 0 or -10 points
    assert change_interval(before, after, 1) == pytest.approx((-5 - margin, -5 + margin), abs=0.06)
    assert change_interval(before, after, 1) == change_interval(before, after, 1)
