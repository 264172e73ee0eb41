"""--like and --features: a later run writes the numbers and the types of an earlier one."""

import json
from pathlib import Path

import pytest
from support.loading import DEST, features, load
from support.tools import run
from support.writing import assert_same, examples_in, jsonl, save

peer = pytest.mark.peer
FIRST = "zip,score,box,kind\n02134,0.5,1 2,cat\nA1,1.5,3 4,dog\nB2,2,5 6,fox\n"
TYPES = ["--type=kind=label", "--type=box=int32[2]"]
ROW = {"zip": "x", "score": 1, "box": [7, 8], "kind": "fox"}


def write_first(dest="first/set@2", **options):
    tfds = ["--tfds"] * dest.endswith("1.0.0")
    run("rec-write", "-o", dest, *tfds, *TYPES, save("first.csv", FIRST), **options)
    return dest


def classes(folder):
    return Path(folder, "kind.labels.txt").read_text().split()


@pytest.mark.parametrize("first", ["first/set@2", "first/file", "first/ds/1.0.0"])
@pytest.mark.parametrize("source", ["later.csv", "-"])
def test_old_numbers_stay_and_new_classes_come_last(first, source):
    text = "zip,score,box,kind\n10001,3,7 8,fox\n10002,4,9 0,bee\n10003,5,1 1,ant\n"
    save("later.csv", text)
    arguments = ["-o", "later/set@1", "--from", "csv", "--like", write_first(first), source]
    done = run("rec-write", *arguments, stdin=text.encode())
    assert "gains 2 classes" in done.err and '3="ant", 4="bee"' in done.err
    rows = examples_in("later/set-*")
    assert_same(rows[:1], [{"zip": [b"10001"], "score": [3.0], "box": [7, 8], "kind": [2]}])
    assert [row["kind"] for row in rows] == [[2], [4], [3]]
    assert classes("later") == ["cat", "dog", "fox", "ant", "bee"]
    run("rec-verify", "--strict", first, "later/set@1")


@pytest.mark.parametrize("source", ["later.csv", "-"])
def test_numbered_classes_keep_their_values(source):
    run("rec-write", "-o", "a/set@1", "--type=y=label", save("a.csv", "x,y\n1,0\n2,2\n"))
    text = "x,y\n1,5\n2,1.0\n3,-1\n4,\n"
    save("later.csv", text)
    run("rec-write", "-o", "b/set@1", "--like", "a", "--from", "csv", source, stdin=text.encode())
    assert [row["y"] for row in examples_in("b/set-*")] == [[5], [1], [-1], [-1]]
    assert Path("b/y.labels.txt").read_text().split() == list("012345")
    done = run("rec-write", "-o", "c/set@1", "--like", "a", save("c.csv", "x\n1\n"))
    assert examples_in("c/set-*") == [{"x": [1], "y": [-1]}] and "warning" not in done.err


def test_the_model_may_lie_on_a_store(s3):
    first = write_first(f"{s3.url}/ds/1.0.0", env=s3.env)
    for model in (["--like", first], ["--features", f"{first}/features.json"]):
        arguments = ["-o", "later/file", "--overwrite", *model]
        run("rec-write", *arguments, stdin=jsonl([ROW]).encode(), env=s3.env)
        assert examples_in("later/file")[0]["kind"] == [2]


