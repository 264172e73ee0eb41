"""rec-cp: where things land, what is refused, what is skipped, and jobs."""

import gzip
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from support.proxy import Reply
from support.records import frame, write_records
from support.tools import GOLDEN, json_lines, run, tree

SHARDS = [f"t.tfrecord-{index:05}-of-00003" for index in range(3)]


def make_set(name="d/t.tfrecord@3", records=9, word=b"r"):
    lines = b"".join(b"%s%d\n" % (word, index) for index in range(records))
    run("rec-write", "--from", "lines", "--overwrite", "-o", name, stdin=lines)


def make_tree():
    make_set()
    make_set("d/sub/u@2.gz")
    Path("d/README").write_text("about")
    Path("d/.hidden").write_bytes(b"")
    Path("d/sub/model.data-00000-of-00001").write_bytes(random.Random(0).randbytes(70000))


def flip(path, byte=13):
    data = bytearray(Path(path).read_bytes())
    data[byte] ^= 1
    Path(path).write_bytes(data)


def actions(*args, **options):
    done = run("rec-cp", "--json", *args, **options)
    return {os.path.basename(line["file"]): line["action"] for line in json_lines(done, "file")}


def identities(directory):
    return {path: path.stat().st_ino for path in Path(directory).rglob("*")}


@pytest.mark.threads
@pytest.mark.parametrize(("source", "destination"), [("d", "out"), ("d/", "out/"), ("./d", "out")])
def test_a_directory_lands_in_the_same_place_every_time(source, destination):
    make_tree()
    expected = tree("d")
    write_records("d/_rec/x.staging/left/over", [b"x"])
    assert set(actions("-r", "-j4", source, destination).values()) == {"copied"}
    assert tree("out") == expected
    before = identities("out")
    assert set(actions("-r", source, destination).values()) == {"skipped"}
    assert identities("out") == before
    assert len(run("rec-cat", "--to", "lines", "out").out.split()) == 18


def test_several_directories_keep_their_names():
    make_set("a/t@1")
    make_set("b/t@2")
    run("rec-cp", "-r", "a/", "b", "out")
    run("rec-cp", "-r", "[a]", "globbed")
    assert tree("out/a") == tree("globbed/a") == tree("a") and tree("out/b") == tree("b")


@pytest.mark.parametrize("source", [["d/t.tfrecord@"], ["d/t*"], [f"d/{name}" for name in SHARDS]])
def test_a_set_takes_its_manifest(source):
    make_set()
    run("rec-cp", *source, "out")
    assert tree("out") == tree("d")


@pytest.mark.parametrize("name", ["out/new@", "out/new@2", "out/new@2.gz"])
def test_renaming_a_set_rewrites_its_manifest(name):
    make_set("d/old@2.gz")
    run("rec-cp", "d/old@", name)
    renamed = {
        key.replace("old", "new"): data.replace(b"old-", b"new-") for key, data in tree("d").items()
    }
    assert tree("out") == renamed
    before = identities("out")
    run("rec-cp", "d/old@", name)
    assert identities("out") == before


def test_single_files():
    run("rec-write", "--from", "lines", "--manifest", "-o", "a.tfrecord", stdin=b"x\n")
    Path("dir").mkdir()
    for destination, landed in [("b", "b"), ("dir", "dir/a.tfrecord"), ("p/q/", "p/q/a.tfrecord")]:
        run("rec-cp", "a.tfrecord", destination)
        assert Path(landed).read_bytes() == frame(b"x")
        write_records(landed, [b"y"])
        assert "manifest-mismatch" in run("rec-verify", landed, status=1).out


def test_part_of_a_set_travels_without_its_manifest():
    make_set()
    run("rec-cp", f"d/{SHARDS[1]}", "out/")
    assert list(tree("out")) == [SHARDS[1]]


def test_manifest_options():
    make_set()
    run("rec-cp", "-r", "--no-manifest", "d", "bare")
    assert list(tree("bare")) == SHARDS
    run("rec-cp", "-r", "bare", "out")
    assert list(tree("out")) == SHARDS
    run("rec-cp", "-r", "--manifest", "bare", "out")
    made, original = (json.loads(Path(d, "_rec/t.tfrecord.json").read_text()) for d in ("out", "d"))
    assert made["shards"] == original["shards"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["d", "out"],
        ["-r", "d", "d/inside"],
        ["-r", "d", "d"],
        ["-r", "d", "-"],
        ["d/t.tfrecord@", "out@2"],
        ["d/t.tfrecord@", "out@.gz"],
        ["d/t.tfrecord@", "one.tfrecord"],
        [f"d/{SHARDS[0]}", "out@"],
        ["d/t.tfrecord@", "e/t.tfrecord@", "out/"],
        ["-", "out/"],
        ["d/t.tfrecord@"],
    ],
)
def test_wrong_usage_changes_nothing(arguments):
    make_set()
    shutil.copytree("d", "e")
    before = tree(".")
    run("rec-cp", *arguments, status=2)
    assert tree(".") == before


