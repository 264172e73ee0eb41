"""10,000 seeded damaged files. reckit-diagnose(7) quotes the rates that this holds it to."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support import damage
from support.tools import ROOT, json_lines, run


def outside(data, findings):
    """What is left of a file without the reported extents."""
    kept, at = [], 0
    for finding in findings:
        assert finding["offset"] >= at
        kept.append(data[at : finding["offset"]])
        at = finding["offset"] + finding["length"]
    assert at <= len(data)
    return b"".join([*kept, data[at:]])


def count_originals(case, rest):
    """Asserts that `rest` is records of the original, in order and none twice."""
    count, at = 0, 0
    for framed in case.frames:
        if rest.startswith(framed, at):
            count, at = count + 1, at + len(framed)
    assert at == len(rest)
    return count


def check(case, findings, line):
    assert findings
    assert not line["ok"]
    assert all(finding["verdict"] != "machine" for finding in findings)
    if case.compressed:
        assert line["records"] <= len(case.frames)
        return
    assert line["records"] == count_originals(case, outside(case.data, findings))
    for place in (case.start, case.last):
        assert any(f["offset"] <= place <= f["offset"] + f["length"] for f in findings)
    if case.flip:
        assert [(finding["byte"], finding["bit"]) for finding in findings] == [case.flip]


def run_campaign(count, seed):
    """Returns, for each kind, its files, those named rightly, untouched records and those kept."""
    cases = {f"d/{i:05}.tfrecord": case for i, case in enumerate(damage.campaign(count, seed))}
    Path("d").mkdir()
    for name, case in cases.items():
        Path(name).write_bytes(case.data)
    done = run("rec-verify", "--json", "d", status=1)
    findings = defaultdict(list)
    for finding in json_lines(done, "finding"):
        findings[finding["file"]].append(finding)
    lines = {line["file"]: line for line in json_lines(done, "file")}

    rates = defaultdict(Counter)
    for name, case in cases.items():
        try:
            check(case, findings[name], lines[name])
        except (AssertionError, KeyError) as error:
            raise AssertionError(
                f"{name}, {case.kind} at {case.start}: {findings[name]}"
            ) from error
        rates[case.kind].update(files=1, named=findings[name][0].get("cause") == case.kind)
        if not case.compressed:
            rates[case.kind].update(untouched=case.untouched(), kept=lines[name]["records"])
    return rates


def test_a_short_campaign():
    rates = run_campaign(600, seed=1)
    assert all(rate["kept"] == rate["untouched"] for rate in rates.values())


@pytest.mark.peer
def test_the_manual_gives_the_rates_of_ten_thousand_files():
    rates = run_campaign(10_000, seed=0)
    manual = (ROOT / "man" / "reckit-diagnose.7").read_text()
    quoted = re.findall(r"^\.It (\S+) Ta (\d+) Ta (\S+) Ta (\S+)$", manual, re.MULTILINE)
    measured = [
        (
            kind,
            str(rate["files"]),
            "-" if kind in ("nested", "gzip") else f"{rate['named'] / rate['files']:.1%}",
            f"{rate['kept'] / rate['untouched']:.2%}" if rate["untouched"] else "-",
        )
        for kind, rate in rates.items()
    ]
    assert quoted == measured
