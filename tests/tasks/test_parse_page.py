import csv
import json
import math
import re

import pytest

from tests.cli.test_commands import fields, run
from tests.tiny_ngrams import FIXTURES


@pytest.mark.parametrize("flags", [(), ("--depth", 1)])
def test_the_page_has_the_whole_model_s_surprisals_and_next_words(tmp_path, flags):
    text, page = tmp_path / "text", tmp_path / "page.html"
    text.write_text("w1 w2 w1 new w2 w1\n")
    arguments = FIXTURES / "ensemble-v1.slm", text, *flags
    run("parse", *arguments, "--html", page)
    data = json.loads(re.search(r'application/json">(.*?)</script>', page.read_text("utf-8"))[1])
    *steps, end = data["sentences"][0]["steps"]
    table = csv.DictReader(run("surprisal", *arguments).stdout.splitlines(), delimiter="\t")
    bits = [float(row["surprisal"]) for row in table]
    assert [step["surprisal"] for step in steps[1:]] == pytest.approx(bits, abs=1e-5)
    whole = -fields("ppl", *arguments)["logprob10"] / math.log10(2)
    assert sum(bits) + end["surprisal"] == pytest.approx(whole, abs=1e-4)
    assert -math.log2(dict(steps[5]["next"])["w1"]) == pytest.approx(bits[5], abs=1e-4)
