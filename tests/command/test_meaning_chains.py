"""Through any chain of tools a record keeps its values and the names of its classes.

Each seed writes a few datasets and then merges, splits, reshards, copies and repairs them at
random. After each step the files are decoded without the library, and compared with the rows.
"""

import json
import random
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.records import read_records
from support.tools import run
from support.writing import decode, jsonl

ANIMALS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu, blue", "häher"]
COLOURS = [f"colour {n}" for n in range(140)]  # some numbers take two bytes
STEPS = 6


def row_of(number):
    """A row follows from its id, so two datasets that have the id have the same row."""
    chance = random.Random(number)
    return {
        "id": number,
        "text": f"row {number} é" * chance.randrange(1, 4),
        "score": chance.randrange(-4000, 4000) / 8 + 0.0625,
        "tokens": [chance.randrange(-5, 70000) for _ in range(1 + number % 4)],
        "digit": chance.randrange(-1, 12),
        "animal": ANIMALS[number % len(ANIMALS)],
        "seen": {"colours": chance.sample(COLOURS, 1 + number % 3)},
    }


def identity(row):
    return json.dumps(row, sort_keys=True)


@dataclass
class Dataset:
    """A folder of plain splits, or a TFDS version directory."""

    top: Path
    tfds: bool
    ids: Counter

    @property
    def path(self):
        return self.top / "ds/1.0.0" if self.tfds else self.top

    def shards(self):
        """The files of each split."""
        splits = {}
        for file in sorted(self.path.glob("*.tfrecord*")):
            splits.setdefault(file.name.split(".")[0].removeprefix("ds-"), []).append(file)
        return splits

    def arguments(self):
        """One for each split."""
        return {
            split: str(files[0]).split("-0000")[0] + ("@" if "-of-" in files[0].name else "")
            for split, files in self.shards().items()
        }

    def rows(self):
        animals, colours, digits = (
            (self.path / f"{key}.labels.txt").read_text().splitlines()
            for key in ("animal", "seen-colours", "digit")
        )

        def named(record):
            (digit,) = record["digit"]
            assert digit == -1 or digits[digit] == str(digit)
            return {
                "id": record["id"][0],
                "text": record["text"][0].decode(),
                "score": record["score"][0],
                "tokens": record["tokens"],
                "digit": digit,
                "animal": animals[record["animal"][0]],
                "seen": {"colours": [colours[n] for n in record["seen/colours"]]},
            }

        return {
            split: [named(decode(payload)) for payload in read_records(*files, check=False)]
            for split, files in self.shards().items()
        }


def assert_holds(splits, ids):
    everything = Counter(identity(row) for rows in splits.values() for row in rows)
    assert everything == Counter(identity(row_of(number)) for number in ids.elements())
    homes = Counter(number for rows in splits.values() for number in {row["id"] for row in rows})
    assert set(homes.values()) == {1}, "a row is in two splits"


