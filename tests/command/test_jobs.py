"""--resume, and plans run by hand."""

import itertools
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from support.commits import faults, published
from support.records import read_records, write_records
from support.tools import ROOT, command, environment, json_lines, run, tree

JOBS = {
    "reshard": "rec-shard -o {}/d@7.gz in/d@",
    "no manifest": "rec-shard --shard-size 9K --balance bytes -o {}/d@ in/d-00000* in/d-00002*",
    "shuffle": "rec-shard --shuffle --seed 3 --split a=3,b=1 -o {}/{split}@3 in/d@",
    "write": "rec-write --type kind=label --shuffle -o {}/d@5 0.jsonl 1.jsonl 2.jsonl",
    "tfds": "rec-write --tfds --shards 3 --split train=3,test=1 --type kind=label "
    "-o {}/d/1.0.0 0.jsonl 2.jsonl",
    "copy": "rec-cp -r in/ {}/",
}


@pytest.fixture(autouse=True)
def _inputs(_work_in_scratch_directory):
    chance = random.Random(0)
    write_records("all", [chance.randbytes(chance.randrange(300)) for _ in range(400)])
    run("rec-shard", "-o", "in/d@5", "all")
    # Only the last file shows that x is a float, and that there is a third kind.
    for index, (x, kinds) in enumerate([(1, "bc"), (2, "cb"), (2.5, "ab")]):
        rows = ({"id": 100 * index + i, "x": x, "kind": kinds[i % 2]} for i in range(40))
        Path(f"{index}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def job(name, out):
    return JOBS[name].replace("{}", str(out)).split()


def phases(plan, env=None):
    listed = run("rec-job", "list", "--json", plan, env=env)
    return {line["phase"]: line for line in json_lines(listed, "phase")}


def run_tasks(plan, env=None):
    for phase, line in phases(plan, env).items():
        for task in reversed(range(line["tasks"])):
            run("rec-job", "run", plan, "--phase", phase, "--task", task, "-j", task + 1, env=env)


@pytest.mark.parametrize("tasks", [1, 3])
@pytest.mark.parametrize("name", JOBS)
def test_tasks_give_the_bytes_of_one_run(name, tasks):
    run(*job(name, "one"))
    run(*job(name, "many"), "--plan", "plan", "--tasks", tasks)
    assert "lacks task" in run("rec-job", "commit", "plan", status=3).err
    run_tasks("plan")
    assert not published(tree("many")) and not any(p["missing"] for p in phases("plan").values())
    last = list(phases("plan"))[-1]
    os.chdir("in")
    run("rec-job", "commit", "../plan")
    os.chdir("..")
    assert tree("many") == tree("one")
    run("rec-job", "commit", "plan")
    run("rec-job", "run", "plan", "--phase", last, "--task", 0)
    assert tree("many") == tree("one") and phases("plan") == {}


@pytest.mark.parametrize("on_store", [False, pytest.param(True, marks=pytest.mark.peer)])
@pytest.mark.parametrize("name", ["shuffle", "copy"])
def test_each_task_may_run_twice_at_once(name, on_store, request):
    s3 = request.getfixturevalue("s3") if on_store else None
    env, out, plan = (s3.env, f"{s3.url}/out", f"{s3.url}/plan") if s3 else (None, "out", "plan")
    run(*job(name, "one"))
    run(*job(name, out), "--plan", plan, "--tasks", 2, env=env)
    for phase in phases(plan, env):
        lines = [
            command("rec-job", "run", plan, "--phase", phase, "--task", i) for i in (0, 0, 1, 1)
        ]
        tasks = [subprocess.Popen(line, env=environment(env)) for line in lines]
        assert [task.wait() for task in tasks] == [0] * 4
    run("rec-job", "commit", plan, env=env)
    assert (s3.tree("out/") if s3 else tree("out")) == tree("one")
    if s3:
        assert s3.uploads() == [] and env["AWS_SECRET_ACCESS_KEY"].encode() not in s3.get("plan")


@pytest.mark.parametrize("kind", ["kill", "term", "fail-on"])
@pytest.mark.parametrize("name", ["reshard", "shuffle", "write", "copy"])
@pytest.mark.peer
def test_resume_creeps_to_the_same_bytes(name, kind):
    """No attempt gets far enough to do the job alone, so each must build on the last."""
    run(*job(name, "one"))
    for attempt in itertools.count():
        committing = list(Path("out").glob("_rec/*/job/commit.json"))
        limit = 1000 if committing or attempt > 12 else 50
        done = run(*job(name, "out"), "--resume", "-j1", env=faults(kind, limit), status=None)
        if done.returncode == 0:
            break
        assert attempt <= 12, done.err
        seen = published(tree("out"))
        # A fault may also come after the commit point, while staging is cleared.
        if "d-00000" in str(seen) and "BUSY" not in str(tree("out").keys()):
            assert seen == tree("one")
    assert attempt > 0 and published(tree("out")) == tree("one")
    run(*job(name, "out"), "--resume")
    assert tree("out") == tree("one")


def interrupt(name="reshard"):
    run(*job(name, "out"), "--resume", "-j1", env=faults("kill", 40), status=-9)
    return {name: data for name, data in tree("out").items() if "unit-" in name}


def test_resume_does_only_the_rest():
    kept = len(interrupt())
    assert 0 < kept < 7
    assert f"{kept} of 7 units are done already" in run(*job("reshard", "out"), "--resume").err


def test_only_abort_discards_progress():
    kept = interrupt()
    assert "rec-job abort" in run(*job("reshard", "out"), status=3).err
    assert "rec-job abort" in run(*job("reshard", "out"), "--overwrite", status=3).err
    assert "options changed" in run(*job("reshard", "out"), "--resume", "--shuffle", status=3).err
    os.utime("in/d-00004-of-00005", (0, 0))
    assert "inputs" in run(*job("reshard", "out"), "--resume", status=3).err
    assert kept.items() <= tree("out").items()
    run("rec-job", "abort", "out/d@7.gz")
    assert tree("out") == {}
    run(*job("reshard", "out"), "--resume")


def test_abort_clears_scratch_space_elsewhere():
    run(*job("shuffle", "out"), "--temp", "tmp", "--plan", "plan", "--tasks", 1)
    run("rec-job", "run", "plan", "--phase", "spill", "--task", 0)
    assert tree("tmp")
    run("rec-job", "abort", "plan")
    assert tree("tmp") == tree("out") == {}
    assert "aborted" in run("rec-job", "commit", "plan", status=3).err


def test_damaged_scratch_data_is_never_published():
    run(*job("shuffle", "out"), "--plan", "plan", "--tasks", 1)
    run("rec-job", "run", "plan", "--phase", "spill", "--task", 0)
    spilled = max(Path("out").glob("_rec/*/job/run-*"), key=lambda path: path.stat().st_size)
    data = spilled.read_bytes()
    spilled.write_bytes(data[:-6] + bytes([data[-6] ^ 1]) + data[-5:])
    assert "damaged" in run("rec-job", "run", "plan", "--phase", "write", "--task", 0, status=3).err


def test_wrong_steps_are_explained():
    run(*job("shuffle", "out"), "--plan", "plan", "--tasks", 2)
    assert "spill, then write" in run("rec-job", "run", "plan", "--task", 0, status=2).err
    assert "0 to 1" in run("rec-job", "run", "plan", "--phase", "spill", "--task", 2, status=2).err
    early = run("rec-job", "run", "plan", "--phase", "write", "--task", 0, status=3)
    assert "lacks task 0-1" in early.err
    assert run("rec-job", "list", "--brief", "plan").out == "spill 2 0-1\nwrite 2 0-1\n"
    assert "a pipe" in run("rec-shard", "--resume", "-o", "x@2", "-", status=2).err
    assert "is no plan" in run(*job("reshard", "y"), "--plan", "all", "--tasks", 1, status=3).err
    run("rec-job", "commit", "nothing/d@2", status=3)


def test_a_plan_cannot_be_aimed_elsewhere():
    run(*job("reshard", "out"), "--plan", "plan", "--tasks", 1)
    before, text = tree("in"), Path("plan").read_text()
    for old, new in [
        ("out/d@7.gz", "in/d@7"),
        ("rec-shard", "../../bin/rm"),
        ('"--"', '"-q","--"'),
    ]:
        Path("edited").write_text(text.replace(old, new))
        assert run("rec-job", "run", "edited", "--task", 0, status=None).returncode in (1, 3)
    assert tree("in") == before
    report = ["--junit", "report.xml", "--plan", "sub/plan", "--tasks", 1, "in"]
    assert "must lie in" in run("rec-verify", *report, status=2).err


@pytest.mark.parametrize("victim", ["victim", "sub/victim"])
def test_a_plan_that_is_refused_writes_no_report(victim):
    run("rec-verify", "--junit", "sub/report", "--plan", "sub/plan", "--tasks", 1, "in")
    Path(victim).write_text("mine")
    Path("sub/plan").write_text(Path("sub/plan").read_text().replace("sub/report", victim))
    receipt = {"committed": json.loads(Path("sub/plan").read_text())["id"]}
    Path("sub/plan.done").write_text(json.dumps(receipt))
    run("rec-job", "commit", "sub/plan", status=2 if victim == "victim" else 3)
    assert Path(victim).read_text() == "mine"


@pytest.mark.peer
def test_a_plan_is_listed_through_the_endpoint_that_it_names(s3):
    env = {**s3.env, "AWS_ENDPOINT_URL": "http://127.0.0.1:9"}
    planning = ["--endpoint-url", s3.endpoint, "--plan", "plan", "--tasks", 2]
    run(*job("shuffle", s3.url), *planning, env=env)
    listed = run("rec-job", "list", "--brief", "--retries", 0, "plan", env=env)
    assert listed.out == "spill 2 0-1\nwrite 2 0-1\n"


def test_of_repeated_options_the_order_counts():
    line = job("shuffle", "out")
    run(*line, "--seed", 1, "--seed", 2, "--plan", "plan", "--tasks", 1)
    assert "options changed" in run(*line, "--seed", 2, "--seed", 1, "--resume", status=3).err


def test_a_plan_takes_only_sizes_and_manifests():
    manifest = json.loads(Path("in/_rec/d.json").read_text())
    entry = {**manifest["shards"][0], "size": 1 << 30, "records": 1 << 20}
    entry["payload_bytes"] = (1 << 30) - (16 << 20)
    os.makedirs("big/_rec")
    manifest["shards"] = [{**entry, "name": f"d-{i:05}-of-00064"} for i in range(64)]
    for shard in manifest["shards"]:
        with Path("big", shard["name"]).open("wb") as hollow:
            hollow.truncate(1 << 30)
    digest = int(entry["digest"][3:], 16) * 64 % 2**64
    totals = {
        "records": 64 << 20,
        "payload_bytes": 64 * entry["payload_bytes"],
        "digest": f"v1:{digest:016x}",
    }
    Path("big/_rec/d.json").write_text(json.dumps({**manifest, **totals}))
    run("rec-shard", "--shuffle", "-o", "out/d@1024", "big/d@", "--plan", "plan", "--tasks", 100)
    assert list(phases("plan")) == ["spill", "write"]


def test_a_job_of_format_version_1_goes_on():
    """The sample was interrupted in its write phase. Its input's time is part of its identity."""
    shutil.copytree(ROOT / "tests" / "formats" / "job-v1", "v1")
    os.chdir("v1")
    for path in [Path("input"), *Path("out").rglob("*")]:
        os.utime(path, (0, 0))
    assert phases("plan")["write"]["missing"] == "1"
    run("rec-job", "run", "plan", "--phase", "write", "--task", 1)
    run("rec-job", "commit", "plan")
    run("rec-shard", "--shuffle", "-o", "fresh/d@2", "input")
    assert tree("out") == tree("fresh")


def test_a_commit_of_format_version_1_is_finished():
    shutil.copytree(ROOT / "tests" / "formats" / "commit-v1", "v1")
    run("rec-job", "commit", "v1/d@")
    assert read_records(*sorted(Path("v1").glob("d-*"))) == [b"a", b"b"]
    run("rec-verify", "v1")
