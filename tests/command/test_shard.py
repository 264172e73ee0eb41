import gzip
import json
import os
import pty
import random
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from support.commits import faults
from support.records import frame, read_records, unframe, write_records
from support.tools import GOLDEN, command, json_lines, run, tree

EXAMPLES = GOLDEN / "examples.tfrecord"


def shards(directory, pattern="*-of-*"):
    paths = sorted(Path(directory).glob(pattern))
    return [
        unframe(
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes(), False
        )
        for path in paths
    ]


def joined(lists):
    return [item for items in lists for item in items]


def numbered(path, count, width=40):
    """Quicker than framing each record here."""
    lines = [b"%0*d" % (width, i) for i in range(count)]
    run("rec-write", "--from", "lines", "-o", path, stdin=b"\n".join(lines))
    return lines


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(12))
def test_any_inputs_keep_their_order_in_even_shards(seed):
    chance = random.Random(seed)
    records, inputs = [], []
    for index in range(chance.randint(1, 6)):
        part = [chance.randbytes(chance.choice([0, 5, 200])) for _ in range(chance.randint(1, 60))]
        data = b"".join(map(frame, part))
        Path(f"in{index}").write_bytes(gzip.compress(data) if chance.random() < 0.3 else data)
        records += part
        inputs.append(f"in{index}")
    name = f"d@{chance.randint(1, min(len(records), 20))}" + chance.choice(["", ".gz"])
    run("rec-shard", "-j1", "-o", f"one/{name}", *inputs)
    run("rec-shard", "-j5", "-o", f"five/{name}", *inputs)
    assert tree("one") == tree("five")
    counts = [len(shard) for shard in shards("one")]
    assert joined(shards("one")) == records and max(counts) - min(counts) <= 1
    run("rec-shard", "-j3", "-o", "again/d@1", f"one/{name}")
    assert shards("again") == [records]


@pytest.mark.threads
def test_lanes_start_in_the_middle_of_one_file():
    lines = numbered("in", 60000)
    run("rec-shard", "-j4", "-o", "a/d@7", "in")
    run("rec-shard", "-j4", "-o", "b/d@5.gz", "a/d@")
    assert joined(shards("a")) == joined(shards("b")) == lines


def test_a_target_size():
    lines = numbered("in", 1000, 84)
    run("rec-shard", "--shard-size", "30K", "-o", "files/d@", "in")
    assert [len(shard) for shard in shards("files")] == [250] * 4
    run("rec-shard", "--shard-size", "30K", "-o", "pipe/d@", "-", stdin=Path("in").read_bytes())
    assert [len(shard) for shard in shards("pipe")] == [307, 307, 307, 79]
    assert joined(shards("pipe")) == lines


def test_a_pipe_is_dealt_out_in_turn():
    lines = numbered("in", 10)
    run("rec-shard", "-o", "out/d@3", "-", stdin=Path("in").read_bytes())
    assert shards("out") == [lines[0::3], lines[1::3], lines[2::3]]
    done = run("rec-shard", "--memory", "64M", "-o", "big/d@5000", "-", status=3)
    assert "needs --memory" in done.err and "end the name in @" in done.err


@pytest.mark.parametrize("order", [[], ["--shuffle"]])
def test_balance_by_bytes(order):
    records = [bytes([i]) * (5000 if i < 10 else 500) for i in range(110)]
    write_records("in", records)
    run("rec-shard", *order, "--balance", "bytes", "-o", "out/d@4", "in")
    run("rec-shard", *order, "-o", "even/d@4", "in")
    assert joined(shards("out")) == joined(shards("even"))
    sizes = [path.stat().st_size for path in Path("out").glob("d-*")]
    assert all(abs(size - sum(sizes) / 4) <= 5016 for size in sizes)


@pytest.mark.parametrize("where", [0, 2, 4])
def test_one_huge_record_leaves_no_shard_empty(where):
    records = [bytes(9000) if i == where else b"x" for i in range(5)]
    write_records("in", records)
    run("rec-shard", "--balance", "bytes", "-o", "out/d@5", "in")
    assert shards("out") == [[record] for record in records]


