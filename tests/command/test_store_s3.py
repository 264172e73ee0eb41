"""S3 through the tools, on real servers. The proxy here only watches, unless a test says so."""

import json
import resource
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import proxy, servers
from support.gcs import crc_text, emulator
from support.stores import MIB, SMALL, download, restricted_env, sample, upload, verify
from support.tools import command, environment, json_lines, run, tree

ODD_NAMES = ["a b", "a+b", "100%", "%20", "é日本語", "a&b<c>", "q?x=1#y", "it's", "tab\there"]


def round_trip(bucket):
    for size in (3000, 22 * MIB):
        data, url = sample(size), f"{bucket.url}/a b+c/{size}.tfrecord"
        upload(data, url, bucket.env)
        assert bucket.get(f"a b+c/{size}.tfrecord") == data
        assert download(url, bucket.env) == data
        upload(SMALL, url, bucket.env, status=3)
    shards = f"{bucket.url}/set/s@"
    run("rec-shard", "--shard-size=8M", "-o", shards, "-", stdin=data, env=bucket.env)
    run("rec-cp", "-r", f"{bucket.url}/set", f"{bucket.url}/copy", env=bucket.env)
    assert b"".join(bucket.tree("copy/s-").values()) == data
    verify(f"{bucket.url}/copy/s@", bucket.env)
    assert bucket.keys("set/_") + bucket.keys("copy/_") == ["set/_rec/s.json", "copy/_rec/s.json"]


@pytest.mark.threads
def test_round_trip(s3):
    round_trip(s3)
    assert s3.uploads() == []


@pytest.mark.peer
@pytest.mark.parametrize("start", [servers.seaweedfs, servers.garage, emulator])
def test_round_trip_on_other_servers(start):
    with start() as bucket:
        round_trip(bucket)


def test_tls_is_verified():
    with servers.minio(tls=True) as server:
        bucket = server.new_bucket()
        round_trip(bucket)
        done = verify(f"{bucket.url}/set/s@", {**bucket.env, "AWS_CA_BUNDLE": None}, status=3)
        assert "certificate" in done.err and "1 attempt," in done.err
        assert "AWS_CA_BUNDLE" in done.err
        other_name = bucket.env_through(server.endpoint.replace("127.0.0.1", "localhost"))
        assert "certificate" in verify(f"{bucket.url}/set/s@", other_name, status=3).err


def test_virtual_host_addressing_and_a_region_that_must_be_found():
    Path("config").write_text("[default]\ns3 =\n  addressing_style = virtual\n")
    settings = {"MINIO_DOMAIN": "localhost", "MINIO_SITE_REGION": "us-east-1"}
    with servers.minio(env=settings) as server, proxy.Proxy(server.endpoint) as front:
        bucket = server.new_bucket()
        # libcurl resolves every name below localhost to loopback by itself.
        bucket.env = bucket.env_through(front.endpoint.replace("127.0.0.1", "localhost"))
        bucket.env.update(AWS_CONFIG_FILE="config", AWS_REGION="eu-west-3")
        round_trip(bucket)
    hosts = {request.headers["host"].split(":")[0] for request in front.requests}
    assert hosts == {f"{bucket.name}.localhost"}


@pytest.mark.peer
def test_rclone_agrees(s3):
    remote = f":s3,provider=Minio,env_auth=true,endpoint='{s3.endpoint}':{s3.name}"

    def rclone(*words):
        arguments = [servers.peer_program("rclone"), "--config=/dev/null", *words]
        subprocess.run(arguments, env=environment(s3.env), check=True)

    Path("data").mkdir()
    for name, size in (("a b+c", 3000), ("large", 22 * MIB)):
        Path(f"data/{name}.tfrecord").write_bytes(sample(size))
    run("rec-cp", "-r", "data", f"{s3.url}/ours", env=s3.env)
    rclone("check", "--download", "data", f"{remote}/ours")
    rclone("copy", "--s3-upload-cutoff=5M", "data", f"{remote}/theirs")
    run("rec-cp", "-r", f"{s3.url}/theirs", "back", env=s3.env)
    assert tree("back") == tree("data")


