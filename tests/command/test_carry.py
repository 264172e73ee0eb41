"""Meaning is recorded in manifests, and travels through every tool."""

import json
import shutil
import stat
from pathlib import Path

import pytest
from support.meaning import (
    assert_classes_hold,
    classes_in,
    edit_manifests,
    forget_meaning,
    manifest_of,
    side_entry,
    table,
)
from support.tools import GOLDEN, ROOT, json_lines, run, tree
from support.writing import jsonl, picture, save

LABEL = ["--type", "kind=label"]
TFDS = "data/pets/1.0.0"
FEATURES = {
    "name": {"type": "text", "shape": []},
    "kind": {"type": "label", "shape": [], "labels": ["cat", "dog", "fox"]},
}
FIRST = "a/t.tfrecord-00000-of-00003"


@pytest.fixture(autouse=True)
def _source(_work_in_scratch_directory):
    table("t.csv", "fox cat dog dog cat fox")
    run("rec-write", *LABEL, "-o", "a/t.tfrecord@3", "t.csv")


def test_a_manifest_has_the_meaning_and_covers_the_label_file():
    manifest = manifest_of("a/t.tfrecord")
    assert manifest["version"] == 1
    assert manifest["meaning"] == {"features": FEATURES}
    assert manifest["side_files"] == [side_entry("a/kind.labels.txt")]
    assert "passed over" not in run("rec-verify", "--strict", "a").out


def test_a_tfds_manifest_covers_the_metadata():
    run("rec-write", "--tfds", *LABEL, "-o", TFDS, "t.csv")
    names = ["dataset_info.json", "features.json", "kind.labels.txt"]
    covered = manifest_of(f"{TFDS}/pets-train.tfrecord")["side_files"]
    assert covered == [side_entry(f"{TFDS}/{name}") for name in names]


@pytest.mark.parametrize(
    ("options", "files"),
    [
        (LABEL, {"f", "kind.labels.txt", "_rec/f.json"}),
        (["--type", "name=json"], {"f", "_rec/f.json"}),
        ([*LABEL, "--no-manifest"], {"f", "kind.labels.txt"}),
        ([], {"f"}),
    ],
)
def test_when_a_single_file_gets_a_manifest(options, files):
    save("r.jsonl", jsonl([{"name": "a", "kind": "cat"}]))
    run("rec-write", *options, "-o", "b/f", "r.jsonl")
    assert set(tree("b")) == files


def test_standard_output_shows_the_classes():
    assert "0 cat, 1 dog, 2 fox" in run("rec-shard", "-o", "-", "a").err


CARRIERS = {
    "reshard": ("rec-shard -o b/t.tfrecord@2 a/t.tfrecord@", "t.tfrecord@"),
    "reshard to a file": ("rec-shard --shuffle -o b/u.tfrecord a", "u.tfrecord"),
    "resumable reshard": ("rec-shard --resume -o b/t.tfrecord@2 a", "t.tfrecord@"),
    "reshard of one shard": (f"rec-shard -o b/u.tfrecord {FIRST}", "u.tfrecord"),
    "copy": ("rec-cp a/t.tfrecord@ b/", "t.tfrecord@"),
    "resumable copy": ("rec-cp --resume a/t.tfrecord@ b/", "t.tfrecord@"),
    "unchecked copy": ("rec-cp --no-verify a/t.tfrecord@ b/", "t.tfrecord@"),
    "renamed copy": ("rec-cp a/t.tfrecord@ b/u.tfrecord@", "u.tfrecord@"),
    "renamed shard": (f"rec-cp {FIRST} b/u.tfrecord", "u.tfrecord"),
    "copy with the label file": ("rec-cp a/t.tfrecord@ a/kind.labels.txt b/", "t.tfrecord@"),
    "repair": ("rec-repair -o b/ a/t.tfrecord@", "t.tfrecord@"),
    "renamed repair": (f"rec-repair -o b/u.tfrecord {FIRST}", "u.tfrecord"),
}


@pytest.mark.parametrize("how", CARRIERS)
def test_each_tool_carries_it(how):
    command, result = CARRIERS[how]
    run(*command.split())
    manifest = manifest_of(f"b/{result.rstrip('@')}")
    assert manifest["meaning"] == {"features": FEATURES}
    assert manifest["side_files"] == [side_entry("a/kind.labels.txt")]
    assert_classes_hold(f"b/{result}")
    run("rec-verify", "--strict", "b")


@pytest.mark.parametrize("how", CARRIERS)
def test_each_tool_carries_a_bare_label_file(how):
    forget_meaning("a")
    command, result = CARRIERS[how]
    run(*command.split())
    assert_classes_hold(f"b/{result}")
    assert manifest_of(f"b/{result.rstrip('@')}")["side_files"] == [side_entry("a/kind.labels.txt")]


def test_a_copy_is_exact_and_can_be_repeated():
    run("rec-cp", "a/t.tfrecord@", "b/")
    assert tree("b") == tree("a")
    assert "skipped 3" in run("rec-cp", "a/t.tfrecord@", "b/").err
    assert tree("b") == tree("a")


