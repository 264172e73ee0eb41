"""Splits with rec-write or rec-shard, and tells where each record went."""

import itertools
from pathlib import Path

from support.records import read_records
from support.tools import run
from support.writing import decode

_numbers = itertools.count()


class Split:
    """One run, into single files. `payloads` has a list for each split."""

    def __init__(self, tool, *args, shares="a=1,b=1", **options):
        self.folder = Path(f"split{next(_numbers)}")
        output = self.folder / "{split}.tfrecord"
        self.done = run(tool, "--split", shares, "-o", output, *args, **options)
        names = [share.split("=")[0] for share in shares.split(",")]
        self.files = {name: self.folder / f"{name}.tfrecord" for name in names}
        self.payloads = {name: read_records(file, check=False) for name, file in self.files.items()}

    def counts(self):
        return [len(payloads) for payloads in self.payloads.values()]

    def rows(self):
        return [(name, decode(one)) for name, many in self.payloads.items() for one in many]

    def by(self, key="id"):
        """The split of each value of a key, which must have only one."""
        pairs = {(row[key][0], name) for name, row in self.rows()}
        assert len(dict(pairs)) == len(pairs), f"a value of {key} is in two splits"
        return dict(pairs)

    def letters(self, key="id"):
        return "".join(name for _, name in sorted(self.by(key).items()))
