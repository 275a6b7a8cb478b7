"""Word errors, beside sclite itself and a plain edit distance."""

import random
import re
import shutil
import subprocess

import pytest

from slm._core.text import Graph, align
from slm.io.errors import InputError
from slm.tasks.rescoring.metrics import ErrorRate
from slm.tasks.wer.errors import Reference, WordErrors
from slm.tasks.wer.matching import Matching
from slm.tasks.wer.references import compare_files
from slm.tasks.wer.word_graph import WordGraph

WORDS = ["a", "A", "b", "c", "d", "é", "É", "and/or", "(uh)"]


def compare(folder, reference, hypothesis, file_format=None, case_sensitive=False):
    (folder / "ref").write_text(reference, "utf-8")
    (folder / "hyp").write_text(hypothesis, "utf-8")
    return compare_files(
        str(folder / "ref"), str(folder / "hyp"), file_format, Matching(case_sensitive)
    )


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
        ("u1 a\n", "u1 a\nu1 b\n", "hyp:2: utterance 'u1' has two hypotheses"),
        ("u1 a\nu1 b\n", "u1 a\n", "ref:2: .* two different references, on line 1 and line 2"),
        ("a/u1.wav a\nb/u1.wav b\n", "u1 a\n", "'u1' has no reference"),
        ("dev/u1 a\n", "test/u1 a\n", "'test/u1' has no reference"),
        (
            "u1 a\n",
            "u1 1 0.1 0.2 a\nu1 1 0.3 0.2 b\nu1 1 0.5 c\n",
            "hyp:3: this is not a line of CTM",
        ),
        ("u1 1 ann 0.0 2.5 <o,f0> a b\n", "u1 a\n", "ref: .* as STM has"),
        ("u1 1 1001 0.0 2.5 a\n", "u1 a\n", "ref: .* as STM has"),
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
    change_interval = ErrorRate().change_interval
    before = [(wrong, 10) for wrong in rng.choices(range(1, 9), k=400)]
    assert change_interval(before, before, 1) == (0, 0)
    after = [(wrong - n % 2, 10) for n, (wrong, _) in enumerate(before)]
    margin = 1.96 * 5 / 400**0.5  # each utterance changes by 0 or -10 points
    assert change_interval(before, after, 1) == pytest.approx((-5 - margin, -5 + margin), abs=0.06)
    assert change_interval(before, after, 1) == change_interval(before, after, 1)


@pytest.mark.parametrize("vocabulary", [2, 5, 300])
def test_the_band_keeps_the_counts_of_the_whole_table(vocabulary, monkeypatch):
    monkeypatch.setattr("slm.tasks.wer.errors._FEWEST_WORDS_TO_BAND", 0)
    rng = random.Random(vocabulary)
    for _ in range(300):
        said = rng.choices(range(vocabulary), k=rng.randint(0, 120))
        heard = list(said)
        for _ in range(rng.choice([0, 1, 3, 10, 60])):
            at, longest = rng.randint(0, len(heard)), rng.choice([1, 1, 20])
            new = rng.choices(range(vocabulary), k=rng.randint(0, longest))
            heard[at : at + rng.randint(0, longest)] = new
        graphs = (Graph(range(len(each)), range(1, len(each) + 1), each) for each in (said, heard))
        texts = [" ".join(map(str, each)) for each in (said, heard)]
        assert Reference(WordGraph.of(texts[0])).errors(texts[1]) == align(*graphs, 4, 3, 0)


def test_a_long_recording_has_the_errors_that_were_put_in():
    said = [f"w{n}" for n in range(60_000)]
    edits = {10: ["x"], 20: [], 30: ["x", "y", "z"]}  # each takes one word's place
    heard = [new for n, word in enumerate(said) for new in edits.get(n % 100, [word])]
    errors = Reference(WordGraph.of(" ".join(said))).errors(" ".join(heard))
    assert errors == WordErrors(58_200, 1200, 600, 1200)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "place"),
    [
        ("u1 a", "u0\nu1" + " a" * 200_001, "hyp:2"),
        ("u1 a", "u1 1 0.5 0.1 a\n" * 200_001, "hyp:1"),
        ("{ a / b }" + " a" * 30_001 + " (u1)", "u1" + " a" * 30_001, "ref:1"),
    ],
    ids=["text", "ctm", "alternatives"],
)
def test_an_overlong_utterance_is_refused(tmp_path, reference, hypothesis, place):
    with pytest.raises(InputError, match=f"{place}: .* more than 200,000 words, or 30,000 with"):
        compare(tmp_path, reference, hypothesis)


