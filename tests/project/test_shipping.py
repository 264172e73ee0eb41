"""Installing and packaging, from the tools that are already built."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.records import write_records
from support.servers import peer_program
from support.tools import BIN, ROOT, environment, tree

pytestmark = pytest.mark.peer
TOOLS = sorted(source.stem for source in (ROOT / "cmd").glob("rec-*.c"))


def call(*command, status=0, env=None, cwd=None):
    clean = environment({"MAKEFLAGS": None, "MAKELEVEL": None, "LC_ALL": "C", **(env or {})})
    done = subprocess.run(command, capture_output=True, text=True, env=clean, cwd=cwd, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def make(*arguments):
    """Runs make with a build folder of this test's own, and keeps it from compiling again."""
    build = Path("build").resolve()
    shutil.copytree(BIN, build / "bin", dirs_exist_ok=True)
    return call("make", "-C", ROOT, "--assume-old=all", f"BUILD={build}", *arguments)


def run_sample_job(bin_folder):
    output = call(ROOT / "scripts" / "demo", env={"PATH": f"{bin_folder}:/usr/bin:/bin"})
    assert "payload-crc" in output or "length-crc" in output


@pytest.fixture
def sources():
    """A copy of the project in which nothing was built."""
    junk = shutil.ignore_patterns("build", ".git", "config.*[kgs]", "configure", "golden")
    return shutil.copytree(ROOT, Path("sources").resolve(), ignore=junk, symlinks=True)


def test_install_and_uninstall():
    root = Path("a root").resolve()
    make("install", f"DESTDIR={root}", "prefix=/opt/r")
    installed = set(tree(root / "opt/r"))
    for tool in TOOLS:
        assert {f"bin/{tool}", f"share/man/man1/{tool}.1"} <= installed
        assert f"share/bash-completion/completions/{tool}" in installed
    assert {"bin/rec-slurm", "bin/rec-beam", "share/man/man7/reckit.7"} <= installed
    run_sample_job(root / "opt/r/bin")
    make("uninstall", f"DESTDIR={root}", "prefix=/opt/r")
    assert tree(root) == {}


def test_make_and_configure_name_a_missing_library(sources):
    peer_program("autoconf")
    with (sources / "scripts" / "libraries.txt").open("a") as libraries:
        libraries.write("libabsent libabsent-dev\n-lgone:gone.h libgone-dev\n")
    call("make", "configure", cwd=sources)
    for output in call("make", cwd=sources, status=2), call("./configure", cwd=sources, status=1):
        assert "missing library: libabsent (package libabsent-dev)" in output
        assert "apt-get install libabsent-dev libgone-dev\n" in output
    assert not (sources / "config.mk").exists()


def test_debian_package():
    peer_program("dpkg-shlibdeps")
    make("deb")
    (package,) = Path("build").glob("reckit_*.deb")
    depends = call("dpkg-deb", "--field", package, "Depends")
    for library in ("libc6", "libisal", "libzstd", "libcurl", "libjson-c", "libarchive"):
        assert re.search(rf"(^|, ){library}", depends)
    assert "-dev" not in depends
    call("dpkg-deb", "--extract", package, "root")
    assert Path("root/usr/share/man/man1/rec-verify.1.gz").exists()
    run_sample_job(Path("root/usr/bin").resolve())


def test_rescue_build_runs_in_an_empty_root_without_privileges():
    if os.geteuid() != 0:
        pytest.skip("chroot needs root")
    make("rescue")
    Path("empty").mkdir()
    call("tar", "-xzf", "build/reckit-rescue.tar.gz", "-C", "empty")
    data = write_records("empty/a.tfrecord", [b"one", b"two"])
    verify = [peer_program("chroot"), "--userspec=65534:65534", "empty"]
    verify += ["/reckit-rescue/rec-verify", "--json", "/a.tfrecord"]
    assert '"records":2' in call(*verify)
    data.write_bytes(data.read_bytes().replace(b"two", b"twn"))
    assert '"id":"payload-crc"' in call(*verify, status=1)


def test_layer_check_refuses_an_upward_include():
    source = Path("lib/codec/a.c")
    source.parent.mkdir(parents=True)
    source.write_text('#include "base/error.h"\n#include "store/store.h"\n')
    output = call(ROOT / "scripts" / "check-layers", source, status=1)
    assert output == 'lib/codec/a.c:2: lib/codec must not include "store/store.h"\n'


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        ("lib/tools/cat/a.c", '#include "tools/stat/stat.h"', "lib/tools/cat must not include"),
        ("lib/base/a.h", "#include <json.h>", "lib/base must not include"),
        ("cmd/common/a.c", '#include "tools/cat/cat.h"', "cmd/common must not include"),
        ("cmd/rec-cat.c", '#include "verify/report.h"', "cmd/rec-cat.c must not include"),
        ("lib/output/a.c", "int at = REC_HEADER_BYTES;", "REC_HEADER_BYTES is for lib/record"),
        ("lib/dataset/a.c", "void a(void)\n{\n    b();\n}", "in a circle: lib/dataset/a.c lib/"),
    ],
)
def test_layer_check_holds_the_other_rules(path, text, complaint):
    Path("cmd/verify").mkdir(parents=True)
    for name, content in (("lib/dataset/b.c", "void b(void)\n{\n    a();\n}"), (path, text)):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content + "\n")
    check = ROOT / "scripts" / "check-layers"
    assert call(check, "lib/dataset/b.c") == ""
    assert complaint in call(check, "lib/dataset/b.c", path, status=1)
