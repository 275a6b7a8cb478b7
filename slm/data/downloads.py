"""The registry of open corpora, and their download."""

import hashlib
import io
import re
import shlex
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slm.io import atomic_output, check_writable, make_folder, read_toml
from slm.io.errors import InputError, SettingError
from slm.io.resources import resource_path

ATTEMPTS = 3
CONNECTIONS = 4
TIMEOUT_SECONDS = 30
DOCUMENTS_PER_REPORT = 25

Report = Callable[[str], None]


@dataclass(frozen=True)
class Split:
    """`path` holds the split itself, or lists its documents under the heading `section`, if any."""

    path: str
    sha256: str
    section: str | None = None


@dataclass(frozen=True)
class Documents:
    """How to find the files of a corpus that is published as one file a document."""

    path: str
    id_pattern: str


@dataclass(frozen=True)
class Download:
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
    splits: Mapping[str, Split]
    documents: Documents | None = None

    def checksum(self, content: bytes) -> str:
        """SHA-256; for joined documents, without ASCII white space, so that any join matches."""
        if self.documents is not None:
            content = b"".join(content.split())
        return hashlib.sha256(content).hexdigest()

    def command_for(self, files: Mapping[str, Path]) -> str:
        """A shell command that puts the downloaded files to use."""
        quoted = {split: shlex.quote(str(path)) for split, path in files.items()}
        return self.next_command.format_map(quoted)


def list_corpora() -> list[Download]:
    registry = read_toml(resource_path("registry.toml"))
    return [_parse_entry(name, entry) for name, entry in registry.items()]


def find_corpus(name: str) -> Download:
    corpora = {corpus.name: corpus for corpus in list_corpora()}
    if name not in corpora:
        raise SettingError(f"no corpus is called {name!r}", f"Choose from {', '.join(corpora)}")
    return corpora[name]


def download_corpus(
    corpus: Download, folder: Path, report: Report = lambda message: None
) -> dict[str, Path]:
    """Leaves a verified file for each split in `folder`, and fetches only those not yet there."""
    files = {name: folder / f"{name}{corpus.suffix}" for name in corpus.splits}
    missing = [name for name in files if not _is_intact(corpus, corpus.splits[name], files[name])]
    make_folder(folder)
    for name in missing:
        check_writable(files[name])

    for name, path in files.items():
        if name not in missing:
            report(f"{path}: already there")
            continue
        report(f"{path}: wrong checksum, replacing" if path.exists() else f"{path}: downloading")
        content = _fetch_split(corpus, corpus.splits[name], report)
        with atomic_output(path) as output:
            output.write(content)
    return files


def _parse_entry(name: str, entry: dict[str, Any]) -> Download:
    fields = {**entry, "name": name}
    fields["splits"] = {split: Split(**table) for split, table in entry["splits"].items()}
    if "documents" in entry:
        fields["documents"] = Documents(**entry["documents"])
    return Download(**fields)


def _is_intact(corpus: Download, split: Split, path: Path) -> bool:
    try:
        return corpus.checksum(path.read_bytes()) == split.sha256
    except OSError:
        return False


def _fetch_split(corpus: Download, split: Split, report: Report) -> bytes:
    url = corpus.base_url + split.path
    content = _fetch(url, corpus.homepage)
    if corpus.documents is not None:
        ids = _listed_ids(content, split.section, corpus.documents.id_pattern)
        urls = [corpus.base_url + corpus.documents.path.format(id=id_) for id_ in ids]
        content = _fetch_joined(urls, corpus.homepage, report)
    checksum = corpus.checksum(content)
    if checksum != split.sha256:
        raise InputError(
            f"the download's checksum is {checksum}, not {split.sha256}, so it was discarded",
            f"Run the command again, or get the corpus from {corpus.homepage}",
            url,
        )
    return content


def _listed_ids(listing: bytes, section: str | None, id_pattern: str) -> list[str]:
    text = listing.decode("utf-8-sig", errors="replace")
    if section is not None:
        _, *parts = re.split(r"^#+ +(.*?)\s*$", text, flags=re.MULTILINE)
        text = dict(zip(parts[::2], parts[1::2], strict=True)).get(section, "")
    return re.findall(id_pattern, text, flags=re.MULTILINE)


def _fetch_joined(urls: list[str], homepage: str, report: Report) -> bytes:
    documents = []
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for document in pool.map(lambda url: _fetch(url, homepage), urls):
            documents.append(document.rstrip() + b"\n")
            if len(documents) % DOCUMENTS_PER_REPORT == 0 or len(documents) == len(urls):
                report(f"  {len(documents)} of {len(urls)} documents")
    return b"".join(documents)


def _fetch(url: str, homepage: str) -> bytes:
    # Imported here, since it would slow the start of every command.
    import pooch

    download = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
    for _ in range(ATTEMPTS):
        content = io.BytesIO()
        try:
            download(url, content, None)
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            reason = f"HTTP {status}" if status else type(error).__name__
            if status in (404, 410):
                raise InputError(
                    f"the server does not have this file ({reason})",
                    f"Get the corpus from {homepage}",
                    url,
                ) from error
        else:
            return content.getvalue()
    raise InputError(
        f"the download failed {ATTEMPTS} times ({reason})",
        "Check the network and run the command again; finished files are kept",
        url,
    )
