"""--resume and --plan notice any changed input, even one that keeps its size and its mtime."""

import json
import os
from pathlib import Path

import pytest
from support.tools import json_lines, run, tree
from support.writing import jsonl, save, tar_of

TFDS = "in/ds/1.0.0"
PLAN = ["--plan", "plan", "--tasks", 1]


def alter(path, old, new):
    """Where the clock is coarse, writes until the ctime has moved."""
    path = Path(path)
    before, data = path.stat(), path.read_bytes()
    assert old in data and len(old) == len(new)
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(data.replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def run_tasks(**options):
    for line in run("rec-job", "list", "--brief", "plan", **options).out.splitlines():
        run("rec-job", "run", "plan", "--phase", line.split()[0], "--task", 0, **options)


def assert_commit_refused(**options):
    done = run("rec-job", "commit", "plan", status=3, **options)
    assert "changed since this job began" in done.err


SOURCES = {
    "rows": ("r.jsonl", ["r.jsonl"]),
    "named by JSON": ("a.txt", ["--type", "f=file", "r.jsonl"]),
    "named in a list": ("a.txt", ["--type", "list=file", "r.jsonl"]),
    "named by CSV": ("a.txt", ["--type", "f=file", "r.csv"]),
    "folder": ("folder/c/1.txt", ["folder"]),
    "archive": ("a.tar", ["a.tar"]),
}


@pytest.fixture(params=SOURCES)
def source(request):
    save("a.txt", "old")
    save("b.txt", "other")
    save("r.jsonl", jsonl([{"f": "a.txt", "list": ["b.txt", "a.txt"], "t": "old"}]))
    save("r.csv", "f,n\nb.txt,1\na.txt,2\n")
    save("folder/c/1.txt", "old")
    save("a.tar", tar_of([("c/1.txt", b"old")]))
    return SOURCES[request.param]


def test_a_finished_job_is_done_again(source):
    changed, arguments = source
    command = ["rec-write", "--resume", "-o", "d/t@1", *arguments]
    run(*command)
    assert "finished" in run(*command).err
    alter(changed, b"old", b"NEW")
    run(*command, status=3)
    run(*command, "--overwrite")
    assert b"NEW" in Path("d/t-00000-of-00001").read_bytes()


def test_an_unfinished_job_is_refused(source):
    changed, arguments = source
    run("rec-write", *PLAN, "-o", "d/t@1", *arguments)
    run_tasks()
    alter(changed, b"old", b"NEW")
    assert_commit_refused()
    assert "changed" in run("rec-write", "--resume", "-o", "d/t@1", *arguments, status=3).err


def test_a_plain_run_does_not_vouch_for_named_files():
    save("a.txt", "old")
    save("r.jsonl", jsonl([{"f": "a.txt"}]))
    arguments = ["--type", "f=file", "-o", "d/t@1", "r.jsonl"]
    run("rec-write", *arguments)
    assert "job" not in json.loads(Path("d/_rec/t.json").read_text())
    run("rec-write", "--resume", *arguments, status=3)


def test_a_missing_file_fails_before_there_is_progress_or_counts_as_an_input():
    save("a.txt", "here")
    save("r.jsonl", jsonl([{"f": "a.txt"}, {"f": "late.txt"}]))
    command = ["rec-write", "--resume", "--overwrite", "--type", "f=file", "-o", "d/t@1", "r.jsonl"]
    assert 'line 2: key "f"' in run(*command, status=1).err
    command += ["--rejects", "bad", "--max-loss", 1]
    run(*command)
    save("late.txt", "arrived")
    run(*command)
    assert b"arrived" in Path("d/t-00000-of-00001").read_bytes()


@pytest.mark.peer
def test_a_named_object_on_a_store(s3):
    run("rec-cp", "-", f"{s3.url}/a.txt", stdin=b"old", env=s3.env)
    run("rec-cp", "-", f"{s3.url}/r.jsonl", stdin=b'{"f": "a.txt"}\n', env=s3.env)
    arguments = ["--type", "f=file", "-o", "d/t@1", f"{s3.url}/r.jsonl"]
    run("rec-write", *PLAN, *arguments, env=s3.env)
    run_tasks(env=s3.env)
    run("rec-cp", "--overwrite", "-", f"{s3.url}/a.txt", stdin=b"NEW", env=s3.env)
    assert_commit_refused(env=s3.env)


def make_tfds():
    rows = jsonl([{"id": n, "k": "old" if n % 2 else "cat"} for n in range(10)]).encode()
    run("rec-write", "--tfds", "--shards", 2, "--type", "k=label", "-o", TFDS, stdin=rows)
    save(f"{TFDS}/sub/notes", "old")
    save("schema", '{"version": 1, "features": {"id": {"type": "int64"}, "k": {"type": "int64"}}}')


def alter_manifest():
    path = Path(TFDS, "_rec/ds-train.tfrecord.json")
    alter(path, json.loads(path.read_text())["shards"][0]["crc64"].encode(), b"0" * 16)


SIDE_CHANGES = {
    "labels": lambda: alter(f"{TFDS}/k.labels.txt", b"old", b"dog"),
    "features": lambda: alter(f"{TFDS}/features.json", b'"id"', b'"ix"'),
    "lengths": lambda: alter(f"{TFDS}/dataset_info.json", b'"5"', b'"6"'),
    "manifest": alter_manifest,
    "subfolder": lambda: alter(f"{TFDS}/sub/notes", b"old", b"new"),
    "schema": lambda: alter("schema", b'"id"', b'"ix"'),
}
JOBS = {
    "rec-shard": (["--tfds", "-o", "out/ds/1.0.0", TFDS], ["schema"]),
    "rec-cp": (["-r", TFDS, "out/ds/1.0.0"], ["schema"]),
    "rec-verify": (["--schema", "schema", TFDS], ["subfolder"]),
}
# The manifest covers these, and most tools look at that first.
COVERED = {
    "labels": {"rec-shard": 1, "rec-cp": 1, "rec-verify": 1},
    "features": {"rec-shard": 1, "rec-cp": 1, "rec-verify": 3},
    "lengths": {"rec-shard": 1, "rec-cp": 1, "rec-verify": 3},
}


@pytest.mark.parametrize("change", SIDE_CHANGES)
@pytest.mark.parametrize("tool", JOBS)
def test_side_files_are_inputs(tool, change):
    arguments, unread = JOBS[tool]
    make_tfds()
    run(tool, *PLAN, *arguments)
    run_tasks()
    SIDE_CHANGES[change]()
    if change in COVERED:
        done = run("rec-job", "commit", "plan", status=COVERED[change][tool])
        assert ("changed since this job began" if done.returncode == 3 else ": changed: ") in (
            done.err + done.out
        )
    elif change in unread:
        run("rec-job", "commit", "plan")
    else:
        assert_commit_refused()


def test_a_finished_reshard_takes_up_new_labels():
    make_tfds()
    Path(TFDS, "_rec/ds-train.tfrecord.json").unlink()
    command = ["rec-shard", "--resume", "--overwrite", *JOBS["rec-shard"][0]]
    run(*command)
    SIDE_CHANGES["labels"]()
    run(*command)
    assert "dog" in Path("out/ds/1.0.0/k.labels.txt").read_text()


def test_read_back_reads_a_finished_job():
    save("r.jsonl", jsonl([{"t": "old"}] * 4))
    command = ["rec-write", "--resume", "--read-back", "-o", "d/t@2", "r.jsonl"]
    if "cache can be bypassed" in run(*command, status=None).err:
        pytest.skip("the scratch directory has no direct I/O")
    good = tree("d")
    assert "finished" in run(*command).err
    alter("d/t-00001-of-00002", b"old", b"bad")
    (finding,) = json_lines(run(*command, "--json", status=1), "finding")
    assert finding["file"] == "d/t-00001-of-00002"
    run(*command, "--overwrite")
    assert tree("d") == good
