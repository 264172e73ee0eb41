"""Links to directories, in the directories that tools search."""

import os
from pathlib import Path

import pytest
from support.tools import json_lines, run, tree
from support.verifying import put, records
from support.work import work_of

CIRCLE = "lead round in a circle"


def link(path, target):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    os.symlink(target, path)


def make_mesh(top, size=10):
    for one in range(size):
        for other in range(size):
            link(f"{top}/{one}/to{other}", f"../{other}")
    put(f"{top}/7/t.tfrecord", records(3))


def copied(source):
    done = run("rec-cp", "-r", source, "copy")
    return [name for name in tree("copy") if "_rec/" not in name], done.err


@pytest.mark.parametrize(
    "words",
    [
        ["rec-verify", "d"],
        ["rec-stat", "d"],
        ["rec-cat", "--to", "tfrecord", "d/**/*.tfrecord"],
        ["rec-shard", "d", "-o", "out/t@1"],
        ["rec-write", "--from", "raw", "d", "-o", "out/t@1"],
        ["rec-cp", "-r", "d", "copy"],
    ],
    ids=lambda words: words[0],
)
def test_a_directory_is_opened_once_however_many_links_lead_to_it(words):
    make_mesh("d", 30)
    assert 30 < work_of(*words).directories < 60


def test_files_in_a_mesh_keep_their_real_names():
    make_mesh("d")
    names, said = copied("d")
    assert names == ["7/t.tfrecord"] and CIRCLE in said


def test_a_mesh_outside_the_directory_loses_no_file():
    make_mesh("elsewhere")
    link("d/in", "../elsewhere/0")
    assert copied("d")[0] == ["in/to7/t.tfrecord"]


def test_every_name_of_a_folder_is_copied():
    for path in ["d/v1/a.tfrecord", "extra/b.tfrecord"]:
        put(path, records(3))
    link("d/latest", "v1")
    link("d/v1/more", "../../extra")
    link("d/v1/up", "..")
    names, said = copied("d")
    assert names == [f"{v}/{f}.tfrecord" for v in ["latest", "v1"] for f in ["a", "more/b"]]
    assert CIRCLE not in said


def test_a_real_folder_in_a_circle_is_never_left_out():
    for path in ["pool/a.tfrecord", "pool/inner/b.tfrecord"]:
        put(path, records(3))
    link("pool/inner/up", "..")
    link("d/one", "../pool/inner")
    link("d/two", "../pool")
    names, said = copied("d")
    assert names == [f"{name}.tfrecord" for name in ["one/b", "two/a", "two/inner/b"]]
    assert '"d/one/up"' in said


@pytest.mark.parametrize(
    ("hidden", "name"), [(".store", "more"), (".store", "_more"), ("_temporary", "more")]
)
def test_a_circle_never_leaves_a_file_with_only_a_hidden_name(hidden, name):
    put("d/v/good.tfrecord", records(3))
    put(f"d/{hidden}/a/cut.tfrecord", records(3)[:-1])
    link(f"d/v/{name}", f"../{hidden}/a")
    link(f"d/{hidden}/a/back", "../../v")
    assert f"d/v/{name}/cut.tfrecord: truncated" in run("rec-verify", "d", status=1).out


def test_a_link_up_is_followed_from_a_name_that_does_not_lie_below_it():
    for path in ["d/a/x.tfrecord", "d/a/b/y.tfrecord"]:
        put(path, records(3))
    link("d/a/b/up", "..")
    link("d/short", "a/b")
    wanted = ["a/b/y", "a/x", "short/up/x", "short/y"]
    assert copied("d")[0] == [f"{name}.tfrecord" for name in wanted]


def test_two_classes_may_share_a_folder():
    for name in "ab":
        put(f"pool/{name}.txt", name.encode())
    link("d/cat", "../pool")
    link("d/kitten", "../pool")
    run("rec-write", "d", "-o", "t.tfrecord")
    rows = json_lines(run("rec-cat", "t.tfrecord"))
    assert sorted(row["label"] for row in rows) == [[0], [0], [1], [1]]


def test_links_that_double_the_names_at_each_level_are_refused():
    for level in range(30):
        for name in "ab":
            link(f"d/{level}/{name}", f"../{level + 1}")
    put("d/30/t.tfrecord", records(3))
    assert "more than 65536 names" in run("rec-verify", "d", status=3).err
