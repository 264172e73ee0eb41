"""Inputs and commands that rec-write could misread in silence."""

import zipfile
from pathlib import Path

import pytest
from support.tools import run, tree
from support.writing import examples_in, picture, save, tar_of, write


@pytest.mark.parametrize(
    "table",
    [
        "img1.jpg,0\nimg2.jpg,1\nimg3.jpg,0\n",
        "a.jpg,cat\nb.jpg,dog\nc.jpg,bird\n",
        "a fine film,pos\ndull,neg\nsuperb,pos\n",
        "2026-01-31,rain\n2026-02-01,sun\n",
        "ann,31\nbob,45\n",
        "ann,31,7\nbob,45,9\n",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(table):
    assert "--no-header" in write(save("t.csv", table), status=1).err
    assert len(write("t.csv", "--no-header").examples) == table.count("\n")
    assert len(write("t.csv", "--skip-lines", "0").examples) == table.count("\n") - 1


@pytest.mark.parametrize(
    "table",
    [
        "country,2019,2020\nPeru,1,2\n",
        "country,2020\nPeru,1\n",
        "label,0,1,2\n7,0,0,0\n",
        "x1,x2,user.name\n1,2,ann\n",
    ],
)
def test_headers_with_digits_are_headers(table):
    assert len(write(save("t.csv", table)).examples) == 1


@pytest.mark.parametrize("delimiter", ",;|")
def test_a_tsv_without_tabs_gives_the_same_records(delimiter):
    expected = write(save("tabs.tsv", "id\tname\n1\tann\n")).payloads
    done = write(save("t.tsv", f"id{delimiter}name\n1{delimiter}ann\n"))
    assert done.payloads == expected and "has no tabs" in done.err


def test_a_tsv_of_one_column_keeps_its_commas():
    done = write(save("t.tsv", "text\nwell, yes\nno, never\nso, so\n"))
    assert [row["text"] for row in done.examples] == [[b"well, yes"], [b"no, never"], [b"so, so"]]


def test_a_quote_does_not_swallow_rows_of_a_tsv():
    save("t.tsv", 'id\tt\n1\t"hello\n2\tb\n3\tbye"\n4\td\n')
    assert "line 2: cannot tell whether the quote" in write("t.tsv", status=1).err
    assert len(write("t.tsv", "--no-quotes").examples) == 4
    assert len(write("t.tsv", "--delimiter", "tab").examples) == 2
    assert len(write(save("u.tsv", 'id\tt\n1\t"two\nlines"\n')).examples) == 1


@pytest.mark.parametrize(
    ("table", "options", "status", "words"),
    [
        ("id;p;q\n1;1,234;0.5\n2;12,345;1.25\n", "", 1, "may mark thousands"),
        ("id a b\n1 2 3\n4 5 6\n", "", 0, "if spaces are meant"),
        ("Report,Q1,final\nid,a,b\n1,2,3\n4,5,6\n", "", 1, "--skip-lines 1"),
        ("p\n1,5\n2,25\n", "", 1, "--delimiter ';'"),
        ("id,l\n1,cat\n2,NA\n3,dog\n", "--type l=label", 0, '"NA" becomes a class'),
        ("id,l\n1,cat\n2,Cat\n", "--type l=label", 0, "differ only in case"),
        ("id,p\n1,+1\n2,-1\n3,+1\n", "", 0, "has a plus sign"),
        ("id,p\n1,$12.50\n", "", 0, "has a unit"),
        ("id,p\n1,12%\n", "", 0, "has a unit"),
        ("id,label\n1,cat\n", "--type lable=label", 2, 'did you mean "label"?'),
        ("id,zip\n1,2\n", "--type id=text,zip=text", 2, "repeat the option"),
        ("id,ok\n1,yes\n", "--type ok=bool", 1, "ok=label:no,yes"),
    ],
)
def test_a_doubtful_table_gets_a_message(table, options, status, words):
    assert words in write(save("t.csv", table), *options.split(), status=status).err


def test_one_column_of_decimal_commas():
    assert write(save("t.csv", "p\n1,5\n"), "--delimiter", ";").examples == [{"p": [1.5]}]


def test_headers_that_differ_in_case():
    done = write(save("a.csv", "id\n1\n"), save("b.csv", "ID\n2\n"))
    assert '"id" and "ID" differ only in case' in done.err


def test_labels_that_are_floats_go_by_value():
    done = write(save("t.csv", "id,l\n1,1.0\n2,2.0\n3,10.0\n"), "--type", "l=label")
    assert [row["l"] for row in done.examples] == [[1], [2], [10]]
    Path("l.labels.txt").unlink()
    done = write(save("t.csv", "id,l\n1,10.0\n2,2.5\n3,1.0\n"), "--type", "l=label", "--overwrite")
    assert [row["l"] for row in done.examples] == [[2], [1], [0]]
    assert Path("l.labels.txt").read_text() == "1.0\n2.5\n10.0\n"


def split_of(source, key):
    run("rec-write", "--overwrite", "-o", "s/{split}.tfrecord", "--split", "a=1,b=1", source)
    return sorted(str(row[key][0])[-8:] for row in examples_in("s/a.tfrecord"))


def test_decimal_commas_do_not_change_the_split():
    table = "id,p\n" + "".join(f"{n},0.5\n" for n in range(100))
    expected = split_of(save("a.csv", table), "id")
    assert split_of(save("b.csv", table.replace(",", ";").replace(".", ",")), "id") == expected


def test_zipping_a_folder_does_not_change_the_split():
    with zipfile.ZipFile("notes.zip", "w") as archive:
        for n in range(40):
            archive.write(save(f"notes/kind{n % 2}/{n:03}.txt", f"text {n}"))
    assert split_of("notes.zip", "path") == split_of("notes", "path")


def test_a_misspelt_split_key():
    options = ["-o", "s/{split}.tfrecord", "--split", "a=1,b=1", "--split-key", "usr"]
    write(save("t.csv", "user\nann\n"))
    assert 'did you mean "user"?' in run("rec-write", *options, "t.csv", status=1).err
    assert 'did you mean "user"?' in run("rec-shard", *options, "out.tfrecord", status=1).err


@pytest.mark.parametrize(
    ("destination", "source"),
    [
        ("t", "t"),
        ("./d/../t", "link.csv"),
        ("d/old.tfrecord", "d"),
        ("d/set.tfrecord@2", "d/"),
    ],
)
def test_an_input_is_never_replaced(destination, source):
    save("t", "a\n1\n")
    Path("link.csv").symlink_to("t")
    save("d/old.tfrecord", "")
    save("d/set.tfrecord-00000-of-00001", "")
    before = tree(".")
    options = ["--from=csv"] if source == "t" else []
    done = run("rec-write", "--overwrite", *options, "-o", destination, source, status=2)
    assert "both read and replaced" in done.err and tree(".") == before


def test_folders_whose_labels_are_not_what_they_seem():
    for seed in range(16):
        save(f"p/{['cat', 'dog'][seed % 2]}/images/{seed}.png", picture(seed))
    assert '--label-level 1 for "cat"' in write("p", status=1).err
    assert "the records get no label" in write("p/cat/images", "p/dog/images").err
    split = ["--split", "a=1,b=1", "-o", "s/{split}", "p/cat/images", "p/dog/images"]
    assert "the records get no label" in run("rec-write", *split).err


def test_a_stray_file_among_images_is_named():
    save("p/cat/a.png", picture(1))
    save("p/README.txt", "hello")
    assert '"README.txt" in "p" lies among images' in write("p").err
    done = run("rec-write", "--tfds", "-o", "d/ds/1.0.0", "p", status=1)
    assert '"README.txt"' in done.err and not Path("d/ds/1.0.0").exists()
    assert "a --match of its own" in write("p", "--match", "*.jpg,*.png", status=1).err


def test_a_dangling_link_is_not_left_out():
    save("p/cat/a.png", picture(1))
    Path("p/cat/b.png").symlink_to("gone.png")
    assert "b.png" in write("p", status=3).err


def test_a_folder_of_tables_needs_from():
    save("tables/a.csv", "n\n1\n2\n")
    assert "pass --from csv" in write("tables", status=2).err
    assert len(write("tables", "--from", "csv").examples) == 2
    assert len(write("tables", "--from", "files").examples) == 1
    assert (
        "unpack the archive" in write(save("t.tar", tar_of([("a.csv", b"n\n1\n")])), status=2).err
    )


def test_files_that_are_something_else():
    assert "export it as CSV" in write(save("t.xlsx", "PK"), status=2).err
    assert "name the folder" in write(save("a.png", picture(1)), "--from", "files", status=1).err
    save("s.json", '{"features": {}}'.encode("utf-16"))
    assert "not UTF-8" in write(save("t.csv", "a\n1\n"), "--schema", "s.json", status=2).err


def test_a_split_of_a_tfds_version_is_replaced_only_on_request():
    save("t.csv", "a\n1\n")
    command = ["rec-write", "--tfds", "-o", "d/ds/1.0.0"]
    run(*command, "train=t.csv")
    run(*command, "test=t.csv")
    assert "--overwrite" in run(*command, "test=t.csv", status=3).err