@pytest.mark.parametrize("destination", ["d@2", "d@", "d@2.gz", "d"])
@pytest.mark.parametrize("piped", [False, True])
def test_records_larger_than_memory_stream_through(destination, piped):
    Path("big").write_bytes(random.Random(0).randbytes(6 << 20))
    Path("small").write_bytes(b"s")
    run("rec-write", "--from", "raw", "-o", "in", "big", "small", "big")
    source = {"stdin": Path("in").read_bytes()} if piped else {}
    options = ["--memory", "24M", "--json", "-o", f"out/{destination}", "-" if piped else "in"]
    written = json_lines(run("rec-shard", *options, **source))[-1]
    assert written["digest"] == json_lines(run("rec-verify", "--json", "in"))[-1]["digest"]
    assert written["digest"] == json_lines(run("rec-verify", "--json", "out"))[-1]["digest"]


def test_the_digest_is_pinned():
    done = run("rec-shard", "--json", "-o", "out/d@3.gz", EXAMPLES)
    assert [line["records"] for line in json_lines(done)] == [16, 17, 17, 50]
    assert json_lines(done)[-1]["digest"] == "v1:c06b9e304074a39d"


@pytest.mark.parametrize(
    "options, status, words",
    [
        ("-o out/d@51", 1, "at most 50"),
        ("-o out/d@2 --expect-records 51", 1, "may have died"),
        ("-o out/d --expect-records 49", 1, "has 50 records"),
        ("-o out/", 2, "no name"),
        ("-o out/d@0", 2, "from 1 to"),
        ("-o out/d@2 --shard-size 1M", 2, "no effect"),
        ("-o out/d@2 --split a=1,b=1", 2, "{split}"),
        ("-o out/d/1.0.0 --tfds --compress gzip", 2, "TFDS reads only plain"),
        ("-o out/d --balance size", 2, "records or bytes"),
        ("-o out/d --memory lots", 2, "a size such as"),
        ("-o out/d --nonsense", 2, "unknown"),
        ("-o ftp://host/d", 2, "ftp://"),
    ],
)
def test_refusals_say_why_and_leave_nothing(options, status, words):
    assert words in run("rec-shard", *options.split(), EXAMPLES, status=status).err
    assert os.listdir() == []


def test_damage_is_named_and_nothing_is_published():
    data = bytearray(EXAMPLES.read_bytes())
    data[300] ^= 4
    Path("in").write_bytes(data)
    finding, summary = json_lines(run("rec-shard", "--json", "-o", "out/d@2", "in", status=1))
    assert (finding["id"], finding["record"], finding["offset"]) == ("payload-crc", 2, 273)
    assert not summary["complete"] and not Path("out").exists()
    torn = run("rec-shard", "-o", "-", "in", status=1).stdout
    run("rec-shard", "-o", "out/d", "-", stdin=torn, status=1)
    assert not Path("out").exists()


def test_a_manifest_stands_in_for_the_count_but_is_held_to():
    numbered("in", 80)
    run("rec-shard", "-o", "set/d@8", "in")
    assert "count" not in run("rec-shard", "--progress", "-o", "out/d@3", "set").err
    write_records("set/d-00003-of-00008", [b"%040d" % 0] * 10)
    run("rec-shard", "-j1", "-o", "bad/d@3", "set", status=1)
    run("rec-shard", "-j8", "-o", "bad/d@7", "set", status=1)
    assert not Path("bad").exists()


def test_datasets_are_never_merged_by_accident():
    run("rec-shard", "-o", "data/train@2", EXAMPLES)
    run("rec-shard", "-o", "data/test@1", GOLDEN / "edge.tfrecord")
    done = run("rec-shard", "-o", "out/d@2", "data", status=2)
    assert "train@2" in done.err and "test@1" in done.err
    run("rec-shard", "-o", "out/{split}/d@2", "data")
    assert joined(shards("out/train")) == read_records(EXAMPLES)
    run("rec-shard", "-o", "named/{split}", "a=data/test@", "b=data/train@")
    assert Path("named/b").read_bytes() == EXAMPLES.read_bytes()