def test_odd_keys_and_directory_markers(s3):
    Path("data").mkdir()
    for name in ODD_NAMES:
        Path(f"data/{name}.tfrecord").write_bytes(SMALL)
    s3.put("d +%/marker/", b"")
    run("rec-cp", "-r", "data/", f"{s3.url}/d +%", env=s3.env)
    run("rec-cp", "-r", f"{s3.url}/d +%", f"{s3.url}/e &é", env=s3.env)
    run("rec-cp", "-r", f"{s3.url}/e &é", "back", env=s3.env)
    assert sorted(tree("back").values()) == [SMALL] * len(ODD_NAMES)
    assert {Path(name).name for name in tree("back")} == set(tree("data"))


def test_a_listing_of_more_than_one_page(s3, s3_proxy):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: s3.put(f"d/s-{n:05}-of-01010", SMALL), range(1010)))
    (summary,) = json_lines(verify(f"{s3.url}/d", s3_proxy.env, "--json"), "summary")
    assert summary["files"] == summary["records"] == 1010
    assert any("continuation-token" in request.query for request in s3_proxy.requests)


def test_an_empty_object(s3):
    upload(b"", f"{s3.url}/empty", s3.env, "--no-verify")
    assert s3.tree() == {"empty": b""}
    assert download(f"{s3.url}/empty", s3.env, "--no-verify") == b""


@pytest.mark.parametrize("size", [3000, 11 * MIB])
def test_a_user_who_may_only_write(s3, size):
    env = restricted_env(s3, "s3:PutObject")
    Path("a.tfrecord").write_bytes(sample(size))
    run("rec-cp", "a.tfrecord", f"{s3.url}/a.tfrecord", env=env)
    run("rec-shard", "-o", f"{s3.url}/b.tfrecord", "a.tfrecord", env=env)
    assert "already exists" in upload(sample(size, 1), f"{s3.url}/a.tfrecord", env, status=3).err
    done = run("rec-shard", "-o", f"{s3.url}/s@2", "a.tfrecord", env=env, status=3)
    assert "AccessDenied" in done.err
    assert s3.tree() == {"a.tfrecord": sample(size), "b.tfrecord": sample(size)}


def test_anonymous_reading(s3, s3_proxy):
    s3.put("a.tfrecord", SMALL)
    env = {"AWS_ENDPOINT_URL": s3_proxy.endpoint}
    done = verify(f"{s3.url}/a.tfrecord", env, "--no-sign-request", status=3)
    assert "AccessDenied" in done.err and "no credentials" in done.err
    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    statement["Resource"] = f"arn:aws:s3:::{s3.name}/*"
    policy = {"Version": "2012-10-17", "Statement": [statement]}
    s3.call("PUT", query={"policy": ""}, body=json.dumps(policy).encode())
    assert download(f"{s3.url}/a.tfrecord", env, "--no-sign-request") == SMALL
    assert not any("authorization" in request.headers for request in s3_proxy.requests)


def test_a_refused_head_is_explained(s3):
    env = {**s3.env, "AWS_SECRET_ACCESS_KEY": "a-mistyped-secret"}
    done = verify(f"{s3.url}/a.tfrecord", env, status=3)
    facts = [f"{s3.url}/a.tfrecord", "SignatureDoesNotMatch", "HTTP 403", "1 attempt", "request "]
    facts += ["region us-east-1", f"endpoint {s3.endpoint}", "from the environment", "--profile"]
    assert [fact for fact in facts if fact not in done.err] == []
    assert "mistyped" not in done.err


