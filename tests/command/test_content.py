"""rec-verify as a gate: schemas, TFDS features, duplicates, leaks and the JUnit report."""

import contextlib
import json
import math
import os
import random
import re
import resource
import shutil
import struct
import subprocess
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.pictures import picture
from support.records import frame, read_records, write_records
from support.tools import GOLDEN, ROOT, command, environment, json_lines, run, tree
from support.wire import entry, example, feature, field, write_examples

SCHEMA = ROOT / "tests" / "formats" / "schema-v1.json"
GOOD = {"id": [0], "flag": [1], "label": [-1], "score": [0.1], "tokens": [5, 6]}


def findings(*args, status=1, **options):
    return json_lines(run("rec-verify", "--json", *args, status=status, **options), "finding")


def places(found):
    return [(line["id"], line["file"], line.get("record")) for line in found]


def write_schema(features, **rest):
    Path("schema.json").write_text(json.dumps({"features": features, **rest}))
    return "--schema=schema.json"


def test_a_record_that_obeys_every_rule():
    boxes = {"xmin": [0.5, 1.0], "xmax": [0.5, 2.0], "points": [0.0] * 4}
    rest = {
        "group": [4],
        "city": ["Bern"],
        "size": [4, 1],
        "rows": [2, 0],
        "flat": ["a", "b"],
        "image": [picture("PNG")],
    }
    write_examples("a", [GOOD, example({**GOOD, **boxes, **rest}, {"frames": [[1.0, 2.0]]})])
    assert findings("--schema", SCHEMA, "a", status=0) == []


@pytest.mark.parametrize(
    ("change", "finding", "key", "says"),
    [
        ({"id": None}, "schema", "id", "is required, but has no kind"),
        ({"id": [1.0]}, "schema", "id", "holds float values, not int64"),
        ({"id": [1, 2]}, "schema", "id", "has 2 values, not 1"),
        ({"id": "int64"}, "schema", "id", "has 0 values, not 1"),
        ({"id": [-1]}, "bad-value", "id", "is -1, below the minimum 0"),
        ({"flag": [0, 2]}, "bad-value", "flag", "is 2 at index 1, but a bool is 0 or 1"),
        ({"label": [2]}, "bad-value", "label", "classes are 0 to 1"),
        ({"group": [-1]}, "bad-value", "group", "classes are 0 to 4"),
        ({"city": ["oslo"]}, "bad-value", "city", 'not allowed; "Oslo" is'),
        ({"city": [b"\xff"]}, "bad-value", "city", "not UTF-8"),
        ({"size": [3]}, "bad-value", "size", "is 3, which is not allowed"),
        ({"score": [0.11]}, "bad-value", "score", "is 0.11, above the maximum 0.1"),
        ({"score": [math.nan]}, "bad-value", "score", "is NaN, but must be finite"),
        ({"score": [-math.inf]}, "bad-value", "score", "must be finite"),
        ({"tokens": "int64"}, "schema", "tokens", "length of 0, below the minimum 1"),
        ({"tokens": [1] * 5}, "schema", "tokens", "length of 5, above the maximum 4"),
        ({"points": [1.0] * 3}, "schema", "points", "not a multiple of 2"),
        ({"points": [1.0] * 2}, "schema", "points", 'length of 1, but "xmin" has 0'),
        ({"xmax": [1.0]}, "schema", "xmin", 'has 0 values, but "xmax" has 1'),
        ({"xmin": [2.0], "xmax": [1.0], "points": [0.0] * 2}, "bad-value", "xmin", "above the 1.0"),
        ({"rows": [1, 2]}, "schema", "rows", 'adds up to 3, but "flat" has a length of 0'),
        ({"image": [b"<html>"]}, "bad-image", "image", "HTML"),
        ({"frames": [1.0, 2.0]}, "schema", "frames", "is not a feature list"),
        ({"extra": [1]}, "schema", "extra", "is not in the schema"),
        ({"Citty": ["Bern"]}, "schema", "Citty", 'did you mean "city"?'),
    ],
)
def test_each_rule(change, finding, key, says):
    offsets = write_examples("a", [GOOD, {**GOOD, **change}, GOOD])
    (found,) = findings("--schema", SCHEMA, "a")
    assert (found["id"], found["key"], found["severity"]) == (finding, key, "error")
    assert (found["file"], found["record"], found["offset"]) == ("a", 1, offsets[1])
    assert says in found["message"]


