"""How values get their types in rec-write: numbers, labels, JSON, gaps and lists in cells."""

import base64
import csv
import io
import json
import random
import struct
from pathlib import Path

import pytest
from support.tools import run, tree
from support.writing import assert_same, examples_in, float32, jsonl, save, write

NAN = float("nan")
INF = float("inf")


def table(cells, key="a"):
    text = io.StringIO()
    csv.writer(text).writerows([["id", key], *enumerate(cells)])
    return save("t.csv", text.getvalue())


def rows_of(values, key="a"):
    return save("t.jsonl", "".join(f'{{"{key}": {value}}}\n' for value in values))


def values(done, key="a"):
    return [row.get(key) for row in done.examples]


def types(**named):
    return [word for key, name in named.items() for word in ("--type", f"{key}={name}")]


# NumPy's types.

EXTREMES = {
    "int8": [-128, 127],
    "int16": [-(2**15), 2**15 - 1],
    "int32": [-(2**31), 2**31 - 1],
    "uint8": [0, 255],
    "uint16": [0, 2**16 - 1],
    "uint32": [0, 2**32 - 1],
    "uint64": [0, 2**64 - 1],
}
SAMPLES = EXTREMES | {
    "float16": [0.1, -65504.0, 6e-8, 2049.0, INF],
    "float32": [0.1, 3.4e38],
    "float64": [1700000000.25, 0.0, 2.0, 0.1, 5e-324, 1.7976931348623157e308, -INF, 2.0**53 + 2],
}
EVERY_TYPE = [
    word
    for name in SAMPLES
    for word in types(**{name: name, f"{name}_list": f"{name}[]", f"{name}_grid": f"{name}[-1,2]"})
]


def rows_of_every_type():
    return [
        {
            key: value
            for name, some in SAMPLES.items()
            for key, value in [
                (name, some[i % len(some)]),
                (f"{name}_list", some[:i]),
                (f"{name}_grid", [some[:2]] * (i % 3)),
            ]
        }
        for i in range(8)
    ]


@pytest.mark.peer
def test_tfds_gives_every_type_back_exactly(tfds):
    np = pytest.importorskip("numpy")
    rows = rows_of_every_type()
    run("rec-write", "--tfds", "-o", "ds/1.0.0", *EVERY_TYPE, save("r.jsonl", jsonl(rows)))
    run("rec-verify", "--strict", "ds")
    builder = tfds.builder_from_directory("ds/1.0.0")
    by_tensorflow = tfds.as_numpy(builder.as_dataset(split="train"))
    payloads = run("rec-cat", "--to", "base64", "ds").out.split()
    for row, loaded, payload in zip(rows, by_tensorflow, payloads, strict=True):
        by_numpy = builder.info.features.deserialize_example_np(base64.b64decode(payload))
        for key, value in row.items():
            expected = np.array(value, dtype=key.split("_")[0])
            assert loaded[key].dtype == expected.dtype, key
            assert loaded[key].tolist() == expected.tolist(), key
            assert np.array(by_numpy[key]).tolist() == expected.tolist(), key


@pytest.mark.parametrize("form", ["", "--scalars", "--to csv", "bytes"])
def test_rec_cat_and_rec_write_go_round(form):
    """From a pipe, rec-cat does not know the types, and prints bytes."""
    rows, options = rows_of_every_type(), EVERY_TYPE
    if form != "bytes":
        options = options + types(j="json")
        for row, value in zip(rows, [None, -1, [{"k": "é\n"}], "x"] * 2, strict=True):
            row["j"] = value
    run("rec-write", "-o", "a/d@1", *options, save("r.jsonl", jsonl(rows)))
    if form == "bytes":
        text = run("rec-cat", "-", stdin=Path("a/d-00000-of-00001").read_bytes()).stdout
        assert b'"float64":[{"base64":' in text and b'"float64":["\\u0000' in text
    else:
        text = run("rec-cat", *form.split(), "a/d@1").stdout
        assert b"1700000000.25" in text and b"18446744073709551615" in text
    source = ["--from", "csv"] if "csv" in form else []
    run("rec-write", "-o", "b/d@1", *options, *source, stdin=text)
    assert_same(examples_in("b/d-0*"), examples_in("a/d-0*"))


