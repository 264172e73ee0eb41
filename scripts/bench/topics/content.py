"""Statistics, schemas and duplicates, beside TensorFlow's own parser."""

import json

from bench import workloads
from bench.harness import Bench
from bench.measure import Word
from bench.peer import Work
from bench.topics.convert import time_both

PEER = "`tf.io.parse_example` over `tf.data` (a tenth of the data, times ten)"
RULES = {
    "id": {"type": "int64", "shape": [], "min": 0},
    "label": {"type": "label", "shape": [], "classes": 1000},
    "score": {"type": "float", "shape": [], "min": 0, "max": 1},
    "text": {"type": "text", "shape": []},
    "tokens": {"type": "int64", "shape": [16], "min": 0, "max": 29_999},
}


def tf_parse(path: str) -> Work:
    import tensorflow as tf

    features = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "label": tf.io.FixedLenFeature([], tf.int64),
        "score": tf.io.FixedLenFeature([], tf.float32),
        "text": tf.io.FixedLenFeature([], tf.string),
        "tokens": tf.io.FixedLenFeature([16], tf.int64),
    }
    batches = tf.data.TFRecordDataset(path).batch(4096)
    parsed = batches.map(lambda batch: tf.io.parse_example(batch, features), tf.data.AUTOTUNE)
    return lambda: int(parsed.reduce(0, lambda total, rows: total + tf.size(rows["id"])))


def run(bench: Bench) -> None:
    tenth, path = workloads.small(bench, 0.1), workloads.small(bench)
    rules = json.dumps({"allow_other_keys": False, "features": RULES})
    schema = bench.cached("small-schema.json", lambda file: file.write_text(rules))
    peer = bench.time_peer("bench.topics.content:tf_parse", tenth, warm=[tenth]).times(10)
    jobs: dict[str, list[Word]] = {
        "statistics of *small*": ["rec-stat"],
        "check *small* against a schema": ["rec-verify", "--schema", schema],
    }
    for job, command in jobs.items():
        less, ours = time_both(bench, tenth, path, *command, "{}")
        bench.faster(job, ours, PEER, peer, at_least=8)
        bench.scaling(job, less, ours)

    job = "find duplicates in *small*"
    bench.faster(job, bench.time("rec-verify", "--unique", path, warm=[path]), PEER, peer)
    tight = bench.time("rec-verify", "--unique", "--memory", "64M", path, warm=[path], repeat=1)
    bench.memory(f"{job}, spilling", tight, 64)
