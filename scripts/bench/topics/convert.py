"""Resharding, copying, compressing, and the ways from JSON Lines to Examples and back."""

from pathlib import Path

from bench import workloads
from bench.harness import Bench
from bench.measure import Sample, Word, size_of
from bench.report import Row

TENSORFLOW = "TensorFlow's Python (a tenth of the data, times ten)"


def time_both(bench: Bench, tenth: Path, whole: Path, *command: Word) -> tuple[Sample, Sample]:
    """Times a command on a tenth of the data and on all of it. "{}" stands for the input."""

    def on(path: Path) -> Sample:
        return bench.time(*(path if word == "{}" else word for word in command), warm=[path])

    return on(tenth), on(whole)


def reshard_and_copy(bench: Bench) -> None:
    for name in ("small", "large"):
        workload = getattr(workloads, name)
        tenth, path = workload(bench, 0.1), workload(bench)
        jobs: dict[str, list[Word]] = {
            f"reshard *{name}* into 8": ["rec-shard", "-o", bench.out / "s.tfrecord@8", "{}"],
            f"copy *{name}*": ["rec-cp", "{}", bench.out / "copy.tfrecord"],
        }
        dd = bench.synced_copy(path)
        for job, command in jobs.items():
            less, ours = time_both(bench, tenth, path, *command)
            bench.no_slower(job, ours, "`dd conv=fsync`", bench.time(*dd, warm=[path]), 1.15)
            bench.scaling(job, less, ours)


def rows_to_examples(bench: Bench) -> None:
    job, out = "*rows* to Examples", bench.out / "rows.tfrecord"
    tenth, path = workloads.rows(bench, 0.1), workloads.rows(bench)
    less, ours = time_both(bench, tenth, path, "rec-write", "-o", out, "{}")
    peer = bench.time_peer("bench.peers:tf_write_rows", tenth, out, warm=[tenth])
    bench.faster(job, ours, TENSORFLOW, peer.times(10), at_least=20)
    bench.scaling(job, less, ours)
    made = workloads.small(bench)
    dd = bench.time(*bench.synced_copy(made), warm=[made])
    bench.faster(job, ours, "`dd conv=fsync` of the result", dd)
    escaped = workloads.escaped_rows(bench)
    ours = bench.time("rec-write", "-o", out, escaped, warm=[escaped])
    bench.faster(f"{job}, each with an escape", ours, TENSORFLOW, peer.times(10))


def write_gzip(bench: Bench) -> None:
    job, out = "write *small* as gzip", bench.out / "small.tfrecord.gz"
    tenth, path = workloads.small(bench, 0.1), workloads.small(bench)
    less = bench.time("rec-shard", "-o", out, tenth, warm=[tenth])
    our_bytes = size_of(out)
    peer = bench.time_peer("bench.peers:tf_write_gzip", tenth, out)
    excess = our_bytes / size_of(out) - 1
    ours = bench.time("rec-shard", "-o", out, path, warm=[path])
    bench.faster(job, ours, TENSORFLOW, peer.times(10), at_least=10)
    bench.add(Row(job, f"{excess:+.1%} in size", "TensorFlow", "at most +3%", excess <= 0.03))
    bench.scaling(job, less, ours)


def examples_to_rows(bench: Bench) -> None:
    job = "*small* to JSON Lines"
    tenth, path = workloads.small(bench, 0.1), workloads.small(bench)
    less, ours = time_both(bench, tenth, path, "rec-cat", "{}")
    peer = bench.time_peer("bench.peers:tf_print_rows", tenth, warm=[tenth])
    bench.faster(job, ours, TENSORFLOW, peer.times(10), at_least=30)
    bench.scaling(job, less, ours)


def run(bench: Bench) -> None:
    reshard_and_copy(bench)
    rows_to_examples(bench)
    write_gzip(bench)
    examples_to_rows(bench)