@pytest.mark.parametrize(
    ("harm", "finding"),
    [
        (lambda: flip(f"d/{SHARDS[2]}"), "payload-crc"),
        (lambda: os.truncate(f"d/{SHARDS[2]}", 18), "manifest-mismatch"),
        (lambda: shutil.copy(f"d/{SHARDS[1]}", f"d/{SHARDS[2]}"), "manifest-mismatch"),
        (lambda: os.remove(f"d/{SHARDS[2]}"), "missing-shard"),
        (lambda: Path("d/lfs.tfrecord").write_text("<html>not found</html>"), "not-tfrecord"),
        (lambda: Path("d/none.tfrecord").touch(), "empty"),
        (lambda: Path("d/z.gz").write_bytes(gzip.compress(frame(b"x"))[:-4]), "truncated"),
    ],
)
def test_damage_is_refused_unless_asked_for(harm, finding):
    make_set()
    harm()
    done = run("rec-cp", "--json", "-r", "d", "out", status=1)
    assert [line["id"] for line in json_lines(done, "finding")] == [finding]
    assert "--no-verify" in done.err and not Path("out").exists()
    run("rec-cp", "--no-verify", "-r", "d", "out")
    assert tree("out") == tree("d")
    # An identical copy of bad data is still bad data.
    run("rec-cp", "-r", "d", "out", status=1)


def test_a_guarded_set_is_never_copied():
    make_set()
    Path("d/t.tfrecord--BUSY-of--BUSY").write_text("busy")
    assert "uncommitted" in run("rec-cp", "--no-verify", "-r", "d", "out", status=1).err


def test_a_rerun_fills_in_and_replaces_only_when_told():
    make_set()
    run("rec-cp", "-r", "d", "out")
    os.remove(f"out/{SHARDS[0]}")
    assert actions("-r", "d", "out") == dict(
        zip(SHARDS, ["copied", "skipped", "skipped"], strict=True)
    )
    flip(f"out/{SHARDS[1]}")
    assert "--overwrite" in run("rec-cp", "-r", "d", "out", status=3).err
    assert actions("-r", "--overwrite", "d", "out") == dict(
        zip(SHARDS, ["skipped", "copied", "skipped"], strict=True)
    )
    assert tree("out") == tree("d")


def test_stale_shards_go_even_when_all_else_is_identical():
    make_set()
    run("rec-cp", "-r", "d", "out")
    write_records("out/t.tfrecord-00000-of-00009", [b"stale"])
    Path("out/other").write_text("stays")
    run("rec-cp", "-r", "d", "out", status=3)
    run("rec-cp", "-r", "--overwrite", "d", "out")
    assert tree("out") == {**tree("d"), "other": b"stays"}


def test_copying_onto_itself_destroys_nothing():
    make_set()
    before = tree("d")
    run("rec-cp", "--overwrite", "d/t.tfrecord@", "d/")
    run("rec-cp", "--overwrite", f"d/{SHARDS[0]}", f"d/{SHARDS[0]}")
    assert tree("d") == before


def test_standard_streams():
    make_set()
    joined = b"".join(Path("d", name).read_bytes() for name in SHARDS)
    assert run("rec-cp", "d/t.tfrecord@", "-").stdout == joined
    run("rec-cp", "-", "whole", stdin=joined)
    run("rec-cp", "-", "text", stdin=b"any text")
    assert (Path("whole").read_bytes(), Path("text").read_bytes()) == (joined, b"any text")
    run("rec-cp", "-", "cut", stdin=joined[:-1], status=1)
    run("rec-cp", "-", "named.tfrecord", stdin=b"any text, long enough", status=1)
    shutil.copy(f"d/{SHARDS[0]}", f"d/{SHARDS[1]}")
    for tool, args in [("rec-cp", ["d/t.tfrecord@", "-"]), ("rec-cat", ["--to", "lines", "d"])]:
        run("rec-cp", "-", "torn", stdin=run(tool, *args, status=1).stdout, status=1)
    assert not any(map(os.path.exists, ["cut", "named.tfrecord", "torn"]))


