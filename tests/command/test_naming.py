"""What each way of naming data finds, seen through rec-verify."""

import gzip
import json
import lzma
import os
import shutil
from pathlib import Path

import pytest
from support.records import crc32c, frame, masked_crc, unframe, write_records
from support.tools import BIN, GOLDEN, ROOT, json_lines, run, tree


def shard(stem, index, count, extension=""):
    return f"{stem}-{index:05}-of-{count:05}{extension}"


def plain_set(stem, count, extension=""):
    for index in range(count):
        write_records(shard(stem, index, count, extension), [b"%d" % index])


def managed_set(name, records=8):
    run(
        "rec-write",
        "--from",
        "lines",
        "-o",
        name,
        stdin=b"".join(b"r%d\n" % i for i in range(records)),
    )


def verify(*args, status=0, **options):
    done = run("rec-verify", "--json", *args, status=status, **options)
    files = [line["file"] for line in json_lines(done, "file")]
    return files, [
        (line["id"], line["file"]) for line in json_lines(done, "finding") if line["id"] != "schema"
    ]


@pytest.mark.parametrize(
    "name", ["d", "d/", "./d//", "d/t@", "d/t@3", "d/t-*", "*/t-?????-of-*", "**/t-*", "?/t@"]
)
def test_every_form_finds_the_set(name):
    managed_set("d/t@3")
    assert verify(name) == ([shard("d/t", i, 3) for i in range(3)], [])
    os.remove(shard("d/t", 1, 3))
    assert verify(name, status=1)[1] == [("missing-shard", shard("d/t", 1, 3))]


def test_a_shell_glob_means_the_set_and_skips_bookkeeping():
    managed_set("d/t@4")
    assert len(verify(*sorted(Path("d").iterdir()))[0]) == 4
    os.remove(shard("d/t", 3, 4))
    assert verify(*sorted(Path("d").iterdir()), status=1)[1] == [
        ("missing-shard", shard("d/t", 3, 4))
    ]


def test_part_of_a_set_misses_nothing_but_is_held_to_the_manifest():
    managed_set("d/t@4")
    names = [shard("d/t", i, 4) for i in range(4)]
    for picked in [names[:1], [names[2], names[0]], ["d/t-0000[01]-*"]]:
        assert verify(*picked)[1] == []
    assert verify(names[2], names[0])[0] == [names[2], names[0]]
    shutil.copy(names[1], names[0])
    for picked in [names[:1], ["d/t-0000[01]-*"]]:
        assert verify(*picked, status=1)[1] == [("manifest-mismatch", names[0])]


def test_first_shards_of_a_download_can_be_picked_by_a_glob():
    for index in range(2):
        write_records(shard("t", index, 1024), [b"x"])
    assert verify("t-0000[01]-of-01024")[1] == []
    findings = verify("t-*", status=1)[1]
    assert findings[0] == ("missing-shard", shard("t", 2, 1024))
    assert len(findings) == 51


def test_generations():
    plain_set("t", 2)
    plain_set("t", 3)
    for name in [".", "t@", "t-*"]:
        assert [kind for kind, _ in verify(name, status=1)[1]] == ["mixed-shards"]
    files, findings = verify("t@2")
    assert len(files) == 2 and [kind for kind, _ in findings] == ["mixed-shards"]
    assert 'the set "t@2"' in run("rec-verify", "t@5", status=3).err


def test_a_bare_at_finds_compressed_shards():
    managed_set("t@2.gz")
    assert verify("t@") == verify("t@.gz") == verify("t@2.gz")


@pytest.mark.parametrize("pattern", ["t-%05d-of-00003", "t-%d-of-3.tfrecord", "t-%03d-of-003.rec"])
@pytest.mark.parametrize("first", [0, 1])
def test_other_writers_numbering(pattern, first):
    for index in range(first, first + 3):
        write_records(pattern % index, [b"x"])
    assert len(verify(".")[0]) == 3
    os.remove(pattern % (first + 1))
    assert verify(".", status=1)[1] == [("missing-shard", pattern % (first + 1))]


