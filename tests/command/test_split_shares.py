"""Splits get the shares that were asked for: of a split, under a seed, and for each class."""

import json
import math
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.splitting import Split
from support.tools import ROOT, run, tree
from support.writing import jsonl, save


def write_ids(name, ids, groups=10**9):
    source = save("ids.jsonl", jsonl({"id": i, "group": i % groups} for i in ids))
    run("rec-write", "-o", name, source)
    return name


def assert_shares(split, *shares):
    total = sum(split.counts())
    for count, share in zip(split.counts(), shares, strict=True):
        assert abs(count - total * share) < 4 * math.sqrt(total * share * (1 - share))


@pytest.mark.parametrize("key", [[], ["--split-key=group"]])
@pytest.mark.parametrize("manifest", [[], ["--no-manifest"]])
def test_to_any_depth(key, manifest):
    source = write_ids("all", range(6000))
    for name in "aaba":
        split = Split("rec-shard", *key, *manifest, source, shares="a=70,b=30")
        assert_shares(split, 0.7, 0.3)
        source = split.files[name]


def test_every_way_from_a_split_gives_the_same_second_one():
    train = Split("rec-shard", write_ids("all", range(30000)), shares="a=80,b=20").files["a"]
    shares = "a=70,b=30"
    expected = Split("rec-shard", train, shares=shares)
    assert_shares(expected, 0.7, 0.3)
    shutil.copy(train, "bare")
    rows = run("rec-cat", train).stdout
    for tool, args, stdin in [
        ("rec-shard", ["bare"], b""),
        ("rec-shard", ["-"], train.read_bytes()),
        ("rec-write", [], rows),
        ("rec-write", [save("rows.jsonl", rows)], b""),
    ]:
        assert Split(tool, *args, shares=shares, stdin=stdin).payloads == expected.payloads


def lineage(path):
    path = Path(path)
    (manifest,) = (path.parent / "_rec").glob(path.name.split("@")[0] + ".json")
    return json.loads(manifest.read_text()).get("lineage")


def test_the_lineage_travels_where_the_records_are_too_few_to_tell():
    first = Split("rec-shard", write_ids("all", range(30)), shares="a=80,b=20")
    train = first.files["a"]
    expected = Split("rec-shard", train).by()
    assert expected != Split("rec-shard", shutil.copy(train, "bare")).by()
    run("rec-shard", "--shuffle", "-o", "resharded/d@3", train)
    run("rec-shard", "-o", "joined/d", "resharded/d@3")
    run("rec-cp", "joined/d", "renamed")
    run("rec-repair", "-o", "repaired/d", "renamed")
    for dataset in ["resharded/d@3", "joined/d", "renamed", "repaired/d"]:
        assert lineage(dataset) == {"rounds": 1, "parts": 2, "holds": [0]}
        assert Split("rec-shard", dataset).by() == expected
    merged = Split("rec-shard", write_ids("more", range(30, 60)), train).by()
    assert expected.items() <= merged.items()


def test_splits_that_are_resharded_side_by_side_keep_their_own_lineages():
    first = Split("rec-shard", write_ids("all", range(30)), shares="train=2,test=1")
    run("rec-shard", "-o", "sets/{split}.tfrecord@2", first.folder)
    run("rec-shard", "--tfds", "-o", "tfds/d/1.0.0", "sets")
    run("rec-shard", "-o", "back/{split}", "tfds/d/1.0.0")
    assert [lineage(f"back/{name}")["holds"] for name in first.files] == [[0], [1]]


@pytest.mark.parametrize(
    "text",
    [
        '{"rounds":-1}',
        '{"split_keys":[{"rounds":1}]}',
        '{"rounds":1,"parts":65}',
        '{"rounds":1,"parts":2,"holds":[2]}',
    ],
)
def test_a_malformed_lineage_is_refused(text):
    split = Split("rec-shard", write_ids("all", range(30)))
    manifest = split.folder / "_rec/a.tfrecord.json"
    save(manifest, json.dumps(json.loads(manifest.read_text()) | {"lineage": json.loads(text)}))
    assert "lineage is malformed" in run("rec-shard", "-o", "out", split.files["a"], status=1).err


