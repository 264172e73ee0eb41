"""What fits in --memory converts alike at any -j; the rest is refused with a size that works."""

import json
import lzma
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.tools import command, environment, run, tree
from support.writing import examples_in, jsonl, save

ROW = json.dumps({"t": "hello world " * 80}).encode() + b"\n"


def advice(done):
    return re.search(r"needs --memory (\d+M), and has", done.err)[1]


def refused_then_advised(tool, *args, memory, about):
    done = run(tool, *args, "--memory", memory, status=3)
    assert about in done.err
    assert "damaged" not in done.err + done.out
    return run(tool, *args, "--memory", advice(done))


def xz(data, dict_size):
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": dict_size}]
    return lzma.compress(data, filters=filters)


def zstd_of_stored_blocks(data, window_log):
    """One frame that does not tell the size of its content."""
    frame = [b"\x28\xb5\x2f\xfd\0", bytes([(window_log - 10) << 3])]
    for at in range(0, len(data), 1 << 17):
        block = data[at : at + (1 << 17)]
        frame += [(len(block) << 3 | (at + len(block) == len(data))).to_bytes(3, "little"), block]
    return b"".join(frame)


def wide(keys, rows=4):
    return save("wide.jsonl", jsonl([{f"k{n}": n for n in range(keys)}] * rows))


@pytest.mark.parametrize("pack", [lambda d: xz(d, 1 << 25), lambda d: zstd_of_stored_blocks(d, 25)])
def test_a_window_counts_as_far_as_it_is_filled(pack):
    save("small.jsonl", pack(ROW * 3000))
    run("rec-write", "-o", "small", "small.jsonl", "--memory", "32M")
    save("a.jsonl", pack(ROW * 25_000))
    save("b.jsonl", Path("a.jsonl").read_bytes())
    args = ["-j", 4, "-o", "d/t@2", "a.jsonl", "b.jsonl"]
    done = refused_then_advised("rec-write", *args, memory="32M", about="the window of the")
    assert "50000 records" in done.err.replace(",", "")


@pytest.mark.parametrize(
    "tool",
    [["rec-verify"], ["rec-stat"], ["rec-shard", "-o", "d/t@2"], ["rec-repair", "-o", "mended"]],
)
def test_the_window_of_a_shard_is_no_damage(tool):
    run("rec-write", "-o", "plain", stdin=ROW * 25_000)
    save("t.tfrecord.zst", zstd_of_stored_blocks(Path("plain").read_bytes(), 26))
    done = run(*tool, "t.tfrecord.zst", "--memory", "36M", status=3)
    assert "damaged" not in done.err + done.out
    done.err += done.out
    run(*tool, "t.tfrecord.zst", "--memory", advice(done))


def test_the_window_of_a_zip_member():
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("a.bin", bytes(9 << 20))
    args = ["-o", "t", "t.zip"]
    refused_then_advised("rec-write", *args, memory="22M", about="the window of a zip member")


@pytest.mark.parametrize("options", [[], ["--rejects", "r"], ["--rejects", "r", "--resume"]])
def test_too_many_keys(options):
    args = ["-o", "d/t", wide(30_000), *options]
    refused_then_advised("rec-write", *args, memory="32M", about="--memory")


@pytest.mark.parametrize("options", [[], ["--resume"]])
@pytest.mark.parametrize("memory", ["22M", "36M"])
def test_too_many_keys_for_tfds(memory, options):
    run("rec-write", "-o", "plain", wide(30_000))
    args = ["--tfds", "-o", "d/t/1.0.0", "plain", *options]
    refused_then_advised("rec-shard", *args, memory=memory, about="keys")
    features = json.loads(Path("d/t/1.0.0/features.json").read_text())["featuresDict"]["features"]
    assert len(features) == 30_000


def test_too_many_values():
    save("t.jsonl", '{"a":[' + "1," * 1_000_000 + "1]}")
    refused_then_advised("rec-write", "-o", "t", "t.jsonl", memory="40M", about="values")


@pytest.mark.parametrize("cell", ["1 " * 9999, '"[' + "1," * 9999 + '1]"'], ids=["bare", "json"])
def test_the_cells_of_a_row_share_the_limit_on_values(cell):
    names = [f"c{n}" for n in range(100)]
    save("t.csv", ",".join(names) + "\n" + ",".join([cell] * 100) + "\n")
    types = [f"--type={name}=int64[]" for name in names]
    refused_then_advised("rec-write", "-o", "t", "t.csv", *types, memory="40M", about="values")


@pytest.mark.parametrize("tool", [["rec-write", "-o", "t", "wide.jsonl"], ["rec-verify", "plain"]])
def test_too_large_a_schema(tool):
    run("rec-write", "-o", "plain", wide(20_000))
    features = {f"k{n}": {"type": "int64", "shape": []} for n in range(20_000)}
    schema = save("schema.json", json.dumps({"features": features}))
    refused_then_advised(*tool, "--schema", schema, memory="32M", about="a schema of this size")


@pytest.mark.peer
def test_what_was_read_past_a_long_row_is_held_once():
    rows = [b"x" * 4_500_000] + [b"row %d " % n * 30 for n in range(60_000)]
    save("t.csv", b"t,n\n" + b"".join(row + b",1\n" for row in rows))
    write = command("rec-write", "-j4", "--memory=64M", "-o", "t", "t.csv")
    subprocess.run(["time", "-f%M", "-opeak", *write], env=environment(), check=True)
    assert int(Path("peak").read_text()) <= 64 << 10
    assert [example["t"] for example in examples_in("t")] == [[row] for row in rows]


def test_a_first_row_may_be_as_long_as_any():
    save("t.csv", "x" * 5_000_000 + ",1\ny,2\n")
    run("rec-write", "-o", "t", "--no-header", "--memory=32M", "t.csv")
    assert [example["column2"] for example in examples_in("t")] == [[1], [2]]


def test_too_many_classes():
    save("t.jsonl", jsonl({"l": f"n{n}"} for n in range(150_000)))
    args = ["-o", "d/t", "--type", "l=label", "t.jsonl"]
    refused_then_advised("rec-write", *args, memory="32M", about="classes")


@pytest.mark.threads
@pytest.mark.parametrize("piped", [False, True])
def test_wide_rows_take_fewer_workers_and_give_the_same(piped):
    narrow = jsonl({"k0": n, "l": f"c{n % 7}"} for n in range(20_000))
    rows = narrow + Path(wide(10_000, rows=12)).read_text() + narrow
    source = {"stdin": rows.encode()} if piped else {}
    inputs = [] if piped else [save("a.jsonl", rows), save("b.jsonl", rows)]
    results = []
    for jobs, memory in [(1, "512M"), (8, "512M"), (1, "48M"), (8, "48M")]:
        folder = Path(f"{jobs}-{memory}")
        options = ["-j", jobs, "--memory", memory, "--type", "l=label"]
        run("rec-write", "-o", folder / "t@2", *options, *inputs, **source)
        results.append({name: data for name, data in tree(folder).items() if "_rec" not in name})
    assert all(result == results[0] for result in results)


def test_the_list_of_a_folders_files_counts():
    first = Path("files/class/0")
    first.parent.mkdir(parents=True)
    first.write_text("x")
    for number in range(1, 15_000):
        (first.parent / f"{number:0200}").hardlink_to(first)
    args = ["-o", "out", "files"]
    done = refused_then_advised("rec-write", *args, memory="24M", about="the list of files")
    assert "15000 records" in done.err
