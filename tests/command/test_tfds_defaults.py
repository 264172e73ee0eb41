"""What a TFDS directory is like unasked: its order, its names and its supervised pair."""

from pathlib import Path

import pytest
from support.loading import DEST, dataset, features, load
from support.tools import run
from support.writing import examples_in, jsonl, save, tar_of

peer = pytest.mark.peer
FILES = {f"{name}/{n:02}": f"{name}{n}".encode() for name in ("cat", "dog") for n in range(40)}


def written(*arguments, **options):
    done = run("rec-write", "--tfds", "-o", DEST, "--overwrite", *arguments, **options)
    assert "no effect" not in done.err
    return [row["path"][0].decode() for row in examples_in(f"{DEST}/*.tfrecord-*")]


def test_class_folders_are_shuffled_unless_told_otherwise():
    for name, content in FILES.items():
        save(f"in/{name}", content)
    default = written("in")
    assert sorted(default) == list(FILES) != default
    assert {path[:3] for path in default[64:]} == {"cat", "dog"}
    assert default == written("--shuffle", "in") == written("--resume", "in")
    assert default == written("--from", "files", stdin=tar_of(FILES.items()))
    assert default != written("--seed", 1, "in") == written("--seed", 1, "--shuffle", "in")
    assert written("--no-shuffle", "in") == list(FILES)
    assert written("in/cat") == [f"{n:02}" for n in range(40)]
    run("rec-write", "--tfds", "-o", DEST, "--shuffle", "--no-shuffle", "in", status=2)


@peer
def test_one_label_is_the_target_and_the_rest_the_input(tfds):
    save("two.csv", "text,kind\ngood,b\nbad,a\n")
    run("rec-write", "--tfds", "-o", DEST, "--type", "kind=label", "two.csv")
    assert load(tfds, as_supervised=True) == [(b"good", 1), (b"bad", 0)]

    save("wide.jsonl", jsonl([{"a/b": 1, "at": {"x": 0.5}, "kind": "k"}]))
    run("rec-write", "-o", "plain/set@1", "--type", "kind=label", "wide.jsonl")
    run("rec-shard", "--tfds", "-o", DEST, "--overwrite", "plain/set@1")
    assert load(tfds, as_supervised=True) == [({"a/b": 1, "at": {"x": 0.5}}, 0)]


@peer
def test_the_pair_can_be_named(tfds):
    save("t.csv", 'id,"size, cm",price\n1,20,300\n')
    run("rec-write", "-o", "plain/set@1", "--supervised", "size, cm,price", "t.csv")
    run("rec-shard", "--tfds", "-o", DEST, "plain/set@1")
    assert load(tfds, as_supervised=True) == [(20, 300)]
    run("rec-shard", "--tfds", "-o", "b/ds/1.0.0", "--supervised", "price,id", DEST)
    assert load(tfds, "b/ds/1.0.0", as_supervised=True) == [(300, 1)]


@pytest.mark.parametrize(
    ("pair", "why"),
    [("id,prise", 'did you mean "price"'), ("id", "two keys"), ("at/x,id", 'dictionary, "at"')],
)
def test_a_pair_that_tfds_could_not_give_is_refused(pair, why):
    save("t.jsonl", jsonl([{"id": 1, "price": 2, "at": {"x": 3}}]))
    run("rec-write", "-o", "plain/set@1", "t.jsonl")
    for tool, source in (("rec-write", "t.jsonl"), ("rec-shard", "plain/set@1")):
        assert why in run(tool, "--tfds", "-o", DEST, "--supervised", pair, source, status=2).err
        assert not Path(DEST).exists()