def test_steps():
    lists = [[], [[1.0, 2.0]] * 4, [[1.0, 2.0], [1.0]], [[1, 2]]]
    write_records("a", [example(GOOD, {"frames": steps}) for steps in lists])
    assert [found["message"] for found in findings("--schema", SCHEMA, "a")] == [
        '"frames" has a step count of 0, below the minimum 1',
        '"frames" has a step count of 4, above the maximum 3',
        '"frames" in step 1 has 1 value, not 2',
        '"frames" in step 0 holds int64 values, not float',
    ]


def test_near_misses():
    write_examples("a", [{"lable": [1], "wieght": [1.0], "unrelated": [1]}])
    schema = write_schema({"label": "int64", "weight": {"type": "float", "optional": True}})
    missing, misspelt = findings(schema, "a")
    assert (missing["key"], misspelt["key"]) == ("label", "wieght")
    assert 'did you mean "lable"' in missing["message"]
    assert (missing["severity"], misspelt["severity"]) == ("error", "warning")


def test_record_counts_hold_for_each_dataset():
    for name, count in [("few", 1), ("right", 2), ("many", 4)]:
        write_examples(name, [{}] * count)
    found = findings(write_schema({}, min_records=2, max_records=3), "few", "right", "many")
    assert places(found) == [("schema", "few", None), ("schema", "many", None)]


def test_images():
    png, jpeg = picture("PNG"), picture("JPEG")
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    bomb = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    images = [jpeg[:-200], png[:-20], bomb, picture("PNG", size=(8, 24)), picture("PNG", "L")]
    images.append(jpeg[:-200] + b"\xff\xd9")
    offsets = write_examples("a", [{**GOOD, "image": [image]} for image in images])
    found = findings("--schema", SCHEMA, "a")
    assert places(found) == [("bad-image", "a", index) for index in range(6)]
    words = ["ends before", "ends before", "past the limit", "width of 8", "count of 1", "wrongly"]
    assert all(word in line["message"] for word, line in zip(words, found, strict=True))
    assert [line["severity"] for line in found] == ["error"] * 5 + ["warning"]
    run(*found[1]["hint"].split(": ")[1].split())
    assert Path(f"a-{offsets[1]}.png").read_bytes() == images[1]


@pytest.mark.threads
def test_a_progressive_jpeg_fits_or_is_refused_with_the_memory_that_does():
    jpeg = picture("JPEG", size=(2400, 2400), progressive=True, subsampling=0, quality=1)
    Path("p.jpg").write_bytes(jpeg)
    Path("rows.jsonl").write_text('{"image": "p.jpg"}\n' * 3)
    write = ["rec-write", "--type", "image=image", "--rejects", "bad", "-o", "a", "rows.jsonl"]
    for line in (write, ["rec-verify", write_schema({"image": "image"}), "a"]):
        refused = run(*line, "--memory=48M", status=3).err
        run(*line, "--memory", re.search(r"2400 pixels needs --memory (\d+M)", refused)[1])
    assert len(read_records("a")) == 3


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"features": {"a": {"type": "int64", "optinal": true}}}', 'did you mean "optional"?'),
        ('{"featurs": {}}', 'did you mean "features"?'),
        ('{"features": {"a": "integer"}}', 'unknown type "integer"'),
        ('{"features": {"a": {"type": "text", "min": 1}}}', "does not apply to type text"),
        ('{"features": {"a": {"type": "int64", "min": 0.5}}}', "must be an integer"),
        ('{"features": {"a": {"type": "float", "min": 2, "max": 1}}}', '"min" is above "max"'),
        ('{"features": {"a": {"optional": "yes"}}}', "true or false"),
        ('{"features": {"a": {"shape": [-1, -1]}}}', "at most one -1"),
        ('{"features": {"a": {"type": "float", "not_above": "b"}}}', "not in the schema"),
        ('{"features": {"a": {"type": "label", "labels": ["x", "x"]}}}', "twice"),
        ('{"features": {"a": "int64", "a": "float"}}', '"a" is given twice'),
        ("{'features': {'a': 'int64', 'a': 'float'}}", "JSON"),
        ('{"features": {"a": {"type": "float", "max": 1.5.5}}}', "JSON"),
        ('{\n"features":\n{"a" "int64"}}', "line 3"),
        ("", "JSON"),
    ],
)
def test_a_faulty_schema_is_wrong_usage(text, says):
    write_examples("a", [{}])
    Path("schema.json").write_text(text)
    done = run("rec-verify", "--schema", "schema.json", "a", status=2)
    assert "schema.json" in done.err
    assert says in done.err


def test_a_schema_as_editors_save_it():
    write_examples("a", [{"a": [2]}])
    text = '\ufeff// {rules}\r\n{"features": {\r\n"a": {"type": "int", "max": 1}\r\n}}'
    Path("schema.json").write_text(text)
    assert places(findings("--schema", "schema.json", "a")) == [("bad-value", "a", 0)]
    assert "upgrade" in run("rec-verify", write_schema({}, version=2), "a", status=3).err