def test_splits_are_pinned_and_keep_groups_together():
    lines = numbered("in", 3000, 1)
    run("rec-shard", "-j3", "--split", "train=80,test=20", "-o", "out/{split}@4", "in")
    test, train = joined(shards("out", "test*")), joined(shards("out", "train*"))
    assert sorted(test + train, key=int) == lines and test == sorted(test, key=int)
    assert (len(test), test[:6]) == (609, [b"1", b"5", b"9", b"10", b"26", b"30"])
    run("rec-shard", "--split", "a=1,b=1", "--split-key", "label", "-o", "by/{split}", EXAMPLES)
    a, b = ({row["label"][0] for row in json_lines(run("rec-cat", f"by/{name}"))} for name in "ab")
    assert a and b and not a & b


def test_a_tfds_directory_keeps_its_metadata():
    shutil.copytree(GOLDEN / "tfds" / "golden_full", "golden_full")
    directory = Path("golden_full/1.0.0")
    before, train = tree(directory), joined(shards(directory, "*train*"))
    run("rec-shard", "--tfds", "--shards", "3", "--overwrite", "-o", directory, directory)
    after = tree(directory)
    assert joined(shards(directory, "*train*")) == train and len(shards(directory)) == 6
    assert all(after[name] == before[name] for name in before if "labels" in name or "feat" in name)
    old, new = (json.loads(files["dataset_info.json"]) for files in (before, after))
    assert [split["shardLengths"] for split in new.pop("splits")] == [["10"] * 3, ["3", "3", "4"]]
    assert new == {key: value for key, value in old.items() if key != "splits"}
    run("rec-verify", directory)


def test_zstd_comes_with_a_warning():
    assert "TensorFlow cannot read zstd" in run("rec-shard", "-o", "d.zst", EXAMPLES).err
    assert run("rec-shard", "-o", "-", "d.zst").stdout == EXAMPLES.read_bytes()


def test_a_dry_run_writes_nothing():
    run("rec-shard", "-o", "set/d@2", EXAMPLES)
    done = run("rec-shard", "--dry-run", "--json", "--shard-size", "2K", "-o", "out/d@", "set")
    (estimate,) = json_lines(done, "estimate")
    assert (estimate["shards"], estimate["records"], estimate["bytes"]) == (4, 50, 7573)
    assert (estimate["scratch_bytes"], estimate["requests"]) == (0, 0)
    assert not Path("out").exists()


@pytest.mark.peer
def test_ten_thousand_shuffled_shards_need_few_descriptors():
    lines = numbered("in", 200000)
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))  # noqa: E731
    options = ["--shuffle", "--memory", "24M", "-j16", "-o", "out/d@10000", "in"]
    run("rec-shard", *options, preexec_fn=limit, env=faults())
    assert len(shards("out")) == 10000 and sorted(joined(shards("out"))) == lines


def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log():
    log = run("rec-shard", "--progress", "-o", "out/d@2", EXAMPLES).err
    assert all(f"rec-shard: {phase}: " in log for phase in ("count", "write", "commit"))
    assert "100% of 7.4 KiB" in log and "\r" not in log

    screen, terminal = pty.openpty()
    line = command("rec-shard", "-o", "bar", "-")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=terminal) as tool:
        os.close(terminal)
        tool.stdin.write(EXAMPLES.read_bytes())
        tool.stdin.flush()
        shown = b""
        while b"/s" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert b"\rwrite: " in shown and tool.returncode == 0


@pytest.mark.peer
@pytest.mark.parametrize("extension, kind", [("", ""), (".gz", "GZIP"), (".zlib", "ZLIB")])
def test_tensorflow_reads_the_shards(tf, extension, kind):
    lines = numbered("in", 30000)
    run("rec-shard", "-o", f"out/d@3{extension}", "in")
    dataset = tf.data.TFRecordDataset(sorted(tf.io.gfile.glob("out/d*")), compression_type=kind)
    assert joined(batch.numpy() for batch in dataset.batch(10000)) == lines
