"""Splits as TFDS loads them, and splits on a store."""

from collections import Counter

import pytest
from support.loading import features, load
from support.tools import run, tree
from support.writing import jsonl, save

KINDS = ["cat"] * 200 + ["dog"] * 50 + ["fox"] * 10
ROWS = [{"id": i, "kind": kind} for i, kind in enumerate(KINDS)]


def loaded(tfds, directory, split):
    names = features(tfds, directory)["kind"].names
    return {row["id"]: names[row["kind"]] for row in load(tfds, directory, split)}


@pytest.mark.peer
def test_tfds_loads_a_stratified_split_of_a_split(tfds):
    source = ["--tfds", "--type=kind=label", save("t.jsonl", jsonl(ROWS))]
    first, second = "data/first/1.0.0", "data/second/1.0.0"
    run("rec-write", "--split=train=80,test=20", "--stratify=kind", "-o", first, *source)
    train = f"{first}/first-train.tfrecord@"
    run("rec-shard", "--tfds", "--split=train=3,val=1", "--stratify=kind", "-o", second, train)
    parts = [loaded(tfds, *at) for at in [(second, "train"), (second, "val"), (first, "test")]]
    assert sorted(row for part in parts for row in part.items()) == list(enumerate(KINDS))
    assert [Counter(part.values())["fox"] for part in parts] == [6, 2, 2]
    assert [len(part) for part in parts] == [156, 52, 52]


@pytest.mark.peer
@pytest.mark.parametrize("options", [[], ["--stratify=kind"], ["--split-key=id"]])
def test_a_plan_on_a_store_splits_a_split_as_a_local_run_does(s3, options):
    run("rec-write", "--type=kind=label", "-o", "all/d", save("t.jsonl", jsonl(ROWS)))
    run("rec-shard", "--split=a=4,b=1", *options, "--no-manifest", "-o", "in/{split}@2", "all/d")
    run("rec-cp", "-r", "in/", f"{s3.url}/in/", env=s3.env)
    line = ["rec-shard", "--split=a=1,b=1", *options, "-o"]
    run(*line, "out/{split}@2", "in/a@2")
    remote = [f"{s3.url}/out/{{split}}@2", f"{s3.url}/in/a@2"]
    run(*line, *remote, "--plan=plan", "--tasks=2", env=s3.env)
    for phase in ["group", "count", "write"]:
        for task in range(2):
            run("rec-job", "run", "plan", "--phase", phase, "--task", task, env=s3.env)
    run("rec-job", "commit", "plan", env=s3.env)
    for name, data in tree("out").items():
        assert name.startswith("_rec") or s3.get(f"out/{name}") == data
    assert len(s3.keys("out/")) == len(tree("out"))
    run("rec-verify", "--disjoint", f"{s3.url}/out/a@2", f"{s3.url}/out/b@2", env=s3.env)
