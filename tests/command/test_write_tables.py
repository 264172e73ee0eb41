import csv
import io
import json
import random
from pathlib import Path

import pytest
from support.tools import run, tree
from support.writing import assert_same, examples_in, jsonl, save, write

CLEAN = "id,zip,price,name\n1,02134,1.5,Zoë\n2,10001,2,Bo\n"
EXPECTED = [
    {"id": [1], "zip": [b"02134"], "price": [1.5], "name": ["Zoë".encode()]},
    {"id": [2], "zip": [b"10001"], "price": [2.0], "name": [b"Bo"]},
]
GERMAN = CLEAN.replace(",", ";").replace("1.5", "1,5")


def convert(content, *args, **options):
    return write(save("t.csv", content), *args, **options)


def column(cells, *args, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("k", "a"), *(("x", cell) for cell in cells)])
    return convert(text.getvalue(), *args, **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (CLEAN.replace("\n", "\r\r\n"), ""),
        (CLEAN.rstrip(), ""),
        (GERMAN, ""),
        (CLEAN.replace(",", ";"), ""),
        ("sep=;\n" + GERMAN, ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace(",", "\t"), "--from tsv"),
        (CLEAN.replace(",", "|"), ""),
        (CLEAN.replace(",", ":"), "--delimiter :"),
        (CLEAN.replace(",", " , "), ""),
        ('"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1], ""),
        (CLEAN.replace("\n", ",,\n"), ""),
        ("\n" + CLEAN.replace("\n", "\n,,,\n\n"), ""),
        ("Price list\n" + CLEAN, ""),
        ("Price list,,,\nMarch,,,\n,,,\n" + CLEAN, ""),
        ("Prices, March\n\n" + CLEAN, ""),
        ("Prices, March\n" + GERMAN, ""),
        ("a,b,c,d\n" + CLEAN, "--skip-lines 1"),
        (CLEAN.partition("\n")[2], "--no-header --columns id,zip,price,name"),
        (CLEAN.replace("\n", ",x\n").replace(",x", ",note", 1), "--columns id,zip,price,name,"),
        (CLEAN.encode("cp1252"), "--encoding windows-1252"),
        (CLEAN.encode("utf-16"), "--encoding UTF-16"),
    ],
    ids=range(24),
)
def test_tables_as_people_save_them(content, options):
    assert_same(convert(content, *options.split()).examples, EXPECTED)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("cp1252"), ["line 2", "--encoding"]),
        (CLEAN.encode("utf-16"), ["line 1", "--encoding UTF-16"]),
        (CLEAN.partition("\n")[2], ["line 1", "--no-header"]),
        (CLEAN + "3,4\n", ["line 4", "2 cells"]),
        (CLEAN + "3,4,5,6,7\n", ["line 4", "more cells"]),
        (CLEAN + CLEAN, ["line 4", "repeats the header"]),
        (CLEAN + '3,4,5,"open\n6,7,8,9\n', ["line 4", "never closed"]),
        (CLEAN + '3,4,5,"a\nb"\n6,7,8,"c" d\n', ["line 6", "--no-quotes"]),
        (CLEAN + "\0" * 99, ["line 4", "zero bytes"]),
        ("a,b,a\n1,2,3\n", ['two columns are named "a"']),
        ("a,,b\n1,2,3\n", ["column 2 has no name"]),
        ("a;b,c\n1;2,3\n", ["--delimiter"]),
        ("text\nwell, yes\nwell, no\n", ["--skip-lines"]),
        (b"PK\3\4workbook", ["workbook"]),
    ],
    ids=range(14),
)
def test_faults_name_their_cause(content, words):
    message = convert(content, status=1).err
    assert all(word in message for word in ["t.csv", *words]), message


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "-2", " 3 "], "", [1, -2, 3]),
        (["1", ".5", "1e2", "inf"], "", [1.0, 0.5, 100.0, float("inf")]),
        (["TRUE", "false"], "", [1, 0]),
        (["1", "NA", ""], "--null NA", [1, None, None]),
        (["NA", "DE"], "", [b"NA", b"DE"]),
        (["1", "007"], "", [b"1", b"007"]),
        (["1", "007"], "--type a=int64", [1, 7]),
        (["+4930123456"], "", [b"+4930123456"]),
        (["1", "18446744073709551616"], "", [b"1", b"18446744073709551616"]),
        (["2024-01-02", "01/02/2024", "1.2.2024"], "", [b"2024-01-02", b"01/02/2024", b"1.2.2024"]),
        ([' a "b"\r\nc ', ""], "--type a=text", [b' a "b"\r\nc ', b""]),
        (["1,234", "1,000,000.5"], "--decimal point", [1234.0, 1000000.5]),
        (["1.234", "2,5"], "--decimal comma", [1234.0, 2.5]),
        (["10", "9", "10"], "--type a=label", [10, 9, 10]),
    ],
)
def test_cells(cells, options, expected):
    values = [row.get("a", [None])[0] for row in column(cells, *options.split()).examples]
    assert repr(values) == repr(expected)