def test_floats_are_rounded_once_from_all_their_digits():
    rng = random.Random(2)
    wide = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-320, 308) for _ in range(500)]
    wide += [round(rng.uniform(0, 2e9), rng.randrange(8)) for _ in range(500)]
    half = [rng.uniform(-1, 1) * 2.0 ** rng.randint(-26, 15) for _ in range(1000)]
    half += [2049.0000001, 2049.0, 2051.0, 65519.9]
    small = [value for value in half if abs(value) < 2048]
    source = save("r.jsonl", jsonl([{"w": wide, "h": half, "p": small}]))
    schema = save("s", '{"features": {"p": {"type": "float16", "encoding": "bytes"}}}')
    (row,) = write(source, "--schema", schema, *types(w="float64", h="float16")).examples
    assert row["w"] == [struct.pack(f"<{len(wide)}d", *wide)]
    assert row["p"] == [struct.pack(f"<{len(small)}e", *small)]
    assert row["h"] == list(struct.unpack(f"<{len(half)}e", struct.pack(f"<{len(half)}e", *half)))


def test_a_float64_is_read_in_the_tables_own_way():
    done = write(table(["1.700.000.000,25", "2,5"]), "--decimal", "comma", *types(a="float64"))
    assert values(done) == [[struct.pack("<d", value)] for value in (1700000000.25, 2.5)]


@pytest.mark.parametrize("name", EXTREMES)
def test_an_integer_past_its_range_is_refused_on_the_fast_path_too(name):
    least, most = EXTREMES[name]
    for source, bad in [(table, least - 1), (rows_of, most + 1)]:
        done = write(source([1] * 50 + [bad]), *types(a=name), status=1)
        assert f"{bad} is past the range of its type, {name}: {least} to {most}" in done.err


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("float16", "65520", "past the range"),
        ("float64", "1e309", "past the range"),
        ("uint8", "1.5", "not of its type, uint8"),
        ("float64", '"unknown!"', "not of its type, float64"),
        ("float64", "[[1],[2,3]]", "inner lists differ in length"),
        ("float64[3]", '{"base64":"AAAAAAAAAAA="}', "must have [3]"),
        ("json", "[NaN]", "has no NaN"),
    ],
)
def test_what_does_not_fit_its_type(name, value, message):
    assert message in write(rows_of([value]), *types(a=name), status=1).err


@pytest.mark.parametrize(
    ("written", "value", "rule", "message"),
    [
        ("float64", "[1,2]", '"float64[2]"', None),
        ("float64", "[1,2]", '"float64[3]"', "has 2 values, not 3"),
        ("float64", "1700000000.5", '{"type":"float64","max":1700000000.25}', "above the max"),
        ("float64", "[1,NaN]", '{"type":"float64","finite":true}', "NaN at index 1"),
        ("uint64", str(2**63), '{"type":"uint64","min":0}', None),
        ("uint64", str(2**63), '{"type":"uint64","max":5}', f"{2**63}, above"),
        ("text", '"abc"', '"float64"', "has 3 bytes, but each float64 takes 8"),
        ("float", "1", '"float64"', "holds float values"),
        ("int64", "256", '"uint8"', "256, above the maximum 255"),
        ("float", "1e5", '"float16"', "past the range of a float16"),
        ("text", '"{"', '"json"', "is not JSON"),
        ("text", '"{}"', '"json"', None),
    ],
)
def test_rec_verify_holds_data_to_the_types(written, value, rule, message):
    records = run("rec-write", "-o", "-", *types(a=written), rows_of([value])).stdout
    schema = save("s.json", f'{{"features": {{"a": {rule}}}}}')
    done = run("rec-verify", "--schema", schema, "-", stdin=records, status=int(bool(message)))
    assert (message or "ok") in done.out + done.err


# What float32 may round.


