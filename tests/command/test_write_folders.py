"""What rec-write makes of the paths in folders and archives: classes, samples and pairs."""

import io
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.tools import run
from support.writing import examples_in, picture, save, tar_of, write


def pack(kind, name, members):
    members = [(m, m.encode()) if isinstance(m, str) else m for m in members]
    if kind == "tar":
        return save(f"{name}.tar", tar_of(members))
    for path, content in members:
        save(f"{name}/{path}", content)
    return name


def classes(rows, folder="."):
    names = Path(folder, "label.labels.txt").read_text().split()
    return [names[row["label"][0]] if row.get("label", [-1]) != [-1] else None for row in rows]


either = pytest.mark.parametrize("kind", ["folder", "tar"])


@either
@pytest.mark.parametrize(
    ("paths", "level"),
    [
        (["cat/images/1", "dog/images/2"], "1"),
        (["cat/2023/1", "dog/2024/2"], "1"),
        (["cat/1", "dog/old/2"], "1"),
        (["top/cat/a/1", "top/dog/b/2"], "2"),
        (["cat/train/1", "dog/test/2"], "1"),
        (["2023/cat/1", "2024/dog/2"], "2"),
        (["a/cat/1", "b/c/dog/2"], "last"),
    ],
)
def test_nested_folders_need_a_level(kind, paths, level):
    source = pack(kind, "p", paths)
    assert "--label-level" in write(source, status=1).err
    assert set(write(source, "--label-level", "0").examples[0]) == {"data", "path"}
    assert classes(write(source, "--label-level", level).examples) == ["cat", "dog"]


@either
@pytest.mark.parametrize(
    "paths",
    [
        ["top/cat/1", "top/train/2"],
        ["test/cat/1", "train/train/2"],
        ["a/b/test/cat/1", "a/b/val/train/2"],
    ],
)
def test_folders_above_the_classes_that_are_alike_or_splits(kind, paths):
    assert classes(write(pack(kind, "p", paths)).examples) == ["cat", "train"]


@either
@pytest.mark.parametrize(
    "paths",
    [
        ["test/1", "train/2"],
        ["train2017/1", "val2017/2"],
        ["test/1", "train/cat/2"],
        ["top/LICENSE", "top/cat/1"],
        ["cat/images/1", "cat/images/2"],
        ["test1/1", "test1/2"],
    ],
)
def test_a_folder_that_is_no_class(kind, paths):
    assert "--label-level" in write(pack(kind, "p", paths), status=1).err


@either
def test_a_level_that_no_file_has(kind):
    sources = [pack(kind, "p", ["cat/1"]), pack(kind, "q", ["dog/1"])]
    assert "no file lies in 2" in write(*sources, "--label-level=2", status=1).err


def test_an_archive_of_one_folder_gets_a_warning():
    assert 'get the class "photos"' in write(pack("tar", "p", ["photos/1", "photos/2"])).err


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["train/cat/1", "train/dog/2"], "unlabelled/3"),
        (["cat/1", "dog/2"], "test_images/3"),
        (["pets/cat/1", "pets/dog/2"], "test/unknown/3"),
        (["train2017/1"], "val2017/2"),
    ],
)
def test_the_folder_of_another_archive_is_no_class(first, second):
    sources = [pack("tar", "a", first), pack("tar", "b", [second])]
    assert "--label-level" in write(*sources, status=1).err


@either
def test_a_class_may_be_named_like_a_split(kind):
    source = pack(kind, "p", ["bus/1", "train/2"])
    command = ["rec-write", "--tfds", "--no-shuffle", "-o", "d/ds/1.0.0", source]
    assert "--label-level" in run(*command, status=2).err
    run(*command, "--label-level=1")
    assert classes(examples_in("d/ds/1.0.0/ds-train*"), "d/ds/1.0.0") == ["bus", "train"]


@pytest.mark.parametrize("how", [[], ["--resume"]])
@pytest.mark.parametrize("lone", ["test/3", "test1/3"])
def test_the_top_folder_of_unlabelled_files_is_no_class(how, lone):
    train = pack("tar", "train", ["pets/cat/1", "pets/dog/2"])
    command = ["rec-write", *how, train, pack("tar", "test", [lone])]
    assert "--label-level" in run(*command, "-o", "refused/{split}", status=1).err
    run(*command, "-o", "d/{split}", "--label-level", "2")
    assert classes(examples_in("d/train") + examples_in("d/test"), "d") == ["cat", "dog", None]


def test_an_archive_for_each_class():
    nested = [pack("tar", f"{name}s", [f"{name}/images/1"]) for name in ["cat", "dog"]]
    assert "--label-level" in write(*nested, status=1).err
    plain = [pack("tar", name, [f"{name}/1"]) for name in ["cat", "dog"]]
    assert classes(write(*plain).examples) == ["cat", "dog"]