def test_a_dataset_that_records_no_types_is_read_for_them():
    run("rec-write", "-o", "a/file", stdin=jsonl([{"x": 0.5, "zip": "A", "kind": 1}]).encode())
    save("a/kind.labels.txt", "cat\ndog\n")
    run("rec-write", "-o", "b/file", "--like", "a/file", save("t.csv", "x,zip,kind\n1,2,dog\n"))
    assert_same(examples_in("b/file"), [{"x": [1.0], "zip": [b"2"], "kind": [1]}])


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"score": "high"}, "is not of its type"),
        ({"score": 1700000001.5}, "float32"),
        ({"box": [1, 2, 3]}, "must have [2]"),
        ({"box": [1, 2**40]}, "int32"),
        ({"zip": None}, '"zip" is required'),
        ({"more": 1}, '"more" is not in'),
    ],
)
def test_rows_are_held_to_the_model(change, why):
    first = write_first("first/ds/1.0.0")
    save("later.jsonl", jsonl([ROW] * 9 + [{**ROW, **change}]))
    for model in (["--like", first], ["--features", f"{first}/features.json"]):
        arguments = ["-o", "later/file", "--overwrite", *model, "later.jsonl"]
        done = run("rec-write", *arguments, status=1)
        assert "line 10" in done.err and why in done.err
        run("rec-write", *arguments, "--rejects", "bad")
        assert len(examples_in("later/file")) == 9


def test_options_that_contradict_the_model_are_refused():
    like = ["-o", "later/file", "--like", write_first(), save("later.jsonl", jsonl([ROW]))]
    for option, why in [
        ("--type=score=int64", "is float in"),
        ("--type=kind=label:fox,cat", '0="cat"'),
        ("--type=more=text", "lacks"),
        ("--features=first.csv", "exclude each other"),
        ("--from=lines", "no keys"),
    ]:
        assert why in run("rec-write", *like, option, status=2).err
    run("rec-write", *like, *TYPES)


def test_gaps_and_ragged_lists_are_written_as_in_the_model():
    rows = [{"town": "New York", "r": [[1], [2, 3]]}, {"r": [[4]]}]
    run("rec-write", "-o", "a/set@1", stdin=jsonl(rows).encode())
    save("t.csv", 'town,r\nSan Jose,"[[5], [6]]"\n,[[7]]\n')
    run("rec-write", "-o", "b/set@1", "--like", "a/set@1", "t.csv")
    assert examples_in("b/set-*") == [
        {"town": [b"San Jose"], "r/ragged_flat_values": [5, 6], "r/ragged_row_lengths_0": [1, 1]},
        {"r/ragged_flat_values": [7], "r/ragged_row_lengths_0": [1]},
    ]
    printed = run("rec-cat", "b/set@1").stdout
    run("rec-write", "-o", "c/set@1", "--like", "a/set@1", stdin=printed)
    assert examples_in("c/set-*") == examples_in("b/set-*")


@peer
def test_features_of_tfds_are_written_as_they_are(tfds):
    np = pytest.importorskip("numpy")
    kinds = tfds.features
    Path("spec").mkdir()
    kinds.FeaturesDict(
        {
            "id": np.uint8,
            "exact": kinds.Tensor(shape=(2,), dtype=np.float64, encoding="bytes"),
            "pet/kind": kinds.ClassLabel(names=["dog", "cat"], doc="as the vet says"),
            "spans": kinds.Sequence({"tag": kinds.ClassLabel(names=["z", "a"]), "at": np.int32}),
            "words": kinds.Sequence(kinds.Sequence(kinds.Text())),
        }
    ).save_config("spec")
    row = {"id": 200, "exact": [0.1, 2], "pet/kind": "cat", "words": [["a"], ["b"]]}
    rows = [{**row, "spans": [{"tag": "a", "at": 3}]}, {**row, "spans": []}]
    loaded = {**row, "pet/kind": 1, "words": [[b"a"], [b"b"]]}
    wanted = [{**loaded, "spans": {"tag": tag, "at": at}} for tag, at in (([1], [3]), ([], []))]
    save("rows.jsonl", jsonl(rows))
    model = ["--features", "spec/features.json"]
    run("rec-write", "--tfds", "-o", DEST, *model, "rows.jsonl")
    run("rec-write", "-o", "plain/set@1", *model, "rows.jsonl")
    run("rec-shard", "--tfds", "-o", "b/ds/1.0.0", "plain/set@1")
    records = next(Path("plain").glob("set-*")).read_bytes()
    run("rec-shard", "--tfds", "-o", "c/ds/1.0.0", *model, "-", stdin=records)
    for folder in (DEST, "b/ds/1.0.0", "c/ds/1.0.0"):
        assert Path(folder, "features.json").read_text() == Path("spec/features.json").read_text()
        assert load(tfds, folder) == wanted
        assert features(tfds, folder)["pet/kind"].names == ["dog", "cat"]

    save("new.jsonl", jsonl([{**rows[0], "pet/kind": "fox"}]))
    to = ["--tfds", "-o", "d/ds/1.0.0", "new.jsonl"]
    assert '"fox" is not one of its 2 classes' in run("rec-write", *to, *model, status=1).err
    run("rec-write", *to, "--like", DEST)
    assert features(tfds, "d/ds/1.0.0")["pet/kind"].names == ["dog", "cat", "fox"]
    assert load(tfds, "d/ds/1.0.0") == [{**wanted[0], "pet/kind": 2}]