@peer
@pytest.mark.parametrize("route", ["direct", "resumed", "set", "file"])
def test_names_keep_their_slashes_and_objects_nest(tfds, route):
    row = {
        "speed (km/h)": 1,
        "image": 2,
        "image/filename": 3,
        "/odd//": 4,
        "in/out": "out",
        "at": {"km/h": 5, "deep": {"er": 6}, "a/b": "yes"},
        "boxes": [{"w/h": 7}, {"w/h": 8}],
    }
    source = ["--type=in/out=label:in,out", "--type=at/a/b=label:no,yes", save("r", jsonl([row]))]
    source += ["--from", "jsonl", "--one-record"]
    if route in ("direct", "resumed"):
        run("rec-write", "--tfds", "-o", DEST, *source, *["--resume"] * (route == "resumed"))
    else:
        plain = "plain/set@1" if route == "set" else "plain/file"
        run("rec-write", "-o", plain, *source)
        run("rec-shard", "--tfds", "-o", DEST, plain)
    changed = {"in/out": 1, "at": {**row["at"], "a/b": 1}, "boxes": {"w/h": [7, 8]}}
    assert load(tfds) == [{**row, **changed}]
    assert features(tfds)["in/out"].names == ["in", "out"]
    assert features(tfds)["at"]["a/b"].names == ["no", "yes"]


@peer
def test_a_column_keeps_its_slash_and_foreign_keys_nest_where_they_can(tfds):
    run("rec-write", "-o", "a/file", save("t.csv", "speed (km/h),id\n1,2\n"))
    run("rec-shard", "--tfds", "-o", DEST, "a/file")
    assert load(tfds) == [{"speed (km/h)": 1, "id": 2}]
    records = run("rec-write", "-o", "-", stdin=b'{"a/b": 1, "c": 2, "c/d": 3}').stdout
    run("rec-shard", "--tfds", "-o", DEST, "--overwrite", "-", stdin=records)
    assert load(tfds) == [{"a": {"b": 1}, "c": 2, "c/d": 3}]


@peer
def test_rec_shard_refuses_gaps_that_would_stop_a_batch(tfds):
    save("t.csv", "id,age\n1,30\n2,\n3,40\n")
    run("rec-write", "-o", "plain/set@1", "t.csv")
    records = run("rec-write", "-o", "-", "t.csv").stdout
    for source in ("plain/set@1", "-"):
        done = run("rec-shard", "--tfds", "-o", DEST, source, stdin=records, status=1)
        assert "--fill age=VALUE" in done.err and not Path(DEST).exists()
    run("rec-write", "-o", "filled/set@1", "--fill", "age=-1", "t.csv")
    run("rec-shard", "--tfds", "-o", DEST, "filled/set@1")
    assert next(iter(dataset(tfds).batch(3)))["age"].numpy().tolist() == [30, -1, 40]

    run("rec-write", "-o", "lists/set@1", "--type", "age=int64[]", "t.csv")
    run("rec-shard", "--tfds", "-o", DEST, "--overwrite", "lists/set@1")
    assert [row["age"] for row in load(tfds)] == [[30], [], [40]]


@peer
@pytest.mark.parametrize("mode", [[], ["--resume"]])
def test_a_key_that_a_whole_split_lacks_is_no_gap(tfds, mode):
    run("rec-write", "-o", "a/train@1", save("a.csv", "id,price\n1,30\n2,40\n"))
    run("rec-write", "-o", "a/test@1", save("b.csv", "id\n3\n4\n"))
    run("rec-shard", "--tfds", "-o", DEST, *mode, "a/train@1", "a/test@1")
    for split, prices in (("train", [[30], [40]]), ("test", [[], []])):
        assert next(iter(dataset(tfds, split=split).batch(2)))["price"].numpy().tolist() == prices


def test_a_wrong_pair_is_refused_before_any_row_is_written():
    save("t.csv", "file,kind\nmissing.bin,a\n")
    options = ["--type", "file=file", "--type", "kind=label", "--supervised", "file,kinds"]
    assert 'did you mean "kind"' in run("rec-write", "-o", "d@1", *options, "t.csv", status=2).err
