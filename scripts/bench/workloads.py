"""The data that topics share. It is seeded, and made once for each scale.

`part` asks for a fraction of a workload: for a slow peer, or to see how a job scales.
"""

import random
import string
import struct
from pathlib import Path

import crc32c

from bench.harness import Bench

ROW_COUNT = 3_600_000
LARGE_COUNT = 9_100
LARGE_PAYLOAD_BYTES = 110_000


def frame(payload: bytes) -> bytes:
    def masked_crc(data: bytes) -> bytes:
        crc = crc32c.crc32c(data)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def row_count(bench: Bench, part: float = 1) -> int:
    return bench.scaled(ROW_COUNT * part)


def rows(bench: Bench, part: float = 1) -> Path:
    """JSON Lines of about 305 bytes: id, label, score, 20 words of text and 16 tokens."""

    def make(path: Path) -> None:
        chance = random.Random(0)
        letters = string.ascii_lowercase
        words = ["".join(chance.choices(letters, k=chance.randint(3, 9))) for _ in range(20_000)]
        numbers = [str(token) for token in range(30_000)]
        with path.open("w") as file:
            for index in range(row_count(bench, part)):
                text = " ".join(chance.choices(words, k=20))
                tokens = ", ".join(chance.choices(numbers, k=16))
                file.write(
                    f'{{"id": {index}, "label": {chance.randrange(1000)}, '
                    f'"score": {chance.random():.6f}, "text": "{text}", "tokens": [{tokens}]}}\n'
                )

    return bench.cached(f"rows-{part:g}.jsonl", make)


def escaped_rows(bench: Bench) -> Path:
    """The rows with a line break in each text, whose escape keeps them off the short cut."""
    source = rows(bench)

    def make(path: Path) -> None:
        with source.open("rb") as lines, path.open("wb") as file:
            file.writelines(line.replace(b'"text": "', b'"text": "\\n') for line in lines)

    return bench.cached("escaped-rows.jsonl", make)


def small(bench: Bench, part: float = 1) -> Path:
    """The rows as Examples of about 270 bytes: 1 GB in one file."""
    source = rows(bench, part)
    return bench.cached(
        f"small-{part:g}.tfrecord", lambda path: bench.run("rec-write", "-q", "-o", path, source)
    )


def large(bench: Bench, part: float = 1) -> Path:
    """Records of 110,000 random bytes, the size of ImageNet's: 1 GB in one file."""

    def make(path: Path) -> None:
        chance = random.Random(0)
        with path.open("wb") as file:
            for _ in range(bench.scaled(LARGE_COUNT * part)):
                file.write(frame(chance.randbytes(LARGE_PAYLOAD_BYTES)))

    return bench.cached(f"large-{part:g}.tfrecord", make)


def small_gzip(bench: Bench, shards: int, part: float = 1) -> Path:
    """A folder that holds `small` in gzip shards."""
    source = small(bench, part)
    return bench.cached(
        f"small-{part:g}-gzip-{shards}",
        lambda path: bench.run("rec-shard", "-q", "-o", path / f"s.tfrecord@{shards}.gz", source),
    )


def many_files(bench: Bench) -> Path:
    """A folder of 10,000 files of 10 KB."""

    def make(folder: Path) -> None:
        chance = random.Random(0)
        folder.mkdir()
        count = bench.scaled(10_000)
        for index in range(count):
            records = b"".join(frame(chance.randbytes(270)) for _ in range(35))
            (folder / f"f.tfrecord-{index:05}-of-{count:05}").write_bytes(records)

    return bench.cached("many-files", make)
