"""rec-repair: mends, other copies, salvage, and what it refuses."""

import gzip
import json
import os
import random
import shutil
import struct
from pathlib import Path

import pytest
from support.records import crc32c, frame, read_records, unframe, write_records
from support.tools import GOLDEN, json_lines, run, shared_sample, tree
from support.verifying import misread

RANDOM = random.Random(4)
PAYLOADS = [RANDOM.randbytes(RANDOM.randrange(20, 90)) for _ in range(40)]
FRAMES = list(map(frame, PAYLOADS))
CLEAN = b"".join(FRAMES)


def start(record):
    return sum(map(len, FRAMES[:record]))


def flipped(data, byte, bit=0):
    return data[:byte] + bytes([data[byte] ^ 1 << bit]) + data[byte + 1 :]


def filled(data, first, end, byte=b"\xa5"):
    return data[:first] + byte * (end - first) + data[end:]


def spoiled(*records):
    data = CLEAN
    for record in records:
        data = filled(data, start(record) + 14, start(record) + 24)
    return data


def without(*records):
    return [payload for index, payload in enumerate(PAYLOADS) if index not in records]


def with_manifest(data, name="in.tfrecord"):
    Path(name).write_bytes(data)
    run("rec-cp", "--manifest", name, "listed/")
    return Path("listed", name)


def repair(source, *options, status=0, output="out.tfrecord", **more):
    """Returns the mends and losses, and the summary."""
    if isinstance(source, bytes):
        Path("in.tfrecord").write_bytes(source)
        source = "in.tfrecord"
    done = run("rec-repair", "--json", "-o", output, *options, source, status=status, **more)
    lines = json_lines(done)
    if status != 0:
        assert not os.path.exists(output)
    return [line for line in lines if line["type"] in ("mend", "loss")], lines[-1]


def others(*copies):
    for index, data in enumerate(copies):
        Path(f"other{index}").write_bytes(data)
    return [f"--other=other{index}" for index in range(len(copies))]


@pytest.mark.parametrize("place", [0, 7, 9, 12, 30, -4, -1])
@pytest.mark.parametrize("listed", [False, True])
def test_a_flipped_bit_is_restored(place, listed):
    byte = (start(5) if place >= 0 else start(6)) + place
    source = with_manifest(CLEAN) if listed else Path("in.tfrecord")
    source.write_bytes(flipped(CLEAN, byte, 3))
    (mend,), summary = repair(source)
    assert Path("out.tfrecord").read_bytes() == CLEAN
    assert source.read_bytes() == flipped(CLEAN, byte, 3)
    assert (mend["action"], mend["record"], mend["byte"], mend["bit"]) == ("bit", 5, byte, 3)
    assert mend["confirmed"] == (listed or 0 <= place < 12) == (summary["unconfirmed"] == 0)
    if not mend["confirmed"]:
        assert mend["coincidence"] == pytest.approx(8 * (len(PAYLOADS[5]) + 4) / 2**32)


def test_a_long_record_needs_the_manifest():
    Path("big").write_bytes(random.Random(1).randbytes(3 << 20))
    Path("small").write_bytes(b"x")
    run("rec-write", "--from", "raw", "--manifest", "-o", "d/a", "big", "small")
    clean = Path("d/a").read_bytes()
    Path("d/a").write_bytes(flipped(clean, 2 << 20))
    repair("d/a")
    assert Path("out.tfrecord").read_bytes() == clean
    shutil.rmtree("d/_rec")
    (loss,), _ = repair("d/a", "--max-loss=1", output="less")
    assert "coincidence" in loss["message"] and read_records("less") == [b"x"]


def disguised(data, byte):
    """Five bytes of damage that CRC-32C cannot see, and one flipped bit that it can."""
    pattern = b"\x01" + struct.pack("<I", crc32c(b"\x01") ^ crc32c(b"\0"))
    changed = bytes(a ^ b for a, b in zip(data[byte : byte + 5], pattern, strict=True))
    return flipped(data[:byte] + changed + data[byte + 5 :], byte + 6)


def test_the_manifest_refutes_a_false_flip():
    source = with_manifest(CLEAN)
    source.write_bytes(disguised(CLEAN, start(5) + 14))
    (loss,), _ = repair(source, "--max-loss=1")
    assert "manifest" in loss["message"] and read_records("out.tfrecord") == without(5)