@pytest.mark.parametrize(
    ("url", "options", "status", "words"),
    [
        ("s3://no-such-bucket/a", [], 3, "NoSuchBucket"),
        ("s3:///a", [], 2, "name of a bucket"),
        ("s3://127.0.0.1:9/a", [], 2, "--endpoint-url"),
        ("s3://bkt/a", ["--part-size=1M"], 2, "5M to 5G"),
        ("s3://bkt/a", ["--endpoint-url=ftp://127.0.0.1:9"], 2, "not an http(s) URL"),
        ("s3://bkt/a", ["--endpoint-url=http://127.0.0.1:9"], 3, "4 attempts"),
        ("s3://bkt/a", ["--region=a/b"], 2, "name of a region"),
        ("s3://bkt/a", ["--profile=none"], 2, 'no AWS profile "none"'),
    ],
)
def test_mistakes_are_named(s3, url, options, status, words):
    assert words in upload(SMALL, url, s3.env, *options, status=status).err


def test_checksums_are_stored_and_compared(s3, s3_proxy):
    data = sample(22 * MIB)
    done = upload(data, f"{s3.url}/a", s3_proxy.env, "-v", "--part-size=5M", "--memory=32M")
    assert s3.head("a")["x-amz-checksum-crc32c"] == crc_text(data)
    assert "matches the server's" in done.err
    parts = [request for request in s3_proxy.requests if request.step == "part"]
    assert all(part.headers["x-amz-checksum-crc32c"] == crc_text(part.body) for part in parts)
    assert not any("content-md5" in part.headers for part in parts)
    assert "matches the server's" in verify(f"{s3.url}/a", s3.env, "-v").err


def test_md5_takes_over_where_crc32c_is_not_confirmed(s3, s3_proxy):
    def hide_checksum(request, forward):
        reply = forward()
        reply.headers.pop("x-amz-checksum-crc32c", None)
        return reply

    s3_proxy.fault = hide_checksum
    upload(sample(11 * MIB), f"{s3.url}/a", s3_proxy.env)
    parts = {one.query["partNumber"]: one for one in s3_proxy.requests if one.step == "part"}
    assert len(parts) == 2 and all("content-md5" in part.headers for part in parts.values())


@pytest.mark.parametrize("honours_conditions", [True, False])
@pytest.mark.parametrize("is_set", [True, False])
def test_looking_first_stops_once_conditions_prove_to_work(
    s3, s3_proxy, is_set, honours_conditions
):
    tried = threading.Event()

    def answer(request, forward):
        # Else every look could be under way before the trial of the condition is answered.
        if request.step == "head" and "/s-002" in request.path:
            tried.wait(60)
        reply = forward()
        if reply.status != 412:
            return reply
        tried.set()
        return reply if honours_conditions else proxy.Reply(200, headers={"etag": '"1"'})

    s3_proxy.fault = answer
    Path("d").mkdir()
    for number in range(400):
        Path(f"d/s-{number:05}{'-of-00400' if is_set else '.txt'}").write_bytes(SMALL)
    run("rec-cp", "-r", "d", f"{s3.url}/", env=s3_proxy.env)
    assert len(s3.keys("s-")) == 400
    heads = [one for one in s3_proxy.requests if one.step == "head" and "/s-0" in one.path]
    assert (len(heads) < 400) == honours_conditions
    if is_set and honours_conditions:
        assert heads == [] and len(s3_proxy.requests) <= 400 + 19


def test_a_slow_download_is_split_into_ranges(s3, s3_proxy):
    def slow_down(request, forward):
        reply = forward()
        reply.cut, reply.then = 1000 + MIB, "pause"
        return reply

    upload(sample(22 * MIB), f"{s3.url}/a", s3.env)
    s3_proxy.fault = proxy.nth(
        1, slow_down, lambda one: one.step == "get" and one.path.endswith("/a"), 2
    )
    done = run("rec-cp", "-v", "--memory=80M", f"{s3.url}/a", "a", env=s3_proxy.env)
    assert Path("a").read_bytes() == sample(22 * MIB) and "matches the server's" in done.err
    assert s3_proxy.steps().count("get") > 4


def test_md5_alone_on_request(s3, s3_proxy):
    env = {**s3_proxy.env, "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required"}
    assert "MD5" in upload(sample(11 * MIB), f"{s3.url}/a", env, "-v").err
    assert s3.get("a") == sample(11 * MIB)
    for request in s3_proxy.requests:
        assert "x-amz-checksum-crc32c" not in request.headers
        assert request.step != "part" or "content-md5" in request.headers