@pytest.mark.parametrize(
    ("seed", "notes"),
    [(0, [4, 6, 8, 9, 11, 14, 16, 17, 18, 19, 22]), (7, [1, 5, 6, 7, 8, 9, 11, 14, 15, 22])],
)
def test_a_stored_lineage_gives_the_same_split_in_every_release(seed, notes):
    split = Split("rec-shard", "--split-seed", seed, ROOT / "tests/formats/lineage-v1")
    first = [int(text.split()[1]) for text, name in split.by("data").items() if name == "a"]
    assert sorted(first) == notes


def test_all_the_splits_together_are_split_as_their_source_was():
    shares = "a=60,b=30,c=10"
    first = Split("rec-shard", write_ids("all", range(3000)), shares=shares)
    run("rec-shard", "-o", "ac", first.files["a"], first.files["c"])
    assert Split("rec-shard", "ac", first.files["b"], shares=shares).by() == first.by()
    assert_shares(Split("rec-shard", "ac"), 0.5, 0.5)


@pytest.mark.parametrize("key", [[], ["--split-key=id"]])
def test_splits_end_to_end_are_not_taken_for_the_first_of_them(key):
    shares = "a=80,b=20"
    first = Split("rec-shard", *key, write_ids("all", range(30000)), shares=shares)
    run("rec-shard", "-o", "merged", *first.files.values())
    save("rows.jsonl", run("rec-cat", "merged").stdout)
    shutil.copy("merged", "bare")
    for source, tool in [("merged", "shard"), ("bare", "shard"), ("rows.jsonl", "write")]:
        assert Split(f"rec-{tool}", *key, source, shares=shares).payloads == first.payloads


def test_each_key_counts_its_own_rounds():
    train = Split("rec-shard", write_ids("all", range(400), groups=30)).files["a"]
    by_group = Split("rec-shard", "--split-key=group", train)
    assert by_group.by("group") == Split("rec-write", "--split-key=group", "ids.jsonl").by("group")
    assert lineage(by_group.files["a"]) == {
        "rounds": 1,
        "split_keys": [{"key": "group", "rounds": 1, "parts": 2, "holds": [0]}],
    }
    by_row = Split("rec-shard", by_group.files["a"])
    assert_shares(by_row, 0.5, 0.5)
    assert min(Split("rec-shard", "--split-key=group", by_row.files["a"]).counts()) > 0


@pytest.mark.parametrize("output", ["{split}", "{split}@2"])
def test_a_split_that_hides_behind_fresh_records_is_refused(output):
    test = Split("rec-shard", write_ids("all", range(30000)), shares="a=60,b=40").files["b"]
    save("mixed", Path(write_ids("fresh", range(30000, 47000))).read_bytes() + test.read_bytes())
    done = run("rec-shard", "--split", "a=1,b=1", "-o", f"out/{output}", "mixed", status=1)
    assert "--split-seed 1" in done.err and not list(Path().glob("out/[ab]*"))
    assert_shares(Split("rec-shard", "--split-seed=1", "mixed"), 0.5, 0.5)


def test_few_groups_are_not_taken_for_a_split():
    many = Split("rec-shard", "--split-key=group", write_ids("many", range(20000), groups=6))
    few = Split("rec-shard", "--split-key=group", write_ids("few", range(6)))
    assert many.by("group") == few.by("group")


def test_a_seed_gives_another_split_and_the_shuffles_seed_does_not():
    plain = Split("rec-shard", write_ids("all", range(2000))).by()
    assert Split("rec-shard", "--split-seed=0", "--shuffle", "--seed=5", "all").by() == plain
    seeded = [Split("rec-shard", f"--split-seed={seed}", "all").by() for seed in (1, 2)]
    assert Split("rec-write", "--split-seed=1", "ids.jsonl").by() == seeded[0]
    for one, other in [(plain, seeded[0]), seeded]:
        assert 900 < len(one.items() & other.items()) < 1100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--split-seed 1 all", "--split-seed needs --split"),
        ("--stratify id all", "--stratify needs --split"),
        ("--split a=1,b=1 --stratify id --split-key id all", "cannot share it out"),
        ("--split a=1,b=1 --stratify id -", "cannot take a pipe"),
    ],
)
def test_wrong_usage(options, message):
    data = Path(write_ids("all", range(9))).read_bytes()
    assert message in run("rec-shard", "-o", "{split}", *options.split(), stdin=data, status=2).err


def worst_miss(split, weights):
    """How far any class's count in any split is from its share."""
    counts = Counter((row["kind"][0], name) for name, row in split.rows())
    totals = Counter(row["kind"][0] for _, row in split.rows())
    return max(
        abs(counts[kind, name] - total * weight / sum(weights))
        for kind, total in totals.items()
        for name, weight in zip(split.files, weights, strict=True)
    )