@pytest.mark.threads
def test_a_flood_is_summarised_and_hides_nothing():
    flood = frame(example({"b": [1], "pad": ["x" * 100]})) * 10_000
    Path("a").write_bytes(flood + frame(example({"a": [1], "b": [1.0]})) + flood)
    schema = write_schema({"a": "int64", "b": "int64"})
    found = findings(schema, "-j1", "a")
    assert [(line["key"], line.get("record")) for line in found] == [
        *(("a", index) for index in range(10)),
        ("b", 10_000),
        ("a", None),
    ]
    assert found[-1]["message"].startswith("19990 more, of 20000 ")
    assert findings(schema, "-j4", "a") == found
    text = run("rec-verify", schema, "a", status=1).out
    assert '"b" holds float values' in text
    assert "19990 more" in text


def test_content_is_checked_past_damage():
    offsets = write_examples("a", [GOOD, GOOD, b"\xff", {**GOOD, "id": [-1]}])
    data = bytearray(Path("a").read_bytes())
    data[offsets[1] + 20] ^= 1
    Path("a").write_bytes(data)
    assert places(findings("--schema", SCHEMA, "--unique", "a")) == [
        ("payload-crc", "a", 1),
        ("not-example", "a", 2),
        ("bad-value", "a", 3),
    ]


@pytest.mark.threads
def test_damage_keeps_its_place_among_content_findings_on_any_number_of_threads():
    bad, huge = {**GOOD, "id": [-1]}, b"\xff" * (5 << 20)
    offsets = write_examples("a", ([GOOD] * 3000 + [bad, GOOD, bad, huge]) * 2)
    data = bytearray(Path("a").read_bytes())
    for record in (3001, 6005):
        data[offsets[record] + 20] ^= 1
    Path("a").write_bytes(data)
    ids = ["bad-value", "payload-crc", "bad-value", "not-example"]
    expected = [(name, "a", first + i) for first in (3000, 6004) for i, name in enumerate(ids)]
    expected.append(("schema", "a", None))  # more than max_records
    for jobs in (1, 4):
        assert places(findings("--schema", SCHEMA, "-j", jobs, "a")) == expected


def copy_tfds():
    shutil.copytree(GOLDEN / "tfds" / "golden_full" / "1.0.0", "d/1.0.0")
    return Path("d/1.0.0")


@pytest.mark.parametrize(
    ("change", "finding", "key"),
    [
        ({"id": None}, "schema", "id"),
        ({"matrix": [0.0] * 5}, "schema", "matrix"),
        ({"points": [0.0] * 3}, "schema", "points"),
        ({"text": [1]}, "schema", "text"),
        ({"flag": [2]}, "bad-value", "flag"),
        ({"meta/inner/kind": [2]}, "bad-value", "meta/inner/kind"),
        ({"image": [b"GIF89a"]}, "bad-image", "image"),
        ({"grid/shape": [1]}, "schema", "grid/shape"),
        ({"spans/tag": [0] * 9}, "schema", "spans/tag"),
        ({"ragged/ragged_row_lengths_0": [99]}, "schema", "ragged/ragged_row_lengths_0"),
        ({"label": [-1], "tokens": None, "undeclared": [1]}, None, None),
    ],
)
def test_tfds_features(change, finding, key):
    shard = copy_tfds() / "golden_full-test.tfrecord-00001-of-00004"
    payloads = read_records(shard)
    payloads[1] += example(change)
    write_records(shard, payloads)
    # The split's numBytes no longer holds, which is no error.
    found = [line for line in findings("d", status=int(bool(key))) if line["severity"] == "error"]
    assert [(line["id"], line["key"], line["record"]) for line in found] == (
        [(finding, key, 1)] if key else []
    )
    run("rec-verify", "--no-features", "d")


def test_a_broken_or_foreign_features_file():
    path = copy_tfds() / "features.json"
    features = json.loads(path.read_text())
    features["featuresDict"]["features"]["id"] = {"pythonClassName": "mine.Id", "jsonFeature": {}}
    path.write_text(json.dumps(features))
    (warning,) = findings("--strict", "d")
    assert (warning["severity"], warning["file"]) == ("warning", str(path))
    assert warning["message"].endswith('was not checked: "id"')
    assert findings("d", status=0) == [warning]
    path.write_text("{")
    assert places(findings("d")) == [("schema", str(path), None)]