@pytest.mark.parametrize(
    ("cells", "delimiter", "remedy"),
    [
        (["1", "NA"], ",", "--null"),
        (["1", "1,234"], ",", "--decimal"),
        (["1", "2,5"], "\t", "--decimal"),
        (["1", "1.234"], ";", "--decimal"),
        (["1,5", "2.25"], ";", "--decimal"),
        (["1.5", "16777217"], ",", "--type a=float64"),
    ],
)
def test_what_is_ambiguous_gets_a_message(cells, delimiter, remedy):
    message = column(cells, delimiter=delimiter, status=1).err
    assert 'line 3: key "a"' in message and remedy in message
    piped = write("--from", "csv", stdin=Path("t.csv").read_bytes(), status=1).err
    assert remedy in piped


def test_a_stray_word_among_numbers_is_pointed_out():
    assert 'line 4: key "a": "l0" is ambiguous' in column(["1", "2", "l0"], status=1).err
    assert 'line 3: key "a": "l0" is no number' in column(["1", "l0"]).err


def test_a_text_that_starts_like_zlib_is_text():
    assert convert("x^2,HK\n1,2\n").examples == [{"x^2": [1], "HK": [2]}]


def test_an_unnamed_index_and_one_column():
    assert convert(",a\n0,x\n").examples == [{"column1": [0], "a": [b"x"]}]
    assert convert('a\n1\n""\n3\n').examples == [{"a": [1]}, {}, {"a": [3]}]


def test_lists_in_cells():
    done = column(["[[1, 2], [3, 4]]", "5 6", "7, 8"], "--type", "a=int64[-1,2]")
    assert [row["a"] for row in done.examples] == [[1, 2, 3, 4], [5, 6], [7, 8]]
    assert "missing" in column(["1,,2"], "--type", "a=int64[]", status=1).err


def test_quotes_can_be_mere_text():
    done = write(save("t.tsv", 'a\tb\n"Hi" he said\t5"\n'), "--no-quotes")
    assert done.examples == [{"a": [b'"Hi" he said'], "b": [b'5"']}]


def test_bytes_that_the_encoding_lacks_name_their_line():
    assert "line 3" in convert(b"a\nx\n\x81\n", "--encoding", "windows-1252", status=1).err


@pytest.mark.threads
def test_random_tables_read_as_python_wrote_them():
    rng = random.Random(5)
    rows = [
        ["x" + "".join(rng.choices('ab ,;"\n\ré', k=rng.randrange(90))) for _ in range(3)]
        for _ in range(6000)
    ]
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["a", "b", "c"], *rows])
    for jobs in (1, 4):
        run("rec-write", "-o", f"{jobs}/t@5", "-j", jobs, "t.csv")
    assert [[row[key][0].decode() for key in "abc"] for row in examples_in("4/t-*")] == rows
    assert tree("1") == tree("4")


