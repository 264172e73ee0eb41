"""Shuffles larger than memory, very large records, many shards, and plans for terabytes."""

import contextlib
import importlib
import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import workloads
from bench.harness import Bench
from bench.measure import Word, size_of
from bench.report import MIB, Row

HUGE_RECORDS = 100
HUGE_RECORD_BYTES = 107_000_000
UNEVEN_RECORDS = 433_890
SHARDS = 1024
PLANNED_FILES = 4096
PLANNED_FILE_BYTES = 1_000_000_000


def shuffle(bench: Bench) -> None:
    job = "shuffle 10 GB of *small*, `--memory 256M`"
    tenth, whole = workloads.small(bench), bench.folder / "ten-small.tfrecord"
    with whole.open("wb") as joined:
        for _ in range(10):
            with tenth.open("rb") as part:
                shutil.copyfileobj(part, joined)
    command: list[Word] = ["rec-shard", "--shuffle", "--memory=256M", "-o", bench.out / "s@16"]
    try:
        peer = bench.time(*bench.synced_copy(whole), warm=[whole], repeat=1)
        ours = bench.time(*command, whole, warm=[whole], repeat=1)
        synced = bench.time(*command, "--resume", whole, warm=[whole], repeat=1)
    finally:
        whole.unlink()
    bench.no_slower(job, ours, "`dd conv=fsync`", peer, 3)
    bench.memory(job, ours, 256)
    less = bench.time(*command, tenth, warm=[tenth], repeat=1)
    bench.scaling(job, less, ours, 12)
    growth = f"{ours.cpu_seconds / less.cpu_seconds:.1f}x the CPU time"
    less_peer = bench.time(*bench.synced_copy(tenth), warm=[tenth], repeat=1)
    against = f"`dd conv=fsync` takes {peer.seconds / less_peer.seconds:.1f}x the time"
    bench.add(Row(f"{job}, ten times the data", growth, against))
    # A small spill may be deleted before it ever reaches the disk; a resumable one is synced.
    less = bench.time(*command, "--resume", tenth, warm=[tenth], repeat=1)
    bench.scaling(f"{job}, `--resume`", less, synced, 12)


def huge_records(bench: Bench, bucket: Any) -> None:
    payload = bench.cached(
        "huge-record", lambda path: path.write_bytes(random.Random(0).randbytes(HUGE_RECORD_BYTES))
    )
    count = max(bench.scaled(HUGE_RECORDS), 4)
    kept = bench.folder / "huge"
    shutil.rmtree(kept, ignore_errors=True)

    def step(name: str, *command: Word) -> None:
        sample = bench.time(*command, repeat=1, env=bucket.env)
        bench.memory(f"{name} {count} records of 107 MB", sample, 512)

    try:
        step("write", "rec-write", "--from=raw", "-o", kept / "a@4", *[payload] * count)
        step("shuffle", "rec-shard", "--shuffle", "-o", kept / "b" / "b@4", kept / "a@")
        step("verify", "rec-verify", kept / "b")
        step("upload", "rec-cp", kept / "b" / "b@", f"{bucket.url}/huge/")
    finally:
        shutil.rmtree(kept, ignore_errors=True)


def uneven(bench: Bench) -> Path:
    """Sizes follow a log-normal law, as the lengths of audio clips do: 2 GB in 8 files."""

    def make(folder: Path) -> None:
        chance, count = random.Random(0), max(bench.scaled(UNEVEN_RECORDS), 8 * SHARDS)
        noise = chance.randbytes(4 * MIB)
        folder.mkdir()
        for index in range(8):
            with (folder / f"u-{index:05}-of-00008").open("wb") as file:
                for number in range(index, count, 8):
                    size = min(int(chance.lognormvariate(7.7, 1.2)), len(noise))
                    file.write(workloads.frame(b"%d" % number + noise[:size]))

    return bench.cached("uneven", make)