@pytest.mark.parametrize("source", [table, rows_of])
@pytest.mark.parametrize("before", [0, 9000])
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["123456789.0", "5"], [123456789, 5]),
        (["123456790.0"], [123456790]),
        (["1.234567890000000000e+08"], [123456789]),
        (["9007199254740993.0", "16777217"], [9007199254740993, 16777217]),
        (["2.0", "16777216.0", "1e10"], [2.0, 16777216.0, 1e10]),
        (["37.774929", "19.99", "1e-50", "6.02e23", "1.7e11", "1.2345679e8"], "rounded"),
        (["1700000000.25"], "refused"),
        (["123456789.0", "0.5"], "refused"),
        (["1.23456789e8", "NaN"], "refused"),
        (["1700000200.0", "NaN"], "refused"),
        (["1.700000200000000000e+09"], [1700000200]),
        (["1.2345678901234567e+17"], "refused"),
        (["12345678901234567890.0"], "refused"),
    ],
)
def test_float32_never_loses_whole_units(source, before, texts, expected):
    """The rows before put the fast path to work, and make the first guess float."""
    done = write(source(["1.0"] * before + texts), status=int(expected == "refused"))
    if expected == "refused":
        line = before + 1 + (source is table)
        assert f'line {line}: key "a"' in done.err and "--type a=float64" in done.err
        return
    if expected == "rounded":
        expected = [float32(float(text)) for text in texts]
    one = type(expected[0])(1)
    assert repr(values(done)) == repr([[value] for value in [one] * before + expected])


def test_large_floats_come_back_from_rec_cat():
    first = write(rows_of(["123456792"]), *types(a="float"))
    text = run("rec-cat", "out.tfrecord").stdout
    assert b"123456790.0" in text and write(stdin=text).payloads == first.payloads


def test_any_float32_comes_back_from_rec_cat_under_its_own_schema():
    rng = random.Random(3)
    large = [float32(rng.uniform(1, 2) * 2.0 ** rng.randint(22, 70)) for _ in range(3000)]
    first = write(rows_of([[0.5, *large]]), *types(a="float"))
    schema = save("s.json", run("rec-stat", "--emit-schema", "out.tfrecord").stdout)
    text = run("rec-cat", "out.tfrecord").stdout
    assert write("--schema", schema, stdin=text).payloads == first.payloads


@pytest.mark.parametrize("way", ["--schema", "--like", "--features", "other split"])
@pytest.mark.parametrize(
    ("name", "value", "wider"),
    [
        ("float", "1700000000.25", "float64"),
        ("float", "123456789", "float64"),
        ("float16", "2049", "float64"),
        ("float64", str(2**53 + 1), "int64"),
    ],
)
def test_only_the_option_lets_a_float_lose_whole_units(way, name, value, wider):
    run("rec-write", "--tfds", "-o", "old/1.0.0", *types(a=name), f"train={rows_of([0.5])}")
    save("s.json", run("rec-stat", "--emit-schema", "old").stdout)
    model = {"--schema": "s.json", "--like": "old", "--features": "old/1.0.0/features.json"}
    options = [way, model[way], "-o", "new/1.0.0"] if way in model else ["-o", "old/1.0.0"]
    arguments = ["--tfds", *options, "test=" + rows_of(["1.5"] * 50 + [value])]
    message = run("rec-write", *arguments, status=1).err
    assert "line 51" in message and f"to round it, pass --type a={name}" in message
    assert f"{'pass' if way == '--schema' else 'follows with'} --type a={wider}" in message
    run("rec-write", *arguments, *types(a=name))


def test_rec_stat_gives_the_range_of_packed_numbers():
    pairs = [(1700000000.25, 2**64 - 1), (NAN, 3), (-0.1, 7), (-INF, 2**63)]
    source = save("r.jsonl", jsonl([{"f": f, "u": u} for f, u in pairs]))
    run("rec-write", "-o", "d@2", *types(f="float64", u="uint64"), source)
    lines = map(json.loads, run("rec-stat", "--json", "d@2").out.splitlines())
    f, u = (line for line in lines if line["type"] == "feature")
    assert f["packed"] == {"count": 2, "min": -0.1, "max": 1700000000.25}
    assert (f["nan"], f["infinity"]) == (1, 1)
    assert u["packed"] == {"count": 4, "min": 3, "max": 2**64 - 1}
    assert "-0.1 to 1700000000.25\n" in run("rec-stat", "d@2").out


def test_a_pipe_names_the_type_of_late_ids():
    text = Path(rows_of(["1.0"] * 9000 + ["123456789.0"])).read_bytes()
    message = write(stdin=text, status=1).err
    assert "line 9001" in message and "--type a=int64" in message


