"""--cluster, --shard and --parts."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from slm import __version__
from slm.cli.options import Command, Common
from slm.io.resources import check_installed
from slm.parallel.jobs import InProcess, Runner
from slm.parallel.shards import PartWritten, Shard, ShardMerger, ShardWriter

_LOCAL = "local"
_ADDRESS = re.compile(r"(?:\w+://)?(?:\w[\w.-]*|\[[\da-fA-F:.]+\]):([0-9]{1,5})")
_SHARD = re.compile(r"([0-9]{1,6})/([0-9]{1,6})")


@dataclass(frozen=True)
class Scale:
    cluster: str | None
    shard: Shard | None
    parts: Path | None
    threads: int

    @contextmanager
    def runner(self, model_paths: Sequence[str]) -> Iterator[Runner]:
        """For a shard, the block ends as soon as its main job's part is written."""
        with ExitStack() as opened:
            runner: Runner = InProcess(self.threads)
            if self.cluster:
                check_installed("distributed", "--cluster", "dask[distributed]")
                from slm.parallel.cluster import dask_runner

                address = None if self.cluster == _LOCAL else self.cluster
                runner = opened.enter_context(dask_runner(address, runner.threads, __version__))
            if self.parts and self.shard:
                runner = ShardWriter(runner, self.parts, model_paths, self.shard)
            elif self.parts:
                runner = ShardMerger(runner, self.parts, model_paths)
            yield runner


def _address(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is None or value == _LOCAL:
        return value
    if not (found := _ADDRESS.fullmatch(value)) or not 0 < int(found[1]) < 1 << 16:
        raise click.BadParameter("give `local`, or a scheduler's address such as tcp://head:8786.")
    return value


def _shard(ctx: click.Context, param: click.Parameter, value: str | None) -> Shard | None:
    if value is None:
        return None
    if not (found := _SHARD.fullmatch(value)) or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("give I/N with I from 1 to N, such as 3/8.")
    return Shard(int(found[1]), int(found[2]))


def scale_options(command: Command) -> Command:
    """Gives `scale`. It goes below `common_options`."""

    @click.option(
        "--cluster",
        metavar="ADDRESS",
        callback=_address,
        help="Search on this Dask scheduler's workers. `local` starts --threads of them.",
    )
    @click.option(
        "--shard",
        metavar="I/N",
        callback=_shard,
        help="Search only shard I of N, counting from 1, and write it into --parts.",
    )
    @click.option(
        "--parts",
        metavar="DIR",
        help="The shards' folder. Without --shard, merge them and give the usual result.",
    )
    @functools.wraps(command)
    def run(
        cluster: str | None, shard: Shard | None, parts: str | None, common: Common, **others: Any
    ) -> None:
        if parts == "" or (shard and not parts):
            raise click.UsageError(
                "Give --parts DIR, the folder that each --shard job writes into. "
                "The same command without --shard then merges the parts."
            )
        scale = Scale(cluster, shard, Path(parts) if parts else None, common.threads)
        try:
            command(scale=scale, common=common, **others)
        except PartWritten as part:
            common.print({"part": str(part.path), "pieces": part.pieces})

    return run
