"""What a topic is given: the tools, scratch space, timing, and ways to state a result."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from bench.measure import Sample, Word, evict, fastest, time_command, time_peer
from bench.measure import warm as warm_cache
from bench.report import MIB, Row

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / os.environ.get("RECKIT_BUILD", "build") / "bin"
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("RECKIT_CACHE", USER_CACHE / "reckit"))
# A hiccup of the machine weighs more in a run this short, so it gets four times the tries.
SHORT_SECONDS = 0.5


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


class Bench:
    """The built tools come first on PATH, so commands name them plainly."""

    def __init__(self, folder: Path, scale: float, repeat: int) -> None:
        self.folder = folder
        self.scale = scale
        self.repeat = repeat
        self.out = folder / "out"  # for what timed runs write; emptied before each
        self.rows: list[Row] = []

    def scaled(self, count: float) -> int:
        return max(1, round(count * self.scale))

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder that `make` creates at the path it is given, once for all topics."""
        home = self.folder / f"scale-{self.scale:g}" / name
        if not home.exists():
            unfinished = self.folder / "unfinished"
            remove(unfinished)
            unfinished.mkdir(parents=True)
            make(unfinished / name)
            home.parent.mkdir(exist_ok=True)
            unfinished.rename(home)
        return home / name

    def run(self, *command: Word, env: Mapping[str, str] | None = None) -> str:
        """Runs a command that is not timed, and returns its standard output."""
        words = [str(word) for word in command]
        merged = {**os.environ, **(env or {})}
        return subprocess.run(
            words, env=merged, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    def prepare(self, warm: Iterable[Path] = (), cold: Iterable[Path] = ()) -> None:
        remove(self.out)
        self.out.mkdir(parents=True)
        os.sync()
        evict(cold)
        warm_cache(warm)

    def time(
        self,
        *command: Word,
        warm: Iterable[Path] = (),
        cold: Iterable[Path] = (),
        repeat: int | None = None,
        before: Callable[[], object] = lambda: None,
        env: Mapping[str, str] | None = None,
        status: int = 0,
        capture: bool = False,
    ) -> Sample:
        """The fastest of a few runs. Standard output is dropped, unless `capture` keeps it."""
        warm, cold = list(warm), list(cold)

        def once() -> Sample:
            self.prepare(warm, cold)
            before()
            return time_command(command, env, status, capture)

        runs = [once() for _ in range(repeat or self.repeat)]
        if not repeat and runs[0].seconds < SHORT_SECONDS:
            runs += [once() for _ in range(3 * self.repeat)]
        return fastest(runs)

    def synced_copy(self, path: Path) -> list[Word]:
        """The command that shows how fast the disk takes a file."""
        return ["dd", f"if={path}", f"of={self.out / 'dd'}", "bs=4M", "conv=fsync"]

    def time_peer(
        self, function: str, *arguments: Word, warm: Iterable[Path] = (), repeat: int = 2
    ) -> Sample:
        """Times a Python peer such as "bench.peers:tf_iterator", without its start-up."""
        self.prepare(warm)
        return time_peer(function, *arguments, repeat=min(repeat, self.repeat))

    def add(self, row: Row) -> None:
        self.rows.append(row)
        print(row.line(), flush=True)

    def faster(
        self, job: str, ours: Sample, peer_name: str, peer: Sample, at_least: float | None = None
    ) -> None:
        ratio = peer.seconds / ours.seconds
        target = f"at least {at_least:g}x" if at_least else ""
        met = ratio >= at_least if at_least else None
        against = f"{peer_name}, {peer.seconds:.2f} s"
        self.add(Row(job, f"{ratio:.2f}x the rate", against, target, met, ours))

    def no_slower(
        self, job: str, ours: Sample, peer_name: str, peer: Sample, at_most: float
    ) -> None:
        ratio = ours.seconds / peer.seconds
        against = f"{peer_name}, {peer.seconds:.2f} s"
        target = f"at most {at_most:g}x"
        self.add(Row(job, f"{ratio:.2f}x the time", against, target, ratio <= at_most, ours))

    def memory(self, job: str, ours: Sample, at_most_mib: float) -> None:
        peak = ours.peak_bytes / MIB
        target = f"at most {at_most_mib:g} MiB"
        self.add(Row(job, f"{peak:.0f} MiB", "", target, peak <= at_most_mib, ours))

    def scaling(self, job: str, tenth: Sample, whole: Sample, at_most: float = 11) -> None:
        """Memory counts as the same within a tenth, or 4 MiB: what two runs can differ by."""
        ratio = whole.seconds / tenth.seconds
        growth = whole.peak_bytes - tenth.peak_bytes
        met = ratio <= at_most and growth <= max(tenth.peak_bytes / 10, 4 * MIB)
        result = f"{ratio:.1f}x the time, {growth / MIB:+.0f} MiB"
        against = f"a tenth of the data, {tenth.seconds:.2f} s"
        target = f"at most {at_most:g}x, same memory"
        self.add(Row(f"{job}, ten times the data", result, against, target, met, whole))