def test_what_speaks_against_a_flip():
    (loss, _), _ = repair(flipped(spoiled(6), start(5) + 14), "--max-loss=2", output="a")
    assert "next to it" in loss["message"] and read_records("a") == without(5, 6)
    zeros = frame(b"x") + frame(bytes(600)) + frame(b"y")
    (loss,), _ = repair(flipped(zeros, 40), "--max-loss=1", output="b")
    assert "zeros" in loss["message"]
    examples = (GOLDEN / "examples.tfrecord").read_bytes()
    (loss,), _ = repair(disguised(examples, 12), "--max-loss=1", output="c")
    assert "no Example" in loss["message"]


def test_a_header_is_rebuilt():
    (mend,), _ = repair(filled(CLEAN, start(9), start(9) + 12))
    assert (mend["action"], mend["confirmed"]) == ("header", True)
    assert Path("out.tfrecord").read_bytes() == CLEAN


@pytest.mark.parametrize(("allowed", "status"), [("1", 1), ("2", 0), ("4.9%", 1), ("5%", 0)])
def test_max_loss(allowed, status):
    losses, summary = repair(spoiled(3, 20), "--max-loss", allowed, status=status)
    assert [(loss["record"], loss["offset"]) for loss in losses] == [(3, start(3)), (20, start(20))]
    assert (summary["lost"], summary["lost_exact"], summary["published"]) == (2, True, not status)
    assert status or read_records("out.tfrecord") == without(3, 20)


def test_only_a_manifest_counts_what_a_hole_held():
    source = with_manifest(CLEAN)
    source.write_bytes(filled(CLEAN, start(10), start(20), b"\0"))
    _, summary = repair(source, "--max-loss=10")
    assert (summary["lost"], summary["lost_exact"]) == (10, True)
    assert read_records("out.tfrecord") == without(*range(10, 20))
    _, summary = repair(source.read_bytes(), "--max-loss=5", status=1, output="again")
    assert not summary["lost_exact"] and 8 <= summary["lost"] <= 13


def test_frames_inside_a_damaged_payload_are_no_records():
    nested = frame(b"lead" + frame(b"inner") + frame(b"inner too") + b"tail")
    data = filled(FRAMES[0] + nested + FRAMES[1], start(1), start(1) + 14)
    repair(data, "--max-loss=100%")
    assert read_records("out.tfrecord") == PAYLOADS[:2]


DAMAGE = {
    "record": spoiled(0, 7, 8, 39),
    "zeros": filled(CLEAN, start(10) + 5, start(14) + 20, b"\0"),
    "noise": filled(CLEAN, start(16) + 30, start(19) + 3),
    "cut": CLEAN[: start(34) + 17],
    "cut between records": CLEAN[: start(36)],
    "inserted": CLEAN[: start(22) + 20] + b"extra" * 30 + CLEAN[start(22) + 20 :],
    "dropped": CLEAN[: start(26) + 20] + CLEAN[start(29) + 1 :],
    "gzip": gzip.compress(spoiled(3), mtime=0),
}


@pytest.mark.parametrize("first", DAMAGE)
def test_any_two_damaged_copies_make_a_whole(first):
    # Only a manifest shows that a file was cut between records.
    source = with_manifest(CLEAN) if first == "cut between records" else Path("in.tfrecord")
    source.write_bytes(DAMAGE[first])
    lack_the_last_record = {"record", "cut", "cut between records"}
    for second in DAMAGE.keys() - {first}:
        if {first, second} <= lack_the_last_record:
            continue
        _, summary = repair(source, "--overwrite", *others(DAMAGE[second]))
        assert Path("out.tfrecord").read_bytes() == CLEAN, second
        assert summary["unconfirmed"] == 0


def test_a_longer_copy_reveals_a_cut_between_records():
    repair(DAMAGE["cut between records"], *others(DAMAGE["inserted"]))
    assert Path("out.tfrecord").read_bytes() == CLEAN


def test_overlapping_damage_needs_a_third_copy():
    copies = [filled(CLEAN, start(a), start(b), b"\0") for a, b in [(5, 15), (10, 20), (2, 11)]]
    repair(copies[0], "--max-loss=50%", *others(copies[1]), output="two")
    assert read_records("two") == without(*range(10, 15))
    repair(copies[0], "--max-loss=50%", *others(*copies[1:]), output="three")
    assert read_records("three") == without(10)
    repair(spoiled(5), *others(spoiled(4, 6)))
    assert Path("out.tfrecord").read_bytes() == CLEAN


def test_another_file_of_the_same_shape_lends_nothing():
    twin = b"".join(frame(payload[::-1]) for payload in PAYLOADS)
    for damaged in [spoiled(0), spoiled(5), spoiled(39), DAMAGE["zeros"], DAMAGE["cut"]]:
        repair(damaged, *others(twin), status=1)