def test_side_files_are_no_shards():
    plain_set("d/part", 2, ".tfrecords")
    write_records("d/unnamed", [b"x"])
    Path("d/packed.gz").write_bytes(gzip.compress(frame(b"x")))
    Path("d/notes.gz").write_bytes(gzip.compress(b"only some text, compressed"))
    for name in [
        "README",
        "_SUCCESS",
        ".part-00000-of-00002.tfrecords.crc",
        "._part-00000-of-00002.tfrecords",
        "part-00000-of-00002.tfrecords.idx",
        "model.data-00000-of-00001",
        "model-00001-of-00002.safetensors",
        "dataset_info.json",
    ]:
        Path("d", name).write_text("this is no record at all")
    write_records("d/.git/lfs/object", [b"x"])
    write_records("d/_rec/t.staging/x/a.tfrecord", [b"x"])
    assert verify("d") == (
        ["d/packed.gz", *(shard("d/part", i, 2, ".tfrecords") for i in range(2)), "d/unnamed"],
        [],
    )


def test_what_is_named_like_a_shard_is_one():
    Path("d").mkdir()
    Path("d/a.tfrecord").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    assert verify("d", status=1)[1] == [("not-tfrecord", "d/a.tfrecord")]
    write_records("d/a.tfrecord", [b"x"])
    os.symlink("gone", "d/b.tfrecord")
    assert "d/b.tfrecord" in run("rec-verify", "d", status=3).err


def test_unfinished_output_of_others_is_left_out_aloud():
    plain_set("d/t", 1)
    plain_set("d/_temporary/0/t", 1)
    assert verify("d") == ([shard("d/t", 0, 1)], [("uncommitted", "d/_temporary")])


def test_nothing_there():
    Path("d").mkdir()
    assert verify("d", status=1)[1] == [("empty", "d")]
    for name in ["gone", "d/*", "d/t@", "d/t@4"]:
        assert name in run("rec-verify", name, status=3).err
    run("rec-verify", "t@0", status=2)


@pytest.mark.parametrize("name", ["a@2", "a*b", "a[0].tfrecord", "\udcff.tfrecord"])
def test_an_existing_file_is_that_file(name):
    write_records(name, [b"x"])
    assert len(verify(name)[0]) == 1


def test_a_manifest_keeps_names_that_are_no_utf8():
    managed_set("d/\udcff@2")
    assert verify("d")[1] == []
    os.truncate(shard("d/\udcff", 0, 2), 18)
    assert verify("d", status=1)[1][0][0] == "manifest-mismatch"


@pytest.mark.parametrize("name", ["d", "d/t@", "d/t@2", "d/t-0*", "d/t-00000-of-00002"])
def test_guard(name):
    plain_set("d/t", 2)
    Path("d/t--BUSY-of--BUSY").write_text('What it is.\nWhat to do.\n{"reckit_guard":1}\n')
    (finding,) = json_lines(run("rec-verify", "--json", name, status=1), "finding")
    # Anyone may have written the guard, so its words are never passed on as advice.
    assert finding["id"] == "uncommitted" and "run `rec-job list`" in finding["hint"]


@pytest.mark.parametrize("name", ["d", "d/t@", "d/t@2"])
def test_a_manifest_whose_shards_are_all_gone(name):
    managed_set("d/t@2")
    for path in Path("d").glob("t-*"):
        path.unlink()
    assert verify(name, status=1)[1] == [("missing-shard", shard("d/t", i, 2)) for i in range(2)]


def test_a_set_and_a_file_may_share_a_stem():
    managed_set("t@2")
    write_records("t", [b"x"])
    assert verify("t") == (["t"], [])
    assert len(verify(".")[0]) == 3


@pytest.mark.parametrize("name", ["../x", "/etc/passwd", "a//b", "_rec/x", "", "t-00001-of-00002"])
def test_a_manifest_cannot_lead_outside(name):
    managed_set("d/t@2")
    path = Path("d/_rec/t.json")
    manifest = json.loads(path.read_text())
    manifest["shards"][0]["name"] = name
    path.write_text(json.dumps(manifest))
    for argument in ["d", "d/t@"]:
        files, findings = verify(argument, status=1)
        assert findings == [("manifest-mismatch", str(path))] and len(files) == 2


def test_version_1_manifest_is_read_and_written_the_same():
    sample = ROOT / "tests" / "formats" / "manifest-v1"
    assert verify(sample)[1] == []
    run("rec-cp", "-r", sample, "copy")
    os.truncate(shard("copy/sample.tfrecord", 1, 2), 0)
    assert verify("copy", status=1)[1][0][0] == "manifest-mismatch"
    run("rec-cp", "--manifest", "--overwrite", sample / "sample.tfrecord@", "copy/sample.tfrecord@")
    assert tree("copy") == tree(sample)