@pytest.mark.parametrize(
    "text",
    [
        "u1 1 0.10 0.20 the 0.9\nu2 A 0 0.5 7 1\nu1 1 0.30 0.40 boat NA\n",
        ";; a comment\nu1 1 10.5 1 boat\nu1 1 9 1 the\nu2 1 0 1 <eps>\nu2 1 1 1 7\n",
        "u1\t1\t0,1\t0,2\tthe\nu1\t1\t0,3\t0,2\tboat\nu2\t1\t0,1\t0,2\t7\n",
        "u1 1 0.1 0.2 the\nu1 1 * * <ALT_BEGIN>\nu1 1 0.3 0.2 goat\nu1 1 * * <ALT>\n"
        "u1 1 0.3 0.2 boat\nu1 1 * * <ALT_END>\nu2 1 0.1 0.2 7\n",
        "the boat (u1 -4210)\n7 (u2 1375)\n",
        "the boat (u1 0)\n7 (u2 +3)\n",
        "audio/u1.wav the boat\nu2.flac 7\n",
        '{"utts": {"u1": {"output": [{"rec_text": "▁the▁boat<eos>", "text": "the boat"}]},\n'
        '"u2": {"output": [{"rec_text": "7<eos>", "text": "7"}]}}}',
    ],
)
def test_times_scores_and_suffixes_are_no_words_on_either_side(tmp_path, text):
    plain, right = "u1 the boat\nu2 7\n", [WordErrors(2), WordErrors(1)]
    assert list(compare(tmp_path, plain, text).values()) == right
    assert list(compare(tmp_path, text, plain).values()) == right


def test_ctm_keeps_channels_apart_and_cannot_list_an_empty_utterance(tmp_path, caplog):
    errors = compare(tmp_path, "r1-A a\nr1-B b\nr2 c d\n", "r1 A 0.1 0.1 a\nr1 B 0.1 0.1 b\n")
    assert errors == {"r1-A": WordErrors(1), "r1-B": WordErrors(1), "r2": WordErrors(0, 0, 2)}
    assert "'r2' counts as empty" in caplog.text


@pytest.mark.parametrize(
    ("reference", "hypothesis", "words"),
    [
        ("u1 1 2 3 4 5\n", "u1 1 2 3 4 5\n", 5),
        ("a (call 1)\nb (call 2)\n", "b (call 2)\na (call 1)\n", 2),
        ("a (call 1)\n", "call_1 a\n", 1),
        ("call_1 a\n", "a (call 1)\n", 1),
    ],
)
def test_numbers_that_are_words_or_parts_of_ids_stay(tmp_path, reference, hypothesis, words):
    assert WordErrors.total(compare(tmp_path, reference, hypothesis).values()) == WordErrors(words)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "side"),
    [
        ("WELL THE BOAT SANK", "Well, the boat sank.", "hypotheses"),
        ("नाव डूब गई।", "नाव डूब गई", "references"),
        ("船 沉了", "船。沉了", "hypotheses"),
        ("well, it sank.", "well it sank!", None),
        ("it's (uh) 3.5 half-way [noise]", "it is", None),
    ],
)
def test_punctuation_on_one_side_gets_a_warning(tmp_path, caplog, reference, hypothesis, side):
    compare(tmp_path, f"u1 {reference}", f"u1 {hypothesis}")
    assert re.findall(r"only the (\w+) have punctuation", caplog.text) == [side] * bool(side)


def test_accents_match_however_they_are_composed():
    assert Reference(WordGraph.of("caf\xe9")).errors("cafe\u0301") == WordErrors(1)


@pytest.mark.parametrize(
    ("mark", "named"), [("\xa0", ["00A0"]), ("\xad", ["00AD"]), ("\u200c", [])]
)
def test_a_character_that_cannot_be_seen_is_named_once(tmp_path, caplog, mark, named):
    compare(tmp_path, "u1 a b\nu2 a b", f"u1 a{mark}b\nu2 a{mark}b")
    assert re.findall(r"hypotheses, utterance 'u\d' has .* U\+(\w+)", caplog.text) == named


