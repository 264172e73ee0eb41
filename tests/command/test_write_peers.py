"""What TensorFlow and TensorFlow Datasets make of the files that rec-write writes."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from support.records import read_records
from support.servers import peer_program
from support.tools import GOLDEN, environment, run, tree
from support.writing import float32, jsonl, picture, save, write

pytestmark = pytest.mark.peer


def plain(value):
    """A TFDS example, or any part of one, as lists and Python's own values."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if hasattr(value, "to_list"):
        return value.to_list()
    value = value.numpy()
    return value.tolist() if hasattr(value, "tolist") else value


def load(tfds, split="train", directory="data/ds/1.0.0"):
    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    builder = tfds.builder_from_directory(directory)
    return [plain(example) for example in builder.as_dataset(split=split, read_config=in_order)]


def test_random_rows_equal_what_protobuf_makes(tf):
    rng = random.Random(3)
    makers = {
        "int64_list": lambda: rng.getrandbits(rng.randrange(1, 64)) * rng.choice([1, -1]),
        "float_list": lambda: rng.gauss(0, 1) * 10.0 ** rng.randint(-30, 30),
        "bytes_list": lambda: "".join(rng.choices('a"\\\n é名😀', k=rng.randrange(200))),
    }
    rows = [
        {kind: [make() for _ in range(rng.randrange(20))] for kind, make in makers.items()}
        for _ in range(500)
    ]
    done = write(save("r.jsonl", jsonl(rows)), "--type", "float_list=float")
    for row, payload in zip(rows, done.payloads, strict=True):
        row["bytes_list"] = [text.encode() for text in row["bytes_list"]]
        features = {kind: {kind: {"value": values}} for kind, values in row.items()}
        example = tf.train.Example(features={"feature": features})
        assert payload == example.SerializeToString(deterministic=True)


def test_tensorflow_parses_shapes_ragged_lists_and_sequences(tf):
    lists = {"sequence": {"steps": [[1, 2], [3, 4]]}}
    row = {"grid": [[1, 2], [3, 0.5]], "r": [[[1], []], [[2, 3]]], "feature_lists": lists}
    run("rec-write", "-o", "t.tfrecord.gz", stdin=jsonl([row]).encode())
    (payload,) = tf.data.TFRecordDataset("t.tfrecord.gz", "GZIP")
    levels = [tf.io.RaggedFeature.RowLengths(f"r/ragged_row_lengths_{i}") for i in (0, 1)]
    context, sequences = tf.io.parse_single_sequence_example(
        payload,
        {
            "grid": tf.io.FixedLenFeature([2, 2], tf.float32),
            "r": tf.io.RaggedFeature(tf.int64, "r/ragged_flat_values", levels),
        },
        {"steps": tf.io.FixedLenSequenceFeature([2], tf.int64)},
    )
    assert plain(context) == {"grid": row["grid"], "r": row["r"]}
    assert plain(sequences) == lists["sequence"]


def test_tfds_reads_every_kind_of_feature(tfds):
    rows = [
        {
            "id": n,
            "score": n / 7,
            "flag": n % 2 == 0,
            "meta": {"text": f"é{n}", "kind": "ba"[n % 2]},
            "blob": {"base64": "/w=="},
            "matrix": [[n, 1], [2, 3]],
            "points": [[0.5, n]] * (n % 3),
            "ragged": [[n], [], [1, 2]][: n % 4],
            "words": ["w"] * (n % 3),
            "spans": [{"start": 1, "tag": "x"}, {"start": n, "tag": "y"}][: n % 3],
            "rare": n if n % 5 == 0 else None,
            "box": [1, 2, 3, n],
        }
        for n in range(100)
    ]
    types = "--type meta/kind=label --type spans/tag=label:y,x --type box=int64[2,2]".split()
    types += ["--type", "rare=int64[]"]
    run(
        "rec-write",
        "--tfds",
        "-o",
        "data/ds/1.0.0",
        "--shards",
        3,
        *types,
        save("r.jsonl", jsonl(rows)),
    )
    expected = [
        {
            **row,
            "score": float32(row["score"]),
            "meta": {"text": row["meta"]["text"].encode(), "kind": 1 - n % 2},
            "blob": b"\xff",
            "words": [b"w"] * (n % 3),
            "spans": {"start": [1, n][: n % 3], "tag": [1, 0][: n % 3]},
            "rare": [n] if n % 5 == 0 else [],
            "box": [[1, 2], [3, n]],
        }
        for n, row in enumerate(rows)
    ]
    assert load(tfds) == expected
    assert load(tfds, "train[30%:40%]") == expected[30:40]
    _, info = tfds.load("ds", data_dir="data", with_info=True)
    assert info.features["meta"]["kind"].names == ["a", "b"]
    assert info.features["spans"]["tag"].names == ["y", "x"]
    assert info.features["flag"].tf_dtype == "bool"
    run("rec-verify", "data")


@pytest.fixture
def photos():
    forms = [("PNG", "RGB"), ("JPEG", "RGB"), ("PNG", "L"), ("BMP", "RGB")]
    for n in range(24):
        form, mode = forms[n % 4]
        save(f"photos/{['dog', 'cat', 'émeu'][n % 3]}/{n}.{form}", picture(n, form, mode))
    return ["--tfds", "--split", "train=70,test=30", "photos"]


def assert_photos(tf, tfds, directory):
    train, test = load(tfds, "train", directory), load(tfds, "test", directory)
    names = tfds.builder_from_directory(directory).info.features["label"].names
    assert names == ["cat", "dog", "émeu"] and len(train) > len(test) and len(train + test) == 24
    for example in train + test:
        path = Path("photos", example["path"].decode())
        assert example["image"] == plain(tf.io.decode_image(path.read_bytes(), channels=3))
        assert names[example["label"]] == path.parent.name


