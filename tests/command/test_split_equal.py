"""Equal rows and equal files land in one split, whichever tool splits them."""

import csv
import io
import json
import random
import shutil
from pathlib import Path

import pytest
from support.records import read_records, write_records
from support.splitting import Split
from support.tools import json_lines, run
from support.wire import example
from support.writing import jsonl, save, tar_of

WORDS = ["a", "Zoë", 'say "hi"', "x,y", "a/b", "tab\there", "😀", "007"]


def random_rows(chance):
    def value(kind):
        return {
            "whole": chance.randint(-50, 10**6),
            "real": chance.randint(-400, 400) / 4,
            "text": chance.choice(WORDS) + "!",
            "flag": chance.random() < 0.5,
        }[kind]

    kinds = {f"k{i}": chance.choice(["whole", "real", "text", "flag"]) for i in range(4)}
    return [{"id": i, **{key: value(kind) for key, kind in kinds.items()}} for i in range(300)]


def spell_number(chance, number):
    forms = [repr(float(number)), f"{number:.3f}", f"{number * 100:.0f}e-2"]
    return chance.choice(forms + [str(int(number))] * 3 * (number == int(number)))


def as_json(chance, rows):
    def spell(value):
        if isinstance(value, (bool, str)):
            text = json.dumps(value, ensure_ascii=chance.random() < 0.5)
            return text.replace("/", chance.choice(["/", "\\/"]))
        return spell_number(chance, value)

    def gap():
        return chance.choice(["", " ", "\t "])

    def line(row):
        pairs = chance.sample(list(row.items()), len(row))
        return "{" + ",".join(f'{gap()}"{k}"{gap()}:{gap()}{spell(v)}' for k, v in pairs) + "}\n"

    return "".join(map(line, rows))


def as_table(chance, rows):
    def spell(value):
        if isinstance(value, bool):
            return chance.choice([str.lower, str.upper, str])(str(value))
        return value if isinstance(value, str) else spell_number(chance, value)

    keys, text = chance.sample(list(rows[0]), len(rows[0])), io.StringIO()
    writer = csv.writer(text, lineterminator=chance.choice(["\n", "\r\n"]))
    writer.writerows([keys, *([spell(row[key]) for key in keys] for row in rows)])
    return text.getvalue()


@pytest.mark.parametrize("seed", range(8))
def test_no_spelling_moves_a_row(seed):
    chance = random.Random(seed)
    rows = random_rows(chance)
    expected = Split("rec-write", save("plain.jsonl", jsonl(rows))).by()
    assert 110 < list(expected.values()).count("a") < 190
    twice = chance.sample(rows * 2, 600)
    for name, spell in [("t.jsonl", as_json), ("t.csv", as_table)]:
        assert Split("rec-write", save(name, spell(chance, twice))).by() == expected
        some = spell(chance, chance.sample(rows, 80)).encode()
        # A pipe cannot widen a type, so each is said.
        types = [f"--type={k}=float" for k, v in rows[0].items() if type(v) in (int, float)]
        piped = Split("rec-write", "--from", name[2:], *types, stdin=some).by()
        assert piped.items() <= expected.items()


@pytest.mark.parametrize("kind", ["int64", "float", "float64", "int32", "text", "label", "json"])
def test_no_type_moves_a_row(kind):
    save("t.jsonl", jsonl({"id": i, "x": i * 7 % 50} for i in range(200)))
    typed = Split("rec-write", "--type", f"x={kind}", "t.jsonl")
    assert typed.by() == Split("rec-write", "t.jsonl").by()


def test_rows_keep_their_splits_when_others_widen_types_and_add_classes():
    table = "id,n,x,kind\n" + "".join(f"{i},{i % 9},{i / 4},k{i % 3}\n" for i in range(200))
    options = ["--type", "kind=label"]
    before = Split("rec-write", *options, save("old.csv", table)).by()
    save("new.csv", table + "200,0.5,none,a_first_class\n")
    after = Split("rec-write", *options, "--type", "x=text", "new.csv").by()
    assert before.items() <= after.items()
    # Through a pipe, classes are numbered as they come.
    piped = Split("rec-write", "--from", "csv", *options, stdin=table.encode())
    assert piped.by() == before