@pytest.mark.parametrize(
    ("reference", "hypothesis", "errors"),
    [
        ("u1 rose 3.5 4.5 percent", "u1 rose 9.5 7.5 percent", WordErrors(2, 2)),
        ("u1 dial 1 2 3.5 now", "u1 dial 1 2 3.5 now", WordErrors(5)),
        ("u1 a b", "u1 left 0.1 0.2 a\nu1 left 0.3 0.2 b", WordErrors(2)),
    ],
)
def test_times_need_a_channel_before_them(tmp_path, reference, hypothesis, errors):
    assert compare(tmp_path, reference, hypothesis) == {"u1": errors}


@pytest.mark.parametrize(
    "clips", [('"a/1.wav"', '"b/1.wav"'), ('"a.wav", "offset": 0', '"a.wav", "offset": 5.0')]
)
def test_manifests_pair_by_audio_where_file_names_repeat(tmp_path, caplog, clips):
    rows = [f'{{"audio_filepath": {clip}, "text": "w{n}"}}\n' for n, clip in enumerate(clips)]
    said = "".join(rows)
    assert WordErrors.total(compare(tmp_path, said, rows[1] + rows[0]).values()) == WordErrors(2)
    assert not caplog.text
    assert compare(tmp_path, said, said.replace(".wav", ".flac"))["1"] == WordErrors(1)
    assert caplog.text.count("paired in order") == 1


@pytest.mark.parametrize(
    ("hypothesis", "warning"),
    [
        ("u1\tthe boat\t-4", "every column after the id"),
        ("u1 0.00 2.50 the boat", "markers"),
        ("u1 [00:00.000 --> 00:02.000] the boat", "markers"),
        ("u1 ▁the ▁boat", None),
        ("u1 1 0.1 0.2 the(2)\nu1 1 0.3 0.2 <sil>", "markers"),
        ("the { boat / goat } (u1)", None),
    ],
)
def test_times_scores_and_markers_among_the_words_get_a_warning(
    tmp_path, caplog, hypothesis, warning
):
    compare(tmp_path, "u1 the boat", hypothesis)
    assert warning in caplog.text if warning else not caplog.text


@pytest.mark.parametrize("row", ["u1 a", '{"id": "u1", "text": "a"}', "u1,a", "u1 A 0.1 0.2 a"])
def test_a_file_of_transcripts_has_a_limit(tmp_path, monkeypatch, row):
    monkeypatch.setattr("slm.tasks.wer.transcripts.MAX_LINES", 2)
    with pytest.raises(InputError, match=r"ref:[37]: the transcripts run past"):
        compare(tmp_path, f"{row}\n" * 9, "u1 a")


@pytest.mark.parametrize(
    ("said", "heard", "errors"),
    [
        ("well the boat sank", "“Well, the boat — sank.”", WordErrors(4)),
        ("don't be well dressed", "DON’T be well-dressed", WordErrors(4)),
        ("straße οδός izmir да", "STRASSE ΟΔΌΣ İzmir «Да»", WordErrors(4)),
        ("नाव डूब गई", "नाव, डूब गई।", WordErrors(3)),
        ("की กิน", "कि กัน", WordErrors(0, 2)),
        ("船 沉了", "船。沉了", WordErrors(2)),
        ("3.5 5%", "35 5", WordErrors(0, 2)),
    ],
)
def test_normalising_ignores_case_and_punctuation_alone(said, heard, errors):
    assert Reference(WordGraph.of(said), Matching(normalise=True)).errors(heard) == errors


def test_normalising_reaches_into_alternatives():
    rng = random.Random(4)
    for _ in range(100):
        texts = [random_text(rng, 0.3).replace("and/or", "d") for _ in range(2)]
        marked = (text.replace("b", "b-c,d.").replace("@", "!") for text in texts)
        plain = (text.replace("b", "b c d").lower().replace("(uh)", "uh") for text in texts)
        said, heard = map(WordGraph.with_alternatives, marked)
        ours = Reference(said, Matching(normalise=True)).fewest_errors(heard)
        said, heard = map(WordGraph.with_alternatives, plain)
        assert ours.errors == Reference(said).fewest_errors(heard).errors
