"""What one tool records, and the next relies on, as real TFDS loads it."""

import io
import shutil
from pathlib import Path

import pytest
from support.loading import DEST, features, load
from support.tools import run, tree

np = pytest.importorskip("numpy")
Image = pytest.importorskip("PIL.Image")

INDEXES = np.arange(12, dtype=np.uint8).reshape(3, 4, 1) % 4
PIXELS = {
    "mask": INDEXES,
    "deep": INDEXES.astype(np.uint16) * 20001,
    "rgb": INDEXES.repeat(3, axis=2) * 50,
}


def write_image(kind, *destination):
    image = Image.fromarray(PIXELS[kind].squeeze())
    if kind == "mask":
        image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 9, 9, 200])
    out = io.BytesIO()
    image.save(out, "PNG")
    Path("a.png").write_bytes(out.getvalue())
    Path("rows.csv").write_text("id,picture\n1,a.png\n")
    run("rec-write", "--type", "picture=image", "-o", *destination, "rows.csv")


def pictures(tfds):
    return [example["picture"] for example in load(tfds)]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--tfds", "-o", DEST, "train=old/1.0.0", "train=plain"],
        ["--tfds", "-o", DEST, "train=plain", "train=old/1.0.0"],
        ["--tfds", "-o", DEST, "train=old/1.0.0", "train=bare.tfrecord"],
        ["-o", "data/all@1", "old/1.0.0", "plain"],
        ["-o", "data/all@1", "--like", "old/1.0.0", "plain"],
    ],
)
def test_a_merge_takes_no_depth_from_images_of_which_nothing_is_said(arguments):
    write_image("rgb", "old/1.0.0", "--tfds")
    write_image("deep", "plain/a@1")
    write_image("deep", "bare.tfrecord", "--no-manifest")
    assert "has 16 bits a channel, but the key has 8" in run("rec-shard", *arguments, status=1).err
    assert not Path(DEST).exists() and not list(Path().glob("data/all*"))


@pytest.mark.peer
@pytest.mark.parametrize("kind", ["mask", "deep"])
@pytest.mark.parametrize("inputs", [("old/1.0.0", "plain"), ("plain", "old/1.0.0")])
def test_plain_images_merge_with_their_like_in_tfds(tfds, kind, inputs):
    write_image(kind, "old/1.0.0", "--tfds")
    write_image(kind, "plain/a@1")
    run("rec-shard", "--tfds", "-o", DEST, *(f"train={name}" for name in inputs))
    assert pictures(tfds) == [PIXELS[kind].tolist()] * 2


@pytest.mark.peer
def test_masks_keep_their_indexes_by_way_of_plain_shards_with_features(tfds):
    write_image("mask", "old/1.0.0", "--tfds")
    write_image("mask", "plain/a@1")
    run("rec-shard", "--features", "old/1.0.0/features.json", "-o", "between/a@1", "plain")
    run("rec-shard", "--tfds", "-o", DEST, "between")
    assert pictures(tfds) == [INDEXES.tolist()]


def emit_schema(dataset):
    Path("schema.json").write_text(run("rec-stat", "--emit-schema", dataset).out)


@pytest.mark.peer
def test_masks_keep_their_indexes_under_an_emitted_schema(tfds):
    write_image("mask", "plain/a@1")
    emit_schema("plain")
    run("rec-write", "--tfds", "--schema", "schema.json", "-o", DEST, "rows.csv")
    assert pictures(tfds) == [INDEXES.tolist()]


@pytest.mark.peer
def test_printed_records_keep_their_nesting_under_an_emitted_schema(tfds):
    row = b'{"km/h": 90, "at": {"x": 1, "m/s": 2}}\n'
    run("rec-write", "--tfds", "-o", "old/1.0.0", stdin=row)
    emit_schema("old/1.0.0")
    printed = run("rec-cat", "old/1.0.0").stdout
    run("rec-write", "--tfds", "--schema", "schema.json", "-o", DEST, stdin=printed)
    assert load(tfds) == [{"km/h": 90, "at": {"x": 1, "m/s": 2}}]


