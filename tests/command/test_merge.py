"""rec-shard with several inputs: classes are joined by name, features and metadata are kept."""

import json
import shutil
from pathlib import Path

import pytest
from support.records import read_records
from support.tools import GOLDEN, json_lines, run, tree
from support.wire import example, write_examples
from support.writing import examples_in, jsonl, save


def write(dest, rows, *options):
    run("rec-write", "-q", *options, "-o", dest, stdin=jsonl(rows).encode())
    return dest


def pets(dest, names, *options):
    """Each record also has its class as text, under "truth"."""
    return write(dest, [{"truth": n, "y": n} for n in names], "--type", "y=label", *options)


def classes(path):
    return Path(path).read_text().splitlines()


def assert_named_right(pattern, names, count):
    rows = examples_in(pattern)
    assert len(rows) == count
    assert [names[row["y"][0]] for row in rows] == [row["truth"][0].decode() for row in rows]


def bare(path, rows, **label_files):
    """As 1.0.0 left a single file: with label files, and no manifest."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_examples(path, rows)
    for key, names in label_files.items():
        save(Path(path).parent / f"{key}.labels.txt", "".join(f"{name}\n" for name in names))
    return path


def run_plan(*args):
    run("rec-shard", "--plan", "plan", "--tasks", 2, *args)
    for line in run("rec-job", "list", "--brief", "plan").out.splitlines():
        for task in (1, 0):
            run("rec-job", "run", "plan", "--phase", line.split()[0], "--task", task)
    run("rec-job", "commit", "plan")


@pytest.mark.parametrize(
    "options", [[], ["--shuffle"], ["--balance", "bytes"], ["--split", "a=1,b=1"]], ids=str
)
def test_classes_are_joined_by_name_in_every_mode(options):
    """Past 127 a number takes another byte, so records change their size."""
    first = [f"b{n:03}" for n in range(200)]
    second = [f"{'abc'[n % 3]}{n % 150:03}" for n in range(9000)]
    inputs = pets("w1/d.tfrecord@3", first), pets("w2/d.tfrecord@4", second)
    name = "{split}.tfrecord@5" if "--split" in options else "d.tfrecord@5"
    run("rec-shard", *options, "-o", f"plain/{name}", *inputs)
    joined = classes("plain/y.labels.txt")
    assert joined == first + sorted(set(second) - set(first))
    assert_named_right("plain/*.tfrecord-*", joined, 9200)
    run("rec-verify", "--strict", "plain")
    run("rec-shard", "--resume", "-j", 1, *options, "-o", f"resumed/{name}", *inputs)
    run_plan(*options, "-o", f"planned/{name}", *inputs)
    shards = [
        {file: data for file, data in tree(top).items() if "_rec" not in file}
        for top in ("plain", "resumed", "planned")
    ]
    assert shards[0] == shards[1] == shards[2]


def test_a_pipe_is_merged_in_one_pass():
    pets("a/d.tfrecord", ["cat", "dog"]), pets("b/d.tfrecord", ["dog", "fox"])
    piped = Path("a/d.tfrecord").read_bytes()
    run("rec-shard", "--like", "a", "-o", "o/d.tfrecord@2", "b", "-", stdin=piped)
    assert_named_right("o/d.*", ["cat", "dog", "fox"], 4)
    save("out.tfrecord", run("rec-shard", "-o", "-", "a", "b").stdout)
    assert_named_right("out.tfrecord", ["cat", "dog", "fox"], 4)


def test_equal_rows_of_two_numberings_land_in_one_split():
    rows = [{"id": n, "y": "bc"[n % 2]} for n in range(200)]
    write("w1/d.tfrecord", rows, "--type", "y=label:a,b,c")
    write("w2/d.tfrecord", rows, "--type", "y=label:c,b")
    run("rec-shard", "--split", "train=1,test=1", "-o", "o/{split}.tfrecord", "w1", "w2")
    train, test = ({row["id"][0] for row in examples_in(f"o/{s}.*")} for s in ("train", "test"))
    assert train and test and not train & test
    run("rec-shard", "--split", "train=1,test=1", "-o", "p/{split}.tfrecord", "w1")
    assert {row["id"][0] for row in examples_in("p/test.*")} == test


def test_a_row_keeps_its_split_when_its_class_gets_another_number():
    pets("w1/d.tfrecord", ["a"])
    write("w2/d.tfrecord", [{"id": n, "y": "bc"[n % 2]} for n in range(200)], "--type", "y=label")
    tests = []
    for top, inputs in (("alone", ["w2"]), ("merged", ["w1", "w2"])):
        run("rec-shard", "--split", "train=1,test=1", "-o", f"{top}/{{split}}.tfrecord", *inputs)
        tests.append([row["id"] for row in examples_in(f"{top}/test.*") if "id" in row])
    assert tests[0] == tests[1]


def test_inputs_that_go_to_different_splits_get_one_numbering():
    pets("a/d.tfrecord", ["cat", "dog"]), pets("b/d.tfrecord", ["dog", "fox"])
    run("rec-shard", "-o", "o/{split}.tfrecord", "train=a", "test=b")
    assert classes("o/y.labels.txt") == ["cat", "dog", "fox"]
    assert [row["y"] for row in examples_in("o/test.tfrecord")] == [[1], [2]]


def test_all_else_in_a_record_stays():
    def record(label, steps):
        features = {"z": [1], "a/y": label, "b": [b"\1"]}
        return example(features, {"s": steps}) + b"\x18\x07"

    same = record([-1], [[0]])
    bare("a/d.tfrecord", [record([0], [])], **{"a-y": "pq"}, s="uv")
    bare("b/d.tfrecord", [record([0, -1, 1], [[1], [0, 1]]), same], **{"a-y": "qp"}, s="uw")
    run("rec-shard", "-o", "o/d.tfrecord", "a", "b")
    assert read_records("o/d.tfrecord")[1:] == [record([1, -1, 0], [[2], [0, 2]]), same]
    assert (classes("o/a-y.labels.txt"), classes("o/s.labels.txt")) == (list("pq"), list("uvw"))


def test_numbered_parts_keep_the_meaning_of_their_own_manifests():
    for number, names in enumerate((["cat", "dog"], ["dog", "fox"])):
        pets(f"run{number}/part-0000{number}.tfrecord", names)
        shutil.copytree(f"run{number}", "parts", dirs_exist_ok=True)
    assert "features-mismatch" in run("rec-verify", "parts", status=1).out
    assert '"y" is label' in run("rec-cat", "parts", status=1).err
    save("parts/y.labels.txt", "cat\ndog\n")
    run("rec-shard", "-o", "o/d.tfrecord", "parts")
    assert_named_right("o/d.tfrecord", ["cat", "dog", "fox"], 4)


def test_a_large_record_is_renumbered_and_shuffled():
    rows = [{"y": [n % 2], "x": [bytes([n]) * 700_000]} for n in range(6)]
    bare("a/d.tfrecord", rows, y="pq"), bare("b/d.tfrecord", rows, y="qp")
    run("rec-shard", "--shuffle", "-o", "o/d.tfrecord@2", "a", "b")
    flipped = [{**row, "y": [1 - row["y"][0]]} for row in rows]
    written = read_records(*Path("o").glob("d.*"), check=False)
    assert sorted(written) == sorted(map(example, rows + flipped))
    run("rec-verify", "o")


def test_a_ragged_list_of_labels_is_renumbered():
    write("a/d.tfrecord", [{"y": [["p"], ["q", "p"]]}], "--type", "y=label")
    write("b/d.tfrecord", [{"y": [["q", "r"], ["r"]]}], "--type", "y=label")
    run("rec-shard", "-o", "o/d.tfrecord", "a", "b")
    values = [row["y/ragged_flat_values"] for row in examples_in("o/d.tfrecord")]
    assert (values, classes("o/y.labels.txt")) == ([[0, 1, 0], [1, 2, 2]], list("pqr"))


def test_whole_numbers_keep_their_values():
    write("a/d.tfrecord", [{"y": 1}, {"y": 0}], "--type", "y=label")
    write("b/d.tfrecord", [{"y": 10}, {"y": -1}, {"y": 2}], "--type", "y=label")
    run("rec-shard", "-o", "o/d.tfrecord", "a", "b")
    assert [row["y"][0] for row in examples_in("o/d.tfrecord")] == [1, 0, 10, -1, 2]
    assert classes("o/y.labels.txt") == [str(n) for n in range(11)]


@pytest.mark.parametrize(
    ("first", "second", "options", "versions"),
    [
        (("int64", 1), ("text", "a"), [], ("int64", "text")),
        (("label", "a"), ("int64", 1), [], ('label (0="a")', "int64")),
        (("label", "a"), ("label", 0), [], ('label (0="a")', 'label (0="0")')),
        (("int32", 1), ("int64", 1), [], ("int32", "int64")),
        (("float", 1), ("float64", 1), ["--tfds"], ("float", "float64")),
        (("int64[2]", [1, 2]), ("int64[3]", [1, 2, 3]), ["--tfds"], ("Tensor[2]", "Tensor[3]")),
    ],
)
def test_what_cannot_be_reconciled_is_refused(first, second, options, versions):
    name = "1.0.0" if options else "d.tfrecord@1"
    for top, (kind, value) in (("a", first), ("b", second)):
        write(f"{top}/{name}", [{"k": value}], "--type", f"k={kind}", *options)
    done = run("rec-shard", *options, "-o", f"o/{name}", "a", "b", status=1)
    ours, theirs = done.err.split(", but ")
    assert f'"k" is {versions[0]}' in ours and versions[1] in theirs
    assert not tree("o")


def test_a_refusal_names_the_two_inputs_that_clash():
    for top, row in (("a", {"x": 1}), ("b", {"k": 1}), ("c", {"k": "t"})):
        write(f"{top}/d.tfrecord@1", [row])
    done = run("rec-shard", "-o", "o/d.tfrecord", "a", "b", "c", status=1)
    assert '"k" is int64 in "b/d.tfrecord@1", but text in "c/d.tfrecord@1"' in done.err


def test_lengths_and_missing_keys_are_widened_in_plain_sets():
    write("a/d.tfrecord@1", [{"v": [1, 2], "only": "x"}]), write("b/d.tfrecord@1", [{"v": [1]}])
    run("rec-shard", "-o", "o/d.tfrecord@1", "a", "b")
    features = json.loads(Path("o/_rec/d.tfrecord.json").read_text())["meaning"]["features"]
    assert (features["v"]["shape"], features["only"]["optional"]) == ([-1], True)


def test_a_label_is_refused_beside_numbers_of_no_known_meaning():
    pets("a/d.tfrecord", ["cat"]), bare("b/d.tfrecord", [{"y": [0]}])
    for inputs in (["a", "b"], ["b", "a"], ["a", "-"]):
        stdin = Path("b/d.tfrecord").read_bytes()
        done = run("rec-shard", "-o", "o/d.tfrecord", *inputs, stdin=stdin, status=1)
        assert '"y" is' in done.err and "no known meaning" in done.err


def test_a_label_file_matters_only_if_the_records_have_its_key():
    bare("a/d.tfrecord", [{"x": [0]}], y="pq"), bare("b/d.tfrecord", [{"x": [1]}])
    run("rec-shard", "-o", "o/d.tfrecord", "a", "b")
    bare("c/d.tfrecord", [{"x": [1]}, {"y": [1]}])
    done = run("rec-shard", "-o", "p/d.tfrecord", "a", "c", status=1)
    assert "c/d.tfrecord: record 1 at byte 30" in done.err and "no known meaning" in done.err


def test_a_number_that_is_no_class_is_refused():
    bare("a/d.tfrecord", [{"y": [0]}], y="pqr"), bare("b/d.tfrecord", [{"y": [2]}], y="qp")
    done = run("rec-shard", "-o", "o/d.tfrecord", "a", "b", status=1)
    assert 'b/d.tfrecord: record 0 at byte 0: "y" holds 2' in done.err


def test_a_renumbered_input_is_still_held_to_its_manifest():
    pets("a/d.tfrecord@1", ["cat", "dog"]), pets("b/d.tfrecord@2", ["dog", "fox"])
    shutil.copy("b/d.tfrecord-00000-of-00002", "b/d.tfrecord-00001-of-00002")
    done = run("rec-shard", "-o", "o/d.tfrecord@2", "a", "b", status=1)
    assert "manifest-mismatch" in done.err and not tree("o")


def test_a_plan_is_held_to_the_class_names():
    bare("a/d.tfrecord", [{"y": [0]}], y="pqr"), bare("b/d.tfrecord", [{"y": [0]}], y="qp")
    run("rec-shard", "--plan", "plan", "--tasks", 1, "-o", "o/d.tfrecord@2", "a", "b")
    save("b/y.labels.txt", "r\np\n")
    done = run("rec-job", "run", "plan", "--phase", "count", "--task", 0, status=3)
    assert "changed since this job began" in done.err


def golden_copy(top):
    (source,) = (GOLDEN / "tfds").glob("*full*/**/features.json")
    return Path(shutil.copytree(source.parent, f"{top}/golden/1.0.0"))


def change_info(directory, **members):
    path = directory / "dataset_info.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **members}))


def test_equal_features_and_all_metadata_are_kept():
    a, b = golden_copy("a"), golden_copy("b")
    change_info(a, citation="@a{}", redistributionInfo={"license": "CC BY-NC"})
    change_info(
        b, citation="@b{}", redistribution_info={"license": "CC BY"}, releaseNotes={"1": ""}
    )
    save(a / "LICENSE", "first"), save(b / "LICENSE", "second")
    save(a / "same.txt", "x"), save(b / "same.txt", "x"), save(b / "notes/only.txt", "y")
    done = run("rec-shard", "--tfds", "-o", "o/all/1.0.0", a, b)
    assert 'kept as "LICENSE.2"' in done.err
    files = tree("o/all/1.0.0")
    assert files["features.json"] == (a / "features.json").read_bytes()
    kept = [files[name] for name in ("LICENSE", "LICENSE.2", "same.txt", "notes/only.txt")]
    assert kept == [b"first", b"second", b"x", b"y"] and "same.txt.2" not in files
    info = json.loads(files["dataset_info.json"])
    assert (info["citation"], info["releaseNotes"]) == ("@a{}\n\n@b{}", {"1": ""})
    assert info["redistributionInfo"] == {"license": "CC BY-NC\n\nCC BY"}
    run("rec-verify", "--strict", "o")


def test_directories_on_a_store_are_merged(s3):
    for top, names in (("a", ["cat", "dog"]), ("b", ["dog", "fox"])):
        save(Path(pets(f"{top}/d/1.0.0", names, "--tfds"), "LICENSE"), top)
        run("rec-cp", "-r", f"{top}/d/1.0.0", f"{s3.url}/{top}/d/1.0.0", env=s3.env)
    inputs = [f"{s3.url}/{top}/d/1.0.0" for top in "ab"]
    assert "features-mismatch" in run("rec-verify", *inputs, env=s3.env, status=1).out
    run("rec-shard", "--tfds", "-o", "o/d/1.0.0", *inputs, env=s3.env)
    assert_named_right("o/d/1.0.0/*.tfrecord-*", classes("o/d/1.0.0/y.labels.txt"), 4)
    assert Path("o/d/1.0.0/LICENSE.2").read_text() == "b"


def test_two_vocabularies_are_refused():
    for top in "ab":
        save(Path(write(f"{top}/d/1.0.0", [{"t": "x"}], "--tfds"), "t.text.subwords"), top)
    done = run("rec-shard", "--tfds", "-o", "o/d/1.0.0", "a", "b", status=1)
    assert "a/d/1.0.0/t.text.subwords" in done.err and "b/d/1.0.0/t.text.subwords" in done.err


def test_records_of_no_known_meaning_must_fit_the_features_that_are_kept():
    write("a/d/1.0.0", [{"v": [[1, 2], [3, 4]]}], "--tfds")
    bare("good/d.tfrecord", [{"v": [5, 6, 7, 8]}]), bare("bad/d.tfrecord", [{"v": [5]}])
    run("rec-shard", "--tfds", "-o", "o/d/1.0.0", "train=good", "train=a")
    assert tree("o/d/1.0.0")["features.json"] == tree("a/d/1.0.0")["features.json"]
    done = run("rec-shard", "--tfds", "-o", "p/d/1.0.0", "train=a", "train=bad", status=1)
    assert 'bad/d.tfrecord: record 0 at byte 0: it does not fit the features of "a/d' in done.err


def test_the_digest_is_that_of_the_new_records():
    pets("a/d.tfrecord", ["cat", "dog"]), pets("b/d.tfrecord", ["dog", "fox"])
    pets("both/d.tfrecord", ["cat", "dog", "dog", "fox"])
    merged = json_lines(run("rec-shard", "--json", "-o", "o/d.tfrecord@2", "a", "b"))[-1]
    assert merged["digest"] == json_lines(run("rec-verify", "--json", "both"))[-1]["digest"]


@pytest.mark.peer
def test_tfds_loads_nested_labels_under_their_names(tf, tfds):
    kinds = tfds.features

    def build(top, names):
        def label():
            return kinds.ClassLabel(names=names)

        features = kinds.FeaturesDict(
            {
                "one": label(),
                "steps": kinds.Dataset({"act": label(), "n": kinds.Scalar(tf.int32)}),
                "deep": {"grid": kinds.Sequence(kinds.Sequence(label()))},
            }
        )
        rows = [
            {
                "one": name,
                "steps": [{"act": act, "n": n} for n, act in enumerate([name, *names])],
                "deep": {"grid": [[name], names]},
            }
            for name in names
        ]
        directory = Path(top, "ds/1.0.0")
        directory.mkdir(parents=True)
        shard = directory / "ds-train.tfrecord-00000-of-00001"
        write_examples(shard, [features.serialize_example(row) for row in rows])
        features.save_config(str(directory))
        split = {"name": "train", "shardLengths": [len(rows)]}
        info = {"name": "ds", "version": "1.0.0", "splits": [split]}
        save(directory / "dataset_info.json", json.dumps(info))
        return rows

    rows = build("a", ["dog", "cat"]) + build("b", ["fox", "cat", "ant"])
    run("rec-shard", "--tfds", "-o", "o/ds/1.0.0", "a", "b")
    run("rec-verify", "--strict", "o")
    builder = tfds.builder_from_directory("o/ds/1.0.0")
    features = builder.info.features
    assert isinstance(features["steps"], kinds.Dataset)
    assert features["one"].names == ["dog", "cat", "fox", "ant"]
    act, cell = features["steps"]["act"], features["deep"]["grid"].feature.feature
    loaded = [
        {
            "one": features["one"].int2str(int(row["one"])),
            "steps": [{"act": act.int2str(int(s["act"])), "n": int(s["n"])} for s in row["steps"]],
            "deep": {"grid": [[cell.int2str(n) for n in r] for r in row["deep"]["grid"].to_list()]},
        }
        for row in builder.as_dataset(split="train")
    ]
    assert loaded == rows


@pytest.mark.parametrize("second", ["b", "b@1"])
@pytest.mark.parametrize(("cell", "kind"), [("high", "bytes"), ("1.5", "float")])
def test_files_that_record_no_types_are_compared_by_their_first_records(second, cell, kind):
    run("rec-write", "-o", "a", save("a.csv", "x,y\n1,2\n"))
    run("rec-write", "-o", second, save("b.csv", f"x,y\n1,{cell}\n"))
    said = run("rec-shard", "-o", "m/t@1", "a", second, status=1).err
    assert '"y" is int64' in said and f"but {kind}" in said
    assert not Path("m").exists()
