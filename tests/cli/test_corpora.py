"""Runs `slm corpora` on the real registry's layouts, with made-up files on a loopback server."""

import hashlib
import json
import shlex
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from slm.cli.corpora import command as corpora
from slm.data import downloads
from slm.io.errors import InputError, OutputError, SettingError

SPLITS_MD = b"""# Splits

The train / dev / test / test2 splits.

## dev

  * GUM_bio_c
  * GUM_reddit_x

## test

  * GUM_news_d

## test2

  * GENTLE_poetry_y

## train

  * GUM_academic_a
  * GUM_reddit_z
  * GUM_letter_b2
"""
UPSTREAM = {
    "/sst/data/sst/train.txt": b"(A a)\n(B b)\n",
    "/sst/data/sst/dev.txt": b"(C c)\n",
    "/sst/data/sst/test.txt": b"(D d)\n",
    "/craft/articles/ids/craft-ids-train.txt": b"11\n12\n",
    "/craft/articles/ids/craft-ids-dev.txt": b"13\r\n",
    "/craft/articles/ids/craft-ids-test.txt": b"14",
    "/craft/structural-annotation/treebank/penn/11.tree": b"(A a)",
    "/craft/structural-annotation/treebank/penn/12.tree": b"(B b)\n\n",
    "/craft/structural-annotation/treebank/penn/13.tree": b"(C c)\n",
    "/craft/structural-annotation/treebank/penn/14.tree": b"(D d)\n",
    "/gum/splits.md": SPLITS_MD,
    "/gum/const/GUM_academic_a.ptb": b"(A a)",
    "/gum/const/GUM_letter_b2.ptb": b"(B b)",
    "/gum/const/GUM_bio_c.ptb": b"(C c)",
    "/gum/const/GUM_news_d.ptb": b"(D d)",
}
EXPECTED = {"train": b"(A a)\n(B b)\n", "dev": b"(C c)\n", "test": b"(D d)\n"}
SST_DEV = "/sst/data/sst/dev.txt"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        is_cut = self.server.requests.count(self.path) <= self.server.cuts.get(self.path, 0)
        self.wfile.write(content[:3] if is_cut else content)

    def log_message(self, *arguments):
        pass


def served_locally(corpus, port):
    splits = {}
    for name, split in corpus.splits.items():
        content = EXPECTED[name]
        if corpus.documents:
            content = content.translate(None, b" \n")
        splits[name] = replace(split, sha256=hashlib.sha256(content).hexdigest())
    return replace(corpus, base_url=f"http://127.0.0.1:{port}/{corpus.name}/", splits=splits)


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every corpus is redirected here, so that no test can reach a public address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cuts, server.requests = dict(UPSTREAM), {}, []
        local = [served_locally(corpus, server.server_port) for corpus in downloads.list_corpora()]
        monkeypatch.setattr(downloads, "list_corpora", lambda: local)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)  # between retries
        monkeypatch.chdir(tmp_path)
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def run(*arguments):
    result = CliRunner().invoke(corpora, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result


def contents(folder):
    return {path.stem: path.read_bytes() for path in Path(folder).iterdir()}


def test_list_gives_licences_without_downloading(server):
    assert "Licence: CC BY 3.0\n  Commercial use: allowed" in run("list").stdout
    listed = {entry["name"]: entry for entry in json.loads(run("list", "--json").stdout)["corpora"]}
    assert listed["gum"]["commercial_use"] == "not allowed"
    assert server.requests == []


@pytest.mark.parametrize("name", ["sst", "craft", "gum"])
def test_get_leaves_three_files(name):
    run("get", name)
    assert contents(f"data/{name}") == EXPECTED


def test_results_go_to_stdout_and_progress_to_stderr():
    result = run("get", "craft")
    assert "CC BY 3.0" in result.stdout
    assert "Verspoor" in result.stdout
    assert "slm train data/craft/train.mrg --dev data/craft/dev.mrg" in result.stdout
    assert "downloading" not in result.stdout
    assert "2 of 2 documents" in result.stderr


def test_json_has_the_files_and_a_command_quoted_for_the_shell():
    result = run("get", "craft", "--to", "my data/trees", "--json", "--quiet")
    fields = json.loads(result.stdout)
    assert Path(fields["files"]["dev"]).read_bytes() == EXPECTED["dev"]
    assert shlex.split(fields["next_command"])[2] == "my data/trees/train.mrg"
    assert result.stderr == ""


@pytest.mark.parametrize("name", ["sst", "craft"])
def test_a_rerun_fetches_nothing(server, name):
    run("get", name)
    server.requests.clear()
    assert run("get", name).stderr.count("already there") == 3
    assert server.requests == []


def test_a_rerun_replaces_only_a_damaged_file(server):
    run("get", "sst")
    Path("data/sst/dev.txt").write_bytes(b"(C")
    server.requests.clear()
    assert "wrong checksum" in run("get", "sst").stderr
    assert server.requests == [SST_DEV]
    assert contents("data/sst") == EXPECTED


@pytest.mark.parametrize(
    ("name", "path"),
    [("sst", SST_DEV), ("gum", "/gum/const/GUM_bio_c.ptb")],
    ids=["whole", "joined"],
)
@pytest.mark.parametrize(
    ("fault", "message"),
    [("changed", "checksum is"), ("missing", "HTTP 404"), ("cut", "download failed")],
)
def test_a_failed_download_leaves_only_finished_files(server, name, path, fault, message):
    if fault == "cut":
        server.cuts[path] = downloads.RETRIES + 1
    else:
        server.files[path] = b"(C x)\n" if fault == "changed" else None
    with pytest.raises(InputError, match=message):
        run("get", name)
    assert contents(f"data/{name}") == {"train": EXPECTED["train"]}


def test_a_failed_download_leaves_an_old_file_untouched(server):
    Path("dev.txt").write_bytes(b"old")
    server.files[SST_DEV] = b"wrong"
    with pytest.raises(InputError):
        run("get", "sst", "--to", ".")
    assert Path("dev.txt").read_bytes() == b"old"


def test_a_connection_cut_once_is_tried_again(server):
    server.cuts[SST_DEV] = 1
    run("get", "sst")
    assert contents("data/sst") == EXPECTED


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(SettingError, match=r"'wsj'.*craft, gum"):
        run("get", "wsj")
    assert not Path("data").exists()


@pytest.mark.parametrize("folder", ["file", "taken"])
def test_an_unusable_folder_is_refused_before_any_download(server, folder):
    Path("file").touch()
    Path("taken/test.txt").mkdir(parents=True)
    with pytest.raises(OutputError):
        run("get", "sst", "--to", folder)
    assert server.requests == []


def test_pooch_is_imported_only_for_a_download():
    check = "import sys, slm.cli.corpora; sys.exit('pooch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=Path(__file__).parents[2], check=True)