@pytest.mark.parametrize("size", [3000, 22 * MIB])
def test_a_copy_within_one_server_uploads_nothing(s3, s3_proxy, size):
    upload(sample(size), f"{s3.url}/a", s3.env)
    run("rec-cp", "--no-verify", f"{s3.url}/a", f"{s3.url}/b", env=s3_proxy.env)
    assert s3.tree() == {"a": sample(size), "b": sample(size)}
    assert not any(request.body for request in s3_proxy.requests)


def test_a_copy_that_no_checksum_proves_is_streamed(s3, s3_proxy):
    s3.put("a", SMALL)
    run("rec-cp", "--no-verify", f"{s3.url}/a", f"{s3.url}/b", env=s3_proxy.env)
    assert s3.tree() == {"a": SMALL, "b": SMALL} and "copy" not in s3_proxy.steps()


def test_store_to_store_with_two_identities_writes_no_file(s3, s3_proxy, gcs):
    def forbid_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    data = sample(22 * MIB)
    writer = restricted_env(s3, "s3:PutObject")
    Path("keys").write_text(
        f"[reader]\naws_access_key_id={servers.ACCESS_KEY}\n"
        f"aws_secret_access_key={servers.SECRET_KEY}\n"
    )
    env = {**writer, **gcs.env, "AWS_SHARED_CREDENTIALS_FILE": "keys"}
    source = ["--source-profile=reader", f"--source-endpoint-url={s3_proxy.endpoint}"]
    upload(data, f"{gcs.url}/a", env, preexec_fn=forbid_files)
    run("rec-cp", f"{gcs.url}/a", f"{s3.url}/b", env=env, preexec_fn=forbid_files)
    run("rec-cp", *source, f"{s3.url}/b", f"{s3.url}/c", env=env, preexec_fn=forbid_files)
    assert s3.tree() == {"b": data, "c": data}
    assert set(s3_proxy.steps()) <= {"head", "get", "list"}


@pytest.mark.threads
@pytest.mark.parametrize("step", ["create", "part"])
def test_a_signal_aborts_the_upload(s3, s3_proxy, step):
    """The proxy holds back one reply, so that the signal meets a request under way."""
    Path("a.tfrecord").write_bytes(sample(22 * MIB))

    def interrupt(request, forward):
        reply = forward()
        process.send_signal(signal.SIGTERM)
        s3_proxy.closing.wait(0.2 if step == "create" else None)
        return reply

    s3_proxy.fault = proxy.at_step(step, interrupt)
    arguments = command("rec-cp", "a.tfrecord", f"{s3.url}/a")
    with subprocess.Popen(arguments, env=environment(s3_proxy.env)) as process:
        assert process.wait(20) == -signal.SIGTERM
    assert s3.keys() == s3.uploads() == []


@pytest.mark.peer
@pytest.mark.parametrize("store", ["s3", "gcs"])
def test_a_pipe_stays_within_memory(request, store):
    bucket, data = request.getfixturevalue(store), sample(22 * MIB) * 6
    timed = ["time", "-f%M", "-opeak", *command("rec-cp", "--memory=48M", "-", f"{bucket.url}/a")]
    subprocess.run(timed, input=data, env=environment(bucket.env), check=True)
    assert int(Path("peak").read_text()) <= 48 << 10
    assert bucket.get("a") == data


@pytest.mark.peer
def test_many_small_files_stay_within_memory(s3):
    data = sample(MIB)[:900_000]
    Path("d").mkdir()
    for number in range(150):
        Path(f"d/{number}.jpg").write_bytes(data)
    words = command("rec-cp", "--memory=40M", "-r", "d", f"{s3.url}/d/")
    subprocess.run(["time", "-f%M", "-opeak", *words], env=environment(s3.env), check=True)
    assert int(Path("peak").read_text()) <= 40 << 10
    assert s3.get("d/149.jpg") == data
