"""Real S3 servers on loopback, and a client for them written apart from the library.

The fixture `s3` is a fresh Bucket on MinIO:

    run("rec-cp", "a.tfrecord", f"{s3.url}/a.tfrecord", env=s3.env)
    assert s3.keys() == ["a.tfrecord"] and s3.uploads() == []
"""

import contextlib
import hashlib
import hmac
import http.client
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import quote, unquote_plus, urlsplit
from xml.etree import ElementTree

from support.tools import CACHE, environment, missing_peer

# Garage takes only keys of this shape.
ACCESS_KEY = "GK0123456789abcdef01234567"
SECRET_KEY = "0123456789abcdef" * 4


def peer_program(name):
    return shutil.which(name, path=CACHE / "servers" / "bin") or (
        shutil.which(name) or missing_peer(name)
    )


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


def wait_until(ready, what, seconds=90):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(OSError, http.client.HTTPException):
            if ready():
                return
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def signed_headers(method, host, path, query, headers, body, service="s3"):
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    payload = hashlib.sha256(body).hexdigest()
    headers = {**headers, "host": host, "x-amz-date": stamp, "x-amz-content-sha256": payload}
    names = ";".join(sorted(headers))
    block = "".join(f"{name}:{headers[name]}\n" for name in sorted(headers))
    request = f"{method}\n{path}\n{query}\n{block}\n{names}\n{payload}"
    scope = f"{stamp[:8]}/us-east-1/{service}/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    key = f"AWS4{SECRET_KEY}".encode()
    for field in [*scope.split("/"), text]:
        key = hmac.digest(key, field.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, "
        f"SignedHeaders={names}, Signature={key.hex()}"
    )
    return headers


class Server:
    """An S3 endpoint, as its administrator sees it."""

    def __init__(self, endpoint, ca_file=None):
        self.endpoint = endpoint
        self.ca_file = ca_file
        self.host = urlsplit(endpoint).netloc

    def request(self, method, path, query=None, body=b"", headers=None, service="s3"):
        """Returns the response, with its body in .data."""
        path = quote(path)
        pairs = sorted((query or {}).items())
        query = "&".join(f"{name}={quote(value, safe='')}" for name, value in pairs)
        headers = signed_headers(method, self.host, path, query, headers or {}, body, service)
        if self.ca_file:
            context = ssl.create_default_context(cafile=self.ca_file)
            connection = http.client.HTTPSConnection(self.host, timeout=120, context=context)
        else:
            connection = http.client.HTTPConnection(self.host, timeout=120)
        with contextlib.closing(connection):
            connection.request(method, f"{path}?{query}" if query else path, body, headers)
            response = connection.getresponse()
            response.data = response.read()
        return response

    def new_bucket(self):
        bucket = Bucket(self, f"b{uuid.uuid4().hex[:12]}")
        bucket.call("PUT")
        return bucket


