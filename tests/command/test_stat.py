import gzip
import importlib.util
import json
import math
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.pictures import picture
from support.records import frame, read_records, write_records
from support.tools import GOLDEN, json_lines, missing_peer, run, tree
from support.wire import example, write_examples

TFDS = GOLDEN / "tfds" / "golden_full" / "1.0.0"


def features(*args):
    lines = json_lines(run("rec-stat", "--json", *args), "feature")
    return {line["key"]: line for line in lines}


def odd(line):
    return {
        entry["what"]: (entry["count"], [place["record"] for place in entry["first"]])
        for entry in line["odd"]
    }


def test_shards_and_splits():
    lines = json_lines(run("rec-stat", "--json", TFDS))
    splits = {line["split"]: line for line in lines if line["type"] == "dataset"}
    info = json.loads((TFDS / "dataset_info.json").read_text())
    for split in info["splits"]:
        lengths, line = [int(n) for n in split["shardLengths"]], splits[split["name"]]
        assert (line["records"], line["payload_bytes"]) == (sum(lengths), int(split["numBytes"]))
        assert line["shard_records"]["skew"] == pytest.approx(max(lengths) * 4 / sum(lengths))
    files = [line for line in lines if line["type"] == "file"]
    assert len(files) == 8
    for line in files:
        sizes = [len(payload) for payload in read_records(line["file"])]
        assert line["largest_record"]["record"] == sizes.index(max(sizes))
        assert line["largest_record"]["payload_bytes"] == max(sizes)
    assert lines[-1]["digest"] == json_lines(run("rec-verify", "--json", TFDS))[-1]["digest"]
    assert run("rec-stat", "--count", TFDS).out == "40\n"
    names = {entry["value"]: entry["name"] for entry in features(TFDS)["label"]["classes"]}
    assert [names[i] for i in range(3)] == (TFDS / "label.labels.txt").read_text().split()


