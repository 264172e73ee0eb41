"""Local commits, interrupted at every step."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.commits import WRITES, faults, judge, make_inputs, published
from support.power_failure import Disk
from support.records import frame, read_records, write_records
from support.tools import command, json_lines, run, tree

# One write goes through the sanitizers; the others would only repeat its code, slowly.
EACH_WRITE = [
    pytest.param(name, marks=[] if name == "same count" else [pytest.mark.peer]) for name in WRITES
]


@pytest.fixture(autouse=True)
def _inputs(_work_in_scratch_directory):
    make_inputs()


def lay_out(files):
    shutil.rmtree("out", ignore_errors=True)
    os.mkdir("out")
    for name, data in files.items():
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).write_bytes(data)


def old_and_new(write):
    os.mkdir("out")
    write.prepare("out")
    old = tree("out")
    run(*write.command("out"))
    return old, tree("out")


def interruptions(write, old, kind, shim="commit_faults"):
    for at in itertools.count(1):
        lay_out(old)
        done = run(*write.command("out"), env=faults(kind, at, shim), status=None)
        if "fault!" not in done.err:
            assert done.returncode == 0 and at > 10
            return
        yield done


def assert_rerun_recovers(write, state, new):
    done = run(*write.command("out"), env=faults(), status=None)
    # Once a write is committed, it is as if it had been run twice.
    assert done.returncode == 0 or (state == "new" and "already exists" in done.err), done.err
    assert tree("out") == new


@pytest.mark.parametrize("kind", ["kill", "fail"])
@pytest.mark.parametrize("name", EACH_WRITE)
def test_every_call_of_a_commit(name, kind):
    write = WRITES[name]
    old, new = old_and_new(write)
    states = set()
    for done in interruptions(write, old, kind):
        state = judge(tree("out"), old, new)
        states.add(state)
        if done.returncode == 0:
            assert state == "new"
        elif kind == "fail":
            assert done.returncode == 3 and "could not" in done.err, done.err
        if state == "loud":
            report = run("rec-verify", "--quick", "--json", "out", status=1)
            assert "uncommitted" in [finding["id"] for finding in json_lines(report, "finding")]
        assert_rerun_recovers(write, state, new)
    assert {"old", "new"} <= states


@pytest.mark.parametrize("kind", ["fail-on", "term", "int"])
@pytest.mark.peer
def test_lasting_failures_and_signals(kind):
    write = WRITES["other count"]
    old, new = old_and_new(write)
    for done in interruptions(write, old, kind):
        state = judge(tree("out"), old, new)
        if kind != "fail-on":
            stopped = -signal.SIGTERM if kind == "term" else -signal.SIGINT
            assert (done.returncode, tree("out")) in [(0, new), (stopped, old)]
        assert_rerun_recovers(write, state, new)


@pytest.mark.parametrize("verb", ["commit", "abort"])
@pytest.mark.parametrize("name", ["same count", "splits"])
@pytest.mark.peer
def test_rec_job_finishes_or_undoes_a_killed_commit(name, verb):
    write = WRITES[name]
    old, new = old_and_new(write)
    seen = 0
    for _ in interruptions(write, old, "kill"):
        if judge(tree("out"), old, new) != "loud":
            continue
        seen += 1
        (listed,) = json_lines(run("rec-job", "list", "--json", "out"), "write")
        assert listed["state"] == "committing"
        past_commit_point = not Path("out/a--BUSY-of--BUSY").exists() and name == "splits"
        run("rec-job", verb, "out/b@" if past_commit_point else "out", env=faults())
        assert tree("out") == (new if verb == "commit" or past_commit_point else old)
    assert seen > 5


@pytest.mark.peer
def test_a_recovery_may_itself_be_killed():
    write = WRITES["same count"]
    old, new = old_and_new(write)
    for _ in interruptions(write, old, "kill"):
        if published(tree("out")).get("d-00000-of-00002") == new["d-00000-of-00002"]:
            break
    subprocess.run(["cp", "-a", "out", "crashed"], check=True)
    for at in itertools.count(1):
        shutil.rmtree("out")
        subprocess.run(["cp", "-a", "crashed", "out"], check=True)
        done = run("rec-job", "abort", "out", env=faults("kill", at), status=None)
        assert judge(tree("out"), old, new) != "new"
        run("rec-job", "abort", "out", env=faults())
        assert tree("out") == old
        if done.returncode == 0:
            break
    assert at > 10


def power_failures(write, old, keep=lambda line: True):
    """Yields whether the tool had ended, and the files that a power failure then leaves."""
    lay_out(old)
    disk, chance = Disk("out"), random.Random(0)
    run(*write.command("out"), env=faults(FAULT_LOG="log"))
    for line in filter(keep, Path("log").read_text().splitlines()):
        if disk.apply(line):
            for share in (0, 0.5, 0.5, 0.5, 1):
                yield False, disk.after_failure(lambda share=share: chance.random() < share)
    yield True, disk.after_failure(lambda: False)


@pytest.mark.parametrize("name", [name for name in WRITES if name != "resumable"])
@pytest.mark.peer
def test_unsynced_writes_may_be_lost(name):
    write = WRITES[name]
    old, new = old_and_new(write)
    loud = {}
    for ended, files in power_failures(write, old):
        state = judge(files, old, new)
        assert state == "new" or not ended
        if state == "loud":
            loud[tuple(sorted(published(files)))] = files
    for files in loud.values():
        lay_out(files)
        assert_rerun_recovers(write, "loud", new)


def test_the_power_failure_model_notices_missing_syncs():
    write = WRITES["same count"]
    old, new = old_and_new(write)
    with pytest.raises(AssertionError):
        for _, files in power_failures(write, old, lambda line: not line.startswith("fsync")):
            judge(files, old, new)


@pytest.mark.parametrize("name", ["same count", "single file", "copy", "repair"])
@pytest.mark.peer
def test_every_allocation_may_fail(name):
    write = WRITES[name]
    old, new = old_and_new(write)
    left = set()
    for done in interruptions(write, old, "", "alloc_faults"):
        files = tree("out")
        state = judge(files, old, new)
        assert done.returncode == 3 or (done.returncode, state) == (0, "new"), done.err
        # Many allocations leave the same thing behind; one rerun of each will do.
        if (shape := (tuple(published(files)), len(files))) not in left:
            left.add(shape)
            assert_rerun_recovers(write, state, new)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small file system needs root")
def test_a_file_system_that_is_really_full():
    os.mkdir("out")
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=256k", "none", "out"]) != 0:
        pytest.skip("this machine allows no mount")
    try:
        run("rec-shard", "-o", "out/d@2", "old")
        old = tree("out")
        write_records("big", [bytes(1000)] * 400)
        early = run("rec-shard", "--overwrite", "-o", "out/d@2", "big", status=3)
        assert "needs at least 396.9 KiB" in early.err
        piped = Path("big").read_bytes()
        late = run("rec-shard", "--overwrite", "-o", "out/d@2", "-", stdin=piped, status=3)
        assert "No space left on device" in late.err
        run("rec-cp", "big", "out/", status=3)
        assert tree("out") == old
        run("rec-shard", "--overwrite", "-o", "out/d@2", "new")
    finally:
        subprocess.run(["umount", "out"], check=True)


@pytest.fixture
def live_writer():
    with subprocess.Popen(
        command("rec-shard", "-o", "out/d@2", "-"), stdin=subprocess.PIPE
    ) as tool:
        tool.stdin.write(frame(b"a") + frame(b"b") * 20000)
        tool.stdin.flush()
        while not list(Path("out").glob("_rec/*/*/.rec-*")):
            assert tool.poll() is None
            time.sleep(0.01)
        yield tool


def test_a_live_writer_is_left_alone(live_writer):
    assert "another process is writing" in run("rec-shard", "-o", "out/d@3", "new", status=3).err
    assert "another process is writing" in run("rec-job", "abort", "out", status=3).err
    assert json_lines(run("rec-job", "list", "--json", "out/d@"), "write")[0]["state"] == "live"
    live_writer.stdin.close()
    assert live_writer.wait() == 0
    assert len(read_records(*Path("out").glob("d-*"), check=False)) == 20001


def test_a_signal_ends_a_wait_on_a_pipe(live_writer):
    live_writer.terminate()
    assert live_writer.wait() == -signal.SIGTERM
    assert not Path("out").exists()


def test_of_racing_writers_one_wins():
    for attempt in range(5):
        out = f"out{attempt}"
        lines = [
            f"rec-shard -o {out}/d@3 old",
            f"rec-shard -o {out}/d@4 new",
            f"rec-cp set/d@ {out}/",
        ]
        tools = [subprocess.Popen(command(*line.split(), "-q")) for line in lines]
        assert sorted(tool.wait() for tool in tools) == [0, 3, 3]
        run("rec-verify", out)


def test_a_dataset_may_replace_itself_even_after_a_crash():
    line = ["rec-shard", "--overwrite", "-j1", "-o", "out/d@3", "out/d@", "old"]
    for at in itertools.count(1):
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("set", "out")
        done = run(*line, env=faults("kill", at), status=None)
        guarded = Path("out/d--BUSY-of--BUSY").exists()
        if guarded or not Path("out/d-00000-of-00003").exists():
            run(*line, env=faults())
        assert read_records(*sorted(Path("out").glob("d-*"))) == read_records("new", "old")
        if done.returncode == 0:
            break


def test_what_exists_is_kept():
    before = tree("set")
    for destination in ("set/d@2", "set/d@5.gz", "set/d@", "new"):
        assert "--overwrite" in run("rec-shard", "-o", destination, "old", status=3).err
    assert tree("set") == before
    os.mkfifo("fifo")
    assert "device" in run("rec-shard", "--overwrite", "-o", "fifo", "old", status=3).err


def test_a_stale_manifest_goes_but_anothers_stays():
    run("rec-shard", "--manifest", "-o", "out/f", "old")
    run("rec-shard", "--overwrite", "-o", "out/f", "new")
    assert list(tree("out")) == ["f"]
    run("rec-shard", "-o", "set/d", "old")
    assert Path("set/_rec/d.json").exists()
    run("rec-verify", "set")


@pytest.mark.parametrize("name", ["../victim", "link/victim", "/victim"])
def test_a_journal_from_elsewhere_reaches_nothing_outside(name):
    Path("victim").write_text("mine")
    staging = Path("set/_rec/d.staging/x")
    staging.mkdir(parents=True)
    Path("set/link").symlink_to("..")
    journal = '{"reckit_journal":1,"id":"x","guards":["g"],"retired":["%s"],"files":[]}'
    (staging / "commit.json").write_text(journal % name)
    assert "outside the dataset" in run("rec-job", "commit", "set", status=1).err
    assert Path("victim").read_text() == "mine"


def test_read_back_reads_the_medium():
    done = run("rec-shard", "--read-back", "-o", "out/d@2", "new", status=None)
    if "cache" in done.err:
        pytest.skip("this file system has no direct I/O")
    assert done.returncode == 0
    assert read_records(*sorted(Path("out").glob("d-*"))) == read_records("new")


@pytest.mark.peer
def test_the_guard_makes_tensorflows_globs_fail(tf):
    write = WRITES["new set"]
    old, new = old_and_new(write)
    for _ in interruptions(write, old, "kill"):
        if Path("out/d-00001-of-00003").exists():
            break
    assert judge(tree("out"), old, new) == "loud"
    for pattern in ("out/d-?????-of-?????", "out/d-*", "out/d*"):
        with pytest.raises(tf.errors.DataLossError):
            list(tf.data.TFRecordDataset(tf.io.gfile.glob(pattern)))
