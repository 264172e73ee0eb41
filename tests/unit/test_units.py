"""Runs each Check program."""

import subprocess

import pytest
from support.tools import BUILD, ROOT

PROGRAMS = sorted(source.stem for source in (ROOT / "tests" / "unit").glob("test_*.c"))
# These start no thread, so ThreadSanitizer would only slow them down.
SINGLE_THREADED = {"test_example", "test_framer", "test_names", "test_template", "test_tfds"}


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(name, marks=[] if name in SINGLE_THREADED else pytest.mark.threads)
        for name in PROGRAMS
    ],
)
def test_unit(program):
    done = subprocess.run([BUILD / "tests" / program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
