"""The rows of the result, on the terminal and as the table in README.md."""

import dataclasses
import re
from pathlib import Path

from bench.measure import Sample

MIB = 1 << 20
HEADINGS = ("Job", "Result", "Against", "Target", "Met", "Time", "CPU time", "Peak memory")


@dataclasses.dataclass(frozen=True)
class Row:
    job: str
    result: str
    against: str = ""
    target: str = ""
    met: bool | None = None
    ours: Sample | None = None

    def cells(self) -> list[str]:
        met = {True: "yes", False: "NO", None: ""}[self.met]
        costs = ["", "", ""]
        if self.ours:
            costs = [
                f"{self.ours.seconds:.2f} s",
                f"{self.ours.cpu_seconds:.2f} s",
                f"{self.ours.peak_bytes / MIB:.0f} MiB",
            ]
        return [self.job, self.result, self.against, self.target, met, *costs]

    def line(self) -> str:
        job, result, against, target, met, seconds, cpu, memory = self.cells()
        parts = [
            f"{met:3} {job}: {result}",
            against and f"against {against}",
            target and f"target {target}",
            seconds and f"{seconds}, CPU {cpu}, {memory}",
        ]
        return "; ".join(filter(None, parts))


def table(rows: list[Row]) -> str:
    lines = [HEADINGS, ["---"] * len(HEADINGS), *(row.cells() for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def write_section(page: Path, topic: str, method: str, rows: list[Row]) -> None:
    """Replaces the topic's section, or adds it at the end of the page."""
    section = f"### {topic}\n\n{method}\n\n{table(rows)}\n"
    old = re.compile(rf"^### {topic}\n.*?(?=^#|\Z)", re.DOTALL | re.MULTILINE)
    text = page.read_text().rstrip() + "\n\n"
    text = old.sub(lambda _: section, text) if old.search(text) else text + section
    page.write_text(text.rstrip() + "\n")
