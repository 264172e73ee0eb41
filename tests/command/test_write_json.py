import bz2
import gzip
import json
import lzma
import random
import struct
import zlib
from pathlib import Path

import pytest
from support.records import read_records
from support.tools import GOLDEN, run, tree
from support.writing import assert_same, decode, examples_in, float32, jsonl, save, write

TORN = b'\0"reckit: the writer of this stream failed\0'
NAN, INF = float("nan"), float("inf")
CLEAN = '{"a":1,"b":"x]"}\n{"a":2,"b":"\\"{"}\n'
# More than one chunk, so that the first records exist before the last rows are seen.
FILLER = [{"n": n, "pad": "x" * 400} for n in range(2000)]


def convert(text, *args, **options):
    return write(save("rows.jsonl", text), *args, **options)


def golden_feature(feature):
    if not feature:
        return {"none": []}
    ((kind, values),) = [item for item in feature.items() if item[0] != "bits"]
    read = {"int64": int, "float": float, "bytes": lambda value: {"base64": value}}[kind]
    return [read(value) for value in values] or {kind: []}


def golden_row(entry):
    features = entry.get("features", entry.get("context"))
    row = {key: golden_feature(feature) for key, feature in features.items()}
    if "feature_lists" in entry:
        lists = entry["feature_lists"].items()
        row["feature_lists"] = {"sequence": {k: list(map(golden_feature, v)) for k, v in lists}}
    return dict(reversed(row.items()))


def golden_rows(name):
    return [
        golden_row(json.loads(line))
        for line in (GOLDEN / f"{name}.jsonl").read_bytes().splitlines()
    ]


@pytest.mark.parametrize("name", ["examples", "sequence"])
def test_bytes_equal_tensorflows(name):
    convert(jsonl(golden_rows(name)))
    assert Path("out.tfrecord").read_bytes() == (GOLDEN / f"{name}.tfrecord").read_bytes()


def test_edge_cases_equal_tensorflows():
    # The first is a record of no bytes, which no row yields.
    for row, payload in zip(
        golden_rows("edge")[1:], read_records(GOLDEN / "edge.tfrecord")[1:], strict=True
    ):
        assert convert(jsonl([row])).payloads == [payload]


