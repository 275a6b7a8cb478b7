"""`slm rescore` and `slm wer` as a user runs them."""

import gzip
import json
import math
import resource

import pytest
from click.testing import CliRunner

from slm.cli import rescore, wer
from slm.data.text.tokeniser import Tokeniser
from slm.data.text.vocabulary import Vocabulary
from slm.io.errors import SlmError
from slm.lm.storage import save_model
from tests.tasks.rescoring.samples import SAMPLES, write
from tests.tiny import random_model

# It has no <unk>.
ARPA = "\\data\\\nngram 1=4\n\n\\1-grams:\n-99\t<s>\n-1\t</s>\n-0.5\tA\n-2\tB\n\n\\end\\\n"
LISTS = "id\ttext\tscore\nu1\tB\t-1\nu1\tA\t-3\nu2\tC\t-1\nu2\tB\t-9\nu3\t\t-1\nu3\tA\t-inf\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"lm.arpa": ARPA, "lists": LISTS, "ref": "u1 A\nu2 C\nu3\n"})
    save_model(random_model(), "tiny.slm")


def run(line, command=rescore.command, status=0, stdin=None):
    result = CliRunner().invoke(command, line.split(), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def fields(line, command=rescore.command):
    return json.loads(run(f"{line} --json", command).stdout)


def test_winners_are_printed_and_no_weight_gives_the_first_pass():
    assert run("lm.arpa - --lm-weight 0", stdin=LISTS).stdout == "u1 B\nu2 C\nu3\n"
    assert run("lm.arpa lists --lm-weight 1").stdout == "u1 A\nu2 B\nu3\n"
    assert run("lm.arpa lists --lm-weight 0 --with tiny.slm").stdout == "u1 B\nu2 C\nu3\n"


def test_a_closed_vocabulary_does_not_veto_unknown_words():
    assert run("lm.arpa lists").stdout == "u1 B\nu2 C\nu3\n"


def test_the_total_has_every_term():
    flags = "--lm-weight 2 --lm-weight 3 --unknown-penalty -1 --unknown-penalty -7 --word-penalty 5"
    table = run(f"lm.arpa lists --with tiny.slm {flags} --write-list -").stdout.splitlines()
    names, row = table[0].split("\t"), table[1].split("\t")
    assert names[2:] == ["score", "first_pass", "slm_logprob", "slm_logprob_2"]
    ours, theirs = random_model().score([["b"]], 1)[0].sum(), -3 * math.log(10)
    expected = [-1 + 2 * theirs + 3 * ours - 7 + 5, -1, theirs, ours]
    assert list(map(float, row[2:])) == pytest.approx(expected)


def test_tuned_weights_are_saved_and_give_the_reported_rate(tmp_path):
    tuned = fields("lm.arpa lists --ref ref --tune lists ref --save-weights w.json -o best.gz")
    rates = [tuned[name] for name in ("utterances", "wer", "wer_first_pass", "wer_oracle")]
    assert rates == [3, 0, 50, 0]
    assert fields("lm.arpa lists --weights w.json")["weights"] == tuned["weights"]
    assert gzip.decompress((tmp_path / "best.gz").read_bytes()) == b"u1 A\nu2 C\nu3\n"
    assert fields("ref best.gz", wer.command)["wer"] == 0
    with pytest.raises(SlmError, match="for 0 --with models"):
        run("lm.arpa lists --weights w.json --with tiny.slm")


def test_winners_keep_their_spelling_whatever_the_threads(tmp_path):
    write(tmp_path / "espnet", SAMPLES["espnet"])
    line = "tiny.slm espnet --unknown-penalty 99 --threads"
    assert run(f"{line} 1").stdout == run(f"{line} 3").stdout
    assert run(f"{line} 1").stdout == "call-7 W0 DON'T\nu2 w2\nu10 w3 w3 café\n"


def test_the_wrong_case_is_pointed_out(tmp_path):
    write(tmp_path, {"lower": LISTS.lower()})
    assert "pass --case upper" in run("lm.arpa lower").stderr
    result = run("lm.arpa lower --case upper --lm-weight 1")
    assert result.stdout == "u1 a\nu2 b\nu3\n"
    assert "--case" not in result.stderr


@pytest.mark.parametrize(
    ("lists", "reference"),
    [
        ("0 ||| B ||| f= 1 ||| -1\n0 ||| A ||| f= 1 ||| -2\n1 ||| B ||| f= 1 ||| 0", "A\nA B"),
        ("B\t-1\nA\t-2\nB\t0\nB\t-1", '{"text": "A"}\n{"text": "A B"}'),
    ],
)
def test_lists_without_names_pair_with_their_references_by_line(tmp_path, lists, reference):
    write(tmp_path, {"lists": lists, "ref": reference})
    report = run("lm.arpa lists --ref ref").stdout
    assert report.splitlines()[:2] == ["WER             33.33%", "first-pass WER  66.67%"]


def test_an_id_with_a_space_finds_its_reference(tmp_path):
    write(tmp_path, {"lattice": "u 1\n0 1 A 1,1,\n0 1 B 0,1,\n1\n", "ref": "u 1 A"})
    result = run("lm.arpa lattice --ref ref -o - --no-prune")
    assert result.stdout == "u_1 A\n"
    assert "first-pass WER: 100.00%" in result.stderr


def test_a_late_fault_leaves_old_outputs_untouched(tmp_path):
    write(tmp_path / "kaldi", SAMPLES["kaldi"])
    write(tmp_path, {"best": "old", "out/text": "old", "ref": "call-7 a\nu2 a\nu10 a\nu11 a"})
    with pytest.raises(SlmError, match="'u11' has no hypothesis"):
        run("tiny.slm kaldi --ref ref -o best --write-list out")
    assert [path.read_text() for path in (tmp_path / "best", *tmp_path.glob("out/*"))] == [
        "old"
    ] * 2


@pytest.mark.parametrize(
    "flags",
    ["--lm-weight nan", "--lm-weight 1 --lm-weight 2", "--acoustic-scale 0", "--json -o -"],
)
def test_senseless_flags_are_bad_usage(flags):
    assert "Error" in run(f"lm.arpa lists {flags}", status=2).stderr


def test_wer_reports_each_kind_of_error(tmp_path):
    write(tmp_path, {"ref": "a b c d (u1)\nf (u2)", "hyp": "u2 F g\nu1 a x c"})
    counts = {"wer": 60, "words": 5, "substitutions": 1, "deletions": 1, "insertions": 1}
    assert fields("ref hyp", wer.command).items() >= counts.items()
    assert run("ref hyp --case-sensitive", wer.command).stdout.split()[:2] == ["WER", "80.00%"]


def test_moses_escapes_are_undone_only_for_a_model_with_a_tokeniser(tmp_path):
    texts = ["&quot; w0 don &apos;t &amp; w1 &apos;s &quot;", "\" w0 don't & w1 's \""]
    write(tmp_path, {"moses": [f"0 ||| {text} ||| f= 1 ||| -1" for text in texts]})
    for model, alike in (("tiny.slm", True), ("lm.arpa", False)):
        rows = [
            row.split(" ||| ") for row in run(f"{model} moses --write-list -").stdout.split("\n")
        ]
        assert [row[1] for row in rows[:2]] == texts
        assert (rows[0][2] == rows[1][2]) == alike


@pytest.mark.parametrize("empty", ["", "e1 \n\n", "e1 \n\ne2 \n\ne3 \n\ne4 \n\n"])
def test_empty_lattices_at_the_start_do_not_change_the_default_weight(tmp_path, empty):
    write(tmp_path, {"lattices": f"{empty}u1 \n0\t1\tA\t1,10,1_2\n1\t0,0,\n"})
    report = fields("lm.arpa lattices")
    assert (report["utterances"], report["weights"]["lm_weight"]) == (empty.count("e") + 1, 0.3)


@pytest.mark.parametrize("path", ["decode", "decode/lat.1.gz"])
def test_binary_kaldi_lattices_are_told_how_to_convert(tmp_path, path):
    (tmp_path / "decode").mkdir()
    archive = b"u1 \xd6\xfd\xb2~\x06\0\0\0vector\x10\0\0\0compactlattice44\x02\0\0\0"
    (tmp_path / "decode/lat.1.gz").write_bytes(gzip.compress(archive))
    with pytest.raises(SlmError, match="lattice-copy"):
        run(f"lm.arpa {path}")


def test_the_htk_books_sentence_marks_are_not_words(tmp_path):
    nodes = "I=0 W=SENT-START\nI=1 W=A\nI=2 W=SENT-END"
    write(tmp_path, {"u1.lat": f"N=3 L=2\n{nodes}\nJ=0 S=0 E=1 a=-1\nJ=1 S=1 E=2 a=-1"})
    assert run("lm.arpa u1.lat").stdout == "u1 A\n"


@pytest.mark.parametrize(("words", "winner"), [("A\nB", "A"), ("B 1", "B")])
def test_a_word_list_spells_kaldis_ids_only_if_it_is_a_symbol_table(tmp_path, words, winner):
    write(tmp_path, {"lattice": "u1\n0 1 1 1,1,\n1\n", "words.txt": "A 1", "list": words})
    assert run("lm.arpa lattice --words list").stdout == f"u1 {winner}\n"


@pytest.mark.parametrize(
    "flags",
    ["-o lists", "--ref ref -o ./ref", "--save-weights lm.arpa", "-o new --write-list new"],
)
def test_an_output_cannot_replace_an_input_or_another_output(tmp_path, flags):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SlmError, match="would replace"):
        run(f"lm.arpa lists {flags}")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("name", "file"), [("kaldi", "text"), ("espnet", "1best_recog/text")])