# Labels.


@pytest.mark.parametrize("way", ["guess", "rejects", "pipe"])
def test_a_schema_lets_only_a_whole_split_lack_a_label_that_it_requires(way):
    label = {"type": "label", "labels": ["x", "y"], "allow_unlabeled": True}
    options = ["--schema", save("s.json", json.dumps({"features": {"a": label}}))]
    bare = [{"id": 0}] * (1 if way == "pipe" else 9000)
    mixed = save("mixed.jsonl", jsonl([*bare, {"id": 1, "a": "y"}, {"id": 2, "a": -1}]))
    if way == "rejects":
        done = write(mixed, *options, "--rejects", "bad.jsonl", "--max-loss", "100%")
        assert values(done) == [[1], [-1]]
    else:
        source = {"stdin": Path(mixed).read_bytes()} if way == "pipe" else {}
        done = write(*([] if source else [mixed]), *options, **source, status=1)
        assert 'line 1: key "a"' in done.err and "is required" in done.err
    splits = [f"train={rows_of([1])}", "test=" + save("bare.jsonl", jsonl(bare))]
    run("rec-write", "--tfds", "-o", "ds/1.0.0", *options, *splits)
    assert [row["a"] for row in examples_in("ds/1.0.0/*test*")] == [[-1]] * len(bare)


@pytest.mark.parametrize(
    ("cells", "stored", "names"),
    [
        ("3 0 1.0 1 -1 -1.0", [3, 0, 1, 1, -1, -1], "0 1 2 3"),
        ("dog -1 cat", [1, -1, 0], "cat dog"),
        ("07 02", [1, 0], "02 07"),
        ("1.10 1.1 2.0", [1, 0, 2], "1.1 1.10 2.0"),
        ("0 1 x y z", [0, 1, 2, 3, 4], "0 1 x y z"),
        ("e\u0301 \u00e8", [0, 1], "e\u0301 \u00e8"),
    ],
)
@pytest.mark.parametrize("way", ["file", "stored survey", "pipe", "folders"])
def test_classes(cells, stored, names, way):
    arguments, text = [table(cells.split()), *types(a="label")], b""
    if way == "stored survey":
        arguments.append("--resume")
    if way == "pipe":
        arguments[0], text = "--from=csv", Path("t.csv").read_bytes()
    if way == "folders":
        for i, cell in enumerate(cells.split()):
            save(f"in/{cell}/{i}", str(i))
        arguments = ["in"]
    run("rec-write", "-o", "t@1", *arguments, stdin=text)
    rows = examples_in("t-0*")
    if way == "folders":
        rows = [{"a": row["label"]} for row in sorted(rows, key=lambda row: row["data"])]
    assert [row["a"][0] for row in rows] == stored
    (file,) = Path().glob("*.labels.txt")
    assert file.read_text().split() == names.split()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("0 -2 2 -1 1", "a=label:-2,-1,0,1,2"),
        ("0 1000000", "line 3"),
        ("0 1 NA", "--null"),
        ("0 nan 3", "line 3"),
        ("0 1 3 Total", "line 5"),
        ("-1 -0.5 0.5", "a=label:-1,-0.5,0.5"),
        ("+1 -1", "a=label:-1,+1"),
        ("1 1.0 1.5", "one number"),
        ("caf\u00e9 cafe\u0301", "Unicode"),
        ("q\u0307\u0323 q\u0323\u0307", "Unicode"),
    ],
)
def test_classes_that_are_refused(cells, message):
    assert message in write(table(cells.split()), *types(a="label"), status=1).err


@pytest.mark.parametrize("odd", ["NaN", '"n/a"', '"unknown"'])
def test_an_odd_label_in_json_does_not_renumber(odd):
    message = write(rows_of([3, 1, odd]), *types(a="label"), status=1).err
    assert 'line 3: key "a"' in message and "among numbered classes" in message


def test_listed_names_may_be_any_numbers():
    assert values(write(table(["1.0", "-1"]), *types(a="label:-1,1"))) == [[1], [0]]


def test_a_schema_must_allow_unlabelled_rows():
    schema = save("s.json", '{"features": {"a": "label"}}')
    assert "allow_unlabeled" in write(table(["0", "-1"]), "--schema", schema, status=1).err


