"""The registry of open corpora, and their download."""

import hashlib
import logging
import re
import shlex
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from slm.io import atomic_output, check_writable, make_folder, read_toml
from slm.io.errors import InputError, SettingError
from slm.io.progress import inform
from slm.io.resources import resource_path

RETRIES = 2
CONNECTIONS = 4
TIMEOUT_SECONDS = 30
DOCUMENTS_PER_REPORT = 25


class Split(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`path` holds the split itself, or lists its documents under the heading `section`, if any."""

    path: str
    sha256: str
    section: str | None = None


class Documents(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How to find the files of a corpus that is published as one file a document."""

    path: str
    id_pattern: str

    def paths(self, listing: bytes, section: str | None) -> list[str]:
        text = listing.decode("utf-8-sig", errors="replace")
        if section is not None:
            _, *parts = re.split(r"^#+ +(.*?)\s*$", text, flags=re.MULTILINE)
            text = dict(zip(parts[::2], parts[1::2], strict=True)).get(section, "")
        return [self.path.format(id=id_) for id_ in re.findall(self.id_pattern, text, re.MULTILINE)]


class Download(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One entry of corpora/registry.toml."""

    name: str
    description: str
    licence: str
    commercial_use: str
    credit: str
    homepage: str
    base_url: str
    suffix: str
    next_command: str
    splits: dict[str, Split]
    documents: Documents | None = None

    def checksum(self, content: bytes) -> str:
        """SHA-256; for joined documents, without ASCII white space, so that any join matches."""
        return hashlib.sha256(b"".join(content.split()) if self.documents else content).hexdigest()

    def command_for(self, files: Mapping[str, Path]) -> str:
        """A shell command that puts the downloaded files to use."""
        quoted = {split: shlex.quote(str(path)) for split, path in files.items()}
        return self.next_command.format_map(quoted)


def list_corpora() -> list[Download]:
    registry = read_toml(resource_path("registry.toml"))
    return [msgspec.convert({"name": name, **entry}, Download) for name, entry in registry.items()]


def find_corpus(name: str) -> Download:
    corpora = {corpus.name: corpus for corpus in list_corpora()}
    if name not in corpora:
        raise SettingError(f"no corpus is called {name!r}", f"Choose from {', '.join(corpora)}")
    return corpora[name]


def download_corpus(corpus: Download, folder: Path) -> dict[str, Path]:
    """Leaves a verified file for each split in `folder`, and fetches only those not yet there."""
    files = {name: folder / f"{name}{corpus.suffix}" for name in corpus.splits}
    missing = [name for name in files if not _is_intact(corpus, corpus.splits[name], files[name])]
    make_folder(folder)
    for name in missing:
        check_writable(files[name])
    for name, path in files.items():
        if name not in missing:
            inform(f"{path}: already there")
            continue
        inform(f"{path}: wrong checksum, replacing" if path.exists() else f"{path}: downloading")
        content = _fetch_split(corpus, corpus.splits[name])
        with atomic_output(path) as output:
            output.write(content)
    return files


def _is_intact(corpus: Download, split: Split, path: Path) -> bool:
    try:
        return corpus.checksum(path.read_bytes()) == split.sha256
    except OSError:
        return False


def _fetch_split(corpus: Download, split: Split) -> bytes:
    content = _fetch(corpus, split.path)
    if corpus.documents:
        paths, documents = corpus.documents.paths(content, split.section), []
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            for done, document in enumerate(pool.map(lambda path: _fetch(corpus, path), paths), 1):
                documents.append(document.rstrip() + b"\n")
                if done % DOCUMENTS_PER_REPORT == 0 or done == len(paths):
                    inform(f"  {done} of {len(paths)} documents")
        content = b"".join(documents)
    # Not pooch's own check, which would need a checksum for each document.
    if (checksum := corpus.checksum(content)) != split.sha256:
        raise InputError(
            f"the download's checksum is {checksum}, not {split.sha256}, so it was discarded",
            f"Run the command again, or get the corpus from {corpus.homepage}",
            corpus.base_url + split.path,
        )
    return content


def _fetch(corpus: Download, path: str) -> bytes:
    import pooch  # here, since it would slow the start of every command

    pooch.get_logger().setLevel(logging.WARNING)
    download = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
    try:
        with TemporaryDirectory() as folder:
            files = pooch.Pooch(folder, corpus.base_url, {path: None}, retry_if_failed=RETRIES)
            return Path(files.fetch(path, downloader=download)).read_bytes()
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else error.strerror or type(error).__name__
        raise InputError(
            f"the download failed ({reason})",
            "Check the network and run the command again; finished files are kept. "
            f"Or get the corpus from {corpus.homepage}",
            corpus.base_url + path,
        ) from error
