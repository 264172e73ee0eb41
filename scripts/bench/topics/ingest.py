"""CSV to Examples, and a folder of JPEGs to a TFDS dataset."""

import csv
import importlib
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import workloads
from bench.harness import Bench
from bench.peer import Work

JPEG_COUNT = 20_000
JPEG_SIDE = 128
CLASS_COUNT = 20


def table(bench: Bench, part: float) -> Path:
    """The workload *rows* without its tokens."""
    source = workloads.rows(bench, part)

    def make(path: Path) -> None:
        with source.open() as lines, path.open("w", newline="") as file:
            writer = csv.DictWriter(file, ["id", "label", "score", "text"], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(map(json.loads, lines))

    return bench.cached(f"rows-{part:g}.csv", make)


def photos(bench: Bench) -> Path:
    """Smooth noise, which compresses about as photographs do, in a folder for each class."""

    def make(folder: Path) -> None:
        from PIL import Image

        chance = random.Random(0)
        for index in range(bench.scaled(JPEG_COUNT)):
            path = folder / f"class{index % CLASS_COUNT:02}" / f"{index:05}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            noise = Image.frombytes("RGB", (16, 16), chance.randbytes(16 * 16 * 3))
            noise.resize((JPEG_SIDE, JPEG_SIDE)).save(path, quality=85)

    return bench.cached("photos", make)


def tf_write_table(source: str, destination: str) -> Work:
    import tensorflow as tf

    def work() -> int:
        count = 0
        with open(source, newline="") as file, tf.io.TFRecordWriter(destination) as writer:
            for row in csv.DictReader(file):
                example = tf.train.Example()
                feature = example.features.feature
                feature["id"].int64_list.value.append(int(row["id"]))
                feature["label"].int64_list.value.append(int(row["label"]))
                feature["score"].float_list.value.append(float(row["score"]))
                feature["text"].bytes_list.value.append(row["text"].encode())
                writer.write(example.SerializeToString())
                count += 1
        return count

    return work


def tfds_build_photos(source: str, out: str) -> Work:
    import tensorflow_datasets as tfds

    vars(importlib.import_module("tensorflow_datasets.core.utils.gcs_utils"))[
        "_is_gcs_disabled"
    ] = True
    folder = Path(source)

    def examples() -> Iterator[tuple[str, dict[str, object]]]:
        for path in sorted(folder.glob("*/*.jpg")):
            name = str(path.relative_to(folder))
            yield name, {"image": str(path), "label": path.parent.name, "path": name}

    def work() -> int:
        label = tfds.features.ClassLabel(names=sorted(path.name for path in folder.iterdir()))
        features = {"image": tfds.features.Image(), "label": label, "path": tfds.features.Text()}
        builder = tfds.dataset_builders.store_as_tfds_dataset(
            name="photos",
            version="1.0.0",
            features=tfds.features.FeaturesDict(features),
            split_datasets={"train": examples()},
            data_dir=tempfile.mkdtemp(dir=out),
        )
        return int(builder.info.splits["train"].num_examples)

    return work


def run(bench: Bench) -> None:
    job, out = "CSV to Examples", bench.out / "rows.tfrecord"
    tenth, whole = table(bench, 0.1), table(bench, 1)
    less = bench.time("rec-write", "-o", out, tenth, warm=[tenth])
    ours = bench.time("rec-write", "-o", out, whole, warm=[whole])
    peer = bench.time_peer(f"{__name__}:tf_write_table", tenth, out, warm=[tenth])
    bench.faster(job, ours, "Python's `csv` with TensorFlow", peer.times(10), at_least=20)
    bench.scaling(job, less, ours)

    folder = photos(bench)
    job = f"{bench.scaled(JPEG_COUNT):,} JPEGs of {JPEG_SIDE} x {JPEG_SIDE} to TFDS"
    ours = bench.time(
        "rec-write", "--tfds", "-o", bench.out / "photos/1.0.0", folder, warm=[folder]
    )
    peer = bench.time_peer(f"{__name__}:tfds_build_photos", folder, bench.out, warm=[folder])
    bench.faster(job, ours, "a TFDS builder, which decodes none", peer, at_least=1)
