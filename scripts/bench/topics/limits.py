"""Inputs that strain time or memory, each at two sizes that are ten times apart."""

import importlib
import json
import lzma
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import workloads
from bench.harness import Bench
from bench.measure import Sample, Skip, Word
from bench.report import MIB, Row

DEFAULT_MIB = 512
RECORD_BYTES = 60 * MIB


def two_sizes(
    bench: Bench, name: str, size: int, make: Callable[[int, Path], object]
) -> dict[int, Path]:
    sizes = (bench.scaled(size / 10), bench.scaled(size))
    return {count: bench.cached(f"{name}-{count}", partial(make, count)) for count in sizes}


def linear(bench: Bench, job: str, tenth: Sample, whole: Sample) -> None:
    """In CPU time, since the disk's syncs are not at issue here."""
    ratio = whole.cpu_seconds / tenth.cpu_seconds
    against = f"a tenth of it, {tenth.cpu_seconds:.2f} s of CPU"
    bench.add(Row(job, f"{ratio:.1f}x the CPU time", against, "at most 12x", ratio <= 12, whole))


def within(
    bench: Bench,
    job: str,
    command: list[Word],
    limit_mib: int,
    records_mib: float = 0,
    env: Mapping[str, str] | None = None,
) -> None:
    """The run fits; or it is refused, and fits in the memory that the message names."""
    bench.prepare()
    words = [*map(str, command), "--memory", f"{limit_mib}M"]
    merged = {**os.environ, **(env or {})}
    trial = subprocess.run(words, env=merged, capture_output=True, text=True, check=False)
    advice = re.search(r"needs --memory (\d+)M", trial.stderr)
    job = f"{job}, `--memory {limit_mib}M`"
    if advice:
        refusal = bench.time(*words, status=3, repeat=1, env=env)
        bench.memory(f"{job}: refused", refusal, limit_mib + records_mib)
        limit_mib = int(advice[1])
        job = f"{job}: with the {limit_mib}M that it names"
    ours = bench.time(*command, "--memory", f"{limit_mib}M", repeat=2, env=env)
    bench.memory(job, ours, limit_mib + records_mib)


def make_mesh(links: int, folder: Path) -> None:
    names = [f"d{number}" for number in range(round(links**0.5))]
    for name in names:
        (folder / name).mkdir(parents=True)
        for other in names:
            (folder / name / f"to-{other}").symlink_to(f"../{other}")
    (folder / "d0" / "a.tfrecord").write_bytes(workloads.frame(b"record"))


def make_sets(count: int, folder: Path) -> None:
    folder.mkdir()
    for number in range(2 * count):
        shard = folder / f"s{number // 2}.tfrecord-{number % 2:05d}-of-00002"
        shard.write_bytes(workloads.frame(b"record"))


def make_distinct(count: int, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(workloads.frame(b"%d" % number) for number in range(count))


def make_wide_rows(keys: int, path: Path) -> None:
    path.write_text(20 * (json.dumps({f"k{key}": key for key in range(keys)}) + "\n"))


def make_classes(count: int, path: Path) -> None:
    path.write_text("".join(f'{{"l":"n{100_000_000 + number}"}}\n' for number in range(count)))


def make_xz(rows: int, folder: Path) -> None:
    folder.mkdir()
    window = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 64 * MIB}]
    packed = lzma.compress(rows * (b'{"t":"' + b"hello world " * 6 + b'"}\n'), filters=window)
    for number in range(4):
        (folder / f"{number}.jsonl.xz").write_bytes(packed)