def test_a_later_manifest_is_not_taken_for_damage():
    managed_set("t@2")
    path = Path("_rec/t.json")
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    assert "upgrade" in run("rec-verify", ".", status=3).err


def test_against_covers_a_whole_tree():
    plain_set("d/train/t", 2)
    plain_set("d/test/t", 2)
    run("rec-verify", "--save-manifest", "all.json", "d")
    assert verify("--against", "all.json", "d")[1] == []
    write_records("d/new.tfrecord", [b"x"])
    shutil.rmtree("d/test")
    assert sorted(verify("--against", "all.json", "d", status=1)[1]) == [
        ("manifest-mismatch", "d/new.tfrecord"),
        *(("missing-shard", shard("test/t", i, 2)) for i in range(2)),
    ]


def tfds_directory(split):
    Path("ds/1.0.0").mkdir(parents=True)
    info = {"name": "ds", "version": "1.0.0", "splits": [{"name": "train", **split}]}
    Path("ds/1.0.0/dataset_info.json").write_text(json.dumps(info))


def test_tfds_template_and_snake_case():
    template = "gen1/{SPLIT}-{SHARD_INDEX}.txt"
    tfds_directory({"filepath_template": template, "shard_lengths": [1, "2", 0]})
    names = [f"ds/1.0.0/gen1/train-{index:05}.txt" for index in range(2)]
    write_records(names[0], [b"a"])
    assert verify("--no-features", "ds", status=1)[1] == [("missing-shard", names[1])]
    write_records(names[1], [b"b"])
    assert verify("--no-features", "ds", status=1)[1] == [("manifest-mismatch", names[1])]
    write_records(names[1], [b"b", b"c"])
    assert verify("--no-features", "ds") == (names, [])
    assert verify("ds", status=1)[1] == [("missing-file", "ds/1.0.0/features.json")]


@pytest.mark.parametrize(
    "split",
    [
        {"filepathTemplate": "../{SHARD_INDEX}", "shardLengths": [1]},
        {"filepathTemplate": "{NO_SUCH}", "shardLengths": [1]},
        {"filepathTemplate": "same", "shardLengths": [1, 1]},
        {"shardLengths": [-1]},
    ],
)
def test_bad_tfds_info(split):
    tfds_directory(split)
    assert ("manifest-mismatch", "ds/1.0.0/dataset_info.json") in verify("ds", status=1)[1]


def test_a_split_named_alone_is_held_to_its_shard_lengths():
    shutil.copytree(GOLDEN / "tfds" / "golden_minimal" / "1.0.0", "v")
    stem = "v/golden_minimal-train.tfrecord"
    shutil.copy(shard(stem, 0, 2), shard(stem, 1, 2))
    assert verify(stem + "@", status=1)[1] == [("manifest-mismatch", shard(stem, 1, 2))]


def test_several_datasets_are_not_merged_by_accident():
    plain_set("d/train", 2)
    plain_set("d/test", 1)
    assert "d/test@1, d/train@2" in run("rec-shard", "-o", "out@1", "d", status=2).err
    run("rec-shard", "-o", "out@1", "d/train@", "d/test@")


@pytest.mark.peer
def test_store_forms_take_few_requests(s3, s3_proxy):
    managed_set("d/t@40", records=40)
    for name, data in tree("d").items():
        s3.put(f"d/{name}", data)
    for name, most in [("d", 3), ("d/", 2), ("d/t@", 3), ("d/t@40", 3), ("d/t-*", 4)]:
        before = len(s3_proxy.requests)
        assert len(verify("--quick", f"{s3.url}/{name}", env=s3_proxy.env)[0]) == 40
        assert len(s3_proxy.requests) - before <= most, name
    s3.delete("d/" + shard("t", 7, 40))
    assert verify(f"{s3.url}/d", env=s3.env, status=1)[1] == [
        ("missing-shard", f"{s3.url}/d/" + shard("t", 7, 40))
    ]
    run("rec-verify", f"{s3.url}/gone", env=s3.env, status=3)


