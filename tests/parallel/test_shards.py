"""--shard and --parts."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from slm.parallel import jobs, shards
from slm.training.checkpoint import Checkpoint
from tests.parallel.commands import LINES, SMALL, in_one_process, outcome, run
from tests.parallel.pool import ROOT
from tests.tasks.rescoring.samples import SAMPLES, write

FIXTURES = Path(__file__).parents[1] / "fixtures"


def write_parts(line, folder, count):
    """The number of pieces in each."""
    line = f"{line.replace('OUT', str(folder / 'out'))} --json --parts {folder}/parts"
    reports = (run(f"{line} --shard {number + 1}/{count}").stdout for number in range(count))
    return [json.loads(report)["pieces"] for report in reports]


@pytest.mark.parametrize("line", LINES)
def test_merged_parts_equal_one_process(line, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "PIECE_TOKENS", 25 if "lattices" in line else 800)
    assert all(write_parts(line, tmp_path, 3))
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]
    assert outcome(f"{line} --parts {tmp_path}/parts", tmp_path) == in_one_process(line)


def test_the_merge_searches_nothing_and_a_shard_may_be_empty(tmp_path, monkeypatch):
    expected = outcome("ppl m.slm dev", tmp_path)
    assert write_parts("ppl m.slm dev", tmp_path, 3) == [1, 0, 0]
    monkeypatch.delattr("slm.lm.structured.StructuredModel.prepare")
    monkeypatch.delattr("slm.lm.structured.StructuredModel.searcher")
    assert outcome(f"ppl m.slm dev --parts {tmp_path}/parts", tmp_path) == expected


@pytest.mark.parametrize("name", ["moses", "tsv costs", "mlm-scoring", "jsonl nested"])
def test_a_shard_prints_no_list_and_the_merge_keeps_its_format(name, tmp_path):
    write(tmp_path / "in", SAMPLES[name])
    line = f"rescore n.slm {tmp_path}/in --write-list -"
    shard = run(f"{line} --parts {tmp_path}/parts --shard 1/1").stdout
    assert [row.split()[0] for row in shard.splitlines()] == ["part", "pieces"]
    merged, whole = run(f"{line} --parts {tmp_path}/parts"), run(line)
    assert (merged.stdout, merged.stderr) == (whole.stdout, whole.stderr)
    assert merged.stderr.count("n.slm does not know") == 1


def test_a_stopped_merge_of_parses_resumes(tmp_path, monkeypatch):
    line = f"train --init m.slm --text text --em 1 {SMALL} -o OUT"
    expected, save = outcome(line, tmp_path), Checkpoint.save
    write_parts(line, tmp_path, 2)

    def save_and_stop(self, name, *others):
        save(self, name, *others)
        if name.endswith("parsing 3"):
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    line += f" --parts {tmp_path}/parts"
    run(line.replace("OUT", f"{tmp_path}/out"), 130)
    assert outcome(f"{line} --resume", tmp_path) == expected


@pytest.fixture(scope="module")
def written(folder, tmp_path_factory):
    place = tmp_path_factory.mktemp("written")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "PIECE_TOKENS", 800)
        write_parts(f"ppl {folder}/m.slm {folder}/text", place, 3)
    return place / "parts"


class TestRefusals:
    @pytest.fixture
    def parts(self, written, tmp_path):
        return Path(shutil.copytree(written, tmp_path / "parts"))

    @staticmethod
    def error(parts, line="ppl m.slm text"):
        result = run(f"{line} --parts {parts}", 1)
        assert not result.stdout
        (message,) = result.stderr.splitlines()
        return message

    def test_missing(self, parts):
        (parts / "1-of-3.part").unlink()
        (parts / "3-of-3.part").unlink()
        assert "no part for --shard 1/3, 3/3" in self.error(parts)
        assert "no parts here" in self.error(parts / "nowhere")

    def test_repeated(self, parts):
        shutil.copy(parts / "1-of-3.part", parts / "2-of-3.part")
        assert "1-of-3.part and 2-of-3.part are both shard 1/3" in self.error(parts)

    def test_another_count(self, parts):
        run(f"ppl m.slm dev --parts {parts} --shard 2/2")
        assert "1-of-3.part is one of 3, and 2-of-2.part of 2" in self.error(parts)

    def test_truncated_or_altered(self, parts):
        whole = (parts / "2-of-3.part").read_bytes()
        cut = [whole[:size] for size in (0, 5, 40, len(whole) // 2, -65, -1)]
        for content in [*cut, whole + b"\n", whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]]:
            (parts / "2-of-3.part").write_bytes(content)
            assert "2-of-3.part: this part is truncated or damaged" in self.error(parts)
        (parts / "2-of-3.part").write_bytes(whole.replace(b'version":1', b'version":2'))
        assert "format version 2" in self.error(parts)

    @pytest.mark.parametrize(
        ("line", "message"),
        [
            ("ppl n.slm text", "2-of-3.part came from another model"),
            ("ppl m.slm text --depth 2", "2-of-3.part came from other settings: search was"),
            ("parse m.slm text", "2-of-3.part came from `slm parse`, and this is `slm ppl`"),
            ("ppl m.slm dev text", "2-of-3.part: this part is from another input"),
            ("ppl m.slm dev", "2-of-3.part: this part is from another, shorter input"),
        ],
    )
    def test_one_job_differed(self, parts, line, message):
        run(f"{line} --parts {parts} --shard 2/3")
        assert message in self.error(parts)

    def test_the_input_has_lost_its_end(self, parts, tmp_path):
        (tmp_path / "empty").write_text("\n")
        assert "longer input" in self.error(parts, f"ppl m.slm {tmp_path}/empty")

    def test_other_kernels_get_a_warning(self, parts, monkeypatch):
        monkeypatch.setattr(shards, "instruction_set", lambda: "others")
        assert "SLM_ISA" in run(f"ppl m.slm text --parts {parts}").stderr


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("ppl m.slm text --shard 1/2", "--parts DIR"),
        ("ppl m.slm text --shard 0/2 --parts p", "from 1 to N"),
        ("ppl m.slm text --shard 3/2 --parts p", "from 1 to N"),
        ("ppl m.slm text --cluster ''", "tcp://head:8786"),
        ("rescore m.slm lattices --tune lattices ref --shard 1/2 --parts p", "--save-weights"),
        ("train few.mrg --text text --shard 1/2 --parts p", "--init MODEL"),
        ("train --init m.slm --text text --minutes 1 --shard 1/2 --parts p", "--epochs"),
        ("train few.mrg -o x.slm --cluster local", "give --text or --em 1"),
    ],
)
def test_bad_usage_gets_its_remedy(line, remedy):
    assert remedy in run(line, 2).stderr
    assert not Path("p").exists()


@pytest.mark.parametrize("job", ["ppl", "parse", "evaluate", "lists", "lattice", "train"])
def test_parts_of_format_1_still_merge(job, tmp_path, monkeypatch):
    monkeypatch.undo()
    monkeypatch.chdir(FIXTURES / "parts-v1")
    line, printed = json.loads(Path("commands.json").read_text())[job]
    line = line.replace("OUT", f"{tmp_path}/out")
    assert printed in run(f"{line} --parts {job}").stdout


def test_commands_start_without_dask():
    code = "import sys, slm.cli.ppl, slm.cli.parse, slm.cli.rescore, slm.cli.train\n"
    code += "assert not {'dask', 'distributed'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
