"""What the tools that walk over records share: threads, order and memory."""

import array
import fcntl
import json
import os
import re
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from support.records import frame
from support.tools import BUILD, command, json_lines, run
from support.wire import example, write_examples

pytestmark = pytest.mark.threads


def link_files(original, count):
    names = [f"in{count}/{i:03}.tfrecord" for i in range(count)]
    Path(names[0]).parent.mkdir()
    for name in names:
        os.link(original, name)
    return names


@pytest.mark.parametrize(
    ("words", "most"),
    [
        (["rec-verify", "--schema", "s.json"], 3),
        (["rec-stat"], 3),
        (["rec-cat", "--keys", "id"], 3),
        (["rec-shard", "--overwrite", "-o", "out/s.tfrecord@8.gz"], 8),
    ],
)
def test_threads_are_made_once_for_a_run(words, most):
    """Each file is large enough for its records to be spread over threads."""
    Path("a").write_bytes(frame(example({"id": [1], "pad": ["x" * 5000]})) * 220)
    Path("s.json").write_text('{"features": {"id": "int64"}}')
    shim = {"LD_PRELOAD": BUILD / "tests" / "count_threads.so"}
    for count in (10, 200):
        done = run(*words, "-j4", *link_files("a", count), env=shim)
        assert 3 <= done.err.count("thread!") <= most


def test_a_large_file_among_small_ones_gives_the_same_at_any_j():
    names = [f"{i}.tfrecord" for i in range(8)]
    for i, name in enumerate(names):
        rows = [{"id": [i] * (1 + n % 3), f"k{(n + i) % 5}": ["x" * 2000]} for n in range(7)]
        Path(name).write_bytes(b"".join(frame(example(row)) for row in rows) * (1, 300, 1)[i % 3])
    Path("s.json").write_text('{"features": {"k1": "bytes", "id": "float"}}')
    for words, status in [
        (["rec-cat", "--to", "csv"], 0),
        (["rec-stat", "--json"], 0),
        (["rec-verify", "--json", "--schema", "s.json"], 1),
    ]:
        outputs = {run(*words, "-j", jobs, *names, status=status).stdout for jobs in (1, 3, 8)}
        assert len(outputs) == 1


def test_no_later_file_is_printed_after_damage():
    write_examples("a", [{"id": [1]}])
    Path("b").write_bytes(frame(example({"id": [2]})) * 50_000 + b"no header of a record")
    out = run("rec-cat", "-j4", "a", "b", "a", "a", status=1).stdout
    assert out.partition(b"\0")[0] == b'{"id":[1]}\n' + b'{"id":[2]}\n' * 50_000


def test_rows_far_larger_than_their_records_come_in_order():
    keys = [f"k{i:04}" for i in range(2000)]
    rows = b"".join(frame(example({"k0000": [i]})) for i in range(3000))
    Path("a").write_bytes(frame(example({key: [0] for key in keys})) + rows)
    lines = run("rec-cat", "-j4", "--to", "csv", *link_files("a", 2)).out.splitlines()
    body = [",".join("0" * 2000)] + [str(i) + "," * 1999 for i in range(3000)]
    assert lines == [",".join(keys), *body, *body]


def test_a_flood_of_findings_is_listed_whole_and_in_order():
    Path("a").write_bytes(frame(example({"a": [1]})) * 12_000)
    Path("s.json").write_text('{"features": {"b": "int64"}}')
    words = ["-j4", "--json", "--max-findings", "all", "--schema", "s.json"]
    found = json_lines(run("rec-verify", *words, "a", status=1), "finding")
    assert [line["record"] for line in found] == [*range(12_000)]


def test_the_memory_that_a_refusal_names_is_enough():
    write_examples("a", [{f"key{i}": [1] for i in range(12_000)}])
    words = ["-j2", *link_files("a", 4)]
    refusal = run("rec-stat", "--memory", "32M", *words, status=3).err
    run("rec-stat", "--memory", re.search(r"needs --memory (\w+)", refusal)[1], *words)


@pytest.mark.parametrize("small_files", [1, 2])
def test_a_signal_ends_a_run_whose_reader_has_stopped(small_files):
    """The file that fills the pipe may fall to any thread."""
    Path("small").write_bytes(frame(b"x"))
    Path("large").write_bytes(frame(b"x" * 200_000) * 20)
    words = command("rec-cat", "-j4", "--to", "base64", *["small"] * small_files, "large")
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tool:
        try:
            waiting = array.array("i", [0])
            while waiting[0] < 4096 and tool.poll() is None:
                time.sleep(0.01)
                fcntl.ioctl(tool.stdout, termios.FIONREAD, waiting)
            tool.terminate()
            assert tool.wait(60) == -signal.SIGTERM
        finally:
            tool.kill()


def test_threads_share_the_keys_of_a_wide_schema():
    write_examples("a", [{f"key{i}": [1] for i in range(60_000)}])
    done = run("rec-stat", "--emit-schema", "-j8", "--memory", "64M", *link_files("a", 8))
    assert done.out.count('"key') == 60_000


def test_a_later_file_that_fails_hides_no_damage_before_it():
    """Pipes fix the order: c fails, which closes d. Then b is read, and then a."""
    Path("s.json").write_text('{"features": {"id": "int64"}}')
    good = frame(example({"id": [1]}))
    too_wide = frame(example({f"{i}": [1] for i in range(100_001)}))
    for name in "abcd":
        os.mkfifo(name)
    words = command("rec-verify", "-j4", "--json", "--schema", "s.json", *"abcd")
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tool:
        try:
            with open("d", "wb") as pipe:
                Path("c").write_bytes(too_wide)
                closed = select.poll()
                closed.register(pipe, select.POLLERR)
                assert closed.poll(60_000)
            Path("b").write_bytes(good * 5000 + good[:-1])
            Path("a").write_bytes(good)
            lines = map(json.loads, tool.communicate(timeout=60)[0].splitlines())
        finally:
            tool.kill()
    verdicts = {line["file"]: line["ok"] for line in lines if line["type"] == "file"}
    assert verdicts == {"a": True, "b": False}


@pytest.mark.parametrize(
    "words", ["rec-cat --to csv", "rec-stat", "rec-stat --emit-schema", "rec-verify --unique=id"]
)
def test_a_few_keys_and_a_small_window_fit_in_the_least_memory(words):
    write_examples("a", [{"id": [i], "pad": ["x" * 1000]} for i in range(2000)])
    run("rec-shard", "--compress", "zstd:1", "-o", "a.zst", "a")
    run(*words.split(), "--memory", "20M", "a.zst")


def test_rec_stat_does_not_advise_counting_for_a_window_that_is_too_large():
    """A zstd frame with a window of 32 MiB, whose blocks are stored raw and hold a record each."""
    record = frame(bytes(100_000))
    block = (len(record) << 3).to_bytes(3, "little") + record
    Path("a.zst").write_bytes(b"\x28\xb5\x2f\xfd\x00\x78" + block * 100 + b"\x01\x00\x00")
    refusal = run("rec-stat", "--memory", "20M", "a.zst", status=3).err
    assert "needs --memory" in refusal and "--count" not in refusal