def test_tfds_decodes_a_folder_of_images(tf, tfds, photos):
    run("rec-write", "-o", "data/ds/1.0.0", *photos)
    assert_photos(tf, tfds, "data/ds/1.0.0")
    pairs = tfds.builder_from_directory("data/ds/1.0.0").as_dataset("test", as_supervised=True)
    image, label = next(iter(pairs.batch(2)))
    assert image.shape == (2, 12, 16, 3) and label.shape == (2,)


def test_a_gif_is_refused_because_tfds_fails_on_it(tfds):
    save("photos/cat/a.gif", picture(1, "GIF"))
    done = run("rec-write", "--tfds", "-o", "data/ds/1.0.0", "photos", status=1)
    assert (
        'cat/a.gif: key "image": the image is a GIF' in done.err
        and not Path("data/ds/1.0.0").exists()
    )

    run("rec-write", "-o", "plain/train.tfrecord@1", "photos")
    run("rec-shard", "--tfds", "-o", "data/ds/1.0.0", "plain/train.tfrecord@1")
    assert load(tfds)[0]["image"] == picture(1, "GIF")

    save("stills/cat/a.png", picture(1))
    run("rec-write", "--tfds", "-o", "other/1.0.0", "stills/")
    Path("data/ds/1.0.0/features.json").write_text(Path("other/1.0.0/features.json").read_text())
    assert "is a GIF" in run("rec-verify", "data/ds/1.0.0", status=1).out
    with pytest.raises(Exception, match="shape"):
        load(tfds)


def test_a_data_dir_on_s3(tf, tfds, photos, s3):
    """TensorFlow has no s3:// of its own, so rclone fetches the directory first."""
    run("rec-write", "-o", f"{s3.url}/data/ds/1.0.0", *photos, env=s3.env)
    remote = f":s3,provider=Minio,env_auth=true,endpoint='{s3.endpoint}':{s3.name}/data"
    fetch = [peer_program("rclone"), "--config", "", "copy", remote, "data"]
    subprocess.run(fetch, env=environment(s3.env), check=True)
    assert_photos(tf, tfds, "data/ds/1.0.0")


def test_a_data_dir_on_gcs_equals_a_local_one(photos, gcs):
    """On our own mock of the service."""
    run("rec-write", "-o", f"{gcs.url}/data/ds/1.0.0", *photos, env=gcs.env)
    run("rec-write", "-o", "data/ds/1.0.0", *photos)
    assert gcs.tree("data/") == tree("data")


def test_a_schema_fixes_the_shape_of_images(tfds):
    save("digits/7/a.png", picture(1, mode="L"))
    image = {"type": "image", "height": 12, "width": 16, "channels": 1}
    save("schema.json", json.dumps({"version": 1, "features": {"image": image}}))
    run("rec-write", "--tfds", "-o", "data/ds/1.0.0", "--schema", "schema.json", "digits")
    assert tfds.builder_from_directory("data/ds/1.0.0").info.features["image"].shape == (12, 16, 1)
    assert len(load(tfds)[0]["image"][0][0]) == 1


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"feature_lists": {"sequence": {"a": [1]}}}, "SequenceExamples"),
        ({"": 1}, "it is empty"),
        ({}, "no record has a value"),
    ],
)
def test_what_tfds_cannot_describe_is_refused(row, words):
    done = run(
        "rec-write", "--tfds", "-o", "data/ds/1.0.0", save("r.jsonl", jsonl([row])), status=1
    )
    assert words in done.err and not tree("data")


def test_rec_shard_makes_plain_shards_a_tfds_dataset(tf, tfds):
    source = GOLDEN / "examples.tfrecord"
    run("rec-shard", "--tfds", "-o", "data/ds/1.0.0", "--shards", 2, f"{source}.gz")
    for example, payload in zip(load(tfds), read_records(source), strict=True):
        stored = tf.train.Example.FromString(payload).features.feature
        assert example["id"] == stored["id"].int64_list.value[0]
        assert example["text"] == stored["text"].bytes_list.value[0]
        assert example["tokens"] == stored["tokens"].int64_list.value
        assert example["vector"] == stored["vector"].float_list.value
    run("rec-shard", "--tfds", "-o", "again/ds/1.0.0", "--shards", 2, "--resume", f"{source}.gz")
    run("rec-shard", "--tfds", "-o", "piped/ds/1.0.0", "-", stdin=source.read_bytes())
    features = {
        Path(top, "ds/1.0.0/features.json").read_text() for top in ("data", "again", "piped")
    }
    assert len(features) == 1


def test_rec_shard_finds_images_and_refuses_what_is_no_example(tf, tfds, photos):
    run("rec-write", "-o", "plain.tfrecord", "photos")
    run("rec-shard", "--tfds", "-o", "data/ds/1.0.0", "plain.tfrecord")
    first = load(tfds)[0]
    content = Path("photos", first["path"].decode()).read_bytes()
    assert first["image"] == plain(tf.io.decode_image(content, channels=3))
    write("--from", "lines", stdin=b"text")
    assert (
        "not-example"
        in run("rec-shard", "--tfds", "-o", "x/ds/1.0.0", "out.tfrecord", status=1).err
    )
    mixed = [
        save(f"{i}.tfrecord", run("rec-write", "-o", "-", stdin=row).stdout)
        for i, row in enumerate([b'{"a":1}', b'{"a":"x"}'])
    ]
    assert '"a"' in run("rec-shard", "--tfds", "-o", "x/ds/1.0.0", *mixed, status=1).err