def many_shards(bench: Bench, bucket: Any) -> None:
    source, target = uneven(bench), f"{bucket.url}/many/u@{SHARDS}"
    command: list[Word] = ["rec-shard", "--json", "--shuffle", "-o", target, source]
    ours = bench.time(*command, warm=[source], repeat=1, env=bucket.env, capture=True)
    *files, summary = map(json.loads, ours.output.splitlines())
    job = f"shuffle {summary['records']:,} uneven records into MinIO"
    filled = sum(line["records"] > 0 for line in files)
    bench.run("rec-verify", "--quick", target, env=bucket.env)
    bench.add(Row(job, f"{filled} shards, none empty", "", f"exactly {SHARDS}", filled == SHARDS))
    bench.memory(job, ours, 512)


def task_costs(bench: Bench, bucket: Any) -> None:
    """What the manual's estimates for terabytes are worked out from."""
    source = workloads.small(bench)
    plan, stored = bench.folder / "cost.plan", f"{bucket.url}/cost/in"
    bench.run("rec-cp", "-q", source, stored, env=bucket.env)
    target = f"{bucket.url}/cost/s@4"
    bench.run(
        "rec-shard",
        "-q",
        "--shuffle",
        "-o",
        target,
        stored,
        "--plan",
        plan,
        "--tasks=1",
        env=bucket.env,
    )
    gigabytes = size_of(source) / 1e9
    for phase in ("spill", "write"):
        ours = bench.time(
            "rec-job", "run", plan, "--task=0", "--phase", phase, repeat=1, env=bucket.env
        )
        cost = f"{ours.seconds / gigabytes:.1f} s/GB, {ours.cpu_seconds / gigabytes:.1f} CPU s/GB"
        bench.add(Row(f"one {phase} task on *small*, MinIO to MinIO", cost, "", "", None, ours))
    bench.run("rec-job", "-q", "abort", plan, env=bucket.env)
    plan.unlink()


def hollow_terabytes(folder: Path) -> None:
    """Files that are all hole, with a manifest: a plan must read nothing else."""
    (folder / "_rec").mkdir(parents=True)
    records = PLANNED_FILE_BYTES // 286
    tally = {"records": records, "payload_bytes": PLANNED_FILE_BYTES - 16 * records}
    sums = {"size": PLANNED_FILE_BYTES, "crc32c": "0" * 8, "crc64": "0" * 16}
    digest = {"digest": "v1:" + "0" * 16}
    shards: list[dict[str, object]] = []
    for index in range(PLANNED_FILES):
        name = f"t-{index:05}-of-{PLANNED_FILES:05}"
        shards.append({"name": name, "compression": "none", **sums, **tally, **digest})
        with (folder / name).open("wb") as file:
            file.truncate(PLANNED_FILE_BYTES)
    totals = {key: value * PLANNED_FILES for key, value in tally.items()}
    manifest = {"format": "reckit-manifest", "version": 1, **totals, **digest, "shards": shards}
    (folder / "_rec" / "t.json").write_text(json.dumps(manifest))


def planning(bench: Bench) -> None:
    source = bench.cached("hollow-terabytes", hollow_terabytes)
    options: list[Word] = ["--shuffle", "--memory=8G", "--tasks=100", "--plan", bench.out / "plan"]
    ours = bench.time("rec-shard", *options, "-o", bench.out / f"t@{SHARDS}", source / "t@")
    job = f"plan a shuffle of 4 TB in {PLANNED_FILES:,} files"
    bench.add(Row(job, f"{ours.seconds:.2f} s", "", "seconds", ours.seconds < 10, ours))


@contextlib.contextmanager
def fresh_bucket() -> Iterator[Any]:
    with importlib.import_module("support.servers").minio() as server:
        yield server.new_bucket()


def run(bench: Bench) -> None:
    planning(bench)
    shuffle(bench)
    for measure in (huge_records, many_shards, task_costs):
        with fresh_bucket() as bucket:
            measure(bench, bucket)