def test_winners_cannot_replace_a_file_that_is_read_from_a_folder(tmp_path, name, file):
    write(tmp_path / name, SAMPLES[name])
    with pytest.raises(SlmError, match="would replace an input"):
        run(f"tiny.slm {name} -o {name}/{file}")
    run(f"tiny.slm {name} -o {name}/best")


def test_wer_warns_when_words_are_taken_for_ids(tmp_path):
    write(tmp_path, {"plain": "the cat sat\nmy dog ran", "trn": "the cat (one)"})
    assert "--format lines" in run("plain plain", wer.command).stderr
    for line in ("ref ref", "trn trn", "plain plain --format kaldi"):
        assert not run(line, wer.command).stderr


@pytest.mark.parametrize(
    "lists",
    [
        "id,utt_id,text,score\n0,u1,B,-1\n1,u1,A,-3\n",
        "id,text,hyp,score\nu1,C,B,-1\nu1,C,A,-3\n",
        '{"id": "u1", "text": "C", "hyps": [{"text": "C", "pred_text": "B", "score": -1},\n'
        '{"text": "C", "pred_text": "A", "score": -3}]}',
    ],
)
def test_the_more_exact_of_two_names_is_read(lists):
    result = run("lm.arpa - --lm-weight 1", stdin=lists)
    assert (result.stdout, "nothing to choose" in result.stderr) == ("u1 A\n", False)