class Bucket:
    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.url = f"s3://{name}"
        self.endpoint = server.endpoint
        self.env = {
            "AWS_ENDPOINT_URL": server.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
        }
        if server.ca_file:
            self.env["AWS_CA_BUNDLE"] = str(server.ca_file)

    def env_through(self, endpoint):
        """The environment for a tool that is to go through a proxy."""
        return {**self.env, "AWS_ENDPOINT_URL": endpoint}

    def call(self, method, key=None, query=None, body=b"", headers=None):
        path = f"/{self.name}" if key is None else f"/{self.name}/{key}"
        response = self.server.request(method, path, query, body, headers)
        assert response.status < 300, f"{method} {path}: {response.status} {response.data!r}"
        return response

    def put(self, key, data, headers=None):
        self.call("PUT", key, body=data, headers=headers)

    def get(self, key):
        return self.call("GET", key).data

    def head(self, key):
        return self.call("HEAD", key, headers={"x-amz-checksum-mode": "ENABLED"}).headers

    def delete(self, key):
        self.call("DELETE", key)

    def keys(self, prefix=""):
        keys, query = [], {"list-type": "2", "encoding-type": "url", "prefix": prefix}
        while True:
            page = ElementTree.fromstring(self.call("GET", query=query).data)
            keys += [unquote_plus(key.text) for key in page.iterfind("{*}Contents/{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return sorted(keys)
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def tree(self, prefix=""):
        """The content of every object below a prefix, by the rest of its key."""
        return {key[len(prefix) :]: self.get(key) for key in self.keys(prefix)}

    def uploads(self):
        """The keys of the multipart uploads that are neither completed nor aborted."""

        def listed(**query):
            page = ElementTree.fromstring(self.call("GET", query={"uploads": "", **query}).data)
            return [key.text for key in page.iterfind("{*}Upload/{*}Key")]

        # With no prefix, MinIO lists those of its other buckets too.
        return [key for key in sorted(set(listed())) for one in listed(prefix=key) if one == key]

    def destroy(self):
        """MinIO's own way to remove a bucket with all that is in it."""
        self.server.request("DELETE", f"/{self.name}", headers={"x-minio-force-delete": "true"})


@contextlib.contextmanager
def running(arguments, directory, env=None):
    with open(Path(directory) / "server.log", "wb") as log:
        process = subprocess.Popen(
            arguments, cwd=directory, env=environment(env), stdout=log, stderr=log
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def make_certificate(directory):
    """Writes public.crt and private.key, valid for loopback only."""
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=reckit-test"
    names = "-addext subjectAltName=IP:127.0.0.1 -keyout private.key -out public.crt"
    subprocess.run(f"{request} {names}".split(), cwd=directory, check=True, capture_output=True)
    return Path(directory) / "public.crt"


@contextlib.contextmanager
def minio(tls=False, env=None):
    program = peer_program("minio")
    (port,) = free_ports(1)
    settings = {
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        **(env or {}),
    }
    arguments = ["server", "--quiet", "--certs-dir", ".", "--address", f"127.0.0.1:{port}", "data"]
    with tempfile.TemporaryDirectory(prefix="reckit-minio-") as directory:
        ca_file = make_certificate(directory) if tls else None
        server = Server(f"{'https' if tls else 'http'}://127.0.0.1:{port}", ca_file)
        with running([program, *arguments], directory, settings):
            wait_until(lambda: server.request("GET", "/").status == 200, "MinIO")
            yield server


def ready_bucket(server, name):
    bucket = Bucket(server, "bkt")
    wait_until(lambda: server.request("PUT", "/bkt/ready", body=b"x").status == 200, name)
    bucket.delete("ready")
    return bucket


@contextlib.contextmanager
def seaweedfs():
    """Yields a bucket."""
    program = peer_program("weed")
    names = [f"{part}.port" for part in ("s3", "master", "volume", "filer")]
    names += [f"{name}.grpc" for name in names]
    ports = free_ports(len(names))
    arguments = (
        "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none"
        " -master.volumeSizeLimitMB=256 -volume.max=40 -s3 -s3.port.iceberg=0"
    ).split() + [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    keys = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    server = Server(f"http://127.0.0.1:{ports[0]}")
    with (
        tempfile.TemporaryDirectory(prefix="reckit-weed-") as directory,
        running([program, *arguments], directory, keys),
    ):
        wait_until(lambda: server.request("PUT", "/bkt").status == 200, "SeaweedFS")
        yield ready_bucket(server, "SeaweedFS")


GARAGE_SETTINGS = """
metadata_dir = "meta"
data_dir = "data"
db_engine = "sqlite"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:{rpc}"
rpc_public_addr = "127.0.0.1:{rpc}"
rpc_secret = "{secret}"
[s3_api]
s3_region = "us-east-1"
api_bind_addr = "127.0.0.1:{api}"
"""


@contextlib.contextmanager
def garage():
    """Yields a bucket."""
    program = [peer_program("garage"), "-c", "garage.toml"]
    api, rpc = free_ports(2)
    with tempfile.TemporaryDirectory(prefix="reckit-garage-") as directory:

        def admin(line, check=True):
            return subprocess.run(
                [*program, *line.split()], cwd=directory, capture_output=True, check=check
            )

        settings = GARAGE_SETTINGS.format(api=api, rpc=rpc, secret=SECRET_KEY)
        (Path(directory) / "garage.toml").write_text(settings)
        with running([*program, "server"], directory):
            wait_until(lambda: admin("status", check=False).returncode == 0, "Garage")
            admin(f"layout assign -z z -c 1G {admin('node id -q').stdout.decode()[:16]}")
            admin("layout apply --version 1")
            admin(f"key import --yes {ACCESS_KEY} {SECRET_KEY}")
            admin("bucket create bkt")
            admin(f"bucket allow --read --write --owner bkt --key {ACCESS_KEY}")
            yield ready_bucket(Server(f"http://127.0.0.1:{api}"), "Garage")
