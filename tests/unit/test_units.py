"""Runs each Check program."""

import subprocess

import pytest
from support.tools import BUILD, ROOT

PROGRAMS = sorted(source.stem for source in (ROOT / "tests" / "unit").glob("test_*.c"))


@pytest.mark.threads
@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(program):
    done = subprocess.run([BUILD / "tests" / program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