def test_a_tfds_version_is_staged_beside_itself():
    source = GOLDEN / "tfds" / "golden_full" / "1.0.0"
    run("rec-cp", "-r", "--plan", "plan", "--tasks", "2", source, "data/ds/2.0.0")
    for task in range(2):
        run("rec-job", "run", "plan", "--task", task)
    assert os.listdir("data/ds") == ["_rec"]
    run("rec-job", "commit", "plan")
    assert os.listdir("data/ds") == ["2.0.0"] and tree("data/ds/2.0.0") == tree(source)


def test_two_copies_into_one_directory_do_not_exclude_each_other():
    make_set()
    make_set("e/u@2")
    run("rec-cp", "-r", "--plan", "plan", "--tasks", "1", "d", "out")
    run("rec-cp", "-r", "e", "out")
    run("rec-cp", "-r", "d", "out", status=3)


def test_a_job_skips_what_is_there_and_notices_if_that_changes():
    make_set()
    run("rec-cp", f"d/{SHARDS[0]}", "out/")
    run("rec-cp", "-r", "--plan", "plan", "--tasks", "1", "d", "out")
    run("rec-job", "run", "plan", "--task", 0)
    original = Path("out", SHARDS[0]).stat()
    flip(f"out/{SHARDS[0]}")
    assert "changed" in run("rec-job", "commit", "plan", status=3).err
    flip(f"out/{SHARDS[0]}")
    os.utime(f"out/{SHARDS[0]}", ns=(original.st_atime_ns, original.st_mtime_ns))
    run("rec-job", "commit", "plan")
    assert tree("out") == tree("d") and Path("out", SHARDS[0]).stat().st_ino == original.st_ino


def test_dry_run_and_read_back():
    make_set()
    (estimate,) = json_lines(run("rec-cp", "--json", "--dry-run", "-r", "d", "out"), "estimate")
    assert (estimate["shards"], estimate["records"]) == (3, 9)
    assert estimate["bytes"] == sum(map(len, tree("d").values())) and not Path("out").exists()
    done = run("rec-cp", "--read-back", "-r", "d", "out", status=None)
    if "cache can be bypassed" in done.err:
        pytest.skip("the scratch directory has no direct I/O")
    assert tree("out") == tree("d")


def data_requests(front):
    return [r for r in front.requests if "-of-" in r.path and r.method != "HEAD"]


@pytest.mark.peer
def test_round_trip_through_a_store(s3, s3_proxy):
    make_tree()
    run("rec-cp", "-r", "--read-back", "d", f"{s3.url}/a", env=s3.env)
    assert s3.tree("a/") == tree("d")
    assert set(actions("-r", "d", f"{s3.url}/a", env=s3_proxy.env).values()) == {"skipped"}
    assert data_requests(s3_proxy) == []
    copied = actions("-r", f"{s3.url}/a", f"{s3.url}/b/", env=s3.env)
    assert {copied[name] for name in [*SHARDS, "model.data-00000-of-00001"]} == {"copied-on-server"}
    run("rec-cp", "-r", f"{s3.url}/b/", "back", env=s3.env)
    assert tree("back") == s3.tree("b/") == tree("d") and s3.uploads() == []


@pytest.mark.peer
def test_the_server_never_copies_damage(s3):
    make_set()
    flip(f"d/{SHARDS[1]}")
    run("rec-cp", "-r", "--no-verify", "d", f"{s3.url}/a", env=s3.env)
    assert (
        "payload-crc" in run("rec-cp", "-r", f"{s3.url}/a", f"{s3.url}/b", env=s3.env, status=1).err
    )
    assert s3.keys("b/") == [] and s3.uploads() == []


@pytest.mark.peer
def test_resume_does_only_the_rest(s3, s3_proxy):
    make_set("d/t@24", records=24)
    run("rec-cp", "-r", "d", f"{s3.url}/a", env=s3.env)
    arguments = ["--resume", "-r", f"{s3.url}/a", "out"]
    last = "t-00023-of-00024"
    s3_proxy.fault = lambda request, forward: Reply(403) if last in request.path else forward()
    run("rec-cp", *arguments, env=s3_proxy.env, status=3)
    assert list(Path("out").glob("t-*")) == []
    s3_proxy.fault = None
    s3_proxy.requests.clear()
    run("rec-cp", *arguments, env=s3_proxy.env)
    assert [os.path.basename(request.path) for request in data_requests(s3_proxy)] == [last]
    assert tree("out") == tree("d")


def test_keys_cannot_lead_outside_the_destination(gcs):
    gcs.put("a/../../escaped", b"x")
    gcs.put("a/fine", b"x")
    run("rec-cp", "-r", f"{gcs.url}/a", "deep/er/out", env=gcs.env, status=3)
    assert tree(".") == {}