def test_identical_records_are_neither_lost_nor_doubled():
    clean = frame(b"the same") * 50
    repair(filled(clean, 240, 480, b"\0"), *others(clean))
    assert Path("out.tfrecord").read_bytes() == clean


def test_a_compressed_stream_is_salvaged_on_both_sides():
    members = [gzip.compress(b"".join(FRAMES[at : at + 10]), mtime=0) for at in range(0, 40, 10)]
    members[1] = members[1][:10] + b"\xff" * 30
    repair(b"".join(members), "--max-loss=50%", output="out.gz")
    assert unframe(gzip.decompress(Path("out.gz").read_bytes())) == without(*range(10, 20))
    repair(b"".join(members), *others(CLEAN))
    assert Path("out.tfrecord").read_bytes() == CLEAN


def test_the_manifest_mends_a_flip_in_compressed_bytes():
    packed = gzip.compress(CLEAN, mtime=0)
    source = with_manifest(packed, "in.gz")
    for byte in [0, 11, 500, len(packed) - 6]:
        source.write_bytes(flipped(packed, byte, 2))
        (mend,), _ = repair(source, "--overwrite", output="out/")
        assert (mend["byte"], mend["bit"], mend["confirmed"]) == (byte, 2, True)
        assert tree("out")["in.gz"] == packed


def test_constant_crcs_are_rewritten_on_request():
    data = b"".join(record[:-4] + b"\0\0\0\0" for record in FRAMES)
    assert "--rewrite-crcs" in repair(data, "--max-loss=100%", status=1)[1]["hint"]
    (mend,), _ = repair(data, "--rewrite-crcs")
    assert (mend["records"], mend["confirmed"]) == (40, False)
    assert Path("out.tfrecord").read_bytes() == CLEAN


def test_sagemaker_debuggers_constant():
    sample = shared_sample("public/awslabs-sagemaker-debugger/000000000000_worker_0.tfevents")
    repair(sample, "--rewrite-crcs")
    assert read_records("out.tfrecord") == read_records(sample, check=False)


def make_set():
    Path("all").write_bytes(CLEAN)
    run("rec-shard", "-o", "good/t@4", "all")
    shutil.copytree("good", "d")
    return [Path(f"d/t-{index:05}-of-00004") for index in range(4)]


@pytest.mark.threads
def test_a_set_with_a_missing_a_swapped_and_a_cut_shard():
    shards = make_set()
    shards[0].unlink()
    shutil.copy(shards[3], shards[1])
    os.truncate(shards[2], len(FRAMES[20]))
    repair("d", "--max-loss=100%", status=1, output="out")
    repair("d", "-j4", "--other", "good", output="out")
    assert all(tree("out")[path.name] == tree("good")[path.name] for path in shards)
    run("rec-verify", "--against", "good/_rec/t.json", "out")


def test_a_salvaged_set_has_a_true_manifest():
    shards = make_set()
    shards[1].unlink()
    os.truncate(shards[2], len(FRAMES[20]))
    losses, _ = repair("d/t@", "--max-loss=19", output="out/new@.gz")
    assert [(loss["records"], loss["exact"]) for loss in losses] == [(10, True), (9, True)]
    assert json.loads(Path("out/_rec/new.json").read_text())["records"] == 21
    run("rec-verify", "out")


@pytest.mark.parametrize(
    "output", ["d", "d/t@", "d/t@.gz", "link/", "good/", "one.tfrecord", "o@3"]
)
def test_the_source_is_never_touched(output):
    make_set()
    os.symlink("d", "link")
    before = tree("d"), tree("good")
    run("rec-repair", "--overwrite", "--other", "good", "-o", output, "d/t@", status=2)
    assert (tree("d"), tree("good")) == before


def test_dry_run_and_standard_output():
    _, summary = repair(spoiled(3), "--dry-run", "--max-loss=1")
    assert (summary["kept"], summary["lost"], os.listdir()) == (39, 1, ["in.tfrecord"])
    done = run("rec-repair", "-o", "-", "--max-loss=1", "in.tfrecord")
    assert unframe(done.stdout) == without(3) and "record 3" in done.err


def damage_tfds():
    shutil.copytree(GOLDEN / "tfds" / "golden_full", "old/golden_full")
    path = Path("old/golden_full/1.0.0/golden_full-train.tfrecord-00001-of-00004")
    path.write_bytes(filled(path.read_bytes(), 30, 60))
    repair("old", "--max-loss=1", status=2, output="new/fixed/1.0.1")
    repair("old", "--max-loss=1", "--tfds", output="new/fixed/1.0.1")


