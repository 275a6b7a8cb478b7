"""Every format of list gives the same hypotheses and scores, and can be written back."""

import csv
import gzip
import json
import re

import pytest

from slm.io.errors import InputError
from slm.parallel.jobs import InProcess
from slm.tasks.rescoring.formats.base import ReadOptions
from slm.tasks.rescoring.inputs import Dataset
from slm.tasks.rescoring.run import Request, Run
from slm.tasks.rescoring.scorer import Scorer
from slm.tasks.rescoring.weights import Weights
from slm.tasks.wer.errors import WordErrors
from slm.tasks.wer.references import References
from slm.tasks.wer.transcripts import read_transcripts
from tests.tasks.rescoring.samples import LISTS, SAMPLES, espnet, kaldi, kaldi_with_ids, write
from tests.tiny import random_model

NEMO = 'w0\t-1\n\t-2\nw1 w2\t-3\n"w1"\t"-4"\n'


def placed(folder, files):
    write(folder, files)
    return folder / "list" if "list" in files else folder


def dataset(path, format_name=None, **options):
    return Dataset([str(path)], ReadOptions(format_name, **options))


def read(path, format_name=None, **options):
    utterances = dataset(path, format_name, **options).utterances
    return {each.id: [(h.text, h.first_pass) for h in each.hypotheses] for each in utterances}


def rescore(path, weights, **request):
    run = Run(Request([str(path)], weights, **request))
    return run.rescore([Scorer(random_model(), "")], InProcess(1), seed=1)


def nearly(lists, tolerance=1e-6):
    return {
        utterance: [(text, pytest.approx(score, abs=tolerance)) for text, score in hypotheses]
        for utterance, hypotheses in lists.items()
    }


EXPECTED = {u: [(text, a / 10 + lm) for text, a, lm in each] for u, each in LISTS.items()}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_recognised_and_read_in_natural_logarithms(tmp_path, name):
    path = placed(tmp_path, SAMPLES[name])
    assert dataset(path).format.name == name.split()[0]
    assert read(path) == read(path, name.split()[0]) == nearly(EXPECTED)
    assert list(read(path)) == (sorted(LISTS) if "srilm" in name else list(LISTS))


@pytest.mark.parametrize("name", SAMPLES)
def test_files_saved_on_windows_and_compressed_read_alike(tmp_path, name):
    path = placed(tmp_path, SAMPLES[name])
    for file in filter(lambda file: file.is_file(), tmp_path.rglob("*")):
        text = file.read_text("utf-8").replace("\n", "\r\n") + "\r\n\r\n"
        file.write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert read(path) == nearly(EXPECTED)


@pytest.mark.parametrize("name", ["kaldi", "srilm 2", "srilm 3", "tsv parts"])
def test_the_old_language_model_is_kept_apart(tmp_path, name):
    utterances = Dataset([str(placed(tmp_path, SAMPLES[name]))], ReadOptions()).utterances
    assert [h.old_lm for h in next(utterances).hypotheses] == pytest.approx([-2, -1.5, -4])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_written_list_reads_back_with_the_new_totals(tmp_path, name):
    path = placed(tmp_path / "in", SAMPLES[name])
    write(tmp_path, {"words.txt": kaldi_with_ids()["words.txt"]})
    model = random_model()
    out = tmp_path / "out"
    rescore(path, Weights((2.0,), (0.0,), 0.5), write_list=str(out))

    def total(text, score):
        tokens = model.normaliser.tokens(model.tokeniser.split(text))
        return score + 2 * model.score([tokens], 1)[0].sum() + 0.5 * len(text.split())

    expected = {u: [(h[0], total(*h)) for h in each] for u, each in EXPECTED.items()}
    assert dataset(out).format.name == name.split()[0]
    assert read(out) == nearly(expected, 0.06 if name in ("srilm 1", "srilm 2") else 1e-5)


def test_hypotheses_and_costs_may_be_in_different_orders(tmp_path):
    files = kaldi()
    files["ac_cost"].reverse()
    files["text"][:3] = files["text"][2::-1]
    assert read(write(tmp_path, files) / "text") == nearly(EXPECTED)


def test_a_model_beside_a_list_is_not_taken_for_kaldis_costs(tmp_path):
    write(tmp_path, {"hyps.txt": SAMPLES["tsv"]["list"], "lm": "\\data\\\nngram 1=4"})
    assert read(tmp_path / "hyps.txt") == read(tmp_path) == nearly(EXPECTED)


def test_scales_change_the_first_pass(tmp_path):
    assert read(write(tmp_path, kaldi()), acoustic_scale=1.0)["u2"] == [("w2", -11)]
    assert read(tmp_path, decoder_lm_scale=5.0)["u2"] == [("w2", -3)]


