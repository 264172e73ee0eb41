"""Runs the built tools, and says where peers and samples lie."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("RECKIT_BUILD", "build")
BIN = BUILD / "bin"
GOLDEN = ROOT / "tests" / "golden"
SHARED = Path(os.environ.get("RECKIT_SHARED", ROOT.parent / "shared"))
CACHE = Path(
    os.environ.get("RECKIT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "reckit"
)


def isolate_environment():
    """Leaves this process and its children no credentials, proxy or metadata server."""
    for name in list(os.environ):
        cloud = name.startswith(("AWS_", "GOOGLE_", "GCE_", "S3_", "CLOUDSDK_", "RCLONE_"))
        if cloud or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        STORAGE_EMULATOR_HOST="http://127.0.0.1:9",
        CLOUDSDK_CONFIG="/nonexistent",
        NO_GCE_CHECK="true",
        TFDS_DISABLE_GCS="1",
        TF_CPP_MIN_LOG_LEVEL="3",
        # A sanitizer's report must not pass for one of the tools' own statuses.
        ASAN_OPTIONS="exitcode=99:verify_asan_link_order=0",
        UBSAN_OPTIONS="exitcode=99:print_stacktrace=1",
        # The pool's threads are idle at the exit, so a second's wait for their races finds none.
        TSAN_OPTIONS="exitcode=99:atexit_sleep_ms=10",
    )


def missing_peer(name):
    """A named skip for a user, and a failure in CI."""
    message = f"{name} is not installed; run scripts/setup test"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


def shared_sample(relative):
    path = SHARED / "samples" / relative
    if not path.exists():
        pytest.skip(f"the optional samples in {relative} are absent")
    return path


def environment(extra=None):
    """The isolated environment with `extra` laid over it; a value of None unsets a name."""
    merged = {**os.environ, **(extra or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def command(tool, *args):
    return [str(BIN / tool), *map(str, args)]


def run(tool, *args, status=0, stdin=b"", env=None, timeout=300, **options):
    """Runs a tool and asserts its status, unless that is None. Adds .out and .err as text."""
    done = subprocess.run(
        command(tool, *args),
        input=stdin,
        capture_output=True,
        env=environment(env),
        timeout=timeout,
        check=False,
        **options,
    )
    done.out = done.stdout.decode(errors="replace")
    done.err = done.stderr.decode(errors="replace")
    assert done.returncode != 99, done.err
    if status is not None:
        assert done.returncode == status, f"{tool} {args}\n{done.err}{done.out[-2000:]}"
    return done


def json_lines(done, kind=None):
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    return [line for line in lines if kind is None or line["type"] == kind]


def tree(directory):
    """The content of every file below a directory, by relative name."""
    directory = Path(directory)
    files = sorted(path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}
