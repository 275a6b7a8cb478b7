import json
import re

import pytest
from click.testing import CliRunner

from slm.cli.main import slm
from slm.data.synthetic import generate_treebank
from slm.experiments.report import Report, Section, Table, write_report
from slm.experiments.splits import wsj_splits
from slm.io.errors import InputError


def run(*arguments):
    result = CliRunner().invoke(slm, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_the_experiment_reports_what_the_commands_measure_and_is_not_repeated(tmp_path):
    pytest.importorskip("matplotlib")
    trees, out = generate_treebank(140, 0), tmp_path / "out"
    splits = {"train": trees[:100], "dev": trees[100:120], "test": trees[120:] + trees[:2]}
    command = ["experiment", "xu2003", "--quick", "--threads", 1, "--json", "-o", out]
    for name, part in splits.items():
        (tmp_path / name).write_text("\n".join(part))
        command += [f"--{name}", tmp_path / name]
    first = run(*command)
    results = json.loads(first.stdout)
    assert results == json.loads((out / "results.json").read_text())
    assert "2 of the 22 test sentences also occur in training" in first.stderr
    assert len(results["models"]) == 11
    for name in ("di-2H-E3", "neural-3H-1OP-E1"):
        cell = results["models"][name]
        alone = json.loads(run("ppl", out / cell["model"], tmp_path / "test", "--json").stdout)
        assert cell["sweep"][0] == pytest.approx(alone["ppl"]) == cell["test_ppl"]
        assert cell["sweep"][-1] == pytest.approx(results["trigram"]["test_ppl"])
    page = (out / "report.html").read_text()
    assert (page.count("<table>"), page.count('src="data:image/svg')) == (4, 3)
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert "| KN-E3 |" in (out / "report.md").read_text()

    again = run(*command)
    assert again.stdout == first.stdout
    assert "Training" not in again.stderr
    longer = run(*command, "--em-epochs", 1)
    assert re.findall(r"Training (\S+)\.\n", longer.stderr) == ["neural-3H-1OP-E1"]
    assert json.loads(longer.stdout)["setup"]["em_epochs"] == 1
    assert len(list((out / "models").iterdir())) == 12


def test_the_wsj_is_split_by_section_wherever_its_files_lie(tmp_path):
    for section in range(25):
        folder = tmp_path / f"parsed/mrg/WSJ/{section:02}"
        folder.mkdir(parents=True)
        (folder / f"WSJ_{section:02}01.MRG").touch()
        (folder / f"wsj_{section:02}01.pos").touch()
    sections = [[int(path[-8:-6]) for path in part] for part in wsj_splits(str(tmp_path))]
    assert sections == [list(range(21)), [21, 22], [23, 24]]
    (tmp_path / "parsed/mrg/WSJ/07/WSJ_0701.MRG").unlink()
    with pytest.raises(InputError, match="section 07"):
        wsj_splits(str(tmp_path))


def test_text_stays_text_in_a_report(tmp_path):
    text = "<script>a|b</script>"
    write_report(Report(text, [Section(text, [text, Table([text], [[text]])])], {}), tmp_path)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.md").read_text().count(r"\<script\>a\|b\</script\>") == 5