class Chain:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.top = Path(f"chain{seed}")
        self.made = 0
        self.next_id = 0

    def new(self, ids, tfds=None):
        self.made += 1
        tfds = self.chance.random() < 0.5 if tfds is None else tfds
        return Dataset(self.top / str(self.made), tfds, ids)

    def output(self, dataset):
        shuffle = self.chance.choice([[], ["--shuffle", "--seed", self.chance.randrange(9)]])
        mode = self.chance.choice([[], ["--resume"], ["-j", 1]])
        if dataset.tfds:
            where = ["--tfds", "--shards", self.chance.randint(1, 2), "-o", dataset.path]
        else:
            where = ["-o", dataset.path / f"{{split}}.tfrecord{self.chance.choice(['', '@2'])}"]
        return ["-q", *shuffle, *mode, *where]

    def shares(self):
        key = self.chance.choice([[], [], ["--split-key", "id"]])
        return ["--split", self.chance.choice(["train=2,test=1", "train=1,dev=1,test=1"]), *key]

    def write(self, overlapping=()):
        """Each has only some of the classes, and perhaps in an order of its own."""
        animals = self.chance.sample(ANIMALS, self.chance.randint(3, 6))
        fresh = range(self.next_id, self.next_id + 200)
        self.next_id = fresh.stop
        rows = [row for row in map(row_of, [*fresh, *overlapping]) if row["animal"] in animals]
        dataset = self.new(Counter(row["id"] for row in rows))
        source = self.top / f"{self.made}.jsonl"
        source.parent.mkdir(exist_ok=True)
        source.write_text(jsonl(rows))
        features = {
            "animal": self.chance.choice(["label", {"type": "label", "labels": animals}]),
            "seen/colours": "label",
            "digit": {"type": "label", "allow_unlabeled": True},
        }
        schema = source.with_suffix(".schema")
        schema.write_text(json.dumps({"features": features}))
        run("rec-write", "--schema", schema, *self.shares(), *self.output(dataset), source)
        return dataset

    def merge(self, old):
        """Split by split, with rows that the old dataset does not have."""
        inputs = self.chance.sample([old, self.write()], 2)
        dataset = self.new(inputs[0].ids + inputs[1].ids)
        run("rec-shard", *self.output(dataset), *(each.path for each in inputs))
        return dataset

    def merge_and_split(self, old):
        """Some rows are in both inputs, under other numbers and perhaps in other splits."""
        other = self.write(self.chance.sample(sorted(old.ids), 40))
        inputs = self.chance.sample([old, other], 2)
        dataset = self.new(old.ids + other.ids)
        arguments = [name for each in inputs for name in each.arguments().values()]
        run("rec-shard", *self.shares(), *self.output(dataset), *arguments)
        return dataset

    def split(self, old):
        dataset = self.new(old.ids)
        seed = ["--split-seed", self.chance.randrange(3)]
        seed = seed if seed[1] else []
        run("rec-shard", *self.shares(), *seed, *self.output(dataset), *old.arguments().values())
        return dataset

    def reshard(self, old):
        dataset = self.new(old.ids)
        run("rec-shard", *self.output(dataset), old.path)
        return dataset

    def copy(self, old):
        dataset = self.new(old.ids, old.tfds)
        if old.tfds or self.chance.random() < 0.5:
            run("rec-cp", "-q", "-r", old.path, dataset.path)
        else:
            run("rec-cp", "-q", *old.arguments().values(), f"{dataset.path}/")
        return dataset

    def repair(self, old):
        """One flipped bit can be mended, so no record is lost."""
        damaged = self.new(old.ids, old.tfds)
        shutil.copytree(old.path, damaged.path)
        file = self.chance.choice([file for files in damaged.shards().values() for file in files])
        data = bytearray(file.read_bytes())
        data[self.chance.randrange(12, 60)] ^= 1 << self.chance.randrange(8)
        file.write_bytes(data)
        dataset = self.new(old.ids, old.tfds)
        inputs = [["--tfds", damaged.path]] if old.tfds else zip(damaged.arguments().values())
        for words in inputs:
            run("rec-repair", "-q", "-o", f"{dataset.path}/", *words)
        return dataset

    def follow(self):
        dataset = self.write()
        steps = [self.merge, self.merge_and_split, self.split, self.reshard, self.copy, self.repair]
        for step in self.chance.choices(steps, weights=[3, 3, 2, 2, 1, 1], k=STEPS):
            dataset = step(dataset)
            assert_holds(dataset.rows(), dataset.ids)
            run("rec-verify", "--strict", "--disjoint", dataset.path)
        return dataset


@pytest.mark.parametrize("seed", range(12))
def test_a_chain_keeps_values_names_and_splits(seed):
    Chain(seed).follow()


@pytest.mark.peer
@pytest.mark.parametrize("seed", range(100, 103))
def test_tfds_loads_the_end_of_a_chain(tfds, seed):
    chain = Chain(seed)
    last = chain.follow()
    end = chain.new(last.ids, tfds=True)
    run("rec-shard", *chain.output(end), last.path)
    builder = tfds.builder_from_directory(str(end.path))
    features = builder.info.features

    def named(row):
        return {
            "id": int(row["id"]),
            "text": row["text"].decode(),
            "score": float(row["score"]),
            "tokens": row["tokens"].tolist(),
            "digit": int(row["digit"]),
            "animal": features["animal"].int2str(row["animal"]),
            "seen": {
                "colours": [features["seen"]["colours"].int2str(n) for n in row["seen"]["colours"]]
            },
        }

    splits = tfds.as_numpy(builder.as_dataset())
    assert_holds({name: [named(row) for row in rows] for name, rows in splits.items()}, end.ids)
