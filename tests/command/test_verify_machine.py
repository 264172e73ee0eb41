"""File or machine? Through a shim on the system calls, and for real on a loop device."""

import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.damage import flipped
from support.tools import run
from support.verifying import fields, misread, put, records, verify

DIAGNOSIS = ("id", "cause", "verdict", "byte", "bit")


@pytest.fixture(autouse=True)
def _needs_direct_reads():
    if run("rec-verify", "--direct", put("probe", records(1)), status=None).returncode != 0:
        pytest.skip("the scratch directory has no direct I/O; set TMPDIR to one on a disk")


@pytest.mark.parametrize(("mode", "cause"), [("cache", "cached-page"), ("once", "varying-reads")])
@pytest.mark.parametrize(
    ("count", "size", "at"),
    [
        (3000, 184, 0),
        (3000, 184, 1003),
        (3000, 184, 262_150),
        (5, 100_000, 250_000),
        (3, 700_000, 1_000_000),
    ],
)
def test_wrong_bytes_from_a_good_file_blame_the_machine(mode, cause, count, size, at):
    path = put("a.tfrecord", records(count, size))
    good = verify(path).summary
    report = verify(path, env=misread(mode, at), status=4)
    assert fields(report.only, *DIAGNOSIS) == ("unstable-read", cause, "machine", at, 3)
    assert report.only["record"] == at // (size + 16)
    stored = path.read_bytes()[at]
    assert f"byte {at} is 0x{stored:02x} but read as 0x{stored ^ 8:02x}" in report.only["message"]
    assert report.summary == {**good, "errors": 1}


@pytest.mark.parametrize(("mode", "cause"), [("cache", "cached-page"), ("once", "varying-reads")])
@pytest.mark.parametrize("at", [0, 3, 11, 300_000, -6])
def test_so_do_wrong_bytes_from_a_compressed_file(mode, cause, at):
    path = put("a.tfrecord.gz", gzip.compress(records(6, 100_000), 1))
    at %= path.stat().st_size
    good = verify(path).summary
    report = verify(path, env=misread(mode, at), status=4)
    assert fields(report.only, *DIAGNOSIS) == ("unstable-read", cause, "machine", at, 3)
    assert report.summary == {**good, "errors": 1}


@pytest.mark.parametrize(("mode", "cause"), [("cache", "cached-page"), ("once", "varying-reads")])
def test_so_does_a_wrong_timestamp_that_only_the_manifest_sees(mode, cause):
    run("rec-shard", "-o", "d/s@1.gz", put("a.tfrecord", records(9)))
    path = Path("d/s-00000-of-00001.gz")
    machine = misread(mode, 5, file=path.name)
    report = verify("--evict", path, env=machine, status=4)
    assert fields(report.only, *DIAGNOSIS) == ("unstable-read", cause, "machine", 5, 3)
    assert report.files[0]["cured"]
    for writer in (
        ["rec-shard", "-o", "out/b@2", path],
        ["rec-cp", path, "out/"],
        ["rec-repair", "-o", "out/", path],
    ):
        assert "unstable-read" in run(*writer, env=machine, status=4).err
    put(path, flipped(path.read_bytes(), 6))
    assert verify(path, env=machine, status=1).ids == ["manifest-mismatch"]


def test_a_whole_wrong_page_is_described_as_that():
    finding = verify(put("a.tfrecord", records(100)), env=misread("page", 9000), status=4).only
    assert "of 1 page, starting 0 bytes into page 2, which is whole pages" in finding["message"]
    assert finding["differing_bytes"] == sum(map(bool, records(100)[8192:12288]))


@pytest.mark.parametrize("mode", ["cache", "once", "page"])
def test_a_misread_across_two_reads_of_a_range_is_told_alike(mode):
    path = put("a.tfrecord", records(130, 100_000))
    for at in (270_000, 520_000, 530_000):
        one, many = (verify(path, "-j", j, env=misread(mode, at), status=4) for j in (1, 3))
        assert one == many