def test_tfds_shard_lengths_are_updated():
    damage_tfds()
    info = json.loads(Path("new/fixed/1.0.1/dataset_info.json").read_text())
    assert [split["shardLengths"] for split in info["splits"]] == [list("8678"), list("2332")]
    run("rec-verify", "new")


@pytest.mark.peer
def test_tfds_loads_the_repair(tfds):
    damage_tfds()
    splits = tfds.load("fixed", data_dir=str(Path("new").resolve()), download=False)
    assert {name: sum(1 for _ in split) for name, split in splits.items()} == {
        "train": 29,
        "test": 10,
    }


@pytest.mark.peer
def test_tensorflow_keeps_11_of_197_records_and_we_keep_all(tf):
    payloads = [b"record %03d " % index * 8 for index in range(197)]
    clean = write_records("clean", payloads).read_bytes()
    byte = 11 * len(frame(payloads[0])) + 40

    def read(path):
        return list(tf.data.TFRecordDataset(path).ignore_errors().as_numpy_iterator())

    repair(flipped(clean, byte), output="mended")
    assert (len(read("in.tfrecord")), read("mended")) == (11, payloads)
    repair(filled(clean, byte, byte + 8), "--max-loss=1", output="salvaged")
    assert read("salvaged") == payloads[:11] + payloads[12:]


@pytest.mark.peer
def test_a_remote_copy_is_read_only_where_needed(s3, s3_proxy):
    clean = CLEAN * 2000
    s3.put("copy", clean)
    middle = len(CLEAN) * 1000
    damaged = filled(clean, middle + start(3) + 5, middle + start(8) + 20, b"\0")
    repair(damaged, "--other", f"{s3.url}/copy", env=s3_proxy.env)
    assert Path("out.tfrecord").read_bytes() == clean
    reads = [r for r in s3_proxy.requests if r.method == "GET" and r.path.endswith("/copy")]
    ranges = [r.headers["range"].removeprefix("bytes=").split("-") for r in reads]
    assert sum(int(last or len(clean)) - int(first) + 1 for first, last in ranges) < 20000


def test_a_bad_read_is_never_mended():
    Path("a.tfrecord").write_bytes(CLEAN)
    done = run("rec-repair", "-o", "out", "a.tfrecord", env=misread("cache", 1050), status=4)
    assert "unstable-read" in done.err and not os.path.exists("out")


def test_more_damage_than_memory_is_refused():
    data = (FRAMES[0] + spoiled(0)[: start(1)]) * 5000
    assert "--memory" in repair(data, "--max-loss=50%", "--memory=20M", status=3)[1]["hint"]
    assert repair(data, "--max-loss=50%")[1]["lost"] == 5000


def test_members_that_tensorflow_drops_become_one():
    source = GOLDEN / "tf-drops-records" / "gzip_empty_member.tfrecord.gz"
    (mend,), _ = repair(source, output="out.gz")
    assert mend["action"] == "rewritten"
    assert gzip.decompress(Path("out.gz").read_bytes()) == gzip.decompress(source.read_bytes())
    run("rec-verify", "--strict", "out.gz")


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)])
def test_records_too_large_to_hold(pack):
    size = (1 << 20) + 5000
    for name in "abc":
        Path(name).write_bytes(random.Random(name).randbytes(size))
    run("rec-write", "--from", "raw", "-o", "clean", *"abc")
    clean, second = Path("clean").read_bytes(), size + 16
    repair(pack(filled(clean, second, second + 12)), output="header")
    noisy = pack(filled(clean, second + 500, second + 600))
    repair(noisy, *others(pack(filled(clean, 500, 600))), output="borrowed")
    repair(noisy, "--max-loss=1", output="less")
    assert Path("header").read_bytes() == Path("borrowed").read_bytes() == clean
    assert Path("less").read_bytes() == clean[:second] + clean[2 * second :]


def test_json_has_the_members_that_all_tools_give():
    Path("in.tfrecord").write_bytes(spoiled(3))
    assert "--max-loss 1" in repair("in.tfrecord", status=1)[1]["hint"]
    done = run("rec-repair", "--json", "--max-loss", 1, "-o", "out.tfrecord", "in.tfrecord")
    assert json_lines(done, "file")[0]["size"] == Path("out.tfrecord").stat().st_size


def test_the_header_of_an_inner_frame_does_not_become_a_record():
    payload = frame(b"".join(FRAMES[:3])) + b"the rest of the payload"
    repair(CLEAN + filled(frame(payload), 0, 12) + CLEAN, "--max-loss", "100%")
    assert Path("out.tfrecord").read_bytes() == CLEAN + frame(payload) + CLEAN
