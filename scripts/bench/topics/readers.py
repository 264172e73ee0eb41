"""The search for a faster reader than TensorFlow's, and which readers check the checksums."""

import sys
from pathlib import Path

from bench import workloads
from bench.harness import CACHE, Bench
from bench.measure import Skip, time_peer

OTHER_PYTHON = CACHE / "readers" / "bin" / "python"
READERS = {
    "TensorFlow": ("bench.peers:tf_iterator", Path(sys.executable)),
    "`tfrecord`": ("bench.peers:tfrecord", Path(sys.executable)),
    "`tfr-reader`": ("bench.peers:tfr_reader", OTHER_PYTHON),
    "`rustfrecord`": ("bench.peers:rustfrecord", OTHER_PYTHON),
}


def checks_crcs(bench: Bench, function: str, python: Path) -> bool:
    """Gives the reader two Examples, the second with a wrong payload checksum."""
    with workloads.small(bench, 0.1).open("rb") as file:
        length = int.from_bytes(file.read(12)[:8], "little")
        record = workloads.frame(file.read(length))
    path = bench.out / "damaged.tfrecord"
    path.write_bytes(record + record[:-1] + bytes([record[-1] ^ 1]))
    try:
        return time_peer(function, path, python=python).output != "2"
    except RuntimeError:
        return True


def run(bench: Bench) -> None:
    if not OTHER_PYTHON.exists():
        raise Skip("the other readers are not installed; run scripts/setup bench")
    path = workloads.small(bench, 0.1)
    ours = bench.time("rec-verify", path, warm=[path])
    for name, (function, python) in READERS.items():
        bench.prepare(warm=[path])
        peer = time_peer(function, path, repeat=bench.repeat, python=python)
        if int(peer.output) != workloads.row_count(bench, 0.1):
            raise RuntimeError(f"{name} read {peer.output} records")
        verb = "checks" if checks_crcs(bench, function, python) else "skips"
        bench.faster("verify a tenth of *small*", ours, f"{name}, which {verb} CRCs", peer)
