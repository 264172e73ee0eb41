import collections
import gzip
import itertools
import lzma
import random
import re
from pathlib import Path

import pytest
from support.records import read_records, write_records
from support.tools import json_lines, run, tree

MASK = 2**64 - 1
STEP = 0x9E3779B97F4A7C15


def mix(value):
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
    return value ^ value >> 31


def shuffled(files, seed):
    """The permutation as reckit-jobs(7) specifies it."""
    keyed = []
    for piece, records in enumerate(files):
        stream = mix(mix(seed + STEP & MASK) + (piece + 1) * STEP & MASK)
        for index, record in enumerate(records):
            keyed.append((mix(mix(stream + (index + 1) * STEP & MASK) ^ stream), record))
    return [record for _, record in sorted(keyed, key=lambda pair: pair[0])]


def output(directory="out", pattern="*-of-*"):
    return read_records(*sorted(Path(directory).glob(pattern)), check=False)


def make_files(counts, size):
    files = [[b"%d.%d" % (f, i) + b"-" * size(i) for i in range(n)] for f, n in enumerate(counts)]
    for index, records in enumerate(files):
        run("rec-write", "--from", "lines", "-o", f"in{index}", stdin=b"\n".join(records))
    return files, [f"in{index}" for index in range(len(files))]


def test_the_permutation_is_pinned():
    write_records("in", [b"%d" % i for i in range(10)])
    run("rec-shard", "--shuffle", "-o", "out/d@2", "in")
    assert b"".join(output()) == b"7430152968"


@pytest.mark.threads
@pytest.mark.parametrize("options", ["-j1", "-j4 --memory 20M", "-j3 --memory 40M --temp tmp"])
def test_small_records_spill_to_the_same_order(options):
    files, inputs = make_files([30000, 1, 20000], lambda i: i % 300)
    run("rec-shard", "--shuffle", "--seed", 7, *options.split(), "-o", "out/d@9", *inputs)
    assert output() == shuffled(files, 7)
    assert not tree("tmp") and not list(Path("out/_rec").glob("*.staging"))


@pytest.mark.threads
@pytest.mark.parametrize("balance", ["records", "bytes"])
def test_large_records_need_no_scratch_and_get_the_same_order(balance):
    files, inputs = make_files([9, 14], lambda i: [70000, 300000, 3000000 * (i == 2)][i % 3])
    options = ["--shuffle", "--memory", "20M", "--balance", balance, "--progress", "-j3"]
    assert "index: " in run("rec-shard", *options, "-o", "out/d@4", *inputs).err
    assert output() == shuffled(files, 0)
    (estimate,) = json_lines(
        run("rec-shard", *options, "--dry-run", "--json", "-o", "x@4", *inputs), "estimate"
    )
    assert estimate["scratch_bytes"] == 0

    Path("in1").write_bytes(gzip.compress(Path("in1").read_bytes(), 1))
    assert "spill: " in run("rec-shard", *options, "-o", "spilled/d@4", *inputs).err
    assert [
        tree("spilled")[name] == data for name, data in tree("out").items() if "-of-" in name
    ] == [True] * 4


def test_a_compressed_file_in_disguise_falls_back_to_a_spill():
    files, inputs = make_files([2] * 12, lambda i: 70000)
    Path("in11").write_bytes(gzip.compress(Path("in11").read_bytes()))
    assert "starting again" in run("rec-shard", "--shuffle", "-o", "out/d@2", *inputs).err
    assert output() == shuffled(files, 0)


def test_pipes_and_standard_output():
    files, _ = make_files([40000], lambda i: 200)
    data = Path("in0").read_bytes()
    run("rec-shard", "--shuffle", "--memory", "20M", "-o", "out/d@3", "-", stdin=data)
    assert output() == shuffled(files, 0)
    small = ["--shuffle", "--memory", "20M", "-o", "-", "in0"]
    assert "--temp" in run("rec-shard", *small, status=3).err
    piped = run("rec-shard", *small, "--temp", "tmp").stdout
    assert piped == run("rec-shard", "--shuffle", "-o", "-", "in0").stdout
    assert piped == run("rec-shard", "-o", "-", "out").stdout and not Path("tmp").exists()


def test_each_split_is_shuffled():
    files, _ = make_files([30000], lambda i: 200)
    split = ["--split", "a=90,b=9,c=1", "in0"]
    run("rec-shard", "-o", "plain/{split}@1", *split)
    run("rec-shard", "--shuffle", "-j4", "--memory", "20M", "-o", "out/{split}@5", *split)
    for name in "abc":
        members = set(output("plain", f"{name}-*"))
        assert output("out", f"{name}-*") == [r for r in shuffled(files, 0) if r in members]