def test_values_agree_with_python():
    chance = random.Random(1)
    rows = [
        {
            "big": [chance.randrange(-(2**63), 2**63) for _ in range(chance.randint(1, 3))],
            "label": [chance.choice([-1, 0, 0, 7, 10**12])],
            "score": [chance.randrange(-999, 9999) / 64],
            "word": [chance.choice(["a", "bb", "é"])],
        }
        for _ in range(3000)
    ]
    write_examples("a", rows)
    found = features("a")
    for key, kind in [("big", "int64"), ("label", "int64"), ("score", "float")]:
        values, spread = [value for row in rows for value in row[key]], found[key][kind]
        assert (spread["min"], spread["max"]) == (min(values), pytest.approx(max(values)))
        assert spread["mean"] == pytest.approx(sum(values) / len(values), rel=1e-13)
        histogram = spread["histogram"]
        bins = Counter((value - histogram["start"]) // histogram["bin_width"] for value in values)
        assert histogram["counts"] == [bins[i] for i in range(len(histogram["counts"]))]
    for key in ("label", "word"):
        counts = {entry["value"]: entry["count"] for entry in found[key]["classes"]}
        assert counts == Counter(row[key][0] for row in rows)
    assert "classes" not in found["big"]
    assert (found["big"]["lengths"]["min"], found["big"]["lengths"]["max"]) == (1, 3)


def test_names_the_odd_records():
    rows = [{"tokens": [1] * 128, "score": [0.5]} for _ in range(100)]
    for index in (0, 41, 99):
        rows[index]["tokens"] = [1] * (index + 1)
    rows[5]["score"], rows[6]["score"] = [math.nan], [-math.inf]
    rows[7]["score"], rows[8]["score"], rows[9]["score"] = [1], "float", None
    del rows[10]["score"]
    rows[50] = b"\xff"
    offsets = write_examples("a", rows)
    found = features("a")
    assert odd(found["tokens"]) == {"length": (3, [0, 41, 99])}
    assert odd(found["score"]) == {
        "nan": (1, [5]),
        "infinity": (1, [6]),
        "kind": (1, [7]),
        "empty": (1, [8]),
        "length": (1, [8]),
        "absent": (2, [9, 10]),
    }
    assert found["score"]["float"]["mean"] == 0.5
    text = run("rec-stat", "a").out
    assert "`tokens` has 128 values in all but 3 records:" in text
    assert f"a record 41 at byte {offsets[41]}" in text
    assert f"no Example in 1 record:\n    a record 50 at byte {offsets[50]}" in text


def test_feature_lists():
    frames = features(GOLDEN / "sequence.tfrecord")["frames"]
    golden = [json.loads(line) for line in (GOLDEN / "sequence.jsonl").read_text().splitlines()]
    steps = [len(row["feature_lists"]["frames"]) for row in golden]
    assert frames["feature_list"]
    assert (frames["steps"]["max"], frames["lengths"]["count"]) == (max(steps), sum(steps))
    assert frames["empty"] == steps.count(0)


@pytest.mark.threads
@pytest.mark.parametrize("shards", [1, 3])
def test_results_do_not_depend_on_threads(shards):
    chance = random.Random(2)

    def record(**extra):
        row = {"f": [chance.uniform(-1, 1) * 10 ** chance.randint(-9, 9)], "pad": ["x" * 200]}
        return frame(example({**row, "i": [chance.randrange(99)], **extra}))

    common = [record(usual=[1, 2]) for _ in range(50)]
    for shard in range(shards):
        records = chance.choices(common, k=24_000 // shards)
        for rare in (record(), record(usual=[1]), record(usual=[0.5]), record(late=["x"])) * 2:
            records[chance.randrange(len(records))] = rare
        Path(f"s-{shard:05}-of-{shards:05}").write_bytes(b"".join(records))
    for mode in ("--json", "--emit-schema"):
        assert len({run("rec-stat", mode, "-j", jobs, "s@").out for jobs in (1, 2, 5)}) == 1


def test_emitted_schema_serves_verify_and_write():
    rows = [
        {"id": [1], "box": [0.5] * 4, "words": ["a"], "raw": [b"\1\0"], "png": [picture("PNG")]},
        {"id": [2], "box": [1.0] * 4, "words": "bytes", "raw": [b"a"], "png": [picture("JPEG")]},
    ]
    rows[1]["loss"] = [math.nan]
    write_examples("a", rows)
    text = run("rec-stat", "--emit-schema", "a").out
    assert json.loads(text) == {
        "version": 1,
        "allow_other_keys": False,
        "features": {
            "box": {"type": "float", "shape": [4], "finite": True},
            "id": {"type": "int64", "shape": []},
            "loss": {"type": "float", "shape": [], "optional": True},
            "png": {"type": "image", "shape": [], "channels": 3},
            "raw": {"type": "bytes", "shape": []},
            "words": {"type": "text", "shape": [-1]},
        },
    }
    Path("schema.json").write_text(text)
    run("rec-verify", "--strict", "--schema", "schema.json", "a")
    printed = run("rec-cat", "a").stdout
    run("rec-write", "--schema", "schema.json", "-o", "b", stdin=printed)
    assert run("rec-cat", "b").stdout == printed


def test_only_examples_have_a_schema():
    write_records("a", [example({}), b"\xff"])
    done = run("rec-stat", "--emit-schema", "a", status=1)
    assert "not-example: record 1" in done.err
    assert done.out == ""


def test_damage_stops_it_and_leaves_no_index():
    write_records("d/s-00000-of-00002", [b"a"])
    Path("d/s-00001-of-00002").write_bytes(frame(b"abc")[:-1])
    done = run("rec-stat", "--json", "--index", "index", "d", status=1)
    assert [line.get("id") for line in json_lines(done)] == ["truncated", None]
    assert tree("index") == {}


def test_index_files():
    write_records("d/one/a.tfrecord", [b"abc", b"", b"x" * 600_000, b"z"])
    Path("d/b.tfrecord.gz").write_bytes(gzip.compress(frame(b"abc") * 2))
    assert "DALI" in run("rec-stat", "--index", "index", "d").err
    assert tree("index") == {
        "one/a.tfrecord.idx": b"0 19\n19 16\n35 600016\n600051 17\n",
        "b.tfrecord.gz.idx": b"0 19\n19 19\n",
    }
    assert "--overwrite" in run("rec-stat", "--index", "index", "d", status=3).err
    run("rec-stat", "--index", "index", "--overwrite", "d")
    shutil.copy("d/one/a.tfrecord", "d")
    clash = run("rec-stat", "--index", "other", "d/a.tfrecord", "d/one/a.tfrecord", status=2)
    assert "would share" in clash.err


def test_indexes_beside_the_shards_are_no_shards():
    write_records("d/s.tfrecord-00000-of-00001", [b"a", b"b"])
    run("rec-stat", "--index", "d", "d")
    assert run("rec-stat", "--count", "d").out == "2\n"


READ_BY_INDEX = """
from tfrecord.reader import tfrecord_loader
from tfrecord.tools.tfrecord2idx import create_index

create_index("a", "theirs")
print(*(row["id"][0] for row in tfrecord_loader("a", "a.idx", {"id": "int"}, shard=(1, 3))))
"""


@pytest.mark.peer
def test_the_tfrecord_package_reads_by_our_index():
    if not importlib.util.find_spec("tfrecord"):
        missing_peer("tfrecord")
    write_examples("a", [{"id": [i], "pad": ["x" * i]} for i in range(30)])
    run("rec-stat", "--index", ".", "a")
    # Its protobuf messages have the names of TensorFlow's, so the two cannot share a process.
    second_third = subprocess.check_output([sys.executable, "-c", READ_BY_INDEX])
    assert [*map(int, second_third.split())] == [*range(10, 20)]
    assert Path("a.idx").read_text() == Path("theirs").read_text()


def test_too_many_keys_for_the_memory():
    write_examples("a", [{f"key{i}": [1] for i in range(30_000)}])
    assert "--memory" in run("rec-stat", "--memory", "64M", "a", status=3).err