def test_duplicates_ignore_key_order_and_encoding():
    unpacked = field(1, entry("a", field(3, b"\x08\x81\x00\x08\x02")), entry("b", feature(["x"])))
    rows = [{"a": [1, 2], "b": ["x"]}, {"b": ["x"], "a": [1, 2]}, unpacked, b"\xff", b"\xff"]
    offsets = write_examples("a", rows)
    found = findings("--unique", "a")
    assert places(found) == [("duplicate", "a", index) for index in (1, 2, 4)]
    assert f'record 3 at byte {offsets[3]} of "a"' in found[2]["message"]


def test_records_that_are_nearly_equal_are_no_duplicates():
    values = [[1], [1.0], ["1"], [0.0], [-0.0], ["ab", "c"], ["a", "bc"], "int64", "bytes", None]
    rows = [{"a": value} for value in values] + [{}, {"b": [1]}, example({}, {"a": [[1]]})]
    rows += [example({"a": [1]}) + field(9, extra) for extra in (b"x", b"y")]
    write_examples("a", rows)
    assert findings("--unique", "a", status=0) == []


def test_leaks_and_duplicates_by_key():
    write_examples("d/test-00000-of-00001", [{"user": [1], "n": [0]}, {"user": [2], "n": [1]}])
    write_examples("d/train-00000-of-00002", [{"user": [3], "n": [2]}, {"user": [2], "n": [3]}])
    write_examples("d/train-00001-of-00002", [{"user": [3], "n": [4]}])
    leak, duplicate = (
        ("leak", "d/train-00000-of-00002", 1),
        ("duplicate", "d/train-00001-of-00002", 0),
    )
    found = findings("--disjoint=user", "--unique", "d")
    assert (places(found), found[0]["key"]) == ([leak], "user")
    assert places(findings("--disjoint=user", "--unique=user", "d")) == [duplicate, leak]
    assert places(findings("--disjoint=user", *sorted(Path("d").iterdir()))) == [leak]
    assert findings("--disjoint", "d", status=0) == []
    assert {line["id"] for line in findings("--unique=nope", "d")} == {"schema"}
    assert "only one" in run("rec-verify", "--disjoint", "d/train@", status=2).err


@pytest.mark.threads
def test_more_records_than_memory_holds():
    count, flood = 250_000, 3_000
    lines = [*range(count), 123_456, *[7] * flood]
    run("rec-write", "--from", "lines", "-o", "a", stdin="\n".join(map(str, lines)).encode())
    expected = findings("--unique", "a")
    assert [line.get("record") for line in expected] == [*range(count, count + 100), None]
    assert f"of {flood + 1} in all" in expected[-1]["message"]
    tight = ["--json", "--unique", "--memory", "32M"]
    stream = Path("a").read_bytes()
    for options in (["-j1"], ["-j4"], ["--temp", "scratch"]):
        spilled = run("rec-verify", *tight, *options, "a", status=1)
        assert (spilled.err, json_lines(spilled, "finding")) == ("", expected)
    assert Path("scratch").exists()
    assert tree("scratch") == {}
    piped = json_lines(run("rec-verify", *tight, "-", stdin=stream, status=1), "finding")
    assert [line.get("record") for line in piped] == [line.get("record") for line in expected]


def write_numbers(path, numbers):
    run("rec-write", "--from", "lines", "-o", path, stdin="\n".join(map(str, numbers)).encode())


@pytest.mark.parametrize("wanted", [150, "all"])
def test_the_first_repeats_are_listed_at_any_memory(wanted):
    chance, rows = random.Random(1), {}
    expected, first_side = {"duplicate": [], "leak": []}, {}
    for side in ("test", "train"):
        rows[side] = chance.choices(range(50_000), k=50_000)
        write_numbers(side, rows[side])
        for index, row in enumerate(rows[side]):
            if row in first_side:
                kind = "duplicate" if first_side[row] == side else "leak"
                expected[kind].append((kind, side, index))
            first_side.setdefault(row, side)
    options = ["--unique", "--disjoint", "--memory=20M", "--max-findings", wanted]
    found = findings(*options, "test", "train")
    most = None if wanted == "all" else wanted
    listed = [place for place in places(found) if place[2] is not None]
    assert listed == expected["duplicate"][:most] + expected["leak"][:most]
    assert sum(line.get("count", 1) for line in found) == sum(map(len, expected.values()))


