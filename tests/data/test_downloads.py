import gzip
import re

import pytest

from slm.data.downloads import find_corpus, list_corpora

NAMES = ["craft", "gum", "ptb_mikolov", "sst", "ud_english_ewt"]


def test_every_corpus_is_pinned_and_has_three_splits():
    assert [corpus.name for corpus in list_corpora()] == NAMES
    for corpus in list_corpora():
        assert re.fullmatch(r"https://.*/[0-9a-f]{40}/", corpus.base_url)
        assert list(corpus.splits) == ["train", "dev", "test"]
        assert corpus.commercial_use in {"allowed", "not allowed", "not granted"}


def test_only_joined_documents_may_differ_in_white_space():
    joined, whole = find_corpus("craft"), find_corpus("sst")
    assert joined.checksum(b"(A a)\n(B b)\n") == joined.checksum(b"(A a)\r\n\n(B b)")
    assert joined.checksum(b"(A a)\n(B b)\n") != joined.checksum(b"(B b)\n(A a)\n")
    assert whole.checksum(b"a b\n") != whole.checksum(b"ab\n")


@pytest.mark.parametrize("name", NAMES)
def test_checksums_match_the_real_corpora(data_dir, name):
    corpus = find_corpus(name)
    for split_name, split in corpus.splits.items():
        stem = "valid" if (name, split_name) == ("ptb_mikolov", "dev") else split_name
        path = min((data_dir / name).glob(f"*{stem}.*"), key=lambda path: len(path.name))
        content = path.read_bytes()
        if path.suffix == ".gz":
            content = gzip.decompress(content)
        assert corpus.checksum(content) == split.sha256
