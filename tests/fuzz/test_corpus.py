"""Replays the seeds of each fuzz target, and the inputs that once broke it."""

import subprocess

import pytest
from support.tools import BUILD, ROOT

FUZZ = ROOT / "tests" / "fuzz"
TARGETS = sorted(source.stem.removeprefix("fuzz_") for source in FUZZ.glob("fuzz_*.c"))


@pytest.mark.parametrize("target", TARGETS)
def test_corpus(target):
    inputs = sorted((FUZZ / "corpus" / target).iterdir())
    assert inputs
    command = [BUILD / "tests" / f"fuzz_{target}", *inputs]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