@pytest.mark.parametrize("name", ["examples", "sequence"])
def test_rec_cat_round_trip(name):
    original = GOLDEN / f"{name}.tfrecord"
    assert write(stdin=run("rec-cat", original).stdout).payloads == read_records(original)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n \n" + CLEAN.replace("\n", " \n\t\n"),
        CLEAN.rstrip(),
        CLEAN.replace("\n{", "\n\ufeff{"),
        json.dumps([json.loads(line) for line in CLEAN.splitlines()]),
        "\ufeff\n" + json.dumps([json.loads(line) for line in CLEAN.splitlines()], indent=2),
        "".join(json.dumps(json.loads(line), indent=2) + "\n" for line in CLEAN.splitlines()),
        gzip.compress(CLEAN[:9].encode()) + gzip.compress(CLEAN[9:].encode()),
        zlib.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        bz2.compress(CLEAN.encode()),
    ],
    ids=range(13),
)
def test_files_as_people_save_them(content):
    expected = [{"a": [1], "b": [b"x]"]}, {"a": [2], "b": [b'"{']}]
    assert convert(content).examples == expected
    assert write(stdin=Path("rows.jsonl").read_bytes()).examples == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a":[true,false],"b":null}', {"a": [1, 0]}),
        ('{"a":[NaN,-Infinity,1],"s":"NaN\\"NaN"}', {"a": [NAN, -INF, 1.0], "s": [b'NaN"NaN']}),
        ('{"a":[-9223372036854775808,9223372036854775807]}', {"a": [-(2**63), 2**63 - 1]}),
        ('{"a":[0.5,1099511627776]}', {"a": [0.5, 2.0**40]}),
        ('{"a":7.038531e-26}', {"a": list(struct.unpack("<f", bytes.fromhex("fd43ae15")))}),
        ('{"a":{"b":{"c":1},"d":{}}}', {"a/b/c": [1]}),
        ('{"base64":"x","a":{"base64":"/w=="}}', {"base64": [b"x"], "a": [b"\xff"]}),
        ('{"a":{"base64":1},"b":{"int64":[1]}}', {"a/base64": [1], "b/int64": [1]}),
        ('{"a":"\\ud83d\\ude00\\u0000\\\\ud83d"}', {"a": ["😀\0\\ud83d".encode()]}),
        ('{"a":[],"b":{"float":[]},"c":{"none":[]}}', {"a": "none", "b": "float", "c": "none"}),
        ('{"a":[[1,2],[3,4]]}', {"a": [1, 2, 3, 4]}),
        ('{"o":[{"k":1,"b":[1,2]},{"b":[3,4],"k":2}]}', {"o/k": [1, 2], "o/b": [1, 2, 3, 4]}),
        (
            '{"a":[[1],[],[2,3]]}',
            {"a/ragged_flat_values": [1, 2, 3], "a/ragged_row_lengths_0": [1, 0, 2]},
        ),
        (
            '{"s":"x","feature_lists":{"sequence":{"s":[1,[2,3],[],{"none":[]}]}}}',
            {"s": [b"x"], "feature_lists": {"s": [[1], [2, 3], "int64", "none"]}},
        ),
    ],
)
def test_forms(text, expected):
    assert_same(convert(text).examples, [expected])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a":"x"}', 'key "a": it holds numbers in other rows'),
        ('{"a":{"bytes":[]}}', 'key "a": it holds numbers in other rows'),
        ('{"a":[1,null]}', 'key "a": a list cannot hold null'),
        ('{"a":9223372036854775808}', "does not fit in 64 bits"),
        ('{"a":1e39}', "past the range"),
        ('{"a":[16777217,0.5]}', "cannot hold exactly"),
        ('{"b":{"c":1},"b/c":2}', 'key "b/c": the row has this key twice'),
        ('{"b":[1],"b":[2]}', "twice"),
        ('{"b":[{"c":1,"c":2},{}]}', "twice"),
        ('{"b":[{"c":1},{"d":2}]}', "would not line up"),
        ('{"b":[1,[2]]}', "both values and lists"),
        ('{"b":[[1],[[2]]]}', "both values and lists"),
        ('{"a":[[1]]}', "nested 2 deep"),
        ('{"b":{"base64":"?"}}', "not base64"),
        ('{"b":"\\ud83d"}', "surrogate"),
        ('{"b":"\\ud83d\\u0041"}', "surrogate"),
        ('{"b":"\\ude00"}', "surrogate"),
        ('{"a":1', "ends before"),
        ('{"a":1} 2', "followed by `2`"),
        ('{"a":1}{"a":1}', "followed by"),
        ("{'a':1}", "not valid JSON at column"),
        ('{"a":1NaN}', "not valid JSON"),
        ("[1]", "must be a JSON object"),
        ('{"b":' * 65 + "1" + "}" * 65, "limit of 64"),
        ('{"b":' + "[" * 9 + "1" + "]" * 9 + "}", "limit of 8"),
        ('{"' + "k" * 5000 + '":1}', "limit of 4096"),
        ('{"b":"caf\udce9"}', "--encoding"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_row_is_named_or_set_aside(line, message):
    content = f'{{"a":1}}\n\n{line}\n{{"a":2}}\n'.encode(errors="surrogateescape")
    done = convert(content, status=1)
    assert "rows.jsonl: line 3: " in done.err and message in done.err
    done = convert(content, "--rejects", "bad.jsonl")
    assert done.examples == [{"a": [1]}, {"a": [2]}]
    (reject,) = map(json.loads, Path("bad.jsonl").read_bytes().splitlines())
    assert (reject["file"], reject["line"]) == ("rows.jsonl", 3)
    assert reject["row"] == line or "base64" in reject["row"]


@pytest.mark.parametrize(
    "text", ['[{"a":1},{"a":2}', '[{"a":1},', '[{"a":1} {"a":2}]', '[{"a":1},]', '[{"a":1}]x', "[{"]
)
def test_a_broken_array_is_refused_even_with_rejects(text):
    assert "line 1" in convert(text, "--rejects", "bad.jsonl", status=1).err


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, bz2.compress])
def test_a_cut_compressed_input_is_refused(pack):
    assert "rows.jsonl" in convert(pack(CLEAN.encode())[:-3], "--rejects", "r", status=1).err