def test_a_late_name_on_a_pipe_does_not_renumber():
    text = Path(rows_of(["3"] * 9000 + ['"x"'] * 9000)).read_bytes()
    assert "cannot be read again" in write(*types(a="label"), stdin=text, status=1).err


@pytest.mark.parametrize("declared", ["label", "label:x,y"])
def test_a_list_of_labels_is_not_unlabelled(declared):
    done = write(rows_of(["null"] * 9000 + ['["y","x"]']), *types(a=declared))
    assert values(done) == [None] * 9000 + [[1, 0]]


@pytest.mark.peer
@pytest.mark.parametrize("declared", ["label", "label:0,1,2,3"])
def test_a_split_without_labels_loads(tfds, declared):
    inputs = [save("test.tsv", "index\ts\n0\tc\n"), save("train.tsv", "s\ty\na\t3\nb\t0\n")]
    run("rec-write", "--tfds", "-o", "ds/1.0.0", *types(y=declared), *inputs)
    run("rec-verify", "--strict", "ds")
    builder = tfds.builder_from_directory("ds/1.0.0")
    assert builder.info.features["y"].names == ["0", "1", "2", "3"]
    for split, labels in [("train", [3, 0]), ("test", [-1])]:
        (batch,) = builder.as_dataset(split=split).batch(2)
        assert batch["y"].numpy().tolist() == labels


# JSON, and gaps.

CALLS = [{"id": "1", "function": {"name": "add", "arguments": "{}"}}]
CHATS = [
    {"messages": [{"role": "user", "content": "hi"}, {"role": "bot", "content": "é\n"}]},
    {"messages": [{"role": "bot", "content": None, "calls": CALLS}, {"role": "t", "content": "2"}]},
    {"messages": []},
]


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def test_chats_convert_as_the_refusals_say():
    source = save("chat.jsonl", jsonl(CHATS))
    message = write(source, status=1).err
    assert 'line 2: key "messages/calls/id"' in message and "--type messages=json" in message
    message = write(source, "--type", "messages/calls=json", status=1).err
    assert "--fill messages/calls=VALUE" in message
    assert "--type m=json" in write(rows_of(['[{"r": 1}]'], "m"), *types(m="text")).err
    whole = write(source, *types(messages="json"))
    assert values(whole, "messages") == [[compact(row["messages"])] for row in CHATS]
    each = write(source, *types(messages="json[]"))
    assert values(each, "messages")[1] == list(map(compact, CHATS[1]["messages"]))
    options = ["--fill", "messages/content=", "--fill", "messages/calls=[]"]
    lists = write(source, *options, "--type", "messages/calls=json")
    assert values(lists, "messages/content") == [[b"hi", "é\n".encode()], [b"", b"2"], None]
    assert values(lists, "messages/calls") == [[b"[]", b"[]"], [compact(CALLS), b"[]"], None]


@pytest.mark.peer
def test_tfds_loads_chats_that_have_no_labels_yet(tfds):
    source = save("chat.jsonl", jsonl(CHATS))
    run("rec-write", "--tfds", "-o", "ds/1.0.0", source, *types(messages="json", y="label"))
    (batch,) = tfds.builder_from_directory("ds/1.0.0").as_dataset(split="train").batch(3)
    assert [{"messages": json.loads(text)} for text in batch["messages"].numpy()] == CHATS
    assert batch["y"].numpy().tolist() == [-1] * 3


@pytest.mark.parametrize("source", [table, rows_of])
def test_any_value_is_json(source):
    texts = ['{ "b": 1.50, "a": [ ] }', '"x"', "null", "1e400", '{"base64": "/w=="}', "true"]
    expected = [[text.replace(" ", "").encode()] for text in texts]
    assert values(write(source(texts), *types(a="json"))) == expected


def test_a_cell_of_json_may_be_as_python_prints_it():
    done = write(table([str({"a": [True, None], 3: "b's"})]), *types(a="json"))
    assert values(done) == [[b'{"a":[true,null],"3":"b\'s"}']]
    assert 'line 2: key "a"' in write(table(["word"]), *types(a="json"), status=1).err


