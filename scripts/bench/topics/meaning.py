"""What it costs to keep a meaning: renumbering classes in a merge, and splitting."""

import re
from pathlib import Path

from bench import workloads
from bench.harness import Bench
from bench.measure import Word
from bench.topics.convert import time_both

DISK = "`dd conv=fsync`"


def named_rows(bench: Bench, part: float) -> Path:
    """The rows with names for their labels, since classes that are numbers keep their values."""
    source = workloads.rows(bench, part)

    def make(path: Path) -> None:
        with source.open("rb") as lines, path.open("wb") as file:
            file.writelines(re.sub(rb'"label": (\d+)', rb'"label": "c\1"', line) for line in lines)

    return bench.cached(f"named-rows-{part:g}.jsonl", make)


def labelled(bench: Bench, part: float, backwards: bool) -> Path:
    """The rows as a set whose classes are listed in one order or the other."""
    source = named_rows(bench, part)
    names = ",".join(f"c{number}" for number in sorted(range(1000), reverse=backwards))

    def make(folder: Path) -> None:
        bench.run("rec-write", "-q", f"--type=label=label:{names}", "-o", folder / "s@1", source)

    return bench.cached(f"labelled-{part:g}-{'down' if backwards else 'up'}", make)


def run(bench: Bench) -> None:
    small = workloads.small(bench)
    dd = bench.time(*bench.synced_copy(small), warm=[small])
    shares: list[Word] = ["--split", "train=80,test=20", "-o", bench.out / "{split}.tfrecord"]
    first = labelled(bench, 0.001, backwards=False)
    records = labelled(bench, 0.1, backwards=True), labelled(bench, 1, backwards=True)
    rows = workloads.rows(bench, 0.1), workloads.rows(bench)
    jobs: dict[str, tuple[tuple[Path, Path], list[Word]]] = {
        "merge *small*, renumbering every record": (
            records,
            ["rec-shard", "-o", bench.out / "s.tfrecord@8", first, "{}"],
        ),
        "split *small*": (records, ["rec-shard", *shares, "{}"]),
        "split *rows*": (rows, ["rec-write", *shares, "{}"]),
        "stratify *small* by 1,000 classes, `--memory 64M`": (
            records,
            ["rec-shard", *shares, "--stratify", "label", "--memory", "64M", "{}"],
        ),
    }
    for job, (inputs, command) in jobs.items():
        less, ours = time_both(bench, *inputs, *command)
        bench.faster(job, ours, DISK, dd)
        if "--memory" in command:
            bench.memory(job, ours, 64)
        else:
            bench.scaling(job, less, ours)
