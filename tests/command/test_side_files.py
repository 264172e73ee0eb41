"""Side files that were edited on purpose, are no files, or are named by a stranger's manifest."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from support.meaning import classes_in, edit_manifests, manifest_of, side_entry, table
from support.tools import run, tree
from support.writing import save

LABEL = ["--type", "kind=label"]
TFDS = "my data/pets/1.0.0"


@pytest.fixture(autouse=True)
def _tables(_work_in_scratch_directory):
    table("train.csv", "dog cat dog")
    table("test.csv", "dog ant")


def write_tfds():
    run("rec-write", "--tfds", *LABEL, "-o", TFDS, "train=train.csv", "test=train.csv")


def edit_json(path, change):
    content = json.loads(Path(path).read_text())
    change(content)
    Path(path).write_text(json.dumps(content))


def test_the_advice_accepts_an_edited_info():
    write_tfds()
    before = manifest_of(f"{TFDS}/pets-train.tfrecord")
    edit_json(f"{TFDS}/dataset_info.json", lambda info: info.update(description="Pets."))
    said = run("rec-shard", "--tfds", "-o", "e/pets/1.0.0", TFDS, status=1).err
    assert "dataset_info.json" in run(*shlex.split(said.partition("run: ")[2])).err
    before["side_files"][0] = side_entry(f"{TFDS}/dataset_info.json")
    before["meaning"]["supervised"] = ["name", "kind"]
    assert manifest_of(f"{TFDS}/pets-train.tfrecord") == before
    run("rec-shard", "--tfds", "-o", "e/pets/1.0.0", TFDS)
    assert "Pets." in Path("e/pets/1.0.0/dataset_info.json").read_text()


def test_renamed_classes_are_accepted_and_travel():
    for name in ("a@1", "b"):
        run("rec-write", *LABEL, "-o", f"d/{name}", "train.csv")
    Path("d/_rec/a.json").chmod(0o600)
    save("d/kind.labels.txt", "Katze\nHund\n")
    run("rec-verify", "--strict", "--accept-edits", "d")
    assert Path("d/_rec/a.json").stat().st_mode & 0o777 == 0o600
    run("rec-shard", "-o", "e/t", "d/a@", "d/b")
    assert classes_in("e") == ["Katze", "Hund"]


def test_edited_features_are_accepted_and_travel():
    write_tfds()

    def describe(features):
        features["featuresDict"]["features"]["name"]["description"] = "What it is called."

    edit_json(f"{TFDS}/features.json", describe)
    run("rec-verify", "--strict", "--accept-edits", TFDS)
    run("rec-shard", "-o", "e/t", f"{TFDS}/pets-train.tfrecord@")
    run("rec-shard", "--tfds", "-o", "f/pets/1.0.0", "e/t")
    assert "What it is called." in Path("f/pets/1.0.0/features.json").read_text()
    assert classes_in("f/pets/1.0.0") == ["cat", "dog"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kind.labels.txt", "cat\n"),
        ("kind.labels.txt", "cat\ndog\nfox\n"),
        ("kind.labels.txt", None),
        ("features.json", "{"),
        ("dataset_info.json", "{"),
    ],
)
def test_damage_is_not_accepted(name, content):
    write_tfds()
    Path(TFDS, name).unlink()
    if content:
        save(f"{TFDS}/{name}", content)
    before = tree(TFDS)
    run("rec-verify", "--accept-edits", TFDS, status=1)
    assert tree(TFDS) == before


def test_a_class_that_no_manifest_vouches_for_is_a_change():
    run("rec-write", *LABEL, "-o", "d/t@1", "train.csv")
    save("d/kind.labels.txt", "cat\ndog\nfox\n")
    assert "changed" in run("rec-verify", "d", status=1).out


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: os.symlink("/dev/zero", path)])
def test_a_side_file_without_an_end_is_not_read(make):
    run("rec-write", *LABEL, "-o", "d/t@1", "train.csv")
    Path("d/kind.labels.txt").unlink()
    make("d/kind.labels.txt")
    assert "not a regular file" in run("rec-verify", "d/t@", status=3).out


def test_a_commit_is_blamed_for_the_side_file_that_it_took():
    write_tfds()
    Path(TFDS, "features.json").rename(f"{TFDS}/dataset_info.json--BUSY-of--BUSY")
    done = run("rec-shard", "-o", "e/t", f"{TFDS}/pets-train.tfrecord@", status=1)
    assert "rec-job list" in done.err


def test_a_side_file_is_listed_once():
    run("rec-write", *LABEL, "-o", "d/t@1", "train.csv")
    edit_manifests("d", lambda manifest: manifest["side_files"].append(manifest["side_files"][0]))
    assert "twice" in run("rec-shard", "-o", "e/t", "d/t@", status=1).err


def test_a_manifest_brings_no_other_file_into_a_copy():
    run("rec-write", *LABEL, "-o", "d/t@1", "train.csv")
    entry = side_entry(save("d/.profile", "echo hello\n"))
    edit_manifests("d", lambda manifest: manifest["side_files"].append({**entry, "size": 1}))
    run("rec-cp", "--no-verify", "d/t@", "e/")
    assert sorted(tree("e")) == ["_rec/t.json", "kind.labels.txt", "t-00000-of-00001"]


def test_a_growing_label_file_does_not_open_the_new_shards():
    run("rec-write", *LABEL, "-o", "d/train@1", "train.csv")
    Path("d/kind.labels.txt").chmod(0o644)
    before = os.umask(0o077)
    try:
        run("rec-write", *LABEL, "-o", "d/test@1", "test.csv")
    finally:
        os.umask(before)
    assert Path("d/test-00000-of-00001").stat().st_mode & 0o777 == 0o600
    assert Path("d/kind.labels.txt").stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("stranger", ["plain", "plain without a manifest", "unlisted split"])
def test_a_tfds_write_keeps_the_classes_of_what_its_info_does_not_list(stranger):
    if stranger == "unlisted split":
        write_tfds()
        save(f"{TFDS}/dataset_info.json", "{")
    else:
        run("rec-write", *LABEL, "-o", f"{TFDS}/extra.tfrecord", "train.csv")
    if "without" in stranger:
        shutil.rmtree(f"{TFDS}/_rec")
    before = tree(TFDS)
    done = run("rec-write", "--tfds", "--overwrite", *LABEL, "-o", TFDS, "test.csv", status=3)
    assert "depends on it" in done.err
    assert tree(TFDS) == before


def test_picked_shards_say_when_they_lose_a_type():
    run("rec-write", "--type", "x=float64", "-o", "d/t@2", save("x.csv", "x\n1.5\n2.5\n"))
    assert '"x" reads as plain bytes' in run("rec-cp", "d/t-00000-of-00002", "e/").err
    assert "warning" not in run("rec-cp", "d/t-00000-of-00002", "f/first.tfrecord").err
    assert "1.5" in run("rec-cat", "f/first.tfrecord").out