@pytest.mark.peer
@pytest.mark.parametrize("way", ["shard", "schema"])
def test_a_ragged_label_that_is_known_only_by_its_parts_keeps_its_names(tfds, way):
    rows = b'{"r": [[["b"]], [["a", "b"], []]]}\n{"r": [[["a"]]]}\n'
    run("rec-write", "--type", "r=label", "--no-manifest", "-o", "plain/a@1", stdin=rows)
    if way == "shard":
        run("rec-shard", "--tfds", "-o", DEST, "plain")
    else:
        emit_schema("plain")
        printed = run("rec-cat", "plain").stdout
        run("rec-write", "--tfds", "--schema", "schema.json", "-o", DEST, stdin=printed)
    assert load(tfds) == [{"r": [[[1]], [[0, 1], []]]}, {"r": [[[0]]]}]
    assert features(tfds)["r"].names == ["a", "b"]


def test_printed_numbers_are_not_taken_for_classes_that_are_named_by_numbers():
    run("rec-write", "--type", "y=label:1,2,4", "-o", "old/a@1", stdin=b'{"y":1}\n{"y":2}\n{"y":4}')
    like = ["--like", "old", "-o", "new/a@1"]
    refusal = run("rec-write", *like, stdin=run("rec-cat", "old").stdout, status=1).err
    assert 'how rec-cat prints the class "1"' in refusal

    run("rec-write", *like, "--type", "y=label:1,2,4,0", stdin=b'{"y":0}\n{"y":2}')
    assert run("rec-cat", "--scalars", "new").out == '{"y":3}\n{"y":1}\n'
    run("rec-write", *like, "--overwrite", stdin=b'{"y":3}\n{"y":2}')
    assert Path("new/y.labels.txt").read_text() == "1\n2\n4\n3\n"


def test_gaps_are_refused_all_at_once_and_with_fill_named():
    Path("whole.csv").write_text("id,age,town,pay\n1,30,Bern,5\n")
    Path("gaps.csv").write_text("id,age,town,pay\n1,30,Bern,5\n2,,,\n")
    refusal = run("rec-write", "--tfds", "-o", DEST, "gaps.csv", status=1).err
    assert "--fill age=VALUE" in refusal and 'other keys with gaps: "town", "pay"' in refusal
    run("rec-write", "-o", "old/a@1", "whole.csv")
    refusal = run("rec-write", "--like", "old", "-o", "new/a@1", "gaps.csv", status=1).err
    assert "--fill age=VALUE" in refusal


def split(shares, *arguments, tool="rec-write", status=0):
    return run(tool, "--tfds", "--split", shares, "-o", DEST, *arguments, status=status)


def test_splits_of_unknown_origin_are_not_kept_beside_new_ones():
    Path("rows.csv").write_text("id\n" + "".join(f"{n}\n" for n in range(3000)))
    split("train=60,val=20,test=20", "rows.csv")
    shutil.rmtree(f"{DEST}/_rec")
    assert 'the split "val"' in split("train=80,test=20", "--overwrite", "rows.csv", status=3).err
    split("train=70,dev=30", "--overwrite", f"./{DEST}/ds-train.tfrecord@", tool="rec-shard")
    run("rec-verify", "--strict", "--disjoint", DEST)
    assert run("rec-stat", "--count", DEST).out == "3000\n"


def test_splitting_the_source_anew_leaves_no_old_split_to_leak():
    Path("rows.csv").write_text("id\n" + "".join(f"{n}\n" for n in range(300)))
    split("train=60,val=20,test=20", "rows.csv")
    before = tree("data")
    refusal = split("train=80,test=20", "--overwrite", "rows.csv", status=3).err
    assert 'the split "val"' in refusal
    assert tree("data") == before

    test = f"{DEST}/ds-test.tfrecord@"
    split("test=50,holdout=50", "--overwrite", "--split-key", "id", test, tool="rec-shard")
    train = f"{DEST}/ds-train.tfrecord@"
    assert (
        'keeping the split "val"'
        in split("train=70,dev=30", "--overwrite", train, tool="rec-shard").err
    )
    run("rec-verify", "--strict", "--disjoint", DEST)
    assert run("rec-stat", "--count", DEST).out == "300\n"
    assert "name those that you mean" in split("a=1,b=1", DEST, tool="rec-shard", status=2).err
