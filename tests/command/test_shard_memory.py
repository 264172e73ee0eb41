"""rec-shard fits --memory at any -j, or refuses before the work with a size that does."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support.tools import command, environment, run, tree
from support.writing import jsonl

TFDS = ["--tfds", "-o", "out/t/1.0.0"]


def wide(destination, keys, rows, recorded=False):
    """With no manifest, the types have to be inferred."""
    row = jsonl([{f"k{n}": n for n in keys}]).encode()
    manifest = "--manifest" if recorded else "--no-manifest"
    run("rec-write", "--from", "jsonl", manifest, "-o", destination, "-", stdin=row * rows)


def features():
    return json.loads(Path("out/t/1.0.0/features.json").read_text())["featuresDict"]["features"]


def advice(done):
    return re.search(r"needs --memory (\d+M), and has", done.err)[1]


@pytest.mark.threads
def test_workers_share_the_keys_of_a_wide_schema():
    wide("in/d@8", range(30_000), 8)
    run("rec-shard", "-j8", "--memory", "64M", *TFDS, "in")
    assert len(features()) == 30_000


@pytest.mark.parametrize("recorded", [False, True])
def test_the_parsers_of_many_workers_do_not_inflate_the_advice(recorded):
    wide("in/d@8", range(90_000), 8, recorded)
    needed = advice(run("rec-shard", "-j8", "--memory", "32M", *TFDS, "in", status=3))
    assert int(needed[:-1]) < 512
    run("rec-shard", "-j8", "--memory", needed, *TFDS, "in")


def test_too_many_keys_in_all_are_refused_before_any_shard_is_written():
    names = ["a", "b", "c", "d"]
    for i, name in enumerate(names):
        wide(name, range(i * 10_000, (i + 1) * 10_000), 1)
    args = ["-q", "-j1", "--resume", *TFDS, *(f"{name}={name}" for name in names)]
    refusal = run("rec-shard", "--memory", "44M", *args, status=3)
    units = [path.name for path in Path("out").rglob("unit-*")]
    assert sorted(units) == [f"unit-survey-{i}" for i in range(4)]
    run("rec-shard", "--memory", advice(refusal), *args)
    assert len(features()) == 40_000


def test_a_shuffle_in_memory_leaves_room_for_the_features():
    wide("in", range(30_000), 40)
    args = ["-j1", "--memory", "60M", "--shuffle", *TFDS, "-"]
    run("rec-shard", *args, stdin=Path("in").read_bytes())
    assert len(features()) == 30_000


@pytest.mark.peer
def test_stored_surveys_stay_within_memory():
    wide("in/d@4", range(30_000), 4)
    shard = command("rec-shard", "-q", "-j4", "--memory", "96M", "--resume", *TFDS, "in")
    subprocess.run(["time", "-f%M", "-opeak", *shard], env=environment(None), check=True)
    assert int(Path("peak").read_text()) <= 96 << 10


def test_of_several_keys_with_two_types_the_first_by_name_is_named():
    for name, row in {"a": {"z": 1}, "b": {"y": 1}, "c": {"z": "t", "y": "t"}}.items():
        run("rec-write", "--from", "jsonl", "-o", name, "-", stdin=jsonl([row]).encode())
    assert '"y" has several' in run("rec-shard", *TFDS, "a", "b", "c", status=1).err


def test_an_encoder_that_cannot_fit_is_refused_before_the_spill():
    wide("in", range(3), 10)
    args = ["--shuffle", "--resume", "-o", "out/d@2.zst", "in"]
    refusal = run("rec-shard", "--memory", "24M", *args, status=3)
    assert tree("out") == {}
    run("rec-shard", "--memory", advice(refusal), *args)
