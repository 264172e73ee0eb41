"""rec-verify's counts are totals, however few findings it lists, and "ok" agrees with them."""

import json
import random
import resource
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.damage import flipped
from support.records import frame, write_records
from support.tools import json_lines, run
from support.verifying import fields, put, records, verify
from support.wire import example


def listed(findings):
    return [line for line in findings if "count" not in line]


def total(findings, severity="error"):
    return sum(line.get("count", 1) for line in findings if line["severity"] == severity)


def flood(kind):
    """Makes 300 errors of one kind, and returns the arguments that find them."""
    Path("schema.json").write_text(json.dumps({"features": {"a": "int64"}}))
    if kind == "missing-shard":
        put("d/s-00007-of-00301", records(1))
        return ["d"]
    record = flipped(records(1), 20) if kind == "payload-crc" else frame(example({"b": [1]}))
    put("d/train-00000-of-00002", record * 200)
    put("d/train-00001-of-00002", record * (101 if kind == "duplicate" else 100))
    if kind == "leak":
        put("d/test.tfrecord", record)
    options = {
        "duplicate": ["--unique"],
        "leak": ["--disjoint"],
        "schema": ["--schema=schema.json"],
    }
    return [*options.get(kind, []), "d"]


@pytest.mark.parametrize("kind", ["duplicate", "leak", "schema", "missing-shard", "payload-crc"])
def test_a_flood_is_counted_whole_and_listed_as_asked(kind):
    arguments = flood(kind)
    for most, shown in [(None, None), ("all", 300), (0, 0), (3, 3), (250, 250)]:
        option = [] if most is None else ["--max-findings", most]
        report = verify(*option, *arguments, status=1)
        assert set(report.ids) == {kind}
        assert total(report.findings) == report.summary["errors"] == 300
        text = run("rec-verify", *option, *arguments, status=1).out
        assert ", 300 errors\n" in text
        if most is not None:
            assert len(listed(report.findings)) == shown
            assert text.count(f": {kind}: ") == len(report.findings) == shown + (shown < 300)
        if kind != "missing-shard":
            assert sum(line["errors"] for line in report.files) == 300
            assert report.files[-1]["errors"] == (101 if kind == "duplicate" else 100)


def test_the_text_says_how_many_shards_are_missing():
    for index in (0, 500):
        put(f"d/s-{index:05}-of-01000", records(1))
    out = run("rec-verify", "d", status=1).out
    assert "\nd/s@1000: 998 of 1000 shards are missing\n" in out
    assert "  and 986 more;" in out


def test_warnings_are_totals_too():
    write_records("a", [example({"wieght": [1.0]})] * 40)
    rules = {"features": {"weight": {"type": "float", "optional": True}}}
    report = verify("--schema", put("schema.json", json.dumps(rules).encode()), "a")
    assert total(report.findings, "warning") == report.summary["warnings"] == 40
    assert fields(report.files[0], "warnings", "errors", "ok") == (40, 0, True)


def test_tasks_count_what_they_do_not_keep():
    put("a.tfrecord", flipped(records(1), 20) * 5100 + frame(b"\xff") * 30)
    schema = put("schema.json", b'{"features": {}}')
    run("rec-verify", "--schema", schema, "--plan", "plan.json", "--tasks", 1, "a.tfrecord")
    run("rec-job", "run", "--task", 0, "plan.json")
    done = run("rec-job", "commit", "--json", "plan.json", status=1)
    rest = [fields(line, "id", "count") for line in json_lines(done, "finding")[5000:]]
    assert rest == [("payload-crc", 100), ("not-example", 30)]
    assert json_lines(done)[-1]["errors"] == 5130


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(4))
def test_every_report_blames_exactly_the_files_with_a_repeat(seed):
    chance = random.Random(seed)
    expected, seen = Counter(), set()
    paths = [f"d/{side}-0000{i}-of-00004" for side in ("test", "train") for i in range(4)]
    for path in paths:
        floods = chance.choices([b"x", b"y"], k=chance.choice([0, 0, 1, 400]))
        write_records(path, [path.encode(), *floods])
        for payload in floods:
            expected[path] += payload in seen
            seen.add(payload)
    arguments, status = ["--unique", "--disjoint", "d"], int(expected.total() > 0)
    report = verify("--junit", "r.xml", *arguments, status=status)
    assert [fields(line, "file", "errors", "ok") for line in report.files] == [
        (path, expected[path], expected[path] == 0) for path in paths
    ]
    cases = ElementTree.parse("r.xml").iter("testcase")
    assert {case.get("name") for case in cases if len(case)} == set(+expected)
    text = run("rec-verify", "-v", *arguments, status=status).out
    assert all(f"{path}: {'bad' if expected[path] else 'ok'}, " in text for path in paths)


def test_a_single_file_with_too_few_records_is_not_ok():
    schema = put("schema.json", b'{"features": {}, "min_records": 2}')
    files = [write_records("few", [b""]), write_records("enough", [b"", b""])]
    assert [line["ok"] for line in verify("--schema", schema, *files, status=1).files] == [
        False,
        True,
    ]


def test_no_file_passes_when_the_comparison_could_not_be_finished():
    lines = "\n".join(map(str, range(250_000))).encode()
    stream = run("rec-write", "--from", "lines", "-o", "-", stdin=lines).stdout

    def fill_up_at_the_last_run():
        resource.setrlimit(resource.RLIMIT_FSIZE, (250_000 * 40,) * 2)

    options = ["--unique", "--memory=24M", "--junit=r.xml", "-"]
    assert not verify(*options, stdin=stream, status=3, preexec_fn=fill_up_at_the_last_run).files
    assert ElementTree.parse("r.xml").find(".//testcase[@name='-']/error") is not None


def test_a_run_that_fails_late_keeps_its_totals():
    put("a.tfrecord", flipped(records(1), 20) * 5)
    report = verify("--max-findings=2", "--junit", "a.tfrecord/r.xml", "a.tfrecord", status=1)
    assert total(report.findings) == 5
    assert fields(report.summary, "files", "errors", "complete") == (1, 6, False)


def test_max_findings_takes_a_number_or_all():
    assert "or all" in run("rec-verify", "--max-findings=many", "a", status=2).err
