"""Runs rec-verify for its JSON, and makes files and faults for it to find."""

import functools
import random
from dataclasses import dataclass
from pathlib import Path

from support.records import frame
from support.tools import BUILD, json_lines, run


@dataclass
class Report:
    findings: list
    files: list
    summary: dict

    @property
    def ids(self):
        return [finding["id"] for finding in self.findings]

    @property
    def only(self):
        assert len(self.findings) == 1, self.findings
        return self.findings[0]


def verify(*args, **options):
    done = run("rec-verify", "--json", *args, **options)
    summary = json_lines(done)[-1]
    assert summary["type"] == "summary"
    return Report(json_lines(done, "finding"), json_lines(done, "file"), summary)


def fields(line, *names):
    return tuple(line.get(name) for name in names)


@functools.cache
def _distinct_frames(size):
    chance = random.Random(size)
    return [frame(chance.randbytes(size)) for _ in range(7 if size < 10_000 else 1)]


def records(count, size=184):
    """`count` frames of size + 16 bytes, 200 by default. They repeat, which makes them cheap."""
    frames = _distinct_frames(size)
    return b"".join(frames[index % len(frames)] for index in range(count))


def put(name, data):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def misread(mode, *offsets, file="tfrecord", direct=True):
    """The environment of a machine that misreads; tests/shims/misread.c lists the modes."""
    return {
        "LD_PRELOAD": BUILD / "tests" / "misread.so",
        "MISREAD": mode,
        "MISREAD_FILE": file,
        "MISREAD_AT": " ".join(map(str, offsets)),
        "MISREAD_NO_DIRECT": None if direct else "1",
    }


def shards_with_manifest():
    """Two shards of one size, with a manifest beside them."""
    paths = [put(f"d/s-0000{i}-of-00002", frame(b"%d" % i) + frame(b"x")) for i in range(2)]
    verify("d", "--save-manifest", "d/_rec/s.json")
    return paths
