"""Reads what manifests say of meaning, and what the numbers in records stand for."""

import ctypes
import ctypes.util
import json
from pathlib import Path

from support.tools import missing_peer, run


class _Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def xxh128(data):
    name = ctypes.util.find_library("xxhash") or missing_peer("libxxhash")
    function = ctypes.CDLL(name).XXH3_128bits
    function.restype, function.argtypes = _Hash, (ctypes.c_char_p, ctypes.c_size_t)
    result = function(data, len(data))
    return f"{result.high:016x}{result.low:016x}"


def side_entry(path):
    data = Path(path).read_bytes()
    return {"name": Path(path).name, "size": len(data), "xxh128": xxh128(data)}


def manifest_of(stem):
    stem = Path(stem)
    return json.loads((stem.parent / "_rec" / f"{stem.name}.json").read_text())


def edit_manifests(directory, change):
    for path in Path(directory, "_rec").glob("*.json"):
        manifest = json.loads(path.read_text())
        change(manifest)
        path.write_text(json.dumps(manifest))


def cover_as_it_is(path):
    """Has the manifests beside a side file accept what was done to it."""
    entry = side_entry(path)

    def change(manifest):
        files = manifest["side_files"]
        manifest["side_files"] = [entry if old["name"] == entry["name"] else old for old in files]

    edit_manifests(Path(path).parent, change)


def forget_meaning(directory):
    """Leaves the manifests as 1.0.0 wrote them."""

    def change(manifest):
        for member in ("meaning", "side_files", "lineage"):
            manifest.pop(member, None)

    edit_manifests(directory, change)


def table(name, kinds):
    """Saves a table whose column "name" repeats the class in "kind"."""
    Path(name).write_text("name,kind\n" + "".join(f"a {kind},{kind}\n" for kind in kinds.split()))
    return name


def classes_in(folder, key="kind"):
    return Path(folder, f"{key}.labels.txt").read_text().splitlines()


def assert_classes_hold(*datasets):
    """Each record of such a table has its own class, by the label file beside it."""
    for dataset in datasets:
        classes = classes_in(Path(dataset).parent)
        rows = [json.loads(line) for line in run("rec-cat", "--scalars", dataset).out.splitlines()]
        assert rows
        assert [f"a {classes[row['kind']]}" for row in rows] == [row["name"] for row in rows]
