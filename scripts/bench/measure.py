"""Times commands and Python peers, with the page cache in a known state."""

import dataclasses
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

Word = str | int | Path


class Skip(Exception):
    """Something that a topic needs is missing."""


@dataclasses.dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str = ""

    def times(self, factor: float) -> "Sample":
        """What a slow peer would take on `factor` times the data that it was given."""
        return dataclasses.replace(
            self, seconds=self.seconds * factor, cpu_seconds=self.cpu_seconds * factor
        )


def fastest(samples: Iterable[Sample]) -> Sample:
    """The fastest run, with the highest peak of memory of any."""
    runs = list(samples)
    best = min(runs, key=lambda run: run.seconds)
    return dataclasses.replace(best, peak_bytes=max(run.peak_bytes for run in runs))


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def size_of(*paths: Path) -> int:
    return sum(file.stat().st_size for file in files_in(paths))


def warm(paths: Iterable[Path]) -> None:
    buffer = bytearray(1 << 20)
    for path in files_in(paths):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def evict(paths: Iterable[Path]) -> None:
    for path in files_in(paths):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_command(
    command: Sequence[Word],
    env: Mapping[str, str] | None = None,
    status: int = 0,
    capture: bool = False,
) -> Sample:
    """One run. GNU time reports the memory: a child of Python would start at Python's peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        words = ["time", "--quiet", "--format=%M", f"--output={report.name}", *map(str, command)]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        start = time.perf_counter()
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if capture else subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            text=True,
            errors="replace",
            check=False,
        )
        seconds = time.perf_counter() - start
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode != status:
            shown = " ".join(words[4:16])
            raise RuntimeError(f"{shown}: status {done.returncode}\n{done.stderr[-2000:]}")
        cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Sample(seconds, cpu_seconds, int(report.read()) * 1024, done.stdout or "")


def time_peer(
    function: str, *arguments: Word, repeat: int = 1, python: Word = sys.executable
) -> Sample:
    """Runs a peer as bench/peer.py describes. `output` is the count that the peer returns."""
    whole = time_command([python, "-m", "bench.peer", function, repeat, *arguments], capture=True)
    result = json.loads(whole.output.splitlines()[-1])
    if "missing" in result:
        raise Skip(f"{result['missing']} is not installed; run scripts/setup bench")
    return Sample(result["seconds"], result["cpu_seconds"], whole.peak_bytes, str(result["count"]))
