"""The store interface's promises (tests/unit/test_object_store.c), on each server."""

import subprocess

import pytest
from support import servers
from support.gcs import emulator
from support.tools import BUILD, environment


def check_contract(bucket):
    done = subprocess.run(
        [BUILD / "tests" / "test_object_store"],
        env=environment({**bucket.env, "RECKIT_TEST_BUCKET": bucket.url}),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.threads
def test_minio(s3, minio):
    # MinIO shows this upload in every bucket's listing, but the store must not.
    other = minio.new_bucket()
    other.call("POST", "uploads-0/a b+c", {"uploads": ""})
    check_contract(s3)


@pytest.mark.threads
def test_scripted_gcs(gcs):
    check_contract(gcs)
    assert gcs.uploads() == []


@pytest.mark.peer
@pytest.mark.parametrize("start", [servers.seaweedfs, servers.garage, emulator])
def test_other_servers(start):
    with start() as bucket:
        check_contract(bucket)