def test_a_late_code_undoes_an_early_failure():
    done = column(["0.5", "16777217", *["1"] * 9000, "007"])
    assert done.examples[1]["a"] == [b"16777217"]


def split_of_each(*args):
    run("rec-write", "-o", "s/{split}.tfrecord@2", "--overwrite", "--split", "a=80,b=20", *args)
    return {int(row["n"][0]): name for name in "ab" for row in examples_in(f"s/{name}.tfrecord-*")}


def test_a_row_keeps_its_split():
    rows = "".join(f"{n},k{n % 50}\n" for n in range(1000))
    before = split_of_each(save("t.csv", "n,group\n" + rows))
    assert len(before) == 1000 and 750 < list(before.values()).count("a") < 850
    assert "".join(before[n] for n in range(40)) == "baaaaaaaaaaabbaaaaaaabaaabaaabbaaaaaabaa"
    resaved = ("n,group\n1000.5,first\n" + rows).replace(",", ";").replace("\n", "\r\n")
    after = split_of_each(save("t.csv", resaved), "--type", "group=label")
    assert before.items() < after.items()


def test_a_split_key_keeps_groups_together_in_any_format():
    rows = [{"n": n, "group": n % 50} for n in range(500)]
    by_json = split_of_each(save("t.jsonl", jsonl(rows)), "--split-key", "group")
    assert all(by_json[n] == by_json[n % 50] for n in range(500))
    table = "group,n\n" + "".join(f"{n % 50},{n}\n" for n in range(500))
    assert split_of_each(save("t.csv", table), "--split-key", "group") == by_json
    done = run(
        "rec-write", "-o", "{split}", "--split", "a=1,b=1", "--split-key", "x", "t.csv", status=1
    )
    assert 'line 2: key "x"' in done.err


def test_separate_inputs_share_types_and_labels():
    train, test = save("a.csv", "x,y\n1,dog\n"), save("b.csv", "y,x\ncat,0.5\n")
    inputs = [f"train={train}", f"test={test}"]
    run("rec-write", "-o", "d/{split}.tfrecord", "--type", "y=label", *inputs)
    assert_same(examples_in("d/t*"), [{"x": [0.5], "y": [0]}, {"x": [1.0], "y": [1]}])
    assert Path("d/y.labels.txt").read_text() == "cat\ndog\n"
    run("rec-write", "-o", "d/more.tfrecord", "--type", "y=label", train)
    assert_same(examples_in("d/more*"), [{"x": [1], "y": [1]}])


def test_names_of_inputs_tell_their_splits():
    inputs = [save("t/my_train.csv", "x\n1\n"), save("t/test/0.csv", "x\n2\n")]
    run("rec-write", "-o", "d/{split}.tfrecord", "--from", "csv", "t")
    assert [examples_in(f"d/{name}.*") for name in ("train", "test")] == [
        [{"x": [1]}],
        [{"x": [2]}],
    ]
    done = run("rec-write", "-o", "e/{split}", *inputs, save("extra.csv", "x\n3\n"), status=2)
    assert 'which split "extra.csv"' in done.err
    assert "like a split" in run("rec-write", "--tfds", "-o", "e/ds/1.0.0", "t", status=2).err


def test_a_schema_gives_types_and_rules():
    features = {
        "id": {"type": "float", "min": 2},
        "name": {"type": "label", "labels": ["Zoë", "Bo"]},
    }
    schema = save("schema.json", json.dumps({"version": 1, "features": features}))
    assert 'line 2: key "id"' in convert(CLEAN, "--schema", schema, status=1).err
    done = convert(CLEAN + "3,1,1,\n", "--schema", schema, "--rejects", "bad")
    assert_same(done.examples, [{**EXPECTED[1], "id": [2.0], "name": [1]}])
    assert [json.loads(line)["key"] for line in Path("bad").read_bytes().splitlines()] == [
        "id",
        "name",
    ]