@pytest.mark.parametrize(
    "lists",
    ["id,text,score\nu1-1,B,-1\nu1-2,A,-3\n", "id,text,guess,score\nu1,C,B,-1\nu1,C,A,-3\n"],
)
def test_lists_without_a_choice_get_a_warning(lists):
    assert "nothing to choose" in run("lm.arpa -", stdin=lists).stderr


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ("id,text,confidence\nu1,A,0.9\nu1,B,0.1\n", "Name that column score"),
        ("id,text,score\nu1,A,-1\nu2,A,-1\n\nu1,B,-2\n", ":5: utterance 'u1' also occurs"),
    ],
)
def test_a_faulty_table_gets_its_own_remedy(lists, message):
    with pytest.raises(SlmError, match=message):
        run("lm.arpa -", stdin=lists)


def test_swapped_arguments_are_named_as_the_cause():
    with pytest.raises(SlmError, match="this is a model"):
        run("lists tiny.slm")


def test_a_table_keeps_its_decimal_commas():
    lists = "id;text;score\nu1;A;-1,5\nu1;B;-2\n"
    rows = run("lm.arpa - --lm-weight 0 --write-list -", stdin=lists).stdout.splitlines()
    assert rows[1].startswith("u1;A;-1,5;-1,5;-3,4538")


