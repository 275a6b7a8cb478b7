import bz2
import errno
import gzip
import lzma
import os

import pytest

from slm.io import atomic_output, check_writable, compressed_output
from slm.io.errors import OutputError


def test_the_file_appears_only_when_whole_and_with_ordinary_permissions(tmp_path):
    path, ordinary = tmp_path / "out", tmp_path / "ordinary"
    check_writable(path)
    with atomic_output(path) as stream:
        stream.write(b"new")
        assert not path.exists()
    assert list(tmp_path.iterdir()) == [path]
    ordinary.touch()
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", ordinary.stat().st_mode)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_fault_leaves_the_old_file_and_nothing_else(tmp_path, fault, raised):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(raised), atomic_output(path) as stream:
        stream.write(b"half")
        raise fault
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_two_writers_do_not_mix(tmp_path):
    with atomic_output(tmp_path / "out") as first, atomic_output(tmp_path / "out") as second:
        first.write(b"first")
        second.write(b"the second")
    assert (tmp_path / "out").read_bytes() == b"first"


def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with atomic_output(link) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_output(pipe) as stream:
            stream.write(b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", [".", "new/", "absent/out", "x" * 300])
def test_an_impossible_path_is_refused_beforehand(tmp_path, name):
    with pytest.raises(OutputError):
        check_writable(f"{tmp_path}/{name}")


@pytest.mark.parametrize(
    ("name", "unpack"),
    [("a", bytes), ("a.gz", gzip.decompress), ("a.BZ2", bz2.decompress), ("a.xz", lzma.decompress)],
)
def test_output_is_compressed_as_its_suffix_says(tmp_path, name, unpack):
    with compressed_output(tmp_path / name) as stream:
        stream.write(b"new")
    assert unpack((tmp_path / name).read_bytes()) == b"new"