def time_grows_linearly(bench: Bench) -> None:
    meshes = two_sizes(bench, "mesh", 40_000, make_mesh).values()
    runs = [bench.time("rec-verify", folder) for folder in meshes]
    linear(bench, "verify a mesh of 40,000 links between folders", *runs)

    folders = two_sizes(bench, "sets", 20_000, make_sets).values()
    runs = [bench.time("rec-cp", "-r", folder, bench.out / "c", repeat=2) for folder in folders]
    linear(bench, "copy 20,000 sets of two shards", *runs)

    job = "find duplicates in 20 million records, `--memory 32M`"
    paths = two_sizes(bench, "distinct", 20_000_000, make_distinct).values()
    runs = [bench.time("rec-verify", "--unique", "--memory=32M", at, warm=[at]) for at in paths]
    linear(bench, job, *runs)
    bench.memory(job, replace(runs[1], peak_bytes=max(run.peak_bytes for run in runs)), 32)


def keys_and_classes(bench: Bench) -> None:
    for keys, rows in two_sizes(bench, "wide.jsonl", 90_000, make_wide_rows).items():
        write: list[Word] = ["rec-write", "--from=jsonl", rows, "-o"]
        for limit in (64, DEFAULT_MIB):
            within(bench, f"write rows of {keys:,} keys", [*write, bench.out / "a"], limit)
        records = bench.cached(f"wide-{keys}", partial(bench.run, *write))
        shard: list[Word] = ["rec-shard", "--tfds", "-o", bench.out / "wide" / "1.0.0", records]
        within(bench, f"shard records of {keys:,} keys as TFDS", shard, 64)
    for count, rows in two_sizes(bench, "classes.jsonl", 900_000, make_classes).items():
        write = ["rec-write", "--from=jsonl", "--type=l=label", "-o", bench.out / "l", rows]
        within(bench, f"write {count:,} classes", write, DEFAULT_MIB)


def large_records(bench: Bench) -> None:
    def make(size: int, folder: Path) -> None:
        (folder / "files" / "class").mkdir(parents=True)
        for number in range(6):
            (folder / "files" / "class" / str(number)).write_bytes(os.urandom(size))
        bench.run("rec-write", "-q", "-o", folder / "0.tfrecord", folder / "files")
        shutil.rmtree(folder / "files")
        for number in range(1, 8):
            os.link(folder / "0.tfrecord", folder / f"{number}.tfrecord")

    rules = '{"features":{"label":"int64"}}'
    schema = bench.cached("label-schema.json", lambda path: path.write_text(rules))
    for size, folder in two_sizes(bench, "large-records", RECORD_BYTES, make).items():
        files = sorted(folder.glob("*.tfrecord"))
        jobs: dict[str, list[Word]] = {
            "statistics of": ["rec-stat"],
            "check a schema on": ["rec-verify", "--schema", schema],
        }
        for job, command in jobs.items():
            job = f"{job} records of {size / MIB:g} MiB, `-j8`"
            within(bench, job, [*command, "-j8", *files], 64, records_mib=2 * size / MIB)


def windows(bench: Bench) -> None:
    for rows, folder in two_sizes(bench, "xz", 2_500_000, make_xz).items():
        command: list[Word] = ["rec-write", "-j4", "-o", bench.out / "o@4.gz"]
        job = f"write 4 xz files of {rows:,} rows with a window of 64 MiB, `-j4`"
        within(bench, job, [*command, *sorted(folder.iterdir())], 64)


def downloads(bench: Bench) -> None:
    with importlib.import_module("support.servers").minio() as server:
        bucket = server.new_bucket()
        env = bucket.env_through(server.endpoint)
        for name, share in (("a tenth of *large*", 0.1), ("*large*", 1)):
            source = f"{bucket.url}/{share}/"
            bench.run(
                "rec-shard", "-q", "-o", f"{source}t@9", workloads.large(bench, share), env=env
            )
            command: list[Word] = ["rec-cp", "-r", source, bench.out / "copy"]
            within(bench, f"download {name} in 9 shards", command, 32, env=env)


def run(bench: Bench) -> None:
    if not shutil.which("minio"):
        raise Skip("minio is not installed; run scripts/setup bench")
    for part in (time_grows_linearly, keys_and_classes, large_records, windows, downloads):
        part(bench)