@pytest.mark.parametrize(
    ("rows", "options", "key", "expected"),
    [
        ('{"a":1} {} {"a":null}', "a=-1", "a", [[1], [-1], [-1]]),
        ('{"a":1} {}', "a=NaN", "a", [[1.0], [NAN]]),
        ('{"a":"x"} {}', "a=[UNK]", "a", [[b"x"], [b"[UNK]"]]),
        ('{"a":[1,2]} {}', "a=[0,0]", "a", [[1, 2], [0, 0]]),
        ('{"a":[1]} {}', "a=[]", "a", [[1], "int64"]),
        ('{"a":[null,2,null]}', "a=0", "a", [[0, 2, 0]]),
        ('{"a":[1,2]} {}', "a=7 --type a=int8[2]", "a", [[1, 2], [7, 7]]),
        ('{"a":{"b":1}} {"a":{}} {"a":null} {"a/b":2}', "a/b=0", "a/b", [[1], [0], [0], [2]]),
        ('{"a":[{"c":1},{"b":true,"c":2}]} {"a":[]}', "a/b=false", "a/b", [[0, 1], None]),
        ('{"a":[{"b":{"c":1}},{"b":null},{}]}', "a/b/c=0", "a/b/c", [[1, 0, 0]]),
        ('{"a":[{"b":[1]},{}]}', "a/b=[5]", "a/b", [[1, 5]]),
        ('{"a":[{"b":[{"c":1},{}]}]}', "a/b/c=0", "a/b/c", [[1, 0]]),
        ('{"a":[{"b":1}]} {}', "a/b=0 --fill a=[]", "a/b", [[1], None]),
        ('{"a":null} {"a":1}', "a={} --type a=json", "a", [[b"{}"], [b"1"]]),
    ],
)
def test_fill(rows, options, key, expected):
    """Repeats make each row the model of the fast path in its turn."""
    source = save("t.jsonl", "".join(f"{row}\n" * 4 for row in rows.split()))
    done = write(source, "--fill", *options.split())
    assert repr(values(done, key)) == repr([value for value in expected for _ in range(4)])


def test_fill_in_a_table():
    source = save("t.csv", "a,b,c\n" + ",2,x\n" * 4 + "1,3,\n" * 4 + "NA,4,y\n5,6,z\n")
    done = write(source, "--null", "NA", "--fill", "a=0", "--fill", "c=none", *types(c="text"))
    assert [(row["a"][0], row["b"][0], row["c"][0]) for row in done.examples] == (
        [(0, 2, b"x")] * 4 + [(1, 3, b"none")] * 4 + [(0, 4, b"y"), (5, 6, b"z")]
    )


def test_mistakes_with_fill():
    source = rows_of(['[{"b": 1, "c": 2}]', "null"])
    assert "--fill 'a=[]'" in write(source, "--fill", "a/b=0", status=1).err
    assert "KEY=VALUE" in write(source, "--fill", "a", status=2).err
    assert "twice" in write(source, "--fill", "a=1", "--fill", "a=2", status=2).err
    assert 'did you mean "price"' in write(table([1], "price"), "--fill", "prise=0").err


@pytest.mark.peer
def test_a_table_with_gaps_is_batched_or_refused(tfds):
    arguments = ["--tfds", table([30, "", 40]), "-o"]
    assert "--fill a=VALUE" in run("rec-write", *arguments, "ds/1.0.0", status=1).err
    assert not tree("ds")
    run("rec-write", *arguments, "ds/1.0.0", "--fill", "a=-1")
    (batch,) = tfds.builder_from_directory("ds/1.0.0").as_dataset(split="train").batch(3)
    assert batch["a"].numpy().tolist() == [30, -1, 40]
    run("rec-write", *arguments, "ds/2.0.0", *types(a="int64[]"))
    rows = tfds.builder_from_directory("ds/2.0.0").as_dataset(split="train")
    assert [row["a"].numpy().tolist() for row in rows] == [[30], [], [40]]
    message = run("rec-write", *arguments, "ds/3.0.0", *types(a="float64[]"), status=1).err
    assert "--fill 'a=[]'" in message


