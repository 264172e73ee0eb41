import gzip
import io
import json
import random
import zipfile
from pathlib import Path

import pytest
from support.tools import run, tree
from support.writing import examples_in, picture, save, tar_of, write

LITTER = [".DS_Store", "cat/._a.png", "__MACOSX/cat/a.png", "dog/Thumbs.db", ".git/x/y.png"]


@pytest.fixture
def pets():
    return {"cat/a.png": picture(1), "cat/é.JPG": picture(2, "JPEG"), "dog/c.png": picture(3)}


def zip_of(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members:
            archive.writestr(name, content)
    return buffer.getvalue()


def folder_of(members):
    for name, content in members:
        save(f"pets/{name}", content)
    return "pets"


PACKERS = {
    "folder": folder_of,
    "tar": lambda members: save("pets.tar", tar_of((f"./{n}", c) for n, c in members)),
    "tgz": lambda members: save("pets.tar.gz", gzip.compress(tar_of(members))),
    "zip": lambda members: save("pets.zip", zip_of(members)),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_each_file_is_an_example(pets, packer):
    source = PACKERS[packer]([*pets.items(), *((name, b"x") for name in LITTER)])
    expected = [
        {"image": [content], "path": [name.encode()], "label": [int(name.startswith("dog"))]}
        for name, content in pets.items()
    ]
    assert write(source).examples == expected
    assert Path("label.labels.txt").read_text() == "cat\ndog\n"
    if packer != "folder":
        assert write("--from", "files", stdin=Path(source).read_bytes()).examples == expected
    run("rec-write", "-o", "d/t@3", source)
    assert examples_in("d/t-*") == expected


@pytest.mark.parametrize("packer", ["folder", "zip"])
@pytest.mark.parametrize("destination", ["d/t@2", "d/t@"])
def test_a_broken_image_is_named(pets, packer, destination):
    source = PACKERS[packer]([*pets.items(), ("dog/cut.jpg", pets["cat/é.JPG"][:-40])])
    done = run("rec-write", "-o", destination, source, status=1)
    assert "dog/cut.jpg" in done.err and "does not decode" in done.err and not tree("d")
    run("rec-write", "-o", destination, source, "--rejects", "bad")
    assert len(examples_in("d/t-*")) == 3
    assert json.loads(Path("bad").read_text())["member"] == "dog/cut.jpg"


def test_other_files_are_data(pets):
    folder_of([*pets.items(), ("README", b"hello")])
    done = write("pets")
    assert done.examples[0] == {"data": [b"hello"], "label": [-1], "path": [b"README"]}
    assert "--match" in done.err and "unlabelled, in 1 row without it" in done.err
    assert len(write("pets", "--match", "*.jpg", "--match", "dog/*").examples) == 2
    done = write("pets", "--type", "data=file", "--type", "label=text")
    assert done.examples[1] == {
        "data": [pets["cat/a.png"]],
        "path": [b"cat/a.png"],
        "label": [b"cat"],
    }


def test_damaged_archives_are_refused():
    members = [("a/1", b"first"), ("a/2", b"second")]
    tar, packed, zipped = tar_of(members), gzip.compress(tar_of(members)), zip_of(members)
    damaged = [
        tar[:1024],
        tar[:1100],
        tar[:1540],
        packed[:-8] + bytes(8),
        zipped[:-30],
        zipped.replace(b"second", b"sekond"),
        b"not an archive",
    ]
    for content in damaged:
        assert "x.tar" in write(save("x.tar", content), "--rejects", "bad", status=1).err
    assert "it is a link" in write(save("x.tar", tar_of([("a/1", None)])), status=1).err


def test_webdataset(pets):
    image = pets["cat/a.png"]
    first = [
        ("__meta__/x.y", b""),
        ("d.1/a.seg.PNG", image),
        ("d.1/a.cls", b"3\n"),
        ("README", b""),
        ("d.1/b.txt", b"12"),
        ("d.1/b.npy", b"\xff"),
    ]
    save("w/0.tar", tar_of(first))
    save("w/1.tar", tar_of([("d.1/c.cls", b"4"), ("d.1/c.txt", b"")]))
    assert write("--from", "webdataset", "w/*.tar").examples == [
        {"__key__": [b"d.1/a"], "seg.png": [image], "cls": [3]},
        {"__key__": [b"d.1/b"], "txt": [b"12"], "npy": [b"\xff"]},
        {"__key__": [b"d.1/c"], "cls": [4], "txt": [b""]},
    ]
    for members, words in [([("a.x", b""), ("a.X", b"")], "twice"), ([("a.jpg", b"x")], "decode")]:
        message = write("--from", "webdataset", stdin=tar_of(members), status=1).err
        assert "standard input: a: " in message and words in message


def test_a_column_names_files(pets):
    folder_of([*pets.items(), ("-", b"dash")])
    types = ["--type", "image=image", "--type", "audio=file"]
    save("pets/t.csv", "image,audio\ncat/a.png,-\n")
    expected = [{"image": [pets["cat/a.png"]], "audio": [b"dash"]}]
    assert write("pets/t.csv", *types).examples == expected
    rows = Path("pets/t.csv").read_bytes()
    assert write("--from", "csv", "--base", "pets", *types, stdin=rows).examples == expected
    assert write(
        *types, stdin=run("rec-cat", "out.tfrecord", "--keys", "image").stdout
    ).examples == [{"image": expected[0]["image"]}]
    for cell, words in [("gone.png", "--base"), ("t.csv", "does not decode"), ("cat", "regular")]:
        message = write(save("pets/t.csv", f"image\n{cell}\n"), *types, status=1).err
        assert 'line 2: key "image"' in message and cell in message and words in message


@pytest.mark.threads
def test_large_embedded_files_keep_their_order():
    contents = [random.Random(n).randbytes(700_000) for n in range(3)]
    for n, content in enumerate(contents):
        save(f"{n}.bin", content)
    save("t.csv", "n,f\n" + "".join(f"{n},{n % 3}.bin\n" for n in range(40)))
    run("rec-write", "-o", "d/t@3", "-j", 2, "--type", "f=file", "t.csv")
    assert examples_in("d/t-*") == [{"n": [n], "f": [contents[n % 3]]} for n in range(40)]


@pytest.mark.threads
@pytest.mark.parametrize("source", ["folder", "tar"])
def test_files_too_large_to_read_ahead(source):
    members = [(f"{n}", bytes([n]) * (9_000_000 if n % 3 == 1 else 9)) for n in range(8)]
    done = write(PACKERS[source](members), "-j", 4, "--memory", "96M")
    assert [row["data"][0] for row in done.examples] == [content for _, content in members]


@pytest.mark.peer
def test_inputs_on_a_store(pets, s3):
    for name, content in pets.items():
        s3.put(f"pets/{name}", content)
    s3.put("pets.zip", zip_of(pets.items()))
    s3.put("t.csv.gz", gzip.compress(b"image\npets/dog/c.png\n"))
    expected = write(folder_of(pets.items())).payloads
    for source in ("pets", "pets/", "pets.zip"):
        assert write(f"{s3.url}/{source}", env=s3.env).payloads == expected
    done = write(f"{s3.url}/t.csv.gz", "--type", "image=image", env=s3.env)
    assert done.examples == [{"image": [pets["dog/c.png"]]}]
    s3.put("local.csv", f"image\n{Path('pets/dog/c.png').resolve()}\n".encode())
    done = write(f"{s3.url}/local.csv", "--type", "image=image", env=s3.env, status=1)
    assert "the input is remote" in done.err


@pytest.mark.parametrize("name", ["pets.tar", "train_val.tar"])
def test_splits_inside_an_archive_are_not_merged(name):
    members = [("pets/train/cat/a.png", picture(1)), ("pets/test/cat/b.png", picture(2))]
    Path(name).write_bytes(tar_of(members))
    assert "named like a split" in run("rec-write", "--tfds", "-o", "p/1.0.0", name, status=2).err
    run("rec-write", "--match", "*/test/*", "--label-level=3", "-o", "{split}", f"test={name}")
    assert len(examples_in("test")) == 1
