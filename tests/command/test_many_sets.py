"""Work grows in step with the number of sets, of files and of arguments."""

import os
from pathlib import Path

import pytest
from support.commits import faults
from support.tools import run
from support.verifying import put, records
from support.work import work_of

FEW, MANY = 60, 600


def make_sets(count):
    for number in range(count):
        for shard in range(2):
            put(f"d/s{number}.tfrecord-{shard:05}-of-00002", records(1))


def each(form):
    return lambda count: [form.format(number) for number in range(count)]


def assert_linear(measure):
    """Ten times the sets may take fifteen times the calls, since sorting takes a little more."""
    found = []
    for count in (FEW, MANY):
        Path(str(count)).mkdir()
        os.chdir(str(count))
        make_sets(count)
        found.append(measure(count))
        os.chdir("..")
    for few, many in zip(*found, strict=True):
        assert many <= 15 * few, found
    assert min(found[1].entries, found[1].comparisons) > MANY // 2
    return found


ARGUMENTS = {
    "directory": lambda _: ["d"],
    "glob": lambda _: ["d/*"],
    "sets": each("d/s{}.tfrecord@2"),
    "globs": each("d/s{}.tfrecord-*"),
    "files": lambda _: sorted(Path("d").iterdir()),
}


@pytest.mark.parametrize("form", ARGUMENTS)
def test_finding_sets(form):
    assert_linear(lambda count: work_of("rec-verify", *ARGUMENTS[form](count)))


@pytest.mark.parametrize("words", ["rec-stat -c", "rec-cat --to tfrecord", "rec-shard -o out/t@2"])
def test_reading_sets(words):
    assert_linear(lambda count: work_of(*words.split(), *ARGUMENTS["sets"](count)))


def test_copying_sets():
    assert_linear(lambda _: work_of("rec-cp", "-r", "d", "copy"))


def test_listing_a_commit_with_a_guard_for_each_set():
    def measure(count):
        log = Path("log").resolve()
        run("rec-cp", "-j1", "-r", "d", "trial", env=faults(FAULT_LOG=log))
        calls = len(log.read_text().splitlines())
        for at in range(calls // 2, 2 * calls, calls // 10):
            copy = f"copy{at}"
            run("rec-cp", "-j1", "-r", "d", copy, env=faults("kill", at), status=None)
            if len(list(Path(copy).glob("*BUSY*"))) > count // 2:
                return work_of("rec-job", "list", copy, status=None)
        pytest.fail("no kill fell within the commit")

    # The area is listed whenever its journal is read, and that must not be once for each guard.
    few, many = assert_linear(measure)
    assert few.directories == many.directories