@pytest.mark.parametrize("options", [[], ["--resume"], ["--rejects", "bad", "--max-loss", 1]])
def test_the_first_gap_is_named(options):
    rows = [{"id": 1, "a": 1}] * 9000 + [{"id": 1}] * 2
    splits = ["test=" + save("bare.jsonl", jsonl(rows[-1:])), "train=" + save("r", jsonl(rows))]
    done = run("rec-write", "--tfds", "-o", "ds/1.0.0", "--from=jsonl", *options, *splits, status=1)
    assert 'r: line 9001: "a" has no value' in done.err and "--fill a=VALUE" in done.err


def test_a_row_that_was_set_aside_leaves_no_gap():
    source = save("t.csv", "a,b\n1,2\n,Total\n3,4\n5,6\n")
    run("rec-write", "--tfds", "-o", "ds/1.0.0", source, "--rejects", "bad", "--max-loss", 1)
    assert [row["a"] for row in examples_in("ds/1.0.0/*.tfrecord-*")] == [[1], [3], [5]]


# Stray cells, and lists in cells.


@pytest.mark.parametrize(
    "cells",
    [
        ["1"] * 9000 + ["Total"],
        ["1", "2", "#DIV/0!", "#DIV/0!", "#REF!"],
        ["1"] * 6 + ["missing"] * 4,
        ["1"] * 100 + ["<5", "<5", "12 kg"],
    ],
)
def test_a_stray_cell(cells):
    words = [cell for cell in cells if not cell.isdigit()]
    numbers = [[int(cell)] for cell in cells if cell.isdigit()]
    source = table(cells)
    piped = write("--from", "csv", stdin=Path(source).read_bytes(), status=1)
    for message in write(source, status=1).err, piped.err:
        assert f'line {len(numbers) + 2}: key "a": "{words[0]}"' in message
        assert "--null" in message and "--rejects" in message and "--type a=text" in message
    assert values(write(source, "--rejects", "bad", "--max-loss", len(words))) == numbers
    nulls = [f"--null={word}" for word in words]
    assert values(write(source, *nulls)) == numbers + [None] * len(words)


@pytest.mark.parametrize(
    "cells",
    [["113803"] * 30 + ["PC 17599"] * 9 + ["LINE"], ["1"] * 8000 + ["x"] * 9000, ["1984", "Up"]],
)
def test_a_mixed_column_is_text(cells):
    assert values(write(table(cells))) == [[cell.encode()] for cell in cells]


def test_true_among_numbers_is_refused():
    assert "line 4" in write(table(["1.5", "2", "TRUE"]), status=1).err


@pytest.mark.parametrize(
    ("cell", "name", "expected"),
    [
        ("['A', \"b's\", 'c\\'\"']", "text[]", [b"A", b"b's", b"c'\""]),
        ("['A' 'b c'\n '']", "text[]", [b"A", b"b c", b""]),
        (ascii(["é\t\\名😀"]), "text[]", ["é\t\\名😀".encode()]),
        (str([b"\xff", b"a"]), "bytes[]", [b"\xff", b"a"]),
        ("[ 3  0 -7]", "int64[]", [3, 0, -7]),
        ("[1.  2.5 nan -inf 1.e+03]", "float[]", [1.0, 2.5, NAN, -INF, 1000.0]),
        ("[[1 2]\r\n [3 4]]", "int64[2,2]", [1, 2, 3, 4]),
        ("[ True False]", "bool[]", [1, 0]),
        ("(1,)", "int64[]", [1]),
        ("[array([1, 2], dtype=int8) list([3, 4])]", "int64[]", [1, 2, 3, 4]),
        ("[np.float32(0.5), np.int64(1)]", "float[]", [0.5, 1.0]),
        ("[  0   1 ... 998 999]", "int64[]", "`...`"),
        ("[1, None]", "int64[]", "--fill a=VALUE"),
        ("[1,5 2,5]", "float[]", "not valid JSON"),
        ("[a, b]", "text[]", "quotes round text"),
        ("['a', 'b", "text[]", "not valid JSON"),
        ("['\\ud800']", "text[]", "not valid JSON"),
    ],
)
def test_lists_as_python_and_numpy_print_them(cell, name, expected):
    done = write(table([cell]), *types(a=name), status=int(isinstance(expected, str)))
    if isinstance(expected, str):
        assert 'line 2: key "a"' in done.err and expected in done.err
    else:
        assert repr(values(done)) == repr([expected])
