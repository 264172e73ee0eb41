"""Resynchronising through 1 GB and 10 GB of damage must take linear time and bounded memory."""

import random
import struct
from dataclasses import replace

import crc32c

from bench.harness import Bench
from bench.measure import Sample
from bench.workloads import frame

BLOCK_BYTES = 12 << 20
DAMAGE_BYTES = 1_000_000_000


def false_header(length: int) -> bytes:
    field = struct.pack("<Q", length)
    crc = crc32c.crc32c(field)
    return field + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def blocks() -> dict[str, bytes]:
    chance = random.Random(0)
    # Twelve bytes apart, these lengths never lead to the next header, which would end the search.
    lengths = (12 * chance.randrange(1, 1 << chance.randrange(1, 20)) for _ in range(4096))
    headers = b"".join(map(false_header, lengths))
    return {
        "noise": chance.randbytes(BLOCK_BYTES),
        "zeros": bytes(BLOCK_BYTES),
        "false headers": headers * (BLOCK_BYTES // len(headers)),
    }


def through(bench: Bench, block: bytes, size: int) -> Sample:
    """In CPU time, since damage is read again from the disk, whose speed is not at issue here."""
    bench.prepare()
    path = bench.folder / "resync.tfrecord"
    records = frame(b"intact") * 100
    try:
        with path.open("wb") as file:
            file.write(records)
            for done in range(0, size, len(block)):
                file.write(block[: size - done])
            file.write(records)
        sample = bench.time("rec-verify", path, warm=[path], repeat=1, status=1, capture=True)
    finally:
        path.unlink()
    if "200 intact records" not in sample.output:
        raise RuntimeError(f"the records after the damage were not found:\n{sample.output}")
    return replace(sample, seconds=sample.cpu_seconds)


def run(bench: Bench) -> None:
    size = bench.scaled(DAMAGE_BYTES)
    for name, block in blocks().items():
        once, tenfold = (through(bench, block, size * times) for times in (1, 10))
        job = f"resynchronise through {name}"
        bench.scaling(f"{job} (CPU time)", once, tenfold)
        bench.memory(job, tenfold, at_most_mib=64)