@pytest.mark.parametrize(
    ("scores", "doubted"),
    [
        ("-1.234 -999,4", "dot in -1.234"),
        ("-1,234 -999.4", "comma in -1,234"),
        ("-1.234 -2.345", None),
        ("-1,234 -999,4", None),
    ],
)
def test_a_mark_that_may_part_thousands_gets_a_warning(scores, doubted):
    lists = "id;text;score\nu1;A;{}\nu1;B;{}\n".format(*scores.split())
    warnings = run("lm.arpa -", stdin=lists).stderr
    assert doubted in warnings if doubted else "thousands" not in warnings


@pytest.mark.parametrize("flags", ["--ref ref", "--tune lists ref"])
def test_punctuation_in_the_lists_alone_gets_a_warning(tmp_path, flags):
    assert "punctuation" not in run(f"lm.arpa lists {flags}").stderr
    write(tmp_path, {"lists": LISTS.replace("\tA\t", "\tA.\t")})
    assert "ref: only the hypotheses have punctuation" in run(f"lm.arpa lists {flags}").stderr


def test_equal_references_count_once_and_others_are_refused_before_scoring(tmp_path):
    rows = "id,hyp,score,ref\nu1,A,-1,A B\nu1,B,-2,A B\nu2,A B,-1,A B\nu2,B,-2,A B"
    write(tmp_path, {"lists": rows, "ref": "u1 A\nu2 A\nu2 B"})
    assert fields("lm.arpa lists --ref lists")["wer_first_pass"] == 25
    result = CliRunner().invoke(rescore.command, ["lm.arpa", "lists", "--ref", "ref", "-o", "-"])
    assert "'u2' has two different references, on line 2 and line 3" in str(result.exception)
    assert not result.stdout


@pytest.mark.parametrize("audio", [("a/u1.wav", "a/u2.wav"), ("a/u.wav", "b/u.wav")])
def test_lists_and_a_manifest_match_by_audio_file(tmp_path, audio):
    said = dict(zip(audio, "AB", strict=True))
    manifest = [json.dumps({"audio_filepath": file, "text": said[file]}) for file in audio]
    rows = [{"audio_filepath": file, "text": said[file], "score": -1} for file in audio[::-1]]
    write(tmp_path, {"lists": map(json.dumps, rows), "ref": manifest})
    assert fields("lm.arpa lists --ref ref")["wer"] == 0


def test_espnet_1_has_its_references_beside_its_hypotheses(tmp_path):
    outputs = [
        {"rec_text": f"▁{x}▁B<blank><eos>", "score": -n, "text": "A B"} for n, x in enumerate("BA")
    ]
    write(tmp_path, {"data.json": json.dumps({"utts": {"u1": {"output": outputs}}})})
    report = fields("lm.arpa data.json --ref data.json --lm-weight 1")
    assert (report["wer_first_pass"], report["wer"]) == (50, 0)


