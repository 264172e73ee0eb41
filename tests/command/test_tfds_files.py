"""What becomes of a TFDS directory's other files, formats and shardLengths."""

import json
import shutil
from pathlib import Path

import pytest
from support.meaning import cover_as_it_is
from support.tools import json_lines, run, tree
from support.writing import jsonl, save

SOURCE = Path("in/ds/1.0.0")
EXTRA = {"vocab/en/words.txt": b"a b", "tok/model.data-00000-of-00001": b"m", "LICENSE": b"l"}
CONVERTED = [f"ds-train.array_record-{index:05}-of-00002" for index in range(2)]


def info_of(directory):
    return json.loads(Path(directory, "dataset_info.json").read_text())


def change_info(change):
    info = info_of(SOURCE)
    change(info)
    (SOURCE / "dataset_info.json").write_text(json.dumps(info, indent=2) + "\n")


@pytest.fixture(autouse=True)
def _source(_work_in_scratch_directory):
    rows = jsonl([{"id": n} for n in range(10)]).encode()
    run("rec-write", "--tfds", "--shards", 2, "-o", SOURCE, stdin=rows)
    for name, content in {**EXTRA, **dict.fromkeys(CONVERTED, b"converted")}.items():
        save(str(SOURCE / name), content)
    change_info(lambda info: info.update(alternativeFileFormats=["array_record"]))
    cover_as_it_is(SOURCE / "dataset_info.json")


def assert_formats(directory, kept):
    files = tree(directory)
    assert EXTRA.items() <= files.items()
    assert ("alternativeFileFormats" in info_of(directory)) == kept
    assert sorted(name for name in files if "array_record" in name) == (CONVERTED if kept else [])


def test_a_reshard_keeps_subfolders_and_lists_only_its_own_format():
    done = run("rec-shard", "--tfds", "--shards", 3, "-o", "out/ds/2.0.0", SOURCE)
    assert 'lacks the format "array_record"' in done.err
    assert_formats("out/ds/2.0.0", kept=False)


@pytest.mark.peer
def test_tfds_loads_such_a_reshard_from_a_store(s3, tfds):
    run("rec-cp", "-r", SOURCE, f"{s3.url}/ds/1.0.0", env=s3.env)
    run("rec-shard", "--tfds", "-o", f"{s3.url}/ds/2.0.0", f"{s3.url}/ds/1.0.0", env=s3.env)
    run("rec-cp", "-r", f"{s3.url}/ds/2.0.0", "out/ds/2.0.0", env=s3.env)
    assert_formats("out/ds/2.0.0", kept=False)
    builder = tfds.builder_from_directory("out/ds/2.0.0")
    assert not builder.info.alternative_file_formats
    assert len(list(builder.as_dataset(split="train"))) == 10


def test_a_copy_keeps_everything():
    run("rec-cp", "-r", SOURCE, "out/ds/1.0.0")
    assert_formats("out/ds/1.0.0", kept=True)


@pytest.mark.parametrize("trouble", [None, "renamed", "loss", "absent"])
def test_a_repair_keeps_other_formats_only_while_they_are_true(trouble):
    destination = "out/new/1.0.0" if trouble == "renamed" else "out/ds/1.0.0"
    if trouble == "loss":
        shard = SOURCE / "ds-train.tfrecord-00001-of-00002"
        shard.write_bytes(shard.read_bytes()[:-5])
    if trouble == "absent":
        (SOURCE / CONVERTED[0]).unlink()
    run("rec-repair", "--tfds", "--max-loss", 1, "-o", destination, SOURCE)
    assert_formats(destination, kept=trouble is None)


@pytest.mark.parametrize(("listed", "has_manifest"), [(6, True), (4, True), (4, False)])
def test_a_repair_reports_each_change_to_shard_lengths(listed, has_manifest):
    change_info(lambda info: info["splits"][0].update(shardLengths=["5", str(listed)]))
    if not has_manifest:
        shutil.rmtree(SOURCE / "_rec")
    arguments = ["--tfds", "-o", "out/ds/1.0.0", SOURCE]
    said = f"shardLengths in dataset_info.json from {listed} to 5"
    assert f"would change {said}" in run("rec-repair", "-q", "--dry-run", *arguments).out
    done = run("rec-repair", "--json", *arguments)
    (line,) = json_lines(done, "shard_length")
    assert (line["file"][-14:], line["old"], line["new"]) == ("00001-of-00002", listed, 5)
    assert json_lines(done, "summary")[0]["changed_lengths"] == 1
    assert info_of("out/ds/1.0.0")["splits"][0]["shardLengths"] == ["5", "5"]


def test_a_repair_names_a_split_that_it_leaves_out():
    save("a.jsonl", jsonl([{"id": 1}]))
    run("rec-write", "--tfds", "-o", "two/ds/1.0.0", "train=a.jsonl", "test=a.jsonl")
    done = run("rec-repair", "--tfds", "-o", "out/ds/1.0.0", "two/ds/1.0.0/ds-train.tfrecord@")
    assert 'the split "test" is not repaired' in done.err
