"""One synthetic set of lists in every format, written from the formats' descriptions."""

import json
import math

# By utterance: the words, and an acoustic and an LM score. Lists are uneven, and best first.
LISTS = {
    "call-7": [("w0 w1", -30.0, -2.0), ("W0 DON'T", -40.0, -1.5), ("", -50.0, -4.0)],
    "u2": [("w2", -10.0, -1.0)],
    "u10": [("w3 w3 café", -20.0, -3.0), ("w3 w3 café", -25.0, -3.0)],
}
ROWS = [
    (utterance, rank, text, acoustic, lm, acoustic / 10 + lm)
    for utterance, hypotheses in LISTS.items()
    for rank, (text, acoustic, lm) in enumerate(hypotheses, 1)
]
BYTELOG = 1024 / 10000.5
LN_10 = math.log(10)


def write(folder, files):
    """Each file's text is given as a string, or as a list of lines."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else "\n".join(text), "utf-8")
    return folder


def _gathered(pairs):
    files = {}
    for name, line in pairs:
        files.setdefault(name, []).append(line)
    return files


def espnet(job=lambda utterance: ""):
    return _gathered(
        (f"{job(u)}{rank}best_recog/{part}", f"{u} {value}")
        for u, rank, text, _, _, total in ROWS
        for part, value in (("text", text), ("score", f"tensor({total}, device='cuda:0')"))
    )


def kaldi(names=("text", "ac_cost", "lm_cost"), spell=str):
    return _gathered(
        (name, f"{u}-{rank} {value}")
        for u, rank, text, acoustic, lm, _ in ROWS
        for name, value in zip(names, (spell(text), -acoustic, -lm), strict=True)
    )


def kaldi_with_ids():
    words = ["<eps>", *sorted({word for row in ROWS for word in row[2].split()})]
    files = kaldi(
        ("archives.1/words", "archives.1/acwt", "archives.1/lmwt.withlm"),
        lambda text: " ".join(str(words.index(word)) for word in text.split()),
    )
    return files | {"words.txt": [f"{word} {number}" for number, word in enumerate(words)]}


def _timed(text, lm):
    """Each word has two phones, the last of one frame, and `<s>` has the whole LM score."""
    units = [f"<s> ( st: 0 et: 0.9 g: {lm / BYTELOG} a: -1 )"]
    for n, word in enumerate(text.split(), 1):
        units.append(f"{word} ( st: {n} et: {n}.9 g: 0 a: -5 ) ax ( st: {n} et: {n}.5 g: 0 a: -2 )")
        units.append(f"t ( st: {n}.9 et: {n}.9 g: 0 a: -3 )")
    return " ".join(units)


def srilm(version):
    files = {f"{u}.nbest": [f"NBestList{version}.0"] if version < 3 else [] for u in LISTS}
    for u, _, text, acoustic, lm, total in ROWS:
        columns = f"{acoustic / 10 / LN_10} {lm / 8 / LN_10} {len(text.split())} {text} </s>"
        scored = f"({total / BYTELOG}) {_timed(text, lm) if version == 2 else text}"
        files[f"{u}.nbest"].append(columns if version == 3 else scored)
    return files


def _mlm_scoring():
    whole = {u: {"ref": "w0"} for u in LISTS}
    for u, rank, text, *_, total in reversed(ROWS):
        whole[u][f"hyp_{rank * 5}"] = {"score": total, "text": f" {text}"}
    return json.dumps(whole, indent=2)


def _espnet_1():
    whole = {u: {"output": [], "utt2spk": "s"} for u in LISTS}
    for u, _, text, *_, total in ROWS:
        spelled = "".join(f"▁{word}" for word in text.split()) + "<eos>"
        whole[u]["output"].append({"rec_text": spelled, "score": total, "text": "w0"})
    return json.dumps({"utts": whole}, indent=4)


def _lines(line, *header):
    return {"list": [*header, *(line(*row) for row in ROWS)]}


SAMPLES = {
    "espnet": espnet(),
    "espnet jobs": espnet(lambda u: f"logdir/output.{list(LISTS).index(u) + 9}/"),
    "kaldi": kaldi(),
    "kaldi renamed": kaldi(("1.trans.txt", "1.ac-costs.txt", "1.lm-costs.txt")),
    "kaldi ids": kaldi_with_ids(),
    "srilm 1": srilm(1),
    "srilm 2": srilm(2),
    "srilm 3": srilm(3),
    "moses": _lines(lambda u, r, text, a, lm, t: f"{u} ||| {text}  ||| LM0= {lm} ||| {t} ||| 0-0"),
    "moses old": _lines(lambda u, r, text, a, lm, t: f"{u}||| {text} |0-1| ||| lm: {lm} ||| {t}"),
    "mlm-scoring": {"list": _mlm_scoring()},
    "espnet1": {"list": _espnet_1()},
    "tsv": _lines(lambda u, r, text, a, lm, t: f"{u}\t{text}\t{t}"),
    "tsv ranked": _lines(lambda u, r, text, a, lm, t: f"{u}\t{r}\t{t}\t{text}"),
    "tsv costs": _lines(lambda u, r, text, a, lm, t: f"{-t}\t{u}\t{text}", "Cost\tUtt ID\tHyp"),
    "tsv parts": _lines(
        lambda u, r, text, a, lm, t: f"{u},{text},{a / 10},{lm}", "id,text,am_score,lm_score"
    ),
    "tsv spreadsheet": _lines(
        lambda u, r, text, a, lm, t: f'"{u}";"{text}";{t}'.replace(".", ","),
        "My lists;;",
        "id;text;score",
    ),
    "jsonl": _lines(lambda u, r, text, a, lm, t: json.dumps({"id": u, "text": text, "score": t})),
    "jsonl nested": {
        "list": [
            json.dumps({"utt_id": u, "hyps": [{"text": t, "score": a / 10 + m} for t, a, m in h]})
            for u, h in LISTS.items()
        ]
    },
}
