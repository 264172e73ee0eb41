"""A store has no locks, so here a second writer runs whole in the middle of the first."""

import json
from pathlib import Path

import pytest
from support.meaning import assert_classes_hold, classes_in, table
from support.proxy import nth
from support.tools import run

pytestmark = pytest.mark.peer

FOLDER = "pets/1.0.0"
BASE, FIRST_SPLIT = "-o {}/base@1 cat.csv", "--tfds -o {} a=cat.csv"
ALL_SPLITS, ONE_MORE = "--tfds --overwrite -o {} a=bee.csv", "--tfds -o {} b=ant.csv"
# What is there, the writer that is held up, the one that overtakes it, and their statuses at each
# place where it is held: the first request of a kind whose path ends so.
RACES = {
    "a set, then a new class": (
        (BASE, "-o {}/a@1 cat.csv", "-o {}/b@1 ant.csv"),
        {"put a--BUSY-of--BUSY": (3, 0), "complete a.json": (0, 0)},
    ),
    "a new class, then a file": (
        (BASE, "-o {}/b ant.csv", "-o {}/a cat.csv"),
        {"put .txt--BUSY-of--BUSY": (0, 0), "delete .txt--BUSY-of--BUSY": (0, 3)},
    ),
    "two first files": (("", "-o {}/a cat.csv", "-o {}/b cat.csv"), {"put .labels.txt": (0, 0)}),
    "two first lists": (
        ("", "--overwrite -o {}/a cat.csv", "--overwrite -o {}/b ant.csv"),
        {"put .labels.txt": (3, 0)},
    ),
    "all splits, then one more": (
        (FIRST_SPLIT, ALL_SPLITS, ONE_MORE),
        {"put commit.json": (3, 0), "copy features.json": (0, 3)},
    ),
    "one more, then all splits": (
        (FIRST_SPLIT, ONE_MORE, ALL_SPLITS),
        {
            "put commit.json": (3, 0),
            "copy dataset_info.json": (0, 3),
            "delete b.tfrecord--BUSY-of--BUSY": (0, 3),
        },
    ),
    "two first splits": (
        ("", ALL_SPLITS, "--overwrite " + ONE_MORE),
        {"complete 00001": (0, 3)},
    ),
}


@pytest.mark.parametrize(("race", "place"), [(r, place) for r in RACES for place in RACES[r][1]])
def test_both_agree_or_one_publishes_nothing(s3, s3_proxy, race, place):
    (before, first, second), expected = RACES[race]
    for name in ("cat", "ant", "bee"):
        table(f"{name}.csv", f"dog {name}")
    url, overtaking = f"{s3.url}/{FOLDER}", []

    def write(line, env):
        words = line.replace("{}", url).split()
        return run("rec-write", "--type", "kind=label", *words, env=env, status=None).returncode

    def overtake(_request, forward):
        overtaking.append(write(second, s3.env))
        return forward()

    assert not before or write(before, s3.env) == 0
    step, end = place.split()
    s3_proxy.fault = nth(1, overtake, lambda sent: sent.step == step and sent.path.endswith(end))
    assert (write(first, s3_proxy.env), *overtaking) == expected[place]
    run("rec-cp", "-r", url, FOLDER, env=s3.env)
    run("rec-verify", "--strict", FOLDER)
    for manifest in Path(FOLDER, "_rec").iterdir():
        shards = json.loads(manifest.read_text())["shards"]
        assert_classes_hold(*(f"{FOLDER}/{shard['name']}" for shard in shards))
    if "--tfds" not in first:
        run("rec-write", "--type", "kind=label", "-o", f"{FOLDER}/later", "bee.csv")
        assert classes_in(FOLDER)[-1] == "bee"
        run("rec-verify", "--strict", FOLDER)