def test_unlabelled_rows_keep_their_splits_when_labelled_ones_are_added():
    rows = [{"id": i} for i in range(100)]
    before = Split("rec-write", "--type=kind=label", save("a.jsonl", jsonl(rows))).by()
    save("b.jsonl", jsonl([*rows, {"id": 100, "kind": "cat"}]))
    assert before.items() < Split("rec-write", "--type=kind=label", "b.jsonl").by().items()


def test_the_steps_of_a_sequence_are_made_plain_too():
    def split(name, number, *types):
        lists = ({"v": [[number(i)], [number(2)]], "tag": [["a"], ["b"]]} for i in range(100))
        rows = ({"id": [i], "feature_lists": {"sequence": steps}} for i, steps in enumerate(lists))
        result = Split("rec-write", *types, save(name, jsonl(rows)))
        assert "feature_lists" in result.rows()[0][1]
        return result.by()

    assert split("a.jsonl", int) == split(
        "b.jsonl", float, "--type=v=float", "--type=tag=label:b,a"
    )


def test_empty_values_lists_and_json_values():
    def rows(empty, number, call):
        return jsonl(
            {"id": i, **empty, "v": [number(i), number(2)], "call": call(i)} for i in range(200)
        )

    save("a.jsonl", rows({"note": "", "tags": []}, int, lambda i: {"f": "x", "args": [i, None]}))
    save("b.jsonl", rows({"note": None}, float, lambda i: {"args": [float(i), None], "f": "x"}))
    first, second = (Split("rec-write", "--type", "call=json", f) for f in ["a.jsonl", "b.jsonl"])
    assert first.by() == second.by()


def test_a_large_row_is_hashed_as_a_small_one_is():
    rows = [{"id": i, "text": "x" * (i * 300 + 1), "n": 5} for i in range(60)]
    run("rec-write", "-o", "all", save("t.jsonl", jsonl(rows)))
    widened = Split("rec-write", "--type", "n=float", "t.jsonl")
    assert widened.by() == Split("rec-shard", "all").by()


PINNED = [{"id": i, "user": f"u{i}", "x": i / 2} for i in range(48)]


@pytest.mark.parametrize(
    ("tool", "options", "letters"),
    [
        ("rec-shard", [], "abbcaacabcaacabbaaacbbbbacabbaabaabbbaabaaaccacc"),
        ("rec-shard", ["--split-key=id"], "bcaaacbabccabaabaaaaabbbaacaabcaaccacacacbbbaacc"),
        ("rec-write", ["--split-key=id"], "bcaaacbabccabaabaaaaabbbaacaabcaaccacacacbbbaacc"),
        ("rec-shard", ["--split-key=user"], "bccbbbcacaabaaacbabaccbcacbaabcbabaaaacaababaaab"),
        ("rec-write", ["--split-key=user"], "bccbbbcacaabaaacbabaccbcacbaabcbabaaaacaababaaab"),
    ],
)
def test_the_assignments_of_the_first_release_hold(tool, options, letters):
    run("rec-write", "-o", "all", save("t.jsonl", jsonl(PINNED)))
    source = "all" if tool == "rec-shard" else "t.jsonl"
    assert Split(tool, *options, source, shares="a=5,b=3,c=2").letters() == letters


KEYS = {
    "text": (lambda i: f"user {i}", None),
    "integer": (lambda i: i - 20, None),
    "float": (lambda i: i + 0.1, None),
    "whole float": (float, None),
    "float64": (lambda i: i + 0.1, "float64"),
    "bool": (lambda i: [bool(i >> bit & 1) for bit in range(6)], None),
    "label": (lambda i: f"class{i}", "label"),
    "file": (lambda i: save(f"files/{i}", f"content {i}"), "file"),
    "list": (lambda i: [i, 0.5], None),
    "ragged": (lambda i: [[i], [1, 2]], None),
}


@pytest.mark.parametrize("name", KEYS)
def test_both_tools_agree_on_a_key(name):
    value, kind = KEYS[name]
    options = ["--type", f"k={kind}"] if kind else []
    save("t.jsonl", jsonl({"id": i, "k": value(i % 40)} for i in range(120)))
    run("rec-write", *options, "-o", "all", "t.jsonl")
    written = Split("rec-write", *options, "--split-key=k", "t.jsonl").by()
    assert written == Split("rec-shard", "--split-key=k", "all").by()
    assert all(written[i] == written[i % 40] for i in range(120))