@pytest.mark.parametrize(
    ("words", "blamed"), [((1, 9000), "out/2best_recog/text"), ((9000, 1), "best")]
)
def test_a_failed_write_names_its_file_and_leaves_old_outputs(tmp_path, words, blamed):
    for rank, count in enumerate(words, 1):
        lists = {"text": "u1" + " A" * count, "score": f"u1 -{rank}"}
        write(tmp_path / f"in/{rank}best_recog", lists)
    write(tmp_path, {"best": "old", "out/1best_recog/text": "old", "out/2best_recog/text": "old"})
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(SlmError, match=f"^{blamed}: cannot be written"):
            run("lm.arpa in --lm-weight 0 -o best --write-list out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_raw_is_advised_only_where_it_is_off(tmp_path):
    write(tmp_path, {"lists": "u1\tw0, w1, w2, w3.\t-1\nu1\tw0, w2, w1, w3.\t-2"})
    assert "--raw" in run("tiny.slm lists --no-raw").stderr
    assert "--raw" not in run("lm.arpa lists").stderr


def test_normalise_holds_for_counting_and_tuning(tmp_path):
    write(tmp_path, {"lists": "u1\tA B C\t-1\nu1\tA, B.\t-2", "ref": "u1 a b", "hyp": "u1 A, B."})
    assert "--normalise" in run("ref hyp", wer.command).stderr
    result = run("ref hyp --normalise", wer.command)
    assert (result.stdout.split()[1], result.stderr) == ("0.00%", "")
    assert run("lm.arpa lists --tune lists ref").stdout == "u1 A B C\n"
    assert run("lm.arpa lists --tune lists ref --normalise").stdout == "u1 A, B.\n"


def test_a_manifest_finds_references_in_another_order(tmp_path):
    rows = [json.dumps({"audio_filepath": f"{x}/1.wav", "text": x}) for x in "AB"]
    write(tmp_path, {"lists": "A\t-1\nB\t-1", "manifest": rows, "ref": rows[::-1]})
    assert fields("lm.arpa lists --manifest manifest --ref ref")["wer"] == 0


@pytest.mark.parametrize(
    ("lists", "flags", "warning"),
    [
        ("id,text,am,ctc,bonus,rank,note\nu,A,-1,-3,2,1,x", "", "scores in ctc, bonus are not"),
        (LISTS, "--decoder-lm-scale 9", "cannot change the first pass"),
        ("u\tA [noise]\t-1", "", "[noise] is scored"),
        ("N=2 L=1\nJ=0 S=0 E=1 W=sil a=-1", "", "sil is scored"),
        ("u\n0 1 <SIL> 1,1,\n1", "", "<SIL> is scored"),
    ],
)
def test_what_is_unused_or_may_be_no_word_gets_a_warning(lists, flags, warning):
    assert warning in run(f"lm.arpa - {flags}", stdin=lists).stderr


def test_a_lattice_cannot_be_searched_by_words_that_hold_spaces(tmp_path):
    model = random_model()
    model.tokeniser = Tokeniser.learn({"w0\xa0w1": 1})
    model.vocabulary = Vocabulary(
        [word.replace("w2", "w0\xa0w1") for word in model.vocabulary.words]
    )
    save_model(model, "spaced.slm")
    write(tmp_path, {"lattice": "u\n0 1 w0 1,1,\n1"})
    for line in ("spaced.slm lattice", "spaced.slm lists", "tiny.slm lattice"):
        assert ("hold spaces" in run(line).stderr) == (line == "spaced.slm lattice")


def test_nemo_lists_are_guarded_against_formulas_and_read_back():
    written = run("lm.arpa - --beam-size 1 --lm-weight 0 --write-list -", stdin="=1+1\t-1").stdout
    assert written == "'=1+1\t-1\n"
    assert run("lm.arpa - --beam-size 1", stdin=written).stdout == "0 =1+1\n"


def test_rows_that_must_be_counted_have_a_limit(monkeypatch):
    monkeypatch.setattr("slm.tasks.rescoring.formats.nemo.MAX_COUNTED_ROWS", 5)
    with pytest.raises(SlmError, match=r":6: the lists run past 5 rows.*--beam-size"):
        run("lm.arpa - --ref ref", stdin="A\t-1\n" * 9)


@pytest.mark.parametrize("reference", ["the boat\nthe goat", "u1 A ann 0.0 1.5 A"])
def test_advice_on_references_names_no_flag_of_wer(tmp_path, reference):
    write(tmp_path, {"ref": reference})
    with pytest.raises(SlmError, match=r"^ref") as raised:
        run("lm.arpa lists --ref ref")
    assert "--format" not in str(raised.value)


@pytest.mark.parametrize(
    ("line", "command"),
    [("lm.arpa lm.arpa", rescore), ("lm.arpa lists --ref lm.arpa", rescore), ("ref lm.arpa", wer)],
)
def test_an_arpa_file_is_no_text(line, command):
    with pytest.raises(SlmError, match="this is a model"):
        run(line, command.command)
