"""Times one Python peer in a process of its own, leaving start-up and imports out.

usage: python -m bench.peer MODULE:FUNCTION REPEAT [ARGUMENT...]

The function gets the arguments as text, imports and prepares what it needs, and returns the work
to be timed: a callable that returns how many records it handled.
"""

import json
import pkgutil
import sys
import time
from collections.abc import Callable

Work = Callable[[], int]


def time_once(work: Work) -> dict[str, float]:
    start, cpu_start = time.perf_counter(), time.process_time()
    count = work()
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "count": count,
    }


def main(function: str, repeat: str, *arguments: str) -> None:
    prepare = pkgutil.resolve_name(function)
    try:
        work = prepare(*arguments)
    except ModuleNotFoundError as error:
        print(json.dumps({"missing": error.name}))
        return
    runs = [time_once(work) for _ in range(int(repeat))]
    print(json.dumps(min(runs, key=lambda run: run["seconds"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