def chi_squared(observed, cells):
    expected = sum(observed.values()) / len(cells)
    return sum((observed[cell] - expected) ** 2 / expected for cell in cells)


def test_every_permutation_is_as_likely():
    """On the model, which the tests above hold the tool to. 119 degrees of freedom, p = 0.001."""
    seen = collections.Counter(tuple(shuffled([[0, 1, 2], [3, 4]], seed)) for seed in range(24000))
    assert 77 < chi_squared(seen, list(itertools.permutations(range(5)))) < 173


def test_the_tool_spreads_records_and_neighbours_uniformly():
    count, tenths = 100000, list(itertools.product(range(10), repeat=2))
    run(
        "rec-write",
        "--from",
        "lines",
        "-o",
        "in",
        stdin=b"\n".join(b"%d" % i for i in range(count)),
    )
    run(
        "rec-shard",
        "--shuffle",
        "--seed",
        random.Random(0).getrandbits(64),
        "--memory",
        "20M",
        "-o",
        "out/d@8",
        "in",
    )
    tenth = [int(record) * 10 // count for record in output()]
    places = collections.Counter((was, now * 10 // count) for now, was in enumerate(tenth))
    pairs = collections.Counter(zip(tenth[::2], tenth[1::2], strict=True))
    # The bounds are those of p = 0.001 for 81 and 90 degrees of freedom.
    assert 47 < chi_squared(places, tenths) < 127 and 54 < chi_squared(pairs, tenths) < 138


@pytest.mark.peer
def test_the_spill_may_lie_on_a_store(s3):
    files, inputs = make_files([60000], lambda i: 300)
    options = ["--shuffle", "--memory", "48M", *inputs]
    run("rec-shard", *options, "--temp", f"{s3.url}/tmp", "-o", "out/d@4", env=s3.env)
    assert output() == shuffled(files, 0) and s3.keys() == []
    run("rec-shard", *options, "-o", f"{s3.url}/d@4", env={**s3.env, "TMPDIR": "/nonexistent"})
    assert s3.tree() == tree("out") and s3.uploads() == []


def late_window():
    """Two inputs for rec-write. The second fills a window of 24 MiB, most of --memory 48M."""
    files = [
        [b"%d.%d" % (f, i) + b"-" * 4000 for i in range(n)] for f, n in enumerate([4000, 7000])
    ]
    window = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 24 << 20}]
    Path("a.txt").write_bytes(b"\n".join(files[0]))
    Path("b.txt.xz").write_bytes(lzma.compress(b"\n".join(files[1]), filters=window))
    return files, ["rec-write", "--from", "lines", "--shuffle", "a.txt", "b.txt.xz"]


@pytest.mark.threads
def test_held_runs_give_way_to_a_later_window():
    files, command = late_window()
    run(*command, "-j1", "--memory", "48M", "-o", "out/d@3")
    assert output() == shuffled(files, 0)
    # With nowhere to go they cannot, though either would fit alone.
    assert "--temp" in run(*command, "-j1", "--memory", "48M", "-o", "-", status=3).err


@pytest.mark.threads
@pytest.mark.parametrize("jobs", ["-j1", "-j8"])
def test_a_shuffle_works_with_the_memory_that_a_refusal_names(jobs):
    files, command = late_window()
    refusal = run(*command, jobs, "--memory", "32M", "-o", "out/d@3", status=3).err
    run(*command, jobs, "--memory", re.search(r"needs --memory (\w+)", refusal)[1], "-o", "out/d@3")
    assert output() == shuffled(files, 0)


@pytest.mark.peer
def test_a_shuffle_to_a_store_leaves_room_for_a_window(s3):
    _, command = late_window()
    run(*command, "-o", "out/d@3")
    run(*command, "--memory", "96M", "-o", f"{s3.url}/d@3", env=s3.env)
    assert s3.tree() == tree("out")


def test_a_shuffle_that_cannot_fit_says_what_it_needs():
    with Path("in.gz").open("wb") as file:
        file.truncate(4 << 40)
    assert (
        "needs --memory"
        in run("rec-shard", "--shuffle", "--memory", "32M", "-o", "o/d@", "in.gz", status=3).err
    )
    done = run("rec-shard", "--shuffle", "--memory", "8G", "-o", "o/d@", "in.gz", status=3)
    assert "needs at least 8.0 TiB" in done.err and "--temp" in done.err
