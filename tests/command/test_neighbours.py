"""No write changes what the numbers of a neighbour, or of another TFDS split, mean."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.commits import faults, published
from support.meaning import assert_classes_hold, classes_in, forget_meaning, manifest_of, table
from support.tools import GOLDEN, command, environment, run, tree
from support.writing import jsonl, save

LABEL = ["--type", "kind=label"]
TFDS = "data/pets/1.0.0"
TRAIN, TEST = f"{TFDS}/pets-train.tfrecord@", f"{TFDS}/pets-test.tfrecord@"


@pytest.fixture(autouse=True)
def _tables(_work_in_scratch_directory):
    table("train.csv", "dog cat dog")
    table("test.csv", "dog ant")


def write(dest, source, *options, **more):
    return run("rec-write", *LABEL, *options, "-o", dest, source, **more)


def run_plan(plan):
    for phase in json.loads(Path(plan).read_text())["phases"]:
        for task in range(2):
            run("rec-job", "run", plan, "--phase", phase, "--task", task)


AGES = {
    "new": lambda: None,
    "old manifest": lambda: forget_meaning("d"),
    "no manifest": lambda: shutil.rmtree("d/_rec"),
}


@pytest.mark.parametrize("age", AGES)
@pytest.mark.parametrize("train", ["d/train.tfrecord@2", "d/train"])
@pytest.mark.parametrize("options", [[], ["--overwrite"], ["--resume"]], ids=str)
def test_a_write_takes_the_numbers_of_its_neighbour(age, train, options):
    write(train, "train.csv")
    AGES[age]()
    write("d/test.tfrecord", "test.csv", *options)
    assert classes_in("d") == ["cat", "dog", "ant"]
    assert_classes_hold(train, "d/test.tfrecord")
    run("rec-verify", "--strict", "d")


def test_a_pipe_takes_them_too():
    write("d/train@1", "train.csv")
    write("d/test@1", "-", "--from", "csv", stdin=Path("test.csv").read_bytes())
    assert_classes_hold("d/train@", "d/test@")


def test_the_manifest_of_the_neighbour_gains_the_class_and_nothing_else():
    write("d/train@1", "train.csv")
    before = manifest_of("d/train")
    write("d/test@1", "test.csv")
    before["meaning"]["features"]["kind"]["labels"].append("ant")
    assert manifest_of("d/train") == {**before, "side_files": manifest_of("d/test")["side_files"]}


def test_finished_jobs_stay_finished():
    for again in (False, True):
        for name in ("train", "test"):
            assert ("finished" in write(f"d/{name}@1", f"{name}.csv", "--resume").err) == again


def test_a_job_keeps_the_numbers_that_it_began_with():
    write("d/train@1", "train.csv")
    write("d/test@2", "test.csv", "--plan", "plan", "--tasks", 2)
    write("d/more@1", table("more.csv", "ant bee"))
    run_plan("plan")
    run("rec-job", "commit", "plan")
    assert classes_in("d") == ["cat", "dog", "ant", "bee"]
    assert_classes_hold("d/train@", "d/test@", "d/more@")
    run("rec-verify", "--strict", "d")


def test_a_job_that_was_overtaken_publishes_nothing():
    write("d/test@2", "test.csv", "--plan", "plan", "--tasks", 2, "--overwrite")
    run_plan("plan")
    write("d/train@1", "train.csv")
    before = published(tree("d"))
    assert "numbers the classes otherwise" in run("rec-job", "commit", "plan", status=3).err
    assert published(tree("d")) == before


INTRUDERS = [
    "rec-write --type kind=label:ant,dog -o d/test@1 test.csv",
    "rec-shard -o d/test@1 e",
    "rec-cp e/test@ d/",
    "rec-cp -r e d",
    "rec-cp e/kind.labels.txt d/",
    "rec-repair -o d/ e/test@",
]


@pytest.mark.parametrize("age", ["new", "no manifest"])
@pytest.mark.parametrize("intruder", INTRUDERS)
def test_other_numbers_are_refused(intruder, age):
    write("d/train@1", "train.csv")
    write("e/test@1", "test.csv")
    AGES[age]()
    before = tree("d")
    done = run(*intruder.split(), "--overwrite", status=3)
    for part in ('"d/train@1"', '"cat"', '"ant"', "--like"):
        assert part in done.err
    assert tree("d") == before


@pytest.mark.parametrize("intruder", INTRUDERS[1:])
@pytest.mark.parametrize("classes", ["cat,dog,ant", "cat,dog"])
def test_a_list_that_agrees_may_come(intruder, classes):
    write("d/train@1", "train.csv")
    run("rec-write", "--type", f"kind=label:{classes}", "-o", "e/test@1", "train.csv")
    run(*intruder.split(), "--overwrite")
    assert classes_in("d") == classes.split(",")
    run("rec-verify", "--strict", "d")


def test_a_shorter_list_leaves_the_file_alone():
    write("d/train@1", "train.csv")
    write("e/test@1", table("cat.csv", "cat"))
    run("rec-cp", "e/test@", "d/")
    assert classes_in("d") == ["cat", "dog"]
    run("rec-verify", "--strict", "d")


def test_alone_in_its_folder_a_dataset_may_change_its_classes():
    write("d/t@2", "train.csv")
    run("rec-write", "-o", "d/unlabelled@1", "train.csv")
    write("d/t@1", "test.csv", "--overwrite")
    assert classes_in("d") == ["ant", "dog"]
    run("rec-verify", "--strict", "d/t@")


def test_a_label_file_that_is_left_does_not_name_plain_numbers():
    write("d/t", "train.csv")
    run("rec-write", "--overwrite", "-o", "d/t", save("n.csv", "kind\n0\n1\n"))
    run("rec-shard", "-o", "e/t", "d/t")
    assert not Path("e/kind.labels.txt").exists()


def test_two_datasets_cannot_be_copied_onto_one_label_file():
    write("d/train@1", "train.csv")
    write("e/test@1", "test.csv")
    assert "two lists" in run("rec-cp", "d/train@", "e/test@", "f/", status=1).err
    assert not Path("f").exists()


@pytest.mark.parametrize("content", ["dog\ncat\n", None])
def test_a_damaged_label_file_is_not_built_on_but_can_be_restored(content):
    write("d/train@1", "train.csv")
    shutil.move("d/kind.labels.txt", "kind.labels.txt")
    if content:
        save("d/kind.labels.txt", content)
    assert "kind.labels.txt" in write("d/test@1", "test.csv", status=1).err
    run("rec-cp", "--overwrite", "kind.labels.txt", "d/")
    run("rec-verify", "--strict", "d")


def test_an_old_split_in_a_subfolder_keeps_its_numbers():
    write("d/{split}/t@1", "train=train.csv")
    shutil.rmtree("d/train/_rec")
    Path("d/train/kind.labels.txt").unlink()
    write("d/{split}/t@1", "test=test.csv", "--overwrite")
    assert classes_in("d") == classes_in("d/test") == ["cat", "dog", "ant"]


NAMES = ["ant", "bee", "cat", "elk"]


def write_at_once(arguments_for, env=None):
    """Those that fail try again, until all are through."""
    write(*arguments_for("train"), env=env)
    for name in NAMES:
        table(f"{name}.csv", f"dog {name}")
    commands = [command("rec-write", "-q", *LABEL, "-o", *arguments_for(name)) for name in NAMES]
    for _ in range(20):
        running = [subprocess.Popen(words, env=environment(env)) for words in commands]
        statuses = [process.wait() for process in running]
        assert set(statuses) <= {0, 3}
        commands = [words for words, status in zip(commands, statuses, strict=True) if status]
    assert not commands


def test_writers_at_once_agree_or_fail():
    write_at_once(lambda name: (f"d/{name}@1", f"{name}.csv"))
    assert_classes_hold("d/train@", *(f"d/{name}@" for name in NAMES))
    run("rec-verify", "--strict", "d")


@pytest.mark.peer
def test_splits_that_are_added_at_once_on_a_store(s3):
    write_at_once(lambda name: (f"{s3.url}/{TFDS}", f"{name}={name}.csv", "--tfds"), s3.env)
    run("rec-cp", "-r", f"{s3.url}/{TFDS}", TFDS, env=s3.env)
    assert splits() == {"train": 3, **dict.fromkeys(NAMES, 2)}
    assert_classes_hold(*(f"{TFDS}/pets-{name}.tfrecord@" for name in splits()))


@pytest.mark.parametrize(
    ("first", "second"),
    [(["d/train@1"], ["d/test"]), (["d/p/1.0.0", "--tfds"], ["d/p/1.0.0", "--tfds"])],
    ids=["plain", "tfds"],
)
def test_a_kill_leaves_the_old_state_or_a_guard(first, second):
    write(first[0], "train.csv", *first[1:])
    shutil.copytree("d", "old")
    old = tree("d")
    write(second[0], "test.csv", *second[1:])
    new = tree("d")
    for step in range(1, 1000, 2):
        shutil.rmtree("d")
        shutil.copytree("old", "d")
        env = faults("kill", step)
        if write(second[0], "test.csv", *second[1:], env=env, status=None).returncode == 0:
            break
        state = published(tree("d"))
        assert state in (old, new) or any("--BUSY" in name for name in state)
        if state != new:
            write(second[0], "test.csv", *second[1:], "--overwrite")
            assert tree("d") == new
    assert step > 10


def test_nobody_reads_or_writes_classes_under_a_guard():
    write("d/train.tfrecord", "train.csv", "--no-manifest")
    Path("d/kind.labels.txt").rename("d/kind.labels.txt--BUSY-of--BUSY")
    assert "uncommitted" in run("rec-shard", "-o", "e/t@1", "d/train.tfrecord", status=1).err
    assert "uncommitted" in write("d/test@1", "test.csv", status=3).err


def splits():
    info = json.loads(Path(TFDS, "dataset_info.json").read_text())
    return {split["name"]: sum(map(int, split["shardLengths"])) for split in info["splits"]}


@pytest.mark.parametrize("age", ["new", "old"])
@pytest.mark.parametrize("options", [[], ["--resume"], LABEL], ids=str)
def test_a_split_is_added_and_replaced(age, options):
    write(TFDS, "train.csv", "--tfds")
    if age == "old":
        forget_meaning(TFDS)
    run("rec-write", "--tfds", *options, "-o", TFDS, "test=test.csv")
    assert splits() == {"train": 3, "test": 2}
    run("rec-write", "--tfds", *options, "-o", TFDS, "test=train.csv", status=3)
    table("more.csv", "bee cat bee dog")
    run("rec-write", "--tfds", *options, "--overwrite", "--shards", 2, "-o", TFDS, "test=more.csv")
    assert splits() == {"train": 3, "test": 4}
    assert classes_in(TFDS) == ["cat", "dog", "ant", "bee"]
    assert_classes_hold(TRAIN, TEST)
    assert manifest_of(TRAIN[:-1])["side_files"] == manifest_of(TEST[:-1])["side_files"]
    run("rec-verify", "--strict", TFDS)


def test_all_splits_together_may_change_the_meaning():
    run("rec-write", "--tfds", *LABEL, "-o", TFDS, "train=train.csv", "test=test.csv")
    save("n.csv", "n\n1\n")
    run("rec-write", "--tfds", "--overwrite", "-o", TFDS, "train=n.csv", "test=n.csv")
    assert not Path(TFDS, "kind.labels.txt").exists()
    run("rec-verify", "--strict", TFDS)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"name": "a dog", "kind": "dog"}, ['"kind"', '"cat"', '"dog"']),
        ({"name": 1, "kind": "cat"}, ['"name"', "text", "int64"]),
        ({"kind": "cat"}, ['"name"', "absent"]),
        ({"name": "a", "kind": "cat", "age": 1}, ['"age"', "absent"]),
        ({"name": ["a", "b"], "kind": "cat"}, ['"name"']),
    ],
)
def test_a_split_with_other_features_is_refused(row, said):
    write(TFDS, "train.csv", "--tfds")
    write("e/t@1", save("r.jsonl", jsonl([row])))
    before = tree(TFDS)
    done = run("rec-shard", "--tfds", "--overwrite", "-o", TFDS, "test=e/t@", status=1)
    for part in (*said, "--like"):
        assert part in done.err
    assert tree(TFDS) == before


def test_rec_shard_adds_a_split_like_the_others():
    write(TFDS, "train.csv", "--tfds")
    write("e/t@1", "test.csv")
    run("rec-shard", "--tfds", "--like", TFDS, "-o", TFDS, "test=e/t@")
    run("rec-shard", "--tfds", "--overwrite", "--shards", 3, "-o", TFDS, TRAIN)
    assert splits() == {"train": 3, "test": 2}
    assert_classes_hold(f"{TRAIN}3", TEST)
    run("rec-verify", "--strict", TFDS)


def test_a_repaired_split_returns_beside_the_others():
    run("rec-write", "--tfds", *LABEL, "-o", TFDS, "train=train.csv", "test=test.csv")
    shutil.copytree(TFDS, "copy/pets/1.0.0")
    run("rec-repair", "--tfds", "--overwrite", "-o", TFDS, "copy/pets/1.0.0/pets-test.tfrecord@")
    assert splits() == {"train": 3, "test": 2}
    run("rec-verify", "--strict", TFDS)


def test_a_plain_write_cannot_grow_the_classes_of_a_tfds_directory():
    write(TFDS, "train.csv", "--tfds")
    assert "--tfds" in write(f"{TFDS}/extra.tfrecord", "test.csv", status=3).err
    run("rec-verify", "--strict", TFDS)


@pytest.mark.peer
def test_a_split_joins_a_moved_directory_that_tfds_wrote(tfds):
    source = GOLDEN / "tfds" / "golden_minimal" / "1.0.0"
    shutil.copytree(source, TFDS)
    run("rec-shard", "--tfds", "-o", TFDS, f"extra={source}/golden_minimal-train.tfrecord@")
    assert Path(TFDS, "features.json").read_bytes() == (source / "features.json").read_bytes()
    builder = tfds.builder_from_directory(TFDS)
    train, extra = (list(tfds.as_numpy(builder.as_dataset(split=s))) for s in ("train", "extra"))
    assert sorted(map(repr, extra)) == sorted(map(repr, train))


@pytest.mark.peer
def test_on_a_store(s3, tfds):
    for name in ("train", "test"):
        write(f"{s3.url}/d/{name}.tfrecord", f"{name}.csv", env=s3.env)
        write(f"{s3.url}/{TFDS}", f"{name}={name}.csv", "--tfds", "--resume", env=s3.env)
    run("rec-cp", "-r", f"{s3.url}/d", f"{s3.url}/data", ".", env=s3.env)
    assert_classes_hold("d/train.tfrecord", "d/test.tfrecord")
    run("rec-verify", "--strict", "d", TFDS)
    builder = tfds.builder_from_directory(TFDS)
    kind = builder.info.features["kind"]
    assert kind.names == ["cat", "dog", "ant"]
    for split, wanted in (("train", ["dog", "cat", "dog"]), ("test", ["dog", "ant"])):
        rows = tfds.as_numpy(builder.as_dataset(split=split))
        assert [kind.int2str(row["kind"]) for row in rows] == wanted