@pytest.mark.threads
@pytest.mark.parametrize("mode", ["cache", "once"])
def test_every_bad_page_is_found_on_any_number_of_threads(mode):
    path = put("a.tfrecord", records(70_000))
    places = [1_000_100, 5_500_100, 10_000_100] + [10_009_100] * (mode == "cache")
    one, many = (verify(path, "-j", j, env=misread(mode, *places), status=4) for j in (1, 3))
    assert one == many
    assert [fields(f, "byte", "record") for f in one.findings] == [(p, p // 200) for p in places]


def test_stored_damage_outranks_the_machine():
    path = put("a.tfrecord", flipped(records(100), 5050))
    report = verify(path, env=misread("cache", 1050), status=1)
    assert [fields(finding, "verdict", "byte") for finding in report.findings] == [
        ("machine", 1050),
        ("stored", 5050),
    ]


@pytest.mark.parametrize("size", [3000, 700_000])
def test_a_cpu_that_miscomputes_is_named(size):
    report = verify(put("a.tfrecord", records(2, size)), env=misread("cpu"), status=4)
    assert {fields(f, "id", "cause") for f in report.findings} == {("unstable-read", "cpu")}
    assert report.summary["records"] == 2


def test_direct_finds_a_bad_disk_behind_a_good_cache():
    path = put("a.tfrecord", records(100))
    verify(path, env=misread("medium", 1050))
    finding = verify("--direct", path, env=misread("medium", 1050), status=1).only
    assert fields(finding, *DIAGNOSIS) == ("payload-crc", "bit-flip", "stored", 1050, 3)
    assert "copy the file now" in finding["hint"]


def test_without_a_way_past_the_cache_the_question_is_open():
    path = put("a.tfrecord", records(100))
    machine = misread("cache", 1050, direct=False)
    finding = verify(path, env=machine, status=1).only
    assert finding["verdict"] == "open"
    assert "open question" in finding["message"]
    assert verify("--evict", path, env=machine, status=4).files[0]["cured"]
    assert "leave out --direct" in run("rec-verify", "--direct", path, env=machine, status=3).err
    assert verify(path, env=misread("once", 1050, direct=False), status=4).ids == ["unstable-read"]


@pytest.mark.parametrize(("mode", "passes", "faults"), [("cache", 3, "stay"), ("once", 1, "move")])
def test_repeat_tells_whether_faults_stay(mode, passes, faults):
    path = put("a.tfrecord", records(100))
    report = verify("--repeat", 3, path, env=misread(mode, 1050), status=4)
    assert report.ids == ["unstable-read"]
    assert fields(report.files[0], "records", "faulty_passes", "faults") == (100, passes, faults)


@pytest.mark.parametrize(("mode", "cured"), [("cache", True), ("sticky", False)])
def test_evict_takes_the_evidence_first_and_touches_only_that_file(mode, cured):
    put("d/a.tfrecord", records(100))
    put("d/b.tfrecord", records(100))
    report = verify("--evict", "d", env=misread(mode, 1050, file="b.tfrecord"), status=4)
    assert report.only["byte"] == 1050
    assert [fields(f, "evicted", "cured") for f in report.files] == [(None, None), (True, cured)]


def test_the_text_says_that_copying_will_not_help():
    out = run("rec-verify", put("a.tfrecord", records(9)), env=misread("cache", 50), status=4).out
    assert "The stored data is good, but THIS MACHINE returned wrong bytes" in out
    assert out.endswith("  rec-verify --evict a.tfrecord\n")
    at = run("rec-verify", "--at", 12, "a.tfrecord", env=misread("cache", 50), status=4).out
    assert "record 0 at byte 0, 200 bytes: misread" in at


@pytest.mark.threads
@pytest.mark.parametrize("jobs", [1, 3])
def test_a_bad_sector_is_a_range_and_the_scan_goes_on(jobs):
    path = put("a.tfrecord", records(50_000))
    report = verify(path, "-j", jobs, env=misread("sector", 8192, 12_288, 5_000_000), status=3)
    assert [fields(f, "id", "byte", "missing_bytes", "offset") for f in report.findings] == [
        ("unreadable", 8192, 8192, 8000),
        ("unreadable", 4_997_120, 4096, 4_997_000),
    ]
    assert fields(report.summary, "records", "complete") == (50_000 - 42 - 22, False)


def test_a_bad_sector_has_the_same_status_with_at():
    path = put("a.tfrecord", records(100))
    done = run("rec-verify", "--at", 9000, path, env=misread("sector", 9000), status=3)
    assert "could not deliver" in done.out


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_file_that_changes_is_reported_as_that(jobs):
    path = put("a.tfrecord", records(50_000))
    report = verify(path, "-j", jobs, env=misread("grow", 9_000_000), status=3)
    assert report.ids == ["file-changed"]
    assert not report.summary["complete"]


@pytest.mark.parametrize(
    "writer", [["rec-shard", "-o", "out/b@2", "a.tfrecord"], ["rec-cp", "a.tfrecord", "out/b"]]
)
def test_a_bad_read_is_never_copied_into_new_data(writer):
    put("a.tfrecord", records(100))
    assert "unstable-read" in run(*writer, env=misread("cache", 1050), status=4).err
    put("a.tfrecord", flipped(records(100), 1060))
    assert "payload-crc" in run(*writer, env=misread("cache", 1050), status=1).err
    assert not [path for path in Path("out").rglob("*") if path.is_file()]


def system(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def ext4():
    """A mounted file system, whose medium is the file `disk`."""
    if os.geteuid() != 0 or not all(map(shutil.which, ["mkfs.ext4", "filefrag", "mount"])):
        pytest.skip("a loop device needs root and e2fsprogs")
    with open("disk", "wb") as disk:
        disk.truncate(32 << 20)
    system("mkfs.ext4", "-q", "-b", "4096", "disk")
    mount = Path("mount").resolve()
    mount.mkdir()
    try:
        system("mount", "-o", "loop", "disk", mount)
    except subprocess.CalledProcessError as error:
        pytest.skip(f"no loop device can be mounted: {error.stderr}")
    yield mount
    system("umount", mount)


def cache_one_byte_and_store_another(path, cached, at, stored_byte):
    with open(path, "wb") as file:
        file.write(cached)
        file.flush()
        os.fsync(file.fileno())
    assert path.read_bytes() == cached
    pattern = r"^\s*\d+:\s*(\d+)\.\.\s*(\d+):\s*(\d+)\.\."
    extents = re.findall(pattern, system("filefrag", "-v", "-b4096", path), re.MULTILINE)
    ((first, block),) = [(int(a), int(c)) for a, b, c in extents if int(a) <= at >> 12 <= int(b)]
    with open("disk", "r+b") as disk:
        disk.seek((block - first) * 4096 + at)
        disk.write(bytes([stored_byte]))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_real_bad_page_over_a_good_disk(ext4, compress):
    good, at = compress(records(4, 100_000)), 222_222
    path = ext4 / ("a.tfrecord" if compress is bytes else "a.tfrecord.gz")
    cache_one_byte_and_store_another(path, flipped(good, at, 5), at, good[at])
    for _ in range(2):
        finding = verify(path, status=4).only
        assert fields(finding, *DIAGNOSIS) == ("unstable-read", "cached-page", "machine", at, 5)
    verify("--direct", path)
    run("rec-shard", "-o", "copy.tfrecord", path, status=4)
    assert verify("--evict", path, status=4).files[0]["cured"]
    verify(path)


def test_a_real_bad_disk_under_a_good_page(ext4):
    good, at, path = records(2000), 222_222, ext4 / "a.tfrecord"
    cache_one_byte_and_store_another(path, good, at, good[at] ^ 32)
    verify(path)
    finding = verify("--direct", path, status=1).only
    assert fields(finding, *DIAGNOSIS) == ("payload-crc", "bit-flip", "stored", at, 5)
    assert path.read_bytes() == good