@pytest.mark.peer
def test_a_reader_who_may_not_list(s3):
    managed_set("t@2")
    for name, data in tree(".").items():
        s3.put(name, data)
    shards_only = {
        "Effect": "Allow",
        "Principal": {"AWS": ["*"]},
        "Action": ["s3:GetObject"],
        "Resource": [f"arn:aws:s3:::{s3.name}/t-0*"],
    }
    policy = {"Version": "2012-10-17", "Statement": [shards_only]}
    s3.call("PUT", query={"policy": ""}, body=json.dumps(policy).encode())
    for name, count in [(shard("t", 0, 2), 1), ("t@2", 2)]:
        files, findings = verify("--no-sign-request", f"{s3.url}/{name}", env=s3.env)
        assert (len(files), findings) == (count, [])
    denied = run("rec-verify", "--no-sign-request", f"{s3.url}/t@", env=s3.env, status=3)
    assert "list" in denied.err


def test_the_manifest_is_as_the_manual_specifies():
    def mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    sample = ROOT / "tests" / "formats" / "manifest-v1"
    for entry in json.loads((sample / "_rec" / "sample.tfrecord.json").read_text())["shards"]:
        data = (sample / entry["name"]).read_bytes()
        marks = [len(p) << 32 ^ int.from_bytes(masked_crc(p), "little") for p in unframe(data)]
        digest = sum(mix((mark + 0x9E3779B97F4A7C15) % 2**64) for mark in marks) % 2**64
        assert (entry["digest"], entry["crc32c"]) == (f"v1:{digest:016x}", f"{crc32c(data):08x}")
        assert bytes.fromhex(entry["crc64"])[::-1] in lzma.compress(data, check=lzma.CHECK_CRC64)


@pytest.mark.parametrize("name", ["d", "d/t@"])
def test_bookkeeping_that_may_not_be_read_is_a_warning(name):
    managed_set("d/t@2")
    shutil.copy(BIN / "rec-verify", ".")
    os.chmod(".", 0o755)
    os.chmod("d/_rec", 0)
    nobody = 65534 if os.geteuid() == 0 else None
    files, findings = verify(name, executable="./rec-verify", user=nobody, status=3)
    os.chmod("d/_rec", 0o755)
    assert len(files) == 2 and [kind for kind, _ in findings] == ["unreadable"]


@pytest.mark.parametrize(
    ("suffix", "finding"),
    [
        (" (1)", "mixed-shards"),
        (" copy", "mixed-shards"),
        (".1", "mixed-shards"),
        (".part", "uncommitted"),
        (".crdownload", "uncommitted"),
    ],
)
def test_what_a_download_left_is_one_finding(suffix, finding):
    plain_set("d/t.tfrecord", 4)
    leftover = shard("d/t.tfrecord", 2, 4) + suffix
    shutil.copy(shard("d/t.tfrecord", 2, 4), leftover)
    lines = json_lines(run("rec-verify", "--json", "d", status=1))
    found = [(line["id"], line["file"]) for line in lines if line["type"] == "finding"]
    assert found == [(finding, leftover)] and lines[-1]["records"] == 4


def test_numbered_single_files_are_no_copies():
    for name in ["d/t.tfrecord", "d/t.tfrecord.1"]:
        write_records(name, [b"x"])
    assert "2 files" in run("rec-verify", "d").out


def test_the_stale_generation_is_the_one_named():
    managed_set("d/t.tfrecord@4")
    write_records(shard("d/t.tfrecord", 0, 2), [b"old"])
    lines = json_lines(run("rec-verify", "--json", "d", status=1))
    found = [line["file"] for line in lines if line.get("id") == "mixed-shards"]
    assert found == [shard("d/t.tfrecord", 0, 2)]


@pytest.mark.parametrize("place", ["d", "d/ds/1.0.0"])
def test_a_tfds_directory_without_its_info(place):
    run("rec-write", "--tfds", "-o", "d/ds/1.0.0", stdin=b'{"a": 1}\n')
    Path("d/ds/1.0.0/dataset_info.json").unlink()
    assert "TFDS cannot load" in run("rec-verify", place, status=1).out


@pytest.mark.parametrize("typed", ["d/t.tfrecord", "d/t.tfrecord@2"])
def test_a_set_is_suggested_for_a_name_that_is_close(typed):
    plain_set("d/t.tfrecord", 2, ".gz")
    done = run("rec-cat", typed, status=3)
    assert 'did you mean the set "d/t.tfrecord@2.gz"?' in done.err
