"""Runs the examples of the README, the manual and --help.

A block whose commands follow a `$ ` prompt is a session. A page's sessions run in one directory, in
order; a command must succeed, and print the lines shown below it, where `...` stands for anything.
It may exit with status 1 if its output is shown.

A `rec-` command with no prompt is a sketch, which may name data that only the reader has. It runs
beside some sample data, and the tool must accept its usage.
"""

import dataclasses
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.tools import BIN, ROOT, environment, run

pytestmark = pytest.mark.peer
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "man").iterdir())]}
TOOLS = sorted(source.stem for source in (ROOT / "cmd").glob("rec-*.c"))
# These would install something, or need a cluster or another host. Their own tests cover them.
NOT_RUN = re.compile(
    r"https?://|--(source-)?(endpoint-url|profile)|scripts/|"
    r"(^|[ (])(sudo|apt|apt-get|git|make|man|ssh|scp|aws|gcloud|sbatch|rec-slurm|rec-beam) "
)
MARK = "@@ status "


@dataclasses.dataclass
class Step:
    command: str
    shown: list


def blocks(page):
    text = page.read_text()
    if page.suffix == ".md":
        found = re.findall(r"^```\w*\n(.*?)^```|\n\n((?:    [^\n]*\n)+)", text, re.M | re.S)
        return [fenced or re.sub(r"(?m)^    ", "", indented) for fenced, indented in found]
    found = re.findall(r"^\.Bd -literal[^\n]*\n(.*?)^\.Ed|^\.Dl ([^\n]*)", text, re.M | re.S)
    escapes = {"&": "", "-": "-", "e": "\\", "(dq": '"', "(aq": "'", "(ti": "~", "(ha": "^"}
    unescape = re.compile(r"\\(\(..|.)")
    return [unescape.sub(lambda match: escapes.get(match[1], ""), "".join(x)) for x in found]


def steps(block, prompt):
    found, continued = [], False
    for line in block.splitlines():
        if continued:
            found[-1].command += "\n" + line.removeprefix("> ")
        elif line.lstrip().startswith(prompt):
            found.append(Step(line.lstrip().removeprefix("$ "), []))
        else:
            if found:
                found[-1].shown.append(line)
            continue
        continued = line.endswith(("\\", "|", "&&", "; do"))
    return [step for step in found if not NOT_RUN.search(step.command)]


def play(session, s3):
    """Yields each step with its output and status. Every bucket becomes a prefix on MinIO."""
    script = "".join(f'{{ {step.command}\n}} 2>&1\necho "{MARK}$?"\n' for step in session)
    script = re.sub(r"\b(s3|gs)://", rf"{s3.url}/\1/", script)
    env = environment({**s3.env, "PATH": f"{BIN}:{environment()['PATH']}"})
    done = subprocess.run(
        ["bash", "-c", script], env=env, input=b"", capture_output=True, timeout=300, check=True
    )
    text = done.stdout.decode(errors="replace")
    text = re.sub(rf"{s3.url}/(s3|gs)/", r"\1://", text)
    results = re.findall(rf"(.*?){MARK}(\d+)\n", text, re.S)
    for step, (output, status) in zip(session, results, strict=True):
        yield step, output, int(status)


def prints(output, shown):
    """Lines may have been wrapped to fit the page."""
    pieces = " ".join(" ".join(shown).split()).split("...")
    return re.search(".*".join(re.escape(x.strip()) for x in pieces), " ".join(output.split()))


def sessions(page):
    return [step for block in blocks(page) for step in steps(block, "$ ")]


@pytest.mark.parametrize("name", PAGES)
def test_sessions(name, s3):
    session = sessions(PAGES[name])
    assert session or not name.endswith(".1"), "a tool's page needs an example that runs"
    for step, output, status in play(session, s3):
        story = f"$ {step.command}\n{output}"
        assert status == 0 or (status == 1 and any(step.shown)), story
        assert prints(output, step.shown), story


def make_sample_data():
    Path("sample").mkdir()
    rows = "".join(f'{{"id": {i}, "label": {i % 3}, "image": "x"}}\n' for i in range(2000))
    Path("sample/rows.jsonl").write_text(rows)
    Path("sample/table.csv").write_text("id,label\n" + "".join(f"{i},0\n" for i in range(99)))
    run("rec-write", "-o", "sample/data/train.tfrecord@16", "sample/rows.jsonl")


@pytest.mark.parametrize("name", [*PAGES, *TOOLS])
def test_sketches(name, s3, monkeypatch, tmp_path):
    if name in TOOLS:
        texts = [run(name, "--help").out.split("\nExamples:\n")[1]]
    else:
        texts = [block for block in blocks(PAGES[name]) if "$ " not in block]
    sketches = [step for text in texts for step in steps(text, tuple(f"{x} " for x in TOOLS))]
    assert sketches or name not in TOOLS
    make_sample_data()
    for index, sketch in enumerate(sketches):
        monkeypatch.chdir(shutil.copytree(tmp_path / "sample", tmp_path / str(index)))
        for step, output, status in play([sketch], s3):
            assert status <= 3 and "--help" not in output, f"$ {step.command}\n{output}"


def test_a_stale_example_would_be_noticed(s3):
    session = steps("$ rec-cat --gone \\\n> x\nsome ... text\n", "$ ")
    ((step, output, status),) = play(session, s3)
    assert status == 2 and "--help" in output
    assert not prints(output, step.shown) and prints("some\nlonger text", step.shown)