def test_picked_shards_and_no_manifest_take_the_label_file():
    run("rec-cp", "a/t.tfrecord-0000[01]-of-00003", "b/")
    run("rec-cp", "--no-manifest", "a/t.tfrecord@", "c/")
    for folder, count in (("b", 3), ("c", 4)):
        assert len(tree(folder)) == count
        assert classes_in(folder) == ["cat", "dog", "fox"]


def test_other_files_take_no_label_file():
    run("rec-cp", save("a/weights.bin", "w"), "b/")
    assert set(tree("b")) == {"weights.bin"}


def test_the_label_file_of_private_shards_is_private():
    for shard in Path("a").glob("t.*"):
        shard.chmod(0o600)
    run("rec-cp", "a/t.tfrecord@", "b/")
    assert stat.S_IMODE(Path("b/kind.labels.txt").stat().st_mode) == 0o600


def test_splits_in_folders_have_their_label_files():
    run("rec-write", *LABEL, "-o", "b/{split}/d@1", "train=t.csv", "test=t.csv")
    assert classes_in("b") == ["cat", "dog", "fox"]
    assert_classes_hold("b/train/d@", "b/test/d@")
    run("rec-verify", "--strict", "b")


DAMAGE = {"changed": lambda path: save(path, "dog\ncat\nfox\n"), "missing-file": Path.unlink}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "command",
    ["rec-shard -o b/t@1 a", "rec-cp a/t.tfrecord@ b/", "rec-cp -r a b", f"rec-cp {FIRST} b/"],
)
def test_a_bad_side_file_goes_no_further(command, damage):
    DAMAGE[damage](Path("a/kind.labels.txt"))
    (finding,) = json_lines(run(*command.split(), "--json", status=1), "finding")
    assert (finding["id"], finding["file"]) == (damage, "a/kind.labels.txt")
    assert not Path("b").exists()


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_unchecked_copy_still_shows_the_damage(damage):
    DAMAGE[damage](Path("a/kind.labels.txt"))
    run("rec-cp", "--no-verify", "a/t.tfrecord@", "b/")
    assert tree("b") == tree("a")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["kind.labels.txt", "features.json"])
def test_a_repair_restores_side_files(name, damage):
    run("rec-write", "--tfds", *LABEL, "-o", TFDS, "t.csv")
    good = tree(TFDS)
    DAMAGE[damage](Path(TFDS, name))
    assert name in run("rec-repair", "--tfds", "-o", "new/pets/1.0.0", TFDS).err
    assert tree("new/pets/1.0.0")[name] == good[name]
    run("rec-verify", "--strict", "new")


def test_a_repair_does_not_vouch_for_an_edited_info():
    run("rec-write", "--tfds", *LABEL, "-o", TFDS, "t.csv")
    info = Path(TFDS, "dataset_info.json")
    info.write_text(info.read_text().replace('"kind"', '"name"'))
    done = run("rec-repair", "--tfds", "-o", "new/pets/1.0.0", TFDS, status=1)
    assert "dataset_info.json: changed" in done.err


@pytest.mark.parametrize("command", ["rec-shard -o b/t@1 a", "rec-cp a/t.tfrecord@ b/"])
def test_a_bare_label_file_is_an_input_of_a_job(command):
    forget_meaning("a")
    run(*command.split(), "--plan", "plan", "--tasks", 1)
    save("a/kind.labels.txt", "dog\ncat\nfox\n")
    assert "changed since this job began" in run("rec-job", "commit", "plan", status=3).err


def test_a_job_whose_label_file_is_gone_is_not_finished():
    command = ["rec-shard", "--resume", "--overwrite", "-o", "b/t@1", "a"]
    run(*command)
    Path("b/kind.labels.txt").unlink()
    run(*command)
    assert_classes_hold("b/t@")


def test_plain_shards_become_the_directory_that_rec_write_makes():
    save("p.png", picture(1))
    rows = [{"id": 1.5, "kind": "cat", "photo": "p.png", "tags": [["a"], ["b", "c"]], "ok": True}]
    save("r.jsonl", jsonl(rows))
    arguments = [*LABEL, "--type", "photo=image", "--type", "id=float64", "r.jsonl"]
    run("rec-write", "--tfds", "-o", TFDS, *arguments)
    run("rec-write", "-o", "b/t@1", *arguments)
    run("rec-shard", "--tfds", "-o", "new/pets/1.0.0", "b")
    for name in ("features.json", "kind.labels.txt", "dataset_info.json"):
        assert tree("new/pets/1.0.0")[name] == tree(TFDS)[name]


@pytest.mark.parametrize(
    "source", sorted((GOLDEN / "tfds").glob("*/1.0.0")), ids=lambda p: p.parent.name
)
def test_foreign_features_survive_plain_shards(source):
    shard = min(source.glob("*.tfrecord-*"))
    split = str(shard).rsplit("-", 3)[0] + "@"
    run("rec-shard", "-o", "b/t.tfrecord", split)
    run("rec-cp", "b/t.tfrecord", "c/u.tfrecord")
    run("rec-shard", "--tfds", "-o", TFDS, "c/u.tfrecord")
    for path in [source / "features.json", *source.glob("*.labels.txt")]:
        assert Path(TFDS, path.name).read_bytes().strip() == path.read_bytes().strip()


