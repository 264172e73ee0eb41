"""Runs the examples of the README, the manual and --help.

The commands of a page run in one directory, in order, and must succeed. Those after a `$ ` prompt
make their own data, and must print the lines shown below them, where `...` stands for anything; one
whose output is shown may exit with status 1. Those with no prompt find some sample data there.

The examples of --help name data that only the reader has, so the tool need only accept their usage.
"""

import dataclasses
import re
import subprocess
from pathlib import Path

import pytest
from support.tools import BIN, ROOT, environment, run

pytestmark = pytest.mark.peer
MANUALS = sorted((ROOT / "man").iterdir())
PAGES = {page.name: page for page in [ROOT / "README.md", *MANUALS]}
TOOLS = sorted(source.stem for source in (ROOT / "cmd").glob("rec-*.c"))
# These would install something, or need a cluster or another host. Their own tests cover them.
NOT_RUN = re.compile(
    r"https?://|--(source-)?(endpoint-url|profile)|scripts/|"
    r"(^|[ (])(sudo|apt-get|git|make|man|ssh|scp|aws|gcloud|sbatch|parallel|rec-slurm|rec-beam) "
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
    rest = " ".join(output.split())
    for piece in re.split(r"(?<!\.)\.{3}(?!\.)", " ".join(" ".join(shown).split())):
        at = rest.find(piece.strip())
        if at < 0:
            return False
        rest = rest[at + len(piece.strip()) :]
    return True


def make_sample_data(with_records):
    rows = "".join(f'{{"id": {i}, "label": {i % 3}, "image": "x"}}\n' for i in range(2000))
    Path("rows.jsonl").write_text(rows)
    Path("table.csv").write_text("id,label\n" + "".join(f"{i},{i % 2}\n" for i in range(99)))
    for label in ("cats", "dogs"):
        Path("photos", label).mkdir(parents=True)
        Path("photos", label, "1.txt").write_text(label)
    if with_records:
        run("rec-write", "-o", "data/train.tfrecord@16", "rows.jsonl")


def sessions(page):
    return [step for block in blocks(page) for step in steps(block, "$ ")]


def bare_commands(page):
    starts = tuple(f"{program} " for program in [*TOOLS, "cat", "seq", "printf"])
    unprompted = [block for block in blocks(page) if not re.search(r"(?m)^\$ ", block)]
    return [step for block in unprompted for step in steps(block, starts)]


@pytest.mark.parametrize("name", [page.name for page in MANUALS if sessions(page)])
def test_sessions(name, s3):
    for step, output, status in play(sessions(PAGES[name]), s3):
        story = f"$ {step.command}\n{output}"
        assert status == 0 or (status == 1 and any(step.shown)), story
        assert prints(output, step.shown), story


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if bare_commands(page)])
def test_bare_commands(name, s3):
    commands = bare_commands(PAGES[name])
    make_sample_data(with_records=not commands[0].command.startswith("rec-write"))
    for step, output, status in play([Step("set -o pipefail", []), *commands], s3):
        assert status == 0, f"$ {step.command}\n{output}"


def test_the_readme_shows_what_the_demo_prints(s3):
    ((_, output, status),) = play([Step(f"'{ROOT}/scripts/demo'", [])], s3)
    (step,) = sessions(PAGES["README.md"])
    # How the file was read again depends on the file system.
    shown = [re.sub(r"; a read past the cache .*", " ...", line) for line in step.shown]
    assert status == 0 and prints(output, [f"$ {step.command}", *shown]), output


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_has_examples(tool, s3):
    assert sessions(PAGES[f"{tool}.1"]) or bare_commands(PAGES[f"{tool}.1"])
    examples = steps(run(tool, "--help").out.split("\nExamples:\n")[1], "rec-")
    assert examples
    make_sample_data(with_records=True)
    for step, output, status in play(examples, s3):
        assert status <= 3 and "--help" not in output, f"$ {step.command}\n{output}"


def test_a_stale_example_would_be_noticed(s3):
    session = steps("$ rec-cat --gone \\\n> x\nsome ... text\n", "$ ")
    ((step, output, status),) = play(session, s3)
    assert status == 2 and "--help" in output
    assert not prints(output, step.shown) and prints("some\nlonger text", step.shown)