def test_a_key_counts_by_its_value_and_not_its_type():
    save("t.jsonl", jsonl({"id": i, "k": i, "name": f"n{i}"} for i in range(60)))
    for key, kinds in [("k", ["float", "float64", "text", "label"]), ("name", ["label"])]:
        plain = Split("rec-write", "--split-key", key, "t.jsonl").by()
        for kind in kinds:
            typed = Split("rec-write", "--split-key", key, "--type", f"{key}={kind}", "t.jsonl")
            assert typed.by() == plain, kind


@pytest.mark.parametrize("option", ["--split-key", "--stratify"])
def test_a_missing_key_is_refused_by_both_tools(option):
    rows = [{"id": i, "k": i % 7} for i in range(50)] + [{"id": 50}]
    run("rec-write", "-o", "all", save("t.jsonl", jsonl(rows)))
    split = ["--split", "a=1,b=1", option, "k", "-o", "out/{split}"]
    assert f'line 51: key "k": {option} needs' in run("rec-write", *split, "t.jsonl", status=1).err
    assert "record 50" in run("rec-shard", *split, "all", status=1).err
    assert not list(Path().glob("out/[ab]"))
    kept = Split("rec-write", option, "k", "--rejects", "bad", "--max-loss", 1, "t.jsonl")
    assert sorted(kept.by()) == list(range(50))


def test_a_merge_moves_no_row_and_parts_no_equal_ones():
    rows = [{"id": i, "kind": ["dog", "fox"][i % 2]} for i in range(300)]
    for name, part, classes in [("old", rows[:200], "cat,dog,fox"), ("new", rows[100:], "dog,fox")]:
        source = save(f"{name}.jsonl", jsonl(part))
        run("rec-write", "--type", f"kind=label:{classes}", "-o", f"{name}/d@2", source)
    old, new = Split("rec-shard", "old").by(), Split("rec-shard", "new").by()
    assert any(old[i] != new[i] for i in range(100, 200))
    assert Split("rec-shard", "old", "new").by() == new | old
    assert Split("rec-shard", "new", "old").by() == old | new


def test_equal_records_whose_keys_are_in_another_order():
    write_records("x", [example({"id": [i], "n": [1]}) for i in range(200)])
    write_records("y", [example({"n": [1], "id": [i]}) for i in range(200)])
    both, first = Split("rec-shard", "x", "y"), Split("rec-shard", "x")
    run("rec-verify", "--disjoint", *both.files.values())
    assert both.payloads["a"][: first.counts()[0]] == first.payloads["a"]


def test_another_order_of_keys_is_found_after_the_first_records():
    usual = [example({"id": [i], "n": [1]}) for i in range(17000)]
    write_records("x", usual + [example({"n": [1], "id": [i]}) for i in range(200)])
    run("rec-verify", "--disjoint", *Split("rec-shard", "x").files.values())
    line = ["rec-shard", "--split=a=1,b=1", "-o", "out/{split}@2", "x"]
    assert "without --resume" in run(*line, "--resume", status=3).err
    run(*line, "--shuffle")
    run("rec-verify", "--disjoint", "out/a@2", "out/b@2")


COPIES = ["cat/{}.dat", "cat/{} (copy).dat", "dog/{}.dat"]
PHOTOS = [(name.format(i), b"photo %d" % i) for i in range(60) for name in COPIES]


def save_photos():
    for name, content in PHOTOS:
        save(f"photos/{name}", content)


def test_copies_of_a_file_stay_together_however_they_arrive():
    save_photos()
    expected = Split("rec-write", "photos").by("data")
    assert Split("rec-write", save("p.tar", tar_of(PHOTOS))).by("data") == expected

    rows = [{"id": i, "data": f"photos/{name}"} for i, (name, _) in enumerate(PHOTOS)]
    embedded = ["--type", "data=file", save("t.jsonl", jsonl(rows))]
    assert Split("rec-write", *embedded).by("data") == expected

    members = [
        member
        for i, (_, content) in enumerate(PHOTOS)
        for member in [(f"{i}.data", content), (f"{i}.txt", b"caption %d" % i)]
    ]
    samples = ["--from", "webdataset", save("w.tar", tar_of(members))]
    assert Split("rec-write", *samples).by("data") == expected

    for number, source in enumerate([["photos"], embedded, samples]):
        run("rec-write", "-o", f"all{number}/d", *source)
        assert Split("rec-shard", f"all{number}/d").by("data") == expected
    for number in [0, 2]:
        piped = Path(f"all{number}/d").read_bytes()
        assert Split("rec-shard", "-", stdin=piped).by("data") == expected

    raw = Split("rec-write", "--from", "raw", *Path("photos").glob("*/*"))
    assert {(one, name) for name, many in raw.payloads.items() for one in many} == expected.items()


