"""Holds --help, the manual, the completions and the finding ids in agreement."""

import re
import subprocess

import pytest
from support.servers import peer_program
from support.tools import BIN, ROOT, environment, run

MAN = ROOT / "man"
COMPLETION = ROOT / "scripts" / "completion"
TOOLS = sorted(source.stem for source in (ROOT / "cmd").glob("rec-*.c"))
each_tool = pytest.mark.parametrize("tool", TOOLS)


def help_options(tool):
    """The tool's own options and the common ones, short and long."""
    text = run(tool, "--help").out.split("\n\n", 1)[1].split("\nExamples:")[0]
    own, common = text.split("Common options")
    form = r"  (?:(-\w), )?(--[\w-]+)"
    found = re.findall("^" + form, own, re.MULTILINE), re.findall(form, common)
    return [{name for pair in pairs for name in pair if name} for pairs in found]


def long_options(tool):
    return {name for names in help_options(tool) for name in names if name.startswith("--")}


def flags(page, lines=r"\."):
    """The options that a page marks up as such, on the lines that start like `lines`."""
    text = "\n".join(re.findall(rf"^{lines}.*", (MAN / page).read_text(), re.MULTILINE))
    names = re.findall(r"\bFl (-?\w[\w-]*\w|\w)(?![\w*-])", text.replace("\\-", "-"))
    return {f"-{name}" for name in names}


@each_tool
def test_every_option_is_in_the_manual(tool):
    own, common = help_options(tool)
    assert own and common
    assert own - flags(f"{tool}.1") == set()
    assert common - flags("reckit.7") - flags(f"{tool}.1") == set()


@each_tool
def test_every_option_that_the_page_lists_exists(tool):
    own, common = help_options(tool)
    assert flags(f"{tool}.1", lines=r"\.It Fl ") - own - common == set()


def test_no_page_names_a_long_option_that_nothing_has():
    known = set().union(*map(long_options, TOOLS))
    for driver in (ROOT / "scripts").glob("rec-*"):
        known |= set(re.findall(r"--[\w-]+", driver.read_text()))
    for page in MAN.iterdir():
        assert {name for name in flags(page.name) if name.startswith("--")} <= known, page.name


def test_references_between_pages_lead_somewhere():
    pages = {page.name for page in MAN.iterdir()}
    references = {
        page: {".".join(x) for x in re.findall(r"Xr (rec\S+) (\d)", (MAN / page).read_text())}
        for page in pages
    }
    for page in pages:
        assert references[page] <= pages, page
    assert set().union(*(references[page] for page in references["reckit.7"])) == pages


def test_the_manual_lists_exactly_the_finding_ids():
    ids = set(re.findall(r'X\(\w+, "([\w-]+)"\)', (ROOT / "lib/base/finding.h").read_text()))
    lists = re.findall(r"^\.Bl .*?^\.El", (MAN / "reckit.5").read_text(), re.MULTILINE | re.DOTALL)
    (table,) = (text for text in lists if re.search(r"^\.It .*payload-crc", text, re.MULTILINE))
    heads = " ".join(line.split(" Ta ")[0] for line in re.findall(r"^\.It .*", table, re.MULTILINE))
    assert set(re.findall(r"(?<= )[a-z][a-z-]+", heads)) == ids


def shell(program, script, *arguments):
    env = environment({"PATH": f"{BIN}:{environment()['PATH']}"})
    command = [peer_program(program), "-fc", script, program, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def bash_completes(*words):
    script = f"""source '{COMPLETION}/reckit.bash'; complete -p "$1" >/dev/null || exit
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _reckit "$1" "${{@: -1}}" "${{@: -2:1}}"; echo "${{COMPREPLY[@]}}" """
    return set(shell("bash", script, *words).split())


@each_tool
def test_bash_completes_every_option(tool):
    assert bash_completes(tool, "--") == long_options(tool)


def test_bash_completes_values_and_verbs():
    assert bash_completes("rec-cat", "--to", "") == {"jsonl", "csv", "lines", "base64", "tfrecord"}
    assert bash_completes("rec-shard", "--compress", "=", "z") == {"zlib", "zstd"}
    assert bash_completes("rec-job", "") == {"list", "run", "commit", "abort"}
    assert bash_completes("rec-verify", "data") == set()


@each_tool
def test_zsh_completes_every_option(tool):
    assert tool in (COMPLETION / "_reckit").read_text().splitlines()[0].split()
    script = f"""_call_program() {{ shift; "$@" }}; _arguments() {{ print -rl -- "$@" }}
        words=($1) service=$1; () {{ source '{COMPLETION}/_reckit' }}"""
    specs = shell("zsh", script, tool)
    assert set(re.findall(r"^\*(--[\w-]+)", specs, re.MULTILINE)) == long_options(tool)