def zip_with_names(names, encoding):
    """Names in `encoding` lack the flag for UTF-8, which the last one has."""
    buffer = io.BytesIO()
    raw = [name.encode(encoding) for name in names[:-1]]
    stand_ins = [chr(ord("A") + i) * len(name) for i, name in enumerate(raw)]
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in [*stand_ins, names[-1]]:
            archive.writestr(zipfile.ZipInfo(name), b"x")
    content = buffer.getvalue()
    for stand_in, name in zip(stand_ins, raw, strict=True):
        content = content.replace(stand_in.encode(), name)
    return content


def tar_with_names(names, encoding):
    buffer = io.BytesIO()
    with tarfile.open(
        fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT, encoding=encoding
    ) as tar:
        for name in names:
            tar.addfile(tarfile.TarInfo(name))
    return buffer.getvalue()


@pytest.mark.parametrize("maker", [zip_with_names, tar_with_names])
def test_names_in_another_encoding(maker):
    # The second byte of 謀 in GBK is a backslash.
    names = ["猫/一.bin", "謀/1.bin", "狗/2.bin"]
    content = maker(names, "gbk")
    save("p.zip", content)
    assert "--encoding" in write("p.zip", status=1).err
    assert "is not ascii" in write("p.zip", "--encoding", "ascii", status=1).err
    rows = write("p.zip", "--encoding", "gbk").examples
    assert [row["path"][0].decode() for row in rows] == names
    assert classes(rows) == ["猫", "謀", "狗"]
    assert write("--from", "files", "--encoding", "gbk", stdin=content).examples[0]["path"] == [
        names[0].encode()
    ]


@pytest.mark.parametrize("how", [[], ["--resume"], ["--rejects", "r"], ["--tfds"]])
@pytest.mark.parametrize(
    "archives",
    [
        [["a.bin", "k.bin", "k.txt", "b.bin", "b.txt", "a.txt"]],
        [["k.bin", "k.txt", "a.bin"], ["a.txt", "b.bin", "b.txt"]],
        [["a.bin"], ["k.bin", "k.txt"], ["a.txt"]],
    ],
)
def test_half_samples_are_not_published(archives, how):
    sources = [pack("tar", f"s{i}", names) for i, names in enumerate(archives)]
    done = run("rec-write", "-o", "d/ds/1.0.0", "--from", "webdataset", *how, *sources, status=1)
    assert 'the key "a" comes again' in done.err
    assert not [path for path in Path("d/ds").glob("1.0.0*") if path.is_file()]
    assert not list(Path("d/ds").glob("1.0.0/*.tfrecord*"))


def test_half_samples_far_apart_on_a_pipe():
    def header(name):
        return tarfile.TarInfo(name).tobuf(tarfile.USTAR_FORMAT)

    names = ["first.bin", *(f"{i}.bin" for i in range(30_000)), "first.txt"]
    content = b"".join(map(header, names)) + bytes(1024)
    assert '"first"' in write("--from=webdataset", "--memory=32M", stdin=content, status=1).err


def test_whole_samples_may_share_a_key_or_lack_a_member():
    first = pack("tar", "a", ["0.bin", "0.json", "0.txt", "1.bin", "1.txt"])
    second = pack("tar", "b", ["1.bin", "1.TXT"])
    assert len(write("--from", "webdataset", first, second).examples) == 3


@either
@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([["a.bin", "a.txt", "b.bin"]], '"b" has only its "bin", though others have "txt"'),
        ([["a.wav", "a.ogg", "b.wav"]], '"b" has only its "wav", though others have "ogg"'),
        ([["images/a.bin", "texts/a.txt"]], "the same folder and name"),
        ([["a.bin"], ["a.txt"]], 'the key "a" comes again'),
    ],
)
def test_a_file_without_the_rest_of_its_sample(kind, inputs, words):
    sources = [pack(kind, f"s{i}", names) for i, names in enumerate(inputs)]
    assert words in write("--from=webdataset", *sources, status=1).err


@either
def test_samples_of_one_file_that_are_whole(kind):
    clips = pack(kind, "clips", ["a.wav", "b.ogg"])
    assert len(write("--from=webdataset", clips).examples) == 2
    some = pack(kind, "some", ["a.bin", "a.TXT", "b.bin"])
    assert "--fill txt=VALUE" in write("--from=webdataset", some, status=1).err
    assert write("--from=webdataset", "--fill=txt=", some).examples[1]["txt"] == [b""]
    train, test = pack(kind, "train", ["a.bin", "a.txt"]), pack(kind, "test", ["b.bin"])
    run("rec-write", "--from=webdataset", "-o", "d/{split}", train, test)
    assert set(examples_in("d/test")[0]) == {"__key__", "bin"}