@pytest.mark.parametrize("form", ["jsonl", "csv", "lines", "raw"])
def test_a_torn_stream_is_refused(form):
    done = write("--from", form, "--rejects", "r", stdin=b'{"a":1}\n' + TORN, status=1)
    assert "the writer of this stream failed" in done.err
    assert not Path("r").exists()


def test_a_tear_is_found_behind_compression_and_across_reads():
    for size in (262144 - 20, 262144 - 1):
        content = b"x" * size + TORN
        for packed in (content, gzip.compress(content)):
            assert "failed" in convert(packed, "--from", "lines", status=1).err


@pytest.mark.parametrize(
    ("spec", "value", "expected"),
    [
        ("float", "[16777217,Infinity,18446744073709551616]", [16777216.0, INF, 2.0**64]),
        ("float", "1e39", "past the range of a float32"),
        ("text", "[18446744073709551616,1.50,true]", [b"18446744073709551616", b"1.50", b"true"]),
        ("int64", '["007",3.0,1e3,9007199254740993.0]', [7, 3, 1000, 2**53 + 1]),
        ("int64", "[]", "int64"),
        ("bool", '[1,"false"]', [1, 0]),
        ("label:x,y", '["y",0]', [1, 0]),
        ("label:2,1", "[1,2]", [1, 0]),
        ("int64[-1,2]", "[1,2,3,4]", [1, 2, 3, 4]),
        ("int64", "1.5", "1.5 is not of its type"),
        ("int64", "-9223372036854775809", "64 bits"),
        ("bool", "2", "2 is not of its type"),
        ("text", '{"base64":"/w=="}', "not UTF-8"),
        ("label:cat,dog", '"dgo"', "not one of its 2 classes"),
        ("label:cat,dog", "2", "not one of its 2 classes"),
        ("int64[2,3]", "[[1,2],[3,4],[5,6]]", "has the shape [3,2], but must have [2,3]"),
        ("int64[-1,2]", "[1,2,3]", "has the shape [3]"),
    ],
)
def test_declared_types(spec, value, expected):
    fails = isinstance(expected, str) and " " in expected
    done = convert(f'{{"a":{value}}}', "--type", f"a={spec}", status=int(fails))
    if fails:
        assert expected in done.err
    else:
        assert_same(done.examples, [{"a": expected}])


@pytest.mark.threads
@pytest.mark.parametrize("destination", ["d/t.tfrecord", "d/t.tfrecord@3", "d/t.tfrecord@"])
def test_a_late_row_widens_the_whole_dataset(destination):
    first = save("a.jsonl", jsonl([{"e": [], "r": [[1]]}, *FILLER]))
    second = save("b.json", json.dumps([*FILLER, {"n": 0.5, "e": ["x"], "r": [[1, 2]]}]))
    run("rec-write", "-o", destination, "-j", 3, first, second)
    guessed, examples = tree("d"), examples_in("d/t.*")
    assert repr([row["n"] for row in examples[1:]]) == repr(
        [[n * 1.0] for n in range(2000)] * 2 + [[0.5]]
    )
    assert examples[0] == {"e": "bytes", "r/ragged_flat_values": [1], "r/ragged_row_lengths_0": [1]}
    run("rec-write", "-o", destination, "--overwrite", "--resume", "-j", 1, first, second)
    assert tree("d") == guessed


