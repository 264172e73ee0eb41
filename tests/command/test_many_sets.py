"""Work grows in step with the number of sets, files and arguments, and memory is charged."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support.commits import faults
from support.tools import command, environment, run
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


def link_files(form, count):
    put("one", records(1))
    Path("d").mkdir()
    for number in range(count):
        os.link("one", "d/" + form.format(number))


def peak_mib(*words, status=0):
    timed = ["time", "-q", "-f%M", "-opeak", *command(*words)]
    done = subprocess.run(timed, env=environment(None), capture_output=True, check=False)
    assert done.returncode == status, done.stderr[-2000:]
    return int(Path("peak").read_text()) / 1024


@pytest.mark.peer
def test_findings_about_many_sets_stay_within_memory():
    link_files("s{}.tfrecord-00000-of-00040", 400)
    assert peak_mib("rec-verify", "--memory=32M", "d", status=1) <= 32


@pytest.mark.peer
@pytest.mark.parametrize(
    ("words", "form", "count"),
    [
        ("rec-verify -q d", "{}x.tfrecord", 25000),
        ("rec-stat -c d/*", "{}x.tfrecord", 25000),
        ("rec-cp -r d copy", "{}.jpg", 12000),
        ("rec-repair d -o copy/", "t-{:05}-of-12000", 12000),
    ],
)
def test_a_long_list_of_files_is_refused_with_the_memory_that_holds_it(words, form, count):
    link_files(form, count)
    said = run(*words.split(), "--memory=20M", status=3).err
    needed = int(re.search(r"the list of files needs --memory (\d+)M", said)[1])
    assert not Path("copy").exists()
    assert needed / 2 < peak_mib(*words.split(), f"--memory={needed}M") <= needed


def test_a_list_that_fits_beside_the_program_is_not_refused():
    link_files("{}.jpg", 7000)
    run("rec-cp", "-r", "--dry-run", "--memory=20M", "d", "copy")