@pytest.mark.peer
def test_a_photo_with_several_masks_stays_in_one_split():
    image = pytest.importorskip("PIL.Image")
    for i in range(43):
        image.new("RGB", (2, 2), (i, 0, 0)).save(f"{i}.png")
    pairs = [(f"{i}.png", f"{mask}.png") for i in range(40) for mask in range(40, 43)]
    rows = jsonl({"image": photo, "mask": mask} for photo, mask in pairs)
    members = [
        (f"{i}.{extension}", Path(name).read_bytes())
        for i, pair in enumerate(pairs)
        for extension, name in zip(["png", "seg.png"], pair, strict=True)
    ]
    table = ["--type=image=image", "--type=mask=image", save("t.jsonl", rows)]
    samples = ["--from=webdataset", save("w.tar", tar_of(members))]
    for key, source in [("image", table), ("png", samples)]:
        run("rec-write", "-o", f"{key}/all", *source)
        assert Split("rec-write", *source).by(key) == Split("rec-shard", f"{key}/all").by(key)


def test_rows_that_all_hold_one_file_are_told_why_a_split_is_empty():
    save("t.jsonl", jsonl({"id": i, "data": str(save("one", "x"))} for i in range(50)))
    line = ["rec-write", "--type=data=file", "--split=a=1,b=1", "-o", "out/{split}", "t.jsonl"]
    said = run(*line, status=1).err
    assert "hold one file" in said and "--split-key" in said
    run(*line, "--split-key=id")


@pytest.mark.parametrize("output", ["{split}", "{split}@2"])
def test_raw_files_that_come_in_fragments(output):
    names = [save(f"{i}.bin", bytes([i % 8]) * 1_100_000) for i in range(16)]
    run("rec-write", "--from", "raw", "-o", "all", *names)
    run("rec-write", "--from", "raw", "--split", "a=1,b=1", "-o", f"out/{output}", *names)
    for name, payloads in Split("rec-shard", "all").payloads.items():
        assert read_records(*sorted(Path("out").glob(f"{name}*")), check=False) == payloads


def repeats(*args):
    done = run("rec-verify", "--json", "--unique", "--disjoint", *args, status=None)
    return sorted(line["id"] for line in json_lines(done, "finding"))


@pytest.mark.parametrize("has_manifests", [True, False])
def test_checks_see_copies_under_other_names_and_classes(has_manifests):
    files = {"train/cat/1": "x", "train/dog/2": "x", "train/dog/3": "y"}
    for name, content in (files | {"test/cat/4": "y", "test/dog/5": "z"}).items():
        save(f"in/{name}.dat", content)
    run("rec-write", "-o", "out/{split}.tfrecord", "train=in/train", "test=in/test")
    if not has_manifests:
        shutil.rmtree("out/_rec")
    assert repeats("out") == ["duplicate", "leak"]
    assert "it holds the same file as" in run("rec-verify", "--disjoint", "out", status=1).out


def test_one_photo_with_two_captions_may_leak_but_is_no_duplicate():
    for name in "xyz":
        save(name, name)
    for split, rows in [("train", ["x1", "x2", "y1", "y1"]), ("test", ["x3", "z1"])]:
        save(f"{split}.jsonl", jsonl({"photo": row[0], "caption": row} for row in rows))
    run("rec-write", "--type=photo=file", "-o", "out/{split}.tfrecord", "train.jsonl", "test.jsonl")
    assert repeats("out/train.tfrecord", "out/test.tfrecord") == ["duplicate", "leak"]


def test_a_table_with_the_keys_of_a_file_is_still_a_table():
    save("t.jsonl", jsonl({"path": f"/page/{i}", "data": "ok"} for i in range(100)))
    run("rec-write", "-o", "all.tfrecord", "t.jsonl")
    run("rec-verify", "--unique", "all.tfrecord")
    assert Split("rec-shard", "all.tfrecord").by("path") == Split("rec-write", "t.jsonl").by("path")
