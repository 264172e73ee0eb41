"""Reading http(s) URLs: from MinIO, from Python's own server, and from mocks for the faults."""

import base64
import json
import sys
from pathlib import Path

import pytest
from support import servers
from support.gcs import ranged_reply
from support.proxy import Mock, Reply, half_reply, nth, plain, reset
from support.stores import MIB, SMALL, download, sample, upload, verify
from support.tools import run, tree

DATA = sample(700_000)


def serving(data, ranges=True, **headers):
    if ranges:
        return Mock(lambda request: ranged_reply(request, data, headers))
    return Mock(lambda request: Reply(200, data, headers))


def is_download(request):
    return request.headers["range"] != "bytes=0-0"


@pytest.mark.threads
def test_a_public_object(s3):
    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    statement["Resource"] = f"arn:aws:s3:::{s3.name}/*"
    policy = {"Version": "2012-10-17", "Statement": [statement]}
    s3.call("PUT", query={"policy": ""}, body=json.dumps(policy).encode())
    s3.put("a b", sample(22 * MIB))
    assert download(
        f"{s3.endpoint}/{s3.name}/a%20b", {}, "--memory=80M", "--part-size=5M"
    ) == sample(22 * MIB)


def test_a_server_without_ranges(tmp_path):
    Path("a.tfrecord").write_bytes(DATA)
    (port,) = servers.free_ports(1)
    url = f"http://127.0.0.1:{port}/a.tfrecord"
    with servers.running([sys.executable, "-m", "http.server", "-b127.0.0.1", str(port)], tmp_path):
        servers.wait_until(lambda: verify(url, {}, status=None).returncode == 0, "http.server")
        assert download(url, {}) == DATA


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("fault", [plain(503, b"<html>busy</html>"), reset, half_reply()])
def test_it_resumes(ranges, fault):
    with serving(DATA, ranges, etag='W/"1"') as web:
        web.fault = nth(1, fault, is_download, times=2)
        assert download(f"{web.endpoint}/a", {}) == DATA
        assert web.fault.hits == 2


def test_a_cut_that_cannot_be_resumed_is_not_called_truncation():
    with serving(DATA) as web:
        web.fault = nth(1, half_reply(), is_download, times=99)
        done = verify(f"{web.endpoint}/a", {}, status=3)
    assert "no ETag" in done.err and "truncated" not in done.out + done.err


def test_a_file_that_changes_during_the_read():
    def replace(request, forward):
        web.answer = lambda request: ranged_reply(request, DATA, {"etag": '"2"'})
        return Reply(200, DATA, {"etag": '"1"'}, cut=1000)

    with serving(DATA, etag='"1"') as web:
        web.fault = nth(1, replace, is_download)
        assert "replaced" in run("rec-cp", f"{web.endpoint}/a", "a", status=3).err


def test_a_proxys_page_is_not_taken_for_the_start_of_the_file():
    with serving(DATA, etag='"1"') as web:
        page = Reply(200, b"<html>Please log in</html>", has_length=False)
        web.fault = nth(1, lambda *_: page, is_download)
        assert download(f"{web.endpoint}/a", {}, "--no-verify") == DATA
        assert web.fault.hits == 1


def test_a_body_with_no_length_gets_a_warning():
    with Mock(lambda request: Reply(200, SMALL, has_length=False)) as web:
        assert "no length" in verify(f"{web.endpoint}/a", {}).err


def test_a_password_stays_with_its_host():
    with serving(SMALL, etag='"1"') as there:
        location = {"location": there.endpoint.replace("127.0.0.1", "localhost") + "/b"}
        with Mock(lambda request: Reply(302, b"moved", location)) as here:
            assert download(f"http://me:hush@{here.host}/a", {}) == SMALL
    assert here.requests[0].headers["authorization"].endswith(base64.b64encode(b"me:hush").decode())
    assert not any("authorization" in request.headers for request in there.requests)


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.parametrize("tool", [["rec-verify", "--json"], ["rec-shard", "-o", "out"]])
def test_an_error_page_is_not_data_and_shows_no_secret(tool, status):
    with Mock(lambda request: Reply(status, SMALL)) as web:
        done = run(*tool, "-v", f"http://me:hush@{web.host}/a?signature=hush", status=3)
    assert f"{web.host}/a" in done.err and "hush" not in done.out + done.err


@pytest.mark.parametrize("data", [SMALL, SMALL[:-1]], ids=["good", "torn"])
@pytest.mark.parametrize(
    "line",
    [
        "rec-verify --junit=out",
        "rec-verify --json",
        "rec-cat --to=base64",
        "rec-stat --count --json",
        "rec-shard --manifest -o out",
        "rec-write --from=raw -o out",
    ],
)
def test_no_tool_shows_or_stores_a_secret(line, data):
    with serving(data, etag='"1"') as web:
        done = run(*line.split(), "-v", f"http://me:hush@{web.host}/a?key=hush", status=None)
    assert web.requests[-1].query == {"key": "hush"} and done.returncode in (0, 1)
    assert "hush" not in done.out + done.err + str(tree("."))


@pytest.mark.parametrize(
    "line",
    [
        "rec-verify --against={} in",
        "rec-repair --other={} -o out in",
        "rec-shard -o {{split}} a={}",
    ],
)
def test_a_secret_in_an_option_or_a_split_is_not_shown(line):
    Path("in").write_bytes(SMALL[:-1])
    with serving(SMALL[:-2], etag='"1"') as web:
        words = line.format(f"http://me:hush@{web.host}/in?key=hush").split()
        done = run(*words, "-v", status=None)
    assert web.requests[-1].query == {"key": "hush"} and done.returncode != 0
    assert "hush" not in done.out + done.err


def test_urls_that_differ_only_in_their_query():
    with Mock(lambda request: Reply(200, sample(3000, int(request.query.get("id", 0))))) as web:
        run("rec-shard", "-o", "out", *(f"{web.endpoint}/a{end}" for end in ("?id=1", "", "?id=2")))
    assert Path("out").read_bytes() == sample(3000, 1) + sample(3000, 0) + sample(3000, 2)


def test_it_cannot_be_written():
    assert "cannot write" in upload(SMALL, "http://127.0.0.1:9/a", {}, status=2).err