def test_names_that_json_cannot_spell():
    Path("a/_rec/t.tfrecord.json").unlink()
    save("a/kind.labels.txt", b'caf\xe9\ndog\n"fox"\\\n')
    save(b"a/k\xff.labels.txt".decode(errors="surrogateescape"), "x\n")
    run("rec-shard", "-o", "b/t@1", "a/t.tfrecord@")
    run("rec-shard", "-o", "c/t@1", "b")
    labels = {name: data for name, data in tree("a").items() if name.endswith(".txt")}
    assert labels.items() <= tree("c").items()
    assert manifest_of("c/t")["meaning"]["features"]["kind"]["labels"][0] == {"base64": "Y2Fm6Q=="}


def test_members_of_a_later_release_are_passed_over():
    def change(manifest):
        manifest["meaning"]["units"] = {"features": {"kind": 1}}
        manifest["meaning"]["features"]["kind"]["colours"] = [{"labels": ["red"]}]

    edit_manifests("a", change)
    run("rec-shard", "-o", "b/t@1", "a")
    assert manifest_of("b/t")["meaning"] == {"features": FEATURES}


@pytest.mark.parametrize("labels", [[1], [""], ["a\nb"], "cat"])
def test_malformed_classes_are_refused(labels):
    edit_manifests("a", lambda m: m["meaning"]["features"]["kind"].update(labels=labels))
    assert 'feature "kind"' in run("rec-shard", "-o", "b/t@1", "a", status=1).err


def test_every_field_of_a_feature_survives():
    features = {
        "kind": {**FEATURES["kind"], "allow_unlabeled": True, "optional": True},
        "rows": {"type": "float", "shape": [-1, -1], "finite": True, "min": -0.5, "max": 2},
        "n": {"type": "int64", "allowed": [3, -1], "max_length": 4, "row_lengths_of": "rows"},
        "steps": {"type": "label", "feature_list": True, "min_steps": 1, "classes": 7},
        "photo": {"type": "image", "height": 2, "width": 3, "channels": 1, "no_gif": True},
        "a\\x00b": {"key_base64": "YQBi", "type": "text", "allowed": ["x\n"]},
    }
    meaning = {"features": features, "supervised": ["photo", "kind"]}
    edit_manifests("a", lambda manifest: manifest.update(meaning=meaning))
    run("rec-cp", "a/t.tfrecord@", "b/u.tfrecord@")
    assert manifest_of("b/u.tfrecord")["meaning"] == meaning


def test_a_side_file_cannot_lie_outside():
    edit_manifests("a", lambda manifest: manifest["side_files"][0].update(name="../t.csv"))
    assert "outside the dataset" in run("rec-shard", "-o", "b/t@1", "a", status=1).err


def test_the_sample_of_the_format():
    sample = ROOT / "tests" / "formats" / "manifest-v1-meaning"
    run("rec-verify", "--strict", sample)
    run("rec-cp", sample / "sample.tfrecord@", "b/")
    assert tree("b") == tree(sample)
    shutil.copytree(sample, "c")
    save("c/kind.labels.txt", "dog\ncat\n")
    run("rec-verify", "c", status=1)


def test_a_large_meaning_is_read_from_its_file():
    classes = [f"class {n:05}" for n in range(5000)]
    save("r.jsonl", jsonl({"kind": name} for name in classes))
    run("rec-write", *LABEL, "-o", "b/t@1", "r.jsonl")
    run("rec-shard", "-o", "c/t@2", "b")
    assert manifest_of("c/t")["meaning"]["features"]["kind"]["labels"] == classes
    schema = json.loads(run("rec-stat", "--emit-schema", "c").out)
    assert schema["features"]["kind"]["labels"] == classes


@pytest.mark.peer
def test_through_a_store_into_tfds(s3, tfds):
    run("rec-cp", "a/t.tfrecord@", f"{s3.url}/b/u.tfrecord@", env=s3.env)
    run("rec-shard", "-o", f"{s3.url}/c/v.tfrecord", f"{s3.url}/b/u.tfrecord@", env=s3.env)
    run("rec-repair", "-o", f"{s3.url}/d/", f"{s3.url}/c/v.tfrecord", env=s3.env)
    run("rec-shard", "--tfds", "-o", TFDS, f"{s3.url}/d", env=s3.env)
    builder = tfds.builder_from_directory(TFDS)
    kind = builder.info.features["kind"]
    rows = tfds.as_numpy(builder.as_dataset(split="train"))
    loaded = [(row["name"].decode(), kind.int2str(row["kind"])) for row in rows]
    assert loaded == [(f"a {name}", name) for name in "fox cat dog dog cat fox".split()]
    assert isinstance(builder.info.features["name"], tfds.features.Text)
