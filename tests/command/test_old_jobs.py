"""Jobs that an earlier release left half done come to the result that a fresh run gives.

Release 1.0.0 made those in jobs-v1-other-rules. Each lacks only its last task, but for "resume",
which was killed after its first shard.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.tools import ROOT, run, tree

SPLIT = "--split a=1,b=1 -o {}/{split}@1"
JOBS = {
    "write": f"rec-write --type kind=label {SPLIT} one.csv",
    "merge": f"rec-shard {SPLIT} one/d@ two/d@",
    "tfds": "rec-shard --tfds --shards 2 -o {}/d/1.0.0 one/d@",
    "copy": "rec-cp two/d@ {}/",
}
NOTE = "began this job by other rules"


def enter(sample):
    shutil.copytree(ROOT / "tests/formats" / sample, "sample")
    os.chdir("sample")


def job(name, out):
    return JOBS[name].replace("{}", out).split()


def result(directory):
    """Manifests go without their fingerprints, which tell how the job was run."""
    return {
        name: json.loads(data) | {"job": None} if Path(name).parent.name == "_rec" else data
        for name, data in tree(directory).items()
    }


def run_tasks(plan, only_missing=False):
    for line in run("rec-job", "list", "--brief", plan).out.splitlines():
        phase, _, missing = line.split()
        for task in missing.strip("-") if only_missing else "01":
            run("rec-job", "run", plan, "--phase", phase, "--task", task)


@pytest.mark.parametrize("way", ["missing tasks", "all tasks", "plan again", "resume"])
@pytest.mark.parametrize("name", JOBS)
def test_work_of_other_rules_is_done_again(name, way):
    enter("jobs-v1-other-rules")
    plan = f"{name}.plan"
    if way == "resume":
        assert NOTE in run(*job(name, name), "--resume").err
    elif way == "plan again":
        assert NOTE in run(*job(name, name), "--plan", plan, "--tasks", 2).err
        run_tasks(plan)
        assert NOTE not in run("rec-job", "commit", plan).err
    else:
        run_tasks(plan, only_missing=way == "missing tasks")
        run("rec-job", "commit", plan)
    run(*job(name, "fresh"))
    assert result(name) == result("fresh")


def test_a_killed_run_is_resumed():
    enter("jobs-v1-other-rules")
    assert NOTE in run(*job("write", "resume"), "--resume").err
    run(*job("write", "fresh"))
    assert result("resume") == result("fresh")


def test_the_commit_uses_what_tasks_did_again():
    enter("jobs-v1-other-rules")
    run_tasks("write.plan")
    said = run("rec-job", "commit", "write.plan", "--verbose").err
    assert NOTE in said and "write: 2 of 2 units are done already" in said


def test_work_that_is_done_again_takes_its_neighbours_numbers():
    enter("jobs-v1-other-rules")
    run_tasks("write.plan")
    for out in ["write", "fresh"]:
        run("rec-write", "--type", "kind=label", "-o", f"{out}/other@1", "two.csv")
    run("rec-job", "commit", "write.plan")
    run(*job("write", "fresh"))
    assert result("write") == result("fresh")


def test_other_options_are_still_refused():
    enter("jobs-v1-other-rules")
    before = tree("resume")
    done = run(*job("write", "resume"), "--resume", "--shuffle", status=3)
    assert "options changed" in done.err
    assert {name for name in before.keys() - tree("resume").keys() if "/job/" in name} == set()


def test_a_job_of_format_version_2_goes_on():
    enter("job-v2")
    for path in [Path("input.csv"), *Path("out").rglob("*")]:
        os.utime(path, (0, 0))
    run_tasks("plan", only_missing=True)
    run("rec-job", "commit", "plan")
    run("rec-write", "--type", "kind=label", "-o", "fresh/d@2", "input.csv")
    assert result("out") == result("fresh")
