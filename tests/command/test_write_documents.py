"""JSON documents, plain text and zlib as the input of rec-write."""

import gzip
import json
import random
import re
import resource
import zlib
from pathlib import Path

import pytest
from support.tools import run
from support.writing import examples_in, jsonl, save, write

ROWS = [{"a": 1, "b": "x]}"}, {"a": 2, "b": 'y"'}, {"a": 3, "b": "z"}]
EXAMPLES = [{"a": [row["a"]], "b": [row["b"].encode()]} for row in ROWS]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("document", "key"),
    [
        ({"version": 1, "data": ROWS}, "data"),
        ({"meta": {"dogs": [1], "s": '"dogs": ['}, "dogs": ROWS, "next": [{"b": None}]}, "dogs"),
        ({"ok": True, "result": {"records": ROWS, "n": 3}, "records": 7}, "result/records"),
        ({"données": ROWS}, "données"),
    ],
)
def test_wrapped_rows(document, key, indent):
    said = write(save("t.json", json.dumps(document, indent=indent)), status=1).err
    assert re.search(f"--rows '?{key}", said) and "--one-record" in said
    assert write("t.json", "--rows", key).examples == EXAMPLES


def test_wrapped_rows_on_a_pipe_and_in_pages():
    page = jsonl([{"data": ROWS}]).encode()
    assert "--rows data" in write(stdin=page, status=1).err
    assert write("--rows", "data", stdin=page + b'{"data": []}' + page).examples == EXAMPLES * 2
    assert write("--one-record", stdin=page).examples[0]["data/a"] == [1, 2, 3]


def test_one_row_with_a_list_of_objects_is_a_row():
    row = jsonl([{"messages": [{"role": "user"}, {"role": "bot"}]}]).encode()
    expected = [{"messages/role": [b"user", b"bot"]}]
    assert write(save("t.jsonl", row)).examples == write(stdin=row).examples == expected
    assert write(save("t.json", row)).examples == expected


def test_a_document_on_one_line_is_not_one_record():
    page = jsonl([{"users": [{"role": "admin"}, {"role": "guest"}], "total": 2}]).encode()
    assert "--rows users" in write(stdin=page, status=1).err
    assert len(write(save("t.jsonl", page)).examples) == 1
    assert "--rows users" in write(save("t.jsonl", jsonl([{"users": ROWS * 34}])), status=1).err


@pytest.mark.parametrize("declared", ["data=json", "data/a=int64[]"])
def test_an_array_with_a_type_is_part_of_a_row(declared):
    assert len(write(save("t.json", json.dumps({"data": ROWS})), "--type", declared).examples) == 1


def test_one_record_of_bytes_comes_back_from_rec_cat():
    values = [{"base64": "/w=="}, {"base64": "/g=="}]
    steps = {"sequence": {"s": [{"int64": []}, {"int64": []}]}}
    for row in [{"data": values[:1]}, {"frames": values}, {"feature_lists": steps}]:
        write(stdin=jsonl([row]).encode())
        assert json.loads(run("rec-cat", "out.tfrecord").out) == row


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"rows": [{"a": 1}]}', 'no member "data"'),
        ('{"data": [{"a": 1}]}\n{"error": 500}', 'line 2: the document has no member "data"'),
        ('[{"a": 1}]', 'no member "data"'),
        ('{"data": {"a": 1}}', "does not lead to an array"),
        ('{"data": [{"a": 1},', "cut short"),
        ('{"data": [{"a": 1}], "n": 1', "cut short"),
        ('{"data": [{"a": 1}], "n": "x', "ends inside"),
        ('{"data": [{"a": 1}]\n{"a": 2}]}', "line 2: not valid JSON"),
    ],
)
def test_a_broken_wrapper_is_refused(text, words):
    assert words in write(save("t.json", text), "--rows", "data", "--rejects", "r", status=1).err


@pytest.mark.parametrize(
    "document",
    [
        {"a": {"0": 1, "1": 2}, "b": {"0": "x", "1": "y"}},
        {"a": {"0": [{"k": 1}, {"k": 2}], "1": [{"k": 3}]}},
        {"0": {"a": 1}, "1": {"a": 2}},
        {"ann": {"a": 1, "b": 2}, "bob": {"b": 3, "a": 4}},
        {"columns": ["a", "b"], "index": [0, 1], "data": [[1, 2], [3, 4]]},
        {"a": [1, 2], "b": ["x", "y"]},
    ],
)
def test_tables_in_one_object(document):
    assert 'orient="records"' in write(save("t.json", json.dumps(document)), status=1).err
    assert len(write("t.json", "--one-record").examples) == 1