def test_nemo_rows_are_grouped_by_beam_size_or_manifest(tmp_path):
    manifest = [json.dumps({"audio_filepath": f"a/{name}.wav"}) for name in "xy"]
    path = placed(tmp_path, {"list": NEMO, "manifest": manifest})
    lists = [[("w0", -1), ("", -2)], [("w1 w2", -3), ("w1", -4)]]
    assert read(path, beam_size=2) == dict(zip("01", lists, strict=True))
    corpus = Dataset([str(path)], ReadOptions(), manifest_path=str(tmp_path / "manifest"))
    assert [(each.id, len(each.hypotheses)) for each in corpus.utterances] == [("x", 2), ("y", 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--manifest"),
        ({"beam_size": 3}, "utterance '1' is left with 1 of 3"),
        ({"ids": "xyz"}, "utterance 'z' is left with 0 of 2"),
        ({"ids": "x", "beam_size": 2}, "list:3: rows go on after .* 'x'"),
    ],
)
def test_nemo_rows_that_cannot_be_grouped_are_refused(tmp_path, options, message):
    ids = options.pop("ids", "")
    path = placed(tmp_path, {"list": NEMO, "manifest": [json.dumps({"id": each}) for each in ids]})
    manifest = str(tmp_path / "manifest") if ids else None
    with pytest.raises(InputError, match=message):
        list(Dataset([str(path)], ReadOptions(**options), manifest_path=manifest).utterances)