def test_a_pipe_names_the_type_that_it_needs():
    rows = jsonl([*FILLER, {"n": 0.5, "late": 1}]).encode()
    done = write(stdin=rows, status=1)
    assert 'line 2001: key "n"' in done.err and "--type n=float" in done.err
    assert write("--type", "n=float", stdin=rows).examples[-1] == {"n": [0.5], "late": [1]}


def test_the_odd_row_is_rejected_even_if_it_is_the_first():
    done = convert(jsonl([{"n": "unknown"}, *FILLER]), "--rejects", "bad.jsonl")
    assert len(done.examples) == 2000 and "set 1 bad row aside" in done.err


@pytest.mark.threads
def test_rejects_do_not_count_towards_shards():
    rows = [{**row, "n": [None]} if row["n"] % 7 == 0 else row for row in FILLER]
    save("rows.jsonl", jsonl(rows))
    for name, source, stdin in [("a", "rows.jsonl", b""), ("b", "-", jsonl(rows).encode())]:
        run("rec-write", "-o", f"{name}/t@2", "--rejects", "bad", "-j", 2, source, stdin=stdin)
        assert [len(examples_in(f"{name}/t-0000{i}-*")) for i in (0, 1)] == [857, 857]
        assert [json.loads(line)["line"] for line in Path("bad").read_bytes().splitlines()] == [
            *range(1, 2001, 7)
        ]


def test_rejects_never_replace_another_file():
    assert "not a file of rejects" in convert(CLEAN, "--rejects", "rows.jsonl", status=3).err
    assert Path("rows.jsonl").read_text() == CLEAN


def test_warnings():
    done = convert('{"price":1000000.01,"p":0.1234567890123,"big":6.02e23}', "--type", "other=text")
    assert 'key "price": "1000000.01" loses digits' in done.err
    assert 'a type is given for "other"' in done.err and done.err.count("warning") == 2


def test_floats_round_as_python_does():
    rng = random.Random(1)
    values = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-46, 38) for _ in range(5000)]
    for _ in range(2000):
        bits = rng.randrange(0x7F000000)
        values.append(sum(struct.unpack("<2f", struct.pack("<2I", bits, bits + 1))) / 2)
    values = [value for value in values if float(f"{value:.9g}") != value]
    done = convert(jsonl([{"a": values}]), "--type", "a=float")
    assert done.examples == [{"a": list(map(float32, values))}]


def test_limits():
    assert "limit of" in convert(b'{"a":"' + b"x" * 40_000_000, "--memory", "64M", status=3).err
    assert "values" in convert('{"a":[' + "1," * 2_000_000 + "1]}", "--memory", "64M", status=3).err
    assert (
        "100000 different keys"
        in convert(jsonl({f"k{n}": 1} for n in range(100_001)), status=3).err
    )


def test_lines_and_raw():
    done = write("--from", "lines", stdin=b"\xef\xbb\xbfa\r\n\n\xff b ")
    assert done.payloads == [b"a", b"", b"\xff b "]
    contents = [b"", gzip.compress(b"kept as stored"), random.Random(1).randbytes(2_500_000)]
    names = [save(f"in/{i}", content) for i, content in enumerate(contents)]
    assert write("--from", "raw", *names).payloads == contents
    run("rec-verify", "out.tfrecord")
    run("rec-write", "-o", "d/t@3", "--from", "raw", "in")
    assert read_records(*sorted(Path("d").glob("t-*")), check=False) == contents
    assert write("--from", "raw", stdin=b"a\nb").payloads == [b"a\nb"]


def test_standard_output_is_surveyed_first():
    save("rows.jsonl", jsonl([*FILLER, {"n": 0.5}]))
    save("out", run("rec-write", "-o", "-", "rows.jsonl").stdout)
    assert repr(decode(read_records("out", check=False)[1])["n"]) == "[1.0]"


@pytest.mark.parametrize(
    "options",
    [
        "--from yaml",
        "--type a",
        "--type a=double",
        "--encoding klingon",
        "--null NA",
        "--split-key a",
        "--from lines --type a=int64",
    ],
)
def test_wrong_usage(options):
    assert convert(CLEAN, *options.split(), status=2).err
