"""However the work is divided, rec-write gives the same bytes."""

import json
import random
from pathlib import Path

import pytest
from support.tools import ROOT, run, tree
from support.writing import assert_same, examples_in, jsonl, save


def content(directory):
    """Without the manifests, which name the job."""
    return {name: data for name, data in tree(directory).items() if "_rec/" not in name}


def run_phases(*phases):
    for phase in phases:
        for task in (1, 0):
            run("rec-job", "run", "plan", "--phase", phase, "--task", task)


@pytest.mark.threads
def test_tasks_agree_on_types_labels_and_rejects():
    rows = [{"n": n, "k": f"c{9 - n // 500}", "pad": "x" * 200} for n in range(4000)]
    rows[700], rows[3900] = {"n": "bad", "only": 1}, {**rows[3900], "n": 0.5}
    inputs = [save("a.jsonl", jsonl(rows[:3000])), save("b.jsonl", jsonl(rows[3000:]))]
    options = ["--tfds", "--shards", 3, "--split", "train=3,test=1", "--type", "k=label", *inputs]
    run("rec-write", "-o", "one/ds/1.0.0", "--rejects", "one/bad", "-j", 3, *options)
    planned = ["--rejects", "many/bad", "--plan", "plan", "--tasks", 2]
    run("rec-write", "-o", "many/ds/1.0.0", *planned, *options)
    run_phases("survey", "count", "write")
    run("rec-job", "commit", "plan")
    assert content("many") == content("one")
    assert json.loads(Path("many/bad").read_text())["line"] == 701
    assert Path("many/ds/1.0.0/k.labels.txt").read_text().split() == [f"c{n}" for n in range(2, 10)]


@pytest.mark.parametrize("source", ["rows.jsonl", "-"])
def test_a_rejected_row_leaves_no_trace_in_the_features(source):
    rows = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]
    run("rec-write", "--tfds", "-o", "clean/ds/1.0.0", stdin=jsonl(rows).encode())
    save("rows.jsonl", jsonl([*rows, {"a": "bad", "c": 1}, {"a": [None]}]))
    arguments = ["--tfds", "-o", "dirty/ds/1.0.0", "--rejects", "bad", source]
    run("rec-write", *arguments, stdin=Path("rows.jsonl").read_bytes())
    assert content("dirty") == content("clean")


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_survey_is_understood(version):
    save("rows.jsonl", jsonl([{"a": 1, "k": "b"}]))
    run(
        "rec-write",
        "-o",
        "d/t@1",
        "--type",
        "k=label",
        "--plan",
        "plan",
        "--tasks",
        2,
        "rows.jsonl",
    )
    run_phases("survey")
    (stored,) = Path("d").rglob("unit-survey-0")
    unit = json.loads(stored.read_text())
    sample = ROOT / f"tests/formats/survey-v{version}.json"
    unit["result"]["pieces"] = [json.loads(sample.read_text())]
    stored.write_text(json.dumps(unit))
    run_phases("count", "write")
    run("rec-job", "commit", "plan")
    assert_same(examples_in("d/t-*"), [{"a": [1.0], "k": [0]}])


@pytest.mark.parametrize("change", ["folder", "schema"])
def test_a_plan_notices_a_change(change):
    save("in/a/1", "x")
    save("schema", '{"version": 1, "features": {"path": {"type": "text"}}}')
    run("rec-write", "-o", "d/t@1", "--schema", "schema", "--plan", "plan", "--tasks", 1, "in")
    if change == "folder":
        Path("in/a").rename("in/b")
    else:
        save("schema", '{"version": 1, "features": {"path": {"type": "label"}}}')
    assert (
        "changed" in run("rec-job", "run", "plan", "--phase", "survey", "--task", 0, status=3).err
    )


@pytest.mark.parametrize("seed", range(24))
def test_a_guess_gives_what_a_survey_gives(seed):
    """Each file is converted apart, so each may overturn what the last led to believe."""
    rng = random.Random(seed)
    families = [
        [1, True, 0.5, [], [1, 2], {"float": []}, {"none": []}, None],
        ["x", {"base64": "/w=="}, [], {"bytes": []}, {"none": []}],
        [[], [[]], [[1]], [[1], [2]], [[1, 2]], [[0.5], []], {"none": []}],
        [[], [[]], [[[]]], [[[1]]], [[1]], 1, "x", 16777217, 0.5],
    ]
    family = families[seed % len(families)]
    inputs = [save(f"{n}.jsonl", jsonl([{"a": rng.choice(family)}])) for n in range(4)]
    guessed = run("rec-write", "-o", "guessed/t", "-j", 1, *inputs, status=None)
    run("rec-write", "-o", "surveyed/t", "--resume", *inputs, status=guessed.returncode)
    assert guessed.returncode in (0, 1) and content("guessed") == content("surveyed")