@peer
def test_a_folder_takes_features_that_have_no_path(tfds):
    Path("spec").mkdir()
    label = tfds.features.ClassLabel(names=["dog", "cat"])
    tfds.features.FeaturesDict({"data": tfds.features.Text(), "label": label}).save_config("spec")
    save("in/cat/1", "meow")
    run("rec-write", "--tfds", "-o", DEST, "--features", "spec/features.json", "in")
    assert load(tfds, as_supervised=True) == [(b"meow", 1)]


def test_rec_shard_renumbers_to_the_model():
    first = write_first("first/ds/1.0.0")
    rows = [{**ROW, "score": 0.5, "kind": kind} for kind in ("fox", "ant", "dog")]
    run("rec-write", "-o", "later/set@1", *TYPES, stdin=jsonl(rows).encode())
    done = run("rec-shard", "-o", "like/set@1", "--like", first, "later/set@1")
    assert '3="ant"' in done.err and classes("like") == ["cat", "dog", "fox", "ant"]
    assert [row["kind"] for row in examples_in("like/set-*")] == [[2], [3], [1]]

    model = ["--tfds", "-o", DEST, "--features", f"{first}/features.json"]
    assert '"ant"' in run("rec-shard", *model, "later/set@1", status=1).err
    run("rec-write", "-o", "known/set@1", TYPES[0], stdin=jsonl(rows[::2]).encode())
    run("rec-shard", *model, "known/set@1")
    assert [row["kind"] for row in examples_in(f"{DEST}/*.tfrecord-*")] == [[2], [1]]
    assert Path(DEST, "features.json").read_text() == Path(first, "features.json").read_text()


@pytest.mark.parametrize("dest", ["later/set@1", "-"])
@pytest.mark.parametrize("change", [{"zip": None}, {"more": 1}, {"box": [1]}, {"score": "x"}])
def test_rec_shard_holds_records_to_the_model(dest, change):
    types = TYPES[:1] + ["--type=box=int32"]
    row = {**ROW, "score": 0.5, **change}
    records = run("rec-write", "-o", dest, *types, stdin=jsonl([row]).encode()).stdout
    done = run(
        "rec-shard", "-o", "out/file", "--like", write_first(), dest, stdin=records, status=1
    )
    assert f'"{next(iter(change))}"' in done.err


@pytest.mark.parametrize("tool", ["rec-write", "rec-shard"])
@pytest.mark.parametrize("option", ["--like", "--features"])
def test_a_plan_notices_that_the_model_changed(tool, option):
    first = "first/ds/1.0.0"
    run("rec-write", "--tfds", "--no-manifest", "-o", first, *TYPES, save("first.csv", FIRST))
    source = "first.csv" if tool == "rec-write" else write_first("own/set@1")
    model = first if option == "--like" else f"{first}/features.json"
    run(tool, "-o", "out/set@1", option, model, "--plan", "plan", "--tasks", 1, source)
    phase = json.loads(Path("plan").read_text())["phases"][0]
    save(f"{first}/kind.labels.txt", "dog\ncat\nfox\n")
    assert "changed" in run("rec-job", "run", "plan", "--phase", phase, "--task", 0, status=3).err