def without(files, name):
    return {key: lines for key, lines in files.items() if key != name}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (espnet() | {"2best_recog/score": "call-7 -1"}, "text:2: utterance 'u10' is missing"),
        (espnet() | {"3best_recog/score": "call-7 -1\nu2 -1"}, "score:2: utterance 'u2' is miss"),
        (espnet() | {"4best_recog/text": "x w", "4best_recog/score": "x 1"}, "'x' is missing"),
        (espnet() | {"3best_recog/score": "call-7 tensor(nan)"}, "score:1: utterance 'call-7'"),
        (without(espnet(), "2best_recog/score"), "no file 'score'"),
        (kaldi() | {"lm_cost": kaldi()["lm_cost"][:-1]}, "text:6: utterance 'u10-2' is missing"),
        (kaldi() | {"text": kaldi()["text"][1:]}, "ac_cost:1: utterance 'call-7-1' is missing"),
        (kaldi() | {"text": "u w0"}, "'u' has no rank"),
        (without(kaldi(), "lm_cost"), "need a file named lm_cost"),
        (without(kaldi_with_ids(), "words.txt"), "'call-7-1' has the word id .* no words.txt"),
        ({"a.nbest": "-1 -2 1 w0", "b.nbest": ""}, "'b' has no hypotheses"),
        ({"a.nbest": "-1 -2 1 w0\n-1 nan 0"}, "a.nbest:2: utterance 'a' has the score 'nan'"),
        ({"a.nbest": "NBestList2.0\n(-1) w0"}, "a.nbest:2: in utterance 'a'"),
        ({"list": "0 ||| a ||| f= 1 ||| 1\n1 ||| b"}, "list:2: a line of utterance '1'"),
        ({"list": "a\tw0\t-1\nb\tw0\t-1\na\tw1\t-2"}, "'a' also occurs further up"),
        ({"list": "id,text,score\na,w0, w1,-1"}, "list:2: a row of utterance 'a' has 4 columns"),
        ({"list": "id\ttext\tscore\n"}, "there are no hypotheses"),
        ({"list": '{"id": "a", "text": "w0", "score": NaN}'}, "utterance 'a' has the score nan"),
        ({"list": '{"id": "a", "text": "w0"}'}, "utterance 'a' lacks"),
        ({"list": '{"id": "a", "hyps": []}'}, "utterance 'a' has no list"),
        ({"list": '{"a": {"hyp_1": {}}, "a": {}}'}, "'a' occurs twice"),
        ({"list": "just some words"}, "not a list or a lattice"),
        ({"list": ""}, "there are no hypotheses"),
    ],
)
def test_faults_name_the_utterance(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(placed(tmp_path, files))


@pytest.mark.parametrize("sign", [1, -1])
def test_lists_that_look_like_costs_get_a_warning(tmp_path, caplog, sign):
    rows = [f"u{n}\tw{cost}\t{sign * cost}" for n in range(10) for cost in (1, 2)]
    read(placed(tmp_path, {"list": rows}))
    assert ("check the scores' sign" in caplog.text) == (sign > 0)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_written_table_runs_no_formula_and_reads_back(tmp_path, delimiter):
    texts = ["=1+1", "@SUM(A1)", "-2+cmd|x", "''=a", "- yes", "-2+3"]
    rows = [("id", "text", "score"), *(("=u", text, "-1") for text in texts)]
    path, out = placed(tmp_path, {"list": map(delimiter.join, rows)}), tmp_path / "out"
    rescore(path, Weights((0.0,), (0.0,)), write_list=str(out))
    _, *cells = csv.reader(out.read_text().splitlines(), delimiter=delimiter)
    guarded = ["'=1+1", "'@SUM(A1)", "'-2+cmd|x", "''=a", "- yes", "'-2+3"]
    assert [row[:3] for row in cells] == [["'=u", text, "-1"] for text in guarded]
    assert read(out) == read(path)


@pytest.mark.parametrize(
    ("row", "ids", "fate"),
    [("Total,,-3", ["u", "Total"], "read as data"), (",Total,-3", ["u"], "is not read")],
)
def test_a_row_that_may_hold_totals_is_named(tmp_path, caplog, row, ids, fate):
    assert list(read(placed(tmp_path, {"list": f"id,text,score\nu,a,-1\nu,b,-2\n{row}"}))) == ids
    assert re.search(f"list:4: .*{fate}", caplog.text)


@pytest.mark.parametrize("name", [*(n for n in SAMPLES if n.split()[0] != "espnet"), "nemo"])
def test_a_list_has_a_limit(tmp_path, monkeypatch, name):
    path = placed(tmp_path, SAMPLES.get(name, {"list": "a\t-1\nb\t-2\nc\t-3"}))
    monkeypatch.setattr("slm.tasks.rescoring.formats.base.MAX_HYPOTHESES", 3)
    assert max(map(len, read(path, beam_size=3).values())) == 3
    monkeypatch.setattr("slm.tasks.rescoring.formats.base.MAX_HYPOTHESES", 2)
    with pytest.raises(
        InputError, match=r":\d: the list of utterance '(call-7|0)' has more than 2"
    ):
        read(path, beam_size=3)


@pytest.mark.parametrize("row", ["u ||| {} ||| f= 1 ||| -1", "u\t{}\t-1", "-1 -2 1 {}", "{}\t-1"])
def test_an_endless_list_is_refused_as_it_is_read(tmp_path, monkeypatch, row):
    monkeypatch.setattr("slm.tasks.rescoring.formats.base.MAX_LIST_CHARACTERS", 20_000)
    lines = iter([row.format("w" * 100)] * 2000)
    monkeypatch.setattr("slm.tasks.rescoring.formats.base.read_lines", lambda path: lines)
    write(tmp_path, {"list": "", "ref": "u w"})
    with pytest.raises(InputError, match=r"list:1: the list .* 20,000 characters"):
        Dataset([str(tmp_path / "list")], ReadOptions(), [str(tmp_path / "ref")])
    assert len(list(lines)) > 1000


@pytest.mark.parametrize("header", ["id,text,score\n", ""])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_quoted_cell_may_have_two_lines(tmp_path, header, delimiter):
    text = f'{header}u,"w0\nw1",-1\nu,"w2\n\nw3",-2\n'.replace(",", delimiter)
    path, out = placed(tmp_path, {"list": text}), tmp_path / "out"
    rescore(path, Weights((0.0,), (0.0,)), write_list=str(out), output=str(tmp_path / "best"))
    assert read(path) == read(out) == {"u": [("w0\nw1", -1), ("w2\n\nw3", -2)]}
    assert (tmp_path / "best").read_text() == "u w0 w1\n"


@pytest.mark.parametrize(
    ("fields", "unused"),
    [
        ({"score": -1, "am_score": -2, "lm": -3}, ["am_score, lm"]),
        ({"am_score": -1, "lm_score": -2, "ctc_score": -3}, ["ctc_score"]),
        ({"cost": 1, "Confidence": 0.5}, ["Confidence"]),
        ({"score": -1, "rank": 1, "first_pass": -2, "slm_logprob": -3}, []),
    ],
)
def test_scores_that_are_not_used_get_one_warning(tmp_path, caplog, fields, unused):
    records = [{"id": u, "text": text, **fields} for u in "uv" for text in "ab"]
    table = [",".join(map(str, row)) for row in (records[0], *map(dict.values, records))]
    for lines in (table, map(json.dumps, records)):
        caplog.clear()
        read(placed(tmp_path, {"list": lines}))
        assert re.findall(r"list:\d: the scores in (.*) are not used", caplog.text) == unused


def test_real_lists(data_dir):
    moses = read(data_dir / "moses_nbest/NBEST")
    assert [len(each) for each in moses.values()] == [100] * 3
    assert moses["0"][0] == ("this should also be there is looking further .", -14.6262)
    folder = data_dir / "librispeech_nbest/dev_other"
    lists, references = read(folder), References(read_transcripts(str(folder / "ref.text")))
    errors = [references.take(name).errors(each[0][0]) for name, each in lists.items()]
    assert {len(each) for each in lists.values()} == {10}
    assert WordErrors.total(errors).wer == pytest.approx(16.76, abs=0.005)