def test_a_full_disk_names_temp():
    write_numbers("a", range(150_000))
    Path("tmp").mkdir()

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    def fail(directory):
        words, env = ["--unique", "--memory=20M", "a"], {"TMPDIR": directory}
        return run("rec-verify", *words, status=3, env=env, preexec_fn=fill_up).err

    kind = subprocess.check_output(["stat", "-fc", "%T", "tmp"], text=True).strip()
    assert "--temp" in (told := fail("tmp"))
    assert ('could not write to "tmp"' in told) == (kind != "tmpfs")
    assert tree("tmp") == {}
    for useless in ("/dev/shm", "absent"):
        assert "could not write to" in (told := fail(useless)) and useless not in told


@contextlib.contextmanager
def spilling(temp, env=None):
    """A run that has spilled, and waits for the end of its input. Leaving the block kills it."""
    write_numbers("many", range(600_000))
    words = command("rec-verify", "--unique", "--memory=20M", "-j1", "--temp", temp, "-")
    with subprocess.Popen(words, stdin=subprocess.PIPE, env=environment(env)) as tool:
        try:
            tool.stdin.write(Path("many").read_bytes())
            tool.stdin.flush()
            yield tool
        finally:
            tool.kill()


def test_a_kill_leaves_no_scratch_file():
    with spilling("tmp") as tool:
        held = [fd for fd in Path(f"/proc/{tool.pid}/fd").iterdir() if ".rec-" in os.readlink(fd)]
        assert len(held) == 1 and held[0].stat().st_size > 0
    assert os.listdir("tmp") == []


@pytest.mark.peer
def test_spilling_to_a_store(s3):
    write_numbers("a", [*range(150_000), 5, 149_999])
    words = ["--json", "--unique", "--memory=20M", "--temp", f"{s3.url}/tmp", "a"]
    found = json_lines(run("rec-verify", *words, env=s3.env, status=1), "finding")
    assert places(found) == [("duplicate", "a", 150_000), ("duplicate", "a", 150_001)]
    assert not s3.keys()
    with spilling(f"{s3.url}/tmp", s3.env):
        assert s3.keys()
    run("rec-job", "abort", f"{s3.url}/tmp", env=s3.env)
    assert not s3.keys()


def test_inferring_many_keys_fits_or_is_refused_with_the_memory_that_does():
    write_examples("a", [{f"k{i}": [i] for i in range(20_000)}])
    line = ["rec-shard", "--tfds", "-o", "d/1.0.0", "a"]
    refused = run(*line, "--memory=36M", status=3).err
    run(*line, "--memory", re.search(r"the keys to TFDS needs --memory (\d+M)", refused)[1])


def test_junit():
    hostile = '<a b="&">]]>\x01\uffff'
    write_examples("d/s-00000-of-00002", [GOOD])
    write_examples("d/s-00001-of-00002", [{**GOOD, hostile: [1]}, GOOD])
    run("rec-verify", "--schema", SCHEMA, "--unique", "--junit", "out/r.xml", "d", status=1)
    report = ElementTree.parse("out/r.xml").getroot()
    assert (report.get("tests"), report.get("failures"), report.get("errors")) == ("2", "1", "0")
    good, bad = report.find("testsuite[@name='d/s@2']")
    assert (good.get("name"), len(good)) == ("d/s-00000-of-00002", 0)
    assert '<a b="&">]]>\\x01' in bad.find("failure").get("message")
    assert "duplicate: record 1" in bad.find("failure").text

    run("rec-verify", "--junit", "out/r.xml", "d")
    assert ElementTree.parse("out/r.xml").getroot().get("failures") == "0"
    run("rec-verify", "--junit", "out/r.xml", "absent", status=3)
    assert "absent" in ElementTree.parse("out/r.xml").find(".//error").get("message")


def test_tasks_check_each_record_and_refuse_what_spans_files():
    write_examples("s-00000-of-00002", [{"a": [1]}])
    write_examples("s-00001-of-00002", [{"a": [1]}, {}])
    schema = write_schema({"a": "int64"})
    run("rec-verify", schema, "--junit", "r.xml", "--plan", "plan.json", "--tasks", 2, "s@")
    for task in range(2):
        run("rec-job", "run", "--task", task, "plan.json")
    done = run("rec-job", "commit", "--json", "plan.json", status=1)
    assert places(json_lines(done, "finding")) == [("schema", "s-00001-of-00002", 1)]
    assert ElementTree.parse("r.xml").getroot().get("failures") == "1"
    for option in ("--unique", write_schema({}, min_records=1)):
        refused = run("rec-verify", option, "--plan", "other.json", "--tasks", 2, "s@", status=2)
        assert "spans files" in refused.err


@pytest.mark.parametrize(
    "args", [["--quick", "--unique"], ["--at", "0", "--disjoint"], ["--temp", "t"]]
)
def test_usage(args):
    write_examples("a", [{}])
    run("rec-verify", *args, "a", status=2)