def test_loose_samples_equal_those_of_a_tar():
    members = []
    for i in range(70):
        members += [(f"s/{i:02}.cls", b"%d\n" % i), (f"s/{i:02}.png", picture(i % 3))]
        members += [(f"s/{i:02}.seg.bin", b"\xff"), (f"s/{i:02}.txt", b"caption %d" % i)]
    expected = write("--from", "webdataset", pack("tar", "w", members)).examples
    assert expected[69]["cls"] == [69] and expected[69]["txt"] == [b"caption 69"]
    run("rec-write", "-o", "d/t@3", "--from", "webdataset", pack("folder", "w", members))
    assert examples_in("d/t-*") == expected


def test_a_folder_of_captioned_images():
    images = {"a.1.png": picture(1), "a.2.JPG": picture(2, "JPEG"), "a.png": picture(3)}
    captions = {"a.1.txt": b"one", "a.2.txt": b"two", "a.txt": b"three"}
    pack("folder", "p", [*images.items(), *captions.items()])
    assert write("p").examples == [
        {"__key__": [b"a"], "image": [images["a.png"]], "txt": [b"three"]},
        {"__key__": [b"a.1"], "image": [images["a.1.png"]], "txt": [b"one"]},
        {"__key__": [b"a.2"], "image": [images["a.2.JPG"]], "txt": [b"two"]},
    ]
    assert len(write("p", "--from", "files").examples) == 6


@either
def test_pairs_are_never_separate_records_unasked(kind):
    members = [("cat/1.png", picture(1)), "cat/1.txt", ("dog/2.png", picture(2)), "dog/2.txt"]
    apart = pack(kind, "apart", members[::2] + members[1::2])
    assert "--from pairs" in write(apart, status=1).err
    twins = pack(kind, "twins", ["captions/1.txt", ("images/1.png", picture(1))])
    assert "--from pairs" in write(twins, status=1).err
    source = pack(kind, "p", [*members, ("dog/3.png", picture(3))])
    assert "dog/3: the file has no partner" in write(source, "--from=pairs", status=1).err
    rows = write(source, "--from=pairs", "--rejects=r", "--label-level=1").examples
    assert [row["txt"] for row in rows] == [[b"cat/1.txt"], [b"dog/2.txt"]]
    assert classes(rows) == ["cat", "dog"]


def test_half_samples_stop_the_commit_of_a_plan():
    sources = [pack("tar", "a", ["k.bin", "k.txt", "x.bin"]), pack("tar", "b", ["x.txt"])]
    run("rec-write", "-o", "d/t@2", "--from=webdataset", "--plan=plan", "--tasks=2", *sources)
    for phase in ["survey", "count", "write"]:
        for task in range(2):
            run("rec-job", "run", "plan", "--phase", phase, "--task", task)
    assert 'the key "x"' in run("rec-job", "commit", "plan", status=1).err
    assert not list(Path().glob("d/t-*"))


def test_tasks_see_the_folders_of_archives_that_others_read():
    sources = [pack("tar", name, [f"{name}/images/1"]) for name in ["cat", "dog"]]
    run("rec-write", "-o", "d/t@2", "--plan=plan", "--tasks=2", *sources)
    for task in range(2):
        run("rec-job", "run", "plan", "--phase=survey", "--task", task)
    assert (
        "--label-level" in run("rec-job", "run", "plan", "--phase=count", "--task=0", status=1).err
    )


@pytest.mark.peer
def test_tfds_loads_pairs_with_their_classes_and_plain_text(tfds):
    from PIL import Image

    images = {f"{name}/images/{i}": picture(i) for i, name in enumerate(["dog", "cat", "dog"])}
    pack("folder", "p", [(f"{k}.png", v) for k, v in images.items()] + [f"{k}.txt" for k in images])
    run("rec-write", "--tfds", "-o", "d/p/1.0.0", "--from=pairs", "--label-level=1", "p")
    builder = tfds.builder_from_directory("d/p/1.0.0")
    rows = list(tfds.as_numpy(builder.as_dataset(split="train")))
    assert sorted(row["__key__"].decode() for row in rows) == sorted(images)
    for row in rows:
        key = row["__key__"].decode()
        assert row["txt"].decode() == f"{key}.txt"
        assert builder.info.features["label"].int2str(row["label"]) == key.split("/")[0]
        assert row["image"].tobytes() == Image.open(io.BytesIO(images[key])).tobytes()

    run("rec-write", "--tfds", "-o", "d/t/1.0.0", "--key=text", save("t.txt", "é\n\n12\n"))
    rows = tfds.builder_from_directory("d/t/1.0.0").as_dataset(split="train").batch(3)
    assert next(iter(rows))["text"].numpy().tolist() == ["é".encode(), b"", b"12"]
