"""Runs reckit beside its peers, and says which targets are met."""

import argparse
import datetime
import importlib
import os
import pkgutil
import platform
import re
import sys
import traceback
from pathlib import Path

from bench import topics
from bench.harness import BIN, CACHE, ROOT, Bench, remove
from bench.measure import Skip
from bench.report import write_section

PAGE = Path(__file__).with_name("README.md")
TOPICS = [module.name for module in pkgutil.iter_modules(topics.__path__)]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    add = parser.add_argument
    add("topics", nargs="*", metavar="TOPIC", help=f"{', '.join(TOPICS)}; default: all")
    add("--scale", type=float, default=1, help="multiplies the data, about 1 GB a workload")
    add("--repeat", type=int, default=3, help="runs of each command; the fastest counts")
    add("--folder", type=Path, default=ROOT / "build" / "bench", help="keeps the data; on a disk")
    add("--markdown", action="store_true", help="write the tables into scripts/bench/README.md")
    options = parser.parse_args()
    for name in set(options.topics) - set(TOPICS):
        parser.error(f"there is no topic {name}; choose from {', '.join(TOPICS)}")
    return options


def describe_run(bench: Bench) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {datetime.date.today()}, on {len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()}, at scale {bench.scale:g}."
    )


def run_topic(name: str, options: argparse.Namespace) -> bool:
    """Whether the topic ran and met all its targets."""
    print(f"== {name}", flush=True)
    bench = Bench(options.folder.resolve(), options.scale, options.repeat)
    try:
        importlib.import_module(f"bench.topics.{name}").run(bench)
    except Skip as reason:
        print(f"skipped: {reason}")
        return False
    except Exception:  # one broken topic must not cost the results of the others
        traceback.print_exc()
        return False
    finally:
        remove(bench.out)
    if options.markdown:
        write_section(PAGE, name, describe_run(bench), bench.rows)
    return all(row.met is not False for row in bench.rows)


def main() -> int:
    options = parse_options()
    # As in the tests, nothing here may find credentials, a proxy or a metadata server.
    importlib.import_module("support.tools").isolate_environment()
    os.environ["PATH"] = f"{BIN}:{CACHE / 'servers' / 'bin'}:{os.environ['PATH']}"
    missed = [name for name in options.topics or TOPICS if not run_topic(name, options)]
    print(f"not all met in: {', '.join(missed)}" if missed else "all targets met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