def test_a_document_larger_than_memory():
    filler = ",".join(['{"k": "' + "x" * 1000 + '"}'] * 20_000)
    rows = ",".join(f'{{"a": {i}, "pad": "{"y" * 40}"}}' for i in range(12_000))
    save("t.json", f'{{"images": [{filler}], "data": [{rows}], "more": [{filler}]}}' * 2)
    assert "--rows images" in write("t.json", "--memory", "32M", status=1).err
    run("rec-write", "-o", "d/t@5", "--rows", "data", "--memory", "32M", "--resume", "t.json")
    assert [row["a"][0] for row in examples_in("d/t-*")] == list(range(12_000)) * 2


def test_objects_over_lines_however_they_are_broken():
    rng = random.Random(1)
    row = {"a": 1, "o": {"p": {"q": "}{"}}, "l": [{"k": 1}, {"k": 2}]}
    tokens = re.findall(r'"[^"]*"|\S', json.dumps(row))
    expected = {"a": [1], "o/p/q": [b"}{"], "l/k": [1, 2]}
    for breaks in [["\n"], ["", "", "\n"], ["", "", "", "\r\n  "], [""] * 20 + ["\n\n"]]:
        text = "".join("".join(t + rng.choice(breaks) for t in tokens) + "\n" for _ in range(4000))
        assert write(save("t.json", text)).examples == [expected] * 4000


def test_a_broken_line_takes_no_other_with_it():
    save("t.jsonl", '{"a":\n{"a": 1}\n{"a": 2,\n "b": 0}\n{"a": [\n{"a": 3}\n{"a": "\n{"a": 4}\n')
    assert [row["a"] for row in write("t.jsonl", "--rejects", "r").examples] == [[1], [2], [3], [4]]
    assert [json.loads(line)["line"] for line in Path("r").read_text().splitlines()] == [1, 5, 7]


@pytest.mark.parametrize("window", range(9, 16))
def test_zlib_at_any_level_and_window(window):
    expected, names = [], []
    for level in range(10):
        for lines in [[b"a"], [b"line %d" % (i * i) for i in range(400)]]:
            packer = zlib.compressobj(level, wbits=window)
            names.append(save(f"{len(names)}", packer.compress(b"\n".join(lines)) + packer.flush()))
            expected += lines
    assert write("--from", "lines", *names).payloads == expected


@pytest.mark.parametrize("start", [b"x^2", b"HK", b"8O", b"X\t", b"hb\x01"])
def test_text_that_starts_like_zlib(start):
    for rest in [b"", b" Z\xfcrich", " é".encode() * 400]:
        if b"\x01" not in start or b"\xfc" not in rest:
            assert write("--from", "lines", save("t", start + rest)).payloads == [start + rest]


def test_lines_with_a_key():
    lines = ["one", "", " 2 ", "NA", 'é,"\t\r!'] * 5
    expected = [{"text": [line.encode()]} for line in lines]
    text = "".join(line + "\r\n" for line in lines)
    for source in [
        [save("t.txt", "\ufeff" + text)],
        [save("t.txt.gz", gzip.compress(text.encode()))],
        [save("u.txt", text.encode("utf-16")), "--encoding", "UTF-16"],
    ]:
        assert write("--key", "text", *source).examples == expected
    assert "--encoding UTF-16" in write("--key", "text", "u.txt", status=1).err
    assert (
        "--key" in run("rec-write", "--from=lines", "--tfds", "-od/a/1.0.0", "t.txt", status=2).err
    )
    write("--from", "csv", "--key", "text", "t.txt", status=2)


def test_lines_with_a_key_are_rows_like_any():
    save("t.txt", b"".join(b"line %d\n" % (i % 50) for i in range(100)) + b"\xff\n")
    assert "line 101" in write("--key", "t", "t.txt", status=1).err
    assert write("--key", "t", "--type", "t=bytes", "t.txt").examples[-1] == {"t": [b"\xff"]}
    options = ["--from=lines", "--key=t", "--rejects=r", "--split=train=1,test=1", "--tfds"]
    run("rec-write", *options, "-o", "d/ds/1.0.0", "t.txt")
    train, test = (
        [row["t"][0] for row in examples_in(f"d/ds/1.0.0/ds-{split}.*")]
        for split in ["train", "test"]
    )
    assert train and test and len(train + test) == 100 and not set(train) & set(test)
    assert "Text" in Path("d/ds/1.0.0/features.json").read_text()
    assert json.loads(Path("r").read_text())["line"] == 101


def test_a_low_soft_limit_on_open_files_is_raised():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    rows = jsonl({"a": i} for i in range(100)).encode()
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))  # noqa: E731
    run("rec-write", "-o", "d/t@100", stdin=rows, preexec_fn=limit)
    assert sorted(row["a"][0] for row in examples_in("d/t-*")) == list(range(100))
