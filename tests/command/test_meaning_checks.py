"""What rec-verify, rec-stat and rec-cat make of recorded types and class names."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from support.records import frame
from support.tools import json_lines, run, tree
from support.verifying import fields, verify
from support.wire import write_examples
from support.writing import jsonl, save


def write(dest, names, *options, kind="label"):
    rows = jsonl({"id": n, "y": name} for n, name in enumerate(names))
    run("rec-write", "-q", "--type", f"y={kind}", *options, "-o", dest, stdin=rows.encode())
    return dest


def place(dest, names, **options):
    """Written apart and then moved, so that no writer sees the neighbours."""
    write(f"apart/{Path(dest).name}", names, **options)
    shutil.copytree("apart", Path(dest).parent, dirs_exist_ok=True)
    shutil.rmtree("apart")


TFDS = "d/pets/1.0.0"


@pytest.mark.parametrize("name", ["y.labels.txt", "features.json"])
@pytest.mark.parametrize("options", [[], ["--quick"]])
def test_a_changed_or_missing_side_file_is_named_once(name, options):
    write(TFDS, ["cat", "dog"] * 20, "--tfds", "--split", "train=1,test=1")
    path = Path(TFDS, name)
    path.write_text("dog\ncat\n" if "labels" in name else path.read_text() + " ")
    assert fields(verify(*options, "d", status=1).only, "id", "file") == ("changed", str(path))
    path.unlink()
    assert fields(verify(*options, "d", status=1).only, "id", "file") == ("missing-file", str(path))


def test_a_label_file_that_is_checked_is_not_passed_over():
    write("d/a.tfrecord", ["cat"]), save("d/other.labels.txt", "x\n")
    for folder in ("d", "d/", "./d", "."):
        assert fields(verify(folder).summary, "unchecked_files", "unchecked_bytes") == (1, 2)


def test_features_must_be_there_and_fit_the_label_files_without_a_manifest():
    write(TFDS, ["cat", "dog"], "--tfds", "--no-manifest")
    save(f"{TFDS}/y.labels.txt", "cat\n")
    assert fields(verify("d", status=1).only, "id", "key") == ("features-mismatch", "y")
    Path(TFDS, "features.json").unlink()
    assert verify("d", status=1).only["file"] == f"{TFDS}/features.json"
    assert verify("--no-features", "d").findings == []


@pytest.mark.parametrize("dest", [[TFDS, "--tfds"], ["d/a.tfrecord"]], ids=["tfds", "plain"])
def test_a_schema_is_held_against_the_names(dest):
    write(dest[0], ["a", "c"], *dest[1:])
    for names, status in (("abc", 1), ("acd", 0)):
        save("s.json", json.dumps({"features": {"y": {"type": "label", "labels": list(names)}}}))
        findings = verify("--schema", "s.json", "d", status=status).findings
        assert [fields(line, "id", "key") for line in findings] == [
            ("features-mismatch", "y")
        ] * status
        assert all('1="b"' in line["message"] and '1="c"' in line["message"] for line in findings)


@pytest.mark.parametrize("keeps", ["_rec", "y.labels.txt"])
def test_another_manifest_is_held_against_the_names(keeps):
    write("old/a.tfrecord@1", ["cat", "dog"]), write("new/a.tfrecord@1", ["ant", "bee"])
    manifest = json.loads(Path("old/_rec/a.tfrecord.json").read_text())
    del manifest["side_files"]
    save("m.json", json.dumps(manifest))
    verify("--strict", "--against", "m.json", "old")
    if keeps == "_rec":
        Path("new/y.labels.txt").unlink()
    else:
        shutil.rmtree("new/_rec")
    report = verify("--against", "m.json", "new", status=1)
    assert fields(report.only, "id", "key") == ("features-mismatch", "y")


def test_a_saved_manifest_covers_the_side_files():
    write(TFDS, ["cat", "dog"], "--tfds", "--no-manifest")
    verify("--save-manifest", "m.json", "d")
    meaning = json.loads(Path("m.json").read_text())["meaning"]
    assert meaning["features"]["y"]["labels"] == ["cat", "dog"]
    verify("--strict", "--against", "m.json", "d")
    save(f"{TFDS}/y.labels.txt", "dog\ncat\n")
    report = verify("--against", "m.json", "d", status=1)
    assert fields(report.only, "id", "file") == ("changed", f"{TFDS}/y.labels.txt")


@pytest.mark.parametrize(
    ("first", "second", "arguments", "severity"),
    [
        ("d/train", "d/test", ["d"], "error"),
        ("d/x/Split-train", "d/x/Split-eval", ["d"], "error"),
        ("d/x", "d/x/val2017", ["d/"], "error"),
        ("d/cats", "d/birds", ["d/cats", "d/birds"], "error"),
        ("d/cats", "d/birds", ["d/cats/a.tfrecord", "d/birds/a.tfrecord"], "error"),
        ("d/cats", "d/birds", ["--disjoint=id", "d"], "error"),
        ("d/cats", "d/birds", ["d"], "warning"),
    ],
)
def test_datasets_that_belong_together_must_agree(first, second, arguments, severity):
    place(f"{first}/a.tfrecord", ["cat", "dog"]), place(f"{second}/a.tfrecord", ["dog"])
    report = verify(*arguments, status=int(severity == "error"))
    (finding,) = (line for line in report.findings if line["id"] != "leak")
    assert fields(finding, "id", "key", "severity") == ("features-mismatch", "y", severity)
    assert f'"{first}/a.tfrecord"' in finding["message"]
    assert f'"{second}/a.tfrecord"' in finding["message"]


def test_tfds_directories_must_agree_only_if_they_are_named():
    write("d/pets/1.0.0", ["cat", "dog"], "--tfds"), write("d/pets/2.0.0", ["dog"], "--tfds")
    write("d/ids/1.0.0", [1], "--tfds", kind="int64")
    verify("--strict", "d"), verify("--strict", "d/pets", "d/ids")
    for other in ("d/pets/2.0.0", "d/ids/1.0.0/"):
        assert verify("d/pets/1.0.0", other, status=1).ids == ["features-mismatch"]


def test_a_list_that_starts_another_agrees_with_it():
    place("d/dev/a.tfrecord", ["a"]), place("d/test/a.tfrecord", ["a", "b"])
    verify("--strict", "d")
    place("d/train/a.tfrecord", ["a", "c"])
    assert '"d/test/a.tfrecord", but' in verify("d", status=1).only["message"]


def test_label_files_alone_are_compared_too():
    for split, names in (("train", "a\nb\n"), ("test", "b\n")):
        save(f"d/{split}/x-y.labels.txt", names)
        write_examples(f"d/{split}/a.tfrecord", [{"x/y": [0]}])
    assert verify("d", status=1).ids == ["features-mismatch"]


def test_many_folders_on_a_store_are_not_listed_one_by_one(s3, s3_proxy):
    for day in range(20):
        s3.put(f"d/day={day}/a.tfrecord", frame(b""))
    for tool in ("rec-verify", "rec-cat", "rec-stat"):
        run(tool, f"{s3.url}/d", env=s3_proxy.env)
    assert 0 < sum("list-type" in request.target for request in s3_proxy.requests) < 20


def test_a_plan_and_junit_tell_of_a_mismatch():
    place("d/train/a.tfrecord", ["a", "b"]), place("d/test/a.tfrecord@1", [1], kind="int64")
    run("rec-verify", "--plan", "plan", "--tasks", 2, "--junit", "r.xml", "d")
    for task in (0, 1):
        run("rec-job", "run", "plan", "--phase", "verify", "--task", task)
    assert "features-mismatch" in run("rec-job", "commit", "plan", status=1).out
    assert '<failure type="features-mismatch"' in Path("r.xml").read_text()


def test_an_empty_gzip_member_in_the_middle_is_an_error():
    half = gzip.compress(frame(b"x") * 10)
    save("m.tfrecord.gz", half + gzip.compress(b"") + half)
    assert verify("m.tfrecord.gz", status=1).ids == ["tf-unreadable"]


@pytest.mark.parametrize("dest", [[TFDS, "--tfds"], ["d/a.tfrecord"]], ids=["tfds", "plain"])
def test_stat_names_the_classes(dest):
    write(dest[0], ["dog", "cat"], *dest[1:], kind="label:fox,dog,cat")
    assert "label of 3 classes: 0=fox, 1=dog, 2=cat" in run("rec-stat", "d").out
    line = json_lines(run("rec-stat", "--json", "d"), "feature")[1]
    assert fields(line, "recorded_type", "labels") == ("label", ["fox", "dog", "cat"])
    assert [fields(entry, "value", "name") for entry in line["classes"]] == [(1, "dog"), (2, "cat")]


@pytest.mark.parametrize("options", [["--tfds"], []], ids=["tfds", "plain"])
def test_the_emitted_schema_writes_the_same_records(options):
    rows = [
        {"y": y, "n": n, "f": 0.1, "b": True, "grid": [[1, 2], [3, 4]], "t": "7", "l": ["q", y]}
        for y, n in (("dog", 1), ("cat", 2))
    ]
    source = save("r.jsonl", jsonl({**row, "r": [["u"], ["v", "u"]]} for row in rows))
    types = ["r=label:w,v,u", "y=label:fox,dog,cat", "n=uint8", "f=float64", "l=label:q,cat,dog"]
    name = "ds/1.0.0" if options else "a.tfrecord"
    run("rec-write", *(f"--type={kind}" for kind in types), *options, "-o", f"d/{name}", source)
    assert "  type     float64\n" in run("rec-stat", "d").out
    save("s.json", run("rec-stat", "--emit-schema", "d").out)
    verify("--strict", "--schema", "s.json", "d")
    run("rec-write", "--schema", "s.json", *options, "-o", f"e/{name}", source)
    first, again = ({k: v for k, v in tree(top).items() if "_rec" not in k} for top in "de")
    assert first == again


def test_two_numberings_are_not_run_together():
    place("d/train/a.tfrecord", ["cat", "dog"]), place("d/test/a.tfrecord", ["dog"])
    for form in ("jsonl", "csv", "tfrecord"):
        done = run("rec-cat", "--to", form, "d", status=1)
        assert '"y" is label (0="dog")' in done.err and "id" not in done.out
    assert len(run("rec-cat", "--keys", "id", "d").out.splitlines()) == 3
    assert 'label (0="dog")' in run("rec-stat", "--emit-schema", "d", status=1).err
    done = run("rec-stat", "--json", "d")
    assert 'label (0="dog")' in done.err and "dog" not in done.out


def test_numbers_of_no_known_meaning_get_no_names():
    write("a/a.tfrecord", ["cat", "dog"]), write_examples("b.tfrecord", [{"y": [0]}])
    done = run("rec-stat", "a", "b.tfrecord")
    assert "cat" not in done.out and '"b.tfrecord"' in done.err
    assert '"b.tfrecord" does not name the classes' in run("rec-cat", "a", "b.tfrecord").err
