"""Measures a tool's work by counting calls, which a busy machine does not change."""

from pathlib import Path
from typing import NamedTuple

from support.tools import BUILD, run


class Work(NamedTuple):
    directories: int
    entries: int
    comparisons: int


def work_of(tool, *args, **options):
    counts = Path("counts").resolve()
    shim = {"LD_PRELOAD": BUILD / "tests" / "count_calls.so", "COUNT_CALLS": counts}
    run(tool, *args, env=shim, **options)
    return Work(*map(int, counts.read_text().split()))