@pytest.mark.parametrize("seed", range(6))
def test_each_class_gets_the_shares_in_any_order(seed):
    chance = random.Random(seed)
    weights = [chance.randint(1, 9) for _ in range(chance.randint(2, 5))]
    shares = ",".join(f"s{i}={weight}" for i, weight in enumerate(weights))
    kinds = [f"k{i}" for i in range(12) for _ in range(chance.choice([1, 2, 7, 40, 300]))]
    rows = [{"id": i, "kind": kind} for i, kind in enumerate(kinds)]
    rows += [row for row in rows if kinds.count(row["kind"]) == 300 and chance.random() < 0.1]
    label = ["--type=kind=label"]
    split = Split(
        "rec-write", "--stratify=kind", *label, save("t.jsonl", jsonl(rows)), shares=shares
    )
    assert worst_miss(split, weights) < 1
    chance.shuffle(rows)
    run("rec-write", *label, "-o", "all@3", save("u.jsonl", jsonl(rows)))
    assert Split("rec-shard", "--stratify=kind", "all@3", shares=shares).by() == split.by()
    other = Split("rec-shard", "--stratify=kind", "--split-seed=1", "all@3", shares=shares)
    assert worst_miss(other, weights) < 1 and other.by() != split.by()


@pytest.mark.parametrize("copies", [1, 2])
def test_small_classes_do_not_all_favour_one_split(copies):
    save("t.jsonl", jsonl({"id": i, "kind": i} for i in range(500) for _ in range(copies)))
    split = Split("rec-write", "--stratify=kind", "t.jsonl", shares="a=80,b=20")
    assert abs(split.counts()[1] - 100 * copies) <= 2 * (copies - 1)


def test_groups_that_span_classes_stay_whole():
    chance = random.Random(1)
    rows = [
        {"patient": patient, "kind": chance.choice("aaaaabbc"), "visit": visit}
        for patient in range(400)
        for visit in range(chance.randint(1, 6))
    ]
    options = ["--stratify=kind", "--split-key=patient", save("t.jsonl", jsonl(rows))]
    split = Split("rec-write", *options, shares="a=7,b=2,c=1")
    assert len(split.by("patient")) == 400 and worst_miss(split, [7, 2, 1]) < 1


def test_a_stratified_split_spills_and_comes_out_the_same():
    write_ids("all", range(400000), groups=10)
    line, tight = ["rec-shard", "--split=a=8,b=2", "all", "-o"], ["--memory=32M"]
    run(*line, "ample/{split}", "--stratify=group")
    run(*line, "tight/{split}", "--stratify=group", *tight, "--temp=.")
    assert Path("ample/b").read_bytes() == Path("tight/b").read_bytes()
    no_room = run(*line, "no/{split}", "--stratify=group", *tight, "--temp=all/x", status=3)
    assert "--temp" in no_room.err
    refused = run(*line, "no/{split}", "--stratify=id", *tight, status=3)
    assert "this many classes" in refused.err and "few values" in refused.err


@pytest.mark.threads
@pytest.mark.parametrize("options", [[], ["--stratify=kind"], ["--stratify=kind", "--shuffle"]])
def test_threads_and_tasks_change_nothing(options):
    save("t.jsonl", jsonl({"id": i % 3000, "kind": i % 5} for i in range(4000)))
    run("rec-write", "--split=a=4,b=1", "--no-manifest", "-o", "in/{split}@3", "t.jsonl")
    save("rows.jsonl", run("rec-cat", "in/a@3").stdout)
    for tool, source in [("rec-shard", "in/a@3"), ("rec-write", "rows.jsonl")]:
        line = [tool, "--split=a=7,b=3", *options, source, "-o"]
        run(*line, f"{tool}/one/{{split}}@2", "-j1")
        run(*line, f"{tool}/resumed/{{split}}@2", "-j4", "--resume")
        run(*line, f"{tool}/planned/{{split}}@2", f"--plan={tool}.plan", "--tasks=2")
        for phase in json.loads(Path(f"{tool}.plan").read_text())["phases"]:
            for task in range(2):
                run("rec-job", "run", f"{tool}.plan", "--phase", phase, "--task", task)
        run("rec-job", "commit", f"{tool}.plan")
        assert tree(f"{tool}/one") == tree(f"{tool}/resumed") == tree(f"{tool}/planned")
