"""rec-verify against TensorFlow's readers, and against programs that only read."""

from pathlib import Path

from bench import workloads
from bench.harness import Bench
from bench.measure import Sample, fastest


def fastest_tensorflow(bench: Bench, path: Path, batch: int) -> tuple[str, Sample]:
    readers = {
        "`tf_record_iterator`": bench.time_peer("bench.peers:tf_iterator", path, warm=[path]),
        "`tf.data`": bench.time_peer("bench.peers:tf_data", path, batch, warm=[path]),
    }
    return min(readers.items(), key=lambda reader: reader[1].seconds)


def one_file(bench: Bench, name: str, batch: int, over_tensorflow: float, over_dd: float) -> None:
    workload = getattr(workloads, name)
    path, tenth = workload(bench), workload(bench, 0.1)
    job = f"verify *{name}*"
    ours = bench.time("rec-verify", path, warm=[path])
    dd = bench.time("dd", f"if={path}", "of=/dev/null", "bs=256K", warm=[path])
    bench.faster(job, ours, *fastest_tensorflow(bench, path, batch), at_least=over_tensorflow)
    bench.faster(job, ours, "`dd bs=256K`", dd, at_least=over_dd)
    bench.memory(job, ours, at_most_mib=64)
    bench.scaling(job, bench.time("rec-verify", tenth, warm=[tenth]), ours)


def from_the_disk(bench: Bench) -> None:
    path = workloads.large(bench)
    dd = fastest(
        bench.time("dd", f"if={path}", "of=/dev/null", size, "iflag=direct", cold=[path])
        for size in ("bs=1M", "bs=4M")
    )
    for job, options in (("from a cold cache", []), ("with `--direct`", ["--direct"])):
        ours = bench.time("rec-verify", *options, path, cold=[path])
        bench.faster(f"verify *large* {job}", ours, "`dd iflag=direct`", dd, at_least=0.9)


def gzip(bench: Bench) -> None:
    for job, shards, target in (("one gzip file", 1, 0.9), ("8 gzip shards", 8, 1.7)):
        folder = workloads.small_gzip(bench, shards)
        ours = bench.time("rec-verify", folder, warm=[folder])
        igzip = bench.time("igzip", "-t", *sorted(folder.glob("*.gz")), warm=[folder])
        bench.faster(f"verify *small*, {job}", ours, "one `igzip -t`", igzip, at_least=target)
    job, tenth = "verify *small*, 8 gzip shards", workloads.small_gzip(bench, 8, 0.1)
    each_core = 'printf "%s\\0" "$0"/*.gz | xargs -0 -n 1 -P "$(nproc)" igzip -t'
    limit = bench.time("sh", "-c", each_core, folder, warm=[folder])
    bench.faster(job, ours, "an `igzip -t` on each core", limit)
    bench.scaling(job, bench.time("rec-verify", tenth, warm=[tenth]), ours)


def many_files(bench: Bench) -> None:
    folder = workloads.many_files(bench)
    files = sorted(folder.iterdir())
    ours = bench.time("rec-verify", folder, warm=[folder])
    cat = bench.time("sh", "-c", 'exec cat "$0"/*', folder, warm=[folder])
    bench.no_slower(f"verify {len(files):,} files of 10 KB", ours, "`cat`", cat, at_most=2)


def run(bench: Bench) -> None:
    one_file(bench, "small", batch=4096, over_tensorflow=30, over_dd=0.75)
    one_file(bench, "large", batch=8, over_tensorflow=6, over_dd=1.1)
    from_the_disk(bench)
    gzip(bench)
    many_files(bench)
